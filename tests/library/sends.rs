//! Agents, requests, timers and queues.

use madlab::attr::ib::NodeInfo;
use madlab::{DrPath, DropReason, Error, Limits, Mad, MgmtClass, RegisterError, Rmpp, Status};

use crate::*;

fn plain() -> Class {
    vendor().rmpp(Rmpp::Off).timeout(ms(100))
}

#[test]
fn an_unanswered_request_fails_after_timeout_times_attempts() {
    for (class, copies) in [(plain(), 4), (vendor().timeout(ms(100)), 1)] {
        let pair = Pair::new(class);
        let ending = pair.client.request(pair.to, Method::GET, &[]).unwrap().wait();
        assert_says(ending, "timed out: no response to 4 attempts of 100ms");
        assert_eq!((pair.lab.now().unwrap(), pair.unread()), (ms(400), copies));
    }
}

#[test]
fn an_hour_of_retries_runs_on_the_virtual_clock() {
    let pair = Pair::new(plain().timeout(ms(1000)).retries(3599));
    assert!(matches!(
        pair.client.request(pair.to, Method::GET, &[]).unwrap().wait(),
        Err(Error::TimedOut { .. })
    ));
    assert_eq!((pair.lab.now().unwrap(), pair.unread()), (ms(3_600_000), 3600));
}

#[test]
fn a_wait_that_nothing_can_end_fails_on_the_virtual_clock() {
    assert_eq!(Pair::new(plain()).server.recv().unwrap_err(), Error::WouldWaitForever);
}

#[test]
fn a_response_after_the_last_retry_is_dropped() {
    let pair = Pair::new(plain().retries(1));
    let pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    pair.lab.advance(ms(200));
    pair.server.recv().unwrap().reply(Status::OK, &[]).unwrap();
    assert!(matches!(pending.wait(), Err(Error::TimedOut { .. })));
    assert_eq!(pair.drops(DropReason::Unmatched), 1);
}

#[test]
fn responses_find_their_requests_in_any_order() {
    let pair = Pair::new(plain());
    let pending: Vec<_> =
        (0..=255).map(|mark| pair.client.request(pair.to, Method::GET, &[mark]).unwrap()).collect();
    let requests: Vec<_> = pending.iter().map(|_| pair.server.recv().unwrap()).collect();
    requests
        .iter()
        .rev()
        .for_each(|request| drop(request.reply(Status::OK, request.data()).unwrap()));
    assert!(pending.into_iter().map(|pending| pending.wait().unwrap().data()[0]).eq(0..=255));
}

#[test]
fn cancelling_dropping_and_unregistering_stop_the_retries() {
    let pair = Pair::new(plain());
    let [cancelled, dropped, orphaned] =
        [(); 3].map(|()| pair.client.request(pair.to, Method::GET, &[]).unwrap());
    cancelled.cancel();
    drop(dropped);
    pair.lab.advance(ms(100));
    pair.client.unregister();
    assert_eq!([cancelled.wait(), orphaned.wait()], [Err(Error::Cancelled), Err(Error::Cancelled)]);
    pair.lab.advance(ms(1000));
    assert_eq!(pair.unread(), 4);
    assert_eq!(pair.client.request(pair.to, Method::GET, &[]).unwrap_err(), Error::NoAgent);
}

#[test]
fn a_new_timeout_counts_from_now() {
    let pair = Pair::new(plain().retries(0));
    let pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    pair.lab.advance(ms(60));
    pending.set_timeout(ms(500));
    assert_says(pending.wait(), "500ms");
    assert_eq!(pair.lab.now().unwrap(), ms(560));
}

#[test]
fn a_method_has_one_agent_until_that_goes() {
    let Pair { lab, server, .. } = Pair::new(plain());
    let port = lab.open("node0002").unwrap();
    let taken = Error::Register(RegisterError::MethodTaken(MgmtClass(0x30), Method::SET));
    assert_eq!(port.register(plain().serving([Method::SET])).unwrap_err(), taken);
    for other in [plain().version(2), Class::vendor(0x30, 7), Class::vendor(0x31, 0x1405)] {
        port.register(other.serving([Method::SET])).unwrap();
    }
    drop(server);
    port.register(plain().serving([Method::SET])).unwrap();
}

#[test]
fn a_get_that_nobody_serves_is_answered_as_unsupported() {
    let pair = Pair::new(plain());
    pair.server.unregister();
    assert_eq!(
        pair.client.request(pair.to, Method::GET, &[]).unwrap().wait().unwrap().status(),
        Status::UNSUPPORTED
    );
}

#[test]
fn the_firmware_has_first_refusal() {
    let pair = Pair::new(Class::subnet());
    let info: NodeInfo = pair.client.get(pair.to, 0).unwrap();
    assert_eq!((info.node_guid(), pair.unread()), (pair.lab.node("node0002").unwrap().guid, 0));
    let _pending = pair.client.send(pair.to, Mad::get::<madlab::attr::ib::SmInfo>()).unwrap();
    assert_eq!(pair.unread(), 1);
}

#[test]
fn flow_control_holds_requests_back_until_others_end() {
    for (flow_control, in_flight) in [(true, 128), (false, 300)] {
        let pair = Pair::new(Class::subnet().flow_control(flow_control).retries(0));
        let ask = |_| pair.client.send(pair.to, Mad::get::<madlab::attr::ib::SmInfo>()).unwrap();
        let _pending: Vec<_> = (0..300).map(ask).collect();
        assert_eq!(pair.unread(), in_flight);
        pair.lab.advance(ms(2500));
        assert_eq!(pair.unread(), 300 - in_flight);
    }
}

#[test]
fn a_full_send_queue_overflows_and_loses_nothing() {
    let mut limits = Limits::default();
    limits.send_depth = 4;
    let lab = builder().limits(limits).start().unwrap();
    let stats = lab.stats().unwrap();
    assert!(
        stats.traffic.overflowed > 0 && stats.traffic.retries == 0 && lab.warnings().is_empty()
    );
}

#[test]
fn a_jumbo_mad_keeps_its_length_beside_small_ones_on_the_same_port() {
    let pair = Pair::with(builder().flavor(Flavor::Opa), plain());
    for (len, small, received) in [(1, false, 1), (2008, false, 2008), (1, true, 216)] {
        let (data, mad) = (pattern(len), Mad::new(Method::SEND));
        pair.client
            .send(pair.to, if small { mad.small() } else { mad }.data(&data))
            .unwrap()
            .finish()
            .unwrap();
        let request = pair.server.recv().unwrap();
        assert_eq!((request.data().len(), &request.data()[..len]), (received, &data[..]));
    }
    assert_says(pair.client.request(pair.to, Method::SEND, &pattern(2009)), "2048 bytes");
}

#[test]
fn a_jumbo_mad_is_refused_by_name_on_an_infiniband_port() {
    let pair = Pair::new(plain());
    assert_eq!(
        pair.client.send(pair.to, Mad::new(Method::GET).jumbo()).unwrap_err(),
        Error::JumboUnsupported
    );
    assert_says(pair.client.request(pair.to, Method::GET, &pattern(217)), "jumbo MAD");
    assert_says(pair.client.request(DrPath::LOCAL, Method::GET, &[]), "only SMPs");
}

#[test]
fn the_wall_clock_times_a_request_out_while_nobody_waits() {
    let pair = Pair::with(Lab::builder(), plain().timeout(ms(5)).retries(1));
    let pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    for _ in 0..2 {
        pair.server.recv_timeout(ms(20_000)).unwrap().unwrap();
    }
    assert!(matches!(pending.wait(), Err(Error::TimedOut { .. })));
}
