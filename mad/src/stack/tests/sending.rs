//! What a send must be, and what leaves the port for it.

use super::pair::*;

fn refusal(pair: &mut Pair, mad: Mad) -> SendError {
    pair.try_send(NEAR, mad).unwrap_err()
}

#[test]
fn a_packet_leaves_during_the_send() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    assert_eq!((pair.on_wire(NEAR), pair.cores[NEAR].waiting_packets()), (1, [0, 0]));
}

#[test]
fn a_send_with_no_timeout_is_complete_when_it_has_left() {
    let mut pair = Pair::new();
    let id = pair.send(NEAR, mad(Method::SEND));
    assert_eq!((&pair.ports[NEAR].ended[..], pair.buffers_in_use()), (&[(id, End::Sent)][..], 0));
}

#[test]
fn a_request_gets_its_agents_half_of_the_tid() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().tid(0xaaaa_aaaa_0000_0005));
    let expected = u64::from(pair.agent(NEAR).high_tid) << 32 | 5;
    assert_eq!(pair.take_one(NEAR).header().tid(), Tid(expected));
}

#[test]
fn a_response_keeps_its_whole_tid() {
    let mut pair = Pair::new();
    pair.send(NEAR, mad(Method::GET_RESP).tid(0xaaaa_aaaa_0000_0005));
    assert_eq!(pair.take_one(NEAR).header().tid(), Tid(0xaaaa_aaaa_0000_0005));
}

#[test]
fn a_short_mad_is_padded_to_256_bytes() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().len(HEADERS));
    assert_eq!(pair.take_one(NEAR).bytes[HEADERS..], [0; SEGMENT]);
}

#[test]
fn a_jumbo_mad_is_as_long_as_it_was_given() {
    let mut pair = Pair::jumbo();
    pair.send(NEAR, get().jumbo().len(1000));
    assert_eq!(pair.take_one(NEAR).bytes.len(), 1000);
}

#[test]
fn a_mad_must_cover_the_headers_of_its_class() {
    let refused = refusal(&mut Pair::new(), get().len(HEADERS - 1));
    assert_eq!(refused, SendError::TooShort { len: 39, least: 40 });
}

#[test]
fn a_mad_of_any_class_must_reach_the_end_of_the_rmpp_header() {
    let pair = &mut Pair::new().with(NEAR, in_class(MgmtClass(9)));
    let refused = refusal(pair, get().class(MgmtClass(9)).len(35));
    assert_eq!(refused, SendError::TooShort { len: 35, least: 36 });
}

#[test]
fn a_mad_that_does_not_go_by_rmpp_must_fit_one_packet() {
    let refused = refusal(&mut Pair::new(), get().len(257));
    assert_eq!(refused, SendError::TooLong { len: 257, size: MadSize::Small });
}

#[test]
fn an_infiniband_port_has_no_jumbo_mads() {
    let refused = refusal(&mut Pair::new(), get().jumbo().len(257));
    assert_eq!(refused, SendError::TooLong { len: 257, size: MadSize::Small });
}

#[test]
fn an_rmpp_message_may_reach_its_limit_but_not_pass_it() {
    let pair = &mut Pair::limited(|limits| limits.rmpp_bytes = 500);
    pair.send(NEAR, get().by_rmpp(500));
    assert_eq!(refusal(pair, get().by_rmpp(501)), SendError::RmppTooLong { len: 501, limit: 500 });
}

#[test]
fn an_agent_with_rmpp_cannot_send_a_class_that_has_none() {
    let refused = refusal(&mut Pair::new(), get().class(MgmtClass(9)));
    assert_eq!(refused, SendError::ForeignClass(MgmtClass(9)));
}

#[test]
fn the_core_clears_the_rmpp_header_of_a_single_mad() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().rmpp(|rmpp| rmpp.set_segment(7)));
    assert_eq!(pair.take_one(NEAR).rmpp(), RmppHeader::default());
}

#[test]
fn an_agent_that_does_its_own_rmpp_has_its_header_sent_as_it_is() {
    let mut pair = Pair::new().with(NEAR, Registration { own_rmpp: true, ..serving(&[]) });
    pair.send(NEAR, get().by_rmpp(10).rmpp(|rmpp| rmpp.set_segment(7)));
    assert_eq!(pair.take_one(NEAR).rmpp().segment(), 7);
}

#[test]
fn a_send_with_no_buffer_is_refused() {
    let pair = &mut Pair::limited(|limits| limits.small_buffers = 0);
    assert!(matches!(refusal(pair, get()), SendError::PoolEmpty(_)));
}

#[test]
fn the_envelope_has_the_address_cut_to_the_widths_of_the_wire() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().to(Peer { qp: 0x7f00_0001, sl: 0x13, path_bits: 2, ..peer(FAR) }));
    let Envelope { slid, dlid, sl, source_qp, dest_qp, .. } = pair.take_one(NEAR).envelope;
    assert_eq!((slid, dlid, sl, source_qp, dest_qp), (Lid(2), LIDS[FAR], 3, 1, 1));
}

fn pkey_sent(pair: &mut Pair, mad: Mad, pkey: PKeyChoice) -> Result<PKey, SendError> {
    pair.try_send(NEAR, mad.to(Peer { pkey, ..peer(FAR) }))?;
    Ok(pair.take_one(NEAR).envelope.pkey)
}

