//! Packets that have crossed the fabric, and that faults keep from arriving yet.

use std::collections::BTreeMap;

use madlab_fabric::{Delays, FaultId, PortId};
use madlab_mad::{Time, TimerKey};

use super::transit::Carried;
use super::{Alarm, Engine};

#[derive(Debug, Default)]
pub(super) struct DelayedPackets {
    /// By a number that follows the order in which they were sent.
    packets: BTreeMap<u64, Box<Delayed>>,
    last_number: u64,
    /// How many are due only because their faults have been removed.
    released: usize,
}

#[derive(Debug)]
struct Delayed {
    carried: Carried,
    sent: Time,
    delays: Delays,
    alarm: TimerKey,
    is_released: bool,
}

impl DelayedPackets {
    /// Whether packets whose faults have been removed have yet to arrive.
    pub fn is_releasing(&self) -> bool {
        self.released > 0
    }

    pub fn count(&self) -> usize {
        self.packets.len()
    }

    /// When the oldest of them was sent.
    pub fn first_departure(&self) -> Option<Time> {
        self.packets.values().next().map(|delayed| delayed.sent)
    }

    /// For each packet, the port that sent it and the fault that delays it longest.
    pub fn causes(&self) -> impl Iterator<Item = (PortId, FaultId)> {
        self.packets.values().filter_map(|it| Some((it.carried.from, it.delays.longest()?)))
    }
}

impl Engine {
    /// Keeps the packet that was last carried, or a copy of it, until its delay is over.
    pub(super) fn delay(&mut self, carried: Carried) {
        let (sent, delays) = (self.now(), self.subnet.fabric.last_delays());
        self.delayed.last_number += 1;
        let number = self.delayed.last_number;
        let alarm = self.timers.set(sent + delays.total(), Alarm::Arrival(number));
        let delayed = Delayed { carried, sent, delays, alarm, is_released: false };
        self.delayed.packets.insert(number, Box::new(delayed));
    }

    /// Lets a delayed packet arrive, and carries what that leads to.
    pub(super) fn end_delay(&mut self, number: u64) {
        let Some(delayed) = self.delayed.packets.remove(&number) else { return };
        self.arrive_with_effects(delayed.carried);
        self.carry_packets();
        if delayed.is_released {
            self.delayed.released -= 1;
            // A long delay can have grown the pools far past what the lab otherwise needs.
            if self.delayed.released == 0 {
                self.cx.pools.shrink();
            }
        }
    }

    /// Takes the delays of removed faults off every packet. Those that are then due arrive by their
    /// alarms, in the order of sending, so that a million of them do not hold other work up.
    pub(super) fn shorten_delays(&mut self) {
        let (now, fabric) = (self.now(), &self.subnet.fabric);
        for (&number, delayed) in &mut self.delayed.packets {
            if delayed.is_released || !fabric.drop_removed_faults(&mut delayed.delays) {
                continue;
            }
            let due = now.max(delayed.sent + delayed.delays.total());
            self.timers.cancel(delayed.alarm);
            delayed.alarm = self.timers.set(due, Alarm::Arrival(number));
            delayed.is_released = due == now;
            self.delayed.released += usize::from(delayed.is_released);
        }
    }
}
