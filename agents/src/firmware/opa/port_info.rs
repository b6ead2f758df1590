//! PortInfo and PortStateInfo, and the handshake by which Omni-Path's ports become Active.

use madlab_fabric::{DownReason, Fabric, LinkChange, PortId};
use madlab_mad::attr::opa::{LedInfo, PortInfo, PortStateInfo, stride};
use madlab_mad::attr::{Mtu, PhysicalState, PortState, RateMask, Rates};
use madlab_mad::wire::{Guid, Lid, Record, Status};

use super::modifier;
use crate::firmware::capabilities::OPA_CAPABILITY_MASK3;
use crate::firmware::link::{self, check_lid, check_supported, enable_rates};
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, KeyAccess, Request, require};
use crate::firmware::state::{Firmware, Settings};

/// In PortMode: an Armed port becomes Active when its neighbour does.
const ACTIVE_OPTIMIZE: u16 = 1 << 6;
/// The lane of SMPs, whose MTU is never less than a jumbo MAD.
const MANAGEMENT_VL: usize = 15;
/// The packet formats 9B and 16B.
const PACKET_FORMATS: u16 = 1 << 1 | 1 << 3;
/// Either of these in a field of enabled widths asks for all that are supported.
const ALL_WIDTHS: [u16; 2] = [0xffff, 0xff];

pub(super) fn port_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let (entry, access) = (request.entry, request.key_access);
    access_ports(sma, request, set_port, |sma, port, given| {
        // Only the response to the Set that asks for it has ClientReregister.
        let reregisters = sma.is_end_port(port) && given.is_some_and(PortInfo::client_reregister);
        *get_port(sma, port, access).set_local_port(entry).set_client_reregister(reregisters)
    })
}

pub(super) fn port_state_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let set = |sma: &mut PortFirmware<'_>, port, given: &PortStateInfo| {
        check_states(sma, port, given.state(), given.physical_state())?;
        change_states(sma, port, given.state(), given.physical_state());
        Ok(())
    };
    access_ports(sma, request, set, |sma, port, _| {
        let info = get_port(sma, port, KeyAccess::Hidden);
        *PortStateInfo::default()
            .set_led_enabled(info.led_enabled())
            .set_configuration_started(info.configuration_started())
            .set_neighbor_normal(info.neighbor_normal())
            .set_offline_reason(info.offline_reason())
            .set_physical_state(info.physical_state())
            .set_state(info.state())
            .set_downgrade_tx_active(info.downgrade_tx_active())
            .set_downgrade_rx_active(info.downgrade_rx_active())
    })
}

