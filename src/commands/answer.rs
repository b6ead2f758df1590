//! `answer add` and `answer clear`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::values::{self, number};
use crate::attr::Schema;
use crate::attr::ib::ClassPortInfo;
use crate::engine::control::input;
use crate::{AnswerId, Attribute, Lab, Method, MgmtClass, Result, Status, StoredAnswer};

#[derive(Clone, Debug, Subcommand)]
pub enum AnswerChange<O: Args> {
    /// Have nodes answer an attribute with fixed bytes, whatever their firmware would say
    Add(Box<Add<O>>),
    /// Remove one stored answer, or all
    #[command(after_help = "Examples:
  madlab answer clear
  madlab answer clear 2")]
    Clear {
        /// The answer's number [default: all]
        id: Option<u64>,
        #[command(flatten)]
        options: O,
    },
}

#[derive(Clone, Debug, Args)]
#[command(group(clap::ArgGroup::new("answer").required(true).multiple(true)))]
#[command(after_help = "Examples:
  madlab answer add --at 'leaf*' --class 0x0a --attr 0x17 --data reply.bin
  madlab answer add --at node0002 --attr node-description --set NodeString=impostor
  madlab answer add --at leaf001 --attr port-counters --status 0x0c")]
pub struct Add<O: Args> {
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
    pub(crate) data: Option<PathBuf>,
    /// A field of the attribute, which must be given by name. The others are 0, or those of --data
    #[arg(long, value_name = "FIELD=VALUE", group = "answer")]
    set: Vec<String>,
    /// The status of the response [default: 0]
    #[arg(long, value_name = "N", value_parser = number::<u16>, group = "answer")]
    status: Option<u16>,
    #[command(flatten)]
    options: O,
}

impl<O: Args> AnswerChange<O> {
    pub fn options(&self) -> &O {
        match self {
            Self::Add(add) => &add.options,
            Self::Clear { options, .. } => options,
        }
    }

    /// Gives the answer that it has added.
    pub fn apply(&self, lab: &Lab) -> Result<Option<(AnswerId, StoredAnswer)>> {
        match self {
            Self::Add(add) => return add.apply(lab).map(Some),
            Self::Clear { id: Some(id), .. } => lab.remove_answer(AnswerId(*id))?,
            Self::Clear { id: None, .. } => lab.clear_answers()?,
        }
        Ok(None)
    }
}

impl<O: Args> Add<O> {
    fn apply(&self, lab: &Lab) -> Result<(AnswerId, StoredAnswer)> {
        let is_wanted = |class| self.class.is_none_or(|given| given.without_routing() == class);
        let schema = values::attribute(lab.flavor(), &self.attr, is_wanted);
        let (attribute, class) = match &schema {
            Ok(schema) => (schema.id, Some(schema.class)),
            Err(_) => values::attribute_id(lab.flavor(), &self.attr)?,
        };
        // ClassPortInfo is listed under one class, and is the same in the others.
        if let Some(own) = class.filter(|&own| !is_wanted(own) && attribute != ClassPortInfo::ID) {
            return Err(input(format!("{} is of class {own}; leave --class out", self.attr)));
        }
        let class = self.class.or(class).ok_or_else(|| {
            input(format!("attribute {attribute:#06x} can be of many classes; give --class"))
        })?;
        let mut answer =
            StoredAnswer::new(&self.at, class, attribute, &self.read_data(schema.ok())?)
                .oui(self.oui.unwrap_or(0))
                .status(Status(self.status.unwrap_or(0)));
        (answer.modifier, answer.method) = (self.modifier, self.method);
        Ok((lab.add_answer(answer.clone())?, answer))
    }

    fn read_data(&self, schema: Option<Schema>) -> Result<Vec<u8>> {
        let mut data =
            self.data.as_deref().map(values::read_message).transpose()?.unwrap_or_default();
        if !self.set.is_empty() {
            let unnamed = || input("--set needs the name of an attribute whose fields are known");
            values::assign_fields(&schema.ok_or_else(unnamed)?, &mut data, &self.set)?;
        }
        Ok(data)
    }
}
