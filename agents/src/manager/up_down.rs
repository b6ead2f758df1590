//! Up*/down* routing, for the subnets on which shortest paths could form a credit loop.
//!
//! Each switch has a height, and no two have the same. Routes that never go up after they have gone
//! down cannot wait for each other in a circle, even on one virtual lane.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use madlab_mad::wire::Guid;
use rustc_hash::FxHashSet;

use super::routing::Router;

const UNREACHED: u32 = u32::MAX;

/// The height of each switch.
#[derive(Debug)]
pub(super) struct Heights(Vec<i64>);

impl Heights {
    /// The switch's rank breaks a tie of levels.
    fn of_levels(levels: impl Iterator<Item = i64>) -> Self {
        Self(levels.zip(0..).map(|(level, rank)| (level << u16::BITS) - rank).collect())
    }

    fn is_down(&self, from: usize, to: usize) -> bool {
        self.0[to] < self.0[from]
    }
}

/// What a search from 64 switches at once knows of a switch. Each word has a bit for each source.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    any: u64,
    /// Some shortest path has gone down on its way here.
    after_down: u64,
    /// Some shortest path has gone up again after that.
    after_down_and_up: u64,
}

impl Router {
    /// The heights to route by, or `None` if the shortest paths between hosts are safe as they are.
    pub(super) fn heights_if_needed(&self, guid_of: impl Fn(usize) -> Guid) -> Option<Heights> {
        let hosts: Vec<usize> = (0..self.switches.len()).map(|at| self.host_lids(at)).collect();
        let leaves: Vec<usize> = (0..hosts.len()).filter(|&at| hosts[at] > 0).collect();
        let from_the_hosts = Heights::of_levels(self.distances(&leaves).map(i64::from));
        if self.shortest_paths_obey(&from_the_hosts, &leaves) {
            return None;
        }
        // With a well-connected leaf on top, a tree keeps every shortest path between its leaves.
        // A spine on top would take the traffic of all the other spines.
        let most = hosts.iter().copied().max()?;
        let is_full_leaf = |at: usize| 2 * hosts[at] > most;
        let full_leaves = leaves.iter().copied().filter(|&at| is_full_leaf(at));
        let root =
            full_leaves.max_by_key(|&at| (self.neighbors(at).len(), Reverse(guid_of(at))))?;
        let from_the_root = self.heights_below(root, is_full_leaf);
        (!self.shortest_paths_obey(&from_the_root, &leaves)).then_some(from_the_root)
    }

    /// Heights that fall with the distance from `root`, so that each other switch has a higher
    /// neighbor. Leaves come last, since one that is above a spine cannot send by it. A leaf comes
    /// sooner only if it is the way to a spine that the root has no cable to.
    fn heights_below(&self, root: usize, is_leaf: impl Fn(usize) -> bool) -> Heights {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        enum Turn {
            Spine,
            LeafOnTheWay,
            Leaf,
        }
        let distances: Vec<u32> = self.distances(&[root]).collect();
        let (mut levels, mut level) = (vec![-i64::from(UNREACHED); distances.len()], 0);
        let mut is_queued = vec![false; distances.len()];
        is_queued[root] = true;
        let mut queue = BinaryHeap::from([Reverse((Turn::Leaf, 0, root))]);
        while let Some(Reverse((turn, distance, at))) = queue.pop() {
            let neighbors = self.neighbors(at).iter().map(|&to| usize::from(to));
            let new: Vec<usize> = neighbors.filter(|&to| !is_queued[to]).collect();
            if turn == Turn::LeafOnTheWay && new.iter().all(|&to| is_leaf(to)) {
                queue.push(Reverse((Turn::Leaf, distance, at)));
                continue;
            }
            (levels[at], level) = (level, level - 1);
            for to in new {
                is_queued[to] = true;
                let turn = if is_leaf(to) { Turn::LeafOnTheWay } else { Turn::Spine };
                queue.push(Reverse((turn, distances[to], to)));
            }
        }
        Heights::of_levels(levels.into_iter())
    }

