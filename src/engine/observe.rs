//! Traces: what has crossed the fabric, kept for readers that take it when they can.

use madlab_fabric::PortId;
use madlab_mad::wire::Packet;
use madlab_mad::{DropReason, Time};

use super::Engine;
use crate::Sighting;

/// The most packets that wait for one reader. Further ones are counted as missed.
const TRACE_DEPTH: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Subscription {
    /// The open file of the client that reads it, which it ends with.
    pub owner: Option<usize>,
    pub sightings: Vec<Sighting>,
    pub missed: u64,
}

impl Engine {
    /// A note of a packet, if anybody is watching.
    #[inline]
    pub(super) fn sight(&self, from: PortId, to: PortId, packet: &Packet) -> Option<Box<Sighting>> {
        (!self.traces.is_empty()).then(|| {
            Box::new(Sighting {
                time: self.cx.now - Time::ZERO,
                from: self.fabric.label(from),
                to: self.fabric.label(to),
                dropped: None,
                slid: packet.envelope().slid,
                dlid: packet.envelope().dlid,
                sl: packet.envelope().sl,
                pkey: packet.envelope().pkey,
                bytes: packet.mad.to_vec(),
            })
        })
    }

    #[cold]
    pub(super) fn record(&mut self, sighting: &Sighting, dropped: Option<DropReason>) {
        for (_, subscription) in &mut self.traces {
            if subscription.sightings.len() < TRACE_DEPTH {
                subscription.sightings.push(Sighting { dropped, ..sighting.clone() });
            } else {
                subscription.missed += 1;
            }
        }
    }
}
