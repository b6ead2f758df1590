//! Leaving out of a command's help the common options that it has no use for.
//!
//! They are still parsed, so that a script may give one set of options to every command, and so
//! that `--device` is refused with a reason.

use clap::{Command, CommandFactory};

use crate::Cli;

/// Whether a command makes use of one of its options.
fn uses(command: &str, option: &str) -> bool {
    match (command, option) {
        ("decode", option) => matches!(option, "file" | "full" | "json"),
        (command, "device") => matches!(command, "send" | "recv" | "discover" | "check" | "sa"),
        (command, "on") => {
            matches!(command, "send" | "recv" | "discover" | "check" | "sa" | "exec")
        }
        ("serve" | "exec", "json") => false,
        _ => true,
    }
}

/// The whole command line, for parsing and for help.
pub fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        hide_unused(command, &name)
    })
}

fn hide_unused(command: Command, name: &str) -> Command {
    command
        .mut_args(|option| {
            let is_hidden = option.is_hide_set() || !uses(name, option.get_id().as_str());
            option.hide(is_hidden)
        })
        .mut_subcommands(|inner| hide_unused(inner, name))
}

/// A copy without the hidden options, for the generators of completions, which would offer them.
pub fn without_hidden(command: &Command) -> Command {
    // clap keeps names for good, and this runs once.
    let mut copy = Command::new(&*command.get_name().to_owned().leak())
        .args(command.get_arguments().filter(|option| !option.is_hide_set()).cloned())
        .subcommands(command.get_subcommands().map(without_hidden));
    if let Some(about) = command.get_about() {
        copy = copy.about(about.clone());
    }
    if command.get_version().is_some() { copy.version(env!("CARGO_PKG_VERSION")) } else { copy }
}
