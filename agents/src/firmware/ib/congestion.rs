//! The congestion control agent. Its settings are kept and read back, but no packet is ever marked
//! or delayed, so its logs are empty.

use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Attribute, Flavor, MgmtClass};

use super::congestion_key::{check_cc_key, key_info};
use crate::firmware::blocks::BlockKey;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::table::{ClassTable, Nodes, Row};

pub(super) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::CONGESTION,
    flavor: Flavor::Ib,
    class_version: CLASS_VERSION,
    check_key: check_cc_key,
    attributes: &[
        Row::get_set::<CaCongestionSetting>(ca_setting).on(Nodes::Hosts),
        Row::get_set::<CongestionControlTable>(control_table).on(Nodes::Hosts),
        Row::get_set::<SwitchCongestionSetting>(switch_setting).on(Nodes::Switches),
        Row::get_set::<SwitchPortCongestionSetting>(switch_port_setting).on(Nodes::Switches),
        Row::get::<ClassPortInfo>(class_port_info),
        Row::get::<CongestionInfo>(congestion_info),
        Row::get_set::<CongestionKeyInfo>(key_info),
        Row::get::<CongestionLog>(log),
        Row::get::<TimeStamp>(time_stamp),
    ],
};

const CLASS_VERSION: u8 = 2;
/// As many as OpenSM can fill.
const CONTROL_TABLE_BLOCKS: u8 = 2;

fn class_port_info(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    request.answer(
        ClassPortInfo::default()
            .set_base_version(1)
            .set_class_version(CLASS_VERSION)
            .set_response_time(18),
    )
}

fn congestion_info(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const CREDIT_STARVATION: u16 = 1 << 0;
    let mut info = CongestionInfo::default();
    request.answer(if port.is_switch() {
        info.set_congestion_info(CREDIT_STARVATION)
    } else {
        info.set_control_table_cap(CONTROL_TABLE_BLOCKS)
    })
}

/// The node's uptime in units of 1.024 µs. It wraps after 73 minutes.
fn clock(port: &PortFirmware<'_>) -> u32 {
    (port.uptime().as_nanos() / 1024) as u32
}

fn time_stamp(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    request.answer(TimeStamp::default().set_time_stamp(clock(port)))
}

fn log(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    if port.is_switch() {
        let mut log = SwitchCongestionLog::default();
        request.answer(log.set_log_type(CongestionLog::SWITCH).set_time_stamp(clock(port)))
    } else {
        let mut log = CaCongestionLog::default();
        request.answer(log.set_log_type(CongestionLog::CA).set_time_stamp(clock(port)))
    }
}

fn stored<A: Attribute>(port: &PortFirmware<'_>, block: u32) -> A {
    port.firmware.blocks.attribute(port.port, block)
}

fn store<A: Attribute>(port: &mut PortFirmware<'_>, block: u32, attribute: &A) {
    port.firmware.blocks.write(BlockKey::of::<A>(port.port, block), attribute.as_bytes());
}

/// Control_Map reads as it was last set. OpenSM sets a node again in every sweep unless the
/// response is what it sent.
fn switch_setting(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let mut setting: SwitchCongestionSetting = stored(port, 0);
    if request.is_set() {
        let given: SwitchCongestionSetting = request.read();
        let is_named = |bit: u32| given.control_map() & bit != 0;
        setting.set_control_map(given.control_map());
        if is_named(SwitchCongestionSetting::VICTIM_MASK) {
            setting.set_victim_mask(given.victim_mask());
        }
        if is_named(SwitchCongestionSetting::CREDIT_MASK) {
            setting.set_credit_mask(given.credit_mask());
        }
        if is_named(SwitchCongestionSetting::THRESHOLD) {
            setting.set_threshold(given.threshold()).set_packet_size(given.packet_size());
        }
        if is_named(SwitchCongestionSetting::CREDIT_STARVATION) {
            setting
                .set_cs_threshold(given.cs_threshold())
                .set_cs_return_delay(given.cs_return_delay());
        }
        if is_named(SwitchCongestionSetting::MARKING_RATE) {
            setting.set_marking_rate(given.marking_rate());
        }
        store(port, 0, &setting);
    }
    request.answer(&setting)
}

/// The elements of ports that the switch lacks stay zero.
fn switch_port_setting(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const PORTS_IN_BLOCK: u32 = SwitchPortCongestionSetting::PORTS;
    let (block, last_port) = (request.modifier, u32::from(port.node().port_count));
    require(block <= last_port / PORTS_IN_BLOCK)?;
    if request.is_set() {
        let mut elements = request.read::<SwitchPortCongestionSetting>().ports();
        let present = (last_port + 1 - block * PORTS_IN_BLOCK).min(PORTS_IN_BLOCK);
        elements[present as usize..].fill(SwitchPortCongestionElement::default());
        store(port, block, SwitchPortCongestionSetting::default().set_ports(elements));
    }
    request.answer(&stored::<SwitchPortCongestionSetting>(port, block))
}

fn ca_setting(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let mut setting: CaCongestionSetting = stored(port, 0);
    if request.is_set() {
        let given: CaCongestionSetting = request.read();
        let (old, new) = (setting.entries(), given.entries());
        let is_named = |sl: usize| given.control_map() >> sl & 1 != 0;
        setting = given;
        setting.set_entries(std::array::from_fn(|sl| if is_named(sl) { new[sl] } else { old[sl] }));
        store(port, 0, &setting);
    }
    request.answer(&setting)
}

