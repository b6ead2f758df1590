//! The many spellings of a counter's name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::Counter;

/// The names of old diags and of Omni-Path's tools that differ by more than [`stem`] removes.
const OTHER_NAMES: [(&str, Counter); 11] = [
    ("SymbolErrors", Counter::SymbolErrorCounter),
    ("LinkRecovers", Counter::LinkErrorRecoveryCounter),
    ("RcvRemotePhysErrors", Counter::PortRcvRemotePhysicalErrors),
    ("RcvSwRelayErrors", Counter::PortRcvSwitchRelayErrors),
    ("LinkIntegrityErrors", Counter::LocalLinkIntegrityErrors),
    ("ExcBufOverrunErrors", Counter::ExcessiveBufferOverrunErrors),
    ("ExcessiveBufferOverruns", Counter::ExcessiveBufferOverrunErrors),
    ("PortMalformedPktErrors", Counter::PortMalformedPacketErrors),
    ("PortPktRcvFECN", Counter::PortRcvFECN),
    ("PortPktRcvBECN", Counter::PortRcvBECN),
    ("CongDiscards", Counter::SwPortCongestion),
];

/// The counters of PortRcvErrorDetails and of PortXmitDiscardDetails, in their order on the wire.
const RECEIVE_DETAILS: &[Counter] = &[
    Counter::PortLocalPhysicalErrors,
    Counter::PortMalformedPacketErrors,
    Counter::PortBufferOverrunErrors,
    Counter::PortDLIDMappingErrors,
    Counter::PortVLMappingErrors,
    Counter::PortLoopingErrors,
];
const DISCARD_DETAILS: &[Counter] = &[
    Counter::PortInactiveDiscards,
    Counter::PortNeighborMTUDiscards,
    Counter::PortSwLifetimeLimitDiscards,
    Counter::PortSwHOQLifetimeLimitDiscards,
];

pub(super) fn is_detail(counter: Counter) -> bool {
    RECEIVE_DETAILS.contains(&counter) || DISCARD_DETAILS.contains(&counter)
}

/// The counter that `ibqueryerrors` has read, when it prints `named` after that of `total`.
///
/// Its `--details` gives each of the two attributes the names of the other. The two names for which
/// PortXmitDiscardDetails is too short stand for nothing.
pub(super) fn true_counter(named: Counter, total: Option<Counter>) -> Option<Counter> {
    let (printed, read) = match total {
        Some(Counter::PortRcvErrors) => (DISCARD_DETAILS, RECEIVE_DETAILS),
        Some(Counter::PortXmitDiscards) => (RECEIVE_DETAILS, DISCARD_DETAILS),
        _ => return Some(named),
    };
    match printed.iter().position(|&counter| counter == named) {
        Some(place) => read.get(place).copied(),
        None => Some(named),
    }
}

/// A name without the parts that some tools have and others lack.
fn stem(name: &str) -> String {
    // The oldest diags call the words of data bytes.
    let name = name.trim().to_ascii_lowercase().replace("xmt", "xmit").replace("bytes", "data");
    let mut stem = name.strip_prefix("port").unwrap_or(&name);
    for suffix in ["extended", "ext", "counter", "ctr"] {
        stem = stem.strip_suffix(suffix).unwrap_or(stem);
    }
    stem.into()
}

/// The counter that a tool calls `name`, whether narrow or extended.
pub(super) fn counter_named(name: &str) -> Option<Counter> {
    static BY_STEM: LazyLock<FxHashMap<String, Counter>> = LazyLock::new(|| {
        let own = Counter::ALL.iter().map(|&counter| (counter.name(), counter));
        own.chain(OTHER_NAMES).map(|(name, counter)| (stem(name), counter)).collect()
    });
    BY_STEM.get(&stem(name)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_counters_have_one_stem() {
        for &counter in Counter::ALL {
            assert_eq!(counter_named(counter.name()), Some(counter));
        }
    }

    #[test]
    fn each_tools_spelling_finds_the_counter() {
        for name in ["XmtData", "XmtBytes", "XmitData", " PortXmitDataExtended"] {
            assert_eq!(counter_named(name), Some(Counter::PortXmitData), "{name}");
        }
        assert_eq!(counter_named("LinkDowned"), counter_named("LinkDownedCounterExt"));
        assert_eq!(
            ["PortSelect", "PortVLXmitWait0", "CounterSelect"].map(counter_named),
            [None; 3]
        );
    }
}