    /// How many hops each switch is from the nearest of `starts`.
    fn distances(&self, starts: &[usize]) -> impl Iterator<Item = u32> + use<> {
        let mut distances = vec![UNREACHED; self.switches.len()];
        starts.iter().for_each(|&start| distances[start] = 0);
        let mut queue: VecDeque<usize> = starts.iter().copied().collect();
        while let Some(from) = queue.pop_front() {
            for to in self.neighbors(from).iter().map(|&to| usize::from(to)) {
                if distances[to] == UNREACHED {
                    distances[to] = distances[from] + 1;
                    queue.push_back(to);
                }
            }
        }
        distances.into_iter()
    }

    /// Whether no shortest path between two leaves goes up after it has gone down.
    fn shortest_paths_obey(&self, heights: &Heights, leaves: &[usize]) -> bool {
        // Leaves with the same neighbours above and below them have the same paths, so one stands
        // for them all. That leaves one search for a fat tree, whatever its size.
        let mut seen = FxHashSet::default();
        let is_first_of_its_kind = |&leaf: &usize| {
            let neighbors = self.neighbors(leaf);
            let below = neighbors.iter().filter(|&&to| heights.is_down(leaf, to.into())).count();
            seen.insert((neighbors, below))
        };
        let sources: Vec<usize> = leaves.iter().copied().filter(is_first_of_its_kind).collect();
        sources.chunks(u64::BITS as usize).all(|sources| {
            let turned = self.turns_up_again(heights, sources);
            leaves.iter().all(|&leaf| !turned[leaf])
        })
    }

    /// For each switch, whether a shortest path to it from one of up to 64 sources goes down and up.
    fn turns_up_again(&self, heights: &Heights, sources: &[usize]) -> Vec<bool> {
        let count = self.switches.len();
        let (mut reached, mut turned) = (vec![0u64; count], vec![false; count]);
        let mut coming = vec![Arrivals::default(); count];
        let start =
            |(bit, &at): (usize, _)| (at, Arrivals { any: 1u64 << bit, ..Arrivals::default() });
        let mut level: Vec<(usize, Arrivals)> = sources.iter().enumerate().map(start).collect();
        while !level.is_empty() {
            for &(at, arrivals) in &level {
                reached[at] |= arrivals.any;
                turned[at] |= arrivals.after_down_and_up != 0;
            }
            let mut next = Vec::new();
            for &(from, here) in &level {
                for to in self.neighbors(from).iter().map(|&to| usize::from(to)) {
                    let (new, there) = (here.any & !reached[to], &mut coming[to]);
                    if new == 0 {
                        continue;
                    }
                    next.extend((there.any == 0).then_some(to));
                    there.any |= new;
                    there.after_down_and_up |= new & here.after_down_and_up;
                    if heights.is_down(from, to) {
                        there.after_down |= new;
                    } else {
                        there.after_down_and_up |= new & here.after_down;
                    }
                }
            }
            level = next.into_iter().map(|at| (at, std::mem::take(&mut coming[at]))).collect();
        }
        turned
    }

    /// For each switch, which of `source`'s trunks start the best permitted path to it.
    ///
    /// A table cannot tell whether a packet has already gone down. So a switch that can reach the
    /// target by going down alone must do so, even if a way up is shorter.
    pub(super) fn up_down_hops<const WORDS: usize>(
        &self,
        heights: &Heights,
        source: usize,
    ) -> Vec<[u64; WORDS]> {
        let down = self.permitted_hops(heights, source, |peer| heights.is_down(source, peer));
        let up = self.permitted_hops(heights, source, |peer| heights.is_down(peer, source));
        down.into_iter()
            .zip(up)
            .map(|(down, up)| if down == [0; WORDS] { up } else { down })
            .collect()
    }

