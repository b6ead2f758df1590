//! The walk itself: breadth first, with many requests in flight.

use std::collections::VecDeque;

use madlab_mad::attr::{NodeType, PortState, Rate, Speed, ib, opa};
use madlab_mad::wire::route::MAX_HOPS;
use madlab_mad::wire::{Attribute, Description, DrPath, Flavor, Guid, Method, Record};
use madlab_umad::{Error, File, Mad, Progress, Result, Window};
use rustc_hash::FxHashMap;

use super::{Node, NodePort, PortInfo, Problem, Subnet, SwitchInfo};
use crate::BATCH;

/// How many Omni-Path PortInfos fit a directed-route SMP.
const PORTS_PER_MAD: u8 = 7;

type End = (usize, u8);

/// One request.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Job {
    /// The NodeInfo of whatever is beyond this port, or of the discoverer's own node.
    Probe(Option<End>),
    Describe(usize),
    Switch(usize),
    /// The PortInfo of this many ports, from this one.
    Ports(End, u8),
    Mellanox(End),
    /// Omni-Path: in one Aggregate, a new node's description, its end port, and its SwitchInfo.
    Aggregate(End),
}

#[derive(Debug)]
pub(crate) struct Walk {
    subnet: Subnet,
    by_guid: FxHashMap<Guid, usize>,
    jobs: VecDeque<Job>,
    m_key: u64,
}

impl Walk {
    pub fn new(flavor: Flavor, m_key: u64) -> Self {
        let subnet = Subnet { flavor, ..Subnet::default() };
        Self { subnet, by_guid: FxHashMap::default(), jobs: [Job::Probe(None)].into(), m_key }
    }

    pub fn found(&self) -> usize {
        self.subnet.nodes.len()
    }

    pub fn poll(&mut self, file: &mut dyn File, window: &mut Window<Job>) -> Result<Progress> {
        for _ in 0..BATCH {
            while window.has_room()
                && let Some(job) = self.jobs.pop_front()
            {
                self.start(file, window, job);
            }
            let has_ended = window.take(file, |job, data| {
                if let Err(error) = data.and_then(|data| self.absorb(job, data)) {
                    self.fail(job, error);
                }
            })?;
            if !has_ended {
                return Ok(if window.is_empty() { Progress::Done } else { Progress::Waiting });
            }
        }
        Ok(Progress::Busy)
    }

    /// The subnet, unless not even the discoverer's own node answered.
    pub fn finish(mut self) -> Result<Subnet> {
        if self.subnet.nodes.is_empty() {
            return Err(self
                .subnet
                .problems
                .pop()
                .map_or(Error::Cancelled, |problem| problem.error));
        }
        // Either end may have told the rate, and only Mellanox's tell FDR10 from QDR.
        for ends in self.subnet.links().collect::<Vec<_>>() {
            let rate = ends
                .iter()
                .filter_map(|&end| self.subnet.port(end).rate)
                .max_by_key(|rate| rate.speed);
            ends.into_iter().for_each(|end| self.port_mut(end).rate = rate);
        }
        Ok(self.subnet)
    }

    fn port_mut(&mut self, (node, number): End) -> &mut NodePort {
        &mut self.subnet.nodes[node].ports[usize::from(number)]
    }

    /// Where a job's request goes, unless that is too far, and what it asks for.
    fn target(&self, job: Job) -> (Option<DrPath>, &'static str) {
        let nodes = &self.subnet.nodes;
        match job {
            Job::Probe(None) => (Some(DrPath::LOCAL), "NodeInfo"),
            Job::Probe(Some((node, port))) => (nodes[node].path.then(port), "NodeInfo"),
            Job::Describe(node) => (Some(nodes[node].path), "NodeDescription"),
            Job::Switch(node) => (Some(nodes[node].path), "SwitchInfo"),
            Job::Ports(end, _) => (Some(self.subnet.path_to(end)), "PortInfo"),
            Job::Mellanox(end) => (Some(self.subnet.path_to(end)), "MlnxExtPortInfo"),
            Job::Aggregate(end) => (Some(self.subnet.path_to(end)), "Aggregate"),
        }
    }

