//! From what each line claims to a topology whose cables agree at both ends.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use madlab_mad::attr::Rate;
use madlab_mad::wire::{Guid, printable};

use super::reader::{guid_in_id, rate_of_cable};
use super::{End, LinkSpec, NodeSpec, Topology, TopologyError};

/// Warnings beyond these are only counted.
const WARNINGS_SHOWN: usize = 20;

/// A line of a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub file: usize,
    pub line: usize,
}

/// One end's word on a cable.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub place: Place,
    pub end: End,
    /// From [`Draft::intern`].
    pub peer: usize,
    pub peer_port: Option<u8>,
    pub rate: Option<Rate>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
enum Meaning {
    Node(usize),
    Alias(End),
}

/// What has been read so far.
#[derive(Debug, Default)]
pub(super) struct Draft {
    pub origin: Option<(Guid, Option<Guid>)>,
    files: Vec<String>,
    nodes: Vec<NodeSpec>,
    node_places: Vec<Place>,
    names: HashMap<String, usize>,
    meanings: Vec<Option<Meaning>>,
    /// In the order of their nodes.
    claims: Vec<Claim>,
    /// Where each node's claims start.
    first_claims: Vec<usize>,
    aliased: HashSet<End>,
    warnings: Vec<String>,
    warning_count: usize,
}

impl Draft {
    pub fn add_file(&mut self, name: String) -> usize {
        self.files.push(name);
        self.files.len() - 1
    }

    pub fn error(&self, place: Place, cause: &str) -> TopologyError {
        TopologyError(format!("{}:{}: {}", self.files[place.file], place.line, printable(cause)))
    }

    pub fn warn(&mut self, place: Place, cause: &str) {
        self.warning_count += 1;
        if self.warning_count <= WARNINGS_SHOWN {
            self.warnings.push(self.error(place, cause).0);
        }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the nodes have the ids that `ibnetdiscover` gives.
    pub fn is_capture(&self) -> bool {
        self.nodes.first().is_some_and(|node| guid_in_id(&node.id).is_some())
    }

    /// The line of the last cable, if that lacks the rate that the first one has.
    pub fn unfinished_cable(&self) -> Option<Place> {
        let (first, last) = (self.claims.first()?, self.claims.last()?);
        (self.is_capture() && first.rate.is_some() && last.rate.is_none()).then_some(last.place)
    }

    pub fn last_node(&mut self) -> Option<(usize, &mut NodeSpec)> {
        self.nodes.iter_mut().enumerate().next_back()
    }

    /// A number for a name that may not be defined yet.
    pub fn intern(&mut self, name: &str) -> usize {
        // Hexadecimal digits mean the same in either case.
        let has_capitals = name.bytes().skip(1).any(|byte| byte.is_ascii_uppercase());
        let folded = has_capitals.then(|| guid_in_id(name)).flatten();
        let folded = folded.map(|guid| format!("{}-{:016x}", &name[..1], guid.0));
        let name = folded.as_deref().unwrap_or(name);
        self.names.get(name).copied().unwrap_or_else(|| {
            self.names.insert(name.into(), self.meanings.len());
            self.meanings.push(None);
            self.meanings.len() - 1
        })
    }

    fn define(&mut self, name: &str, meaning: Meaning) -> Result<(), String> {
        let key = self.intern(name);
        match self.meanings[key].replace(meaning) {
            None => Ok(()),
            Some(Meaning::Alias(_)) => Err(format!("the alias \"{name}\" is already defined")),
            Some(Meaning::Node(node)) => {
                Err(format!("\"{name}\" is already defined ({})", self.at(self.node_places[node])))
            }
        }
    }

    pub fn add_node(&mut self, place: Place, node: NodeSpec) -> Result<(), String> {
        self.define(&node.id, Meaning::Node(self.nodes.len()))?;
        self.nodes.push(node);
        self.node_places.push(place);
        self.first_claims.push(self.claims.len());
        Ok(())
    }

    pub fn add_alias(&mut self, name: &str, end: End) -> Result<(), String> {
        self.aliased.insert(end);
        self.define(name, Meaning::Alias(end))
    }

    pub fn add_claim(&mut self, claim: Claim) -> Result<(), String> {
        if let Some(earlier) = self.claim_of(claim.end) {
            return Err(self.already_cabled(earlier));
        }
        self.claims.push(claim);
        Ok(())
    }

    fn claim_of(&self, end: End) -> Option<&Claim> {
        let last = self.first_claims.get(end.node + 1).copied().unwrap_or(self.claims.len());
        self.claims[self.first_claims[end.node]..last].iter().find(|claim| claim.end == end)
    }

    fn at(&self, place: Place) -> String {
        match self.files.len() {
            1 => format!("line {}", place.line),
            _ => format!("{}:{}", self.files[place.file], place.line),
        }
    }

    fn port_name(&self, end: End) -> String {
        format!("port {} of \"{}\"", end.port, self.nodes[end.node].description)
    }

    fn peer_name(&self, claim: &Claim) -> String {
        match self.meanings[claim.peer] {
            Some(Meaning::Node(node) | Meaning::Alias(End { node, .. })) => {
                self.nodes[node].description.to_string()
            }
            None => {
                let name = self.names.iter().find(|&(_, &key)| key == claim.peer);
                name.map(|(name, _)| name.clone()).unwrap_or_default()
            }
        }
    }

    fn already_cabled(&self, claim: &Claim) -> String {
        format!(
            "{} is already cabled to \"{}\"[{}] ({})",
            self.port_name(claim.end),
            self.peer_name(claim),
            claim.peer_port.unwrap_or(1),
            self.at(claim.place)
        )
    }

    fn far_end(&self, claim: &Claim) -> Result<End, TopologyError> {
        let refuse = |cause: String| Err(self.error(claim.place, &cause));
        let far = match self.meanings[claim.peer] {
            Some(Meaning::Alias(end)) => end,
            Some(Meaning::Node(node)) => End { node, port: claim.peer_port.unwrap_or(1) },
            None => {
                return refuse(format!(
                    "{} leads to \"{}\", which the file never defines; is the file cut short?",
                    self.port_name(claim.end),
                    self.peer_name(claim)
                ));
            }
        };
        let NodeSpec { description, ports, .. } = self.nodes[far.node];
        if far.port > ports {
            return refuse(format!("\"{description}\" has {ports} ports, so no port {}", far.port));
        }
        if far == claim.end {
            return refuse(format!("{} is cabled to itself", self.port_name(far)));
        }
        Ok(far)
    }

    fn links(&mut self) -> Result<Vec<LinkSpec>, TopologyError> {
        let mut links = Vec::with_capacity(self.claims.len() / 2);
        let mut taken_aliases: HashMap<End, Claim> = HashMap::new();
        for index in 0..self.claims.len() {
            let claim = self.claims[index];
            let far = self.far_end(&claim)?;
            let refuse = |cause: String| Err(self.error(claim.place, &cause));
            let far_rate = match self.claim_of(far) {
                Some(back) if self.far_end(back)? != claim.end => {
                    return refuse(self.already_cabled(back));
                }
                Some(_) if far < claim.end => continue,
                Some(back) => back.rate,
                None if !self.aliased.contains(&far) => {
                    return refuse(format!(
                        "{} leads to {}, whose own lines ({}) do not have that cable; is the file \
                         cut short?",
                        self.port_name(claim.end),
                        self.port_name(far),
                        self.at(self.node_places[far.node])
                    ));
                }
                None => match taken_aliases.insert(far, claim) {
                    Some(earlier) => {
                        let (port, at) = (self.port_name(far), self.at(earlier.place));
                        return refuse(format!("{port} is already cabled ({at})"));
                    }
                    None => None,
                },
            };
            let rate = rate_of_cable([claim.rate, far_rate]);
            if claim.rate.zip(far_rate).is_some_and(|(near, far)| near != far) {
                self.warn(
                    claim.place,
                    &format!("the ends of this cable differ in rate; it gets {rate}"),
                );
            }
            links.push(LinkSpec { ends: [claim.end, far], rate });
        }
        Ok(links)
    }

    /// A subnet manager tells nodes apart by GUID alone.
    fn check_guids(&self) -> Result<(), TopologyError> {
        let mut owners = HashMap::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            match owners.entry(node.guid) {
                Entry::Vacant(free) => _ = free.insert(index),
                Entry::Occupied(owner) => {
                    let (other, at) = (&self.nodes[*owner.get()], self.node_places[*owner.get()]);
                    let (name, at) = (other.description, self.at(at));
                    let cause =
                        format!("the GUID {} is already that of \"{name}\" ({at})", node.guid);
                    return Err(self.error(self.node_places[index], &cause));
                }
            }
        }
        Ok(())
    }

