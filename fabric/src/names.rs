//! Finding nodes and ports by what people call them.

use std::sync::OnceLock;

use madlab_mad::wire::{Description, Guid, Lid, printable};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::InputErrorKind::{Ambiguous, Cabling, InvalidValue, NoSuchNode, NoSuchPort};
use crate::hosts::Hosts;
use crate::pattern::{Pattern, first_word, switch_name};
use crate::{Fabric, InputError, Node, NodeId, PortId};

/// How many candidates an error lists.
const CANDIDATES_SHOWN: usize = 8;
/// Without its `0x`, a number with fewer digits is more likely a mistyped name than a GUID.
const MIN_GUID_DIGITS: usize = 12;

/// A node, and one of its ports if the name says which.
pub type Named = (NodeId, Option<PortId>);

/// Which of a node's names a word is. Where a word names several nodes, the earlier kind wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum NameKind {
    Mapped,
    Id,
    Description,
    FirstWord,
    SwitchName,
}

/// The index of a fabric's names, which is built when a name is first looked up. It follows from
/// the nodes, so it does not count when two fabrics are compared.
#[derive(Clone, Debug, Default)]
pub(crate) struct NameCache {
    nodes: OnceLock<Names>,
    pub hosts: OnceLock<Hosts>,
}

impl NameCache {
    /// Forgets the index, after a name or a GUID has changed.
    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

impl PartialEq for NameCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default)]
struct Names {
    /// The keys are in lower case.
    words: FxHashMap<Box<str>, SmallVec<[(NameKind, NodeId); 1]>>,
    /// A port's GUID names that port, unless it is also the node's.
    guids: FxHashMap<Guid, Named>,
}

impl Names {
    fn new(fabric: &Fabric) -> Self {
        let mut names = Self::default();
        for id in fabric.nodes() {
            let node = &fabric[id];
            let description = node.description.text();
            let mut add = |kind, word: &str| {
                names.words.entry(word.trim().to_lowercase().into()).or_default().push((kind, id));
            };
            if let Some(name) = fabric.mapped_name(id) {
                add(NameKind::Mapped, name);
                add(NameKind::FirstWord, first_word(name));
            }
            add(NameKind::Id, &node.id);
            add(NameKind::Description, &description);
            add(NameKind::FirstWord, first_word(&description));
            if let Some(name) = switch_name(&description) {
                add(NameKind::SwitchName, name);
            }
            for port in node.end_ports() {
                names.guids.entry(fabric[port].guid).or_insert((id, Some(port)));
            }
            names.guids.insert(node.guid, (id, None));
        }
        names
    }
}

/// The LID in a name of the form `lid:2`.
pub fn lid_in_name(name: &str) -> Option<Lid> {
    let (prefix, lid) = name.trim().split_once(':')?;
    lid.trim().parse().ok().filter(|_| prefix.eq_ignore_ascii_case("lid"))
}

impl Fabric {
    /// What `NODE[:PORT]` names. NODE is a description, its first word, the name in a switch's
    /// `MF0;NAME:MODEL/U1`, a GUID, `lid:2`, the id in the topology file, or a pattern that fits
    /// only one node.
    pub fn find(&self, name: &str) -> Result<Named, InputError> {
        match self.find_all(name)?[..] {
            [named] => Ok(named),
            [(node, _), .., (last, _)] if node == last => {
                Err(InputError::new(Ambiguous, format!("\"{name}\" fits several ports; name one")))
            }
            ref several => {
                let mut nodes: Vec<NodeId> = several.iter().map(|&(node, _)| node).collect();
                nodes.dedup();
                Err(self.ambiguous(name, &nodes))
            }
        }
    }

    /// All that `NODE[:PORT]` fits, in the order of the topology: at least one node or port. NODE
    /// and PORT may be patterns with `*` and `?`, which pass over a node that lacks the port.
    pub fn find_all(&self, name: &str) -> Result<Vec<Named>, InputError> {
        // A description may hold colons and wildcards too, so the whole name goes first.
        if let Some(named) = self.find_exact(name)? {
            return Ok(vec![named]);
        }
        let (node, port) = match name.rsplit_once(':') {
            Some((node, port)) if is_port_pattern(port) => (node, Some(port.trim())),
            Some(_) | None => (name, None),
        };
        if let Some(port) = port {
            let nodes = match self.find_exact(node)? {
                Some((node, _)) => vec![node],
                None => self.nodes_fitting(node),
            };
            if !nodes.is_empty() {
                return self.ports_fitting(node, &nodes, port);
            }
        }
        match self.nodes_fitting(name) {
            nodes if nodes.is_empty() => Err(self.unknown(name, node)),
            nodes => Ok(nodes.into_iter().map(|node| (node, None)).collect()),
        }
    }

