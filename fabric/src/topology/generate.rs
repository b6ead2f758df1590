//! Fat trees, stars and tori.

use std::ops::Range;

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Description, Guid, printable};

use super::{
    End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, Topology, TopologyError, too_large,
};

const HOST_GUID: u64 = 0x0002_c903_0010_0000;
const SWITCH_GUID: u64 = 0x0002_c903_0080_0000;
const RATE: Rate = Rate { lanes: 4, speed: Speed::Edr };

pub(super) fn generate(spec: &str) -> Result<Topology, TopologyError> {
    let name = printable(spec);
    let refuse = |cause: &str| Err(TopologyError(format!("{name}: {cause}")));
    let lower = spec.to_ascii_lowercase();
    let (shape, sizes) = lower.split_once(':').unwrap_or((&lower, ""));
    let sizes: Option<Vec<usize>> =
        sizes.split([',', 'x']).map(|size| size.trim().parse().ok()).collect();
    let fits = |end_ports: Option<usize>| {
        end_ports.filter(|&count| count <= MAX_END_PORTS).ok_or_else(|| too_large(&name))
    };
    let mut topology = Topology::default();
    match (shape.trim(), sizes.as_deref().unwrap_or_default()) {
        ("fat-tree", &[radix, levels]) => {
            if radix % 2 != 0 || !(2..=MAX_PORTS.into()).contains(&radix) {
                return refuse("the radix is the ports of a switch: an even number from 2 to 254");
            }
            if !(2..=3).contains(&levels) {
                return refuse("a fat tree has 2 or 3 levels");
            }
            let hosts = fits(Some(radix * (radix / 2).pow(levels as u32 - 1)))?;
            topology.fat_tree(radix, levels, hosts);
        }
        ("star", &[hosts]) => {
            if !(1..=MAX_PORTS.into()).contains(&hosts) {
                return refuse("a star has one switch, so from 1 to 254 hosts");
            }
            topology.hosts(hosts);
            let switch = topology.switches("switch", 0, 1, hosts).start;
            (0..hosts).for_each(|host| topology.link(host, 1, switch, host + 1));
        }
        ("torus", sides @ [_, ..]) => {
            if sides.contains(&0) || sides.len() > 8 {
                return refuse("a torus has from 1 to 8 dimensions, each at least 1 long");
            }
            let count = sides.iter().try_fold(2, |count: usize, &side| count.checked_mul(side));
            topology.torus(sides, fits(count)? / 2);
        }
        _ => return refuse("expected fat-tree:RADIX,LEVELS, star:HOSTS or torus:4x4x4"),
    }
    topology.finish(&name)
}

impl Topology {
    fn fat_tree(&mut self, radix: usize, levels: usize, hosts: usize) {
        let half = radix / 2;
        let pod_size = if levels == 2 { radix } else { half };
        self.hosts(hosts);
        let leaves = self.switches("leaf", 0, hosts / half, radix);
        let spines = self.switches("spine", 1, leaves.len() / pod_size * half, radix);
        let cores = self.switches("core", 2, if levels == 3 { half * half } else { 0 }, radix);
        for host in 0..hosts {
            self.link(host, 1, leaves.start + host / half, host % half + 1);
        }
        for up in 0..half {
            for (index, leaf) in leaves.clone().enumerate() {
                let spine = spines.start + index / pod_size * half + up;
                self.link(leaf, half + up + 1, spine, index % pod_size + 1);
            }
            for (index, spine) in spines.clone().enumerate().filter(|_| !cores.is_empty()) {
                let core = cores.start + index % half * half + up;
                self.link(spine, half + up + 1, core, index / half + 1);
            }
        }
    }

    /// One host on port 1 of each switch; then two ports, up and down, for each dimension.
    fn torus(&mut self, sides: &[usize], count: usize) {
        self.hosts(count);
        let first = self.switches("switch", 0, count, 1 + 2 * sides.len()).start;
        for index in 0..count {
            self.link(index, 1, first + index, 1);
            let mut stride = 1;
            for (dimension, &side) in sides.iter().enumerate() {
                let position = index / stride % side;
                let next = index - position * stride + (position + 1) % side * stride;
                if next != index {
                    self.link(first + index, 2 + 2 * dimension, first + next, 3 + 2 * dimension);
                }
                stride *= side;
            }
        }
    }

    fn hosts(&mut self, count: usize) {
        for number in 1..=count as u64 {
            // A host takes two GUIDs: its own, and its port's.
            let name = format!("node{number:04} HCA-1");
            self.node(NodeType::CA, &name, Guid(HOST_GUID + 2 * number), 1);
        }
    }

    fn switches(&mut self, name: &str, level: u64, count: usize, ports: usize) -> Range<usize> {
        let first = self.nodes.len();
        for number in 1..=count as u64 {
            let guid = Guid(SWITCH_GUID + (level << 20) + number);
            self.node(NodeType::SWITCH, &format!("{name}{number:03}"), guid, ports as u8);
        }
        first..self.nodes.len()
    }

    fn node(&mut self, kind: NodeType, description: &str, guid: Guid, ports: u8) {
        let switch = kind == NodeType::SWITCH;
        self.nodes.push(NodeSpec {
            id: format!("{}-{:016x}", if switch { 'S' } else { 'H' }, guid.0),
            description: Description::new(description),
            kind,
            ports,
            guid,
            system_guid: guid,
            vendor: 0x2c9,
            device: if switch { 0xcf08 } else { 0x1017 },
            enhanced_port0: switch,
            addresses: Default::default(),
            profile: None,
        });
    }

    fn link(&mut self, a: usize, a_port: usize, b: usize, b_port: usize) {
        let ends = [End { node: a, port: a_port as u8 }, End { node: b, port: b_port as u8 }];
        self.links.push(LinkSpec { ends, rate: RATE });
    }
}
