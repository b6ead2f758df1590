//! The 256 B and 2 KB buffer pools.
//!
//! A [`Buffer`] owns its bytes and returns to its pool when it is dropped, so no error path can leak one.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sync::Mutex;
use crate::wire::{Envelope, Header, MadSize};

/// A pool has no buffer left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the {size} pool is empty ({capacity} of {capacity} buffers in use)")]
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

type Slots = Vec<Box<Slot>>;

/// A buffer's memory. It is one allocation, so that a packet moves as one pointer.
#[derive(Debug)]
struct Slot<Bytes: ?Sized = [u8]> {
    len: usize,
    /// Means something only while the buffer is a packet's.
    envelope: Envelope,
    /// Its pool's list of dropped buffers. It is `None` on that list, which must not own itself.
    pool: Option<Arc<Mutex<Slots>>>,
    bytes: Bytes,
}

impl Slot {
    fn new(size: MadSize) -> Box<Self> {
        fn of<const BYTES: usize>() -> Box<Slot> {
            Box::new(Slot { len: 0, envelope: Envelope::default(), pool: None, bytes: [0; BYTES] })
        }
        match size {
            MadSize::Small => of::<{ MadSize::Small.bytes() }>(),
            MadSize::Jumbo => of::<{ MadSize::Jumbo.bytes() }>(),
        }
    }
}

#[derive(Debug)]
struct Pool {
    size: MadSize,
    /// Only the pool's owner reaches these, so they need no lock.
    free: Slots,
    /// Any thread may drop a buffer.
    dropped: Arc<Mutex<Slots>>,
    /// How many slots there are. One is made only when all are in use.
    slots: usize,
    stats: PoolStats,
}

impl Pool {
    #[inline]
    fn take(&mut self) -> Option<Box<Slot>> {
        let slot = self.free.pop().or_else(|| self.refill())?;
        self.stats.allocations += 1;
        Some(slot)
    }

    /// Takes back the buffers that were dropped, or else grows by one.
    #[cold]
    fn refill(&mut self) -> Option<Box<Slot>> {
        std::mem::swap(&mut self.free, &mut self.dropped.lock());
        if self.free.is_empty() && self.slots < self.stats.capacity {
            self.slots += 1;
            self.stats.peak = self.stats.peak.max(self.slots);
            self.free.push(Slot::new(self.size));
        }
        self.free.iter_mut().for_each(|slot| slot.pool = Some(Arc::clone(&self.dropped)));
        self.stats.refusals += u64::from(self.free.is_empty());
        self.free.pop()
    }
}

/// The two pools of a lab. They grow on demand.
#[derive(Debug)]
pub struct Pools([Pool; 2]);

impl Pools {
    /// Empty pools that may grow to these numbers of buffers.
    pub fn new(small: usize, jumbo: usize) -> Self {
        Self([(MadSize::Small, small), (MadSize::Jumbo, jumbo)].map(|(size, capacity)| Pool {
            size,
            free: Vec::new(),
            dropped: Arc::default(),
            slots: 0,
            stats: PoolStats { capacity, ..PoolStats::default() },
        }))
    }

    /// A buffer of `len` bytes: `head`, then `data`, then zeros. What does not fit is cut off.
    #[inline]
    pub fn fill(
        &mut self,
        size: MadSize,
        head: &[u8],
        data: &[u8],
        len: usize,
    ) -> Result<Buffer, PoolEmpty> {
        let Some(mut slot) = self.0[size as usize].take() else { return Err(self.empty(size)) };
        slot.len = len.min(slot.bytes.len());
        let mut rest = &mut slot.bytes[..slot.len];
        for part in [head, data] {
            if !part.is_empty() {
                let (place, after) = rest.split_at_mut(part.len().min(rest.len()));
                place.copy_from_slice(&part[..place.len()]);
                rest = after;
            }
        }
        if !rest.is_empty() {
            rest.fill(0);
        }
        Ok(Buffer(Some(slot)))
    }

    /// A second buffer with the same MAD and the same envelope.
    #[inline]
    pub fn copy(&mut self, buffer: &Buffer) -> Result<Buffer, PoolEmpty> {
        let mut copy = self.fill(buffer.size(), buffer, &[], buffer.len())?;
        *copy.parts().0 = *buffer.envelope();
        Ok(copy)
    }

    /// The same as dropping a buffer, but without taking a lock.
    #[inline]
    pub fn recycle(&mut self, mut buffer: Buffer) {
        let Pool { free, dropped, .. } = &mut self.0[buffer.size() as usize];
        let is_own = |slot: &mut Box<Slot>| {
            slot.pool.as_ref().is_some_and(|pool| Arc::ptr_eq(pool, dropped))
        };
        if let Some(slot) = buffer.0.take_if(is_own) {
            free.push(slot);
        }
    }

