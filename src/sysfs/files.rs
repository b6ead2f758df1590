//! Writing files that every user can read, whatever the umask, as in the real sysfs.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

pub const READ_ONLY: u32 = 0o444;
pub const WRITABLE: u32 = 0o644;

/// The files of one adapter.
#[derive(Debug)]
pub struct Files {
    /// Where a file's new text is written before it takes the file's place.
    draft: PathBuf,
    /// What the files that can change hold, so that only those that do are written.
    written: FxHashMap<PathBuf, String>,
    /// For a text, a file that has it for good. Many hold the same, and a hard link takes less than
    /// half the time that a new file does.
    with_text: FxHashMap<String, PathBuf>,
}

/// Makes a file of its own, and the directories above it.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let open = || fs::File::options().write(true).create_new(true).mode(mode).open(path);
    let mut file = in_directory(path, open)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.write_all(bytes)
}

pub fn create_line(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    create(path, format!("{text}\n").as_bytes(), mode)
}

/// Makes a symbolic link. It is relative, since Go follows links by itself, and must not be led out
/// of the trees that the lab takes over.
pub fn link(path: &Path, target: &Path) -> io::Result<()> {
    let shared = path.iter().zip(target).take_while(|(one, other)| one == other).count();
    let up = path.iter().skip(shared + 1).map(|_| "..".as_ref());
    let relative: PathBuf = up.chain(target.iter().skip(shared)).collect();
    in_directory(path, || symlink(&relative, path))
}

/// Makes a directory, and those above it that are missing.
pub fn make_directory(path: &Path) -> io::Result<()> {
    match in_directory(path, || fs::DirBuilder::new().mode(0o755).create(path)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))),
    }
}

/// Makes something at `path`, after the directory above it if that is missing.
fn in_directory<T>(path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (make(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            make_directory(parent).and_then(|()| make())
        }
        (made, _) => made,
    }
}

impl Files {
    pub fn new(root: &Path, lab: u8) -> Self {
        // Each lab of a host writes from a thread of its own.
        let draft = root.join(format!("draft{lab}"));
        Self { draft, written: FxHashMap::default(), with_text: FxHashMap::default() }
    }

    /// Makes a file that holds a line, and never changes.
    pub fn add(&mut self, path: PathBuf, text: &str) -> io::Result<()> {
        if let Some(same) = self.with_text.get(text)
            && in_directory(&path, || fs::hard_link(same, &path)).is_ok()
        {
            return Ok(());
        }
        create_line(&path, text, READ_ONLY)?;
        self.with_text.insert(text.into(), path);
        Ok(())
    }

    /// [`Files::add`] for several files of a directory.
    pub fn add_all(
        &mut self,
        directory: &Path,
        files: impl IntoIterator<Item = (&'static str, impl AsRef<str>)>,
    ) -> io::Result<()> {
        files.into_iter().try_for_each(|(name, text)| self.add(directory.join(name), text.as_ref()))
    }

    /// Makes a file hold a line, in one step for its readers. Gives the old text if that differs.
    pub fn replace(&mut self, path: PathBuf, text: &str, mode: u32) -> io::Result<Option<String>> {
        match self.written.get(&path) {
            Some(old) if old == text => return Ok(None),
            Some(_) => {
                // A draft is left behind if it could not be written or moved.
                _ = fs::remove_file(&self.draft);
                create_line(&self.draft, text, mode)?;
                fs::rename(&self.draft, &path)?;
            }
            // It gets an inode of its own, since a program may watch it with inotify.
            None => create_line(&path, text, mode)?,
        }
        // A file that could not be written is tried again at the port's next change.
        Ok(self.written.insert(path, text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_text_does_not_reach_the_files_that_had_the_same() {
        let root = tempfile::tempdir().unwrap();
        let mut files = Files::new(root.path(), 0);
        for text in ["0", "1"] {
            files.replace(root.path().join("a"), text, READ_ONLY).unwrap();
        }
        files.add_all(root.path(), [("b", "0"), ("c", "0")]).unwrap();
        let read = |name| fs::read_to_string(root.path().join(name)).unwrap();
        assert_eq!(["a", "b", "c"].map(read), ["1\n", "0\n", "0\n"]);
    }

    #[test]
    fn a_link_is_relative() {
        let root = tempfile::tempdir().unwrap();
        let [path, target] = ["sys/class/a/device", "sys/devices/b"].map(|it| root.path().join(it));
        link(&path, &target).unwrap();
        assert_eq!(fs::read_link(path).unwrap(), Path::new("../../devices/b"));
    }
}
