//! The records of nodes, ports, switches, links and tables.

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Lid, Record, Schema, Status};
use rustc_hash::FxHashMap;

use super::selection::Selection;
use crate::discovery::{PortInfo, Subnet, SwitchInfo};
use crate::manager::routing::Router;

/// The most bytes of forwarding tables that are kept for the next request.
const KEPT_TABLES: usize = 32 << 20;

/// The subnet as the last sweep left it.
#[derive(Debug)]
pub(super) struct View {
    pub subnet: Subnet,
    sm_info: Vec<u8>,
    /// Made when a request first needs routes. They are worked out again, not stored.
    router: Option<Router>,
    tables: FxHashMap<usize, Vec<u8>>,
}

impl View {
    pub fn new(subnet: Subnet, sm_info: Vec<u8>) -> Self {
        Self { subnet, sm_info, router: None, tables: FxHashMap::default() }
    }

    /// The forwarding table that the switch with this node index was given.
    pub fn table(&mut self, node: usize) -> &[u8] {
        let router = self.router.get_or_insert_with(|| Router::new(&self.subnet));
        if self.tables.len() * usize::from(router.top.0) > KEPT_TABLES {
            self.tables.clear();
        }
        let table = || {
            router.switches.binary_search(&node).map(|rank| router.table(rank)).unwrap_or_default()
        };
        self.tables.entry(node).or_insert_with(table)
    }

    pub fn select(
        &mut self,
        schema: &Schema,
        single: bool,
        selection: &mut Selection,
    ) -> Result<(), Status> {
        let opa = schema.flavor == Flavor::Opa;
        self.resolve_lids(opa, selection);
        match schema.id {
            ib::PathRecord::ID => self.paths(single, selection),
            ib::NodeRecord::ID => self.nodes(opa, selection),
            ib::LinkRecord::ID => self.links(opa, selection),
            ib::LftRecord::ID => self.forwarding_blocks(opa, selection),
            // The rest hold what only the subnet's own flavor has.
            _ if schema.flavor != self.subnet.flavor => Err(Status::UNSUPPORTED),
            ib::PortInfoRecord::ID => self.ports(opa, selection),
            ib::SwitchInfoRecord::ID => self.subnet.nodes.iter().try_for_each(|node| {
                match (&node.switch_info, node.ports[0].lid()) {
                    (Some(SwitchInfo::Ib(info)), lid) => selection
                        .offer(ib::SwitchInfoRecord::default().set_lid(lid).set_info(*info)),
                    (Some(SwitchInfo::Opa(info)), lid) => selection.offer(
                        opa::SwitchInfoRecord::default().set_lid(lid.0.into()).set_info(**info),
                    ),
                    (None, _) => Ok(()),
                }
            }),
            ib::SmInfoRecord::ID => {
                let (lid, info) = (self.subnet.port((0, self.subnet.origin)).lid(), &self.sm_info);
                match opa {
                    true => selection.offer(
                        opa::SmInfoRecord::default()
                            .set_lid(lid.0.into())
                            .set_info(Record::from_bytes(info)),
                    ),
                    false => selection.offer(
                        ib::SmInfoRecord::default().set_lid(lid).set_info(Record::from_bytes(info)),
                    ),
                }
            }
            _ => Err(Status::UNSUPPORTED),
        }
    }

    /// A record is keyed by its port's base LID, but may be asked for by any LID of the port.
    fn resolve_lids(&self, opa: bool, selection: &mut Selection) {
        let keyed = selection.fields.first().is_some_and(|field| field.name.ends_with("LID"))
            && selection.mask & 1 != 0;
        let at = if opa { 2 } else { 0 };
        let asked = Lid(u16::from_be_bytes([selection.template[at], selection.template[at + 1]]));
        if let Some(end) = keyed.then(|| self.owner_of(asked)).flatten() {
            selection.template[at..][..2]
                .copy_from_slice(&self.subnet.port(end).lid().0.to_be_bytes());
        }
    }

    pub fn owner_of(&self, lid: Lid) -> Option<(usize, u8)> {
        self.subnet.end_ports().find(|&end| {
            let port = self.subnet.port(end);
            port.lid().is_unicast() && port.lid().0 >> port.lmc() == lid.0 >> port.lmc()
        })
    }

