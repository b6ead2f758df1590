//! The cables of a saved lab. Each is there once, so its two ends cannot disagree.

use madlab_mad::attr::PortState;
use madlab_mad::wire::Record;
use serde::{Deserialize, Serialize};

use super::ports::SavedRates;
use super::{Restored, SavedPortId, is_default, require, restore_record};
use crate::cables::CablePages;
use crate::port::Cable;
use crate::{Fabric, PortId};

/// Far more than are ever added, and few enough to count on from in 32 bits.
const MAX_ADDED: usize = 1 << 30;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedCables<'a> {
    #[serde(borrow)]
    all: Vec<SavedCable<'a>>,
    /// How many have been added to those of the topology, which gives the next its serial number.
    added: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedCable<'a> {
    ends: [SavedPortId; 2],
    #[serde(default, skip_serializing_if = "is_default")]
    pulled: bool,
    /// On a degraded link.
    #[serde(default, skip_serializing_if = "is_default")]
    rate_limit: Option<SavedRates>,
    /// Its memory, unless that is as it came from the factory.
    #[serde(default, borrow, with = "serde_bytes", skip_serializing_if = "is_default")]
    page: Option<&'a [u8]>,
}

impl<'a> SavedCables<'a> {
    pub fn save(fabric: &Fabric, CablePages { stored, added }: &'a CablePages) -> Self {
        let ports = (0..fabric.port_slots() as u32).map(PortId);
        let all = ports.filter_map(|port| {
            let Cable { peer, pulled, limit } = fabric[port].cable.filter(|it| port < it.peer)?;
            Some(SavedCable {
                ends: [port, peer].map(|end| SavedPortId::save(fabric, end)),
                pulled,
                rate_limit: limit.map(|limit| SavedRates::save(limit.into())),
                page: stored.get(&port).map(|page| page.as_bytes()),
            })
        });
        Self { all: all.collect(), added: *added }
    }

    /// Puts the cables between ports that already have their states.
    pub fn restore(self, fabric: &mut Fabric) -> Restored<()> {
        require(self.added <= MAX_ADDED, "too many cables have been added")?;
        fabric.cable_pages.added = self.added;
        for SavedCable { ends: [near, far], pulled, rate_limit, page } in self.all {
            let (near, far) = (near.restore(fabric)?, far.restore(fabric)?);
            let limit = rate_limit.map(SavedRates::restore_limit).transpose()?;
            for (end, peer) in [(near, far), (far, near)] {
                require(fabric[end].number != 0, "a switch's port 0 has a cable")?;
                require(fabric[end].cable.is_none(), "a port has two cables")?;
                fabric[end].cable = Some(Cable { peer, pulled, limit });
            }
            if let Some(page) = page {
                fabric.cable_pages.stored.insert(near.min(far), Box::new(restore_record(page)?));
            }
        }
        let mut ports = fabric.nodes.iter().flat_map(|node| node.external_ports());
        let agree = ports.all(|port| agrees_with_peer(fabric, port));
        require(agree, "a link is up at one end only, or at two rates")
    }
}

/// Whether a port is down, or else has a cable to one that is up at the same rate.
fn agrees_with_peer(fabric: &Fabric, port: PortId) -> bool {
    let near = &fabric[port];
    let far = near.cable.filter(|cable| !cable.pulled).map(|cable| &fabric[cable.peer]);
    near.state == PortState::DOWN
        || far.is_some_and(|far| far.state != PortState::DOWN && far.rate == near.rate)
}
