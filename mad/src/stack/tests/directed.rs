//! Directed routes: leaving a port, crossing a switch, arriving, and staying on the own port.

use super::pair::*;
use crate::stack::smi::{self, Transit};
use crate::wire::DrPath;
use crate::wire::route::Directed;

const DIRECTED: MgmtClass = MgmtClass::SUBNET_DIRECTED;
const SWITCH: PortKind = PortKind { number: 0, node_ports: 8, ..HOST };
/// The return path of every SMP here: hop 1 came in by port 1, hop 2 by port 6, hop 3 by port 7.
const BACK: [u8; 3] = [1, 6, 7];

/// A Get on its way out by these ports, with its hop pointer at `pointer`.
fn outbound(ports: &[u8], pointer: u8) -> Mad {
    with_lids(ports, pointer, [None, None])
}

/// The same with a DrSLID and a DrDLID.
fn with_lids(ports: &[u8], pointer: u8, lids: [Option<u16>; 2]) -> Mad {
    let (mut smp, path) = (get().class(DIRECTED), DrPath::new(ports).unwrap());
    let bytes = smp.bytes.first_chunk_mut().unwrap();
    Directed::start(bytes, Flavor::Ib, &path, lids.map(|lid| lid.map(Lid)));
    bytes[6] = pointer;
    bytes[193..196].copy_from_slice(&BACK);
    smp
}

fn returning(smp: Mad) -> Mad {
    smp.header(|header| header.answer(Status::OK))
}

fn too_long(mut smp: Mad) -> Mad {
    smp.bytes[7] = 64;
    smp
}

fn pointer(bytes: &[u8]) -> u8 {
    bytes[6]
}

fn pair(kind: PortKind) -> Pair {
    Pair::bare(kind, |_| {}).with(NEAR, Registration { methods: 0, ..in_class(DIRECTED) })
}

/// Where the sending step sends an SMP.
#[derive(Debug, PartialEq)]
enum Goes {
    /// Out of this port, with this hop pointer.
    Out(u8, u8),
    /// To this LID, with this hop pointer.
    ByLid(u16, u8),
    Home,
    Nowhere,
}

fn goes(kind: PortKind, smp: Mad) -> Goes {
    let mut pair = pair(kind);
    if let Err(error) = pair.try_send(NEAR, smp) {
        assert_eq!(error, SendError::BadRoute);
        return Goes::Nowhere;
    }
    let Some(Sent { envelope, bytes }) = pair.take(NEAR).pop() else { return Goes::Home };
    assert_eq!(envelope.exit.is_some(), envelope.dlid == Lid::PERMISSIVE);
    match envelope.exit {
        Some(port) => Goes::Out(port, pointer(&bytes)),
        None => Goes::ByLid(envelope.dlid.0, pointer(&bytes)),
    }
}

#[test]
fn a_route_starts_at_a_hosts_own_port() {
    let routes = [1, 2].map(|port| goes(HOST, outbound(&[port, 5], 0)));
    assert_eq!(routes, [Goes::Out(1, 1), Goes::Nowhere]);
}

#[test]
fn a_route_starts_at_any_external_port_of_a_switch() {
    let routes = [0, 1, 8, 9].map(|port| goes(SWITCH, outbound(&[port], 0)));
    assert_eq!(routes, [Goes::Nowhere, Goes::Out(1, 1), Goes::Out(8, 1), Goes::Nowhere]);
}

#[test]
fn only_a_switch_sends_from_the_middle_of_a_route() {
    let routes = [SWITCH, HOST].map(|kind| goes(kind, outbound(&[3, 1, 4], 1)));
    assert_eq!(routes, [Goes::Out(1, 2), Goes::Nowhere]);
}

#[test]
fn a_route_with_no_hops_left_stays_on_the_port() {
    for smp in [outbound(&[], 0), outbound(&[3, 4], 2), outbound(&[3, 4], 3)] {
        assert_eq!(goes(HOST, smp), Goes::Home);
    }
}

