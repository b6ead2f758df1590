//! Generated topologies: reading a spec, stars and tori, and the nodes that all shapes are made of.

use std::ops::Range;
use std::path::Path;

use madlab_mad::attr::{NodeType, Rate, Speed};
use madlab_mad::wire::{Description, Flavor, Guid};

use super::subnets::too_many_end_ports;
use super::trees::{LeafPorts, USUAL_RAIL_RADIX};
use super::{End, LinkSpec, MAX_END_PORTS, MAX_PORTS, NodeSpec, Topology, id_of};
use crate::{InputError, InputErrorKind};

pub(super) const HOST_GUID: u64 = 0x0002_c903_0010_0000;
pub(super) const SWITCH_GUID: u64 = 0x0002_c903_0080_0000;
pub(super) const RATE: Rate = Rate { lanes: 4, speed: Speed::Edr };
const MAX_DIMENSIONS: usize = 8;
const FORMS: &str = "fat-tree:RADIX,LEVELS[,HOSTS][,DOWN:UP], rail:HOSTS,RAILS[,RADIX], \
                     dragonfly+[:GROUPS,RADIX], star:HOSTS or torus:4x4x4";

pub(super) fn invalid(cause: impl ToString) -> InputError {
    InputError::new(InputErrorKind::InvalidValue, cause.to_string())
}

pub(super) fn check_radix(radix: usize) -> Result<(), InputError> {
    if !radix.is_multiple_of(2) || !(2..=MAX_PORTS.into()).contains(&radix) {
        return Err(invalid("the radix is the ports of a switch: an even number from 2 to 254"));
    }
    Ok(())
}

/// The numbers after a shape's name, and the ratio at their end if there is one.
fn parse_sizes(text: &str) -> Option<(Vec<usize>, Option<LeafPorts>)> {
    let number = |text: &str| text.trim().parse().ok();
    let (sizes, ratio) = match text.split_once(':') {
        Some((before, up)) => {
            let (sizes, down) = before.rsplit_once(',')?;
            (sizes, Some(LeafPorts { down: number(down)?, up: number(up)? }))
        }
        None => (text, None),
    };
    Some((sizes.split([',', 'x']).map(number).collect::<Option<_>>()?, ratio))
}

impl Topology {
    /// Makes one of these shapes, whose cables are 4xEDR until [`Topology::with_rate`].
    ///
    /// | Spec | Shape |
    /// |---|---|
    /// | `fat-tree:RADIX,LEVELS[,HOSTS][,DOWN:UP]` | A fat tree; `2:1` oversubscribes its leaves |
    /// | `rail:HOSTS,RAILS[,RADIX]` | A rail-optimised tree, of hosts with an adapter for each rail |
    /// | `dragonfly+[:GROUPS,RADIX]` | Trees of two levels, whose spines are cabled to each other |
    /// | `star:HOSTS` | One switch |
    /// | `torus:4x4x4` | A torus with a host on each switch |
    pub fn generate(spec: &str) -> Result<Self, InputError> {
        let topology = Self::of_shape(&spec.to_ascii_lowercase()).map_err(|error| {
            let error = error.context(spec);
            match error.kind() {
                InputErrorKind::InvalidValue => error.advise(&format!("the forms are {FORMS}")),
                _ => error,
            }
        });
        topology?.check_subnets(Path::new(spec))
    }

    fn of_shape(spec: &str) -> Result<Self, InputError> {
        let unknown = || invalid("there is no such shape");
        let (shape, (sizes, ratio)) = match spec.split_once(':') {
            Some((shape, sizes)) => (shape, parse_sizes(sizes).ok_or_else(unknown)?),
            None => (spec, Default::default()),
        };
        let tree_ratio = ratio.unwrap_or(LeafPorts::NON_BLOCKING);
        match (shape.trim(), &sizes[..], ratio) {
            ("fat-tree", &[radix, levels], _) => Self::fat_tree(radix, levels, None, tree_ratio),
            ("fat-tree", &[radix, levels, hosts], _) => {
                Self::fat_tree(radix, levels, Some(hosts), tree_ratio)
            }
            ("rail", &[hosts, rails], None) => Self::rails(hosts, rails, USUAL_RAIL_RADIX),
            ("rail", &[hosts, rails, radix], None) => Self::rails(hosts, rails, radix),
            ("dragonfly+", [], None) => Self::dragonfly_plus(5, 8),
            ("dragonfly+", &[groups, radix], None) => Self::dragonfly_plus(groups, radix),
            ("star", &[hosts], None) => Self::star(hosts),
            ("torus", sides @ [_, ..], None) => Self::torus(sides),
            _ => Err(unknown()),
        }
    }

    /// Gives every cable this rate. Omni-Path has up to 4 lanes of FDR or EDR.
    pub fn with_rate(mut self, rate: Rate) -> Result<Self, InputError> {
        let (exists, rule) = match self.flavor {
            Flavor::Opa => (
                (1..=4).contains(&rate.lanes) && matches!(rate.speed, Speed::Fdr | Speed::Edr),
                "an Omni-Path link has up to 4 lanes of FDR (12.5 Gb/s) or EDR (25 Gb/s)",
            ),
            _ => (
                [1, 2, 4, 8, 12].contains(&rate.lanes),
                "an InfiniBand link has 1, 2, 4, 8 or 12 lanes",
            ),
        };
        if !exists {
            return Err(invalid(format!("{rule}, so it cannot run at {rate}")));
        }
        self.links.iter_mut().for_each(|link| link.rate = rate);
        self.full_rates.clear();
        Ok(self)
    }

