//! A table of sends in flight: a send is found by its slot, or by the key that its answer has.

use std::hash::{BuildHasher, Hash};
use std::ops::{Index, IndexMut};

use rustc_hash::FxBuildHasher;

/// Stands for no slot in a bucket.
const EMPTY: u32 = u32::MAX;
/// A table that has had more slots than this gives its memory back when it is empty.
const KEPT_SLOTS: usize = 1024;

/// Names a send. It is harmless to use after the send has ended, since the next send in its slot
/// has another generation. An older send's id is the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SendId {
    generation: u64,
    slot: u32,
}

impl SendId {
    /// Its place in its table, which no other send has while it is there.
    pub fn slot(self) -> u32 {
        self.slot
    }
}

#[derive(Debug)]
struct Slot<K, T> {
    value: Option<T>,
    key: K,
    generation: u64,
    bucket: u32,
    /// Its neighbours in its bucket's circular list, which is in order of insertion.
    previous: u32,
    next: u32,
}

/// Values in slots that are used again, with an index by key.
///
/// A standard map would not do: several sends may have one key, the oldest must be found first,
/// and any of them must be removed in constant time.
#[derive(Debug)]
pub struct SendTable<K, T> {
    slots: Vec<Slot<K, T>>,
    free: Vec<u32>,
    /// The oldest slot of each bucket. Their number is a power of two, and no less than `slots`.
    buckets: Vec<u32>,
    last_generation: u64,
}

impl<K, T> Default for SendTable<K, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), buckets: Vec::new(), last_generation: 0 }
    }
}

impl<K: Copy + Eq + Hash, T> SendTable<K, T> {
    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a value, after any others that have this key.
    #[inline]
    pub fn insert(&mut self, key: K, value: T) -> SendId {
        self.insert_with(key, || value)
    }

    /// The same, but the value is made in its slot, which saves moving a large one.
    #[inline]
    pub fn insert_with(&mut self, key: K, value: impl FnOnce() -> T) -> SendId {
        let slot = self.free.pop().unwrap_or_else(|| self.add_slot(key));
        self.last_generation += 1;
        let place = &mut self.slots[slot as usize];
        (place.key, place.generation) = (key, self.last_generation);
        place.value.get_or_insert_with(value);
        self.link(slot, self.bucket_of(&key));
        SendId { generation: self.last_generation, slot }
    }

    /// Takes the value out of a slot that holds one.
    #[inline]
    pub fn remove(&mut self, slot: u32) -> T {
        let value = self.slots[slot as usize].value.take().expect(IN_USE);
        self.discard(slot);
        value
    }

    /// Frees a slot that is in use, and drops its value where it lies.
    #[inline]
    pub fn discard(&mut self, slot: u32) {
        self.slots[slot as usize].value = None;
        let Slot { bucket, previous, next, .. } = self.slots[slot as usize];
        self.slots[previous as usize].next = next;
        self.slots[next as usize].previous = previous;
        let oldest = &mut self.buckets[bucket as usize];
        if *oldest == slot {
            *oldest = if next == slot { EMPTY } else { next };
        }
        self.free.push(slot);
        if self.slots.len() > KEPT_SLOTS && self.is_empty() {
            self.release_memory();
        }
    }

    /// The slot of the oldest value with this key that passes `test`.
    #[inline]
    pub fn find(&self, key: &K, test: impl Fn(&T) -> bool) -> Option<u32> {
        let oldest = *self.buckets.get(self.bucket_of(key)).filter(|&&slot| slot != EMPTY)?;
        let mut slot = oldest;
        loop {
            let place = &self.slots[slot as usize];
            if place.key == *key && place.value.as_ref().is_some_and(&test) {
                return Some(slot);
            }
            slot = Some(place.next).filter(|&next| next != oldest)?;
        }
    }

    /// The id of the value in a slot, if there is one.
    #[inline]
    pub fn id_at(&self, slot: u32) -> Option<SendId> {
        let place = self.slots.get(slot as usize).filter(|place| place.value.is_some())?;
        Some(SendId { generation: place.generation, slot })
    }

