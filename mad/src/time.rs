//! Instants on a clock that somebody else owns, and a queue of deadlines.

use std::collections::{BTreeMap, VecDeque};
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

/// The most timers that are kept out of the tree.
const YOUNG: usize = 256;

/// Timers that fire in order of time, then of setting. Every operation is O(log n), amortised.
///
/// Most timers are set in order of time and cancelled soon after, so the newest wait in a list,
/// where both take constant time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timers<T> {
    /// The last timers set, in order of time too. One that is cancelled leaves a gap, but never
    /// at the front.
    young: VecDeque<(TimerKey, Option<T>)>,
    old: BTreeMap<TimerKey, T>,
    sequence: u64,
    /// That of the first one. It is asked for far more often than it changes.
    next: Option<Time>,
    /// That of the first old one.
    next_old: Option<Time>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self {
            young: VecDeque::new(),
            old: BTreeMap::new(),
            sequence: 0,
            next: None,
            next_old: None,
        }
    }
}

impl<T> Timers<T> {
    /// Sets a timer.
    #[inline]
    pub fn set(&mut self, at: Time, value: T) -> TimerKey {
        if !self.fits_in_list(at) {
            self.make_room_for(at);
        }
        self.sequence += 1;
        let key = TimerKey { at, sequence: self.sequence };
        self.young.push_back((key, Some(value)));
        self.next = Some(self.next.map_or(at, |next| next.min(at)));
        key
    }

    /// Whether a timer for this time can go at the end of the list.
    #[inline]
    fn fits_in_list(&self, at: Time) -> bool {
        self.young.len() < YOUNG && self.young.back().is_none_or(|(last, _)| last.at <= at)
    }

    /// Moves timers from the front of the list to the tree, until one for this time can be added.
    #[cold]
    fn make_room_for(&mut self, at: Time) {
        while !self.fits_in_list(at) {
            if let Some((key, Some(value))) = self.young.pop_front() {
                self.old.insert(key, value);
            }
        }
        self.old_has_changed();
    }

    /// Removes a timer, unless it has fired.
    #[inline]
    pub fn cancel(&mut self, key: TimerKey) {
        self.take(key);
    }

    #[inline]
    fn take(&mut self, key: TimerKey) -> Option<T> {
        let set_since = self.sequence.wrapping_sub(key.sequence) as usize;
        match self.young.len().checked_sub(set_since + 1) {
            Some(0) => {
                let value = self.young.pop_front()?.1;
                self.first_has_changed();
                value
            }
            Some(index) => self.young[index].1.take(),
            None => self.take_old(key),
        }
    }

    #[cold]
    fn take_old(&mut self, key: TimerKey) -> Option<T> {
        let value = self.old.remove(&key);
        self.old_has_changed();
        value
    }

    fn old_has_changed(&mut self) {
        self.next_old = self.old.first_key_value().map(|(key, _)| key.at);
        self.first_has_changed();
    }

    #[inline]
    fn first_has_changed(&mut self) {
        self.next = self.next_old;
        while let Some((key, value)) = self.young.front() {
            if value.is_some() {
                self.next = Some(self.next_old.map_or(key.at, |old| old.min(key.at)));
                return;
            }
            self.young.pop_front();
        }
    }

    /// How many timers are set.
    pub fn count(&self) -> usize {
        self.young.iter().filter(|(_, value)| value.is_some()).count() + self.old.len()
    }

    /// When the first timer fires.
    #[inline]
    pub fn next(&self) -> Option<Time> {
        self.next
    }

    /// Takes the first timer, if it is due.
    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        self.next.filter(|&next| next <= now)?;
        let firsts =
            self.young.front().map(|(key, _)| key).into_iter().chain(self.old.keys().next());
        self.take(*firsts.min()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_fire_as_a_sorted_list_would_have_them() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut timers, mut model, mut keys) =
                (Timers::default(), BTreeMap::new(), Vec::new());
            for step in 0..3000 {
                // The first seeds set timers in order only, which fills the list.
                let at = Time(step + random.u64(0..=seed / 5 * 10));
                match random.u8(0..8) {
                    0..5 => {
                        keys.push(timers.set(at, step));
                        model.insert(keys[keys.len() - 1], step);
                    }
                    5 | 6 if !keys.is_empty() => {
                        let key = keys[random.usize(keys.len().saturating_sub(400)..keys.len())];
                        timers.cancel(key);
                        model.remove(&key);
                    }
                    _ => {
                        let due = model.first_entry().filter(|first| first.key().at <= at);
                        assert_eq!(timers.pop_due(at), due.map(|first| first.remove()));
                    }
                }
                assert_eq!(timers.next(), model.keys().next().map(|key| key.at));
            }
        }
    }
}
