//! `madlab node`.

use std::fmt::Write;

use madlab::{Guid, Lid, NodeSummary};
use madlab_mad::wire::printable;
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::options::Options;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show a node's ports as they are, or every node's, without sending a MAD
    Show {
        /// The node [default: all]
        #[arg(value_name = "NODE[:PORT]")]
        node: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Switch a node off and on: its links bounce, and it loses its LID, tables and counts
    Reboot {
        /// The node
        node: String,
        #[command(flatten)]
        options: Options,
    },
    /// Change a LID or a GUID behind the subnet manager's back
    #[command(group(clap::ArgGroup::new("what").required(true).multiple(true)))]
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
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Show { node, options } => {
                let (lab, mut output) = (options.lab()?, options.output());
                for node in
                    node.map_or_else(|| lab.nodes(), |name| lab.node(&name).map(|node| vec![node]))?
                {
                    output.put(|| object(&node), || text(&node))?;
                }
                output.flush()
            }
            Self::Reboot { node, options } => {
                let lab = options.running_lab()?;
                lab.reboot(&node)?;
                Ok(lab.settle()?)
            }
            Self::Set { node, lid, lmc, guid, options } => {
                let lab = options.running_lab()?;
                lid.map_or(Ok(()), |lid| lab.set_lid(&node, lid, lmc))?;
                Ok(guid.map_or(Ok(()), |guid| lab.set_guid(&node, guid))?)
            }
        }
    }
}

fn object(node: &NodeSummary) -> Value {
    let ports = node.ports.iter().map(|port| {
        json!({
            "PortNum": port.number,
            "PortGUID": port.guid.to_string(),
            "LID": port.lid,
            "PortState": port.state,
            "PortPhysicalState": port.physical_state,
            "Rate": port.rate.map(|rate| rate.to_string()),
            "peer": port.peer,
        })
    });
    json!({ "NodeGUID": node.guid.to_string(), "NodeDescription": node.description, "NodeType": node.kind, "id": node.id, "Ports": ports.collect::<Vec<_>>() })
}

fn text(node: &NodeSummary) -> String {
    let mut text = format!("{} \"{}\" {}", node.kind, printable(&node.description), node.guid);
    for port in &node.ports {
        _ = write!(
            text,
            "\n  {:>3}  LID {:<5} {:<6} {:<8}",
            port.number, port.lid.0, port.state, port.physical_state
        );
        port.peer.iter().for_each(|peer| _ = write!(text, " {peer}"));
        port.rate.iter().for_each(|rate| _ = write!(text, "  {rate}"));
    }
    text
}
