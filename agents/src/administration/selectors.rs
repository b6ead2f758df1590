//! How a PathRecord or an MCMemberRecord asks for an MTU, a rate and a packet lifetime.

use madlab_mad::attr::Mtu;
use madlab_mad::attr::ib::{McMemberRecord, PathRecord};
use madlab_mad::wire::{Flavor, Record, Status};

use super::selection::{Selection, valid_if};

/// The codes of Rate with their names in Mb/s, by the data that they carry, as OpenSM orders them.
/// SDR, DDR and QDR are named by their signalling rate, a fifth of which is encoding, so 120 Gb/s
/// is less than EDR's 100.
const RATES: [(u8, u32); 23] = [
    (2, 2_500),
    (5, 5_000),
    (3, 10_000),
    (11, 14_000),
    (6, 20_000),
    (4, 30_000),
    (15, 25_000),
    (19, 28_000),
    (7, 40_000),
    (8, 60_000),
    (20, 50_000),
    (12, 56_000),
    (9, 80_000),
    (10, 120_000),
    (16, 100_000),
    (13, 112_000),
    (14, 168_000),
    (17, 200_000),
    (18, 300_000),
    (21, 400_000),
    (22, 600_000),
    (23, 800_000),
    (24, 1_200_000),
];

/// A rate's place in the order of rates, from 1. A code that has no meaning has 0.
pub(super) fn rank_of_code(code: u8) -> u8 {
    (1..).zip(RATES).find(|&(_, (own, _))| own == code).map_or(0, |(rank, _)| rank)
}

/// The rank of the highest rate that is named by no more than `megabits`.
pub(super) fn rank_of_megabits(megabits: u32) -> u8 {
    let within = (1..).zip(RATES).filter(|&(_, (_, own))| own <= megabits);
    within.max_by_key(|&(_, (_, own))| own).map_or(1, |(rank, _)| rank)
}

/// The code and the Mb/s of the rate with this rank, which must be a rank.
pub(super) fn rate_of_rank(rank: u8) -> (u8, u32) {
    RATES[usize::from(rank) - 1]
}

const GREATER: u8 = 0;
const LESS: u8 = 1;
pub(super) const EXACTLY: u8 = 2;

/// A record with an MTU, a rate and a packet lifetime.
pub(super) trait HasSelectors: Record {
    /// A quantity's selector, and its code.
    fn selector_and_code(&self, quantity: Quantity) -> (u8, u8);
}

macro_rules! has_selectors {
    ($($record:ty),*) => {$(
        impl HasSelectors for $record {
            fn selector_and_code(&self, quantity: Quantity) -> (u8, u8) {
                match quantity {
                    Quantity::Mtu => (self.mtu_selector(), self.mtu().0),
                    Quantity::Rate => (self.rate_selector(), self.rate()),
                    Quantity::LifeTime => (self.life_time_selector(), self.life_time()),
                }
            }
        }
    )*};
}

has_selectors!(PathRecord, McMemberRecord);

/// What a request asks of each of [`Quantity::ALL`]. A value without its selector asks for nothing,
/// and so does a selector without its value.
pub(super) fn demands<R: HasSelectors>(request: &Selection) -> [Option<Demand>; 3] {
    Quantity::ALL.map(|quantity| {
        let (value, selector) = quantity.names();
        let is_given = request.gives(value) && request.gives(selector);
        is_given.then(|| quantity.demand(&R::from_bytes(&request.template)))
    })
}

/// The same, unless one has a code that has no meaning.
pub(super) fn checked_demands<R: HasSelectors>(
    flavor: Flavor,
    request: &Selection,
) -> Result<[Option<Demand>; 3], Status> {
    let demands @ [mtu, rate, _] = demands::<R>(request);
    let largest_mtu = if flavor == Flavor::Opa { Mtu::B10240 } else { Mtu::B4096 };
    valid_if(mtu.is_none_or(|mtu| (Mtu::B256.0..=largest_mtu.0).contains(&mtu.level)))?;
    valid_if(rate.is_none_or(|rate| rate.level != 0))?;
    Ok(demands)
}