    /// The slot of a value that is still there.
    #[inline]
    pub fn slot_of(&self, id: SendId) -> Option<u32> {
        (self.id_at(id.slot) == Some(id)).then_some(id.slot)
    }

    /// Every value and its id, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (SendId, &T)> {
        (0..self.slots.len() as u32).filter_map(|slot| Some((self.id_at(slot)?, &self[slot])))
    }

    #[inline]
    fn bucket_of(&self, key: &K) -> usize {
        FxBuildHasher.hash_one(key) as usize & self.buckets.len().wrapping_sub(1)
    }

    /// Puts a slot at the end of a bucket's list.
    #[inline]
    fn link(&mut self, slot: u32, bucket: usize) {
        let (previous, next) = match self.buckets[bucket] {
            EMPTY => {
                self.buckets[bucket] = slot;
                (slot, slot)
            }
            oldest => {
                let newest = std::mem::replace(&mut self.slots[oldest as usize].previous, slot);
                self.slots[newest as usize].next = slot;
                (newest, oldest)
            }
        };
        let place = &mut self.slots[slot as usize];
        (place.bucket, place.previous, place.next) = (bucket as u32, previous, next);
    }

    /// Called only when every slot is in use.
    #[cold]
    fn add_slot(&mut self, key: K) -> u32 {
        if self.slots.len() == self.buckets.len() {
            self.buckets = vec![EMPTY; (2 * self.slots.len()).max(4)];
            let mut oldest_first: Vec<u32> = (0..self.slots.len() as u32).collect();
            oldest_first.sort_by_key(|&slot| self.slots[slot as usize].generation);
            for slot in oldest_first {
                self.link(slot, self.bucket_of(&self.slots[slot as usize].key));
            }
        }
        self.slots.push(Slot { value: None, key, generation: 0, bucket: 0, previous: 0, next: 0 });
        self.slots.len() as u32 - 1
    }

    #[cold]
    fn release_memory(&mut self) {
        *self = Self { last_generation: self.last_generation, ..Self::default() };
    }
}

const IN_USE: &str = "the caller names only slots that are in use";

impl<K, T> Index<u32> for SendTable<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        self.slots[slot as usize].value.as_ref().expect(IN_USE)
    }
}

impl<K, T> IndexMut<u32> for SendTable<K, T> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        self.slots[slot as usize].value.as_mut().expect(IN_USE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_does_not_name_the_next_value_in_its_slot() {
        let mut table = SendTable::default();
        let old = table.insert(1, "old");
        table.remove(old.slot());
        let new = table.insert(1, "new");
        assert_eq!((table.slot_of(old), table.slot_of(new)), (None, Some(old.slot())));
    }

    #[test]
    fn an_id_stays_stale_after_the_table_has_given_its_memory_back() {
        let mut table = SendTable::default();
        let ids: Vec<_> = (0..=KEPT_SLOTS).map(|key| table.insert(key, ())).collect();
        ids.iter().for_each(|id| table.remove(id.slot()));
        assert_eq!(table.slots.capacity(), 0);
        table.insert(0, ());
        assert_eq!(table.slot_of(ids[0]), None);
    }

    #[test]
    fn a_key_finds_what_a_list_in_order_of_insertion_would() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut table, mut list) = (SendTable::default(), Vec::new());
            for value in 0..2000 {
                let key = random.u64(..5 + 20 * seed);
                if list.is_empty() || random.u8(..5) < 3 {
                    list.push((key, value, table.insert(key, value)));
                } else {
                    let (_, value, id) = list.remove(random.usize(..list.len()));
                    assert_eq!(table.remove(id.slot()), value);
                }
                let expected = list.iter().find(|entry| entry.0 == key && entry.1 % 3 != 0);
                let found = table.find(&key, |value| value % 3 != 0);
                assert_eq!(found, expected.map(|entry| entry.2.slot()));
                assert_eq!(table.len(), list.len());
            }
        }
    }
}
