//! `madlab node`.

use std::fmt::Write;

use madlab::attr::NodeType;
use madlab::commands::NodeChange;
use madlab::{Lab, NodeSummary};
use madlab_mad::wire::printable;
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::options::Options;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show a node's ports as they are, or every node's, without sending a MAD
    #[command(after_help = "Examples:
  madlab node show leaf001
  madlab node show 'spine*' --json")]
    Show {
        /// The node, a host, or a pattern with * and ? [default: all]
        #[arg(value_name = "NODE[:PORT]")]
        node: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    #[command(flatten)]
    Change(NodeChange<Options>),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Show { node, options } => {
                let (lab, mut output) = (options.lab()?, options.output());
                for node in node.map_or_else(|| lab.nodes(), |name| named(&lab, &name))? {
                    output.put(|| object(&node), || text(&node))?;
                }
                output.flush()
            }
            Self::Change(change) => {
                let lab = change.options().running_lab()?;
                change.apply(&lab)?;
                // The manager is not told of a new address, so there is no sweep to wait for.
                if !matches!(change, NodeChange::Set { description: None, .. }) {
                    lab.settle()?;
                }
                Ok(())
            }
        }
    }
}

/// The nodes that a name fits, or else the adapters of the host of that name.
fn named(lab: &Lab, name: &str) -> madlab::Result<Vec<NodeSummary>> {
    let nodes = lab.find_nodes(name);
    let Ok(host) = lab.host(name) else { return nodes };
    let adapters: Vec<_> = host.adapters.into_iter().map(|(_, adapter)| adapter).collect();
    // The name may still be the first word of just one adapter, if the others have been renamed.
    Ok(nodes
        .ok()
        .filter(|nodes| !nodes.iter().all(|node| adapters.contains(node)))
        .unwrap_or(adapters))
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
            "full_rate": port.full_rate.map(|rate| rate.to_string()),
            "degraded": port.is_degraded(),
        })
    });
    json!({
        "NodeGUID": node.guid.to_string(),
        "NodeDescription": node.description,
        "NodeType": node.kind,
        "id": node.id,
        "name": node.name(),
        "host": node.host.as_ref().map(|host| &host.name),
        "device": node.host.as_ref().map(|host| &host.device),
        "Ports": ports.collect::<Vec<_>>(),
    })
}

fn text(node: &NodeSummary) -> String {
    let mut text = format!("{} \"{}\" {}", node.kind, printable(node.name()), node.guid);
    if let Some(host) = node.host.as_ref().filter(|host| host.adapter_count > 1) {
        _ = write!(text, "  {} of {}", host.device, printable(&host.name));
    }
    for port in &node.ports {
        // A switch has one LID, which is that of its port 0.
        let has_lid = node.kind != NodeType::SWITCH || port.number == 0;
        let lid = if has_lid { format!("LID {}", port.lid) } else { String::new() };
        let (number, state, physical_state) = (port.number, port.state, port.physical_state);
        _ = write!(text, "\n  {number:>3}  {lid:<9} {state:<6} {physical_state:<8}");
        if let Some(peer) = &port.peer {
            _ = write!(text, " {peer}");
        }
        if let Some(rate) = port.rate {
            _ = write!(text, "  {rate}");
        }
        if let Some(full_rate) = port.full_rate.filter(|_| port.is_degraded()) {
            _ = write!(text, "  degraded from {full_rate}");
        }
    }
    text
}
