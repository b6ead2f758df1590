//! The parts of a counter that are shown apart, such as each service level's.
//!
//! On hardware each part is a counter of its own, so clearing one leaves the total alone, and
//! clearing the total leaves the parts. Here a part is worked out from the total, and only the
//! difference is stored. So a port that has had only SL 0, and was never cleared, stores nothing.
//!
//! Data is in the unit that it is shown in. Omni-Path shows only lanes, and clears them with the total.

use madlab_mad::wire::Flavor;

use super::{Counter, Counters, Lane, WORD_BYTES};

/// A view of a counter that is cleared by itself. Errors, and values that were set or have grown,
/// belong to SL 0 and VL 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterPart {
    /// What this service level has moved.
    Sl(u8),
    /// What this virtual lane has moved.
    Vl(u8),
    /// All of it, as the counters by operation show it.
    AllOperations,
}

const MANAGEMENT_VL: u8 = 15;

/// What sets the parts of a port's counters apart from its totals. Each list has an entry for a
/// key at most once, and few keys are ever used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Parts {
    /// What has been cleared from a total, by [`Lane`].
    pub cleared: Vec<(Counter, [u64; 2])>,
    /// What must be added to a part's usual share of the total.
    pub differences: Vec<((Counter, CounterPart), i128)>,
}

impl Parts {
    pub(super) fn forget(&mut self, counter: Counter) {
        self.cleared.retain(|&(own, _)| own != counter);
        self.differences.retain(|&((own, _), _)| own != counter);
    }
}

fn value_of<K: PartialEq, V: Copy + Default>(list: &[(K, V)], key: K) -> V {
    list.iter().find(|(own, _)| *own == key).map_or_else(V::default, |&(_, value)| value)
}

fn entry_of<K: PartialEq, V: Default>(list: &mut Vec<(K, V)>, key: K) -> &mut V {
    let index = list.iter().position(|(own, _)| *own == key).unwrap_or_else(|| {
        list.push((key, V::default()));
        list.len() - 1
    });
    &mut list[index].1
}

impl Counters {
    /// Clears a counter as a performance agent does, which leaves its parts as they are.
    pub fn clear(&mut self, counter: Counter) {
        let by_lane = self.by_lane(counter);
        if by_lane != [0, 0] {
            let cleared = entry_of(&mut self.parts_mut().cleared, counter);
            *cleared = [0, 1].map(|lane| cleared[lane].saturating_add(by_lane[lane]));
        }
        self.set_total(counter, 0);
    }

    /// What a counter would be if no performance agent had cleared it.
    pub fn uncleared(&self, counter: Counter) -> u64 {
        let [data, management] = self.uncleared_by_lane(counter);
        data.saturating_add(management)
    }

    /// The value of one part of a counter.
    pub fn part(&self, counter: Counter, part: CounterPart) -> u64 {
        self.with_difference(counter, part, self.usual_share(counter, part))
    }

    /// Clears one part of a counter, and nothing else.
    pub fn clear_part(&mut self, counter: Counter, part: CounterPart) {
        if self.part(counter, part) != 0 {
            let share = i128::from(self.usual_share(counter, part));
            *entry_of(&mut self.parts_mut().differences, (counter, part)) = -share;
        }
    }

    /// An Omni-Path lane's share of a counter.
    pub fn on_opa_lane(&self, counter: Counter, vl: u8) -> u64 {
        let usual_share = match vl {
            0 => self.on_lane(counter, Lane::Data, Flavor::Opa),
            MANAGEMENT_VL => self.on_lane(counter, Lane::Management, Flavor::Opa),
            _ => 0,
        };
        self.with_difference(counter, CounterPart::Vl(vl), usual_share)
    }

    fn with_difference(&self, counter: Counter, part: CounterPart, usual_share: u64) -> u64 {
        let difference =
            self.parts().map_or(0, |parts| value_of(&parts.differences, (counter, part)));
        (i128::from(usual_share) + difference).clamp(0, u64::MAX.into()) as u64
    }

    /// Adds to a counter what a service level has moved on a data lane.
    pub(crate) fn add_on(&mut self, counter: Counter, sl: u8, vl: u8, amount: u64) {
        self.add(counter, amount);
        if sl != 0 {
            self.move_to_part(counter, CounterPart::Sl, sl, amount);
        }
        if vl != 0 {
            self.move_to_part(counter, CounterPart::Vl, vl, amount);
        }
    }

    /// Gives an InfiniBand packet that `counters` of data and of packets have just counted to its SL and its VL.
    /// For an SMP `data_vl` is 0, since VL 15 is counted apart already.
    #[inline]
    pub(crate) fn count_parts(&mut self, counters: [Counter; 2], sl: u8, data_vl: u8, bytes: u64) {
        if sl != 0 {
            self.move_packet(counters, CounterPart::Sl, sl & 0xf, bytes);
        }
        if data_vl != 0 {
            self.move_packet(counters, CounterPart::Vl, data_vl, bytes);
        }
    }

