//! `madlab sa`.

use std::time::Duration;

use madlab::attr::{ib, opa};
use madlab::decode::DecodedRecord;
use madlab::{Attribute, Class, Error, Method, MgmtClass, Record, SaClient, Status};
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
  madlab sa path SLID=2 DLID=7
  madlab sa mc-member --sm-key 1
  madlab sa service --set ServiceID=5 ServiceGID=fe80::2:c903:10:3 ServiceName=disk ServiceLease=60")]
pub struct Args {
    /// The kind of record, such as node, port-info, link, path, lft, mc-member or service. A wrong name lists them all
    record: String,
    /// Only the records whose field has this value; or the fields to set or delete
    #[arg(value_name = "FIELD=VALUE")]
    conditions: Vec<String>,
    /// Set the record: join a group (mc-member), register a service, or subscribe (inform-info)
    #[arg(long, conflicts_with = "delete")]
    set: bool,
    /// Delete the record: leave a group, or remove a service
    #[arg(long)]
    delete: bool,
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
        let find =
            |name| values::attribute(port.flavor(), name, |class| class == MgmtClass::SUBNET_ADMIN);
        let mut schema = find(&self.record)?;
        // A subscription is set as InformInfo, and listed as a record that holds it.
        if schema.id == ib::InformInfo::ID && !self.set && !self.delete {
            schema = find("InformInfoRecord")?;
        }
        // A trace is asked for by the fields of its path.
        let is_trace = schema == opa::TraceRecord::SCHEMA;
        let asked = if is_trace { ib::PathRecord::SCHEMA } else { schema };
        let query = self
            .conditions
            .iter()
            .try_fold(RawQuery::all(asked), |query, condition| query.matching(condition))?;
        let agent =
            port.register(Class::subnet_admin().timeout(self.timeout).retries(self.retries))?;
        let client = SaClient::from_agent(agent).with_sm_key(self.sm_key);
        let method = match (self.set, self.delete) {
            (true, _) => Method::SET,
            (_, true) => Method::DELETE,
            _ if is_trace => Method::GET_TRACE_TABLE,
            _ => Method::GET_TABLE,
        };
        let records = match method {
            Method::GET_TABLE => client.raw_table(&query, <[u8]>::to_vec),
            Method::GET_TRACE_TABLE => client
                .raw_trace(&query)
                .map(|hops| hops.iter().map(|hop| hop.as_bytes().to_vec()).collect()),
            _ => client.raw_change(method, &query).map(|record| vec![record]),
        };
        let records = records.map_err(|error| {
            failure(error, method).during(format_args!("{method} of {}", schema.layout.name))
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
fn failure(error: Error, method: Method) -> Failure {
    let is_change = [Method::SET, Method::DELETE].contains(&method);
    let status = match error {
        Error::Status(status) => status,
        Error::TimedOut { refused: None, .. } => {
            return Failure::failed(format!("{error}; a large table may need a longer --timeout"));
        }
        _ => return error.into(),
    };
    let advice = match status {
        Status::SA_NO_RESOURCES if is_change => "; it has room for no more of these",
        Status::SA_INSUFFICIENT_COMPONENTS if is_change => {
            "; a join needs MGID, PortGID and JoinState, and a new group also Q_Key, P_Key, SL, \
             FlowLabel and TClass"
        }
        Status::UNSUPPORTED if is_change => {
            "; mc-member and service can be set and deleted, and inform-info can be set"
        }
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
