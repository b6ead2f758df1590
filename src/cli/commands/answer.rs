//! `madlab answer`.

use std::fmt::Write;
use std::path::PathBuf;

use madlab::attr::Schema;
use madlab::attr::ib::ClassPortInfo;
use madlab::{AnswerId, Attribute, Method, MgmtClass, Status, StoredAnswer};
use madlab_mad::wire::printable;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::Output;
use crate::values::{self, number};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Have nodes answer an attribute with fixed bytes, whatever their firmware would say
    Add(Box<Add>),
    /// List the stored answers
    List(Options),
    /// Remove one stored answer, or all
    Clear {
        /// The answer's number [default: all]
        id: Option<u64>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("answer").required(true).multiple(true)))]
#[command(after_help = "Examples:
  madlab answer add --at 'leaf*' --class 0x0a --attr 0x17 --data reply.bin
  madlab answer add --at node0002 --attr node-description --set NodeString=impostor
  madlab answer add --at leaf001 --attr port-counters --status 0x0c")]
pub struct Add {
    /// The nodes; it may be a pattern with * and ?
    #[arg(long, value_name = "NODE[:PORT]")]
    at: String,
    /// The attribute, by name or number
    #[arg(long)]
    attr: String,
    /// The management class, by name or number [default: that of the attribute's name]
    #[arg(long)]
    class: Option<MgmtClass>,
    /// The vendor, in the classes 0x30 to 0x4f
    #[arg(long, value_parser = number::<u32>)]
    oui: Option<u32>,
    /// Only for this modifier, as it is in the header [default: any]
    #[arg(long = "mod", value_name = "N", value_parser = number::<u32>)]
    modifier: Option<u32>,
    /// Only for get, or for set [default: both]
    #[arg(long)]
    method: Option<Method>,
    /// The data after the headers, as `send --output` writes it; - is standard input
    #[arg(long, value_name = "FILE", group = "answer")]
    data: Option<PathBuf>,
    /// A field of the attribute, which must be given by name. The others are 0, or those of --data
    #[arg(long, value_name = "FIELD=VALUE", group = "answer")]
    set: Vec<String>,
    /// The status of the response [default: 0]
    #[arg(long, value_name = "N", value_parser = number::<u16>, group = "answer")]
    status: Option<u16>,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Add(add) => add.run(),
            Self::List(options) => list(options.output(), &options.lab()?.answers()?),
            Self::Clear { id, options } => {
                let lab = options.running_lab()?;
                Ok(id.map_or_else(|| lab.clear_answers(), |id| lab.remove_answer(AnswerId(id)))?)
            }
        }
    }
}

impl Add {
    fn run(self) -> Outcome {
        let lab = self.options.running_lab()?;
        let is_wanted = |class| self.class.is_none_or(|given| given.without_routing() == class);
        let schema = values::attribute(lab.flavor(), &self.attr, is_wanted);
        let (attribute, class) = match &schema {
            Ok(schema) => (schema.id, Some(schema.class)),
            Err(_) => values::attribute_id(lab.flavor(), &self.attr)?,
        };
        // ClassPortInfo is listed under one class, and is the same in the others.
        if let Some(own) = class.filter(|&own| !is_wanted(own) && attribute != ClassPortInfo::ID) {
            return Err(Failure::usage(format!(
                "{} is of class {own}; leave --class out",
                self.attr
            )));
        }
        let class = self.class.or(class).ok_or_else(|| {
            Failure::usage(format!(
                "attribute {attribute:#06x} can be of many classes; give --class"
            ))
        })?;
        let mut answer =
            StoredAnswer::new(&self.at, class, attribute, &self.read_data(schema.ok())?)
                .oui(self.oui.unwrap_or(0))
                .status(Status(self.status.unwrap_or(0)));
        (answer.modifier, answer.method) = (self.modifier, self.method);
        list(self.options.output(), &[(lab.add_answer(answer.clone())?, answer)])
    }

    fn read_data(&self, schema: Option<Schema>) -> Outcome<Vec<u8>> {
        let mut data =
            self.data.as_deref().map(values::read_message).transpose()?.unwrap_or_default();
        if !self.set.is_empty() {
            let unnamed =
                || Failure::usage("--set needs the name of an attribute whose fields are known");
            values::assign_fields(&schema.ok_or_else(unnamed)?, &mut data, &self.set)?;
        }
        Ok(data)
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
