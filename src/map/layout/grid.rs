//! A torus or a mesh. Its first two dimensions are a grid, and each further coordinate has such a
//! plane of its own. The planes stand in a ring, with trunks between them.

use std::collections::BTreeMap;

use super::lines::Wiring;
use super::ring::{self, Ring};
use super::row::{Stance, Style, single};
use super::{framed, summary_size};
use crate::map::graph::Graph;
use crate::map::picture::{LineKind, Path, Picture, Rect};
use crate::map::shape::Torus;

/// The room between two switches, and that which the cables that wrap around take at the edges.
const GAP: f32 = 34.0;
const WRAP: f32 = 11.0;
/// How far from a box's left side its column's cables run, which keeps them clear of its hosts.
const COLUMN: f32 = 4.0;

pub fn draw(graph: &Graph, torus: &Torus) -> Picture {
    if torus.dimensions.len() < 2 {
        return ring::irregular(graph);
    }
    let places: Vec<Vec<usize>> =
        (0..graph.switches.len()).map(|switch| torus.place(switch)).collect();
    let mut planes: BTreeMap<&[usize], Vec<usize>> = BTreeMap::new();
    for (switch, place) in places.iter().enumerate() {
        planes.entry(&place[2..]).or_default().push(switch);
    }
    let style = Style::new(graph, &(0..places.len()).collect::<Vec<_>>(), Stance::Lying);
    let size = (summary_size(graph) * (planes.len() as f32 / 3.0).sqrt().max(1.0)).round();
    let draw_plane = |(rest, switches): (&&[usize], &Vec<usize>)| {
        let plane = plane(graph, switches, &places, style);
        if rest.is_empty() {
            return plane;
        }
        let rest: Vec<String> = rest.iter().map(usize::to_string).collect();
        framed(graph, switches, plane, &format!("Plane {}", rest.join(",")), size)
    };
    let mut picture = Picture::default();
    let ring = Ring::place(&mut picture, planes.iter().map(draw_plane).collect(), 4.0 * size);

    let ranks: BTreeMap<&[usize], usize> = planes.keys().copied().zip(0..).collect();
    let mut wiring = Wiring::new(graph, &picture);
    for (&pair @ (one, other), cables) in &graph.pairs {
        let (first, last) = if places[one] < places[other] { pair } else { (other, one) };
        let (from, to) = (&places[first], &places[last]);
        let (near, far) = (wiring.box_of(first), wiring.box_of(last));
        match (to[0].abs_diff(from[0]), to[1].abs_diff(from[1])) {
            _ if from[2..] != to[2..] => {
                wiring.add_to_trunk((ranks[&from[2..]], ranks[&to[2..]]), cables)
            }
            (steps @ 1.., 0) => wiring.add(along_row(near, far, steps), cables),
            (0, steps @ 1..) => wiring.add(along_column(near, far, steps), cables),
            _ => wiring.add_between(pair, cables),
        }
    }
    wiring.finish(&mut picture, size, |(one, other)| (LineKind::Trunk, ring.chord(one, other)));
    picture
}

fn plane(graph: &Graph, switches: &[usize], places: &[Vec<usize>], style: Style) -> Picture {
    let parts: Vec<Picture> = switches.iter().map(|&switch| single(graph, switch, style)).collect();
    let width = parts.iter().map(|part| part.width).fold(0.0, f32::max) + GAP;
    let height = parts.iter().map(|part| part.height).fold(0.0, f32::max) + GAP * 0.75;
    let mut plane = Picture::default();
    for (part, &switch) in parts.into_iter().zip(switches) {
        let (column, row) = (places[switch][0] as f32, places[switch][1] as f32);
        plane.place(part, (2.0 * WRAP + column * width, 2.0 * WRAP + row * height));
    }
    (plane.width, plane.height) = (plane.width + 2.0 * WRAP, plane.height + WRAP / 2.0);
    plane
}

/// A cable that wraps around goes back above its row.
fn along_row(left: Rect, right: Rect, steps: usize) -> Path {
    let y = left.center().1;
    if steps == 1 {
        return Path::Straight(vec![(left.right(), y), (right.x, y)]);
    }
    let (start, end, above) =
        (left.x - 2.0 * WRAP, right.right() + 2.0 * WRAP, left.y - WRAP / 2.0);
    Path::Straight(vec![
        (left.x, y),
        (start, y),
        (start, above),
        (end, above),
        (end, y),
        (right.right(), y),
    ])
}

/// One that wraps around goes back left of its column.
fn along_column(upper: Rect, lower: Rect, steps: usize) -> Path {
    let x = upper.x + COLUMN;
    if steps == 1 {
        return Path::Straight(vec![(x, upper.bottom()), (x, lower.y)]);
    }
    let (start, end, beside) = (upper.y - 1.5 * WRAP, lower.bottom() + 1.5 * WRAP, upper.x - WRAP);
    Path::Straight(vec![
        (x, upper.y),
        (x, start),
        (beside, start),
        (beside, end),
        (x, end),
        (x, lower.bottom()),
    ])
}
