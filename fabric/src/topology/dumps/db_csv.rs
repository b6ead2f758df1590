//! ibdiagnet2's `.db_csv`: tables between `START_NAME` and `END_NAME`, each with a heading.
//!
//! It is not quite CSV, since a quote in a description is not escaped.

use std::collections::HashMap;

use madlab_mad::attr::{NodeType, RateMask, Rates};
use madlab_mad::wire::{Guid, Lid, parse_number};

use super::super::source::Source;
use super::super::{End, PortAddress, Topology};
use super::inventory::{Inventory, NodeRecord};
use super::{Condition, PartialRate};
use crate::InputError;
use crate::InputErrorKind::{CutShort, InvalidValue, Syntax};

/// No table has nearly as many columns, and a line is not split further.
const MAX_COLUMNS: usize = 1024;

/// Whether a line is `START_` or `END_` and the name. A spreadsheet leaves commas after it.
pub(crate) fn is_marker(line: &str, prefix: &str, name: &str) -> bool {
    let line = line.trim().trim_end_matches(',').trim_matches('"');
    line.strip_prefix(prefix) == Some(name)
}

pub(crate) fn is_start_of_nodes(line: &str) -> bool {
    is_marker(line, "START_", "NODES")
}

/// The fields of a line. A quoted one ends at the first quote that a comma follows.
fn fields(line: &str) -> Vec<&str> {
    let mut rest = Some(line.trim());
    let next = || {
        let text = rest?.trim_start();
        let (field, after) = match text.strip_prefix('"') {
            Some(quoted) => match quoted.split_once("\",") {
                Some((field, after)) => (field, Some(after)),
                None => (quoted.strip_suffix('"').unwrap_or(quoted), None),
            },
            None => {
                text.split_once(',').map_or((text, None), |(field, after)| (field, Some(after)))
            }
        };
        rest = after;
        Some(field)
    };
    std::iter::from_fn(next).take(MAX_COLUMNS).collect()
}

/// A line of a table.
pub(crate) struct Row<'a> {
    source: &'a Source<'a>,
    pub line: usize,
    pub heading: &'a [&'a str],
    pub fields: Vec<&'a str>,
}

impl<'a> Row<'a> {
    fn text(&self, column: &str) -> Option<&'a str> {
        let at = self.heading.iter().position(|name| name.eq_ignore_ascii_case(column))?;
        self.fields.get(at).copied()
    }

    /// `None` stands for a column that is absent, or says `N/A`.
    pub fn optional<T: TryFrom<u64>>(&self, column: &str) -> Option<T> {
        parse_number(self.text(column)?.trim())
    }

    pub fn number<T: TryFrom<u64>>(&self, column: &str) -> Result<T, InputError> {
        self.optional(column).ok_or_else(|| {
            let cause = match self.text(column) {
                Some(text) => format!("{text:?} is not a {column}"),
                None => format!("this row has no {column}"),
            };
            InputError::new(Syntax, cause).at(self.source.name, self.line)
        })
    }

    fn end(&self, inventory: &Inventory<'_>, node: &str, port: &str) -> Result<End, InputError> {
        inventory.end(self.line, Guid(self.number(node)?), self.number(port)?)
    }

    /// A speed's code has PortInfo's LinkSpeed mask in its lowest byte. The bytes above it have
    /// those of LinkSpeedExt, MlnxExtPortInfo and LinkSpeedExt2.
    fn rates(&self, width: &str, speed: &str) -> Rates {
        let [base, extended, mellanox, extended2] =
            self.optional::<u32>(speed).unwrap_or(0).to_le_bytes();
        Rates::default()
            .with_mask(RateMask::IB_WIDTH, self.optional(width).unwrap_or(0))
            .with_mask(RateMask::IB_SPEED, base)
            .with_mask(RateMask::IB_EXTENDED, extended)
            .with_mask(RateMask::MELLANOX, mellanox)
            .with_mask(RateMask::IB_EXTENDED2, u8::from(extended2 != 0))
    }
}

