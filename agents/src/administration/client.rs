//! Asking a subnet administrator for records, and setting and deleting them.

use std::borrow::Cow;

use madlab_mad::attr::ib::PathRecord;
use madlab_mad::attr::opa::{FabricInfoRecord, SwitchCostRecord, TraceRecord};
use madlab_mad::wire::rmpp::{self, HEADER_END};
use madlab_mad::wire::{Attribute, Method, Record, SaHeader, Schema, Status};
use madlab_umad::{Agent, Class, Error, Mad, Port, Response, Result};

use super::query::{Query, RawQuery};

/// A client of whichever subnet administrator a port's subnet has.
#[derive(Debug)]
pub struct SaClient {
    agent: Agent,
    sm_key: u64,
}

impl SaClient {
    /// A client whose requests wait 1 s, and are retried 3 times.
    pub fn new(port: &Port) -> Result<Self> {
        Ok(Self::from_agent(port.register(Class::subnet_admin())?))
    }

    /// A client that sends through an agent of [`Class::subnet_admin`], with that one's timing.
    pub fn from_agent(agent: Agent) -> Self {
        Self { agent, sm_key: 0 }
    }

    /// Sets the SM_Key, for which an administrator shows what it otherwise hides.
    #[must_use]
    pub fn with_sm_key(self, sm_key: u64) -> Self {
        Self { sm_key, ..self }
    }

    /// The one record that matches. Otherwise the error is [`Error::Status`], with
    /// [`Status::SA_NO_RECORDS`] or [`Status::SA_TOO_MANY_RECORDS`].
    pub fn get<R: Attribute>(&self, query: &Query<R>) -> Result<R> {
        let records = match self.records(Method::GET, &query.0, R::from_bytes) {
            // The administrator may have counted records that the conditions rule out.
            Err(Error::Status(Status::SA_TOO_MANY_RECORDS)) if query.0.has_conditions() => {
                self.table(query)?
            }
            records => records?,
        };
        match records[..] {
            [record] => Ok(record),
            [] => Err(Error::Status(Status::SA_NO_RECORDS)),
            _ => Err(Error::Status(Status::SA_TOO_MANY_RECORDS)),
        }
    }

    /// Every record that matches. A table that is too large for the administrator is
    /// [`Error::Status`] with [`Status::SA_NO_RESOURCES`]; ask for it in parts.
    pub fn table<R: Attribute>(&self, query: &Query<R>) -> Result<Vec<R>> {
        self.raw_table(&query.0, R::from_bytes)
    }

    /// The same, with each record made into a `T` from its bytes.
    #[doc(hidden)]
    pub fn raw_table<T>(&self, query: &RawQuery, read: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
        let has_table = query.schema != FabricInfoRecord::SCHEMA;
        self.records(if has_table { Method::GET_TABLE } else { Method::GET }, query, read)
    }

    /// Joins a multicast group, registers a service, or subscribes to events or stops doing so:
    /// a Set of an MCMemberRecord, a ServiceRecord or InformInfo. It gives the record as the
    /// administrator has it. A refusal is [`Error::Status`].
    pub fn set<R: Attribute>(&self, fields: &Query<R>) -> Result<R> {
        self.raw_change(Method::SET, &fields.0).map(|record| R::from_bytes(&record))
    }

    /// Leaves a multicast group, or removes a service. It gives what is left of the membership, or
    /// the service as it was.
    pub fn delete<R: Attribute>(&self, fields: &Query<R>) -> Result<R> {
        self.raw_change(Method::DELETE, &fields.0).map(|record| R::from_bytes(&record))
    }

    /// The bytes of the record that answers a Set or a Delete.
    #[doc(hidden)]
    pub fn raw_change(&self, method: Method, fields: &RawQuery) -> Result<Vec<u8>> {
        let response = self.ask(method, &fields.schema, fields)?;
        match response.status() {
            Status::OK => Ok(padded(response.data(), fields.schema.layout.size).into()),
            status => Err(Error::Status(status)),
        }
    }

    /// On Omni-Path, the nodes along the path whose two ends are given, with their IDs unmasked.
    pub fn trace(&self, path: &Query<PathRecord>) -> Result<Vec<TraceRecord>> {
        self.raw_trace(&path.0)
    }

    /// The same, for a query that is known to be of paths.
    #[doc(hidden)]
    pub fn raw_trace(&self, path: &RawQuery) -> Result<Vec<TraceRecord>> {
        let response = self.ask(Method::GET_TRACE_TABLE, &TraceRecord::SCHEMA, path)?;
        let read = |record: &[u8]| TraceRecord::from_bytes(record).to_host();
        self.read(&response, &RawQuery::all(TraceRecord::SCHEMA), read)
    }

    fn records<T>(
        &self,
        method: Method,
        query: &RawQuery,
        read: impl Fn(&[u8]) -> T,
    ) -> Result<Vec<T>> {
        self.read(&self.ask(method, &query.schema, query)?, query, read)
    }

    /// The records of a response that match the query.
    fn read<T>(
        &self,
        response: &Response,
        query: &RawQuery,
        read: impl Fn(&[u8]) -> T,
    ) -> Result<Vec<T>> {
        match response.status() {
            Status::OK => {}
            Status::SA_NO_RECORDS => return Ok(Vec::new()),
            status => return Err(Error::Status(status)),
        }
        let class_header = response.bytes().get(HEADER_END..).unwrap_or_default();
        let stride = usize::from(SaHeader::from_bytes(class_header).attribute_offset()) * 8;
        let (data, size) = (response.data(), query.schema.layout.size);
        let records: Vec<_> = match stride {
            _ if response.header().method() == Method::GET_RESP => vec![data],
            0 => Vec::new(),
            // Without RMPP nothing tells records from padding.
            _ if !rmpp::is_active(response.bytes()) => vec![data],
            _ => data.chunks(stride).filter(|record| record.len() >= stride.min(size)).collect(),
        };
        // An older administrator's records may end before the newest fields, which are then zero.
        let mut whole: Vec<_> = records.into_iter().map(|record| padded(record, size)).collect();
        if query.schema == SwitchCostRecord::SCHEMA {
            for record in &mut whole {
                SwitchCostRecord::from_bytes(record)
                    .with_entries_swapped()
                    .write_to(record.to_mut());
            }
        }
        let mut records = whole.iter().map(|record| &**record).collect();
        query.filter(&mut records, self.sm_key);
        Ok(records.into_iter().map(read).collect())
    }

    fn ask(&self, method: Method, attribute: &Schema, query: &RawQuery) -> Result<Response> {
        let Some(administrator) = self.agent.port().sm_address()? else {
            return Err(Error::Unreachable(
                "this port knows of no subnet administrator, because no subnet manager has run"
                    .into(),
            ));
        };
        let (mut header, (mask, template)) = (SaHeader::default(), query.mask_and_template(method));
        header.set_sm_key(self.sm_key).set_component_mask(mask);
        header.set_attribute_offset(template.len().div_ceil(8) as u16);
        let mad = Mad::new(method).schema(attribute).modifier(query.modifier());
        let mad = mad.sa_header(header).data(&template);
        self.agent.send(administrator, mad)?.wait()
    }
}

/// A record of at least `size` bytes.
fn padded(record: &[u8], size: usize) -> Cow<'_, [u8]> {
    let mut record = Cow::from(record);
    if record.len() < size {
        record.to_mut().resize(size, 0);
    }
    record
}
