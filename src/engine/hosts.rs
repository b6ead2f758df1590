//! What a lab does for the hosts that programs run on: it writes their sysfs, and answers what
//! their drivers would know without a MAD.

use std::iter::once;
use std::path::Path;

use madlab_fabric::{Host, NodeId, PortId, numbered_device};
use madlab_mad::wire::{Description, printable};
use madlab_umad::device::adapter::{Adapter, Attributes};
use madlab_umad::device::counter_files;
use madlab_umad::{Error, Result};

use super::Engine;
use super::control::{Command, input};
use crate::report::{HostSlot, HostSummary};
use crate::sysfs::{self, Mirror, Placement};

/// Linux has fixed minor numbers for the `umad` devices of this many ports.
const MAX_ADAPTERS: usize = 64;

impl Engine {
    /// The host of this name, or all.
    pub(super) fn hosts(&self, name: Option<&str>) -> Result<Vec<HostSummary>> {
        let fabric = &self.subnet.fabric;
        let summary = |host: &Host| {
            let adapter =
                |(node, device): &(_, Box<str>)| (device.to_string(), self.summary(*node, []));
            HostSummary {
                name: host.name.to_string(),
                adapters: host.adapters.iter().map(adapter).collect(),
            }
        };
        let Some(name) = name else { return Ok(fabric.hosts().iter().map(summary).collect()) };
        match fabric.find_host(name) {
            Some(host) => Ok(vec![summary(host)]),
            None => Err(input(format!(
                "there is no host \"{}\"; its adapters would have descriptions such as \"HOST mlx5_0\", each with another device",
                printable(name)
            ))),
        }
    }

    pub(super) fn host_slot(&self, node: NodeId) -> Option<HostSlot> {
        let Host { name, adapters } = self.subnet.fabric.host_of(node)?;
        let (_, device) = adapters.iter().find(|&&(own, _)| own == node)?;
        Some(HostSlot {
            name: name.to_string(),
            device: device.to_string(),
            adapter_count: adapters.len(),
        })
    }

    /// The adapters that a program finds if it is run on `name`, with the names of their devices.
    fn adapters_on(&self, name: Option<&str>) -> Result<Vec<(NodeId, Box<str>)>> {
        let fabric = &self.subnet.fabric;
        Ok(match name.and_then(|name| fabric.host_to_run_on(name)) {
            Some(host) => host.adapters.clone(),
            None => vec![(
                fabric[self.end_port(name)?].node,
                numbered_device(fabric.flavor(), 0).into(),
            )],
        })
    }

    /// Writes the sysfs and devices of a host or a node under `root`, and keeps them up to date until
    /// the open file `owner` is closed. This is the lab of the number `lab` among those that write there.
    #[cfg_attr(fuzzing, expect(dead_code))]
    pub(super) fn mirror(
        &mut self,
        name: Option<&str>,
        root: &Path,
        lab: u8,
        owner: Option<usize>,
    ) -> Result<()> {
        let adapters = self.adapters_on(name)?;
        let mut taken: Vec<String> = Adapter::all(root).into_iter().map(|own| own.name).collect();
        let count = taken.len() + adapters.len();
        if count > MAX_ADAPTERS {
            return Err(input(format!(
                "a program can be given {MAX_ADAPTERS} adapters, and not {count}"
            )));
        }
        for (place, (node, device)) in adapters.iter().enumerate() {
            let fabric = &self.subnet.fabric;
            // Another lab of the host may have used the name, and then the driver's next one is taken.
            let is_spare = |name: &String| adapters.iter().all(|(_, device)| **device != *name);
            let spare =
                (0..).map(|number| numbered_device(fabric.flavor(), number)).filter(is_spare);
            let name = once(device.to_string()).chain(spare).find(|name| !taken.contains(name));
            let (id, kind) = (fabric[*node].id.to_string(), fabric[*node].kind);
            let (name, index) = (name.unwrap_or_default(), taken.len());
            let interfaces = sysfs::split::interfaces_of(fabric, *node);
            let adapter = Adapter { name, index, lab, node: id, kind, interfaces };
            taken.push(adapter.name.clone());
            // The machine has two sockets, each with half of the adapters.
            let placement =
                Placement { root, node: *node, adapter, numa_node: place * 2 / adapters.len() };
            let tree = Mirror::create(&mut self.subnet, &placement, owner).map_err(|error| {
                Error::system(format!("cannot write {}", root.display()), error)
            })?;
            self.observers.add_sysfs(tree);
        }
        Ok(())
    }

    /// What a port's file of this name in `counters` or `hw_counters` holds now.
    pub fn counter_text(&mut self, port: PortId, file: &str) -> Result<String> {
        counter_files::find(file.as_bytes())
            .and_then(|(_, source)| sysfs::counters::read(&mut self.subnet, port, source))
            .map(|value| value.to_string())
            .ok_or_else(|| input("sysfs has no such counter"))
    }

    /// The description of a port's node.
    pub fn description(&self, port: PortId) -> String {
        self.subnet.fabric.node_of(port).description.text().into()
    }

    /// Gives a port's node what was written to its `node_desc`. Linux keeps a newline too.
    pub fn describe(&mut self, port: PortId, written: &[u8]) -> Result<()> {
        let text = Description::new(&String::from_utf8_lossy(written)).text().into();
        let node = self.subnet.fabric.node_of(port).id.to_string();
        self.control(Command::SetDescription(node, text), None).map(drop)
    }

    /// What verbs tell of a port.
    pub fn attributes(&self, port: PortId) -> Attributes {
        let (fabric, firmware) = (&self.subnet.fabric, &self.subnet.firmware);
        let (node, hardware) = (fabric.node_of(port), fabric.hardware(port));
        Attributes {
            status: firmware.status(fabric, port),
            rate: sysfs::port::reported_rate(
                fabric.flavor(),
                fabric[port].state,
                fabric[port].rate(),
            ),
            max_mtu: hardware.mtu,
            mtu: fabric[port].mtu,
            data_vls: hardware.data_vls,
            gids: hardware.gids,
            pkeys: hardware.pkeys,
            subnet_timeout: firmware.subnet_timeout(port),
            p_key_violations: firmware.p_key_violations(port),
            system_guid: node.system_guid,
            vendor: node.vendor,
            device: node.device,
            port_count: node.port_count,
            firmware_version: hardware.firmware_version.to_string(),
        }
    }
}
