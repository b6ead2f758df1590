//! The parts of the help that are worked out from the commands.
//!
//! A command's help leaves out the common options that it has no use for. They are still parsed,
//! so that a script may give one set of options to every command, and so that `--device` is
//! refused with a reason.
//!
//! Each command declares examples in its `after_help`. A group of commands, such as `link`, shows
//! the first example of each of its members.

use clap::{Command, CommandFactory};

use crate::Cli;

/// Whether a command makes use of one of its options.
fn uses(command: &str, option: &str) -> bool {
    match (command, option) {
        ("decode", option) => matches!(option, "file" | "full" | "json"),
        (command, "device") => {
            matches!(command, "send" | "recv" | "discover" | "check" | "map" | "sa")
        }
        (command, "on") => {
            matches!(command, "send" | "recv" | "discover" | "check" | "map" | "sa" | "exec")
        }
        ("serve" | "exec", "json") => false,
        _ => true,
    }
}

/// The whole command line, for parsing and for help.
pub fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        with_examples_of_members(hide_unused(command, &name))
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

/// The command lines that a command's help ends with.
fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.lines().filter(|line| line.starts_with("  madlab ")).map(str::to_owned).collect()
}

fn with_examples_of_members(group: Command) -> Command {
    if !group.has_subcommands() || group.get_after_help().is_some() {
        return group;
    }
    let firsts: Vec<_> =
        group.get_subcommands().filter_map(|member| examples(member).into_iter().next()).collect();
    group.after_help(format!("Examples:\n{}", firsts.join("\n")))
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

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    /// A command and all below it, each with the words that call it.
    fn walk(command: &Command, words: String) -> Vec<(String, Command)> {
        let members = command
            .get_subcommands()
            .flat_map(|member| walk(member, format!("{words} {}", member.get_name())));
        members.chain([(words.clone(), command.clone())]).collect()
    }

    /// The arguments that a shell would give to the first command of a line.
    fn arguments(line: &str) -> Vec<String> {
        let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is left open: {line}"));
        words.into_iter().take_while(|word| !matches!(&**word, ">" | "<" | "|" | "&")).collect()
    }

    #[test]
    fn every_command_has_an_example_of_itself() {
        let mut commands = walk(&command(), "madlab".into());
        commands.retain(|(words, command)| {
            !examples(command).iter().any(|line| line.trim_start().starts_with(words))
        });
        let without: Vec<_> = commands.into_iter().map(|(words, _)| words).collect();
        assert!(without.is_empty(), "no example for {without:?}");
    }

    #[test]
    fn every_example_parses() {
        let commands = walk(&command(), "madlab".into());
        for line in commands.iter().flat_map(|(_, command)| examples(command)) {
            let matches = command().try_get_matches_from(arguments(&line));
            if let Err(error) = matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
                panic!("{line}\n{error}");
            }
        }
    }
}
