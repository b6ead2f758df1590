//! Omni-Path's topology XML, as `opareport -o topology` and `opaxlattopology` write it.
//!
//! It has a list of links and a list of nodes. Either may name a node by its GUID, by its
//! description, or by both. A snapshot is parsed here too, and has a reader of its own.

use std::collections::{HashMap, HashSet};

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Description, Guid, Lid, parse_number, printable};
use roxmltree::{Document, Node};

use super::dumps::snapshot;
use super::omni_path::{PORT_BITS, RATE};
use super::source::{Source, not_utf8};
use super::subnets::too_many_end_ports;
use super::{End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, PortAddress, Topology, id_of};
use crate::InputErrorKind::{Ambiguous, Cabling, CutShort, Limit, Syntax, UnknownFormat};
use crate::{InputError, InputErrorKind};

/// The XML seldom says how many ports a switch has. This is how many the switch chip has.
const SWITCH_PORTS: u8 = 48;
/// Real files nest six deep. The parser recurses, so it is not given more than this.
const MAX_DEPTH: usize = 64;
const LANE_GIGABITS: f32 = 25.0;

pub(crate) type Element<'a> = Node<'a, 'a>;

/// Where the XML starts, if the text is XML. A tool's progress lines may come before it.
pub(crate) fn start(text: &str) -> Option<usize> {
    let is_opening = |at: &usize| {
        ["<?xml", "<Report", "<Topology", "<Snapshot"]
            .iter()
            .any(|tag| text[*at..].starts_with(tag))
    };
    let start = text.match_indices('<').map(|(at, _)| at).find(is_opening)?;
    let before_in_line = text[..start].rsplit('\n').next().unwrap_or_default();
    before_in_line.trim().is_empty().then_some(start)
}

/// Parses the XML that is in the source from `start` on. Gives the number of lines before it too.
pub(crate) fn parse<'a>(
    source: &'a Source<'_>,
    start: usize,
) -> Result<(Document<'a>, usize), InputError> {
    let (before, xml) = source.text.split_at(start);
    let lines_before = before.matches('\n').count();
    // A shell's prompt may follow it, too.
    let end = ["</Report>", "</Topology>", "</Snapshot>"]
        .iter()
        .find_map(|tag| Some(xml.rfind(tag)? + tag.len()));
    let xml = &xml[..end.unwrap_or(xml.len())];
    if depth(xml) > MAX_DEPTH {
        let cause = format!("its elements nest more than {MAX_DEPTH} deep");
        return Err(InputError::new(Limit, cause).in_file(source.name));
    }
    let document = Document::parse(xml).map_err(|error| match end {
        Some(_) => InputError::new(Syntax, error.to_string())
            .at(source.name, lines_before + error.pos().row as usize),
        None => InputError::new(CutShort, "the file is cut short")
            .at(source.name, source.text.lines().count()),
    })?;
    Ok((document, lines_before))
}

/// Reads the topology in that XML.
pub(super) fn read(source: &Source<'_>, start: usize) -> Result<Topology, InputError> {
    let (document, lines_before) = parse(source, start)?;
    if document.root_element().has_tag_name("Snapshot") {
        return snapshot::read(source, lines_before, document.root_element());
    }
    let reader = Reader {
        source,
        lines_before,
        topology: Topology::empty(),
        by_guid: HashMap::new(),
        by_description: HashMap::new(),
        changed_descriptions: HashMap::new(),
    };
    reader.read(document.root_element())
}

/// An upper bound on how deep the elements nest, found without recursion.
fn depth(xml: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for tag in xml.split('<').skip(1) {
        // A `/>` may be inside an attribute's value, so a tag with quotes counts as open.
        let closes_itself = tag
            .split_once('>')
            .is_some_and(|(inside, _)| inside.ends_with('/') && !inside.contains(['"', '\'']));
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !closes_itself && !tag.starts_with(['?', '!']) {
            depth += 1;
        }
        deepest = deepest.max(depth);
    }
    deepest
}

