//! The shipped code under loom: a few threads on a lab of two hosts.

#![cfg(loom)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use madlab::loom::{self, thread};
use madlab::rmpp::RmppHeader;
use madlab::{Agent, Class, Error, Lab, Mad, Method, RegisterError, Rmpp, Status, Tid};

const SECOND: Duration = Duration::from_secs(1);

fn class() -> Class {
    Class::vendor(0x30, 0x1405).retries(0)
}

fn agent(lab: &Lab, node: &str, class: Class) -> Agent {
    lab.open(node).unwrap().register(class).unwrap()
}

/// Runs `scenario` in every order that has up to 3 preemptions. It gives a number for its outcome,
/// and each number below `outcomes` has to turn up, so that a scenario without a race cannot pass
/// for one with.
fn explore(outcomes: u32, scenario: fn(&Lab) -> u32) {
    let seen = Arc::new(AtomicU32::new(0));
    let record = Arc::clone(&seen);
    let mut model = loom::model::Builder::new();
    (model.max_branches, model.preemption_bound) = (20_000, Some(3));
    model.check(move || {
        let lab = Lab::builder()
            .topology_text("Hca 1 \"a\"\n[1] \"b\"[1]\nHca 1 \"b\"\n[1] \"a\"[1]")
            .unwrap()
            .start()
            .unwrap();
        record.fetch_or(1 << scenario(&lab), Ordering::Relaxed);
        let stats = lab.stats().unwrap();
        assert_eq!(
            (stats.small.in_use, stats.open_ports.len()),
            (0, 1),
            "only the manager is left"
        );
    });
    assert_eq!(seen.load(Ordering::Relaxed), (1 << outcomes) - 1);
}

#[test]
fn a_send_ends_once_by_response_timeout_or_cancel() {
    explore(3, |lab| {
        let class = class().rmpp(Rmpp::Off);
        let (server, client) =
            (agent(lab, "b", class.serving([Method::GET])), agent(lab, "a", class));
        let pending = client.request(lab.lid("b").unwrap(), Method::GET, &[]).unwrap();
        let (request, clock) = (server.recv().unwrap(), lab.clone());
        let answering = thread::spawn(move || request.reply(Status::OK, &[]).unwrap());
        let ticking = thread::spawn(move || clock.advance(SECOND));
        pending.cancel();
        let ending = pending.wait();
        drop((answering.join().unwrap(), ticking.join().unwrap()));
        let traffic = lab.stats().unwrap().traffic;
        let (outcome, timeouts, unmatched) = match ending {
            Ok(_) => (0, 0, 0),
            Err(Error::TimedOut { .. }) => (1, 1, 1),
            Err(Error::Cancelled) => (2, 0, 1),
            Err(error) => panic!("{error}"),
        };
        assert_eq!(
            (traffic.timeouts, traffic.drops.of(madlab::DropReason::Unmatched)),
            (timeouts, unmatched)
        );
        outcome
    });
}

/// A reader that blocks, a request on its way, and `end`.
fn end_against_delivery(lab: &Lab, end: fn(&Agent)) -> u32 {
    let class = class().rmpp(Rmpp::Off);
    let (server, client) =
        (Arc::new(agent(lab, "b", class.serving([Method::SEND]))), agent(lab, "a", class));
    let (reader, to) = (Arc::clone(&server), lab.lid("b").unwrap());
    let reading = thread::spawn(move || std::iter::from_fn(|| reader.recv().ok()).count());
    let sending =
        thread::spawn(move || client.request(to, Method::SEND, &[]).unwrap().finish().unwrap());
    end(&server);
    assert!(matches!(server.try_recv(), Err(Error::NoAgent | Error::Closed)));
    sending.join().unwrap();
    reading.join().unwrap() as u32
}

#[test]
fn unregistering_wakes_a_reader_whenever_a_request_comes() {
    explore(2, |lab| end_against_delivery(lab, Agent::unregister));
}

#[test]
fn closing_wakes_a_reader_whenever_a_request_comes() {
    explore(2, |lab| end_against_delivery(lab, |agent| agent.port().close()));
}

#[test]
fn a_waiter_is_woken_by_its_response() {
    explore(1, |lab| {
        let (server, client) =
            (agent(lab, "b", class().serving([Method::SET])), agent(lab, "a", class()));
        let serving = thread::spawn(move || {
            server.recv().unwrap().reply(Status::OK, b"done").unwrap().wait()
        });
        let response =
            client.request(lab.lid("b").unwrap(), Method::SET, &[1; 300]).unwrap().wait().unwrap();
        assert_eq!((response.data(), serving.join().unwrap()), (&b"done"[..], Ok(())));
        0
    });
}

#[test]
fn one_of_two_registrations_of_a_method_wins() {
    explore(2, |lab| {
        let [mine, theirs] = ["b", "b"].map(|node| lab.open(node).unwrap());
        let rival =
            thread::spawn(move || theirs.register(class().serving([Method::GET, Method::SET])));
        match (mine.register(class().serving([Method::SET])), rival.join().unwrap()) {
            (Ok(_), Err(Error::Register(RegisterError::MethodTaken(_, Method::SET)))) => 0,
            (Err(Error::Register(RegisterError::MethodTaken(_, Method::SET))), Ok(_)) => 1,
            outcome => panic!("{outcome:?}"),
        }
    });
}

#[test]
fn a_last_segment_either_beats_the_reassembly_timeout_or_is_dropped() {
    explore(2, |lab| {
        let (receiver, sender) = (
            agent(lab, "b", class().serving([Method::SEND])),
            agent(lab, "a", class().rmpp(Rmpp::Own)),
        );
        let to = lab.lid("b").unwrap();
        let send = |header: &mut RmppHeader| {
            sender
                .send(to, Mad::new(Method::SEND).segment(Tid(1), *header).data(&[7; 216]))
                .unwrap()
                .finish()
                .unwrap();
        };
        send(RmppHeader::data().set_first(true).set_segment(1));
        let clock = lab.clone();
        let ticking = thread::spawn(move || clock.advance(40 * SECOND));
        send(RmppHeader::data().set_last(true).set_segment(2).set_length_or_window(220));
        ticking.join().unwrap();
        let message = receiver.try_recv().unwrap();
        let too_slow = lab.stats().unwrap().traffic.drops.of(madlab::DropReason::RmppTooSlow);
        assert_eq!(
            message.map(|message| message.data().to_vec()),
            (too_slow == 0).then(|| vec![7; 432])
        );
        // Whichever won has left nothing behind that harms the next message.
        send(
            RmppHeader::data()
                .set_first(true)
                .set_last(true)
                .set_segment(1)
                .set_length_or_window(220),
        );
        assert_eq!(receiver.try_recv().unwrap().unwrap().data(), [7; 216]);
        too_slow as u32
    });
}

#[test]
fn a_request_is_either_handed_over_or_answered_by_the_firmware() {
    explore(2, |lab| {
        let (served, client) =
            (lab.hand_over_class("b", class()).unwrap(), agent(lab, "a", class()));
        let ending = thread::spawn(move || served.close());
        let request = Mad::new(Method::GET).single();
        let pending = client.send(lab.lid("b").unwrap(), request).unwrap();
        ending.join().unwrap();
        if !pending.is_done(Duration::ZERO) {
            return 0;
        }
        assert_eq!(pending.wait().unwrap().status(), Status::UNSUPPORTED);
        1
    });
}
