//! PortInfo and PortStateInfo, and the handshake by which Omni-Path's ports become Active.

use madlab_fabric::PortId;
use madlab_mad::attr::opa::{LedInfo, PortInfo, PortStateInfo, stride};
use madlab_mad::attr::{Mtu, PhysicalState, PortState, RateMask, Rates};
use madlab_mad::wire::{Attribute, Guid, Lid, Record, Status};

use crate::firmware::ib::enable;
use crate::firmware::{Answer, Ask, PortFirmware, Report, require};

/// In PortMode: an Armed port becomes Active when its neighbour does.
const FOLLOWS_NEIGHBOR: u16 = 1 << 6;

impl PortFirmware<'_> {
    pub(super) fn opa_port_infos(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let set = |chip: &mut Self, port, given: &PortInfo| chip.set_opa_port(port, given);
        self.each_port(ask, data, set, |chip, port| chip.opa_port(port, ask))
    }

    pub(super) fn port_state_infos(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let set = |chip: &mut Self, port, given: &PortStateInfo| {
            chip.check_opa_states(port, given.state(), given.physical_state())?;
            chip.change_opa_states(port, given.state(), given.physical_state());
            Ok(())
        };
        self.each_port(ask, data, set, |chip, port| {
            let info = chip.opa_port(port, ask);
            *PortStateInfo::default()
                .set_led_enabled(info.led_enabled())
                .set_configuration_started(info.configuration_started())
                .set_neighbor_normal(info.neighbor_normal())
                .set_physical_state(info.physical_state())
                .set_state(info.state())
                .set_downgrade_tx_active(info.downgrade_tx_active())
                .set_downgrade_rx_active(info.downgrade_rx_active())
        })
    }

    /// Gets or sets a record for each port. One port's refusal does not stop the others.
    fn each_port<R: Record>(
        &mut self,
        ask: Ask,
        data: &mut [u8],
        set: impl Fn(&mut Self, PortId, &R) -> Result<(), Status>,
        get: impl Fn(&Self, PortId) -> R,
    ) -> Answer {
        let ports = self.counted_ports(ask.modifier, stride::<R>(), data.len())?;
        let mut answer = Ok(ports.len() * stride::<R>());
        for (port, place) in ports.into_iter().zip(data.chunks_exact_mut(stride::<R>())) {
            if ask.modifier & PortInfo::START_CONFIGURATION != 0
                && self.fabric[port].state == PortState::INIT
            {
                self.firmware.settings_mut(port).configuration_started = true;
            }
            if ask.set {
                answer = set(self, port, &R::from_bytes(place)).and(answer);
            }
            place.fill(0);
            get(self, port).write_to(place);
        }
        answer
    }

    /// What a port reports for the fields that are only stored, until they are set.
    fn fresh_opa_port() -> PortInfo {
        let mut mtus = [0; 32];
        (mtus[0], mtus[15]) = (Mtu::B2048.0, Mtu::B2048.0);
        *PortInfo::default()
            .set_collective_mask(1)
            .set_multicast_mask(4)
            .set_link_init_reason(1)
            .set_sa_qp(1)
            .set_downgrade_enabled(0xf)
            .set_packet_formats_enabled(0xa)
            .set_interleave(0x1400)
            .set_buffer_units(0x8_8003)
            .set_neighbor_mtu(mtus)
    }

    fn opa_port(&self, id: PortId, ask: Ask) -> PortInfo {
        const FIXED_PORT: u8 = 2;
        const STANDARD_PORT: u8 = 4;
        let (port, settings, profile) =
            (&self.fabric[id], self.firmware.settings(id), self.fabric.hardware(id));
        let is_end = self.fabric.end_port(id) == id;
        let (peer, up) = (port.peer(), port.state != PortState::DOWN);
        let active = if up { Rates::from(port.rate()) } else { Rates::default() };
        let [width, speed] = [RateMask::OPA_WIDTH, RateMask::OPA_SPEED].map(|field| {
            [port.supported, port.enabled, active].map(|rates| u16::from(rates.mask(field)))
        });
        let mut info = match &settings.port_info[..] {
            [] => Self::fresh_opa_port(),
            stored => PortInfo::from_bytes(stored),
        };
        info.set_local_port(ask.entry)
            .set_state(port.state)
            .set_physical_state(port.physical_state())
            .set_offline_reason(0)
            .set_configuration_started(settings.configuration_started)
            .set_neighbor_normal(settings.neighbor_normal || port.number == 0)
            .set_led_enabled(LedInfo::from_bytes(self.firmware.table(id, LedInfo::ID, 0)).lit())
            .set_port_type(if port.number == 0 { FIXED_PORT } else { STANDARD_PORT })
            .set_neighbor_port(peer.map_or(0, |peer| self.fabric[peer].number))
            .set_neighbor_node_guid(peer.map_or(Guid(0), |peer| self.fabric.node_of(peer).guid))
            .set_neighbor_node_type(
                peer.is_some_and(|peer| self.fabric.node_of(peer).is_switch()).into(),
            )
            .set_management_allowed(true)
            .set_neighbor_auth_bypass(false)
            .set_client_reregister(false)
            .set_width_supported(width[0])
            .set_width_enabled(width[1])
            .set_width_active(width[2])
            .set_speed_supported(speed[0])
            .set_speed_enabled(speed[1])
            .set_speed_active(speed[2])
            .set_downgrade_supported(width[0])
            .set_downgrade_tx_active(width[2])
            .set_downgrade_rx_active(width[2])
            .set_link_mode(0x1084)
            .set_crc_mode(0x0331)
            .set_packet_formats_supported(0xa)
            .set_preempt_cap(0)
            .set_vl_cap(profile.data_vls)
            .set_operational_vls(port.operational_vls)
            .set_vl_arbitration_high_cap(16)
            .set_vl_arbitration_low_cap(16)
            .set_mtu_cap(profile.mtu)
            .set_capability_mask(if is_end {
                self.firmware.capabilities(self.fabric, id)
            } else {
                0
            })
            .set_capability_mask3(0x28)
            .set_overall_buffer_space(0x880)
            .set_replay_buffer_depth(0x80)
            .set_replay_wire_depth(0x0a)
            .set_response_time(3)
            .set_m_key(if ask.trusted && is_end { settings.m_key } else { 0 })
            .set_m_key_protect_bits(settings.m_key_protection)
            .set_m_key_violations(settings.m_key_violations)
            .set_p_key_violations(settings.p_key_violations);
        if is_end {
            info.set_lid(port.lid.0.into())
                .set_lmc(port.lmc)
                .set_subnet_prefix(settings.gid_prefix);
            info.set_sm_lid(settings.sm_lid.0.into()).set_subnet_timeout(settings.subnet_timeout);
        }
        info
    }

    fn set_opa_port(&mut self, id: PortId, given: &PortInfo) -> Result<(), Status> {
        let (port, profile) = (&self.fabric[id], self.fabric.hardware(id));
        let is_end = self.fabric.end_port(id) == id;
        let enabled =
            enable(port.enabled, port.supported, RateMask::OPA_WIDTH, given.width_enabled() as u8)?;
        let enabled =
            enable(enabled, port.supported, RateMask::OPA_SPEED, given.speed_enabled() as u8)?;
        require(given.operational_vls() <= profile.data_vls && given.lmc() <= 7)?;
        require(given.neighbor_mtu().iter().all(|&mtu| mtu <= profile.mtu.0))?;
        require(!is_end || given.lid().max(given.sm_lid()) <= Lid::MAX_UNICAST.0.into())?;
        self.check_opa_states(id, given.state(), given.physical_state())?;

        let settings = self.firmware.settings_mut(id);
        let before = match &settings.port_info[..] {
            [] => Self::fresh_opa_port(),
            stored => PortInfo::from_bytes(stored),
        };
        let mut stored = *given;
        // In these, 0 asks for no change.
        if given.downgrade_enabled() == 0 {
            stored.set_downgrade_enabled(before.downgrade_enabled());
        }
        if given.packet_formats_enabled() == 0 {
            stored.set_packet_formats_enabled(before.packet_formats_enabled());
        }
        settings.port_info = stored.as_bytes().into();
        let port = &mut self.fabric[id];
        if is_end {
            (port.lid, port.lmc) = (Lid(given.lid() as u16), given.lmc());
            (settings.m_key, settings.m_key_protection) =
                (given.m_key(), given.m_key_protect_bits());
            (settings.m_key_lease, settings.gid_prefix) =
                (given.m_key_lease_period(), given.subnet_prefix());
            (settings.sm_lid, settings.sm_sl) = (Lid(given.sm_lid() as u16), given.sm_sl());
            settings.subnet_timeout = given.subnet_timeout();
            (settings.m_key_violations, settings.p_key_violations) =
                (given.m_key_violations(), given.p_key_violations());
        } else {
            (port.enforce_inbound, port.enforce_outbound) =
                (given.enforce_inbound(), given.enforce_outbound());
        }
        port.enabled = enabled;
        if given.operational_vls() != 0 {
            port.operational_vls = given.operational_vls();
        }
        if given.neighbor_mtu()[0] != 0 {
            port.mtu = Mtu(given.neighbor_mtu()[0]);
        }
        self.change_opa_states(id, given.state(), given.physical_state());
        Ok(())
    }

    fn check_opa_states(
        &self,
        id: PortId,
        state: PortState,
        physical: PhysicalState,
    ) -> Result<(), Status> {
        let (port, settings) = (&self.fabric[id], self.firmware.settings(id));
        self.check_states(id, state, physical)?;
        require(match state {
            _ if state == port.state || port.number == 0 => true,
            PortState::ARMED => settings.configuration_started,
            PortState::ACTIVE => settings.neighbor_normal,
            _ => true,
        })
    }

    fn change_opa_states(&mut self, id: PortId, state: PortState, physical: PhysicalState) {
        self.change_states(id, state, physical);
        let mut changed = vec![id];
        if let Some(peer) =
            self.fabric[id].peer().filter(|_| self.fabric[id].state >= PortState::ARMED)
        {
            let settings = self.firmware.settings_mut(peer);
            settings.neighbor_normal = true;
            let follows =
                PortInfo::from_bytes(&settings.port_info).port_mode() & FOLLOWS_NEIGHBOR != 0;
            if follows && state == PortState::ACTIVE && self.fabric[peer].state == PortState::ARMED
            {
                self.fabric[peer].state = PortState::ACTIVE;
                changed.push(peer);
            }
        }
        changed.retain(|&port| self.fabric.end_port(port) == port);
        self.firmware.reports.extend(changed.into_iter().map(Report::Changed));
    }
}
