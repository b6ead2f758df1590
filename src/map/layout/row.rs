//! A row of switches, with the adapters of each below it.
//!
//! Leaves that share their hosts stand together over a table, which has a line for each host and a
//! column for each rail.

use madlab_fabric::natural_order;
use rustc_hash::FxHashMap;

use crate::map::graph::{Adapter, Graph};
use crate::map::picture::{CHARACTER_WIDTH, Cell, Font, Panel, Picture, Rect};
use crate::map::shape::rails;
use crate::map::text::{self, shortened};

const NAME_SIZE: f32 = 11.0;
const HOST_SIZE: f32 = 10.0;
const LONGEST_NAME: usize = 32;
/// The room between a switch and its first adapter, and between two switches.
const GAP: f32 = 8.0;
const SPACING: f32 = 4.0;
/// The short side of a switch's box.
pub const THICKNESS: f32 = 22.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    /// Names read from left to right, and hosts are named at full size.
    Lying,
    /// Names read upwards, so that many switches fit a row.
    Upright,
}

/// The sizes that all switches of a row have.
#[derive(Clone, Copy)]
pub struct Style {
    stance: Stance,
    width: f32,
    height: f32,
}

impl Style {
    pub fn new(graph: &Graph, switches: &[usize], stance: Stance) -> Self {
        let names = switches.iter().map(|&switch| &graph.switches[switch].name);
        let length = text_width(names, NAME_SIZE) + 14.0;
        match stance {
            Stance::Upright => Self { stance, width: THICKNESS, height: length },
            Stance::Lying => {
                let hosts = switches.iter().flat_map(|&switch| cell_names(graph, switch));
                let width = length.max(text_width(hosts, HOST_SIZE) + 24.0);
                Self { stance, width, height: THICKNESS + 4.0 }
            }
        }
    }

    /// How far an adapter stands in from its switch's sides, its height, and the most in a column.
    fn cells(self) -> (f32, f32, usize) {
        match self.stance {
            Stance::Lying => (8.0, 16.0, 20),
            Stance::Upright if self.width > THICKNESS => (1.0, 14.0, 48),
            Stance::Upright => (1.0, 9.0, 48),
        }
    }
}

/// What the adapters of a switch are called: by their hosts, and their devices if that is not enough.
fn cell_names(graph: &Graph, switch: usize) -> impl Iterator<Item = String> {
    let adapters = &graph.switches[switch].adapters;
    adapters.iter().map(move |own| {
        let has_sibling = adapters.iter().any(|it| it.host == own.host && it.end.0 != own.end.0);
        match &own.device {
            Some(device) if has_sibling => format!("{} {device}", own.host_name),
            _ => own.host_name.clone(),
        }
    })
}

/// The width of the longest of some names.
fn text_width(names: impl Iterator<Item = impl AsRef<str>>, size: f32) -> f32 {
    let longest = names.map(|name| text::columns(name.as_ref())).max().unwrap_or(0);
    (longest.min(LONGEST_NAME) as f32 * size * CHARACTER_WIDTH).ceil()
}

/// The switches lie if they then fit into `room`. They are spread over `spread`, if that is wider.
pub fn row(graph: &Graph, switches: &[usize], room: f32, spread: f32) -> Picture {
    let lying = row_in(graph, switches, Style::new(graph, switches, Stance::Lying), spread);
    if lying.width <= room.max(spread) + 1.0 {
        return lying;
    }
    let mut style = Style::new(graph, switches, Stance::Upright);
    let narrow = row_in(graph, switches, style, spread);
    // If there is room, the adapters of upright switches get the width to be named at full size.
    let wanted =
        text_width(switches.iter().flat_map(|&switch| cell_names(graph, switch)), HOST_SIZE);
    let spare = (room - narrow.width) / switches.len() as f32;
    style.width = (wanted + SPACING).min(THICKNESS + spare).floor();
    if style.width > 2.0 * THICKNESS { row_in(graph, switches, style, spread) } else { narrow }
}

pub fn row_in(graph: &Graph, switches: &[usize], style: Style, spread: f32) -> Picture {
    let units = rails::units(graph, switches);
    let widest = units.iter().max_by_key(|unit| unit.len()).map_or(&[][..], Vec::as_slice);
    let draw = |unit: &Vec<usize>| match unit[..] {
        [switch] => single(graph, switch, style),
        _ => table(graph, unit, &rails::numbers(graph, unit, widest), style),
    };
    let units: Vec<Picture> = units.iter().map(draw).collect();
    let least_gap = if style.stance == Stance::Lying { 3.0 * SPACING } else { SPACING };
    let free = spread - units.iter().map(|unit| unit.width).sum::<f32>();
    let gap = (free / units.len() as f32).max(least_gap);
    let (mut row, mut x) = (Picture::default(), (gap - least_gap) / 2.0);
    for unit in units {
        x = row.place(unit, (x, 0.0)).right() + gap;
    }
    row.width += (gap - least_gap) / 2.0;
    row
}

/// A switch over its adapters, which take several columns if they are many.
pub fn single(graph: &Graph, switch: usize, style: Style) -> Picture {
    let (adapters, (inset, height, most)) = (&graph.switches[switch].adapters, style.cells());
    let columns = adapters.len().div_ceil(most).max(1);
    let rect = Rect::new(0.0, 0.0, style.width * columns as f32, style.height);
    let mut picture = Picture { width: rect.width, height: rect.height, ..Picture::default() };
    add_box(&mut picture, graph, switch, rect, style);
    let mut names = cell_names(graph, switch);
    for (column, adapters) in adapters.chunks(adapters.len().div_ceil(columns).max(1)).enumerate() {
        let (x, width) = (style.width * column as f32 + inset, style.width - 2.0 * inset);
        let mut y = rect.bottom() + GAP;
        for (adapter, name) in adapters.iter().zip(&mut names) {
            add_cell(&mut picture, adapter, Rect::new(x, y, width, height), &name);
            y += height + 2.0;
        }
        add_stem(&mut picture, x + width / 2.0, rect.bottom(), y - height);
    }
    picture
}

