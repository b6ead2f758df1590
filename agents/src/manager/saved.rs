//! The built-in manager in a saved lab. `madlab_fabric::saved` has the rules for the `Saved` types.

use std::collections::BTreeMap;

use madlab_fabric::saved::{Restored, require};
use madlab_fabric::{Fabric, PortMask};
use madlab_mad::wire::{Flavor, Guid, Lid};
use serde::{Deserialize, Serialize};

use super::addressing::AddressBook;
use super::multicast::{Step, Tables};
use super::{Keep, Manager, Phase, sm_info};
use crate::administration::{Registry, SavedRegistry, View};
use crate::discovery::Subnet;
use crate::multicast_table::Geometry;

const MAX_LMC: u8 = 7;
/// The entries of a multicast forwarding table that has every multicast LID.
const MULTICAST_ENTRIES: u16 = Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0;
/// The ports in each number of a saved [`PortMask`].
const MASK_WIDTH: u8 = 64;

/// All that a manager knows, and that no sweep could find out again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManagerState {
    /// Whether it has a sweep to finish or to repeat, or multicast trees to write.
    pub is_at_work: bool,
    /// Whether the switches have its routes, and not those of another manager that it has kept.
    pub has_own_routes: bool,
    addresses: AddressBook,
    sweeps: u32,
    registry: Registry,
    multicast: Tables,
}

impl ManagerState {
    /// Whether any port has subscribed to events.
    pub fn has_subscriptions(&self) -> bool {
        self.registry.has_subscriptions()
    }
}

impl Manager {
    /// What it knows. SMPs in flight are left out, as when a standby takes over.
    pub fn state(&self) -> ManagerState {
        let mut registry = self.administrator.registry.clone();
        let has_unrouted_groups = !std::mem::take(&mut registry.groups.changed).is_empty();
        let mut multicast = self.multicast.tables.clone();
        multicast.owed.append(&mut multicast.due);
        multicast.owed.retain(|&(_, step)| step != Step::WriteTop);
        ManagerState {
            is_at_work: !matches!(self.phase, Phase::Idle)
                || self.stale
                || self.multicast.is_busy()
                || has_unrouted_groups,
            has_own_routes: self.keeps_routes() != Some(Keep::UntilBroken),
            addresses: self.memory.addresses.clone(),
            sweeps: self.sweeps,
            registry,
            multicast,
        }
    }

    /// Goes on from what another manager knew. This comes before its first poll.
    pub fn restore(&mut self, state: ManagerState) {
        let ManagerState { is_at_work, addresses, sweeps, registry, multicast, .. } = state;
        (self.memory.addresses, self.sweeps) = (addresses, sweeps);
        self.administrator.registry = registry;
        if is_at_work {
            // A group that has gone may still have its tree.
            let mlids = multicast.trees.keys().map(|entry| Lid(Lid::FIRST_MULTICAST.0 + entry));
            self.administrator.registry.groups.changed.extend(mlids);
            self.multicast.rewrite_after_sweep(multicast, self.flavor);
        } else {
            self.multicast.tables = multicast;
        }
    }

    /// Leaves its first sweep out, since the subnet is up. It needs [`Manager::adopt`] instead.
    ///
    /// It notes the ports' LIDs now, since a port that restarts before the next sweep forgets its own.
    pub fn skip_first_sweep(&mut self, fabric: &Fabric) {
        self.phase = Phase::Idle;
        for port in
            fabric.end_ports().map(|port| &fabric[port]).filter(|port| port.lid.is_unicast())
        {
            self.memory.addresses.0.entry(port.guid).or_insert((port.lid, port.lmc));
        }
    }

    /// Answers from this subnet, as if its own last sweep had left it so.
    pub fn adopt(&mut self, subnet: Subnet) {
        self.guid = subnet.port((0, subnet.origin)).guid.unwrap_or_default();
        let tables = self.memory.kept_tables(&subnet);
        let view = View::new(subnet, sm_info(self.flavor, self.guid, self.sweeps));
        self.administrator.adopt(view.with_kept_tables(tables));
    }
}

