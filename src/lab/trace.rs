//! Following a lab's MADs.

use madlab_umad::Result;

use super::{Lab, ask};
use crate::Sighting;
use crate::engine::control::Command;

/// The MADs that have crossed a lab's fabric, or tried to. It never slows the lab to its own
/// pace: while 65,536 are waiting to be taken, further ones are missed.
#[derive(Debug)]
pub struct Trace {
    lab: Lab,
    key: usize,
    missed: u64,
}

impl Lab {
    /// Starts to note every MAD.
    pub fn trace(&self) -> Result<Trace> {
        Ok(Trace { key: ask!(self, Command::StartTrace, Trace)?, lab: self.clone(), missed: 0 })
    }
}

impl Trace {
    /// The MADs since the last call, oldest first.
    pub fn take(&mut self) -> Result<Vec<Sighting>> {
        let sightings;
        (sightings, self.missed) = ask!(self.lab, Command::TakeTrace(self.key), Sightings)?;
        Ok(sightings)
    }

    /// How many MADs had been missed when they were last taken.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        // A server that has gone has no trace to stop.
        _ = self.lab.command(Command::StopTrace(self.key));
    }
}
