//! One line of a scenario: its time, and its command.

use std::path::Path;
use std::time::Duration;

use clap::{Args, Command, CommandFactory, FromArgMatches, Parser};

use crate::commands::values::{duration, is_stdin};
use crate::commands::{
    AnswerChange, CableChange, CounterChange, FaultChange, LinkChange, NodeChange, TrafficChange,
};
use crate::{Lab, Result};

// A line does not say which lab, since the whole scenario plays on one.
#[derive(Clone, Debug, Args)]
pub(super) struct NoOptions {}

#[derive(Clone, Debug, Parser)]
#[command(no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
pub(super) enum Change {
    #[command(subcommand)]
    Link(LinkChange<NoOptions>),
    #[command(subcommand)]
    Node(NodeChange<NoOptions>),
    #[command(subcommand)]
    Fault(FaultChange<NoOptions>),
    #[command(subcommand)]
    Counters(CounterChange<NoOptions>),
    #[command(subcommand)]
    Cable(CableChange<NoOptions>),
    #[command(subcommand)]
    Answer(AnswerChange<NoOptions>),
    #[command(subcommand)]
    Traffic(TrafficChange<NoOptions>),
}

impl Change {
    pub fn apply(&self, lab: &Lab) -> Result<()> {
        match self {
            Self::Link(change) => change.apply(lab),
            Self::Node(change) => change.apply(lab),
            Self::Fault(change) => change.apply(lab).map(drop),
            Self::Counters(change) => change.apply(lab),
            Self::Cable(change) => change.apply(lab),
            Self::Answer(change) => change.apply(lab).map(drop),
            Self::Traffic(change) => change.apply(lab).map(drop),
        }
    }

    /// Applies it to the copy of a lab on which a scenario is checked.
    pub fn try_on(&self, copy: &Lab) -> Result<()> {
        match self {
            // The copy has no manager to give the node its LID back, by which a line may name it.
            Self::Node(NodeChange::Reboot { node, .. }) => copy.find_nodes(node).map(drop),
            change => change.apply(copy),
        }
    }
}

/// Reads the lines of one scenario.
pub(super) struct LineReader<'a> {
    grammar: Command,
    /// Where the files that lines name are looked for.
    folder: &'a Path,
}

impl<'a> LineReader<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { grammar: Change::command(), folder }
    }

    /// A line's time, its command's words and its command, unless it is empty or a comment.
    pub fn read(&mut self, line: &str) -> Result<Option<(Duration, Vec<String>, Change)>, String> {
        let mut words =
            shlex::split(line).ok_or("a quote is not closed, or the line ends in \\")?;
        if words.is_empty() {
            return Ok(None);
        }
        let time = words.remove(0);
        let time = duration(&time).map_err(|_| {
            format!("{time:?} is not a time; a line is TIME COMMAND, with a time such as 0s, 10m or 1h30m")
        })?;
        self.check_command_name(&words)?;
        let matches = self.grammar.try_get_matches_from_mut(&words);
        let mut change =
            matches.and_then(|matches| Change::from_arg_matches(&matches)).map_err(in_one_line)?;
        if let Change::Answer(AnswerChange::Add(add)) = &mut change
            && let Some(path) = &mut add.data
        {
            // It is read twice, for the check and for the play, which a pipe does not allow.
            let file = self.folder.join(&path);
            if is_stdin(path) || !file.is_file() {
                return Err(format!("{} is not a file", file.display()));
            }
            *path = file;
        }
        Ok(Some((time, words, change)))
    }

    /// Refuses a line whose first two words are no command, with a list of those that would be.
    fn check_command_name(&self, words: &[String]) -> Result<(), String> {
        if words.first().is_some_and(|word| word == "madlab") {
            return Err("a scenario has its commands without the word madlab".into());
        }
        let mut command = &self.grammar;
        for depth in 0..2 {
            let word = words.get(depth);
            command = word.and_then(|word| command.find_subcommand(word)).ok_or_else(|| {
                let names: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
                let found = word.map_or("nothing".into(), |word| format!("{word:?}"));
                let before = if depth == 0 { "the time" } else { &words[0] };
                format!("after {before} comes one of {}, and not {found}", names.join(", "))
            })?;
        }
        Ok(())
    }
}

/// What an error says before it goes on to tips and usage.
fn in_one_line(error: clap::Error) -> String {
    let text = error.render().to_string();
    let lines: Vec<_> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    lines.join(" ").trim_start_matches("error: ").into()
}
