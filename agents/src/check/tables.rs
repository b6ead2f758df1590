//! The switches' forwarding tables, and where each of their entries leads.

use madlab_mad::attr::{PortState, ib, opa};
use madlab_mad::wire::{Attribute, Lid};
use madlab_umad::{Class, Result};

use super::addresses::Destination;
use super::survey::Survey;
use super::{DropCause, End, Finding};
use crate::discovery::Subnet;
use crate::manager::routing::{NO_PORT, Router};

const ATTRIBUTE: &str = "LinearForwardingTable";
/// The LIDs in a block of a table, and the blocks in a directed jumbo SMP.
const BLOCK: usize = 64;
const BLOCKS_PER_MAD: usize = 29;
/// The most memory that the tables may take.
const MAX_BYTES: usize = 1 << 30;

/// A switch's port as a sender, numbered through all the switches.
pub(super) type Channel = u32;

/// What is beyond a switch's port.
#[derive(Clone, Copy, Debug)]
enum Beyond {
    Switch { rank: u32, entry: u8 },
    EndPort { node: u32, number: u8 },
    Nothing(DropCause),
    Unknown,
}

/// A link between two switches, as a packet takes it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub channel: Channel,
    pub exit: u8,
    /// The switch that it comes to, and the port by which.
    pub next: usize,
    pub entry: u8,
}

/// What a switch does with a packet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Forwards(Hop),
    Delivers,
    /// With the port that its table names, or 0.
    Drops(DropCause, u8),
    /// The table, or what is beyond the port, could not be read.
    Unknown,
}

/// Switches are known by their rank in `graph`.
pub(super) struct Tables {
    pub graph: Router,
    pub destinations: Vec<Destination>,
    /// The ports of the hosts that can send to each switch.
    pub hosts: Vec<Vec<End>>,
    /// Each switch's first channel, and last the number of channels.
    first_channels: Vec<Channel>,
    beyond: Vec<Beyond>,
    /// Where each block of LIDs starts in `exits`, if a port has one of them.
    block_starts: Vec<Option<usize>>,
    /// A block of every switch, and then the next block: routes are followed by destination.
    exits: Vec<u8>,
    is_unread: Vec<bool>,
}

impl Tables {
    /// `None` if they are too large.
    pub fn read(
        survey: &Survey<'_>,
        destinations: Vec<Destination>,
        findings: &mut Vec<Finding>,
    ) -> Result<Option<Self>> {
        let mut tables = Self::of_links(survey.subnet, destinations);
        let mut blocks: Vec<usize> =
            tables.destinations.iter().map(|to| usize::from(to.lid.0) / BLOCK).collect();
        blocks.dedup();
        let stride = tables.switch_count() * BLOCK;
        if blocks.len() * stride > MAX_BYTES {
            let cause = format!("the subnet's tables take more than {} MiB", MAX_BYTES >> 20);
            findings.push(Finding::Incomplete { at: survey.node(0), attribute: ATTRIBUTE, cause });
            return Ok(None);
        }
        (0..).zip(&blocks).for_each(|(at, &block)| tables.block_starts[block] = Some(at * stride));
        tables.exits = vec![NO_PORT; blocks.len() * stride];

        let Self { graph, exits, block_starts, is_unread, .. } = &mut tables;
        let top_of = |node: usize| survey.subnet.nodes[node].switch_info.as_ref().map(|s| s.top());
        let per_mad = if survey.is_opa() { BLOCKS_PER_MAD } else { 1 };
        let runs =
            blocks.chunk_by(|one, next| one + 1 == *next).flat_map(|run| run.chunks(per_mad));
        // The switches take turns, so that a window of requests does not queue at one of them.
        let questions = runs.flat_map(|run| {
            graph.switches.iter().enumerate().filter_map(move |(rank, &node)| {
                let top = usize::from(top_of(node)?.0);
                let count = run.iter().take_while(|&&block| block * BLOCK <= top).count();
                let modifier =
                    opa::modifier(if survey.is_opa() { count as u8 } else { 0 }, run[0] as u32);
                let (id, tag) = (ib::LinearForwardingTable::ID, (rank, top, &run[..count]));
                (count > 0).then(|| survey.directed((node, 0), id, modifier, tag))
            })
        });
        let failures =
            survey.ask(Class::subnet(), ATTRIBUTE, questions, |(rank, top, run), data| {
                for (&block, entries) in run.iter().zip(data.chunks(BLOCK)) {
                    // A switch forwards no LID above its LinearFDBTop, whatever the table holds there.
                    let count = entries.len().min(top + 1 - block * BLOCK);
                    if let Some(start) = block_starts[block] {
                        exits[start + rank * BLOCK..][..count].copy_from_slice(&entries[..count]);
                    }
                }
            })?;
        let has_failed = |&node: &usize| top_of(node).is_none() || failures.contains_key(&node);
        *is_unread = graph.switches.iter().map(has_failed).collect();
        findings.extend(survey.incomplete(ATTRIBUTE, failures));
        Ok(Some(tables))
    }

