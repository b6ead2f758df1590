//! Finding the coordinates of the switches of a torus or a mesh, even if some cables are missing.
//!
//! The opposite sides of a square of cables are parallel, so squares sort the cables into cuts: all
//! those between one layer and the next. Two cuts that meet at a switch make a square there, unless
//! they are of one dimension. Without a dimension's cables the fabric falls into its layers, and the
//! order of those gives the coordinate.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sets::Sets;
use crate::map::graph::Graph;

/// Two neighbours in each of 8 dimensions.
const MAX_NEIGHBORS: usize = 16;

type Pair = (usize, usize);

#[derive(Debug)]
pub struct Torus {
    pub dimensions: Vec<Dimension>,
}

#[derive(Debug)]
pub struct Dimension {
    pub side: usize,
    /// Each switch's place in it.
    pub coordinates: Vec<usize>,
    is_ring: bool,
}

impl Torus {
    pub fn of(graph: &Graph) -> Option<Self> {
        if graph.switches.iter().any(|switch| switch.neighbors.len() > MAX_NEIGHBORS) {
            return None;
        }
        let pairs: Vec<Pair> =
            graph.pairs.keys().copied().filter(|(one, other)| one != other).collect();
        let mut parts = parts(graph, &pairs);
        // The dimensions come in the order of their ports on the first switch that has them.
        parts.sort_by_cached_key(|part| {
            let (pair, cables) = (pairs[part[0]], &graph.pairs[&pairs[part[0]]]);
            let own = graph.switches[pair.0].node;
            let ends = cables.iter().flat_map(|&cable| graph.cables[cable].ends);
            (pair.0, ends.filter(|&(node, _)| node == own).map(|(_, port)| port).min())
        });
        if parts.len() > MAX_NEIGHBORS {
            return None;
        }
        let mut dimensions: Vec<Dimension> = Vec::new();
        for part in &parts {
            let dimension = Dimension::of(graph.switches.len(), &pairs, part)?;
            match dimensions.last_mut() {
                Some(last) if last.side == 2 && dimension.side == 2 => {
                    last.make_ring_with(&dimension)
                }
                _ => dimensions.push(dimension),
            }
        }
        let torus = Self { dimensions };
        torus.fits(graph.switches.len()).then_some(torus)
    }

    pub fn place(&self, switch: usize) -> Vec<usize> {
        self.dimensions.iter().map(|dimension| dimension.coordinates[switch]).collect()
    }

    /// Whether each switch has a place of its own, and few places are empty.
    fn fits(&self, count: usize) -> bool {
        let places = self.dimensions.iter().fold(1, |all: usize, it| all.saturating_mul(it.side));
        let taken: FxHashSet<_> = (0..count).map(|switch| self.place(switch)).collect();
        taken.len() == count && places <= count + count / 4
    }
}

/// The indexes of the pairs of each dimension.
fn parts(graph: &Graph, pairs: &[Pair]) -> Vec<Vec<usize>> {
    let indexes: FxHashMap<Pair, usize> = pairs.iter().copied().zip(0..).collect();
    let index = |one: usize, other: usize| indexes[&(one.min(other), one.max(other))];
    let mut cuts = Sets::new(pairs.len());
    let (mut square_corners, mut open_corners) = (Vec::new(), Vec::new());
    for (corner, switch) in graph.switches.iter().enumerate() {
        for (at, &left) in switch.neighbors.iter().enumerate() {
            for &right in &switch.neighbors[..at] {
                let opposite = graph.common_neighbors(left, right).find(|&other| other != corner);
                match opposite.filter(|_| !graph.are_neighbors(left, right)) {
                    Some(opposite) => {
                        cuts.join(index(corner, left), index(right, opposite));
                        cuts.join(index(corner, right), index(left, opposite));
                        square_corners.push((index(corner, left), index(corner, right)));
                    }
                    None => open_corners.push((index(corner, left), index(corner, right))),
                }
            }
        }
    }

    join_cuts(&mut cuts, &square_corners, &open_corners);
    cuts.split(0..pairs.len())
}

