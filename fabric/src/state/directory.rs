//! Finding the node or the port that a row of a state file names.

use madlab_mad::wire::{Flavor, Guid};
use rustc_hash::FxHashMap;

use super::addresses::Claims;
use super::{NodeName, Reading};
use crate::{Fabric, NodeId, PortId};

/// The first byte of a GUID that a topology's reader has made up.
const LOCAL_GUID: u64 = 2;

/// A fabric's nodes and ports, by the names that state files have for them.
#[derive(Debug, Default)]
pub(super) struct Directory {
    pub ports: FxHashMap<Guid, PortId>,
    nodes: FxHashMap<Guid, PortId>,
    /// The nodes whose GUIDs are made up, by their description in lower case, if no other has it.
    unnamed: FxHashMap<String, Option<NodeId>>,
}

pub(super) fn is_made_up(guid: Guid) -> bool {
    guid.0 >> 56 == LOCAL_GUID
}

impl Directory {
    pub fn of(fabric: &Fabric) -> Self {
        let mut directory = Self::default();
        for node in fabric.nodes() {
            for port in fabric[node].end_ports() {
                // The GUID of a port without a cable is a guess, which may be another's real one.
                if fabric[port].number == 0 || fabric[port].cabled_to().is_some() {
                    directory.ports.insert(fabric[port].guid, port);
                }
                directory.nodes.entry(fabric.node_guid(port)).or_insert(port);
            }
            if is_made_up(fabric[node].guid) {
                let name = fabric[node].description.text().to_ascii_lowercase();
                directory.unnamed.entry(name).and_modify(|one| *one = None).or_insert(Some(node));
            }
        }
        directory
    }

    pub fn switch(&self, fabric: &Fabric, guid: Guid) -> Option<NodeId> {
        let found = self.nodes.get(&guid).or(self.ports.get(&guid))?;
        Some(fabric[*found].node).filter(|&node| fabric[node].is_switch())
    }

    /// Some tools give a port's GUID with its number, and some its node's.
    pub fn port(&self, fabric: &Fabric, guid: Guid, number: u8) -> Option<PortId> {
        let is_that_port = |port: &&PortId| [0, number].contains(&fabric[**port].number);
        let &found = self.ports.get(&guid).filter(is_that_port).or(self.nodes.get(&guid))?;
        // Each port of an Omni-Path host is an HFI of its own.
        let is_hfi = fabric.flavor() == Flavor::Opa && !fabric.node_of(found).is_switch();
        if is_hfi && fabric.node_guid(found) != fabric.node_of(found).guid {
            return Some(found);
        }
        fabric.node_of(found).port(number)
    }

    pub fn port_of(&self, fabric: &Fabric, holders: &Claims, reading: &Reading) -> Option<PortId> {
        match (&reading.node, reading.number) {
            (NodeName::Guid(guid, description), number) => {
                let number = number?;
                let by_name =
                    || fabric[(*self.unnamed.get(description.as_deref()?)?)?].port(number);
                self.port(fabric, *guid, number).or_else(by_name)
            }
            (NodeName::Lid(lid), number) => {
                let &holder = holders.get(&lid.0)?;
                let node = fabric.node_of(holder);
                match number {
                    None => (!node.is_switch() && node.port_count == 1).then_some(holder),
                    Some(0) => Some(holder),
                    Some(number) => node.port(number),
                }
            }
        }
    }
}
