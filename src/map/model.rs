//! What the page's script knows of the fabric. It is compressed, and unpacked by the browser once
//! the picture is shown. `page/model.js` reads it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use madlab_mad::wire::printable;
use miniz_oxide::deflate::compress_to_vec_zlib;

use super::Map;
use super::grades::Grades;
use super::graph::End;
use super::json::{Written, array, fields};
use super::picture::{Line, LineKind};

/// Higher levels take longer, and gain little.
const COMPRESSION_LEVEL: u8 = 4;

/// `grades` has one entry for each colouring.
pub fn fabric(map: &Map, grades: &[Grades]) -> String {
    let (graph, picture) = (&map.graph, &map.picture);
    let findings =
        map.findings.iter().map(|it| fields! { spots: array(&it.spots), route: it.route });
    let model = fields! {
        nodes: array((0..graph.names.len()).map(|index| node(map, index))),
        cables: array(graph.cables.iter().map(|cable| array(cable.ends))),
        // The cables that only the plan has.
        missing: array((0..graph.cables.len()).filter(|&cable| graph.cables[cable].is_missing)),
        // For each colouring, each cable's grade.
        grades: array(grades.iter().map(|it| array(it.cables.iter().map(|&grade| grade as u8)))),
        lines: array(picture.lines.iter().map(line)),
        // The node of each of the picture's boxes, and the port of each of its cells.
        boxes: array(picture.boxes.iter().map(|&(switch, _)| graph.switches[switch].node)),
        cells: array(picture.cells.iter().map(|cell| cell.end)),
        findings: array(findings),
        // The tables have a row for each of these switches, with a byte for each of these LIDs.
        switches: array(map.readings.tables.keys()),
        lids: array(map.readings.lids.iter().map(|lid| lid.0)),
    };
    packed(model.0.as_bytes())
}

/// The forwarding tables, one after another. They repeat themselves so much that little is left.
pub fn tables(map: &Map) -> String {
    packed(&map.readings.tables.values().map(Vec::as_slice).collect::<Vec<_>>().concat())
}

fn packed(bytes: &[u8]) -> String {
    STANDARD.encode(compress_to_vec_zlib(bytes, COMPRESSION_LEVEL))
}

fn line(line: &Line) -> Written {
    let kind = match line.kind {
        LineKind::Pair => "pair",
        LineKind::Trunk => "trunk",
        LineKind::ShortTrunk => "short trunk",
    };
    fields! { kind: kind, cables: array(&line.cables) }
}

fn node(map: &Map, index: usize) -> Written {
    let (node, name) = (&map.report.subnet.nodes[index], &map.graph.names[index]);
    let description = printable(node.description.text().trim()).into_owned();
    let numbers = (0..=u8::MAX).take(node.ports.len());
    fields! {
        name: name,
        description: Some(description).filter(|description| description != name),
        kind: node.kind.to_string(),
        guid: node.guid.to_string(),
        ports: array(numbers.map(|number| port(map, (index, number)))),
    }
}

fn port(map: &Map, end: End) -> Written {
    let (port, readings) = (map.port(end), map.readings.ports.get(&end));
    // The values are text, since JavaScript's numbers have only 53 bits.
    let listed = |counters: &BTreeMap<&str, u64>| {
        array(counters.iter().map(|(name, value)| (name, value.to_string())))
    };
    let address =
        |guid: crate::Guid| fields! { guid: guid.to_string(), lid: port.lid().0, lmc: port.lmc() };
    fields! {
        state: port.state().map(|state| state.to_string()),
        rate: port.peer.and(port.rate).map(|rate| rate.to_string()),
        address: port.guid.map(address),
        errors: readings.map(|readings| listed(&readings.errors)),
        traffic: readings.map(|readings| listed(&readings.traffic)),
        // Sent and received, in thousandths of the data rate.
        load: map.load(end).map(|load| array(load.map(|part| (part * 1000.0).round() as u32))),
    }
}