#[test]
fn only_a_switch_ends_a_route_that_has_a_lid_routed_rest() {
    let routes = [SWITCH, HOST].map(|kind| goes(kind, with_lids(&[3], 1, [None, Some(9)])));
    assert_eq!(routes, [Goes::Home, Goes::Nowhere]);
}

#[test]
fn a_pointer_beyond_the_end_of_the_route_is_refused() {
    assert_eq!(goes(SWITCH, outbound(&[3, 4], 4)), Goes::Nowhere);
    assert_eq!(goes(SWITCH, returning(outbound(&[3, 4], 4))), Goes::Nowhere);
}

#[test]
fn a_route_has_at_most_63_hops() {
    assert_eq!(goes(HOST, outbound(&[1; 63], 0)), Goes::Out(1, 1));
    assert_eq!(goes(HOST, too_long(outbound(&[1; 63], 0))), Goes::Nowhere);
}

#[test]
fn a_route_that_starts_with_a_lid_routed_part_leaves_untouched() {
    assert_eq!(goes(HOST, with_lids(&[3], 0, [Some(4), None])), Goes::ByLid(LIDS[FAR].0, 0));
    let response = returning(with_lids(&[3], 2, [None, Some(4)]));
    assert_eq!(goes(HOST, response), Goes::ByLid(LIDS[FAR].0, 2));
}

#[test]
fn a_response_leaves_by_the_port_that_its_request_came_in_by() {
    assert_eq!(goes(HOST, returning(outbound(&[3], 2))), Goes::Out(1, 1));
    assert_eq!(goes(SWITCH, returning(outbound(&[3, 4, 5], 4))), Goes::Out(7, 3));
}

#[test]
fn only_a_switch_sends_from_the_middle_of_a_return_path() {
    let routes = [SWITCH, HOST].map(|kind| goes(kind, returning(outbound(&[3, 4, 5], 2))));
    assert_eq!(routes, [Goes::Out(1, 1), Goes::Nowhere]);
}

#[test]
fn a_response_at_the_start_of_its_route_stays_on_the_port() {
    for pointer in [0, 1] {
        assert_eq!(goes(HOST, returning(outbound(&[3], pointer))), Goes::Home);
    }
}

#[test]
fn only_a_switch_ends_a_return_path_that_has_a_lid_routed_rest() {
    let response = || returning(with_lids(&[3], 1, [Some(9), None]));
    assert_eq!([SWITCH, HOST].map(|kind| goes(kind, response())), [Goes::Home, Goes::Nowhere]);
}

#[test]
fn on_omni_path_the_class_version_chooses_the_layout_and_a_drslid_has_16_bits() {
    let jumbo = |slid: u32| {
        let mut smp = get().class(DIRECTED).jumbo().header(|header| header.set_class_version(0x80));
        let path = DrPath::new(&[1]).unwrap();
        Directed::start(smp.bytes.first_chunk_mut().unwrap(), Flavor::Opa, &path, [None; 2]);
        smp.bytes[32..36].copy_from_slice(&slid.to_be_bytes());
        goes(OPA_HOST, smp)
    };
    let routes = [u32::MAX, 0xffff, 0x1_0000].map(jumbo);
    assert_eq!(routes, [Goes::Out(1, 1), Goes::ByLid(LIDS[FAR].0, 0), Goes::Nowhere]);
    assert_eq!(goes(OPA_HOST, outbound(&[1], 0)), Goes::Out(1, 1));
}

/// The SMP after the receiving step at a host's port `entry`, unless it is dropped.
fn arrived(entry: u8, mut smp: Mad) -> Option<Vec<u8>> {
    smi::arrive(HOST, entry, &Header::from_bytes(&smp.bytes), &mut smp.bytes).then_some(smp.bytes)
}

fn pointer_on_arrival(entry: u8, smp: Mad) -> Option<u8> {
    arrived(entry, smp).map(|bytes| pointer(&bytes))
}

