//! Finding the leaves that serve the same hosts, each by another adapter.

use std::collections::BTreeMap;

use madlab_fabric::natural_order;
use rustc_hash::FxHashMap;

use super::sets::Sets;
use crate::map::graph::Graph;

/// A host with more leaves than this says nothing of rails, and would take long to compare.
const MAX_RAILS: usize = 64;

/// The device that more than half of a leaf's adapters are, among those that say.
pub fn rail(graph: &Graph, leaf: usize) -> Option<&str> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for device in graph.switches[leaf].adapters.iter().filter_map(|it| it.device.as_deref()) {
        *counts.entry(device).or_default() += 1;
    }
    let named: usize = counts.values().sum();
    counts.into_iter().find(|&(_, count)| 2 * count > named).map(|(device, _)| device)
}

/// The number of each leaf's rail in its unit. If the unit lacks a rail that the widest one has,
/// that number is left out.
pub fn numbers(graph: &Graph, unit: &[usize], widest: &[usize]) -> Vec<usize> {
    let number = |&leaf: &usize| {
        let own = rail(graph, leaf)?;
        widest.iter().position(|&other| rail(graph, other) == Some(own))
    };
    let numbers: Option<Vec<usize>> = unit.iter().map(number).collect();
    let are_distinct = |numbers: &Vec<usize>| numbers.is_sorted_by(|one, next| one < next);
    numbers.filter(are_distinct).unwrap_or_else(|| (0..unit.len()).collect())
}

/// Splits switches into units: leaves that share most of their hosts, in the order of their rails.
/// Any other switch is a unit by itself. The units keep the order of `switches`.
pub fn units(graph: &Graph, switches: &[usize]) -> Vec<Vec<usize>> {
    let mut leaves_of: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (at, &switch) in switches.iter().enumerate() {
        for adapter in &graph.switches[switch].adapters {
            let leaves = leaves_of.entry(adapter.host).or_default();
            if leaves.last() != Some(&at) {
                leaves.push(at);
            }
        }
    }
    let mut shared: FxHashMap<(usize, usize), usize> = FxHashMap::default();
    for leaves in leaves_of.values().filter(|leaves| leaves.len() <= MAX_RAILS) {
        for (index, &one) in leaves.iter().enumerate() {
            leaves[..index].iter().for_each(|&other| *shared.entry((one, other)).or_default() += 1);
        }
    }
    let hosts: Vec<usize> = switches.iter().map(|&switch| graph.hosts_under(&[switch])).collect();
    let alike = shared
        .into_iter()
        .filter(|&((one, other), count)| 2 * count > hosts[one].max(hosts[other]));
    let units = Sets::joined(switches.len(), alike.map(|(pair, _)| pair)).split(0..switches.len());
    let in_rail_order = |unit: Vec<usize>| {
        let mut leaves: Vec<usize> = unit.into_iter().map(|at| switches[at]).collect();
        leaves.sort_by_cached_key(|&leaf| rail(graph, leaf).map(natural_order));
        leaves
    };
    units.into_iter().map(in_rail_order).collect()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::map::testing::generated;

    #[test]
    fn leaves_with_the_same_hosts_are_a_unit_in_the_order_of_their_rails() {
        let graph = generated("rail:8,2,8").1.graph;
        assert_eq!(units(&graph, &[1, 3, 2, 0]), [[0, 1], [2, 3]]);
        assert_eq!([0, 3].map(|leaf| rail(&graph, leaf)), [Some("mlx5_0"), Some("mlx5_1")]);
    }

    #[test]
    fn a_unit_that_lacks_a_rail_skips_its_number() {
        let graph = generated("rail:8,3,8").1.graph;
        assert_eq!(numbers(&graph, &[3, 5], &[0, 1, 2]), [0, 2]);
    }

    #[test]
    fn leaves_with_hosts_of_their_own_stay_apart() {
        assert_eq!(units(&generated("fat-tree:4,2").1.graph, &[0, 1]), [[0], [1]]);
    }
}