pub(crate) fn children<'a>(
    parent: Element<'a>,
    name: &'static str,
) -> impl Iterator<Item = Element<'a>> {
    parent.children().filter(move |child| child.tag_name().name().eq_ignore_ascii_case(name))
}

pub(super) fn field<'a>(parent: Element<'a>, name: &'static str) -> Option<&'a str> {
    children(parent, name).next()?.text().map(str::trim).filter(|text| !text.is_empty())
}

/// The kind of node that a link's port is on.
fn kind_of(port: Element<'_>) -> NodeType {
    let is_switch = match field(port, "NodeType") {
        Some(name) => name.to_ascii_uppercase().starts_with("SW"),
        None => field(port, "NodeType_Int") == Some("2"),
    };
    if is_switch { NodeType::SWITCH } else { NodeType::CA }
}

fn usual_port_count(kind: NodeType) -> u8 {
    if kind == NodeType::SWITCH { SWITCH_PORTS } else { 1 }
}

/// A link's `Rate`, such as `100g`, gives its width.
fn rate_of(link: Element<'_>) -> Rate {
    let digits = field(link, "Rate").map(|rate| rate.trim_end_matches(char::is_alphabetic));
    let Some(gigabits) = digits.and_then(|digits| digits.parse::<f32>().ok()) else { return RATE };
    Rate { lanes: ((gigabits / LANE_GIGABITS).round() as u8).clamp(1, RATE.lanes), ..RATE }
}

/// The nodes that have a description.
#[derive(Clone, Copy)]
enum Namesakes {
    One(usize),
    Several,
}

struct Reader<'a> {
    source: &'a Source<'a>,
    lines_before: usize,
    topology: Topology,
    by_guid: HashMap<Guid, usize>,
    by_description: HashMap<&'a str, Namesakes>,
    /// The nodes whose description could not be kept as it was, with the element that has it.
    changed_descriptions: HashMap<usize, Element<'a>>,
}

impl<'a> Reader<'a> {
    fn read(mut self, root: Element<'a>) -> Result<Topology, InputError> {
        let links: Vec<_> =
            children(root, "LinkSummary").flat_map(|summary| children(summary, "Link")).collect();
        // The GUIDs in the links come first, so that a description can stand for one.
        for port in links.iter().flat_map(|&link| children(link, "Port")) {
            if let Some(guid) = self.guid(port)?.filter(|guid| !self.by_guid.contains_key(guid)) {
                self.add_node(port, Some(guid), kind_of(port))?;
            }
        }
        self.read_node_list(root)?;
        self.read_links(&links)?;
        if self.topology.nodes.is_empty() {
            let cause = "there is no node in it; give the output of `opareport -o topology`";
            return Err(self.error(UnknownFormat, root, cause));
        }
        let source = self.source;
        self.warn_of_descriptions(|text| source.was_changed(text), not_utf8);
        self.warn_of_descriptions(
            |text| source.description(text).len() > Description::BYTES,
            |count| {
                format!("descriptions are cut to the 64 bytes that a node holds ({count} in all)")
            },
        );
        self.topology.use_omni_path_nodes()?;
        Ok(self.topology)
    }

    fn line_of(&self, element: Element<'_>) -> usize {
        self.lines_before + element.document().text_pos_at(element.range().start).row as usize
    }

    fn error(&self, kind: InputErrorKind, element: Element<'_>, cause: &str) -> InputError {
        InputError::new(kind, cause).at(self.source.name, self.line_of(element))
    }

