//! `madlab fault`.

use std::fmt::Write;

use madlab::commands::FaultChange;
use madlab::{ActiveFault, Effect};
use serde_json::json;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::Output;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Change(FaultChange<Options>),
    /// List the faults, with how many MADs each has been applied to
    #[command(after_help = "Examples:
  madlab fault list")]
    List(Options),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::List(options) => list(options.output(), &options.lab()?.faults()?),
            Self::Change(change) => {
                let lab = change.options().running_lab()?;
                let added = change.apply(&lab)?;
                if let FaultChange::Clear { .. } = change {
                    return Ok(lab.settle()?);
                }
                let mut faults = lab.faults()?;
                faults.retain(|active| added.contains(&active.id));
                list(change.options().output(), &faults)
            }
        }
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
