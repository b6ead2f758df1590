//! Generated trees: fat trees, and the rail-optimised ones of GPU clusters.

use madlab_mad::attr::NodeType;
use madlab_mad::wire::{Description, Guid};

use super::generate::{HOST_GUID, check_radix, invalid};
use super::subnets::too_many_end_ports;
use super::{MAX_END_PORTS, Topology};
use crate::InputError;

/// The ports of the switches that rail-optimised clusters are usually built from.
pub(super) const USUAL_RAIL_RADIX: usize = 64;
const MAX_RAILS: usize = 16;

/// How many ports of a leaf lead to hosts, and how many to spines; or the ratio of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LeafPorts {
    pub down: usize,
    pub up: usize,
}

impl LeafPorts {
    pub const NON_BLOCKING: Self = Self { down: 1, up: 1 };

    /// The most ports of a switch that are in this ratio exactly.
    fn fitted_to(self, radix: usize) -> Option<Self> {
        let down_for = |up: usize| {
            let product = up.checked_mul(self.down)?;
            (product.checked_rem(self.up)? == 0).then(|| product / self.up)
        };
        let candidates = (1..radix).rev().filter_map(|up| Some(Self { down: down_for(up)?, up }));
        candidates.into_iter().find(|ports| (1..=radix - ports.up).contains(&ports.down))
    }
}

/// The most cables that can go from each of some switches to each switch above them, if every
/// switch above is to get the same number. More of them take fewer switches.
fn parallel_cables(switches_below: usize, uplinks: usize, radix: usize) -> usize {
    let fits = |&cables: &usize| uplinks.is_multiple_of(cables) && switches_below * cables <= radix;
    (1..=uplinks).rfind(fits).unwrap_or(1)
}

impl Topology {
    /// A tree with as many leaves as its hosts need, which is full if their number is not given.
    pub(super) fn fat_tree(
        radix: usize,
        levels: usize,
        hosts: Option<usize>,
        ratio: LeafPorts,
    ) -> Result<Self, InputError> {
        check_radix(radix)?;
        let most_leaves = match levels {
            2 => radix,
            3 => radix * (radix / 2),
            _ => return Err(invalid("a fat tree has 2 or 3 levels")),
        };
        let ports = ratio.fitted_to(radix).ok_or_else(|| {
            invalid(format!(
                "the {radix} ports of a leaf cannot lead down and up in the ratio {}:{}",
                ratio.down, ratio.up
            ))
        })?;
        let most_hosts = most_leaves * ports.down;
        let hosts = hosts.unwrap_or(most_hosts);
        if !(1..=most_hosts).contains(&hosts) {
            return Err(invalid(format!("this tree has room for 1 to {most_hosts} hosts")));
        }
        if hosts > MAX_END_PORTS {
            return Err(too_many_end_ports());
        }

        let mut tree = Self::empty();
        tree.add_hosts(hosts);
        let leaves: Vec<usize> =
            tree.add_switches("leaf", 0, hosts.div_ceil(ports.down), radix).collect();
        for host in 0..hosts {
            tree.add_link(host, 1, leaves[host / ports.down], host % ports.down + 1);
        }
        if levels == 2 {
            tree.add_spines(&leaves, ports, radix);
        } else {
            tree.add_spines_and_cores(&leaves.chunks(radix / 2).collect::<Vec<_>>(), ports, radix);
        }
        Ok(tree)
    }

    /// Hosts come in units of half a switch's ports. A unit has a leaf for each rail, and adapter
    /// N of each of its hosts is on leaf N. A non-blocking tree joins the leaves.
    pub(super) fn rails(hosts: usize, rails: usize, radix: usize) -> Result<Self, InputError> {
        check_radix(radix)?;
        if hosts == 0 || !(1..=MAX_RAILS).contains(&rails) {
            return Err(invalid(format!("it takes at least 1 host, and 1 to {MAX_RAILS} rails")));
        }
        if hosts.saturating_mul(rails) > MAX_END_PORTS {
            return Err(too_many_end_ports());
        }

        let half = radix / 2;
        let (units, ports) = (hosts.div_ceil(half), LeafPorts { down: half, up: half });
        let mut tree = Self { has_generated_device_names: true, ..Self::empty() };
        for adapter in 0..hosts * rails {
            let name = format!("node{:04} mlx5_{}", adapter / rails + 1, adapter % rails);
            tree.add_node(NodeType::CA, &name, Guid(HOST_GUID + 2 * (adapter as u64 + 1)), 1);
        }
        let leaves: Vec<usize> = tree.add_switches("leaf", 0, units * rails, radix).collect();
        for adapter in 0..hosts * rails {
            let (host, rail) = (adapter / rails, adapter % rails);
            tree.add_link(adapter, 1, leaves[host / half * rails + rail], host % half + 1);
        }
        if leaves.len() <= radix {
            tree.add_spines(&leaves, ports, radix);
            return Ok(tree);
        }

        // A rail's leaves share their spines, so that its traffic stays below the cores. A pod
        // holds whole rails, or else a part of one.
        let of_rail = |rail| leaves.iter().copied().skip(rail).step_by(rails);
        let by_rail: Vec<usize> = (0..rails).flat_map(of_rail).collect();
        let whole_rails = by_rail.chunks((half / units).max(1) * units);
        let pods: Vec<&[usize]> = whole_rails.flat_map(|leaves| leaves.chunks(half)).collect();
        if pods.len() > radix {
            return Err(invalid(format!(
                "three levels of switches with {radix} ports cannot join so many adapters; give a \
                 greater RADIX"
            )));
        }
        tree.add_spines_and_cores(&pods, ports, radix);
        Ok(tree)
    }

