//! A node's part of `/sys` and `/dev`, as a real directory that is kept up to date.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use madlab_agents::firmware::Firmware;
use madlab_fabric::{Fabric, NodeId, PortId};
use madlab_mad::attr::{NodeType, PhysicalState, PortState, Rate, Speed};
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
    /// What the files that can change hold, so that only those that do are written.
    written: FxHashMap<PathBuf, String>,
    /// How often each port had been told to reregister when it was last looked at.
    reregistrations: FxHashMap<PortId, u32>,
}

/// The `ibv_event_type` of a Set of ClientReregister, which changes no file.
const CLIENT_REREGISTER: u8 = 17;

/// Bytes in groups of two, as in `fe80:0000`.
fn grouped(bytes: &[u8]) -> String {
    bytes
        .chunks(2)
        .map(|pair| format!("{:02x}{:02x}", pair[0], pair[1]))
        .collect::<Vec<_>>()
        .join(":")
}

/// Writes a line to a file that every user can read, whatever the umask, as in the real sysfs.
fn write_line(path: &Path, text: &str) -> io::Result<()> {
    let mut file =
        fs::File::options().write(true).create(true).truncate(true).mode(0o644).open(path)?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    file.write_all(format!("{text}\n").as_bytes())
}

/// Makes a directory, and those above it that are missing, for every user to read.
fn make_directory(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_directory)?;
    fs::DirBuilder::new().mode(0o755).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), make_directory)?;
    write_line(path, text)
}

/// The file `rate`, for a port whose link last trained to `trained`.
fn rate_text(flavor: Flavor, state: PortState, trained: Rate) -> String {
    let is_down = state == PortState::DOWN;
    let rate = match (flavor, trained.lanes) {
        // hfi1 keeps the speed of a link that is down, and gives its widest width.
        (Flavor::Opa, _) if is_down => Rate { lanes: 4, ..trained },
        // It gives the widths that InfiniBand once lacked as 1X.
        (Flavor::Opa, 2 | 3) => Rate { lanes: 1, ..trained },
        // With no width and no speed, mlx5 falls back on 4X and Linux on SDR.
        _ if is_down => Rate { lanes: 4, speed: Speed::Sdr },
        _ => trained,
    };
    format!("{} Gb/sec ({}X {})", f64::from(rate.megabits()) / 1000.0, rate.lanes, rate.speed)
}

/// The file `phys_state`. Linux has no names for the states that Omni-Path adds, such as Offline.
fn physical_state_text(state: PhysicalState) -> String {
    let name = match state.0 {
        1 => "Sleep",
        2 => "Polling",
        3 => "Disabled",
        4 => "PortConfigurationTraining",
        5 => "LinkUp",
        6 => "LinkErrorRecovery",
        7 => "Phy Test",
        0 | 8.. => "<unknown>",
    };
    format!("{}: {name}", state.0)
}

/// The `ibv_event_type` that a change of one of a port's files stands for.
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
        // A client that has other mounts may name a directory that is not here. It must be told.
        root.metadata()?;
        let (node, hardware) = (&fabric[id], fabric.hardware(fabric.usual_port(id)));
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
            ("fw_ver", hardware.firmware_version.to_string()),
            ("hw_rev", "0".into()),
            ("board_id", hardware.board_id.to_string()),
        ];
        files.iter().try_for_each(|(file, text)| create(&device.join(file), text))?;
        if fabric.flavor() == Flavor::Ib {
            create(&device.join("hca_type"), &format!("MT{}", node.device))?;
        }
        create(&mad.join("abi_version"), "5")?;
        make_directory(&root.join("events"))?;
        let mut mirror = Self {
            node: id,
            owner,
            root: root.into(),
            device,
            written: FxHashMap::default(),
            reregistrations: FxHashMap::default(),
        };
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
                make_directory(&mirror.device.join(format!("ports/{number}/{table}")))?;
            }
            mirror.update(fabric, firmware, port)?;
        }
        Ok(mirror)
    }

    /// Makes a file hold `text`, in one step for its readers. Gives the old text if that differs.
    fn replace(&mut self, path: PathBuf, text: &str) -> io::Result<Option<String>> {
        match self.written.get(&path) {
            Some(old) if old == text => return Ok(None),
            Some(_) => {
                let draft = self.root.join("draft");
                write_line(&draft, text).and_then(|()| fs::rename(&draft, &path))?;
            }
            None => write_line(&path, text)?,
        }
        // A file that could not be written is tried again at the port's next change.
        Ok(self.written.insert(path, text.into()))
    }

    /// Replaces those files of a port, and of its node, that are out of date.
    pub fn update(&mut self, fabric: &Fabric, firmware: &Firmware, port: PortId) -> io::Result<()> {
        let node = &fabric[self.node];
        self.replace(self.device.join("node_guid"), &grouped(&node.guid.0.to_be_bytes()))?;
        self.replace(
            self.device.join("sys_image_guid"),
            &grouped(&node.system_guid.0.to_be_bytes()),
        )?;
        self.replace(self.device.join("node_desc"), &node.description.text())?;

        let (status, profile, rate) =
            (firmware.status(fabric, port), fabric.hardware(port), fabric[port].rate());
        let plain = [
            ("lid", format!("{:#x}", status.lid.0)),
            ("lid_mask_count", status.lmc.to_string()),
            ("sm_lid", format!("{:#x}", status.sm_lid.0)),
            ("sm_sl", status.sm_sl.to_string()),
            ("state", format!("{}: {}", status.state.0, status.state.to_string().to_uppercase())),
            ("phys_state", physical_state_text(status.physical_state)),
            ("rate", rate_text(fabric.flavor(), status.state, rate)),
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
        let folder = self.device.join(format!("ports/{}", fabric[port].number));
        let mut events = Vec::new();
        // A reader that sees the new state must find the new LID and keys too.
        for (file, text) in pkeys.chain(gids).chain(plain.map(|(file, text)| (file.into(), text))) {
            if let Some(old) = self.replace(folder.join(&file), &text)? {
                events.extend(event(&file, &old, &text).filter(|event| !events.contains(event)));
            }
        }
        let count = firmware.reregistrations(port);
        if self.reregistrations.insert(port, count).is_some_and(|before| before != count) {
            events.push(CLIENT_REREGISTER);
        }
        // The stand-ins for libibverbs watch this directory.
        events.iter().try_for_each(|event| {
            fs::write(self.root.join(format!("events/{}-{event}", fabric[port].number)), "")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDR: Rate = Rate { lanes: 4, speed: Speed::Edr };

    #[test]
    fn an_infiniband_port_that_is_down_shows_10_gigabits() {
        assert_eq!(rate_text(Flavor::Ib, PortState::ACTIVE, EDR), "100 Gb/sec (4X EDR)");
        assert_eq!(rate_text(Flavor::Ib, PortState::DOWN, EDR), "10 Gb/sec (4X SDR)");
    }

    #[test]
    fn an_omni_path_port_that_is_down_shows_its_full_width() {
        let degraded = Rate { lanes: 1, ..EDR };
        assert_eq!(rate_text(Flavor::Opa, PortState::DOWN, degraded), "100 Gb/sec (4X EDR)");
    }

    #[test]
    fn an_omni_path_link_of_two_lanes_shows_one() {
        let degraded = Rate { lanes: 2, ..EDR };
        assert_eq!(rate_text(Flavor::Opa, PortState::ACTIVE, degraded), "25 Gb/sec (1X EDR)");
    }

    #[test]
    fn a_physical_state_that_linux_does_not_know_has_no_name() {
        assert_eq!(physical_state_text(PhysicalState(9)), "9: <unknown>");
    }
}