    /// The end port that a name stands for: a switch's port 0, or a host's named or first cabled
    /// port.
    pub fn find_end_port(&self, name: &str) -> Result<PortId, InputError> {
        let (node, port) = self.find(name)?;
        Ok(self.end_port(port.unwrap_or_else(|| self.usual_port(node))))
    }

    /// The end ports that a name or a pattern fits, each once. A node stands for all of its own.
    /// An external port of a switch is refused.
    pub fn find_end_ports(&self, name: &str) -> Result<Vec<PortId>, InputError> {
        let mut ports = Vec::new();
        for (node, port) in self.find_all(name)? {
            match port {
                Some(port) if self.end_port(port) != port => {
                    let cause = format!(
                        "\"{name}\" names a port of a switch, whose firmware answers for all its ports; leave the port out"
                    );
                    return Err(InputError::new(InvalidValue, cause));
                }
                Some(port) => ports.push(port),
                None => ports.extend(self[node].end_ports()),
            }
        }
        ports.dedup();
        Ok(ports)
    }

    /// The port with a cable socket that a name stands for. A switch's name must say which.
    pub fn find_external_port(&self, name: &str) -> Result<PortId, InputError> {
        self.external_port(self.find(name)?)
    }

    /// The ports whose counters a name or a pattern stands for. A switch's port 0 has some too.
    pub fn find_counting_ports(&self, name: &str) -> Result<Vec<PortId>, InputError> {
        let port_of = |named: Named| named.1.map_or_else(|| self.external_port(named), Ok);
        self.find_all(name)?.into_iter().map(port_of).collect()
    }

    /// The ports that a name or a pattern fits. A node stands for all its external ports.
    pub fn find_ports(&self, name: &str) -> Result<Vec<PortId>, InputError> {
        let mut ports = Vec::new();
        for (node, port) in self.find_all(name)? {
            match port {
                Some(port) => ports.push(port),
                None => ports.extend(self[node].external_ports()),
            }
        }
        Ok(ports)
    }

    /// One end of each cable at those ports, of which there is at least one.
    pub fn find_cables(&self, name: &str) -> Result<Vec<PortId>, InputError> {
        let mut ends = self.find_ports(name)?;
        let mut far_ends = FxHashSet::default();
        ends.retain(|&port| {
            self[port]
                .cabled_to()
                .is_some_and(|peer| !far_ends.contains(&port) && far_ends.insert(peer))
        });
        if !ends.is_empty() {
            return Ok(ends);
        }
        let cause = match self.find(name) {
            Ok((_, Some(port))) => format!("{} has no cable", self.label(port)),
            Ok((node, None)) => format!("{} has no cable", self[node].description),
            Err(_) => format!("nothing that \"{name}\" fits has a cable"),
        };
        Err(InputError::new(Cabling, cause))
    }

    fn external_port(&self, (node, port): Named) -> Result<PortId, InputError> {
        let port = port.unwrap_or_else(|| self.usual_port(node));
        if self[port].number == 0 {
            let Node { description, port_count, .. } = self[node];
            let cause = format!(
                "\"{description}\" is a switch: name one of its ports 1 to {port_count}, as in NODE:1, or all as NODE:*"
            );
            return Err(InputError::new(Ambiguous, cause));
        }
        Ok(port)
    }

    /// A node's first cabled end port, or else its first.
    pub fn usual_port(&self, node: NodeId) -> PortId {
        let cabled = self[node].end_ports().find(|&port| self[port].cable.is_some());
        cabled.or(self[node].end_ports().next()).unwrap_or(self[node].first_port)
    }

    /// A port's name as it is safe to print.
    pub fn label(&self, port: PortId) -> String {
        match self.mapped_name(self[port].node) {
            Some(name) => format!("{}:{}", printable(name), self[port].number),
            None => format!("{}:{}", self.node_of(port).description, self[port].number),
        }
    }

    /// The same, unless another node has that name too. Then it is `GUID:PORT`.
    pub fn unique_label(&self, port: PortId) -> String {
        let (node, names) = (self[port].node, self.names.nodes.get_or_init(|| Names::new(self)));
        let description = self[node].description.text();
        let name = self.mapped_name(node).unwrap_or(&description).trim().to_lowercase();
        let is_namesake = |&(kind, other): &(NameKind, NodeId)| {
            other != node && matches!(kind, NameKind::Mapped | NameKind::Description)
        };
        if names.words.get(name.as_str()).is_some_and(|owners| owners.iter().any(is_namesake)) {
            return format!("{}:{}", self[node].guid, self[port].number);
        }
        self.label(port)
    }

