//! Writing a picture as SVG.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use super::grades::{Grade, Grades};
use super::picture::{CHARACTER_WIDTH, Font, Label, LineKind, Panel, Path, Rect};
use super::text::{escaped, grouped};
use super::{Coloring, Map};

pub const STYLE: &str = include_str!("page/picture.css");
/// The most that a document's picture takes, in pixels, and the least width that its heading needs.
const ROOM: (f32, f32) = (1480.0, 1100.0);
const LEAST_WIDTH: f32 = 760.0;
const MARGIN: f32 = 24.0;
/// More slanted lines than this cross so often that the plain ones are drawn faint.
const MANY_LINES: usize = 100;
/// A triangle with an exclamation mark, around the origin.
pub const MARK: &str =
    r#"<path class="mark" d="M0-9 9 7H-9Z"/><path class="mark-sign" d="M0-3.5V1.5M0 3.2V5.2"/>"#;

/// Appends a line to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        _ = writeln!($out, $($format)*);
    }};
}
pub(super) use put;

/// A length with no more digits than can be seen.
struct Length(f32);

impl Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ((self.0 * 10.0).round() / 10.0).fmt(f)
    }
}

/// The attributes of a `rect`.
impl Display for Rect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, width, height] = [self.x, self.y, self.width, self.height].map(Length);
        write!(f, r#"x="{x}" y="{y}" width="{width}" height="{height}""#)
    }
}

/// The `d` of a `path`.
impl Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (points, command) = match self {
            Self::Straight(points) => (&points[..], "L"),
            Self::Curve(points) => (&points[..], "Q"),
        };
        let starts = ["M", command].into_iter().chain(std::iter::repeat(" "));
        let mut steps = starts.zip(points);
        steps.try_for_each(|(start, &(x, y))| write!(f, "{start}{} {}", Length(x), Length(y)))
    }
}

/// A grade's class in the style sheet.
impl Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "g{}", *self as u8)
    }
}

