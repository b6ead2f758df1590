//! Faults, traces and captures.

use madlab::attr::ib::{NodeDescription, NodeInfo};
use madlab::decode::CaptureReader;
use madlab::discovery::Discovery;
use madlab::stats::Hold;
use madlab::{Attribute, DropReason, Effect, Error, Fault, MgmtClass, Rmpp, Status};

use crate::*;

/// The capture of a sweep, a discovery and a transfer, with or without faults.
fn capture(flavor: Flavor, seed: u64, faulty: bool) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let pair = Pair::on(
        builder().flavor(flavor).seed(seed).pcap(file.path()).start().unwrap(),
        vendor().retries(20),
    );
    for effect in [Effect::Drop, Effect::Duplicate, Effect::Reorder, Effect::Delay(ms(3))]
        .into_iter()
        .filter(|_| faulty)
    {
        pair.lab.add_fault(Fault::new(effect).probability(0.05)).unwrap();
    }
    pair.lab.link_down("leaf003:5").and_then(|()| pair.lab.settle()).unwrap();
    Discovery::default().run(pair.client.port()).unwrap();
    pair.client.request(pair.to, Method::SEND, &pattern(20_000)).unwrap().finish().unwrap();
    drop(pair);
    std::fs::read(file.path()).unwrap()
}

#[test]
fn a_scenario_sends_the_same_mads_in_the_same_order_unless_its_seed_differs() {
    for flavor in FLAVORS {
        assert!(capture(flavor, 1, false) == capture(flavor, 2, false));
        let first = capture(flavor, 1, true);
        assert!(
            first.len() > 100_000
                && first == capture(flavor, 1, true)
                && first != capture(flavor, 2, true)
        );
    }
}

#[test]
fn each_effect_applies_to_as_many_mads_as_it_is_told_to() {
    let arrivals = |effect| {
        let pair = Pair::new(vendor().rmpp(Rmpp::Off));
        pair.lab
            .add_fault(Fault::new(effect).at("switch001:2").class(MgmtClass(0x30)).count(1))
            .unwrap();
        for mark in 1..=3 {
            pair.client.request(pair.to, Method::SEND, &[mark]).unwrap().finish().unwrap();
        }
        let requests = std::iter::from_fn(|| pair.server.recv_timeout(ms(100)).unwrap());
        requests.map(|request| request.data()[0]).collect::<Vec<_>>()
    };
    assert_eq!(arrivals(Effect::Drop), [2, 3]);
    assert_eq!(arrivals(Effect::Duplicate), [1, 1, 2, 3]);
    assert_eq!(arrivals(Effect::Reorder), [2, 3, 1]);
    assert_eq!(arrivals(Effect::Delay(ms(50))), [2, 3, 1]);
}

#[test]
fn corruption_flips_one_bit() {
    let pair = Pair::new(vendor().rmpp(Rmpp::Off));
    let mut trace = pair.lab.trace().unwrap();
    for _ in 0..2 {
        pair.client.send(pair.to, madlab::Mad::new(Method::GET_RESP)).unwrap().finish().unwrap();
        pair.lab.add_fault(Fault::new(Effect::Corrupt)).unwrap();
    }
    let mut seen = trace.take().unwrap();
    // The first has TID 1, and the second 2.
    seen[0].bytes[15] = 2;
    let flipped: u32 =
        seen[0].bytes.iter().zip(&seen[1].bytes).map(|(a, b)| (a ^ b).count_ones()).sum();
    assert_eq!(flipped, 1);
}

#[test]
fn a_silent_switch_still_forwards_and_a_busy_node_says_so() {
    let pair = Pair::new(Class::subnet());
    let mut trace = pair.lab.trace().unwrap();
    pair.lab.add_fault(Fault::new(Effect::Drop).at("switch001")).unwrap();
    pair.lab.add_fault(Fault::new(Effect::Busy).at("node0002").count(1)).unwrap();
    assert_says(pair.client.get::<NodeInfo>(pair.lab.lid("switch001").unwrap(), 0), "timed out");
    assert_eq!(pair.client.get::<NodeInfo>(pair.to, 0), Err(Error::Status(Status::BUSY)));
    pair.client.get::<NodeInfo>(pair.to, 0).unwrap();
    let first = &trace.take().unwrap()[0];
    assert_eq!(
        (&*first.from, &*first.to, first.dropped),
        ("node0001 HCA-1:1", "switch001:0", Some(DropReason::Fault))
    );
}

