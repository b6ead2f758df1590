//! The output of `iblinkinfo`, plain and with `-l`.
//!
//! ```text
//! CA: host3:
//!       0x0002c90300b00030  12  1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  3  1[  ] "leaf" ( )
//! Switch: 0x0002c90300a00020 leaf:
//!            3    1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  12  1[  ] "host3" ( )
//! ```
//!
//! With `-l` there are no headings. A line starts with its port's GUID and description, and has the
//! peer's GUID too.

use std::collections::{HashMap, HashSet};

use madlab_mad::attr::NodeType;
use madlab_mad::wire::{Guid, Lid};

use super::super::Topology;
use super::super::source::Source;
use super::ports::{self, Identity, Port, Row};
use super::{
    Condition, PartialRate, damaged_line, guid_of, lanes_of, lid_of, port_of, speed_of, word,
};
use crate::{InputError, InputErrorKind};

const FORMAT: &str = "`iblinkinfo`";
/// The tool prints no longer heading, and each line under one would cost its length again.
const MAX_HEADING_BYTES: usize = 1024;

/// The line above a node's ports.
#[derive(Clone, Copy)]
struct Heading<'a> {
    line: usize,
    kind: NodeType,
    /// Only a switch has it here.
    guid: Option<Guid>,
    description: &'a str,
    /// The LID in the first line under it.
    lid: Option<Lid>,
}

pub(super) fn is_port_line(line: &str) -> bool {
    line.trim_start().starts_with(|c: char| c.is_ascii_digit()) && line.contains("==(")
}

fn heading(line: usize, mut text: &str) -> Option<Heading<'_>> {
    // A terminal may have cut the line before its colon.
    text = text.trim_end().strip_suffix(':').unwrap_or(text);
    let (kind, guid) = match word(&mut text)?.to_ascii_lowercase().as_str() {
        "switch:" | "switch" => (NodeType::SWITCH, Some(guid_of(word(&mut text)?)?)),
        "ca:" => (NodeType::CA, None),
        "router:" => (NodeType::ROUTER, None),
        _ => return None,
    };
    let description = text.strip_prefix(char::is_whitespace).unwrap_or(text);
    Some(Heading { line, kind, guid, description, lid: None })
}

/// The text before the first quote, between it and the last one, and after that.
fn split_at_quotes(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('"')?;
    let (inside, after) = rest.rsplit_once('"')?;
    Some((before, inside, after))
}

/// Reads `LID PORT[  ]`, which may have a GUID in front. The brackets hold a chassis's own number.
fn port<'a>(text: &str, description: &'a str) -> Option<Port<'a>> {
    let mut words = text.split_once('[')?.0.split_whitespace().rev();
    let (number, lid) = (port_of(words.next()?)?, lid_of(words.next()?)?);
    let identity = match words.next() {
        Some(guid) => Identity::Guid(guid_of(guid)?),
        None if lid.is_unicast() => Identity::Lid(lid),
        None => Identity::Description(description),
    };
    Some(Port { identity, number, lid, description, kind: None, heading: None })
}

/// The best width and speed that `text` names, as in `4X 10.0 Gbps (FDR10)`. A tool that is older
/// than the link prints PortInfo's code, as in `undefined (16)`.
fn rate_in(text: &str) -> PartialRate {
    let mut words = text.split([' ', '\t', '\u{a0}', '(', ')']).filter(|word| !word.is_empty());
    let mut rate = PartialRate::default();
    while let Some(mut word) = words.next() {
        if word == "undefined" {
            word = match words.next() {
                Some("16") if rate.lanes.is_none() => "2X",
                Some("4") => "HDR",
                Some("8") => "NDR",
                _ => continue,
            };
        }
        (rate.lanes, rate.speed) = (rate.lanes.max(lanes_of(word)), rate.speed.max(speed_of(word)));
    }
    rate
}

fn row(line: usize, text: &str) -> Option<Row<'_>> {
    let (own, rest) = text.split_once("==(")?;
    let (link, far) = rest.split_once("==>")?;
    let own = match split_at_quotes(own) {
        Some((guid, description, address)) => Port {
            identity: Identity::Guid(guid_of(guid.trim())?),
            ..port(address, description.trim_start())?
        },
        None => port(own, "")?,
    };
    let (address, description, notes) = split_at_quotes(far)?;
    let has_peer = address.contains(|c: char| c.is_ascii_digit());
    let peer = if has_peer { Some(port(address, description)?) } else { None };
    let (rate, full_rate, condition) = (rate_in(link), rate_in(notes), Condition::of_names(link));
    Some(Row { line, port: own, peer, rate, full_rate, condition })
}

