//! What becomes of a packet that is no response.

use super::pair::*;

fn drops_of(mad: Mad, change: impl FnOnce(&mut Envelope)) -> Vec<DropReason> {
    let mut pair = Pair::new();
    pair.inject_with(FAR, mad, change);
    pair.drops()
}

#[test]
fn a_request_goes_to_the_agent_that_claims_its_method() {
    let mut pair = Pair::new();
    let (server, reporter) = (pair.agent(FAR), pair.register(FAR, serving(&[Method::REPORT])));
    pair.inject(FAR, mad(Method::REPORT));
    pair.inject(FAR, get());
    let agents: Vec<_> = pair.delivered(FAR).iter().map(|mad| mad.agent).collect();
    assert_eq!(agents, [reporter.unwrap(), server]);
}

#[test]
fn a_request_of_another_vendor_or_version_is_not_claimed() {
    let mut pair = Pair::new();
    let mut other_vendor = get();
    other_vendor.bytes[39] ^= 1;
    pair.inject(FAR, other_vendor);
    pair.inject(FAR, get().header(|header| header.set_class_version(2)));
    assert_eq!(pair.delivered(FAR), []);
}

#[test]
fn a_request_comes_with_the_address_to_answer_to() {
    let mut pair = Pair::new();
    pair.ports[FAR].lmc = 2;
    pair.inject_with(FAR, get(), |envelope| (envelope.dlid, envelope.sl) = (Lid(8 + 3), 5));
    let expected = Peer { sl: 5, path_bits: 3, pkey: PKeyChoice::Index(1), ..peer(NEAR) };
    assert_eq!(pair.delivered(FAR)[0].from, expected);
}

#[test]
fn a_packet_to_the_permissive_lid_has_no_path_bits() {
    let mut pair = Pair::new();
    pair.ports[FAR].lmc = 2;
    pair.inject_with(FAR, get(), |envelope| envelope.dlid = Lid::PERMISSIVE);
    assert_eq!(pair.delivered(FAR)[0].from.path_bits, 0);
}

#[test]
fn a_grh_is_turned_round_for_the_answer() {
    let mut pair = Pair::new();
    pair.inject_with(FAR, get(), |envelope| envelope.grh = grh_to(FAR, 1));
    let expected = GlobalRoute {
        gid: gid(NEAR, 0),
        gid_index: 1,
        hop_limit: 255,
        traffic_class: 2,
        flow_label: 3,
    };
    assert_eq!(pair.delivered(FAR)[0].from.global, Some(expected));
}

#[test]
fn a_packet_for_a_gid_that_the_port_lacks_is_dropped() {
    assert_eq!(
        drops_of(get(), |envelope| envelope.grh = grh_to(FAR, 2)),
        [DropReason::WrongAddress]
    );
}

#[test]
fn a_packet_for_another_qp_than_it_came_from_is_dropped() {
    assert_eq!(drops_of(get(), |envelope| envelope.dest_qp = 2), [DropReason::WrongQp]);
}

#[test]
fn subnet_management_travels_on_qp0_and_nothing_else_does() {
    let on = |qp: u8| {
        move |envelope: &mut Envelope| (envelope.source_qp, envelope.dest_qp) = (qp, qp.into())
    };
    assert_eq!(drops_of(get(), on(0)), [DropReason::WrongQp]);
    assert_eq!(drops_of(get().class(MgmtClass::SUBNET), on(1)), [DropReason::WrongQp]);
}

#[test]
fn an_infiniband_port_drops_omni_paths_base_version() {
    assert_eq!(drops_of(get().jumbo(), |_| {}), [DropReason::BadBaseVersion]);
}

#[test]
fn an_omni_path_port_takes_both_base_versions() {
    let mut pair = Pair::jumbo();
    [get(), get().jumbo()].into_iter().for_each(|mad| pair.inject(FAR, mad));
    assert_eq!(pair.delivered(FAR).len(), 2);
}

#[test]
fn communication_management_takes_only_send_but_for_class_port_info() {
    let passes =
        [(Method::SEND, 0x10), (Method::GET, 1), (Method::GET, 0x10)].map(|(method, id)| {
            let mut pair = Pair::new();
            let mad = mad(method).class(MgmtClass::COMMUNICATION);
            pair.inject(FAR, mad.header(|header| header.set_attribute_id(id)));
            pair.ports[FAR].seen_by_driver.len()
        });
    assert_eq!(passes, [1, 1, 0]);
}

#[test]
fn what_the_driver_consumes_reaches_no_agent() {
    let mut pair = Pair::new();
    pair.ports[FAR].verdict = Verdict::Consumed;
    pair.inject(FAR, get());
    assert_eq!((pair.take(FAR), pair.delivered(FAR), pair.drops()), (vec![], &[][..], vec![]));
}

#[test]
fn the_drivers_reply_goes_back_with_the_pkey_that_it_chose() {
    let mut pair = Pair::new();
    pair.ports[FAR].verdict = Verdict::Reply(2);
    pair.inject(FAR, get());
    let Envelope { dlid, pkey, source_qp, .. } = pair.take_one(FAR).envelope;
    assert_eq!((dlid, pkey, source_qp, pair.delivered(FAR).len()), (LIDS[NEAR], PKEYS[2], 1, 0));
}

#[test]
fn a_get_or_set_that_nobody_claims_is_answered_as_unsupported() {
    for method in [Method::GET, Method::SET] {
        let mut pair = Pair::new();
        pair.inject(NEAR, mad(method));
        let reply = pair.take_one(NEAR);
        assert_eq!(
            (reply.header().method(), reply.header().status()),
            (Method::GET_RESP, Status::UNSUPPORTED)
        );
        assert_eq!(reply.bytes[Header::LEN..], mad(method).bytes[Header::LEN..]);
    }
}

#[test]
fn an_unsupported_reply_to_a_jumbo_mad_is_only_its_header() {
    let lengths = [VENDOR, MgmtClass::SUBNET].map(|class| {
        let mut pair = Pair::jumbo();
        pair.inject(NEAR, get().class(class).jumbo().len(1000));
        pair.take_one(NEAR).bytes.len()
    });
    assert_eq!(lengths, [24, 32]);
}

#[test]
fn any_other_method_that_nobody_claims_is_dropped() {
    assert_eq!(drops_of(mad(Method::REPORT), |_| {}), [DropReason::Unclaimed]);
}

#[test]
fn a_mad_that_the_driver_fails_on_may_reach_an_agent_but_gets_no_reply() {
    let mut pair = Pair::new();
    for side in [NEAR, FAR] {
        pair.ports[side].verdict = Verdict::Failed;
        pair.inject(side, get());
    }
    assert_eq!((pair.take(NEAR), pair.drops()), (vec![], vec![DropReason::Unclaimed]));
    assert_eq!(pair.delivered(FAR).len(), 1);
}

#[test]
fn a_request_that_the_sink_has_no_room_for_is_counted() {
    let mut pair = Pair::new();
    pair.ports[FAR].room = Err(DropReason::UnreadLimit);
    pair.inject(FAR, get());
    assert_eq!(pair.drops(), [DropReason::UnreadLimit]);
}
