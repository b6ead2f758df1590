//! Looking at a lab without sending a MAD.

use std::collections::BTreeMap;

use madlab_fabric::{Counter, NodeId, PortId, lid_in_name};
use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::stack::BufferUse;
use madlab_mad::wire::{Flavor, Lid, MadSize, Method, PKey, printable};
use madlab_umad::{Error, Result};

use super::{Engine, Holder};
use crate::report::{
    AgentStats, BufferHolder, CounterGrowth, CounterReadings, Hold, Hop, NodeSummary,
    OpenPortStats, PortSummary, PortTraffic, Route, Stats,
};

impl Engine {
    pub(super) fn lid(&self, name: &str) -> Result<Lid> {
        let port = self.end_port(Some(name))?;
        let status = self.subnet.firmware.status(&self.subnet.fabric, port);
        // A LID from the topology file leads nowhere until a manager has routed it.
        let cause = match status.state {
            _ if status.lid.is_unicast() && status.sm_lid.is_unicast() => {
                // With an LMC, `lid:9` may be a port's second LID, which has a route of its own.
                let named = lid_in_name(name).filter(|&lid| self.subnet.fabric[port].has_lid(lid));
                return Ok(named.unwrap_or(status.lid));
            }
            PortState::DOWN => "its link is down",
            PortState::ARMED | PortState::ACTIVE if status.sm_lid.is_unicast() => {
                "its LID has been set to 0"
            }
            _ if self.builtin.is_some() || !self.issm.is_empty() => {
                "the subnet manager has not reached it"
            }
            _ => "no subnet manager has run",
        };
        Err(Error::Unreachable(format!("{} has no LID because {cause}", printable(name))))
    }

    pub(super) fn summaries(&self, name: Option<&str>) -> Result<Vec<NodeSummary>> {
        let fabric = &self.subnet.fabric;
        let found = match name {
            Some(name) => fabric.find_all(name)?,
            None => fabric.nodes().map(|node| (node, None)).collect(),
        };
        let by_node = found.chunk_by(|(one, _), (other, _)| one == other);
        Ok(by_node
            .map(|named| self.summary(named[0].0, named.iter().filter_map(|it| it.1)))
            .collect())
    }

    pub(super) fn one_summary(&self, name: &str) -> Result<NodeSummary> {
        let (node, port) = self.subnet.fabric.find(name)?;
        Ok(self.summary(node, port))
    }

    /// A node with the `named` ports, or with all if there are none.
    pub(super) fn summary(
        &self,
        node: NodeId,
        named: impl IntoIterator<Item = PortId>,
    ) -> NodeSummary {
        let host = self.host_slot(node);
        let mapped_name = self.subnet.fabric.mapped_name(node).map(Into::into);
        let (fabric, node) = (&self.subnet.fabric, &self.subnet.fabric[node]);
        let summary = |id: PortId| PortSummary {
            number: fabric[id].number,
            id: self.subnet.id_of(id),
            guid: fabric[id].guid,
            lid: fabric[fabric.end_port(id)].lid,
            state: fabric[id].state,
            physical_state: fabric[id].physical_state(),
            rate: fabric[id].peer().map(|_| fabric[id].rate()),
            peer: fabric[id].cabled_to().map(|peer| fabric.label(peer)),
            peer_id: fabric[id].cabled_to().map(|peer| self.subnet.id_of(peer)),
            full_rate: fabric.full_rate(id),
        };
        let ports: Vec<PortId> = named.into_iter().collect();
        let ports = if ports.is_empty() { node.ports().collect() } else { ports };
        NodeSummary {
            description: node.description.text().into(),
            id: node.id.to_string(),
            kind: node.kind,
            guid: node.guid,
            ports: ports.into_iter().map(summary).collect(),
            host,
            mapped_name,
        }
    }

