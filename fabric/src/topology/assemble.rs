//! From what each line says to a topology whose cables agree at both ends.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use madlab_mad::attr::{Rate, Speed};
use madlab_mad::wire::{Description, Guid, printable};

use super::formats::WHAT_TO_GIVE;
use super::{DEFAULT_RATE, End, LinkSpec, MAX_END_PORTS, NodeSpec, Topology, guid_in_id};
use crate::InputErrorKind::{
    Cabling, CutShort, Duplicate, Limit, NoSuchNode, NoSuchPort, UnknownFormat,
};
use crate::{InputError, InputErrorKind};

/// Warnings beyond these are only counted.
const WARNINGS_SHOWN: usize = 20;

/// A line of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// From [`Draft::add_file`].
    pub file: usize,
    pub line: usize,
}

/// What the line of one port says of its cable. The port at the other end has such a line too.
#[derive(Clone, Copy, Debug)]
pub(super) struct CableLine {
    pub place: Place,
    pub end: End,
    pub peer: NameKey,
    pub peer_port: Option<u8>,
    pub rate: Option<Rate>,
}

/// Stands for a name, which a line may use before another defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NameKey(usize);

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
enum Definition {
    Node(usize),
    Alias(End),
}

/// What has been read so far.
#[derive(Debug, Default)]
pub(super) struct Draft {
    /// The GUIDs of the node and the port on which `ibnetdiscover` ran.
    pub origin: Option<(Guid, Option<Guid>)>,
    /// How many of [`Draft::links`] have a rate at neither end.
    pub links_without_rate: usize,
    /// The lines that end in FDR where the other end has FDR10, and so were cut.
    pub cut_rates: Vec<Place>,
    files: Vec<PathBuf>,
    nodes: Vec<NodeSpec>,
    node_places: Vec<Place>,
    names: HashMap<String, NameKey>,
    /// By [`NameKey`].
    definitions: Vec<Option<Definition>>,
    /// In the order of their nodes.
    cables: Vec<CableLine>,
    /// Where each node's lines start in `cables`.
    first_cables: Vec<usize>,
    aliased: HashSet<End>,
    warnings: Vec<String>,
    warnings_left_out: usize,
}

impl Draft {
    pub fn add_file(&mut self, name: &Path) -> usize {
        self.files.push(name.into());
        self.files.len() - 1
    }

    pub fn find_or_add_file(&mut self, name: &Path) -> usize {
        self.files.iter().position(|file| file == name).unwrap_or_else(|| self.add_file(name))
    }

    /// Gives an error the file and line of `place`.
    pub fn locate(&self, error: InputError, place: Place) -> InputError {
        error.at(&self.files[place.file], place.line)
    }

    fn error(&self, kind: InputErrorKind, place: Place, cause: &str) -> InputError {
        self.locate(InputError::new(kind, cause), place)
    }

    /// A place as an error mentions it: with its file only if there are several.
    pub fn describe(&self, place: Place) -> String {
        match self.files.len() {
            1 => format!("line {}", place.line),
            _ => format!("{}:{}", self.files[place.file].display(), place.line),
        }
    }

    pub fn warn(&mut self, place: Place, cause: &str) {
        if self.warnings.len() < WARNINGS_SHOWN {
            self.warnings.push(self.warning(place, cause));
        } else {
            self.warnings_left_out += 1;
        }
    }

    /// Warns of something that concerns the whole file, and so is never left out.
    pub fn warn_first(&mut self, place: Place, cause: &str) {
        self.warnings.insert(0, self.warning(place, cause));
    }

    fn warning(&self, place: Place, cause: &str) -> String {
        printable(&format!("{}:{}: {cause}", self.files[place.file].display(), place.line)).into()
    }