/// Joins the cuts of each dimension. A corner is two pairs that meet at a switch.
///
/// A missing cable opens a few corners between dimensions too. So the cuts that meet most often are
/// joined first, and never any that make a square somewhere.
fn join_cuts(cuts: &mut Sets, square_corners: &[Pair], open_corners: &[Pair]) {
    let mut crossed: FxHashMap<usize, FxHashSet<usize>> = FxHashMap::default();
    for &(one, other) in square_corners {
        let (one, other) = (cuts.find(one), cuts.find(other));
        crossed.entry(one).or_default().insert(other);
        crossed.entry(other).or_default().insert(one);
    }
    let mut meetings: FxHashMap<Pair, usize> = FxHashMap::default();
    for &(one, other) in open_corners {
        let (one, other) = (cuts.find(one), cuts.find(other));
        *meetings.entry((one.min(other), one.max(other))).or_default() += 1;
    }
    let mut meetings: Vec<_> = meetings.into_iter().collect();
    meetings.sort_unstable_by_key(|&(pair, count)| (Reverse(count), pair));
    for ((one, other), _) in meetings {
        let (one, other) = (cuts.find(one), cuts.find(other));
        let (kept, joined) = (one.min(other), one.max(other));
        if kept != joined
            && !crossed.get(&joined).into_iter().flatten().any(|&cut| cuts.find(cut) == kept)
        {
            cuts.join(kept, joined);
            let inherited = crossed.remove(&joined).unwrap_or_default();
            crossed.entry(kept).or_default().extend(inherited);
        }
    }
}

impl Dimension {
    /// `None` unless the pairs of `part` join the layers in a line or a ring.
    fn of(count: usize, pairs: &[Pair], part: &[usize]) -> Option<Self> {
        let others = (0..pairs.len()).filter(|index| part.binary_search(index).is_err());
        let mut layers = Sets::joined(count, others.map(|index| pairs[index]));
        let mut beside: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for &index in part {
            let (one, other) = (layers.find(pairs[index].0), layers.find(pairs[index].1));
            beside.entry(one).or_default().insert(other);
            beside.entry(other).or_default().insert(one);
        }
        if beside.iter().any(|(layer, next)| next.len() > 2 || next.contains(layer)) {
            return None;
        }
        let end = beside.iter().find(|(_, next)| next.len() == 1).map(|(&layer, _)| layer);
        let mut places = FxHashMap::default();
        let mut next = end.or(beside.keys().next().copied());
        while let Some(layer) = next {
            places.insert(layer, places.len());
            next = beside[&layer].iter().copied().find(|layer| !places.contains_key(layer));
        }
        let coordinates = (0..count).map(|switch| places.get(&layers.find(switch)).copied());
        let coordinates = coordinates.collect::<Option<_>>()?;
        Some(Self { side: places.len(), coordinates, is_ring: end.is_none() })
    }

    /// A ring of four is itself a square, and so is first found as two dimensions of two.
    fn make_ring_with(&mut self, other: &Self) {
        for (own, &other) in self.coordinates.iter_mut().zip(&other.coordinates) {
            *own = [[0, 1], [3, 2]][other][*own];
        }
        (self.side, self.is_ring) = (4, true);
    }
}

impl fmt::Display for Torus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wraps = self.dimensions.iter().any(|dimension| dimension.is_ring);
        let sides: Vec<_> = self.dimensions.iter().map(|it| it.side.to_string()).collect();
        write!(f, "{} {}", if wraps { "torus" } else { "mesh" }, sides.join("x"))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::map::testing::{cabled, generated, map_again};

    #[test]
    fn the_sides_are_found_in_the_order_of_the_ports() {
        for sides in ["7", "5x3", "4x4", "6x2", "3x4x5", "4x4x4"] {
            assert_eq!(generated(&format!("torus:{sides}")).1.shape(), format!("torus {sides}"));
        }
    }

    #[test]
    fn neighbors_differ_by_one_step_in_one_dimension() {
        let graph = generated("torus:4x3x4").1.graph;
        let torus = Torus::of(&graph).unwrap();
        for &(one, other) in graph.pairs.keys() {
            let steps = torus.dimensions.iter().map(|Dimension { side, coordinates, .. }| {
                let apart = coordinates[one].abs_diff(coordinates[other]);
                apart.min(side - apart)
            });
            assert_eq!(steps.sum::<usize>(), 1);
        }
    }

    #[test]
    fn a_torus_that_has_lost_a_cable_is_still_one() {
        for sides in ["3x3", "4x4", "5x5", "3x3x3"] {
            let (lab, _) = generated(&format!("torus:{sides}"));
            lab.link_down("switch005:2").unwrap();
            assert_eq!(map_again(&lab).shape(), format!("torus {sides}"));
        }
    }

    #[test]
    fn a_grid_that_does_not_wrap_is_a_mesh() {
        let across = (0..9).filter(|at| at % 3 < 2).map(|at| (at, at + 1));
        let cables: Vec<_> = across.chain((0..6).map(|at| (at, at + 3))).collect();
        assert_eq!(cabled(&[1; 9], &cables).shape(), "mesh 3x3");
    }
}
