//! A picture as geometry and text, with no colours yet. A unit is a pixel at full size.

use super::graph::End;

/// The width of a character of a name, as a part of the font's size. Names are in a monospaced font.
pub const CHARACTER_WIDTH: f32 = 0.61;

pub type Point = (f32, f32);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

/// The small box of an adapter's port. Its colour is that of its cable.
#[derive(Debug)]
pub struct Cell {
    pub end: End,
    pub cable: usize,
    pub rect: Rect,
}

/// What lies behind the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Panel {
    /// Around a pod, a group or a plane.
    Frame,
    /// Around the switches that a trunk leads to.
    Block,
    /// Behind the adapters of one host.
    Host,
    /// From a leaf down through its adapters.
    Stem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Font {
    Switch,
    /// A switch's name, reading upwards.
    Upright,
    Cell,
    /// A host's name, which ends at its point.
    Host,
    /// A heading, which starts at its point.
    Title,
    Count,
    /// The count that most lines have, which only the page shows, when it is zoomed in.
    UsualCount,
}

#[derive(Debug)]
pub struct Label {
    pub font: Font,
    pub size: f32,
    pub at: Point,
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Path {
    Straight(Vec<Point>),
    /// From the first point to the last, bent towards the second.
    Curve([Point; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// The cables between two switches.
    Pair,
    /// The cables between two groups of switches.
    Trunk,
    /// A trunk between groups so near that the page draws its pairs when it is zoomed in.
    ShortTrunk,
}

#[derive(Debug)]
pub struct Line {
    pub kind: LineKind,
    pub path: Path,
    pub cables: Vec<usize>,
    /// Among many lines, it has another count than most.
    pub is_unusual: bool,
}

#[derive(Debug, Default)]
pub struct Picture {
    pub width: f32,
    pub height: f32,
    /// The box of each switch.
    pub boxes: Vec<(usize, Rect)>,
    pub cells: Vec<Cell>,
    pub panels: Vec<(Panel, Rect)>,
    pub labels: Vec<Label>,
    pub lines: Vec<Line>,
    /// What the legend has to say of the lines that have no count, and of cables that have no line.
    pub notes: Vec<String>,
}

impl Rect {
    pub fn new(x: f32, y: f32, width: f32, height: f32) -> Self {
        Self { x, y, width, height }
    }

    pub fn right(self) -> f32 {
        self.x + self.width
    }

    pub fn bottom(self) -> f32 {
        self.y + self.height
    }

    pub fn center(self) -> Point {
        (self.x + self.width / 2.0, self.y + self.height / 2.0)
    }

    pub fn top_center(self) -> Point {
        (self.center().0, self.y)
    }

    pub fn bottom_center(self) -> Point {
        (self.center().0, self.bottom())
    }

    pub fn moved(self, (x, y): Point) -> Self {
        Self { x: self.x + x, y: self.y + y, ..self }
    }

    pub fn grown(self, by: f32) -> Self {
        Self::new(self.x - by, self.y - by, self.width + 2.0 * by, self.height + 2.0 * by)
    }

    pub fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        Self::new(x, y, self.right().max(other.right()) - x, self.bottom().max(other.bottom()) - y)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let across = self.x < other.right() && other.x < self.right();
        across && self.y < other.bottom() && other.y < self.bottom()
    }

    /// Where the way from its centre to a point outside it crosses its border.
    pub fn border_towards(self, point: Point) -> Point {
        let center = self.center();
        let across = (point.0 - center.0).abs() / (self.width / 2.0);
        let down = (point.1 - center.1).abs() / (self.height / 2.0);
        between(center, point, 1.0 / across.max(down).max(1.0))
    }
}

pub fn between(from: Point, to: Point, part: f32) -> Point {
    (from.0 + (to.0 - from.0) * part, from.1 + (to.1 - from.1) * part)
}

impl Path {
    /// Whether all of it runs straight across or straight down.
    pub fn is_square(&self) -> bool {
        let Self::Straight(points) = self else { return false };
        points.windows(2).all(|it| (it[0].0 - it[1].0).abs().min((it[0].1 - it[1].1).abs()) < 1.0)
    }

    /// The point at a part of the way. Of a path with corners it is on the middle stretch.
    pub fn at(&self, part: f32) -> Point {
        match self {
            Self::Straight(points) => {
                let middle = points.len() / 2;
                between(points[middle - 1], points[middle], part)
            }
            &Self::Curve([from, bend, to]) => {
                between(between(from, bend, part), between(bend, to, part), part)
            }
        }
    }
}

impl Picture {
    pub fn label(&mut self, font: Font, size: f32, at: Point, text: impl Into<String>) {
        self.labels.push(Label { font, size, at, text: text.into() });
    }

    /// Turns a part that has no lines yet upside down.
    pub fn flip(&mut self) {
        let boxes = self.boxes.iter_mut().map(|(_, rect)| rect);
        let panels = self.panels.iter_mut().map(|(_, rect)| rect);
        for rect in boxes.chain(panels).chain(self.cells.iter_mut().map(|cell| &mut cell.rect)) {
            rect.y = self.height - rect.bottom();
        }
        self.labels.iter_mut().for_each(|label| label.at.1 = self.height - label.at.1);
    }

    /// Adds a part that has no lines yet, grows to hold it, and gives the room that it takes.
    pub fn place(&mut self, part: Self, at: Point) -> Rect {
        self.boxes.extend(part.boxes.into_iter().map(|(switch, rect)| (switch, rect.moved(at))));
        self.cells.extend(part.cells.into_iter().map(|it| Cell { rect: it.rect.moved(at), ..it }));
        self.panels.extend(part.panels.into_iter().map(|(panel, rect)| (panel, rect.moved(at))));
        let moved = |label: Label| Label { at: (label.at.0 + at.0, label.at.1 + at.1), ..label };
        self.labels.extend(part.labels.into_iter().map(moved));
        let room = Rect::new(at.0, at.1, part.width, part.height);
        (self.width, self.height) = (self.width.max(room.right()), self.height.max(room.bottom()));
        room
    }
}
