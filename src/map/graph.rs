//! What there is to draw: the switches, the adapters under each, and the cables.

use std::collections::BTreeMap;

use madlab_fabric::{device_name, is_aggregation_node, natural_order, switch_name};
use madlab_mad::wire::printable;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::{Finding, Place, Report};
use crate::discovery::{Node, Subnet};
use crate::{Flavor, Guid, NodeNameMap};

/// A node's index in the subnet, and the number of one of its ports.
pub type End = (usize, u8);

#[derive(Debug)]
pub struct Cable {
    pub ends: [End; 2],
    /// The check's plan has it, and the fabric does not.
    pub is_missing: bool,
}

/// A port of a host or a router that is cabled to a switch.
#[derive(Debug)]
pub struct Adapter {
    pub end: End,
    pub cable: usize,
    /// The lowest node of its host, which stands for that host.
    pub host: usize,
    pub host_name: String,
    pub device: Option<String>,
}

/// A node that is drawn as a box. Besides switches, that is a host with no cable to one.
#[derive(Debug)]
pub struct Switch {
    pub node: usize,
    pub name: String,
    /// In the order of the switch's ports.
    pub adapters: Vec<Adapter>,
    /// The SHARP aggregation nodes, which are part of the switch and no hosts.
    pub built_in: Vec<Adapter>,
    /// The other switches that it has a cable to, in rising order.
    pub neighbors: Vec<usize>,
}

/// Switches are known by their index in `switches`, which is in the order of their names.
#[derive(Debug)]
pub struct Graph {
    pub switches: Vec<Switch>,
    pub cables: Vec<Cable>,
    /// The cables between each two switches, the lower of which comes first.
    pub pairs: BTreeMap<(usize, usize), Vec<usize>>,
    /// Each node's name from the node name map, or else its description, or else its GUID.
    /// Of `MF0;NAME:MODEL/L01/U1` it is NAME, or `NAME/L01/U1` if other chips have that NAME too.
    pub names: Vec<String>,
    pub host_count: usize,
    /// How many of the plan's missing cables have an end that was not found, and so cannot be drawn.
    pub undrawn_cables: usize,
    by_guid: FxHashMap<Guid, usize>,
    /// The names of the plan's nodes that were not found, by their GUIDs in the plan.
    missing: FxHashMap<Guid, String>,
}

impl Graph {
    pub fn new(report: &Report, flavor: Flavor, names: &NodeNameMap) -> Self {
        let subnet = &report.subnet;
        let missing = report.findings.iter().filter_map(|finding| {
            let Finding::MissingNode { at, .. } = finding else { return None };
            Some((at.guid, at.node.clone()))
        });
        let mut graph = Self {
            missing: missing.collect(),
            switches: Vec::new(),
            cables: subnet.links().map(|ends| Cable { ends, is_missing: false }).collect(),
            pairs: BTreeMap::new(),
            names: shortened_names(subnet.nodes.iter().map(|node| full_name(node, names))),
            host_count: 0,
            undrawn_cables: 0,
            by_guid: subnet.nodes.iter().enumerate().map(|(at, node)| (node.guid, at)).collect(),
        };
        graph.add_missing_cables(report);
        graph.add_switches(subnet);
        graph.connect(subnet, flavor);
        graph
    }

    /// A node of the plan that was not found has none. Its GUID alone does not say so: a plan that
    /// has only names gets GUIDs made up, and another node of the fabric may have the same.
    pub fn node_of(&self, place: &Place) -> Option<usize> {
        let is_missing = self.missing.get(&place.guid) == Some(&place.node);
        self.by_guid.get(&place.guid).copied().filter(|_| !is_missing)
    }

    pub fn are_neighbors(&self, one: usize, other: usize) -> bool {
        self.switches[one].neighbors.binary_search(&other).is_ok()
    }

    /// The switches that are neighbours of both.
    pub fn common_neighbors(&self, one: usize, other: usize) -> impl Iterator<Item = usize> {
        let neighbors = self.switches[one].neighbors.iter().copied();
        neighbors.filter(move |&third| self.are_neighbors(other, third))
    }

    /// How many hosts these switches have between them.
    pub fn hosts_under(&self, switches: &[usize]) -> usize {
        let adapters = switches.iter().flat_map(|&switch| &self.switches[switch].adapters);
        adapters.map(|adapter| adapter.host).collect::<FxHashSet<_>>().len()
    }

    fn add_missing_cables(&mut self, report: &Report) {
        for finding in &report.findings {
            let Finding::MissingLink { ends, .. } = finding else { continue };
            let end_of = |place: &Place| {
                let (node, number) = (self.node_of(place)?, place.port?);
                report.subnet.nodes[node].ports.get(usize::from(number)).map(|_| (node, number))
            };
            if let [Some(near), Some(far)] = ends.each_ref().map(end_of) {
                self.cables.push(Cable { ends: [near, far], is_missing: true });
            } else {
                self.undrawn_cables += 1;
            }
        }
    }

    fn add_switches(&mut self, subnet: &Subnet) {
        for (index, node) in subnet.nodes.iter().enumerate() {
            let mut peers = node.ports.iter().filter_map(|port| port.peer);
            if node.is_switch() || !peers.any(|(peer, _)| subnet.nodes[peer].is_switch()) {
                self.switches.push(Switch {
                    node: index,
                    name: self.names[index].clone(),
                    adapters: Vec::new(),
                    built_in: Vec::new(),
                    neighbors: Vec::new(),
                });
                self.host_count += usize::from(!node.is_switch());
            }
        }
        self.switches.sort_by_cached_key(|switch| {
            (natural_order(&switch.name), subnet.nodes[switch.node].guid.0)
        });
    }

