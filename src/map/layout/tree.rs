//! A tree: its tiers one above the other, with the leaves at the foot.
//!
//! A large tree would be a thin strip full of lines. So its pods are set in a grid below the top
//! tiers, and trunks stand for the cables between them.

use std::convert::Infallible;

use super::lines::{ARCH_ROOM, Wiring, joining};
use super::row::{Stance, Style, row, row_in};
use super::{MOST_LINES, PADDING, framed, summary_size};
use crate::map::graph::Graph;
use crate::map::picture::{Font, LineKind, Panel, Path, Picture, Rect};
use crate::map::shape::{Tiers, rails};
use crate::map::text::counted;

/// The most leaves that stand in one row across the whole picture, and in one frame of the grid.
const MOST_LEAVES: usize = 48;
const LEAVES_IN_A_FRAME: usize = 18;
/// The width up to which the leaves of a small tree lie.
const LYING_ROOM: f32 = 1500.0;
/// The shape of the room that a page has for the picture.
const ASPECT: f32 = 1.5;

pub fn draw(graph: &Graph, tiers: &Tiers) -> Picture {
    let all: Vec<usize> = (0..graph.switches.len()).collect();
    let is_small = graph.pairs.len() <= MOST_LINES && tiers.among(0, &all).len() <= MOST_LEAVES;
    if is_small { in_rows(graph, tiers, &all) } else { in_grid(graph, tiers, &all) }
}

fn in_rows(graph: &Graph, tiers: &Tiers, all: &[usize]) -> Picture {
    let mut order = tiers.pods(graph).concat();
    order.extend(all.iter().filter(|&&switch| tiers[switch] > 1));
    let mut picture =
        stack(graph, tiers, &order, LYING_ROOM, |width| (width * 0.22).clamp(70.0, 400.0));
    let mut wiring = Wiring::new(graph, &picture);
    graph.pairs.iter().for_each(|(&pair, cables)| wiring.add_between(pair, cables));
    wiring.finish(&mut picture, 0.0, |never: Infallible| match never {});
    picture
}

