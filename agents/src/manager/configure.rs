//! The Sets of a sweep: addresses, forwarding tables, and port states.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use madlab_mad::attr::{PhysicalState, PortState, ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Gid, Guid, Lid, Method, Record};
use madlab_umad::{Error, File, Mad, Progress, Result, Window};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::addressing::{AddressBook, Lids};
use super::kept::KeptRoutes;
use super::routing::Router;
use super::tables::Tables;
use crate::BATCH;
use crate::discovery::{PortInfo, Subnet, SwitchInfo};

/// How many blocks of a forwarding table, and how many ports' states, fit a directed jumbo SMP.
const BLOCKS_PER_MAD: usize = 29;
const STATES_PER_MAD: usize = 234;

type End = (usize, u8);

/// What the manager keeps from one sweep to the next.
#[derive(Debug, Default)]
pub(super) struct Memory {
    pub addresses: AddressBook,
    /// The routes that it found, for as long as it keeps them.
    pub kept: Option<KeptRoutes>,
    /// The table that each switch has, so that it is not sent again for nothing.
    tables: FxHashMap<Guid, Written>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Written {
    Own { hash: u64 },
    Kept { revision: u32 },
}

impl Memory {
    /// Keeps routes that the switches already have.
    pub fn keep(&mut self, routes: KeptRoutes) {
        self.tables = routes.guids().map(|guid| (guid, Written::Kept { revision: 0 })).collect();
        self.kept = Some(routes);
    }

    /// The kept tables of a subnet's switches, by node index.
    pub fn kept_tables(&self, subnet: &Subnet) -> FxHashMap<usize, Arc<Vec<u8>>> {
        let Some(kept) = &self.kept else { return FxHashMap::default() };
        let nodes = subnet.nodes.iter().enumerate();
        nodes
            .filter_map(|(at, node)| Some((at, Arc::clone(&kept.table(node.guid)?.exits))))
            .collect()
    }
}

/// One Set.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// A port's state, and an end port's LIDs.
    Port(End, PortState, Option<Lids>),
    /// Omni-Path: the states of a switch's ports, from this one.
    States(End, PortState),
    /// A switch's LinearFDBTop.
    Switch(usize, Lid),
    /// Blocks of the present table, from this one.
    Blocks(usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Addressing,
    Routing,
    Arming,
    Activating,
}

#[derive(Debug)]
pub(super) struct Configuration {
    subnet: Subnet,
    sm_lid: Lid,
    /// The subnet's GID prefix, which an earlier manager may have chosen.
    prefix: u64,
    stage: Stage,
    /// The next node, or when routing the next switch, to make steps for.
    cursor: usize,
    steps: VecDeque<Step>,
    tables: Tables,
    table: Arc<Vec<u8>>,
    problems: Vec<String>,
}

impl Configuration {
    pub fn new(subnet: Subnet, memory: &mut Memory) -> Self {
        let lids = memory.addresses.assign(&subnet);
        let assigned = || subnet.end_ports().zip(lids.iter().copied());
        let sm_lid = assigned()
            .find(|&(end, _)| end == (0, subnet.origin))
            .map_or(Lid(0), |(_, (lid, _))| lid);
        let steps = assigned().filter_map(|(end, lids)| {
            let port = subnet.port(end);
            let fresh = port.state() == Some(PortState::INIT);
            let right = (port.lid(), port.lmc()) == lids && port.info.as_ref()?.sm_lid() == sm_lid;
            let state = if fresh { PortState::ARMED } else { PortState::NO_CHANGE };
            (fresh || !right).then_some(Step::Port(end, state, Some(lids)))
        });
        let managed = (subnet.end_ports().filter_map(|end| subnet.port(end).info.as_ref()))
            .find(|info| info.sm_lid().is_unicast());
        Self {
            prefix: managed.map_or(Gid::DEFAULT_PREFIX, PortInfo::gid_prefix),
            steps: steps.collect(),
            problems: subnet.problems.iter().map(ToString::to_string).collect(),
            subnet,
            sm_lid,
            stage: Stage::Addressing,
            cursor: 0,
            tables: Tables::default(),
            table: Arc::default(),
        }
    }

    pub fn activity(&self) -> String {
        match self.stage {
            Stage::Addressing => "assigning LIDs".into(),
            Stage::Routing => {
                format!(
                    "routing: {} of {} switches",
                    self.cursor,
                    self.tables.router.switches.len()
                )
            }
            Stage::Arming | Stage::Activating => "activating ports".into(),
        }
    }

    pub fn finish(self) -> (Subnet, Vec<String>) {
        (self.subnet, self.problems)
    }

