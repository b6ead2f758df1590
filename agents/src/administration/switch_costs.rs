//! Omni-Path's records of how far switches are from each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use madlab_mad::attr::opa::{SwitchCost, SwitchCostRecord};
use madlab_mad::wire::{Lid, Status};

use super::selection::Selection;
use super::view::View;
use crate::discovery::Subnet;

/// opa-fm gives a link this cost, divided by its rate in Mb/s.
const COST_OF_ONE_MEGABIT: u32 = 1_200_000;
const COSTS_PER_RECORD: usize = 64;

/// The costs from the switch that is asked for to all. Without one, as under opa-fm, those from
/// each switch to the ones with lower LIDs, since a cost is the same both ways.
pub(super) fn switch_costs(view: &View, selection: &mut Selection) -> Result<(), Status> {
    let nodes = view.subnet.nodes.iter().enumerate().filter(|(_, node)| node.is_switch());
    let mut switches: Vec<(Lid, usize)> =
        nodes.map(|(index, node)| (node.ports[0].lid(), index)).collect();
    switches.sort_unstable();
    let asked = selection.given("SLID");
    if asked.is_none() {
        selection.check_room_for(switches.len().pow(2) / 2 / COSTS_PER_RECORD)?;
    }
    for (rank, &(slid, source)) in switches.iter().enumerate() {
        let targets = match asked {
            None => &switches[..rank],
            Some(lid) if lid == slid.0.into() => &switches[..],
            Some(_) => continue,
        };
        let costs = costs_from(&view.subnet, source);
        for targets in targets.chunks(COSTS_PER_RECORD) {
            let mut entries = [SwitchCost::default(); COSTS_PER_RECORD];
            for (entry, &(dlid, target)) in entries.iter_mut().zip(targets) {
                entry.set_dlid(dlid.0.into()).set_cost(costs[target]);
            }
            let record = *SwitchCostRecord::default().set_slid(slid.0.into()).set_costs(entries);
            selection.add(&record.with_entries_swapped())?;
        }
    }
    Ok(())
}

/// The cost of the cheapest route to each switch, by node index.
fn costs_from(subnet: &Subnet, source: usize) -> Vec<u16> {
    let mut costs = vec![u16::MAX; subnet.nodes.len()];
    let mut queue = BinaryHeap::from([Reverse((0, source))]);
    costs[source] = 0;
    while let Some(Reverse((cost, node))) = queue.pop() {
        if cost > costs[node] {
            continue;
        }
        for port in &subnet.nodes[node].ports {
            let (Some((peer, _)), Some(rate)) = (port.peer, port.rate) else { continue };
            let through =
                cost.saturating_add((COST_OF_ONE_MEGABIT / rate.megabits().max(1)) as u16);
            if through < costs[peer] && subnet.nodes[peer].is_switch() {
                costs[peer] = through;
                queue.push(Reverse((through, peer)));
            }
        }
    }
    costs
}

#[cfg(test)]
mod tests {
    use super::super::testing::view;
    use super::*;

    #[test]
    fn two_fast_links_cost_less_than_a_slow_one() {
        let mut view = view(3, &[(0, 2), (0, 1), (1, 2)]);
        view.subnet.nodes[0].ports[1].rate = "1xEDR".parse().ok();
        assert_eq!(costs_from(&view.subnet, 0), [0, 12, 24]);
    }
}