    /// The first hops of the shortest permitted paths among those that start at some neighbours.
    fn permitted_hops<const WORDS: usize>(
        &self,
        heights: &Heights,
        source: usize,
        may_start_at: impl Fn(usize) -> bool,
    ) -> Vec<[u64; WORDS]> {
        // A switch is searched twice: as reached on the way up, and as reached on the way down.
        let mut found = vec![[(UNREACHED, [0; WORDS]); 2]; self.switches.len()];
        let mut queue = VecDeque::new();
        for (bit, &(_, peer)) in self.trunks(source).iter().enumerate() {
            let peer = usize::from(peer);
            if may_start_at(peer) {
                let has_descended = heights.is_down(source, peer);
                let (distance, mask) = &mut found[peer][usize::from(has_descended)];
                mask[bit / 64] |= 1 << (bit % 64);
                if std::mem::replace(distance, 1) == UNREACHED {
                    queue.push_back((peer, has_descended));
                }
            }
        }
        while let Some((from, has_descended)) = queue.pop_front() {
            let (so_far, first_hops) = found[from][usize::from(has_descended)];
            for to in self.neighbors(from).iter().map(|&to| usize::from(to)) {
                let descends = heights.is_down(from, to);
                if has_descended && !descends {
                    continue;
                }
                let (distance, mask) = &mut found[to][usize::from(descends)];
                if *distance == UNREACHED {
                    *distance = so_far + 1;
                    queue.push_back((to, descends));
                }
                if *distance == so_far + 1 {
                    (0..WORDS).for_each(|word| mask[word] |= first_hops[word]);
                }
            }
        }
        let nearest = |[(one, first), (other, second)]: [(u32, [u64; WORDS]); 2]| {
            std::array::from_fn(|word| {
                let if_nearest = |distance, bits| if distance == one.min(other) { bits } else { 0 };
                if_nearest(one, first[word]) | if_nearest(other, second[word])
            })
        };
        found.into_iter().map(nearest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::administration::testing::view;

    /// The leaves 0 to 2 under the spines 3 and 4, with two hosts each, and these other cables.
    fn tree(more: &[(usize, usize)]) -> Router {
        let trunks = (0..3).flat_map(|leaf| [(leaf, 3), (leaf, 4)]);
        let hosts = (0..6).map(|host| (host / 2, 5 + host));
        let cables: Vec<_> = trunks.chain(hosts).chain(more.iter().copied()).collect();
        Router::new(&view(5, &cables).subnet)
    }

    #[test]
    fn a_fat_tree_keeps_its_shortest_paths() {
        assert!(tree(&[]).heights.is_none());
    }

    #[test]
    fn a_host_on_one_spine_changes_nothing() {
        assert!(tree(&[(3, 11)]).heights.is_none());
    }

    #[test]
    fn hosts_on_two_spines_meet_at_one_leaf_and_the_leaves_keep_their_routes() {
        let (plain, router) = (tree(&[]), tree(&[(3, 11), (4, 12)]));
        assert_eq!((router.table(3)[13], router.table(4)[12]), (1, 1));
        for leaf in 0..3 {
            assert_eq!(router.table(leaf)[6..12], plain.table(leaf)[6..12]);
        }
    }

    #[test]
    fn no_route_passes_through_the_lowest_switch_of_a_ring() {
        let cables: Vec<_> = (0..5).flat_map(|at| [(at, (at + 1) % 5), (at, at + 5)]).collect();
        let router = Router::new(&view(5, &cables).subnet);
        // Switch 3 is the lowest, and port 1 of switch 2 leads away from it.
        assert_eq!(router.table(2)[10], 1);
    }

    #[test]
    fn a_spine_that_the_root_has_no_cable_to_is_still_used() {
        // Each of the leaves 0 to 3 lacks its cable to one of the spines 4 to 7.
        let trunks = (0..16).map(|at| (at / 4, 4 + at % 4)).filter(|&(leaf, up)| up != leaf + 4);
        let cables: Vec<_> = trunks.chain((0..16).map(|host| (host / 4, 8 + host))).collect();
        let router = Router::new(&view(8, &cables).subnet);
        // Leaf 2 shares the spines 4 and 5 with leaf 3, whose hosts have the last LIDs.
        let ports: FxHashSet<u8> = router.table(2)[21..25].iter().copied().collect();
        assert_eq!(ports, [1, 2].into_iter().collect());
    }
}