/// A picture with a heading and a legend.
pub fn document(map: &Map, coloring: Coloring) -> String {
    let (picture, grades) = (&map.picture, Grades::of(map, coloring));
    let scale = (ROOM.0 / picture.width).min(ROOM.1 / picture.height).min(1.25);
    let width = (picture.width * scale).max(LEAST_WIDTH) + 2.0 * MARGIN;
    let (legend, legend_height) = legend(map, coloring, &grades, width - 2.0 * MARGIN);
    let (left, top) = ((width - picture.width * scale) / 2.0, 2.5 * MARGIN);
    let foot = top + picture.height * scale + 1.5 * MARGIN;
    let (width, height) = (width.ceil(), (foot + legend_height).ceil());

    let mut out = String::new();
    put!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="still" width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#
    );
    put!(out, "<title>{map}</title>\n<style>\n{STYLE}</style>");
    put!(out, r#"<rect class="paper" width="{width}" height="{height}"/>"#);
    put!(
        out,
        r#"<text class="title" x="{MARGIN}" y="{MARGIN}" dy=".35em" font-size="15">{map}</text>"#
    );
    put!(out, r#"<g transform="translate({} {top}) scale({scale})">"#, Length(left));
    out += &drawing(map, &grades, scale);
    put!(out, "</g>\n<g transform=\"translate({MARGIN} {})\">\n{legend}</g>\n</svg>", Length(foot));
    out
}

/// A short line and a cell in a grade's style, 52 wide and around y = 0.
pub fn sample(grade: Grade) -> String {
    let line = format!(r#"<g class="lines"><path class="{grade}" d="M0 0H30"/></g>"#);
    format!(
        r#"{line}<g class="cells"><rect class="{grade}" x="35" y="-5" width="16" height="10"/></g>"#
    )
}

/// The legend in lines of this width, and its height.
fn legend(map: &Map, coloring: Coloring, grades: &Grades, width: f32) -> (String, f32) {
    let mut entries = vec![(String::new(), 0.0, format!("{}:", coloring.name()))];
    for (grade, meaning, count) in &grades.legend {
        entries.push((sample(*grade), 58.0, format!("{meaning} ({})", grouped(*count))));
    }
    if !map.findings.is_empty() {
        entries.push((
            format!(r#"<g transform="translate(9 0)">{MARK}</g>"#),
            24.0,
            "Finding".into(),
        ));
    }
    entries.extend(map.picture.notes.iter().map(|note| (String::new(), 0.0, note.clone())));

    let (mut out, mut x, mut y) = (String::new(), 0.0, 0.0);
    for (sample, indent, text) in entries {
        let length = indent + text.len() as f32 * 12.0 * CHARACTER_WIDTH * 0.9;
        if x + length > width {
            (x, y) = (0.0, y + MARGIN);
        }
        put!(out, r#"<g transform="translate({} {y})">{sample}"#, Length(x));
        put!(out, r#"<text class="note" x="{indent}" dy=".35em" font-size="12">{text}</text></g>"#);
        x += length + 14.0;
    }
    (out, y + MARGIN)
}

/// The picture's elements, for showing at `scale`. The page's script finds a line, a switch or a
/// cell by its rank in its group.
pub fn drawing(map: &Map, grades: &Grades, scale: f32) -> String {
    let (picture, mut out) = (&map.picture, String::new());
    let mut panels: Vec<_> = picture.panels.iter().collect();
    panels.sort_by_key(|&&(panel, _)| panel);
    for same in panels.chunk_by(|one, other| one.0 == other.0) {
        let (class, radius) = match same[0].0 {
            Panel::Frame => ("frames", 10),
            Panel::Block => ("blocks", 5),
            Panel::Host => ("hosts", 2),
            Panel::Stem => ("stems", 0),
        };
        put!(out, r#"<g class="{class}">"#);
        same.iter().for_each(|(_, rect)| put!(out, r#"<rect {rect} rx="{radius}"/>"#));
        put!(out, "</g>");
    }

    // Those that stand out come last, so that they lie on top.
    let mut lines: Vec<_> = picture.lines.iter().enumerate().collect();
    lines.sort_by_cached_key(|(_, line)| (grades.highest(&line.cables), line.is_unusual));
    let slanted = picture.lines.iter().filter(|line| !line.path.is_square()).count();
    put!(out, r#"<g class="lines{}" id="lines">"#, if slanted > MANY_LINES { " many" } else { "" });
    for (index, line) in lines {
        let (grade, path) = (grades.highest(&line.cables), &line.path);
        let trunk = if line.kind == LineKind::Pair { "" } else { " trunk" };
        let unusual = if line.is_unusual { " unusual" } else { "" };
        put!(out, r#"<path class="{grade}{trunk}{unusual}" data-line="{index}" d="{path}"/>"#);
    }
    put!(
        out,
        "</g>\n<g class=\"lines many\" id=\"opened\"/>\n<g class=\"switches\" id=\"switches\">"
    );
    for &(switch, rect) in &picture.boxes {
        let is_switch = map.report.subnet.nodes[map.graph.switches[switch].node].is_switch();
        put!(out, r#"<rect {rect} rx="4"{}/>"#, if is_switch { "" } else { r#" class="host""# });
    }
    put!(out, "</g>\n<g class=\"cells\" id=\"cells\">");
    for cell in &picture.cells {
        put!(out, r#"<rect class="{}" {} rx="2"/>"#, grades.cables[cell.cable], cell.rect);
    }
    put!(out, "</g>");
    out + &labels(&picture.labels) + &marks(map, scale)
}

/// Labels are grouped by size, so that the page can hide those that are too small to read.
fn labels(labels: &[Label]) -> String {
    let mut groups: BTreeMap<(Font, u32), Vec<&Label>> = BTreeMap::new();
    for label in labels {
        groups.entry((label.font, label.size.to_bits())).or_default().push(label);
    }
    let mut out = String::from("<g id=\"labels\">\n");
    for ((font, _), labels) in groups {
        let size = labels[0].size;
        let class = match font {
            Font::Switch | Font::Upright => "switch-name",
            Font::Cell => "cell-name",
            Font::Host => "host-name",
            Font::Title => "title",
            Font::Count => "count",
            Font::UsualCount => "count usual",
        };
        // Upright labels are written in a group that is turned by a quarter, and so is their place.
        let turn = if font == Font::Upright { r#" transform="rotate(-90)""# } else { "" };
        put!(
            out,
            r#"<g class="{class}" font-size="{size}" stroke-width="{}"{turn}>"#,
            Length(size * 0.35)
        );
        for &Label { at: (x, y), ref text, .. } in labels {
            let (x, y) = if font == Font::Upright { (-y, x) } else { (x, y) };
            let (x, baseline) = (Length(x), Length(y + 0.35 * size));
            put!(out, r#"<text x="{x}" y="{baseline}">{}</text>"#, escaped(text));
        }
        put!(out, "</g>");
    }
    out + "</g>\n"
}

/// A mark on each node that has a finding. It is of one size at any scale.
fn marks(map: &Map, scale: f32) -> String {
    let spots = map.findings.iter().flat_map(|finding| &finding.spots);
    let mut nodes: BTreeSet<usize> = spots.map(|&(node, _)| node).collect();
    let boxes =
        map.picture.boxes.iter().map(|&(switch, rect)| (map.graph.switches[switch].node, rect));
    let cells = map.picture.cells.iter().map(|cell| (cell.end.0, cell.rect));
    let mut out = String::from("<g id=\"marks\">\n");
    for (node, rect) in boxes.chain(cells).filter(|(node, _)| nodes.remove(node)) {
        let (x, y) = (Length(rect.right()), Length(rect.y));
        let mark = format!(r#"<g transform="scale({})">{MARK}</g>"#, 1.0 / scale);
        put!(out, r#"<g transform="translate({x} {y})" data-node="{node}">{mark}</g>"#);
    }
    out + "</g>\n"
}
