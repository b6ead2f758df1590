//! Faults that apply to packets, by chance or by count, and from a seed.

pub(crate) mod saved;
mod table;

use std::fmt;
use std::time::Duration;

use madlab_mad::wire::MgmtClass;
use serde::{Deserialize, Serialize};

pub use table::Delays;
pub(crate) use table::{FaultHistory, Faults, Passage};

/// The most faults that a lab has at once.
pub const MAX_FAULTS: usize = 4096;
/// The most nodes and ports that its faults name between them, by patterns.
pub const MAX_FAULT_LOCATIONS: usize = 1 << 20;

/// What a fault does to a MAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Effect {
    /// It is lost.
    Drop,
    /// It arrives this much later.
    Delay(Duration),
    /// It arrives twice.
    Duplicate,
    /// It is held back for up to 2 ms, so that later ones pass it.
    Reorder,
    /// One of its bits is flipped, as if the CRCs had missed that.
    Corrupt,
    /// The SMA or PMA that it is for answers with the status Busy.
    Busy,
    /// It stays on the receive queue, until the fault is removed.
    Pause,
}

/// A fault: by default, one that applies to every MAD everywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Fault {
    /// What it does.
    pub effect: Effect,
    /// `NODE:PORT` for all that crosses a port, or `NODE` for all that a node itself sends or gets.
    /// A pattern makes it one fault at all that the pattern fits.
    pub at: Option<String>,
    /// The chance, from 0 to 1, that it applies to a MAD.
    pub probability: f64,
    /// How many more MADs it applies to.
    pub count: Option<u64>,
    /// The only class that it applies to. Class 0x01 includes directed-route SMPs.
    pub class: Option<MgmtClass>,
    /// The only attribute that it applies to, alone or in an Aggregate.
    pub attribute: Option<u16>,
}

/// Names a fault of a lab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FaultId(pub u64);

/// A fault that has been added to a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActiveFault {
    /// Its name.
    pub id: FaultId,
    /// The fault, with what is left of its count.
    pub fault: Fault,
    /// How many MADs it has been applied to.
    pub hits: u64,
}

/// What faults have done to a packet that arrives all the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FaultEffects {
    /// How late it is.
    pub delay: Duration,
    /// How many copies come with it.
    pub copies: u8,
    /// See [`Effect::Corrupt`].
    pub corrupted: bool,
    /// See [`Effect::Busy`].
    pub busy: bool,
    /// See [`Effect::Pause`].
    pub paused: bool,
}

impl Fault {
    /// A fault with this effect.
    pub fn new(effect: Effect) -> Self {
        Self { effect, at: None, probability: 1.0, count: None, class: None, attribute: None }
    }

    /// Confines it to a port or a node; see [`Fault::at`](#structfield.at).
    pub fn at(self, place: &str) -> Self {
        Self { at: Some(place.into()), ..self }
    }

    /// Sets the chance, from 0 to 1, that it applies to a MAD.
    pub fn probability(self, probability: f64) -> Self {
        Self { probability, ..self }
    }

    /// Ends it after this many MADs.
    pub fn count(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Confines it to a class.
    pub fn class(self, class: MgmtClass) -> Self {
        Self { class: Some(class), ..self }
    }

    /// Confines it to an attribute.
    pub fn attribute(self, attribute: u16) -> Self {
        Self { attribute: Some(attribute), ..self }
    }
}

impl Effect {
    /// Whether it changes what the receiving port does, and not the packet on its way.
    fn acts_on_receiver(self) -> bool {
        matches!(self, Self::Busy | Self::Pause)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Drop => "drop",
            Self::Delay(_) => "delay",
            Self::Duplicate => "duplicate",
            Self::Reorder => "reorder",
            Self::Corrupt => "corrupt",
            Self::Busy => "busy",
            Self::Pause => "pause",
        })
    }
}
