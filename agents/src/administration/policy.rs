//! The partitions of a manager that has no policy, and Omni-Path's records of them and of its
//! device groups. They are those of opa-fm's default configuration.

use madlab_mad::attr::{PortState, opa};
use madlab_mad::wire::{Description, Flavor, PKey, Record, Status};

use super::selection::Selection;
use super::view::{End, View};
use crate::discovery::{PortInfo, Subnet};

/// The partition of IPoIB and other data. Omni-Path keeps the default one for management.
pub(super) fn data_partition(flavor: Flavor) -> PKey {
    if flavor == Flavor::Opa { PKey(0x8001) } else { PKey::DEFAULT }
}

/// Whether every port is in this key's partition. The manager makes no others.
pub(super) fn has_partition(flavor: Flavor, key: PKey) -> bool {
    [PKey::DEFAULT, data_partition(flavor)].map(PKey::partition).contains(&key.partition())
}

/// One virtual fabric for each partition. Every service and group belongs to the one for data.
pub(super) fn virtual_fabrics(selection: &mut Selection) -> Result<(), Status> {
    let asked = opa::VfInfoRecord::from_bytes(&selection.template);
    let gives_pkey = selection.gives("P_Key");
    selection.ignore(&["P_Key"]);
    let fabric = |index, name, pkey| {
        let mut record = *opa::VfInfoRecord::default().set_index(index).set_pkey(pkey);
        *record.set_name(Description::new(name)).set_routing_sls(1)
    };
    let mut data = fabric(0, "Default", data_partition(Flavor::Opa));
    if selection.gives("ServiceID") {
        data.set_service_id(asked.service_id());
    }
    if selection.gives("MGID") {
        data.set_mgid(asked.mgid());
    }
    let fabrics = [data, fabric(1, "Admin", PKey::DEFAULT_LIMITED)].into_iter();
    let mut fitting =
        fabrics.filter(|it| !gives_pkey || it.pkey().partition() == asked.pkey().partition());
    fitting.try_for_each(|record| selection.offer(&record))
}

type IsMember = fn(&Subnet, End) -> bool;

const DEVICE_GROUPS: [(&str, IsMember); 7] = [
    ("All", |_, _| true),
    ("AllFIs", |subnet, (node, _)| !subnet.nodes[node].is_switch()),
    ("AllSWs", |subnet, (node, _)| subnet.nodes[node].is_switch()),
    ("AllSWE0s", |subnet, (node, port)| port == 0 && subnet.nodes[node].has_enhanced_port0()),
    ("AllEndNodes", |subnet, (node, port)| {
        !subnet.nodes[node].is_switch() || (port == 0 && subnet.nodes[node].has_enhanced_port0())
    }),
    ("AllMgmtAllowed", |subnet, end| {
        subnet.nodes[end.0].is_switch()
            || matches!(&subnet.port(end).info, Some(PortInfo::Opa(info)) if info.management_allowed())
    }),
    ("Self", |subnet, end| end == (0, subnet.origin)),
];

pub(super) fn device_group_names(selection: &mut Selection) -> Result<(), Status> {
    DEVICE_GROUPS.iter().try_for_each(|(name, _)| {
        selection.offer(opa::DeviceGroupNameRecord::default().set_name(Description::new(name)))
    })
}

pub(super) fn device_group_members(view: &View, selection: &mut Selection) -> Result<(), Status> {
    for (name, is_member) in DEVICE_GROUPS {
        for (index, node) in view.subnet.nodes.iter().enumerate() {
            let up = node.numbered_ports().filter(|(_, port)| port.state() > Some(PortState::DOWN));
            for (number, _) in up.filter(|&(number, _)| is_member(&view.subnet, (index, number))) {
                selection.offer(
                    opa::DeviceGroupMemberRecord::default()
                        .set_lid(node.end_port(number).lid().0.into())
                        .set_port(number)
                        .set_group(Description::new(name))
                        .set_guid(node.end_port(number).guid.unwrap_or_default())
                        .set_description(
                            *opa::NodeDescription::default().set_text(node.description),
                        ),
                )?;
            }
        }
    }
    Ok(())
}

/// A node has the address of its first end port.
pub(super) fn device_tree(view: &View, selection: &mut Selection) -> Result<(), Status> {
    for node in &view.subnet.nodes {
        let Some(first) = node.ports.iter().find(|port| port.guid.is_some()) else { continue };
        let mut active = [0; 4];
        for (number, _) in
            node.numbered_ports().filter(|(_, port)| port.state() == Some(PortState::ACTIVE))
        {
            active[3 - usize::from(number / 64)] |= 1 << (number % 64);
        }
        selection.offer(
            opa::DeviceTreeMemberRecord::default()
                .set_lid(first.lid().0.into())
                .set_num_ports((node.ports.len() - 1) as u8)
                .set_node_type(node.kind)
                .set_active_ports(active)
                .set_guid(first.guid.unwrap_or_default())
                .set_system_image_guid(node.system_guid)
                .set_description(*opa::NodeDescription::default().set_text(node.description)),
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::request;
    use super::*;

    fn fabrics(conditions: &str) -> Vec<u16> {
        let mut selection = request::<opa::VfInfoRecord>(conditions);
        virtual_fabrics(&mut selection).unwrap();
        opa::records::<opa::VfInfoRecord>(&selection.records).map(|it| it.index()).collect()
    }

    #[test]
    fn a_virtual_fabric_is_found_by_either_membership_of_its_partition() {
        assert_eq!(["P_Key=0xffff", "P_Key=1"].map(fabrics), [[1], [0]]);
    }

    #[test]
    fn a_service_belongs_to_the_virtual_fabric_for_data() {
        assert_eq!(fabrics("ServiceID=5"), [0]);
    }
}