    /// What a name stands for, if it is taken whole and not as a pattern.
    fn find_exact(&self, name: &str) -> Result<Option<Named>, InputError> {
        let names = self.names.nodes.get_or_init(|| Names::new(self));
        let name = name.trim();
        if let Some(namesakes) = names.words.get(name.to_lowercase().as_str()) {
            return self.best_namesake(name, namesakes).map(|node| Some((node, None)));
        }
        // A node that is itself called `lid` keeps its ports' names.
        if let Some(lid) = lid_in_name(name).filter(|_| !names.words.contains_key("lid")) {
            return self.owner_of(lid);
        }
        let may_be_guid = name.len() >= MIN_GUID_DIGITS || name.contains(['x', 'X']);
        let guid = name.parse().ok().filter(|_| may_be_guid);
        Ok(guid.and_then(|guid| names.guids.get(&guid).copied()))
    }

    /// Of the nodes that have a name in some letter case, one that has it as it was typed wins.
    fn best_namesake(
        &self,
        name: &str,
        namesakes: &[(NameKind, NodeId)],
    ) -> Result<NodeId, InputError> {
        let rank = |&(kind, id): &(NameKind, NodeId)| {
            let description = self[id].description.text();
            let has_same_case = *self[id].id == *name
                || description.trim().starts_with(name)
                || self.mapped_name(id).is_some_and(|mapped| mapped.trim().starts_with(name))
                || switch_name(&description) == Some(name);
            (!has_same_case, kind)
        };
        let best = namesakes.iter().map(rank).min();
        let winners = namesakes.iter().filter(|namesake| Some(rank(namesake)) == best);
        let mut winners: Vec<NodeId> = winners.map(|&(_, node)| node).collect();
        winners.dedup();
        match winners[..] {
            [node] => Ok(node),
            ref several if best.is_some_and(|(_, kind)| kind == NameKind::FirstWord) => {
                let advice = format!("where several may be named, '{name} *' is all of them");
                Err(self.ambiguous(name, several).advise(&advice))
            }
            ref several => Err(self.ambiguous(name, several)),
        }
    }

    /// The switch, or the port of a host, that has a LID now.
    fn owner_of(&self, lid: Lid) -> Result<Option<Named>, InputError> {
        let owners: Vec<PortId> =
            self.end_ports().filter(|&port| self[port].has_lid(lid)).collect();
        match owners[..] {
            [] => Ok(None),
            [port] => Ok(Some((self[port].node, (!self[port].on_switch).then_some(port)))),
            _ => {
                let nodes: Vec<NodeId> = owners.iter().map(|&port| self[port].node).collect();
                Err(self.ambiguous(&format!("lid:{lid}"), &nodes))
            }
        }
    }

    /// Ids are tried only if no description fits, or else `s*` would fit every `S-...` id.
    fn nodes_fitting(&self, text: &str) -> Vec<NodeId> {
        if !Pattern::has_wildcards(text) {
            return Vec::new();
        }
        let pattern = Pattern::new(text);
        let described: Vec<NodeId> = self
            .nodes()
            .filter(|&node| {
                pattern.fits_description(&self[node].description)
                    || self.mapped_name(node).is_some_and(|name| pattern.fits_name(name))
            })
            .collect();
        if described.is_empty() {
            return self.nodes().filter(|&node| pattern.fits(&self[node].id)).collect();
        }
        described
    }

