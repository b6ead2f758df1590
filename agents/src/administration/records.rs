//! The records of nodes, ports, switches, links, forwarding tables and the manager.

use madlab_mad::attr::{PortState, ib, opa};
use madlab_mad::wire::{Flavor, Lid, Record, Status};

use super::selection::{Selection, is_base_lid};
use super::view::View;
use crate::discovery::{PortInfo, SwitchInfo};

/// Offers a record in the flavor of the request. `$flavor` stands for the module `ib` or `opa`, and
/// `$lid` for a function that makes a LID into that flavor's type.
macro_rules! offer {
    ($selection:expr, |$flavor:ident, $lid:ident| $record:expr) => {
        if $selection.schema.flavor == Flavor::Opa {
            use opa as $flavor;
            let $lid = |lid: Lid| u32::from(lid.0);
            $selection.offer(&$record)
        } else {
            use ib as $flavor;
            let $lid = |lid: Lid| lid;
            $selection.offer(&$record)
        }
    };
}

/// Replaces each LID that names a port in the request by that port's base LID, as records have it.
pub(super) fn use_base_lids(view: &View, selection: &mut Selection) {
    for field in selection.fields.iter().filter(|field| is_base_lid(selection.schema, field)) {
        let asked = field.number(&selection.template).and_then(|lid| lid.try_into().ok());
        if let Some(end) = asked.and_then(|lid| view.owner_of(Lid(lid))) {
            field.saturate(&mut selection.template, view.subnet.port(end).lid().0.into());
        }
    }
}

/// Has port 0 of a host stand for the port that has the request's LID, as it does in an SMP.
pub(super) fn use_own_port(view: &View, selection: &mut Selection) {
    let owner = selection.given("LID").and_then(|lid| view.owner_of(Lid(lid.try_into().ok()?)));
    if owner.is_some_and(|(node, _)| !view.subnet.nodes[node].is_switch()) {
        for name in ["PortNum", "OutputPortNum"] {
            if selection.given(name) == Some(0) {
                selection.ignore(&[name]);
            }
        }
    }
}

pub(super) fn nodes(view: &View, selection: &mut Selection) -> Result<(), Status> {
    let version = view.subnet.flavor.base_version();
    view.subnet.end_ports().try_for_each(|end @ (index, number)| {
        let (node, port) = (&view.subnet.nodes[index], view.subnet.port(end));
        offer!(selection, |flavor, lid| {
            *flavor::NodeRecord::default()
                .set_lid(lid(port.lid()))
                .set_description(*flavor::NodeDescription::default().set_text(node.description))
                .set_info(
                    *flavor::NodeInfo::default()
                        .set_base_version(version)
                        .set_class_version(version)
                        .set_node_type(node.kind)
                        .set_num_ports((node.ports.len() - 1) as u8)
                        .set_system_image_guid(node.system_guid)
                        .set_node_guid(node.guid)
                        .set_port_guid(port.guid.unwrap_or_default())
                        .set_partition_cap(node.partition_cap)
                        .set_device_id(node.device)
                        .set_revision(node.revision)
                        .set_local_port(number)
                        .set_vendor_id(node.vendor),
                )
        })
    })
}

/// No record shows an M_Key.
pub(super) fn ports(view: &View, selection: &mut Selection) -> Result<(), Status> {
    let options = selection.given("Options").unwrap_or(0) as u8;
    for node in &view.subnet.nodes {
        for (number, port) in node.numbered_ports() {
            let lid = node.end_port(number).lid();
            match port.info.clone() {
                Some(PortInfo::Ib(mut info)) => selection.offer(
                    ib::PortInfoRecord::default()
                        .set_end_port_lid(lid)
                        .set_port(number)
                        .set_options(options)
                        .set_info(*info.set_m_key(0)),
                )?,
                // opa-fm has no records of ports that are down, though OpenSM has.
                Some(PortInfo::Opa(info)) if info.state() == PortState::DOWN => {}
                Some(PortInfo::Opa(info)) if selection.schema.flavor == Flavor::Ib => selection
                    .offer(
                        ib::PortInfoRecord::default()
                            .set_end_port_lid(lid)
                            .set_port(number)
                            .set_info(as_infiniband(&info)),
                    )?,
                Some(PortInfo::Opa(mut info)) => selection.offer(
                    opa::PortInfoRecord::default()
                        .set_end_port_lid(lid.0.into())
                        .set_port(number)
                        .set_info(*info.set_m_key(0)),
                )?,
                None => {}
            }
        }
    }
    Ok(())
}