/// A [`ManagerState`] as it is saved.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedManager<'a> {
    is_at_work: bool,
    has_own_routes: bool,
    /// The GUID, base LID and LMC of each port that it has addressed, also those that are away.
    addresses: Vec<(u64, u16, u8)>,
    sweeps: u32,
    #[serde(borrow)]
    registry: SavedRegistry<'a>,
    multicast_trees: Vec<SavedTree>,
    /// What it has yet to write of them, by the GUID of the switch's port 0.
    multicast_writes: Vec<(u64, SavedWrite)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedTree {
    /// In the multicast forwarding table, from 0.
    entry: u16,
    /// The GUID of each switch's port 0, and a mask of its ports with port 0 in the lowest bit.
    switches: Vec<(u64, [u64; 4])>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedWrite {
    Block { block: u16, position: u8 },
    Top,
}

impl<'a> SavedManager<'a> {
    /// All of a manager's state.
    pub fn save(state: &'a ManagerState) -> Self {
        let &ManagerState {
            is_at_work,
            has_own_routes,
            addresses: AddressBook(ref addresses),
            sweeps,
            ref registry,
            // `Manager::state` has added what was due to what is owed.
            multicast: Tables { ref trees, ref owed, due: _ },
        } = state;
        let mut addresses: Vec<_> =
            addresses.iter().map(|(guid, &(lid, lmc))| (guid.0, lid.0, lmc)).collect();
        addresses.sort_unstable();
        let writes = owed.iter().map(|&(switch, step)| match step {
            Step::Block { block, position } => (switch.0, SavedWrite::Block { block, position }),
            Step::ReadTop | Step::WriteTop => (switch.0, SavedWrite::Top),
        });
        Self {
            is_at_work,
            has_own_routes,
            addresses,
            sweeps,
            registry: SavedRegistry::save(registry),
            multicast_trees: trees.iter().map(SavedTree::save).collect(),
            multicast_writes: writes.collect(),
        }
    }

    /// The state, if a manager can have it.
    pub fn restore(self, flavor: Flavor) -> Restored<ManagerState> {
        let addresses = self.addresses.into_iter().map(|(guid, lid, lmc)| {
            let fits = lid <= Lid::MAX_UNICAST.0 && lmc <= MAX_LMC;
            require(fits, "the manager has given out a LID that is not a unicast LID")?;
            Ok((Guid(guid), (Lid(lid), lmc)))
        });
        let trees = self.multicast_trees.into_iter().map(SavedTree::restore);
        let owed = self
            .multicast_writes
            .into_iter()
            .map(|(switch, write)| Ok((Guid(switch), write.restore(Geometry::of(flavor))?)));
        Ok(ManagerState {
            is_at_work: self.is_at_work,
            has_own_routes: self.has_own_routes,
            addresses: AddressBook(addresses.collect::<Restored<_>>()?),
            sweeps: self.sweeps,
            registry: self.registry.restore()?,
            multicast: Tables {
                trees: trees.collect::<Restored<_>>()?,
                due: Default::default(),
                owed: owed.collect::<Restored<_>>()?,
            },
        })
    }
}

impl SavedTree {
    fn save((&entry, tree): (&u16, &BTreeMap<Guid, PortMask>)) -> Self {
        let words = |mask: PortMask| [0, 1, 2, 3].map(|word| mask.position(word, MASK_WIDTH));
        Self { entry, switches: tree.iter().map(|(guid, &mask)| (guid.0, words(mask))).collect() }
    }

    fn restore(self) -> Restored<(u16, BTreeMap<Guid, PortMask>)> {
        require(self.entry < MULTICAST_ENTRIES, "a multicast tree has no LID")?;
        let switches = self.switches.into_iter().map(|(guid, words)| {
            let mut mask = PortMask::default();
            (0..).zip(words).for_each(|(word, bits)| mask.insert_position(word, MASK_WIDTH, bits));
            (Guid(guid), mask)
        });
        Ok((self.entry, switches.collect()))
    }
}

impl SavedWrite {
    fn restore(self, geometry: Geometry) -> Restored<Step> {
        let Self::Block { block, position } = self else { return Ok(Step::ReadTop) };
        let exists = block <= MULTICAST_ENTRIES / geometry.lids_per_block
            && geometry.positions(u8::MAX).contains(&position);
        require(exists, "a multicast forwarding table has no such block")?;
        Ok(Step::Block { block, position })
    }
}
