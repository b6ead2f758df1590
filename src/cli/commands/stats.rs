//! `madlab stats`.

use std::fmt::Write;

use madlab::stats::{AgentStats, BufferHolder, Hold, PoolStats, Stats};
use serde_json::{Map, Value, json};

use crate::failure::Outcome;
use crate::options::Options;

/// How many holders of buffers the text lists. JSON has them all.
const HOLDERS_SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab stats
  madlab stats --ports --generate star:4")]
pub struct Args {
    /// Show each cabled port's wire bytes and modelled PCIe bytes
    #[arg(long)]
    ports: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (lab, mut output) = (self.options.lab()?, self.options.output());
        if self.ports {
            output.heading(format_args!(
                "{:>14} {:>14} {:>15}  port",
                "wire sent", "wire received", "PCIe (modelled)"
            ))?;
            for port in lab.port_traffic()? {
                let (sent, received, pcie) =
                    (port.wire_bytes_sent, port.wire_bytes_received, port.modelled_pcie_bytes);
                output.put(
                    || json!(port),
                    || format!("{sent:>14} {received:>14} {pcie:>15}  {}", port.port),
                )?;
            }
        } else {
            let stats = lab.stats()?;
            output.put(|| object(&stats), || text(&stats))?;
        }
        output.flush()
    }
}

fn object(stats: &Stats) -> Value {
    let traffic = &stats.traffic;
    let drops: Map<_, _> =
        traffic.drops.iter().map(|(reason, count)| (reason.name().into(), count.into())).collect();
    json!({
        "pools": { "small": stats.small, "jumbo": stats.jumbo },
        "transmitted": traffic.transmitted,
        "transmitted_bytes": traffic.transmitted_bytes,
        "received": traffic.received,
        "retries": traffic.retries,
        "timeouts": traffic.timeouts,
        "queues": { "qp0": stats.queued[0], "qp1": stats.queued[1], "overflowed": traffic.overflowed, "held_back": traffic.held_back },
        "drops": drops,
        "open_ports": stats.open_ports,
        "buffer_holders": stats.buffer_holders.iter().map(holder_object).collect::<Vec<_>>(),
    })
}

fn holder_object(BufferHolder { port, hold, buffers, .. }: &BufferHolder) -> Value {
    let mut object = json!({ "port": port, "buffers": buffers, "kind": hold.name() });
    match hold {
        Hold::Delay(fault) => object["fault"] = json!(fault),
        Hold::Sends { pid, builtin } => {
            (object["pid"], object["builtin"]) = (json!(pid), json!(builtin));
        }
        _ => {}
    }
    object
}

fn holder_text(BufferHolder { port, hold, buffers, .. }: &BufferHolder) -> String {
    let what = match hold {
        Hold::Delay(fault) => format!("MADs from {port} that fault {} delays", fault.0),
        Hold::ReceiveQueue => format!("the receive queues of {port}, which a fault pauses"),
        Hold::SendQueue => format!("the send queues of {port}"),
        Hold::Sends { pid, builtin } => format!("sends of {} on {port}", owner(*pid, *builtin)),
        other => format!("{} on {port}", other.name()),
    };
    format!("{buffers:>15}  {what}")
}

fn owner(pid: Option<u32>, builtin: bool) -> String {
    match pid {
        Some(0) => "a process outside the lab's PID namespace".into(),
        Some(pid) => format!("process {pid}"),
        None if builtin => "the built-in SM".into(),
        None => "the lab's process".into(),
    }
}

fn text(stats: &Stats) -> String {
    let traffic = &stats.traffic;
    let mut text = String::from("pool     in use       peak   capacity  allocations  refusals\n");
    for (name, PoolStats { in_use, peak, capacity, allocations, refusals, .. }) in
        [("256 B", stats.small), ("2 KB", stats.jumbo)]
    {
        _ = writeln!(
            text,
            "{name:<5} {in_use:>9} {peak:>10} {capacity:>10} {allocations:>12} {refusals:>9}"
        );
    }
    if !stats.buffer_holders.is_empty() {
        text.push_str("\n        buffers  held by\n");
    }
    let mut holders = stats.buffer_holders.iter();
    for holder in holders.by_ref().take(HOLDERS_SHOWN) {
        _ = writeln!(text, "{}", holder_text(holder));
    }
    if let others @ 1.. = holders.len() {
        let buffers: usize = holders.map(|holder| holder.buffers).sum();
        _ = writeln!(text, "{buffers:>15}  {others} others");
    }
    _ = writeln!(
        text,
        "\nMADs:    {} sent ({} bytes), {} received",
        traffic.transmitted, traffic.transmitted_bytes, traffic.received
    );
    _ = writeln!(text, "timers:  {} retries, {} timeouts", traffic.retries, traffic.timeouts);
    let ([qp0, qp1], overflowed, held) = (stats.queued, traffic.overflowed, traffic.held_back);
    _ = writeln!(
        text,
        "queues:  {qp0} on QP0, {qp1} on QP1; {overflowed} overflowed, {held} held back by flow control"
    );
    let drops: Vec<_> =
        traffic.drops.iter().map(|(reason, count)| format!("{count} {}", reason.name())).collect();
    _ = write!(
        text,
        "drops:   {}",
        if drops.is_empty() { "none".into() } else { drops.join(", ") }
    );
    for open in &stats.open_ports {
        let owner = owner(open.pid, open.builtin);
        _ = write!(
            text,
            "\n\n{}, opened by {owner}: {} sends in flight, {} unread",
            open.port, open.sends_in_flight, open.unread
        );
        for agent in &open.agents {
            _ = write!(text, "\n  {}", describe(agent));
        }
    }
    text
}

fn describe(agent: &AgentStats) -> String {
    let class = agent
        .class
        .map_or("no class".into(), |class| format!("class {class} version {}", agent.version));
    let oui = if agent.oui == 0 { String::new() } else { format!(" OUI {:#08x}", agent.oui) };
    let methods = match agent.methods.len() {
        0 => "only sends".into(),
        1..=8 => format!(
            "serves {}",
            agent.methods.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        ),
        count => format!("serves {count} methods"),
    };
    format!("{class}{oui}: {methods}")
}
