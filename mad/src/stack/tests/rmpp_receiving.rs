//! The receiver of an RMPP message. The tests play the sender.

use super::pair::*;

/// A receiver that opens its window by four segments at a time.
fn receiver() -> Pair {
    Pair::limited(|limits| limits.receive_depth = 32)
}

/// Segment `number` of a Send of `count` full segments.
fn segment(number: u32, count: u32) -> Mad {
    let mut segment = mad(Method::SEND).by_rmpp(count as usize * SEGMENT);
    segment.bytes.drain(HEADERS..HEADERS + (number as usize - 1) * SEGMENT);
    let length = if number == 1 { count * 220 } else { 220 };
    segment.len(256).rmpp(|rmpp| {
        rmpp.set_first(number == 1).set_last(number == count);
        rmpp.set_segment(number).set_length_or_window(length)
    })
}

/// Hands segments to the far side, and gives the segment and window of each ACK that it sends.
fn acks(pair: &mut Pair, numbers: &[u32], count: u32) -> Vec<(u32, u32)> {
    numbers.iter().for_each(|&number| pair.inject(FAR, segment(number, count)));
    let answers = pair.take(FAR).into_iter().map(|sent| sent.rmpp());
    let acks = answers.inspect(|rmpp| assert_eq!(rmpp.kind(), RmppType::ACK));
    acks.map(|ack| (ack.segment(), ack.length_or_window())).collect()
}

fn last_answer(pair: &mut Pair, side: usize) -> (RmppType, RmppStatus) {
    let rmpp = pair.take(side).pop().unwrap().rmpp();
    (rmpp.kind(), rmpp.status())
}

fn messages(pair: &Pair) -> Vec<&[u8]> {
    pair.delivered(FAR).iter().map(|message| &message.bytes[HEADERS..]).collect()
}

const STOP: (RmppType, RmppStatus) = (RmppType::STOP, RmppStatus::RESOURCES_EXHAUSTED);

#[test]
fn a_message_of_any_length_arrives_as_it_was_sent() {
    for len in [0, 1, SEGMENT - 1, SEGMENT, SEGMENT + 1, 2008, 2009, 50_000] {
        for (mut pair, message) in
            [(receiver(), mad(Method::SEND)), (Pair::jumbo(), mad(Method::SEND).jumbo())]
        {
            pair.send(NEAR, message.by_rmpp(len));
            pair.run();
            assert_eq!(
                (messages(&pair), pair.ends(NEAR)),
                (vec![&pattern(len)[..]], vec![End::Sent])
            );
        }
    }
}

#[test]
fn the_first_segment_and_the_end_of_each_window_are_acknowledged() {
    assert_eq!(acks(&mut receiver(), &[1, 2, 3, 4, 5, 6, 7], 7), [(1, 5), (5, 9), (7, 9)]);
}

#[test]
fn an_ack_is_the_segments_headers_with_the_method_turned_round() {
    let mut pair = receiver();
    pair.inject(FAR, segment(1, 1));
    let ack = pair.take_one(FAR);
    assert_eq!((ack.envelope.dlid, ack.header().method()), (LIDS[NEAR], Method::SEND.reversed()));
    assert_eq!((ack.rmpp().first(), ack.rmpp().last(), ack.rmpp().active()), (false, false, true));
    assert_eq!(ack.bytes[36..], mad(Method::SEND).bytes[36..]);
}

#[test]
fn segments_that_come_out_of_order_are_put_in_order() {
    let mut pair = receiver();
    assert_eq!(acks(&mut pair, &[1, 4, 3, 2], 4), [(1, 5), (4, 5)]);
    assert_eq!(messages(&pair), [pattern(4 * SEGMENT)]);
}

#[test]
fn a_segment_beyond_the_window_is_dropped() {
    let mut pair = receiver();
    acks(&mut pair, &[1, 5, 6], 9);
    assert_eq!(pair.drops(), [DropReason::RmppUnexpected]);
}

