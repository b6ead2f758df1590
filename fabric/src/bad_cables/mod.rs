//! Cables that flip bits, and links that flap.
//!
//! No bit is ever flipped. `errors` turns a bit error rate into the rates of a port's counters, and
//! this file has what it does to the link and to packets. `flap` has the links that flap.

mod errors;
mod flap;
pub(crate) mod saved;

use std::collections::{BTreeMap, BTreeSet};

use madlab_mad::Time;
use madlab_mad::attr::Rate;
use madlab_mad::wire::Flavor;

pub use errors::{LinkError, Thresholds};

use crate::{Counter, DownReason, Fabric, InputError, InputErrorKind, PortId};

/// From this bit error rate on, an Omni-Path link gives up one of its lanes.
const LANE_FAILS: f64 = 1e-6;
/// From this one on, a link cannot train.
const LINK_FAILS: f64 = 1e-2;
/// Omni-Path's LinkQualityIndicator falls from 5, by one at each of these.
const QUALITY_STEPS: [f64; 4] = [1e-12, 1e-10, 1e-8, 1e-6];

/// What is wrong with a fabric's cables. A sound cable has no entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BadCables {
    /// Both ends of each cable that is or has been damaged. A cable that has been mended stays, so
    /// that the errors which it has left in the counters do not lower its link's quality.
    pub damaged: BTreeMap<PortId, errors::DamagedEnd>,
    /// By the lower end of the cable.
    pub flaps: BTreeMap<PortId, flap::Flap>,
    /// Both ends of each link that has lost a lane since it trained. Its rate has one lane less.
    pub downgraded: BTreeSet<PortId>,
}

impl Fabric {
    /// The share of the bits that a port's cable flips, in either direction.
    fn bit_error_rate(&self, port: PortId) -> f64 {
        self.bad_cables.damaged.get(&port).map_or(0.0, |end| end.bit_error_rate)
    }

    /// Whether a port's cable is damaged, or has been.
    pub fn has_been_damaged(&self, port: PortId) -> bool {
        self.bad_cables.damaged.contains_key(&port)
    }

    /// Gives the cables of these ports a bit error rate; 0 mends them. [`Fabric::follow_damage`]
    /// must then be called for both ends of each.
    pub fn damage(&mut self, ports: &[PortId], bit_error_rate: f64) -> Result<(), InputError> {
        if !(0.0..=1.0).contains(&bit_error_rate) {
            let cause = format!("a bit error rate runs from 0 to 1, not to {bit_error_rate}");
            return Err(InputError::new(InputErrorKind::InvalidValue, cause));
        }
        for &port in ports {
            let Some(peer) = self[port].cabled_to() else { continue };
            if bit_error_rate == self.bit_error_rate(port) {
                continue;
            }
            for end in [port, peer] {
                self.bad_cables.damaged.entry(end).or_default().bit_error_rate = bit_error_rate;
            }
            if bit_error_rate >= LINK_FAILS {
                self.take_down(port, DownReason::Errors);
            } else {
                self.train(port);
            }
        }
        self.watch_damage();
        Ok(())
    }

    /// Mends the cables of these ports, ends their flaps, and has them retrain to their full rate.
    pub fn restore(&mut self, ports: &[PortId]) {
        for &port in ports {
            self.stop_flap(port);
            for end in self[port].cabled_to().into_iter().chain([port]) {
                self.bad_cables.damaged.entry(end).and_modify(|end| end.bit_error_rate = 0.0);
            }
            self.limit_rate(port, None);
        }
        self.watch_damage();
    }

    /// Has packets meet damage only while there is some.
    pub(crate) fn watch_damage(&mut self) {
        if self.bad_cables.damaged.values().any(|end| end.bit_error_rate > 0.0) {
            self.faults.start_watching_damage();
        } else {
            self.faults.stop_watching_damage();
        }
    }

    /// Forgets what was wrong with a cable that is thrown away.
    pub(crate) fn forget_bad_cable(&mut self, port: PortId) {
        for end in self[port].cabled_to().into_iter().chain([port]) {
            self.bad_cables.damaged.remove(&end);
            self.bad_cables.flaps.remove(&end);
        }
        self.watch_damage();
    }

    /// Whether damage or a flap keeps a port's link from training.
    pub(crate) fn is_held_down(&self, port: PortId) -> bool {
        self.bit_error_rate(port) >= LINK_FAILS || self.is_down_in_flap(port)
    }

    /// The rate that a port's cable leaves its link, if one of its lanes has failed.
    pub(crate) fn rate_without_bad_lane(&self, port: PortId) -> Option<Rate> {
        if self.flavor != Flavor::Opa || self.bit_error_rate(port) < LANE_FAILS {
            return None;
        }
        let full = self.full_rate(port).filter(|full| full.lanes > 1)?;
        Some(Rate { lanes: full.lanes - 1, ..full })
    }

    /// The lanes that a link would have left, if it is up and still uses one that has failed.
    pub fn lanes_after_downgrade(&self, port: PortId) -> Option<u8> {
        let lanes = self.rate_without_bad_lane(port)?.lanes;
        (self[port].peer().is_some() && lanes < self[port].rate.lanes).then_some(lanes)
    }

    /// Takes one lane from a link, which stays up.
    pub fn downgrade(&mut self, port: PortId) {
        for end in self[port].peer().into_iter().chain([port]) {
            self[end].rate.lanes -= 1;
            self.bad_cables.downgraded.insert(end);
        }
    }