#[test]
fn the_default_pkey_is_found_anywhere_in_the_table() {
    assert_eq!(pkey_sent(&mut Pair::new(), get(), PKeyChoice::Default), Ok(PKey::DEFAULT));
}

#[test]
fn a_pkey_index_past_the_table_gives_the_invalid_key() {
    assert_eq!(pkey_sent(&mut Pair::new(), get(), PKeyChoice::Index(3)), Ok(PKey(0)));
}

#[test]
fn a_pkey_that_the_port_lacks_is_replaced_by_its_key_for_that_partition() {
    assert_eq!(pkey_sent(&mut Pair::new(), get(), PKeyChoice::Key(PKey(0x8002))), Ok(PKey(2)));
}

#[test]
fn the_very_pkey_is_preferred_to_another_of_its_partition() {
    assert_eq!(PKeyChoice::Key(PKey(0x8002)).index_in(&[PKey(2), PKey(0x8002)]), Ok(1));
}

#[test]
fn a_send_to_a_partition_that_the_port_is_not_in_is_refused() {
    let sent = pkey_sent(&mut Pair::new(), get(), PKeyChoice::Key(PKey(0x8009)));
    assert_eq!(sent, Err(SendError::NotInPartition(PKey(0x8009))));
}

#[test]
fn only_on_omni_path_does_an_smp_belong_to_a_partition() {
    let keys = [HOST, OPA_HOST].map(|kind| {
        let pair = &mut Pair::bare(kind, |_| {}).with(NEAR, in_class(MgmtClass::SUBNET));
        pkey_sent(pair, get().class(MgmtClass::SUBNET), PKeyChoice::Index(0)).unwrap()
    });
    assert_eq!(keys, [PKey::DEFAULT, PKEYS[0]]);
}

#[test]
fn a_grh_has_the_source_gid_that_was_asked_for() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().to(global_peer(FAR, 1)));
    let grh = pair.take_one(NEAR).envelope.grh.unwrap();
    assert_eq!((grh.sgid, grh.dgid), (gid(NEAR, 1), gid(FAR, 0)));
}

#[test]
fn a_send_from_a_gid_that_the_port_lacks_is_refused() {
    assert_eq!(refusal(&mut Pair::new(), get().to(global_peer(FAR, 2))), SendError::NoSuchGid(2));
}

fn is_duplicate(pair: &Pair, file: u32, mad: Mad) -> bool {
    pair.cores[NEAR].is_duplicate(file, &pair.check(NEAR, &mad).unwrap())
}

#[test]
fn a_tid_in_flight_is_a_duplicate_only_on_the_same_file() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let found =
        [(0, 1), (0, 2), (1, 1)].map(|(file, tid)| is_duplicate(&pair, file, get().tid(tid)));
    assert_eq!(found, [true, false, false]);
}

#[test]
fn only_the_segments_of_an_agents_own_rmpp_may_share_a_tid() {
    let found = [true, false].map(|own_rmpp| {
        let mut pair = Pair::new().with(NEAR, Registration { own_rmpp, ..serving(&[]) });
        pair.send(NEAR, get().by_rmpp(10));
        is_duplicate(&pair, 0, get().by_rmpp(10))
    });
    assert_eq!(found, [false, true]);
}

#[test]
fn responses_with_one_tid_are_told_apart_by_where_they_go() {
    let mut pair = Pair::new();
    let response = || mad(Method::GET_RESP).timeout(ms(100));
    pair.send(NEAR, response());
    pair.send(NEAR, response().tid(2).to(global_peer(FAR, 0)));
    let others = [
        response().to(peer(FAR)),
        response().to(peer(NEAR)),
        response().to(global_peer(FAR, 0)),
        response().tid(2).to(global_peer(FAR, 1)),
        response().tid(2).to(global_peer(NEAR, 0)),
    ];
    assert_eq!(
        others.map(|other| is_duplicate(&pair, 0, other)),
        [true, false, false, true, false]
    );
}

#[test]
fn a_send_has_its_tag_until_it_ends() {
    let mut pair = Pair::new();
    let id = pair.send(NEAR, get());
    assert!(pair.cores[NEAR].tag_mut(id).is_some());
    pair.advance(ms(100));
    assert!(pair.cores[NEAR].tag_mut(id).is_none());
}

#[test]
fn the_counters_follow_a_request_and_its_response() {
    let mut pair = Pair::new();
    pair.ports[FAR].verdict = Verdict::Reply(1);
    pair.send(NEAR, get());
    pair.run();
    let traffic = &pair.cx.traffic;
    assert_eq!((traffic.sends, traffic.sends_ended), (1, 1));
    assert_eq!((traffic.transmitted, traffic.transmitted_bytes, traffic.received), (2, 512, 2));
}

#[test]
fn the_length_of_a_send_is_that_of_its_head_and_its_data() {
    let (head, data) = (&[0; 40][..], &[0; 7][..]);
    let outgoing = Outgoing { to: peer(FAR), timeout: Duration::ZERO, retries: 0, head, data };
    assert_eq!(outgoing.total_len(), 47);
}
