//! `madlab counters`.

use std::fmt::Write;

use madlab::Counter;
use madlab::stats::{CounterGrowth, CounterReadings};
use serde_json::{Map, Value, json};

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::warn_of_each;
use crate::values::number;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show counters as they are, without sending a MAD; of several ports, those that are not 0
    Show {
        /// The port, all the ports of a node, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]", default_value = "*:*")]
        port: String,
        #[command(flatten)]
        options: Options,
    },
    /// Give counters a value
    Set {
        /// The port, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]")]
        port: String,
        /// Such as SymbolErrorCounter=12; a wrong name lists them all
        #[arg(required = true, value_name = "COUNTER=VALUE", value_parser = |text: &str| assignment(text, number::<u64>))]
        values: Vec<(Counter, u64)>,
        #[command(flatten)]
        options: Options,
    },
    /// Let counters grow by themselves; a rate of 0 stops that
    Grow {
        /// The port, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]")]
        port: String,
        /// Such as PortXmitData=1e9
        #[arg(required = true, value_name = "COUNTER=PER_SECOND", value_parser = |text: &str| assignment(text, rate))]
        rates: Vec<(Counter, f64)>,
        #[command(flatten)]
        options: Options,
    },
}

fn rate(text: &str) -> Result<f64, String> {
    match text.trim_end_matches("/s").parse::<f64>() {
        Ok(rate) if rate >= 0.0 && rate.is_finite() => Ok(rate),
        Ok(rate) => Err(format!("a counter cannot grow by {rate} a second")),
        Err(_) => Err(format!("{text:?} is not a number")),
    }
}

fn assignment<T>(
    text: &str,
    value: impl Fn(&str) -> Result<T, String>,
) -> Result<(Counter, T), String> {
    let (name, given) = text.split_once('=').ok_or("expected COUNTER=VALUE")?;
    // ibsim's console puts the attribute's name first.
    let name = name.rsplit('.').next().unwrap_or(name).trim().replace(['-', '_'], "");
    let counter = Counter::named(&name).or_else(|| {
        Counter::ALL.iter().copied().find(|counter| counter.name().eq_ignore_ascii_case(&name))
    });
    let names = || Counter::ALL.iter().map(|counter| counter.name()).collect::<Vec<_>>().join(", ");
    Ok((
        counter.ok_or_else(|| format!("there is no such counter; there are {}", names()))?,
        value(given.trim())?,
    ))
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
            Self::Set { port, values, options } => {
                let lab = options.running_lab()?;
                for (counter, value) in values {
                    lab.set_counter(&port, counter, value)?;
                }
                Ok(())
            }
            Self::Grow { port, rates, options } => {
                let lab = options.running_lab()?;
                for &(counter, rate) in &rates {
                    lab.grow_counter(&port, counter, rate)?;
                }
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
