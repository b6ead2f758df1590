//! Fat trees, stars and tori.

use std::ops::Range;
use std::path::Path;

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Description, Guid};

use super::subnets::too_many_end_ports;
use super::{End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, Topology, id_of};
use crate::{InputError, InputErrorKind};

pub(super) const HOST_GUID: u64 = 0x0002_c903_0010_0000;
pub(super) const SWITCH_GUID: u64 = 0x0002_c903_0080_0000;
pub(super) const RATE: Rate = Rate { lanes: 4, speed: Speed::Edr };
const MAX_DIMENSIONS: usize = 8;

impl Topology {
    /// Makes `fat-tree:RADIX,LEVELS`, `star:HOSTS` or `torus:4x4x4`.
    pub fn generate(spec: &str) -> Result<Self, InputError> {
        let topology = Self::of_shape(&spec.to_ascii_lowercase());
        topology.map_err(|error| error.context(spec))?.check_subnets(Path::new(spec))
    }

    fn of_shape(spec: &str) -> Result<Self, InputError> {
        let refuse = |cause: &str| Err(InputError::new(InputErrorKind::InvalidValue, cause));
        let (shape, sizes) = spec.split_once(':').unwrap_or((spec, ""));
        let sizes: Option<Vec<usize>> =
            sizes.split([',', 'x']).map(|size| size.trim().parse().ok()).collect();
        let mut topology = Self::empty();
        match (shape.trim(), sizes.as_deref().unwrap_or_default()) {
            ("fat-tree", &[radix, levels]) => {
                if radix % 2 != 0 || !(2..=MAX_PORTS.into()).contains(&radix) {
                    return refuse(
                        "the radix is the ports of a switch: an even number from 2 to 254",
                    );
                }
                if !(2..=3).contains(&levels) {
                    return refuse("a fat tree has 2 or 3 levels");
                }
                let hosts = radix * (radix / 2).pow(levels as u32 - 1);
                if hosts > MAX_END_PORTS {
                    return Err(too_many_end_ports());
                }
                topology.fat_tree(radix, levels, hosts);
            }
            ("star", &[hosts]) => {
                if !(1..=MAX_PORTS.into()).contains(&hosts) {
                    return refuse("a star has one switch, so from 1 to 254 hosts");
                }
                topology.star(hosts);
            }
            ("torus", sides @ [_, ..]) => {
                if sides.contains(&0) || sides.len() > MAX_DIMENSIONS {
                    return refuse("a torus has from 1 to 8 dimensions, each at least 1 long");
                }
                let switches =
                    sides.iter().fold(1, |count: usize, &side| count.saturating_mul(side));
                // Each switch has a host.
                if switches > MAX_END_PORTS / 2 {
                    return Err(too_many_end_ports());
                }
                topology.torus(sides, switches);
            }
            _ => return refuse("expected fat-tree:RADIX,LEVELS, star:HOSTS or torus:4x4x4"),
        }
        Ok(topology)
    }

    fn star(&mut self, hosts: usize) {
        self.add_hosts(hosts);
        let switch = self.add_switches("switch", 0, 1, hosts).start;
        for host in 0..hosts {
            self.add_link(host, 1, switch, host + 1);
        }
    }

    /// The lower half of a switch's ports lead down, and the upper half up. A pod is the leaves
    /// that share their spines.
    fn fat_tree(&mut self, radix: usize, levels: usize, hosts: usize) {
        let half = radix / 2;
        let pod_size = if levels == 2 { radix } else { half };
        self.add_hosts(hosts);
        let leaves = self.add_switches("leaf", 0, hosts / half, radix);
        let spines = self.add_switches("spine", 1, leaves.len() / pod_size * half, radix);
        let cores = self.add_switches("core", 2, if levels == 3 { half * half } else { 0 }, radix);
        for host in 0..hosts {
            self.add_link(host, 1, leaves.start + host / half, host % half + 1);
        }
        for up in 0..half {
            for (index, leaf) in leaves.clone().enumerate() {
                let spine = spines.start + index / pod_size * half + up;
                self.add_link(leaf, half + up + 1, spine, index % pod_size + 1);
            }
            for (index, spine) in spines.clone().enumerate().filter(|_| !cores.is_empty()) {
                let core = cores.start + index % half * half + up;
                self.add_link(spine, half + up + 1, core, index / half + 1);
            }
        }
    }