    pub fn poll(
        &mut self,
        file: &mut dyn File,
        window: &mut Window<Step>,
        memory: &mut Memory,
    ) -> Result<Progress> {
        for _ in 0..BATCH {
            let has_ended = window.take(file, |step, data| match data {
                Ok(data) => self.absorb(step, data),
                Err(error) => self.fail(step, &error, memory),
            })?;
            if !has_ended && !window.has_room() {
                return Ok(Progress::Waiting);
            }
            if let Some(step) = self.steps.pop_front() {
                if let Some((step, error)) = self.send(file, window, step) {
                    self.fail(step, &error, memory);
                }
            } else if !self.plan(memory) {
                // Each stage needs the one before it to be complete.
                if !window.is_empty() {
                    if has_ended {
                        continue;
                    }
                    return Ok(Progress::Waiting);
                }
                if self.stage == Stage::Addressing {
                    // It had a step for every end port, and from now on has one switch's at most.
                    self.steps.shrink_to_fit();
                    self.tables = self.choose_tables(memory);
                }
                self.cursor = 0;
                self.stage = match self.stage {
                    Stage::Addressing => Stage::Routing,
                    Stage::Routing => Stage::Arming,
                    Stage::Arming => Stage::Activating,
                    Stage::Activating => return Ok(Progress::Done),
                };
            }
        }
        Ok(Progress::Busy)
    }

    /// Decides whether kept routes still serve, once every port has its LID.
    fn choose_tables(&self, memory: &mut Memory) -> Tables {
        if let Some(kept) = memory.kept.take() {
            let graph = Router::by_shortest_paths(&self.subnet);
            memory.kept = kept.follow(&self.subnet, &graph);
            if memory.kept.is_some() {
                return Tables::on_demand(graph);
            }
            tracing::info!("the subnet has changed, so the routes that were kept are replaced");
        }
        Tables::new(Router::new(&self.subnet))
    }

    /// Takes up the next switch's table. Gives the switch's node, the table's top, and which it is.
    fn next_table(&mut self, memory: &Memory) -> Option<(usize, Lid, Written)> {
        if let Some(kept) = &memory.kept {
            let index = *self.tables.router.switches.get(self.cursor)?;
            let table = kept.table(self.subnet.nodes[index].guid)?;
            self.table = Arc::clone(&table.exits);
            return Some((index, table.top, Written::Kept { revision: table.revision }));
        }
        let (index, table) = self.tables.next()?;
        let hash = FxBuildHasher.hash_one(&table);
        self.table = Arc::new(table);
        Some((index, self.tables.router.top, Written::Own { hash }))
    }

    /// Makes the steps of the next node. False if the stage has none left.
    fn plan(&mut self, memory: &mut Memory) -> bool {
        let opa = self.subnet.flavor == Flavor::Opa;
        let (index, from, to) = match self.stage {
            Stage::Addressing => return false,
            Stage::Routing => {
                let Some((index, top, written)) = self.next_table(memory) else { return false };
                self.cursor += 1;
                let node = &self.subnet.nodes[index];
                // A switch that has restarted has lost its table, and with it the table's top.
                let has_top = node.switch_info.as_ref().is_some_and(|info| info.top() == top);
                self.steps.push_back(Step::Switch(index, top));
                if memory.tables.insert(node.guid, written) != Some(written) || !has_top {
                    let firsts =
                        (0..self.table.len() / 64).step_by(if opa { BLOCKS_PER_MAD } else { 1 });
                    self.steps.extend(firsts.map(|first| Step::Blocks(index, first)));
                }
                return true;
            }
            Stage::Arming => (self.cursor, PortState::INIT, PortState::ARMED),
            Stage::Activating => (self.cursor, PortState::ARMED, PortState::ACTIVE),
        };
        let Some(node) = self.subnet.nodes.get(index) else { return false };
        self.cursor += 1;
        let due = (0..node.ports.len())
            .map(|number| number as u8)
            .filter(|&number| self.is_due((index, number), from));
        let mut steps: Vec<u8> = due.collect();
        if opa && node.is_switch() {
            steps.dedup_by(|later, first| usize::from(*later - *first) < STATES_PER_MAD);
            self.steps.extend(steps.into_iter().map(|first| Step::States((index, first), to)));
        } else {
            self.steps
                .extend(steps.into_iter().map(|number| Step::Port((index, number), to, None)));
        }
        true
    }

    /// Whether a port is in this state and leads somewhere that answers.
    fn is_due(&self, end: End, state: PortState) -> bool {
        let port = self.subnet.port(end);
        port.state() == Some(state) && (end.1 == 0 || port.peer.is_some())
    }

