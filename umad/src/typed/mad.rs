//! A MAD to be sent, described by its parts.

use std::time::Duration;

use madlab_mad::attr::{PortSelector, opa};
use madlab_mad::wire::rmpp::RmppHeader;
use madlab_mad::wire::{Attribute, Flavor, Method, SaHeader, Schema, Tid};

use crate::{Error, Result};

/// Where Omni-Path has a count of ports or blocks in a modifier.
const COUNT_BITS: u32 = 0xff00_0000;

/// A MAD to be sent. What it leaves open comes from the agent's [`crate::Class`] and its port.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Mad<'a> {
    pub(super) method: Method,
    pub(super) attribute: u16,
    modifier: u32,
    pub(super) data: &'a [u8],
    /// The flavor that was asked for, which wins over the schema's.
    flavor: Option<Flavor>,
    pub(super) schema: Option<Schema>,
    pub(super) tid: Option<Tid>,
    pub(super) m_key: u64,
    pub(super) cc_key: u64,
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
            schema: None,
            tid: None,
            m_key: 0,
            cc_key: 0,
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

    /// A Get that carries an attribute, some of whose fields say what is wanted.
    pub fn get_with<A: Attribute>(attribute: &'a A) -> Self {
        Self::get::<A>().data(attribute.as_bytes())
    }

    /// A Set of an attribute.
    pub fn set<A: Attribute>(attribute: &'a A) -> Self {
        Self::new(Method::SET).schema(&A::SCHEMA).data(attribute.as_bytes())
    }

    /// A Send of an attribute, such as a message of connection management. It has no response.
    pub fn send<A: Attribute>(attribute: &'a A) -> Self {
        Self { method: Method::SEND, ..Self::set(attribute) }
    }

    /// Takes the attribute id, the class, and the layout (InfiniBand's or Omni-Path's) from a schema.
    pub fn schema(self, schema: &Schema) -> Self {
        Self { attribute: schema.id, schema: Some(*schema), ..self }
    }

    /// Sets the attribute id.
    pub fn attribute(self, attribute: u16) -> Self {
        Self { attribute, ..self }
    }

    /// Sets the attribute modifier. Where Omni-Path wants a count in its top byte, none means 1.
    ///
    /// For an attribute of counters it is the port, which is then sent in the attribute's own field
    /// for that, such as PortSelect.
    pub fn modifier(self, modifier: u32) -> Self {
        Self { modifier, ..self }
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

    /// Sets its TID, as to that of the message that it answers. Unless it is a response, the stack
    /// puts the agent's own number in the upper half.
    pub fn tid(self, tid: Tid) -> Self {
        Self { tid: Some(tid), ..self }
    }

    /// Sets an SMP's M_Key.
    pub fn m_key(self, m_key: u64) -> Self {
        Self { m_key, ..self }
    }

    /// Sets the CC_Key of a request of congestion control.
    pub fn cc_key(self, cc_key: u64) -> Self {
        Self { cc_key, ..self }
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

    #[inline]
    pub(super) fn flavor(&self) -> Option<Flavor> {
        self.flavor.or(self.schema.map(|schema| schema.flavor))
    }

    /// The modifier in the header.
    #[inline]
    pub(super) fn sent_modifier(&self) -> u32 {
        let lacks_count = self.schema.is_some_and(|schema| opa::is_counted(&schema))
            && self.flavor != Some(Flavor::Ib)
            && self.modifier & COUNT_BITS == 0;
        if lacks_count { opa::modifier(1, self.modifier) } else { self.modifier }
    }

    /// If the modifier names a port of an attribute of counters: the MAD without that, and its data
    /// with the port selected.
    #[inline]
    pub(super) fn with_port_in_data(&self) -> Option<Result<(Self, Vec<u8>)>> {
        let schema = self.schema.as_ref()?;
        let selector = PortSelector::of(schema)?;
        let port = self.modifier & !COUNT_BITS;
        (port != 0 && schema.id == self.attribute).then(|| self.select(schema, selector, port))
    }

    fn select(
        &self,
        schema: &Schema,
        selector: PortSelector,
        port: u32,
    ) -> Result<(Self, Vec<u8>)> {
        let name = schema.layout.name;
        let port = u8::try_from(port).map_err(|_| {
            Error::Input(format!("the modifier of {name} is a port from 0 to 255, not {port}"))
        })?;
        let mut data = self.data.to_vec();
        data.resize(data.len().max(schema.layout.size), 0);
        if !selector.select(&mut data, port) {
            return Err(Error::Input(format!(
                "the modifier names port {port}, but this {name} selects another"
            )));
        }
        Ok((self.modifier(self.modifier & COUNT_BITS), data))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use madlab_mad::attr::ib;

    use super::*;

    #[test]
    fn a_modifier_may_come_before_the_schema() {
        let modifiers = [ib::PortInfo::SCHEMA, opa::PortInfo::SCHEMA]
            .map(|schema| Mad::new(Method::GET).modifier(3).schema(&schema).sent_modifier());
        assert_eq!(modifiers, [3, 0x0100_0003]);
    }

    #[test]
    fn a_count_that_is_given_is_kept() {
        assert_eq!(Mad::get::<opa::PortInfo>().modifier(0x0200_0003).sent_modifier(), 0x0200_0003);
    }

    #[test]
    fn a_size_may_come_before_the_schema() {
        let mad = Mad::new(Method::GET).jumbo().schema(&ib::PathRecord::SCHEMA);
        assert_eq!(mad.flavor(), Some(Flavor::Opa));
    }

    #[test]
    fn the_port_of_counters_leaves_the_modifier() {
        let mad = Mad::get::<ib::PortCounters>().modifier(3);
        let (mad, data) = mad.with_port_in_data().unwrap().unwrap();
        assert_eq!((mad.sent_modifier(), data[1]), (0, 3));
    }

    #[test]
    fn a_port_beyond_255_is_refused() {
        assert!(Mad::get::<ib::PortCounters>().modifier(256).with_port_in_data().unwrap().is_err());
    }
}