/// A line of a table: its name, and its adapters, each with its column.
type TableLine<'a> = (&'a str, Vec<(usize, &'a Adapter)>);

/// A host with two adapters on one leaf has two lines. Adapters whose descriptions have many words,
/// as those from the factory do, name no host, and share the last lines.
fn table_lines<'a>(graph: &'a Graph, leaves: &[usize]) -> Vec<TableLine<'a>> {
    let mut lines: FxHashMap<(Option<usize>, usize), TableLine<'_>> = FxHashMap::default();
    for (column, &leaf) in leaves.iter().enumerate() {
        let mut seen: FxHashMap<Option<usize>, usize> = FxHashMap::default();
        for adapter in &graph.switches[leaf].adapters {
            let is_named = adapter.host_name.split_whitespace().count() <= 2;
            let (host, name) = if is_named {
                (Some(adapter.host), &*adapter.host_name)
            } else {
                (None, "(no name)")
            };
            let turn = *seen.entry(host).and_modify(|turn| *turn += 1).or_default();
            lines.entry((host, turn)).or_insert((name, Vec::new())).1.push((column, adapter));
        }
    }
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort_by_cached_key(|&(key, (name, _))| (key.0.is_none(), natural_order(name), key));
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Leaves that share their hosts, over the table of those. `rails` are the numbers of its columns.
fn table(graph: &Graph, leaves: &[usize], rails: &[usize], style: Style) -> Picture {
    let lines = table_lines(graph, leaves);
    // One odd host with a long name is not to widen the whole table.
    let mut lengths: Vec<_> = lines.iter().map(|(name, _)| text::columns(name)).collect();
    lengths.sort_unstable();
    let length = lengths[lengths.len() * 3 / 4].clamp(9, LONGEST_NAME);
    let left = (length as f32 * HOST_SIZE * CHARACTER_WIDTH).ceil() + 2.0 * GAP;
    let x_of = |column: usize| left + column as f32 * (style.width + SPACING);
    let (inset, height) = (style.cells().0, style.cells().1.max(11.0));
    let mut picture = Picture { width: x_of(leaves.len()), ..Picture::default() };

    let heading = style.height + GAP + 2.0;
    picture.label(Font::Host, HOST_SIZE, (left - SPACING, heading), "rail");
    let (top, mut y) = (heading + GAP, heading + GAP);
    for (name, line) in &lines {
        let name = shortened(name, length);
        picture.label(Font::Host, HOST_SIZE, (left - SPACING, y + height / 2.0), name);
        picture
            .panels
            .push((Panel::Host, Rect::new(GAP, y, picture.width - GAP - SPACING, height)));
        for &(column, adapter) in line {
            let rect = Rect::new(x_of(column) + inset, y, style.width - 2.0 * inset, height);
            let port = format!("port {}", adapter.end.1);
            add_cell(&mut picture, adapter, rect, adapter.device.as_ref().unwrap_or(&port));
        }
        y += height + 2.0;
    }
    for (column, &leaf) in leaves.iter().enumerate() {
        let rect = Rect::new(x_of(column), 0.0, style.width, style.height);
        add_box(&mut picture, graph, leaf, rect, style);
        picture.label(Font::Cell, HOST_SIZE, (rect.center().0, heading), rails[column].to_string());
        add_stem(&mut picture, rect.center().0, top, y - height);
    }
    picture
}

fn add_box(picture: &mut Picture, graph: &Graph, switch: usize, rect: Rect, style: Style) {
    let (font, rect) = match style.stance {
        Stance::Lying => (Font::Switch, rect),
        Stance::Upright => {
            let spare = style.width - THICKNESS;
            (Font::Upright, Rect { x: rect.x + spare / 2.0, width: rect.width - spare, ..rect })
        }
    };
    let name = shortened(&graph.switches[switch].name, LONGEST_NAME);
    picture.label(font, NAME_SIZE, rect.center(), name);
    picture.boxes.push((switch, rect));
    for (place, adapter) in graph.switches[switch].built_in.iter().enumerate() {
        let rect = Rect::new(rect.right() - 6.0 * (place + 1) as f32, rect.y + 1.0, 5.0, 5.0);
        picture.cells.push(Cell { end: adapter.end, cable: adapter.cable, rect });
    }
}

/// The name is as large as fits. The page shows it when it is zoomed in far enough for that size.
fn add_cell(picture: &mut Picture, adapter: &Adapter, rect: Rect, name: &str) {
    let name = shortened(name, LONGEST_NAME);
    let fitting = (rect.width - 2.0) / (text::columns(&name) as f32 * CHARACTER_WIDTH);
    let size = ((fitting * 4.0).floor() / 4.0).min(HOST_SIZE).min(rect.height - 3.0);
    picture.label(Font::Cell, size, rect.center(), name);
    picture.cells.push(Cell { end: adapter.end, cable: adapter.cable, rect });
    picture.height = picture.height.max(rect.bottom());
}

fn add_stem(picture: &mut Picture, x: f32, top: f32, bottom: f32) {
    picture.panels.push((Panel::Stem, Rect::new(x - 0.75, top, 1.5, bottom - top)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_get_twice_the_room() {
        assert_eq!(text_width(["交换机"].iter(), 10.0), text_width(["leaf01"].iter(), 10.0));
    }
}