    #[cold]
    fn move_packet(
        &mut self,
        [data, packets]: [Counter; 2],
        part: fn(u8) -> CounterPart,
        number: u8,
        bytes: u64,
    ) {
        self.move_to_part(data, part, number, bytes / WORD_BYTES);
        self.move_to_part(packets, part, number, 1);
    }

    /// Moves an amount from part 0, which the total gives it to, to the part `number`.
    fn move_to_part(
        &mut self,
        counter: Counter,
        part: fn(u8) -> CounterPart,
        number: u8,
        amount: u64,
    ) {
        let differences = &mut self.parts_mut().differences;
        *entry_of(differences, (counter, part(0))) -= i128::from(amount);
        *entry_of(differences, (counter, part(number))) += i128::from(amount);
    }

    /// What a part would be if it was never cleared, and every packet had SL 0 and VL 0 or 15.
    fn usual_share(&self, counter: Counter, part: CounterPart) -> u64 {
        match part {
            CounterPart::Sl(0) | CounterPart::AllOperations => self.uncleared(counter),
            CounterPart::Vl(0) => self.uncleared_by_lane(counter)[Lane::Data as usize],
            CounterPart::Vl(MANAGEMENT_VL) => {
                self.uncleared_by_lane(counter)[Lane::Management as usize]
            }
            CounterPart::Sl(_) | CounterPart::Vl(_) => 0,
        }
    }

    fn by_lane(&self, counter: Counter) -> [u64; 2] {
        [Lane::Data, Lane::Management].map(|lane| self.on_lane(counter, lane, Flavor::Ib))
    }

    fn uncleared_by_lane(&self, counter: Counter) -> [u64; 2] {
        let cleared = self.parts().map_or([0, 0], |parts| value_of(&parts.cleared, counter));
        let present = self.by_lane(counter);
        [0, 1].map(|lane| cleared[lane].saturating_add(present[lane]))
    }

    fn parts(&self) -> Option<&Parts> {
        self.rare.as_ref().map(|rare| &rare.parts)
    }

    fn parts_mut(&mut self) -> &mut Parts {
        &mut self.rare.get_or_insert_default().parts
    }
}

#[cfg(test)]
mod tests {
    use Counter::{PortRcvData, PortRcvPkts};
    use CounterPart::{Sl, Vl};

    use super::*;

    /// Counts a packet of 72 words.
    fn receive(counters: &mut Counters, lane: Lane) {
        counters.count_packet(lane, PortRcvData, PortRcvPkts, 288);
    }

    fn after_an_smp_and_a_gmp() -> Counters {
        let mut counters = Counters::default();
        receive(&mut counters, Lane::Management);
        receive(&mut counters, Lane::Data);
        counters
    }

    fn data(counters: &Counters) -> (u64, [u64; 3]) {
        let parts = [Sl(0), Vl(0), Vl(15)].map(|part| counters.part(PortRcvData, part));
        (counters.get(PortRcvData, Flavor::Ib), parts)
    }

    #[test]
    fn the_levels_and_the_lanes_each_add_up_to_the_total() {
        assert_eq!(data(&after_an_smp_and_a_gmp()), (144, [144, 72, 72]));
    }

    #[test]
    fn a_packet_counts_on_its_own_level_and_lane() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.clear_part(PortRcvData, Vl(0));
        receive(&mut counters, Lane::Data);
        counters.count_parts([PortRcvData, PortRcvPkts], 9, 1, 288);
        assert_eq!(data(&counters), (216, [144, 0, 72]));
        assert_eq!([Sl(9), Vl(1)].map(|part| counters.part(PortRcvData, part)), [72, 72]);
    }

    #[test]
    fn clearing_a_part_leaves_the_total_and_the_other_parts() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.clear_part(PortRcvData, Sl(0));
        receive(&mut counters, Lane::Data);
        assert_eq!(data(&counters), (216, [72, 144, 72]));
    }

    #[test]
    fn clearing_the_total_leaves_the_parts() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.clear(PortRcvData);
        receive(&mut counters, Lane::Data);
        assert_eq!(data(&counters), (72, [216, 144, 72]));
    }

    #[test]
    fn setting_the_total_makes_the_parts_agree_with_it() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.clear_part(PortRcvData, Sl(0));
        counters.clear(PortRcvData);
        counters.set(PortRcvData, 1000);
        assert_eq!(data(&counters), (1000, [1000, 1000, 0]));
    }

    #[test]
    fn omni_paths_lanes_add_up_to_the_total_in_flits() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.add_on(PortRcvData, 2, 1, 1000);
        assert_eq!(
            [0, 1, 2, 15].map(|vl| counters.on_opa_lane(PortRcvData, vl)),
            [36, 1000, 0, 36]
        );
        assert_eq!(counters.get(PortRcvData, Flavor::Opa), 1072);
    }

    #[test]
    fn clearing_what_is_zero_takes_no_memory() {
        let mut counters = after_an_smp_and_a_gmp();
        counters.clear(Counter::PortRcvErrors);
        counters.clear_part(PortRcvData, Sl(3));
        assert!(counters.rare.is_none());
    }
}
