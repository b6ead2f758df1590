//! Omni-Path's topology XML, as `opareport -o topology` and `opaxlattopology` write it.

use std::collections::HashMap;

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Description, Guid, Lid, printable};
use roxmltree::{Document, Node};

use super::omni_path::{PORT_BITS, RATE};
use super::{
    End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, PortAddress, Topology, TopologyError,
    too_large,
};

/// The XML seldom says how many ports a switch has. This is how many the switch chip has.
const SWITCH_PORTS: u8 = 48;
/// Real files nest six deep. The parser recurses, so it is not given more than this.
const MAX_DEPTH: usize = 64;

/// Where the XML starts, if the text is XML. A tool's progress lines may come before it.
pub(super) fn start(text: &str) -> Option<usize> {
    let is_opening = |at: &usize| {
        ["<?xml", "<Report", "<Topology"].iter().any(|tag| text[*at..].starts_with(tag))
    };
    text.match_indices('<')
        .map(|(at, _)| at)
        .find(is_opening)
        .filter(|&at| text[..at].rsplit('\n').next().is_some_and(|before| before.trim().is_empty()))
}

type Element<'a> = Node<'a, 'a>;

fn children<'a>(parent: Element<'a>, name: &'static str) -> impl Iterator<Item = Element<'a>> {
    parent.children().filter(move |child| child.tag_name().name().eq_ignore_ascii_case(name))
}

fn field<'a>(parent: Element<'a>, name: &'static str) -> Option<&'a str> {
    children(parent, name).next()?.text().map(str::trim).filter(|text| !text.is_empty())
}

struct Reading<'a> {
    source: &'a str,
    lines_before: usize,
    topology: Topology,
    by_guid: HashMap<Guid, usize>,
    /// `None` for a description that several nodes have.
    by_description: HashMap<&'a str, Option<usize>>,
}

pub(super) fn read(source: &str, text: &str, start: usize) -> Result<Topology, TopologyError> {
    // A shell's prompt may follow it, too.
    let end =
        ["</Report>", "</Topology>"].iter().find_map(|tag| Some(text.rfind(tag)? + tag.len()));
    let (xml, lines_before) = (
        &text[start..end.filter(|&end| end > start).unwrap_or(text.len())],
        text[..start].matches('\n').count(),
    );
    if depth(xml) > MAX_DEPTH {
        return Err(TopologyError(format!(
            "{source}: its elements nest more than {MAX_DEPTH} deep"
        )));
    }
    let document = Document::parse(xml).map_err(|error| {
        let line = if end.is_some() {
            error.pos().row as usize + lines_before
        } else {
            text.lines().count()
        };
        let cause = if end.is_some() {
            printable(&error.to_string()).into_owned()
        } else {
            "the file is cut short".into()
        };
        TopologyError(format!("{source}:{line}: {cause}"))
    })?;
    let reading = Reading {
        source,
        lines_before,
        topology: Topology::default(),
        by_guid: HashMap::new(),
        by_description: HashMap::new(),
    };
    reading.read(document.root_element())
}

/// At least as much as the elements nest.
fn depth(xml: &str) -> usize {
    let steps = xml.split('<').skip(1).scan(0, |depth: &mut usize, tag| {
        let is_empty = tag
            .split_once('>')
            .is_some_and(|(inside, _)| inside.ends_with('/') && !inside.contains(['"', '\'']));
        *depth = match tag.as_bytes().first() {
            Some(b'/') => depth.saturating_sub(1),
            Some(b'?' | b'!') => *depth,
            _ => *depth + usize::from(!is_empty),
        };
        Some(*depth)
    });
    steps.max().unwrap_or(0)
}

impl<'a> Reading<'a> {
    fn error(&self, element: Element<'_>, cause: &str) -> TopologyError {
        let line =
            element.document().text_pos_at(element.range().start).row as usize + self.lines_before;
        TopologyError(format!("{}:{line}: {}", self.source, printable(cause)))
    }

    fn number<T: TryFrom<u64>>(
        &self,
        parent: Element<'a>,
        name: &'static str,
    ) -> Result<Option<T>, TopologyError> {
        let parse = madlab_mad::wire::parse_number;
        field(parent, name)
            .map(|text| {
                parse(text).ok_or_else(|| self.error(parent, &format!("{text:?} is not a {name}")))
            })
            .transpose()
    }

