//! Disjoint sets of the numbers below a count.

use std::collections::BTreeMap;

pub struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// The sets that these pairs join.
    pub fn joined(count: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut sets = Self::new(count);
        pairs.into_iter().for_each(|(one, other)| sets.join(one, other));
        sets
    }

    /// The lowest member of a member's set.
    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.find(one), self.find(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// These members by set, in the order of the sets' lowest members.
    pub fn split(&mut self, members: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut sets: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        members
            .into_iter()
            .for_each(|member| sets.entry(self.find(member)).or_default().push(member));
        sets.into_values().collect()
    }
}
