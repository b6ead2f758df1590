//! Spinning for as long as it pays.

use std::time::{Duration, Instant};

/// More than it takes to wake the other side, or two sides that once slept would never meet again.
const SPIN: Duration = Duration::from_micros(120);
/// After this many failures in a row, only one wait in 2^this spins.
const MOST_FAILURES: u32 = 8;

/// Spins briefly before a sleep. When the other side is not running, because the cores are busy
/// or it has nothing to say, spinning only takes its time away, so each failure halves the rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner {
    failures: u32,
    skips: u32,
}

impl Spinner {
    /// Whether spinning has been failing.
    pub fn is_failing(&self) -> bool {
        self.failures > 1
    }

    /// Waits briefly for `ready`, or not at all. True if it came.
    #[inline]
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if self.skips > 0 {
            self.skips -= 1;
            return ready();
        }
        let mut started = None;
        loop {
            for _ in 0..32 {
                if ready() {
                    self.failures = self.failures.saturating_sub(2);
                    return true;
                }
                std::hint::spin_loop();
            }
            if started.get_or_insert_with(Instant::now).elapsed() > SPIN {
                self.failures = (self.failures + 1).min(MOST_FAILURES);
                self.skips = (1 << self.failures) / 2 - 1;
                return false;
            }
        }
    }
}
