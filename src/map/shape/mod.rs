//! Recognising how a fabric's switches are cabled. Their names play no part.

mod dragonfly;
pub mod rails;
mod sets;
mod tiers;
mod torus;

use std::fmt;

use super::graph::Graph;
use super::text::counted;
pub use tiers::Tiers;
pub use torus::Torus;

/// So few switches stand in one row, however they are cabled.
const FEW: usize = 3;

#[derive(Debug)]
pub enum Shape {
    Tree(Tiers),
    Torus(Torus),
    /// The switches of each group.
    Dragonfly(Tiers, Vec<Vec<usize>>),
    /// Switches with hosts that are cabled to each other, in no way that is known here.
    Irregular,
}

impl Shape {
    pub fn of(graph: &Graph) -> Self {
        let tiers = Tiers::of(graph);
        if graph.switches.len() <= FEW {
            return Self::Tree(tiers);
        }
        let within_tiers = graph.pairs.keys().filter(|&&(one, other)| tiers[one] == tiers[other]);
        let is_flat = 2 * within_tiers.count() > graph.pairs.len();
        if is_flat && let Some(torus) = Torus::of(graph) {
            Self::Torus(torus)
        } else if let Some(groups) = dragonfly::groups(graph, &tiers) {
            Self::Dragonfly(tiers, groups)
        } else if is_flat {
            Self::Irregular
        } else {
            Self::Tree(tiers)
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tree(tiers) => write!(f, "tree of {}", counted(tiers.count(), "tier", "tiers")),
            Self::Torus(torus) => torus.fmt(f),
            Self::Dragonfly(tiers, groups) => {
                let plus = if tiers.count() > 1 { "+" } else { "" };
                write!(f, "dragonfly{plus} of {} groups", groups.len())
            }
            Self::Irregular => f.write_str("irregular fabric"),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::testing::{cabled, generated};

    #[test]
    fn each_generated_shape_is_recognised() {
        for (spec, shape) in [
            ("star:3", "tree of 1 tier"),
            ("fat-tree:4,2", "tree of 2 tiers"),
            ("fat-tree:4,3", "tree of 3 tiers"),
            ("rail:8,2,8", "tree of 2 tiers"),
            ("dragonfly+:3,4", "dragonfly+ of 3 groups"),
            ("dragonfly+:5,4", "dragonfly+ of 5 groups"),
            ("torus:3x3", "torus 3x3"),
        ] {
            assert_eq!(generated(spec).1.shape(), shape, "{spec}");
        }
    }

    #[test]
    fn leaves_that_are_cabled_at_random_are_irregular() {
        let cables = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 1), (4, 5)];
        assert_eq!(cabled(&[1; 6], &cables).shape(), "irregular fabric");
    }
}
