//! Timeouts, retries and cancellation.

use super::pair::*;

#[test]
fn a_request_times_out_at_its_timeout_and_not_before() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    pair.advance(ms(99));
    assert_eq!(pair.ends(NEAR), []);
    pair.advance(ms(1));
    assert_eq!((pair.ends(NEAR), pair.cx.traffic.timeouts), (vec![End::TimedOut], 1));
}

#[test]
fn each_retry_is_the_same_packet_one_timeout_later() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().retries(2));
    let first = pair.take_one(NEAR);
    for _ in 0..2 {
        pair.advance(ms(100));
        assert_eq!(pair.take_one(NEAR), first);
    }
    assert_eq!(pair.cx.traffic.retries, 2);
}

#[test]
fn a_request_times_out_one_timeout_after_its_last_retry() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().retries(2));
    pair.advance(ms(299));
    assert_eq!(pair.ends(NEAR), []);
    pair.advance(ms(1));
    assert_eq!((pair.ends(NEAR), pair.on_wire(NEAR)), (vec![End::TimedOut], 3));
}

#[test]
fn the_full_policy_does_not_lengthen_an_ordinary_request() {
    let mut pair = Pair::new().with(NEAR, Registration { policy: Policy::Full, ..serving(&[]) });
    pair.send(NEAR, get().retries(2));
    pair.advance(ms(300));
    assert_eq!(pair.ends(NEAR), [End::TimedOut]);
}

#[test]
fn a_response_to_an_earlier_attempt_still_counts() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().retries(1));
    let response = pair.take_one(NEAR).reply();
    pair.advance(ms(150));
    pair.inject(NEAR, response.clone());
    assert_eq!(pair.ends(NEAR), [End::Response(response.bytes)]);
}

#[test]
fn a_response_after_the_last_retry_is_dropped() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().retries(1));
    let response = pair.take_one(NEAR).reply();
    pair.advance(ms(200));
    pair.inject(NEAR, response);
    assert_eq!((pair.ends(NEAR), pair.drops()), (vec![End::TimedOut], vec![DropReason::Unmatched]));
}

#[test]
fn an_answered_request_leaves_no_timer_and_no_buffer() {
    let mut pair = Pair::new();
    pair.send(NEAR, get().retries(3));
    let response = pair.take_one(NEAR).reply();
    pair.inject(NEAR, response);
    assert_eq!((pair.cores[NEAR].next_deadline(), pair.buffers_in_use()), (None, 0));
}

#[test]
fn a_timeout_of_zero_cancels_a_request() {
    let mut pair = Pair::new();
    let id = pair.send(NEAR, get().retries(3));
    pair.set_timeout(id, Duration::ZERO);
    pair.advance(ms(1000));
    assert_eq!((pair.ends(NEAR), pair.on_wire(NEAR)), (vec![End::Cancelled], 1));
}

#[test]
fn a_new_timeout_counts_from_now_and_holds_for_the_retries() {
    let mut pair = Pair::new();
    let id = pair.send(NEAR, get().retries(1));
    pair.advance(ms(50));
    pair.set_timeout(id, ms(500));
    pair.advance(ms(999));
    assert_eq!(pair.ends(NEAR), []);
    pair.advance(ms(1));
    assert_eq!(pair.ends(NEAR), [End::TimedOut]);
}

#[test]
fn the_id_of_an_ended_send_does_not_cancel_the_next_in_its_slot() {
    let mut pair = Pair::new();
    let old = pair.send(NEAR, mad(Method::SEND));
    let new = pair.send(NEAR, get());
    pair.set_timeout(old, Duration::ZERO);
    assert_eq!((old.slot(), pair.ends(NEAR)), (new.slot(), vec![End::Sent]));
}

#[test]
fn a_request_that_its_destination_refused_times_out_and_has_the_reason() {
    let mut pair = Pair::new();
    pair.send(NEAR, get());
    let request = pair.take_one(NEAR).header();
    pair.cores[NEAR].note_refusal(&request, DropReason::Unclaimed);
    pair.advance(ms(99));
    assert_eq!(pair.ends(NEAR), []);
    pair.advance(ms(1));
    assert_eq!(pair.ends(NEAR), [End::TimedOut]);
    assert_eq!(pair.ports[NEAR].refused, Some(DropReason::Unclaimed));
}

#[test]
fn a_request_whose_last_attempt_found_no_buffer_says_so() {
    let mut pair = Pair::limited(|limits| limits.small_buffers = 1);
    pair.send(NEAR, get());
    pair.advance(ms(100));
    assert_eq!((pair.ends(NEAR), pair.drops()), (vec![End::NoBuffer], vec![DropReason::PoolEmpty]));
}

#[test]
fn an_attempt_that_found_no_buffer_is_retried() {
    let mut pair = Pair::limited(|limits| limits.small_buffers = 2);
    let taken = pair.cx.pools.fill(MadSize::Small, &[], &[], 0).unwrap();
    pair.send(NEAR, get().retries(1));
    drop(taken);
    pair.advance(ms(200));
    assert_eq!((pair.ends(NEAR), pair.on_wire(NEAR)), (vec![End::TimedOut], 1));
}
