//! Registering and unregistering agents.

use super::pair::*;

fn refusal(registration: Registration) -> Option<RegisterError> {
    Pair::bare(HOST, |_| {}).register(NEAR, registration).err()
}

#[test]
fn only_qp0_and_qp1_have_agents() {
    let refusals = [0, 1, 2].map(|qp| refusal(Registration { qp, ..<_>::default() }));
    assert_eq!(refusals, [None, None, Some(RegisterError::NoSuchQp(2))]);
}

#[test]
fn rmpp_has_one_version() {
    let refused = refusal(Registration { rmpp_version: 2, ..serving(&[]) });
    assert_eq!(refused, Some(RegisterError::RmppVersion(2)));
}

#[test]
fn an_agent_that_does_its_own_rmpp_needs_a_class() {
    let refused = refusal(Registration { own_rmpp: true, ..<_>::default() });
    assert_eq!(refused, Some(RegisterError::OwnRmppWithoutClass));
}

#[test]
fn class_versions_run_to_0x82() {
    let refusals = [0x82, 0x83].map(|version| refusal(Registration { version, ..serving(&[]) }));
    assert_eq!(refusals, [None, Some(RegisterError::ClassVersion(0x83))]);
}

#[test]
fn classes_run_from_1_to_0x4f_with_0x81_besides() {
    let is_refused = |class| {
        let class = MgmtClass(class);
        refusal(Registration { oui: OUI, ..in_class(class) }) == Some(RegisterError::Class(class))
    };
    let refused = [0, 1, 0x4f, 0x50, 0x81, 0x82].map(is_refused);
    assert_eq!(refused, [true, false, false, true, false, true]);
}

#[test]
fn a_vendor_class_needs_an_oui_of_24_bits() {
    let refusals =
        [0, 0xff_ffff, 0x100_0000].map(|oui| refusal(Registration { oui, ..serving(&[]) }));
    assert_eq!(
        refusals,
        [Some(RegisterError::Oui(VENDOR)), None, Some(RegisterError::Oui(VENDOR))]
    );
}

#[test]
fn rmpp_needs_a_class_that_has_it() {
    let refused = refusal(Registration { rmpp_version: 1, ..in_class(MgmtClass(9)) });
    assert_eq!(refused, Some(RegisterError::NoRmpp(MgmtClass(9))));
}

#[test]
fn a_class_is_registered_on_its_own_qp() {
    for (class, qp) in [(MgmtClass::SUBNET, 1), (MgmtClass(9), 0)] {
        let refused = refusal(Registration { qp, ..in_class(class) });
        assert_eq!(refused, Some(RegisterError::WrongQp(class, qp)));
    }
}

#[test]
fn a_method_has_one_agent() {
    let mut pair = Pair::new().with(FAR, serving(&[Method::REPORT]));
    for taken in [Method::SET, Method::REPORT] {
        let refused = pair.register(FAR, serving(&[taken, Method::TRAP]));
        assert_eq!(refused, Err(RegisterError::MethodTaken(VENDOR, taken)));
    }
}

#[test]
fn another_vendor_or_version_may_claim_the_same_method() {
    let mut pair = Pair::new();
    assert!(pair.register(FAR, Registration { oui: 7, ..serving(&[Method::GET]) }).is_ok());
    assert!(pair.register(FAR, Registration { version: 2, ..serving(&[Method::GET]) }).is_ok());
}

#[test]
fn a_class_without_vendors_ignores_the_oui() {
    let mut pair = Pair::new().with(FAR, in_class(MgmtClass(9)));
    assert!(pair.register(FAR, Registration { oui: 7, ..in_class(MgmtClass(9)) }).is_err());
}

#[test]
fn a_class_has_eight_vendors_until_one_goes() {
    let mut pair = Pair::bare(HOST, |_| {});
    let vendor = |oui| Registration { oui, ..serving(&[]) };
    let agents: Vec<_> = (1..=8).map(|oui| pair.register(NEAR, vendor(oui)).unwrap()).collect();
    assert_eq!(pair.register(NEAR, vendor(9)), Err(RegisterError::TooManyOuis(VENDOR)));
    pair.unregister(NEAR, agents[3]);
    assert_eq!([9, 10].map(|oui| pair.register(NEAR, vendor(oui)).is_ok()), [true, false]);
}

#[test]
fn unregistering_frees_the_agents_own_methods_and_no_others() {
    let mut pair = Pair::new().with(FAR, serving(&[Method::REPORT]));
    pair.unregister(FAR, pair.agent(FAR));
    let are_free =
        [Method::REPORT, Method::GET].map(|method| pair.register(FAR, serving(&[method])).is_ok());
    assert_eq!(are_free, [true, false]);
}

#[test]
fn unregistering_cancels_the_agents_own_sends_and_no_others() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let agent = pair.register(NEAR, serving(&[])).unwrap();
    let ids = [1, 2, 3].map(|tid| pair.send(NEAR, get().tid(tid)));
    pair.set_timeout(ids[0], Duration::ZERO);
    pair.unregister(NEAR, agent);
    assert_eq!(pair.ports[NEAR].ended, ids.map(|id| (id, End::Cancelled)));
}

#[test]
fn a_late_response_does_not_reach_the_next_agent() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let response = pair.take_one(NEAR).reply();
    pair.unregister(NEAR, pair.agent(NEAR));
    pair.register(NEAR, serving(&[])).unwrap();
    pair.send(NEAR, get());
    pair.inject(NEAR, response);
    assert_eq!(
        (pair.ends(NEAR), pair.drops()),
        (vec![End::Cancelled], vec![DropReason::Unmatched])
    );
}

#[test]
fn when_the_high_tids_wrap_those_in_use_are_skipped() {
    let mut pair = Pair::bare(HOST, |_| {}).with(NEAR, serving(&[]));
    let first = pair.agent(NEAR).high_tid;
    (1..1 << 24).for_each(|_| _ = pair.cx.next_high_tid());
    assert_eq!(pair.register(NEAR, serving(&[])).unwrap().high_tid, first + 1);
}

#[test]
fn the_vendors_of_one_class_and_version_do_not_count_against_another() {
    let mut pair = Pair::bare(HOST, |_| {});
    for (class, version) in [(0x30, 1), (0x30, 2), (0x31, 1)] {
        for oui in 1..=8 {
            let class = Some(MgmtClass(class));
            let asked = Registration { class, version, oui, ..serving(&[Method::GET]) };
            assert!(pair.register(NEAR, asked).is_ok(), "{asked:?}");
        }
    }
}