    /// A node's description, with a warning if the text is too long for one.
    pub fn description(&mut self, place: Place, text: &str) -> Description {
        if text.len() > Description::BYTES {
            self.warn(place, "the description is cut to the 64 bytes that a node holds");
        }
        Description::new(text)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the nodes have the ids that `ibnetdiscover` gives.
    pub fn is_from_ibnetdiscover(&self) -> bool {
        self.nodes.first().is_some_and(|node| guid_in_id(&node.id).is_some())
    }

    /// The line of the last cable, if that lacks a rate though the first one has one.
    pub fn last_cable_without_rate(&self) -> Option<Place> {
        let (first, last) = (self.cables.first()?, self.cables.last()?);
        (first.rate.is_some() && last.rate.is_none()).then_some(last.place)
    }

    pub fn last_node(&mut self) -> Option<(usize, &mut NodeSpec)> {
        self.nodes.iter_mut().enumerate().next_back()
    }

    pub fn name_key(&mut self, name: &str) -> NameKey {
        // The hexadecimal digits of an id mean the same in either case.
        let has_capitals = name.bytes().skip(1).any(|byte| byte.is_ascii_uppercase());
        let guid = if has_capitals { guid_in_id(name) } else { None };
        let in_lower_case = guid.map(|guid| format!("{}-{:016x}", &name[..1], guid.0));
        let name = in_lower_case.as_deref().unwrap_or(name);
        self.names.get(name).copied().unwrap_or_else(|| {
            let key = NameKey(self.definitions.len());
            self.names.insert(name.into(), key);
            self.definitions.push(None);
            key
        })
    }

    fn define(&mut self, name: &str, definition: Definition) -> Result<(), InputError> {
        let key = self.name_key(name);
        let cause = match self.definitions[key.0].replace(definition) {
            None => return Ok(()),
            Some(Definition::Alias(_)) => format!("the alias \"{name}\" is already defined"),
            Some(Definition::Node(node)) => {
                format!("\"{name}\" is already defined ({})", self.describe(self.node_places[node]))
            }
        };
        Err(InputError::new(Duplicate, cause))
    }

    pub fn add_node(&mut self, place: Place, node: NodeSpec) -> Result<(), InputError> {
        if self.node_count() == MAX_END_PORTS {
            let cause =
                format!("a subnet has {MAX_END_PORTS} unicast LIDs, so no room for this node");
            return Err(InputError::new(Limit, cause));
        }
        self.define(&node.id, Definition::Node(self.nodes.len()))?;
        self.nodes.push(node);
        self.node_places.push(place);
        self.first_cables.push(self.cables.len());
        Ok(())
    }

    pub fn add_alias(&mut self, name: &str, end: End) -> Result<(), InputError> {
        self.aliased.insert(end);
        self.define(name, Definition::Alias(end))
    }

    pub fn add_cable(&mut self, cable: CableLine) -> Result<(), InputError> {
        if let Some(earlier) = self.cable_of(cable.end) {
            return Err(InputError::new(Cabling, self.already_cabled(earlier)));
        }
        self.cables.push(cable);
        Ok(())
    }

    fn cable_of(&self, end: End) -> Option<&CableLine> {
        let last = self.first_cables.get(end.node + 1).copied().unwrap_or(self.cables.len());
        self.cables[self.first_cables[end.node]..last].iter().find(|cable| cable.end == end)
    }

    fn port_name(&self, end: End) -> String {
        format!("port {} of \"{}\"", end.port, self.nodes[end.node].description)
    }

    fn peer_name(&self, cable: &CableLine) -> String {
        match self.definitions[cable.peer.0] {
            Some(Definition::Node(node) | Definition::Alias(End { node, .. })) => {
                self.nodes[node].description.to_string()
            }
            None => {
                let name = self.names.iter().find(|&(_, &key)| key == cable.peer);
                name.map(|(name, _)| name.clone()).unwrap_or_default()
            }
        }
    }

    fn already_cabled(&self, cable: &CableLine) -> String {
        format!(
            "{} is already cabled to \"{}\"[{}] ({})",
            self.port_name(cable.end),
            self.peer_name(cable),
            cable.peer_port.unwrap_or(1),
            self.describe(cable.place)
        )
    }

    /// The port that a line says its cable leads to.
    fn far_end(&self, cable: &CableLine) -> Result<End, InputError> {
        let refuse = |kind, cause: String| Err(self.error(kind, cable.place, &cause));
        let far = match self.definitions[cable.peer.0] {
            Some(Definition::Alias(end)) => end,
            Some(Definition::Node(node)) => End { node, port: cable.peer_port.unwrap_or(1) },
            None => {
                let cause = format!(
                    "{} leads to \"{}\", which the file never defines; is the file cut short?",
                    self.port_name(cable.end),
                    self.peer_name(cable)
                );
                return refuse(NoSuchNode, cause);
            }
        };
        let NodeSpec { description, ports, .. } = &self.nodes[far.node];
        if far.port > *ports {
            let cause = format!("\"{description}\" has {ports} ports, so no port {}", far.port);
            return refuse(NoSuchPort, cause);
        }
        if far == cable.end {
            return refuse(Cabling, format!("{} is cabled to itself", self.port_name(far)));
        }
        Ok(far)
    }

    /// One link for each cable, whose two lines must agree. A port with an alias needs no line.
    pub fn links(&mut self) -> Result<Vec<LinkSpec>, InputError> {
        let mut links = Vec::with_capacity(self.cables.len() / 2);
        let mut cabled_aliases: HashMap<End, Place> = HashMap::new();
        for index in 0..self.cables.len() {
            let cable = self.cables[index];
            let far = self.far_end(&cable)?;
            let refuse = |cause: String| Err(self.error(Cabling, cable.place, &cause));
            let back = match self.cable_of(far) {
                Some(back) if self.far_end(back)? != cable.end => {
                    return refuse(self.already_cabled(back));
                }
                // The link is made from the line of its lower end.
                Some(_) if far < cable.end => continue,
                Some(&back) => Some(back),
                None if self.aliased.contains(&far) => {
                    if let Some(earlier) = cabled_aliases.insert(far, cable.place) {
                        let (port, earlier) = (self.port_name(far), self.describe(earlier));
                        return refuse(format!("{port} is already cabled ({earlier})"));
                    }
                    None
                }
                None => {
                    return refuse(format!(
                        "{} leads to {}, whose own lines ({}) do not have that cable; is the file \
                         cut short?",
                        self.port_name(cable.end),
                        self.port_name(far),
                        self.describe(self.node_places[far.node])
                    ));
                }
            };
            links.push(LinkSpec { ends: [cable.end, far], rate: self.link_rate(cable, back) });
        }
        Ok(links)
    }

    fn link_rate(&mut self, cable: CableLine, back: Option<CableLine>) -> Rate {
        if let Some(back) = back {
            for (short, whole) in [(cable, back), (back, cable)] {
                if let Some(rate @ Rate { speed: Speed::Fdr10, .. }) = whole.rate
                    && short.rate == Some(Rate { speed: Speed::Fdr, ..rate })
                    && self.is_from_ibnetdiscover()
                {
                    self.cut_rates.push(short.place);
                    return rate;
                }
            }
        }
        match (cable.rate, back.and_then(|back| back.rate)) {
            (Some(near), Some(far)) if near != far => {
                let rate = near.lower(far);
                let cause = format!("the ends of this cable differ in rate; it gets {rate}");
                self.warn(cable.place, &cause);
                rate
            }
            (Some(rate), _) | (None, Some(rate)) => rate,
            (None, None) => {
                self.links_without_rate += 1;
                DEFAULT_RATE
            }
        }
    }

    /// A subnet manager tells nodes apart by GUID alone.
    fn check_guids(&self) -> Result<(), InputError> {
        let mut owners = HashMap::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(owner) = owners.insert(node.guid, index) {
                let name = self.nodes[owner].description;
                let place = self.describe(self.node_places[owner]);
                let cause =
                    format!("the GUID {} is already that of \"{name}\" ({place})", node.guid);
                return Err(self.error(Duplicate, self.node_places[index], &cause));
            }
        }
        Ok(())
    }

