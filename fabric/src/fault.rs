//! Faults that befall packets, by chance or by count, and from a seed.

use std::fmt;
use std::time::Duration;

use madlab_mad::attr::carried_by;
use madlab_mad::attr::opa::{Aggregate, segments};
use madlab_mad::wire::{Attribute, Header, MgmtClass, Packet, Record, data_range};
use serde::{Deserialize, Serialize};

use crate::{Fabric, InputError, NodeId, PortId};

/// The most faults that a lab has at once. Each packet is held against each.
pub const MAX_FAULTS: usize = 4096;
/// A reordered MAD is held back for up to this long, while later ones pass it.
const REORDER_MICROS: u64 = 2000;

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

/// A fault: by default, one that befalls every MAD everywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Fault {
    /// What it does.
    pub effect: Effect,
    /// `NODE:PORT` for all that crosses a port, or `NODE` for all that a node itself sends or gets.
    pub at: Option<String>,
    /// The chance, from 0 to 1, that it befalls a MAD.
    pub probability: f64,
    /// How many more MADs it befalls.
    pub count: Option<u64>,
    /// The only class that it befalls. Class 0x01 includes directed-route SMPs.
    pub class: Option<MgmtClass>,
    /// The only attribute that it befalls, alone or in an Aggregate.
    pub attribute: Option<u16>,
}

/// Names a fault of a lab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultId(pub u64);

/// A fault that has been added to a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActiveFault {
    /// Its name.
    pub id: FaultId,
    /// The fault, with what is left of its count.
    pub fault: Fault,
    /// How many MADs it has befallen.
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

/// How a packet comes by a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    Sent,
    Crossing,
    Received,
}

#[derive(Clone, Debug, PartialEq)]
struct Placed {
    active: ActiveFault,
    place: Option<(NodeId, Option<PortId>)>,
    /// The last packet that it was tried on, since it gets one try at each.
    tried: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Faults {
    placed: Vec<Placed>,
    random: fastrand::Rng,
    last_id: u64,
    packet: u64,
    /// Of the packet that is being carried.
    pub effects: FaultEffects,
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

    /// Leaves it to chance.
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

    fn concerns(&self, header: &Header, mad: &[u8]) -> bool {
        let aggregated = |id| {
            carried_by(header) == Some(&Aggregate::SCHEMA)
                && segments(mad.get(data_range(header).start..).unwrap_or_default())
                    .any(|(head, _)| head.attribute_id() == id)
        };
        let is_class = |class| {
            class == header.class() || (class == MgmtClass::SUBNET && header.class().is_subnet())
        };
        self.count != Some(0)
            && self.class.is_none_or(is_class)
            && self.attribute.is_none_or(|id| id == header.attribute_id() || aggregated(id))
            && (self.effect != Effect::Busy || !header.is_response())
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

impl Faults {
    pub fn new(seed: u64) -> Self {
        Self {
            placed: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            last_id: 0,
            packet: 0,
            effects: FaultEffects::default(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    /// Lets the faults at a port have their way with a packet. True if it is lost.
    #[cold]
    pub fn apply(
        &mut self,
        node: NodeId,
        port: PortId,
        passage: Passage,
        packet: &mut Packet,
    ) -> bool {
        self.packet += u64::from(passage == Passage::Sent);
        let header = Header::from_bytes(&packet.mad);
        for Placed { active: ActiveFault { fault, hits, .. }, place, tried } in &mut self.placed {
            let here = match *place {
                Some((_, Some(own))) => own == port,
                Some((own, None)) => own == node && passage != Passage::Crossing,
                None => true,
            };
            let in_time = passage == Passage::Received
                || !matches!(fault.effect, Effect::Busy | Effect::Pause);
            if !here
                || !in_time
                || !fault.concerns(&header, &packet.mad)
                || std::mem::replace(tried, self.packet) == self.packet
            {
                continue;
            }
            if self.random.f64() >= fault.probability {
                continue;
            }
            *hits += 1;
            fault.count = fault.count.map(|count| count - 1);
            let effects = &mut self.effects;
            match fault.effect {
                Effect::Drop => return true,
                Effect::Delay(delay) => effects.delay = effects.delay.saturating_add(delay),
                Effect::Reorder => {
                    effects.delay = effects
                        .delay
                        .saturating_add(Duration::from_micros(self.random.u64(1..=REORDER_MICROS)));
                }
                Effect::Duplicate => effects.copies = effects.copies.saturating_add(1),
                Effect::Corrupt => {
                    let bit = self.random.usize(..packet.mad.len() * 8);
                    packet.mad[bit / 8] ^= 1 << (bit % 8);
                    effects.corrupted = true;
                }
                Effect::Busy => effects.busy = true,
                Effect::Pause => effects.paused = true,
            }
        }
        false
    }
}

impl Fabric {
    /// Starts chance anew.
    pub fn seed(&mut self, seed: u64) {
        self.faults.random.seed(seed);
    }

    /// Adds a fault.
    pub fn add_fault(&mut self, fault: Fault) -> Result<FaultId, InputError> {
        if !(0.0..=1.0).contains(&fault.probability) {
            return Err(InputError(format!(
                "a probability runs from 0 to 1, not to {}",
                fault.probability
            )));
        }
        if self.faults.placed.len() == MAX_FAULTS {
            return Err(InputError(format!(
                "the lab has reached its limit of {MAX_FAULTS} faults"
            )));
        }
        let mut place = fault.at.as_deref().map(|name| self.find(name)).transpose()?;
        if let (Effect::Busy | Effect::Pause, Some((_, Some(port)))) = (fault.effect, &mut place) {
            *port = self.end_port(*port);
        }
        self.faults.last_id += 1;
        let id = FaultId(self.faults.last_id);
        self.faults.placed.push(Placed {
            active: ActiveFault { id, fault, hits: 0 },
            place,
            tried: 0,
        });
        Ok(id)
    }

    /// The faults, oldest first.
    pub fn faults(&self) -> impl Iterator<Item = &ActiveFault> {
        self.faults.placed.iter().map(|placed| &placed.active)
    }

    /// Removes one fault, or all.
    pub fn clear_faults(&mut self, only: Option<FaultId>) -> Result<(), InputError> {
        if let Some(id) = only.filter(|&id| self.faults().all(|active| active.id != id)) {
            return Err(InputError(format!("there is no fault {}", id.0)));
        }
        self.faults.placed.retain(|placed| only.is_some_and(|id| id != placed.active.id));
        Ok(())
    }

    /// Whether a fault still keeps this end port from reading its receive queue.
    pub fn is_paused(&self, port: PortId) -> bool {
        self.faults.placed.iter().any(|Placed { active, place, .. }| {
            active.fault.effect == Effect::Pause
                && place.is_none_or(|(node, own)| {
                    node == self[port].node && own.is_none_or(|own| own == port)
                })
        })
    }
}
