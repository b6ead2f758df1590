//! Which P_Keys get through a switch's ports, and along a route.

use madlab_mad::DropReason;
use madlab_mad::wire::PKey;
use smallvec::SmallVec;

use crate::{Fabric, Hop, Loss, PortId};

impl Fabric {
    /// Whether a port lets a packet with this key out on its link.
    #[inline]
    pub(crate) fn lets_out(&self, exit: PortId, pkey: PKey) -> bool {
        let shared = |key: &PKey| key.0 != 0 && key.partition() == pkey.partition();
        !self[exit].enforce_outbound || self.pkeys(exit).iter().any(shared)
    }

    /// Whether a port lets a packet with this key in from its link. A limited member's switch port
    /// stops it from posing as a full one.
    #[inline]
    pub(crate) fn lets_in(&self, entry: PortId, pkey: PKey) -> bool {
        let allows = |key: &PKey| {
            key.0 != 0 && key.partition() == pkey.partition() && (key.is_full() || !pkey.is_full())
        };
        !self[entry].enforce_inbound || self.pkeys(entry).iter().any(allows)
    }

    /// The first key in the table of `from` that gets a packet along `hops`, or else its first key
    /// and where that is refused. With `wanted`, only the keys of that one's partition are tried.
    pub fn choose_pkey(
        &self,
        from: PortId,
        hops: &[Hop],
        wanted: Option<PKey>,
    ) -> (Option<PKey>, Option<Loss>) {
        let is_wanted = |key: &PKey| {
            key.partition() != 0 && wanted.is_none_or(|other| other.partition() == key.partition())
        };
        let mut keys: SmallVec<[PKey; 8]> =
            self.pkeys(from).iter().copied().filter(is_wanted).collect();
        // A table may have both memberships of a partition.
        keys.sort_by_key(|&key| Some(key) != wanted);
        let passing = keys.iter().find(|&&key| self.port_that_refuses(hops, key).is_none());
        let key = passing.or(keys.first()).copied();
        let refused_at = key.map_or(Some(from), |key| self.port_that_refuses(hops, key));
        (key, refused_at.map(|at| Loss { at, reason: DropReason::BadPkey }))
    }

    fn port_that_refuses(&self, hops: &[Hop], pkey: PKey) -> Option<PortId> {
        for hop in hops {
            if !self.lets_out(hop.from, pkey) {
                return Some(hop.from);
            }
            if !self.lets_in(hop.to, pkey) {
                return Some(hop.to);
            }
        }
        let receiver = self.end_port(hops.last()?.to);
        (!self.pkeys(receiver).iter().any(|key| key.admits(pkey))).then_some(receiver)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{generated, port};

    /// `star:2`, whose two hosts have these tables.
    fn star(tables: [[u16; 2]; 2]) -> Fabric {
        let mut fabric = generated("star:2");
        for (name, keys) in ["node0001:1", "node0002:1"].into_iter().zip(tables) {
            fabric.set_pkeys(port(&fabric, name), 0, &keys.map(PKey));
        }
        fabric
    }

    /// The key from the first host to the second, and the port that refuses it.
    fn chosen(fabric: &Fabric, wanted: Option<u16>) -> (Option<u16>, Option<String>) {
        let [from, entry, exit, to] =
            ["node0001:1", "switch001:1", "switch001:2", "node0002:1"].map(|it| port(fabric, it));
        let hops = [Hop { from, to: entry, input: 0 }, Hop { from: exit, to, input: 1 }];
        let (key, loss) = fabric.choose_pkey(from, &hops, wanted.map(PKey));
        (key.map(|key| key.0), loss.map(|loss| fabric.label(loss.at)))
    }

    #[test]
    fn two_limited_members_cannot_talk() {
        let fabric = star([[0x7fff, 0x8001], [0x7fff, 0x8002]]);
        assert_eq!(chosen(&fabric, None), (Some(0x7fff), Some("node0002 HCA-1:1".into())));
    }

    #[test]
    fn a_later_key_is_taken_if_the_first_does_not_get_through() {
        assert_eq!(chosen(&star([[0x7fff, 0x0005], [0x7fff, 0x8005]]), None), (Some(5), None));
    }

    #[test]
    fn the_wanted_partition_is_taken_with_the_senders_own_membership() {
        let fabric = star([[0xffff, 0x0005], [0xffff, 0x8005]]);
        assert_eq!(chosen(&fabric, Some(0x8005)), (Some(5), None));
    }

    #[test]
    fn a_sender_outside_the_wanted_partition_sends_nothing() {
        let fabric = star([[0xffff, 0], [0xffff, 0x8005]]);
        assert_eq!(chosen(&fabric, Some(0x8005)), (None, Some("node0001 HCA-1:1".into())));
    }

    #[test]
    fn a_switch_port_that_enforces_partitions_refuses_a_key_that_it_lacks() {
        let mut fabric = star([[0x8005, 0]; 2]);
        let [entry, exit] = ["switch001:1", "switch001:2"].map(|name| port(&fabric, name));
        fabric[exit].enforce_outbound = true;
        assert_eq!(chosen(&fabric, None).1.unwrap(), "switch001:2");
        fabric[entry].enforce_inbound = true;
        assert_eq!(chosen(&fabric, None).1.unwrap(), "switch001:1");
    }
}