    /// Gives the memory of the buffers that are not in use back to the allocator.
    pub fn shrink(&mut self) {
        for Pool { free, dropped, slots, .. } in &mut self.0 {
            *slots -= std::mem::take(free).len() + std::mem::take(&mut *dropped.lock()).len();
        }
    }

    /// The error that a pool gives when it has no buffer left.
    pub fn empty(&self, size: MadSize) -> PoolEmpty {
        PoolEmpty { size, capacity: self.0[size as usize].stats.capacity }
    }

    /// A pool that has had to refuse a buffer, if there is one.
    pub fn exhausted(&self) -> Option<PoolEmpty> {
        self.0.iter().find(|pool| pool.stats.refusals > 0).map(|pool| self.empty(pool.size))
    }

    /// The figures of one pool.
    pub fn stats(&self, size: MadSize) -> PoolStats {
        let Pool { free, dropped, slots, stats, .. } = &self.0[size as usize];
        PoolStats { in_use: slots - free.len() - dropped.lock().len(), ..*stats }
    }
}

/// One MAD in a buffer of a pool.
pub struct Buffer(Option<Box<Slot>>);

const HELD: &str = "a buffer has its slot until it is dropped";

impl Buffer {
    #[inline]
    pub(crate) fn envelope(&self) -> &Envelope {
        &self.0.as_ref().expect(HELD).envelope
    }

    #[inline]
    pub(crate) fn parts(&mut self) -> (&mut Envelope, &mut [u8]) {
        let slot = self.0.as_mut().expect(HELD);
        (&mut slot.envelope, &mut slot.bytes[..slot.len])
    }

    /// The header of its MAD.
    #[inline]
    pub fn header(&self) -> Header {
        Header::of(self)
    }

    /// The pool that it came from.
    #[inline]
    pub fn size(&self) -> MadSize {
        let is_small = self.0.as_ref().expect(HELD).bytes.len() == MadSize::Small.bytes();
        if is_small { MadSize::Small } else { MadSize::Jumbo }
    }

    /// Cuts the MAD, or extends it with zeros, as far as the buffer allows.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        let slot = self.0.as_mut().expect(HELD);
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
        let slot = self.0.as_ref().expect(HELD);
        &slot.bytes[..slot.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.parts().1
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Some(slot) = self.0.take() {
            return_to_pool(slot);
        }
    }
}

#[cold]
fn return_to_pool(mut slot: Box<Slot>) {
    if let Some(pool) = slot.pool.take() {
        pool.lock().push(slot);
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
        let mut pools = Pools::new(1, 1);
        let held = pools.fill(MadSize::Jumbo, &[], &[], 40).unwrap();
        assert_eq!(
            pools.copy(&held).unwrap_err().to_string(),
            "the 2 KB pool is empty (1 of 1 buffers in use)"
        );
        assert!(pools.fill(MadSize::Small, &[], &[], 256).is_ok());
        drop(held);
        let expected = PoolStats { capacity: 1, in_use: 0, peak: 1, allocations: 1, refusals: 1 };
        assert_eq!(pools.stats(MadSize::Jumbo), expected);
    }

    #[test]
    fn a_recycled_buffer_goes_to_the_pool_that_it_came_from() {
        let (mut own, mut other) = (Pools::new(2, 0), Pools::new(2, 0));
        let [first, second] = [(); 2].map(|()| own.fill(MadSize::Small, &[], &[], 1).unwrap());
        own.recycle(first);
        other.recycle(second);
        let stats = [own, other].map(|pools| pools.stats(MadSize::Small));
        assert_eq!(stats.map(|stats| (stats.in_use, stats.peak)), [(0, 2), (0, 0)]);
    }

    #[test]
    fn a_pool_that_has_shrunk_keeps_its_peak_and_grows_again() {
        let mut pools = Pools::new(3, 0);
        let take = |pools: &mut Pools| pools.fill(MadSize::Small, &[], &[], 1).unwrap();
        let [_held, recycled, dropped] = [(); 3].map(|()| take(&mut pools));
        pools.recycle(recycled);
        drop(dropped);
        pools.shrink();
        assert_eq!(pools.0[0].slots, 1);
        let _again = take(&mut pools);
        let stats = pools.stats(MadSize::Small);
        assert_eq!((stats.in_use, stats.peak), (2, 3));
    }

    #[test]
    fn a_reused_buffer_shows_nothing_of_its_past() {
        let mut pools = Pools::new(0, 1);
        drop(pools.fill(MadSize::Jumbo, &[0xff; 2048], &[], 2048));
        let mut buffer = pools.fill(MadSize::Jumbo, &[1], &[2], 4).unwrap();
        buffer.resize(6);
        assert_eq!(*buffer, [1, 2, 0, 0, 0, 0]);
    }
}