    fn send(
        &self,
        file: &mut dyn File,
        window: &mut Window<Step>,
        step: Step,
    ) -> Option<(Step, Error)> {
        let opa = self.subnet.flavor == Flavor::Opa;
        let counted =
            |count: usize, first: u32| opa::modifier(if opa { count as u8 } else { 0 }, first);
        let starting = if opa { opa::PortInfo::START_CONFIGURATION } else { 0 };
        let mut buffer = Vec::new();
        let (end, id, modifier) = match step {
            Step::Port(end, state, lids) => {
                buffer = self.port_info(self.subnet.port(end).info.as_ref()?, state, lids);
                (end, ib::PortInfo::ID, counted(1, starting | u32::from(end.1)))
            }
            Step::States(end @ (node, first), state) => {
                let before =
                    if state == PortState::ARMED { PortState::INIT } else { PortState::ARMED };
                let numbers =
                    (usize::from(first)..self.subnet.nodes[node].ports.len()).take(STATES_PER_MAD);
                for number in numbers.clone() {
                    let state = if self.is_due((node, number as u8), before) {
                        state
                    } else {
                        PortState::NO_CHANGE
                    };
                    opa::push_record(&mut buffer, opa::PortStateInfo::default().set_state(state));
                }
                (end, opa::PortStateInfo::ID, counted(numbers.len(), starting | u32::from(first)))
            }
            Step::Switch(node, top) => {
                buffer = match self.subnet.nodes[node].switch_info.clone()? {
                    SwitchInfo::Ib(mut info) => info.set_linear_fdb_top(top).as_bytes().into(),
                    SwitchInfo::Opa(mut info) => {
                        info.set_linear_fdb_top(top.0.into()).as_bytes().into()
                    }
                };
                ((node, 0), ib::SwitchInfo::ID, 0)
            }
            Step::Blocks(node, first) => {
                let count = if opa { BLOCKS_PER_MAD.min(self.table.len() / 64 - first) } else { 1 };
                let mad = Mad::new(Method::SET)
                    .attribute(ib::LinearForwardingTable::ID)
                    .modifier(counted(count, first as u32));
                let mad = mad.data(&self.table[first * 64..][..count * 64]);
                return window.send(file, &self.subnet.nodes[node].path.into(), &mad, step);
            }
        };
        let mad = Mad::new(Method::SET).attribute(id).modifier(modifier).data(&buffer);
        window.send(file, &self.subnet.path_to(end).into(), &mad, step)
    }

    /// What a port last reported, with a new state and address.
    fn port_info(&self, info: &PortInfo, state: PortState, lids: Option<Lids>) -> Vec<u8> {
        // A port that has restarted is back at the default.
        let prefix = match info.gid_prefix() {
            Gid::DEFAULT_PREFIX => self.prefix,
            own => own,
        };
        match info.clone() {
            PortInfo::Ib(mut info) => {
                if let Some((lid, lmc)) = lids {
                    info.set_gid_prefix(prefix);
                    info.set_lid(lid).set_lmc(lmc).set_sm_lid(self.sm_lid);
                }
                info.set_state(state).set_physical_state(PhysicalState::NO_CHANGE).as_bytes().into()
            }
            PortInfo::Opa(mut info) => {
                if let Some((lid, lmc)) = lids {
                    info.set_subnet_prefix(prefix);
                    info.set_lid(lid.0.into()).set_lmc(lmc).set_sm_lid(self.sm_lid.0.into());
                }
                info.set_state(state).set_physical_state(PhysicalState::NO_CHANGE).as_bytes().into()
            }
        }
    }

    /// Keeps the picture of the subnet up to date, for the later stages and the administrator.
    fn absorb(&mut self, step: Step, data: &[u8]) {
        let Subnet { nodes, flavor, .. } = &mut self.subnet;
        match step {
            Step::Port((node, number), ..) => {
                nodes[node].ports[usize::from(number)].info = Some(PortInfo::read(*flavor, data))
            }
            Step::States((node, first), _) => {
                for (port, now) in
                    nodes[node].ports[first.into()..]
                        .iter_mut()
                        .zip(opa::records::<opa::PortStateInfo>(data))
                {
                    if let Some(PortInfo::Opa(info)) = &mut port.info {
                        info.set_state(now.state());
                    }
                }
            }
            Step::Switch(node, _) => {
                nodes[node].switch_info = Some(SwitchInfo::read(*flavor, data))
            }
            Step::Blocks(..) => {}
        }
    }

    fn fail(&mut self, step: Step, error: &Error, memory: &mut Memory) {
        let (node, attribute) = match step {
            Step::Port((node, _), ..) => (node, "PortInfo"),
            Step::States((node, _), _) => (node, "PortStateInfo"),
            Step::Switch(node, _) => (node, "SwitchInfo"),
            Step::Blocks(node, _) => (node, "LinearForwardingTable"),
        };
        let node = &self.subnet.nodes[node];
        memory.tables.remove(&node.guid);
        self.problems.push(format!("Set of {attribute} at \"{}\": {error}", node.description));
    }
}