#[test]
fn a_segment_that_is_stored_already_is_dropped() {
    let mut pair = receiver();
    assert_eq!(acks(&mut pair, &[1, 2, 2, 4, 4], 9), [(1, 5)]);
    assert_eq!(pair.drops(), [DropReason::RmppUnexpected; 2]);
}

#[test]
fn a_segment_that_was_acknowledged_gets_an_ack_of_all_that_is_in_order() {
    assert_eq!(acks(&mut receiver(), &[1, 2, 3, 1, 3], 9), [(1, 5), (3, 5), (3, 5)]);
}

#[test]
fn a_transfer_starts_only_with_its_first_segment() {
    let mut pair = receiver();
    assert_eq!(
        (acks(&mut pair, &[2], 3), pair.drops()),
        (vec![], vec![DropReason::RmppUnexpected])
    );
    assert_eq!(pair.cores[FAR].next_deadline(), None);
}

#[test]
fn a_first_flag_that_disagrees_with_the_number_is_aborted() {
    for (number, first) in [(1, false), (2, true)] {
        let mut pair = receiver();
        pair.inject(FAR, segment(number, 2).rmpp(|rmpp| rmpp.set_first(first)));
        assert_eq!(last_answer(&mut pair, FAR), (RmppType::ABORT, RmppStatus::BAD_SEGMENT));
        assert_eq!(pair.drops(), [DropReason::RmppMalformed]);
    }
}

#[test]
fn a_last_segment_that_claims_more_than_it_holds_has_no_padding() {
    let mut pair = receiver();
    pair.inject(FAR, segment(1, 1).rmpp(|rmpp| rmpp.set_length_or_window(u32::MAX)));
    assert_eq!(messages(&pair), [pattern(SEGMENT)]);
}

#[test]
fn a_finished_transfer_is_acknowledged_again_and_not_delivered_for_ten_seconds() {
    let mut pair = receiver();
    acks(&mut pair, &[1], 1);
    pair.advance(ms(9999));
    assert_eq!((acks(&mut pair, &[1], 1), messages(&pair).len()), (vec![(1, 1)], 1));
    pair.advance(ms(1));
    acks(&mut pair, &[1], 1);
    assert_eq!(messages(&pair).len(), 2);
}

#[test]
fn transfers_with_one_tid_are_told_apart_by_sender_and_method() {
    let mut pair = receiver();
    pair.inject(FAR, segment(1, 1));
    pair.inject_with(FAR, segment(1, 1), |envelope| envelope.slid = Lid(99));
    pair.inject(FAR, segment(1, 1).header(|header| header.set_method(Method::SET)));
    assert_eq!(messages(&pair).len(), 3);
}

#[test]
fn forgetting_one_transfer_keeps_another_of_the_same_tid() {
    let mut pair = receiver();
    pair.inject(FAR, segment(1, 1).header(|header| header.set_method(Method::SET)));
    acks(&mut pair, &[1], 2);
    pair.advance(ms(10_000));
    assert_eq!(acks(&mut pair, &[2], 2), [(2, 5)]);
}

#[test]
fn a_transfer_is_aborted_forty_seconds_after_its_first_segment() {
    let mut pair = receiver();
    acks(&mut pair, &[1], 9);
    pair.advance(ms(39_999));
    assert_eq!(acks(&mut pair, &[2], 9), []);
    pair.advance(ms(1));
    assert_eq!(last_answer(&mut pair, FAR), (RmppType::ABORT, RmppStatus::TOTAL_TIME_TOO_LONG));
    assert_eq!(pair.drops(), [DropReason::RmppTooSlow]);
}

#[test]
fn a_finished_transfer_leaves_no_timer() {
    let mut pair = receiver();
    acks(&mut pair, &[1, 2], 2);
    assert_eq!(pair.cores[FAR].next_deadline(), None);
}

#[test]
fn unregistering_ends_the_timers_of_unfinished_transfers() {
    let mut pair = receiver();
    acks(&mut pair, &[1], 2);
    pair.unregister(FAR, pair.agent(FAR));
    assert_eq!(pair.cores[FAR].next_deadline(), None);
}

