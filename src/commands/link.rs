//! `link`.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::values::duration;
use crate::{Lab, Rate, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum LinkChange<O: Args> {
    /// Pull the cable of a port, or every cable of a node
    #[command(after_help = "Examples:\n  madlab link down leaf001:5")]
    Down(Cable<O>),
    /// Plug it in again
    #[command(after_help = "Examples:\n  madlab link up leaf001:5")]
    Up(Cable<O>),
    /// Cable two ports together that have no cable, or a pulled one
    #[command(after_help = "Examples:\n  madlab link add leaf001:5 leaf002:6")]
    Add {
        #[command(flatten)]
        cable: Cable<O>,
        /// The other end
        #[arg(value_name = "NODE:PORT")]
        other: String,
    },
    /// Have a link retrain to no more than a rate
    #[command(after_help = "Examples:\n  madlab link degrade node0003 1xDDR")]
    Degrade {
        #[command(flatten)]
        cable: Cable<O>,
        /// Such as 1xSDR
        rate: Rate,
    },
    /// Have a cable flip bits, so that its ends count errors and it loses MADs
    #[command(after_help = "Examples:\n  madlab link damage leaf002:6 --ber 1e-9")]
    Damage {
        #[command(flatten)]
        cable: Cable<O>,
        /// The share of its bits, such as 1e-9; 0 mends it, and from 1e-2 on the link stays down
        #[arg(long, value_name = "RATE", value_parser = bit_error_rate, allow_hyphen_values = true)]
        ber: f64,
    },
    /// Have a link go down and come back, from now until it is restored
    #[command(after_help = "Examples:\n  madlab link flap leaf002:6 --every 30s --for 2s")]
    Flap {
        #[command(flatten)]
        cable: Cable<O>,
        /// How often it goes down
        #[arg(long, value_name = "TIME", value_parser = duration)]
        every: Duration,
        /// How long it is down each time
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        down_for: Duration,
    },
    /// End a link's damage and flapping, and have it retrain to its full rate
    #[command(after_help = "Examples:\n  madlab link restore leaf002:6")]
    Restore(Cable<O>),
}

#[derive(Clone, Debug, Args)]
pub struct Cable<O: Args> {
    /// One end of the cable; a pattern with * and ? names several
    #[arg(value_name = "NODE[:PORT]")]
    pub port: String,
    #[command(flatten)]
    pub options: O,
}

fn bit_error_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
    rate.ok_or("a bit error rate runs from 0 to 1, such as 1e-9")
}

impl<O: Args> LinkChange<O> {
    pub fn cable(&self) -> &Cable<O> {
        match self {
            Self::Down(cable)
            | Self::Up(cable)
            | Self::Add { cable, .. }
            | Self::Degrade { cable, .. }
            | Self::Damage { cable, .. }
            | Self::Flap { cable, .. }
            | Self::Restore(cable) => cable,
        }
    }

    pub fn apply(&self, lab: &Lab) -> Result<()> {
        let port = &self.cable().port;
        match self {
            Self::Down(_) => lab.link_down(port),
            Self::Up(_) => lab.link_up(port),
            Self::Add { other, .. } => lab.link_add(port, other),
            Self::Degrade { rate, .. } => lab.link_degrade(port, Some(*rate)),
            Self::Damage { ber, .. } => lab.link_damage(port, *ber),
            Self::Flap { every, down_for, .. } => lab.link_flap(port, *every, *down_for),
            Self::Restore(_) => lab.link_restore(port),
        }
    }
}