    /// A capture that is cut in its first node has no cable whose far end could be missed.
    fn check_whole(&self) -> Result<(), TopologyError> {
        let last = self.nodes.len() - 1;
        let is_bare = self.first_claims[last] == self.claims.len();
        let lacks_origin =
            self.origin.is_some_and(|(guid, _)| self.nodes.iter().all(|node| node.guid != guid));
        if self.is_capture() && is_bare && lacks_origin {
            return Err(
                self.error(self.node_places[last], "the file is cut short: this node has no ports")
            );
        }
        Ok(())
    }

    fn origin(&self) -> Option<End> {
        let (node_guid, port_guid) = self.origin?;
        let node = self.nodes.iter().position(|node| node.guid == node_guid)?;
        let addresses = &self.nodes[node].addresses;
        let named = addresses.iter().find(|address| address.guid == port_guid);
        Some(End { node, port: named.or(addresses.first())?.port })
    }

    pub fn assemble(mut self) -> Result<Topology, TopologyError> {
        let source = self.files[0].clone();
        if self.nodes.is_empty() {
            return Err(TopologyError(format!(
                "{source}: there is no node in it; give the output of `ibnetdiscover`, or an ibsim \
                 net file"
            )));
        }
        let links = self.links()?;
        self.check_guids()?;
        self.check_whole()?;
        if self.warning_count > WARNINGS_SHOWN {
            let more = self.warning_count - WARNINGS_SHOWN;
            self.warnings.push(format!("{source}: {more} more warnings"));
        }
        let origin = self.origin();
        let Self { nodes, warnings, .. } = self;
        Topology { nodes, links, origin, warnings, ..Topology::default() }.finish(&source)
    }
}
