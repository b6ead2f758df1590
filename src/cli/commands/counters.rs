//! `madlab counters`.

use std::fmt::Write;

use madlab::Counter;
use madlab::commands::CounterChange;
use madlab::stats::{CounterGrowth, CounterReadings};
use serde_json::{Map, Value, json};

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::warn_of_each;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show counters as they are, without sending a MAD; of several ports, those that are not 0
    #[command(after_help = "Examples:
  madlab counters show leaf001:3
  madlab counters show 'spine*'")]
    Show {
        /// The port, all the ports of a node, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]", default_value = "*:*")]
        port: String,
        #[command(flatten)]
        options: Options,
    },
    #[command(flatten)]
    Change(CounterChange<Options>),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Show { port, options } => {
                let (ports, mut output) = (options.lab()?.counters(&port)?, options.output());
                for port in &ports {
                    output.put(|| object(port), || text(port, ports.len() == 1))?;
                }
                output.flush()
            }
            Self::Change(change) => {
                let lab = change.options().running_lab()?;
                change.apply(&lab)?;
                let CounterChange::Grow { port, rates, .. } = change else { return Ok(()) };
                warn_of_each(lab.counters(&port)?.iter().flat_map(|port| {
                    let given = rates.iter().filter_map(|&(counter, _)| port.growth(counter));
                    given.filter_map(|growth| excess(&port.port, growth))
                }));
                Ok(())
            }
        }
    }
}

/// The warning for a counter that grows faster than hardware could have it.
fn excess(port: &str, growth: &CounterGrowth) -> Option<String> {
    let CounterGrowth { counter, per_second, link_limit, .. } = *growth;
    let limit = link_limit.filter(|&limit| per_second > limit)?;
    let bound = if limit > 0.0 { format!("allows {limit:.3e}") } else { "is down".into() };
    let name = counter.name();
    Some(format!(
        "{name} of {port} grows by {per_second:e} a second, faster than its link, which {bound}"
    ))
}

fn object(port: &CounterReadings) -> Value {
    let mut object = Map::from_iter([("port".into(), json!(port.port))]);
    let mut growth = Map::new();
    for &counter in Counter::ALL {
        object.insert(counter.name().into(), port.get(counter).into());
        growth.extend(port.growth(counter).map(|it| (counter.name().into(), it.per_second.into())));
    }
    object.insert("growth".into(), growth.into());
    object.into()
}

fn text(port: &CounterReadings, with_zeros: bool) -> String {
    let mut text = format!("# {}", port.port);
    for &counter in Counter::ALL {
        let (value, growth) = (port.get(counter), port.growth(counter));
        if with_zeros || value != 0 || growth.is_some() {
            _ = write!(text, "\n{:<32}{value}", format!("{}:", counter.name()));
        }
        if let Some(growth) = growth {
            _ = write!(text, " (+{}/s)", growth.per_second);
        }
    }
    text
}
