//! Why a program cannot be given a lab's devices.

use std::io;
use std::path::PathBuf;

/// Why the preload library would not be loaded into a program, or would not see its calls.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It has no dynamic linker.
    #[error("is statically linked")]
    Static,
    /// It would run as another user.
    #[error("is set-user-ID")]
    SetUserId,
    /// It would run in another group.
    #[error("is set-group-ID")]
    SetGroupId,
    /// It would gain capabilities.
    #[error("has file capabilities")]
    FileCapabilities,
    /// The real and effective user or group of this process differ, and it would inherit them.
    #[error("would start with real and effective IDs that differ")]
    MixedIds,
    /// It is for another processor, or has another word size.
    #[error("is built for another architecture than madlab")]
    Architecture,
    /// It has this dynamic linker, which is not glibc's.
    #[error("is linked against another C library than glibc ({})", .0.display())]
    OtherLibc(PathBuf),
    /// It is written in Go, and this machine has real adapters for it to find.
    #[error("is written in Go, which opens files without libc")]
    Go,
    /// The library is no longer within reach, as after `chroot`.
    #[error("could not load {}", .0.display())]
    LibraryOutOfReach(PathBuf),
    /// It may be run but not read, so nothing is known of it.
    #[error("cannot be read to check how it is linked")]
    Unreadable(#[source] io::Error),
    /// It is a script, and its interpreter is refused.
    #[error("is run by {}, which {reason}", interpreter.display())]
    #[non_exhaustive]
    Interpreter {
        /// The interpreter's file.
        interpreter: PathBuf,
        /// Why that is refused.
        reason: Box<Refusal>,
    },
}

impl Refusal {
    /// The refusal of the file that Linux would load: this one, or that of a script's interpreter.
    #[doc(hidden)]
    pub fn of_executable(&self) -> &Self {
        match self {
            Self::Interpreter { reason, .. } => reason.of_executable(),
            own => own,
        }
    }
}
