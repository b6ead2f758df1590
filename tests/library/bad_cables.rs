//! Damaged and flapping links, in a whole lab.

use madlab::attr::{PortState, ib, opa};
use madlab::check::Check;
use madlab::{Counter, DropReason, Effect, Error, Fault, Mad};

use crate::*;

const UPLINK: &str = "leaf002:3";

fn tree(flavor: Flavor) -> Lab {
    builder().generate("fat-tree:4,2").unwrap().flavor(flavor).start().unwrap()
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn count(lab: &Lab, port: &str, counter: Counter) -> u64 {
    lab.counters(port).unwrap()[0].get(counter)
}

fn port(lab: &Lab, name: &str) -> madlab::PortSummary {
    lab.node(name).unwrap().ports.remove(0)
}

#[test]
fn both_ends_of_an_idle_link_count_errors_only_while_it_is_up_and_damaged() {
    let bit_errors = [Counter::SymbolErrorCounter, Counter::LocalLinkIntegrityErrors];
    for (flavor, bit_errors) in FLAVORS.into_iter().zip(bit_errors) {
        let lab = tree(flavor);
        lab.link_damage(UPLINK, 1e-9).unwrap();
        for change in [Lab::link_down, Lab::link_up, Lab::link_restore, Lab::link_up] {
            lab.advance(seconds(100));
            change(&lab, UPLINK).unwrap();
        }
        for end in [UPLINK, &port(&lab, UPLINK).peer.unwrap()] {
            let counts = [bit_errors, Counter::PortRcvErrors, Counter::LinkErrorRecoveryCounter];
            assert_eq!(counts.map(|counter| count(&lab, end, counter)), [20_000, 200, 2]);
        }
        assert_eq!(count(&lab, "leaf002:4", bit_errors), 0);
    }
}

#[test]
fn the_seed_decides_which_mads_a_damaged_cable_loses() {
    let answers = |seed| {
        let pair = Pair::with(builder().seed(seed), vendor());
        let smp = pair.client.port().register(Class::subnet().retries(0)).unwrap();
        pair.lab.link_damage("node0002", 1e-4).unwrap();
        let is_answered = |_| smp.send(pair.to, Mad::get::<ib::NodeInfo>()).unwrap().wait().is_ok();
        let answers: Vec<_> = (0..200).map(is_answered).collect();
        let lost = answers.iter().filter(|&&is_answered| !is_answered).count() as u64;
        // A request and its response have 4,608 bits, so 37% of them are lost.
        assert!((50..100).contains(&lost), "{lost}");
        // The host's traps cross the cable too.
        assert!(pair.drops(DropReason::BitError) >= lost);
        answers
    };
    assert_eq!(answers(1), answers(1));
    assert_ne!(answers(1), answers(2));
}

#[test]
fn thresholds_send_traps_129_to_131_until_the_cable_is_mended() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        let mut trace = lab.trace().unwrap();
        let mut traps_in_a_second = || {
            lab.advance(ms(1001));
            let seen = trace.take().unwrap().into_iter();
            let traps = seen.filter(|mad| mad.header().method() == Method::TRAP);
            let numbers = traps.map(|mad| match flavor {
                Flavor::Opa => mad.attribute::<opa::Notice>().unwrap().trap_number(),
                _ => mad.attribute::<ib::Notice>().unwrap().trap_number(),
            });
            let mut numbers: Vec<_> = numbers.filter(|n| (129..=131).contains(n)).collect();
            numbers.sort_unstable();
            numbers
        };
        lab.link_damage("node0003", 1e-5).unwrap();
        // A host has no watchdog.
        assert_eq!(traps_in_a_second(), [129, 129, 130, 130, 131]);
        lab.link_damage("node0003", 0.0).unwrap();
        assert_eq!(traps_in_a_second(), []);
    }
}

#[test]
fn check_names_both_ends_of_a_damaged_cable() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        lab.link_damage(UPLINK, 1e-9).unwrap();
        lab.advance(seconds(10));
        let report = Check::default().run(&lab.open("node0001").unwrap()).unwrap();
        assert_eq!(report.findings.len(), 2, "{:?}", report.findings);
        for finding in report.findings {
            assert!(finding.to_string().contains(UPLINK), "{finding}");
        }
    }
}

