//! Frames in a ring of words.
//!
//! A frame is a head of `HEAD` words, a payload, and padding to a multiple of `HEAD` words, so that
//! no two frames share a cache line. The low half of the first word is the payload's length in
//! bytes. A frame that is longer than the room in the ring passes through in pieces.

use std::collections::VecDeque;

use madlab_mad::sync::atomic::AtomicU64;
use madlab_mad::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::channel::{Channel, LACKS_ROOM, READ, WRITTEN};
use super::prefetch::{Access, prefetch_frame};
use crate::{Error, Result};

type Word = [u8; 8];

/// A backlog or payload that has grown beyond this many bytes is freed when it is done with.
const KEPT_BYTES: usize = 256 << 10;

fn corrupt() -> Error {
    Error::Protocol("the other end has corrupted the shared ring".into())
}

/// `count` words of a ring from `position` on, in the two runs that the wrap makes of them.
#[inline]
fn runs(ring: &[AtomicU64], position: u64, count: usize) -> [&[AtomicU64]; 2] {
    let (front, back) = ring.split_at(position as usize & (ring.len() - 1));
    let first = count.min(back.len());
    [&back[..first], &front[..count - first]]
}

/// Writes frames into this end's ring. The other end sees them at the next [`Writer::publish`].
#[derive(Debug, Default)]
pub struct Writer<const HEAD: usize> {
    written: u64,
    published: u64,
    /// How far the other end had read when that was last loaded.
    peer_read: u64,
    /// The words that the ring has had no room for.
    backlog: VecDeque<Word>,
    lacks_room: bool,
}

impl<const HEAD: usize> Writer<HEAD> {
    /// Writes a frame whose payload is `first` and then `rest`. Unless `rest` is empty, `first`
    /// must be whole words. The payload's length is added to `head`.
    #[inline]
    pub fn write<D>(
        &mut self,
        channel: &Channel<D>,
        mut head: [u64; HEAD],
        first: &[u8],
        rest: &[u8],
    ) {
        prefetch_frame(channel.halves().0.ring(), self.written, Access::Write);
        head[0] |= u64::from((first.len() + rest.len()) as u32);
        self.append(channel, &head.map(u64::to_ne_bytes));
        let (whole, last) = if rest.is_empty() { (&[][..], first) } else { (first, rest) };
        debug_assert!(whole.len().is_multiple_of(8));
        if !whole.is_empty() {
            self.append(channel, whole.as_chunks().0);
        }
        let (words, odd_bytes) = last.as_chunks();
        self.append(channel, words);

        let appended = whole.len() / 8 + words.len();
        let missing = (first.len() + rest.len()).div_ceil(8).next_multiple_of(HEAD) - appended;
        if missing > 0 {
            let mut end = [[0; 8]; HEAD];
            end[0][..odd_bytes.len()].copy_from_slice(odd_bytes);
            self.append(channel, &end[..missing]);
        }
    }

    #[inline]
    fn append<D>(&mut self, channel: &Channel<D>, words: &[Word]) {
        let stored = if self.backlog.is_empty() { self.store(channel, words) } else { 0 };
        if stored < words.len() {
            self.backlog.extend(&words[stored..]);
        }
    }

    /// Stores as many of `words` as the ring has room for, and gives their number.
    #[inline]
    fn store<D>(&mut self, channel: &Channel<D>, mut words: &[Word]) -> usize {
        let (own, peer) = channel.halves();
        let ring = own.ring();
        // The other end's position is in a cache line that it writes, so it is seldom loaded.
        if self.room(ring).is_some_and(|room| room < words.len()) {
            self.peer_read = peer.words[READ].load(Acquire);
        }
        let count = self.room(ring).unwrap_or(0).min(words.len());
        for run in runs(ring, self.written, count) {
            for (place, word) in run.iter().zip(words) {
                place.store(u64::from_ne_bytes(*word), Relaxed);
            }
            words = &words[run.len()..];
        }
        self.written += count as u64;
        count
    }

    /// `None` if the other end claims to have read what cannot be.
    #[inline]
    fn room(&self, ring: &[AtomicU64]) -> Option<usize> {
        ring.len().checked_sub(usize::try_from(self.written.wrapping_sub(self.peer_read)).ok()?)
    }

