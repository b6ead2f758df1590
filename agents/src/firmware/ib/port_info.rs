//! PortInfo, and Mellanox's addition to it.

use madlab_fabric::{Port, PortId};
use madlab_mad::attr::ib::{MlnxExtPortInfo, PortInfo};
use madlab_mad::attr::{Mtu, PhysicalState, Rate, RateMask, Rates};
use madlab_mad::wire::{Record, Status};

use crate::firmware::capabilities::capability_mask2;
use crate::firmware::link::{
    change_states, check_lid, check_states, check_supported, enable_rates,
};
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, KeyAccess, Request, require};

/// The entries in each of a port's two arbitration tables.
pub(super) const ARBITRATION_ENTRIES: u8 = 8;
/// In the modifier: the manager knows of the extended speeds.
const SM_SUPPORTS_EXTENDED_SPEEDS: u32 = 1 << 31;
/// In LinkSpeedExtEnabled: none of them.
const NO_EXTENDED_SPEED: u8 = 30;
/// The numbers of data lanes that VLCap and OperationalVLs stand for, from 1.
const VL_COUNTS: [u8; 5] = [1, 2, 4, 8, 15];

pub(super) fn port_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let port = sma.port_numbered(request.modifier & !SM_SUPPORTS_EXTENDED_SPEEDS)?;
    let outcome = if request.is_set() { set_port(sma, port, &request.read()) } else { Ok(()) };
    let mut info = link_fields(sma, port);
    if sma.is_end_port(port) {
        add_end_port_fields(sma, port, request.key_access, &mut info);
    }
    // Only the response to the Set that asks for it has ClientReregister, and only a host has clients.
    let asks_to_reregister = request.is_set() && request.read::<PortInfo>().client_reregister();
    if asks_to_reregister && outcome.is_ok() && !sma.is_switch() {
        info.set_client_reregister(true);
        sma.reregister_clients(port);
    }
    // A refusal comes with what the port still has.
    let answer = request.answer(info.set_local_port(request.entry));
    outcome.and(answer)
}

fn vl_code(vls: u8) -> u8 {
    VL_COUNTS.iter().filter(|&&count| count <= vls).count() as u8
}

/// The fields that every port has.
fn link_fields(sma: &PortFirmware<'_>, id: PortId) -> PortInfo {
    let (port, hardware) = (&sma.fabric[id], sma.fabric.hardware(id));
    // Each family of speeds shows its highest, up to the one that the link runs at.
    let speed_active = |field| {
        let mask = Rates::up_to(Rate { lanes: 1, ..port.rate() }).mask(field);
        mask.checked_ilog2().map_or(0, |bit| 1 << bit)
    };
    let speed_ext_enabled = match port.enabled.mask(RateMask::IB_EXTENDED) {
        0 if port.supported.mask(RateMask::IB_EXTENDED) != 0 => NO_EXTENDED_SPEED,
        mask => mask,
    };
    let stored = PortInfo::from_bytes(&sma.firmware.settings(id).port_info);
    let link_down_default_state = match stored.link_down_default_state() {
        PhysicalState::NO_CHANGE => PhysicalState::POLLING,
        state => state,
    };
    *PortInfo::default()
        .set_state(port.state)
        .set_physical_state(port.physical_state())
        .set_link_down_default_state(link_down_default_state)
        .set_width_supported(port.supported.mask(RateMask::IB_WIDTH))
        .set_width_enabled(port.enabled.mask(RateMask::IB_WIDTH))
        .set_width_active(Rates::from(port.rate()).mask(RateMask::IB_WIDTH))
        .set_speed_supported(port.supported.mask(RateMask::IB_SPEED))
        .set_speed_enabled(port.enabled.mask(RateMask::IB_SPEED))
        .set_speed_active(speed_active(RateMask::IB_SPEED))
        .set_speed_ext_supported(port.supported.mask(RateMask::IB_EXTENDED))
        .set_speed_ext_enabled(speed_ext_enabled)
        .set_speed_ext_active(speed_active(RateMask::IB_EXTENDED))
        .set_speed_ext2_supported(port.supported.mask(RateMask::IB_EXTENDED2))
        .set_speed_ext2_enabled(port.enabled.mask(RateMask::IB_EXTENDED2))
        .set_speed_ext2_active(speed_active(RateMask::IB_EXTENDED2))
        .set_mtu_cap(hardware.mtu)
        .set_neighbor_mtu(port.mtu)
        .set_vl_cap(vl_code(hardware.data_vls))
        .set_operational_vls(vl_code(port.operational_vls))
        .set_vl_arbitration_high_cap(ARBITRATION_ENTRIES)
        .set_vl_arbitration_low_cap(ARBITRATION_ENTRIES)
        .set_enforce_inbound(port.enforce_inbound)
        .set_enforce_outbound(port.enforce_outbound)
        .set_vl_high_limit(stored.vl_high_limit())
        .set_vl_stall_count(stored.vl_stall_count())
        .set_hoq_life(stored.hoq_life())
        .set_init_type_reply(stored.init_type_reply())
        .set_local_phy_errors(stored.local_phy_errors())
        .set_overrun_errors(stored.overrun_errors())
}