/// A field that has a selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantity {
    Mtu,
    Rate,
    LifeTime,
}

impl Quantity {
    pub const ALL: [Self; 3] = [Self::Mtu, Self::Rate, Self::LifeTime];

    /// The names of its field and of its selector.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Mtu => ("MTU", "MTUSelector"),
            Self::Rate => ("Rate", "RateSelector"),
            Self::LifeTime => ("PacketLifeTime", "PacketLifeTimeSelector"),
        }
    }

    /// The one whose field has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|quantity| quantity.names().0 == name)
    }

    /// Whether this is the name of a quantity's field or of its selector.
    pub fn has_field(name: &str) -> bool {
        Self::ALL.iter().any(|quantity| <[_; 2]>::from(quantity.names()).contains(&name))
    }

    /// Its value in a record, as a number that grows with it.
    pub fn level(self, record: &impl HasSelectors) -> u8 {
        let (_, code) = record.selector_and_code(self);
        if self == Self::Rate { rank_of_code(code) } else { code }
    }

    /// What a request asks of it.
    pub fn demand(self, request: &impl HasSelectors) -> Demand {
        let (selector, _) = request.selector_and_code(self);
        Demand { quantity: self, selector, level: self.level(request) }
    }
}

/// A selector with its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    quantity: Quantity,
    selector: u8,
    pub level: u8,
}

impl Demand {
    pub fn is_met_by(self, level: u8) -> bool {
        match self.selector {
            GREATER => level > self.level,
            LESS => level < self.level,
            EXACTLY => level == self.level,
            // The last selector asks for the best there is.
            _ => true,
        }
    }

    /// The level that a path which has `available` is offered with, if it can meet the demand.
    /// OpenSM lowers an MTU or a lifetime to an exact value, but not a rate.
    pub fn offer(self, available: u8) -> Option<u8> {
        match self.selector {
            _ if self.is_met_by(available) => Some(available),
            LESS if self.level > 1 => Some(self.level - 1),
            EXACTLY if self.level < available && self.quantity != Quantity::Rate => {
                Some(self.level)
            }
            _ => None,
        }
    }

    /// The same for a new multicast group, which may be slower than its first member's link, and
    /// have any lifetime.
    pub fn offer_to_group(self, available: u8) -> Option<u8> {
        const LONGEST_LIFE: u8 = 63;
        match (self.quantity, self.selector) {
            (Quantity::Rate, EXACTLY) => Some(self.level).filter(|&level| level <= available),
            (Quantity::LifeTime, EXACTLY) => Some(self.level),
            (Quantity::LifeTime, LESS) => self.level.checked_sub(1).map(|most| most.min(available)),
            (Quantity::LifeTime, GREATER) => {
                Some(available.max(self.level + 1)).filter(|&level| level <= LONGEST_LIFE)
            }
            _ => self.offer(available),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offers(quantity: Quantity, selector: u8) -> [Option<u8>; 4] {
        [1, 3, 4, 5].map(|level| Demand { quantity, selector, level }.offer(4))
    }

    #[test]
    fn a_demand_for_more_is_met_only_by_more() {
        assert_eq!(offers(Quantity::Mtu, GREATER), [Some(4), Some(4), None, None]);
    }

    #[test]
    fn a_demand_for_less_gets_the_next_level_down() {
        assert_eq!(offers(Quantity::Rate, LESS), [None, Some(2), Some(3), Some(4)]);
    }

    #[test]
    fn an_exact_mtu_may_be_below_the_paths() {
        assert_eq!(offers(Quantity::Mtu, EXACTLY), [Some(1), Some(3), Some(4), None]);
    }

    #[test]
    fn an_exact_rate_must_be_the_paths() {
        assert_eq!(offers(Quantity::Rate, EXACTLY), [None, None, Some(4), None]);
    }

    #[test]
    fn twelve_lanes_of_qdr_rank_just_below_four_of_edr() {
        assert_eq!(rank_of_megabits(120_000) + 1, rank_of_megabits(100_000));
    }
}
