//! What every part of a check works with: the subnet, the names of its ports, and a way to ask them.

use std::collections::BTreeMap;
use std::fmt;

use madlab_mad::attr::PortState;
use madlab_mad::wire::{Flavor, Method, Status};
use madlab_umad::{Address, Class, Error, Mad, Port, Result};
use rustc_hash::FxHashMap;

use super::{Check, End, Finding, Place};
use crate::discovery::Subnet;

/// Progress is told after this many responses.
const PROGRESS_STEP: usize = 1024;

type Progress<'a> = &'a dyn Fn(fmt::Arguments<'_>);

pub(super) struct Survey<'a> {
    pub check: &'a Check,
    pub port: &'a Port,
    pub subnet: &'a Subnet,
    /// How many nodes have each name.
    namesakes: FxHashMap<String, usize>,
    progress: Progress<'a>,
}

/// A Get for a node, and what its response is to be filed under.
pub(super) struct Question<'a, T> {
    pub node: usize,
    pub to: Address,
    pub mad: Mad<'a>,
    pub tag: T,
}

/// The first failure of each node that had one, by the node's index.
pub(super) type Failures = BTreeMap<usize, Error>;

impl<'a> Survey<'a> {
    pub fn new(
        check: &'a Check,
        port: &'a Port,
        subnet: &'a Subnet,
        progress: Progress<'a>,
    ) -> Self {
        let mut namesakes = FxHashMap::default();
        for node in &subnet.nodes {
            *namesakes.entry(check.name_of(node.guid, &node.description)).or_default() += 1;
        }
        Self { check, port, subnet, namesakes, progress }
    }

    pub fn is_opa(&self) -> bool {
        self.subnet.flavor == Flavor::Opa
    }

    pub fn is_active(&self, end: End) -> bool {
        self.subnet.port(end).state() == Some(PortState::ACTIVE)
    }

    /// Whether the checking port is a host's and has no link, so that it can see no other node.
    pub fn is_own_link_down(&self) -> bool {
        let own = self.subnet.origin;
        own != 0 && self.subnet.port((0, own)).state() == Some(PortState::DOWN)
    }

    pub fn tell(&self, activity: fmt::Arguments<'_>) {
        (self.progress)(activity);
    }

    pub fn node(&self, node: usize) -> Place {
        let node = &self.subnet.nodes[node];
        let name = self.check.name_of(node.guid, &node.description);
        let is_ambiguous = name.is_empty() || self.namesakes[&name] > 1;
        Place { node: name, guid: node.guid, port: None, is_ambiguous }
    }

    /// A switch's port 0 is the switch itself.
    pub fn place(&self, (node, number): End) -> Place {
        Place { port: (number != 0).then_some(number), ..self.node(node) }
    }

    pub fn smp(&self, attribute: u16, modifier: u32) -> Mad<'static> {
        Mad::new(Method::GET).attribute(attribute).modifier(modifier).m_key(self.check.m_key)
    }

    /// A directed-route Get for the agent of a port.
    pub fn directed<T>(&self, end: End, id: u16, modifier: u32, tag: T) -> Question<'static, T> {
        let (to, mad) = (self.subnet.path_to(end).into(), self.smp(id, modifier));
        Question { node: end.0, to, mad, tag }
    }

    /// Asks a window of questions at a time, and shows `read` the data of each good response. A node
    /// that has failed is asked no more, so that a silent one costs few timeouts.
    pub fn ask<'m, T>(
        &self,
        class: Class,
        attribute: &str,
        mut questions: impl Iterator<Item = Question<'m, T>>,
        mut read: impl FnMut(T, &[u8]),
    ) -> Result<Failures> {
        let mut pipeline = self.port.pipeline(self.check.timed(class), self.check.window)?;
        let mut failures = Failures::new();
        for count in 0.. {
            while pipeline.has_room()
                && let Some(Question { node, to, mad, tag }) = questions.next()
            {
                if !failures.contains_key(&node) {
                    pipeline.send(to, mad, (node, tag))?;
                }
            }
            let Some(((node, tag), response)) = pipeline.next() else { break };
            let outcome = response.and_then(|response| {
                (response.status() == Status::OK)
                    .then(|| read(tag, response.data()))
                    .ok_or(Error::Status(response.status()))
            });
            if let Err(error) = outcome {
                failures.entry(node).or_insert(error);
            }
            if count > 0 && count % PROGRESS_STEP == 0 {
                self.tell(format_args!("reading {attribute}: {count} responses"));
            }
        }
        Ok(failures)
    }

    pub fn incomplete(&self, attribute: &'static str, failures: Failures) -> Vec<Finding> {
        let finding = |(node, error): (usize, Error)| Finding::Incomplete {
            at: self.node(node),
            attribute,
            cause: error.to_string(),
        };
        failures.into_iter().map(finding).collect()
    }
}
