//! Finding the groups of a dragonfly.

use super::Tiers;
use super::sets::Sets;
use crate::map::graph::Graph;

/// The switches of each group, if the fabric is a dragonfly.
pub fn groups(graph: &Graph, tiers: &Tiers) -> Option<Vec<Vec<usize>>> {
    let groups = match tiers.count() {
        1 => cliques(graph)?,
        2 => trees(graph, tiers)?,
        _ => return None,
    };
    let is_group = |group: &Vec<usize>| group.len() >= 3;
    (groups.len() >= 2 && groups.iter().all(is_group)).then_some(groups)
}

/// In a Dragonfly+ each group is a tree of two tiers. One with a single spine is rather some edge
/// switches on a director's leaf.
fn trees(graph: &Graph, tiers: &Tiers) -> Option<Vec<Vec<usize>>> {
    let pods = tiers.pods(graph);
    let with_spines = pods.iter().filter(|pod| tiers.among(1, pod).len() > 1).count();
    (2 * with_spines > pods.len()).then_some(pods)
}

/// In the first dragonflies all switches of a group are cabled to each other. So the two ends of a
/// cable inside a group have the rest of it as common neighbours, and those of a global one have few.
fn cliques(graph: &Graph) -> Option<Vec<Vec<usize>>> {
    let pairs = graph.pairs.keys().copied().filter(|(one, other)| one != other);
    let shared: Vec<_> =
        pairs.map(|pair| (pair, graph.common_neighbors(pair.0, pair.1).count())).collect();
    let most = shared.iter().map(|&(_, count)| count).max()?;
    let local = shared.iter().filter(|&&(_, count)| 2 * count > most).map(|&(pair, _)| pair);
    let count = graph.switches.len();
    let groups = Sets::joined(count, local.clone()).split(0..count);
    let possible: usize = groups.iter().map(|group| group.len() * (group.len() - 1) / 2).sum();
    (4 * local.count() >= 3 * possible).then_some(groups)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use crate::map::testing::cabled;

    #[test]
    fn edge_switches_on_a_leaf_of_a_director_are_no_group() {
        let cables = [(0, 2), (0, 3), (1, 2), (1, 3), (4, 2), (4, 3), (5, 4), (6, 4)];
        assert_eq!(cabled(&[1, 1, 0, 0, 0, 1, 1], &cables).shape(), "tree of 2 tiers");
    }

    #[test]
    fn groups_whose_switches_all_have_hosts_are_a_dragonfly() {
        let mut cables = Vec::new();
        for (one, other) in (0..5).flat_map(|other| (0..other).map(move |one| (one, other))) {
            cables.push((4 * one + other - 1, 4 * other + one));
            if other < 4 {
                cables.extend((0..5).map(|group| (4 * group + one, 4 * group + other)));
            }
        }
        assert_eq!(cabled(&[2; 20], &cables).shape(), "dragonfly of 5 groups");
    }
}
