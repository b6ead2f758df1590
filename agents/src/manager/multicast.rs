//! Writing the groups' trees into the switches' multicast forwarding tables, between sweeps.

use std::collections::{BTreeMap, BTreeSet};

use madlab_fabric::PortMask;
use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Guid, Lid, Method, Record};
use madlab_umad::{File, Mad, Progress, Result, Window};
use rustc_hash::FxHashSet;

use super::trees::SpanningTree;
use crate::BATCH;
use crate::administration::{Groups, View};
use crate::discovery::SwitchInfo;
use crate::multicast_table::{FIRST_OPA_MULTICAST, Geometry};

/// One SMP to a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Block {
        block: u16,
        position: u8,
    },
    /// Raises MulticastFDBTop. SwitchInfo is read first, so that the Set changes nothing else.
    ReadTop,
    WriteTop,
}

/// A step, for the switch whose port 0 has this GUID.
pub(super) type Job = (Guid, Step);

/// What the switches are to have, and what is left to send them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tables {
    /// The ports of each switch on each group's tree, by the group's entry in the table.
    pub trees: BTreeMap<u16, BTreeMap<Guid, PortMask>>,
    pub due: BTreeSet<Job>,
    /// The steps for switches that are away or have not answered, which wait for the next sweep.
    pub owed: BTreeSet<Job>,
}

#[derive(Debug)]
pub(super) struct MulticastRouting {
    window: Window<Job>,
    pub tables: Tables,
    /// That of the last sweep, once a group has needed it.
    spanning_tree: Option<SpanningTree>,
    /// The switches at which a step has failed since the last sweep.
    failed: FxHashSet<Guid>,
}

impl Tables {
    /// Replaces a group's tree, and plans the steps for each switch that does not have the new one.
    fn replace(&mut self, view: &View, entry: u16, new: BTreeMap<Guid, PortMask>) {
        let geometry = Geometry::of(view.subnet.flavor);
        let (old, block) =
            (self.trees.remove(&entry).unwrap_or_default(), entry / geometry.lids_per_block);
        for &switch in old.keys().chain(new.keys()) {
            // A switch that has restarted has lost its table, and with it the table's top.
            let lacks_entry = switch_info(view, switch)
                .is_some_and(|info| info.last_multicast_entry() < Some(entry));
            let had = old.get(&switch).copied().filter(|_| !lacks_entry).unwrap_or_default();
            let gets = new.get(&switch).copied().unwrap_or_default();
            for position in geometry.positions(u8::MAX) {
                let bits = |mask: PortMask| mask.position(position, geometry.ports_per_position);
                if bits(had) != bits(gets) {
                    self.due.insert((switch, Step::Block { block, position }));
                    self.due.extend(lacks_entry.then_some((switch, Step::ReadTop)));
                }
            }
        }
        if !new.is_empty() {
            self.trees.insert(entry, new);
        }
    }

    /// Plans the steps for all that a switch is to have.
    fn rewrite(&mut self, geometry: Geometry, switch: Guid) {
        for (entry, tree) in &self.trees {
            let (block, mask) =
                (entry / geometry.lids_per_block, tree.get(&switch).copied().unwrap_or_default());
            let used = geometry
                .positions(u8::MAX)
                .filter(|&at| mask.position(at, geometry.ports_per_position) != 0);
            self.due.extend(used.map(|position| (switch, Step::Block { block, position })));
        }
    }

    fn block(&self, flavor: Flavor, switch: Guid, block: u16, position: u8) -> Vec<u8> {
        let geometry = Geometry::of(flavor);
        let bits = |index: usize| {
            let tree = self.trees.get(&(block * geometry.lids_per_block + index as u16));
            let mask = tree.and_then(|tree| tree.get(&switch));
            mask.map_or(0, |mask| mask.position(position, geometry.ports_per_position))
        };
        if flavor == Flavor::Opa {
            opa::MulticastForwardingTable::default()
                .set_masks(std::array::from_fn(bits))
                .as_bytes()
                .into()
        } else {
            let masks = std::array::from_fn(|index| bits(index) as u16);
            ib::MulticastForwardingTable::default().set_masks(masks).as_bytes().into()
        }
    }

