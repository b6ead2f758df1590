//! Asking a subnet administrator for records.

use std::fmt::Display;
use std::marker::PhantomData;

use madlab_mad::attr::opa;
use madlab_mad::wire::rmpp::{self, HEADER_END};
use madlab_mad::wire::{Attribute, Field, Method, Record, SaHeader, Schema};
use madlab_umad::{Agent, Class, Error, Mad, Port, Response, Result};

use super::{NO_RECORDS, TOO_MANY_RECORDS};

/// Which records of a kind that is known only at run time are wanted.
#[derive(Clone, Debug)]
pub struct RawQuery {
    schema: Schema,
    template: Vec<u8>,
    mask: u64,
    /// The fields that the component mask has no bit for, which are compared here.
    local: Vec<Field>,
}

/// Which records of the kind `R` are wanted.
#[derive(Clone, Debug)]
pub struct Query<R>(RawQuery, PhantomData<R>);

/// A client of whichever subnet administrator a port's subnet has.
#[derive(Debug)]
pub struct SaClient {
    agent: Agent,
    sm_key: u64,
}

impl RawQuery {
    /// All records of a kind.
    pub fn all(schema: Schema) -> Self {
        Self { schema, template: vec![0; schema.layout.size], mask: 0, local: Vec::new() }
    }

    /// Only those for which `Field=value` holds too.
    pub fn matching(mut self, condition: &str) -> Result<Self> {
        let (layout, name) =
            (self.schema.layout, condition.split('=').next().unwrap_or_default().trim());
        let invalid = |error: madlab_mad::wire::FieldError| Error::Input(error.to_string());
        layout.assign(&mut self.template, condition).map_err(invalid)?;
        let field = layout.field(name).map_err(invalid)?;
        let bit = layout.components().iter().position(|&component| component == Some(field));
        // Omni-Path has bits for the keys of these, and others that do not follow the fields.
        let keys_only =
            [opa::PortInfoRecord::SCHEMA, opa::SwitchInfoRecord::SCHEMA].contains(&self.schema);
        match bit.filter(|&bit| !keys_only || bit < 2) {
            Some(bit) => self.mask |= 1 << bit,
            None => self.local.push(field),
        }
        Ok(self)
    }

    fn admits(&self, record: &[u8]) -> bool {
        self.local.iter().all(|field| {
            record.len() >= self.template.len() && field.agrees(record, &self.template)
        })
    }
}

impl<R: Attribute> Query<R> {
    /// All of them.
    pub fn all() -> Self {
        Self(RawQuery::all(R::SCHEMA), PhantomData)
    }

    /// Only those whose field of this name, as the specification has it, has this value.
    pub fn with(self, field: &str, value: impl Display) -> Result<Self> {
        Ok(Self(self.0.matching(&format!("{field}={value}"))?, PhantomData))
    }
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

    /// The one record that matches.
    pub fn get<R: Attribute>(&self, query: &Query<R>) -> Result<R> {
        if query.0.local.is_empty() {
            return self.ask(Method::GET, &query.0)?.attribute();
        }
        match self.table(query)?[..] {
            [record] => Ok(record),
            [] => Err(Error::Status(NO_RECORDS)),
            _ => Err(Error::Status(TOO_MANY_RECORDS)),
        }
    }

    /// Every record that matches.
    pub fn table<R: Attribute>(&self, query: &Query<R>) -> Result<Vec<R>> {
        self.raw_table(&query.0, R::from_bytes)
    }

    /// The same, with each record made into a `T` from its bytes.
    #[doc(hidden)]
    pub fn raw_table<T>(&self, query: &RawQuery, read: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
        let response = self.ask(Method::GET_TABLE, query)?;
        let class_header = response.bytes().get(HEADER_END..).unwrap_or_default();
        let stride = usize::from(SaHeader::from_bytes(class_header).attribute_offset()) * 8;
        match response.status() {
            status if !status.is_ok() && status != NO_RECORDS => Err(Error::Status(status)),
            status if !status.is_ok() || stride == 0 => Ok(Vec::new()),
            // Without RMPP nothing tells records from padding.
            _ if !rmpp::is_active(response.bytes()) => Ok(vec![read(response.data())]),
            _ => {
                let records = response.data().chunks(stride);
                Ok(records
                    .filter(|record| record.len() >= stride.min(query.template.len()))
                    .filter(|record| query.admits(record))
                    .map(read)
                    .collect())
            }
        }
    }

    fn ask(&self, method: Method, query: &RawQuery) -> Result<Response> {
        let Some(administrator) = self.agent.port().sm_address()? else {
            return Err(Error::Unreachable(
                "this port knows of no subnet administrator, because no subnet manager has run"
                    .into(),
            ));
        };
        let mut header = SaHeader::default();
        header.set_sm_key(self.sm_key).set_component_mask(query.mask);
        header.set_attribute_offset(query.template.len().div_ceil(8) as u16);
        let mad = Mad::new(method).schema(&query.schema).sa_header(header).data(&query.template);
        self.agent.send(administrator, mad)?.wait()
    }
}
