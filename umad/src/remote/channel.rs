//! Two rings in shared memory, and the rules by which their ends sleep and wake each other.
//!
//! An end that is about to sleep says so and then looks at the ring once more; an end that has
//! written looks at that flag afterwards. A full fence stands between the two steps on each side,
//! so at least one sees the other. Nothing that the other end writes is trusted.

use std::sync::Arc;

use madlab_mad::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use madlab_mad::sync::atomic::{AtomicU64, fence};

use super::{Decoder, Encoder, Memory};
use crate::{Error, Result};

/// The words in each ring between processes: 128 KiB.
pub(super) const RING_WORDS: usize = 1 << 14;
/// The words that different cores write are kept this far apart.
const LINE: usize = if cfg!(loom) { 4 } else { 16 };

// Where each end's words are, in its half of the memory.
const WRITTEN: usize = 0;
const READ: usize = LINE;
const SLEEPERS: usize = 2 * LINE;
const RUNG: usize = SLEEPERS + 1;
const LACKS_ROOM: usize = SLEEPERS + 2;
const CORE: usize = SLEEPERS + 3;
const TALLIES: usize = 3 * LINE;
const RING: usize = 4 * LINE;

/// The way to wake the other end. A ring stays pending until it is taken.
pub trait Doorbell {
    /// Rings the other end's bell.
    fn ring(&self);

    /// Takes any pending rings of this end's bell. False if there were none.
    fn take(&self) -> bool;
}

/// One end of a pair of rings.
#[derive(Debug)]
pub struct Channel<D> {
    memory: Arc<Memory>,
    own: usize,
    peer: usize,
    ring_words: usize,
    /// This end's doorbell.
    pub bell: D,
}

/// While this lives, the other end rings for whatever it writes.
#[derive(Debug)]
pub struct Asleep<'a>(&'a AtomicU64);

impl Drop for Asleep<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// The size of the memory for two rings of `ring_words`, which is a power of two.
pub const fn words_for(ring_words: usize) -> usize {
    2 * (RING + ring_words)
}

fn corrupt() -> Error {
    Error::Protocol("the other end has corrupted the shared ring".into())
}

impl<D: Doorbell> Channel<D> {
    /// The server's or the client's end, in memory of [`words_for`] words.
    pub fn new(memory: Arc<Memory>, server: bool, bell: D) -> Self {
        let half = memory.words().len() / 2;
        let (own, peer) = if server { (0, half) } else { (half, 0) };
        Self { memory, own, peer, ring_words: half - RING, bell }
    }

    #[inline]
    fn own(&self, word: usize) -> &AtomicU64 {
        &self.memory.words()[self.own + word]
    }

    #[inline]
    fn peer(&self, word: usize) -> &AtomicU64 {
        &self.memory.words()[self.peer + word]
    }

    /// `count` words of a ring from `position` on, in the two runs that the wrap makes of them.
    #[inline]
    fn runs(&self, half: usize, position: u64, count: usize) -> [&[AtomicU64]; 2] {
        let ring = &self.memory.words()[half + RING..][..self.ring_words];
        let (front, back) = ring.split_at(position as usize & (self.ring_words - 1));
        let first = count.min(back.len());
        [&back[..first], &front[..count - first]]
    }

    /// Moves as much of `frames` into the ring as fits. True if anything moved.
    #[inline]
    pub fn flush(&self, frames: &mut Encoder) -> Result<bool> {
        let wanted = frames.backlog() / 8;
        let room = |frames: &Encoder| {
            let used = usize::try_from(frames.written.wrapping_sub(frames.peer_read)).ok();
            used.and_then(|used| self.ring_words.checked_sub(used)).ok_or_else(corrupt)
        };
        if room(frames)? < wanted {
            frames.peer_read = self.peer(READ).load(Acquire);
        }
        let count = room(frames)?.min(wanted);
        if frames.lacks_room != (count < wanted) {
            frames.lacks_room = count < wanted;
            self.own(LACKS_ROOM).store(frames.lacks_room.into(), Relaxed);
        }
        if count == 0 {
            return Ok(false);
        }
        let mut words = frames.unsent().as_chunks::<8>().0;
        for run in self.runs(self.own, frames.written, count) {
            for (place, word) in run.iter().zip(words) {
                place.store(u64::from_ne_bytes(*word), Relaxed);
            }
            words = &words[run.len()..];
        }
        frames.sent(count * 8);
        frames.written += count as u64;
        self.own(WRITTEN).store(frames.written, Release);
        Ok(true)
    }

