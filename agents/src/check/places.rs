//! Where each finding is, for those who show it.

use super::{Finding, Place};

impl Finding {
    /// The places that are at fault, without those that it names only as examples or neighbours.
    #[doc(hidden)]
    pub fn places(&self) -> Vec<&Place> {
        match self {
            Self::Unreachable { at, .. }
            | Self::InactivePort { at, .. }
            | Self::NoLid { at }
            | Self::ErrorCounters { at, .. }
            | Self::MissingNode { at }
            | Self::UnexpectedNode { at }
            | Self::Incomplete { at, .. } => vec![at],
            Self::ForwardingLoop { hops: places, .. }
            | Self::DuplicateLid { ports: places, .. }
            | Self::DuplicateGuid { ports: places, .. }
            | Self::SeveralMasters { ports: places } => places.iter().collect(),
            Self::DegradedLink { ends, .. }
            | Self::MissingLink { ends }
            | Self::UnexpectedLink { ends } => ends.iter().collect(),
            Self::CreditLoop { hops } => hops.iter().map(|hop| &hop.from).collect(),
            Self::UnbalancedRoutes { busy, idle, .. } => vec![busy, idle],
            Self::MiswiredLink { at, found, .. } => vec![at, found],
            Self::NoMaster => Vec::new(),
        }
    }
}
