//! `madlab discover`.

use std::time::Duration;

use clap::ValueEnum;
use madlab::discovery::{Discovery, Node, Subnet};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome, despite_closed_pipe};
use crate::options::Options;
use crate::output::{Output, Progress, warn};
use crate::values::{number, timeout};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// As ibnetdiscover writes it, which is also a topology file
    Ibnetdiscover,
    /// One object for each node
    Json,
    /// A graph for Graphviz
    Dot,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab discover --generate fat-tree:36,2 > cluster.topo
  madlab discover --device mlx5_0 --format json")]
pub struct Args {
    /// The form of the result [default: ibnetdiscover]
    #[arg(long)]
    format: Option<Format>,
    /// How long each attempt waits
    #[arg(long, default_value = "1s", value_parser = timeout)]
    timeout: Duration,
    /// How many attempts follow the first
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    /// How many SMPs are in flight
    #[arg(long, value_name = "N", default_value_t = 16)]
    window: usize,
    /// The M_Key of the SMPs
    #[arg(long, default_value = "0", value_parser = number::<u64>)]
    m_key: u64,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let default = if self.options.json { Format::Json } else { Format::Ibnetdiscover };
        let format = self.format.unwrap_or(default);
        if self.options.json && format != Format::Json {
            return Err(Failure::usage("--json and --format ask for different forms"));
        }
        let (port, _lab) = self.options.port()?;
        let discovery = Discovery::default()
            .timeout(self.timeout)
            .retries(self.retries)
            .window(self.window)
            .m_key(self.m_key);
        let mut progress = Progress::new();
        let mut subnet = discovery.run_with(&port, move |found| {
            progress.show(format_args!("discovering: {found} nodes"))
        })?;
        self.options.name_nodes(&mut subnet)?;
        despite_closed_pipe(show(&subnet, format))?;
        subnet.problems.iter().for_each(warn);
        match subnet.problems.len() {
            0 => Ok(()),
            failed => Err(Failure::failed(format!(
                "the result is incomplete: {failed} of the requests failed"
            ))),
        }
    }
}

fn show(subnet: &Subnet, format: Format) -> Outcome {
    let mut output = Output::new(true);
    match format {
        Format::Ibnetdiscover => subnet.write_ibnetdiscover(&mut output.out)?,
        Format::Dot => subnet.write_dot(&mut output.out)?,
        Format::Json => {
            subnet.nodes.iter().try_for_each(|node| output.put(|| object(subnet, node), || ""))?
        }
    }
    output.flush()
}

fn object(subnet: &Subnet, node: &Node) -> Value {
    let known = node
        .ports
        .iter()
        .enumerate()
        .filter(|(_, port)| port.guid.is_some() || port.peer.is_some());
    let ports = known.map(|(number, port)| {
        json!({
            "PortNum": number,
            "PortGUID": port.guid.map(|guid| guid.to_string()),
            "LID": port.guid.map(|_| port.lid()),
            "LMC": port.guid.map(|_| port.lmc()),
            "PortState": port.state(),
            "Rate": port.rate.map(|rate| rate.to_string()),
            "NeighborNodeGUID": port.peer.map(|(peer, _)| subnet.nodes[peer].guid.to_string()),
            "NeighborPortNum": port.peer.map(|(_, number)| number),
        })
    });
    json!({
        "NodeGUID": node.guid.to_string(),
        "NodeDescription": node.description.text(),
        "NodeType": node.kind,
        "NumPorts": node.ports.len() - 1,
        "SystemImageGUID": node.system_guid.to_string(),
        "VendorID": node.vendor,
        "DeviceID": node.device,
        "InitialPath": node.path.to_string(),
        "Ports": ports.collect::<Vec<_>>(),
    })
}
