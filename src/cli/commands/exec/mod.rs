//! `madlab exec`.

mod program;
mod supervise;

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use crate::failure::{Failure, Outcome};
use crate::options::{HOST_VARIABLE, Options, SOCKET_VARIABLE};

const LIBRARY: &[u8] = include_bytes!(env!("MADLAB_PRELOAD_LIBRARY"));
const LIBRARY_NAME: &str = "libmadlab_preload.so";
/// Tells the library where the stand-ins for `/sys` and `/dev` are.
const ROOT_VARIABLE: &str = "MADLAB_ROOT";

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  madlab exec -- ibnetdiscover\n  madlab exec -t cluster.topo --sm none -- ./my-tests.sh"
)]
pub struct Args {
    /// The program, and its arguments. It must be dynamically linked
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        program::check(&self.program[0])?;
        let status = self.host()?;
        // Everything has been cleared away by now.
        if let Some(signal) = status.signal() {
            supervise::die_of(signal);
        }
        Err(Failure::silent(
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8,
        ))
    }

    fn host(&self) -> Outcome<ExitStatus> {
        let lab = self.options.lab()?;
        let signals = supervise::listen()?;
        let root = scratch().map_err(|error| {
            Failure::failed(format!("cannot make a temporary directory: {error}"))
        })?;
        let socket = root.path().join("socket");
        let _server = match self.options.joined() {
            Some(joined) => {
                std::os::unix::fs::symlink(std::path::absolute(joined)?, &socket).map(|()| None)?
            }
            None => Some(lab.serve(&socket)?),
        };
        lab.mirror(self.options.node().as_deref(), root.path())?;
        fs::write(root.path().join(LIBRARY_NAME), LIBRARY)?;

        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).env("LD_PRELOAD", preload_list(root.path()));
        command.env(ROOT_VARIABLE, root.path()).env(SOCKET_VARIABLE, socket);
        // A `madlab` command inside attaches to the same host, unless it says otherwise.
        command.env(HOST_VARIABLE, self.options.node().unwrap_or_default()).env_remove("SIM_HOST");
        supervise::run(command, signals)
    }
}

/// A private directory whose name can be in a socket's address and in `LD_PRELOAD`.
fn scratch() -> std::io::Result<TempDir> {
    let usable = |path: &Path| {
        let name = path.as_os_str().as_bytes();
        path.is_absolute() && name.len() < 80 && !name.iter().any(|byte| b" :$".contains(byte))
    };
    let parent = Some(env::temp_dir()).filter(|path| usable(path)).unwrap_or_else(|| "/tmp".into());
    tempfile::Builder::new()
        .prefix("madlab-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// The user's own libraries, a sanitizer's say, keep their place. That of an outer `exec` goes.
fn preload_list(root: &Path) -> OsString {
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
    let others = inherited
        .as_bytes()
        .split(|byte| b" :".contains(byte))
        .filter(|name| !name.is_empty() && !name.ends_with(LIBRARY_NAME.as_bytes()));
    let own = root.join(LIBRARY_NAME);
    std::ffi::OsStr::from_bytes(
        &others.chain([own.as_os_str().as_bytes()]).collect::<Vec<_>>().join(&b':'),
    )
    .into()
}
