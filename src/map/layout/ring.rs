//! Groups around a ring, with the cables between them as chords. That suits a dragonfly, the planes
//! of a torus, and switches that have no order at all.

use std::convert::Infallible;
use std::f32::consts::{PI, TAU};

use super::lines::{Wiring, joining};
use super::row::{Stance, Style, single};
use super::tree::stack;
use super::{MOST_LINES, framed, summary_size};
use crate::map::graph::Graph;
use crate::map::picture::{LineKind, Path, Picture, Point, Rect, between};
use crate::map::shape::Tiers;

/// How much wider than high a ring is.
const ASPECT: f32 = 1.4;
/// So few groups stand well apart, and their switches lie if they fit this width.
const FEW_GROUPS: usize = 9;
const LYING_ROOM: f32 = 420.0;

pub struct Ring {
    rooms: Vec<Rect>,
    center: Point,
}

impl Ring {
    /// Places the parts clockwise, on the smallest ring that keeps them `gap` apart.
    pub fn place(picture: &mut Picture, parts: Vec<Picture>, gap: f32) -> Self {
        let count = parts.len();
        // Two parts stand side by side, and four at the corners.
        let start = if count == 2 { PI } else { -PI / 2.0 - PI / count as f32 };
        let rooms_at = |radius: f32| -> Vec<Rect> {
            let room = |(index, part): (usize, &Picture)| {
                let (sine, cosine) = (start + TAU * index as f32 / count as f32).sin_cos();
                let (x, y) = (cosine * radius * ASPECT, sine * radius);
                Rect::new(x - part.width / 2.0, y - part.height / 2.0, part.width, part.height)
            };
            parts.iter().enumerate().map(room).collect()
        };
        let is_crowded = |rooms: &[Rect]| {
            let meets = |index: usize, step| {
                rooms[index].grown(gap).overlaps(rooms[(index + step) % count])
            };
            (0..count).any(|index| (1..count.min(4)).any(|step| meets(index, step)))
        };
        let mut radius = gap;
        while is_crowded(&rooms_at(radius)) {
            radius *= 1.02;
        }
        let rooms = rooms_at(radius);
        let whole = rooms.iter().copied().reduce(Rect::union).unwrap_or_default();
        let center = (-whole.x, -whole.y);
        let place = |(part, room): (Picture, Rect)| {
            picture.place(part, ((room.x + center.0).round(), (room.y + center.1).round()))
        };
        Self { rooms: parts.into_iter().zip(rooms).map(place).collect(), center }
    }

    /// Neighbours are joined straight. Other chords bend inwards, to pass the parts between them.
    pub fn chord(&self, one: usize, other: usize) -> Path {
        let (near, far) = (self.rooms[one], self.rooms[other]);
        if [1, self.rooms.len() - 1].contains(&one.abs_diff(other)) {
            let ends = [near.border_towards(far.center()), far.border_towards(near.center())];
            return Path::Straight(ends.into());
        }
        let (from, to) = (near.border_towards(self.center), far.border_towards(self.center));
        Path::Curve([from, between(between(from, to, 0.5), self.center, 0.35), to])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trunk {
    /// Between a group's leaves and its spines.
    Within(usize),
    Global(usize, usize),
}

pub fn dragonfly(graph: &Graph, tiers: &Tiers, groups: &[Vec<usize>]) -> Picture {
    // A ring is wider than a grid of the same groups, by more the more it has.
    let size = (summary_size(graph) * (groups.len() as f32 / 5.0).sqrt().max(1.0)).round();
    let lying_room = if groups.len() <= FEW_GROUPS { LYING_ROOM } else { 0.0 };
    let frame = |(index, group): (usize, &Vec<usize>)| {
        let content = stack(graph, tiers, group, lying_room, |_| (2.0 * size).max(60.0));
        framed(graph, group, content, &format!("Group {}", index + 1), size)
    };
    let mut picture = Picture::default();
    let gap = if groups.len() <= FEW_GROUPS { 3.5 * size } else { size };
    let ring = Ring::place(&mut picture, groups.iter().enumerate().map(frame).collect(), gap);

    let mut group_of = vec![0; graph.switches.len()];
    for (index, group) in groups.iter().enumerate() {
        group.iter().for_each(|&switch| group_of[switch] = index);
    }
    let local = graph.pairs.keys().filter(|&&(one, other)| group_of[one] == group_of[other]);
    let has_blocks = local.count() > MOST_LINES && tiers.count() > 1;
    let mut wiring = Wiring::new(graph, &picture);
    for (&pair @ (one, other), cables) in &graph.pairs {
        let (near, far) = (group_of[one], group_of[other]);
        if near != far {
            wiring.add_to_trunk(Trunk::Global(near.min(far), near.max(far)), cables);
        } else if has_blocks && tiers[one] != tiers[other] {
            wiring.add_to_trunk(Trunk::Within(near), cables);
        } else {
            wiring.add_between(pair, cables);
        }
    }
    let blocks_of = |group: &Vec<usize>| {
        wiring.blocks(&mut picture, [0, 1].map(|tier| tiers.among(tier, group)))
    };
    let blocks: Vec<_> = groups.iter().filter(|_| has_blocks).map(blocks_of).collect();
    wiring.finish(&mut picture, (size * 0.9).round(), |trunk| match trunk {
        Trunk::Within(group) => (LineKind::ShortTrunk, joining(blocks[group][0], blocks[group][1])),
        Trunk::Global(one, other) => (LineKind::Trunk, ring.chord(one, other)),
    });
    picture
}

/// The switches go round in the order of a depth-first walk, which puts many neighbours together.
pub fn irregular(graph: &Graph) -> Picture {
    let all: Vec<usize> = (0..graph.switches.len()).collect();
    let (mut places, mut order) = (vec![None; all.len()], Vec::new());
    let mut waiting: Vec<usize> = all.iter().rev().copied().collect();
    while let Some(switch) = waiting.pop() {
        if places[switch].is_none() {
            places[switch] = Some(order.len());
            order.push(switch);
            waiting.extend(graph.switches[switch].neighbors.iter().rev());
        }
    }
    let style = Style::new(graph, &all, Stance::Lying);
    let mut picture = Picture::default();
    let parts = order.iter().map(|&switch| single(graph, switch, style)).collect();
    let mut ring = Ring::place(&mut picture, parts, 40.0);
    let mut wiring = Wiring::new(graph, &picture);
    ring.rooms = order.iter().map(|&switch| wiring.box_of(switch)).collect();
    for (&pair @ (one, other), cables) in &graph.pairs {
        match places[one].zip(places[other]) {
            Some((near, far)) if near != far => wiring.add(ring.chord(near, far), cables),
            _ => wiring.add_between(pair, cables),
        }
    }
    wiring.finish(&mut picture, 0.0, |never: Infallible| match never {});
    picture
}
