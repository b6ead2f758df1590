//! Flows through a whole lab.

use std::collections::HashMap;

use madlab::attr::{ib, opa};
use madlab::traffic::{BitRate, Flow, Flows, Pattern};
use madlab::{Counter, DropReason, Mad, PortId, SubnetManager};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::properties::config;
use crate::*;

const SECOND: Duration = Duration::from_secs(1);

fn gigabits(count: u64) -> BitRate {
    BitRate::from_bits_per_second(count * 1_000_000_000)
}

fn flows(lab: &Lab) -> Vec<Flow> {
    lab.traffic().collect::<madlab::Result<_>>().unwrap()
}

fn bits_per_unit(lab: &Lab) -> u64 {
    if lab.flavor() == Flavor::Opa { 64 } else { 32 }
}

/// Each port that transmits in the next second, with its rate in whole Gb/s.
fn transmitting(lab: &Lab) -> Vec<(String, u64)> {
    let before = lab.counters("*").unwrap();
    lab.advance(SECOND);
    let rates = lab.counters("*").unwrap().into_iter().zip(before).map(|(after, before)| {
        let units = after.get(Counter::PortXmitData) - before.get(Counter::PortXmitData);
        (after.port, (units * bits_per_unit(lab) + 500_000_000) / 1_000_000_000)
    });
    let mut rates: Vec<_> = rates.filter(|&(_, rate)| rate > 0).collect();
    rates.sort();
    rates
}

fn exits_at(lab: &Lab, rate: u64) -> Vec<(String, u64)> {
    let hops = lab.route("node0001", "node0032").unwrap().hops;
    let mut exits: Vec<_> = hops.into_iter().map(|hop| (hop.from, rate)).collect();
    exits.sort();
    exits
}

#[test]
fn a_flow_shows_on_its_path_and_follows_the_new_route() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        lab.add_traffic(Flows::between("node0001", "node0032", gigabits(40))).unwrap();
        let first = exits_at(&lab, 40);
        assert_eq!((first.len(), transmitting(&lab)), (4, first.clone()));

        lab.link_down(&lab.route("node0001", "node0032").unwrap().hops[1].from).unwrap();
        lab.settle().unwrap();
        assert_ne!(exits_at(&lab, 40), first);
        assert_eq!(transmitting(&lab), exits_at(&lab, 40));
    }
}

#[test]
fn a_flow_is_discarded_until_a_manager_routes_round_a_pulled_cable() {
    let lab = builder().start().unwrap();
    lab.add_traffic(Flows::between("node0001", "node0032", gigabits(40))).unwrap();
    let uplink = lab.route("node0001", "node0032").unwrap().hops[1].from.clone();
    // The built-in manager stops, and nobody takes its place.
    let _claim = lab.claim_sm("node0002").unwrap();
    lab.link_down(&uplink).unwrap();
    lab.advance(SECOND);
    let discards = lab.counters(&uplink).unwrap()[0].get(Counter::PortXmitDiscards);
    assert_eq!(discards / 1000, 5_000_000 / 4120);
    let flow = flows(&lab).remove(0);
    assert_eq!(flow.gets(), gigabits(0));
    assert_eq!(flow.lost.map(|(port, why)| (port.name, why)), Some((uplink, DropReason::LinkDown)));
}

#[test]
fn three_flows_into_one_port_get_a_third_each_and_their_sources_wait() {
    for flavor in FLAVORS {
        let lab = builder().generate("star:4").unwrap().flavor(flavor).start().unwrap();
        assert_eq!(
            lab.add_traffic(Flows::pattern(Pattern::Incast, "*", gigabits(80))).unwrap().flows,
            3
        );
        lab.advance(SECOND);
        for flow in flows(&lab) {
            assert_eq!(flow.gets().bits_per_second(), 33_333_333_333);
            assert_eq!(flow.bottleneck.unwrap().name, "switch001:1");
            assert!(lab.counters(&flow.from.name).unwrap()[0].get(Counter::PortXmitWait) > 0);
        }
        assert_eq!(lab.counters("node0001").unwrap()[0].get(Counter::PortXmitWait), 0);
    }
}

