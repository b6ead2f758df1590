//! `madlab link`.

use madlab::{Lab, Rate};

use crate::failure::Outcome;
use crate::options::Options;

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
    fn change(&self, change: impl FnOnce(&Lab, &str) -> madlab::Result<()>) -> Outcome {
        let lab = self.options.running_lab()?;
        change(&lab, &self.port)?;
        Ok(lab.settle()?)
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Down(cable) => cable.change(Lab::link_down),
            Self::Up(cable) => cable.change(Lab::link_up),
            Self::Add { cable, other } => cable.change(|lab, port| lab.link_add(port, &other)),
            Self::Degrade { cable, rate } => {
                cable.change(|lab, port| lab.link_degrade(port, Some(rate)))
            }
            Self::Restore(cable) => cable.change(|lab, port| lab.link_degrade(port, None)),
        }
    }
}
