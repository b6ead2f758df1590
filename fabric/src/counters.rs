//! A port's counters. Every view that a management class gives is read from these.

use madlab_mad::wire::Flavor;

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident $($alias:literal)*,)*) => {
        /// A counter of a port, by its name in the specifications.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    PortRcvFECN "PortVLRcvFECN",
    PortRcvBECN "PortVLRcvBECN",
    PortXmitTimeCong "PortVLXmitTimeCong",
    PortXmitWastedBW "PortVLXmitWastedBW",
    PortXmitWaitData "PortVLXmitWaitData",
    PortRcvBubble "PortVLRcvBubble",
    PortMarkFECN "PortVLMarkFECN",
    FMConfigErrors,
    UncorrectableErrors,
}

/// The first counters, which every packet moves.
const TRAFFIC: usize = 4;
/// The bytes in what InfiniBand, and Omni-Path, count data in.
const WORD: u64 = 4;
const FLIT: u64 = 8;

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
    /// All else, in the unit that it is shown in. It takes memory only once there is any.
    rare: Option<Box<[u64; Counter::ALL.len()]>>,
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

    /// A lane's share of a counter. All that no packet has moved counts as the data lanes'.
    pub fn on_lane(&self, counter: Counter, lane: Lane, flavor: Flavor) -> u64 {
        let unit = match (counter, flavor) {
            (Counter::PortXmitData | Counter::PortRcvData, Flavor::Opa) => FLIT,
            (Counter::PortXmitData | Counter::PortRcvData, _) => WORD,
            _ => 1,
        };
        let moved =
            self.traffic[lane as usize].get(counter as usize).map_or(0, |moved| moved / unit);
        let rare = self.rare.as_ref().filter(|_| lane == Lane::Data);
        moved.saturating_add(rare.map_or(0, |rare| rare[counter as usize]))
    }

    /// Gives a counter a value.
    pub fn set(&mut self, counter: Counter, value: u64) {
        let lanes = self.traffic.iter_mut().filter_map(|lane| lane.get_mut(counter as usize));
        lanes.for_each(|moved| *moved = 0);
        if value != 0 || self.rare.is_some() {
            *self.rare(counter) = value;
        }
    }

    /// Adds to a counter, which stops at its largest value.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        let value = self.rare(counter);
        *value = value.saturating_add(amount);
    }

    fn rare(&mut self, counter: Counter) -> &mut u64 {
        &mut self.rare.get_or_insert_with(|| Box::new([0; _]))[counter as usize]
    }

    #[inline]
    pub(crate) fn count_packet(&mut self, lane: Lane, data: Counter, packets: Counter, bytes: u64) {
        let traffic = &mut self.traffic[lane as usize];
        traffic[data as usize] = traffic[data as usize].saturating_add(bytes);
        traffic[packets as usize] = traffic[packets as usize].saturating_add(1);
    }
}