#[test]
fn the_end_of_a_route_notes_its_entry_and_moves_the_pointer_past_the_end() {
    let bytes = arrived(2, outbound(&[3, 4], 2)).unwrap();
    assert_eq!((pointer(&bytes), &bytes[192..196]), (3, &[0, 1, 2, 7][..]));
}

#[test]
fn only_an_omni_path_port_reads_an_arriving_smp_in_its_layout() {
    let arrives = |port| {
        let mut smp = get().class(DIRECTED).jumbo().header(|header| header.set_class_version(0x80));
        let path = DrPath::new(&[]).unwrap();
        let lids = [Some(Lid(9)), None];
        Directed::start(smp.bytes.first_chunk_mut().unwrap(), Flavor::Opa, &path, lids);
        smi::arrive(port, 1, &Header::from_bytes(&smp.bytes), &mut smp.bytes)
    };
    // In InfiniBand's layout, the low half of this DrSLID is a DrDLID that lies further on.
    assert_eq!([OPA_HOST, HOST].map(arrives), [true, false]);
}

#[test]
fn a_route_of_no_hops_notes_no_entry() {
    let bytes = arrived(2, outbound(&[], 0)).unwrap();
    assert_eq!((pointer(&bytes), bytes[192]), (1, 0));
}

#[test]
fn a_host_does_not_pass_a_route_on() {
    assert_eq!(arrived(1, outbound(&[3, 4], 1)), None);
    assert_eq!(arrived(1, with_lids(&[3, 4], 2, [None, Some(9)])), None);
    assert_eq!(arrived(1, returning(outbound(&[3, 4], 2))), None);
    assert_eq!(arrived(1, returning(with_lids(&[3, 4], 1, [Some(9), None]))), None);
}

#[test]
fn an_smp_that_has_come_by_lid_after_its_route_is_taken_as_it_is() {
    assert_eq!(pointer_on_arrival(1, outbound(&[3, 4], 3)), Some(3));
    assert_eq!(pointer_on_arrival(1, returning(outbound(&[3, 4], 0))), Some(0));
}

#[test]
fn a_response_arrives_with_its_pointer_at_zero() {
    assert_eq!(pointer_on_arrival(2, returning(outbound(&[3, 4], 1))), Some(0));
    assert_eq!(pointer_on_arrival(0, returning(outbound(&[], 1))), Some(0));
}

#[test]
fn a_response_that_has_not_started_back_is_taken_only_at_the_port_it_would_leave_by() {
    let response = || returning(with_lids(&[3, 4], 3, [Some(9), None]));
    assert_eq!([6, 5].map(|entry| pointer_on_arrival(entry, response())), [Some(2), None]);
    let one_hop = |slid| pointer_on_arrival(1, returning(with_lids(&[3], 2, [slid, None])));
    assert_eq!([None, Some(9)].map(one_hop), [Some(1), None]);
}

#[test]
fn a_route_of_64_hops_does_not_arrive() {
    assert_eq!(pointer_on_arrival(1, outbound(&[1; 63], 63)), Some(64));
    assert_eq!(arrived(1, too_long(outbound(&[1; 63], 64))), None);
}

#[test]
fn an_smp_that_cannot_arrive_is_counted() {
    let mut pair = pair(HOST);
    pair.inject(FAR, outbound(&[3, 4], 1));
    assert_eq!(pair.drops(), [DropReason::BadDirectedRoute]);
}

#[test]
fn a_get_by_directed_route_comes_back_to_its_sender() {
    let mut pair = pair(HOST);
    pair.ports[FAR].verdict = Verdict::Reply(0);
    pair.ports[NEAR].lmc = 1;
    // The path bits would fail the match of a LID-routed response.
    pair.send(NEAR, outbound(&[1], 0).to(Peer { path_bits: 1, ..Peer::default() }));
    pair.run();
    assert!(matches!(&pair.ends(NEAR)[..], [End::Response(bytes)] if pointer(bytes) == 0));
}

