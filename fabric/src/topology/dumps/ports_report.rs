//! The port report of `ibnetdiscover -p`.
//!
//! ```text
//! CA    12  1 0x0002c90300b00030 4x EDR - SW     3  1 0x0002c90300a00020 ( 'host3' - 'leaf' )
//! SW     3 13 0x0002c90300a00020 4x ???                                    'leaf'
//! ```

use std::collections::HashMap;

use madlab_mad::attr::NodeType;

use super::super::Topology;
use super::super::source::Source;
use super::ports::{self, Identity, Port, Row};
use super::{Condition, PartialRate, damaged_line, guid_of, lid_of, port_of, word};
use crate::InputError;

const FORMAT: &str = "`ibnetdiscover -p`";
const BETWEEN_DESCRIPTIONS: &str = "' - '";

fn kind_of(word: &str) -> Option<NodeType> {
    let kinds = [("SW", NodeType::SWITCH), ("CA", NodeType::CA), ("RT", NodeType::ROUTER)];
    kinds.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, kind)| kind)
}

pub(super) fn is_port_line(mut line: &str) -> bool {
    word(&mut line).and_then(kind_of).is_some()
        && [(); 2].iter().all(|()| word(&mut line).and_then(lid_of).is_some())
}

fn port<'a>(text: &mut &'a str) -> Option<Port<'a>> {
    let (kind, lid, number) = (kind_of(word(text)?), lid_of(word(text)?)?, port_of(word(text)?)?);
    let identity = Identity::Guid(guid_of(word(text)?)?);
    Some(Port { identity, number, lid, description: "", kind: Some(kind?), heading: None })
}

/// A row whose own port still has the descriptions of both ends.
fn row(line: usize, mut text: &str) -> Option<Row<'_>> {
    let mut own = port(&mut text)?;
    let rate = PartialRate::parse(word(&mut text)?, word(&mut text)?);
    let mut peer = None;
    if let Some(mut rest) = text.trim_start().strip_prefix('-') {
        peer = Some(port(&mut rest)?);
        text = rest.trim().strip_prefix('(')?.strip_suffix(')')?;
        text.find(BETWEEN_DESCRIPTIONS)?;
    }
    own.description = text.trim().strip_prefix('\'')?.strip_suffix('\'')?;
    let full_rate = PartialRate::default();
    Some(Row { line, port: own, peer, rate, full_rate, condition: Condition::Usual })
}

/// Each way to take `own' - 'peer` apart. A description may itself have the separator in it.
fn splits(both: &str) -> impl Iterator<Item = (&str, &str)> {
    let places = both.match_indices(BETWEEN_DESCRIPTIONS);
    places.map(|(at, separator)| (&both[..at], &both[at + separator.len()..]))
}

pub(super) fn read(source: &Source<'_>) -> Result<Topology, InputError> {
    let lines = source.lines().filter(|(_, text)| is_port_line(text));
    let rows =
        lines.map(|(line, text)| row(line, text).ok_or_else(|| damaged_line(source, line, FORMAT)));
    let mut rows: Vec<Row<'_>> = rows.collect::<Result<_, _>>()?;
    let by_port: HashMap<_, _> = rows
        .iter()
        .map(|row| ((row.port.identity, row.port.number), row.port.description))
        .collect();
    for Row { port, peer, .. } in &mut rows {
        let Some(peer) = peer else { continue };
        let back = by_port.get(&(peer.identity, peer.number)).copied().unwrap_or_default();
        let is_mirrored = |&(own, other): &(&str, &str)| {
            back.len() == port.description.len() && back.starts_with(other) && back.ends_with(own)
        };
        // A description has 64 bytes, and so room for a dozen separators.
        let mirrored = splits(port.description).take(32).find(is_mirrored);
        (port.description, peer.description) =
            mirrored.or(splits(port.description).next()).unwrap_or_default();
    }
    ports::into_topology(source, FORMAT, &rows)
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::{read, refusal};
    use crate::InputErrorKind::{CutShort, Syntax};

    const CABLE: &str = "CA 2 1 0x50 4x QDR - SW 1 3 0x10 ( 'a' - 's' )\n";

    #[test]
    fn a_line_with_one_end_is_a_port_without_a_cable() {
        let topology = read(&format!("{CABLE}SW 1 36 0x10 4x ???     's'\n"));
        assert_eq!((topology.nodes[1].ports, topology.links.len()), (36, 1));
    }

    #[test]
    fn the_other_ends_line_tells_where_a_description_ends() {
        let back = "SW 1 3 0x10 4x QDR - CA 2 1 0x50 ( 's' - 'a' - 'b' )";
        let nodes = read(&(CABLE.replace("'a'", "'a' - 'b'") + back)).nodes;
        assert_eq!([0, 1].map(|at| nodes[at].description.to_string()), ["a' - 'b", "s"]);
    }

    #[test]
    fn a_line_that_stops_early_is_refused() {
        assert_eq!(refusal(&CABLE[..40]).kind(), CutShort);
        assert_eq!(refusal(&format!("{}\n{CABLE}", &CABLE[..40])).kind(), Syntax);
    }
}