#[test]
fn one_lost_attribute_is_one_problem_of_a_discovery() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        lab.add_fault(Fault::new(Effect::Drop).at("leaf002").attribute(NodeDescription::ID))
            .unwrap();
        let subnet = Discovery::default().run(&lab.open_default().unwrap()).unwrap();
        assert_eq!(
            (subnet.nodes.len(), subnet.links().count(), subnet.problems.len()),
            (44, 64, 1)
        );
    }
}

#[test]
fn a_trace_that_nobody_reads_does_not_hold_the_lab_up() {
    let pair = Pair::new(Class::subnet());
    let mut trace = pair.lab.trace().unwrap();
    (0..40_000).for_each(|_| _ = pair.client.get::<NodeInfo>(pair.to, 0).unwrap());
    assert_eq!((trace.take().unwrap().len(), trace.missed()), (65_536, 80_000 - 65_536));
}

const HOUR: Duration = Duration::from_secs(3600);

/// Has the client send MADs with these marks, and wait for no response.
fn send_marks(pair: &Pair, marks: impl IntoIterator<Item = u8>) {
    for mark in marks {
        pair.client.request(pair.to, Method::SEND, &[mark]).unwrap().finish().unwrap();
    }
}

fn holders(lab: &Lab) -> Vec<(String, Hold, usize)> {
    let stats = lab.stats().unwrap();
    let held: usize = stats.buffer_holders.iter().map(|holder| holder.buffers).sum();
    assert_eq!(held, stats.small.in_use + stats.jumbo.in_use, "every buffer has a holder");
    stats.buffer_holders.into_iter().map(|it| (it.port, it.hold, it.buffers)).collect()
}

#[test]
fn clearing_a_delay_lets_its_mads_arrive_at_once_and_in_order() {
    let pair = Pair::new(vendor().rmpp(Rmpp::Off));
    pair.lab.add_fault(Fault::new(Effect::Delay(HOUR))).unwrap();
    send_marks(&pair, 1..=200);
    pair.lab.clear_faults().unwrap();
    let requests = std::iter::from_fn(|| pair.server.try_recv().unwrap());
    assert!(requests.map(|request| request.data()[0]).eq(1..=200));
}

#[test]
fn clearing_a_delay_frees_the_buffers_of_a_client_that_has_gone() {
    for clock in [Clock::Virtual, Clock::Wall] {
        let pair = Pair::with(builder().clock(clock), vendor().rmpp(Rmpp::Off));
        pair.lab.add_fault(Fault::new(Effect::Delay(HOUR))).unwrap();
        send_marks(&pair, [0; 5000]);
        pair.client.port().close();
        assert_eq!(pair.lab.stats().unwrap().small.in_use, 5000);
        pair.lab.clear_faults().unwrap();
        assert_eq!(pair.lab.stats().unwrap().small.in_use, 0);
    }
}

#[test]
fn removing_one_of_two_delays_leaves_the_other() {
    let pair = Pair::new(vendor().rmpp(Rmpp::Off));
    let ids = pair.lab.add_faults([HOUR, ms(50)].map(|span| Fault::new(Effect::Delay(span))));
    send_marks(&pair, [1]);
    pair.lab.advance(ms(20));
    pair.lab.remove_fault(ids.unwrap()[0]).unwrap();
    pair.lab.advance(ms(29));
    assert_eq!(pair.unread(), 0);
    pair.lab.advance(ms(1));
    assert_eq!(pair.unread(), 1);
}

#[test]
fn stats_name_the_fault_that_holds_buffers_and_the_sends() {
    let pair = Pair::new(vendor().rmpp(Rmpp::Off));
    let fault = pair.lab.add_fault(Fault::new(Effect::Delay(HOUR))).unwrap();
    send_marks(&pair, [1, 2]);
    let _pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    let (port, sends) = ("node0001 HCA-1:1", Hold::Sends { pid: None, builtin: false });
    assert_eq!(holders(&pair.lab), [(port.into(), Hold::Delay(fault), 3), (port.into(), sends, 1)]);
}

#[test]
fn stats_name_a_paused_port_that_holds_buffers() {
    let pair = Pair::new(vendor().rmpp(Rmpp::Off));
    pair.lab.add_fault(Fault::new(Effect::Pause).at("node0002")).unwrap();
    send_marks(&pair, [1, 2]);
    assert_eq!(holders(&pair.lab), [("node0002 HCA-1:1".into(), Hold::ReceiveQueue, 2)]);
}

#[test]
fn a_capture_that_is_flushed_has_every_mad_while_its_lab_runs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lab = builder().pcap(file.path()).start().unwrap();
    lab.flush_capture().unwrap();
    let mads = CaptureReader::new(&file).unwrap().map(Result::unwrap).count();
    assert_eq!(mads as u64, lab.stats().unwrap().traffic.transmitted);
}
