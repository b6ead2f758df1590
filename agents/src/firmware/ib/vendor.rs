//! NVIDIA's vendor class 0x0A, as far as `vendstat` reads it. The VS_Key is not checked.
//!
//! ConfigSpaceAccess and AccessRegister have no row, because there is no chip behind them.

use madlab_fabric::FirmwareVersion;
use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Flavor, MgmtClass, Record};

use crate::firmware::keys::no_key;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::table::{ClassTable, Row};

pub(super) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::NVIDIA,
    flavor: Flavor::Ib,
    class_version: 1,
    check_key: no_key,
    attributes: &[
        Row::get::<NvidiaClassPortInfo>(class_port_info),
        Row::get::<GeneralInfo>(general_info),
        Row::get::<CounterGroupInfo>(counter_group_info),
        Row::get_set::<ConfigCounterGroups>(config_counter_groups),
    ],
};

/// The values that each counter group's GroupSelect takes, as the manual of `vendstat` lists them.
/// The first is the one that a group starts with.
const GROUP_SELECTS: [[u8; 3]; 2] = [[0, 1, 2], [1, 2, 8]];

fn class_port_info(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let info =
        *ClassPortInfo::default().set_base_version(1).set_class_version(1).set_response_time(18);
    request.answer(NvidiaClassPortInfo::default().set_info(info))
}

fn general_info(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let hardware = port.fabric.hardware(port.port);
    let FirmwareVersion { major, minor, sub_minor, .. } = hardware.firmware_version;
    let mut info = GeneralInfo::default();
    // A version that is cut to three bytes would be another version, so those stay 0 unless it fits.
    if let [Ok(major), Ok(minor), Ok(sub_minor)] = [major, minor, sub_minor].map(u8::try_from) {
        info.set_fw_major(major).set_fw_minor(minor).set_fw_sub_minor(sub_minor);
    }
    request.answer(
        info.set_device_id(port.node().device)
            .set_uptime(port.uptime().as_secs().try_into().unwrap_or(u32::MAX))
            .set_psid(Psid::new(&hardware.board_id))
            .set_fw_extended_major(major.into())
            .set_fw_extended_minor(minor.into())
            .set_fw_extended_sub_minor(sub_minor.into()),
    )
}

fn counter_group_info(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    port.port_numbered(request.modifier)?;
    let masks = GROUP_SELECTS.map(|selects| selects.iter().map(|select| 1 << select).sum());
    request.answer(
        CounterGroupInfo::default().set_group_count(masks.len() as u8).set_group_masks(masks),
    )
}

/// The choice is only read back. The PMA counts every SL in both directions all the time.
fn config_counter_groups(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let key = request.block_key(port.port_numbered(request.modifier)?, 0);
    let [first, second] = GROUP_SELECTS;
    let groups =
        |group0, group1| *ConfigCounterGroups::default().set_group0(group0).set_group1(group1);
    if request.is_set() {
        let given: ConfigCounterGroups = request.read();
        require(first.contains(&given.group0()) && second.contains(&given.group1()))?;
        port.firmware.blocks.insert(key, groups(given.group0(), given.group1()).as_bytes());
    }
    let stored = port.firmware.blocks.get(key).map(ConfigCounterGroups::from_bytes);
    request.answer(&stored.unwrap_or(groups(first[0], second[0])))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_fabric::{Profile, Topology};
    use madlab_mad::wire::Status;

    use super::*;
    use crate::firmware::testing::*;

    fn general_info_of(profile: &str) -> GeneralInfo {
        let mut topology = Topology::generate("star:2").unwrap();
        topology.apply_profile(HOST, &Profile::from_toml(profile).unwrap()).unwrap();
        Star::of(topology).get(HOST, 0).unwrap()
    }

    #[test]
    fn general_info_has_what_the_profile_says() {
        let info = general_info_of("device = 0x101b\nfw_ver = '20.39.1002'\nboard_id = 'MT_1'");
        let version =
            [info.fw_extended_major(), info.fw_extended_minor(), info.fw_extended_sub_minor()];
        assert_eq!(
            (info.device_id(), version, info.psid()),
            (0x101b, [20, 39, 1002], Psid::new("MT_1"))
        );
    }

    #[test]
    fn the_short_version_is_there_only_if_it_fits() {
        let short = ["fw_ver = '1.2.3'", "fw_ver = '1.2.300'"].map(|profile| {
            let info = general_info_of(profile);
            [info.fw_major(), info.fw_minor(), info.fw_sub_minor()]
        });
        assert_eq!(short, [[1, 2, 3], [0, 0, 0]]);
    }

    #[test]
    fn a_long_board_id_is_cut() {
        let info = general_info_of("board_id = '0123456789abcdefXYZ'");
        assert_eq!((&*info.psid().text(), info.ini_file_version()), ("0123456789abcdef", 0));
    }

    #[test]
    fn the_uptime_counts_from_the_last_restart() {
        let mut star = Star::ib();
        star.advance(Duration::from_secs(100));
        star.restart(HOST);
        star.advance(Duration::from_secs(7));
        let uptimes = [HOST, SWITCH].map(|at| star.get::<GeneralInfo>(at, 0).unwrap().uptime());
        assert_eq!(uptimes, [7, 107]);
    }

    fn groups(group0: u8, group1: u8) -> ConfigCounterGroups {
        *ConfigCounterGroups::default().set_group0(group0).set_group1(group1)
    }

    #[test]
    fn each_port_keeps_its_counter_groups_until_a_restart() {
        let mut star = Star::ib();
        star.set(SWITCH, 2, &groups(2, 8)).unwrap();
        assert_eq!([1, 2].map(|port| star.get(SWITCH, port)), [Ok(groups(0, 1)), Ok(groups(2, 8))]);
        star.restart(SWITCH);
        assert_eq!(star.get(SWITCH, 2), Ok(groups(0, 1)));
    }

    #[test]
    fn a_group_takes_only_what_its_mask_has() {
        let mut star = Star::ib();
        assert_eq!(star.get::<CounterGroupInfo>(SWITCH, 1).unwrap().group_masks(), [0x7, 0x106]);
        assert_eq!(star.set(SWITCH, 1, &groups(8, 1)), Err(INVALID));
    }

    #[test]
    fn a_port_that_the_node_lacks_has_no_counter_groups() {
        assert_eq!(Star::ib().get::<CounterGroupInfo>(SWITCH, 3), Err(INVALID));
    }

    #[test]
    fn registers_are_unsupported() {
        assert_eq!(Star::ib().get::<ConfigSpaceAccess>(SWITCH, 0), Err(Status::UNSUPPORTED));
        assert_eq!(Star::ib().get::<AccessRegister>(SWITCH, 0), Err(Status::UNSUPPORTED));
    }
}