    /// Gives one warning, at the first of the descriptions that `is_odd` holds for.
    fn warn_of_descriptions(&mut self, is_odd: impl Fn(&str) -> bool, cause: fn(usize) -> String) {
        let elements = self.changed_descriptions.values().copied();
        let odd = elements.filter(|&element| field(element, "NodeDesc").is_some_and(&is_odd));
        let odd: Vec<Element<'_>> = odd.collect();
        if let Some(&first) = odd.iter().min_by_key(|element| element.range().start) {
            let (file, line) = (self.source.name.display(), self.line_of(first));
            let warning = format!("{file}:{line}: {}", cause(odd.len()));
            self.topology.warnings.push(printable(&warning).into());
        }
    }

    fn number<T: TryFrom<u64>>(
        &self,
        parent: Element<'a>,
        name: &'static str,
    ) -> Result<Option<T>, InputError> {
        let Some(text) = field(parent, name) else { return Ok(None) };
        match parse_number(text) {
            Some(number) => Ok(Some(number)),
            None => Err(self.error(Syntax, parent, &format!("{text:?} is not a {name}"))),
        }
    }

    /// The GUID of the node that an element is about.
    fn guid(&self, element: Element<'a>) -> Result<Option<Guid>, InputError> {
        let from_port = self.number::<u64>(element, "PortGUID")?.map(|guid| guid & !PORT_BITS);
        Ok(self.number(element, "NodeGUID")?.or(from_port).filter(|&guid| guid != 0).map(Guid))
    }

    fn add_node(
        &mut self,
        element: Element<'a>,
        guid: Option<Guid>,
        kind: NodeType,
    ) -> Result<usize, InputError> {
        let (index, description) = (self.topology.nodes.len(), field(element, "NodeDesc"));
        if index == MAX_END_PORTS {
            return Err(too_many_end_ports().in_file(self.source.name));
        }
        let Some(name) = description.map(String::from).or(guid.map(|guid| guid.to_string())) else {
            let cause = "this names no node: it has neither a NodeGUID nor a NodeDesc";
            return Err(self.error(Syntax, element, cause));
        };
        if let Some(guid) = guid {
            self.by_guid.insert(guid, index);
        }
        if let Some(description) = description {
            self.by_description
                .entry(description)
                .and_modify(|namesakes| *namesakes = Namesakes::Several)
                .or_insert(Namesakes::One(index));
        }
        let description = self.description(index, element, &name);
        self.topology.nodes.push(NodeSpec {
            description,
            // A description need not be unique, and an id has to be.
            id: guid.map_or(name, |guid| id_of(kind, guid)),
            kind,
            ports: usual_port_count(kind),
            guid: guid.unwrap_or_default(),
            system_guid: guid.unwrap_or_default(),
            vendor: 0,
            device: 0,
            enhanced_port0: true,
            addresses: Default::default(),
            profile: None,
        });
        Ok(index)
    }

    /// The description that a node gets, noted for a warning if it is not the file's.
    fn description(&mut self, node: usize, element: Element<'a>, text: &str) -> Description {
        if text.len() > Description::BYTES || self.source.was_changed(text) {
            self.changed_descriptions.insert(node, element);
        }
        Description::new(&self.source.description(text))
    }

    fn read_node_list(&mut self, root: Element<'a>) -> Result<(), InputError> {
        let mut listed = Vec::new();
        for (group, kind) in [("FIs", NodeType::CA), ("Switches", NodeType::SWITCH)] {
            let groups = children(root, "Nodes").flat_map(|nodes| children(nodes, group));
            for element in groups.flat_map(|group| children(group, "Node")) {
                listed.push((element, self.guid(element)?, kind));
            }
        }
        let listed_guids: HashSet<Guid> = listed.iter().filter_map(|&(_, guid, _)| guid).collect();
        let mut with_two_guids = 0;
        for (element, guid, kind) in listed {
            let same_guid = guid.and_then(|guid| self.by_guid.get(&guid));
            let namesakes =
                field(element, "NodeDesc").and_then(|name| self.by_description.get(name));
            let index = match (same_guid, namesakes) {
                (Some(&index), _) => index,
                (None, Some(&Namesakes::One(index))) if guid.is_none() => index,
                // A namesake that the list has under its own GUID is another node.
                (None, Some(&Namesakes::One(index)))
                    if !listed_guids.contains(&self.topology.nodes[index].guid) =>
                {
                    with_two_guids += 1;
                    index
                }
                (None, _) => self.add_node(element, guid, kind)?,
            };
            self.update_node(index, element, kind)?;
        }
        if with_two_guids > 0 {
            let warning = format!(
                "{}: {with_two_guids} nodes have one GUID in <Nodes> and another in the links, \
                 which is used",
                self.source.name.display()
            );
            self.topology.warnings.push(printable(&warning).into());
        }
        Ok(())
    }