    fn of_links(subnet: &Subnet, destinations: Vec<Destination>) -> Self {
        let graph = Router::by_shortest_paths(subnet);
        let (mut first_channels, mut beyond, mut hosts) = (vec![0], Vec::new(), Vec::new());
        for &node in &graph.switches {
            let mut senders = Vec::new();
            for (number, _) in subnet.nodes[node].numbered_ports() {
                let found = look_beyond(subnet, &graph, (node, number));
                if let Beyond::EndPort { node, number: number @ 1.. } = found {
                    let end = (node as usize, number);
                    senders.extend(subnet.port(end).lid().is_unicast().then_some(end));
                }
                beyond.push(found);
            }
            first_channels.push(beyond.len() as Channel);
            hosts.push(senders);
        }
        Self {
            graph,
            destinations,
            hosts,
            first_channels,
            beyond,
            block_starts: vec![None; (usize::from(u16::MAX) + 1) / BLOCK],
            exits: Vec::new(),
            is_unread: Vec::new(),
        }
    }

    pub fn switch_count(&self) -> usize {
        self.graph.switches.len()
    }

    pub fn channel_count(&self) -> usize {
        self.beyond.len()
    }

    /// The switch that a channel is on, and its port there.
    pub fn port_of(&self, channel: Channel) -> End {
        let rank = self.first_channels.partition_point(|&first| first <= channel) - 1;
        (self.graph.switches[rank], (channel - self.first_channels[rank]) as u8)
    }

    /// The channel by which a packet leaves the switch that `channel` has brought it to.
    pub fn channel_after(&self, channel: Channel, exit: u8) -> Option<Channel> {
        let Beyond::Switch { rank, .. } = self.beyond[channel as usize] else { return None };
        Some(self.first_channels[rank as usize] + Channel::from(exit))
    }

    /// The switch that an end port is, or is cabled to.
    pub fn switch_of(&self, subnet: &Subnet, end: End) -> Option<usize> {
        let (node, _) = if end.1 == 0 { end } else { subnet.port(end).peer? };
        self.graph.switches.binary_search(&node).ok()
    }

    pub fn destination(&self, lid: Lid) -> Option<Destination> {
        let index = self.destinations.binary_search_by_key(&lid, |to| to.lid).ok()?;
        Some(self.destinations[index])
    }

    #[inline]
    pub fn exit(&self, switch: usize, lid: Lid) -> u8 {
        let (block, entry) = (usize::from(lid.0) / BLOCK, usize::from(lid.0) % BLOCK);
        self.block_starts[block].map_or(NO_PORT, |start| self.exits[start + switch * BLOCK + entry])
    }

    #[inline]
    pub fn step(&self, switch: usize, to: Destination) -> Step {
        let exit = self.exit(switch, to.lid);
        let channel = self.first_channels[switch] + Channel::from(exit);
        if exit == NO_PORT || channel >= self.first_channels[switch + 1] {
            let is_known = !self.is_unread[switch];
            return if is_known { Step::Drops(DropCause::NoRoute, 0) } else { Step::Unknown };
        }
        match self.beyond[channel as usize] {
            Beyond::Switch { rank, entry } => {
                Step::Forwards(Hop { channel, exit, next: rank as usize, entry })
            }
            Beyond::EndPort { node, number } if (node as usize, number) == to.end => Step::Delivers,
            Beyond::EndPort { .. } => Step::Drops(DropCause::WrongEndPort, exit),
            Beyond::Nothing(cause) => Step::Drops(cause, exit),
            Beyond::Unknown => Step::Unknown,
        }
    }

    /// Whether a packet from a switch arrives. `hops` is given the links that it takes.
    pub fn trace(&self, mut switch: usize, to: Destination, hops: &mut Vec<Hop>) -> bool {
        hops.clear();
        while hops.len() < self.switch_count() {
            match self.step(switch, to) {
                Step::Forwards(hop) => {
                    hops.push(hop);
                    switch = hop.next;
                }
                Step::Delivers => return true,
                Step::Drops(..) | Step::Unknown => break,
            }
        }
        false
    }
}

fn look_beyond(subnet: &Subnet, graph: &Router, end: End) -> Beyond {
    if end.1 == 0 {
        return Beyond::EndPort { node: end.0 as u32, number: 0 };
    }
    let port = subnet.port(end);
    if port.state() == Some(PortState::DOWN) {
        return Beyond::Nothing(DropCause::LinkDown);
    }
    let Some(peer @ (node, number)) = port.peer else { return Beyond::Unknown };
    match (port.state(), subnet.port(peer).state()) {
        (Some(PortState::ACTIVE), Some(PortState::ACTIVE)) => {
            match graph.switches.binary_search(&node) {
                Ok(rank) => Beyond::Switch { rank: rank as u32, entry: number },
                Err(_) => Beyond::EndPort { node: node as u32, number },
            }
        }
        (Some(_), Some(_)) => Beyond::Nothing(DropCause::NotActive),
        (None, _) | (_, None) => Beyond::Unknown,
    }
}
