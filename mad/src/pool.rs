//! The 256 B and 2 KB buffer pools.
//!
//! A [`Buffer`] owns its bytes and goes home when it is dropped, so no error path can leak one.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sync::Mutex;
use crate::wire::MadSize;

/// A pool has no buffer left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error(
    "the {size} pool is empty ({capacity} of {capacity} buffers in use); raise it with {}",
    match size { MadSize::Small => "--small-buffers", MadSize::Jumbo => "--jumbo-buffers" }
)]
#[non_exhaustive]
pub struct PoolEmpty {
    /// Which pool.
    pub size: MadSize,
    /// How many buffers it has.
    pub capacity: usize,
}

/// The state and history of one pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolStats {
    /// The most buffers that may be in use.
    pub capacity: usize,
    /// Buffers in use now.
    pub in_use: usize,
    /// The most that were in use at once.
    pub peak: usize,
    /// Buffers handed out so far.
    pub allocations: u64,
    /// Times that the pool was empty when asked.
    pub refusals: u64,
}

#[derive(Debug)]
struct Shelf {
    #[expect(clippy::vec_box, reason = "a slot stays where it is while it is lent")]
    free: Vec<Box<Slot>>,
    stats: PoolStats,
}

/// All of a buffer, so that what moves from queue to queue is one pointer.
#[derive(Debug)]
struct Slot {
    bytes: Box<[u8]>,
    len: usize,
    /// Set while it is lent.
    home: Option<Arc<Mutex<Shelf>>>,
}

/// The two pools of a lab. They grow on demand, and clones share them.
#[derive(Clone, Debug)]
pub struct Pools([Arc<Mutex<Shelf>>; 2]);

impl Pools {
    /// Empty pools that may grow to these numbers of buffers.
    pub fn new(small: usize, jumbo: usize) -> Self {
        Self([small, jumbo].map(|capacity| {
            let stats = PoolStats { capacity, ..PoolStats::default() };
            Arc::new(Mutex::new(Shelf { free: Vec::new(), stats }))
        }))
    }

    /// A buffer of `len` bytes: `head`, then `data`, then zeros. What does not fit is cut off.
    #[inline]
    pub fn fill(
        &self,
        size: MadSize,
        head: &[u8],
        data: &[u8],
        len: usize,
    ) -> Result<Buffer, PoolEmpty> {
        let home = &self.0[size as usize];
        let mut slot = take(home, size)?;
        let bytes = &mut slot.bytes;
        let len = len.min(bytes.len());
        let mut filled = 0;
        for part in [head, data].into_iter().filter(|part| !part.is_empty()) {
            let part = &part[..part.len().min(len - filled)];
            bytes[filled..][..part.len()].copy_from_slice(part);
            filled += part.len();
        }
        if filled < len {
            bytes[filled..len].fill(0);
        }
        (slot.len, slot.home) = (len, Some(Arc::clone(home)));
        Ok(Buffer(Some(slot)))
    }

    /// A second buffer with the same contents.
    #[inline]
    pub fn copy(&self, buffer: &Buffer) -> Result<Buffer, PoolEmpty> {
        self.fill(buffer.size(), buffer, &[], buffer.len())
    }

    /// A pool that has had to refuse a buffer, if there is one.
    pub fn exhausted(&self) -> Option<PoolEmpty> {
        let pools = [MadSize::Small, MadSize::Jumbo].map(|size| (size, self.stats(size)));
        let (size, stats) = pools.into_iter().find(|(_, stats)| stats.refusals > 0)?;
        Some(PoolEmpty { size, capacity: stats.capacity })
    }

    /// The figures of one pool.
    pub fn stats(&self, size: MadSize) -> PoolStats {
        self.0[size as usize].lock().stats
    }
}

fn take(shelf: &Mutex<Shelf>, size: MadSize) -> Result<Box<Slot>, PoolEmpty> {
    let Shelf { free, stats } = &mut *shelf.lock();
    if stats.in_use >= stats.capacity {
        stats.refusals += 1;
        return Err(PoolEmpty { size, capacity: stats.capacity });
    }
    stats.in_use += 1;
    stats.peak = stats.peak.max(stats.in_use);
    stats.allocations += 1;
    Ok(free.pop().unwrap_or_else(|| {
        Box::new(Slot { bytes: vec![0; size.bytes()].into(), len: 0, home: None })
    }))
}

/// One MAD in a buffer of a pool.
pub struct Buffer(Option<Box<Slot>>);

impl Buffer {
    /// The pool that it came from.
    #[inline]
    pub fn size(&self) -> MadSize {
        let is_small =
            self.0.as_ref().is_some_and(|slot| slot.bytes.len() == MadSize::Small.bytes());
        if is_small { MadSize::Small } else { MadSize::Jumbo }
    }

    /// Cuts the MAD, or extends it with zeros, as far as the buffer allows.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        let Some(slot) = &mut self.0 else { return };
        let len = len.min(slot.bytes.len());
        if len > slot.len {
            slot.bytes[slot.len..len].fill(0);
        }
        slot.len = len;
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |slot| &slot.bytes[..slot.len])
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_mut().map_or(&mut [], |slot| &mut slot.bytes[..slot.len])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(mut slot) = self.0.take()
            && let Some(home) = slot.home.take()
        {
            let mut shelf = home.lock();
            shelf.free.push(slot);
            shelf.stats.in_use -= 1;
        }
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({} bytes of {})", self.len(), self.size())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emptying_one_pool_leaves_the_other_working() {
        let pools = Pools::new(1, 1);
        let held = pools.fill(MadSize::Jumbo, &[], &[], 40).unwrap();
        assert_eq!(
            pools.copy(&held).unwrap_err().to_string(),
            "the 2 KB pool is empty (1 of 1 buffers in use); raise it with --jumbo-buffers"
        );
        assert!(pools.fill(MadSize::Small, &[], &[], 256).is_ok());
        drop(held);
        let expected = PoolStats { capacity: 1, in_use: 0, peak: 1, allocations: 1, refusals: 1 };
        assert_eq!(pools.stats(MadSize::Jumbo), expected);
    }

    #[test]
    fn a_reused_buffer_shows_nothing_of_its_past() {
        let pools = Pools::new(0, 1);
        drop(pools.fill(MadSize::Jumbo, &[0xff; 2048], &[], 2048));
        let mut buffer = pools.fill(MadSize::Jumbo, &[1], &[2], 4).unwrap();
        buffer.resize(6);
        assert_eq!(*buffer, [1, 2, 0, 0, 0, 0]);
    }
}
