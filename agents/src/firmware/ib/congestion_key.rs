//! The CC_Key, which protects congestion control as the M_Key does subnet management.

use std::time::Duration;

use madlab_mad::attr::ib::CongestionKeyInfo;
use madlab_mad::stack::{Arrival, Verdict};
use madlab_mad::wire::{CongestionHeader, Header, Method, Record};
use madlab_mad::{DropReason, Time};

use crate::firmware::keys::refuse;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, KeyAccess, Request};

/// An end port's key, and what has been tried against it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::firmware) struct CcKey {
    pub info: CongestionKeyInfo,
    /// The lease starts to run out at the first request that is refused.
    pub lease_end: Option<Time>,
}

/// A Set needs the key, and so does a Get while the protect bit is set. A request that is refused
/// is counted, and gets no response.
pub(super) fn check_cc_key(
    port: &mut PortFirmware<'_>,
    arrival: &Arrival,
    header: &Header,
    mad: &[u8],
) -> Result<KeyAccess, Verdict> {
    let key = port.firmware.cc_keys.get_mut(&port.port).filter(|key| key.info.cc_key() != 0);
    let Some(CcKey { info, lease_end }) = key else { return Ok(KeyAccess::Shown) };
    // If the manager that knows the key has gone, another can read it once the lease is over.
    if lease_end.take_if(|end| *end <= port.now).is_some() {
        info.set_protect_bit(false);
    }
    let given = CongestionHeader::from_bytes(mad.get(Header::LEN..).unwrap_or_default());
    if given.cc_key() == info.cc_key() {
        *lease_end = None;
        return Ok(KeyAccess::Shown);
    }
    if header.method() == Method::GET && !info.protect_bit() {
        return Ok(KeyAccess::Shown);
    }
    info.set_violations(info.violations().saturating_add(1));
    if info.lease_period() != 0 {
        lease_end.get_or_insert(port.now + Duration::from_secs(info.lease_period().into()));
    }
    Err(refuse(port, arrival, DropReason::BadCcKey))
}

/// A Set can clear the count of violations, but not give it another value.
pub(super) fn key_info(port: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let keys = &mut port.firmware.cc_keys;
    let mut info = keys.get(&port.port).map(|key| key.info).unwrap_or_default();
    if request.is_set() {
        let given: CongestionKeyInfo = request.read();
        info.set_cc_key(given.cc_key())
            .set_protect_bit(given.protect_bit())
            .set_lease_period(given.lease_period());
        if given.violations() == 0 {
            info.set_violations(0);
        }
        keys.insert(port.port, CcKey { info, lease_end: None });
    }
    request.answer(&info)
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::ib::CaCongestionSetting;

    use super::*;
    use crate::firmware::Report;
    use crate::firmware::testing::*;

    const KEY: u64 = 0x1122_3344_5566_7788;
    const LEASE: Duration = Duration::from_secs(10);

    fn key(protect_bit: bool) -> CongestionKeyInfo {
        *CongestionKeyInfo::default()
            .set_cc_key(KEY)
            .set_protect_bit(protect_bit)
            .set_lease_period(10)
    }

    fn with(key: CongestionKeyInfo) -> Star {
        let mut star = Star::ib();
        star.set(HOST, 0, &key).unwrap();
        star
    }

    fn ask_with_key(star: &mut Star, mad: Mad) -> CongestionKeyInfo {
        star.ask(HOST, &Mad { m_key: KEY, ..mad }).unwrap()
    }

    fn is_answered(star: &mut Star, mad: &Mad) -> bool {
        matches!(star.process(HOST, mad).0, Verdict::Reply(_))
    }

    #[test]
    fn without_the_protect_bit_anybody_reads_the_key() {
        assert_eq!(with(key(false)).get(HOST, 0), Ok(key(false)));
    }

    #[test]
    fn a_set_always_needs_the_key() {
        assert!(!is_answered(&mut with(key(false)), &set(0, &CaCongestionSetting::default())));
    }

    #[test]
    fn a_refused_get_is_counted_and_reported() {
        let mut star = with(key(true));
        assert!(!is_answered(&mut star, &get::<CaCongestionSetting>(0)));
        assert!(matches!(star.reports()[..], [Report::Refused(_, DropReason::BadCcKey)]));
        assert_eq!(ask_with_key(&mut star, get::<CongestionKeyInfo>(0)).violations(), 1);
    }

    #[test]
    fn a_set_can_only_clear_the_count_of_violations() {
        let mut star = with(key(true));
        star.process(HOST, &get::<CongestionKeyInfo>(0));
        let counts = [7, 0].map(|count| {
            ask_with_key(&mut star, set(0, key(true).set_violations(count))).violations()
        });
        assert_eq!(counts, [1, 0]);
    }

    #[test]
    fn the_protection_ends_a_lease_after_the_first_wrong_key() {
        let mut star = with(key(true));
        star.advance(LEASE);
        let answered = [(); 3].map(|()| {
            let answered = is_answered(&mut star, &get::<CongestionKeyInfo>(0));
            star.advance(LEASE / 2);
            answered
        });
        assert_eq!(answered, [false, false, true]);
    }

    #[test]
    fn the_right_key_renews_the_lease() {
        let mut star = with(key(true));
        star.process(HOST, &get::<CongestionKeyInfo>(0));
        ask_with_key(&mut star, get::<CongestionKeyInfo>(0));
        star.advance(LEASE);
        assert!(!is_answered(&mut star, &get::<CongestionKeyInfo>(0)));
    }

    #[test]
    fn a_restart_forgets_the_key() {
        let mut star = with(key(true));
        star.restart(HOST);
        assert_eq!(star.get(HOST, 0), Ok(CongestionKeyInfo::default()));
    }
}
