//! A MAD to be sent, described by its parts.

use std::time::Duration;

use madlab_mad::attr::opa;
use madlab_mad::wire::rmpp::RmppHeader;
use madlab_mad::wire::{Attribute, Flavor, Method, MgmtClass, SaHeader, Schema, Tid};

/// A MAD to be sent. What it leaves open comes from the agent's [`crate::Class`] and its port.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Mad<'a> {
    pub(super) method: Method,
    pub(super) attribute: u16,
    pub(super) modifier: u32,
    pub(super) data: &'a [u8],
    pub(super) flavor: Option<Flavor>,
    pub(super) class: Option<MgmtClass>,
    pub(super) tid: Option<Tid>,
    pub(super) m_key: u64,
    pub(super) sa_header: SaHeader,
    pub(super) framing: Framing,
    pub(super) timeout: Option<Duration>,
    pub(super) retries: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    /// By RMPP where the agent has it; in subnet administration, only where the method does.
    Usual,
    Single,
    Segmented,
    Segment(RmppHeader),
}

impl<'a> Mad<'a> {
    /// A MAD with this method and no data.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            attribute: 0,
            modifier: 0,
            data: &[],
            flavor: None,
            class: None,
            tid: None,
            m_key: 0,
            sa_header: SaHeader::default(),
            framing: Framing::Usual,
            timeout: None,
            retries: None,
        }
    }

    /// A Get of an attribute.
    pub fn get<A: Attribute>() -> Self {
        Self::new(Method::GET).schema(&A::SCHEMA)
    }

    /// A Set of an attribute.
    pub fn set<A: Attribute>(attribute: &'a A) -> Self {
        Self::new(Method::SET).schema(&A::SCHEMA).data(attribute.as_bytes())
    }

    /// Takes the attribute id, the class, and the layout (InfiniBand's or Omni-Path's) from a schema.
    pub fn schema(self, schema: &Schema) -> Self {
        let modifier = if opa::is_counted(schema) { opa::modifier(1, 0) } else { 0 };
        let (flavor, class) = (Some(schema.flavor), Some(schema.class));
        Self { attribute: schema.id, modifier, flavor, class, ..self }
    }

    /// Sets the attribute id.
    pub fn attribute(self, attribute: u16) -> Self {
        Self { attribute, ..self }
    }

    /// Sets the attribute modifier. Where Omni-Path wants a count in its top byte, none means 1.
    pub fn modifier(self, modifier: u32) -> Self {
        let count =
            if modifier >> 24 == 0 && self.flavor == Some(Flavor::Opa) && self.class.is_some() {
                self.modifier & 0xff00_0000
            } else {
                0
            };
        Self { modifier: modifier | count, ..self }
    }

    /// Sets what follows the headers.
    pub fn data<'b>(self, data: &'b [u8]) -> Mad<'b>
    where
        'a: 'b,
    {
        Mad { data, ..self }
    }

    /// Makes it a jumbo MAD, as it is by default on an Omni-Path port. An InfiniBand port refuses it.
    pub fn jumbo(self) -> Self {
        Self { flavor: Some(Flavor::Opa), ..self }
    }

    /// Makes it an InfiniBand MAD of 256 bytes, even on an Omni-Path port.
    pub fn small(self) -> Self {
        Self { flavor: Some(Flavor::Ib), ..self }
    }

    /// Sends it as one MAD, without RMPP.
    pub fn single(self) -> Self {
        Self { framing: Framing::Single, ..self }
    }

    /// Sends it by RMPP if the agent has that, even as a request of subnet administration.
    pub fn segmented(self) -> Self {
        Self { framing: Framing::Segmented, ..self }
    }

    /// For an agent that does its own RMPP: makes it one packet of the transfer `tid`.
    pub fn segment(self, tid: Tid, header: RmppHeader) -> Self {
        Self { tid: Some(tid), framing: Framing::Segment(header), ..self }
    }

    /// Sets an SMP's M_Key.
    pub fn m_key(self, m_key: u64) -> Self {
        Self { m_key, ..self }
    }

    /// Sets the class header of subnet administration.
    pub fn sa_header(self, sa_header: SaHeader) -> Self {
        Self { sa_header, ..self }
    }

    /// Sets how long each attempt waits. With zero, no response is waited for.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how many attempts follow the first.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries: Some(retries), ..self }
    }
}
