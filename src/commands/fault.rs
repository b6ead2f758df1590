//! `fault add` and `fault clear`.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::values::{self, duration};
use crate::{Effect, Fault, FaultId, Lab, MgmtClass, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum FaultChange<O: Args> {
    /// Add a fault for each effect that is named
    Add(Box<Add<O>>),
    /// Remove one fault, or all; the MADs that it has delayed arrive at once
    #[command(after_help = "Examples:
  madlab fault clear
  madlab fault clear 2")]
    Clear {
        /// The fault's number [default: all]
        id: Option<u64>,
        #[command(flatten)]
        options: O,
    },
}

#[derive(Clone, Debug, Args)]
#[command(group(clap::ArgGroup::new("effect").required(true).multiple(true)))]
#[command(
    after_help = "A chance P runs from 0 to 1, or is a percentage; without one, the effect is certain.

Examples:
  madlab fault add --at node0001:1 --drop 5%
  madlab fault add --delay 20ms --class perf
  madlab fault add --at leaf002 --attr node-desc --drop --count 3"
)]
pub struct Add<O: Args> {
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
    options: O,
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

impl<O: Args> FaultChange<O> {
    pub fn options(&self) -> &O {
        match self {
            Self::Add(add) => &add.options,
            Self::Clear { options, .. } => options,
        }
    }

    /// Gives the faults that it has added.
    pub fn apply(&self, lab: &Lab) -> Result<Vec<FaultId>> {
        match self {
            Self::Add(add) => return add.apply(lab),
            Self::Clear { id: Some(id), .. } => lab.remove_fault(FaultId(*id))?,
            Self::Clear { id: None, .. } => lab.clear_faults()?,
        }
        Ok(Vec::new())
    }
}

impl<O: Args> Add<O> {
    fn apply(&self, lab: &Lab) -> Result<Vec<FaultId>> {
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
        lab.add_faults(faults)
    }
}