#[test]
fn a_performance_agent_shows_a_flow_on_its_level() {
    let lab = builder().start().unwrap();
    lab.add_traffic(Flows::between("node0001", "node0032", gigabits(8)).sl(3)).unwrap();
    lab.advance(SECOND);
    let agent = lab.open("node0002").unwrap().register(Class::performance()).unwrap();
    let request = *ib::PortXmitDataSl::default().set_port_select(1);
    let by_level = agent.get_with(lab.lid("node0001").unwrap(), 0, &request).unwrap().data();
    assert_eq!((by_level[3], by_level[2]), (250_000_000, 0));
}

#[test]
fn an_omni_path_flow_takes_the_lane_that_its_maps_give_it() {
    let lab = builder().generate("star:2").unwrap().flavor(Flavor::Opa).start().unwrap();
    lab.add_traffic(Flows::between("node0001", "node0002", gigabits(64)).sl(20)).unwrap();
    let port = lab.open("node0001").unwrap();
    let (sma, own) = (port.register(Class::subnet()).unwrap(), lab.lid("node0001").unwrap());
    let (mut channels, mut lanes) = ([0; 32], [0; 32]);
    (channels[20], lanes[7]) = (7, 2);
    sma.set(own, 0, opa::SlToScMappingTable::default().set_channels(channels)).unwrap();
    sma.set(own, 1 << 24, opa::ScToVltMappingTable::default().set_lanes(lanes)).unwrap();
    lab.advance(SECOND);

    let request = *opa::PortStatus::default().set_port(1).set_vl_select_mask(1 << 2);
    let pma = port.register(Class::performance()).unwrap();
    let response =
        pma.send(own, Mad::get_with(&request).modifier(1 << 24)).unwrap().wait().unwrap();
    let lane = &response.data()[<opa::PortStatus as madlab::Record>::LAYOUT.size..];
    assert_eq!(<opa::LaneStatus as madlab::Record>::from_bytes(lane).xmit_data(), 1_000_000_000);
}

#[test]
fn no_flow_leaves_its_source_before_a_manager_has_run() {
    let lab = builder().subnet_manager(SubnetManager::None).start().unwrap();
    lab.add_traffic(Flows::between("node0001", "node0032", gigabits(40))).unwrap();
    assert_eq!(transmitting(&lab), []);
    assert_eq!(flows(&lab)[0].lost.as_ref().unwrap().1, DropReason::PortNotActive);
}

#[test]
fn the_seed_chooses_a_random_pattern_in_which_each_host_sends_and_gets_one_flow() {
    let destinations = |seed| {
        let lab = builder().seed(seed).start().unwrap();
        lab.add_traffic(Flows::pattern(Pattern::Random, "*", gigabits(1))).unwrap();
        let mut pairs: Vec<_> =
            flows(&lab).into_iter().map(|it| (it.from.name, it.to.name)).collect();
        pairs.sort();
        assert!(pairs.iter().all(|(from, to)| from != to));
        pairs.into_iter().map(|(_, to)| to).collect::<Vec<_>>()
    };
    let mut chosen = destinations(1);
    assert!(chosen == destinations(1) && chosen != destinations(2));
    chosen.sort();
    chosen.dedup();
    assert_eq!(chosen.len(), 32);
}

#[test]
fn a_list_of_several_replies_has_each_flow_once() {
    let lab = builder().generate("star:70").unwrap().start().unwrap();
    lab.add_traffic(Flows::pattern(Pattern::AllToAll, "*", gigabits(1))).unwrap();
    let pairs: std::collections::HashSet<_> =
        flows(&lab).iter().map(|flow| (flow.from.id, flow.to.id)).collect();
    assert_eq!((pairs.len(), lab.traffic().count()), (70 * 69, 70 * 69));
}

#[test]
fn flows_that_are_refused_or_removed_leave_the_others() {
    let lab = builder().start().unwrap();
    let add = |to| lab.add_traffic(Flows::between("node0001", to, gigabits(1)));
    let [first, second] = ["node0002", "node0003"].map(|to| add(to).unwrap().id);
    assert_says(add("node0099"), "node0099");
    lab.remove_traffic(first).unwrap();
    assert_says(lab.remove_traffic(first), "there is no traffic 1");
    assert_eq!(flows(&lab).iter().map(|flow| flow.id).collect::<Vec<_>>(), [second]);
    lab.clear_traffic().unwrap();
    assert_eq!(transmitting(&lab), []);
}

