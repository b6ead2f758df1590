//! The nodes and cables of a dump, which may mention each of them any number of times.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::Guid;

use super::super::assemble::{Draft, Place};
use super::super::source::{Source, not_utf8};
use super::super::subnets::too_many_end_ports;
use super::super::{
    DEFAULT_RATE, End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, PortAddress, Topology,
    bad_port_count, bad_port_number, id_of,
};
use super::{Condition, PartialRate};
use crate::InputErrorKind::{Cabling, Duplicate, NoSuchNode, NoSuchPort};
use crate::pattern::switch_name;
use crate::{InputError, InputErrorKind};

/// What a dump says of a node. An id that it does not give is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeRecord<'a> {
    pub kind: NodeType,
    pub guid: Guid,
    pub description: &'a str,
    pub ports: u8,
    pub system_guid: Guid,
    pub vendor: u32,
    pub device: u16,
}

struct Cable {
    line: usize,
    ends: [End; 2],
    rate: PartialRate,
    /// The best that both ends support, as far as the dump says.
    full_rate: PartialRate,
}

pub(super) struct Inventory<'a> {
    source: &'a Source<'a>,
    draft: Draft,
    /// Each with the line of its first mention.
    nodes: Vec<(usize, NodeSpec)>,
    by_guid: HashMap<Guid, usize>,
    cables: Vec<Cable>,
    cable_at: HashMap<End, usize>,
    disabled: Vec<End>,
    not_active: Vec<End>,
    /// What was missing and how it was filled in. These make one warning.
    gaps: Vec<String>,
    /// The line of the first description that was not UTF-8, and how many were not.
    changed_descriptions: Option<(usize, usize)>,
}

fn place(line: usize) -> Place {
    Place { file: 0, line }
}

