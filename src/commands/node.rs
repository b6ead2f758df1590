//! `node reboot` and `node set`.

use clap::{Args, Subcommand};

use crate::{Description, Guid, Lab, Lid, Result};

#[derive(Clone, Debug, Subcommand)]
pub enum NodeChange<O: Args> {
    /// Switch a node off and on: its links bounce, and it loses its LID, tables and counts
    #[command(after_help = "Examples:
  madlab node reboot spine001")]
    Reboot {
        /// The node, or a pattern with * and ?
        node: String,
        #[command(flatten)]
        options: O,
    },
    /// Change a description, or behind the subnet manager's back a LID or a GUID
    #[command(group(clap::ArgGroup::new("what").required(true).multiple(true)))]
    #[command(after_help = "Examples:
  madlab node set leaf002 --description row2-top
  madlab node set node0003 --lid 80 --lmc 2")]
    Set {
        /// The node, or one port of a host
        #[arg(value_name = "NODE[:PORT]")]
        node: String,
        /// Its base LID
        #[arg(long, group = "what")]
        lid: Option<Lid>,
        /// Its LID mask count
        #[arg(long, default_value_t = 0, requires = "lid")]
        lmc: u8,
        /// Its GUID
        #[arg(long, group = "what")]
        guid: Option<Guid>,
        /// Its description, which names it from then on; trap 144 tells the subnet manager
        #[arg(long, value_name = "TEXT", group = "what", value_parser = description)]
        description: Option<String>,
        #[command(flatten)]
        options: O,
    },
}

/// The lab checks this too, but by then the addresses would have changed.
fn description(text: &str) -> Result<String, String> {
    if text.len() > Description::BYTES {
        return Err(format!("a description has up to {} bytes", Description::BYTES));
    }
    Ok(text.into())
}

impl<O: Args> NodeChange<O> {
    pub fn options(&self) -> &O {
        match self {
            Self::Reboot { options, .. } | Self::Set { options, .. } => options,
        }
    }

    pub fn apply(&self, lab: &Lab) -> Result<()> {
        match self {
            Self::Reboot { node, .. } => lab.reboot(node),
            Self::Set { node, lid, lmc, guid, description, .. } => {
                // The name may be the LID or the GUID that the node is about to lose.
                let id = lab.node(node)?.id;
                lab.set_addresses(node, lid.map(|lid| (lid, *lmc)), *guid)?;
                description.as_ref().map_or(Ok(()), |text| lab.set_description(&id, text))
            }
        }
    }
}