    /// Moves what the other end has written into `frames`. True if there was anything.
    #[inline]
    pub fn fill(&self, frames: &mut Decoder) -> Result<bool> {
        let count = self.peer(WRITTEN).load(Acquire).wrapping_sub(frames.read);
        if count == 0 {
            return Ok(false);
        }
        let count = usize::try_from(count)
            .ok()
            .filter(|&count| count <= self.ring_words)
            .ok_or_else(corrupt)?;
        let runs = self.runs(self.peer, frames.read, count);
        let mut words = frames.extend(count * 8).as_chunks_mut::<8>().0;
        for run in runs {
            for (place, word) in run.iter().zip(&mut *words) {
                *word = place.load(Relaxed).to_ne_bytes();
            }
            words = &mut words[run.len()..];
        }
        frames.read += count as u64;
        self.own(READ).store(frames.read, Release);
        Ok(true)
    }

    /// Whether the other end has written beyond `position`, which is a [`Decoder::position`].
    #[inline]
    pub fn has_news(&self, position: u64) -> bool {
        self.peer(WRITTEN).load(Relaxed) != position
    }

    /// Whether the other end has more to write than there was room for.
    #[inline]
    pub fn peer_lacks_room(&self) -> bool {
        self.peer(LACKS_ROOM).load(Relaxed) != 0
    }

    /// After a flush: rings if the other end is asleep.
    #[inline]
    pub fn wake_peer(&self) {
        fence(SeqCst);
        if self.peer(SLEEPERS).load(Relaxed) != 0 {
            self.ring();
        }
    }

    /// After a fill: rings if the other end is asleep and has been waiting for room.
    #[inline]
    pub fn offer_room(&self) {
        fence(SeqCst);
        if self.peer_lacks_room() {
            self.wake_peer();
        }
    }

    /// Rings, unless a ring is pending.
    pub fn ring(&self) {
        if self.peer(RUNG).load(Relaxed) == 0 && self.peer(RUNG).swap(1, SeqCst) == 0 {
            self.own(CORE).store(rustix::thread::sched_getcpu() as u64, Relaxed);
            self.bell.ring();
        }
    }

    /// The core that the other end last rang from.
    pub fn peer_core(&self) -> u64 {
        self.peer(CORE).load(Relaxed)
    }

    /// Takes a pending ring, so that the bell can be slept on. True if there was one.
    #[inline]
    pub fn silence(&self) -> bool {
        let taken = self.own(RUNG).load(Relaxed) != 0 && self.bell.take();
        if taken {
            self.rearm();
        }
        taken
    }

    /// Lets the other end ring again, after the bell's pending ring has been taken.
    pub fn rearm(&self) {
        self.own(RUNG).swap(0, SeqCst);
        fence(SeqCst);
    }

    /// Says that this end is about to sleep on its bell. It must look at the ring once more first.
    pub fn doze(&self) -> Asleep<'_> {
        self.own(SLEEPERS).fetch_add(1, Relaxed);
        fence(SeqCst);
        Asleep(self.own(SLEEPERS))
    }

    /// Has `sleep` sleep on the bell, unless the other end has written beyond `position`.
    pub fn sleep_unless_news(&self, position: u64, sleep: impl FnOnce(&D)) {
        self.silence();
        let _asleep = self.doze();
        if !self.has_news(position) {
            sleep(&self.bell);
        }
    }

    /// [`Channel::doze`] for an end with one thread, which sleeps on many bells; `false` takes it back.
    pub fn set_dozing(&self, dozing: bool) {
        self.own(SLEEPERS).store(dozing.into(), Relaxed);
        fence(SeqCst);
    }

    /// Publishes two running totals of this end's.
    #[inline]
    pub(super) fn publish(&self, tallies: [u64; 2]) {
        (0..2).for_each(|index| self.own(TALLIES + index).store(tallies[index], Relaxed));
    }

    /// What the other end has published.
    pub(super) fn tallies(&self) -> [u64; 2] {
        [0, 1].map(|index| self.peer(TALLIES + index).load(Relaxed))
    }
}
