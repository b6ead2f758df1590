//! `madlab exec`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;

use madlab::Lab;
use madlab::exec::{Command, Intercept};
use rustix::process::{self, Resource, Rlimit, Signal};

use crate::failure::{Failure, Outcome};
use crate::options::Options;

/// A shell reports a program that a signal ended as this plus the signal's number.
const SIGNALLED: i32 = 128;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab exec -- ibnetdiscover
  madlab exec -t cluster.topo --sm none -- ./my-tests.sh
  madlab exec --intercept syscalls -- ./starts-a-go-program.sh")]
pub struct Args {
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    /// Add the host's adapters in the lab that is served at SOCKET, where it may have another name
    #[arg(long, value_name = "[HOST=]SOCKET")]
    also: Vec<String>,
    /// How the program's calls are led to the lab
    #[arg(long, value_name = "HOW", default_value = "auto")]
    intercept: How,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum How {
    /// syscalls if PROGRAM is static or written in Go, and otherwise preload
    Auto,
    /// By a library that stands in for libc's calls, which is the fastest way
    Preload,
    /// By a seccomp filter; use it for a script that starts Go or static programs
    Syscalls,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut command = Command::new(&self.program[0]);
        command.intercept(match self.intercept {
            How::Auto => Intercept::Auto,
            How::Preload => Intercept::Preload,
            How::Syscalls => Intercept::Syscalls,
        });
        command.args(&self.program[1..]).check()?;
        for given in &self.also {
            let named = given.split_once('=').filter(|(host, _)| !host.contains('/'));
            let (host, socket) = named.map_or((None, &**given), |(host, path)| (Some(host), path));
            command.also(&Lab::connect(socket)?, host);
        }
        let lab = self.options.lab()?;
        if let Some(host) = self.options.host(&lab) {
            command.on(host);
        }
        let status = command.supervise(&lab)?;
        // The lab's capture must be complete before a signal ends us.
        drop(lab);
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (_, Some(signal)) => {
                die_of(signal);
                Err(Failure::silent((SIGNALLED + signal) as u8))
            }
            (code, None) => Err(Failure::silent(code.unwrap_or(1) as u8)),
        }
    }
}

/// Ends this process by the signal that ended the program, but without a core dump of its own.
fn die_of(signal: i32) {
    _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if signal == Signal::KILL.as_raw() {
        _ = process::kill_process(process::getpid(), Signal::KILL);
    }
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
