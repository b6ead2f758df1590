//! Those who watch a lab: sysfs trees, the capture file, and traces.
//!
//! The engine tells them of two things: a port has changed, or a packet has been carried. Traces
//! and the capture get their packets through channels, and other threads deal with them. A sysfs
//! tree is written at once, since a program may read it as soon as it has the response to its Set.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender};
use madlab_fabric::PortId;
use madlab_mad::wire::Packet;
use madlab_mad::{DropReason, Time};

use super::SubnetState;
use crate::Sighting;
use crate::capture::Capture;
use crate::sysfs::Mirror;

/// The most packets that wait for one reader. Further ones are counted as missed.
const TRACE_DEPTH: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Observers {
    sysfs: Vec<Mirror>,
    capture: Option<Capture>,
    traces: Vec<Subscription>,
}

/// The engine's end of a trace.
#[derive(Debug)]
struct Subscription {
    sightings: Sender<Sighting>,
    missed: Arc<AtomicU64>,
}

/// The reader's end of a trace. Dropping it ends the trace.
#[derive(Debug)]
pub struct TraceFeed {
    sightings: Receiver<Sighting>,
    missed: Arc<AtomicU64>,
}

impl TraceFeed {
    /// The packets that are waiting, and how many have been missed since the trace began.
    pub fn take(&self) -> (Vec<Sighting>, u64) {
        // A busy lab could refill the channel for ever.
        let waiting = self.sightings.try_iter().take(self.sightings.len());
        (waiting.collect(), self.missed.load(Relaxed))
    }
}

impl Observers {
    pub fn new(capture: Option<Capture>) -> Self {
        Self { sysfs: Vec::new(), capture, traces: Vec::new() }
    }

    pub fn capture(&self) -> Option<&Capture> {
        self.capture.as_ref()
    }

    /// Keeps an adapter's sysfs tree up to date until the open file that owns it is closed.
    pub fn add_sysfs(&mut self, tree: Mirror) {
        self.sysfs.push(tree);
    }

    pub fn remove_sysfs_of(&mut self, owner: usize) {
        self.sysfs.retain(|tree| tree.owner != Some(owner));
    }

    pub fn add_trace(&mut self) -> TraceFeed {
        // A bounded channel would take the memory for its whole depth at once.
        let (sender, receiver) = crossbeam_channel::unbounded();
        let missed = Arc::<AtomicU64>::default();
        self.traces.push(Subscription { sightings: sender, missed: Arc::clone(&missed) });
        TraceFeed { sightings: receiver, missed }
    }

    /// What a host sees of an end port may have changed.
    pub fn port_changed(&mut self, subnet: &SubnetState, port: PortId) {
        for tree in self.sysfs.iter_mut().filter(|tree| tree.node == subnet.fabric[port].node) {
            // Its owner removes the directory when it has no more use for it.
            _ = tree.update(subnet, port);
        }
    }

    /// A packet has been carried as far as it goes.
    #[inline]
    pub fn packet_carried(&self, subnet: &SubnetState, packet: &Packet) {
        if let Some(capture) = &self.capture {
            capture.add(subnet.fabric.flavor(), subnet.now - Time::ZERO, packet);
        }
    }

    /// Whether anybody wants to know what becomes of each packet.
    #[inline]
    pub fn has_traces(&self) -> bool {
        !self.traces.is_empty()
    }

    /// A packet has been received, or else dropped for this reason.
    pub fn packet_ended(&mut self, sighting: &Sighting, dropped: Option<DropReason>) {
        self.traces.retain(|trace| {
            if trace.sightings.len() < TRACE_DEPTH {
                trace.sightings.send(Sighting { dropped, ..sighting.clone() }).is_ok()
            } else {
                trace.missed.fetch_add(1, Relaxed);
                // The reader has the only other reference.
                Arc::strong_count(&trace.missed) > 1
            }
        });
    }
}

/// What a trace shows of a packet that has come from one port to another.
pub(super) fn sighting(
    subnet: &SubnetState,
    from: PortId,
    to: PortId,
    packet: &Packet,
) -> Sighting {
    let envelope = packet.envelope();
    Sighting {
        time: subnet.now - Time::ZERO,
        from: subnet.fabric.label(from),
        to: subnet.fabric.label(to),
        from_id: Some(subnet.id_of(from)),
        to_id: Some(subnet.id_of(to)),
        dropped: None,
        slid: envelope.slid,
        dlid: envelope.dlid,
        sl: envelope.sl,
        pkey: envelope.pkey,
        bytes: packet.mad.to_vec(),
    }
}
