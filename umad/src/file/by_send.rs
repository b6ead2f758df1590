//! A map from sends to large values.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rustc_hash::FxBuildHasher;
use slab::Slab;

use super::SendId;

/// The values are in a slab, whose last freed place is still in the cache however many others
/// are held. Growing moves only the keys.
#[derive(Debug)]
pub(super) struct BySend<T> {
    keys: HashMap<SendId, usize, FxBuildHasher>,
    values: Slab<T>,
}

impl<T> BySend<T> {
    pub fn new() -> Self {
        Self { keys: HashMap::default(), values: Slab::new() }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn contains(&self, id: SendId) -> bool {
        self.keys.contains_key(&id)
    }

    pub fn get_mut(&mut self, id: SendId) -> Option<&mut T> {
        self.values.get_mut(*self.keys.get(&id)?)
    }

    /// Adds what `value` gives, unless the send is there already.
    #[inline(always)]
    pub fn add(&mut self, id: SendId, value: impl FnOnce() -> Option<T>) -> Option<&mut T> {
        let Entry::Vacant(place) = self.keys.entry(id) else { return None };
        let key = *place.insert(self.values.insert(value()?));
        self.values.get_mut(key)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: SendId) -> Option<T> {
        self.values.try_remove(self.keys.remove(&id)?)
    }
}