fn add_end_port_fields(sma: &PortFirmware<'_>, id: PortId, access: KeyAccess, info: &mut PortInfo) {
    let (port, settings) = (&sma.fabric[id], sma.firmware.settings(id));
    info.set_m_key(if access == KeyAccess::Shown { settings.m_key } else { 0 })
        .set_m_key_protect_bits(settings.m_key_protect_bits)
        .set_m_key_lease_period(settings.m_key_lease_period)
        .set_gid_prefix(settings.gid_prefix)
        .set_lid(port.lid)
        .set_lmc(port.lmc)
        .set_sm_lid(settings.sm_lid)
        .set_sm_sl(settings.sm_sl)
        .set_capability_mask(sma.firmware.capability_mask(sma.fabric, id))
        .set_capability_mask2(capability_mask2(sma.node()))
        .set_m_key_violations(settings.m_key_violations)
        .set_p_key_violations(settings.p_key_violations)
        .set_guid_cap(sma.fabric.hardware(id).gids)
        .set_subnet_timeout(settings.subnet_timeout)
        .set_response_time(16);
}

/// The widths and speeds that a port has enabled after a Set.
fn enabled_rates(port: &Port, given: &PortInfo) -> Result<Rates, Status> {
    let supported = |field| port.supported.mask(field);
    check_supported(given.width_enabled().into(), supported(RateMask::IB_WIDTH), &[0xff])?;
    check_supported(given.speed_enabled().into(), supported(RateMask::IB_SPEED), &[0xf])?;
    let enable = |rates, field, mask| enable_rates(rates, port.supported, field, mask);
    let rates = enable(port.enabled, RateMask::IB_WIDTH, given.width_enabled())?;
    let rates = enable(rates, RateMask::IB_SPEED, given.speed_enabled())?;
    if given.speed_ext_enabled() == NO_EXTENDED_SPEED {
        return Ok(rates.with_mask(RateMask::IB_EXTENDED, 0).with_mask(RateMask::IB_EXTENDED2, 0));
    }
    let rates = enable(rates, RateMask::IB_EXTENDED, given.speed_ext_enabled())?;
    enable(rates, RateMask::IB_EXTENDED2, given.speed_ext2_enabled())
}

/// Checks all of a Set before it changes anything.
fn set_port(sma: &mut PortFirmware<'_>, id: PortId, given: &PortInfo) -> Result<(), Status> {
    let (port, hardware) = (&sma.fabric[id], sma.fabric.hardware(id));
    let is_end_port = sma.is_end_port(id);
    // A base port 0 has an address, but no link and no states.
    let has_link = port.number != 0 || sma.node().enhanced_port0;
    let enabled = enabled_rates(port, given)?;
    let vls = match given.operational_vls() {
        0 => port.operational_vls,
        code => *VL_COUNTS.get(usize::from(code) - 1).ok_or(Status::INVALID_VALUE)?,
    };
    let mtu = if given.neighbor_mtu() == Mtu(0) { port.mtu } else { given.neighbor_mtu() };
    require(given.link_down_default_state() <= PhysicalState::POLLING)?;
    if is_end_port {
        check_lid(port, has_link, port.lid, given.lid().0.into())?;
        check_lid(port, has_link, sma.firmware.settings(id).sm_lid, given.sm_lid().0.into())?;
    }
    if has_link {
        require(vls <= hardware.data_vls && mtu <= hardware.mtu)?;
        check_states(sma.fabric, id, given.state(), given.physical_state())?;
    }

    let settings = sma.firmware.settings_mut(id);
    let mut stored = *given;
    if given.link_down_default_state() == PhysicalState::NO_CHANGE {
        let before = PortInfo::from_bytes(&settings.port_info);
        stored.set_link_down_default_state(before.link_down_default_state());
    }
    settings.port_info = stored.as_bytes().into();
    let port = &mut sma.fabric[id];
    if is_end_port {
        port.lid = given.lid();
        port.lmc = if has_link { given.lmc() } else { 0 };
        settings.m_key = given.m_key();
        settings.m_key_protect_bits = given.m_key_protect_bits();
        settings.m_key_lease_period = given.m_key_lease_period();
        settings.gid_prefix = given.gid_prefix();
        settings.sm_lid = given.sm_lid();
        settings.sm_sl = given.sm_sl();
        settings.subnet_timeout = given.subnet_timeout();
        settings.clear_violations(given.m_key_violations(), given.p_key_violations());
    } else {
        port.enforce_inbound = given.enforce_inbound();
        port.enforce_outbound = given.enforce_outbound();
    }
    if has_link {
        port.enabled = enabled;
        port.operational_vls = vls;
        port.mtu = mtu;
        change_states(sma.fabric, id, given.state(), given.physical_state());
        sma.follow_damage(id);
    }
    sma.report_change(id);
    Ok(())
}

