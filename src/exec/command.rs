//! Saying which program to run, and where.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus, Output, Stdio};

use madlab_loader::{Launch, PRELOAD_VARIABLE};
use madlab_syscalls::Interceptor;

use super::child::{Child, Prepared};
use super::error::ExecError;
use super::host::Host;
use super::intercept::{FrontEnds, Intercept};
use super::preload;
use super::supervise::Supervisor;
use crate::Lab;

/// A program to run on a host of a lab. It is built as a [`std::process::Command`] is.
///
/// It can be run again, on any lab. Streams that were set hold only for the next run.
#[derive(Debug)]
pub struct Command {
    program: OsString,
    arguments: Vec<OsString>,
    /// Changes to the inherited environment, oldest first. `None` removes a variable.
    variables: Vec<(OsString, Option<OsString>)>,
    directory: Option<PathBuf>,
    stdin: Option<Stdio>,
    stdout: Option<Stdio>,
    stderr: Option<Stdio>,
    node: Option<String>,
    /// The further labs that it has adapters in, each with its host there.
    other_labs: Vec<(Lab, Option<String>)>,
    intercept: Intercept,
}

impl Command {
    /// The program at this path, or of this name in `PATH`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            program: program.as_ref().into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            directory: None,
            stdin: None,
            stdout: None,
            stderr: None,
            node: None,
            other_labs: Vec::new(),
            intercept: Intercept::Auto,
        }
    }

    /// Runs it on this host with all its adapters, or on this one node, and not on the node that
    /// [`Lab::open_default`] opens.
    pub fn on(&mut self, node: impl Into<String>) -> &mut Self {
        self.node = Some(node.into());
        self
    }

    /// Also gives it the adapters of a host or a node of another lab, which may be of the other
    /// fabric. With `None`, that has the name that [`Command::on`] was given, or is the default node.
    pub fn also(&mut self, lab: &Lab, node: Option<&str>) -> &mut Self {
        self.other_labs.push((lab.clone(), node.map(Into::into)));
        self
    }

    /// Says how its calls are led to the lab.
    pub fn intercept(&mut self, intercept: Intercept) -> &mut Self {
        self.intercept = intercept;
        self
    }

    /// Adds an argument.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Sets a variable of its environment. Libraries in `LD_PRELOAD` are loaded before madlab's.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    /// Keeps it from inheriting a variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.variables.push((name.as_ref().into(), None));
        self
    }

    /// Sets its working directory, which a relative path to the program then starts from.
    pub fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.directory = Some(directory.as_ref().into());
        self
    }

    /// Sets its standard input.
    pub fn stdin(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.stdin = Some(stream.into());
        self
    }

    /// Sets its standard output.
    pub fn stdout(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.stdout = Some(stream.into());
        self
    }

    /// Sets its standard error.
    pub fn stderr(&mut self, stream: impl Into<Stdio>) -> &mut Self {
        self.stderr = Some(stream.into());
        self
    }

    /// Fails if the program is not in `PATH`, or would not see a lab's devices. Every way of
    /// running it checks this too; call it to find out before a large lab is started.
    pub fn check(&self) -> Result<(), ExecError> {
        self.front_ends().map(drop)
    }

    fn front_ends(&self) -> Result<FrontEnds, ExecError> {
        let path = self.variable("PATH");
        let launch = Launch {
            path: path.as_deref(),
            directory: self.directory.as_deref(),
            library_header: preload::BYTES,
        };
        let not_found = || ExecError::NotFound(self.program.clone());
        let program = launch.find(&self.program).ok_or_else(not_found)?;
        self.intercept.choose(launch, &program, self.arguments.iter().map(AsRef::as_ref))
    }

    /// Starts it. By default it inherits the standard streams.
    pub fn spawn(&mut self, lab: &Lab) -> Result<Child, ExecError> {
        Child::spawn(self.prepare(lab)?)
    }

    /// Runs it to its end. By default it inherits the standard streams.
    pub fn status(&mut self, lab: &Lab) -> Result<ExitStatus, ExecError> {
        self.spawn(lab)?.wait()
    }

    /// Runs it to its end. By default it gets no input, and all that it writes is collected.
    pub fn output(&mut self, lab: &Lab) -> Result<Output, ExecError> {
        self.stdin.get_or_insert_with(Stdio::null);
        self.stdout.get_or_insert_with(Stdio::piped);
        self.stderr.get_or_insert_with(Stdio::piped);
        self.spawn(lab)?.wait_with_output()
    }

    /// Runs it to its end as `madlab exec` does, for a process that has nothing else to do.
    ///
    /// This takes over the calling process for good. Signals to it are passed on to the program,
    /// the program dies if it dies, and its limit on open files is raised. When the program has
    /// ended, so is every other child of this process, a daemon that the program left included.
    pub fn supervise(&mut self, lab: &Lab) -> Result<ExitStatus, ExecError> {
        // Signals are caught first, so that none ends this process with files still to remove.
        let supervisor = Supervisor::new()?;
        supervisor.run(self.prepare(lab)?)
    }

    /// The value that the program would inherit or has been given.
    fn variable(&self, name: &str) -> Option<OsString> {
        match self.variables.iter().rfind(|(changed, _)| changed == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var_os(name),
        }
    }

    fn prepare(&mut self, lab: &Lab) -> Result<Prepared, ExecError> {
        let front_ends = self.front_ends()?;
        let mut command = process::Command::new(&self.program);
        command.args(&self.arguments);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command.stdin(self.stdin.take().unwrap_or_else(Stdio::inherit));
        command.stdout(self.stdout.take().unwrap_or_else(Stdio::inherit));
        command.stderr(self.stderr.take().unwrap_or_else(Stdio::inherit));

        let mut host = Host::attach(lab, self.node.as_deref())?;
        self.other_labs.iter().try_for_each(|(lab, node)| host.add_lab(lab, node.as_deref()))?;
        host.set_variables(&mut command);
        let others = self.variable(PRELOAD_VARIABLE).unwrap_or_default();
        if front_ends != FrontEnds::Filter {
            command.env(PRELOAD_VARIABLE, host.library.appended_to(&others));
        }
        let interceptor = (front_ends != FrontEnds::Library)
            .then(|| Interceptor::start(host.directory(), &mut command))
            .transpose()
            .map_err(ExecError::system("start to serve the program's system calls"))?;
        Ok(Prepared { command, interceptor, host })
    }
}