#[test]
fn a_message_that_outgrows_the_limit_is_stopped() {
    let mut pair = Pair::limited(|limits| limits.rmpp_bytes = 2 * SEGMENT);
    acks(&mut pair, &[1, 2], 9);
    pair.inject(FAR, segment(3, 9));
    assert_eq!((last_answer(&mut pair, FAR), pair.drops()), (STOP, vec![DropReason::RmppLimit]));
    assert_eq!(pair.cores[FAR].next_deadline(), None);
}

#[test]
fn unfinished_transfers_share_one_limit_on_their_bytes() {
    let mut pair = Pair::limited(|limits| limits.held_bytes = 3 * 256);
    (1..=3).for_each(|tid| pair.inject(FAR, segment(1, 9).tid(tid)));
    assert_eq!(pair.drops(), []);
    pair.inject(FAR, segment(1, 9).tid(4));
    assert_eq!(last_answer(&mut pair, FAR), STOP);
}

#[test]
fn a_transfer_that_ends_in_any_way_gives_its_bytes_back() {
    let mut pair = Pair::limited(|limits| limits.held_bytes = 3 * 256);
    acks(&mut pair, &[1, 2, 3], 3);
    (1..=2).for_each(|number| pair.inject(FAR, segment(number, 9).tid(2)));
    pair.advance(ms(40_000));
    (1..=3).for_each(|number| pair.inject(FAR, segment(number, 9).tid(3)));
    assert_eq!(pair.drops(), [DropReason::RmppTooSlow]);
    pair.inject(FAR, segment(4, 9).tid(3));
    assert_eq!(last_answer(&mut pair, FAR), STOP);
}

#[test]
fn one_unfinished_transfer_too_many_is_stopped() {
    let mut pair = Pair::limited(|limits| limits.unread = 2);
    (1..=3).for_each(|tid| pair.inject(FAR, segment(1, 9).tid(tid)));
    assert_eq!((last_answer(&mut pair, FAR), pair.drops()), (STOP, vec![DropReason::RmppLimit]));
}

#[test]
fn a_finished_transfer_is_forgotten_early_to_make_room() {
    let mut pair = Pair::limited(|limits| limits.unread = 2);
    (1..=3).for_each(|tid| pair.inject(FAR, segment(1, 1).tid(tid)));
    assert_eq!(messages(&pair).len(), 3);
}

#[test]
fn a_response_by_rmpp_ends_its_request() {
    let mut pair = receiver();
    pair.send(NEAR, get().by_rmpp(1000));
    pair.run();
    let tid = Header::from_bytes(&pair.delivered(FAR)[0].bytes).tid().0;
    pair.send(FAR, mad(Method::GET_RESP).tid(tid).by_rmpp(3000));
    pair.run();
    assert!(
        matches!(&pair.ends(NEAR)[..], [End::Response(bytes)] if bytes[HEADERS..] == pattern(3000))
    );
    assert_eq!((pair.ends(FAR), pair.drops()), (vec![End::Sent], vec![]));
}

#[test]
fn a_segment_of_a_response_to_no_request_is_not_acknowledged() {
    let mut pair = receiver();
    let tid = u64::from(pair.agent(NEAR).high_tid) << 32;
    pair.inject(NEAR, segment(1, 2).tid(tid).header(|header| header.set_method(Method::GET_RESP)));
    assert_eq!((pair.take(NEAR), pair.drops()), (vec![], vec![DropReason::Unmatched]));
}

#[test]
fn only_under_the_full_policy_does_a_response_that_is_too_large_fail_its_request() {
    let ends = [Policy::Linux, Policy::Full].map(|policy| {
        let agent = Registration { policy, ..serving(&[]) };
        let mut pair = Pair::limited(|limits| limits.rmpp_bytes = 10).with(NEAR, agent);
        pair.send(NEAR, get());
        let tid = pair.take_one(NEAR).header().tid().0;
        pair.inject(
            NEAR,
            segment(1, 2).tid(tid).header(|header| header.set_method(Method::GET_RESP)),
        );
        pair.ends(NEAR)
    });
    assert_eq!(ends, [vec![], vec![End::Aborted(RmppStatus::RESOURCES_EXHAUSTED)]]);
}