/// Gets or sets a record for each port. One port's refusal does not stop the others. `get` is
/// also given the record that the port has just been set to, if it has.
fn access_ports<R: Record>(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    set: impl Fn(&mut PortFirmware<'_>, PortId, &R) -> Result<(), Status>,
    get: impl Fn(&PortFirmware<'_>, PortId, Option<&R>) -> R,
) -> Answer {
    let (ports, is_set) = (modifier::ports(sma, request)?, request.is_set());
    let starts_configuration = request.modifier & PortInfo::START_CONFIGURATION != 0;
    let data = request.data(ports.len() * stride::<R>())?;
    let mut answer = Ok(data.len());
    for (port, record) in ports.into_iter().zip(data.chunks_exact_mut(stride::<R>())) {
        if starts_configuration && sma.fabric[port].state == PortState::INIT {
            sma.firmware.settings_mut(port).configuration_started = true;
        }
        let given = is_set.then(|| R::from_bytes(record));
        let outcome = given.as_ref().map_or(Ok(()), |given| set(sma, port, given));
        answer = outcome.and(answer);
        get(sma, port, given.as_ref().filter(|_| outcome.is_ok())).write_to(record);
        record[R::LAYOUT.size..].fill(0);
    }
    answer
}

/// The fields that are only stored and read back. Until they are set, they are an hfi1's.
fn stored_fields(settings: &Settings) -> PortInfo {
    const LINK_UP: u8 = 1;
    /// Flits are interleaved at distance 1, which is supported and enabled.
    const INTERLEAVE: u16 = 0x1400;
    /// Buffers are counted in units of 64 bytes, and VL 15 starts with 0x110 of them.
    const BUFFER_UNITS: u32 = 0x110 << 11 | 3;
    if !settings.port_info.is_empty() {
        return PortInfo::from_bytes(&settings.port_info);
    }
    let mut mtus = [0; 32];
    (mtus[0], mtus[MANAGEMENT_VL]) = (Mtu::B2048.0, Mtu::B2048.0);
    *PortInfo::default()
        .set_collective_mask(1)
        .set_multicast_mask(4)
        .set_link_init_reason(LINK_UP)
        .set_sa_qp(1)
        .set_downgrade_enabled(0xf)
        .set_packet_formats_enabled(PACKET_FORMATS)
        .set_interleave(INTERLEAVE)
        .set_buffer_units(BUFFER_UNITS)
        .set_neighbor_mtu(mtus)
}

impl Firmware {
    /// The MTU of each lane of an Omni-Path port.
    pub fn opa_mtus(&self, fabric: &Fabric, port: PortId) -> [Mtu; 32] {
        let settings = self.settings(port);
        let mut mtus = stored_fields(settings).neighbor_mtu().map(Mtu);
        if settings.port_info.is_empty() {
            // As in hfi1, VL 0 has the largest MTU until a manager sets another.
            mtus[0] = fabric[port].mtu;
        }
        mtus
    }

    /// Whether an Omni-Path port's LinkWidthDowngradeEnabled lets its link go on with these lanes.
    pub(in crate::firmware) fn allows_downgrade(&self, port: PortId, lanes: u8) -> bool {
        stored_fields(self.settings(port)).downgrade_enabled() >> (lanes - 1) & 1 != 0
    }

    /// Has an Omni-Path port remember why its link went down.
    pub(in crate::firmware) fn note_link_down_reason(
        &mut self,
        fabric: &Fabric,
        change: LinkChange,
    ) {
        const EXCESSIVE_BUFFER_OVERRUN: u8 = 32;
        const REBOOT: u8 = 35;
        const NEIGHBOR_UNKNOWN: u8 = 36;
        const FM_BOUNCE: u8 = 39;
        const WIDTH_POLICY: u8 = 41;
        let Some((reason, origin)) = change.cause else { return };
        // An end that takes its link down on purpose first tells the other why.
        let (own, neighbors) = match (reason, origin == change.port) {
            (DownReason::NoSignal, _) => (NEIGHBOR_UNKNOWN, 0),
            (DownReason::Errors, _) => (EXCESSIVE_BUFFER_OVERRUN, EXCESSIVE_BUFFER_OVERRUN),
            (DownReason::WidthPolicy, _) => (WIDTH_POLICY, WIDTH_POLICY),
            (DownReason::Manager, true) => (FM_BOUNCE, 0),
            (DownReason::Manager, false) => (0, FM_BOUNCE),
            // The node that restarts remembers nothing.
            (DownReason::Reboot, true) => return,
            (DownReason::Reboot, false) => (0, REBOOT),
        };
        let mut stored = stored_fields(self.settings(change.port));
        stored
            .set_neighbor_mtu(self.opa_mtus(fabric, change.port).map(|mtu| mtu.0))
            .set_link_down_reason(own)
            .set_neighbor_link_down_reason(neighbors);
        self.settings_mut(change.port).port_info = stored.as_bytes().into();
    }
}

fn get_port(sma: &PortFirmware<'_>, id: PortId, access: KeyAccess) -> PortInfo {
    const FIXED_PORT: u8 = 2;
    const STANDARD_PORT: u8 = 4;
    /// Omni-Path's link mode is supported, enabled and active.
    const LINK_MODE: u16 = 4 << 10 | 4 << 5 | 4;
    /// CRCs of 14 and 16 bits are supported and enabled, and the first is active.
    const CRC_MODE: u16 = 3 << 8 | 3 << 4 | 1;
    let (fabric, settings) = (&*sma.fabric, sma.firmware.settings(id));
    let (port, hardware, peer) = (&fabric[id], fabric.hardware(id), fabric[id].peer());
    let is_up = port.state != PortState::DOWN;
    let if_up = |rate| if is_up { Rates::from(rate) } else { Rates::default() };
    let (active, downgraded) = (if_up(fabric.trained_rate(id)), if_up(port.rate()));
    let width = |rates: Rates| u16::from(rates.mask(RateMask::OPA_WIDTH));
    let speed = |rates: Rates| u16::from(rates.mask(RateMask::OPA_SPEED));
    let mut info = stored_fields(settings);
    let downgrade_enabled = info.downgrade_enabled();
    info.set_neighbor_mtu(sma.firmware.opa_mtus(sma.fabric, id).map(|mtu| mtu.0));
    info.set_state(port.state)
        .set_physical_state(port.physical_state())
        .set_offline_reason(0)
        .set_configuration_started(settings.configuration_started)
        .set_neighbor_normal(settings.neighbor_normal || port.number == 0)
        .set_led_enabled(sma.firmware.blocks.attribute::<LedInfo>(id, 0).lit())
        .set_port_type(if port.number == 0 { FIXED_PORT } else { STANDARD_PORT })
        .set_neighbor_port(peer.map_or(0, |peer| fabric[peer].number))
        .set_neighbor_node_guid(peer.map_or(Guid(0), |peer| fabric.node_guid(peer)))
        .set_neighbor_node_type(peer.is_some_and(|peer| fabric.node_of(peer).is_switch()).into())
        .set_management_allowed(true)
        .set_neighbor_auth_bypass(false)
        .set_client_reregister(false)
        .set_width_supported(width(port.supported))
        .set_width_enabled(width(port.enabled))
        .set_width_active(width(active))
        .set_speed_supported(speed(port.supported))
        .set_speed_enabled(speed(port.enabled))
        .set_speed_active(speed(active))
        .set_downgrade_supported(width(port.supported))
        .set_downgrade_enabled(downgrade_enabled & width(port.supported))
        .set_downgrade_tx_active(width(downgraded))
        .set_downgrade_rx_active(width(downgraded))
        .set_link_mode(LINK_MODE)
        .set_crc_mode(CRC_MODE)
        .set_packet_formats_supported(PACKET_FORMATS)
        .set_preempt_cap(0)
        .set_vl_cap(hardware.data_vls)
        .set_operational_vls(port.operational_vls)
        .set_vl_arbitration_high_cap(16)
        .set_vl_arbitration_low_cap(16)
        .set_mtu_cap(hardware.mtu)
        .set_capability_mask3(OPA_CAPABILITY_MASK3)
        .set_overall_buffer_space(0x880)
        .set_replay_buffer_depth(0x80)
        .set_replay_wire_depth(0x0a)
        .set_response_time(3)
        .set_m_key(if access == KeyAccess::Shown { settings.m_key } else { 0 })
        .set_m_key_protect_bits(settings.m_key_protect_bits)
        .set_m_key_violations(settings.m_key_violations)
        .set_p_key_violations(settings.p_key_violations);
    if !sma.is_end_port(id) {
        return *info.set_capability_mask(0);
    }
    *info
        .set_capability_mask(sma.firmware.capability_mask(fabric, id))
        .set_lid(port.lid.0.into())
        .set_lmc(port.lmc)
        .set_subnet_prefix(settings.gid_prefix)
        .set_sm_lid(settings.sm_lid.0.into())
        .set_subnet_timeout(settings.subnet_timeout)
}

/// Checks all of a Set before it changes anything.
fn set_port(sma: &mut PortFirmware<'_>, id: PortId, given: &PortInfo) -> Result<(), Status> {
    let (port, hardware) = (&sma.fabric[id], sma.fabric.hardware(id));
    let is_end_port = sma.is_end_port(id);
    let widths = port.supported.mask(RateMask::OPA_WIDTH);
    check_supported(given.width_enabled(), widths, &ALL_WIDTHS)?;
    check_supported(given.downgrade_enabled(), widths, &ALL_WIDTHS)?;
    let enable = |rates, field, mask: u16| enable_rates(rates, port.supported, field, mask as u8);
    let enabled = enable(port.enabled, RateMask::OPA_WIDTH, given.width_enabled())?;
    let enabled = enable(enabled, RateMask::OPA_SPEED, given.speed_enabled())?;
    require(given.operational_vls() <= hardware.data_vls && given.lmc() <= 7)?;
    require(given.neighbor_mtu().iter().all(|&mtu| mtu <= hardware.mtu.0))?;
    if is_end_port {
        check_lid(port, true, port.lid, given.lid())?;
        check_lid(port, true, sma.firmware.settings(id).sm_lid, given.sm_lid())?;
    }
    check_states(sma, id, given.state(), given.physical_state())?;

    let settings = sma.firmware.settings_mut(id);
    let (before, mut stored) = (stored_fields(settings), *given);
    // In these, 0 asks for no change.
    if given.link_init_reason() == 0 {
        stored.set_link_init_reason(before.link_init_reason());
    }
    if given.packet_formats_enabled() == 0 {
        stored.set_packet_formats_enabled(before.packet_formats_enabled());
    }
    // The port itself says why its link went down. A manager can only clear that.
    let unless_cleared = |given: u8, reason| if given == 0 { 0 } else { reason };
    stored
        .set_link_down_reason(unless_cleared(given.link_down_reason(), before.link_down_reason()))
        .set_neighbor_link_down_reason(unless_cleared(
            given.neighbor_link_down_reason(),
            before.neighbor_link_down_reason(),
        ));
    let mut mtus = given.neighbor_mtu();
    mtus[MANAGEMENT_VL] = mtus[MANAGEMENT_VL].max(Mtu::B2048.0);
    settings.port_info = stored.set_neighbor_mtu(mtus).as_bytes().into();
    let port = &mut sma.fabric[id];
    if is_end_port {
        port.lid = Lid(given.lid() as u16);
        port.lmc = given.lmc();
        settings.m_key = given.m_key();
        settings.m_key_protect_bits = given.m_key_protect_bits();
        settings.m_key_lease_period = given.m_key_lease_period();
        settings.gid_prefix = given.subnet_prefix();
        settings.sm_lid = Lid(given.sm_lid() as u16);
        settings.sm_sl = given.sm_sl();
        settings.subnet_timeout = given.subnet_timeout();
        settings.clear_violations(given.m_key_violations(), given.p_key_violations());
    } else {
        port.enforce_inbound = given.enforce_inbound();
        port.enforce_outbound = given.enforce_outbound();
    }
    port.enabled = enabled;
    if given.operational_vls() != 0 {
        port.operational_vls = given.operational_vls();
    }
    if given.neighbor_mtu()[0] != 0 {
        port.mtu = Mtu(given.neighbor_mtu()[0]);
    }
    if is_end_port && given.client_reregister() {
        sma.reregister_clients(id);
    }
    change_states(sma, id, given.state(), given.physical_state());
    Ok(())
}

/// The state that a Set moves a port to. An Active port ignores a request to be Armed.
fn state_to_take(present: PortState, asked: PortState) -> PortState {
    let is_ignored = (present, asked) == (PortState::ACTIVE, PortState::ARMED);
    if is_ignored { PortState::NO_CHANGE } else { asked }
}

/// Adds the handshake to InfiniBand's rules: a port is armed only once its configuration has
/// started, and becomes Active only once its neighbour is Armed.
fn check_states(
    sma: &PortFirmware<'_>,
    id: PortId,
    state: PortState,
    physical: PhysicalState,
) -> Result<(), Status> {
    let (port, settings) = (&sma.fabric[id], sma.firmware.settings(id));
    let state = state_to_take(port.state, state);
    link::check_states(sma.fabric, id, state, physical)?;
    require(match state {
        _ if state == port.state || port.number == 0 => true,
        PortState::ARMED => settings.configuration_started,
        PortState::ACTIVE => settings.neighbor_normal,
        _ => true,
    })
}

/// Changes a port's states, and tells its neighbour.
fn change_states(
    sma: &mut PortFirmware<'_>,
    id: PortId,
    state: PortState,
    physical: PhysicalState,
) {
    let state = state_to_take(sma.fabric[id].state, state);
    link::change_states(sma.fabric, id, state, physical);
    sma.report_change(id);
    let port = &sma.fabric[id];
    let Some(peer) = port.peer().filter(|_| port.state >= PortState::ARMED) else { return };
    let settings = sma.firmware.settings_mut(peer);
    settings.neighbor_normal = true;
    let follows = stored_fields(settings).port_mode() & ACTIVE_OPTIMIZE != 0;
    if follows && state == PortState::ACTIVE && sma.fabric[peer].state == PortState::ARMED {
        sma.fabric[peer].state = PortState::ACTIVE;
        sma.report_change(peer);
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::opa::{modifier, records};

    use super::*;
    use crate::firmware::testing::*;

    const START: u32 = PortInfo::START_CONFIGURATION;

    /// Asks port 1 of a node for a state.
    fn ask(star: &mut Star, node: &str, flags: u32, state: PortState) -> Result<PortState, Status> {
        star.set(node, flags | 1, PortStateInfo::default().set_state(state))
            .map(|info| info.state())
    }

    /// A star in which both ends of the first host's link are Armed.
    fn armed() -> Star {
        let mut star = Star::opa();
        for node in [HOST, SWITCH] {
            star.change_opa_port(node, START | 1, |info| info.set_state(PortState::ARMED)).unwrap();
        }
        star
    }

    #[test]
    fn a_port_is_armed_only_once_its_configuration_has_started() {
        let mut star = Star::opa();
        let outcomes = [0, START].map(|flags| ask(&mut star, HOST, flags, PortState::ARMED));
        assert_eq!(outcomes, [Err(INVALID), Ok(PortState::ARMED)]);
    }

    #[test]
    fn a_port_becomes_active_only_once_its_neighbour_is_armed() {
        let mut star = Star::opa();
        let outcomes = [HOST, SWITCH].map(|node| {
            ask(&mut star, node, START, PortState::ARMED).unwrap();
            ask(&mut star, HOST, 0, PortState::ACTIVE)
        });
        assert_eq!(outcomes, [Err(INVALID), Ok(PortState::ACTIVE)]);
    }

    #[test]
    fn only_a_port_with_active_optimize_follows_its_neighbour() {
        let states = [0, ACTIVE_OPTIMIZE].map(|mode| {
            let mut star = armed();
            star.change_opa_port(HOST, 1, |info| info.set_port_mode(mode)).unwrap();
            ask(&mut star, SWITCH, 0, PortState::ACTIVE).unwrap();
            star.fabric[star.port(HOST)].state
        });
        assert_eq!(states, [PortState::ARMED, PortState::ACTIVE]);
    }

    #[test]
    fn a_link_that_goes_down_starts_the_handshake_again() {
        let mut star = armed();
        star.fabric.retrain(star.port(HOST));
        star.notice_links();
        let info: PortInfo = star.get(HOST, 1).unwrap();
        assert_eq!((info.configuration_started(), info.neighbor_normal()), (false, false));
    }

    #[test]
    fn one_ports_refusal_does_not_stop_the_others() {
        let states = [PortState::ACTIVE, PortState::ARMED];
        let states = states.map(|state| *PortStateInfo::default().set_state(state));
        let data = [states[0].as_bytes(), states[1].as_bytes()].concat();
        let request = Mad { data, ..set(modifier(2, START | 1), &states[0]) };
        let (status, data) = Star::opa().response(SWITCH, &request);
        let after: Vec<_> = records::<PortStateInfo>(&data).map(|info| info.state()).collect();
        assert_eq!((status, after), (INVALID, vec![PortState::INIT, PortState::ARMED]));
    }

    #[test]
    fn an_active_port_ignores_a_request_to_be_armed() {
        let mut star = armed();
        ask(&mut star, HOST, 0, PortState::ACTIVE).unwrap();
        assert_eq!(ask(&mut star, HOST, 0, PortState::ARMED), Ok(PortState::ACTIVE));
    }

    #[test]
    fn neither_lid_can_be_0_once_the_port_is_armed() {
        let accepted = [Star::opa(), armed()].map(|mut star| {
            [PortInfo::set_lid, PortInfo::set_sm_lid]
                .map(|set| star.change_opa_port(HOST, 0, |info| set(info, 0)).is_ok())
        });
        assert_eq!(accepted, [[true; 2], [false; 2]]);
    }

    #[test]
    fn client_reregister_is_echoed_once_and_told_to_the_host() {
        let mut star = Star::opa();
        let echo = star.change_opa_port(HOST, 0, |info| info.set_client_reregister(true)).unwrap();
        let later: PortInfo = star.get(HOST, 0).unwrap();
        assert_eq!((echo.client_reregister(), later.client_reregister()), (true, false));
        assert_eq!(star.firmware.reregistrations(star.port(HOST)), 1);
    }

    #[test]
    fn a_downgrade_mask_of_0_turns_downgrading_off() {
        let masks = [0, 0xffff, 0x10].map(|mask| {
            let info =
                Star::opa().change_opa_port(HOST, 0, |info| info.set_downgrade_enabled(mask));
            info.map(|info| info.downgrade_enabled())
        });
        assert_eq!(
            masks[..],
            [
                Ok(0),
                Star::opa().get::<PortInfo>(HOST, 0).map(|info| info.downgrade_supported()),
                Err(INVALID)
            ]
        );
    }

    #[test]
    fn the_management_lane_keeps_room_for_a_jumbo_mad() {
        let info = Star::opa().change_opa_port(HOST, 0, |info| info.set_neighbor_mtu([1; 32]));
        assert_eq!(info.unwrap().neighbor_mtu()[14..16], [Mtu::B256.0, Mtu::B2048.0]);
    }

    #[test]
    fn a_manager_cannot_say_why_a_link_went_down() {
        let info = Star::opa().change_opa_port(HOST, 0, |info| info.set_link_down_reason(39));
        assert_eq!(info.unwrap().link_down_reason(), 0);
    }

    #[test]
    fn a_link_init_reason_of_0_changes_nothing() {
        let info = Star::opa().change_opa_port(HOST, 0, |info| info.set_link_init_reason(0));
        assert_eq!(info.unwrap().link_init_reason(), 1);
    }

    #[test]
    fn a_port_names_its_neighbour() {
        let mut star = Star::opa();
        let info: PortInfo = star.get("node0002", 0).unwrap();
        let switch = star.at(SWITCH).node().guid;
        assert_eq!((info.neighbor_node_guid(), info.neighbor_port()), (switch, 2));
    }

    #[test]
    fn a_lid_past_the_unicast_range_is_refused() {
        let outcome = Star::opa().change_opa_port(HOST, 0, |info| info.set_lid(0x1_0005));
        assert_eq!(outcome, Err(INVALID));
    }

    #[test]
    fn a_field_that_the_hardware_ignores_is_read_back() {
        let info = Star::opa().change_opa_port(HOST, 0, |info| info.set_error_action(7));
        assert_eq!(info.unwrap().error_action(), 7);
    }
}
