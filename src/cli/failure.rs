//! How a command fails, and the exit status that goes with it.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use madlab::{Error, RegisterError, SendError};
use madlab_mad::wire::printable;

/// The operation failed: a timeout, an error status, no route.
const FAILED: u8 = 1;
/// The usage or the input is at fault.
const USAGE: u8 = 2;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    status: u8,
    message: Option<String>,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::with_status(USAGE, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::with_status(FAILED, message)
    }

    pub fn with_status(status: u8, message: impl Display) -> Self {
        Self { status, message: Some(message.to_string()) }
    }

    /// An exit status with nothing to say.
    pub fn silent(status: u8) -> Self {
        Self { status, message: None }
    }

    /// Says what was being done.
    pub fn during(mut self, what: impl Display) -> Self {
        self.message = self.message.map(|message| format!("{what}: {message}"));
        self
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            _ = writeln!(io::stderr(), "error: {}", printable(&message));
        }
        self.status.into()
    }
}

static FAILED_ASIDE: AtomicBool = AtomicBool::new(false);

/// Reports a failure of another thread's, which the command outlives.
pub fn report_aside(message: &str) {
    FAILED_ASIDE.store(true, Ordering::Relaxed);
    Failure::failed(message).report();
}

/// The exit status of a command that has itself succeeded.
pub fn final_status() -> ExitCode {
    u8::from(FAILED_ASIDE.load(Ordering::Relaxed)).into()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Register(RegisterError::MethodTaken(..) | RegisterError::TooManyOuis(_))
            | Error::Send(SendError::BadRoute | SendError::NotInPartition(_)) => {
                Self::failed(error)
            }
            Error::Input(_) | Error::Send(_) | Error::Register(_) | Error::JumboUnsupported => {
                Self::usage(error)
            }
            _ => Self::failed(error),
        }
    }
}

/// Only writing the results is left to this.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader has all that it wants, as `head` does.
            io::ErrorKind::BrokenPipe => Self::silent(0),
            _ => Self::failed(format!("cannot write the result: {error}")),
        }
    }
}
