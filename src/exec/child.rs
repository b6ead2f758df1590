//! A program that is running in a lab.

use std::io::{self, Read};
use std::process::{self, ChildStderr, ChildStdin, ChildStdout, ExitStatus, Output};

use madlab_syscalls::Interceptor;
use madlab_umad::remote::Hello;
use madlab_umad::remote::socket::Socket;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::error::ExecError;
use super::host::Host;
use super::watch::{LabState, Watch};

/// A program that is ready to start. The fields are dropped in order.
pub(super) struct Prepared {
    pub command: process::Command,
    pub interceptor: Option<Interceptor>,
    pub host: Host,
}

/// A program that is running on a host of a lab.
///
/// Unlike a [`std::process::Child`], it is killed when this is dropped, because its host's devices
/// go then. Processes that it has left running lose those devices, and are not ended,
/// unless their system calls are intercepted: then they are killed.
#[derive(Debug)]
#[must_use = "dropping it kills the program"]
#[non_exhaustive]
pub struct Child {
    /// Its standard input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// Its standard output, if that is piped.
    pub stdout: Option<ChildStdout>,
    /// Its standard error, if that is piped.
    pub stderr: Option<ChildStderr>,
    process: process::Child,
    /// There until the program has been reaped.
    watch: Option<Watch>,
    lab_state: LabState,
    _interceptor: Option<Interceptor>,
    _host: Host,
}

impl Child {
    pub(super) fn spawn(
        Prepared { mut command, interceptor, host }: Prepared,
    ) -> Result<Self, ExecError> {
        let connect = |socket| Socket::greet(socket, &Hello::Control).map(|(own, ..)| own.into());
        let connections = host.sockets().map(connect).collect::<Result<_, _>>()?;
        let program = command.get_program().to_owned();
        let mut process = command.spawn().map_err(|source| {
            Interceptor::cause_of(&source)
                .map_or(ExecError::Spawn { program, source }, ExecError::CannotIntercept)
        })?;
        tracing::info!(program = ?command.get_program(), pid = process.id(), "started a program");
        let mut child = Self {
            stdin: process.stdin.take(),
            stdout: process.stdout.take(),
            stderr: process.stderr.take(),
            process,
            watch: None,
            lab_state: LabState::Running,
            _interceptor: interceptor,
            _host: host,
        };
        let watch = Watch::start(connections, child.pid());
        child.watch = Some(watch.map_err(ExecError::system("watch the lab's server"))?);
        Ok(child)
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub(super) fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// Sends it SIGKILL, unless it has ended.
    pub fn kill(&mut self) -> Result<(), ExecError> {
        self.process.kill().map_err(ExecError::system("kill the program"))
    }

    /// Closes its standard input, and waits for it to end.
    pub fn wait(&mut self) -> Result<ExitStatus, ExecError> {
        self.stdin = None;
        self.has_ended(WaitIdOptions::empty())?;
        self.reap()
    }

    /// How it ended, or `None` if it is still running.
    pub fn try_wait(&mut self) -> Result<Option<ExitStatus>, ExecError> {
        if self.has_ended(WaitIdOptions::NOHANG)? { self.reap().map(Some) } else { Ok(None) }
    }

    /// Closes its standard input, collects what it writes to pipes, and waits for it to end.
    pub fn wait_with_output(mut self) -> Result<Output, ExecError> {
        self.stdin = None;
        let (stdout, stderr) = (self.stdout.take(), self.stderr.take());
        // Both are read at once, since the program blocks on whichever is full.
        let (stdout, stderr) = std::thread::scope(|scope| {
            let stderr = scope.spawn(|| read_all(stderr));
            (
                read_all(stdout),
                stderr.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let failed = ExecError::system("read the program's output");
        let (stdout, stderr) = (stdout.map_err(&failed)?, stderr.map_err(&failed)?);
        Ok(Output { status: self.wait()?, stdout, stderr })
    }

    /// This leaves the program unreaped, so its process id is still its own.
    fn has_ended(&self, options: WaitIdOptions) -> Result<bool, ExecError> {
        if self.watch.is_none() {
            return Ok(true);
        }
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let ended = retry_on_intr(|| waitid(WaitId::Pid(self.pid()), options));
        Ok(ended.map_err(ExecError::system("wait for the program"))?.is_some())
    }

    fn reap(&mut self) -> Result<ExitStatus, ExecError> {
        let stopped = self.watch.take().map(Watch::stop);
        let status = self.process.wait().map_err(ExecError::system("wait for the program"))?;
        if let Some(lab_state) = stopped {
            self.lab_state = lab_state;
            tracing::info!(pid = self.id(), "the program ended with {status}");
        }
        match self.lab_state {
            LabState::Running => Ok(status),
            LabState::Gone => Err(ExecError::LabGone),
        }
    }
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Drop for Child {
    fn drop(&mut self) {
        // Both do nothing if the program has been reaped already.
        _ = self.kill();
        _ = self.reap();
    }
}
