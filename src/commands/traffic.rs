//! `traffic add` and `traffic clear`.

use clap::{Arg, ArgGroup, Args, Subcommand};

use crate::engine::control::input;
use crate::traffic::{AddedTraffic, BitRate, Flows, Pattern, TrafficId};
use crate::{Lab, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum TrafficChange<O: Args> {
    /// Start flows between hosts
    Add(Box<Add<O>>),
    /// End the flows that were added together, or all; counters keep what they have moved
    #[command(after_help = "Examples:\n  madlab traffic clear")]
    Clear {
        /// The number that `traffic add` and `traffic list` show for them [default: all]
        id: Option<u64>,
        #[command(flatten)]
        options: O,
    },
}

#[derive(Clone, Debug, Args)]
#[command(
    mut_args(rename_cable_rate),
    group(ArgGroup::new("senders").required(true)),
    after_help = "Examples:\n  madlab traffic add --from node0001 --to node0032 --rate 40Gb/s\n  madlab traffic add --pattern all-to-all --among 'node00*' --rate 1Gb/s"
)]
pub struct Add<O: Args> {
    /// The source, or a pattern with * and ?
    #[arg(long, value_name = "NODE[:PORT]", requires = "to", group = "senders")]
    from: Option<String>,
    /// The destination, or a pattern; also that of an incast [default: its first host]
    #[arg(long, value_name = "NODE[:PORT]")]
    to: Option<String>,
    /// Who sends to whom: all-to-all, ring, incast or random
    #[arg(long, group = "senders")]
    pattern: Option<Pattern>,
    /// The hosts of that pattern
    #[arg(long, value_name = "NODES", default_value = "*", conflicts_with = "from")]
    among: String,
    /// What each flow asks for, such as 40Gb/s
    #[arg(long, allow_hyphen_values = true)]
    pub rate: BitRate,
    /// Their service level: up to 15, or on Omni-Path 31
    #[arg(long, default_value = "0", value_parser = clap::value_parser!(u8).range(..32))]
    sl: u8,
    #[command(flatten)]
    options: O,
}

/// A new lab's `--rate` makes way for that of the flows.
fn rename_cable_rate(option: Arg) -> Arg {
    if option.get_id() == "cable_rate" { option.long("link-rate") } else { option }
}

impl<O: Args> TrafficChange<O> {
    pub fn options(&self) -> &O {
        match self {
            Self::Add(add) => &add.options,
            Self::Clear { options, .. } => options,
        }
    }

    /// Gives the flows that it has added.
    pub fn apply(&self, lab: &Lab) -> Result<Option<AddedTraffic>> {
        match self {
            Self::Add(add) => return lab.add_traffic(add.flows()?).map(Some),
            Self::Clear { id: Some(id), .. } => lab.remove_traffic(TrafficId(*id))?,
            Self::Clear { id: None, .. } => lab.clear_traffic()?,
        }
        Ok(None)
    }
}

impl<O: Args> Add<O> {
    fn flows(&self) -> Result<Flows> {
        let flows = match (self.pattern, &self.from, &self.to) {
            (None, Some(from), Some(to)) => Flows::between(from, to, self.rate),
            (Some(Pattern::Incast), _, Some(to)) => Flows::between(&self.among, to, self.rate),
            (Some(pattern), _, None) => Flows::pattern(pattern, &self.among, self.rate),
            _ => return Err(input("--to goes with --from, or with --pattern incast")),
        };
        Ok(flows.sl(self.sl))
    }
}
