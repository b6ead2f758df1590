//! A port's counters. Every view that a management class gives is read from these.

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
    /// In bytes here, though the classes count words or flits:
    PortXmitData "PortVLXmitData",
    /// In bytes here, though the classes count words or flits:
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

/// The two kinds of lane whose traffic is counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// VL 0 to 14.
    Data,
    /// VL 15.
    Management,
}

/// The counters of one port. The rare ones take memory only once one of them has moved.
#[derive(Debug, Default)]
pub struct Counters {
    traffic: [[u64; TRAFFIC]; 2],
    rare: Option<Box<[u64; Counter::ALL.len() - TRAFFIC]>>,
}

impl Counters {
    /// The value of a counter.
    pub fn get(&self, counter: Counter) -> u64 {
        self.on_lane(counter, Lane::Data).saturating_add(self.on_lane(counter, Lane::Management))
    }

    /// A lane's share of a counter. All but data and packets count as the data lanes'.
    pub fn on_lane(&self, counter: Counter, lane: Lane) -> u64 {
        match ((counter as usize).checked_sub(TRAFFIC), &self.rare, lane) {
            (None, ..) => self.traffic[lane as usize][counter as usize],
            (Some(index), Some(rare), Lane::Data) => rare[index],
            _ => 0,
        }
    }

    /// Gives a counter a value.
    pub fn set(&mut self, counter: Counter, value: u64) {
        match (counter as usize).checked_sub(TRAFFIC) {
            None => {
                self.traffic[Lane::Data as usize][counter as usize] = value;
                self.traffic[Lane::Management as usize][counter as usize] = 0;
            }
            Some(_) if value == 0 && self.rare.is_none() => {}
            Some(index) => self.rare.get_or_insert_with(|| Box::new([0; _]))[index] = value,
        }
    }

    /// Adds to a counter, which stops at its largest value.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        let value = match (counter as usize).checked_sub(TRAFFIC) {
            None => &mut self.traffic[Lane::Data as usize][counter as usize],
            Some(index) => &mut self.rare.get_or_insert_with(|| Box::new([0; _]))[index],
        };
        *value = value.saturating_add(amount);
    }

    #[inline]
    pub(crate) fn count_packet(&mut self, lane: Lane, data: Counter, packets: Counter, bytes: u64) {
        let traffic = &mut self.traffic[lane as usize];
        traffic[data as usize] = traffic[data as usize].saturating_add(bytes);
        traffic[packets as usize] = traffic[packets as usize].saturating_add(1);
    }
}