#[test]
fn a_counter_that_is_set_just_after_a_change_gains_no_earlier_traffic() {
    let lab = builder().start().unwrap();
    lab.add_traffic(Flows::between("node0001", "node0002", gigabits(32))).unwrap();
    lab.link_down("node0032").unwrap();
    lab.advance(Duration::from_micros(900));
    lab.set_counter("node0001", Counter::PortXmitData, 0).unwrap();
    lab.advance(SECOND);
    let words = lab.counters("node0001").unwrap()[0].get(Counter::PortXmitData);
    assert!(words.abs_diff(1_000_000_000) < 1000, "{words}");
}

#[derive(Clone, Debug)]
enum Step {
    Between { from: u8, to: u8, gigabits: u64, sl: u8 },
    Among(Pattern, u64),
    Remove(u64),
    Pull(usize),
    Plug(usize),
    Degrade(usize),
    Reboot(usize),
    StopManager,
}

fn step() -> impl Strategy<Value = Step> {
    let patterns = [Pattern::AllToAll, Pattern::Ring, Pattern::Incast, Pattern::Random];
    prop_oneof![
        6 => (1..=8u8, 1..=8u8, 1..150u64, 0..4u8)
            .prop_map(|(from, to, gigabits, sl)| Step::Between { from, to, gigabits, sl }),
        2 => (prop::sample::select(patterns.to_vec()), 1..60u64).prop_map(|(it, rate)| Step::Among(it, rate)),
        1 => (1..5u64).prop_map(Step::Remove),
        2 => any::<usize>().prop_map(Step::Pull),
        1 => any::<usize>().prop_map(Step::Plug),
        1 => any::<usize>().prop_map(Step::Degrade),
        1 => any::<usize>().prop_map(Step::Reboot),
        1 => Just(Step::StopManager),
    ]
}

/// A step that names a flow to itself, or flows that are gone, is refused and changes nothing.
fn take(lab: &Lab, step: &Step) {
    let ports = lab.port_traffic().unwrap();
    let port = |index: usize| &*ports[index % ports.len()].port;
    let host = |number| format!("node000{number}");
    match *step {
        Step::Between { from, to, gigabits: rate, sl } => {
            let added =
                lab.add_traffic(Flows::between(&host(from), &host(to), gigabits(rate)).sl(sl));
            assert_eq!(added.is_ok(), from != to);
        }
        Step::Among(pattern, rate) => {
            lab.add_traffic(Flows::pattern(pattern, "*", gigabits(rate))).unwrap();
        }
        Step::Remove(id) => _ = lab.remove_traffic(madlab::traffic::TrafficId(id)),
        Step::Pull(index) => lab.link_down(port(index)).unwrap(),
        Step::Plug(index) => lab.link_up(port(index)).unwrap(),
        Step::Degrade(index) => lab.link_degrade(port(index), "1xEDR".parse().ok()).unwrap(),
        Step::Reboot(index) => lab.reboot(port(index)).unwrap(),
        Step::StopManager => drop(lab.claim_sm("node0001").unwrap()),
    }
    lab.settle().unwrap();
}

/// How much each counter of each port grows in the next second. None may fall.
fn growth(lab: &Lab) -> impl Fn(PortId, Counter) -> u64 + use<> {
    let before = lab.counters("*").unwrap();
    lab.advance(SECOND);
    let mut growth = HashMap::new();
    for (after, before) in lab.counters("*").unwrap().iter().zip(before) {
        for &counter in Counter::ALL {
            let grown = after.get(counter).checked_sub(before.get(counter));
            growth.insert((after.port_id, counter), grown.expect("a counter went backwards"));
        }
    }
    move |port, counter| growth[&(port, counter)]
}