impl<'a> Inventory<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let mut draft = Draft::default();
        draft.add_file(source.name);
        Self {
            source,
            draft,
            nodes: Vec::new(),
            by_guid: HashMap::new(),
            cables: Vec::new(),
            cable_at: HashMap::new(),
            disabled: Vec::new(),
            not_active: Vec::new(),
            gaps: Vec::new(),
            changed_descriptions: None,
        }
    }

    pub fn error(&self, kind: InputErrorKind, line: usize, cause: &str) -> InputError {
        InputError::new(kind, cause).at(self.source.name, line)
    }

    pub fn note_gap(&mut self, gap: impl Into<String>) {
        self.gaps.push(gap.into());
    }

    /// The index of a node, which is added if its GUID is new.
    pub fn node(&mut self, line: usize, record: NodeRecord<'_>) -> Result<usize, InputError> {
        let NodeRecord { kind, guid, description, ports, system_guid, vendor, device } = record;
        if let Some(&index) = self.by_guid.get(&guid) {
            let (first, node) = &mut self.nodes[index];
            if (node.kind, node.ports) != (kind, ports) {
                let name = node.description;
                let cause = format!("the GUID {guid} is already that of \"{name}\" (line {first})");
                return Err(self.error(Duplicate, line, &cause));
            }
            (node.vendor, node.device) = (node.vendor.max(vendor), node.device.max(device));
            return Ok(index);
        }
        if !(1..=MAX_PORTS).contains(&ports) {
            return Err(bad_port_count(ports).at(self.source.name, line));
        }
        if self.nodes.len() == MAX_END_PORTS {
            return Err(too_many_end_ports().at(self.source.name, line));
        }
        if self.source.was_changed(description) {
            self.changed_descriptions.get_or_insert((line, 0)).1 += 1;
        }
        let node = NodeSpec {
            id: id_of(kind, guid),
            description: self.draft.description(place(line), &self.source.description(description)),
            kind,
            ports,
            guid,
            system_guid: if system_guid.0 == 0 { guid } else { system_guid },
            vendor,
            device,
            // Only a managed switch describes itself so, and its port 0 is an enhanced one.
            enhanced_port0: kind == NodeType::SWITCH && switch_name(description).is_some(),
            addresses: Default::default(),
            profile: None,
        };
        self.by_guid.insert(guid, self.nodes.len());
        self.nodes.push((line, node));
        Ok(self.nodes.len() - 1)
    }

    /// A port of a node that has been added. `port` may be 0.
    pub fn end(&self, line: usize, guid: Guid, port: u8) -> Result<End, InputError> {
        let Some(&node) = self.by_guid.get(&guid) else {
            return Err(self.error(NoSuchNode, line, &format!("no node has the GUID {guid}")));
        };
        let NodeSpec { description, ports, .. } = &self.nodes[node].1;
        if port > *ports {
            let cause = format!("\"{description}\" has {ports} ports, so no port {port}");
            return Err(self.error(NoSuchPort, line, &cause));
        }
        Ok(End { node, port })
    }

    pub fn is_switch(&self, node: usize) -> bool {
        self.nodes[node].1.is_switch()
    }

    /// Gives a port its GUID and LID, unless it has them. On a switch they are port 0's.
    pub fn address(&mut self, node: usize, mut address: PortAddress) {
        let node = &mut self.nodes[node].1;
        if node.is_switch() {
            address.port = 0;
        }
        address.guid = address.guid.filter(|guid| guid.0 != 0);
        if node.address(address.port).is_none() && (node.is_switch() || address.port != 0) {
            node.addresses.push(address);
        }
    }

    /// Makes this the port that programs attach to by default.
    pub fn set_origin(&mut self, end: End) {
        let node = &self.nodes[end.node].1;
        self.draft.origin = Some((node.guid, Some(node.port_guid(end.port))));
    }

    pub fn set_condition(&mut self, end: End, condition: Condition) {
        match condition {
            Condition::Disabled => self.disabled.push(end),
            Condition::NotActive => self.not_active.push(end),
            Condition::Usual => {}
        }
    }

    /// A lab's manager makes every link Active, so that a check would not find these.
    fn note_links_that_were_not_active(&mut self) {
        let cables = self.not_active.iter().filter_map(|end| self.cable_at.get(end).copied());
        let cables: BTreeSet<usize> = cables.collect();
        if let Some(&first) = cables.first() {
            let Cable { line, ends: [end, _], .. } = self.cables[first];
            self.note_gap(format!(
                "{} of its links, first that of {} (line {line}), were not Active, which a subnet \
                 manager will make them",
                cables.len(),
                self.port_name(end)
            ));
        }
    }

    /// Adds a cable, or what another line says of one that is known.
    pub fn cable(
        &mut self,
        line: usize,
        ends: [End; 2],
        rate: PartialRate,
    ) -> Result<(), InputError> {
        if ends.iter().any(|end| end.port == 0) {
            return Err(bad_port_number(0).at(self.source.name, line));
        }
        if ends[0] == ends[1] {
            let cause = format!("{} is cabled to itself", self.port_name(ends[0]));
            return Err(self.error(Cabling, line, &cause));
        }
        let known = ends.map(|end| self.cable_at.get(&end).copied());
        if let [Some(one), Some(other)] = known
            && one == other
        {
            self.merge_rate(one, rate);
            return Ok(());
        }
        for end in ends {
            let earlier = match self.cable_at.entry(end) {
                Entry::Occupied(entry) => &self.cables[*entry.get()],
                Entry::Vacant(entry) => {
                    entry.insert(self.cables.len());
                    continue;
                }
            };
            let peer = earlier.ends[usize::from(earlier.ends[0] == end)];
            let cause = format!(
                "{} is already cabled to \"{}\"[{}] (line {})",
                self.port_name(end),
                self.nodes[peer.node].1.description,
                peer.port,
                earlier.line
            );
            return Err(self.error(Cabling, line, &cause));
        }
        self.cables.push(Cable { line, ends, rate, full_rate: PartialRate::default() });
        Ok(())
    }

    /// Says how wide or fast the cable at a port could be, by what both of its ends support.
    pub fn set_full_rate(&mut self, end: End, rate: PartialRate) {
        if let Some(&index) = self.cable_at.get(&end) {
            let known = &mut self.cables[index].full_rate;
            (known.lanes, known.speed) = (known.lanes.or(rate.lanes), known.speed.or(rate.speed));
        }
    }

    fn port_name(&self, end: End) -> String {
        format!("port {} of \"{}\"", end.port, self.nodes[end.node].1.description)
    }

    fn merge_rate(&mut self, index: usize, other: PartialRate) {
        fn lower<T: Ord + Copy>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        let Cable { line, rate, .. } = &mut self.cables[index];
        let mut speeds = [rate.speed, other.speed];
        // A port shows FDR10 as QDR to a tool that does not ask for its MlnxExtPortInfo.
        if speeds.contains(&Some(Speed::Fdr10)) && speeds.contains(&Some(Speed::Qdr)) {
            speeds = [Some(Speed::Fdr10); 2];
        }
        let differ = rate.lanes.zip(other.lanes).is_some_and(|(one, other)| one != other)
            || speeds[0].zip(speeds[1]).is_some_and(|(one, other)| one != other);
        (rate.lanes, rate.speed) = (lower(rate.lanes, other.lanes), lower(speeds[0], speeds[1]));
        if differ {
            let rate = rate.or(DEFAULT_RATE);
            let cause = format!("the ends of this cable differ in rate; it gets {rate}");
            self.draft.warn(place(*line), &cause);
        }
    }

    pub fn into_topology(mut self) -> Result<Topology, InputError> {
        let lacks_rate = |cable: &&Cable| cable.rate.lanes.is_none() || cable.rate.speed.is_none();
        if let count @ 1.. = self.cables.iter().filter(lacks_rate).count() {
            self.note_gap(format!(
                "{count} of {} cables have no known width or speed, and get that of {DEFAULT_RATE}",
                self.cables.len()
            ));
        }
        self.note_links_that_were_not_active();
        if let Some((line, count)) = self.changed_descriptions {
            self.draft.warn_first(place(line), &not_utf8(count));
        }
        for (line, mut node) in self.nodes {
            node.addresses.sort_by_key(|address| address.port);
            self.draft.add_node(place(line), node)?;
        }
        let link = |cable: &Cable| LinkSpec { ends: cable.ends, rate: cable.rate.or(DEFAULT_RATE) };
        let mut topology = self.draft.into_topology(self.cables.iter().map(link).collect())?;
        for (index, cable) in self.cables.iter().enumerate() {
            let rate = topology.links[index].rate;
            let full = cable.full_rate.or(rate);
            if full != rate && full.lower(rate) == rate {
                topology.full_rates.insert(index, full);
            }
        }
        self.disabled.retain(|end| end.port != 0 && !self.cable_at.contains_key(end));
        topology.disabled = self.disabled;
        if !self.gaps.is_empty() {
            let warning = InputError::new(InputErrorKind::InvalidValue, self.gaps.join("; "));
            topology.warnings.insert(0, warning.in_file(self.source.name).to_string());
        }
        Ok(topology)
    }
}