    /// The rate that a link had when it came up, before any downgrade.
    pub fn trained_rate(&self, port: PortId) -> Rate {
        let (rate, lost) = (self[port].rate, self.bad_cables.downgraded.contains(&port));
        Rate { lanes: rate.lanes + u8::from(lost), ..rate }
    }

    /// The LinkQualityIndicator of a link that is up, if its cable has ever been damaged.
    pub fn link_quality(&self, port: PortId) -> Option<u8> {
        let rate = self.bad_cables.damaged.get(&port)?.bit_error_rate;
        Some(5 - QUALITY_STEPS.iter().filter(|&&step| rate >= step).count() as u8)
    }

    /// Whether a packet that comes in by `port` has a flipped bit, and so fails its CRC.
    pub(crate) fn is_lost_to_damage(&mut self, port: PortId, bytes: u64) -> bool {
        let rate = self.bit_error_rate(port);
        // The chance that every bit is right, in a form that is exact for a tiny rate too.
        let intact = || (8.0 * bytes as f64 * (-rate).ln_1p()).exp();
        let is_lost = rate > 0.0 && self.faults.draw() >= intact();
        if is_lost {
            self[port].counters.add(Counter::PortRcvErrors, 1);
            self[port].counters.add(Counter::PortLocalPhysicalErrors, 1);
        }
        is_lost
    }

    /// When a port next flaps, or passes a threshold.
    pub fn next_link_event(&self, port: PortId) -> Option<Time> {
        let threshold = self.bad_cables.damaged.get(&port).and_then(|end| end.next_trap());
        let flap = self.bad_cables.flaps.get(&port).map(|flap| flap.next_change);
        threshold.into_iter().chain(flap).min()
    }

    /// The ports for which [`Fabric::next_link_event`] may give a time.
    pub fn ports_of_bad_cables(&self) -> impl Iterator<Item = PortId> {
        self.bad_cables.damaged.keys().chain(self.bad_cables.flaps.keys()).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;
    use crate::testing::{generated, port};

    fn link(flavor: Flavor) -> (Fabric, PortId) {
        let fabric = match flavor {
            Flavor::Opa => {
                Fabric::new(Topology::generate("star:2").unwrap().into_omni_path().unwrap())
            }
            _ => generated("star:2"),
        };
        let host = port(&fabric, "node0001:1");
        (fabric, host)
    }

    #[test]
    fn a_rate_that_is_no_share_is_refused() {
        let (mut fabric, host) = link(Flavor::Ib);
        for rate in [-1e-9, 1.5, f64::NAN] {
            assert!(fabric.damage(&[host], rate).is_err());
        }
        assert_eq!(fabric, link(Flavor::Ib).0);
    }

    #[test]
    fn packets_meet_damage_only_while_there_is_some() {
        let (mut fabric, host) = link(Flavor::Ib);
        fabric.damage(&[host], 1e-9).unwrap();
        fabric.clear_faults(None).unwrap();
        assert!(!fabric.faults.is_empty());
        fabric.damage(&[host], 0.0).unwrap();
        assert!(fabric.faults.is_empty());
    }

    #[test]
    fn a_packet_is_lost_if_any_of_its_bits_is_flipped() {
        let (mut fabric, host) = link(Flavor::Ib);
        fabric.damage(&[host], 1e-4).unwrap();
        let lost = (0..10_000).filter(|_| fabric.is_lost_to_damage(host, 288)).count();
        // 1 - 0.9999^2304 is 20.6%.
        assert!((1940..2180).contains(&lost), "{lost}");
    }

    #[test]
    fn a_link_with_too_many_errors_stays_down_until_it_has_fewer() {
        let (mut fabric, host) = link(Flavor::Ib);
        fabric.damage(&[host], LINK_FAILS).unwrap();
        fabric.retrain(host);
        assert_eq!(fabric[host].peer(), None);
        fabric.damage(&[host], 1e-9).unwrap();
        assert!(fabric[host].peer().is_some());
    }

    #[test]
    fn only_omni_path_trains_without_a_lane_that_has_failed() {
        let lanes = [Flavor::Ib, Flavor::Opa].map(|flavor| {
            let (mut fabric, host) = link(flavor);
            fabric.damage(&[host], LANE_FAILS).unwrap();
            fabric.retrain(host);
            fabric[host].rate().lanes
        });
        assert_eq!(lanes, [4, 3]);
    }

    #[test]
    fn quality_falls_with_the_bit_error_rate_and_comes_back() {
        let (mut fabric, host) = link(Flavor::Opa);
        let quality = [1e-13, 1e-12, 1e-9, 1e-7, 1e-5, 0.0].map(|rate| {
            fabric.damage(&[host], rate).unwrap();
            fabric.link_quality(host).unwrap()
        });
        assert_eq!(quality, [5, 4, 3, 2, 1, 5]);
    }

    #[test]
    fn a_new_cable_is_sound() {
        let (mut fabric, host) = link(Flavor::Ib);
        let far = port(&fabric, "switch001:1");
        fabric.damage(&[host], 1.0).unwrap();
        fabric.set_pulled(host, true);
        fabric.add_cable([host, far]).unwrap();
        assert_eq!((fabric[host].peer(), fabric.bit_error_rate(far)), (Some(far), 0.0));
    }
}
