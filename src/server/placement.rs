//! Keeping the server's thread off its client's core.

use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

const BETWEEN_MOVES: Duration = Duration::from_millis(5);

/// Linux tends to wake a thread on its waker's core. The two then take turns there, where no spin
/// can succeed, and since only one is ever ready to run, nothing moves either to an idle core.
#[derive(Debug, Default)]
pub(super) struct Placement {
    moved: Option<Instant>,
}

impl Placement {
    /// Moves this thread to any other core that it may use, if it is on `core`.
    pub fn avoid(&mut self, core: u64, now: Instant) {
        let own = sched_getcpu();
        if own as u64 != core
            || own >= CpuSet::MAX_CPU
            || self.moved.is_some_and(|moved| now - moved < BETWEEN_MOVES)
        {
            return;
        }
        self.moved = Some(now);
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let mut others = allowed;
        others.unset(own);
        // With no other core this fails, and changes nothing.
        if sched_setaffinity(None, &others).is_ok() {
            _ = sched_setaffinity(None, &allowed);
        }
    }
}
