//! Scenarios, and those that are shipped as examples.

use madlab::attr::PortState;
use madlab::{Counter, Scenario};

use crate::*;

fn example(name: &str) -> Scenario {
    let path = format!("{}/examples/scenarios/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    Scenario::from_file(path).unwrap()
}

/// The default lab on each fabric, after it has played an example.
fn after(name: &str) -> [Lab; 2] {
    FLAVORS.map(|flavor| {
        let lab = builder().flavor(flavor).start().unwrap();
        example(name).play(&lab).unwrap();
        lab
    })
}

fn small(builder: Builder) -> Lab {
    builder.generate("fat-tree:4,2").unwrap().start().unwrap()
}

fn play(lab: &Lab, text: &str) -> madlab::Result<()> {
    Scenario::from_text(text)?.play(lab)
}

fn count(lab: &Lab, port: &str, counter: Counter) -> u64 {
    lab.counters(port).unwrap()[0].get(counter)
}

fn state(lab: &Lab, port: &str) -> PortState {
    lab.node(port).unwrap().ports[0].state
}

#[test]
fn a_cable_gets_worse_and_dies() {
    for lab in after("dying-cable") {
        assert_eq!(state(&lab, "leaf002:6"), PortState::DOWN);
        assert_eq!(count(&lab, "leaf002:6", Counter::LinkDownedCounter), 8);
        assert!(count(&lab, "leaf002:6", Counter::PortRcvErrors) > 100_000);
        assert_eq!(lab.route("node0005", "node0032").unwrap().dropped, None);
    }
}

#[test]
fn a_spine_reboots_and_carries_traffic_again() {
    for lab in after("spine-reboot") {
        lab.advance(ms(1000));
        // In a second it has moved gigabytes, and its counts of the minutes before are gone.
        let words = count(&lab, "spine002:1", Counter::PortRcvData);
        assert!((100_000_000..4_000_000_000).contains(&words), "{words}");
        assert_eq!(count(&lab, "leaf001:6", Counter::LinkDownedCounter), 1);
    }
}

#[test]
fn a_manager_fails_over() {
    for lab in after("manager-failover") {
        let ports = lab.stats().unwrap().open_ports;
        assert!(!ports.iter().find(|port| port.builtin).unwrap().port.starts_with("leaf001"));
        assert_eq!(lab.route("node0001", "node0020").unwrap().dropped, None);
    }
}

#[test]
fn an_incast_holds_its_senders_back() {
    for lab in after("incast") {
        assert!(count(&lab, "node0010", Counter::PortXmitWait) > 0);
        assert_eq!(count(&lab, "node0001", Counter::PortXmitWait), 0);
    }
}

#[test]
fn one_seed_and_one_scenario_give_the_same_counters_twice() {
    let night = "0s   traffic add --pattern random --rate 60Gb/s
                 1s   link damage leaf002:3 --ber 1e-4
                 2s   fault add --at spine002 --drop 10% --reorder 50%
                 3s   link flap leaf003:4 --every 7s --for 2s
                 20s  node reboot leaf004
                 40s  counters grow node0001 PortRcvErrors=0.3
                 1m   link restore leaf003:4";
    for flavor in FLAVORS {
        let counters = |seed| {
            let lab = small(builder().flavor(flavor).seed(seed));
            play(&lab, night).unwrap();
            lab.counters("*:*").unwrap()
        };
        let first = counters(7);
        assert!(first == counters(7));
        assert!(first != counters(8));
    }
}

#[test]
fn a_name_that_the_lab_does_not_have_keeps_every_line_from_running() {
    let lab = small(builder());
    let before = lab.save().unwrap();
    assert_says(play(&lab, "0s link down leaf001:3\n\n1h node reboot leaf099"), "line 3: ");
    assert!(lab.save().unwrap() == before);
}

#[test]
fn a_line_is_checked_against_what_those_before_it_have_done() {
    let lab = small(builder());
    let rename = "0s node set leaf002 --description top\n";
    assert_says(play(&lab, &format!("{rename}1s fault clear 1")), "line 2: there is no fault 1");
    let lid = lab.lid("leaf002").unwrap();
    play(&lab, &format!("{rename}1s node reboot top\n2s link down lid:{lid}:3")).unwrap();
    assert_eq!(state(&lab, "top:3"), PortState::DOWN);
}

#[test]
fn speed_shortens_the_waits_and_leaves_rates_alone() {
    let lab = small(builder());
    let text = "0s counters grow node0001 PortRcvErrors=5\n10m link down leaf002:3";
    let (start, mut times) = (lab.now().unwrap(), Vec::new());
    let scenario = Scenario::from_text(text).unwrap().speed(60.0).unwrap();
    scenario.play_with(&lab, |step| times.push((step.line, lab.now().unwrap() - start))).unwrap();
    assert_eq!(times, [(1, ms(0)), (2, ms(10_000))]);
    assert_eq!(count(&lab, "node0001", Counter::PortRcvErrors), 50);
}
