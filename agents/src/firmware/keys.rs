//! M_Key protection, and what a port does about a wrong M_Key or P_Key.

use std::time::Duration;

use madlab_mad::DropReason;
use madlab_mad::stack::{Arrival, Verdict};
use madlab_mad::wire::{Envelope, Header, Method, Record, SmpHeader};

use super::open_traps::{BadMkey, BadPkey, Trap};
use super::port::PortFirmware;
use super::request::KeyAccess;
use super::state::Report;

/// From this value of M_KeyProtectBits on, a Get without the key is told that the key is 0.
const HIDES_KEY: u8 = 1;
/// From this value on, such a Get is refused, as a Set always is.
const REFUSES_GETS: u8 = 2;

/// The check of a class that no key protects.
pub(super) fn no_key(
    _: &mut PortFirmware<'_>,
    _: &Arrival,
    _: &Header,
    _: &[u8],
) -> Result<KeyAccess, Verdict> {
    Ok(KeyAccess::Shown)
}

/// Checks an SMP's M_Key. A wrong one is counted and reported in a trap, and gets no response.
pub(super) fn check_m_key(
    sma: &mut PortFirmware<'_>,
    arrival: &Arrival,
    header: &Header,
    mad: &[u8],
) -> Result<KeyAccess, Verdict> {
    if sma.firmware.settings(sma.port).m_key == 0 {
        return Ok(KeyAccess::Shown);
    }
    let m_key = SmpHeader::from_bytes(mad.get(Header::LEN..).unwrap_or_default()).m_key();
    let settings = sma.firmware.settings_mut(sma.port);
    // If the manager that knows the key has gone, another can read it once the lease is over.
    if settings.m_key_lease_end.take_if(|end| *end <= sma.now).is_some() {
        settings.m_key_protect_bits = 0;
    }
    if m_key == settings.m_key {
        settings.m_key_lease_end = None;
        return Ok(KeyAccess::Shown);
    }
    if header.method() == Method::GET && settings.m_key_protect_bits < REFUSES_GETS {
        let is_hidden = settings.m_key_protect_bits >= HIDES_KEY;
        return Ok(if is_hidden { KeyAccess::Hidden } else { KeyAccess::Shown });
    }
    settings.m_key_violations = settings.m_key_violations.saturating_add(1);
    if settings.m_key_lease_period != 0 {
        let period = Duration::from_secs(settings.m_key_lease_period.into());
        settings.m_key_lease_end.get_or_insert(sma.now + period);
    }
    sma.firmware.reports.push(Report::Refused(sma.port, DropReason::BadMkey));
    sma.raise(Trap::BadMkey(BadMkey { from: arrival.from.lid, header: *header, m_key }));
    Err(Verdict::Consumed)
}

impl PortFirmware<'_> {
    /// Counts and reports a packet that this end port dropped for its P_Key.
    pub fn bad_pkey(&mut self, envelope: &Envelope) {
        let settings = self.firmware.settings_mut(self.port);
        settings.p_key_violations = settings.p_key_violations.saturating_add(1);
        let Envelope { slid, dlid, pkey, sl, .. } = *envelope;
        self.raise(Trap::BadPkey(BadPkey { slid, dlid, pkey, sl }));
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::ib::{LedInfo, PortInfo};

    use super::super::testing::*;
    use super::*;

    const KEY: u64 = 0x1122_3344_5566_7788;
    const LEASE: Duration = Duration::from_secs(10);

    fn protected(protect_bits: u8) -> Star {
        let mut star = Star::ib();
        star.change_port(HOST, 0, |info| {
            info.set_m_key(KEY).set_m_key_protect_bits(protect_bits).set_m_key_lease_period(10)
        })
        .unwrap();
        star.reports();
        star
    }

    fn port_info_with_key(star: &mut Star) -> PortInfo {
        star.ask(HOST, &Mad { m_key: KEY, ..get::<PortInfo>(0) }).unwrap()
    }

    fn is_answered(star: &mut Star, mad: &Mad) -> bool {
        matches!(star.process(HOST, mad).0, Verdict::Reply(_))
    }

    #[test]
    fn without_protection_anybody_reads_the_key() {
        assert_eq!(protected(0).get::<PortInfo>(HOST, 0).unwrap().m_key(), KEY);
    }

    #[test]
    fn the_first_level_of_protection_hides_the_key() {
        assert_eq!(protected(1).get::<PortInfo>(HOST, 0).unwrap().m_key(), 0);
    }

    #[test]
    fn the_second_level_of_protection_refuses_a_get() {
        assert!(!is_answered(&mut protected(2), &get::<PortInfo>(0)));
    }

    #[test]
    fn a_set_always_needs_the_key() {
        assert!(!is_answered(&mut protected(0), &set(0, &LedInfo::default())));
    }

    #[test]
    fn the_right_key_passes_every_level() {
        assert_eq!(port_info_with_key(&mut protected(3)).m_key(), KEY);
    }

    #[test]
    fn a_wrong_key_is_counted_and_reported() {
        let mut star = protected(2);
        star.process(HOST, &get::<PortInfo>(0));
        assert_eq!(star.reports(), [Report::Refused(star.port(HOST), DropReason::BadMkey)]);
        assert_eq!(port_info_with_key(&mut star).m_key_violations(), 1);
    }

    #[test]
    fn the_protection_ends_a_lease_after_the_first_wrong_key() {
        let mut star = protected(2);
        star.advance(LEASE);
        let answered = [(); 3].map(|()| {
            let answered = is_answered(&mut star, &get::<PortInfo>(0));
            star.advance(LEASE / 2);
            answered
        });
        assert_eq!(answered, [false, false, true]);
    }

    #[test]
    fn the_right_key_renews_the_lease() {
        let mut star = protected(2);
        star.process(HOST, &get::<PortInfo>(0));
        port_info_with_key(&mut star);
        star.advance(LEASE);
        assert!(!is_answered(&mut star, &get::<PortInfo>(0)));
    }

    #[test]
    fn a_bad_pkey_is_counted() {
        let mut star = Star::ib();
        star.at(HOST).bad_pkey(&Envelope::default());
        assert_eq!(star.get::<PortInfo>(HOST, 0).unwrap().p_key_violations(), 1);
    }
}
