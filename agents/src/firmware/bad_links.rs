//! What the firmware does about a damaged cable: its thresholds, its traps, and lanes that fail.

use madlab_fabric::{DownReason, PortId, Thresholds};
use madlab_mad::attr::ib;
use madlab_mad::wire::{Flavor, Record};

use super::open_traps::Trap;
use super::port::PortFirmware;
use super::state::Report;

/// Omni-Path's PortInfo has no thresholds. These are the ones that OpenSM sets on InfiniBand.
const OPA_THRESHOLDS: Thresholds = Thresholds { local_phy_errors: 8, overrun_errors: 8 };

impl PortFirmware<'_> {
    /// Reacts to a change in the damage to the cable of one of this node's ports.
    pub fn damage_changed(&mut self, port: PortId) {
        let Some(peer) = self.fabric[port].cabled_to() else { return };
        if let Some(lanes) = self.fabric.lanes_after_downgrade(port) {
            if [port, peer].iter().all(|&end| self.firmware.allows_downgrade(end, lanes)) {
                self.fabric.downgrade(port);
                self.fabric.reroute_flows(self.now);
                for end_port in [port, peer].map(|end| self.fabric.end_port(end)) {
                    self.raise_at(end_port, Trap::LinkWidthChanged);
                    self.report_change(end_port);
                }
            } else {
                self.fabric.bounce(port, DownReason::WidthPolicy);
            }
        }
        self.follow_damage(port);
        self.follow_damage(peer);
    }

    /// Does what [`madlab_fabric::Fabric::next_link_event`] has said is due at one of this node's
    /// ports.
    pub fn handle_link_event(&mut self, port: PortId) {
        for error in self.fabric.take_link_errors(port, self.now) {
            self.raise(Trap::Threshold { error, port: self.fabric[port].number });
        }
        self.fabric.advance_flap(port, self.now);
    }

    /// Has a port's errors follow its link and its thresholds as they are now.
    pub(super) fn follow_damage(&mut self, port: PortId) {
        if !self.fabric.has_been_damaged(port) {
            return;
        }
        let thresholds = if self.fabric.flavor() == Flavor::Opa {
            OPA_THRESHOLDS
        } else {
            let info = ib::PortInfo::from_bytes(&self.firmware.settings(port).port_info);
            Thresholds {
                local_phy_errors: info.local_phy_errors(),
                overrun_errors: info.overrun_errors(),
            }
        };
        self.fabric.follow_damage(port, thresholds, self.now);
        self.firmware.reports.push(Report::LinkEventMoved(port));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_mad::attr::opa;
    use madlab_mad::wire::Lid;

    use super::super::testing::*;
    use super::*;

    /// Damages the cable of one of the switch's ports, and gives that port.
    fn damage(star: &mut Star, number: u8, bit_error_rate: f64) -> PortId {
        let port = star.at(SWITCH).node().port(number).unwrap();
        star.fabric.damage(&[port], bit_error_rate).unwrap();
        star.at(SWITCH).damage_changed(port);
        star.notice_links();
        port
    }

    /// LinkWidthActive, LinkWidthDowngradeRxActive and LinkDownReason.
    fn widths_and_reason(star: &mut Star) -> (u16, u16, u8) {
        let info: opa::PortInfo = star.get(SWITCH, 1).unwrap();
        (info.width_active(), info.downgrade_rx_active(), info.link_down_reason())
    }

    #[test]
    fn each_port_of_a_switch_has_traps_of_its_own() {
        let mut star = Star::ib();
        star.change_port(SWITCH, 0, |info| info).unwrap();
        let ports = [1, 2].map(|number| damage(&mut star, number, 1e-5));
        star.advance(Duration::from_secs(1));
        ports.into_iter().for_each(|port| star.at(SWITCH).handle_link_event(port));
        let traps = star.traps().into_iter().map(|(_, mad)| {
            let notice = ib::Notice::from_bytes(&mad[64..]);
            let details = ib::Trap129::from_bytes(&notice.details());
            assert_eq!(details.lid(), Lid(5));
            (notice.trap_number(), details.port())
        });
        let expected = [(129, 1), (130, 1), (131, 1), (129, 2), (130, 2), (131, 2)];
        assert_eq!(traps.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn higher_thresholds_stop_the_timer() {
        let mut star = Star::ib();
        let port = damage(&mut star, 1, 1e-9);
        assert!(star.fabric.next_link_event(port).is_some());
        star.change_port(SWITCH, 1, |info| info.set_local_phy_errors(1).set_overrun_errors(1))
            .unwrap();
        assert_eq!(star.fabric.next_link_event(port), None);
    }

    #[test]
    fn a_lane_drops_out_of_a_link_that_stays_up_and_trap_2048_says_so() {
        let mut star = Star::opa();
        star.change_opa_port(SWITCH, 0, |info| info).unwrap();
        damage(&mut star, 1, 1e-6);
        assert_eq!(widths_and_reason(&mut star), (0b1000, 0b100, 0));
        assert_eq!(star.notice::<opa::Notice>().trap_number(), 2048);
    }

    #[test]
    fn a_link_that_may_not_downgrade_bounces_and_comes_back_narrower() {
        let mut star = Star::opa();
        star.change_opa_port(HOST, 0, |info| info.set_downgrade_enabled(0)).unwrap();
        damage(&mut star, 1, 1e-6);
        assert_eq!(widths_and_reason(&mut star), (0b100, 0b100, 41));
    }

    #[test]
    fn a_link_that_errors_take_down_says_why_until_a_manager_clears_that() {
        let mut star = Star::opa();
        damage(&mut star, 1, 0.1);
        star.change_opa_port(SWITCH, 1, |info| info).unwrap();
        assert_eq!(widths_and_reason(&mut star), (0, 0, 32));
        star.change_opa_port(SWITCH, 1, |info| info.set_link_down_reason(0)).unwrap();
        assert_eq!(widths_and_reason(&mut star), (0, 0, 0));
    }

    #[test]
    fn the_neighbour_of_a_node_that_reboots_is_told_why() {
        let mut star = Star::opa();
        star.restart(HOST);
        star.notice_links();
        let info: opa::PortInfo = star.get(SWITCH, 1).unwrap();
        assert_eq!((info.link_down_reason(), info.neighbor_link_down_reason()), (0, 35));
    }
}
