//! Links that go down and come back, again and again.

use std::time::Duration;

use madlab_mad::Time;

use crate::{DownReason, Fabric, InputError, InputErrorKind, PortId};

/// A link stays down, and stays up, for this long at least. That bounds the work of a flap.
pub(super) const SHORTEST_SPAN: Duration = Duration::from_millis(1);

/// How a link flaps, and how far it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flap {
    pub down_for: Duration,
    pub up_for: Duration,
    pub is_down: bool,
    pub next_change: Time,
}

impl Fabric {
    /// Takes the links of these ports down `now`, and again after `every`, each time for `down_for`.
    pub fn flap(
        &mut self,
        ports: &[PortId],
        every: Duration,
        down_for: Duration,
        now: Time,
    ) -> Result<(), InputError> {
        let up_for = every.saturating_sub(down_for);
        if down_for.min(up_for) < SHORTEST_SPAN {
            let cause = format!(
                "a link cannot be down for {down_for:?} in every {every:?}; it must be down, and up, for {SHORTEST_SPAN:?} at least"
            );
            return Err(InputError::new(InputErrorKind::InvalidValue, cause));
        }
        for &port in ports {
            let Some(end) = self.lower_end(port) else { continue };
            let flap = Flap { down_for, up_for, is_down: true, next_change: now + down_for };
            self.bad_cables.flaps.insert(end, flap);
            self.take_down(port, DownReason::NoSignal);
        }
        Ok(())
    }

    pub(super) fn stop_flap(&mut self, port: PortId) {
        if let Some(end) = self.lower_end(port) {
            self.bad_cables.flaps.remove(&end);
        }
    }

    /// Whether any link flaps.
    pub fn has_flaps(&self) -> bool {
        !self.bad_cables.flaps.is_empty()
    }

    /// Takes a flapping link down or up, if that is due at this end.
    pub fn advance_flap(&mut self, port: PortId, now: Time) {
        let due = self.bad_cables.flaps.get_mut(&port).filter(|flap| flap.next_change <= now);
        let Some(flap) = due else { return };
        flap.is_down = !flap.is_down;
        let span = if flap.is_down { flap.down_for } else { flap.up_for };
        // A lab that has been suspended does not make up for the flaps that it has missed.
        let on_time = flap.next_change + span;
        flap.next_change = if on_time > now { on_time } else { now + span };
        if flap.is_down {
            self.take_down(port, DownReason::NoSignal);
        } else {
            self.train(port);
        }
    }

    pub(super) fn is_down_in_flap(&self, port: PortId) -> bool {
        self.lower_end(port)
            .and_then(|end| self.bad_cables.flaps.get(&end))
            .is_some_and(|flap| flap.is_down)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{generated, port};

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    /// A link that is down for 2 s in every 30 s, and the end that has its timer.
    fn flapping() -> (Fabric, PortId) {
        let mut fabric = generated("star:1");
        let end = fabric.lower_end(port(&fabric, "node0001:1")).unwrap();
        fabric.flap(&[end], seconds(30), seconds(2), Time::ZERO).unwrap();
        (fabric, end)
    }

    /// The time of the next change, and whether the link is then up.
    fn step(fabric: &mut Fabric, end: PortId) -> (u64, bool) {
        let due = fabric.next_link_event(end).unwrap();
        fabric.advance_flap(end, due);
        ((due - Time::ZERO).as_secs(), fabric[end].peer().is_some())
    }

    #[test]
    fn a_flap_starts_by_going_down() {
        let (mut fabric, end) = flapping();
        fabric.retrain(end);
        assert_eq!(fabric[end].peer(), None);
        assert_eq!([(); 3].map(|()| step(&mut fabric, end)), [(2, true), (30, false), (32, true)]);
    }

    #[test]
    fn a_flap_does_not_plug_a_pulled_cable_in() {
        let (mut fabric, end) = flapping();
        fabric.set_pulled(end, true);
        assert_eq!(step(&mut fabric, end), (2, false));
    }

    #[test]
    fn flaps_that_were_missed_are_not_made_up_for() {
        let (mut fabric, end) = flapping();
        fabric.advance_flap(end, Time::ZERO + seconds(1000));
        assert_eq!(step(&mut fabric, end), (1028, false));
    }

    #[test]
    fn a_flap_needs_time_down_and_time_up() {
        let (mut fabric, end) = flapping();
        for down_for in [0, 30, 31] {
            assert!(fabric.flap(&[end], seconds(30), seconds(down_for), Time::ZERO).is_err());
        }
    }
}