    /// Moves as much of the backlog into the ring as fits, and lets the other end see all that is
    /// there. True if that is more than it could see before.
    #[inline]
    pub fn publish<D>(&mut self, channel: &Channel<D>) -> Result<bool> {
        if !self.backlog.is_empty() {
            self.store_backlog(channel)?;
        }
        if self.written == self.published {
            return Ok(false);
        }
        self.published = self.written;
        channel.halves().0.words[WRITTEN].store(self.written, Release);
        Ok(true)
    }

    #[cold]
    fn store_backlog<D>(&mut self, channel: &Channel<D>) -> Result<()> {
        let mut backlog = std::mem::take(&mut self.backlog);
        let (front, back) = backlog.as_slices();
        let mut stored = self.store(channel, front);
        if stored == front.len() {
            stored += self.store(channel, back);
        }
        backlog.drain(..stored);
        if backlog.is_empty() {
            backlog.shrink_to(KEPT_BYTES / 8);
        }
        self.backlog = backlog;

        let own = channel.halves().0;
        if self.lacks_room == self.backlog.is_empty() {
            self.lacks_room = !self.lacks_room;
            own.words[LACKS_ROOM].store(self.lacks_room.into(), Relaxed);
        }
        self.room(own.ring()).map(drop).ok_or_else(corrupt)
    }

    /// How many bytes wait for room in the ring.
    pub fn backlog(&self) -> usize {
        self.backlog.len() * 8
    }
}

/// Reads frames out of the other end's ring, into memory that the other end cannot change.
#[derive(Debug)]
pub struct Reader<const HEAD: usize> {
    /// The payload of the frame that was read last. It may be exchanged for any other vector.
    pub payload: Vec<u8>,
    position: u64,
    /// How far the other end had written when that was last loaded.
    peer_written: u64,
    /// The head of a frame that has come in part, and how many words of its payload have.
    partial: Option<([u64; HEAD], usize)>,
    longest: usize,
}

impl<const HEAD: usize> Reader<HEAD> {
    /// A reader that refuses payloads of more than `longest` bytes.
    pub fn new(longest: usize) -> Self {
        Self { payload: Vec::new(), position: 0, peer_written: 0, partial: None, longest }
    }

    /// How far into the ring it has read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether it has read only a part of a frame.
    pub fn is_inside_frame(&self) -> bool {
        self.partial.is_some()
    }

    /// Finds out how far the other end has written. True if there is anything to read.
    #[inline]
    pub fn refresh<D>(&mut self, channel: &Channel<D>) -> Result<bool> {
        let peer = channel.halves().1;
        let written = peer.words[WRITTEN].load(Acquire);
        let unread = written.wrapping_sub(self.position);
        if unread > peer.ring().len() as u64 || !unread.is_multiple_of(HEAD as u64) {
            return Err(corrupt());
        }
        self.peer_written = written;
        Ok(unread > 0)
    }