    fn start(&mut self, file: &mut dyn File, window: &mut Window<Job>, job: Job) {
        let opa = self.subnet.flavor == Flavor::Opa;
        let get = |id| Mad::new(Method::GET).attribute(id).m_key(self.m_key);
        let mut segments = Vec::new();
        let mad = match job {
            Job::Probe(Some(end)) if self.subnet.port(end).peer.is_some() => return,
            Job::Probe(_) => get(ib::NodeInfo::ID),
            Job::Describe(_) => get(ib::NodeDescription::ID),
            Job::Switch(_) => get(ib::SwitchInfo::ID),
            Job::Ports((_, first), count) => get(ib::PortInfo::ID)
                .modifier(opa::modifier(if opa { count } else { 0 }, first.into())),
            Job::Mellanox((_, port)) => get(ib::MlnxExtPortInfo::ID).modifier(port.into()),
            Job::Aggregate((node, port)) => {
                let switch = self.subnet.nodes[node].is_switch();
                opa::push_segment(&mut segments, 0, &opa::NodeDescription::default());
                opa::push_segment(
                    &mut segments,
                    opa::modifier(1, port.into()),
                    &opa::PortInfo::default(),
                );
                if switch {
                    opa::push_segment(&mut segments, 0, &opa::SwitchInfo::default());
                }
                get(opa::Aggregate::ID).modifier(2 + u32::from(switch)).data(&segments)
            }
        };
        let refusal = match self.target(job).0 {
            Some(path) => window.send(file, &path.into(), &mad, job).map(|(_, error)| error),
            None => {
                Some(Error::Unreachable(format!("a directed route has at most {MAX_HOPS} hops")))
            }
        };
        if let Some(error) = refusal {
            self.fail(job, error);
        }
    }

    fn fail(&mut self, job: Job, error: Error) {
        let (path, attribute) = self.target(job);
        let path = match (job, path) {
            // Other makers' nodes do not have it.
            (Job::Mellanox(_), _) if matches!(error, Error::Status(_)) => return,
            (Job::Probe(Some((node, _))), None) => self.subnet.nodes[node].path,
            _ => path.unwrap_or(DrPath::LOCAL),
        };
        self.subnet.problems.push(Problem { path, attribute, error });
    }

    fn absorb(&mut self, job: Job, data: &[u8]) -> Result<()> {
        match job {
            Job::Probe(from) => {
                return self.node_info(from, self.target(job).0.unwrap_or(DrPath::LOCAL), data);
            }
            Job::Describe(node) => {
                self.subnet.nodes[node].description = ib::NodeDescription::from_bytes(data).text()
            }
            Job::Switch(node) => {
                self.subnet.nodes[node].switch_info =
                    Some(SwitchInfo::read(self.subnet.flavor, data))
            }
            Job::Ports((node, first), count) => {
                let records = data.chunks(opa::stride::<opa::PortInfo>()).take(count.into());
                (first..=u8::MAX)
                    .zip(records)
                    .for_each(|(number, bytes)| self.port_info((node, number), bytes));
            }
            Job::Mellanox(end) => {
                if let Some(rate) = &mut self.port_mut(end).rate
                    && ib::MlnxExtPortInfo::from_bytes(data).speed_active() & 1 != 0
                {
                    rate.speed = Speed::Fdr10;
                }
            }
            Job::Aggregate(end) => {
                let parts = [Job::Describe(end.0), Job::Ports(end, 1), Job::Switch(end.0)];
                return parts
                    .into_iter()
                    .zip(opa::segments(data))
                    .try_for_each(|(job, (_, data))| self.absorb(job, data));
            }
        }
        Ok(())
    }

