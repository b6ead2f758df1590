//! `cable set`.

use clap::{Args, Subcommand};

use crate::{Lab, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum CableChange<O: Args> {
    /// Change the memory of cables, as both their ends read it
    #[command(after_help = "Examples:
  madlab cable set leaf001:5 VendorSN=XYZ12345
  madlab cable set 'spine*' Temperature=71.5 'RxPower[2]=-20dBm'")]
    Set {
        /// One end of the cable, all the cables of a node, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]")]
        port: String,
        /// Such as VendorSN=XYZ12345; a wrong name lists them all
        #[arg(required = true, value_name = "FIELD=VALUE")]
        fields: Vec<String>,
        #[command(flatten)]
        options: O,
    },
}

impl<O: Args> CableChange<O> {
    pub fn options(&self) -> &O {
        let Self::Set { options, .. } = self;
        options
    }

    pub fn apply(&self, lab: &Lab) -> Result<()> {
        let Self::Set { port, fields, .. } = self;
        lab.set_cable(port, fields)
    }
}
