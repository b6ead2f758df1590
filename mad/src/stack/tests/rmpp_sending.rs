//! The sender of an RMPP message. The tests play the receiver.

use super::pair::*;

/// A transfer whose first segment has left.
struct Transfer {
    pair: Pair,
    first: Sent,
}

impl Transfer {
    fn of(message: Mad) -> Self {
        Self::on(Pair::new(), message)
    }

    fn on(mut pair: Pair, message: Mad) -> Self {
        pair.send(NEAR, message);
        Self { first: pair.take_one(NEAR), pair }
    }

    /// Answers with an RMPP packet, and gives what the sender then transmits.
    fn answer(
        &mut self,
        kind: RmppType,
        status: RmppStatus,
        segment: u32,
        window: u32,
    ) -> Vec<Sent> {
        let answer = self.first.reply().rmpp(|rmpp| {
            rmpp.set_kind(kind).set_status(status).set_first(false).set_last(false);
            rmpp.set_segment(segment).set_length_or_window(window)
        });
        self.pair.inject(NEAR, answer);
        self.pair.take(NEAR)
    }

    fn ack(&mut self, segment: u32, window: u32) -> Vec<Sent> {
        self.answer(RmppType::ACK, RmppStatus::NORMAL, segment, window)
    }

    fn after(&mut self, milliseconds: u64) -> Vec<u32> {
        self.pair.advance(ms(milliseconds));
        numbers(self.pair.take(NEAR))
    }

    fn ends(&self) -> Vec<End> {
        self.pair.ends(NEAR)
    }
}

fn numbers(packets: Vec<Sent>) -> Vec<u32> {
    packets.iter().map(|sent| sent.rmpp().segment()).collect()
}

/// A Send of this many full segments, which waits for no response.
fn segments(count: usize) -> Mad {
    mad(Method::SEND).by_rmpp(count * SEGMENT)
}

fn assert_aborts(answers: Vec<Sent>, transfer: &Transfer, status: RmppStatus) {
    let sent: Vec<_> =
        answers.iter().map(|sent| (sent.rmpp().kind(), sent.rmpp().status())).collect();
    assert_eq!(
        (sent, transfer.ends()),
        (vec![(RmppType::ABORT, status)], vec![End::Aborted(status)])
    );
}

#[test]
fn only_the_first_segment_leaves_before_an_ack() {
    let rmpp = Transfer::of(segments(5)).first.rmpp();
    assert_eq!((rmpp.segment(), rmpp.first(), rmpp.last()), (1, true, false));
}

#[test]
fn the_first_segment_has_the_whole_length_and_the_last_its_own() {
    let mut transfer = Transfer::of(mad(Method::SEND).by_rmpp(2 * SEGMENT + 10));
    let all = [vec![transfer.first.clone()], transfer.ack(1, 9)].concat();
    let lengths = all.iter().map(|sent| (sent.rmpp().length_or_window(), sent.rmpp().last()));
    // Each segment repeats the four bytes of the vendor header.
    assert_eq!(lengths.collect::<Vec<_>>(), [(442 + 3 * 4, false), (0, false), (14, true)]);
}

#[test]
fn the_segments_hold_the_data_in_order_and_then_zeros() {
    let mut transfer = Transfer::of(mad(Method::SEND).by_rmpp(500));
    let all = [vec![transfer.first.clone()], transfer.ack(1, 9)].concat();
    let data: Vec<u8> = all.iter().flat_map(|sent| sent.bytes[HEADERS..].to_vec()).collect();
    assert_eq!(data, [pattern(500), vec![0; 3 * SEGMENT - 500]].concat());
}

#[test]
fn a_message_with_no_data_is_one_segment() {
    let rmpp = Transfer::of(segments(0)).first.rmpp();
    assert_eq!((rmpp.first(), rmpp.last(), rmpp.length_or_window()), (true, true, 4));
}

#[test]
fn only_a_jumbo_message_of_one_segment_is_sent_short() {
    let jumbo = |len| Transfer::on(Pair::jumbo(), mad(Method::SEND).jumbo().by_rmpp(len));
    assert_eq!(jumbo(400).first.bytes.len(), 440);
    assert_eq!(jumbo(2009).ack(1, 2)[0].bytes.len(), 2048);
}

#[test]
fn segments_leave_up_to_the_window() {
    let mut transfer = Transfer::of(segments(9));
    assert_eq!(numbers(transfer.ack(1, 4)), [2, 3, 4]);
    assert_eq!(numbers(transfer.ack(4, 5)), [5]);
}

#[test]
fn a_repeated_ack_may_widen_the_window() {
    let mut transfer = Transfer::of(segments(9));
    transfer.ack(1, 2);
    assert_eq!(numbers(transfer.ack(1, 4)), [3, 4]);
}

