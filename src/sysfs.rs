//! A node's part of `/sys` and `/dev`, as a real directory that is kept up to date.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use madlab_agents::firmware::Firmware;
use madlab_fabric::{Fabric, NodeId, PortId};
use madlab_mad::attr::{NodeType, PhysicalState};
use madlab_mad::wire::{Flavor, Gid};
use rustc_hash::FxHashMap;

/// The files of one node under some root.
#[derive(Debug)]
pub(crate) struct Mirror {
    pub node: NodeId,
    /// The open file of the client that asked for it, which it ends with.
    pub owner: Option<usize>,
    root: PathBuf,
    device: PathBuf,
    /// What each port's files hold, so that only those that change are written.
    written: FxHashMap<(PortId, String), String>,
}

/// Bytes in groups of two, as in `fe80:0000`.
fn grouped(bytes: &[u8]) -> String {
    bytes
        .chunks(2)
        .map(|pair| format!("{:02x}{:02x}", pair[0], pair[1]))
        .collect::<Vec<_>>()
        .join(":")
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, format!("{text}\n"))
}

/// The number that libibverbs has for the event that a port's file shows by changing.
fn event(file: &str, old: &str, new: &str) -> Option<u8> {
    match file.split('/').next()? {
        "state" if new.ends_with("ACTIVE") => Some(9),
        "state" if old.ends_with("ACTIVE") => Some(10),
        "lid" | "lid_mask_count" => Some(11),
        "pkeys" => Some(12),
        "sm_lid" | "sm_sl" => Some(13),
        "gids" => Some(18),
        _ => None,
    }
}

impl Mirror {
    /// Writes `sys/class/infiniband`, `sys/class/infiniband_mad` and `dev/infiniband` under `root`.
    /// Each stand-in for a device holds the name by which its port is opened.
    pub fn create(
        root: &Path,
        fabric: &Fabric,
        firmware: &Firmware,
        id: NodeId,
        owner: Option<usize>,
    ) -> io::Result<Self> {
        let node = &fabric[id];
        let name = if fabric.flavor() == Flavor::Opa { "hfi1_0" } else { "mlx5_0" };
        let (device, mad) =
            (root.join("sys/class/infiniband").join(name), root.join("sys/class/infiniband_mad"));
        let kind = match node.kind {
            NodeType::SWITCH => "switch",
            NodeType::ROUTER => "router",
            _ => "CA",
        };
        let files = [
            ("node_type", format!("{}: {kind}", node.kind.0)),
            ("node_guid", grouped(&node.guid.0.to_be_bytes())),
            ("sys_image_guid", grouped(&node.system_guid.0.to_be_bytes())),
            ("node_desc", node.description.text().into()),
            ("hca_type", format!("MT{}", node.device)),
            ("fw_ver", env!("CARGO_PKG_VERSION").into()),
            ("hw_rev", "0".into()),
            ("board_id", "madlab".into()),
        ];
        files.iter().try_for_each(|(file, text)| create(&device.join(file), text))?;
        create(&mad.join("abi_version"), "5")?;
        fs::create_dir_all(root.join("events"))?;
        let mut mirror =
            Self { node: id, owner, root: root.into(), device, written: FxHashMap::default() };
        for (index, port) in node.end_ports().enumerate() {
            let number = fabric[port].number;
            for kind in ["umad", "issm"] {
                create(&mad.join(format!("{kind}{index}/ibdev")), name)?;
                create(&mad.join(format!("{kind}{index}/port")), &number.to_string())?;
                create(
                    &root.join(format!("dev/infiniband/{kind}{index}")),
                    &format!("{}:{number}", node.id),
                )?;
            }
            for table in ["gids", "pkeys"] {
                fs::create_dir_all(mirror.device.join(format!("ports/{number}/{table}")))?;
            }
            mirror.update(fabric, firmware, port)?;
        }
        Ok(mirror)
    }

    /// Replaces, each in one step, those files of a port that are out of date.
    pub fn update(&mut self, fabric: &Fabric, firmware: &Firmware, port: PortId) -> io::Result<()> {
        let (status, profile, rate) =
            (firmware.status(fabric, port), fabric.hardware(port), fabric[port].rate());
        let physical = match status.physical_state {
            PhysicalState::TRAINING => "PortConfigurationTraining".into(),
            state => state.to_string(),
        };
        let gigabits = f64::from(rate.megabits()) / 1000.0;
        let plain = [
            ("lid", format!("{:#x}", status.lid.0)),
            ("lid_mask_count", status.lmc.to_string()),
            ("sm_lid", format!("{:#x}", status.sm_lid.0)),
            ("sm_sl", status.sm_sl.to_string()),
            ("state", format!("{}: {}", status.state.0, status.state.to_string().to_uppercase())),
            ("phys_state", format!("{}: {physical}", status.physical_state.0)),
            ("rate", format!("{gigabits} Gb/sec ({}X {})", rate.lanes, rate.speed)),
            ("cap_mask", format!("{:#010x}", status.capability_mask)),
            ("link_layer", "InfiniBand".into()),
        ];
        let pkeys = (0..usize::from(profile.pkeys)).map(|index| {
            (
                format!("pkeys/{index}"),
                status.pkeys.get(index).copied().unwrap_or_default().to_string(),
            )
        });
        let gids = (0..profile.gids).map(|index| {
            let gid = firmware
                .gid(fabric, port, index)
                .unwrap_or(Gid::new(status.gid.prefix(), Default::default()));
            (format!("gids/{index}"), grouped(&gid.0))
        });
        let (folder, draft) =
            (self.device.join(format!("ports/{}", fabric[port].number)), self.root.join("draft"));
        let mut events = Vec::new();
        // A reader that sees the new state must find the new LID and keys too.
        for (file, text) in pkeys.chain(gids).chain(plain.map(|(file, text)| (file.into(), text))) {
            let path = folder.join(&file);
            match self.written.insert((port, file.clone()), text.clone()) {
                Some(old) if old == text => {}
                Some(old) => {
                    events
                        .extend(event(&file, &old, &text).filter(|event| !events.contains(event)));
                    fs::write(&draft, text + "\n").and_then(|()| fs::rename(&draft, path))?;
                }
                None => fs::write(path, text + "\n")?,
            }
        }
        // The stand-ins for libibverbs watch this directory.
        events.iter().try_for_each(|event| {
            fs::write(self.root.join(format!("events/{}-{event}", fabric[port].number)), "")
        })
    }
}