#[test]
fn a_link_flaps_until_it_is_restored_and_the_manager_brings_it_back_each_time() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        lab.link_flap(UPLINK, seconds(30), seconds(2)).unwrap();
        let states = [1, 2, 28, 2, 28].map(|wait| {
            lab.advance(seconds(wait));
            port(&lab, UPLINK).state == PortState::ACTIVE
        });
        assert_eq!(states, [false, true, false, true, false]);
        lab.link_restore(UPLINK).unwrap();
        lab.advance(seconds(3600));
        assert_eq!(port(&lab, UPLINK).state, PortState::ACTIVE);
        assert_eq!(count(&lab, UPLINK, Counter::LinkDownedCounter), 3);
    }
}

#[test]
fn waits_end_although_a_flap_gives_the_manager_no_rest() {
    let pair = Pair::with(builder(), vendor());
    // The delay makes each sweep longer than the time between two flaps.
    pair.lab.add_fault(Fault::new(Effect::Delay(ms(20)))).unwrap();
    pair.lab.link_flap("node0001", ms(50), ms(25)).unwrap();
    pair.lab.link_damage("node0002", 1e-6).unwrap();
    pair.lab.settle().unwrap();
    assert!(pair.lab.now().unwrap() < seconds(30));
    assert_eq!(pair.server.recv().unwrap_err(), Error::WouldWaitForever);
    assert_eq!(pair.server.recv_timeout(Duration::MAX).unwrap_err(), Error::WouldWaitForever);
}

#[test]
fn a_wait_does_not_take_the_clock_to_a_trap_that_is_years_away() {
    let pair = Pair::on(tree(Flavor::Ib), vendor());
    pair.lab.link_damage(UPLINK, 1e-18).unwrap();
    assert_eq!(pair.server.recv().unwrap_err(), Error::WouldWaitForever);
    assert!(pair.lab.now().unwrap() <= seconds(60));
}

#[test]
fn the_manager_is_waited_for_after_damage_that_has_spoiled_its_sweep() {
    let lab = tree(Flavor::Ib);
    lab.link_down("node0003").unwrap();
    // The link trains, and loses every MAD.
    lab.link_damage("node0003", 9e-3).unwrap();
    lab.link_up("node0003").unwrap();
    lab.settle().unwrap();
    assert_eq!(port(&lab, "node0003").state, PortState::INIT);
    lab.link_damage("node0003", 0.0).unwrap();
    lab.settle().unwrap();
    assert_eq!(port(&lab, "node0003").state, PortState::ACTIVE);
}

#[test]
fn a_long_delay_is_waited_for_while_a_link_flaps() {
    let pair = Pair::on(tree(Flavor::Ib), vendor());
    pair.lab.link_flap(UPLINK, seconds(30), seconds(2)).unwrap();
    pair.lab.add_fault(Fault::new(Effect::Delay(seconds(300))).at("node0001").count(1)).unwrap();
    _ = pair.client.request(pair.to, Method::SEND, b"late").unwrap();
    assert!(pair.server.recv().unwrap().data().starts_with(b"late"));
}

#[test]
fn a_wrong_rate_or_period_changes_nothing() {
    let lab = tree(Flavor::Ib);
    assert_says(lab.link_damage(UPLINK, 2.0), "runs from 0 to 1");
    assert_says(lab.link_flap(UPLINK, seconds(2), seconds(30)), "cannot be down for 30s");
    lab.advance(seconds(60));
    assert_eq!(count(&lab, UPLINK, Counter::LinkDownedCounter), 0);
}

#[test]
fn a_served_lab_damages_and_flaps_on_the_wall_clock() {
    let served = remote::serve(Lab::builder().generate("star:2").unwrap());
    served.lab.link_damage("node0001", 1e-8).unwrap();
    served.lab.link_flap("node0002", ms(20), ms(10)).unwrap();
    remote::eventually(|| count(&served.lab, "node0001", Counter::SymbolErrorCounter) > 10);
    remote::eventually(|| count(&served.lab, "node0002", Counter::LinkDownedCounter) > 2);
    served.lab.settle().unwrap();
}