    /// A switch's SwitchInfo, with a top that covers every group. Writing 1 would clear
    /// PortStateChange, which is the sweep's to do.
    fn with_top(&self, info: &SwitchInfo) -> Vec<u8> {
        let last =
            self.trees.keys().next_back().copied().max(info.last_multicast_entry()).unwrap_or(0);
        match info.clone() {
            SwitchInfo::Ib(mut info) => {
                info.set_multicast_fdb_top(Lid(Lid::FIRST_MULTICAST.0 + last));
                info.set_port_state_change(false).as_bytes().into()
            }
            SwitchInfo::Opa(mut info) => {
                info.set_multicast_fdb_top(FIRST_OPA_MULTICAST + u32::from(last));
                info.set_port_state_change(false).as_bytes().into()
            }
        }
    }
}

fn switch_info(view: &View, switch: Guid) -> Option<&SwitchInfo> {
    view.subnet.nodes[view.port_with_guid(switch)?.0].switch_info.as_ref()
}

impl MulticastRouting {
    pub fn new(window: Window<Job>) -> Self {
        Self {
            window,
            tables: Tables::default(),
            spanning_tree: None,
            failed: FxHashSet::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.tables.due.is_empty() || !self.window.is_empty()
    }

    /// Whether a step has failed since the last sweep.
    pub fn has_failed(&self) -> bool {
        !self.failed.is_empty()
    }

    /// Takes over another manager's tables. Its SMPs in flight are lost, so the first sweep is
    /// followed by writing all the trees again.
    pub fn take_over_from(&mut self, other: Self, flavor: Flavor) {
        self.rewrite_after_sweep(other.tables, flavor);
    }

    /// Takes tables that the switches may have only in part.
    pub fn rewrite_after_sweep(&mut self, tables: Tables, flavor: Flavor) {
        self.tables = tables;
        let switches: BTreeSet<Guid> =
            self.tables.trees.values().flat_map(BTreeMap::keys).copied().collect();
        switches.into_iter().for_each(|switch| self.tables.rewrite(Geometry::of(flavor), switch));
        self.tables.owed.append(&mut self.tables.due);
    }

    /// Forgets the last sweep's cabling, and tries again what has failed.
    pub fn follow_sweep(&mut self) {
        self.spanning_tree = None;
        self.failed.clear();
        self.tables.due.append(&mut self.tables.owed);
    }

    /// Works out the trees of the groups that have changed.
    pub fn plan(&mut self, view: &View, groups: &mut Groups) {
        let subnet = &view.subnet;
        for mlid in std::mem::take(&mut groups.changed) {
            let members = groups.members(mlid);
            let members =
                members.filter_map(|(guid, receives)| Some((view.port_with_guid(guid)?, receives)));
            let masks = self
                .spanning_tree
                .get_or_insert_with(|| SpanningTree::new(subnet))
                .masks(subnet, members);
            let tree = masks
                .into_iter()
                .filter_map(|(node, mask)| Some((subnet.port((node, 0)).guid?, mask)));
            self.tables.replace(view, mlid.0 - Lid::FIRST_MULTICAST.0, tree.collect());
        }
    }

    /// Sends what is due, and adds what fails to `problems`.
    pub fn poll(
        &mut self,
        file: &mut dyn File,
        view: &mut View,
        problems: &mut Vec<String>,
    ) -> Result<Progress> {
        for _ in 0..BATCH {
            let mut ended = None;
            self.window.take(file, |job, data| ended = Some((job, data.map(<[u8]>::to_vec))))?;
            if ended.is_none() {
                let next = if self.window.has_room() { self.tables.due.pop_first() } else { None };
                let Some(job) = next else {
                    return Ok(if self.is_busy() { Progress::Waiting } else { Progress::Done });
                };
                ended = self.send(file, view, job);
            }
            if let Some((job, data)) = ended {
                problems.extend(self.absorb(view, job, data));
            }
        }
        Ok(Progress::Busy)
    }

    /// Gives the step back, with the cause, if it cannot leave.
    fn send(
        &mut self,
        file: &mut dyn File,
        view: &View,
        job: Job,
    ) -> Option<(Job, Result<Vec<u8>>)> {
        let (switch, step) = job;
        let node = view.port_with_guid(switch).map(|(node, _)| &view.subnet.nodes[node]);
        let reachable = node.filter(|_| !self.failed.contains(&switch));
        let Some((node, info)) =
            reachable.and_then(|node| Some((node, node.switch_info.as_ref()?)))
        else {
            self.owe(job);
            return None;
        };
        let flavor = view.subnet.flavor;
        let (method, id, modifier, data) = match step {
            Step::Block { block, position } => (
                Method::SET,
                ib::MulticastForwardingTable::ID,
                Geometry::of(flavor).modifier(position, block),
                self.tables.block(flavor, switch, block, position),
            ),
            Step::ReadTop => (Method::GET, ib::SwitchInfo::ID, 0, Vec::new()),
            Step::WriteTop => (Method::SET, ib::SwitchInfo::ID, 0, self.tables.with_top(info)),
        };
        let mad = Mad::new(method).attribute(id).modifier(modifier).data(&data);
        self.window.send(file, &node.path.into(), &mad, job).map(|(job, error)| (job, Err(error)))
    }

    fn owe(&mut self, (switch, step): Job) {
        self.tables
            .owed
            .insert((switch, if step == Step::WriteTop { Step::ReadTop } else { step }));
    }

    /// Takes note of how a step has ended, and gives the problem if it is a switch's first.
    fn absorb(&mut self, view: &mut View, job: Job, data: Result<Vec<u8>>) -> Option<String> {
        let ((switch, step), flavor) = (job, view.subnet.flavor);
        let index = view.port_with_guid(switch)?.0;
        let node = &mut view.subnet.nodes[index];
        match (step, data) {
            (Step::Block { .. }, Ok(_)) => {}
            (Step::WriteTop, Ok(data)) => node.switch_info = Some(SwitchInfo::read(flavor, &data)),
            (Step::ReadTop, Ok(data)) => {
                let info = SwitchInfo::read(flavor, &data);
                // It has restarted since the last sweep.
                if info.last_multicast_entry() < node.switch_info.as_ref()?.last_multicast_entry() {
                    self.tables.rewrite(Geometry::of(flavor), switch);
                }
                node.switch_info = Some(info);
                self.tables.due.insert((switch, Step::WriteTop));
            }
            (_, Err(error)) => {
                self.owe(job);
                let problem =
                    format!("the multicast forwarding table at \"{}\": {error}", node.description);
                return self.failed.insert(switch).then_some(problem);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::administration::testing::star;

    /// The steps that take the star's switch, which has this top, from one set of ports to another.
    fn steps(top: u16, old: &[u8], new: &[u8]) -> Vec<Step> {
        let (mut view, mut tables) = (star(), Tables::default());
        let info = *ib::SwitchInfo::default().set_multicast_fdb_top(Lid(top));
        view.subnet.nodes[0].switch_info = Some(SwitchInfo::Ib(info));
        for ports in [old, new] {
            let mut mask = PortMask::default();
            ports.iter().for_each(|&port| mask.insert(port));
            tables.due.clear();
            tables.replace(&view, 33, [(Guid(1), mask)].into());
        }
        tables.due.into_iter().map(|(_, step)| step).collect()
    }

    #[test]
    fn only_the_position_that_has_changed_is_sent() {
        assert_eq!(steps(0xc021, &[1, 17], &[1]), [Step::Block { block: 1, position: 1 }]);
        assert_eq!(steps(0xc021, &[1], &[1]), []);
    }

    #[test]
    fn a_switch_that_has_lost_its_top_gets_the_same_tree_again() {
        assert_eq!(steps(0, &[1], &[1]), [Step::Block { block: 1, position: 0 }, Step::ReadTop]);
    }
}