    /// Reads on, as far as the last [`Reader::refresh`] found written. If that completes a frame,
    /// gives its head, and leaves the rest of it in [`Reader::payload`].
    #[inline]
    pub fn read<D>(&mut self, channel: &Channel<D>) -> Result<Option<[u64; HEAD]>> {
        if self.position == self.peer_written {
            if self.partial.is_none() && self.payload.capacity() > KEPT_BYTES {
                self.payload = Vec::new();
            }
            return Ok(None);
        }
        let (own, peer) = channel.halves();
        let ring = peer.ring();
        let (head, done) = self.partial.take().unwrap_or_else(|| {
            let words = &ring[self.position as usize & (ring.len() - 1)..][..HEAD];
            self.position += HEAD as u64;
            (std::array::from_fn(|index| words[index].load(Relaxed)), 0)
        });
        let len = head[0] as u32 as usize;
        if len > self.longest {
            let cause = format!("a frame is longer than the {} bytes allowed", self.longest);
            return Err(Error::Protocol(cause));
        }

        // The payload grows only with what has come, whatever length the head announces.
        let missing = len.div_ceil(8).next_multiple_of(HEAD) - done;
        let count = missing.min((self.peer_written - self.position) as usize);
        self.payload.resize((done + count) * 8, 0);
        let mut words = &mut self.payload.as_chunks_mut::<8>().0[done..];
        for run in runs(ring, self.position, count) {
            for (place, word) in run.iter().zip(&mut *words) {
                *word = place.load(Relaxed).to_ne_bytes();
            }
            words = &mut words[run.len()..];
        }
        self.position += count as u64;
        own.words[READ].store(self.position, Release);
        if count < missing {
            self.partial = Some((head, done + count));
            return Ok(None);
        }
        self.payload.truncate(len);
        Ok(Some(head))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::remote::Memory;
    use crate::remote::channel::{End, words_for};

    /// A ring of 16 words from a writer to a reader, for frames with heads of two.
    struct Ring {
        near: Channel<()>,
        far: Channel<()>,
        writer: Writer<2>,
        reader: Reader<2>,
    }

    impl Ring {
        fn new() -> Self {
            let memory = Arc::new(Memory::on_heap(words_for(16)));
            let [near, far] =
                [End::Client, End::Server].map(|end| Channel::new(Arc::clone(&memory), end, ()));
            Self { near, far, writer: Writer::default(), reader: Reader::new(1000) }
        }

        fn write(&mut self, mark: u64, payload: &[u8]) {
            self.writer.write(&self.near, [0, mark], payload, &[]);
        }

        /// The marks and payloads of the frames that have been published.
        fn read(&mut self) -> Result<Vec<(u64, Vec<u8>)>> {
            self.reader.refresh(&self.far)?;
            let mut frames = Vec::new();
            while let Some([_, mark]) = self.reader.read(&self.far)? {
                frames.push((mark, self.reader.payload.clone()));
            }
            Ok(frames)
        }

        fn publish_and_read(&mut self) -> Result<Vec<(u64, Vec<u8>)>> {
            self.writer.publish(&self.near)?;
            self.read()
        }
    }

    #[test]
    fn a_frame_is_seen_only_when_it_is_published() {
        let mut ring = Ring::new();
        ring.write(1, b"mad");
        assert_eq!(ring.read(), Ok(vec![]));
        assert_eq!(ring.publish_and_read(), Ok(vec![(1, b"mad".into())]));
    }

    #[test]
    fn frames_of_every_length_arrive_whole_and_in_order() {
        let mut ring = Ring::new();
        let frames: Vec<(u64, Vec<u8>)> =
            (0..300).map(|len| (len, (0..len).map(|at| (at + len) as u8).collect())).collect();
        let mut read = Vec::new();
        for (mark, payload) in &frames {
            let (first, rest) = payload.split_at(payload.len() / 24 * 8);
            ring.writer.write(&ring.near, [0, *mark], first, rest);
            read.extend(ring.publish_and_read().unwrap());
        }
        while ring.writer.backlog() > 0 {
            read.extend(ring.publish_and_read().unwrap());
        }
        assert_eq!(read, frames);
    }

    #[test]
    fn a_writer_says_when_it_lacks_room_and_when_it_no_longer_does() {
        let mut ring = Ring::new();
        ring.write(1, &[7; 128]);
        let lacks_room = [(); 2].map(|()| {
            ring.publish_and_read().unwrap();
            ring.far.peer_lacks_room()
        });
        assert_eq!(lacks_room, [true, false]);
    }

    #[test]
    fn a_frame_that_is_too_long_is_refused_by_its_head() {
        let mut ring = Ring::new();
        ring.write(1, &[0; 1001]);
        let refusal = ring.publish_and_read().unwrap_err().to_string();
        assert_eq!(refusal, "a frame is longer than the 1000 bytes allowed");
    }

    #[test]
    fn a_reader_refuses_a_position_that_no_writer_could_have() {
        for written in [1, 18, u64::MAX - 1] {
            let mut ring = Ring::new();
            ring.near.halves().0.words[WRITTEN].store(written, Relaxed);
            assert_eq!(ring.read(), Err(corrupt()));
        }
    }

    #[test]
    fn a_writer_refuses_a_position_that_no_reader_could_have() {
        let mut ring = Ring::new();
        ring.far.halves().0.words[READ].store(1000, Relaxed);
        ring.write(1, &[0; 200]);
        assert_eq!(ring.writer.publish(&ring.near), Err(corrupt()));
    }
}