#[test]
fn a_drivers_reply_at_the_start_of_the_return_path_goes_to_the_drslid() {
    let mut pair = pair(SWITCH);
    pair.ports[FAR].verdict = Verdict::Reply(0);
    pair.inject(FAR, with_lids(&[], 0, [Some(9), None]));
    assert_eq!(pair.take_one(FAR).envelope.dlid, Lid(9));
}

/// What a switch does with an SMP that came in by port 2: where it goes, its pointer, and the
/// start of its return path.
fn crossed(by_lid: bool, mut smp: Mad) -> (Transit, u8, [u8; 4]) {
    let header = Header::from_bytes(&smp.bytes);
    let next = smi::transit(Flavor::Ib, 2, by_lid, &header, &mut smp.bytes);
    (next, pointer(&smp.bytes), *smp.bytes[192..].first_chunk().unwrap())
}

const UNCHANGED: [u8; 4] = [0, 1, 6, 7];

#[test]
fn a_switch_notes_the_entry_and_passes_a_request_on() {
    assert_eq!(crossed(false, outbound(&[3, 4, 5], 2)), (Transit::Port(5), 3, [0, 1, 2, 7]));
}

#[test]
fn a_switch_starts_a_route_only_if_the_smp_came_to_its_lid() {
    assert_eq!(crossed(true, outbound(&[3], 0)), (Transit::Port(3), 1, UNCHANGED));
    assert_eq!(crossed(false, outbound(&[3], 0)), (Transit::Local, 0, UNCHANGED));
}

#[test]
fn a_switch_at_the_end_of_a_route_keeps_the_smp() {
    assert_eq!(crossed(false, outbound(&[3, 4], 2)), (Transit::Local, 2, UNCHANGED));
}

#[test]
fn a_switch_at_the_end_of_the_directed_part_sends_on_to_the_drdlid() {
    let smp = |pointer| with_lids(&[3, 4], pointer, [None, Some(9)]);
    assert_eq!(crossed(false, smp(2)), (Transit::Lid(Lid(9)), 3, [0, 1, 2, 7]));
    assert_eq!(crossed(true, smp(3)).0, Transit::Local);
}

#[test]
fn a_switch_passes_a_response_back_along_the_return_path() {
    let next =
        [4, 3, 2, 1, 5].map(|pointer| crossed(false, returning(outbound(&[3, 4, 5], pointer))));
    assert_eq!(
        next[..3],
        [(7, 3), (6, 2), (1, 1)].map(|(port, at)| (Transit::Port(port), at, UNCHANGED))
    );
    assert_eq!([next[3].0, next[4].0], [Transit::Local; 2]);
}

#[test]
fn a_switch_at_the_start_of_the_directed_part_sends_back_to_the_drslid() {
    let smp = |pointer| returning(with_lids(&[3], pointer, [Some(9), None]));
    assert_eq!(crossed(false, smp(1)), (Transit::Lid(Lid(9)), 0, UNCHANGED));
    assert_eq!(crossed(true, smp(0)).0, Transit::Local);
}

#[test]
fn a_switch_drops_a_route_of_64_hops() {
    assert_eq!(crossed(false, outbound(&[1; 63], 1)).0, Transit::Port(1));
    assert_eq!(crossed(false, too_long(outbound(&[1; 63], 1))).0, Transit::Drop);
}

fn local(policy: Policy, verdict: Verdict) -> Pair {
    let sender = Registration { methods: 0, policy, ..in_class(DIRECTED) };
    let mut pair = Pair::bare(HOST, |_| {}).with(NEAR, in_class(DIRECTED)).with(NEAR, sender);
    pair.ports[NEAR].verdict = verdict;
    pair
}