    fn node_info(&mut self, from: Option<End>, path: DrPath, data: &[u8]) -> Result<()> {
        // Omni-Path's has the same fields, and four reserved bytes after the first four.
        let info = match self.subnet.flavor {
            Flavor::Opa => ib::NodeInfo::from_bytes(
                &[data.get(..4), data.get(8..)].map(Option::unwrap_or_default).concat(),
            ),
            _ => ib::NodeInfo::from_bytes(data),
        };
        let (switch, entry) = (info.node_type() == NodeType::SWITCH, info.local_port());
        let index = self.by_guid.get(&info.node_guid()).copied().unwrap_or(self.found());
        let ports = self
            .subnet
            .nodes
            .get(index)
            .map_or(usize::from(info.num_ports()) + 1, |node| node.ports.len());
        let refuse = |cause: String| Err(Error::Protocol(cause));
        if usize::from(entry) >= ports || (entry == 0 && (from.is_some() || !switch)) {
            return refuse(format!(
                "the node says that it was reached by its port {entry}, which it lacks"
            ));
        }
        let is_new = index == self.found();
        if is_new {
            self.add_node(&info, path);
        }
        let (end, own) = ((index, entry), (index, if switch { 0 } else { entry }));
        match from {
            Some(from)
                if self.subnet.port(end).peer.is_some_and(|peer| peer != from) || end == from =>
            {
                return refuse(format!("another node has the GUID {} too", info.node_guid()));
            }
            Some(from) => {
                (self.port_mut(from).peer, self.port_mut(end).peer) = (Some(end), Some(from))
            }
            None => self.subnet.origin = own.1,
        }
        if self.port_mut(own).guid.replace(info.port_guid()).is_some() {
            return Ok(());
        }
        let opa = self.subnet.flavor == Flavor::Opa;
        match (is_new, opa) {
            (true, true) => self.jobs.push_back(Job::Aggregate(own)),
            (true, false) => self.jobs.extend([Job::Describe(index), Job::Ports(own, 1)]),
            (false, _) => self.jobs.push_back(Job::Ports(own, 1)),
        }
        if switch && is_new {
            self.jobs.extend((!opa).then_some(Job::Switch(index)));
            let (last, step) = (info.num_ports(), if opa { PORTS_PER_MAD } else { 1 });
            let firsts = (1..=last).step_by(step.into());
            self.jobs
                .extend(firsts.map(|first| Job::Ports((index, first), step.min(last - first + 1))));
        }
        Ok(())
    }

    fn add_node(&mut self, info: &ib::NodeInfo, path: DrPath) {
        self.by_guid.insert(info.node_guid(), self.found());
        self.subnet.nodes.push(Node {
            kind: info.node_type(),
            guid: info.node_guid(),
            system_guid: info.system_image_guid(),
            description: Description::new(""),
            vendor: info.vendor_id(),
            device: info.device_id(),
            path,
            ports: vec![NodePort::default(); usize::from(info.num_ports()) + 1],
            partition_cap: info.partition_cap(),
            revision: info.revision(),
            switch_info: None,
        });
    }

    fn port_info(&mut self, end: End, data: &[u8]) {
        let (node, info) = (&self.subnet.nodes[end.0], PortInfo::read(self.subnet.flavor, data));
        let leads_on = if node.is_switch() { end.1 != 0 } else { end == (0, self.subnet.origin) };
        let rate = match (&info, &node.ports[0].info) {
            (PortInfo::Ib(info), Some(PortInfo::Ib(port0))) => Rate::of_ib(info, port0),
            // Until port 0 has answered, a switch's fields are taken at their word.
            (PortInfo::Ib(info), _) if node.is_switch() && end.1 != 0 => Rate::of_ib(
                info,
                ib::PortInfo::default().set_capability_mask(!0).set_capability_mask2(!0),
            ),
            (PortInfo::Ib(info), _) => Rate::of_ib(info, info),
            (PortInfo::Opa(info), _) => Rate::of_opa(info),
        };
        let port = self.port_mut(end);
        port.info = Some(info);
        if port.state() > Some(PortState::DOWN) {
            port.rate = rate;
            self.jobs.extend(leads_on.then_some(Job::Probe(Some(end))));
            self.jobs.extend(
                rate.filter(|rate| rate.speed == Speed::Qdr && end.1 != 0)
                    .map(|_| Job::Mellanox(end)),
            );
        }
    }
}
