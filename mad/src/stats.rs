//! What the cores of a lab count.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! drop_reasons {
    ($($(#[$doc:meta])* $variant:ident,)*) => {
        /// Why a MAD went no further.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum DropReason { $($(#[$doc])* $variant,)* }

        impl DropReason {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name under which `madlab stats` shows it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => pastey::paste!(stringify!([<$variant:snake>])),)* }
            }
        }
    };
}

// A new reason goes last, because `Drops` is serialized in this order.
drop_reasons! {
    /// The port that it had to leave by has no link.
    LinkDown,
    /// Only SMPs cross a port that is not Active.
    PortNotActive,
    /// A switch's forwarding table has no port for its LID.
    NoRoute,
    /// The forwarding tables led it in a circle.
    RoutingLoop,
    /// It came to a host that does not have its LID or GID.
    WrongAddress,
    /// Its directed route cannot be followed.
    BadDirectedRoute,
    /// Its service level maps to VL 15.
    NoVirtualLane,
    /// A port on its way is not in its partition.
    BadPkey,
    /// An SMP with the wrong M_Key.
    BadMkey,
    /// The receive queue was full.
    ReceiveQueueFull,
    /// The port does not know its base version.
    BadBaseVersion,
    /// Its class does not belong on the QP that it was sent to.
    WrongQp,
    /// No agent claims it, and it is not a Get or Set.
    Unclaimed,
    /// A response that no request waits for.
    Unmatched,
    /// An RMPP packet that is repeated, outside the window, or of no known transfer.
    RmppUnexpected,
    /// An RMPP packet that breaks the protocol.
    RmppMalformed,
    /// An RMPP message that took too long to arrive.
    RmppTooSlow,
    /// An RMPP message beyond a limit on size or number.
    RmppLimit,
    /// There was no buffer to put it in.
    PoolEmpty,
    /// The receiver has too many unread MADs.
    UnreadLimit,
    /// A fault that was asked for.
    Fault,
    /// A request of congestion control with the wrong CC_Key.
    BadCcKey,
    /// A damaged cable flipped one of its bits, so it failed its CRC.
    BitError,
}

/// Dropped MADs, by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drops([u64; DropReason::ALL.len()]);

impl Serialize for Drops {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0)
    }
}

/// The writer may be another version, which has fewer reasons or more.
impl<'de> Deserialize<'de> for Drops {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = Vec::<u64>::deserialize(deserializer)?;
        Ok(Self(std::array::from_fn(|reason| counts.get(reason).copied().unwrap_or(0))))
    }
}

impl Drops {
    /// Counts one drop.
    #[doc(hidden)]
    pub fn count(&mut self, reason: DropReason) {
        self.0[reason as usize] += 1;
    }

    /// How many were dropped for this reason.
    pub fn of(&self, reason: DropReason) -> u64 {
        self.0[reason as usize]
    }

    /// The reasons that have occurred, with their counts.
    pub fn iter(&self) -> impl Iterator<Item = (DropReason, u64)> {
        DropReason::ALL.iter().copied().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

/// Totals over all ports, since the lab started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Sends that agents have made: requests, responses and whole RMPP messages.
    pub sends: u64,
    /// Those that have ended, in whatever way.
    pub sends_ended: u64,
    /// Packets that left a send queue, RMPP's segments and ACKs and all replies included.
    pub transmitted: u64,
    /// The MAD bytes in those packets.
    pub transmitted_bytes: u64,
    /// Packets taken from a receive queue.
    pub received: u64,
    /// Times that a send was repeated because its timeout was over.
    pub retries: u64,
    /// Sends that ran out of retries.
    pub timeouts: u64,
    /// Sends that found the send queue full, and waited on the overflow list.
    pub overflowed: u64,
    /// Requests that flow control held back.
    pub held_back: u64,
    /// MADs that went no further.
    pub drops: Drops,
}

#[cfg(test)]
mod tests {
    use serde::de::IntoDeserializer;
    use serde::de::value::Error;

    use super::*;

    #[test]
    fn drops_are_read_from_a_version_with_fewer_reasons_or_more() {
        let known = DropReason::ALL.len();
        let reasons = [known - 1, known + 1].map(|written| {
            let drops = Drops::deserialize(vec![1_u64; written].into_deserializer());
            drops.map(|drops| drops.iter().count())
        });
        assert_eq!(reasons, [Ok::<_, Error>(known - 1), Ok(known)]);
    }
}
