//! The errors that each end of a damaged cable counts, as rates. They are worked out when they are
//! read, from the time at which a rate last changed, so reading them more often changes nothing.

use std::time::Duration;

use madlab_mad::Time;
use madlab_mad::wire::Flavor;

use crate::{Counter, Fabric, PortId};

/// An idle link still carries flow control packets. This share of its bit errors hits one.
const RECEIVE_ERROR_SHARE: f64 = 1e-2;
/// This share of them has the link recover.
const RECOVERY_SHARE: f64 = 1e-4;
/// From this bit error rate on, so many flow control updates are lost that the watchdog expires.
const WATCHDOG_EXPIRES: f64 = 1e-5;
/// A decimal rate has no exact binary form. This keeps 100 errors from showing as 99.
const ROUNDING: f64 = 1.0 + 1e-12;

/// What happens at an end of a damaged cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// A bit is flipped.
    Bit,
    /// A packet fails its CRC.
    Receive,
    /// The link recovers, without going down.
    Recovery,
    /// There were more receive errors than LocalPhyErrors allows.
    Integrity,
    /// There were more recoveries, which each lose track of the credits, than OverrunErrors allows.
    Overrun,
    /// A switch has had no flow control update for too long.
    Watchdog,
}

impl LinkError {
    pub(super) const ALL: [Self; 6] =
        [Self::Bit, Self::Receive, Self::Recovery, Self::Integrity, Self::Overrun, Self::Watchdog];
    pub(super) const WITH_TRAPS: [Self; 3] = [Self::Integrity, Self::Overrun, Self::Watchdog];

    fn counters(self, flavor: Flavor) -> &'static [Counter] {
        match (self, flavor) {
            // Omni-Path has no symbols, and counts each transfer that it has to repeat.
            (Self::Bit, Flavor::Opa) => &[Counter::LocalLinkIntegrityErrors],
            (Self::Bit, _) => &[Counter::SymbolErrorCounter],
            (Self::Receive, _) => &[Counter::PortRcvErrors, Counter::PortLocalPhysicalErrors],
            (Self::Recovery, _) => &[Counter::LinkErrorRecoveryCounter],
            (Self::Integrity, Flavor::Opa) | (Self::Watchdog, _) => &[],
            (Self::Integrity, _) => &[Counter::LocalLinkIntegrityErrors],
            (Self::Overrun, _) => &[Counter::ExcessiveBufferOverrunErrors],
        }
    }
}

/// How many errors a port puts up with in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// PortInfo's LocalPhyErrors.
    pub local_phy_errors: u8,
    /// PortInfo's OverrunErrors.
    pub overrun_errors: u8,
}

/// One end of a cable that is or has been damaged.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DamagedEnd {
    pub bit_error_rate: f64,
    /// When the rates last changed.
    pub since: Time,
    /// By [`LinkError`].
    pub tallies: [Tally; LinkError::ALL.len()],
}

/// The errors of one kind since the rates last changed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    /// The part of an error that had built up by then.
    pub carried: f64,
    pub per_second: f64,
    /// How many are in the counters already.
    pub counted: u64,
    /// Whether one has been counted for which a trap has yet to be raised.
    pub needs_trap: bool,
}

impl Tally {
    fn after(&self, span: Duration) -> f64 {
        self.carried + span.as_secs_f64() * self.per_second * ROUNDING
    }
}

impl DamagedEnd {
    /// When an error that has a trap next happens.
    pub fn next_trap(&self) -> Option<Time> {
        let wait = |error: LinkError| {
            let tally = &self.tallies[error as usize];
            if tally.needs_trap {
                return Some(Duration::ZERO);
            }
            let seconds = (tally.counted as f64 + 1.0 - tally.carried) / tally.per_second;
            // A rate of 0 gives no duration. Rounding must not bring the time before the error.
            Duration::try_from_secs_f64(seconds).ok()?.checked_add(Duration::from_nanos(1))
        };
        LinkError::WITH_TRAPS.into_iter().filter_map(wait).min().map(|wait| self.since + wait)
    }
}

/// How often errors at this rate pass a threshold. It counts once a second at most, which bounds
/// the traps, and the work of sending them.
fn passings_per_second(errors_per_second: f64, threshold: u8) -> f64 {
    let threshold = f64::from(threshold);
    if errors_per_second <= threshold * ROUNDING {
        return 0.0;
    }
    (errors_per_second / (threshold + 1.0)).min(1.0)
}

impl Fabric {
    /// Adds the errors until `now` to a port's counters.
    pub(crate) fn count_link_errors(&mut self, port: PortId, now: Time) {
        let Some(end) = self.bad_cables.damaged.get_mut(&port) else { return };
        for (error, tally) in LinkError::ALL.into_iter().zip(&mut end.tallies) {
            let new = (tally.after(now - end.since) as u64).saturating_sub(tally.counted);
            if new == 0 {
                continue;
            }
            tally.counted += new;
            tally.needs_trap = LinkError::WITH_TRAPS.contains(&error);
            for &counter in error.counters(self.flavor) {
                self.ports[port.index()].counters.add(counter, new);
            }
        }
    }