    fn nodes(&self, opa: bool, selection: &mut Selection) -> Result<(), Status> {
        self.subnet.end_ports().try_for_each(|end| {
            let (node, port, version) = (
                &self.subnet.nodes[end.0],
                self.subnet.port(end),
                self.subnet.flavor.base_version(),
            );
            macro_rules! record {
                ($flavor:ident, $lid:expr) => {{
                    let mut info = $flavor::NodeInfo::default();
                    info.set_base_version(version)
                        .set_class_version(version)
                        .set_node_type(node.kind)
                        .set_num_ports((node.ports.len() - 1) as u8)
                        .set_system_image_guid(node.system_guid)
                        .set_node_guid(node.guid)
                        .set_port_guid(port.guid.unwrap_or_default())
                        .set_partition_cap(node.partition_cap)
                        .set_device_id(node.device)
                        .set_revision(node.revision)
                        .set_local_port(end.1)
                        .set_vendor_id(node.vendor);
                    let description =
                        *$flavor::NodeDescription::default().set_text(node.description);
                    selection.offer(
                        $flavor::NodeRecord::default()
                            .set_lid($lid)
                            .set_info(info)
                            .set_description(description),
                    )
                }};
            }
            if opa { record!(opa, port.lid().0.into()) } else { record!(ib, port.lid()) }
        })
    }

    fn ports(&self, opa: bool, selection: &mut Selection) -> Result<(), Status> {
        // A port matches if it has at least the capabilities that are asked for.
        let wanted = match (opa, selection.gives("CapabilityMask")) {
            (false, true) => {
                ib::PortInfoRecord::from_bytes(&selection.template).info().capability_mask()
            }
            _ => 0,
        };
        selection.ignore(&["CapabilityMask", "Options"]);
        self.subnet.nodes.iter().try_for_each(|node| {
            node.numbered_ports().try_for_each(|(number, port)| {
                match (port.info.clone(), node.end_port(number).lid()) {
                    (Some(PortInfo::Ib(mut info)), lid)
                        if info.capability_mask() & wanted == wanted =>
                    {
                        selection.offer(
                            ib::PortInfoRecord::default()
                                .set_end_port_lid(lid)
                                .set_port(number)
                                .set_info(*info.set_m_key(0)),
                        )
                    }
                    (Some(PortInfo::Opa(mut info)), lid) => selection.offer(
                        opa::PortInfoRecord::default()
                            .set_end_port_lid(lid.0.into())
                            .set_port(number)
                            .set_info(*info.set_m_key(0)),
                    ),
                    _ => Ok(()),
                }
            })
        })
    }

    fn links(&self, opa: bool, selection: &mut Selection) -> Result<(), Status> {
        self.subnet.links().flat_map(|[near, far]| [[near, far], [far, near]]).try_for_each(
            |ends| {
                let [(from, from_port), (to, to_port)] = ends
                    .map(|(node, number)| (self.subnet.nodes[node].end_port(number).lid(), number));
                if opa {
                    let mut record = opa::LinkRecord::default();
                    selection.offer(
                        record
                            .set_from_lid(from.0.into())
                            .set_from_port(from_port)
                            .set_to_port(to_port)
                            .set_to_lid(to.0.into()),
                    )
                } else {
                    let mut record = ib::LinkRecord::default();
                    selection.offer(
                        record
                            .set_from_lid(from)
                            .set_from_port(from_port)
                            .set_to_port(to_port)
                            .set_to_lid(to),
                    )
                }
            },
        )
    }

    fn forwarding_blocks(&mut self, opa: bool, selection: &mut Selection) -> Result<(), Status> {
        let asked = match opa {
            true => opa::LftRecord::from_bytes(&selection.template).lid(),
            false => ib::LftRecord::from_bytes(&selection.template).lid().0.into(),
        };
        let nodes = self.subnet.nodes.iter().enumerate().filter(|(_, node)| node.is_switch());
        let switches = nodes.map(|(index, node)| (index, node.ports[0].lid()));
        let switches: Vec<_> = switches
            .filter(|(_, lid)| !selection.gives("LID") || u32::from(lid.0) == asked)
            .collect();
        for &(node, lid) in &switches {
            let blocks = self.table(node).chunks(64);
            selection.expect(
                if selection.gives("BlockNum") { 1 } else { blocks.len() } * switches.len(),
            )?;
            for (block, ports) in (0..).zip(blocks) {
                match opa {
                    true => selection.offer(
                        opa::LftRecord::default()
                            .set_lid(lid.0.into())
                            .set_block(block.into())
                            .set_table(Record::from_bytes(ports)),
                    ),
                    false => selection.offer(
                        ib::LftRecord::default()
                            .set_lid(lid)
                            .set_block(block)
                            .set_table(Record::from_bytes(ports)),
                    ),
                }?;
            }
        }
        Ok(())
    }
}
