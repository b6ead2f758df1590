//! Which agent gets the requests of each class, version, vendor and method.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::registration::MAX_OUIS;
use super::{RegisterError, Registration};
use crate::wire::{Header, Method, MgmtClass, oui_of};

/// Which of the requests that an agent has registered for it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Claim {
    /// Those that the firmware passes on, as every agent does in Linux.
    Unconsumed,
    /// All of them, since the firmware hands the class over.
    Class,
    /// Those of the attribute with this id, which the firmware hands over.
    Attribute(u16),
}

/// The method tables of a port. Each has masks that do not overlap, none of them empty, with their
/// agents.
#[derive(Debug, Default)]
pub(super) struct Claims {
    tables: FxHashMap<Key, Vec<(u128, usize)>>,
    /// How many agents have a hand-over. Nearly always none has, and then none is looked for.
    hand_overs: usize,
}

/// From the high bits down: the claim, the class, the version, and the OUI if the class has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key(u64);

impl Key {
    const OUI_BITS: u32 = 24;

    #[inline]
    fn new(claim: Claim, class: MgmtClass, version: u8, oui: u32) -> Self {
        // Firmware answers an SMP in the same way however it was routed.
        let (kind, [high, low], class) = match claim {
            Claim::Unconsumed => (0, [0; 2], class),
            Claim::Class => (1, [0; 2], class.without_routing()),
            Claim::Attribute(id) => (2, id.to_be_bytes(), class.without_routing()),
        };
        let oui = if class.has_oui() { oui } else { 0 };
        Self(u64::from_be_bytes([kind, high, low, class.0, version, 0, 0, 0]) | u64::from(oui))
    }

    fn without_oui(self) -> u64 {
        self.0 >> Self::OUI_BITS
    }
}

impl Claims {
    pub fn claim(
        &mut self,
        registration: &Registration,
        claim: Claim,
        agent: usize,
    ) -> Result<(), RegisterError> {
        let Some(class) = registration.class else { return Ok(()) };
        let key = Key::new(claim, class, registration.version, registration.oui);
        if !self.tables.contains_key(&key) && self.oui_count(key) == MAX_OUIS {
            return Err(RegisterError::TooManyOuis(class));
        }
        let owners = self.tables.entry(key).or_default();
        let taken = owners.iter().fold(0, |all, (mask, _)| all | mask) & registration.methods;
        if taken != 0 {
            let method = Method(taken.trailing_zeros() as u8);
            return Err(RegisterError::MethodTaken(class, method));
        }
        if registration.methods != 0 {
            owners.push((registration.methods, agent));
        }
        self.hand_overs += usize::from(claim != Claim::Unconsumed);
        Ok(())
    }

    /// As in Linux, a vendor's slot is freed when any of its agents goes and no method is claimed.
    pub fn release(&mut self, registration: &Registration, claim: Claim, agent: usize) {
        let Some(class) = registration.class else { return };
        self.hand_overs -= usize::from(claim != Claim::Unconsumed);
        let key = Key::new(claim, class, registration.version, registration.oui);
        let Some(owners) = self.tables.get_mut(&key) else { return };
        owners.retain(|&(_, owner)| owner != agent);
        if owners.is_empty() {
            self.tables.remove(&key);
        }
    }

    /// The agent that serves a request.
    #[inline]
    pub fn find(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        self.find_hand_over(header, mad).or_else(|| self.owner(Claim::Unconsumed, header, mad))
    }

    /// The agent that the firmware hands a MAD over to. One that has the MAD's attribute goes
    /// before one that has its whole class.
    #[inline]
    pub fn find_hand_over(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        if self.hand_overs == 0 || header.is_response() {
            return None;
        }
        let claims = [Claim::Attribute(header.attribute_id()), Claim::Class];
        claims.into_iter().find_map(|claim| self.owner(claim, header, mad))
    }

    fn owner(&self, claim: Claim, header: &Header, mad: &[u8]) -> Option<usize> {
        let key = Key::new(claim, header.class(), header.class_version(), oui_of(mad));
        let owners = self.tables.get(&key)?;
        let method = 1 << (header.method().0 & 0x7f);
        owners.iter().find(|(mask, _)| mask & method != 0).map(|&(_, agent)| agent)
    }

    /// How many tables there are that differ from that of `key` at most in their OUI.
    fn oui_count(&self, key: Key) -> usize {
        self.tables.keys().filter(|other| other.without_oui() == key.without_oui()).count()
    }
}