    /// Takes in what the list of nodes says of one.
    fn update_node(
        &mut self,
        index: usize,
        element: Element<'a>,
        kind: NodeType,
    ) -> Result<(), InputError> {
        let mut addresses = Vec::new();
        for port in children(element, "Port") {
            let lid = self.number::<u32>(port, "LID")?.and_then(|lid| lid.try_into().ok()).map(Lid);
            let number = self.number(port, "PortNum")?.unwrap_or(0);
            if let Some(lid) = lid.filter(|lid| lid.is_unicast()) {
                addresses.push(PortAddress { port: number, guid: None, lid, lmc: 0 });
            }
        }
        let ports = self.number(element, "NumPorts")?.unwrap_or(usual_port_count(kind));
        let system_guid = self.number(element, "SystemImageGUID")?;
        if let Some(name) = field(element, "NodeDesc") {
            self.topology.nodes[index].description = self.description(index, element, name);
            self.by_description.entry(name).or_insert(Namesakes::One(index));
        }
        let node = &mut self.topology.nodes[index];
        node.kind = kind;
        node.ports = ports.clamp(1, MAX_PORTS);
        node.addresses = addresses.into();
        node.system_guid = system_guid.map_or(node.system_guid, Guid);
        Ok(())
    }

    fn read_links(&mut self, links: &[Element<'a>]) -> Result<(), InputError> {
        let mut peers: HashMap<End, End> = HashMap::new();
        for &link in links {
            let ends: Vec<End> =
                children(link, "Port").map(|port| self.end(port)).collect::<Result<_, _>>()?;
            let ends = match ends[..] {
                [near, far] if near != far => [near, far],
                _ => return Err(self.error(Cabling, link, "a link has two different ports")),
            };
            let is_repeated = peers.get(&ends[0]) == Some(&ends[1]);
            if is_repeated {
                continue;
            }
            if let Some((end, peer)) = ends.iter().find_map(|end| Some((end, peers.get(end)?))) {
                let [own, other] = [end, peer].map(|end| self.topology.nodes[end.node].description);
                let cause = format!(
                    "port {} of \"{own}\" is already cabled to \"{other}\"[{}]",
                    end.port, peer.port
                );
                return Err(self.error(Cabling, link, &cause));
            }
            peers.extend([(ends[0], ends[1]), (ends[1], ends[0])]);
            self.topology.links.push(LinkSpec { ends, rate: rate_of(link) });
        }
        Ok(())
    }

    /// The port that a link's `Port` names. Its node is added if it is new.
    fn end(&mut self, port: Element<'a>) -> Result<End, InputError> {
        let name = field(port, "NodeDesc").unwrap_or_default();
        let same_guid = self.guid(port)?.and_then(|guid| self.by_guid.get(&guid));
        let index = match (same_guid, self.by_description.get(name)) {
            (Some(&index), _) | (None, Some(&Namesakes::One(index))) => index,
            (None, Some(Namesakes::Several)) => {
                let cause =
                    format!("several nodes are called \"{name}\", so this port needs a NodeGUID");
                return Err(self.error(Ambiguous, port, &cause));
            }
            (None, None) => self.add_node(port, None, kind_of(port))?,
        };
        let of_host = (!self.topology.nodes[index].is_switch()).then_some(1);
        let Some(number @ 1..=MAX_PORTS) = self.number(port, "PortNum")?.or(of_host) else {
            let cause = format!("this port needs a PortNum from 1 to {MAX_PORTS}");
            return Err(self.error(Syntax, port, &cause));
        };
        let node = &mut self.topology.nodes[index];
        node.ports = node.ports.max(number);
        Ok(End { node: index, port: number })
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{read, refusal};
    use super::*;

    const HOST: &str = "<Port><NodeGUID>0x10</NodeGUID><NodeDesc>host</NodeDesc></Port>";
    const SWITCH: &str =
        "<Port><NodeType>SW</NodeType><NodeDesc>edge</NodeDesc><PortNum>7</PortNum></Port>";

    /// A report with a link on each line, from line 2, and a list of hosts.
    fn report(links: &[&[&str]], hosts: &str) -> String {
        let links: String =
            links.iter().map(|link| format!("\n<Link>{}</Link>", link.concat())).collect();
        format!(
            "<Report><LinkSummary>{links}</LinkSummary><Nodes><FIs>{hosts}</FIs></Nodes></Report>"
        )
    }

    #[test]
    fn a_switch_has_48_ports_and_a_host_1() {
        let nodes = read(&report(&[&[HOST, SWITCH]], "")).nodes;
        assert_eq!([nodes[0].ports, nodes[1].ports], [1, 48]);
    }

    #[test]
    fn a_links_rate_gives_its_width() {
        assert_eq!(
            read(&report(&[&["<Rate>50g</Rate>", HOST, SWITCH]], "")).links[0].rate.lanes,
            2
        );
    }

    #[test]
    fn a_link_that_is_listed_twice_counts_once() {
        assert_eq!(read(&report(&[&[HOST, SWITCH], &[SWITCH, HOST]], "")).links.len(), 1);
    }

    #[test]
    fn a_port_has_one_link() {
        let error = refusal(&report(&[&[HOST, SWITCH], &[HOST, &SWITCH.replace('7', "8")]], ""));
        assert_eq!((error.kind(), error.line()), (Cabling, Some(3)));
    }

    #[test]
    fn a_description_stands_for_the_guid_in_a_link() {
        let topology = read(&report(&[&[HOST, SWITCH]], "<Node><NodeDesc>host</NodeDesc></Node>"));
        assert_eq!((topology.nodes.len(), topology.warnings().len()), (2, 0));
    }

    #[test]
    fn the_guid_in_a_link_wins_over_the_one_in_the_list() {
        let listed = "<Node><NodeGUID>0x20</NodeGUID><NodeDesc>host</NodeDesc></Node>";
        let topology = read(&report(&[&[HOST, SWITCH]], listed));
        assert_eq!(topology.nodes[0].guid, Guid(0x10));
        assert!(topology.warnings()[0].contains("one GUID in <Nodes> and another"));
    }

    #[test]
    fn a_description_that_two_nodes_have_names_neither() {
        let by_name = "<Port><NodeDesc>host</NodeDesc></Port>";
        let text = report(&[&[HOST, &HOST.replace("0x10", "0x20")], &[by_name, SWITCH]], "");
        assert_eq!(refusal(&text).kind(), Ambiguous);
    }

    #[test]
    fn a_long_description_is_cut_with_a_warning() {
        let topology = read(&report(&[&[&HOST.replace("host", &"x".repeat(65)), SWITCH]], ""));
        assert!(topology.warnings()[0].starts_with("topology:2: descriptions are cut"));
    }

    #[test]
    fn lines_before_the_xml_count_in_an_errors_line() {
        let text = format!("Getting records...\n{}", report(&[&[HOST]], ""));
        assert_eq!(refusal(&text).line(), Some(3));
    }

    #[test]
    fn deep_nesting_is_refused_before_it_is_parsed() {
        assert_eq!(refusal(&"<Report>".repeat(100_000)).kind(), Limit);
    }
}
