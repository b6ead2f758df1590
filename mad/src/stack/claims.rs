//! Which agent gets the requests of each class, version, vendor and method.

use rustc_hash::FxHashMap;

use super::registration::MAX_OUIS;
use super::{RegisterError, Registration};
use crate::wire::rmpp::HEADER_END;
use crate::wire::{Header, Method, MgmtClass, Record, VendorHeader};

/// The method tables of a port. Each has masks that do not overlap, none of them empty, with their
/// agents.
#[derive(Debug, Default)]
pub(super) struct Claims(FxHashMap<Key, Vec<(u128, usize)>>);

/// A class and a version in the upper half, and in the lower the OUI, if the class has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key(u64);

impl Key {
    #[inline]
    fn new(class: MgmtClass, version: u8, oui: u32) -> Self {
        let oui = if class.has_oui() { oui } else { 0 };
        Self(u64::from(u16::from_be_bytes([class.0, version])) << 32 | u64::from(oui))
    }

    fn class_and_version(self) -> u64 {
        self.0 >> 32
    }
}

impl Claims {
    pub fn claim(
        &mut self,
        registration: &Registration,
        agent: usize,
    ) -> Result<(), RegisterError> {
        let Some(class) = registration.class else { return Ok(()) };
        let key = Key::new(class, registration.version, registration.oui);
        if !self.0.contains_key(&key) && self.oui_count(key) == MAX_OUIS {
            return Err(RegisterError::TooManyOuis(class));
        }
        let owners = self.0.entry(key).or_default();
        let taken = owners.iter().fold(0, |all, (mask, _)| all | mask) & registration.methods;
        if taken != 0 {
            let method = Method(taken.trailing_zeros() as u8);
            return Err(RegisterError::MethodTaken(class, method));
        }
        if registration.methods != 0 {
            owners.push((registration.methods, agent));
        }
        Ok(())
    }

    /// As in Linux, a vendor's slot is freed when any of its agents goes and no method is claimed.
    pub fn release(&mut self, registration: &Registration, agent: usize) {
        let Some(class) = registration.class else { return };
        let key = Key::new(class, registration.version, registration.oui);
        let Some(owners) = self.0.get_mut(&key) else { return };
        owners.retain(|&(_, owner)| owner != agent);
        if owners.is_empty() {
            self.0.remove(&key);
        }
    }

    /// The agent that serves a request.
    #[inline]
    pub fn find(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        let vendor = mad.get(HEADER_END..HEADER_END + VendorHeader::LAYOUT.size);
        let oui = vendor.map_or(0, |vendor| VendorHeader::from_bytes(vendor).oui());
        let key = Key::new(header.class(), header.class_version(), oui);
        let owners = self.0.get(&key)?;
        let method = 1 << (header.method().0 & 0x7f);
        owners.iter().find(|(mask, _)| mask & method != 0).map(|&(_, agent)| agent)
    }

    /// How many tables there are for the class and version of `key`.
    fn oui_count(&self, key: Key) -> usize {
        let keys = self.0.keys().map(|other| other.class_and_version());
        keys.filter(|&other| other == key.class_and_version()).count()
    }
}
