//! A port's counters. Every view that a management class gives is read from these.

mod clock;
mod parts;
pub(crate) mod saved;

use madlab_mad::attr::Rate;
use madlab_mad::wire::Flavor;

pub use clock::PortClock;
pub use parts::CounterPart;

use crate::BitRate;

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident $($alias:literal)*,)*) => {
        /// A counter of a port, by its name in the specifications.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum Counter { $($(#[$doc])* #[doc = stringify!($name)] $name,)* }

        impl Counter {
            /// Every counter.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its name in the specification.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// The counter that a field of an InfiniBand or Omni-Path attribute shows.
            pub fn named(field: &str) -> Option<Self> {
                match field {
                    $(stringify!($name) $(| $alias)* => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

counters! {
    /// In words of 4 bytes, or on Omni-Path in flits of 8:
    PortXmitData "PortVLXmitData",
    /// In words of 4 bytes, or on Omni-Path in flits of 8:
    PortRcvData "PortVLRcvData",
    PortXmitPkts "PortVLXmitPkts",
    PortRcvPkts "PortVLRcvPkts",
    PortMulticastXmitPkts,
    PortMulticastRcvPkts,
    PortXmitWait "PortVLXmitWait",
    SymbolErrorCounter,
    LinkErrorRecoveryCounter "LinkErrorRecovery",
    LinkDownedCounter "LinkDowned",
    PortRcvErrors,
    PortRcvRemotePhysicalErrors,
    PortRcvSwitchRelayErrors,
    PortXmitDiscards "PortVLXmitDiscards",
    PortXmitConstraintErrors,
    PortRcvConstraintErrors,
    LocalLinkIntegrityErrors,
    ExcessiveBufferOverrunErrors "ExcessiveBufferOverruns",
    QP1Dropped,
    VL15Dropped,
    PortLocalPhysicalErrors,
    PortMalformedPacketErrors,
    PortBufferOverrunErrors,
    PortDLIDMappingErrors,
    PortVLMappingErrors,
    PortLoopingErrors,
    PortInactiveDiscards,
    PortNeighborMTUDiscards,
    PortSwLifetimeLimitDiscards,
    PortSwHOQLifetimeLimitDiscards,
    SwPortCongestion "SwPortVLCongestion",
    PortRcvFECN "PortVLRcvFECN" "PortPktRcvFECN",
    PortRcvBECN "PortVLRcvBECN" "PortPktRcvBECN",
    PortXmitTimeCong "PortVLXmitTimeCong",
    PortXmitWastedBW "PortVLXmitWastedBW",
    PortXmitWaitData "PortVLXmitWaitData",
    PortRcvBubble "PortVLRcvBubble",
    PortMarkFECN "PortVLMarkFECN",
    FMConfigErrors,
    UncorrectableErrors,
    PortXmitFlowPkts,
    PortRcvFlowPkts,
    PortVLXmitFlowCtlUpdateErrors,
    SyncHeaderErrorCounter,
    UnknownBlockCounter,
    ErrorDetectionCounter,
    FECCorrectableBlockCounter,
    FECUncorrectableBlockCounter,
}

/// The first counters, which every packet moves.
const TRAFFIC: usize = 4;
/// InfiniBand counts data in words, and Omni-Path in flits.
const WORD_BYTES: u64 = 4;
const FLIT_BYTES: u64 = 8;
/// An LRH, a BTH and the two CRCs.
const SMALLEST_PACKET_BYTES: f64 = 26.0;

impl Counter {
    /// The most that it can grow in a second on a link of this rate. Data and packets are bound by
    /// the link's data rate, and nothing else happens more often than once for each byte.
    #[doc(hidden)]
    pub fn max_per_second(self, rate: Rate, flavor: Flavor) -> f64 {
        let bytes = BitRate::of_link(rate, flavor).bits_per_second() as f64 / 8.0;
        match self {
            Self::PortXmitPkts
            | Self::PortRcvPkts
            | Self::PortMulticastXmitPkts
            | Self::PortMulticastRcvPkts => bytes / SMALLEST_PACKET_BYTES,
            _ => bytes / self.unit(flavor) as f64,
        }
    }

    /// Whether it counts data or packets, and not errors or congestion.
    pub(crate) fn counts_traffic(self) -> bool {
        (self as usize) < TRAFFIC
            || matches!(self, Self::PortMulticastXmitPkts | Self::PortMulticastRcvPkts)
    }

    /// How many bytes, or events, make 1.
    pub(crate) fn unit(self, flavor: Flavor) -> u64 {
        match (self, flavor) {
            (Self::PortXmitData | Self::PortRcvData, Flavor::Opa) => FLIT_BYTES,
            (Self::PortXmitData | Self::PortRcvData, _) => WORD_BYTES,
            _ => 1,
        }
    }
}

/// The two kinds of lane whose traffic is counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// VL 0 to 14.
    Data,
    /// VL 15.
    Management,
}

/// The counters of one port.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// What packets have moved, by lane, with data in bytes.
    traffic: [[u64; TRAFFIC]; 2],
    /// All else. It takes memory only once there is any.
    rare: Option<Box<Rare>>,
}

/// What most ports never count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Rare {
    /// By counter, in the unit that it is shown in. Those past the end are 0.
    values: Vec<u64>,
    parts: parts::Parts,
}

impl Counters {
    /// The bytes sent and received since the data counters were last set.
    pub fn wire_bytes(&self) -> [u64; 2] {
        [Counter::PortXmitData, Counter::PortRcvData]
            .map(|data| self.traffic.iter().map(|lane| lane[data as usize]).sum())
    }

    /// The value of a counter, as a performance agent of this flavor shows it.
    pub fn get(&self, counter: Counter, flavor: Flavor) -> u64 {
        let [data, management] =
            [Lane::Data, Lane::Management].map(|lane| self.on_lane(counter, lane, flavor));
        data.saturating_add(management)
    }

    /// A lane's share of a counter. Errors, and values that were set, count as the data lanes'.
    pub fn on_lane(&self, counter: Counter, lane: Lane, flavor: Flavor) -> u64 {
        let traffic = self.traffic[lane as usize].get(counter as usize);
        let moved = traffic.map_or(0, |moved| moved / counter.unit(flavor));
        let rare = self.rare.as_ref().filter(|_| lane == Lane::Data);
        let added = rare.and_then(|rare| rare.values.get(counter as usize));
        moved.saturating_add(added.copied().unwrap_or(0))
    }

    /// Gives a counter a value, which its parts then add up to.
    pub fn set(&mut self, counter: Counter, value: u64) {
        if let Some(rare) = &mut self.rare {
            rare.parts.forget(counter);
        }
        self.set_total(counter, value);
    }

    fn set_total(&mut self, counter: Counter, value: u64) {
        for moved in self.traffic.iter_mut().filter_map(|lane| lane.get_mut(counter as usize)) {
            *moved = 0;
        }
        let is_stored = self.rare.as_ref().is_some_and(|rare| rare.values.len() > counter as usize);
        if value != 0 || is_stored {
            *self.rare(counter) = value;
        }
    }

    /// Adds to a counter, which stops at its largest value.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        let value = self.rare(counter);
        *value = value.saturating_add(amount);
    }

    fn rare(&mut self, counter: Counter) -> &mut u64 {
        let values = &mut self.rare.get_or_insert_default().values;
        values.resize(values.len().max(counter as usize + 1), 0);
        &mut values[counter as usize]
    }

    #[inline]
    pub(crate) fn count_packet(&mut self, lane: Lane, data: Counter, packets: Counter, bytes: u64) {
        let traffic = &mut self.traffic[lane as usize];
        // Only packets move these, so they do not come near their largest value.
        traffic[data as usize] += bytes;
        traffic[packets as usize] += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_sending(lane: Lane, bytes: u64) -> Counters {
        let mut counters = Counters::default();
        counters.count_packet(lane, Counter::PortXmitData, Counter::PortXmitPkts, bytes);
        counters
    }

    #[test]
    fn data_is_shown_in_words_or_in_flits() {
        let counters = after_sending(Lane::Data, 288);
        let shown =
            [Flavor::Ib, Flavor::Opa].map(|flavor| counters.get(Counter::PortXmitData, flavor));
        assert_eq!(shown, [72, 36]);
    }

    #[test]
    fn each_lane_counts_its_own_packets() {
        let counters = after_sending(Lane::Management, 288);
        let on_lane = |lane| counters.on_lane(Counter::PortXmitPkts, lane, Flavor::Ib);
        assert_eq!([Lane::Data, Lane::Management].map(on_lane), [0, 1]);
    }

    #[test]
    fn setting_a_counter_replaces_what_packets_moved() {
        let mut counters = after_sending(Lane::Management, 288);
        counters.set(Counter::PortXmitData, 5);
        assert_eq!(counters.get(Counter::PortXmitData, Flavor::Ib), 5);
    }

    #[test]
    fn a_counter_stops_at_its_largest_value() {
        let mut counters = after_sending(Lane::Data, 288);
        counters.set(Counter::PortXmitPkts, u64::MAX);
        counters.add(Counter::PortXmitPkts, 1);
        assert_eq!(counters.get(Counter::PortXmitPkts, Flavor::Ib), u64::MAX);
    }

    #[test]
    fn traffic_and_clearing_take_no_memory() {
        let mut counters = after_sending(Lane::Data, 288);
        counters.set(Counter::PortRcvErrors, 0);
        assert!(counters.rare.is_none());
    }

    #[test]
    fn omni_paths_name_finds_the_same_counter() {
        assert_eq!(Counter::named("LinkDowned"), Some(Counter::LinkDownedCounter));
    }

    #[test]
    fn data_grows_no_faster_than_the_links_data_rate() {
        let most =
            |rate: &str, flavor| Counter::PortRcvData.max_per_second(rate.parse().unwrap(), flavor);
        assert_eq!(most("4xQDR", Flavor::Ib), 32e9 / 8.0 / 4.0);
        assert_eq!(most("4xEDR", Flavor::Opa), 100e9 / 8.0 / 8.0);
    }
}