/// Mellanox's nodes have it, and so does any other that the topology gives an FDR10 link.
pub(super) fn mlnx_ext_port_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const MELLANOX: u32 = 0x2c9;
    const CHANGE_SPEED_ENABLED: u8 = 1;
    let (id, vendor) = (sma.port_numbered(request.modifier)?, sma.node().vendor);
    let port = &mut sma.fabric[id];
    let supported = port.supported.mask(RateMask::MELLANOX);
    if vendor != MELLANOX && supported == 0 {
        return Err(Status::UNSUPPORTED);
    }
    let given: MlnxExtPortInfo = request.read();
    if request.is_set() && given.state_change_enable() & CHANGE_SPEED_ENABLED != 0 {
        let mask = given.speed_enabled() & supported;
        port.enabled = port.enabled.with_mask(RateMask::MELLANOX, mask);
    }
    request.answer(
        MlnxExtPortInfo::default()
            .set_speed_supported(supported)
            .set_speed_enabled(port.enabled.mask(RateMask::MELLANOX))
            .set_speed_active(Rates::from(port.rate()).mask(RateMask::MELLANOX)),
    )
}

#[cfg(test)]
mod tests {
    use madlab_fabric::{Profile, Topology};
    use madlab_mad::attr::PortState;
    use madlab_mad::wire::Lid;

    use super::*;
    use crate::firmware::Report;
    use crate::firmware::testing::*;

    /// What comes of asking the host's port for each state in turn.
    fn after_states(star: &mut Star, states: &[PortState]) -> Result<PortState, Status> {
        let ask = |&state| star.change_port(HOST, 0, |info| info.set_state(state));
        states.iter().map(ask).reduce(Result::and).unwrap().map(|info| info.state())
    }

    #[test]
    fn a_port_becomes_active_by_way_of_armed() {
        let states = [PortState::ARMED, PortState::ACTIVE];
        assert_eq!(after_states(&mut Star::ib(), &states), Ok(PortState::ACTIVE));
    }

    /// Whether the host's port, once Armed, takes a Set of these states.
    fn armed_port_takes(profile: &str, state: PortState, physical: PhysicalState) -> bool {
        let mut topology = Topology::generate("star:2").unwrap();
        topology.apply_profile(HOST, &Profile::load(profile).unwrap()).unwrap();
        let mut star = Star::of(topology);
        after_states(&mut star, &[PortState::ARMED]).unwrap();
        star.change_port(HOST, 0, |info| info.set_state(state).set_physical_state(physical)).is_ok()
    }

    #[test]
    fn only_a_strict_port_refuses_link_up_written_back() {
        for state in [PortState::ACTIVE, PortState::NO_CHANGE] {
            let takes = |profile| armed_port_takes(profile, state, PhysicalState::LINK_UP);
            assert_eq!(["connectx", "qib"].map(takes), [true, false]);
        }
    }

    #[test]
    fn a_strict_port_takes_a_change_of_either_state_alone() {
        assert!(armed_port_takes("qib", PortState::ACTIVE, PhysicalState::NO_CHANGE));
        assert!(armed_port_takes("qib", PortState::NO_CHANGE, PhysicalState::DISABLED));
    }

    #[test]
    fn a_port_in_init_cannot_become_active() {
        assert_eq!(after_states(&mut Star::ib(), &[PortState::ACTIVE]), Err(INVALID));
    }

    #[test]
    fn an_active_port_cannot_be_armed() {
        let states = [PortState::ARMED, PortState::ACTIVE, PortState::ARMED];
        assert_eq!(after_states(&mut Star::ib(), &states), Err(INVALID));
    }

    #[test]
    fn a_port_that_is_set_down_comes_back_in_init() {
        let states = [PortState::ARMED, PortState::DOWN];
        assert_eq!(after_states(&mut Star::ib(), &states), Ok(PortState::INIT));
    }

