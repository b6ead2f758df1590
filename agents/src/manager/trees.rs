//! The tree of a multicast group. Each is a part of one tree that spans all the switches.

use std::collections::{BTreeMap, VecDeque};

use madlab_fabric::PortMask;

use crate::discovery::Subnet;

/// A switch's cable towards the root.
#[derive(Clone, Copy, Debug)]
struct Uplink {
    port: u8,
    parent: usize,
    parent_port: u8,
}

/// The shortest ways from the switch that is farthest from any host, as a spine is.
#[derive(Debug)]
pub(super) struct SpanningTree {
    /// By node index.
    uplinks: Vec<Option<Uplink>>,
}

/// Visits the switches in the order of their distance from `starts`. `reach` is told of each new
/// one, and of the cable by which it is found.
fn spread(subnet: &Subnet, starts: Vec<usize>, mut reach: impl FnMut(usize, Uplink)) {
    let mut is_reached = vec![false; subnet.nodes.len()];
    starts.iter().for_each(|&start| is_reached[start] = true);
    let mut queue = VecDeque::from(starts);
    while let Some(parent) = queue.pop_front() {
        for (parent_port, link) in subnet.nodes[parent].numbered_ports() {
            let Some((node, port)) = link.peer else { continue };
            if subnet.nodes[node].is_switch() && !std::mem::replace(&mut is_reached[node], true) {
                reach(node, Uplink { port, parent, parent_port });
                queue.push_back(node);
            }
        }
    }
}

impl SpanningTree {
    pub fn new(subnet: &Subnet) -> Self {
        let (switches, hosts): (Vec<_>, Vec<_>) =
            (0..subnet.nodes.len()).partition(|&node| subnet.nodes[node].is_switch());
        let mut root = switches.first().copied();
        spread(subnet, hosts, |switch, _| root = Some(switch));
        let mut uplinks = vec![None; subnet.nodes.len()];
        spread(subnet, root.into_iter().collect(), |switch, uplink| uplinks[switch] = Some(uplink));
        Self { uplinks }
    }

    /// The ports that each switch on a group's tree copies to, by node index. A member is an end
    /// port, and whether it receives. One that only sends needs its switch on the tree, but no port.
    pub fn masks(
        &self,
        subnet: &Subnet,
        members: impl Iterator<Item = ((usize, u8), bool)>,
    ) -> BTreeMap<usize, PortMask> {
        let mut masks = BTreeMap::<usize, PortMask>::new();
        for (end, receives) in members {
            let at_switch =
                if subnet.nodes[end.0].is_switch() { Some(end) } else { subnet.port(end).peer };
            let Some((switch, port)) =
                at_switch.filter(|&(node, _)| subnet.nodes[node].is_switch())
            else {
                continue;
            };
            let mask = masks.entry(switch).or_default();
            if receives {
                mask.insert(port);
            }
        }
        // An uplink is on the tree if it has members on both of its sides.
        let mut below = BTreeMap::<usize, usize>::new();
        for &switch in masks.keys() {
            let way_up = std::iter::successors(Some(switch), |&at| Some(self.uplinks[at]?.parent));
            way_up.for_each(|at| *below.entry(at).or_default() += 1);
        }
        let all = masks.len();
        for (switch, _) in below.into_iter().filter(|&(_, count)| count < all) {
            let Some(Uplink { port, parent, parent_port }) = self.uplinks[switch] else { continue };
            masks.entry(switch).or_default().insert(port);
            masks.entry(parent).or_default().insert(parent_port);
        }
        masks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::administration::testing::view;

    /// The switches on a tree, with their ports. The leaves 0 and 1 reach the spines 2 and 3 by
    /// their ports 1 and 2. The hosts 4 and 5 are on the first leaf, and 6 is on the second.
    fn tree(members: &[(usize, bool)]) -> Vec<(usize, Vec<u8>)> {
        let subnet = view(4, &[(0, 2), (0, 3), (1, 2), (1, 3), (0, 4), (0, 5), (1, 6)]).subnet;
        let members = members.iter().map(|&(host, receives)| ((host, 1), receives));
        let masks = SpanningTree::new(&subnet).masks(&subnet, members).into_iter();
        masks
            .map(|(switch, mask)| (switch, (0..5).filter(|&port| mask.contains(port)).collect()))
            .collect()
    }

    #[test]
    fn members_on_one_switch_need_no_other() {
        assert_eq!(tree(&[(4, true), (5, true)]), [(0, vec![3, 4])]);
    }

    #[test]
    fn members_on_two_leaves_are_joined_by_one_spine() {
        assert_eq!(
            tree(&[(4, true), (6, true)]),
            [(0, vec![2, 3]), (1, vec![2, 3]), (3, vec![1, 2])]
        );
    }

    #[test]
    fn a_member_that_only_sends_has_a_way_in_but_none_out() {
        assert_eq!(tree(&[(4, false), (6, true)])[0], (0, vec![2]));
    }
}
