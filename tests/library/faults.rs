//! Faults, traces and captures.

use madlab::attr::ib::{NodeDescription, NodeInfo};
use madlab::discovery::Discovery;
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