    fn guid(&self, element: Element<'a>) -> Result<Option<Guid>, TopologyError> {
        let of_port = self.number::<u64>(element, "PortGUID")?.map(|guid| guid & !PORT_BITS);
        Ok(self.number(element, "NodeGUID")?.or(of_port).filter(|&guid| guid != 0).map(Guid))
    }

    fn read(mut self, root: Element<'a>) -> Result<Topology, TopologyError> {
        let links: Vec<_> =
            children(root, "LinkSummary").flat_map(|summary| children(summary, "Link")).collect();
        // The GUIDs of the cables come first, so that a description can stand for one.
        for port in links.iter().flat_map(|&link| children(link, "Port")) {
            if let Some(guid) = self.guid(port)?.filter(|guid| !self.by_guid.contains_key(guid)) {
                self.add(port, Some(guid), kind(port))?;
            }
        }
        let groups = [("FIs", NodeType::CA), ("Switches", NodeType::SWITCH)];
        let mut listed = Vec::new();
        for (group, kind) in groups {
            let nodes = children(root, "Nodes")
                .flat_map(|nodes| children(nodes, group))
                .flat_map(|group| children(group, "Node"));
            for node in nodes {
                listed.push((node, self.guid(node)?, kind));
            }
        }
        let confirmed: std::collections::HashSet<Guid> =
            listed.iter().filter_map(|&(_, guid, _)| guid).collect();
        let mut contradicted = 0;
        for (element, guid, kind) in listed {
            let namesake =
                field(element, "NodeDesc").and_then(|name| *self.by_description.get(name)?);
            let namesake = namesake.filter(|&node| {
                guid.is_none() || !confirmed.contains(&self.topology.nodes[node].guid)
            });
            let index = match (guid.and_then(|guid| self.by_guid.get(&guid)), namesake) {
                (Some(&index), _) => index,
                (None, Some(index)) => {
                    contradicted += usize::from(guid.is_some());
                    index
                }
                (None, None) => self.add(element, guid, Some(kind))?,
            };
            self.describe(index, element, kind)?;
        }
        if contradicted > 0 {
            self.topology.warnings.push(format!("{}: {contradicted} nodes have one GUID in <Nodes> and another in the links, which is used", self.source));
        }
        self.cable(&links)?;
        if self.topology.nodes.is_empty() {
            return Err(self.error(
                root,
                "there is no node in it; give the output of `opareport -o topology`",
            ));
        }
        let rates: Vec<Rate> = self.topology.links.iter().map(|link| link.rate).collect();
        let mut topology = self.topology.into_omni_path()?;
        topology.links.iter_mut().zip(rates).for_each(|(link, rate)| link.rate = rate);
        topology.finish(self.source)
    }

