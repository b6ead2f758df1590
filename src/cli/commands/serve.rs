//! `madlab serve`.

use madlab::exec::SOCKET_VARIABLE;
use madlab::process::{raise_descriptor_limit, unless_ignored};
use madlab_mad::wire::printable;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::{Output, warn};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab serve -t cluster.topo --socket lab.sock
  madlab serve --socket /run/madlab/lab --group fabric")]
pub struct Args {
    /// Let the members of this group join too: a name or a number
    #[arg(long, value_name = "GROUP")]
    group: Option<String>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let socket = self.options.socket().ok_or_else(|| {
            Failure::usage(format!("say where to listen, with --socket PATH or {SOCKET_VARIABLE}"))
        })?;
        raise_descriptor_limit();
        let lab = self.options.start()?;
        // A shell ignores SIGINT for what it starts with `&`, but scripts still stop servers by it.
        let mut signals = Signals::new(unless_ignored([SIGHUP]).chain([SIGINT, SIGTERM]))?;
        let server = match &self.group {
            Some(group) => lab.serve_to_group(&socket, group)?,
            None => lab.serve(&socket)?,
        };
        server.warnings().iter().for_each(warn);
        // Scripts wait for this word, with --json too.
        let mut output = Output::new(false);
        output.heading(format_args!(
            "ready: an {} lab at {}",
            lab.flavor(),
            printable(&socket.to_string_lossy())
        ))?;
        output.flush()?;
        signals.forever().next();
        Ok(())
    }
}
