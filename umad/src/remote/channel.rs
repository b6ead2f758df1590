//! The memory that a client shares with the server, and the rules by which they sleep and wake.
//!
//! An end that is about to sleep says so, and then checks the ring once more. An end that has
//! written checks that flag afterwards. A full fence stands between the two steps on each side, so
//! at least one sees what the other did. Nothing that the other end writes is trusted.

use std::sync::Arc;

use madlab_mad::sync::atomic::Ordering::{Relaxed, SeqCst};
use madlab_mad::sync::atomic::{AtomicU64, fence};

use super::Memory;
use super::prefetch::{Access, prefetch_frame};

/// The words in each ring between processes: 128 KiB.
pub(super) const RING_WORDS: usize = 1 << 14;
/// The words that different cores write are kept this far apart, in separate cache lines.
const LINE: usize = if cfg!(loom) { 4 } else { 16 };

// Each end has half of the memory: the words below, and then the ring that it writes.

/// How many words it has written into its own ring.
pub(super) const WRITTEN: usize = 0;
/// How many words it has read from the other end's ring.
pub(super) const READ: usize = LINE;
/// How many of its threads sleep on its doorbell.
const SLEEPERS: usize = 2 * LINE;
/// Whether its doorbell has been rung, and that has not been cleared. The other end sets this.
const RUNG: usize = SLEEPERS + 1;
/// Whether it has more to write than its ring had room for.
pub(super) const LACKS_ROOM: usize = SLEEPERS + 2;
/// The CPU that it last rang the other end's doorbell from.
const CPU: usize = SLEEPERS + 3;
/// The two counts of a client's [`ReadCounts`].
const READ_COUNTS: usize = 3 * LINE;
const RING: usize = 4 * LINE;

/// The way to wake the other end. Once rung, a doorbell stays so until it is cleared.
pub trait Doorbell {
    /// Rings the other end's doorbell.
    fn ring(&self);

    /// Clears this end's doorbell. False if it had not been rung.
    fn clear(&self) -> bool;
}

/// Which end of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The server's.
    Server,
    /// The client's.
    Client,
}

/// How far a client has come with the frames that give its program something to read.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReadCounts {
    /// How many it no longer has to be woken for.
    pub noticed: u64,
    /// How many its program has read.
    pub read: u64,
}

/// One end of a pair of rings.
#[derive(Debug)]
pub struct Channel<D> {
    memory: Arc<Memory>,
    end: End,
    /// This end's doorbell.
    pub bell: D,
}

/// While this lives, the other end rings the doorbell for whatever it writes.
#[derive(Debug)]
pub struct Sleeper<'a>(&'a AtomicU64);

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// The size of the memory for two rings of `ring_words`, which is a power of two.
pub const fn words_for(ring_words: usize) -> usize {
    2 * (RING + ring_words)
}

/// One end's half of the memory.
#[derive(Clone, Copy)]
pub(super) struct Half<'a> {
    pub words: &'a [AtomicU64],
}

impl<'a> Half<'a> {
    pub fn ring(self) -> &'a [AtomicU64] {
        &self.words[RING..]
    }
}

impl<D> Channel<D> {
    /// One end, in memory of [`words_for`] words.
    pub fn new(memory: Arc<Memory>, end: End, bell: D) -> Self {
        Self { memory, end, bell }
    }

    /// This end's half, and the other end's.
    #[inline]
    pub(super) fn halves(&self) -> (Half<'_>, Half<'_>) {
        let words = self.memory.words();
        let (server, client) = words.split_at(words.len() / 2);
        let (server, client) = (Half { words: server }, Half { words: client });
        if self.end == End::Server { (server, client) } else { (client, server) }
    }

    #[inline]
    fn own(&self, word: usize) -> &AtomicU64 {
        &self.halves().0.words[word]
    }

    #[inline]
    fn peer(&self, word: usize) -> &AtomicU64 {
        &self.halves().1.words[word]
    }

    /// Whether the other end has written beyond `position`, which is a reader's.
    #[inline]
    pub fn has_words_after(&self, position: u64) -> bool {
        prefetch_frame(self.halves().1.ring(), position, Access::Read);
        self.peer(WRITTEN).load(Relaxed) != position
    }

    /// Whether the other end has more to write than there was room for.
    #[inline]
    pub fn peer_lacks_room(&self) -> bool {
        self.peer(LACKS_ROOM).load(Relaxed) != 0
    }

    /// The CPU that the other end last rang the doorbell from.
    pub fn peer_cpu(&self) -> u64 {
        self.peer(CPU).load(Relaxed)
    }

    #[inline]
    pub(super) fn publish_read_counts(&self, counts: ReadCounts) {
        self.own(READ_COUNTS).store(counts.noticed, Relaxed);
        self.own(READ_COUNTS + 1).store(counts.read, Relaxed);
    }

    pub(super) fn peer_read_counts(&self) -> ReadCounts {
        let [noticed, read] = [0, 1].map(|index| self.peer(READ_COUNTS + index).load(Relaxed));
        ReadCounts { noticed, read }
    }
}

impl<D: Doorbell> Channel<D> {
    /// After writing: rings the doorbell if the other end sleeps.
    #[inline]
    pub fn wake_peer(&self) {
        fence(SeqCst);
        if self.peer(SLEEPERS).load(Relaxed) != 0 {
            self.ring_doorbell();
        }
    }

    /// After reading: rings the doorbell if the other end sleeps, and has been waiting for room.
    #[inline]
    pub fn offer_room(&self) {
        fence(SeqCst);
        if self.peer_lacks_room() {
            self.wake_peer();
        }
    }

    /// Rings the other end's doorbell, unless it has been rung and not cleared.
    pub fn ring_doorbell(&self) {
        if self.peer(RUNG).load(Relaxed) == 0 && self.peer(RUNG).swap(1, SeqCst) == 0 {
            self.own(CPU).store(rustix::thread::sched_getcpu() as u64, Relaxed);
            self.bell.ring();
        }
    }

    /// Clears this end's doorbell, so that it can be slept on. True if it had been rung.
    #[inline]
    pub fn clear_doorbell(&self) -> bool {
        let was_rung = self.own(RUNG).load(Relaxed) != 0 && self.bell.clear();
        if was_rung {
            self.rearm_doorbell();
        }
        was_rung
    }

    /// Lets the other end ring again, after the doorbell itself has been cleared.
    pub fn rearm_doorbell(&self) {
        self.own(RUNG).swap(0, SeqCst);
        fence(SeqCst);
    }

    /// Says that a thread is about to sleep on the doorbell. It must check the ring once more first.
    pub fn announce_sleep(&self) -> Sleeper<'_> {
        self.own(SLEEPERS).fetch_add(1, Relaxed);
        fence(SeqCst);
        Sleeper(self.own(SLEEPERS))
    }

    /// Has `sleep` sleep on the doorbell, unless the other end has written beyond `position`.
    pub fn sleep_unless_words_after(&self, position: u64, sleep: impl FnOnce(&D)) {
        self.clear_doorbell();
        let _sleeper = self.announce_sleep();
        if !self.has_words_after(position) {
            sleep(&self.bell);
        }
    }

    /// [`Channel::announce_sleep`] for the server, whose one thread sleeps on many doorbells. It
    /// must check the ring once more afterwards.
    pub fn ask_for_doorbell(&self) {
        self.own(SLEEPERS).store(1, Relaxed);
        fence(SeqCst);
    }

    /// Takes [`Channel::ask_for_doorbell`] back: the server polls the ring.
    pub fn decline_doorbell(&self) {
        self.own(SLEEPERS).store(0, Relaxed);
    }
}
