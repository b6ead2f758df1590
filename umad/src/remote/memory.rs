//! Memory that two processes share, seen only as atomic words.

use std::os::fd::OwnedFd;

use madlab_mad::sync::atomic::AtomicU64;
use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, SealFlags};

use crate::{Error, Result};

/// Words that both ends of a channel can reach.
#[derive(Debug)]
pub struct Memory(Kind);

#[derive(Debug)]
enum Kind {
    Mapped(MmapRaw),
    Heap(Box<[AtomicU64]>),
}

impl Memory {
    /// Zeroed words for two threads of one process.
    pub fn on_heap(words: usize) -> Self {
        Self(Kind::Heap((0..words).map(|_| AtomicU64::new(0)).collect()))
    }

    /// Zeroed words, and the descriptor by which another process maps them.
    pub(super) fn create(words: usize) -> Result<(Self, OwnedFd)> {
        let create = || {
            let file = rustix::fs::memfd_create(
                "madlab",
                MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
            )?;
            rustix::fs::ftruncate(&file, words as u64 * 8)?;
            // A client that could shrink it could make the server fault.
            rustix::fs::fcntl_add_seals(
                &file,
                SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL,
            )?;
            Ok::<_, rustix::io::Errno>(file)
        };
        let file = create().map_err(|error| Error::system("cannot create shared memory", error))?;
        Ok((Self::map(&file, words)?, file))
    }

    pub(super) fn map(file: &OwnedFd, words: usize) -> Result<Self> {
        if cfg!(loom) {
            return Err(Error::Input(
                "loom's atomics cannot be shared with another process".into(),
            ));
        }
        let map = MmapRaw::map_raw(file)
            .map_err(|error| Error::system("cannot map shared memory", error))?;
        if map.len() != words * 8 {
            return Err(Error::Protocol("the server's shared memory has the wrong size".into()));
        }
        Ok(Self(Kind::Mapped(map)))
    }

    /// The words.
    #[inline]
    #[allow(unsafe_code)]
    pub fn words(&self) -> &[AtomicU64] {
        match &self.0 {
            // SAFETY: the mapping is page-aligned, sealed against shrinking, and lives as long as
            // `self`. Any bits are a valid `AtomicU64`, and it is reached through nothing else.
            // `map` refuses under loom, whose atomics have another layout.
            Kind::Mapped(map) => unsafe {
                std::slice::from_raw_parts(map.as_ptr().cast(), map.len() / 8)
            },
            Kind::Heap(words) => words,
        }
    }
}
