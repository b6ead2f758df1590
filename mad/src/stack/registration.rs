//! What an agent asks for when it registers, and what no port grants.

use serde::{Deserialize, Serialize};

use crate::wire::{Method, MgmtClass, rmpp};

/// How many vendors one class and version of one port can have.
pub(super) const MAX_OUIS: usize = 8;
/// The highest class version that an agent can claim.
const MAX_CLASS_VERSION: u8 = 0x82;

/// What an agent asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    /// 0 for subnet management, 1 for every other class.
    pub qp: u8,
    /// The class whose requests it gets. An agent with none only sends.
    pub class: Option<MgmtClass>,
    /// The class version whose requests it gets.
    pub version: u8,
    /// One bit for each method whose requests it gets.
    pub methods: u128,
    /// In the classes 0x30 to 0x4f, the vendor whose requests it gets.
    pub oui: u32,
    /// 1 if it uses RMPP, else 0.
    pub rmpp_version: u8,
    /// Whether it does RMPP itself, and gets each segment as it comes.
    pub own_rmpp: bool,
    /// Whether its requests wait their turn when too many await a response, as in later kernels.
    pub flow_control: bool,
    /// Whose rules decide how its requests end.
    pub policy: Policy,
}

/// The rules by which an agent's requests end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    /// Linux's, which the device file has.
    #[default]
    Linux,
    /// The Rust API's. Every request ends with its response, or with an error:
    ///
    /// - It does not time out before timeout × (retries + 1). Linux gives a request that went by
    ///   RMPP one timeout after its last ACK, and never times one that stayed on its own port.
    /// - It is neither retried nor timed out while new segments of its response arrive, and that
    ///   transfer may take more than 40 s.
    /// - It fails at once if its response is too large to be received.
    /// - An agent that serves Set gets the ACKs of its own RMPP responses.
    /// - A response that ends no request is dropped, unless the agent does its own RMPP.
    Full,
}

impl Registration {
    /// Whether the core does RMPP for it.
    pub fn stack_rmpp(&self) -> bool {
        self.rmpp_version != 0 && !self.own_rmpp
    }

    /// Whether it gets the RMPP packets of a response that end no send. One that does its own RMPP
    /// needs them, and Linux gives them to one with no RMPP too.
    pub fn takes_stray_segments(&self) -> bool {
        self.own_rmpp || (self.rmpp_version == 0 && self.policy == Policy::Linux)
    }

    /// Refuses what no port would register.
    pub fn check(&self) -> Result<(), RegisterError> {
        use RegisterError::*;
        let refusal = match self.class {
            _ if self.qp > 1 => NoSuchQp(self.qp),
            _ if self.rmpp_version > rmpp::VERSION => RmppVersion(self.rmpp_version),
            None if self.own_rmpp => OwnRmppWithoutClass,
            None => return Ok(()),
            Some(_) if self.version > MAX_CLASS_VERSION => ClassVersion(self.version),
            Some(class) if !(1..0x50).contains(&class.0) && !class.is_subnet() => Class(class),
            Some(class) if self.oui >> 24 != 0 || (class.has_oui() && self.oui == 0) => Oui(class),
            Some(class) if self.rmpp_version != 0 && !class.has_rmpp() => NoRmpp(class),
            Some(class) if class.is_subnet() != (self.qp == 0) => WrongQp(class, self.qp),
            Some(_) => return Ok(()),
        };
        Err(refusal)
    }

    /// How many of its requests flow control lets await a response.
    pub fn allowance(&self, receive_depth: usize) -> Option<usize> {
        let share = match self.class {
            _ if !self.flow_control => return None,
            Some(MgmtClass::SUBNET_ADMIN) => 32,
            Some(class) if !is_flow_controlled(class) => return None,
            _ => 4,
        };
        Some((receive_depth / share).max(1))
    }
}

/// Whether flow control applies to the requests of a class.
pub fn is_flow_controlled(class: MgmtClass) -> bool {
    class.is_subnet() || matches!(class, MgmtClass::SUBNET_ADMIN | MgmtClass::COMMUNICATION)
}

/// Why an agent was not registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum RegisterError {
    /// Only QP0 and QP1 carry MADs.
    #[error("there is no QP{0} for MADs; use QP0 or QP1")]
    NoSuchQp(u8),
    /// RMPP has one version.
    #[error("RMPP has no version {0}")]
    RmppVersion(u8),
    /// An agent that does its own RMPP needs a class.
    #[error("an agent that does its own RMPP needs a class")]
    OwnRmppWithoutClass,
    /// The class version is beyond Linux's table.
    #[error("class version {0:#04x} is above {MAX_CLASS_VERSION:#04x}")]
    ClassVersion(u8),
    /// The class is beyond Linux's table.
    #[error("class {0} cannot be registered; classes run from 0x01 to 0x4f, and 0x81")]
    Class(MgmtClass),
    /// The OUI is missing or too wide.
    #[error("class {0} needs an OUI from 0x000001 to 0xffffff")]
    Oui(MgmtClass),
    /// RMPP was asked for in a class that has no RMPP header.
    #[error("class {0} has no RMPP")]
    NoRmpp(MgmtClass),
    /// Subnet management goes on QP0, and everything else on QP1.
    #[error("class {0} does not travel on QP{1}")]
    WrongQp(MgmtClass, u8),
    /// Another agent on the port has one of the methods.
    #[error("another agent on this port already serves {1} in class {0}")]
    MethodTaken(MgmtClass, Method),
    /// The class and version has no room for another vendor.
    #[error("class {0} already has {MAX_OUIS} OUIs on this port, which is the limit")]
    TooManyOuis(MgmtClass),
}
