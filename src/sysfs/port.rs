//! The directory of a port, and the events that its changes stand for.

use std::io;
use std::path::PathBuf;

use madlab_fabric::PortId;
use madlab_mad::attr::{PhysicalState, PortState, Rate, Speed};
use madlab_mad::wire::{Flavor, Gid};
use madlab_umad::device::Interfaces;

use super::files::{READ_ONLY, make_directory};
use super::{Mirror, counters, grouped, split};
use crate::engine::SubnetState;

/// The `ibv_event_type` of a Set of ClientReregister, which changes no file.
const CLIENT_REREGISTER: u8 = 17;

/// hfi1 has a file for each of the lanes 0 to 15 in `vl2mtu`.
const LANES_WITH_MTU: usize = 16;

/// The rate that the driver reports for a port whose link last trained to `trained`.
pub fn reported_rate(flavor: Flavor, state: PortState, trained: Rate) -> Rate {
    let is_down = state == PortState::DOWN;
    match (flavor, trained.lanes) {
        // hfi1 keeps the speed of a link that is down, and gives its widest width.
        (Flavor::Opa, _) if is_down => Rate { lanes: 4, ..trained },
        // It gives the widths that InfiniBand once lacked as 1X.
        (Flavor::Opa, 2 | 3) => Rate { lanes: 1, ..trained },
        // With no width and no speed, mlx5 falls back on 4X and Linux on SDR.
        _ if is_down => Rate { lanes: 4, speed: Speed::Sdr },
        _ => trained,
    }
}

/// The file `rate`.
fn rate_text(flavor: Flavor, state: PortState, trained: Rate) -> String {
    let rate = reported_rate(flavor, state, trained);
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
    fn port_directory(&self, subnet: &SubnetState, port: PortId) -> PathBuf {
        self.directory.join(format!("ports/{}", subnet.fabric[port].number))
    }

    pub(super) fn create_port(&mut self, subnet: &mut SubnetState, port: PortId) -> io::Result<()> {
        let directory = self.port_directory(subnet, port);
        // Only an Ethernet port has a network device for a GID.
        make_directory(&directory.join("gid_attrs/ndevs"))?;
        counters::create_for_port(&mut self.files, subnet, port, &directory)?;
        self.update(subnet, port)
    }

    pub(super) fn update_port(&mut self, subnet: &SubnetState, port: PortId) -> io::Result<()> {
        let directory = self.port_directory(subnet, port);
        let mut events = Vec::new();
        // A reader that sees the new state must find the new keys too.
        for (file, text) in
            table_files(subnet, port).into_iter().chain(state_files(subnet, port, self.interfaces))
        {
            if let Some(old) = self.files.replace(directory.join(&file), &text, READ_ONLY)? {
                events.extend(event(&file, &old, &text).filter(|event| !events.contains(event)));
            }
        }
        // Events come through verbs, which an SMI device lacks.
        if self.interfaces == Interfaces::Smi {
            return Ok(());
        }
        let count = subnet.firmware.reregistrations(port);
        if self.reregistrations.insert(port, count).is_some_and(|before| before != count) {
            events.push(CLIENT_REREGISTER);
        }
        // The stand-ins for libibverbs watch this directory.
        let number = subnet.fabric[port].number;
        events
            .iter()
            .try_for_each(|event| std::fs::write(self.events.join(format!("{number}-{event}")), ""))
    }
}

/// The files in a port's own directory, each with its text.
fn state_files(
    subnet: &SubnetState,
    port: PortId,
    interfaces: Interfaces,
) -> [(String, String); 9] {
    let SubnetState { fabric, firmware, .. } = subnet;
    let status = firmware.status(fabric, port);
    let files = [
        ("lid", format!("{:#x}", status.lid.0)),
        ("lid_mask_count", status.lmc.to_string()),
        ("sm_lid", format!("{:#x}", status.sm_lid.0)),
        ("sm_sl", status.sm_sl.to_string()),
        ("state", format!("{}: {}", status.state.0, status.state.to_string().to_uppercase())),
        ("phys_state", physical_state_text(status.physical_state)),
        ("rate", rate_text(fabric.flavor(), status.state, fabric[port].rate())),
        ("cap_mask", format!("{:#010x}", status.capability_mask | split::capabilities(interfaces))),
        ("link_layer", "InfiniBand".into()),
    ];
    files.map(|(file, text)| (file.into(), text))
}

/// The same for the port's tables, which have a file for each entry.
fn table_files(subnet: &SubnetState, port: PortId) -> Vec<(String, String)> {
    let SubnetState { fabric, firmware, .. } = subnet;
    let (status, hardware) = (firmware.status(fabric, port), fabric.hardware(port));
    let mut files = Vec::new();
    for index in 0..usize::from(hardware.pkeys) {
        let pkey = status.pkeys.get(index).copied().unwrap_or_default();
        files.push((format!("pkeys/{index}"), pkey.to_string()));
    }
    for index in 0..hardware.gids {
        let gid = firmware.gid(fabric, port, index);
        files.extend(gid.map(|_| (format!("gid_attrs/types/{index}"), "IB/RoCE v1".into())));
        let gid = gid.unwrap_or(Gid::new(status.gid.prefix(), Default::default()));
        files.push((format!("gids/{index}"), grouped(&gid.0)));
    }
    if fabric.flavor() == Flavor::Opa {
        let (channels, lanes) = firmware.opa_maps(port);
        for (table, entries) in [("sl2sc", channels), ("sc2vl", lanes)] {
            let file =
                |(index, entry): (usize, &u8)| (format!("{table}/{index}"), entry.to_string());
            files.extend(entries.iter().enumerate().map(file));
        }
        for (lane, mtu) in firmware.opa_mtus(fabric, port).iter().enumerate().take(LANES_WITH_MTU) {
            files.push((format!("vl2mtu/{lane}"), mtu.bytes().to_string()));
        }
    }
    files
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