    /// One host on port 1 of each switch; then two ports, up and down, for each dimension.
    fn torus(&mut self, sides: &[usize], count: usize) {
        self.add_hosts(count);
        let first = self.add_switches("switch", 0, count, 1 + 2 * sides.len()).start;
        for index in 0..count {
            self.add_link(index, 1, first + index, 1);
            let mut stride = 1;
            for (dimension, &side) in sides.iter().enumerate() {
                let position = index / stride % side;
                let next = index - position * stride + (position + 1) % side * stride;
                if next != index {
                    self.add_link(
                        first + index,
                        2 + 2 * dimension,
                        first + next,
                        3 + 2 * dimension,
                    );
                }
                stride *= side;
            }
        }
    }

    fn add_hosts(&mut self, count: usize) {
        for number in 1..=count as u64 {
            // A host takes two GUIDs: its own, and its port's.
            let name = format!("node{number:04} HCA-1");
            self.add_node(NodeType::CA, &name, Guid(HOST_GUID + 2 * number), 1);
        }
    }

    fn add_switches(&mut self, name: &str, level: u64, count: usize, ports: usize) -> Range<usize> {
        let first = self.nodes.len();
        for number in 1..=count as u64 {
            let guid = Guid(SWITCH_GUID + (level << 20) + number);
            self.add_node(NodeType::SWITCH, &format!("{name}{number:03}"), guid, ports as u8);
        }
        first..self.nodes.len()
    }

    fn add_node(&mut self, kind: NodeType, description: &str, guid: Guid, ports: u8) {
        let description = Description::new(description);
        self.nodes.push(usual_node(kind, id_of(kind, guid), description, guid, ports));
    }

    fn add_link(&mut self, a: usize, a_port: usize, b: usize, b_port: usize) {
        let ends = [End { node: a, port: a_port as u8 }, End { node: b, port: b_port as u8 }];
        self.links.push(LinkSpec { ends, rate: RATE });
    }
}

/// A node with the usual hardware of its kind.
pub(super) fn usual_node(
    kind: NodeType,
    id: String,
    description: Description,
    guid: Guid,
    ports: u8,
) -> NodeSpec {
    let switch = kind == NodeType::SWITCH;
    NodeSpec {
        id,
        description,
        kind,
        ports,
        guid,
        system_guid: guid,
        vendor: 0x2c9,
        device: if switch { 0xcf08 } else { 0x1017 },
        enhanced_port0: switch,
        addresses: Default::default(),
        profile: None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The numbers of hosts, switches and links.
    fn counts(spec: &str) -> (usize, usize, usize) {
        let Topology { nodes, links, .. } = Topology::generate(spec).unwrap();
        let switches = nodes.iter().filter(|node| node.is_switch()).count();
        (nodes.len() - switches, switches, links.len())
    }

    #[test]
    fn a_fat_tree_is_full() {
        assert_eq!([counts("fat-tree:8,2"), counts("fat-tree:4,3")], [(32, 12, 64), (16, 20, 48)]);
    }

    #[test]
    fn a_side_of_1_in_a_torus_has_no_cables() {
        assert_eq!([counts("torus:3x3"), counts("torus:3x1")], [(9, 9, 27), (3, 3, 6)]);
    }

    #[test]
    fn no_port_is_cabled_twice() {
        for spec in ["fat-tree:6,2", "fat-tree:6,3", "star:5", "torus:2x3x4"] {
            let (topology, mut seen) = (Topology::generate(spec).unwrap(), HashSet::new());
            assert!(topology.cabled_ends().all(|end| seen.insert(end)), "{spec}");
        }
    }

    #[test]
    fn a_shape_that_cannot_be_built_is_refused() {
        for spec in ["fat-tree:7,2", "fat-tree:8,4", "star:0", "star:255", "torus:0", "ring:4"] {
            assert_eq!(Topology::generate(spec).unwrap_err().kind(), InputErrorKind::InvalidValue);
        }
    }

    #[test]
    fn more_end_ports_than_lids_are_refused() {
        for spec in ["fat-tree:254,3", "fat-tree:58,3", "torus:9999999999x9999999999x9"] {
            assert_eq!(Topology::generate(spec).unwrap_err().kind(), InputErrorKind::Limit);
        }
    }
}
