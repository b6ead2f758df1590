//! Following a lab's MADs.

use madlab_umad::Result;

use super::{Lab, Place, ask};
use crate::Sighting;
use crate::engine::TraceFeed;
use crate::engine::control::Command;

/// The MADs that have crossed a lab's fabric, or tried to. It never slows the lab to its own
/// pace: while 65,536 are waiting to be taken, further ones are missed.
#[derive(Debug)]
pub struct Trace {
    lab: Lab,
    source: Source,
    missed: u64,
}

#[derive(Debug)]
enum Source {
    Here(TraceFeed),
    /// The server has the feed, under this number.
    Server(usize),
}

impl Lab {
    /// Starts to note every MAD.
    pub fn trace(&self) -> Result<Trace> {
        let source = match &self.0 {
            Place::Here(running) => Source::Here(running.shared.lock().engine.start_trace()),
            Place::Server(..) => Source::Server(ask!(self, Command::StartTrace, Trace)?),
        };
        Ok(Trace { lab: self.clone(), source, missed: 0 })
    }
}

impl Trace {
    /// The MADs since the last call, oldest first.
    pub fn take(&mut self) -> Result<Vec<Sighting>> {
        let sightings;
        (sightings, self.missed) = match &self.source {
            Source::Here(feed) => feed.take(),
            Source::Server(key) => ask!(self.lab, Command::TakeTrace(*key), Sightings)?,
        };
        Ok(sightings)
    }

    /// How many MADs had been missed when they were last taken.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if let Source::Server(key) = self.source {
            // A server that has gone has no trace to stop.
            _ = self.lab.command(Command::StopTrace(key));
        }
    }
}
