//! `madlab link`.

use madlab::{Lab, NodeSummary, PortSummary, Rate};
use madlab_mad::wire::printable;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::warn_of_each;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Pull the cable of a port, or every cable of a node
    Down(Cable),
    /// Plug it in again
    Up(Cable),
    /// Cable two ports together that have no cable, or a pulled one
    Add {
        #[command(flatten)]
        cable: Cable,
        /// The other end
        #[arg(value_name = "NODE:PORT")]
        other: String,
    },
    /// Have a link retrain to no more than a rate
    Degrade {
        #[command(flatten)]
        cable: Cable,
        /// Such as 1xSDR
        rate: Rate,
    },
    /// Have a degraded link retrain to its full rate
    Restore(Cable),
}

#[derive(Debug, clap::Args)]
pub struct Cable {
    /// One end of the cable; a pattern with * and ? names several
    #[arg(value_name = "NODE[:PORT]")]
    port: String,
    #[command(flatten)]
    options: Options,
}

impl Cable {
    /// Makes the change, and waits until the built-in manager has routed the subnet again.
    fn change(&self, change: impl FnOnce(&Lab, &str) -> madlab::Result<()>) -> Outcome<Lab> {
        let lab = self.options.running_lab()?;
        change(&lab, &self.port)?;
        lab.settle()?;
        Ok(lab)
    }

    /// The same, with a warning for each link that is then down, or not at the `wanted` rate.
    fn bring_up(
        &self,
        wanted: Option<Rate>,
        change: impl FnOnce(&Lab, &str) -> madlab::Result<()>,
    ) -> Outcome {
        let nodes = self.change(change)?.find_nodes(&self.port)?;
        warn_of_each(nodes.iter().flat_map(|node| {
            let cabled = node.ports.iter().filter(|port| port.peer.is_some());
            cabled.filter_map(move |port| shortfall(node, port, wanted))
        }));
        Ok(())
    }
}

fn shortfall(node: &NodeSummary, port: &PortSummary, wanted: Option<Rate>) -> Option<String> {
    let what = match (port.rate, wanted) {
        (None, _) => {
            "is down: its cable is pulled, an end is disabled, or the ends share no rate".into()
        }
        (Some(rate), Some(wanted)) if rate != wanted => {
            format!("runs at {rate}, the best that both ends have within {wanted}")
        }
        (Some(_), _) => return None,
    };
    Some(format!("{}: the link of port {} {what}", printable(node.name()), port.number))
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Down(cable) => cable.change(Lab::link_down).map(drop),
            Self::Up(cable) => cable.bring_up(None, Lab::link_up),
            Self::Add { cable, other } => {
                cable.bring_up(None, |lab, port| lab.link_add(port, &other))
            }
            Self::Degrade { cable, rate } => {
                cable.bring_up(Some(rate), |lab, port| lab.link_degrade(port, Some(rate)))
            }
            Self::Restore(cable) => cable.bring_up(None, |lab, port| lab.link_degrade(port, None)),
        }
    }
}