/// The table has one CCTI_Limit, which is stored with block 0.
fn control_table(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const ENTRIES: u16 = 64 * CONTROL_TABLE_BLOCKS as u16;
    let block = request.modifier;
    require(block < CONTROL_TABLE_BLOCKS.into())?;
    if request.is_set() {
        let given: CongestionControlTable = request.read();
        require(given.limit() < ENTRIES)?;
        store(port, block, &given);
        let mut first: CongestionControlTable = stored(port, 0);
        store(port, 0, first.set_limit(given.limit()));
    }
    let limit = stored::<CongestionControlTable>(port, 0).limit();
    request.answer(stored::<CongestionControlTable>(port, block).set_limit(limit))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_mad::wire::{Record, Status};

    use super::*;
    use crate::firmware::testing::*;

    fn switch_setting(control_map: u32, value: u8) -> SwitchCongestionSetting {
        *SwitchCongestionSetting::default()
            .set_control_map(control_map)
            .set_victim_mask([value.into(); 4])
            .set_credit_mask([value.into(); 4])
            .set_threshold(value)
            .set_packet_size(value)
            .set_cs_threshold(value)
            .set_cs_return_delay(value.into())
            .set_marking_rate(value.into())
    }

    #[test]
    fn a_whole_switch_setting_comes_back() {
        let mut star = Star::ib();
        star.set(SWITCH, 0, &switch_setting(0x1f, 3)).unwrap();
        assert_eq!(star.get(SWITCH, 0), Ok(switch_setting(0x1f, 3)));
    }

    #[test]
    fn each_bit_of_a_switchs_control_map_sets_its_fields() {
        let fields: [&[&str]; 5] = [
            &["Victim_Mask"],
            &["Credit_Mask"],
            &["Threshold", "Packet_Size"],
            &["CS_Threshold", "CS_ReturnDelay"],
            &["Marking_Rate"],
        ];
        for (bit, names) in fields.into_iter().enumerate() {
            let after = Star::ib().set(SWITCH, 0, &switch_setting(1 << bit, 3)).unwrap();
            let zeros = switch_setting(1 << bit, 0);
            let all = SwitchCongestionSetting::LAYOUT.fields.iter();
            let changed = all.filter(|field| !field.agrees(after.as_bytes(), zeros.as_bytes()));
            assert_eq!(changed.map(|field| field.name).collect::<Vec<_>>(), names);
        }
    }

    #[test]
    fn a_host_keeps_the_levels_that_a_set_does_not_name() {
        let mut star = Star::ib();
        for (control_map, timer) in [(0b011, 150), (0b110, 200)] {
            let entries = [*CaCongestionEntry::default().set_timer(timer); 16];
            let mut setting = CaCongestionSetting::default();
            star.set(HOST, 0, setting.set_control_map(control_map).set_entries(entries)).unwrap();
        }
        let entries = star.get::<CaCongestionSetting>(HOST, 0).unwrap().entries();
        assert_eq!(entries.map(|entry| entry.timer())[..4], [150, 200, 200, 0]);
    }

    #[test]
    fn only_the_ports_that_a_switch_has_take_a_setting() {
        let elements = [*SwitchPortCongestionElement::default().set_valid(true); 48];
        let setting = *SwitchPortCongestionSetting::default().set_ports(elements);
        let kept = Star::ib().set(SWITCH, 0, &setting).unwrap().ports();
        assert_eq!(kept.map(|element| element.valid())[..4], [true, true, true, false]);
        assert_eq!(Star::ib().set(SWITCH, 1, &setting), Err(INVALID));
    }

    fn table(limit: u16) -> CongestionControlTable {
        let entries = [*CongestionControlEntry::default().set_multiplier(limit); 64];
        *CongestionControlTable::default().set_limit(limit).set_entries(entries)
    }

    #[test]
    fn the_blocks_of_the_control_table_share_the_last_limit() {
        let mut star = Star::ib();
        star.set(HOST, 0, &table(63)).unwrap();
        star.set(HOST, 1, &table(100)).unwrap();
        let blocks = [0, 1].map(|block| {
            let table: CongestionControlTable = star.get(HOST, block).unwrap();
            (table.limit(), table.entries()[63].multiplier())
        });
        assert_eq!(blocks, [(100, 63), (100, 100)]);
    }

    #[test]
    fn a_control_table_beyond_its_cap_is_refused_and_changes_nothing() {
        let mut star = Star::ib();
        assert_eq!(star.set(HOST, 2, &table(1)), Err(INVALID));
        assert_eq!(star.set(HOST, 0, &table(128)), Err(INVALID));
        assert_eq!(star.get(HOST, 0), Ok(CongestionControlTable::default()));
    }

    #[test]
    fn a_host_and_a_switch_lack_each_others_settings() {
        assert_eq!(Star::ib().get::<SwitchCongestionSetting>(HOST, 0), Err(Status::UNSUPPORTED));
        assert_eq!(Star::ib().get::<CaCongestionSetting>(SWITCH, 0), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_log_has_the_layout_of_its_node_and_starts_after_the_key() {
        let mut star = Star::ib();
        star.advance(Duration::from_nanos(5 * 1024));
        let [switch, host] = [SWITCH, HOST].map(|at| star.get::<CongestionLog>(at, 0).unwrap());
        assert_eq!(switch.of_switch().map(|log| log.time_stamp()), Some(5));
        assert_eq!(host.of_ca().map(|log| log.time_stamp()), Some(5));
        assert_eq!(star.process(HOST, &get::<CongestionLog>(0)).1[32], CongestionLog::CA);
    }

    #[test]
    fn a_restart_forgets_the_settings_and_restarts_the_clock() {
        let mut star = Star::ib();
        star.set(SWITCH, 0, &switch_setting(0x1f, 3)).unwrap();
        star.advance(Duration::from_secs(1));
        star.restart(SWITCH);
        assert_eq!(star.get(SWITCH, 0), Ok(SwitchCongestionSetting::default()));
        assert_eq!(star.get(SWITCH, 0), Ok(TimeStamp::default()));
    }
}
