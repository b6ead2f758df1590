//! Cycles in a directed graph, whose vertices are numbered from 0.

use std::collections::VecDeque;

pub(super) type Edge = (u32, u32);

/// The successors of each vertex.
struct Adjacency {
    starts: Vec<usize>,
    successors: Vec<u32>,
}

impl Adjacency {
    fn new(vertices: usize, edges: &[Edge]) -> Self {
        let mut starts = vec![0; vertices + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize] += 1);
        (0..vertices).for_each(|vertex| starts[vertex + 1] += starts[vertex]);
        let mut successors = vec![0; edges.len()];
        for &(from, to) in edges.iter().rev() {
            starts[from as usize] -= 1;
            successors[starts[from as usize]] = to;
        }
        Self { starts, successors }
    }

    fn of(&self, vertex: u32) -> &[u32] {
        &self.successors[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }
}

/// The edges that no cycle leads to are taken away, and the others are reversed.
fn peel_and_reverse(vertices: usize, mut edges: Vec<Edge>) -> Vec<Edge> {
    let (graph, mut entering) = (Adjacency::new(vertices, &edges), vec![0u32; vertices]);
    edges.iter().for_each(|&(_, to)| entering[to as usize] += 1);
    let mut free: Vec<u32> =
        (0..vertices as u32).filter(|&at| entering[at as usize] == 0).collect();
    while let Some(vertex) = free.pop() {
        for &next in graph.of(vertex) {
            entering[next as usize] -= 1;
            free.extend((entering[next as usize] == 0).then_some(next));
        }
    }
    edges.retain(|&(from, _)| entering[from as usize] > 0);
    edges.into_iter().map(|(from, to)| (to, from)).collect()
}

/// The edges that are on a cycle, or between two. A graph with no cycle has none.
pub(super) fn cyclic_part(vertices: usize, edges: Vec<Edge>) -> Vec<Edge> {
    peel_and_reverse(vertices, peel_and_reverse(vertices, edges))
}

/// The vertices of one cycle in order, if there is one. It is the shortest through its first vertex.
pub(super) fn find_cycle(vertices: usize, edges: Vec<Edge>) -> Option<Vec<u32>> {
    let edges = cyclic_part(vertices, edges);
    let graph = Adjacency::new(vertices, &edges);
    // Every vertex that is left has a successor, so a walk comes back to one that it has seen.
    let (mut start, mut is_seen) = (edges.first()?.0, vec![false; vertices]);
    while !std::mem::replace(&mut is_seen[start as usize], true) {
        start = *graph.of(start).first()?;
    }
    let (mut parents, mut queue) = (vec![None; vertices], VecDeque::from([start]));
    while let Some(vertex) = queue.pop_front() {
        for &next in graph.of(vertex) {
            if next == start {
                let back = std::iter::successors(Some(vertex), |&at| parents[at as usize]);
                let mut cycle: Vec<u32> = back.collect();
                cycle.reverse();
                return Some(cycle);
            }
            if parents[next as usize].is_none() {
                parents[next as usize] = Some(vertex);
                queue.push_back(next);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_ways_to_one_vertex_are_no_cycle() {
        assert_eq!(find_cycle(4, vec![(0, 1), (0, 2), (1, 3), (2, 3)]), None);
    }

    #[test]
    fn what_leads_into_a_cycle_and_out_of_it_is_no_part_of_it() {
        assert_eq!(cyclic_part(4, vec![(0, 1), (1, 2), (2, 1), (2, 3)]), [(1, 2), (2, 1)]);
    }

    #[test]
    fn a_cycle_is_given_by_its_shortest_way_round() {
        let edges = vec![(0, 1), (1, 2), (2, 3), (3, 0), (1, 3)];
        assert_eq!(find_cycle(4, edges), Some(vec![0, 1, 3]));
    }
}
