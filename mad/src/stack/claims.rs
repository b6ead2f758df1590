//! Which agent gets the requests of each class, version, vendor and method.

use rustc_hash::FxHashMap;

use super::registration::MAX_OUIS;
use super::{RegisterError, Registration};
use crate::wire::rmpp::HEADER_END;
use crate::wire::{Header, Method, MgmtClass, Record, VendorHeader};

#[derive(Debug, Default)]
pub(super) struct Claims(FxHashMap<(MgmtClass, u8), Vec<MethodTable>>);

#[derive(Debug)]
struct MethodTable {
    /// 0 in the classes that have none.
    oui: u32,
    /// Masks that do not overlap, none of them empty, with their agents.
    owners: Vec<(u128, usize)>,
}

fn oui_of(registration: &Registration) -> u32 {
    if registration.class.is_some_and(MgmtClass::has_oui) { registration.oui } else { 0 }
}

impl Claims {
    pub fn claim(
        &mut self,
        registration: &Registration,
        agent: usize,
    ) -> Result<(), RegisterError> {
        let Some(class) = registration.class else { return Ok(()) };
        let tables = self.0.entry((class, registration.version)).or_default();
        let oui = oui_of(registration);
        let index = tables.iter().position(|table| table.oui == oui).unwrap_or(tables.len());
        if index == MAX_OUIS {
            return Err(RegisterError::TooManyOuis(class));
        }
        if index == tables.len() {
            tables.push(MethodTable { oui, owners: Vec::new() });
        }
        let owners = &mut tables[index].owners;
        let taken = owners.iter().fold(0, |all, (mask, _)| all | mask) & registration.methods;
        if taken != 0 {
            return Err(RegisterError::MethodTaken(class, Method(taken.trailing_zeros() as u8)));
        }
        if registration.methods != 0 {
            owners.push((registration.methods, agent));
        }
        Ok(())
    }

    /// As in Linux, a vendor's slot is freed when any of its agents goes and no method is claimed.
    pub fn release(&mut self, registration: &Registration, agent: usize) {
        let key = registration.class.map(|class| (class, registration.version));
        let Some(tables) = key.and_then(|key| self.0.get_mut(&key)) else { return };
        tables.retain_mut(|table| {
            table.owners.retain(|&(_, owner)| owner != agent);
            table.oui != oui_of(registration) || !table.owners.is_empty()
        });
    }

    /// The agent that serves a request.
    pub fn find(&self, header: &Header, mad: &[u8]) -> Option<usize> {
        let tables = self.0.get(&(header.class(), header.class_version()))?;
        let oui = match header.class().has_oui() {
            true => VendorHeader::from_bytes(mad.get(HEADER_END..).unwrap_or_default()).oui(),
            false => 0,
        };
        let owners = &tables.iter().find(|table| table.oui == oui)?.owners;
        let method = 1 << (header.method().0 & 0x7f);
        owners.iter().find(|(mask, _)| mask & method != 0).map(|&(_, agent)| agent)
    }
}
