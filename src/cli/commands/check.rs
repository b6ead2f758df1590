//! `madlab check`.

use std::path::PathBuf;
use std::time::Duration;

use madlab::check::{Check, Finding, Report};
use madlab::{Lab, Port};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome, despite_closed_pipe};
use crate::options::{Options, read_topology};
use crate::output::{Progress, counted, warn};
use crate::values::{is_stdin, number, timeout};

/// How many findings of one kind are shown as text. One fault can give thousands.
const SHOWN: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab check -t iblinkinfo.txt --node-name-map names
  madlab check --device mlx5_0 --against plan.topo")]
pub struct Args {
    /// Show every finding, and not only 20 of each kind, as --json always does
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    options: Options,
}

// The options that `map` has too.
#[derive(Debug, clap::Args)]
pub struct Checks {
    /// Also compare the cabling with this topology file, or standard input for -
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// The least value of an error counter that is a finding
    #[arg(long, value_name = "N", default_value = "1", value_parser = number::<u64>)]
    error_threshold: u64,
    /// How long each attempt waits
    #[arg(long, default_value = "1s", value_parser = timeout)]
    timeout: Duration,
    /// How many attempts follow the first
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    /// How many MADs are in flight
    #[arg(long, value_name = "N", default_value_t = 16)]
    window: usize,
    /// The M_Key of the SMPs
    #[arg(long, default_value = "0", value_parser = number::<u64>)]
    m_key: u64,
}

impl Checks {
    /// The check, with the port to run it on and the lab of that, whose node names it takes.
    pub fn open(&self, options: &Options) -> Outcome<(Check, Port, Option<Lab>)> {
        let mut check = Check::default()
            .timeout(self.timeout)
            .retries(self.retries)
            .window(self.window)
            .m_key(self.m_key)
            .error_threshold(self.error_threshold);
        if let Some(path) = &self.against {
            if is_stdin(path) && options.reads_stdin() {
                return Err(Failure::usage(
                    "--against and --topology cannot both be standard input",
                ));
            }
            let plan = read_topology(path)?;
            plan.warnings().iter().for_each(warn);
            check = check.against(plan);
        }
        options.warn_of_default_lab();
        let (port, lab) = options.port()?;
        if let Some(names) = options.node_names()? {
            check = check.node_names(names.clone());
        }
        Ok((check, port, lab))
    }
}

impl Args {
    pub fn run(self) -> Outcome {
        let (check, port, _lab) = self.checks.open(&self.options)?;
        let mut progress = Progress::new();
        let report = check.run_with(&port, move |activity| progress.show(activity))?;
        if report.unreachable_end_ports > 0 {
            let ports = counted(report.unreachable_end_ports, "end port");
            warn(format_args!("no counters were read from {ports}, for want of a route by LID"));
        }
        despite_closed_pipe(self.show(&report))?;
        if report.findings.is_empty() { Ok(()) } else { Err(Failure::silent(1)) }
    }

    fn show(&self, report: &Report) -> Outcome {
        let mut output = self.options.output();
        let most = if self.all || output.json { usize::MAX } else { SHOWN };
        for same in report.findings.chunk_by(|one, other| one.kind() == other.kind()) {
            let kind = same[0].kind();
            for finding in same.iter().take(most) {
                output.put(|| object(finding), || format!("{kind}: {finding}"))?;
            }
            if same.len() > most {
                output.heading(format_args!(
                    "{kind}: {} more; --all shows them",
                    same.len() - most
                ))?;
            }
        }
        let count = match report.findings.len() {
            0 => "no findings".into(),
            count => counted(count, "finding"),
        };
        let nodes = counted(report.subnet.nodes.len(), "node");
        let links = counted(report.subnet.links().count(), "link");
        output.heading(format_args!("{nodes}, {links}: {count}"))?;
        output.flush()
    }
}

fn object(finding: &Finding) -> Value {
    let mut object = json!(finding);
    object["message"] = finding.to_string().into();
    object
}