    /// Works a port's rates of errors out again. It must be called at the moment that the port's
    /// link, damage or thresholds change.
    pub fn follow_damage(&mut self, port: PortId, thresholds: Thresholds, now: Time) {
        self.count_link_errors(port, now);
        let (is_up, on_switch) = (self[port].peer().is_some(), self[port].on_switch);
        let bits_per_second = f64::from(self[port].rate.megabits()) * 1e6;
        let Some(end) = self.bad_cables.damaged.get_mut(&port) else { return };
        let bit_error_rate = if is_up { end.bit_error_rate } else { 0.0 };
        let bit_errors = bit_error_rate * bits_per_second;
        let (received, recoveries) =
            (bit_errors * RECEIVE_ERROR_SHARE, bit_errors * RECOVERY_SHARE);
        for (error, tally) in LinkError::ALL.into_iter().zip(&mut end.tallies) {
            (tally.carried, tally.counted) = (tally.after(now - end.since).fract(), 0);
            tally.per_second = match error {
                LinkError::Bit => bit_errors,
                LinkError::Receive => received,
                LinkError::Recovery => recoveries,
                LinkError::Integrity => passings_per_second(received, thresholds.local_phy_errors),
                LinkError::Overrun => passings_per_second(recoveries, thresholds.overrun_errors),
                LinkError::Watchdog if on_switch && bit_error_rate >= WATCHDOG_EXPIRES => 1.0,
                LinkError::Watchdog => 0.0,
            };
        }
        end.since = now;
    }

    /// The errors of a port that call for a trap, and have happened since this was last asked.
    pub fn take_link_errors(&mut self, port: PortId, now: Time) -> Vec<LinkError> {
        self.count_link_errors(port, now);
        let Some(end) = self.bad_cables.damaged.get_mut(&port) else { return Vec::new() };
        let take = |&error: &LinkError| std::mem::take(&mut end.tallies[error as usize].needs_trap);
        LinkError::WITH_TRAPS.into_iter().filter(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use Counter::*;

    use super::*;
    use crate::testing::{generated, port};

    const OPENSM: Thresholds = Thresholds { local_phy_errors: 8, overrun_errors: 8 };

    fn at(millis: u64) -> Time {
        Time::ZERO + Duration::from_millis(millis)
    }

    /// One end of a 4xEDR link.
    fn damaged(name: &str, bit_error_rate: f64) -> (Fabric, PortId) {
        let mut fabric = generated("star:1");
        let end = port(&fabric, name);
        fabric.damage(&[end], bit_error_rate).unwrap();
        fabric.follow_damage(end, OPENSM, Time::ZERO);
        (fabric, end)
    }

    fn read(fabric: &mut Fabric, port: PortId, counter: Counter, millis: u64) -> u64 {
        fabric.grow(port, at(millis));
        fabric[port].counters.get(counter, Flavor::Ib)
    }

    #[test]
    fn errors_follow_from_the_links_rate() {
        let (mut fabric, end) = damaged("node0001:1", 1e-9);
        let counts = [SymbolErrorCounter, PortRcvErrors, LinkErrorRecoveryCounter]
            .map(|counter| read(&mut fabric, end, counter, 300_000));
        assert_eq!(counts, [30_000, 300, 3]);
    }

    #[test]
    fn reading_often_changes_nothing() {
        let [(mut often, end), (mut once, _)] = [(); 2].map(|()| damaged("node0001:1", 3.7e-7));
        for millis in (0..5000).step_by(7).chain([5000]) {
            read(&mut often, end, PortRcvErrors, millis);
        }
        read(&mut once, end, PortRcvErrors, 5000);
        assert_eq!(often, once);
    }

    #[test]
    fn errors_stop_while_the_link_is_down_and_keep_their_fractions() {
        let (mut fabric, end) = damaged("node0001:1", 1e-9);
        for (is_pulled, millis) in [(true, 1500), (false, 60_000)] {
            fabric.set_pulled(end, is_pulled);
            fabric.follow_damage(end, OPENSM, at(millis));
        }
        assert_eq!(read(&mut fabric, end, PortRcvErrors, 60_500), 2);
    }

    #[test]
    fn errors_within_the_thresholds_need_no_timer() {
        let (fabric, end) = damaged("switch001:1", 8e-9);
        assert_eq!(fabric.next_link_event(end), None);
    }

    #[test]
    fn more_damage_passes_more_thresholds_and_only_a_switch_has_a_watchdog() {
        let cases = [("switch001:1", 1e-8), ("node0001:1", 1e-5), ("switch001:1", 1e-5)];
        let errors = cases.map(|(name, rate)| {
            let (mut fabric, end) = damaged(name, rate);
            fabric.take_link_errors(end, fabric.next_link_event(end).unwrap())
        });
        assert_eq!(errors, [1, 2, 3].map(|count| LinkError::WITH_TRAPS[..count].to_vec()));
    }

    #[test]
    fn a_threshold_is_passed_once_a_second_at_most() {
        let (mut fabric, end) = damaged("node0001:1", 1e-4);
        assert_eq!(read(&mut fabric, end, LocalLinkIntegrityErrors, 10_500), 10);
    }
}
