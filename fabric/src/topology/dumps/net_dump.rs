//! ibdiagnet2's `.net_dump`, which has a block for each switch:
//!
//! ```text
//! "leaf", Mellanox, 0x2c90300a00010, LID 2
//!   #     : IB# : Sta : PhysSta : .. : LWA : LSA : .. : Neighbor Guid   : N#    : NLID : Neighbor Description
//!   1/6/1 : 11  : ACT : LINK UP : .. : 4x  : 50  : .. : 0x2c90300a00000 : 1/1/1 : 1    : "spine"
//! ```
//!
//! `#` and `N#` are the labels on the front of a switch, and `IB#` is a port's number.

use std::collections::{HashMap, HashSet};

use madlab_mad::attr::NodeType;
use madlab_mad::wire::Lid;

use super::super::Topology;
use super::super::source::Source;
use super::ports::{self, Identity, Port, Row};
use super::{Condition, PartialRate, damaged_line, guid_of, lid_of, port_of};
use crate::{InputError, InputErrorKind, switch_name};

const FORMAT: &str = "a .net_dump file";
/// A heading has 13 columns, and is not split further than this.
const MAX_COLUMNS: usize = 64;

/// A row whose peer has no number yet, with the labels of its two ports.
struct LabelledRow<'a> {
    row: Row<'a>,
    label: &'a str,
    peer_label: &'a str,
}

pub(super) fn is_heading(line: &str) -> bool {
    let mut columns = line.split(':').map(str::trim);
    line.trim_start().starts_with('#') && columns.nth(1) == Some("IB#")
}

fn unquoted(text: &str) -> Option<&str> {
    Some(text.trim().strip_prefix('"')?.rsplit_once('"')?.0)
}

/// The first line of a block, as a port that has no number yet.
fn switch(text: &str) -> Option<Port<'_>> {
    let (description, rest) = text.trim_start().strip_prefix('"')?.rsplit_once('"')?;
    let mut parts = rest.split(',').map(str::trim);
    let identity = Identity::Guid(parts.find_map(guid_of)?);
    let lid = parts.find_map(|part| lid_of(part.strip_prefix("LID")?.trim()))?;
    let kind = Some(NodeType::SWITCH);
    Some(Port { identity, number: 0, lid, description, kind, heading: None })
}

/// Tells a row from a message that has colons too.
fn is_row(text: &str) -> bool {
    let mut columns = text.split(':').map(str::trim);
    columns.next().is_some_and(|label| !label.contains(['.', '#']))
        && columns.next().is_some_and(|number| number.parse::<u16>().is_ok())
        && columns.next().is_none_or(|state| state.chars().all(|c| c.is_alphabetic() || c == '/'))
}

fn row<'a>(
    line: usize,
    text: &'a str,
    heading: &[String],
    own: Port<'a>,
) -> Option<LabelledRow<'a>> {
    // The description, which is the last column, may have colons.
    let fields: Vec<&str> = text.splitn(heading.len(), ':').map(str::trim).collect();
    let field = |name: &str| fields.get(heading.iter().position(|column| column == name)?).copied();
    let peer = match field("NeighborGuid")? {
        "" | "N/A" => None,
        guid => Some(Port {
            identity: Identity::Guid(guid_of(guid)?),
            number: 0,
            lid: field("NLID").and_then(lid_of).unwrap_or(Lid(0)),
            description: unquoted(field("NeighborDescription")?)?,
            kind: None,
            heading: None,
        }),
    };
    let row = Row {
        line,
        port: Port { number: port_of(field("IB#")?)?, ..own },
        peer,
        rate: PartialRate::parse(field("LWA")?, field("LSA")?),
        full_rate: PartialRate::default(),
        condition: Condition::of_names(&[field("Sta")?, field("PhysSta").unwrap_or("")].join(" ")),
    };
    Some(LabelledRow { row, label: field("#")?, peer_label: field("N#")? })
}