    #[test]
    fn a_disabled_port_takes_its_link_down() {
        let mut star = Star::ib();
        star.change_port(SWITCH, 2, |info| info.set_physical_state(PhysicalState::DISABLED))
            .unwrap();
        assert_eq!(star.fabric[star.port("node0002")].state, PortState::DOWN);
    }

    #[test]
    fn an_enabled_width_takes_effect_when_the_link_trains_again() {
        let mut star = Star::ib();
        let widths = [PhysicalState::NO_CHANGE, PhysicalState::POLLING].map(|physical| {
            let info = star.change_port(SWITCH, 2, |info| {
                info.set_width_enabled(1).set_physical_state(physical)
            });
            info.unwrap().width_active()
        });
        assert_eq!(widths, [2, 1]);
    }

    #[test]
    fn a_width_that_the_port_lacks_is_refused() {
        let accepted = [8, 8 | 2, 2, 0xff].map(|widths| {
            Star::ib().change_port(HOST, 0, |info| info.set_width_enabled(widths)).is_ok()
        });
        assert_eq!(accepted, [false, false, true, true]);
    }

    #[test]
    fn neither_lid_can_be_0_once_the_port_is_armed() {
        let mut star = Star::ib();
        let accepted = [PortState::NO_CHANGE, PortState::ARMED, PortState::ACTIVE].map(|state| {
            after_states(&mut star, &[state]).unwrap();
            [PortInfo::set_lid, PortInfo::set_sm_lid]
                .map(|set| star.change_port(HOST, 0, |info| set(info, Lid(0))).is_ok())
        });
        assert_eq!(accepted, [[true; 2], [false; 2], [false; 2]]);
    }

    #[test]
    fn a_base_port_0_takes_lid_0_only_until_it_has_another() {
        let mut star = Star::ib();
        let port = star.port(SWITCH);
        let node = star.fabric[port].node;
        star.fabric[node].enhanced_port0 = false;
        star.fabric[port].state = PortState::ACTIVE;
        let accepted =
            [0, 5, 0].map(|lid| star.change_port(SWITCH, 0, |info| info.set_lid(Lid(lid))).is_ok());
        assert_eq!(accepted, [true, true, false]);
    }

    #[test]
    fn client_reregister_is_echoed_once_and_told_to_the_host() {
        let mut star = Star::ib();
        let echo = star.change_port(HOST, 0, |info| info.set_client_reregister(true)).unwrap();
        let later: PortInfo = star.get(HOST, 0).unwrap();
        assert_eq!((echo.client_reregister(), later.client_reregister()), (true, false));
        assert_eq!(star.firmware.reregistrations(star.port(HOST)), 1);
    }

    #[test]
    fn more_lanes_than_the_port_has_are_refused() {
        let outcome = Star::ib().change_port(HOST, 0, |info| info.set_operational_vls(5));
        assert_eq!(outcome, Err(INVALID));
    }

    #[test]
    fn a_multicast_lid_is_refused() {
        assert_eq!(Star::ib().change_port(HOST, 0, |info| info.set_lid(Lid(0xc000))), Err(INVALID));
    }

    #[test]
    fn a_refusal_comes_with_the_unchanged_port() {
        let mut star = Star::ib();
        let before: PortInfo = star.get(HOST, 0).unwrap();
        let mut wanted = before;
        wanted.set_lid(Lid(5)).set_sm_lid(SM_LID).set_neighbor_mtu(Mtu::B8192);
        assert_eq!(star.response(HOST, &set(0, &wanted)), (INVALID, before.as_bytes().into()));
    }

    #[test]
    fn the_host_is_told_of_a_set() {
        let mut star = Star::ib();
        star.change_port(HOST, 0, |info| info).unwrap();
        assert_eq!(star.reports(), [Report::Changed(star.port(HOST))]);
    }

    #[test]
    fn an_external_port_of_a_switch_has_no_address() {
        assert_eq!(Star::ib().change_port(SWITCH, 1, |info| info).unwrap().lid(), Lid(0));
    }

    #[test]
    fn only_an_external_port_of_a_switch_enforces_partitions() {
        let enforces = [SWITCH, HOST].map(|node| {
            let info = Star::ib().change_port(node, 1, |info| info.set_enforce_inbound(true));
            info.unwrap().enforce_inbound()
        });
        assert_eq!(enforces, [true, false]);
    }

    #[test]
    fn a_link_down_default_state_of_0_changes_nothing() {
        let mut star = Star::ib();
        let states = [PhysicalState::SLEEP, PhysicalState::NO_CHANGE].map(|state| {
            let info = star.change_port(HOST, 0, |info| info.set_link_down_default_state(state));
            info.unwrap().link_down_default_state()
        });
        assert_eq!(states, [PhysicalState::SLEEP; 2]);
    }
}
