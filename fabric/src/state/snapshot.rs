//! The LIDs of `opareport -o snapshot`, with the tables of `-r` and the counters of `-s`.

use madlab_mad::wire::{Guid, Lid, parse_number};

use super::{Contents, NodeName, Owner, Reading, Table};
use crate::topology::Source;
use crate::topology::dumps::snapshot::optional;
use crate::topology::xml::{self, Element, children};
use crate::{ForwardingTable, InputError};

pub(super) fn read(
    source: &Source<'_>,
    start: usize,
    contents: &mut Contents,
) -> Result<(), InputError> {
    let (document, lines_before) = xml::parse(source, start)?;
    let root = document.root_element();
    if !root.has_tag_name("Snapshot") {
        return Ok(());
    }
    contents.is_recognized = true;
    // Nodes come in the order of the text, so its lines are counted only once.
    let (text, mut counted, mut line) = (document.input_text().as_bytes(), 0, lines_before + 1);
    for node in children(root, "Nodes").flat_map(|nodes| children(nodes, "Node")) {
        line += memchr::memchr_iter(b'\n', &text[counted..node.range().start]).count();
        counted = node.range().start;
        if read_node(node, line, contents).is_none() {
            contents.damaged.add(line);
        }
        contents.check_table_count(line)?;
    }
    if contents.tables.is_empty() && contents.readings.is_empty() {
        contents.gap = Some("it has no forwarding tables or counters; take it with -r and -s");
    }
    Ok(())
}

/// `None` if something in it cannot be read.
fn read_node(node: Element<'_>, line: usize, contents: &mut Contents) -> Option<()> {
    let guid = Guid(optional(node, "NodeGUID")?);
    let mut is_whole = true;
    for port in children(node, "PortInfo") {
        let number = Some(optional(port, "PortNum")?);
        let lid = Lid(optional(port, "EndPortLID").or(optional(port, "LID")).unwrap_or(0));
        let is_end_port = number == Some(0) || optional(node, "NodeType_Int") != Some(2u8);
        if lid.is_unicast() && is_end_port {
            let lmc = optional(port, "LMC").filter(|&lmc: &u8| lmc < 8).unwrap_or(0);
            let owner = Owner { line, guid, number, rows: 1 };
            contents.owners.extend((0..1 << lmc).map(|bits| (lid.0 | bits, owner)));
        }
        for status in children(port, "PortStatus") {
            let node = NodeName::Guid(guid, None);
            let mut reading = Reading { line, node, number, values: Vec::new() };
            for counter in status.children().filter(Element::is_element) {
                is_whole &= reading.add(counter.tag_name().name(), counter.text().unwrap_or(""));
            }
            contents.readings.push(reading);
        }
    }
    let mut tables = children(node, "SwitchData").flat_map(|data| children(data, "LinearFDB"));
    if let Some(table) = tables.next() {
        let entry = |value: Element<'_>| {
            let lid =
                parse_number(value.attribute("LID")?).filter(|&lid| lid <= Lid::MAX_UNICAST.0);
            Some((lid?, parse_number(value.text()?.trim())?))
        };
        let mut entries: Vec<(u16, u8)> =
            children(table, "Value").map(entry).collect::<Option<_>>()?;
        let stated = children(node, "SwitchInfo").find_map(|info| optional(info, "LinearFDBTop"));
        let highest = entries.iter().map(|&(lid, _)| lid).max();
        let top: u16 = stated.or(highest).unwrap_or(0).min(Lid::MAX_UNICAST.0);
        entries.retain(|&(lid, port)| lid <= top && port != ForwardingTable::NO_PORT);
        let known = 0..=top;
        contents.tables.push(Table { line, switch: guid, top, known, is_whole: true, entries });
    }
    is_whole.then_some(())
}

#[cfg(test)]
mod tests {
    use super::super::samples::{contents, refusal};
    use crate::Counter::{PortRcvErrors, SwPortCongestion};
    use crate::InputErrorKind::{CutShort, UnknownFormat};

    const SNAPSHOT: &str = "<Snapshot><Nodes>\n<Node><NodeGUID>0x10</NodeGUID>\
        <PortInfo><PortNum>0</PortNum><LID>0x4</LID><LMC>1</LMC><PortStatus>\
        <RcvErrors>3</RcvErrors><CongDiscards>2</CongDiscards>\
        <LinkQualityIndicator>5</LinkQualityIndicator></PortStatus></PortInfo>\
        <SwitchInfo><LinearFDBTop>11</LinearFDBTop></SwitchInfo>\
        <SwitchData><LinearFDB><Value LID=\"0xa\">12</Value></LinearFDB></SwitchData>\
        </Node></Nodes></Snapshot>";

    #[test]
    fn a_snapshot_has_lids_tables_and_counters() {
        let file = contents(SNAPSHOT);
        assert!(file.owners.keys().eq(&[4, 5]));
        let table = &file.tables[0];
        assert_eq!((table.line, table.top, &table.entries[..]), (2, 11, &[(10, 12)][..]));
        assert_eq!(file.readings[0].values, [(PortRcvErrors, 3), (SwPortCongestion, 2)]);
    }

    #[test]
    fn other_xml_and_half_a_snapshot_are_refused() {
        assert_eq!(refusal("<Report></Report>").kind(), UnknownFormat);
        assert_eq!(refusal(&SNAPSHOT[..100]).kind(), CutShort);
    }
}