#[test]
fn an_ack_that_opens_no_window_sends_nothing() {
    assert_eq!(Transfer::of(segments(9)).ack(1, 1), []);
}

#[test]
fn a_transfer_has_one_segment_on_the_send_queue_at_a_time() {
    let mut transfer = Transfer::of(segments(9));
    let ack =
        transfer.first.reply().rmpp(|rmpp| rmpp.set_kind(RmppType::ACK).set_length_or_window(9));
    (0..2).for_each(|_| transfer.pair.inject(NEAR, ack.clone()));
    assert_eq!(transfer.pair.cores[NEAR].waiting_packets(), [0, 1]);
    assert_eq!(numbers(transfer.pair.take(NEAR)), [2, 3, 4, 5, 6, 7, 8, 9]);
}

#[test]
fn a_send_is_complete_when_its_last_segment_is_acknowledged() {
    let mut transfer = Transfer::of(segments(2));
    transfer.ack(1, 9);
    assert_eq!(transfer.ends(), []);
    assert_eq!((transfer.ack(2, 9), transfer.ends()), (vec![], vec![End::Sent]));
}

#[test]
fn a_timeout_resends_from_the_first_segment_that_is_not_acknowledged() {
    let mut transfer = Transfer::of(segments(9).timeout(ms(100)).retries(1));
    transfer.ack(1, 4);
    transfer.ack(2, 4);
    assert_eq!(transfer.after(100), [3, 4]);
}

#[test]
fn an_ack_is_awaited_for_at_most_two_seconds() {
    for timeout in [Duration::ZERO, ms(60_000)] {
        let mut transfer = Transfer::of(segments(2).timeout(timeout).retries(1));
        assert_eq!([transfer.after(1999), transfer.after(1)], [vec![], vec![1]]);
    }
}

#[test]
fn only_an_ack_that_makes_progress_restores_the_retries() {
    let timed_out = [1, 2].map(|acknowledged| {
        let mut transfer = Transfer::of(segments(9).timeout(ms(100)).retries(1));
        transfer.ack(1, 4);
        transfer.after(100);
        transfer.ack(acknowledged, 4);
        transfer.after(100);
        transfer.ends() == [End::TimedOut]
    });
    assert_eq!(timed_out, [true, false]);
}

#[test]
fn an_ack_that_a_later_one_has_overtaken_is_ignored() {
    for (segment, window) in [(1, 6), (3, 5)] {
        let mut transfer = Transfer::of(segments(9).timeout(ms(100)).retries(1));
        transfer.ack(1, 6);
        transfer.ack(2, 6);
        transfer.ack(segment, window);
        assert_eq!(transfer.after(100), [3, 4, 5, 6]);
    }
}

#[test]
fn an_ack_beyond_the_window_aborts() {
    let mut transfer = Transfer::of(segments(9));
    assert_aborts(transfer.ack(2, 9), &transfer, RmppStatus::SEGMENT_TOO_BIG);
}

#[test]
fn an_ack_beyond_the_message_aborts() {
    let mut transfer = Transfer::of(segments(2));
    transfer.ack(1, 9);
    assert_aborts(transfer.ack(3, 9), &transfer, RmppStatus::SEGMENT_TOO_BIG);
}

#[test]
fn a_window_below_its_own_ack_aborts() {
    let mut transfer = Transfer::of(segments(9));
    assert_aborts(transfer.ack(1, 0), &transfer, RmppStatus::WINDOW_TOO_SMALL);
}

#[test]
fn a_packet_of_no_known_type_aborts() {
    let mut transfer = Transfer::of(segments(9));
    assert_aborts(
        transfer.answer(RmppType(5), RmppStatus::NORMAL, 0, 0),
        &transfer,
        RmppStatus::BAD_TYPE,
    );
}

#[test]
fn a_status_that_does_not_go_with_its_type_aborts() {
    let wrong =
        [(RmppType::ACK, 1), (RmppType::STOP, 0), (RmppType::ABORT, 117), (RmppType::ABORT, 128)];
    for (kind, status) in wrong {
        let mut transfer = Transfer::of(segments(9));
        assert_aborts(
            transfer.answer(kind, RmppStatus(status), 0, 0),
            &transfer,
            RmppStatus::ILLEGAL_STATUS,
        );
    }
}

#[test]
fn a_stop_or_an_abort_ends_the_send_and_is_not_answered() {
    for (kind, status) in [(RmppType::STOP, 1), (RmppType::ABORT, 118), (RmppType::ABORT, 127)] {
        let mut transfer = Transfer::of(segments(9));
        let answers = transfer.answer(kind, RmppStatus(status), 0, 0);
        assert_eq!((answers, transfer.ends()), (vec![], vec![End::Aborted(RmppStatus(status))]));
    }
}

