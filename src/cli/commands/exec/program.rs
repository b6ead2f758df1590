//! Whether a program can be served at all.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::PT_INTERP;
use elf::endian::AnyEndian;

use crate::failure::{Failure, Outcome};

/// What a shell exits with when it does not find a program.
pub(super) const NOT_FOUND: u8 = 127;
const SET_USER_ID: u32 = 0o4000;

/// Refuses a program that the dynamic linker would not load the library into.
pub(super) fn check(name: &OsStr) -> Outcome {
    let Some(path) = find(name) else {
        return Err(Failure::with_status(
            NOT_FOUND,
            format!("{}: no such program in PATH", name.display()),
        ));
    };
    let refuse = |cause: &str| {
        Err(Failure::usage(format!(
            "{} {cause}, so it cannot be given the lab's devices",
            path.display()
        )))
    };
    let Ok(file) = File::open(&path) else { return Ok(()) };
    let other_user = |owner| owner != rustix::process::getuid().as_raw();
    if file
        .metadata()
        .is_ok_and(|metadata| metadata.mode() & SET_USER_ID != 0 && other_user(metadata.uid()))
    {
        return refuse("is set-user-ID");
    }
    match ElfStream::<AnyEndian, _>::open_stream(file) {
        Ok(elf) if elf.segments().iter().all(|segment| segment.p_type != PT_INTERP) => {
            refuse("is statically linked")
        }
        _ => Ok(()),
    }
}

fn find(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let runs =
        |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| runs(path))
}
