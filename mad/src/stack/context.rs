//! What the cores of one lab share.

use super::{Event, EventKind};
use crate::pool::Pools;
use crate::{DropReason, Limits, Time, Traffic};

/// The time, the pools, the counters, and the events that the cores have produced.
#[derive(Debug)]
pub struct Context {
    /// The present. The owner moves it forward.
    pub now: Time,
    /// The lab's limits.
    pub limits: Limits,
    /// The lab's pools.
    pub pools: Pools,
    /// What the cores have counted.
    pub traffic: Traffic,
    /// What has happened to agents. The owner empties it after every call to a core.
    pub events: Vec<Event>,
    last_high_tid: u32,
}

impl Context {
    /// A context at time zero.
    pub fn new(limits: Limits) -> Self {
        Self {
            now: Time::ZERO,
            limits,
            pools: Pools::new(limits.small_buffers, limits.jumbo_buffers),
            traffic: Traffic::default(),
            events: Vec::new(),
            last_high_tid: 0,
        }
    }

    /// Counts a MAD that goes no further.
    #[cold]
    pub fn dropped(&mut self, reason: DropReason) {
        self.traffic.drops.count(reason);
    }

    /// 24 bits, handed out in turn, so that a late response does not reach a new agent.
    pub(super) fn next_high_tid(&mut self) -> u32 {
        self.last_high_tid = (self.last_high_tid + 1) & 0x00ff_ffff;
        self.last_high_tid
    }

    #[inline(always)]
    pub(super) fn emit(&mut self, owner: usize, kind: EventKind) {
        self.traffic.sends_ended += u64::from(matches!(kind, EventKind::Ended(..)));
        self.events.push(Event { owner, kind });
    }
}
