//! `madlab completions` and `madlab man`, which are made from the argument definitions.

use std::io::Write;
use std::path::PathBuf;

use crate::failure::Outcome;
use crate::{help, values};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab completions bash > ~/.local/share/bash-completion/completions/madlab")]
pub struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab man | man -l -
  madlab man --output ~/.local/share/man/man1")]
pub struct Man {
    /// Write a page for each command into this directory, and not the main one to standard output
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> Outcome {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        let mut command = help::without_hidden(&help::command());
        clap_complete::generate(self.shell, &mut command, "madlab", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}

impl Man {
    pub fn run(self) -> Outcome {
        let Some(folder) = self.output else {
            return Ok(clap_mangen::Man::new(help::command()).render(&mut std::io::stdout())?);
        };
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(help::command(), &folder))
            .map_err(|error| values::write_error(&folder, &error))
    }
}
