//! OpenSM's `opensm-subnet.lst`, and the `.lst` of ibdiagnet 1 and 2. A line is a cable:
//!
//! ```text
//! { SW Ports:0D SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:.. Rev:.. {leaf} LID:0002 PN:01 }
//! { CA-SM Ports:01 ... {host1} LID:000A PN:01 } PHY=4x LOG=ACT SPD=50
//! ```

use madlab_mad::attr::{NodeType, Speed};
use madlab_mad::wire::{Guid, Lid};

use super::super::source::Source;
use super::super::{PortAddress, Topology};
use super::inventory::{Inventory, NodeRecord};
use super::{Condition, PartialRate, damaged_line, word};
use crate::InputError;

/// What OpenSM prints for a width or speed that is newer than itself.
const UNNAMED: &str = "??";

/// One end of a cable.
struct Port<'a> {
    node: NodeRecord<'a>,
    address: PortAddress,
    has_manager: bool,
}

pub(super) fn is_cable_line(line: &str) -> bool {
    let Some(mut rest) = line.trim_start().strip_prefix('{') else { return false };
    word(&mut rest).is_some() && rest.trim_start().starts_with("Ports:")
}

/// The value of the word that starts with `key`.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_whitespace().find_map(|word| word.strip_prefix(key))
}

fn hex<T: TryFrom<u64>>(text: &str, key: &str) -> Option<T> {
    u64::from_str_radix(value(text, key)?, 16).ok()?.try_into().ok()
}

/// Takes one end, with its braces, off the front of `text`.
fn port<'a>(text: &mut &'a str) -> Option<Port<'a>> {
    let (mut ids, rest) = text.trim_start().strip_prefix('{')?.split_once('{')?;
    // A description may have braces of its own.
    let mut closers = rest.match_indices('}').map(|(at, _)| at);
    let end = closers.find(|&at| rest[at + 1..].trim_start().starts_with("LID:"))?;
    let (address, after) = rest[end + 1..].split_once('}')?;
    *text = after;

    let name = word(&mut ids)?.to_ascii_uppercase();
    let kind = match name.trim_end_matches("-SM") {
        "SW" => NodeType::SWITCH,
        "CA" => NodeType::CA,
        "RT" | "RTR" => NodeType::ROUTER,
        _ => return None,
    };
    // OpenSM swaps the bytes of a peer's 16-bit id as if it had 32 bits.
    let device: u32 = hex(ids, "DevID:").unwrap_or(0);
    let node = NodeRecord {
        kind,
        guid: Guid(hex(ids, "NodeGUID:")?),
        description: &rest[..end],
        ports: hex(ids, "Ports:")?,
        system_guid: Guid(hex(ids, "SystemGUID:").unwrap_or(0)),
        vendor: hex(ids, "VenID:").filter(|vendor: &u32| vendor >> 24 == 0).unwrap_or(0),
        device: u16::try_from(device).unwrap_or((device >> 16) as u16),
    };
    let (port, lid) = (hex(address, "PN:")?, Lid(hex(address, "LID:")?));
    let address = PortAddress { port, guid: hex(ids, "PortGUID:").map(Guid), lid, lmc: 0 };
    // OpenSM marks each port whose LID is its SM LID, and so all that have neither.
    Some(Port { node, address, has_manager: name.ends_with("-SM") && lid.is_unicast() })
}

/// What a line says.
struct Cable<'a> {
    ports: [Port<'a>; 2],
    rate: PartialRate,
    has_unnamed_speed: bool,
    condition: Condition,
}

fn cable(mut text: &str) -> Option<Cable<'_>> {
    let ports = [port(&mut text)?, port(&mut text)?];
    let condition = Condition::of_names(value(text, "LOG=")?);
    // The one width that ibdiagnet 1 and OpenSM may have no name for is 2x.
    let width = Some(value(text, "PHY=")?).filter(|width| !["", UNNAMED].contains(width));
    let speed = value(text, "SPD=").unwrap_or_default();
    let has_unnamed_speed = speed == UNNAMED;
    let speed = if has_unnamed_speed { "NDR" } else { speed };
    let rate = PartialRate::parse(width.unwrap_or("2x"), speed);
    Some(Cable { ports, rate, has_unnamed_speed, condition })
}

