//! PortInfo, and Mellanox's addition to it.

use madlab_fabric::PortId;
use madlab_mad::attr::ib::{MlnxExtPortInfo, PortInfo};
use madlab_mad::attr::{Mtu, PhysicalState, PortState, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{Lid, Record, Status};

use super::subnet::ARBITRATION_ENTRIES;
use crate::firmware::{Answer, Ask, PortFirmware, Report, put, require};

/// In the modifier: the manager knows of the extended speeds.
const KNOWS_EXTENDED_SPEEDS: u32 = 1 << 31;
/// In LinkSpeedExtEnabled: none of them.
const NO_EXTENDED_SPEED: u8 = 30;
/// The numbers of data lanes that VLCap and OperationalVLs stand for, from 1.
const LANE_COUNTS: [u8; 5] = [1, 2, 4, 8, 15];

fn lane_code(vls: u8) -> u8 {
    LANE_COUNTS.iter().filter(|&&count| count <= vls).count() as u8
}

/// `enabled` after a Set of one of its fields, where 0 changes nothing.
pub(in crate::firmware) fn enable(
    enabled: Rates,
    supported: Rates,
    field: RateMask,
    given: u8,
) -> Result<Rates, Status> {
    let offered = supported.mask(field);
    if given == 0 || offered == 0 {
        return Ok(enabled);
    }
    require(given & offered != 0).map(|()| enabled.with_mask(field, given & offered))
}

impl PortFirmware<'_> {
    pub(super) fn ib_port_info(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let port = self.numbered(ask.modifier & !KNOWS_EXTENDED_SPEEDS)?;
        let outcome =
            if ask.set { self.set_ib_port(port, &PortInfo::from_bytes(data)) } else { Ok(()) };
        // A refusal comes with what the port still has.
        outcome.and(put(data, &self.ib_port(port, ask)))
    }

    fn ib_port(&self, id: PortId, ask: Ask) -> PortInfo {
        let (port, settings) = (&self.fabric[id], self.firmware.settings(id));
        let (profile, best) = (self.fabric.hardware(id), self.node().best_rate.speed);
        // Each family of speeds shows its highest, up to the one that the link runs at.
        let active = |field| {
            let mask = Rates::up_to(Rate { lanes: 1, ..port.rate() }).mask(field);
            mask.checked_ilog2().map_or(0, |bit| 1 << bit)
        };
        let extended = match port.enabled.mask(RateMask::IB_EXTENDED) {
            0 if port.supported.mask(RateMask::IB_EXTENDED) != 0 => NO_EXTENDED_SPEED,
            mask => mask,
        };
        let stored = PortInfo::from_bytes(&settings.port_info);
        let mut info = PortInfo::default();
        info.set_local_port(ask.entry)
            .set_state(port.state)
            .set_physical_state(port.physical_state())
            .set_link_down_default_state(match stored.link_down_default_state() {
                PhysicalState::NO_CHANGE => PhysicalState::POLLING,
                state => state,
            })
            .set_width_supported(port.supported.mask(RateMask::IB_WIDTH))
            .set_width_enabled(port.enabled.mask(RateMask::IB_WIDTH))
            .set_width_active(Rates::from(port.rate()).mask(RateMask::IB_WIDTH))
            .set_speed_supported(port.supported.mask(RateMask::IB_SPEED))
            .set_speed_enabled(port.enabled.mask(RateMask::IB_SPEED))
            .set_speed_active(active(RateMask::IB_SPEED))
            .set_speed_ext_supported(port.supported.mask(RateMask::IB_EXTENDED))
            .set_speed_ext_enabled(extended)
            .set_speed_ext_active(active(RateMask::IB_EXTENDED))
            .set_speed_ext2_supported(port.supported.mask(RateMask::IB_EXTENDED2))
            .set_speed_ext2_enabled(port.enabled.mask(RateMask::IB_EXTENDED2))
            .set_speed_ext2_active(active(RateMask::IB_EXTENDED2))
            .set_mtu_cap(profile.mtu)
            .set_neighbor_mtu(port.mtu)
            .set_vl_cap(lane_code(profile.data_vls))
            .set_operational_vls(lane_code(port.operational_vls))
            .set_vl_arbitration_high_cap(ARBITRATION_ENTRIES)
            .set_vl_arbitration_low_cap(ARBITRATION_ENTRIES)
            .set_enforce_inbound(port.enforce_inbound)
            .set_enforce_outbound(port.enforce_outbound)
            .set_vl_high_limit(stored.vl_high_limit())
            .set_vl_stall_count(stored.vl_stall_count())
            .set_hoq_life(stored.hoq_life())
            .set_init_type_reply(stored.init_type_reply())
            .set_local_phy_errors(stored.local_phy_errors())
            .set_overrun_errors(stored.overrun_errors());
        if self.fabric.end_port(id) != id {
            return info;
        }
        // For 2x links, HDR, NDR, and XDR with the fields that it needs.
        let additions = [
            (Speed::Hdr, 0x0030),
            (Speed::Ndr, 0x0400),
            (Speed::Xdr, 0x1000 | PortInfo::HAS_EXTENDED_SPEEDS2),
        ];
        *info
            .set_m_key(if ask.trusted { settings.m_key } else { 0 })
            .set_m_key_protect_bits(settings.m_key_protection)
            .set_m_key_lease_period(settings.m_key_lease)
            .set_gid_prefix(settings.gid_prefix)
            .set_lid(port.lid)
            .set_lmc(port.lmc)
            .set_sm_lid(settings.sm_lid)
            .set_sm_sl(settings.sm_sl)
            .set_capability_mask(self.firmware.capabilities(self.fabric, id))
            .set_capability_mask2(
                additions.iter().filter(|(speed, _)| *speed <= best).map(|(_, bits)| bits).sum(),
            )
            .set_m_key_violations(settings.m_key_violations)
            .set_p_key_violations(settings.p_key_violations)
            .set_guid_cap(profile.gids)
            .set_subnet_timeout(settings.subnet_timeout)
            .set_response_time(16)
    }

    /// Checks all of a Set before it changes anything.
    fn set_ib_port(&mut self, id: PortId, given: &PortInfo) -> Result<(), Status> {
        let (port, profile) = (&self.fabric[id], self.fabric.hardware(id));
        let is_end = self.fabric.end_port(id) == id;
        let base_port0 = port.number == 0 && !self.node().enhanced_port0;
        let mut enabled =
            enable(port.enabled, port.supported, RateMask::IB_WIDTH, given.width_enabled())?;
        enabled = enable(enabled, port.supported, RateMask::IB_SPEED, given.speed_enabled())?;
        enabled = match given.speed_ext_enabled() {
            NO_EXTENDED_SPEED => {
                enabled.with_mask(RateMask::IB_EXTENDED, 0).with_mask(RateMask::IB_EXTENDED2, 0)
            }
            mask => {
                let enabled = enable(enabled, port.supported, RateMask::IB_EXTENDED, mask)?;
                enable(enabled, port.supported, RateMask::IB_EXTENDED2, given.speed_ext2_enabled())?
            }
        };
        let vls = match given.operational_vls() {
            0 => port.operational_vls,
            code => *LANE_COUNTS.get(usize::from(code) - 1).ok_or(Status::INVALID_VALUE)?,
        };
        let mtu = if given.neighbor_mtu() == Mtu(0) { port.mtu } else { given.neighbor_mtu() };
        require(base_port0 || (vls <= profile.data_vls && mtu <= profile.mtu))?;
        require(given.link_down_default_state() <= PhysicalState::POLLING)?;
        require(!is_end || given.lid().max(given.sm_lid()) <= Lid::MAX_UNICAST)?;
        if !base_port0 {
            self.check_states(id, given.state(), given.physical_state())?;
        }

        let settings = self.firmware.settings_mut(id);
        let mut stored = *given;
        if given.link_down_default_state() == PhysicalState::NO_CHANGE {
            stored.set_link_down_default_state(
                PortInfo::from_bytes(&settings.port_info).link_down_default_state(),
            );
        }
        settings.port_info = stored.as_bytes().into();
        let port = &mut self.fabric[id];
        if is_end {
            (port.lid, port.lmc) = (given.lid(), if base_port0 { 0 } else { given.lmc() });
            (settings.m_key, settings.m_key_protection) =
                (given.m_key(), given.m_key_protect_bits());
            (settings.m_key_lease, settings.gid_prefix) =
                (given.m_key_lease_period(), given.gid_prefix());
            (settings.sm_lid, settings.sm_sl) = (given.sm_lid(), given.sm_sl());
            settings.subnet_timeout = given.subnet_timeout();
            (settings.m_key_violations, settings.p_key_violations) =
                (given.m_key_violations(), given.p_key_violations());
            self.firmware.reports.push(Report::Changed(id));
        } else {
            (port.enforce_inbound, port.enforce_outbound) =
                (given.enforce_inbound(), given.enforce_outbound());
        }
        if !base_port0 {
            (port.enabled, port.operational_vls, port.mtu) = (enabled, vls, mtu);
            self.change_states(id, given.state(), given.physical_state());
        }
        Ok(())
    }

    /// Whether a manager may ask a port for these states. Asking for the present ones is harmless.
    pub(in crate::firmware) fn check_states(
        &self,
        id: PortId,
        state: PortState,
        physical: PhysicalState,
    ) -> Result<(), Status> {
        let port = &self.fabric[id];
        let keeps_link = physical == PhysicalState::NO_CHANGE || physical == PhysicalState::LINK_UP;
        require(physical <= PhysicalState::DISABLED || physical == port.physical_state())?;
        require(keeps_link || port.number != 0)?;
        require(match state {
            PortState::NO_CHANGE | PortState::DOWN => true,
            _ if state == port.state => true,
            PortState::ARMED => port.state == PortState::INIT && keeps_link,
            PortState::ACTIVE => port.state == PortState::ARMED && keeps_link,
            _ => false,
        })
    }

    pub(in crate::firmware) fn change_states(
        &mut self,
        id: PortId,
        state: PortState,
        physical: PhysicalState,
    ) {
        match (physical, state) {
            (PhysicalState::DISABLED, _) => self.fabric.disable(id),
            // The port at the other end polls, and so wakes one that sleeps.
            (PhysicalState::POLLING | PhysicalState::SLEEP, _) => self.fabric.retrain(id),
            (_, PortState::NO_CHANGE) => {}
            (_, PortState::DOWN) if self.fabric[id].number == 0 => {
                self.fabric[id].state = PortState::INIT
            }
            (_, PortState::DOWN) => self.fabric.reinitialize(id),
            _ => self.fabric[id].state = state,
        }
    }

    pub(super) fn mellanox_port_info(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        const MELLANOX: u32 = 0x2c9;
        let id = self.numbered(ask.modifier)?;
        let vendor = self.node().vendor;
        let port = &mut self.fabric[id];
        let supported = port.supported.mask(RateMask::MELLANOX);
        if vendor != MELLANOX && supported == 0 {
            return Err(Status::UNSUPPORTED);
        }
        let given = MlnxExtPortInfo::from_bytes(data);
        if ask.set && given.state_change_enable() & 1 != 0 {
            port.enabled =
                port.enabled.with_mask(RateMask::MELLANOX, given.speed_enabled() & supported);
        }
        let mut info = MlnxExtPortInfo::default();
        info.set_speed_supported(supported)
            .set_speed_enabled(port.enabled.mask(RateMask::MELLANOX))
            .set_speed_active(Rates::from(port.rate()).mask(RateMask::MELLANOX));
        put(data, &info)
    }
}