/// Answers a Get of 100 ms with these of 9 segments, each 7 s after the last. Gives how it ended.
fn ends_of_slow_response(policy: Policy, numbers: &[u32]) -> Vec<End> {
    let mut pair = receiver().with(NEAR, Registration { policy, ..serving(&[]) });
    pair.send(NEAR, get());
    let tid = pair.take_one(NEAR).header().tid().0;
    for &number in numbers {
        let segment = segment(number, 9).tid(tid);
        pair.inject(NEAR, segment.header(|header| header.set_method(Method::GET_RESP)));
        pair.advance(ms(7000));
    }
    pair.ends(NEAR)
}

#[test]
fn only_under_the_full_policy_does_a_request_wait_while_its_response_makes_progress() {
    let ends = |policy| ends_of_slow_response(policy, &[1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert!(matches!(ends(Policy::Full)[..], [End::Response(_)]));
    assert_eq!(ends(Policy::Linux), [End::TimedOut]);
}

#[test]
fn under_the_full_policy_a_response_is_aborted_forty_seconds_after_its_last_progress() {
    let mut pair = receiver().with(NEAR, Registration { policy: Policy::Full, ..serving(&[]) });
    pair.send(NEAR, get());
    let tid = pair.take_one(NEAR).header().tid().0;
    for number in [1, 2] {
        let segment = segment(number, 9).tid(tid);
        pair.inject(NEAR, segment.header(|header| header.set_method(Method::GET_RESP)));
        pair.advance(ms(1000));
    }
    pair.advance(ms(38_999));
    assert_eq!(pair.drops(), []);
    pair.advance(ms(1));
    assert_eq!(pair.drops(), [DropReason::RmppTooSlow]);
}

#[test]
fn a_repeated_segment_is_no_progress() {
    let ends = [[1, 2], [1, 1]].map(|numbers| ends_of_slow_response(Policy::Full, &numbers));
    assert_eq!(ends, [vec![], vec![End::TimedOut]]);
}

/// How many segments of `reply` leave at once, after the sender of a Get of `count` segments has
/// sent the first and then offered a window of 3.
fn first_window(count: u32, reply: Method) -> usize {
    let mut pair = receiver();
    let request = segment(1, count).header(|header| header.set_method(Method::GET));
    let tid = u64::from(pair.agent(FAR).high_tid) << 32;
    pair.inject(FAR, request.clone().tid(tid));
    let offer = request
        .tid(tid)
        .rmpp(|rmpp| rmpp.set_kind(RmppType::ACK).set_segment(0).set_length_or_window(3));
    pair.inject(FAR, offer);
    pair.take(FAR);
    pair.send(FAR, mad(reply).tid(tid).by_rmpp(9 * SEGMENT));
    pair.take(FAR).len()
}

#[test]
fn a_response_starts_with_the_window_that_its_requester_offered() {
    assert_eq!(first_window(1, Method::GET_RESP), 3);
}

#[test]
fn an_offer_counts_only_after_the_whole_request_and_only_for_a_response() {
    assert_eq!([first_window(2, Method::GET_RESP), first_window(1, Method::SEND)], [1, 1]);
}

#[test]
fn a_request_that_is_stopped_leaves_a_response_with_its_tid_alone() {
    let mut pair = Pair::limited(|limits| limits.rmpp_bytes = 2 * SEGMENT);
    pair.register(FAR, Registration { policy: Policy::Full, ..serving(&[Method::REPORT]) })
        .unwrap();
    pair.send(FAR, mad(Method::REPORT.response()).by_rmpp(2 * SEGMENT));
    for number in 1..=3 {
        pair.inject(FAR, segment(number, 4).header(|header| header.set_method(Method::REPORT)));
    }
    assert_eq!((last_answer(&mut pair, FAR), pair.ends(FAR)), (STOP, vec![]));
}