/// The address and the state of an Omni-Path port, for software that knows only InfiniBand.
fn as_infiniband(info: &opa::PortInfo) -> ib::PortInfo {
    *ib::PortInfo::default()
        .set_gid_prefix(info.subnet_prefix())
        .set_lid(Lid(info.lid() as u16))
        .set_lmc(info.lmc())
        .set_sm_lid(Lid(info.sm_lid() as u16))
        .set_capability_mask(info.capability_mask())
        .set_local_port(info.local_port())
        .set_state(info.state())
        .set_physical_state(info.physical_state())
}

pub(super) fn switches(view: &View, selection: &mut Selection) -> Result<(), Status> {
    view.subnet.nodes.iter().try_for_each(|node| match (&node.switch_info, node.ports[0].lid()) {
        (Some(SwitchInfo::Ib(info)), lid) => {
            selection.offer(ib::SwitchInfoRecord::default().set_lid(lid).set_info(*info))
        }
        (Some(SwitchInfo::Opa(info)), lid) => {
            selection.offer(opa::SwitchInfoRecord::default().set_lid(lid.0.into()).set_info(**info))
        }
        (None, _) => Ok(()),
    })
}

pub(super) fn manager(view: &View, selection: &mut Selection) -> Result<(), Status> {
    let own = view.subnet.port((0, view.subnet.origin)).lid();
    offer!(selection, |flavor, lid| {
        *flavor::SmInfoRecord::default()
            .set_lid(lid(own))
            .set_info(Record::from_bytes(&view.sm_info))
    })
}

/// Each link has a record for each direction.
pub(super) fn links(view: &View, selection: &mut Selection) -> Result<(), Status> {
    view.subnet.links().flat_map(|[near, far]| [[near, far], [far, near]]).try_for_each(|ends| {
        let [(from, from_port), (to, to_port)] =
            ends.map(|(node, number)| (view.subnet.nodes[node].end_port(number).lid(), number));
        offer!(selection, |flavor, lid| {
            *flavor::LinkRecord::default()
                .set_from_lid(lid(from))
                .set_from_port(from_port)
                .set_to_port(to_port)
                .set_to_lid(lid(to))
        })
    })
}

pub(super) fn forwarding_blocks(view: &mut View, selection: &mut Selection) -> Result<(), Status> {
    // Computing a table takes time, so it is done only for the switches that can match.
    let asked = selection.given("LID");
    let nodes = view.subnet.nodes.iter().enumerate().filter(|(_, node)| node.is_switch());
    let switches: Vec<_> = nodes
        .map(|(index, node)| (index, node.ports[0].lid()))
        .filter(|(_, lid)| asked.is_none_or(|asked| asked == lid.0.into()))
        .collect();
    for &(node, own) in &switches {
        let blocks = view.table(node).chunks(ib::LinearForwardingTable::LAYOUT.size);
        let blocks_each = if selection.gives("BlockNum") { 1 } else { blocks.len() };
        selection.check_room_for(blocks_each * switches.len())?;
        for (block, ports) in blocks.enumerate() {
            offer!(selection, |flavor, lid| {
                *flavor::LftRecord::default()
                    .set_lid(lid(own))
                    .set_block(block as _)
                    .set_table(Record::from_bytes(ports))
            })?;
        }
    }
    Ok(())
}