/// Counters are whole numbers, and traps and sweeps are counted with the flows.
const PACKETS_OF_SLACK: u64 = 200;
const BITS_OF_SLACK: u64 = 1_000_000;

fn assert_switches_conserve_packets(lab: &Lab, grown: &impl Fn(PortId, Counter) -> u64) {
    use Counter::*;
    let mut switches = lab.nodes().unwrap();
    switches.retain(|node| node.ports[0].number == 0);
    assert!(!switches.is_empty());
    for switch in switches {
        let sum =
            |counter| switch.ports[1..].iter().map(|port| grown(port.id, counter)).sum::<u64>();
        let lost = sum(PortXmitDiscards) + sum(PortRcvSwitchRelayErrors);
        let (came, left) = (sum(PortRcvPkts), sum(PortXmitPkts));
        assert!(
            came.abs_diff(left + lost) < PACKETS_OF_SLACK,
            "{came} in, {left} out, {lost} lost"
        );
    }
}

/// A share is max-min fair if each flow has what it asks for, or crosses a full link on which no
/// flow has more. The paths here come from `route`, and the loads from the counters.
fn assert_shares_are_fair(lab: &Lab, grown: &impl Fn(PortId, Counter) -> u64) {
    let ports = lab.nodes().unwrap().into_iter().flat_map(|node| node.ports);
    let capacities: HashMap<PortId, u64> = ports
        .filter_map(|port| {
            Some((port.id, BitRate::of_link(port.rate?, lab.flavor()).bits_per_second()))
        })
        .collect();
    let flows = flows(lab);
    let path = |flow: &Flow| -> Vec<PortId> {
        let lid = lab.node(&flow.to.name).unwrap().ports[0].lid;
        let hops = lab.route(&flow.from.name, &lid.to_string()).unwrap().hops;
        let end = flow.lost.as_ref().map(|(port, _)| port.id);
        hops.iter().map(|hop| hop.from_id).take_while(|&exit| Some(exit) != end).collect()
    };
    let paths: Vec<Vec<PortId>> = flows.iter().map(path).collect();
    let rates_on = |link| {
        let crossing = flows.iter().zip(&paths).filter(move |(_, path)| path.contains(&link));
        crossing.map(|(flow, _)| flow.sent.bits_per_second())
    };
    for (&link, &capacity) in &capacities {
        let carried = grown(link, Counter::PortXmitData) * bits_per_unit(lab);
        assert!(carried < capacity + BITS_OF_SLACK, "{link:?} carries {carried}");
        assert!(
            carried.abs_diff(rates_on(link).sum()) < BITS_OF_SLACK,
            "{link:?} carries {carried}"
        );
    }
    for (flow, path) in flows.iter().zip(&paths).filter(|(_, path)| !path.is_empty()) {
        assert!(flow.sent <= flow.asked);
        assert_eq!(flow.bottleneck.is_some(), flow.sent < flow.asked, "{flow:?}");
        if let Some(link) = flow.bottleneck.as_ref().map(|port| port.id) {
            assert!(path.contains(&link));
            assert!(rates_on(link).sum::<u64>() + BITS_OF_SLACK > capacities[&link], "{flow:?}");
            assert!(rates_on(link).all(|rate| rate <= flow.sent.bits_per_second() + 1), "{flow:?}");
        }
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn traffic_is_conserved_within_capacity_fair_and_never_counted_backwards(
        flavor in prop::sample::select(FLAVORS.to_vec()),
        spec in prop::sample::select(vec!["fat-tree:4,2", "fat-tree:4,3", "torus:3x3"]),
        steps in vec(step(), 1..10),
    ) {
        let lab = builder().generate(spec).unwrap().flavor(flavor).start().unwrap();
        for step in &steps {
            let before = lab.counters("*").unwrap();
            take(&lab, step);
            if !matches!(step, Step::Reboot(_)) {
                for (after, before) in lab.counters("*").unwrap().iter().zip(before) {
                    assert!(Counter::ALL.iter().all(|&it| after.get(it) >= before.get(it)));
                }
            }
            let grown = growth(&lab);
            assert_switches_conserve_packets(&lab, &grown);
            assert_shares_are_fair(&lab, &grown);
        }
    }
}
