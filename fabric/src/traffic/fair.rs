//! Sharing links out max-min fairly, by progressive filling.
//!
//! All flows speed up together. A flow stops at the rate that it asks for, or when one of its links
//! is full, which is then its bottleneck. So no flow could get more without a smaller one getting
//! less.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A flow that is short of its demand by less than this part of it has only met rounding.
const TOLERANCE: f64 = 1e-9;

/// Lists of numbers, end to end in one allocation.
#[derive(Debug)]
pub(super) struct Lists {
    /// Where each list starts, and then where the last one ends.
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Default for Lists {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl Lists {
    /// Adds to the list that is being written.
    pub fn push(&mut self, item: u32) {
        self.items.push(item);
    }

    pub fn end_list(&mut self) {
        self.starts.push(self.items.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn get(&self, list: usize) -> &[u32] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    /// For each number below `count`, the lists that have it.
    fn inverted(&self, count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        self.items.iter().for_each(|&item| starts[item as usize + 1] += 1);
        (0..count).for_each(|item| starts[item + 1] += starts[item]);
        let (mut free, mut items) = (starts.clone(), vec![0; self.items.len()]);
        for list in 0..self.len() {
            for &item in self.get(list) {
                items[free[item as usize] as usize] = list as u32;
                free[item as usize] += 1;
            }
        }
        Self { starts, items }
    }
}

/// What a flow gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share {
    pub rate: f64,
    /// The link that keeps it below its demand.
    pub bottleneck: Option<u32>,
}

struct Link {
    /// What the flows that have stopped speeding up leave of it.
    left: f64,
    /// How many of its flows are still speeding up.
    rising: u32,
}

impl Link {
    /// The rate of those flows at which it is full. It can only grow as flows stop.
    fn full_at(&self) -> f64 {
        self.left.max(0.0) / f64::from(self.rising)
    }

    /// Its place in the heap. The bits of numbers that are not negative sort as the numbers do.
    fn key(&self, index: u32) -> Reverse<(u64, u32)> {
        Reverse((self.full_at().to_bits(), index))
    }
}

struct Filling<'a> {
    paths: &'a Lists,
    links: Vec<Link>,
    /// The links, by the rate at which each was last found to be full.
    heap: BinaryHeap<Reverse<(u64, u32)>>,
    shares: Vec<Option<Share>>,
}

/// Shares out links of these capacities. `paths` has each flow's links, and `demands` has every
/// flow once, with the rate that it asks for.
pub(super) fn share(
    capacities: &[f64],
    paths: &Lists,
    mut demands: Vec<(f64, Range<usize>)>,
) -> impl Iterator<Item = Share> + use<> {
    let flows_of = paths.inverted(capacities.len());
    let link = |(index, &left)| Link { left, rising: flows_of.get(index).len() as u32 };
    let links: Vec<Link> = capacities.iter().enumerate().map(link).collect();
    let heap = links.iter().zip(0..).map(|(link, index)| link.key(index)).collect();
    let mut filling = Filling { paths, links, heap, shares: vec![None; paths.len()] };

    demands.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    for (demand, flows) in demands {
        while let Some((link, rate)) = filling.next_full_link(demand * (1.0 - TOLERANCE)) {
            for &flow in flows_of.get(link as usize) {
                filling.stop(flow as usize, Share { rate, bottleneck: Some(link) });
            }
        }
        flows.for_each(|flow| filling.stop(flow, Share { rate: demand, bottleneck: None }));
    }
    filling.shares.into_iter().flatten()
}

impl Filling<'_> {
    /// The link that is full first and the rate at which it is, if that is below `limit`.
    fn next_full_link(&mut self, limit: f64) -> Option<(u32, f64)> {
        loop {
            let noted @ Reverse((bits, index)) = *self.heap.peek()?;
            if f64::from_bits(bits) >= limit {
                return None;
            }
            self.heap.pop();
            let link = &self.links[index as usize];
            if link.rising == 0 {
                continue;
            }
            // A link's place is corrected only when it comes to the top, and not for each flow.
            if link.key(index) < noted {
                self.heap.push(link.key(index));
            } else {
                return Some((index, link.full_at()));
            }
        }
    }

    /// Gives a flow its share, unless it has one.
    fn stop(&mut self, flow: usize, share: Share) {
        if self.shares[flow].is_none() {
            self.shares[flow] = Some(share);
            for &link in self.paths.get(flow) {
                let link = &mut self.links[link as usize];
                (link.left, link.rising) = (link.left - share.rate, link.rising - 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rate and the bottleneck of each flow, from its demand and its links.
    fn shared(capacities: &[f64], flows: &[(f64, &[u32])]) -> Vec<(f64, Option<u32>)> {
        let mut paths = Lists::default();
        for (_, links) in flows {
            links.iter().for_each(|&link| paths.push(link));
            paths.end_list();
        }
        let demands = flows.iter().zip(0..).map(|(&(demand, _), flow)| (demand, flow..flow + 1));
        let shares = share(capacities, &paths, demands.collect());
        shares.map(|share| (share.rate, share.bottleneck)).collect()
    }

    #[test]
    fn flows_that_fit_get_what_they_ask_for() {
        assert_eq!(shared(&[9.0], &[(4.0, &[0]), (5.0, &[0])]), [(4.0, None), (5.0, None)]);
    }

    #[test]
    fn what_a_small_flow_leaves_goes_to_the_others_in_equal_parts() {
        let shares = shared(&[9.0], &[(8.0, &[0]), (1.0, &[0]), (6.0, &[0])]);
        assert_eq!(shares, [(4.0, Some(0)), (1.0, None), (4.0, Some(0))]);
    }

    #[test]
    fn a_flow_that_is_held_back_elsewhere_leaves_room() {
        let shares = shared(&[10.0, 2.0], &[(9.0, &[0, 1]), (9.0, &[0])]);
        assert_eq!(shares, [(2.0, Some(1)), (8.0, Some(0))]);
    }

    #[test]
    fn a_link_that_is_just_filled_holds_nothing_back() {
        let shares = shared(&[0.3], &[(0.1, &[0][..]); 3]);
        assert_eq!(shares, [(0.1, None); 3]);
    }

    #[test]
    fn a_flow_that_crosses_no_link_is_not_held_back() {
        assert_eq!(shared(&[], &[(7.0, &[])]), [(7.0, None)]);
    }
}
