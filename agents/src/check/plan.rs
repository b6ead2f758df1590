//! Comparing the cabling with a plan.

use madlab_fabric::{Fabric, Node, PortId, Topology};
use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::Survey;
use super::{End, Finding, Place};

/// What a node may be known by, from the most telling to the least. A description comes before a
/// GUID, since it outlives a change of hardware, and a plan's GUIDs may be made up.
fn keys(description: &str, guid: u64) -> [String; 3] {
    let first_word = description.split_whitespace().next().unwrap_or_default();
    [description.into(), guid.to_string(), first_word.into()]
}

/// For each planned node, the found one that it is: they have a key that no other node has among
/// those that are still unmatched.
fn match_nodes(planned: &[[String; 3]], found: &[[String; 3]]) -> Vec<Option<usize>> {
    let (mut matches, mut is_taken) = (vec![None; planned.len()], vec![false; found.len()]);
    for key in 0..3 {
        let mut holders = FxHashMap::<&str, [Vec<usize>; 2]>::default();
        for index in (0..planned.len()).filter(|&index| matches[index].is_none()) {
            holders.entry(&planned[index][key]).or_default()[0].push(index);
        }
        for index in (0..found.len()).filter(|&index| !is_taken[index]) {
            holders.entry(&found[index][key]).or_default()[1].push(index);
        }
        for (name, [planned, found]) in holders {
            if let (&[planned], &[found], false) = (&planned[..], &found[..], name.is_empty()) {
                (matches[planned], is_taken[found]) = (Some(found), true);
            }
        }
    }
    matches
}

pub(super) fn compare(survey: &Survey<'_>, plan: &Topology) -> Vec<Finding> {
    let (plan, subnet) = (Fabric::new(plan.clone()), survey.subnet);
    let ids: Vec<_> = plan.nodes().collect();
    let planned: Vec<_> =
        ids.iter().map(|&id| keys(&plan[id].description.text(), plan[id].guid.0)).collect();
    let found: Vec<_> =
        subnet.nodes.iter().map(|node| keys(&node.description.text(), node.guid.0)).collect();
    let matches: FxHashMap<_, usize> = std::iter::zip(&ids, match_nodes(&planned, &found))
        .filter_map(|(&id, found)| Some((id, found?)))
        .collect();

    let mut namesakes = FxHashMap::<&str, usize>::default();
    planned.iter().for_each(|[name, ..]| *namesakes.entry(name).or_default() += 1);
    let as_planned = |node: &Node, port| {
        let name = node.description.text().to_string();
        Place { is_ambiguous: namesakes[&*name] > 1, node: name, guid: node.guid, port }
    };
    let end_of = |port: PortId| Some((*matches.get(&plan[port].node)?, plan[port].number));
    let place = |port: PortId| match end_of(port) {
        Some(end) => survey.place(end),
        None => as_planned(plan.node_of(port), Some(plan[port].number)),
    };
    let peer_of = |(node, number): End| subnet.nodes[node].ports.get(usize::from(number))?.peer;

    let missing = ids.iter().filter(|id| !matches.contains_key(id));
    let mut findings: Vec<Finding> =
        missing.map(|&id| Finding::MissingNode { at: as_planned(&plan[id], None) }).collect();
    let mut is_planned = vec![false; subnet.nodes.len()];
    matches.values().for_each(|&node| is_planned[node] = true);
    let unexpected = (0..subnet.nodes.len()).filter(|&node| !is_planned[node]);
    findings.extend(unexpected.map(|node| Finding::UnexpectedNode { at: survey.node(node) }));

    let mut planned_ends = FxHashSet::default();
    for near in ids.iter().flat_map(|&id| plan[id].external_ports()) {
        let (Some(far), Some(end)) = (plan[near].cabled_to(), end_of(near)) else { continue };
        planned_ends.insert(end);
        match peer_of(end) {
            Some(peer) if Some(peer) == end_of(far) => {}
            Some(peer) => findings.push(Finding::MiswiredLink {
                at: place(near),
                found: survey.place(peer),
                planned: place(far),
            }),
            // It is reported once, and not at all if the far port's other cable is.
            None if end_of(far).is_none_or(|far| end < far && peer_of(far).is_none()) => {
                findings.push(Finding::MissingLink { ends: [place(near), place(far)] });
            }
            None => {}
        }
    }
    let unexpected =
        subnet.links().filter(|ends| !ends.iter().any(|end| planned_ends.contains(end)));
    findings.extend(
        unexpected.map(|ends| Finding::UnexpectedLink { ends: ends.map(|end| survey.place(end)) }),
    );
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_counts_before_a_guid() {
        let (planned, found) = ([keys("a", 1), keys("b", 2)], [keys("b", 1), keys("a", 2)]);
        assert_eq!(match_nodes(&planned, &found), [Some(1), Some(0)]);
    }

    #[test]
    fn nodes_with_one_description_are_told_apart_by_guid() {
        let (planned, found) = ([keys("a", 1), keys("a", 2)], [keys("a", 2), keys("a", 3)]);
        assert_eq!(match_nodes(&planned, &found)[1], Some(0));
    }

    #[test]
    fn a_plan_may_name_a_host_without_its_device() {
        assert_eq!(match_nodes(&[keys("a", 1)], &[keys("a mlx5_0", 2)]), [Some(0)]);
    }
}
