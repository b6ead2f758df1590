//! Routes to one LID that fit those that some switches already have.
//!
//! The manager's own route may lead to a switch whose kept route leads straight back.

use std::collections::VecDeque;

use super::routing::Router;

/// A LID, the rank of the switch that it is on, and the port there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Destination {
    pub lid: u16,
    pub switch: usize,
    pub port: u8,
}

impl Destination {
    pub fn all(graph: &Router) -> impl Iterator<Item = Self> {
        (0..graph.switches.len()).flat_map(|switch| {
            graph.lids(switch).iter().map(move |&(lid, port)| Self { lid, switch, port })
        })
    }

    /// Whether the route of every switch arrives. `exits` has each one's port for this LID.
    pub fn is_reached_by_all(self, graph: &Router, exits: &[u8]) -> bool {
        Search::new(self, graph, exits).arrived.len() == exits.len()
    }

    /// New ports for those switches that may change, and whose routes arrive only by another port.
    pub fn detours(
        self,
        graph: &Router,
        exits: &[u8],
        may_change: impl Fn(usize) -> bool,
    ) -> Vec<(usize, u8)> {
        let (mut search, mut detours) = (Search::new(self, graph, exits), Vec::new());
        let mut next = 0;
        while let Some(&good) = search.arrived.get(next)
            && search.arrived.len() < exits.len()
        {
            next += 1;
            for neighbor in graph.neighbors(good).iter().map(|&rank| usize::from(rank)) {
                if !search.arrives[neighbor] && may_change(neighbor) {
                    let trunks = graph.trunks(neighbor).iter();
                    let mut ways = trunks.filter(|trunk| usize::from(trunk.1) == good);
                    detours.extend(ways.next().map(|&(port, _)| (neighbor, port)));
                    search.add(neighbor);
                }
            }
        }
        detours
    }
}

/// The switches whose routes arrive, found backwards from the destination.
struct Search {
    /// For each switch, the first that forwards to it, and the next that forwards to the same one.
    first_sender: Vec<Option<usize>>,
    next_sender: Vec<Option<usize>>,
    arrives: Vec<bool>,
    arrived: Vec<usize>,
}

impl Search {
    fn new(to: Destination, graph: &Router, exits: &[u8]) -> Self {
        let mut search = Self {
            first_sender: vec![None; exits.len()],
            next_sender: vec![None; exits.len()],
            arrives: vec![false; exits.len()],
            arrived: Vec::new(),
        };
        for (rank, exit) in exits.iter().enumerate() {
            let trunks = graph.trunks(rank);
            if let Ok(at) = trunks.binary_search_by_key(exit, |&(port, _)| port) {
                search.next_sender[rank] =
                    search.first_sender[usize::from(trunks[at].1)].replace(rank);
            }
        }
        if exits[to.switch] == to.port {
            search.add(to.switch);
        }
        search
    }

    /// Adds a switch, and all whose routes lead through it.
    fn add(&mut self, switch: usize) {
        let mut queue = VecDeque::from([switch]);
        while let Some(at) = queue.pop_front() {
            if !std::mem::replace(&mut self.arrives[at], true) {
                self.arrived.push(at);
                let senders =
                    std::iter::successors(self.first_sender[at], |&one| self.next_sender[one]);
                queue.extend(senders);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Destination = Destination { lid: 1, switch: 0, port: 0 };

    #[test]
    fn a_loop_does_not_arrive() {
        assert!(FIRST.is_reached_by_all(&Router::ring(4), &[0, 1, 1, 2]));
        assert!(!FIRST.is_reached_by_all(&Router::ring(4), &[0, 2, 1, 2]));
    }

    #[test]
    fn a_switch_goes_on_the_long_way_if_a_kept_route_does() {
        let detours = FIRST.detours(&Router::ring(5), &[0, 2, 1, 2, 2], |rank| rank != 1);
        assert_eq!(detours, [(2, 2)]);
    }

    #[test]
    fn a_loop_of_kept_routes_stays() {
        assert_eq!(FIRST.detours(&Router::ring(4), &[0, 2, 1, 2], |rank| rank == 3), []);
    }
}