#[test]
fn a_bad_data_segment_leaves_the_request_alive_unless_its_version_is_unknown() {
    let ends = [1, 2].map(|version| {
        let mut transfer = Transfer::of(get().by_rmpp(500));
        let misnumbered =
            transfer.first.reply().rmpp(|rmpp| rmpp.set_version(version).set_segment(2));
        transfer.pair.inject(NEAR, misnumbered);
        transfer.ends()
    });
    assert_eq!(ends, [vec![], vec![End::Aborted(RmppStatus::UNSUPPORTED_VERSION)]]);
}

#[test]
fn an_abort_does_not_end_a_request_that_has_been_acknowledged() {
    let mut transfer = Transfer::of(get().by_rmpp(10));
    transfer.ack(1, 1);
    transfer.answer(RmppType::ABORT, RmppStatus::UNSPECIFIED, 0, 0);
    assert_eq!(transfer.ends(), []);
}

#[test]
fn an_acknowledged_request_turns_the_transaction_round() {
    let rmpp = Transfer::of(get().by_rmpp(10)).ack(1, 1)[0].rmpp();
    assert_eq!((rmpp.kind(), rmpp.segment(), rmpp.length_or_window()), (RmppType::ACK, 0, 1));
}

#[test]
fn a_request_answers_only_so_many_acks() {
    let mut transfer = Transfer::of(get().by_rmpp(10));
    assert_eq!((0..100).map(|_| transfer.ack(1, 1).len()).sum::<usize>(), 64);
}

/// When a request of 100 ms and 2 retries times out, whose last ACK comes at 50 ms.
fn time_of_timeout(policy: Policy) -> u64 {
    let pair = Pair::new().with(NEAR, Registration { policy, ..serving(&[]) });
    let mut transfer = Transfer::on(pair, get().retries(2).by_rmpp(10));
    transfer.after(50);
    transfer.ack(1, 1);
    let has_ended = |_: &u64| transfer.after(1).is_empty() && !transfer.ends().is_empty();
    (51..1000).find(has_ended).unwrap()
}

#[test]
fn under_linuxs_policy_an_acknowledged_request_waits_one_timeout() {
    assert_eq!(time_of_timeout(Policy::Linux), 150);
}

#[test]
fn under_the_full_policy_it_waits_for_as_long_as_all_its_attempts_would() {
    assert_eq!(time_of_timeout(Policy::Full), 300);
}

#[test]
fn a_send_that_waits_for_no_response_is_given_no_timeout_later() {
    let mut pair = Pair::new();
    let id = pair.send(NEAR, segments(2));
    pair.set_timeout(id, ms(10));
    pair.advance(ms(1999));
    assert_eq!(pair.ends(NEAR), []);
}

#[test]
fn the_acks_of_a_response_count_only_from_where_it_went() {
    let mut transfer = Transfer::on(
        Pair::new().with(NEAR, serving(&[Method::GET])),
        mad(Method::GET_RESP).by_rmpp(10),
    );
    let ack = transfer.first.reply().rmpp(|rmpp| rmpp.set_kind(RmppType::ACK));
    transfer.pair.inject_with(NEAR, ack.clone(), |envelope| envelope.slid = Lid(99));
    assert_eq!(
        (transfer.ends(), transfer.pair.drops()),
        (vec![], vec![DropReason::RmppUnexpected])
    );
    transfer.pair.inject(NEAR, ack);
    assert_eq!(transfer.ends(), [End::Sent]);
}

#[test]
fn only_under_the_full_policy_does_the_server_of_set_get_the_acks_of_its_response() {
    let ends = [Policy::Linux, Policy::Full].map(|policy| {
        let setter = Registration { policy, ..serving(&[Method::SET]) };
        let pair = Pair::new().with(NEAR, serving(&[Method::GET])).with(NEAR, setter);
        let mut transfer = Transfer::on(pair, mad(Method::GET_RESP).by_rmpp(10));
        transfer.ack(1, 1);
        transfer.ends()
    });
    assert_eq!(ends, [vec![], vec![End::Sent]]);
}

#[test]
fn a_new_get_with_the_tid_of_a_sets_response_goes_to_the_server_of_get() {
    let pair = Pair::new().with(NEAR, serving(&[Method::GET]));
    let getter = pair.agent(NEAR);
    let pair = pair.with(NEAR, Registration { policy: Policy::Full, ..serving(&[Method::SET]) });
    let Transfer { mut pair, first } = Transfer::on(pair, mad(Method::GET_RESP).by_rmpp(10));
    [first.reply(), get()].into_iter().for_each(|get| pair.inject(NEAR, get));
    assert_eq!(pair.delivered(NEAR).iter().map(|mad| mad.agent).collect::<Vec<_>>(), [getter; 2]);
}