/// Whether a label is like `1/3/1`. An adapter's is a number, or starts with its place on the PCI bus.
fn is_label_of_switch(label: &str) -> bool {
    label.contains('/') && label.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a description is like `MF0;NAME:MODEL/U1`. A gateway or a router that is built into a
/// switch may start in the same way, and rightly has no block.
fn is_switch_chip(description: &str) -> bool {
    let unit = description.trim_end().rsplit_once("/U");
    switch_name(description).is_some() && unit.is_some_and(|(_, unit)| unit.parse::<u8>().is_ok())
}

/// Gives each peer the number that its label stands for.
fn number_peers<'a>(
    source: &Source<'_>,
    rows: &[LabelledRow<'a>],
) -> Result<Vec<Row<'a>>, InputError> {
    let switches: HashSet<_> = rows.iter().map(|labelled| labelled.row.port.identity).collect();
    // Several ports of a switch may have the label `N/A`, so the peer is part of the key.
    let numbers: HashMap<_, _> = rows
        .iter()
        .filter_map(|&LabelledRow { row: Row { port, peer, .. }, label, peer_label }| {
            Some(((port.identity, label, peer?.identity, peer_label), port.number))
        })
        .collect();
    let numbered = |&LabelledRow { mut row, label, peer_label }: &LabelledRow<'a>| {
        let Some(peer) = &mut row.peer else { return Ok(row) };
        let number = if switches.contains(&peer.identity) {
            let back = numbers.get(&(peer.identity, peer_label, row.port.identity, label));
            back.copied().or(port_of(peer_label))
        } else if is_label_of_switch(peer_label) || is_switch_chip(peer.description) {
            let cause = format!("the switch \"{}\" has no block", peer.description);
            let error = InputError::new(InputErrorKind::CutShort, cause);
            return Err(error.advise("is the file cut short?").at(source.name, row.line));
        } else {
            peer.kind = Some(NodeType::CA).filter(|_| port_of(peer_label).is_none_or(|n| n <= 2));
            peer_label.rsplit('/').next().and_then(port_of).or(Some(1))
        };
        peer.number = number.ok_or_else(|| {
            let cause = format!(
                "the block of \"{}\" has no port {peer_label} with this cable; is the file cut short?",
                peer.description
            );
            InputError::new(InputErrorKind::Cabling, cause).at(source.name, row.line)
        })?;
        Ok(row)
    };
    rows.iter().map(numbered).collect()
}

pub(super) fn read(source: &Source<'_>) -> Result<Topology, InputError> {
    let (mut own, mut heading, mut rows) = (None, Vec::new(), Vec::new());
    for (line, text) in source.lines() {
        let damaged = || damaged_line(source, line, FORMAT);
        if text.trim_start().starts_with('"') {
            own = Some(switch(text).ok_or_else(damaged)?);
        } else if is_heading(text) {
            let name = |column: &str| column.replace(char::is_whitespace, "");
            heading = text.splitn(MAX_COLUMNS, ':').map(name).collect();
        } else if let Some(own) = own.filter(|_| is_row(text)) {
            rows.push(row(line, text, &heading, own).ok_or_else(damaged)?);
        }
    }
    ports::into_topology(source, FORMAT, &number_peers(source, &rows)?)
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::{read, refusal};
    use super::*;

    const BLOCKS: &str = r#""a", Mellanox, 0x10, LID 1
 # : IB# : Sta : PhysSta : LWA : LSA : Neighbor Guid : N# : NLID : Neighbor Description
 1/1/1 : 1 : ACT : LINK UP : 4x : 100 : 0x20 : 1/3/1 : 2 : "MF0;b:MQM9700/U1"
 1/1/2 : 2 : ACT : LINK UP : 4x : 100 : 0x52 : B24D0F0/0/0/2 : 3 : "host"
src/query_smp.c:195; umad: failed
"MF0;b:MQM9700/U1", Mellanox, 0x20, LID 2
 # : IB# : Sta : PhysSta : LWA : LSA : Neighbor Guid : N# : NLID : Neighbor Description
 1/3/1 : 5 : ACT : LINK UP : 4x : 100 : 0x10 : 1/1/1 : 1 : "a"
"#;

    #[test]
    fn a_switchs_label_is_looked_up_and_an_adapters_ends_in_its_port() {
        let ports: Vec<_> = read(BLOCKS).links.iter().map(|link| link.ends[1].port).collect();
        assert_eq!(ports, [5, 2]);
    }

    #[test]
    fn a_label_that_a_switch_does_not_have_is_refused() {
        let error = refusal(&BLOCKS.replacen("1/3/1", "1/4/1", 1));
        assert_eq!((error.kind(), error.line()), (InputErrorKind::Cabling, Some(3)));
    }

    #[test]
    fn a_switch_that_has_no_block_is_not_taken_for_an_adapter() {
        let first_block = &BLOCKS[..BLOCKS.find("src/").unwrap()];
        for cut in [first_block.replace("MF0;", ""), first_block.replace("1/3/1", "1")] {
            let error = refusal(&cut);
            assert_eq!((error.kind(), error.line()), (InputErrorKind::CutShort, Some(3)));
        }
    }

    #[test]
    fn a_gateway_that_has_its_switchs_name_needs_no_block() {
        let topology = read(&BLOCKS.replace("\"host\"", "\"MF0;a:SX6036G/GW\""));
        assert_eq!(topology.links, read(BLOCKS).links);
    }

    #[test]
    fn any_blank_may_be_in_a_columns_name() {
        assert_eq!(read(&BLOCKS.replace("Neighbor ", "Neighbor\u{a0}")), read(BLOCKS));
    }

    #[test]
    fn a_row_that_stops_early_is_cut_short() {
        assert_eq!(refusal(&BLOCKS[..BLOCKS.len() - 3]).kind(), InputErrorKind::CutShort);
    }

    #[test]
    fn a_note_after_a_row_is_passed_over() {
        assert_eq!(read(&BLOCKS.replace("\"host\"", "\"host\" <- this one")), read(BLOCKS));
    }
}
