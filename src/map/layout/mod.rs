//! Giving everything its place, in the way that suits the fabric's shape.

mod grid;
mod lines;
mod ring;
mod row;
mod tree;

use super::graph::Graph;
use super::picture::{CHARACTER_WIDTH, Font, Panel, Picture, Rect};
use super::shape::Shape;
use super::text::counted;

/// With more pairs of switches than this, their lines would hide each other, and trunks are drawn.
const MOST_LINES: usize = 400;
/// The room between a frame and what is in it.
const PADDING: f32 = 16.0;

pub fn draw(graph: &Graph, shape: &Shape) -> Picture {
    let mut picture = match shape {
        Shape::Tree(tiers) => tree::draw(graph, tiers),
        Shape::Torus(torus) => grid::draw(graph, torus),
        Shape::Dragonfly(tiers, groups) => ring::dragonfly(graph, tiers, groups),
        Shape::Irregular => ring::irregular(graph),
    };
    if graph.undrawn_cables > 0 {
        let cables = counted(graph.undrawn_cables, "missing cable", "missing cables");
        picture.notes.push(format!("Not drawn: {cables} to nodes that were not found"));
    }
    picture
}

/// The size of the text that sums up. It grows with the picture's side, so that it can be read
/// while the whole picture is in view.
fn summary_size(graph: &Graph) -> f32 {
    let area = graph.switches.iter().map(|switch| 8 + switch.adapters.len()).sum::<usize>();
    ((area as f32).sqrt() / 3.2).max(14.0).round()
}

/// A frame around the picture of some switches. Its title, such as `Pod 3 · 324 hosts`, is at its
/// foot, where no line comes by, and takes two lines if the frame is narrow.
fn framed(graph: &Graph, switches: &[usize], content: Picture, name: &str, size: f32) -> Picture {
    let mut frame = Picture::default();
    let room = frame.place(content, (PADDING, PADDING));
    let fitting =
        |text: &str| (room.width / (text.chars().count() as f32 * CHARACTER_WIDTH)).floor();
    let hosts = counted(graph.hosts_under(switches), "host", "hosts");
    let title = format!("{name} · {hosts}");
    let lines = if fitting(&title) >= 0.8 * size { vec![title] } else { vec![name.into(), hosts] };
    let size = lines.iter().map(|line| fitting(line)).fold(size, f32::min).max(6.0);
    let mut y = room.bottom() + 0.3 * size;
    for line in lines {
        frame.label(Font::Title, size, (PADDING, y + 0.6 * size), line);
        y += 1.2 * size;
    }
    (frame.width, frame.height) = (room.right() + PADDING, y + PADDING / 2.0);
    frame.panels.push((Panel::Frame, Rect::new(0.0, 0.0, frame.width, frame.height)));
    frame
}

#[cfg(all(test, not(loom)))]
mod tests {
    use crate::map::Map;
    use crate::map::testing::{cabled, generated};

    fn maps() -> Vec<Map> {
        let specs = ["star:70", "fat-tree:4,3", "fat-tree:10,3", "fat-tree:32,2,480", "rail:8,2,8"];
        let specs = specs.into_iter().chain(["dragonfly+:3,4", "torus:5", "torus:3x3x3"]);
        specs.map(|spec| generated(spec).1).chain((0..32).map(at_random)).collect()
    }

    /// A random tree of switches with more cables added, and hosts on some or all of them.
    fn at_random(seed: u64) -> Map {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, hostless) = (random.usize(2..if seed < 30 { 14 } else { 120 }), random.f32());
        let mut hosts: Vec<_> = (0..count).map(|_| usize::from(random.f32() > hostless)).collect();
        hosts[0] = 1;
        let mut cables: Vec<_> =
            (1..count).map(|switch| (random.usize(..switch), switch)).collect();
        for _ in 0..random.usize(..count) {
            cables.push((random.usize(..count), random.usize(..count)));
        }
        cables.retain(|(one, other)| one != other);
        cabled(&hosts, &cables)
    }

    #[test]
    fn each_node_has_room_of_its_own_and_each_cable_is_drawn_once() {
        for Map { picture, graph, shape, .. } in maps() {
            assert_eq!(picture.boxes.len(), graph.switches.len(), "{shape}");
            let boxes = picture.boxes.iter().map(|&(_, rect)| rect);
            let rects: Vec<_> = boxes.chain(picture.cells.iter().map(|cell| cell.rect)).collect();
            for (at, &rect) in rects.iter().enumerate() {
                assert!(rect.x >= 0.0 && rect.right() <= picture.width + 0.1, "{shape}");
                assert!(rect.y >= 0.0 && rect.bottom() <= picture.height + 0.1, "{shape}");
                assert!(!rects[..at].iter().any(|other| other.overlaps(rect)), "{shape}");
            }
            let in_lines = picture.lines.iter().flat_map(|line| line.cables.iter().copied());
            let mut drawn: Vec<_> =
                in_lines.chain(picture.cells.iter().map(|it| it.cable)).collect();
            drawn.sort_unstable();
            assert_eq!(drawn, (0..graph.cables.len()).collect::<Vec<_>>(), "{shape}");
        }
    }
}
