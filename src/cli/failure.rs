//! How a command fails, and the exit status that goes with it.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use madlab::exec::{ExecError, Refusal};
use madlab::{Error, MadSize, RegisterError, SendError};
use madlab_mad::wire::printable;

/// The operation failed: a timeout, an error status, no route.
const FAILED: u8 = 1;
/// The usage or the input is at fault.
const USAGE: u8 = 2;
/// What a shell exits with when it cannot run a program, and when it does not find one.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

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

    fn with_status(status: u8, message: impl Display) -> Self {
        Self { status, message: Some(message.to_string()) }
    }

    /// An exit status with no message.
    pub fn silent(status: u8) -> Self {
        Self { status, message: None }
    }

    /// Puts what was being done in front of the message.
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

/// The outcome of showing a result, for a command whose status is its verdict. A reader that has
/// closed the pipe must not turn that into success.
pub fn despite_closed_pipe(shown: Outcome) -> Outcome {
    shown.or_else(|failure| if failure.status == 0 { Ok(()) } else { Err(failure) })
}

static BACKGROUND_FAILED: AtomicBool = AtomicBool::new(false);

/// Reports that a background thread has failed. The command goes on, but will exit with status 1.
pub fn report_from_background(message: &str) {
    BACKGROUND_FAILED.store(true, Ordering::Relaxed);
    Failure::failed(message).report();
}

/// The exit status of a command whose own work has succeeded.
pub fn status_after_success() -> ExitCode {
    if BACKGROUND_FAILED.load(Ordering::Relaxed) { FAILED.into() } else { ExitCode::SUCCESS }
}

/// A library error, followed by the option that helps with it, if there is one.
pub fn with_advice(error: &Error) -> String {
    let Error::PoolEmpty(pool) = error else { return error.to_string() };
    let option = match pool.size {
        MadSize::Small => "--small-buffers",
        MadSize::Jumbo => "--jumbo-buffers",
    };
    format!("{error}; raise it with {option}")
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            // These depend on the state of the lab, so the same command may work another time.
            Error::Register(RegisterError::MethodTaken(..) | RegisterError::TooManyOuis(_))
            | Error::Send(
                SendError::BadRoute | SendError::NotInPartition(_) | SendError::DriverFailed,
            ) => FAILED,
            Error::Input(_) | Error::Send(_) | Error::Register(_) | Error::JumboUnsupported => {
                USAGE
            }
            _ => FAILED,
        };
        Self::with_status(status, with_advice(&error))
    }
}

impl From<ExecError> for Failure {
    fn from(error: ExecError) -> Self {
        let status = match &error {
            ExecError::Lab(error) => return error.clone().into(),
            ExecError::NotFound(_) => NOT_FOUND,
            ExecError::Spawn { source, .. } if source.kind() == io::ErrorKind::NotFound => {
                NOT_FOUND
            }
            ExecError::Spawn { .. } => NOT_EXECUTABLE,
            ExecError::Refused { reason, .. } => {
                let advice = match reason.of_executable() {
                    Refusal::Architecture => "",
                    _ => "; try --intercept syscalls",
                };
                return Self::usage(format_args!("{error}{advice}"));
            }
            ExecError::CannotIntercept(_) => {
                let advice = "A program that calls libc can use --intercept preload instead";
                return Self::failed(format_args!("{error}. {advice}"));
            }
            _ => FAILED,
        };
        match std::error::Error::source(&error) {
            Some(source) => Self::with_status(status, format_args!("{error}: {source}")),
            None => Self::with_status(status, error),
        }
    }
}

/// This is for errors in writing results. Any other I/O error must say what it is about.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // A reader such as `head` closes the pipe when it has read enough.
            io::ErrorKind::BrokenPipe => Self::silent(0),
            _ => Self::failed(format!("cannot write the result: {error}")),
        }
    }
}
