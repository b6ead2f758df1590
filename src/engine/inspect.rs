//! Looking at a lab without sending a MAD.

use madlab_fabric::NodeId;
use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::wire::{Flavor, Lid, MadSize, Method, printable};
use madlab_umad::{Error, Result};

use super::control::input;
use super::{Engine, Holder};
use crate::report::{
    AgentStats, Hop, NodeSummary, OpenPortStats, PortSummary, PortTraffic, Route, Stats,
};

impl Engine {
    pub(super) fn lid(&self, name: &str) -> Result<Lid> {
        let port = self.end_port(Some(name))?;
        let status = self.subnet.firmware.status(&self.subnet.fabric, port);
        // A LID from the topology file leads nowhere until a manager has routed it.
        let cause = match status.state {
            _ if status.lid.is_unicast() && status.sm_lid.is_unicast() => return Ok(status.lid),
            PortState::DOWN => "its link is down",
            _ if self.builtin.is_some() || !self.issm.is_empty() => {
                "the subnet manager has not reached it"
            }
            _ => "no subnet manager has run",
        };
        Err(Error::Unreachable(format!("{} has no LID because {cause}", printable(name))))
    }

    pub(super) fn summaries(&self, name: Option<&str>) -> Result<Vec<NodeSummary>> {
        Ok(match name {
            Some(name) => {
                let (node, port) = self.subnet.fabric.find(name).map_err(input)?;
                let mut summary = self.summary(node);
                summary.ports.retain(|own| {
                    port.is_none_or(|port| self.subnet.fabric[port].number == own.number)
                });
                vec![summary]
            }
            None => self.subnet.fabric.nodes().map(|node| self.summary(node)).collect(),
        })
    }

    fn summary(&self, node: NodeId) -> NodeSummary {
        let (fabric, node) = (&self.subnet.fabric, &self.subnet.fabric[node]);
        let ports = node.ports().map(|id| PortSummary {
            number: fabric[id].number,
            guid: fabric[id].guid,
            lid: fabric[fabric.end_port(id)].lid,
            state: fabric[id].state,
            physical_state: fabric[id].physical_state(),
            rate: fabric[id].peer().map(|_| fabric[id].rate()),
            peer: fabric[id].cabled_to().map(|peer| fabric.label(peer)),
        });
        NodeSummary {
            description: node.description.text().into(),
            id: node.id.to_string(),
            kind: node.kind,
            guid: node.guid,
            ports: ports.collect(),
        }
    }

    /// `to` is a name, or else a LID.
    pub(super) fn route(&self, from: &str, to: &str) -> Result<Route> {
        let fabric = &self.subnet.fabric;
        let source = self.end_port(Some(from))?;
        let lid = self.lid(to).or_else(|error| to.parse().map_err(|_| error))?;
        let (hops, loss) = fabric.route(source, lid);
        let inactive = hops.iter().find(|hop| fabric[hop.from].state != PortState::ACTIVE);
        let dropped = inactive
            .map(|hop| (hop.from, DropReason::PortNotActive))
            .or(loss.map(|loss| (loss.at, loss.reason)));
        let hops = hops.iter().map(|hop| Hop {
            from: fabric.label(hop.from),
            to: fabric.label(hop.to),
            rate: fabric[hop.from].rate(),
            mtu: fabric[hop.from].mtu,
            lanes: std::array::from_fn(|sl| match fabric.flavor() {
                Flavor::Opa => self.subnet.firmware.opa_lane(source, hop.from, sl as u8),
                _ => fabric[hop.from].lane(hop.input, sl as u8),
            }),
        });
        Ok(Route {
            hops: hops.collect(),
            dropped: dropped.map(|(port, reason)| (fabric.label(port), reason)),
        })
    }

    pub(super) fn stats(&self) -> Stats {
        let open_ports =
            self.files.open.iter().filter(|(_, file)| !file.closed).filter_map(|(_, file)| {
                let (pid, unread) = match &file.holder {
                    Holder::Threads { inbox, .. } | Holder::Builtin { inbox, .. } => {
                        (None, inbox.queued())
                    }
                    Holder::Client { pid, outbox, .. } => (Some((*pid)?), outbox.unread()),
                };
                let agents = file.binding.account.agents().map(|(_, agent)| AgentStats {
                    class: agent.class,
                    version: agent.version,
                    oui: agent.oui,
                    methods: (0..128)
                        .filter(|method| agent.methods >> method & 1 != 0)
                        .map(Method)
                        .collect(),
                });
                Some(OpenPortStats {
                    port: self.subnet.fabric.label(file.port),
                    pid,
                    builtin: matches!(file.holder, Holder::Builtin { .. }),
                    agents: agents.collect(),
                    sends_in_flight: file.binding.account.in_flight(),
                    unread,
                })
            });
        let senders =
            || self.senders.iter().filter_map(|port| self.end_ports[port.index()].as_ref());
        Stats {
            small: self.cx.pools.stats(MadSize::Small),
            jumbo: self.cx.pools.stats(MadSize::Jumbo),
            traffic: self.cx.traffic.clone(),
            queued: [0, 1]
                .map(|qp| senders().map(|end_port| end_port.core.waiting_packets()[qp]).sum()),
            open_ports: open_ports.collect(),
        }
    }

    pub(super) fn port_traffic(&self) -> Vec<PortTraffic> {
        let ports =
            self.subnet.fabric.nodes().flat_map(|node| self.subnet.fabric[node].external_ports());
        let traffic =
            ports.filter(|&port| self.subnet.fabric[port].cabled_to().is_some()).map(|port| {
                PortTraffic {
                    port: self.subnet.fabric.label(port),
                    wire_bytes_sent: self.subnet.fabric[port].counters.wire_bytes()[0],
                    wire_bytes_received: self.subnet.fabric[port].counters.wire_bytes()[1],
                    modelled_pcie_bytes: self.end_ports[port.index()]
                        .as_ref()
                        .map_or(0, |end_port| end_port.pcie_bytes),
                }
            });
        traffic.collect()
    }
}
