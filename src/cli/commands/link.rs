//! `madlab link`.

use madlab::{Lab, PortSummary, Rate};

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::warn;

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
    /// One end of the cable
    #[arg(value_name = "NODE[:PORT]")]
    port: String,
    #[command(flatten)]
    options: Options,
}

impl Cable {
    /// A script's next command finds the subnet routed again, if the built-in manager has it.
    /// Gives the named ports that have a cable, as they are then.
    fn change(
        &self,
        change: impl FnOnce(&Lab, &str) -> madlab::Result<()>,
    ) -> Outcome<Vec<PortSummary>> {
        let lab = self.options.running_lab()?;
        change(&lab, &self.port)?;
        lab.settle()?;
        Ok(lab.node(&self.port)?.ports.into_iter().filter(|port| port.peer.is_some()).collect())
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        let (ports, wanted) = match self {
            Self::Down(cable) => return cable.change(Lab::link_down).map(drop),
            Self::Up(cable) => (cable.change(Lab::link_up)?, None),
            Self::Add { cable, other } => {
                (cable.change(|lab, port| lab.link_add(port, &other))?, None)
            }
            Self::Degrade { cable, rate } => {
                (cable.change(|lab, port| lab.link_degrade(port, Some(rate)))?, Some(rate))
            }
            Self::Restore(cable) => (cable.change(|lab, port| lab.link_degrade(port, None))?, None),
        };
        for PortSummary { number, rate, .. } in ports {
            match (rate, wanted) {
                (None, _) => warn(format_args!(
                    "the link of port {number} is down: its cable is pulled, an end is disabled, or the ends share no rate"
                )),
                (Some(rate), Some(wanted)) if rate != wanted => warn(format_args!(
                    "the link of port {number} runs at {rate}, the best that both ends have within {wanted}"
                )),
                _ => {}
            }
        }
        Ok(())
    }
}
