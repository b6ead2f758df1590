//! `counters set` and `counters grow`.

use clap::{Args, Subcommand};

use super::values::number;
use crate::{Counter, Lab, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum CounterChange<O: Args> {
    /// Give counters a value
    #[command(after_help = "Examples:
  madlab counters set leaf001:3 SymbolErrorCounter=12 PortRcvErrors=70000")]
    Set {
        /// The port, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]")]
        port: String,
        /// Such as SymbolErrorCounter=12; a wrong name lists them all
        #[arg(required = true, value_name = "COUNTER=VALUE", value_parser = |text: &str| assignment(text, number::<u64>))]
        values: Vec<(Counter, u64)>,
        #[command(flatten)]
        options: O,
    },
    /// Let counters grow by themselves; a rate of 0 stops that
    #[command(after_help = "Examples:
  madlab counters grow node0002 PortXmitData=1e9")]
    Grow {
        /// The port, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]")]
        port: String,
        /// Such as PortXmitData=1e9
        #[arg(required = true, value_name = "COUNTER=PER_SECOND", value_parser = |text: &str| assignment(text, rate))]
        rates: Vec<(Counter, f64)>,
        #[command(flatten)]
        options: O,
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

impl<O: Args> CounterChange<O> {
    pub fn options(&self) -> &O {
        match self {
            Self::Set { options, .. } | Self::Grow { options, .. } => options,
        }
    }

    pub fn apply(&self, lab: &Lab) -> Result<()> {
        match self {
            Self::Set { port, values, .. } => values
                .iter()
                .try_for_each(|&(counter, value)| lab.set_counter(port, counter, value)),
            Self::Grow { port, rates, .. } => {
                rates.iter().try_for_each(|&(counter, rate)| lab.grow_counter(port, counter, rate))
            }
        }
    }
}
