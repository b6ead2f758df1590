//! Requests and responses that have arrived.

use std::sync::Arc;

use madlab_mad::attr::{self, ib};
use madlab_mad::wire::{
    Attribute, Flavor, Header, Method, Schema, Status, VendorHeader, data_range, oui_of,
};
use smallvec::SmallVec;

use super::agent::Registered;
use super::{Address, Mad, Reply};
use crate::clock::ClockHold;
use crate::file::{AgentId, Inbox, Message, Report};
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
    hold: ClockHold,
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

    /// The header that has its OUI, if its class has one.
    #[inline]
    pub fn vendor_header(&self) -> Option<VendorHeader> {
        let header = || *VendorHeader::default().set_oui(oui_of(self.bytes.as_ref()));
        self.header().class().has_oui().then(header)
    }

    /// Whether its data has the layout of this attribute.
    #[inline]
    pub(super) fn carries(&self, schema: &Schema) -> bool {
        carries(&self.header(), schema)
            && (schema.oui == 0 || schema.oui == oui_of(self.bytes.as_ref()))
    }

    /// Its data as an attribute, unless it carries another.
    #[inline]
    pub fn attribute<A: Attribute>(&self) -> Result<A> {
        if self.carries(&A::SCHEMA) {
            Ok(A::from_bytes(self.data()))
        } else {
            Err(wrong_attribute(&self.header(), &A::SCHEMA))
        }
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

            /// The header that has its OUI, in the classes 0x30 to 0x4f.
            pub fn vendor_header(&self) -> Option<VendorHeader> {
                self.message.vendor_header()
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
        Self { hold: ClockHold::new(&agent.port, agent.endpoint.id), agent, message }
    }

    /// The agent that it came to.
    pub(super) fn receiver(&self) -> AgentId {
        self.message.agent
    }

    /// What it asks for.
    pub fn method(&self) -> Method {
        self.header().method()
    }

    /// The id of its attribute.
    pub fn attribute_id(&self) -> u16 {
        self.header().attribute_id()
    }

    /// Its attribute modifier, as it is in the header.
    pub fn modifier(&self) -> u32 {
        self.header().modifier()
    }

    /// Whether it is about the attribute `A`.
    pub fn is<A: Attribute>(&self) -> bool {
        self.message.carries(&A::SCHEMA)
    }

    /// Its data as an attribute: what a Set asks for, or what a Get selects by. The error
    /// is [`Error::Input`] if it is about another attribute.
    pub fn attribute<A: Attribute>(&self) -> Result<A> {
        self.message.attribute()
    }

    /// Where to send a request of your own to its sender. For a directed-route SMP this is its route
    /// turned round, with any parts that go by LID; for any other MAD it is [`Request::sender`].
    pub fn route_back(&self) -> Address {
        Address::back_to(self.message.from, self.bytes())
    }

    /// Answers it with success and an attribute. The error is [`Error::Input`] if it is about
    /// another attribute.
    pub fn answer<A: Attribute>(&self, attribute: &A) -> Result<Reply> {
        self.attribute::<A>()?;
        self.reply(Status::OK, attribute.as_bytes())
    }

    /// Answers it, by RMPP if it came that way or `data` needs it.
    pub fn reply(&self, status: Status, data: &[u8]) -> Result<Reply> {
        self.reply_with(status, Mad::new(self.method().response()).data(data))
    }

    /// Answers it with the data, the framing and the SA attribute offset of `answer`.
    pub fn reply_with(&self, status: Status, answer: Mad<'_>) -> Result<Reply> {
        let Registered { port, endpoint } = &*self.agent;
        let composed = endpoint.compose_reply(&self.message, status, &answer)?;
        // Each core of a hand-over numbers its own sends, so an id would not tell them apart.
        let is_followed = endpoint.id != AgentId::HAND_OVER;
        let report = if is_followed { Report::ById } else { Report::Silent };
        let id = port.0.send(&composed.submission(self.receiver(), report.into()))?;
        self.hold.release();
        Ok(Reply::new(port.clone(), is_followed.then_some(id)))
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
        self.message.checked_data()?;
        self.message.attribute()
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
    let mad = if header.is_response() { "response" } else { "request" };
    Error::Input(match attr::carried_by(header) {
        Some(own) if own.layout.name == name => {
            let module = if own.flavor == Flavor::Opa { "opa" } else { "ib" };
            format!("the {mad} has the other flavor's {name}; read it as attr::{module}::{name}")
        }
        Some(own) => format!("the {mad} has {}, not {name}", own.layout.name),
        None if carries(header, wanted) => {
            format!("the {mad} has another vendor's attribute, not {name}")
        }
        None => format!(
            "the {mad} has attribute {:#06x} of class {}, not {name}",
            header.attribute_id(),
            header.class()
        ),
    })
}
