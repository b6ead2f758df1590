//! Why a program did not run in a lab, or not to its end.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use madlab_loader::Refusal;
use madlab_syscalls::Unavailable;
use madlab_umad::Error;

/// Why a program did not run in a lab, or not to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExecError {
    /// No directory of `PATH` has a program of this name.
    #[error("{}: no such program in PATH", .0.display())]
    NotFound(OsString),
    /// The program was not started, because it would have found this machine's own devices.
    #[error("{} {reason}, so it cannot be given the lab's devices", program.display())]
    #[non_exhaustive]
    Refused {
        /// The program's file.
        program: PathBuf,
        /// Why the preload library would not be loaded into it.
        reason: Refusal,
    },
    /// The program was not started, because its system calls could not have been served.
    #[error("the program's system calls cannot be intercepted: {0}")]
    CannotIntercept(Unavailable),
    /// The operating system did not start the program.
    #[error("cannot run {}", program.display())]
    #[non_exhaustive]
    Spawn {
        /// The program, as it was named.
        program: OsString,
        /// What the system said.
        source: io::Error,
    },
    /// The operating system refused something else.
    #[error("cannot {what}")]
    #[non_exhaustive]
    System {
        /// What was being done.
        what: &'static str,
        /// What the system said.
        source: io::Error,
    },
    /// The lab refused something, such as the name of the host.
    #[error(transparent)]
    Lab(#[from] Error),
    /// The lab's server did not write the host's sysfs here, so it has other mounts than we do.
    #[error(
        "the lab's server does not see {}, as if one of the two were in a container; set TMPDIR to a directory that both have at the same path, or open the lab to a group",
        .0.display()
    )]
    NotShared(PathBuf),
    /// The lab's server ended while the program ran, so the program was ended too.
    #[error("the lab's server has gone, so its program was ended")]
    LabGone,
}

impl ExecError {
    /// For `map_err`: a failure of the operating system to do `what`.
    pub(super) fn system<E: Into<io::Error>>(what: &'static str) -> impl Fn(E) -> Self {
        move |source| Self::System { what, source: source.into() }
    }
}

impl From<ExecError> for Error {
    fn from(error: ExecError) -> Self {
        let message = error.to_string();
        match error {
            ExecError::NotFound(_)
            | ExecError::CannotIntercept(_)
            | ExecError::Refused { .. }
            | ExecError::NotShared(_) => Self::Input(message),
            ExecError::Spawn { source, .. } | ExecError::System { source, .. } => {
                Self::system(message, source)
            }
            ExecError::Lab(error) => error,
            ExecError::LabGone => Self::Disconnected,
        }
    }
}
