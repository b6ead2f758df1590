//! `madlab traffic`.

use std::fmt::Write;

use madlab::commands::TrafficChange;
use madlab::traffic::Flow;
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::counted;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Change(TrafficChange<Options>),
    /// List each flow, with what it asks for and gets, and its bottleneck
    #[command(after_help = "Examples:\n  madlab traffic list")]
    List(Options),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Change(change) => {
                let added = change.apply(&change.options().running_lab()?)?;
                let (TrafficChange::Add(add), Some(added)) = (&change, added) else {
                    return Ok(());
                };
                let mut output = change.options().output();
                let flows = counted(added.flows, "flow");
                output.put(
                    || json!({"id": added.id, "flows": added.flows, "asked": add.rate}),
                    || format!("{}: {flows} of {}", added.id.0, add.rate),
                )?;
                output.flush()
            }
            Self::List(options) => {
                let (lab, mut output) = (options.lab()?, options.output());
                for flow in lab.traffic() {
                    let flow = flow?;
                    output.put(|| object(&flow), || text(&flow))?;
                }
                output.flush()
            }
        }
    }
}

fn object(flow: &Flow) -> Value {
    json!({
        "id": flow.id, "from": flow.from.name, "to": flow.to.name, "sl": flow.sl,
        "asked": flow.asked, "sent": flow.sent, "gets": flow.gets(),
        "bottleneck": flow.bottleneck.as_ref().map(|port| &port.name),
        "lost_at": flow.lost.as_ref().map(|(port, _)| &port.name),
        "reason": flow.lost.as_ref().map(|(_, reason)| reason.name()),
    })
}

fn text(flow: &Flow) -> String {
    let Flow { id, from, to, sl, asked, .. } = flow;
    let mut text = format!(
        "{}: {} -> {}, SL {sl}: asks for {asked}, gets {}",
        id.0,
        from.name,
        to.name,
        flow.gets()
    );
    flow.bottleneck.iter().for_each(|port| _ = write!(text, "; bottleneck {}", port.name));
    for (port, reason) in flow.lost.iter() {
        _ = write!(text, "; lost at {}: {}", port.name, reason.name());
    }
    text
}
