//! `madlab fault`.

use std::fmt::Write;
use std::time::Duration;

use madlab::{ActiveFault, Effect, Fault, FaultId, MgmtClass};
use serde_json::json;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::Output;
use crate::values::{self, duration};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Add a fault for each effect that is named
    Add(Box<Add>),
    /// List the faults, with how many MADs each has been applied to
    List(Options),
    /// Remove one fault, or all; the MADs that it has delayed arrive at once
    Clear {
        /// The fault's number [default: all]
        id: Option<u64>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("effect").required(true).multiple(true)))]
#[command(
    after_help = "A chance P runs from 0 to 1, or is a percentage; without one, the effect is certain."
)]
pub struct Add {
    /// All that crosses a port, or all that a node itself sends or gets; it may be a pattern
    /// with * and ? [default: everywhere]
    #[arg(long, value_name = "NODE[:PORT]")]
    at: Option<String>,
    /// Lose MADs
    #[arg(long, value_name = "P", value_parser = chance, num_args = 0..=1, default_missing_value = "1", group = "effect")]
    drop: Option<f64>,
    /// Deliver MADs this much later
    #[arg(long, value_name = "TIME", value_parser = duration, group = "effect")]
    delay: Option<Duration>,
    /// The chance of that delay
    #[arg(long, value_name = "P", value_parser = chance, default_value = "1", requires = "delay")]
    probability: f64,
    /// Deliver MADs twice
    #[arg(long, value_name = "P", value_parser = chance, num_args = 0..=1, default_missing_value = "1", group = "effect")]
    duplicate: Option<f64>,
    /// Hold MADs back for up to 2 ms, so that later ones pass them
    #[arg(long, value_name = "P", value_parser = chance, num_args = 0..=1, default_missing_value = "1", group = "effect")]
    reorder: Option<f64>,
    /// Flip one bit of a MAD
    #[arg(long, value_name = "P", value_parser = chance, num_args = 0..=1, default_missing_value = "1", group = "effect")]
    corrupt: Option<f64>,
    /// Have the SMA and PMA answer with the status Busy
    #[arg(long, value_name = "P", value_parser = chance, num_args = 0..=1, default_missing_value = "1", group = "effect")]
    busy: Option<f64>,
    /// Have a node send and answer nothing, with its links up; the same as --drop
    #[arg(long, group = "effect", requires = "at", conflicts_with = "drop")]
    silent: bool,
    /// Have a port leave MADs on its receive queue until the fault is cleared
    #[arg(long, group = "effect", requires = "at")]
    pause: bool,
    /// Only this class; 0x01 includes directed-route SMPs
    #[arg(long)]
    class: Option<MgmtClass>,
    /// Only this attribute, by name or number
    #[arg(long)]
    attr: Option<String>,
    /// Only the next N MADs that it applies to
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    options: Options,
}

fn chance(text: &str) -> Result<f64, String> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let chance = digits
        .parse::<f64>()
        .map(|part| part / whole)
        .ok()
        .filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or_else(|| "a chance runs from 0 to 1, or from 0% to 100%".into())
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Add(add) => add.run(),
            Self::List(options) => list(options.output(), &options.lab()?.faults()?),
            Self::Clear { id, options } => {
                let lab = options.running_lab()?;
                id.map_or_else(|| lab.clear_faults(), |id| lab.remove_fault(FaultId(id)))?;
                Ok(lab.settle()?)
            }
        }
    }
}

impl Add {
    fn run(self) -> Outcome {
        let lab = self.options.running_lab()?;
        let attribute =
            self.attr.as_ref().map(|name| values::attribute_id(lab.flavor(), name)).transpose()?;
        let effects = [
            (Effect::Drop, self.drop.or(self.silent.then_some(1.0))),
            (Effect::Delay(self.delay.unwrap_or_default()), self.delay.map(|_| self.probability)),
            (Effect::Duplicate, self.duplicate),
            (Effect::Reorder, self.reorder),
            (Effect::Corrupt, self.corrupt),
            (Effect::Busy, self.busy),
            (Effect::Pause, self.pause.then_some(1.0)),
        ];
        let faults = effects.into_iter().filter_map(|(effect, chance)| {
            let mut fault = Fault::new(effect).probability(chance?);
            (fault.at, fault.count) = (self.at.clone(), self.count);
            fault.class = self.class.or(attribute.and_then(|(_, class)| class));
            fault.attribute = attribute.map(|(id, _)| id);
            Some(fault)
        });
        let added = lab.add_faults(faults)?;
        let mut faults = lab.faults()?;
        faults.retain(|active| added.contains(&active.id));
        list(self.options.output(), &faults)
    }
}

fn list(mut output: Output, faults: &[ActiveFault]) -> Outcome {
    for ActiveFault { id, fault, hits, .. } in faults {
        let delay = if let Effect::Delay(delay) = fault.effect { Some(delay) } else { None };
        let object = || {
            json!({
                "id": id, "effect": fault.effect.to_string(), "delay": delay.map(|delay| delay.as_secs_f64()),
                "probability": fault.probability, "at": fault.at, "MgmtClass": fault.class,
                "AttributeID": fault.attribute, "count": fault.count, "hits": hits,
            })
        };
        output.put(object, || {
            let mut text = format!("{}: {}", id.0, fault.effect);
            delay.iter().for_each(|delay| _ = write!(text, " by {delay:?}"));
            let place = fault.at.as_deref().map_or("everywhere".into(), |name| {
                format!("at {}", madlab_mad::wire::printable(name))
            });
            _ = write!(text, " {place}, chance {}", fault.probability);
            fault.class.iter().for_each(|class| _ = write!(text, ", class {class}"));
            fault.attribute.iter().for_each(|id| _ = write!(text, ", attribute {id:#06x}"));
            fault.count.iter().for_each(|count| _ = write!(text, ", {count} to go"));
            format!("{text}; {hits} so far")
        })?;
    }
    output.flush()
}