    fn star(hosts: usize) -> Result<Self, InputError> {
        if !(1..=MAX_PORTS.into()).contains(&hosts) {
            return Err(invalid("a star has one switch, so from 1 to 254 hosts"));
        }
        let mut star = Self::empty();
        star.add_hosts(hosts);
        let switch = star.add_switches("switch", 0, 1, hosts).start;
        for host in 0..hosts {
            star.add_link(host, 1, switch, host + 1);
        }
        Ok(star)
    }

    /// One host on port 1 of each switch; then two ports, up and down, for each dimension.
    fn torus(sides: &[usize]) -> Result<Self, InputError> {
        if sides.contains(&0) || sides.len() > MAX_DIMENSIONS {
            return Err(invalid("a torus has from 1 to 8 dimensions, each at least 1 long"));
        }
        let count = sides.iter().fold(1, |count: usize, &side| count.saturating_mul(side));
        // Each switch has a host.
        if count > MAX_END_PORTS / 2 {
            return Err(too_many_end_ports());
        }
        let mut torus = Self::empty();
        torus.add_hosts(count);
        let first = torus.add_switches("switch", 0, count, 1 + 2 * sides.len()).start;
        for index in 0..count {
            torus.add_link(index, 1, first + index, 1);
            let mut stride = 1;
            for (dimension, &side) in sides.iter().enumerate() {
                let position = index / stride % side;
                let next = index - position * stride + (position + 1) % side * stride;
                if next != index {
                    torus.add_link(
                        first + index,
                        2 + 2 * dimension,
                        first + next,
                        3 + 2 * dimension,
                    );
                }
                stride *= side;
            }
        }
        Ok(torus)
    }

    pub(super) fn add_hosts(&mut self, count: usize) {
        for number in 1..=count as u64 {
            // A host takes two GUIDs: its own, and its port's.
            let name = format!("node{number:04} HCA-1");
            self.add_node(NodeType::CA, &name, Guid(HOST_GUID + 2 * number), 1);
        }
    }

    pub(super) fn add_switches(
        &mut self,
        name: &str,
        level: u64,
        count: usize,
        ports: usize,
    ) -> Range<usize> {
        let first = self.nodes.len();
        for number in 1..=count as u64 {
            let guid = Guid(SWITCH_GUID + (level << 20) + number);
            self.add_node(NodeType::SWITCH, &format!("{name}{number:03}"), guid, ports as u8);
        }
        first..self.nodes.len()
    }

    pub(super) fn add_node(&mut self, kind: NodeType, description: &str, guid: Guid, ports: u8) {
        let description = Description::new(description);
        self.nodes.push(usual_node(kind, id_of(kind, guid), description, guid, ports));
    }

    pub(super) fn add_link(&mut self, a: usize, a_port: usize, b: usize, b_port: usize) {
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
    fn every_shape_is_one_subnet_whose_cables_have_ports_of_their_own() {
        let mut specs = vec!["star:5".to_string(), "torus:2x3x4".into(), "dragonfly+".into()];
        for hosts in 1..=54 {
            specs.push(format!("fat-tree:6,3,{hosts}"));
            specs.push(format!("fat-tree:12,2,{hosts},2:1"));
            specs.push(format!("fat-tree:8,3,{hosts},5:3"));
            specs.extend([1, 3, 8].map(|rails| format!("rail:{hosts},{rails},16")));
        }
        specs.extend((2..=10).map(|groups| format!("dragonfly+:{groups},6")));
        for spec in specs {
            let (topology, mut seen) = (Topology::generate(&spec).unwrap(), HashSet::new());
            let exists = |end: End| (1..=topology.nodes[end.node].ports).contains(&end.port);
            assert!(topology.cabled_ends().all(|end| exists(end) && seen.insert(end)), "{spec}");
            assert_eq!(topology.warnings(), [""; 0]);
        }
    }

    #[test]
    fn a_shape_that_cannot_be_built_is_refused_with_the_forms() {
        let specs = "fat-tree:7,2 fat-tree:8,4 fat-tree:8,2,0 fat-tree:8,2,33 fat-tree:8,2,9:1 \
                     fat-tree:8,2:1 fat-tree:8,2,2: rail rail:4 rail:0,8 rail:4,0 rail:4,17 \
                     rail:4,8,3 rail:100,8,4 rail:4,8,2:1 dragonfly+: dragonfly+:1,8 \
                     dragonfly+:18,8 star:0 star:255 torus:0 ring:4";
        for spec in specs.split(' ') {
            let error = Topology::generate(spec).unwrap_err();
            assert_eq!(error.kind(), InputErrorKind::InvalidValue, "{spec}");
            assert!(error.to_string().ends_with(FORMS), "{error}");
        }
    }

    #[test]
    fn a_rate_is_one_that_the_kind_of_fabric_has() {
        let infiniband = Topology::generate("star:2").unwrap();
        let omni_path = infiniband.clone().into_omni_path().unwrap();
        let rates = [(4, Speed::Ndr), (3, Speed::Edr), (12, Speed::Edr), (0, Speed::Edr)];
        let taken = |topology: Topology| {
            rates.map(|(lanes, speed)| topology.clone().with_rate(Rate { lanes, speed }).is_ok())
        };
        assert_eq!(taken(infiniband), [true, false, true, false]);
        assert_eq!(taken(omni_path), [false, true, false, false]);
    }

    #[test]
    fn more_end_ports_than_lids_are_refused() {
        for spec in [
            "fat-tree:254,3",
            "fat-tree:58,3",
            "torus:9999999999x9999999999x9",
            "rail:6100,8",
            "rail:18446744073709551615,8",
            "dragonfly+:1000,254",
        ] {
            assert_eq!(Topology::generate(spec).unwrap_err().kind(), InputErrorKind::Limit);
        }
    }
}
