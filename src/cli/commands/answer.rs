//! `madlab answer`.

use std::fmt::Write;

use madlab::commands::AnswerChange;
use madlab::{AnswerId, StoredAnswer};
use madlab_mad::wire::printable;
use serde_json::json;

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::Output;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Change(AnswerChange<Options>),
    /// List the stored answers
    #[command(after_help = "Examples:
  madlab answer list")]
    List(Options),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::List(options) => list(options.output(), &options.lab()?.answers()?),
            Self::Change(change) => {
                let added = change.apply(&change.options().running_lab()?)?;
                list(change.options().output(), added.as_slice())
            }
        }
    }
}

fn list(mut output: Output, answers: &[(AnswerId, StoredAnswer)]) -> Outcome {
    for (id, answer) in answers {
        let StoredAnswer { at, class, oui, attribute, modifier, method, status, data, .. } = answer;
        let oui = class.has_oui().then_some(oui);
        let object = || {
            json!({
                "id": id, "at": at, "MgmtClass": class, "OUI": oui, "AttributeID": attribute,
                "AttributeModifier": modifier, "Method": method, "Status": status,
                "Data": hex::encode(data),
            })
        };
        output.put(object, || {
            let mut text = format!("{}: at {}, class {class}", id.0, printable(at));
            oui.iter().for_each(|oui| _ = write!(text, ", OUI {oui:#08x}"));
            _ = write!(text, ", attribute {attribute:#06x}");
            modifier.iter().for_each(|modifier| _ = write!(text, ", modifier {modifier:#x}"));
            method.iter().for_each(|method| _ = write!(text, ", only {method}"));
            format!("{text}: status {status}, {} bytes of data", data.len())
        })?;
    }
    output.flush()
}