    /// Names the adapters of generated hosts as Omni-Path's driver does.
    pub(super) fn use_hfi1_device_names(&mut self) {
        for node in &mut self.nodes {
            node.description =
                Description::new(&node.description.text().replace(" mlx5_", " hfi1_"));
        }
    }

    /// The top level of a tree of two.
    fn add_spines(&mut self, leaves: &[usize], ports: LeafPorts, radix: usize) {
        let cables = parallel_cables(leaves.len(), ports.up, radix);
        let spines: Vec<usize> = self.add_switches("spine", 1, ports.up / cables, radix).collect();
        self.join_levels(leaves, ports.down + 1, &spines, cables);
    }

    /// The upper levels of a tree of three. A pod is the leaves that share their spines, and a
    /// plane is spine N of every pod, with the cores that join those.
    fn add_spines_and_cores(&mut self, pods: &[&[usize]], ports: LeafPorts, radix: usize) {
        let half = radix / 2;
        let cables = parallel_cables(pods.len(), half, radix);
        let cores_in_plane = half / cables;
        let spines: Vec<_> = self.add_switches("spine", 1, pods.len() * ports.up, radix).collect();
        let cores: Vec<_> =
            self.add_switches("core", 2, ports.up * cores_in_plane, radix).collect();
        for (leaves, spines) in pods.iter().zip(spines.chunks(ports.up)) {
            self.join_levels(leaves, ports.down + 1, spines, 1);
        }
        for (plane, cores) in cores.chunks(cores_in_plane).enumerate() {
            let spines: Vec<_> = spines.iter().copied().skip(plane).step_by(ports.up).collect();
            self.join_levels(&spines, half + 1, cores, cables);
        }
    }

    /// Puts so many cables between each lower and each upper switch. The lower ones use their
    /// ports from `first_uplink`, and the upper ones from 1.
    pub(super) fn join_levels(
        &mut self,
        lower: &[usize],
        first_uplink: usize,
        upper: &[usize],
        cables: usize,
    ) {
        for (rank, &switch) in lower.iter().enumerate() {
            for uplink in 0..upper.len() * cables {
                let port_above = rank * cables + uplink % cables + 1;
                self.add_link(switch, first_uplink + uplink, upper[uplink / cables], port_above);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{neighbors, switches_called};
    use super::*;

    /// The numbers of leaves, spines and cores.
    fn levels(spec: &str) -> [usize; 3] {
        let tree = Topology::generate(spec).unwrap();
        ["leaf", "spine", "core"].map(|name| switches_called(&tree, name))
    }

    #[test]
    fn fewer_hosts_take_fewer_switches() {
        assert_eq!(levels("fat-tree:8,2,13"), [4, 2, 0]);
        assert_eq!(levels("fat-tree:8,3,40"), [10, 12, 8]);
    }

    #[test]
    fn a_tree_that_is_given_all_its_hosts_is_the_full_one() {
        assert_eq!(Topology::generate("fat-tree:6,3,54,1:1"), Topology::generate("fat-tree:6,3"));
    }

    #[test]
    fn an_oversubscribed_leaf_has_more_hosts_than_uplinks() {
        let tree = Topology::generate("fat-tree:8,2,3:1").unwrap();
        let peers = neighbors(&tree, "leaf008");
        assert_eq!(peers[5..], ["node0048 HCA-1", "spine001", "spine002"]);
    }

    #[test]
    fn a_ratio_is_kept_exactly_though_ports_stay_free() {
        let fitted = |down, up| LeafPorts { down, up }.fitted_to(64);
        assert_eq!([fitted(2, 1), fitted(200, 100)], [Some(LeafPorts { down: 42, up: 21 }); 2]);
        assert_eq!([fitted(64, 1), fitted(0, 1), fitted(1, 0), fitted(usize::MAX, 1)], [None; 4]);
    }

    #[test]
    fn each_rail_of_a_unit_has_a_leaf_of_its_own() {
        let tree = Topology::generate("rail:33,8").unwrap();
        let adapters = ["node0001 mlx5_0", "node0032 mlx5_0", "node0032 mlx5_7", "node0033 mlx5_0"];
        let leaves = adapters.map(|adapter| neighbors(&tree, adapter).concat());
        assert_eq!(leaves, ["leaf001", "leaf001", "leaf008", "leaf009"]);
    }

    #[test]
    fn rails_get_a_third_level_only_when_two_are_full() {
        assert_eq!(levels("rail:64,8"), [16, 8, 0]);
        assert_eq!(levels("rail:256,8"), [64, 32, 0]);
        assert_eq!(levels("rail:1024,8"), [256, 256, 128]);
    }

    #[test]
    fn the_leaves_of_a_rail_share_their_spines() {
        let tree = Topology::generate("rail:12,4,8").unwrap();
        let first_spine = |leaf| neighbors(&tree, leaf)[4].clone();
        let spines = ["leaf002", "leaf006", "leaf010", "leaf003"].map(first_spine);
        assert_eq!(spines, ["spine005", "spine005", "spine005", "spine009"]);
    }

    #[test]
    fn on_omni_path_a_rail_is_an_hfi() {
        let tree = Topology::generate("rail:2,2").unwrap().into_omni_path().unwrap();
        assert_eq!(neighbors(&tree, "node0002 hfi1_1"), ["leaf002"]);
    }
}