/// The tiers of some switches, each in a row. `gap` gives the room between rows of a width.
pub fn stack(
    graph: &Graph,
    tiers: &Tiers,
    switches: &[usize],
    lying_room: f32,
    gap: impl Fn(f32) -> f32,
) -> Picture {
    let top = switches.iter().map(|&switch| tiers[switch]).max().unwrap_or(0);
    let mut rows = vec![row(graph, &tiers.among(0, switches), lying_room, 0.0)];
    let spread = rows[0].width;
    rows.extend((1..=top).map(|tier| row(graph, &tiers.among(tier, switches), lying_room, spread)));
    let width = rows.iter().map(|row| row.width).fold(0.0, f32::max);

    let highest = tiers.among(top, switches);
    let has_arches = highest
        .iter()
        .any(|&one| highest.iter().any(|&other| graph.pairs.contains_key(&(one, other))));
    // The hosts of the top tier go above it, out of the way of its cables.
    if top > 0 && highest.iter().any(|&switch| !graph.switches[switch].adapters.is_empty()) {
        rows[top].flip();
    }
    let (mut picture, mut y) = (Picture::default(), if has_arches { ARCH_ROOM } else { 0.0 });
    for row in rows.into_iter().rev() {
        let x = (width - row.width) / 2.0;
        y = picture.place(row, (x, y)).bottom() + gap(width);
    }
    picture
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trunk {
    /// Between a pod's leaves and its spines.
    Within(usize),
    /// From a frame up to the lowest of the top tiers.
    Up(usize),
    /// From one of the top tiers to the next.
    Above(usize),
    /// Between two frames, which a tree should not have.
    Across(usize, usize),
}

fn in_grid(graph: &Graph, tiers: &Tiers, all: &[usize]) -> Picture {
    let (size, pods) = (summary_size(graph), tiers.pods(graph));
    let has_pods = tiers.count() > 2 && pods.len() > 1;
    let (groups, lowest_top) =
        if has_pods { (pods, 2) } else { (runs_of_leaves(graph, &tiers.among(0, all)), 1) };
    let frame = |(index, group): (usize, &Vec<usize>)| {
        let name = match rail_of(graph, &tiers.among(0, group)) {
            Some(rail) if has_pods => format!("Rail {rail}"),
            _ if has_pods => format!("Pod {}", index + 1),
            _ => counted(group.len(), "leaf", "leaves"),
        };
        let content = stack(graph, tiers, group, 0.0, |_| (2.2 * size).max(70.0));
        framed(graph, group, content, &name, size)
    };
    let frames: Vec<Picture> = groups.iter().enumerate().map(frame).collect();
    let grid = Grid::new(&frames, size);

    let (mut picture, mut y) = (Picture::default(), 0.0);
    let top_tiers: Vec<_> =
        (lowest_top..tiers.count()).map(|tier| tiers.among(tier, all)).collect();
    for (above, switches) in top_tiers.iter().enumerate().rev() {
        let name = match lowest_top + above {
            1 => counted(switches.len(), "spine", "spines"),
            2 => counted(switches.len(), "core", "cores"),
            tier => format!("Tier {}", tier + 1),
        };
        picture.label(Font::Title, size, (0.0, y + size / 2.0), name);
        y = picture.place(band(graph, switches, grid.width()), (0.0, y + 1.5 * size)).bottom();
        y += 0.5 * size;
    }
    let rooms = grid.place(&mut picture, frames, y);

    let mut wiring = Wiring::new(graph, &picture);
    let mut group_of = vec![None; all.len()];
    for (index, group) in groups.iter().enumerate() {
        group.iter().for_each(|&switch| group_of[switch] = Some(index));
    }
    for (&pair @ (one, other), cables) in &graph.pairs {
        let is_level = tiers[one] == tiers[other];
        let trunk = match (group_of[one], group_of[other]) {
            (Some(one), Some(other)) if one != other => {
                Some(Trunk::Across(one.min(other), one.max(other)))
            }
            _ if is_level => None,
            (Some(group), Some(_)) => Some(Trunk::Within(group)),
            (Some(group), None) | (None, Some(group)) => Some(Trunk::Up(group)),
            (None, None) => Some(Trunk::Above(tiers[one].min(tiers[other]) - lowest_top)),
        };
        match trunk {
            Some(trunk) => wiring.add_to_trunk(trunk, cables),
            None => wiring.add_between(pair, cables),
        }
    }

    let band_of = |switches: &Vec<usize>| {
        let boxes = switches.iter().map(|&switch| wiring.box_of(switch)).reduce(Rect::union);
        Rect { x: 0.0, width: grid.width(), ..boxes.unwrap_or_default() }.grown(6.0)
    };
    let bands: Vec<Rect> = top_tiers.iter().map(band_of).collect();
    picture.panels.extend(bands.iter().map(|&band| (Panel::Block, band)));
    let blocks_of = |group: &Vec<usize>| {
        let rows =
            (0..lowest_top).map(|tier| tiers.among(tier, group)).filter(|row| !row.is_empty());
        wiring.blocks(&mut picture, rows)
    };
    let blocks: Vec<Vec<Rect>> = groups.iter().map(blocks_of).collect();
    let highest = |group: usize| blocks[group][blocks[group].len() - 1];
    wiring.finish(&mut picture, (size * 0.8).round(), |trunk| match trunk {
        Trunk::Within(group) => (LineKind::ShortTrunk, joining(blocks[group][0], highest(group))),
        Trunk::Up(group) => {
            (LineKind::Trunk, grid.way_up(group, rooms[group], highest(group), bands[0]))
        }
        Trunk::Above(tier) => (LineKind::Trunk, joining(bands[tier], bands[tier + 1])),
        Trunk::Across(one, other) => (LineKind::Trunk, joining(highest(one), highest(other))),
    });
    picture
}

/// The leaves in runs that fill a frame. A run holds whole units.
fn runs_of_leaves(graph: &Graph, leaves: &[usize]) -> Vec<Vec<usize>> {
    let each = leaves.len().div_ceil(leaves.len().div_ceil(LEAVES_IN_A_FRAME).max(1));
    let mut runs: Vec<Vec<usize>> = Vec::new();
    for unit in rails::units(graph, leaves) {
        match runs.last_mut() {
            Some(run) if run.len() + unit.len() <= each => run.extend(unit),
            _ => runs.push(unit),
        }
    }
    runs
}

/// The rail of a pod that has only one, in a fabric that has several.
fn rail_of<'a>(graph: &'a Graph, leaves: &[usize]) -> Option<&'a str> {
    let rail = rails::rail(graph, *leaves.first()?)?;
    let adapters: usize = graph.switches.iter().map(|switch| switch.adapters.len()).sum();
    let is_alone = leaves.iter().all(|&leaf| rails::rail(graph, leaf) == Some(rail));
    (is_alone && adapters >= 2 * graph.host_count).then_some(rail)
}

