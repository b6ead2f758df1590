//! The XML of `opareport -o snapshot`, which has each node's NodeInfo and PortInfo.

use std::collections::HashMap;

use madlab_mad::attr::{NodeType, Rate, RateMask, Rates};
use madlab_mad::wire::{Guid, Lid, parse_number};

use super::super::omni_path::RATE;
use super::super::source::Source;
use super::super::xml::{Element, children, field};
use super::super::{End, PortAddress, Topology};
use super::inventory::{Inventory, NodeRecord};
use super::{Condition, PartialRate};
use crate::InputError;
use crate::InputErrorKind::Syntax;

/// A link that loses a lane stays up, and shows that only in its downgraded widths.
const ACTIVE_WIDTHS: [&str; 3] =
    ["LinkWidthActive_Int", "LinkWidthDowngradeTxActive_Int", "LinkWidthDowngradeRxActive_Int"];

struct Reader<'a> {
    inventory: Inventory<'a>,
    lines_before: usize,
    /// Where the lines of the XML end. The parser would count them anew for each element.
    line_ends: Vec<u32>,
    /// For each port: the rate that it runs at, and those that it supports.
    rates: HashMap<End, (Rate, Rates)>,
}

pub(crate) fn optional<T: TryFrom<u64>>(parent: Element<'_>, name: &'static str) -> Option<T> {
    parse_number(field(parent, name)?)
}

/// Reads the snapshot whose XML has `lines_before` lines of the source in front of it.
pub(in crate::topology) fn read(
    source: &Source<'_>,
    lines_before: usize,
    root: Element<'_>,
) -> Result<Topology, InputError> {
    let xml = root.document().input_text().as_bytes();
    let line_ends = memchr::memchr_iter(b'\n', xml).map(|at| at as u32).collect();
    let inventory = Inventory::new(source);
    let mut reader = Reader { inventory, lines_before, line_ends, rates: HashMap::new() };
    for node in children(root, "Nodes").flat_map(|nodes| children(nodes, "Node")) {
        reader.node(node)?;
    }
    for link in children(root, "Links").flat_map(|links| children(links, "Link")) {
        reader.link(link)?;
    }
    let mut topology = reader.inventory.into_topology()?;
    let ids: Vec<_> = topology.nodes.iter().map(|node| (node.vendor, node.device)).collect();
    topology.use_omni_path_nodes()?;
    for (node, ids) in topology.nodes.iter_mut().zip(ids).filter(|(_, ids)| *ids != (0, 0)) {
        (node.vendor, node.device) = ids;
    }
    Ok(topology)
}