impl PartialRate {
    /// This rate, with the parts that it lacks taken from `other`.
    fn or(self, other: Rate) -> Rate {
        Rate { lanes: self.lanes.unwrap_or(other.lanes), speed: self.speed.unwrap_or(other.speed) }
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::{read, refusal};
    use super::*;

    /// A line of `ibnetdiscover -p` between two ports of two switches.
    fn line(near: u8, far: u8, rate: &str) -> String {
        format!("SW 1 {near} 0x10 {rate} - SW 2 {far} 0x20 ( 'a' - 'b' )\n")
    }

    fn merged(one: &str, other: &str) -> (String, usize) {
        let topology = read(&(line(1, 1, one) + &line(1, 1, other)));
        (topology.links[0].rate.to_string(), topology.warnings().len())
    }

    #[test]
    fn two_lines_that_differ_in_rate_give_the_lower_one_and_a_warning() {
        assert_eq!(merged("4x EDR", "1x NDR"), ("1xEDR".into(), 2));
    }

    #[test]
    fn one_line_fills_in_the_part_of_a_rate_that_the_other_lacks() {
        assert_eq!(merged("?? HDR", "2x ???"), ("2xHDR".into(), 1));
    }

    #[test]
    fn fdr10_at_one_end_wins_over_qdr_at_the_other() {
        assert_eq!(merged("4x QDR", "4x FDR10"), ("4xFDR10".into(), 1));
    }

    #[test]
    fn a_speed_that_no_line_has_is_sdr_and_is_in_the_warning() {
        let topology = read(&line(1, 1, "4x ???"));
        assert_eq!(topology.links[0].rate, DEFAULT_RATE);
        assert!(topology.warnings()[0].contains("1 of 1 cables have no known width or speed"));
    }

    #[test]
    fn a_port_has_one_cable() {
        let error = refusal(&(line(1, 1, "4x EDR") + &line(2, 1, "4x EDR")));
        let cause = "topology:2: port 1 of \"b\" is already cabled to \"a\"[1] (line 1)";
        assert_eq!((error.kind(), error.to_string()), (Cabling, cause.into()));
    }

    #[test]
    fn a_port_is_not_cabled_to_itself() {
        assert_eq!(refusal(&line(1, 1, "4x EDR").replace("0x20", "0x10")).kind(), Cabling);
    }

    #[test]
    fn more_nodes_than_lids_are_refused() {
        let lines = (1..=MAX_END_PORTS + 1).map(|guid| format!("SW 1 1 {guid:#x} 4x SDR 'a'\n"));
        assert_eq!(refusal(&lines.collect::<String>()).kind(), InputErrorKind::Limit);
    }
}
