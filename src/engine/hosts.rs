//! What a lab does for the hosts that programs run on: it writes their sysfs, and answers what
//! their drivers would know without a MAD.

use std::path::Path;

use madlab_fabric::PortId;
use madlab_mad::wire::{Description, Flavor};
use madlab_umad::device::adapter::{Adapter, Attributes};
use madlab_umad::device::counter_files;
use madlab_umad::{Error, Result};

use super::Engine;
use super::control::{Command, input};
use crate::sysfs::{self, Mirror, Placement};

impl Engine {
    /// Writes a node's sysfs and devices under `root`, and keeps them up to date until the open
    /// file `owner` is closed. This is the lab of the number `lab` among those that write there.
    #[cfg_attr(fuzzing, expect(dead_code))]
    pub(super) fn mirror(
        &mut self,
        name: Option<&str>,
        root: &Path,
        lab: u8,
        owner: Option<usize>,
    ) -> Result<()> {
        let node = self.subnet.fabric[self.end_port(name)?].node;
        let fabric = &self.subnet.fabric;
        let name = if fabric.flavor() == Flavor::Opa { "hfi1_0" } else { "mlx5_0" }.into();
        let (id, kind) = (fabric[node].id.to_string(), fabric[node].kind);
        let interfaces = sysfs::split::interfaces_of(fabric, node);
        let adapter = Adapter { name, index: 0, lab, node: id, kind, interfaces };
        let placement = Placement { root, node, adapter, numa_node: 0 };
        let tree = Mirror::create(&mut self.subnet, &placement, owner)
            .map_err(|error| Error::system(format!("cannot write {}", root.display()), error))?;
        self.observers.add_sysfs(tree);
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