impl Reader<'_> {
    fn line_of(&self, element: Element<'_>) -> usize {
        let start = element.range().start;
        self.lines_before + 1 + self.line_ends.partition_point(|&end| (end as usize) < start)
    }

    fn number<T: TryFrom<u64>>(
        &self,
        parent: Element<'_>,
        name: &'static str,
    ) -> Result<T, InputError> {
        optional(parent, name).ok_or_else(|| {
            let cause = match field(parent, name) {
                Some(text) => format!("{text:?} is not a {name}"),
                None => format!("this element has no {name}"),
            };
            self.inventory.error(Syntax, self.line_of(parent), &cause)
        })
    }

    fn node(&mut self, element: Element<'_>) -> Result<(), InputError> {
        let is_switch = NodeType(self.number(element, "NodeType_Int")?) == NodeType::SWITCH;
        let description = children(element, "NodeDesc").next().and_then(|name| name.text());
        let record = NodeRecord {
            kind: if is_switch { NodeType::SWITCH } else { NodeType::CA },
            guid: Guid(self.number(element, "NodeGUID")?),
            description: description.unwrap_or_default(),
            ports: self.number(element, "NumPorts")?,
            system_guid: Guid(optional(element, "SystemImageGUID").unwrap_or(0)),
            vendor: optional(element, "VendorID").filter(|id: &u32| id >> 24 == 0).unwrap_or(0),
            device: optional(element, "DeviceID").unwrap_or(0),
        };
        self.inventory.node(self.line_of(element), record)?;
        children(element, "PortInfo").try_for_each(|port| self.port(record.guid, port))
    }

    fn port(&mut self, node: Guid, port: Element<'_>) -> Result<(), InputError> {
        let end = self.inventory.end(self.line_of(port), node, self.number(port, "PortNum")?)?;
        // A LID of more than 16 bits is left for the manager to replace.
        let lid = Lid(optional(port, "EndPortLID").or(optional(port, "LID")).unwrap_or(0));
        let lmc = optional(port, "LMC").filter(|&lmc: &u8| lmc < 8).unwrap_or(0);
        self.inventory.address(end.node, PortAddress { port: end.port, guid: None, lid, lmc });
        let [state, physical] = ["PortState_Int", "PhysState_Int"].map(|name| optional(port, name));
        self.inventory.set_condition(end, Condition::of_codes(state, physical));
        let rates = |width, speed| {
            Rates::default()
                .with_mask(RateMask::OPA_WIDTH, optional(port, width).unwrap_or(0))
                .with_mask(RateMask::OPA_SPEED, optional(port, speed).unwrap_or(0))
        };
        let widths = ACTIVE_WIDTHS.into_iter();
        let active = widths.filter_map(|width| rates(width, "LinkSpeedActive_Int").best());
        let supported = rates("LinkWidthSupported_Int", "LinkSpeedSupported_Int");
        self.rates.extend(active.reduce(Rate::lower).map(|rate| (end, (rate, supported))));
        Ok(())
    }

    fn link(&mut self, link: Element<'_>) -> Result<(), InputError> {
        let line = self.line_of(link);
        let end = |side| {
            let Some(port) = children(link, side).next() else {
                return Err(self.inventory.error(
                    Syntax,
                    line,
                    &format!("this link has no {side}"),
                ));
            };
            let node = Guid(self.number(port, "NodeGUID")?);
            self.inventory.end(line, node, self.number(port, "PortNum")?)
        };
        let ends = [end("From")?, end("To")?];
        let [one, other] = ends.map(|end| self.rates.get(&end).copied());
        let rates = one.into_iter().chain(other).map(|(active, _)| active);
        let Rate { lanes, speed } = rates.reduce(Rate::lower).unwrap_or(RATE);
        self.inventory.cable(line, ends, PartialRate { lanes: Some(lanes), speed: Some(speed) })?;
        if let Some(((_, one), (_, other))) = one.zip(other) {
            self.inventory.set_full_rate(ends[0], PartialRate::best_of(one.and(other)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::Flavor;

    use super::super::super::samples::{read, refusal};
    use crate::InputErrorKind::{CutShort, NoSuchNode};

    const SNAPSHOT: &str = "Getting All Node Records...
<Snapshot><Nodes>
<Node><NodeGUID>0x50</NodeGUID><NodeType_Int>1</NodeType_Int><NumPorts>1</NumPorts>
<VendorID>4469</VendorID><DeviceID>0x24f1</DeviceID><PortInfo><PortNum>1</PortNum>
<LinkWidthActive_Int>4</LinkWidthActive_Int><LinkSpeedActive_Int>2</LinkSpeedActive_Int>
</PortInfo></Node>
<Node><NodeGUID>0x10</NodeGUID><NodeType_Int>2</NodeType_Int><NumPorts>24</NumPorts></Node>
</Nodes><Links>
<Link><From><NodeGUID>0x50</NodeGUID><PortNum>1</PortNum></From>
<To><NodeGUID>0x10</NodeGUID><PortNum>7</PortNum></To></Link>
</Links></Snapshot>";

    #[test]
    fn a_snapshot_keeps_its_widths_port_counts_and_device_ids() {
        let topology = read(SNAPSHOT);
        assert_eq!((topology.flavor, topology.links[0].rate.lanes), (Flavor::Opa, 3));
        assert_eq!((topology.nodes[0].device, topology.nodes[1].ports), (0x24f1, 24));
    }

    #[test]
    fn a_link_must_lead_to_a_node() {
        let error = refusal(&SNAPSHOT.replacen("0x10", "0x11", 1));
        assert_eq!((error.kind(), error.line()), (NoSuchNode, Some(9)));
    }

    #[test]
    fn a_snapshot_without_its_end_is_cut_short() {
        assert_eq!(refusal(&SNAPSHOT[..SNAPSHOT.len() - 5]).kind(), CutShort);
    }

    #[test]
    fn a_link_that_has_lost_a_lane_runs_below_its_full_rate() {
        let port = |number| {
            let fields = [
                ("PortNum", number),
                ("LinkWidthSupported_Int", 15),
                ("LinkWidthActive_Int", 8),
                ("LinkWidthDowngradeRxActive_Int", if number == 7 { 4 } else { 8 }),
                ("LinkSpeedSupported_Int", 2),
                ("LinkSpeedActive_Int", 2),
            ];
            let fields = fields.map(|(name, value)| format!("<{name}>{value}</{name}>"));
            format!("<PortInfo>{}</PortInfo></Node>", fields.concat())
        };
        let text = SNAPSHOT.replace("</PortInfo></Node>", &format!("</PortInfo>{}", port(1)));
        let topology =
            read(&text.replace("</NumPorts></Node>", &format!("</NumPorts>{}", port(7))));
        assert_eq!((topology.links[0].rate.lanes, topology.full_rates[&0].lanes), (3, 4));
    }
}
