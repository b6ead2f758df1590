//! Instants on a clock that somebody else owns, and a queue of deadlines.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};
use std::time::Duration;

/// An instant, counted from the start of a clock. Arithmetic saturates, after 584 years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The start of the clock.
    pub const ZERO: Self = Self(0);
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(span.as_nanos()).unwrap_or(u64::MAX)))
    }
}

impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// Names a timer that was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey {
    /// When it fires.
    pub at: Time,
    sequence: u64,
}

/// Timers that fire in order of time, then of setting. Every operation is O(log n).
#[derive(Debug)]
pub struct Timers<T> {
    pending: BTreeMap<TimerKey, T>,
    sequence: u64,
    /// That of the first one. It is asked for far more often than it changes.
    next: Option<Time>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { pending: BTreeMap::new(), sequence: 0, next: None }
    }
}

impl<T> Timers<T> {
    /// Sets a timer.
    pub fn set(&mut self, at: Time, value: T) -> TimerKey {
        self.sequence += 1;
        let key = TimerKey { at, sequence: self.sequence };
        self.pending.insert(key, value);
        self.next = Some(self.next.map_or(at, |next| next.min(at)));
        key
    }

    /// Removes a timer, unless it has fired.
    pub fn cancel(&mut self, key: TimerKey) {
        self.pending.remove(&key);
        if self.next == Some(key.at) {
            self.find_next();
        }
    }

    fn find_next(&mut self) {
        self.next = self.pending.first_key_value().map(|(key, _)| key.at);
    }

    /// When the first timer fires.
    #[inline]
    pub fn next(&self) -> Option<Time> {
        self.next
    }

    /// Takes the first timer, if it is due.
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        self.next.filter(|&next| next <= now)?;
        let (_, value) = self.pending.pop_first()?;
        self.find_next();
        Some(value)
    }
}