    /// `to` is a name, or else a LID.
    pub(super) fn route(&self, from: &str, to: &str, pkey: Option<PKey>) -> Result<Route> {
        let fabric = &self.subnet.fabric;
        let source = self.end_port(Some(from))?;
        let as_lid = |error| lid_in_name(to).or(to.parse().ok()).ok_or(error);
        let dlid = self.lid(to).or_else(as_lid)?;
        let (hops, loss) = fabric.route(source, dlid);
        let (pkey, refusal) = fabric.choose_pkey(source, &hops, pkey);
        let inactive = hops.iter().find(|hop| fabric[hop.from].state != PortState::ACTIVE);
        let dropped = inactive
            .map(|hop| (hop.from, DropReason::PortNotActive))
            .or(loss.or(refusal).map(|loss| (loss.at, loss.reason)));
        let hops = hops.iter().map(|hop| Hop {
            from: fabric.label(hop.from),
            from_id: self.subnet.id_of(hop.from),
            to: fabric.label(hop.to),
            to_id: self.subnet.id_of(hop.to),
            from_unique: fabric.unique_label(hop.from),
            to_unique: fabric.unique_label(hop.to),
            rate: fabric[hop.from].rate(),
            mtu: fabric[hop.from].mtu,
            data_vls: fabric[hop.from].operational_vls,
            lanes: std::array::from_fn(|sl| match fabric.flavor() {
                Flavor::Opa => self.subnet.firmware.opa_lane(source, hop.from, sl as u8),
                _ => fabric[hop.from].lane(hop.input, sl as u8),
            }),
        });
        Ok(Route {
            hops: hops.collect(),
            dropped: dropped.map(|(port, reason)| (fabric.label(port), reason)),
            dropped_id: dropped.map(|(port, _)| self.subnet.id_of(port)),
            slid: fabric[source].lid,
            dlid,
            pkey,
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
                    port_id: self.subnet.id_of(file.port),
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
            buffer_holders: self.buffer_holders(),
        }
    }

    fn buffer_holders(&self) -> Vec<BufferHolder> {
        let fabric = &self.subnet.fabric;
        let hold_of = |buffer| match buffer {
            BufferUse::ReceiveQueue => Hold::ReceiveQueue,
            BufferUse::SendQueue => Hold::SendQueue,
            BufferUse::Send(agent) => match self.files[agent.file as usize].holder {
                Holder::Client { pid, .. } => Hold::Sends { pid, builtin: false },
                Holder::Threads { .. } => Hold::Sends { pid: None, builtin: false },
                Holder::Builtin { .. } => Hold::Sends { pid: None, builtin: true },
            },
        };
        let mut counts = BTreeMap::<(PortId, Hold), usize>::new();
        let mut count = |port, hold, buffers| *counts.entry((port, hold)).or_default() += buffers;
        self.delayed.causes().for_each(|(port, fault)| count(port, Hold::Delay(fault), 1));
        for port in fabric.end_ports() {
            if let Some(end_port) = &self.end_ports[port.index()] {
                end_port
                    .core
                    .buffers()
                    .for_each(|(held, buffers)| count(port, hold_of(held), buffers));
            }
        }
        let holder = |((port, hold), buffers)| BufferHolder {
            port: fabric.label(port),
            port_id: self.subnet.id_of(port),
            hold,
            buffers,
        };
        let mut holders: Vec<_> = counts.into_iter().map(holder).collect();
        holders.sort_by_key(|holder| std::cmp::Reverse(holder.buffers));
        holders
    }

    pub(super) fn counters(&mut self, name: &str) -> Result<Vec<CounterReadings>> {
        let ports = self.subnet.fabric.find_ports(name)?;
        let readings = ports.into_iter().map(|port| {
            let (port_id, fabric) = (self.subnet.id_of(port), &mut self.subnet.fabric);
            fabric.grow(port, self.subnet.now);
            let value = |&counter| (counter, fabric[port].counters.get(counter, fabric.flavor()));
            let growth = |(counter, per_second)| CounterGrowth {
                counter,
                per_second,
                link_limit: fabric.growth_limit(port, counter),
            };
            CounterReadings {
                port: fabric.unique_label(port),
                port_id,
                values: Counter::ALL.iter().map(value).filter(|&(_, value)| value != 0).collect(),
                growths: fabric.growths(port).map(growth).collect(),
            }
        });
        Ok(readings.collect())
    }

    pub(super) fn port_traffic(&self) -> Vec<PortTraffic> {
        let ports =
            self.subnet.fabric.nodes().flat_map(|node| self.subnet.fabric[node].external_ports());
        let traffic =
            ports.filter(|&port| self.subnet.fabric[port].cabled_to().is_some()).map(|port| {
                PortTraffic {
                    port: self.subnet.fabric.label(port),
                    port_id: self.subnet.id_of(port),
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
