//! `madlab cable`.

use madlab::CableSummary;
use madlab::commands::CableChange;
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::options::Options;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show the memory of cables as it is, without sending a MAD
    #[command(after_help = "Examples:
  madlab cable show leaf001:5")]
    Show {
        /// One end of the cable, all the cables of a node, or a pattern with * and ?
        #[arg(value_name = "NODE[:PORT]", default_value = "*")]
        port: String,
        #[command(flatten)]
        options: Options,
    },
    #[command(flatten)]
    Change(CableChange<Options>),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Show { port, options } => {
                let (cables, mut output) = (options.lab()?.cables(&port)?, options.output());
                for (index, cable) in cables.iter().enumerate() {
                    if index > 0 {
                        output.heading("")?;
                    }
                    output.put(|| object(cable), || text(cable))?;
                }
                output.flush()
            }
            Self::Change(change) => Ok(change.apply(&change.options().running_lab()?)?),
        }
    }
}

fn object(cable: &CableSummary) -> Value {
    let mut object = json!({ "port": cable.port, "peer": cable.peer, "pulled": cable.pulled });
    if let (Some(fields), Value::Object(page)) = (object.as_object_mut(), json!(cable.page())) {
        fields.extend(page);
    }
    object
}

fn text(cable: &CableSummary) -> String {
    let pulled = if cable.pulled { " (pulled)" } else { "" };
    format!("# {} to {}{pulled}\n{}", cable.port, cable.peer, cable.page())
}
