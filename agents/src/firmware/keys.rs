//! M_Key protection, and what a port does about a wrong M_Key or P_Key.

use std::time::Duration;

use madlab_mad::DropReason;
use madlab_mad::stack::Arrival;
use madlab_mad::wire::{Envelope, FieldType, Header, Method};

use super::traps::Trap;
use super::{PortFirmware, Report};

const M_KEY_BITS_AT: usize = 24 * 8;
/// From this level of protection on, a Get without the key is told that the key is 0.
const HIDES_KEY: u8 = 1;
/// From this level on, such a Get is refused, as a Set always is.
const REFUSES_GETS: u8 = 2;

impl PortFirmware<'_> {
    /// Whether an SMP's sender may be told the M_Key, or `None` if the SMP is refused.
    #[inline]
    pub(super) fn check_m_key(
        &mut self,
        header: &Header,
        mad: &[u8],
        arrival: &Arrival,
    ) -> Option<bool> {
        if self.firmware.settings(self.port).m_key == 0 {
            return Some(true);
        }
        let offered = mad.get(..32).map_or(0, |mad| u64::read(mad, M_KEY_BITS_AT, 64));
        let settings = self.firmware.settings_mut(self.port);
        // If the manager that knows the key has gone, another can read it once the lease is over.
        if settings.lease_ends.take_if(|end| *end <= self.now).is_some() {
            settings.m_key_protection = 0;
        }
        if offered == settings.m_key {
            settings.lease_ends = None;
            return Some(true);
        }
        if header.method() == Method::GET && settings.m_key_protection < REFUSES_GETS {
            return Some(settings.m_key_protection < HIDES_KEY);
        }
        settings.m_key_violations = settings.m_key_violations.saturating_add(1);
        if settings.m_key_lease != 0 {
            settings
                .lease_ends
                .get_or_insert(self.now + Duration::from_secs(settings.m_key_lease.into()));
        }
        self.firmware.reports.push(Report::Refused(self.port, DropReason::BadMkey));
        self.raise(Trap::BadMkey { from: arrival.from.lid, header: *header, offered });
        None
    }

    /// Counts and reports a packet that this end port dropped for its P_Key.
    pub fn bad_pkey(&mut self, envelope: &Envelope) {
        let violations = &mut self.firmware.settings_mut(self.port).p_key_violations;
        *violations = violations.saturating_add(1);
        let Envelope { slid, dlid, pkey, sl, .. } = *envelope;
        self.raise(Trap::BadPkey { lids: [slid, dlid], pkey, sl });
    }
}
