//! A lab's flows.

use madlab_umad::Result;

use super::{Lab, ask};
use crate::engine::FLOWS_PER_REPLY;
use crate::engine::control::Command;
use crate::traffic::{AddedTraffic, Flow, Flows, TrafficId};

impl Lab {
    /// Starts flows, which move counters from now until they are removed.
    pub fn add_traffic(&self, flows: Flows) -> Result<AddedTraffic> {
        ask!(self, Command::AddTraffic(flows), AddedTraffic)
    }

    /// Each flow with what it gets, oldest first.
    ///
    /// There may be millions, so they are fetched a few thousand at a time. Flows that are removed
    /// meanwhile make the list pass over as many others.
    pub fn traffic(&self) -> impl Iterator<Item = Result<Flow>> + use<'_> {
        let mut fetched = Some(0);
        let replies = std::iter::from_fn(move || {
            let skipped = fetched.take()?;
            Some(match self.flows_after(skipped) {
                Ok(flows) => {
                    fetched = (flows.len() == FLOWS_PER_REPLY).then_some(skipped + flows.len());
                    flows.into_iter().map(Ok).collect()
                }
                Err(error) => vec![Err(error)],
            })
        });
        replies.flatten()
    }

    fn flows_after(&self, skipped: usize) -> Result<Vec<Flow>> {
        ask!(self, Command::Traffic(skipped), Flows)
    }

    /// Ends the flows that were added together. The counters keep what they have moved.
    pub fn remove_traffic(&self, id: TrafficId) -> Result<()> {
        self.command(Command::ClearTraffic(Some(id))).map(drop)
    }

    /// Ends every flow.
    pub fn clear_traffic(&self) -> Result<()> {
        self.command(Command::ClearTraffic(None)).map(drop)
    }
}
