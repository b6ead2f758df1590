//! What the cores of one lab share.

use crate::pool::Pools;
use crate::{DropReason, Limits, Time, Traffic};

/// The time, the limits, the pools and the counters.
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
    /// How often [`Context::poll_completion_queues`] has been called.
    pub(super) completion_polls: u64,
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
            completion_polls: 0,
            last_high_tid: 0,
        }
    }

    /// Frees the send queue slots of all packets that have left any port.
    ///
    /// As on hardware, a packet keeps its slot until the completion queue is polled, so a burst of
    /// more than [`Limits::send_depth`] sends overflows. The owner polls between bursts.
    pub fn poll_completion_queues(&mut self) {
        self.completion_polls += 1;
    }

    /// Counts a MAD that goes no further.
    #[cold]
    pub fn dropped(&mut self, reason: DropReason) {
        self.traffic.drops.count(reason);
    }

    /// 24 bits, handed out in turn, so that a late response does not reach a new agent. It is
    /// never 0, which the firmware's traps have.
    pub(super) fn next_high_tid(&mut self) -> u32 {
        self.last_high_tid = self.last_high_tid % 0x00ff_ffff + 1;
        self.last_high_tid
    }
}
