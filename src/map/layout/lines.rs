//! The lines between switches that have their places, and the counts on them.

use std::collections::BTreeMap;

use super::MOST_LINES;
use crate::map::graph::Graph;
use crate::map::picture::{Font, Line, LineKind, Panel, Path, Picture, Point, Rect};
use crate::map::text::{counted, grouped};

/// With more lines of a kind than this, only those with an unusual count show it at full size.
const MOST_COUNTS: usize = 40;
const COUNT_SIZE: f32 = 11.0;
const SMALL_COUNT_SIZE: f32 = 3.0;
/// How many stretches a line is cut into, to find how near it comes to a place.
const SAMPLES: usize = 48;
/// Where on a line its count may go, the best first.
const COUNT_PLACES: [f32; 9] = [0.5, 0.62, 0.38, 0.72, 0.28, 0.8, 0.2, 0.88, 0.12];

/// Collects the lines of a picture. Trunks are told apart by a `K`.
pub struct Wiring<'a, K> {
    graph: &'a Graph,
    boxes: Vec<Rect>,
    lines: Vec<Line>,
    trunks: BTreeMap<K, Vec<usize>>,
}

impl<'a, K: Ord> Wiring<'a, K> {
    pub fn new(graph: &'a Graph, picture: &Picture) -> Self {
        let mut boxes = vec![Rect::default(); graph.switches.len()];
        picture.boxes.iter().for_each(|&(switch, rect)| boxes[switch] = rect);
        Self { graph, boxes, lines: Vec::new(), trunks: BTreeMap::new() }
    }

    pub fn box_of(&self, switch: usize) -> Rect {
        self.boxes[switch]
    }

    /// Draws an outline around each of some rows, for trunks to end at. All are of one width.
    pub fn blocks(
        &self,
        picture: &mut Picture,
        rows: impl IntoIterator<Item = Vec<usize>>,
    ) -> Vec<Rect> {
        let around =
            |row: Vec<usize>| row.iter().map(|&switch| self.boxes[switch]).reduce(Rect::union);
        let rows: Vec<Rect> = rows.into_iter().filter_map(around).collect();
        let Rect { x, width, .. } = rows.iter().copied().reduce(Rect::union).unwrap_or_default();
        let blocks: Vec<Rect> =
            rows.iter().map(|&row| Rect { x, width, ..row }.grown(5.0)).collect();
        picture.panels.extend(blocks.iter().map(|&block| (Panel::Block, block)));
        blocks
    }

    pub fn add(&mut self, path: Path, cables: &[usize]) {
        self.lines.push(Line {
            kind: LineKind::Pair,
            path,
            cables: cables.into(),
            is_unusual: false,
        });
    }

    /// A line between two switches that stand in rows.
    pub fn add_between(&mut self, (one, other): (usize, usize), cables: &[usize]) {
        self.add(joining(self.boxes[one], self.boxes[other]), cables);
    }

    pub fn add_to_trunk(&mut self, trunk: K, cables: &[usize]) {
        self.trunks.entry(trunk).or_default().extend(cables);
    }

    /// Puts the lines into the picture. `course` gives each trunk's.
    pub fn finish(
        mut self,
        picture: &mut Picture,
        trunk_size: f32,
        mut course: impl FnMut(K) -> (LineKind, Path),
    ) {
        let trunks = self.trunks.into_iter().map(|(trunk, cables)| {
            let (kind, path) = course(trunk);
            Line { kind, path, cables, is_unusual: false }
        });
        let (mut short, mut long): (Vec<_>, Vec<_>) =
            trunks.partition(|it| it.kind == LineKind::ShortTrunk);
        if let Some(usual) =
            add_counts(picture, self.graph, &mut self.lines, COUNT_SIZE).filter(|&usual| usual > 1)
        {
            picture.notes.push(format!("A line with no count is {usual} cables"));
        }
        for trunks in [&mut short, &mut long] {
            if let Some(usual) = add_counts(picture, self.graph, trunks, trunk_size) {
                let usual = counted(usual, "cable", "cables");
                picture.notes.push(format!("A trunk with no count is {usual}"));
            }
        }
        self.lines.extend(short.into_iter().chain(long));
        picture.lines = self.lines;
    }
}