    /// The ports of `nodes` that a number or a pattern fits. A pattern never fits port 0.
    fn ports_fitting(
        &self,
        name: &str,
        nodes: &[NodeId],
        port: &str,
    ) -> Result<Vec<Named>, InputError> {
        let numbers: Vec<u8> = if Pattern::has_wildcards(port) {
            let pattern = Pattern::new(port);
            (1..=u8::MAX).filter(|number| pattern.fits(&number.to_string())).collect()
        } else {
            port.parse().into_iter().collect()
        };
        let mut found = Vec::new();
        for &node in nodes {
            let ports = numbers.iter().map_while(|&number| self[node].port(number));
            found.extend(ports.map(|port| (node, Some(port))));
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let cause = match nodes {
            &[node] => {
                let Node { description, port_count, .. } = self[node];
                let first = u8::from(!self[node].is_switch());
                format!(
                    "\"{description}\" has no port {port}; it has ports {first} to {port_count}"
                )
            }
            _ => {
                format!("none of the {} nodes that \"{name}\" fits has a port {port}", nodes.len())
            }
        };
        Err(InputError::new(NoSuchPort, cause))
    }

    fn ambiguous(&self, name: &str, nodes: &[NodeId]) -> InputError {
        let (count, candidates) = (nodes.len(), self.candidates(nodes));
        let cause =
            format!("\"{name}\" fits {count} nodes; name one in full or by its GUID: {candidates}");
        InputError::new(Ambiguous, cause)
    }

    /// The error for `name`, of which `node` is the part before any port.
    fn unknown(&self, name: &str, node: &str) -> InputError {
        if let Some(lid) = lid_in_name(name).or(lid_in_name(node)) {
            return InputError::new(NoSuchNode, format!("there is no node with the LID {lid}"));
        }
        let nearest = self.candidates(&self.nearest(node));
        let cause = format!("there is no node \"{node}\"; the nearest names are {nearest}");
        InputError::new(NoSuchNode, cause)
    }

    /// The nodes whose names are the fewest edits from `name`. To contain it counts as one edit.
    fn nearest(&self, name: &str) -> Vec<NodeId> {
        let wanted: String = name.trim().to_lowercase().chars().take(Description::BYTES).collect();
        let rank = |id: NodeId| {
            let description = self[id].description.text();
            let word = switch_name(&description).unwrap_or(first_word(&description)).to_lowercase();
            let mut edits = strsim::levenshtein(&word, &wanted);
            if description.to_lowercase().contains(&wanted) {
                edits = edits.min(1);
            }
            // Of two typos, one that gets the end right is the likelier.
            (edits, word.chars().last() != wanted.chars().last(), id)
        };
        let mut ranked: Vec<_> = self.nodes().map(rank).collect();
        ranked.sort_unstable();
        let (fewest, ..) = ranked[0];
        ranked.into_iter().take_while(|&(edits, ..)| edits == fewest).map(|(.., id)| id).collect()
    }

    fn candidates(&self, nodes: &[NodeId]) -> String {
        let shown = nodes.iter().take(CANDIDATES_SHOWN);
        let mut list: Vec<_> =
            shown.map(|&id| format!("\"{}\" ({})", self[id].description, self[id].guid)).collect();
        if nodes.len() > list.len() {
            list.push(format!("and {} more", nodes.len() - list.len()));
        }
        list.join(", ")
    }
}

/// Whether the text after a name's last colon is a port's number, or a pattern of numbers.
fn is_port_pattern(text: &str) -> bool {
    let text = text.trim();
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || matches!(c, '*' | '?'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::InputErrorKind;
    use crate::testing::{from_text, generated, port};

    const NODES: &str = r#"
        switchguid=0x10
        Switch 12 "S-1" # "MF0;spine1:MQM8700/U1" base port 0 lid 2 lmc 0
        [1] "H-1"[2]
        caguid=0x20
        Ca 2 "H-1" # "store mlx4_0"
        [2](22) "S-1"[1] # lid 8 lmc 1
        Ca 1 "H-2" # "gpu mlx5_0"
        Ca 1 "H-3" # "gpu mlx5_1"
        Ca 1 "H-4" # "rack:1"
        Ca 1 "H-5" # "Store"
        Ca 1 "H-6" # "g*"
    "#;

    /// The ids, and port numbers, that a name fits in `NODES`.
    fn found(name: &str) -> Vec<String> {
        let fabric = from_text(NODES);
        let show = |(node, port): Named| match port {
            Some(port) => format!("{}:{}", fabric[node].id, fabric[port].number),
            None => fabric[node].id.to_string(),
        };
        fabric.find_all(name).unwrap().into_iter().map(show).collect()
    }

    fn refusal(name: &str) -> InputErrorKind {
        from_text(NODES).find(name).unwrap_err().kind()
    }

    #[test]
    fn a_node_is_found_by_id_description_first_word_or_guid() {
        for name in ["H-1", "store mlx4_0", "store", "0x20", "0000000000000020"] {
            assert_eq!(found(name), ["H-1"], "{name}");
        }
    }

    #[test]
    fn a_ports_guid_names_the_port() {
        assert_eq!(found("0x22"), ["H-1:2"]);
    }

    #[test]
    fn a_short_number_without_0x_is_no_guid() {
        assert_eq!(refusal("20"), NoSuchNode);
    }

    #[test]
    fn letter_case_counts_only_between_namesakes() {
        assert_eq!([found("GPU MLX5_0"), found("Store")], [["H-2"], ["H-5"]]);
    }

    #[test]
    fn a_description_that_looks_like_a_port_or_a_pattern_is_taken_whole() {
        assert_eq!(
            [found("rack:1"), found("rack:1:1"), found("g*")],
            [["H-4"], ["H-4:1"], ["H-6"]]
        );
    }

    #[test]
    fn a_managed_switch_is_found_by_the_name_in_its_description() {
        assert_eq!(
            [found("spine1"), found("spine1:3"), found("spine?")],
            [["S-1"], ["S-1:3"], ["S-1"]]
        );
    }

    #[test]
    fn a_lid_names_a_switch_whose_port_may_follow() {
        assert_eq!([found("lid:2"), found("LID:0x2:5")], [["S-1"], ["S-1:5"]]);
    }

    #[test]
    fn each_lid_of_a_hosts_port_names_that_port() {
        assert_eq!([found("lid:8"), found("lid:9")], [["H-1:2"], ["H-1:2"]]);
    }

    #[test]
    fn a_lid_that_no_port_has_names_nothing() {
        assert_eq!([refusal("lid:0"), refusal("lid:77")], [NoSuchNode; 2]);
    }

    #[test]
    fn a_lid_that_two_ports_have_is_ambiguous() {
        let mut fabric = from_text(NODES);
        let other = port(&fabric, "H-2:1");
        fabric[other].lid = Lid(2);
        assert_eq!(fabric.find("lid:2").unwrap_err().kind(), Ambiguous);
    }

    #[test]
    fn a_pattern_fits_nodes_in_the_order_of_the_topology() {
        assert_eq!(found("*mlx*"), ["H-1", "H-2", "H-3"]);
    }

    #[test]
    fn a_pattern_fits_ids_only_if_it_fits_no_description() {
        assert_eq!(found("s*e"), ["H-1", "H-5"]);
        assert_eq!(found("s-*"), ["S-1"]);
    }

    #[test]
    fn a_pattern_passes_over_nodes_that_lack_the_port() {
        assert_eq!(found("*:2"), ["S-1:2", "H-1:2"]);
    }

    #[test]
    fn a_pattern_of_ports_leaves_out_port_0() {
        assert_eq!(found("spine1:*").len(), 12);
        assert_eq!(found("spine1:1?"), ["S-1:10", "S-1:11", "S-1:12"]);
    }

    #[test]
    fn a_pattern_may_hold_the_colon_of_a_description() {
        assert_eq!(found("MF0;spine1:*"), ["S-1"]);
    }

    #[test]
    fn where_one_is_needed_several_are_ambiguous() {
        assert_eq!(["gpu", "gp*", "spine1:*"].map(refusal), [Ambiguous; 3]);
    }

    #[test]
    fn a_node_whose_description_another_has_is_told_by_its_guid() {
        let fabric = from_text(&NODES.replace("gpu mlx5_0", "store mlx4_0"));
        let labels = ["H-1:2", "H-3:1"].map(|name| fabric.unique_label(port(&fabric, name)));
        assert_eq!(labels, ["0x0000000000000020:2", "gpu mlx5_1:1"]);
    }

    #[test]
    fn the_error_for_a_hosts_name_has_the_pattern_for_all_its_adapters() {
        let error = from_text(NODES).find_all("gpu").unwrap_err();
        assert!(error.to_string().contains("'gpu *'"), "{error}");
        assert_eq!(found("gpu *"), ["H-2", "H-3"]);
    }

    #[test]
    fn a_port_must_exist() {
        assert_eq!(["store:3", "store:0", "spine1:300", "gp*:2"].map(refusal), [NoSuchPort; 4]);
    }

    #[test]
    fn an_unknown_name_gets_the_nearest_ones() {
        let error = generated("star:12").find("node002").unwrap_err();
        assert!(error.to_string().contains("nearest names are \"node0002 "), "{error}");
    }

    #[test]
    fn a_host_stands_for_its_first_cabled_port() {
        let fabric = from_text(NODES);
        assert_eq!(fabric.find_end_port("store"), Ok(port(&fabric, "store:2")));
    }

    #[test]
    fn a_cable_is_found_once_though_a_pattern_fits_both_its_ends() {
        assert_eq!(from_text(NODES).find_cables("*").unwrap().len(), 1);
    }

    #[test]
    fn a_pattern_that_fits_no_cable_is_refused() {
        assert_eq!(from_text(NODES).find_cables("gpu*").unwrap_err().kind(), Cabling);
    }

    #[test]
    fn a_switch_does_not_stand_for_an_external_port() {
        assert_eq!(from_text(NODES).find_external_port("spine1").unwrap_err().kind(), Ambiguous);
    }
}
