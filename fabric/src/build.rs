//! From a topology to hardware that has just been switched on.

use std::collections::{BTreeMap, VecDeque};

use madlab_mad::attr::{NodeType, PhysicalState, PortState, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{Flavor, Guid};

use crate::fault::Faults;
use crate::topology::{End, LinkSpec, NodeSpec, OPA_PORT_SHIFT};
use crate::{Counters, Fabric, ForwardingTable, Hardware, Node, NodeId, Port, PortId, Topology};

/// What a node with no cable at all is taken to support.
const UNCABLED: Rate = Rate { lanes: 4, speed: Speed::Edr };

/// The indexes in [`Fabric::models`].
const STANDARD_HOST: usize = 0;
const STANDARD_SWITCH: usize = 1;
const FIRST_PROFILE: usize = 2;

/// For each node, the greatest width and the highest speed among its cables.
fn best_cable_rates(nodes: usize, links: &[LinkSpec]) -> Vec<Option<Rate>> {
    let mut best: Vec<Option<Rate>> = vec![None; nodes];
    for LinkSpec { ends, rate } in links {
        for end in ends {
            let Rate { lanes, speed } = best[end.node].unwrap_or(*rate);
            best[end.node] =
                Some(Rate { lanes: lanes.max(rate.lanes), speed: speed.max(rate.speed) });
        }
    }
    best
}

impl Fabric {
    /// The hardware of a topology, with every cabled port in Init.
    pub fn new(topology: Topology) -> Self {
        let origin = topology.default_port();
        let Topology {
            flavor,
            nodes: specs,
            mut links,
            full_rates,
            disabled,
            profiles,
            stated_claims,
            ..
        } = topology;
        // From here on a link has the rate of its ports, and these run below that.
        let mut slow_rates = full_rates;
        for (&index, rate) in &mut slow_rates {
            std::mem::swap(&mut links[index].rate, rate);
        }
        let limits: Vec<Option<Rate>> =
            specs.iter().map(|spec| profiles[spec.profile?].best_rate()).collect();
        let within_limit =
            |node: usize, rate: Rate| limits[node].map_or(rate, |limit| rate.lower(limit));
        let best = best_cable_rates(specs.len(), &links);
        let mut models = vec![Hardware::standard_host(flavor), Hardware::standard_switch(flavor)];
        models.extend(profiles.iter().map(|profile| Hardware::of(flavor, profile)));
        let mut fabric = Self {
            flavor,
            nodes: Vec::with_capacity(specs.len()),
            ports: Vec::with_capacity(specs.iter().map(|spec| usize::from(spec.ports) + 1).sum()),
            models,
            origin: PortId(0),
            names: Default::default(),
            mapped_names: BTreeMap::new(),
            stated_claims,
            changes: VecDeque::new(),
            faults: Faults::new(0),
            growths: Default::default(),
            cable_pages: Default::default(),
            traffic: Default::default(),
            bad_cables: Default::default(),
        };
        for (node, (spec, best)) in specs.into_iter().zip(best).enumerate() {
            fabric.add_node(spec, within_limit(node, best.unwrap_or(UNCABLED)));
        }
        for (index, link) in links.into_iter().enumerate() {
            let ports = link.ends.map(|end| fabric.port_at(end));
            let slow_rate = slow_rates.get(&index).copied();
            for (end, port) in link.ends.into_iter().zip(ports) {
                let mut rates = fabric.rates_up_to(within_limit(end.node, link.rate));
                // Not every faster port has FDR10 or 2x, but one that runs so does.
                if let Some(rate) = slow_rate {
                    rates = rates.or(within_limit(end.node, rate).into());
                }
                fabric[port].supported = rates;
                fabric[port].enabled = slow_rate.map_or(rates, |rate| rates.within(rate));
            }
            fabric.connect(ports);
            // The link has trained to its slow rate at once, so no counter says that it went down.
            if slow_rate.is_some() {
                fabric.change_cable(ports[0], |cable| cable.limit = slow_rate);
                ports.into_iter().for_each(|port| fabric[port].enabled = fabric[port].supported);
            }
            // A link that is up from the start is not a change.
            fabric.changes.clear();
        }
        // A profile may have left a node with fewer ports.
        for end in disabled {
            if end.port <= fabric.nodes[end.node].port_count {
                fabric.disable(fabric.port_at(end));
            }
        }
        fabric.separate_hfis();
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
        let model = match spec.profile {
            Some(profile) => FIRST_PROFILE + profile,
            None if switch => STANDARD_SWITCH,
            None => STANDARD_HOST,
        };
        let first_port = PortId(self.ports.len() as u32);
        let rates = self.rates_up_to(best_rate);
        for number in 0..=spec.ports {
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
            let address =
                spec.address(number).filter(|_| !switch || number == 0).unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;
    use crate::testing::{from_text, generated, port};

    #[test]
    fn a_cabled_port_starts_in_init_and_a_free_one_polls() {
        let fabric = generated("torus:1");
        let [cabled, free] =
            ["switch001:1", "switch001:2"].map(|name| &fabric[port(&fabric, name)]);
        assert_eq!((cabled.state, cabled.physical), (PortState::INIT, PhysicalState::LINK_UP));
        assert_eq!((free.state, free.physical), (PortState::DOWN, PhysicalState::POLLING));
    }

    #[test]
    fn a_new_fabric_has_no_changes_to_report() {
        assert!(!generated("star:2").has_changes());
    }

    #[test]
    fn a_base_port_0_is_active_and_an_enhanced_one_in_init() {
        let state = |kind: &str| {
            let fabric = from_text(&format!("Switch 4 \"s\" # \"s\" {kind} port 0 lid 1 lmc 0"));
            fabric[port(&fabric, "s:0")].state
        };
        assert_eq!([state("base"), state("enhanced")], [PortState::ACTIVE, PortState::INIT]);
    }

    #[test]
    fn a_host_ports_guid_follows_its_nodes() {
        let guid_of_port_2 = |topology| {
            let fabric = Fabric::new(topology);
            fabric[port(&fabric, "a:2")].guid.0
        };
        // On Omni-Path this holds for the first cabled port, as each other one is another HFI.
        let text = "Switch 1 \"s\"\n[1] \"a\"[2]\n\ncaguid=0x10\nCa 2 \"a\"\n[2] \"s\"[1]\n";
        let topology = Topology::from_text(text).unwrap();
        assert_eq!(guid_of_port_2(topology.clone()), 0x12);
        assert_eq!(guid_of_port_2(topology.into_omni_path().unwrap()), 0x4000_0010);
    }

    #[test]
    fn a_profile_slows_a_link_but_does_not_speed_it_up() {
        let rate_with = |toml| {
            let mut topology = Topology::generate("star:1").unwrap();
            topology.apply_profile("*", &Profile::from_toml(toml).unwrap()).unwrap();
            let fabric = Fabric::new(topology);
            fabric[port(&fabric, "node0001:1")].rate().to_string()
        };
        assert_eq!(["rate = '4xDDR'", "rate = '4xNDR'"].map(rate_with), ["4xDDR", "4xEDR"]);
    }

    #[test]
    fn a_link_that_is_slow_in_a_dump_is_degraded_and_has_never_gone_down() {
        for (running, expected) in [("1X 14.0625 Gbps", "1xFDR"), ("4X (FDR10)", "4xFDR10")] {
            let could_be = "(Could be 4X Could be 14.0625 Gbps)";
            let fabric = from_text(&format!("9 3[] ==( {running})==> 7 1[] \"a\" {could_be}"));
            let end = port(&fabric, "a:1");
            assert_eq!(fabric[end].rate().to_string(), expected);
            assert_eq!(fabric.full_rate(end), "4xFDR".parse().ok());
            assert_eq!(fabric[end].counters, Counters::default());
        }
    }
}
