//! Saving a lab.

use madlab_umad::Result;

use super::{Lab, Place, ask};
use crate::SavedLab;
use crate::engine::control::Command;

impl Lab {
    /// All of its state at this instant, whoever has set it. The lab runs on.
    ///
    /// A lab that is saved while the built-in manager sweeps is swept again when it is restored.
    /// [`Lab::settle`] waits for the sweep's end.
    pub fn save(&self) -> Result<SavedLab> {
        match &self.0 {
            Place::Here(running) => Ok(SavedLab::new(running.shared.run(|it| it.snapshot()))),
            Place::Server(..) => Ok(SavedLab::from_bytes(&ask!(self, Command::Save, Saved)?)?),
        }
    }
}