    fn add(
        &mut self,
        element: Element<'a>,
        guid: Option<Guid>,
        kind: Option<NodeType>,
    ) -> Result<usize, TopologyError> {
        let (index, description) = (self.topology.nodes.len(), field(element, "NodeDesc"));
        if index == MAX_END_PORTS {
            return Err(too_large(self.source));
        }
        let id = description.map(Into::into).or(guid.map(|guid| guid.to_string()));
        let id: String = id.ok_or_else(|| {
            self.error(element, "this names no node: it has neither a NodeGUID nor a NodeDesc")
        })?;
        self.by_guid.extend(guid.map(|guid| (guid, index)));
        if let Some(description) = description {
            self.by_description
                .entry(description)
                .and_modify(|only| *only = None)
                .or_insert(Some(index));
        }
        let kind = kind.unwrap_or(NodeType::CA);
        self.topology.nodes.push(NodeSpec {
            description: Description::new(&id),
            // A description need not be unique, and an id has to be.
            id: guid.map_or(id, |guid| {
                format!("{}-{:016x}", if kind == NodeType::SWITCH { 'S' } else { 'H' }, guid.0)
            }),
            kind,
            ports: if kind == NodeType::SWITCH { SWITCH_PORTS } else { 1 },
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

    /// Takes in what the list of nodes says of one.
    fn describe(
        &mut self,
        index: usize,
        element: Element<'a>,
        kind: NodeType,
    ) -> Result<(), TopologyError> {
        let mut addresses = Vec::new();
        for port in children(element, "Port") {
            let lid = self
                .number::<u32>(port, "LID")?
                .and_then(|lid| lid.try_into().ok())
                .map(Lid)
                .filter(|lid| lid.is_unicast());
            let number = self.number(port, "PortNum")?.unwrap_or(0);
            addresses.extend(lid.map(|lid| PortAddress { port: number, guid: None, lid, lmc: 0 }));
        }
        let (ports, system_guid) =
            (self.number::<u8>(element, "NumPorts")?, self.number(element, "SystemImageGUID")?);
        let node = &mut self.topology.nodes[index];
        let usual = if kind == NodeType::SWITCH { SWITCH_PORTS } else { 1 };
        (node.kind, node.ports, node.addresses) =
            (kind, ports.unwrap_or(usual).clamp(1, MAX_PORTS), addresses.into());
        node.system_guid = system_guid.map_or(node.system_guid, Guid);
        if let Some(name) = field(element, "NodeDesc") {
            node.description = Description::new(name);
            self.by_description.entry(name).or_insert(Some(index));
        }
        Ok(())
    }

    fn end(&mut self, port: Element<'a>) -> Result<End, TopologyError> {
        let name = field(port, "NodeDesc").unwrap_or_default();
        let node = match (
            self.guid(port)?.and_then(|guid| self.by_guid.get(&guid)),
            self.by_description.get(name),
        ) {
            (Some(&node), _) | (None, Some(&Some(node))) => node,
            (None, Some(None)) => {
                return Err(self.error(
                    port,
                    &format!("several nodes are called \"{name}\", so this port needs a NodeGUID"),
                ));
            }
            (None, None) => self.add(port, None, kind(port))?,
        };
        let number =
            self.number(port, "PortNum")?.or((!self.topology.nodes[node].is_switch()).then_some(1));
        let number = number.filter(|number| (1..=MAX_PORTS).contains(number));
        let number = number.ok_or_else(|| {
            self.error(port, &format!("this port needs a PortNum from 1 to {MAX_PORTS}"))
        })?;
        self.topology.nodes[node].ports = self.topology.nodes[node].ports.max(number);
        Ok(End { node, port: number })
    }

    fn cable(&mut self, links: &[Element<'a>]) -> Result<(), TopologyError> {
        let mut peers: HashMap<End, End> = HashMap::new();
        for &link in links {
            let ends: Vec<End> =
                children(link, "Port").map(|port| self.end(port)).collect::<Result<_, _>>()?;
            let ends: [End; 2] = ends
                .try_into()
                .ok()
                .filter(|[near, far]: &[End; 2]| near != far)
                .ok_or_else(|| self.error(link, "a link has two different ports"))?;
            if peers.get(&ends[0]) == Some(&ends[1]) {
                continue;
            }
            if let Some((end, peer)) = ends.iter().find_map(|end| Some((end, peers.get(end)?))) {
                let [own, other] = [end, peer].map(|end| self.topology.nodes[end.node].description);
                return Err(self.error(
                    link,
                    &format!(
                        "port {} of \"{own}\" is already cabled to \"{other}\"[{}]",
                        end.port, peer.port
                    ),
                ));
            }
            peers.extend([(ends[0], ends[1]), (ends[1], ends[0])]);
            let gigabits = field(link, "Rate")
                .and_then(|rate| rate.trim_end_matches(char::is_alphabetic).parse::<f32>().ok());
            let lanes = gigabits.map_or(RATE.lanes, |gigabits| {
                ((gigabits / 25.0).round() as u8).clamp(1, RATE.lanes)
            });
            self.topology.links.push(LinkSpec { ends, rate: Rate { lanes, speed: Speed::Edr } });
        }
        Ok(())
    }
}

fn kind(port: Element<'_>) -> Option<NodeType> {
    let is_switch = field(port, "NodeType").map(|name| name.to_ascii_uppercase().starts_with("SW"));
    is_switch
        .or(field(port, "NodeType_Int").map(|code| code == "2"))
        .map(|switch| if switch { NodeType::SWITCH } else { NodeType::CA })
}
