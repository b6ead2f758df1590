//! A lab's state, apart from the lab: in memory, and in a file.
//!
//! `format` has the file's frame and its outermost fields, and `file` reads and writes it. Each
//! crate has the saved form of its own state, in modules named `saved`.

mod file;
mod format;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use madlab_agents::manager::ManagerState;
use madlab_fabric::InputError;
use madlab_mad::wire::Flavor;
use madlab_umad::{Error, Result};

use crate::engine::SubnetState;
pub(crate) use file::{Source, read_source, read_source_file};
pub(crate) use format::encode;

/// All the state of a lab at one instant, from [`Lab::save`](crate::Lab::save) or from a file.
///
/// Clones share it. [`Builder::restore`](crate::Builder::restore) starts any number of labs from it,
/// each with a copy of its own. It holds no clients, and no MADs in flight.
#[derive(Clone, PartialEq)]
pub struct SavedLab(Arc<Snapshot>);

/// What a [`SavedLab`] holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Snapshot {
    pub subnet: SubnetState,
    /// If the built-in manager was running.
    pub manager: Option<ManagerState>,
}

impl SavedLab {
    /// The most bytes in a saved lab's file.
    pub const MAX_BYTES: u64 = 2 << 30;

    /// Reads a file that this or an earlier release has written.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let file =
            std::fs::File::open(path).map_err(|error| InputError::io(error).in_file(path))?;
        Self::from_reader(path, file)
    }

    fn from_reader(name: &Path, input: impl Read) -> Result<Self, InputError> {
        let saved = format::read_frame(input).and_then(|bytes| Self::from_bytes(&bytes));
        saved.map_err(|error| error.in_file(name))
    }

    /// Reads the bytes of such a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, InputError> {
        format::decode(bytes).map(Self::new)
    }

    /// Writes a file, whole or not at all. One that is there stays as it is until the new one is on
    /// the disk. A pipe or a device is simply written to.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        file::write_whole(path, &self.to_bytes()?)
            .map_err(|error| Error::system(format!("cannot write {}", path.display()), error))
    }

    /// The bytes of that file. The same state always gives the same bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&self.0.subnet, self.0.manager.as_ref())
    }

    /// Whether it is InfiniBand or Omni-Path.
    pub fn flavor(&self) -> Flavor {
        self.0.subnet.fabric.flavor()
    }

    /// How many hosts' adapters, switches and routers it has.
    pub fn node_count(&self) -> usize {
        self.0.subnet.fabric.nodes().len()
    }

    pub(crate) fn new(snapshot: Snapshot) -> Self {
        Self(Arc::new(snapshot))
    }

    /// The state for a new lab, which is copied only if somebody else still has it.
    pub(crate) fn into_snapshot(self) -> Snapshot {
        Arc::unwrap_or_clone(self.0)
    }
}

impl fmt::Debug for SavedLab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedLab")
            .field("flavor", &self.flavor())
            .field("nodes", &self.node_count())
            .finish_non_exhaustive()
    }
}
