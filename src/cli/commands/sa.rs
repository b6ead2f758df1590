//! `madlab sa`.

use std::time::Duration;

use madlab::decode::DecodedRecord;
use madlab::{Class, Error, MgmtClass, SaClient, Status};
use madlab_agents::administration::RawQuery;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::note;
use crate::show;
use crate::values::{self, number, timeout};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab sa node
  madlab sa port-info CapabilityMask=IsSM
  madlab sa path SLID=2 DLID=7")]
pub struct Args {
    /// The kind of record: node, port-info, switch-info, link, lft, sm-info or path; on Omni-Path also fabric-info
    record: String,
    /// Only the records whose field has this value
    #[arg(value_name = "FIELD=VALUE")]
    conditions: Vec<String>,
    /// The SM_Key, for which an administrator shows what it otherwise hides
    #[arg(long, default_value = "0", value_parser = number::<u64>)]
    sm_key: u64,
    /// How long each attempt waits
    #[arg(long, default_value = "1s", value_parser = timeout)]
    timeout: Duration,
    /// How many attempts follow the first
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let (port, _lab) = self.options.port()?;
        let schema = values::attribute(port.flavor(), &self.record, |class| {
            class == MgmtClass::SUBNET_ADMIN
        })?;
        let query = self
            .conditions
            .iter()
            .try_fold(RawQuery::all(schema), |query, condition| query.matching(condition))?;
        let agent =
            port.register(Class::subnet_admin().timeout(self.timeout).retries(self.retries))?;
        let records =
            SaClient::from_agent(agent).with_sm_key(self.sm_key).raw_table(&query, <[u8]>::to_vec);
        let records = records.map_err(|error| {
            failure(error).during(format_args!("GetTable of {}", schema.layout.name))
        })?;
        let mut output = self.options.output();
        for (index, record) in records.iter().enumerate() {
            if index > 0 {
                output.heading("")?;
            }
            show::put_records(&mut output, &[DecodedRecord::new(schema.layout, record)])?;
        }
        if records.is_empty() {
            note("no record matches");
        }
        output.flush()
    }
}

/// Says what the administrator means by a status, and what to do about it.
fn failure(error: Error) -> Failure {
    let status = match error {
        Error::Status(status) => status,
        Error::TimedOut { refused: None, .. } => {
            return Failure::failed(format!("{error}; a large table may need a longer --timeout"));
        }
        _ => return error.into(),
    };
    let advice = match status {
        Status::SA_NO_RESOURCES => {
            "; the table is too large for it, so narrow the query with FIELD=VALUE, such as SLID=2 \
             for paths or LID=2 for the others"
        }
        Status::SA_REQUEST_INVALID => "; check that each value is valid, and that they agree",
        Status::SA_INVALID_GID => "; `madlab sa node` lists the GUIDs that GIDs end in",
        Status::SA_INSUFFICIENT_COMPONENTS => "; give more fields, such as SLID and DLID of a path",
        Status::SA_REQUEST_DENIED => "; give its key with --sm-key",
        Status::BUSY => "; try again when the subnet manager has finished its sweep",
        Status::UNSUPPORTED => "; it does not have this kind of record",
        _ => "",
    };
    let status = status.in_class(MgmtClass::SUBNET_ADMIN);
    Failure::failed(format!("the administrator answered with status {status}{advice}"))
}
