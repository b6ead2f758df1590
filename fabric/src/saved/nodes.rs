//! A node in a saved lab, with its names, its ports and its forwarding table.

use madlab_mad::attr::NodeType;
use madlab_mad::wire::{Description, Guid, Lid};
use serde::{Deserialize, Serialize};

use super::ports::{SavedPort, SavedRates};
use super::{Restored, impossible, is_default, require};
use crate::hosts::Claim;
use crate::topology::MAX_PORTS;
use crate::{Fabric, ForwardingTable, Node, NodeId, PortId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedNode<'a> {
    id: &'a str,
    description: String,
    /// As in NodeInfo.
    node_type: u8,
    guid: u64,
    system_guid: u64,
    vendor: u32,
    device: u16,
    /// Its place in the list of models.
    model: usize,
    best_rate: SavedRates,
    #[serde(default, skip_serializing_if = "is_default")]
    enhanced_port0: bool,
    /// Its name in a node name map.
    #[serde(default, skip_serializing_if = "is_default")]
    mapped_name: Option<&'a str>,
    /// Where its description does not decide which host it is in.
    #[serde(default, borrow, skip_serializing_if = "Option::is_none")]
    host: Option<SavedHost<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    linear_fdb_top: u16,
    /// The exit port of each LID from 0, in whole blocks.
    #[serde(default, with = "serde_bytes", skip_serializing_if = "is_default")]
    linear_fdb: &'a [u8],
    /// From port 0, which only a switch uses.
    ports: Vec<SavedPort>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedHost<'a> {
    name: &'a str,
    device: &'a str,
}

impl<'a> SavedNode<'a> {
    pub fn save(fabric: &'a Fabric, node: NodeId) -> Self {
        let &Node {
            ref id,
            description,
            kind,
            guid,
            system_guid,
            vendor,
            device,
            port_count,
            enhanced_port0,
            best_rate,
            forwarding: ForwardingTable { ref exits, top },
            first_port,
            model,
        } = &fabric[node];
        let ports = &fabric.ports[first_port.index()..][..=port_count.into()];
        let claim = fabric.stated_claims.get(&node);
        Self {
            id,
            description: description.text().into(),
            node_type: kind.0,
            guid: guid.0,
            system_guid: system_guid.0,
            vendor,
            device,
            model,
            best_rate: SavedRates::save(best_rate.into()),
            enhanced_port0,
            mapped_name: fabric.mapped_name(node),
            host: claim.map(|Claim { host, device }| SavedHost { name: host, device }),
            linear_fdb_top: top.0,
            linear_fdb: exits,
            ports: ports.iter().map(SavedPort::save).collect(),
        }
    }

    pub fn port_slots(&self) -> usize {
        self.ports.len()
    }

    /// Adds the node to a fabric, with no cables yet.
    pub fn restore(self, fabric: &mut Fabric) -> Restored<()> {
        let kind = NodeType(self.node_type);
        let is_known = [NodeType::CA, NodeType::SWITCH, NodeType::ROUTER].contains(&kind);
        require(is_known, "it is no adapter, switch or router")?;
        require(
            (2..=usize::from(MAX_PORTS) + 1).contains(&self.ports.len()),
            "it does not have 1 to 254 ports",
        )?;
        let hardware = fabric.models.get(self.model);
        let hardware = hardware.ok_or_else(|| impossible("its model of hardware is missing"))?;
        require(kind != NodeType::SWITCH || !hardware.split_devices, "a switch has no devices")?;
        require(kind == NodeType::CA || self.host.is_none(), "only an adapter is in a host")?;
        let node = Node {
            id: self.id.into(),
            description: Description::new(&self.description),
            kind,
            guid: Guid(self.guid),
            system_guid: Guid(self.system_guid),
            vendor: self.vendor,
            device: self.device,
            port_count: (self.ports.len() - 1) as u8,
            enhanced_port0: self.enhanced_port0,
            best_rate: self.best_rate.restore_one()?,
            forwarding: restore_table(self.linear_fdb, Lid(self.linear_fdb_top))?,
            first_port: PortId(fabric.ports.len() as u32),
            model: self.model,
        };
        let id = NodeId(fabric.nodes.len() as u32);
        for (number, port) in (0..=MAX_PORTS).zip(self.ports) {
            let port = port.restore(id, &node, number);
            fabric.ports.push(port.map_err(|error| error.context(format!("port {number}")))?);
        }
        fabric.nodes.push(node);
        fabric.mapped_names.extend(self.mapped_name.map(|name| (id, name.into())));
        let claim = |SavedHost { name, device }| Claim { host: name.into(), device: device.into() };
        fabric.stated_claims.extend(self.host.map(|host| (id, claim(host))));
        Ok(())
    }
}

fn restore_table(exits: &[u8], top: Lid) -> Restored<ForwardingTable> {
    let fits = exits.len().is_multiple_of(ForwardingTable::BLOCK)
        && exits.len() / ForwardingTable::BLOCK <= ForwardingTable::BLOCKS
        && top <= Lid::MAX_UNICAST;
    require(fits, "its forwarding table is not whole blocks of unicast LIDs")?;
    Ok(ForwardingTable { exits: exits.into(), top })
}
