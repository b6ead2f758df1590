//! The keys that protect a node's management: M_Key, and on Omni-Path the management P_Key.

use std::time::Duration;

use madlab_fabric::{Counter, PortId};
use madlab_mad::DropReason;
use madlab_mad::attr::ib::PortInfo;
use madlab_mad::stack::{Arrival, Verdict};
use madlab_mad::wire::route::Directed;
use madlab_mad::wire::{
    Attribute, Envelope, Flavor, Header, Lid, Method, MgmtClass, PKey, Record, SmpHeader,
};

use super::open_traps::{BadMkey, BadPkey, ReturnRoute, Trap};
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

pub(super) fn m_key_of(smp: &[u8]) -> u64 {
    SmpHeader::from_bytes(smp.get(Header::LEN..).unwrap_or_default()).m_key()
}

/// Checks an SMP's M_Key. A wrong one is counted and reported in a trap, and gets no response.
pub(super) fn check_m_key(
    sma: &mut PortFirmware<'_>,
    arrival: &Arrival,
    header: &Header,
    mad: &[u8],
) -> Result<KeyAccess, Verdict> {
    let access = check_m_key_of_port(sma, sma.port, arrival, header, mad)?;
    // Each port of a host has a key of its own, which must not be got at through another port.
    if header.attribute_id() == PortInfo::ID
        && !sma.is_switch()
        && let Ok(named) = sma.port_numbered(header.modifier() & 0xff)
        && named != sma.port
    {
        return check_m_key_of_port(sma, named, arrival, header, mad);
    }
    Ok(access)
}

fn check_m_key_of_port(
    sma: &mut PortFirmware<'_>,
    port: PortId,
    arrival: &Arrival,
    header: &Header,
    mad: &[u8],
) -> Result<KeyAccess, Verdict> {
    if sma.firmware.settings(port).m_key == 0 {
        return Ok(KeyAccess::Shown);
    }
    let (m_key, settings) = (m_key_of(mad), sma.firmware.settings_mut(port));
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
    let route = return_route(header, mad);
    let smp = BadMkey { from: arrival.from.lid, header: *header, m_key, route };
    sma.raise_at(port, Trap::BadMkey(smp));
    Err(refuse(sma, arrival, DropReason::BadMkey))
}

/// The way back to the sender of a directed-route SMP.
fn return_route(header: &Header, smp: &[u8]) -> Option<ReturnRoute> {
    if header.class() != MgmtClass::SUBNET_DIRECTED {
        return None;
    }
    let route = Directed::read(smp, if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib });
    let port = |hop| if hop <= route.count { route.back(smp, hop) } else { 0 };
    let ports = std::array::from_fn(|hop| port(hop as u8));
    Some(ReturnRoute { dr_slid: route.slid, hops: route.count, ports })
}

/// Omni-Path's check of an SMP. One that stays on its port must be in the management partition;
/// the hardware has checked one that came from another port.
pub(super) fn check_opa_smp(
    sma: &mut PortFirmware<'_>,
    arrival: &Arrival,
    header: &Header,
    mad: &[u8],
) -> Result<KeyAccess, Verdict> {
    if arrival.local && !is_management(matched_pkey(sma, arrival)) {
        sma.fabric[sma.port].counters.add(Counter::PortRcvConstraintErrors, 1);
        return Err(refuse(sma, arrival, DropReason::BadPkey));
    }
    check_m_key(sma, arrival, header, mad)
}

/// The check of Omni-Path's PMA, as in `hfi1_pkey_validation_pma` of Linux. Another port must ask
/// in the management partition, and nobody may ask a full member of it as a limited one.
pub(super) fn check_opa_pma_pkey(
    pma: &mut PortFirmware<'_>,
    arrival: &Arrival,
    _: &Header,
    _: &[u8],
) -> Result<KeyAccess, Verdict> {
    let pkey = matched_pkey(pma, arrival);
    // A port that has no LID yet reaches its own PMA by the permissive LID.
    let from = arrival.from.lid;
    let is_own = from == pma.fabric[pma.port].lid || from == Lid::PERMISSIVE;
    let is_full_member = pma.fabric.pkeys(pma.port).contains(&PKey::DEFAULT);
    if (!is_own && !is_management(pkey)) || (pkey == PKey::DEFAULT_LIMITED && is_full_member) {
        return Err(refuse(pma, arrival, DropReason::BadPkey));
    }
    Ok(KeyAccess::Shown)
}

fn is_management(pkey: PKey) -> bool {
    pkey.partition() == PKey::DEFAULT.partition()
}

/// The entry of the port's P_Key table that a MAD was taken in with.
fn matched_pkey(port: &PortFirmware<'_>, arrival: &Arrival) -> PKey {
    let table = port.fabric.pkeys(port.port);
    let index = arrival.from.pkey.index_in(table).ok();
    index.and_then(|index| table.get(usize::from(index))).copied().unwrap_or_default()
}