    /// A file that is cut before its first cable has no far end that could be missed. What shows
    /// the cut is that it lacks the node on which `ibnetdiscover` ran.
    fn check_origin_was_reached(&self) -> Result<(), InputError> {
        let last = self.nodes.len() - 1;
        let has_no_cables = self.first_cables[last] == self.cables.len();
        let lacks_origin =
            self.origin.is_some_and(|(guid, _)| self.nodes.iter().all(|node| node.guid != guid));
        if self.is_from_ibnetdiscover() && has_no_cables && lacks_origin {
            let cause = "the file is cut short: this node has no ports";
            return Err(self.error(CutShort, self.node_places[last], cause));
        }
        Ok(())
    }

    fn origin_port(&self) -> Option<End> {
        let (node_guid, port_guid) = self.origin?;
        let node = self.nodes.iter().position(|node| node.guid == node_guid)?;
        let addresses = &self.nodes[node].addresses;
        let named = addresses.iter().find(|address| address.guid == port_guid);
        Some(End { node, port: named.or(addresses.first())?.port })
    }

    pub fn into_topology(mut self, links: Vec<LinkSpec>) -> Result<Topology, InputError> {
        if self.nodes.is_empty() {
            let cause = format!("there is no node in it; {WHAT_TO_GIVE}");
            return Err(InputError::new(UnknownFormat, cause).in_file(&self.files[0]));
        }
        self.check_guids()?;
        self.check_origin_was_reached()?;
        if self.warnings_left_out > 0 {
            let more =
                format!("{}: {} more warnings", self.files[0].display(), self.warnings_left_out);
            self.warnings.push(printable(&more).into());
        }
        let origin = self.origin_port();
        Ok(Topology {
            nodes: self.nodes,
            links,
            origin,
            warnings: self.warnings,
            ..Topology::empty()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{IBNETDISCOVER, read, refusal};
    use super::*;

    /// The kind and line of the error for these lines, which `;` separates and `'` quotes in.
    fn error_in(lines: &str) -> (InputErrorKind, usize) {
        let error = refusal(&lines.replace(';', "\n").replace('\'', "\""));
        (error.kind(), error.line().unwrap())
    }

    #[test]
    fn the_two_lines_of_a_cable_make_one_link() {
        assert_eq!(read(IBNETDISCOVER).links.len(), 2);
    }

    #[test]
    fn the_origin_is_the_port_with_the_guid_in_the_heading() {
        assert_eq!(read(IBNETDISCOVER).origin, Some(End { node: 2, port: 2 }));
    }

    #[test]
    fn an_id_means_the_same_in_capitals() {
        let text = IBNETDISCOVER.replacen("H-00000000000000a0", "H-00000000000000A0", 1);
        assert_eq!(read(&text), read(IBNETDISCOVER));
    }

    #[test]
    fn ends_that_differ_in_rate_get_the_lower_one_and_a_warning() {
        let topology = read(&IBNETDISCOVER.replacen("4xEDR", "1xNDR", 1));
        assert_eq!(topology.links[1].rate.to_string(), "1xEDR");
        assert!(topology.warnings()[0].starts_with("topology:7: the ends of this cable differ"));
    }

    #[test]
    fn a_peer_must_be_defined() {
        assert_eq!(error_in("Hca 1 'a';[1] 'b'[1]"), (NoSuchNode, 2));
    }

    #[test]
    fn a_peer_must_have_the_port() {
        assert_eq!(error_in("Hca 1 'a';[1] 'b'[2];Hca 1 'b'"), (NoSuchPort, 2));
    }

    #[test]
    fn both_ends_must_have_the_cable() {
        assert_eq!(error_in("Hca 1 'a';[1] 'b'[1];Hca 1 'b'"), (Cabling, 2));
    }

    #[test]
    fn a_port_has_one_cable() {
        assert_eq!(error_in("Hca 1 'a';[1] 'b'[1];[1] 'c'[1]"), (Cabling, 3));
    }

    #[test]
    fn a_port_with_an_alias_has_one_cable() {
        assert_eq!(error_in("Hca 1 'a';@[1] 'x';Hca 2 'b';[1] '@x';[2] '@x'"), (Cabling, 5));
    }

    #[test]
    fn a_port_is_not_cabled_to_itself() {
        assert_eq!(error_in("Hca 1 'a';[1] 'a'[1]"), (Cabling, 2));
    }

    #[test]
    fn an_id_is_defined_once() {
        assert_eq!(error_in("Hca 1 'a';Hca 1 'a'"), (Duplicate, 2));
    }

    #[test]
    fn a_guid_belongs_to_one_node() {
        assert_eq!(error_in("caguid=5;Hca 1 'a';caguid=5;Hca 1 'b'"), (Duplicate, 4));
    }

    #[test]
    fn text_without_a_node_is_in_no_known_format() {
        assert_eq!(refusal("hello").kind(), UnknownFormat);
    }

    #[test]
    fn warnings_past_the_twentieth_are_counted() {
        let topology = read(&format!("Hca 1 \"a\"\n{}", "do Quit\n".repeat(23)));
        assert_eq!(topology.warnings()[WARNINGS_SHOWN..], ["topology: 3 more warnings"]);
    }
}
