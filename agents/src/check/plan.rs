//! Comparing the cabling with a plan.

use std::collections::VecDeque;

use madlab_fabric::{Fabric, Node, NodeId, PortId, Topology, short_name};
use madlab_mad::wire::Guid;
use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::Survey;
use super::{End, Finding, Place};
use crate::discovery::Subnet;

/// What a node may be known by, from the most telling to the least.
type Keys = [String; 6];

/// A name comes before a GUID, since it outlives a change of hardware, and a plan's GUIDs may be
/// made up. `name` is the one from a node name map, or else the description again.
fn keys(name: &str, description: &str, guid: Guid, port_guid: Option<Guid>) -> Keys {
    [
        name.trim().into(),
        description.trim().into(),
        guid.to_string(),
        port_guid.map(|guid| guid.to_string()).unwrap_or_default(),
        short_name(name).into(),
        short_name(description).into(),
    ]
}

/// For each planned node, the found one that it is: they have a key that no other node has among
/// those that are still unmatched.
fn match_nodes(planned: &[Keys], found: &[Keys]) -> Vec<Option<usize>> {
    let (mut matches, mut is_taken) = (vec![None; planned.len()], vec![false; found.len()]);
    for key in 0..Keys::default().len() {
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

fn peer_of(subnet: &Subnet, (node, number): End) -> Option<End> {
    subnet.nodes[node].ports.get(usize::from(number))?.peer
}

/// Matches the nodes that share their description and have other GUIDs than the plan's, such as
/// unmanaged switches that were replaced: each is the one that is where the plan has it.
fn match_by_cables(plan: &Fabric, subnet: &Subnet, matches: &mut FxHashMap<NodeId, usize>) {
    let mut taken: FxHashSet<usize> = matches.values().copied().collect();
    let mut queue: VecDeque<NodeId> = plan.nodes().filter(|id| matches.contains_key(id)).collect();
    while let Some(id) = queue.pop_front() {
        for near in plan[id].external_ports() {
            let Some(far) = plan[near].cabled_to() else { continue };
            let Some((found, number)) = peer_of(subnet, (matches[&id], plan[near].number)) else {
                continue;
            };
            let planned = plan[far].node;
            let descriptions = [&plan[planned].description, &subnet.nodes[found].description];
            let is_alike = number == plan[far].number
                && descriptions[0].text().trim() == descriptions[1].text().trim();
            if is_alike && !matches.contains_key(&planned) && taken.insert(found) {
                matches.insert(planned, found);
                queue.push_back(planned);
            }
        }
    }
}

/// The index in the subnet of each planned node that is there.
fn find_planned_nodes(survey: &Survey<'_>, plan: &Fabric) -> FxHashMap<NodeId, usize> {
    let planned = plan.nodes().map(|id| {
        let description = plan[id].description.text();
        keys(&description, &description, plan[id].guid, Some(plan[plan.usual_port(id)].guid))
    });
    let found = survey.subnet.nodes.iter().map(|node| {
        let name = survey.check.name_of(node.guid, &node.description);
        let port_guid = node.ports.iter().find_map(|port| port.guid);
        keys(&name, &node.description.text(), node.guid, port_guid)
    });
    let by_keys = match_nodes(&planned.collect::<Vec<_>>(), &found.collect::<Vec<_>>());
    let mut matches =
        plan.nodes().zip(by_keys).filter_map(|(id, found)| Some((id, found?))).collect();
    match_by_cables(plan, survey.subnet, &mut matches);
    matches
}

pub(super) fn compare(survey: &Survey<'_>, plan: &Topology) -> Vec<Finding> {
    let (plan, subnet) = (Fabric::new(plan.clone()), survey.subnet);
    let ids: Vec<_> = plan.nodes().collect();
    let matches = find_planned_nodes(survey, &plan);

    let name_of = |node: &Node| survey.check.name_of(node.guid, &node.description);
    let mut namesakes = FxHashMap::<String, usize>::default();
    ids.iter().for_each(|&id| *namesakes.entry(name_of(&plan[id])).or_default() += 1);
    let as_planned = |node: &Node, port| {
        let name = name_of(node);
        Place { is_ambiguous: namesakes[&name] > 1, node: name, guid: node.guid, port }
    };
    let end_of = |port: PortId| Some((*matches.get(&plan[port].node)?, plan[port].number));
    let place = |port: PortId| match end_of(port) {
        Some(end) => survey.place(end),
        None => as_planned(plan.node_of(port), Some(plan[port].number)),
    };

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
        match peer_of(subnet, end) {
            Some(peer) if Some(peer) == end_of(far) => {}
            Some(peer) => findings.push(Finding::MiswiredLink {
                at: place(near),
                found: survey.place(peer),
                planned: place(far),
            }),
            // It is reported once, and not at all if the far port's other cable is.
            None if end_of(far).is_none_or(|far| end < far && peer_of(subnet, far).is_none()) => {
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

    fn keys(description: &str, guid: u64) -> Keys {
        super::keys(description, description, Guid(guid), None)
    }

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

    #[test]
    fn a_plan_may_name_a_managed_switch_without_its_model() {
        let found = [keys("MF0;b:MQM8700/U1", 3), keys("MF0;a:MQM8700/U1", 2)];
        assert_eq!(match_nodes(&[keys("a", 1)], &found), [Some(1)]);
    }

    #[test]
    fn a_plan_that_has_guessed_a_nodes_guid_still_has_its_ports() {
        let node = |guid, port| super::keys("HCA", "HCA", Guid(guid), Some(Guid(port)));
        let (planned, found) = ([node(1, 1), node(5, 5)], [node(4, 5), node(0, 1)]);
        assert_eq!(match_nodes(&planned, &found), [Some(1), Some(0)]);
    }
}
