//! Drawing a fabric, from what a [`Check`] learns of it by MADs.
//!
//! ```
//! use std::time::Duration;
//!
//! use madlab::Lab;
//! use madlab::map::{Coloring, Mapper};
//!
//! let lab = Lab::builder().generate("torus:4x3")?.start()?;
//! let map = Mapper::default().interval(Duration::ZERO).run(&lab.open("node0001")?)?;
//! assert_eq!(map.shape(), "torus 4x3");
//! assert!(map.svg(Coloring::State).contains("switch012"));
//! # Ok::<(), madlab::Error>(())
//! ```

// `graph` is what there is to draw. `shape` recognises its cabling, and `layout` makes a `picture`
// that suits that. `grades` chooses the colours, and `svg` writes the picture. `html` wraps that
// same SVG in the files of `page`, with the `model` that their script works on.
mod findings;
mod grades;
mod graph;
mod html;
mod json;
mod layout;
mod model;
mod picture;
mod shape;
mod svg;
#[cfg(all(test, not(loom)))]
mod testing;
mod text;

use std::fmt;
use std::time::Duration;

use madlab_agents::check::Readings;

use crate::check::{Check, Report};
use crate::{Flavor, Port, Result};
use findings::Listed;
use graph::Graph;
use picture::Picture;
use shape::Shape;
use text::counted;

/// How a fabric is to be read for a map.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mapper {
    check: Check,
    interval: Duration,
}

/// What the colours of a map's cables show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coloring {
    /// Whether a link is Active, and at its full rate.
    #[default]
    State,
    /// Its width and speed.
    Rate,
    /// The sum of the error counters at its ends.
    Errors,
    /// How much of its data rate the busier direction uses.
    Load,
}

/// A fabric that has been read and laid out. It is displayed as one line that sums it up.
#[derive(Debug)]
pub struct Map {
    report: Report,
    readings: Readings,
    flavor: Flavor,
    graph: Graph,
    shape: Shape,
    picture: Picture,
    findings: Vec<Listed>,
}

impl Default for Mapper {
    /// The default check, and the load over one second.
    fn default() -> Self {
        Self { check: Check::default(), interval: Duration::from_secs(1) }
    }
}

impl Mapper {
    /// Sets the check that reads the fabric. The map shows its names for the nodes, and the
    /// missing cables of its plan.
    pub fn check(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// Sets the time between the two readings of the data counters. With 0 the load is not read.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Reads the subnet that `port` is on, and lays it out. It sends no Set.
    pub fn run(&self, port: &Port) -> Result<Map> {
        self.run_with(port, |_| {})
    }

    /// The same, telling `progress` now and then what it is doing.
    pub fn run_with(&self, port: &Port, progress: impl FnMut(fmt::Arguments<'_>)) -> Result<Map> {
        let mut readings = Readings::new(self.interval);
        let report = self.check.run_keeping(port, progress, Some(&mut readings))?;
        let flavor = port.flavor();
        let graph = Graph::new(&report, flavor, self.check.name_map());
        let shape = Shape::of(&graph);
        let picture = layout::draw(&graph, &shape);
        let findings = findings::list(&report.findings, &graph);
        Ok(Map { report, readings, flavor, graph, shape, picture, findings })
    }
}

impl Map {
    /// The subnet, and what is wrong with it.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// What the cabling was recognised as, such as `tree of 2 tiers` or `torus 4x4x4`.
    pub fn shape(&self) -> String {
        self.shape.to_string()
    }

    /// A page that needs no other file and no network. It opens with this colouring.
    pub fn html(&self, coloring: Coloring) -> String {
        html::page(self, coloring)
    }

    /// The page's picture with its legend, as an SVG document that has no script.
    pub fn svg(&self, coloring: Coloring) -> String {
        svg::document(self, coloring)
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subnet = &self.report.subnet;
        let switches = subnet.nodes.iter().filter(|node| node.is_switch()).count();
        let switches = counted(switches, "switch", "switches");
        let hosts = counted(self.graph.host_count, "host", "hosts");
        let links = counted(subnet.links().count(), "link", "links");
        let findings = counted(self.report.findings.len(), "finding", "findings");
        write!(f, "{}, {switches}, {hosts}, {links}, {findings}", self.shape)
    }
}
