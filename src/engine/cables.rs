//! Showing and changing the memory of cables.

use madlab_fabric::CableChange;
use madlab_mad::attr::CablePage;
use madlab_mad::wire::Record;
use madlab_umad::Result;
use serde::{Deserialize, Serialize};

use super::Engine;

/// One cable of a lab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CableSummary {
    /// The `NODE:PORT` by which it was found.
    pub port: String,
    /// The `NODE:PORT` at its other end.
    pub peer: String,
    /// Whether it has been pulled, so that neither node can read it.
    pub pulled: bool,
    memory: Vec<u8>,
}

impl CableSummary {
    /// Its memory.
    pub fn page(&self) -> CablePage {
        CablePage::from_bytes(&self.memory)
    }
}

impl Engine {
    pub(super) fn cables(&self, name: &str) -> Result<Vec<CableSummary>> {
        let fabric = &self.subnet.fabric;
        let summary = |port| {
            Some(CableSummary {
                port: fabric.label(port),
                peer: fabric.label(fabric[port].cabled_to()?),
                pulled: fabric[port].is_cable_pulled(),
                memory: fabric.cable_page(port)?.as_bytes().into(),
            })
        };
        Ok(fabric.find_cables(name)?.into_iter().filter_map(summary).collect())
    }

    pub(super) fn set_cable(&mut self, name: &str, assignments: &[String]) -> Result<()> {
        let change = CableChange::new(assignments)?;
        for port in self.subnet.fabric.find_cables(name)? {
            self.subnet.fabric.change_cable_page(port, &change);
        }
        Ok(())
    }
}
