//! From a topology to hardware that has just been switched on.

use std::collections::VecDeque;

use madlab_mad::attr::{NodeType, PhysicalState, PortState, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{Flavor, Guid};

use crate::fault::Faults;
use crate::port::Cable;
use crate::topology::{End, NodeSpec, OPA_PORT_SHIFT};
use crate::{Counters, Fabric, ForwardingTable, Hardware, Node, NodeId, Port, PortId, Topology};

/// What a node with no cable at all is taken to support.
const UNCABLED: Rate = Rate { lanes: 4, speed: Speed::Edr };

impl Fabric {
    /// The hardware of a topology, with every cabled port in Init.
    pub fn new(topology: Topology) -> Self {
        let origin = topology.default_port();
        let Topology { flavor, nodes: specs, links, profiles, .. } = topology;
        let limits: Vec<Option<Rate>> =
            specs.iter().map(|spec| profiles[spec.profile?].best_rate()).collect();
        let within_limit =
            |node: usize, rate: Rate| limits[node].map_or(rate, |limit| rate.lower(limit));
        let mut best: Vec<Option<Rate>> = vec![None; specs.len()];
        for link in &links {
            for End { node, .. } in link.ends {
                let Rate { lanes, speed } = best[node].unwrap_or(link.rate);
                best[node] = Some(Rate {
                    lanes: lanes.max(link.rate.lanes),
                    speed: speed.max(link.rate.speed),
                });
            }
        }
        let mut fabric = Self {
            flavor,
            nodes: Vec::with_capacity(specs.len()),
            ports: Vec::with_capacity(specs.iter().map(|spec| usize::from(spec.ports) + 1).sum()),
            models: [false, true]
                .map(|switch| Hardware::standard(flavor, switch))
                .into_iter()
                .chain(profiles.iter().map(|profile| Hardware::of(flavor, profile)))
                .collect(),
            origin: PortId(0),
            names: Default::default(),
            changes: VecDeque::new(),
            faults: Faults::new(0),
            growths: Default::default(),
        };
        for (node, (spec, best)) in specs.into_iter().zip(best).enumerate() {
            fabric.add_node(spec, within_limit(node, best.unwrap_or(UNCABLED)));
        }
        for link in links {
            let [near, far] = link.ends.map(|end| fabric.port_at(end));
            for (end, (port, peer)) in link.ends.into_iter().zip([(near, far), (far, near)]) {
                let rates = fabric.rates_up_to(within_limit(end.node, link.rate));
                (fabric[port].supported, fabric[port].enabled) = (rates, rates);
                fabric[port].cable = Some(Cable { peer, pulled: false, limit: None });
            }
            fabric.train(near);
            fabric.changes.clear();
        }
        fabric.origin = fabric.port_at(origin);
        fabric
    }

    fn port_at(&self, end: End) -> PortId {
        PortId(self.nodes[end.node].first_port.0 + u32::from(end.port))
    }

    fn rates_up_to(&self, best: Rate) -> Rates {
        match self.flavor {
            Flavor::Opa => {
                Rates::from(best).with_mask(RateMask::OPA_WIDTH, (1 << best.lanes.min(4)) - 1)
            }
            _ => Rates::up_to(best),
        }
    }

    fn add_node(&mut self, spec: NodeSpec, best_rate: Rate) {
        let node = NodeId(self.nodes.len() as u32);
        let switch = spec.kind == NodeType::SWITCH;
        let model = spec.profile.map_or(usize::from(switch), |profile| 2 + profile);
        let first_port = PortId(self.ports.len() as u32);
        let rates = self.rates_up_to(best_rate);
        for number in 0..=spec.ports {
            let address = spec.address(if switch { 0 } else { number });
            let guid = match (self.flavor, switch) {
                (Flavor::Opa, true) => spec.guid,
                (Flavor::Opa, false) => {
                    Guid(spec.guid.0 | u64::from(number.saturating_sub(1)) << OPA_PORT_SHIFT)
                }
                _ => spec.port_guid(number),
            };
            let (state, physical) = match (switch && number == 0, spec.enhanced_port0) {
                (true, true) => (PortState::INIT, PhysicalState::LINK_UP),
                (true, false) => (PortState::ACTIVE, PhysicalState::LINK_UP),
                (false, _) => (PortState::DOWN, PhysicalState::POLLING),
            };
            let address = address.filter(|_| !switch || number == 0).unwrap_or_default();
            self.ports.push(Port {
                node,
                number,
                guid,
                lid: address.lid,
                lmc: address.lmc,
                state,
                supported: rates,
                enabled: rates,
                operational_vls: self.models[model].data_vls,
                mtu: self.models[model].mtu,
                enforce_inbound: false,
                enforce_outbound: false,
                counters: Counters::default(),
                physical,
                rate: best_rate,
                cable: None,
                siblings: spec.ports,
                on_switch: switch,
                tables: None,
            });
        }
        self.nodes.push(Node {
            id: spec.id.into(),
            description: spec.description,
            kind: spec.kind,
            guid: spec.guid,
            system_guid: spec.system_guid,
            vendor: spec.vendor,
            device: spec.device,
            port_count: spec.ports,
            enhanced_port0: spec.enhanced_port0,
            best_rate,
            forwarding: ForwardingTable::default(),
            first_port,
            model,
        });
    }
}
