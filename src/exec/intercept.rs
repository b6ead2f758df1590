//! The two ways in which a program is given a lab's devices, and which of them it gets.

use std::ffi::OsStr;
use std::path::Path;

use madlab_loader::{Launch, Refusal, is_under_filter};

use super::error::ExecError;

/// How a program's calls on devices and sysfs are led to the lab.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intercept {
    /// [`Intercept::Syscalls`] for a program that is static or written in Go, and otherwise
    /// [`Intercept::Preload`]. It does not know what a script will start.
    #[default]
    Auto,
    /// By a library that stands in for libc's calls. This is the fastest way, and disturbs least.
    Preload,
    /// By a seccomp filter, which serves any program. It lasts for all the program's descendants, so
    /// under it a nested `exec` intercepts system calls too, whatever it asks for.
    Syscalls,
}

/// What a program is started with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrontEnds {
    Library,
    /// The library then serves only what a filter cannot: `chdir`, and the calls of libibverbs.
    FilterAndLibrary,
    /// Another libc's dynamic linker would fail on the library.
    Filter,
}

impl Intercept {
    /// Fails if the program in this file would not see a lab's devices.
    pub(super) fn choose<'a>(
        self,
        launch: Launch<'_>,
        program: &Path,
        arguments: impl Iterator<Item = &'a OsStr>,
    ) -> Result<FrontEnds, ExecError> {
        let refusal = launch.check(program, arguments).err();
        let cause = refusal.as_ref().map(Refusal::of_executable);
        let wants_filter = match self {
            Self::Auto => {
                matches!(cause, Some(Refusal::Static | Refusal::Go)) || launch.is_go(program)
            }
            Self::Preload => false,
            Self::Syscalls => true,
        };
        // The filter serves only the calls of this architecture.
        if (wants_filter || is_under_filter()) && !matches!(cause, Some(Refusal::Architecture)) {
            madlab_syscalls::check().map_err(ExecError::CannotIntercept)?;
            let has_other_libc = matches!(cause, Some(Refusal::OtherLibc(_)));
            return Ok(if has_other_libc {
                FrontEnds::Filter
            } else {
                FrontEnds::FilterAndLibrary
            });
        }
        match refusal {
            Some(reason) => Err(ExecError::Refused { program: program.into(), reason }),
            None => Ok(FrontEnds::Library),
        }
    }
}