#[test]
fn the_own_driver_answers_during_the_send_and_no_packet_leaves() {
    let mut pair = local(Policy::Linux, Verdict::Reply(0));
    pair.send(NEAR, outbound(&[], 0).timeout(Duration::ZERO));
    assert!(matches!(pair.ends(NEAR)[..], [End::Response(_)]));
    assert_eq!((pair.cx.traffic.transmitted, pair.delivered(NEAR).len()), (0, 0));
}

#[test]
fn the_own_driver_is_told_that_the_smp_is_local() {
    let mut pair = local(Policy::Linux, Verdict::Consumed);
    pair.send(NEAR, outbound(&[], 0));
    let Arrival { from, entry, local, .. } = pair.ports[NEAR].seen_by_driver[0];
    assert_eq!(
        (from.lid, from.pkey, entry, local),
        (Lid::PERMISSIVE, PKeyChoice::Index(1), 1, true)
    );
}

#[test]
fn a_local_smp_that_the_driver_fails_on_is_refused() {
    let sent = local(Policy::Linux, Verdict::Failed).try_send(NEAR, outbound(&[], 0));
    assert_eq!(sent, Err(SendError::DriverFailed));
}

#[test]
fn under_linuxs_policy_a_local_request_is_complete_when_its_agent_has_it() {
    let mut pair = local(Policy::Linux, Verdict::Pass);
    pair.send(NEAR, outbound(&[], 0));
    assert_eq!((pair.ends(NEAR), pair.delivered(NEAR).len()), (vec![End::Sent], 1));
}

#[test]
fn under_the_full_policy_a_local_request_waits_for_all_its_attempts_but_is_not_repeated() {
    let mut pair = local(Policy::Full, Verdict::Pass);
    pair.send(NEAR, outbound(&[], 0).retries(2));
    pair.advance(ms(299));
    assert_eq!(pair.ends(NEAR), []);
    pair.advance(ms(1));
    assert_eq!((pair.ends(NEAR), pair.delivered(NEAR).len()), (vec![End::TimedOut], 1));
}

/// Sends a local request, and answers it twice. Gives how many responses ended a send, how many
/// were delivered unmatched, and what was dropped.
fn answered_twice(policy: Policy) -> (usize, usize, Vec<DropReason>) {
    let mut pair = local(policy, Verdict::Pass);
    pair.send(NEAR, outbound(&[], 0));
    let request = Mad { bytes: pair.ports[NEAR].delivered.remove(0).bytes, ..mad(Method::GET) };
    (0..2).for_each(|_| _ = pair.send(NEAR, returning(request.clone())));
    let responses = pair.ends(NEAR).into_iter().filter(|end| matches!(end, End::Response(_)));
    (responses.count(), pair.delivered(NEAR).len(), pair.drops())
}

#[test]
fn under_linuxs_policy_a_local_response_is_delivered_unmatched() {
    assert_eq!(answered_twice(Policy::Linux), (0, 2, vec![]));
}

#[test]
fn under_the_full_policy_a_local_response_ends_its_request_once() {
    assert_eq!(answered_twice(Policy::Full), (1, 0, vec![DropReason::Unmatched]));
}

#[test]
fn a_local_request_that_nobody_claims_is_dropped() {
    let mut pair = pair(HOST);
    pair.send(NEAR, outbound(&[], 0));
    assert_eq!(pair.drops(), [DropReason::Unclaimed]);
}

#[test]
fn the_driver_sees_the_hop_pointer_as_it_is_after_the_receiving_step() {
    let mut pair = pair(SWITCH);
    pair.inject(NEAR, outbound(&[1, 2], 2));
    assert_eq!(pointer(&pair.ports[NEAR].last_seen), 3);
}

#[test]
fn a_local_reply_has_the_p_key_that_the_driver_chose() {
    let mut pair = pair(HOST);
    pair.ports[NEAR].verdict = Verdict::Reply(2);
    pair.send(NEAR, outbound(&[], 0));
    assert_eq!(pair.ports[NEAR].responder.unwrap().pkey, PKeyChoice::Index(2));
}
