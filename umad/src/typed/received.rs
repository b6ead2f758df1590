//! Requests and responses that have arrived.

use std::sync::Arc;

use madlab_mad::attr::{self, ib};
use madlab_mad::wire::{Attribute, Flavor, Header, Method, Schema, Status, data_range};
use smallvec::SmallVec;

use super::agent::Registered;
use super::{Address, Mad, Reply};
use crate::file::{Inbox, Message, Report};
use crate::{Error, Result};

/// A message that the program keeps. One of up to 256 bytes needs no allocation.
pub(super) type Owned = Message<SmallVec<[u8; 256]>>;

/// Makes a message the program's own. If it is short, the inbox gets its memory back.
#[inline]
pub(super) fn own(Message { agent, from, bytes }: Message, inbox: &mut Inbox) -> Owned {
    let mut own = SmallVec::new();
    if bytes.len() <= own.inline_size() {
        own.extend_from_slice(&bytes);
        inbox.recycle(bytes);
    } else {
        own = bytes.into();
    }
    Message { agent, from, bytes: own }
}

/// A request that an agent has received.
#[derive(Debug)]
pub struct Request {
    agent: Arc<Registered>,
    message: Owned,
}

/// The response to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    message: Owned,
}

impl<Bytes: AsRef<[u8]>> Message<Bytes> {
    /// The common header.
    #[inline]
    pub fn header(&self) -> Header {
        Header::of(self.bytes.as_ref())
    }

    /// What follows the headers.
    #[inline]
    pub fn data(&self) -> &[u8] {
        let (range, bytes) = (data_range(&self.header()), self.bytes.as_ref());
        bytes.get(range.start..range.end.min(bytes.len())).unwrap_or_default()
    }

    /// The data, unless the status is an error.
    #[inline]
    pub fn checked_data(&self) -> Result<&[u8]> {
        let status = self.header().status();
        if status.is_ok() { Ok(self.data()) } else { Err(Error::Status(status)) }
    }
}

macro_rules! accessors {
    ($($name:ident),*) => {$(
        impl $name {
            /// The common header.
            pub fn header(&self) -> Header {
                self.message.header()
            }

            /// What follows the headers. By RMPP or in a jumbo MAD it has the length that it was
            /// sent with; a MAD of 256 bytes is padded with zeros.
            pub fn data(&self) -> &[u8] {
                self.message.data()
            }

            /// All of it, headers included.
            pub fn bytes(&self) -> &[u8] {
                &self.message.bytes
            }

            /// Where it came from.
            pub fn sender(&self) -> Address {
                Address { peer: self.message.from, route: None }
            }
        }
    )*};
}

accessors!(Request, Response);

impl Request {
    pub(super) fn new(agent: Arc<Registered>, message: Owned) -> Self {
        Self { agent, message }
    }

    /// What it asks for.
    pub fn method(&self) -> Method {
        self.header().method()
    }

    /// Answers it, by RMPP if it came that way or `data` needs it.
    pub fn reply(&self, status: Status, data: &[u8]) -> Result<Reply> {
        self.reply_with(status, Mad::new(self.method().response()).data(data))
    }

    /// Answers it with the data, the framing and the SA attribute offset of `answer`.
    pub fn reply_with(&self, status: Status, answer: Mad<'_>) -> Result<Reply> {
        let Registered { port, endpoint } = &*self.agent;
        let composed = endpoint.compose_reply(&self.message, status, &answer)?;
        let id = port.0.send(&composed.submission(endpoint.id, Report::ById.into()))?;
        Ok(Reply::new(port.clone(), id))
    }
}

impl Response {
    #[inline]
    pub(super) fn new(message: Owned) -> Self {
        Self { message }
    }

    /// Its status.
    pub fn status(&self) -> Status {
        self.header().status()
    }

    /// Its data as an attribute. The error is [`Error::Status`] if the request failed, and
    /// [`Error::Input`] if the response has another attribute, or the other flavor's layout of it.
    /// `A::from_bytes(response.data())` reads it without these checks.
    #[inline]
    pub fn attribute<A: Attribute>(&self) -> Result<A> {
        let (header, data) = (self.header(), self.message.checked_data()?);
        if carries(&header, &A::SCHEMA) {
            Ok(A::from_bytes(data))
        } else {
            Err(wrong_attribute(&header, &A::SCHEMA))
        }
    }
}

/// Whether the data of a MAD with this header has the attribute's layout.
#[inline]
fn carries(header: &Header, schema: &Schema) -> bool {
    // These two are the same in every class that has them.
    let is_common = [ib::ClassPortInfo::ID, ib::Notice::ID].contains(&schema.id);
    let has_class = header.class() == schema.class
        || (header.class().is_subnet() && schema.class.is_subnet())
        || is_common;
    let has_layout = || {
        header.has_opa_layout() == (schema.flavor == Flavor::Opa)
            || attr::carried_by(header).is_none_or(|own| own.layout.fields == schema.layout.fields)
    };
    header.attribute_id() == schema.id && has_class && has_layout()
}

#[cold]
fn wrong_attribute(header: &Header, wanted: &Schema) -> Error {
    let name = wanted.layout.name;
    Error::Input(match attr::carried_by(header) {
        Some(own) if own.layout.name == name => {
            let module = if own.flavor == Flavor::Opa { "opa" } else { "ib" };
            format!("the response has the other flavor's {name}; read it as attr::{module}::{name}")
        }
        Some(own) => format!("the response has {}, not {name}", own.layout.name),
        None => format!(
            "the response has attribute {:#06x} of class {}, not {name}",
            header.attribute_id(),
            header.class()
        ),
    })
}
