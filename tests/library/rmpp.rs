//! Messages of many MADs.

use madlab::rmpp::{RmppHeader, RmppStatus, RmppType};
use madlab::{DropReason, Effect, Error, Fault, Mad, Rmpp, Status, Tid};

use crate::*;

fn exchange(pair: &Pair, request: &[u8], response: &[u8]) {
    let pending = pair.client.request(pair.to, Method::SET, request).unwrap();
    let received = pair.server.recv().unwrap();
    assert!(received.data() == request, "a request of {} bytes changed", request.len());
    received.reply(Status::OK, response).unwrap();
    assert!(
        pending.wait().unwrap().data() == response,
        "a response of {} bytes changed",
        response.len()
    );
}

#[test]
fn every_length_arrives_exactly_in_both_directions() {
    for flavor in FLAVORS {
        let pair = Pair::with(builder().flavor(flavor), vendor());
        let lengths = [
            0,
            1,
            215,
            216,
            217,
            432,
            2007,
            2008,
            2009,
            216 * 65,
            216 * 65 + 1,
            2008 * 65 + 1,
            1 << 20,
        ];
        for (out, back) in lengths.into_iter().zip(lengths.into_iter().rev()) {
            exchange(&pair, &pattern(out), &pattern(back));
        }
        assert_eq!(pair.lab.stats().unwrap().traffic.retries, 0);
    }
}

#[test]
fn an_agent_that_serves_only_set_gets_the_acks_of_its_responses() {
    let mut pair = Pair::new(vendor());
    pair.server.unregister();
    let port = pair.server.port().clone();
    let _other = port.register(vendor().serving([Method::GET])).unwrap();
    pair.server = port.register(vendor().serving([Method::SET])).unwrap();
    exchange(&pair, b"short", &pattern(50_000));
}

#[test]
fn an_agent_without_rmpp_never_takes_a_stray_segment_for_a_request() {
    let mut pair = Pair::new(vendor());
    pair.client = pair.client.port().register(vendor().rmpp(Rmpp::Off)).unwrap();
    let pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    pair.server.recv().unwrap().reply(Status::OK, &pattern(1000)).unwrap();
    pending.wait().unwrap();
    pair.lab.advance(ms(10_000));
    assert!(pair.client.try_recv().unwrap().is_none());
    assert_eq!(pair.drops(DropReason::Unmatched), 3);
}

#[test]
fn a_message_survives_loss_duplication_and_reordering() {
    for flavor in FLAVORS {
        let pair = Pair::with(builder().flavor(flavor), vendor().timeout(ms(20)).retries(2000));
        for effect in [Effect::Drop, Effect::Duplicate, Effect::Reorder] {
            pair.lab.add_fault(Fault::new(effect).probability(0.1)).unwrap();
        }
        exchange(&pair, &pattern(256 << 10), b"stored");
        assert!(pair.lab.faults().unwrap().iter().all(|fault| fault.hits > 5));
    }
}

#[test]
fn an_agent_with_its_own_rmpp_sees_each_segment_and_can_abort() {
    let Pair { lab, client, server, to } = Pair::new(vendor());
    drop(server);
    let server = lab
        .open("node0002")
        .unwrap()
        .register(vendor().rmpp(Rmpp::Own).serving([Method::SEND]))
        .unwrap();
    let pending = client.request(to, Method::SEND, &pattern(1000)).unwrap();
    let answer = |header: &mut RmppHeader| {
        let segment = server.recv().unwrap();
        let mad = Mad::new(Method(0x83)).segment(segment.header().tid(), *header);
        server.send(segment.sender(), mad).unwrap().finish().unwrap();
        RmppHeader::of(segment.bytes()).segment()
    };
    assert_eq!(
        answer(RmppHeader::data().set_kind(RmppType::ACK).set_segment(1).set_length_or_window(2)),
        1
    );
    assert_eq!(
        answer(RmppHeader::data().set_kind(RmppType::ABORT).set_status(RmppStatus::UNSPECIFIED)),
        2
    );
    assert_eq!(pending.finish(), Err(Error::Aborted(RmppStatus::UNSPECIFIED)));
}

#[test]
fn a_transfer_that_stalls_is_aborted_after_40_seconds() {
    let pair = Pair::new(vendor());
    let sender = pair.client.port().register(vendor().rmpp(Rmpp::Own)).unwrap();
    let first =
        Mad::new(Method::SEND).segment(Tid(1), *RmppHeader::data().set_first(true).set_segment(1));
    sender.send(pair.to, first).unwrap().finish().unwrap();
    let answers = [(); 2].map(|()| RmppHeader::of(sender.recv().unwrap().bytes()));
    assert_eq!(
        (answers[0].kind(), answers[1].status()),
        (RmppType::ACK, RmppStatus::TOTAL_TIME_TOO_LONG)
    );
    assert_eq!((pair.lab.now().unwrap(), pair.drops(DropReason::RmppTooSlow)), (ms(40_000), 1));
}

#[test]
fn a_send_to_nobody_waits_two_seconds_for_each_ack_whatever_its_class_says() {
    let pair = Pair::new(vendor().timeout(ms(100)).retries(3));
    let sent = pair.client.request(Lid(999), Method::SEND, &pattern(1000)).unwrap().finish();
    assert_says(sent, "4 attempts of 2s");
    assert_eq!(pair.lab.now().unwrap(), ms(8000));
}