/// From the foot of the upper box to the top of the lower, or an arch if they are in one row.
pub fn joining(one: Rect, other: Rect) -> Path {
    let (upper, lower) = if one.y <= other.y { (one, other) } else { (other, one) };
    if upper.bottom() < lower.y {
        return Path::Straight(vec![upper.bottom_center(), lower.top_center()]);
    }
    let (mut from, mut to) = (one.top_center(), other.top_center());
    if one == other {
        (from.0, to.0) = (one.x + 4.0, one.right() - 4.0);
    }
    let rise = ((from.0 - to.0).abs() * 0.3).clamp(28.0, 2.0 * ARCH_ROOM - 8.0);
    Path::Curve([from, ((from.0 + to.0) / 2.0, from.1 - rise), to])
}

/// The room that the arches over a row need.
pub const ARCH_ROOM: f32 = 48.0;

/// Writes each line's count. If the lines are many, it gives the usual count, which is written small.
fn add_counts(
    picture: &mut Picture,
    graph: &Graph,
    lines: &mut [Line],
    size: f32,
) -> Option<usize> {
    let mut tally: BTreeMap<usize, usize> = BTreeMap::new();
    lines.iter().for_each(|line| *tally.entry(line.cables.len()).or_default() += 1);
    let commonest = tally.into_iter().max_by_key(|&(_, lines)| lines).map(|(count, _)| count);
    let usual = commonest.filter(|_| lines.len() > MOST_COUNTS);
    for line in lines.iter_mut() {
        line.is_unusual = usual.is_some_and(|usual| usual != line.cables.len());
    }
    for (index, line) in lines.iter().enumerate() {
        let count = line.cables.len();
        if count == 1 && line.kind == LineKind::Pair && usual.is_none_or(|usual| usual == 1) {
            continue;
        }
        let present = line.cables.iter().filter(|&&cable| !graph.cables[cable].is_missing).count();
        let is_partly_missing = (1..count).contains(&present);
        let (font, size, at) = match usual {
            Some(usual) if usual == count && !is_partly_missing => {
                (Font::UsualCount, SMALL_COUNT_SIZE, line.path.at(spread(index)))
            }
            Some(_) if lines.len() > MOST_LINES => (Font::Count, size, line.path.at(spread(index))),
            _ => (Font::Count, size, clearest_place(lines, index, size)),
        };
        let part =
            if is_partly_missing { format!("{} of ", grouped(present)) } else { "×".into() };
        picture.label(font, size, at, part + &grouped(count));
    }
    usual
}

/// A place on a line that differs from those on the lines next to it.
fn spread(index: usize) -> f32 {
    COUNT_PLACES[index % COUNT_PLACES.len()]
}

/// The first place on a line that no other comes near, or else that which is the furthest from them.
fn clearest_place(lines: &[Line], own: usize, size: f32) -> Point {
    let others = lines.iter().enumerate().filter(|&(index, _)| index != own);
    let points: Vec<Point> = others
        .flat_map(|(_, line)| (0..=SAMPLES).map(|step| line.path.at(step as f32 / SAMPLES as f32)))
        .collect();
    let clearance = |&(x, y): &Point| {
        points.iter().map(|point| (point.0 - x).hypot(point.1 - y)).fold(1.5 * size, f32::min)
    };
    // Among equals the last is the greatest, so the best places come last.
    let places = COUNT_PLACES.iter().rev().map(|&part| lines[own].path.at(part));
    let rated = places.map(|at| (clearance(&at), at));
    rated.max_by(|one, other| one.0.total_cmp(&other.0)).map_or_else(Point::default, |(_, at)| at)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::map::testing::cabled;

    fn counts(picture: &Picture) -> Vec<&str> {
        let counts = picture.labels.iter().filter(|label| label.font == Font::Count);
        counts.map(|label| &*label.text).collect()
    }

    #[test]
    fn parallel_cables_are_one_line_with_a_count() {
        let picture = cabled(&[1, 1, 0], &[(0, 2), (0, 2), (0, 2), (1, 2)]).picture;
        assert_eq!((picture.lines.len(), counts(&picture)), (2, vec!["×3"]));
    }

    #[test]
    fn among_many_lines_only_an_unusual_count_stands_out() {
        let pairs = (0..7).flat_map(|leaf| (7..14).map(move |spine| (leaf, spine)));
        let cables: Vec<_> = pairs.clone().chain(pairs.skip(1)).collect();
        let picture = cabled(&[[1; 7], [0; 7]].concat(), &cables).picture;
        assert_eq!(counts(&picture), ["×1"]);
        assert_eq!(picture.notes, ["A line with no count is 2 cables"]);
    }
}
