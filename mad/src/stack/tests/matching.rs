//! Which request a response ends.

use super::pair::*;

/// Sends a request, changes its response, and says whether that still ends the request.
fn matches(pair: &mut Pair, request: Mad, change: impl FnOnce(&mut Envelope)) -> bool {
    pair.send(NEAR, request);
    let response = pair.take_one(NEAR).reply();
    pair.inject_with(NEAR, response, change);
    !pair.ends(NEAR).is_empty()
}

#[test]
fn responses_find_their_requests_in_any_order() {
    let mut pair = Pair::new();
    let ids = [1, 2, 3].map(|tid| pair.send(NEAR, get().tid(tid)));
    let requests = pair.take(NEAR);
    [1, 2, 0].into_iter().for_each(|index| pair.inject(NEAR, requests[index].reply()));
    let ended: Vec<_> = pair.ports[NEAR].ended.iter().map(|&(id, _)| id).collect();
    assert_eq!(ended, [ids[1], ids[2], ids[0]]);
}

#[test]
fn two_agents_may_use_the_same_low_half_of_a_tid() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    pair.register(NEAR, serving(&[])).unwrap();
    let second = pair.send(NEAR, get());
    let response = pair.take(NEAR)[1].reply();
    pair.inject(NEAR, response.clone());
    assert_eq!(pair.ports[NEAR].ended, [(second, End::Response(response.bytes))]);
}

#[test]
fn a_second_response_is_dropped() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let response = pair.take_one(NEAR).reply();
    (0..2).for_each(|_| pair.inject(NEAR, response.clone()));
    assert_eq!((pair.ends(NEAR).len(), pair.drops()), (1, vec![DropReason::Unmatched]));
}

#[test]
fn a_response_must_be_of_the_requests_class() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let response = pair.take_one(NEAR).reply();
    pair.inject(NEAR, response.class(MgmtClass(0x31)));
    assert_eq!((pair.ends(NEAR), pair.drops()), (vec![], vec![DropReason::Unmatched]));
}

#[test]
fn a_response_for_no_agent_is_dropped_and_not_answered() {
    let mut pair = Pair::new();
    pair.inject(NEAR, mad(Method::GET_RESP));
    assert_eq!((pair.drops(), pair.take(NEAR)), (vec![DropReason::Unmatched], vec![]));
}

#[test]
fn a_response_may_come_from_another_lid() {
    assert!(matches(&mut Pair::new(), get(), |envelope| envelope.slid = Lid(99)));
}

#[test]
fn a_response_must_come_to_the_lid_that_its_request_left_from() {
    let matched = [1, 2].map(|bits| {
        let mut pair = Pair::new();
        pair.ports[NEAR].lmc = 2;
        let request = get().to(Peer { path_bits: 1, ..peer(FAR) });
        matches(&mut pair, request, |envelope| envelope.dlid.0 |= bits)
    });
    assert_eq!(matched, [true, false]);
}

#[test]
fn path_bits_beyond_the_lmc_do_not_count() {
    assert!(matches(&mut Pair::new(), get().to(Peer { path_bits: 1, ..peer(FAR) }), |_| {}));
}

#[test]
fn a_response_must_come_to_the_gid_that_its_request_left_from() {
    let matched = [1, 0].map(|index| {
        let request = get().to(global_peer(FAR, 1));
        matches(&mut Pair::new(), request, |envelope| envelope.grh = grh_to(NEAR, index))
    });
    assert_eq!(matched, [true, false]);
}

#[test]
fn a_response_has_a_grh_exactly_if_its_request_had_one() {
    assert!(!matches(&mut Pair::new(), get().to(global_peer(FAR, 0)), |_| {}));
    assert!(!matches(&mut Pair::new(), get(), |envelope| envelope.grh = grh_to(NEAR, 0)));
}

#[test]
fn a_response_that_the_sink_has_no_room_for_is_counted() {
    let mut pair = Pair::new();
    pair.ports[NEAR].room = Err(DropReason::UnreadLimit);
    assert!(matches(&mut pair, get(), |_| {}));
    assert_eq!(pair.drops(), [DropReason::UnreadLimit]);
}

/// Whether an agent gets a response with an active RMPP header that ends none of its requests.
fn gets_stray_segment(agent: Registration) -> bool {
    let mut pair = Pair::new().with(NEAR, agent);
    let tid = u64::from(pair.agent(NEAR).high_tid) << 32;
    pair.inject(NEAR, mad(Method::GET_RESP).tid(tid).by_rmpp(SEGMENT));
    !pair.delivered(NEAR).is_empty()
}

#[test]
fn an_agent_that_does_its_own_rmpp_gets_every_segment_of_a_response() {
    assert!(gets_stray_segment(Registration {
        own_rmpp: true,
        policy: Policy::Full,
        ..serving(&[])
    }));
}

#[test]
fn only_under_linuxs_policy_does_an_agent_with_no_rmpp_get_stray_segments() {
    let agent = |policy| Registration { rmpp_version: 0, policy, ..serving(&[]) };
    assert_eq!([Policy::Linux, Policy::Full].map(agent).map(gets_stray_segment), [true, false]);
}

#[test]
fn no_agent_gets_a_stray_response_that_is_no_segment() {
    let mut pair = Pair::new().with(NEAR, Registration { own_rmpp: true, ..serving(&[]) });
    pair.inject(NEAR, mad(Method::GET_RESP).tid(u64::from(pair.agent(NEAR).high_tid) << 32));
    assert_eq!(pair.drops(), [DropReason::Unmatched]);
}
