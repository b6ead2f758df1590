//! How a switch with no hosts takes its equal ways in turn.
//!
//! A leaf with n uplinks sends every nth LID by one of them. If the switch above simply took its own
//! n uplinks in turn, all those LIDs would leave it by one port. So it takes each way once in a
//! round, and starts each round at a way that is drawn at random.

/// The rounds of one switch. The same switch always has the same ones.
pub(super) struct Rounds {
    random: fastrand::Rng,
    /// By the number of equal ways.
    present: [Round; u8::MAX as usize + 1],
}

#[derive(Clone, Copy, Default)]
struct Round {
    next: usize,
    left: usize,
}

impl Rounds {
    pub fn new(switch: usize) -> Self {
        Self { random: fastrand::Rng::with_seed(switch as u64), present: [Round::default(); _] }
    }

    /// Which of `ways` the next LID takes.
    pub fn next(&mut self, ways: usize) -> usize {
        let round = &mut self.present[ways];
        if round.left == 0 {
            *round = Round { next: self.random.u32(..ways as u32) as usize, left: ways };
        }
        let way = round.next;
        *round = Round { next: if way + 1 == ways { 0 } else { way + 1 }, left: round.left - 1 };
        way
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn ways_taken(ways: usize, count: usize) -> Vec<usize> {
        let mut rounds = Rounds::new(7);
        (0..count).map(|_| rounds.next(ways)).collect()
    }

    #[test]
    fn a_round_takes_each_way_once() {
        for round in ways_taken(6, 60).chunks(6) {
            assert_eq!(BTreeSet::from_iter(round.iter().copied()), (0..6).collect());
        }
    }

    #[test]
    fn every_nth_lid_is_spread_over_all_n_ways() {
        let ways: BTreeSet<usize> = ways_taken(4, 400).into_iter().step_by(4).collect();
        assert_eq!(ways, (0..4).collect());
    }
}
