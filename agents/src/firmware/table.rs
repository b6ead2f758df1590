//! The firmware's table: from a MAD's class, version and attribute to the function that responds.

use madlab_mad::stack::{Arrival, Verdict};
use madlab_mad::wire::{Attribute, Flavor, Header, MgmtClass};

use super::port::PortFirmware;
use super::request::{Answer, KeyAccess, Operation, Request};

/// Carries out a Get or a Set, and writes the response's data over the request's.
pub(super) type Responder = fn(&mut PortFirmware<'_>, &mut Request<'_>) -> Answer;

/// Checks the key that protects a class. An error says what becomes of a MAD that is refused.
pub(super) type KeyCheck =
    fn(&mut PortFirmware<'_>, &Arrival, &Header, &[u8]) -> Result<KeyAccess, Verdict>;

/// One version of one management class.
pub(super) struct ClassTable {
    /// [`MgmtClass::SUBNET`] stands for directed-route SMPs too.
    pub class: MgmtClass,
    /// The flavor that the MAD's base version names.
    pub flavor: Flavor,
    pub class_version: u8,
    pub check_key: KeyCheck,
    /// They are searched in order, so those that a sweep sends most come first.
    pub attributes: &'static [Row],
}

/// One attribute of a class.
#[derive(Clone, Copy)]
pub(super) struct Row {
    id: u16,
    /// The one operation that it has, if it does not have both.
    only: Option<Operation>,
    nodes: Nodes,
    handler: Handler,
}

/// The nodes that have an attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nodes {
    All,
    Switches,
    /// Channel adapters and routers.
    Hosts,
}

/// Who deals with a request.
#[derive(Clone, Copy)]
pub(super) enum Handler {
    Firmware(Responder),
    /// The firmware leaves it to whichever agent has registered for it.
    Agent,
}

impl Row {
    /// An attribute that can be read and written.
    pub const fn get_set<A: Attribute>(responder: Responder) -> Self {
        Self { id: A::ID, only: None, nodes: Nodes::All, handler: Handler::Firmware(responder) }
    }

    /// An attribute that can only be read.
    pub const fn get<A: Attribute>(responder: Responder) -> Self {
        Self { only: Some(Operation::Get), ..Self::get_set::<A>(responder) }
    }

    /// An attribute that can only be written.
    pub const fn set<A: Attribute>(responder: Responder) -> Self {
        Self { only: Some(Operation::Set), ..Self::get_set::<A>(responder) }
    }

    /// An attribute that software answers.
    pub const fn for_agent<A: Attribute>() -> Self {
        Self { id: A::ID, only: None, nodes: Nodes::All, handler: Handler::Agent }
    }

    /// The same row, for these nodes only.
    pub const fn on(self, nodes: Nodes) -> Self {
        Self { nodes, ..self }
    }
}

impl ClassTable {
    /// The table for a MAD's class and versions. Failing that, it is another version of the class,
    /// which then refuses the version.
    #[inline]
    pub fn find(classes: &'static [Self], header: &Header) -> Option<&'static Self> {
        let class = header.class().without_routing();
        let versions = || classes.iter().filter(|table| table.class == class);
        versions().find(|table| table.has_version_of(header)).or_else(|| versions().next())
    }

    #[inline]
    pub fn has_version_of(&self, header: &Header) -> bool {
        self.flavor == header.flavor() && self.class_version == header.class_version()
    }

    /// Who deals with this operation on an attribute at a port, unless it is unsupported there.
    #[inline]
    pub fn handler(
        &self,
        port: &PortFirmware<'_>,
        attribute: u16,
        operation: Operation,
    ) -> Option<Handler> {
        let row = self.attributes.iter().find(|row| row.id == attribute)?;
        let node_has_it = match row.nodes {
            Nodes::All => true,
            Nodes::Switches => port.is_switch(),
            Nodes::Hosts => !port.is_switch(),
        };
        (node_has_it && row.only.is_none_or(|only| only == operation)).then_some(row.handler)
    }

    #[cfg(test)]
    pub fn attribute_ids(&self) -> impl Iterator<Item = u16> {
        self.attributes.iter().map(|row| row.id)
    }
}
