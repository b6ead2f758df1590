//! `madlab counters`.

use madlab::Counter;

use crate::failure::Outcome;
use crate::options::Options;
use crate::values::number;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Give counters a value
    Set {
        /// The port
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
        /// The port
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
    text.trim_end_matches("/s").parse().map_err(|_| format!("{text:?} is not a number"))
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
            Self::Set { port, values, options } => {
                let lab = options.running_lab()?;
                Ok(values
                    .into_iter()
                    .try_for_each(|(counter, value)| lab.set_counter(&port, counter, value))?)
            }
            Self::Grow { port, rates, options } => {
                let lab = options.running_lab()?;
                Ok(rates
                    .into_iter()
                    .try_for_each(|(counter, rate)| lab.grow_counter(&port, counter, rate))?)
            }
        }
    }
}