/// A top tier, in as many rows as it needs at this width.
fn band(graph: &Graph, switches: &[usize], width: f32) -> Picture {
    let one_row = row(graph, switches, 0.0, width);
    let rows = (one_row.width / (width + 1.0)).ceil() as usize;
    if rows <= 1 {
        return one_row;
    }
    let (style, mut band, mut y) =
        (Style::new(graph, switches, Stance::Upright), Picture::default(), 0.0);
    for run in switches.chunks(switches.len().div_ceil(rows)) {
        y = band.place(row_in(graph, run, style, width), (0.0, y)).bottom() + 6.0;
    }
    band
}

/// Where the frames stand. Left of each column is a gutter, with a lane for each trunk from below.
struct Grid {
    columns: usize,
    frame_width: f32,
    gutter: f32,
    lane: f32,
    row_gap: f32,
}

impl Grid {
    fn new(frames: &[Picture], size: f32) -> Self {
        let frame_width = frames.iter().map(|frame| frame.width).fold(1.0, f32::max);
        let frame_height = frames.iter().map(|frame| frame.height).fold(1.0, f32::max);
        let (lane, row_gap) = ((size * 0.45).round(), 2.0 * size + PADDING);
        let across = ASPECT * frames.len() as f32 * (frame_height + row_gap) / frame_width;
        let rows = (frames.len() as f32 / across.sqrt()).round().max(1.0);
        let columns = frames.len().div_ceil(rows as usize).max(1);
        Self { columns, frame_width, gutter: lane * (rows + 1.0), lane, row_gap }
    }

    fn width(&self) -> f32 {
        self.columns as f32 * (self.gutter + self.frame_width)
    }

    fn place(&self, picture: &mut Picture, frames: Vec<Picture>, top: f32) -> Vec<Rect> {
        let (mut rooms, mut y, mut bottom) = (Vec::new(), top, top);
        for (index, frame) in frames.into_iter().enumerate() {
            let column = index % self.columns;
            if column == 0 {
                y = bottom + self.row_gap;
            }
            let x = self.gutter + column as f32 * (self.gutter + self.frame_width);
            rooms.push(picture.place(frame, (x, y)));
            bottom = bottom.max(rooms[index].bottom());
        }
        picture.width = picture.width.max(self.width());
        rooms
    }

    /// The first row's trunks go straight up, and the others' by their lanes.
    fn way_up(&self, index: usize, frame: Rect, block: Rect, band: Rect) -> Path {
        let from @ (x, _) = block.top_center();
        let (row, y) = (index / self.columns, frame.y - self.row_gap / 2.0);
        if row == 0 {
            return Path::Straight(vec![from, (x, band.bottom())]);
        }
        let lane = frame.x - self.lane * row as f32;
        Path::Straight(vec![from, (x, y), (lane, y), (lane, band.bottom())])
    }
}
