//! Messages in a ring's stream of words. A long one passes through in as many pieces as it takes.
//!
//! A frame is two 32-bit lengths, a head in postcard's encoding, raw bytes, and padding to 8.

use byteorder::{ByteOrder, NativeEndian};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A buffer that has held more than this gives the rest back when it is empty.
const KEPT_CAPACITY: usize = 256 << 10;

/// Frames that are waiting for room in a ring.
#[derive(Debug, Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    sent: usize,
    pub(super) written: u64,
    pub(super) peer_read: u64,
    pub(super) lacks_room: bool,
}

/// Frames that have come out of a ring, the last of them perhaps in part.
#[derive(Debug)]
pub struct Decoder {
    /// Its length only grows, so that it is not zeroed again for each frame.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    longest: usize,
    pub(super) read: u64,
}

/// Postcard writes a byte or two at a time, for which a call of `memcpy` costs too much.
struct Bytewise<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Bytewise<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

impl Encoder {
    /// Appends a frame whose raw bytes are `parts`, joined.
    #[inline(always)]
    pub fn push(&mut self, head: &impl Serialize, parts: &[&[u8]]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 8]);
        // Writing to a vector cannot fail, and every head has a known length.
        _ = postcard::serialize_with_flavor(head, Bytewise(&mut self.bytes));
        let head_end = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let lengths = [head_end - start - 8, self.bytes.len() - head_end].map(|len| len as u32);
        NativeEndian::write_u32_into(&lengths, &mut self.bytes[start..][..8]);
        self.bytes.extend_from_slice(&[0; 7]);
        self.bytes.truncate(self.bytes.len() / 8 * 8);
    }

    /// How many bytes are waiting.
    #[inline]
    pub fn backlog(&self) -> usize {
        self.bytes.len() - self.sent
    }

    #[inline]
    pub(super) fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    #[inline]
    pub(super) fn sent(&mut self, bytes: usize) {
        self.sent += bytes;
        if self.sent >= self.backlog() {
            self.bytes.drain(..self.sent);
            self.bytes.shrink_to(KEPT_CAPACITY.max(2 * self.bytes.len()));
            self.sent = 0;
        }
    }
}

impl Decoder {
    /// A decoder that refuses frames of more than `longest` bytes.
    pub fn new(longest: usize) -> Self {
        Self { bytes: Vec::new(), start: 0, end: 0, longest, read: 0 }
    }

    /// How far into the ring it has read.
    #[inline]
    pub fn position(&self) -> u64 {
        self.read
    }

    /// Whether it holds any of a frame that has not been taken.
    #[inline]
    pub fn holds_bytes(&self) -> bool {
        self.start < self.end
    }

    /// Room for `len` more bytes of the stream.
    #[inline]
    pub fn extend(&mut self, len: usize) -> &mut [u8] {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            if self.bytes.len() > KEPT_CAPACITY.max(self.end) {
                self.bytes.truncate(KEPT_CAPACITY.max(self.end));
                self.bytes.shrink_to_fit();
            }
        }
        self.end += len;
        if self.bytes.len() < self.end {
            self.bytes.resize(self.end, 0);
        }
        &mut self.bytes[self.end - len..self.end]
    }

    /// The lengths of the next frame's head and raw bytes, if all of it is here.
    #[inline]
    pub(super) fn whole_frame(&self) -> Result<Option<[usize; 2]>> {
        let Some(lengths) = self.bytes[self.start..self.end].first_chunk::<8>() else {
            return Ok(None);
        };
        let [head, raw] = [0, 4].map(|at| NativeEndian::read_u32(&lengths[at..]) as usize);
        if head.saturating_add(raw) > self.longest {
            return Err(Error::Protocol(format!(
                "a frame is longer than the {} bytes allowed",
                self.longest
            )));
        }
        Ok(((8 + head + raw).next_multiple_of(8) <= self.end - self.start).then_some([head, raw]))
    }

    /// The head and the raw bytes of the next frame, if all of it is here.
    #[inline(always)]
    pub fn take<'a, T: Deserialize<'a>>(&'a mut self) -> Result<Option<(T, &'a [u8])>> {
        let Some([head, raw]) = self.whole_frame()? else { return Ok(None) };
        let (head_bytes, rest) = self.bytes[self.start + 8..].split_at(head);
        self.start += (8 + head + raw).next_multiple_of(8);
        match postcard::from_bytes(head_bytes) {
            Ok(head) => Ok(Some((head, &rest[..raw]))),
            Err(error) => Err(Error::Protocol(format!("a frame cannot be read: {error}"))),
        }
    }
}