/// The error for a line that [`row`] cannot read.
fn refuse_line(source: &Source<'_>, line: usize, text: &str) -> InputError {
    let is_labelled = |word: &str| word.ends_with('[') && word.contains('/');
    if !text.split_whitespace().any(is_labelled) {
        return damaged_line(source, line, FORMAT);
    }
    let cause =
        "this is ibdiagnet2's .iblinkinfo, which has its ports' labels and not their numbers";
    let error = InputError::new(InputErrorKind::UnknownFormat, cause);
    error.advise("give the folder that it is in, or its .db_csv").at(source.name, line)
}

impl<'a> Heading<'a> {
    /// Tells a port what the heading says of its node, unless `grep` has removed its own heading.
    fn apply(&mut self, port: &mut Port<'a>) {
        let has_guid = matches!(port.identity, Identity::Guid(_));
        match self.guid {
            Some(guid) if !has_guid && *self.lid.get_or_insert(port.lid) == port.lid => {
                port.identity = Identity::Guid(guid);
            }
            None if has_guid && port.description.is_empty() => {}
            Some(_) | None => return,
        }
        port.description = self.description;
        (port.kind, port.heading) = (Some(self.kind), Some(self.line));
    }
}

/// The end ports that have something in common.
#[derive(Clone, Copy)]
enum Owners<'a> {
    One(Identity<'a>),
    Several,
}

impl<'a> Owners<'a> {
    fn add(&mut self, identity: Identity<'a>) {
        if !matches!(*self, Self::One(known) if known == identity) {
            *self = Self::Several;
        }
    }
}

/// Finds the line of each peer that has no GUID. Its LID is enough unless that is 0 or a duplicate.
/// Then it is the one line that shows the same cable from the other end.
fn identify_peers<'a>(source: &Source<'_>, rows: &mut [Row<'a>]) -> Result<(), InputError> {
    let shown = |port: &Port<'a>| (port.lid, port.number, port.description.trim());
    let (mut by_lid, mut by_cable) = (HashMap::new(), HashMap::new());
    for Row { port, peer, .. } in &*rows {
        let first = Owners::One(port.identity);
        by_lid.entry(port.lid).or_insert(first).add(port.identity);
        if let Some(peer) = peer {
            by_cable.entry((shown(port), shown(peer))).or_insert(first).add(port.identity);
        }
    }
    for Row { line, port, peer, .. } in rows {
        let Some(peer) = peer.as_mut().filter(|peer| !matches!(peer.identity, Identity::Guid(_)))
        else {
            continue;
        };
        let with_lid = by_lid.get(&peer.lid).filter(|_| peer.lid.is_unicast());
        match (with_lid, by_cable.get(&(shown(peer), shown(port)))) {
            (_, Some(&Owners::One(identity))) | (Some(&Owners::One(identity)), _) => {
                peer.identity = identity;
            }
            (None, None) => {}
            (Some(Owners::Several), _) | (None, Some(Owners::Several)) => {
                let cause = format!(
                    "several nodes have LID {} and could be this \"{}\"; give the output of \
                     `iblinkinfo -l`, which has their GUIDs",
                    peer.lid, peer.description
                );
                return Err(
                    InputError::new(InputErrorKind::Ambiguous, cause).at(source.name, *line)
                );
            }
        }
    }
    Ok(())
}

/// Peers that have no lines of their own may share a LID, or have none and share a description.
/// Two cables do not end at one port, so such peers are told apart by their cables.
fn separate_namesakes(rows: &mut [Row<'_>]) {
    let listed: HashSet<_> = rows.iter().map(|row| row.port.identity).collect();
    let is_unlisted = |peer: &Port<'_>| {
        !matches!(peer.identity, Identity::Guid(_)) && !listed.contains(&peer.identity)
    };
    let (mut first_cables, mut shared, mut first_lines) =
        (HashMap::new(), HashSet::new(), HashMap::new());
    for Row { line, port, peer, .. } in &*rows {
        let Some(peer) = peer.filter(is_unlisted) else { continue };
        let (near, far) = ((port.identity, port.number), (peer.identity, peer.number));
        first_lines.entry(near).or_insert(*line);
        if *first_cables.entry(far).or_insert(near) != near {
            shared.insert(far);
        }
    }
    for Row { port, peer, .. } in rows {
        if let Some(peer) = peer
            && shared.contains(&(peer.identity, peer.number))
        {
            peer.identity = Identity::PeerInLine(first_lines[&(port.identity, port.number)]);
        }
    }
}

