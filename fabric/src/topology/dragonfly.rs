//! Generated Dragonfly+ fabrics.

use super::generate::{check_radix, invalid};
use super::subnets::too_many_end_ports;
use super::{MAX_END_PORTS, Topology};
use crate::InputError;

impl Topology {
    /// A group is a tree of two levels, whose spines lead to the other groups by the upper half of
    /// their ports. Every two groups have the same number of cables between them.
    pub(super) fn dragonfly_plus(groups: usize, radix: usize) -> Result<Self, InputError> {
        check_radix(radix)?;
        let half = radix / 2;
        let global_ports = half * half;
        if !(2..=global_ports + 1).contains(&groups) {
            let most = global_ports + 1;
            return Err(invalid(format!("switches of {radix} ports can join 2 to {most} groups")));
        }
        let hosts = groups * half * half;
        if hosts > MAX_END_PORTS {
            return Err(too_many_end_ports());
        }

        let mut fabric = Self::empty();
        fabric.add_hosts(hosts);
        let leaves: Vec<usize> = fabric.add_switches("leaf", 0, groups * half, radix).collect();
        let spines: Vec<usize> = fabric.add_switches("spine", 1, groups * half, radix).collect();
        for host in 0..hosts {
            fabric.add_link(host, 1, leaves[host / half], host % half + 1);
        }
        for (leaves, spines) in leaves.chunks(half).zip(spines.chunks(half)) {
            fabric.join_levels(leaves, half + 1, spines, 1);
        }

        // A group deals its cables out to its spines in turn, so that those to any one other group
        // are on as many spines as can be.
        let cables = global_ports / (groups - 1);
        let end = |group: usize, peer: usize, cable: usize| {
            let rank_of_peer = if peer > group { peer - 1 } else { peer };
            let turn = rank_of_peer * cables + cable;
            (spines[group * half + turn % half], half + turn / half + 1)
        };
        for one in 0..groups {
            for other in one + 1..groups {
                for cable in 0..cables {
                    let (near, far) = (end(one, other, cable), end(other, one, cable));
                    fabric.add_link(near.0, near.1, far.0, far.1);
                }
            }
        }
        Ok(fabric)
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::neighbors;
    use super::*;

    #[test]
    fn with_few_groups_each_spine_leads_to_every_other_group() {
        let fabric = Topology::generate("dragonfly+:3,4").unwrap();
        assert_eq!(neighbors(&fabric, "spine004"), ["leaf003", "leaf004", "spine002", "spine006"]);
    }

    #[test]
    fn with_the_most_groups_every_two_have_one_cable() {
        let fabric = Topology::generate("dragonfly+:5,4").unwrap();
        let global = ["spine001", "spine002"].map(|spine| neighbors(&fabric, spine).split_off(2));
        assert_eq!(global, [["spine003", "spine007"], ["spine005", "spine009"]]);
    }
}
