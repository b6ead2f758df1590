//! Small fabrics for this crate's tests.

use crate::{Fabric, PortId, Topology};

pub fn generated(spec: &str) -> Fabric {
    Fabric::new(Topology::generate(spec).unwrap())
}

pub fn from_text(text: &str) -> Fabric {
    Fabric::new(Topology::from_text(text).unwrap())
}

/// The port that `NODE:PORT` names.
#[track_caller]
pub fn port(fabric: &Fabric, name: &str) -> PortId {
    fabric.find(name).unwrap().1.unwrap()
}
