//! `madlab play`.

use std::path::PathBuf;

use madlab::{Scenario, Step};
use madlab_mad::wire::printable;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::{Output, warn};
use crate::values::is_stdin;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "A line is TIME COMMAND, such as `10m link down leaf002:6`. Times count from the start. The commands
are those of link, node, fault, counters, cable, answer and traffic that change a lab.

Examples:
  madlab play night.txt --speed 600
  madlab play night.txt --check -t cluster.topo"
)]
pub struct Args {
    /// The scenario; - is standard input
    file: PathBuf,
    /// Wait this many times less between lines; rates and flaps stay as they are written
    #[arg(long, value_name = "N", default_value = "1", allow_hyphen_values = true)]
    speed: f64,
    /// Only check the scenario against the lab
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let scenario = self.read()?.speed(self.speed).map_err(Failure::usage)?;
        if scenario.steps().is_empty() {
            warn("this scenario has no commands");
        }
        if self.check {
            return Ok(scenario.check(&self.options.lab()?)?);
        }
        let (lab, mut output) = (self.options.running_lab()?, self.options.output());
        // The scenario plays to its end even if nobody reads what it prints.
        let mut printed = None;
        let played = scenario.play_with(&lab, |step| {
            printed = Some(printed.take().unwrap_or(Ok(())).and_then(|()| show(&mut output, step)));
        });
        match (played, printed) {
            // Status 2 would say that nothing has run.
            (Err(error), Some(_)) => Err(Failure::failed(error)),
            (Err(error), None) => Err(error.into()),
            (Ok(()), printed) => printed.unwrap_or(Ok(())),
        }
    }

    fn read(&self) -> Outcome<Scenario> {
        if !is_stdin(&self.file) {
            return Scenario::from_file(&self.file).map_err(Failure::usage);
        }
        if self.options.reads_stdin() {
            return Err(Failure::usage(
                "the scenario and the topology cannot both be standard input",
            ));
        }
        Scenario::from_reader("standard input", std::io::stdin().lock()).map_err(Failure::usage)
    }
}

fn show(output: &mut Output, step: &Step) -> Outcome {
    let Step { line, time, command, .. } = step;
    output.put(
        || json!({ "line": line, "time": time.as_secs_f64(), "command": command }),
        || {
            let time = humantime::format_duration(*time).to_string().replace(' ', "");
            format!("{time:<8} {}", printable(command))
        },
    )?;
    output.flush()
}