    fn connect(&mut self, subnet: &Subnet, flavor: Flavor) {
        let mut switch_of = vec![None; subnet.nodes.len()];
        self.switches.iter().enumerate().for_each(|(at, switch)| switch_of[switch.node] = Some(at));
        let claims = claims(&self.names, flavor);
        let mut attached = Vec::new();
        for (cable, &Cable { ends: [near, far], .. }) in self.cables.iter().enumerate() {
            match (switch_of[near.0], switch_of[far.0]) {
                (Some(one), Some(other)) => {
                    self.pairs.entry((one.min(other), one.max(other))).or_default().push(cable);
                }
                (Some(switch), None) => attached.push((switch, near.1, far, cable)),
                (None, Some(switch)) => attached.push((switch, far.1, near, cable)),
                // Two hosts that have their places under switches get no line between them.
                (None, None) => {}
            }
        }
        attached.sort_unstable();
        for (switch, _, end @ (node, _), cable) in attached {
            let (host, host_name, device) = match claims.get(&node) {
                Some(claim) => (claim.host, claim.name.into(), Some(claim.device.clone())),
                None => (node, self.names[node].clone(), None),
            };
            let adapter = Adapter { end, cable, host, host_name, device };
            let switch = &mut self.switches[switch];
            if is_aggregation_node(&subnet.nodes[node].description.text()) {
                switch.built_in.push(adapter);
            } else {
                switch.adapters.push(adapter);
            }
        }
        for &(one, other) in self.pairs.keys().filter(|(one, other)| one != other) {
            self.switches[one].neighbors.push(other);
            self.switches[other].neighbors.push(one);
        }
        self.host_count += self.hosts_under(&(0..self.switches.len()).collect::<Vec<_>>());
    }
}

fn full_name(node: &Node, names: &NodeNameMap) -> String {
    let description = node.description.text();
    match names.name(node.guid).unwrap_or(&description).trim() {
        "" => node.guid.to_string(),
        name => printable(name).into(),
    }
}

/// The chips of a director all have its name, and so they keep their slots.
fn shortened_names(full_names: impl Iterator<Item = String>) -> Vec<String> {
    let full_names: Vec<String> = full_names.collect();
    let mut chips: FxHashMap<&str, usize> = FxHashMap::default();
    for name in full_names.iter().filter_map(|full| switch_name(full)) {
        *chips.entry(name).or_default() += 1;
    }
    let shortened = |full: &String| match switch_name(full) {
        Some(name) if chips[name] > 1 => {
            let model = full.rsplit(':').next().unwrap_or_default();
            format!("{name}{}", model.find('/').map_or("", |slot| &model[slot..]))
        }
        name => name.unwrap_or(full).into(),
    };
    full_names.iter().map(shortened).collect()
}

/// The host that a node says it is in.
struct Claim<'a> {
    host: usize,
    name: &'a str,
    device: String,
}

/// Hosts are found as in a lab: from names of the form `HOST DEVICE`, unless a device is claimed twice.
fn claims(names: &[String], flavor: Flavor) -> FxHashMap<usize, Claim<'_>> {
    let mut by_name: FxHashMap<&str, Vec<(usize, String)>> = FxHashMap::default();
    for (node, name) in names.iter().enumerate() {
        if let [host, device] = name.split_whitespace().collect::<Vec<_>>()[..]
            && let Some(device) = device_name(flavor, device)
        {
            by_name.entry(host).or_default().push((node, device));
        }
    }
    let mut claims = FxHashMap::default();
    for (name, adapters) in by_name {
        let devices: FxHashSet<_> = adapters.iter().map(|(_, device)| device).collect();
        if devices.len() == adapters.len() {
            let host = adapters[0].0;
            let claim = |(node, device)| (node, Claim { host, name, device });
            claims.extend(adapters.into_iter().map(claim));
        }
    }
    claims
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::testing::{cabled, generated};
    use super::*;

    #[test]
    fn parallel_cables_are_one_pair() {
        let graph = cabled(&[1, 1], &[(0, 1), (0, 1), (0, 1)]).graph;
        assert_eq!(graph.pairs.values().map(Vec::len).collect::<Vec<_>>(), [3]);
    }

    #[test]
    fn the_adapters_of_a_host_count_as_one_host() {
        assert_eq!(generated("rail:4,2,8").1.graph.host_count, 4);
    }

    #[test]
    fn the_chips_of_a_director_keep_their_slots() {
        let full = ["MF0;core:CS8500/L01/U1", "MF0;core:CS8500/S05/U1", "MF0;edge:QM8700/U1"];
        let names = shortened_names(full.map(String::from).into_iter());
        assert_eq!(names, ["core/L01/U1", "core/S05/U1", "edge"]);
    }

    #[test]
    fn adapters_that_claim_one_device_are_no_host() {
        let names = ["localhost mlx5_0", "localhost HCA-1", "gpu mlx5_0"].map(String::from);
        assert_eq!(claims(&names, Flavor::Ib).into_keys().collect::<Vec<_>>(), [2]);
    }
}