/// Hands each row of a table to `each`. Gives false if the file has no such table.
pub(crate) fn read_table(
    source: &Source<'_>,
    name: &str,
    mut each: impl FnMut(&Row<'_>) -> Result<(), InputError>,
) -> Result<bool, InputError> {
    let is_filled = |text: &str| !text.trim().trim_matches(',').is_empty();
    let mut lines = source.lines().filter(|(_, text)| is_filled(text));
    let Some((start, _)) = lines.find(|(_, text)| is_marker(text, "START_", name)) else {
        return Ok(false);
    };
    let Some(count) = lines.clone().position(|(_, text)| is_marker(text, "END_", name)) else {
        let cause = format!("the file is cut short: this table has no END_{name}");
        return Err(InputError::new(CutShort, cause).at(source.name, start));
    };
    let mut lines = lines.take(count);
    let heading = lines.next().map(|(_, text)| fields(text)).unwrap_or_default();
    let heading: Vec<&str> = heading.into_iter().map(str::trim).collect();
    for (line, text) in lines {
        each(&Row { source, line, heading: &heading, fields: fields(text) })?;
    }
    Ok(true)
}

fn add_node(inventory: &mut Inventory<'_>, row: &Row<'_>) -> Result<usize, InputError> {
    let kind = NodeType(row.number("NodeType")?);
    if ![NodeType::CA, NodeType::SWITCH, NodeType::ROUTER].contains(&kind) {
        let cause = format!("a NodeType is 1, 2 or 3, not {}", kind.0);
        return Err(inventory.error(InvalidValue, row.line, &cause));
    }
    let record = NodeRecord {
        kind,
        guid: Guid(row.number("NodeGUID")?),
        description: row.text("NodeDesc").unwrap_or_default(),
        ports: row.number("NumPorts")?,
        system_guid: Guid(row.optional("SystemImageGUID").unwrap_or(0)),
        vendor: row.optional("VendorID").filter(|vendor: &u32| vendor >> 24 == 0).unwrap_or(0),
        device: row.optional("DeviceID").unwrap_or(0),
    };
    inventory.node(row.line, record)
}

pub(super) fn read(source: &Source<'_>) -> Result<Topology, InputError> {
    let mut inventory = Inventory::new(source);
    let mut last_node = 0;
    read_table(source, "NODES", |row| {
        last_node = add_node(&mut inventory, row)?;
        Ok(())
    })?;

    // For each port: the rate that it runs at, and those that it supports.
    let mut rates: HashMap<End, [Rates; 2]> = HashMap::new();
    read_table(source, "PORTS", |row| {
        let end = row.end(&inventory, "NodeGuid", "PortNum")?;
        let address = PortAddress {
            port: end.port,
            guid: row.optional("PortGuid").map(Guid),
            lid: Lid(row.optional("LID").unwrap_or(0)),
            lmc: row.optional("LMC").filter(|&lmc: &u8| lmc < 8).unwrap_or(0),
        };
        // A switch's own LID may be 0 in the rows of its other ports, or in that of port 0.
        if address.lid.is_unicast() || !inventory.is_switch(end.node) {
            inventory.address(end.node, address);
        }
        let [state, physical_state] = ["PortState", "PortPhyState"].map(|name| row.optional(name));
        inventory.set_condition(end, Condition::of_codes(state, physical_state));
        let active = row.rates("LinkWidthActv", "LinkSpeedActv");
        rates.insert(end, [active, row.rates("LinkWidthSup", "LinkSpeedSup")]);
        Ok(())
    })?;
    if rates.is_empty() {
        inventory.note_gap("it has no PORTS table, so port GUIDs and LIDs are filled in");
    }

    let has_links = read_table(source, "LINKS", |row| {
        let near = row.end(&inventory, "NodeGuid1", "PortNum1")?;
        let ends = [near, row.end(&inventory, "NodeGuid2", "PortNum2")?];
        let [one, other] = ends.map(|end| rates.get(&end).copied().unwrap_or_default());
        for [active, _] in [one, other] {
            inventory.cable(row.line, ends, PartialRate::best_of(active))?;
        }
        inventory.set_full_rate(near, PartialRate::best_of(one[1].and(other[1])));
        Ok(())
    })?;
    if !has_links && last_node > 0 {
        let cause = "there is no LINKS table in it; is the file cut short?";
        return Err(InputError::new(CutShort, cause).in_file(source.name));
    }
    inventory.into_topology()
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::{read, refusal};
    use super::*;
    use crate::InputErrorKind::NoSuchNode;

    const NODES: &str = "START_NODES_INFO\nNodeGUID\n0x99\nEND_NODES_INFO\nSTART_NODES\n\
        NodeDesc, NumPorts,NodeType,NodeGuid\n\"s, \"top\" one\",8,2,0x10\n\"a\",1,1,0x50\nEND_NODES\n";
    const PORTS: &str = "START_PORTS\nNodeGuid,PortNum,LID,LMC,LinkWidthActv,LinkSpeedActv\n\
        0x10,3,1,0,2,2052\n0x50,1,4,2,2,2048\nEND_PORTS\n";
    const LINKS: &str =
        "START_LINKS\nNodeGuid1,PortNum1,NodeGuid2,PortNum2\n0x10,3,0x50,1\nEND_LINKS\n";

    #[test]
    fn a_description_may_have_commas_and_quotes() {
        let topology = read(&[NODES, PORTS, LINKS].concat());
        assert_eq!(topology.nodes[0].description.text(), "s, \"top\" one");
    }

    #[test]
    fn an_extended_speed_wins_over_the_base_one() {
        let topology = read(&[NODES, PORTS, LINKS].concat());
        assert_eq!(topology.links[0].rate.to_string(), "4xNDR");
        assert_eq!((topology.nodes[1].addresses[0].lmc, topology.warnings().len()), (2, 0));
    }

    #[test]
    fn without_ports_there_is_one_warning() {
        let topology = read(&[NODES, LINKS].concat());
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(warning.contains("no PORTS table"));
    }

    #[test]
    fn a_file_without_all_of_its_links_is_cut_short() {
        for links in ["", &LINKS[..LINKS.len() - 12]] {
            assert_eq!(refusal(&[NODES, PORTS, links].concat()).kind(), CutShort);
        }
    }

    #[test]
    fn a_link_must_lead_to_a_node() {
        let error = refusal(&[NODES, &LINKS.replace("0x50", "0x60")].concat());
        assert_eq!((error.kind(), error.line()), (NoSuchNode, Some(12)));
    }
}
