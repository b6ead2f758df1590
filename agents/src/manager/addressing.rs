//! Which LIDs each end port gets.

use madlab_mad::wire::{Guid, Lid};
use rustc_hash::FxHashMap;

use crate::discovery::Subnet;

const LIDS: usize = Lid::MAX_UNICAST.0 as usize + 1;

/// An end port's base LID and LID mask count.
pub(super) type Lids = (Lid, u8);

/// The LIDs that ports have been given, so that one that goes and comes back finds its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct AddressBook(pub FxHashMap<Guid, Lids>);

impl AddressBook {
    /// The LIDs of each of [`Subnet::end_ports`]. A port keeps what it has if that is valid and
    /// nobody else's. It gets LID 0 only if there are more ports than LIDs.
    pub fn assign(&mut self, subnet: &Subnet) -> Vec<Lids> {
        let guid = |end| subnet.port(end).guid.unwrap_or_default();
        let wanted: usize = subnet.end_ports().map(|end| 1 << subnet.port(end).lmc()).sum();
        let keeps_lmc = wanted < LIDS;
        let mut used = vec![false; LIDS];
        let mut claim = |(lid, lmc): Lids| {
            let range = used.get_mut(usize::from(lid.0)..usize::from(lid.0) + (1 << lmc));
            let range = range.filter(|range| {
                lid.is_unicast() && lid.0 % (1 << lmc) == 0 && !range.contains(&true)
            });
            range.map(|range| range.fill(true)).map(|()| (lid, lmc))
        };
        let present =
            |end| (subnet.port(end).lid(), if keeps_lmc { subnet.port(end).lmc() } else { 0 });
        let mut lids: Vec<Option<Lids>> = vec![None; subnet.end_ports().count()];
        // Those that were given their LID come before a newcomer that happens to have the same.
        for round in 0..3 {
            for (end, lids) in subnet.end_ports().zip(&mut lids).filter(|(_, lids)| lids.is_none())
            {
                let known = self.0.get(&guid(end)).copied();
                *lids = match round {
                    0 => known.filter(|&known| known == present(end)),
                    1 => Some(present(end)),
                    _ => known.filter(|&(_, lmc)| keeps_lmc || lmc == 0),
                }
                .and_then(&mut claim);
            }
        }
        // The LIDs of ports that are away are the last to go.
        let mut reserved = vec![false; LIDS];
        self.0.values().for_each(|(lid, _)| reserved[usize::from(lid.0)] = true);
        let fresh = (1..LIDS).filter(|&lid| !reserved[lid]).chain(1..LIDS);
        let mut free = fresh.filter_map(|lid| claim((Lid(lid as u16), 0)));
        let lids: Vec<Lids> =
            lids.into_iter().map(|lids| lids.or_else(|| free.next()).unwrap_or_default()).collect();
        self.0.extend(subnet.end_ports().map(guid).zip(lids.iter().copied()));
        lids
    }
}