pub(super) fn read(source: &Source<'_>) -> Result<Topology, InputError> {
    let mut rows = Vec::new();
    let mut above: Option<Heading<'_>> = None;
    for (line, text) in source.lines() {
        if is_port_line(text) {
            let mut row = row(line, text).ok_or_else(|| refuse_line(source, line, text))?;
            if !matches!(row.port.identity, Identity::Guid(_)) {
                row.port.kind = Some(NodeType::SWITCH);
            }
            if let Some(heading) = &mut above {
                heading.apply(&mut row.port);
            }
            rows.push(row);
        } else if let Some(heading) =
            heading(line, text).filter(|_| text.len() <= MAX_HEADING_BYTES)
        {
            above = Some(heading);
        }
    }
    identify_peers(source, &mut rows)?;
    separate_namesakes(&mut rows);
    ports::into_topology(source, FORMAT, &rows)
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::Speed;

    use super::super::super::samples::{neighbors, read, refusal};
    use super::*;

    const PLAIN: &str = r#"CA: a:
  0x50  7  1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  9  1[  ] "s" ( Could be 25.78125 Gbps)
CA: b:
  0x60  8  1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  9  2[  ] "s" ( )
Switch: 0x10 s:
  9  1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  7  1[  ] "a" ( Could be 25.78125 Gbps)
  9  2[12] ==( 4X 10.0 Gbps Active/  LinkUp) (HOQ:18 VL_Stall:7)==>  8  1[  ] "b" ( )
  9  3[  ] ==( 4X 10.0 Gbps Initialize/  LinkUp)==>      "Port not available"
  9  4[  ] ==(                Down/Disabled)==>             [  ] "" ( )
"#;

    fn without_lids(text: &str) -> String {
        ["  7  ", "  8  ", "  9  "].iter().fold(text.into(), |text, lid| text.replace(lid, "  0  "))
    }

    #[test]
    fn a_port_without_a_peer_has_no_cable() {
        let topology = read(PLAIN);
        assert_eq!(
            (neighbors(&topology, "s"), topology.nodes[1].ports),
            (vec!["a".into(), "b".into()], 4)
        );
    }

    #[test]
    fn the_file_of_ibdiagnet2_with_labels_for_numbers_is_refused_by_name() {
        let error = refusal(&PLAIN.replace("7  1[", "7  B9D0F1/1/1["));
        assert!(error.to_string().contains("ibdiagnet2's .iblinkinfo"), "{error}");
    }

    #[test]
    fn a_disabled_port_is_kept_so() {
        assert_eq!(read(PLAIN).disabled.iter().map(|end| end.port).collect::<Vec<_>>(), [4]);
    }

    #[test]
    fn could_be_gives_the_rate_that_both_ends_support() {
        assert_eq!(read(PLAIN).full_rates, [(0, "4xEDR".parse().unwrap())].into());
    }

    #[test]
    fn without_lids_a_cable_is_found_by_its_descriptions_and_ports() {
        assert_eq!(read(&without_lids(PLAIN)).links, read(PLAIN).links);
    }

    #[test]
    fn namesakes_without_lids_are_refused() {
        let twice = format!("{PLAIN}{}", PLAIN.replace("0x", "0x1"));
        assert_eq!(refusal(&without_lids(&twice)).kind(), InputErrorKind::Ambiguous);
    }

    #[test]
    fn lines_without_their_headings_get_descriptions_from_their_peers() {
        let lines: Vec<_> = PLAIN.lines().filter(|line| line.contains("Active")).collect();
        assert_eq!(neighbors(&read(&lines.join("\n")), "s"), ["a", "b"]);
    }

    #[test]
    fn a_heading_needs_no_colon_at_its_end() {
        assert_eq!(read(&PLAIN.replace(":\n", "\n")), read(PLAIN));
    }

    #[test]
    fn a_width_or_speed_that_the_tool_has_no_name_for_is_read_from_its_code() {
        let rate = |lanes, speed| PartialRate { lanes: Some(lanes), speed };
        assert_eq!(rate_in("undefined (16) 53.125 Gbps Active"), rate(2, Some(Speed::Hdr)));
        assert_eq!(rate_in("4X undefined (8) Active"), rate(4, Some(Speed::Ndr)));
        assert_eq!(rate_in("4X undefined (5) Active"), rate(4, None));
    }

    #[test]
    fn hosts_without_lines_of_their_own_may_share_a_lid_or_have_none() {
        for lid in [0, 7] {
            let line = |port| format!("9 {port}[] ==( 4X 10.0 Gbps)==> {lid} 1[] \"HCA\" ( )\n");
            let topology = read(&format!("Switch: 0x10 s:\n{}{}{}", line(1), line(2), line(1)));
            assert_eq!(neighbors(&topology, "s"), ["HCA", "HCA"]);
            assert_eq!(topology.nodes.len(), 3);
        }
    }
}