/// Drops a request for its key. If it never left its port, the send fails, as EINVAL does in Linux.
pub(super) fn refuse(
    port: &mut PortFirmware<'_>,
    arrival: &Arrival,
    reason: DropReason,
) -> Verdict {
    port.firmware.reports.push(Report::Refused(arrival.header, reason));
    if arrival.local { Verdict::Failed } else { Verdict::Consumed }
}

impl PortFirmware<'_> {
    /// Counts and reports a packet that this end port dropped for its P_Key.
    pub fn bad_pkey(&mut self, envelope: &Envelope) {
        let settings = self.firmware.settings_mut(self.port);
        settings.p_key_violations = settings.p_key_violations.saturating_add(1);
        let Envelope { slid, dlid, pkey, sl, source_qp, dest_qp, .. } = *envelope;
        self.raise(Trap::BadPkey(BadPkey { slid, dlid, pkey, sl, source_qp, dest_qp }));
    }
}

#[cfg(test)]
mod tests {
    use madlab_fabric::Topology;
    use madlab_mad::attr::ib::{LedInfo, SmInfo};
    use madlab_mad::attr::opa;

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
        assert!(matches!(star.reports()[..], [Report::Refused(_, DropReason::BadMkey)]));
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
    fn a_local_smp_with_a_wrong_key_fails() {
        assert_eq!(protected(2).process_local(HOST, &get::<PortInfo>(0)), Verdict::Failed);
    }

    #[test]
    fn sm_info_with_a_wrong_key_is_a_violation() {
        let mut star = protected(2);
        star.process(HOST, &get::<SmInfo>(0));
        assert_eq!(port_info_with_key(&mut star).m_key_violations(), 1);
    }

    #[test]
    fn a_set_can_only_clear_the_count_of_violations() {
        let mut star = Star::ib();
        star.at(HOST).bad_pkey(&Envelope::default());
        let counts = [7, 0].map(|count| {
            let info = star.change_port(HOST, 0, |info| info.set_p_key_violations(count));
            info.unwrap().p_key_violations()
        });
        assert_eq!(counts, [1, 0]);
    }

    #[test]
    fn a_hosts_port_is_protected_from_its_other_port_too() {
        let text = "Switch 2 \"s\"\n[1] \"h\"[1]\n[2] \"h\"[2]\n\nHca 2 \"h\"\n[1] \"s\"[1]\n[2] \"s\"[2]\n";
        let mut star = Star::of(Topology::from_text(text).unwrap());
        star.change_port("h:2", 0, |info| info.set_m_key(KEY).set_m_key_protect_bits(2)).unwrap();
        let answered = [1, 2].map(|port| star.process("h:1", &get::<PortInfo>(port)).0);
        assert_eq!(answered, [Verdict::Reply(0), Verdict::Consumed]);
    }

    const OPA_PKEYS: [PKey; 3] = [PKey(0x8001), PKey::DEFAULT_LIMITED, PKey::DEFAULT];

    fn pma_request(pkey: PKey) -> Mad {
        Mad { pkey, ..get::<opa::ClassPortInfo>(0) }
    }

    #[test]
    fn omni_paths_pma_answers_another_port_only_as_a_full_manager() {
        let answered = OPA_PKEYS.map(|pkey| is_answered(&mut Star::opa(), &pma_request(pkey)));
        assert_eq!(answered, [false, false, true]);
    }

    #[test]
    fn omni_paths_pma_answers_its_own_port_in_a_data_partition() {
        let mut star = Star::opa();
        star.change_opa_port(HOST, 0, |info| info.set_lid(SM_LID.0.into())).unwrap();
        let answered = OPA_PKEYS.map(|pkey| is_answered(&mut star, &pma_request(pkey)));
        assert_eq!(answered, [true, false, true]);
    }

    #[test]
    fn the_pma_of_a_limited_member_answers_with_that_key() {
        let mut star = Star::opa();
        star.fabric.set_pkeys(star.port(HOST), 2, &[PKey(0)]);
        assert!(is_answered(&mut star, &pma_request(PKey::DEFAULT_LIMITED)));
    }

    #[test]
    fn a_local_omni_path_smp_needs_either_management_key() {
        let failed = OPA_PKEYS.map(|pkey| {
            let smp = Mad { pkey, ..get::<opa::NodeInfo>(0) };
            Star::opa().process_local(HOST, &smp) == Verdict::Failed
        });
        assert_eq!(failed, [true, false, false]);
    }

    #[test]
    fn a_bad_pkey_is_counted() {
        let mut star = Star::ib();
        star.at(HOST).bad_pkey(&Envelope::default());
        assert_eq!(star.get::<PortInfo>(HOST, 0).unwrap().p_key_violations(), 1);
    }
}
