//! What an agent is registered as.

use std::time::Duration;

use madlab_mad::stack::{Policy, Registration};
use madlab_mad::wire::{Attribute, Flavor, Method, MgmtClass, Record, Schema};

/// Who splits an agent's long messages into MADs, and joins them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rmpp {
    /// Nobody: each message is one MAD.
    Off,
    /// The stack. This is the default in every class that has RMPP.
    Stack,
    /// The agent, which gets each segment as it comes.
    Own,
}

/// What an agent is registered as, and how its requests are timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Class {
    pub(super) class: MgmtClass,
    pub(super) version: Option<u8>,
    pub(super) oui: u32,
    pub(super) rmpp: Rmpp,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    methods: u128,
    flow_control: bool,
    also_directed: bool,
}

impl Class {
    /// An agent of this class that only sends. Its requests wait 1 s, and are retried 3 times.
    pub const fn new(class: MgmtClass) -> Self {
        Self {
            class,
            version: None,
            oui: 0,
            rmpp: if class.has_rmpp() { Rmpp::Stack } else { Rmpp::Off },
            timeout: Duration::from_secs(1),
            retries: 3,
            methods: 0,
            flow_control: true,
            also_directed: false,
        }
    }

    /// A vendor's class. Those from 0x30 to 0x4f are told apart by OUI, and have RMPP.
    pub const fn vendor(class: u8, oui: u32) -> Self {
        Self { oui, ..Self::new(MgmtClass(class)) }
    }

    /// The class that an attribute belongs to, with its vendor and version.
    pub const fn of<A: Attribute>() -> Self {
        Self { oui: A::SCHEMA.oui, version: A::CLASS_VERSION, ..Self::new(A::SCHEMA.class) }
    }

    /// Subnet management. It sends by LID and by directed route, and serves the former.
    pub const fn subnet() -> Self {
        Self::new(MgmtClass::SUBNET)
    }

    /// Subnet management that serves both kinds of request, as a subnet manager does.
    /// [`crate::Request::route_back`] leads to the sender of either.
    ///
    /// Linux has a class for each kind, so this takes two of an open port's 32 agents.
    pub const fn subnet_any_route() -> Self {
        Self { also_directed: true, ..Self::subnet() }
    }

    /// Subnet administration.
    pub const fn subnet_admin() -> Self {
        Self::new(MgmtClass::SUBNET_ADMIN)
    }

    /// Performance management.
    pub const fn performance() -> Self {
        Self::new(MgmtClass::PERFORMANCE)
    }

    /// Claims the requests that have these methods.
    pub fn serving(mut self, methods: impl IntoIterator<Item = Method>) -> Self {
        self.methods |= methods.into_iter().fold(0, |mask, method| mask | 1 << (method.0 & 0x7f));
        self
    }

    /// Sets the class version, which is otherwise the usual one for the class and the port.
    pub const fn version(self, version: u8) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Says who does RMPP.
    pub fn rmpp(self, rmpp: Rmpp) -> Self {
        Self { rmpp, ..self }
    }

    /// Sets how long each attempt of a request waits.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how many attempts follow the first.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Says whether SMP, SA and CM requests wait their turn when many await a response, as they
    /// do by default. A request's timeout starts when its turn comes.
    pub fn flow_control(self, flow_control: bool) -> Self {
        Self { flow_control, ..self }
    }

    /// What has to be registered besides this, for the requests that come by directed route.
    pub(super) fn for_directed_requests(&self) -> Option<Self> {
        let directed = Self { class: MgmtClass::SUBNET_DIRECTED, also_directed: false, ..*self };
        (self.also_directed && self.serves_requests()).then_some(directed)
    }

    pub(super) fn serves_requests(&self) -> bool {
        self.methods != 0
    }

    /// For `attribute!`: the schema of the attribute `id` of this class.
    #[doc(hidden)]
    pub const fn schema<R: Record>(self, flavor: Flavor, id: u16) -> Schema {
        assert!(
            !self.class.has_oui() || matches!(self.oui, 1..=0xff_ffff),
            "the classes 0x30 to 0x4f need an OUI from 0x000001 to 0xffffff"
        );
        Schema::new::<R>(flavor, self.class, self.oui, id)
    }

    /// For `attribute!`: the version that [`Class::version`] has set.
    #[doc(hidden)]
    pub const fn given_version(self) -> Option<u8> {
        self.version
    }

    pub(super) fn registration(&self, port: Flavor) -> Registration {
        Registration {
            qp: u8::from(!self.class.is_subnet()),
            class: Some(self.class),
            version: self.version.unwrap_or(self.class.usual_version(port)),
            methods: self.methods,
            oui: self.oui,
            rmpp_version: u8::from(self.rmpp != Rmpp::Off),
            own_rmpp: self.rmpp == Rmpp::Own,
            flow_control: self.flow_control,
            policy: Policy::Full,
        }
    }
}
