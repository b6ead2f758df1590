//! Telling a saved lab's file from a topology, and writing one so that nobody sees a part of it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use madlab_fabric::saved::MAGIC;
use madlab_fabric::{InputError, Topology};

use super::SavedLab;

/// The start of the magic bytes, which is still there when a file has been copied as text.
const TELLING_BYTES: usize = 7;

/// What a lab starts from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Topology(Box<Topology>),
    Saved(SavedLab),
}

/// Whether these bytes start a saved lab, even one that is cut short within them.
pub(super) fn starts_as_saved_lab(start: &[u8]) -> bool {
    !start.is_empty() && start.iter().zip(&MAGIC[..TELLING_BYTES]).all(|(own, magic)| own == magic)
}

fn read_start(name: &Path, input: impl Read) -> Result<Vec<u8>, InputError> {
    let mut start = Vec::new();
    let read = input.take(TELLING_BYTES as u64).read_to_end(&mut start);
    read.map(|_| start).map_err(|error| InputError::io(error).in_file(name))
}

/// Reads a saved lab or a topology from a stream, which errors call `name`.
pub(crate) fn read_source(name: &str, mut input: impl Read) -> Result<Source, InputError> {
    let start = read_start(name.as_ref(), &mut input)?;
    let whole = start.as_slice().chain(input);
    Ok(match starts_as_saved_lab(&start) {
        true => Source::Saved(SavedLab::from_reader(name.as_ref(), whole)?),
        false => Source::Topology(Box::new(Topology::from_reader(name, whole)?)),
    })
}

/// The same from a file or a folder. A pipe can be opened and read only once.
pub(crate) fn read_source_file(path: &Path) -> Result<Source, InputError> {
    let fail = |error| InputError::io(error).in_file(path);
    let kind = path.metadata().map_err(fail)?;
    if !kind.is_dir() {
        let file = File::open(path).map_err(fail)?;
        if !kind.is_file() {
            return read_source(&path.to_string_lossy(), file);
        }
        if starts_as_saved_lab(&read_start(path, file)?) {
            return SavedLab::read(path).map(Source::Saved);
        }
    }
    Ok(Source::Topology(Box::new(Topology::from_file(path)?)))
}

/// Writes a new file beside `path`, and gives it that name when it is on the disk.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let present = path.metadata().ok();
    if present.as_ref().is_some_and(|present| !present.is_file()) {
        return File::options().write(true).open(path)?.write_all(bytes);
    }
    // A link stays, and the file that it leads to is replaced.
    let path = if path.is_symlink() { fs::canonicalize(path)? } else { path.into() };
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    // The crate's own way to create the file would hide the errno behind the temporary name.
    let mode = present.as_ref().map_or(0o666, |present| present.permissions().mode());
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    let mut new = tempfile::Builder::new().prefix(".madlab-").make_in(folder, create)?;
    // The umask does not narrow the permissions of a file that is replaced.
    if let Some(present) = present {
        new.as_file().set_permissions(present.permissions())?;
    }
    new.as_file_mut().write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|refusal| refusal.error)
}