pub(super) fn read(source: &Source<'_>) -> Result<Topology, InputError> {
    let cables = || {
        source.lines().filter(|(_, text)| is_cable_line(text)).map(|(line, text)| {
            Ok((line, cable(text).ok_or_else(|| damaged_line(source, line, "a .lst file"))?))
        })
    };
    let names_switches = cables()
        .flatten()
        .any(|(_, cable)| cable.ports.iter().any(|port| port.node.kind == NodeType::SWITCH));
    let mut inventory = Inventory::new(source);
    let (mut fastest, mut is_from_opensm, mut has_unnamed_speeds) = (None, false, false);
    for cable in cables() {
        let cable: Result<_, InputError> = cable;
        let (line, Cable { ports: [near, far], rate, has_unnamed_speed, condition }) = cable?;
        has_unnamed_speeds |= has_unnamed_speed;
        let mut add = |mut port: Port<'_>| {
            // Some generators of these files call every node a CA.
            if !names_switches && port.node.ports > 2 {
                port.node.kind = NodeType::SWITCH;
            }
            let node = inventory.node(line, port.node)?;
            let end = inventory.end(line, port.node.guid, port.address.port)?;
            inventory.address(node, port.address);
            if port.has_manager {
                inventory.set_origin(end);
                is_from_opensm = true;
            }
            Ok::<_, InputError>(end)
        };
        let ends = [add(near)?, add(far)?];
        inventory.cable(line, ends, rate)?;
        inventory.set_condition(ends[0], condition);
        fastest = fastest.max(rate.speed);
    }
    inventory.note_gap("a .lst file has no LMCs, so each port gets one LID");
    if has_unnamed_speeds {
        inventory.note_gap("SPD=?? is taken as NDR, the first that OpenSM 3.3 has no name for");
    }
    if fastest == Some(Speed::Qdr) && !is_from_opensm && !source.text.contains("IBDIAG") {
        inventory
            .note_gap("SPD=10 is taken as QDR, though ibdiagnet 1 says so of faster links too");
    }
    inventory.into_topology()
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::{read, refusal};
    use super::*;
    use crate::InputErrorKind::{CutShort, NoSuchPort};

    const LINE: &str = "{ SW Ports:24 SystemGUID:10 NodeGUID:10 PortGUID:10 VenID:0002C9 DevID:0000 \
        Rev:00 {s} LID:0001 PN:1a } { CA-SM Ports:02 SystemGUID:53 NodeGUID:50 PortGUID:52 \
        VenID:000002C9 DevID:5A440000 Rev:00 {a {x} b} LID:001F PN:02 } PHY=4x LOG=ACT SPD=10\n";

    fn rate(end_of_line: &str) -> String {
        read(&LINE.replace("PHY=4x LOG=ACT SPD=10", end_of_line)).links[0].rate.to_string()
    }

    #[test]
    fn numbers_are_hexadecimal() {
        let Topology { nodes, links, .. } = read(LINE);
        assert_eq!((nodes[0].ports, links[0].ends[0].port), (36, 26));
        assert_eq!(nodes[1].addresses[0].lid, Lid(31));
    }

    #[test]
    fn a_description_may_have_braces() {
        assert_eq!(read(LINE).nodes[1].description.text(), "a {x} b");
    }

    #[test]
    fn a_device_id_may_be_shifted_or_be_in_another_line() {
        let nodes = read(&(LINE.to_owned() + &LINE.replace("DevID:0000", "DevID:BD36"))).nodes;
        assert_eq!([nodes[0].device, nodes[1].device], [0xbd36, 0x5a44]);
    }

    #[test]
    fn programs_attach_where_the_manager_ran() {
        assert_eq!(read(LINE).origin.map(|end| (end.node, end.port)), Some((1, 2)));
    }

    #[test]
    fn an_empty_width_is_2x_and_a_missing_speed_sdr() {
        assert_eq!([rate("PHY= LOG=ACT SPD=10"), rate("PHY=12x LOG=ACT")], ["2xQDR", "12xSDR"]);
    }

    #[test]
    fn in_a_file_without_switches_a_ca_with_many_ports_is_one() {
        let nodes = read(&LINE.replace("{ SW", "{ CA")).nodes;
        assert_eq!([nodes[0].kind, nodes[1].kind], [NodeType::SWITCH, NodeType::CA]);
    }

    #[test]
    fn a_node_must_have_the_port() {
        assert_eq!(refusal(&LINE.replace("PN:02", "PN:03")).kind(), NoSuchPort);
    }

    #[test]
    fn a_line_without_its_end_is_cut_short() {
        assert_eq!(refusal(&LINE[..LINE.len() - 16]).kind(), CutShort);
    }

    #[test]
    fn what_opensm_has_no_name_for_is_2x_and_ndr() {
        assert_eq!(rate("PHY=?? LOG=ACT SPD=??"), "2xNDR");
    }

    #[test]
    fn a_link_that_was_not_active_is_in_the_warning() {
        let warned = |state| read(&LINE.replace("ACT", state)).warnings()[0].contains("not Active");
        assert_eq!(["ACT", "INI", "ARM"].map(warned), [false, true, true]);
    }
}
