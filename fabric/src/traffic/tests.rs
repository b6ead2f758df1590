//! The rules by which flows move counters.

use std::time::Duration;

use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::wire::{Flavor, Lid, PKey};

use super::*;
use crate::Counter::{self, *};
use crate::testing::{from_text, port, routed_star};
use crate::{CounterPart, ForwardingTable};

/// Words and packets in a second, at 8 Gb/s and an MTU of 4,096.
const WORDS: u64 = 250_000_000;
const PACKETS: u64 = 1_000_000_000 / 4120;

fn at(seconds: u64) -> Time {
    Time::ZERO + Duration::from_secs(seconds)
}

fn share(fabric: &mut Fabric) {
    fabric.share_flows(&|_| OpaMaps::default());
}

fn with(mut fabric: Fabric, flows: &Flows) -> Fabric {
    fabric.add_flows(flows, Time::ZERO).unwrap();
    share(&mut fabric);
    fabric
}

fn one_flow() -> Flows {
    Flows::between("node0001", "node0002", "8Gb/s".parse().unwrap())
}

fn incast() -> Flows {
    Flows::between("node*", "node0003", "80Gb/s".parse().unwrap())
}

/// Each port at which a counter is not 0 after some seconds, with its value.
fn counted(fabric: &mut Fabric, counter: Counter, seconds: u64) -> Vec<(String, u64)> {
    let ports = (0..fabric.port_slots() as u32).map(PortId);
    let values = ports.map(|port| {
        fabric.grow(port, at(seconds));
        (
            fabric.label(port).replace(" HCA-1", ""),
            fabric[port].counters.get(counter, fabric.flavor),
        )
    });
    let mut values: Vec<_> = values.filter(|&(_, value)| value > 0).collect();
    values.sort();
    values
}

fn each(ports: &[&str], value: u64) -> Vec<(String, u64)> {
    ports.iter().map(|&port| (port.into(), value)).collect()
}

fn loss(fabric: &Fabric) -> Option<DropReason> {
    fabric.flows(0).next().unwrap().loss.map(|loss| loss.reason)
}

#[test]
fn a_flow_moves_the_counters_of_its_path_and_no_others() {
    let mut fabric = with(routed_star(), &one_flow());
    let (exits, entries) = (["node0001:1", "switch001:2"], ["node0002:1", "switch001:1"]);
    assert_eq!(counted(&mut fabric, PortXmitData, 1), each(&exits, WORDS));
    assert_eq!(counted(&mut fabric, PortXmitPkts, 1), each(&exits, PACKETS));
    assert_eq!(counted(&mut fabric, PortRcvData, 1), each(&entries, WORDS));
    assert_eq!(counted(&mut fabric, PortRcvPkts, 1), each(&entries, PACKETS));
    assert_eq!(counted(&mut fabric, PortXmitWait, 1), []);
}

#[test]
fn a_flow_counts_on_its_level_and_on_each_links_own_lane() {
    let mut fabric = routed_star();
    let [host, exit] = ["node0001:1", "switch001:2"].map(|name| port(&fabric, name));
    fabric[exit].set_lanes(1, 0x0300_0000_0000_0000);
    let mut fabric = with(fabric, &one_flow().sl(1));
    counted(&mut fabric, PortXmitData, 1);
    let parts = |port: PortId| {
        [CounterPart::Sl(1), CounterPart::Vl(0), CounterPart::Vl(1), CounterPart::Vl(3)]
            .map(|part| fabric[port].counters.part(PortXmitData, part))
    };
    assert_eq!([parts(host), parts(exit)], [[WORDS, 0, WORDS, 0], [WORDS, 0, 0, WORDS]]);
}

#[test]
fn ports_wait_from_the_bottleneck_back_to_the_sources() {
    let mut fabric = with(routed_star(), &incast());
    // Each source is 30 Gb/s short and the switch 60, on links of 100. A tick is 4 ns.
    let mut waits = each(&["node0001:1", "node0002:1"], 250_000_000 * 30 / 130);
    waits.extend(each(&["switch001:3"], 250_000_000 * 60 / 160));
    assert_eq!(counted(&mut fabric, PortXmitWait, 1), waits);
}

#[test]
fn no_port_waits_after_the_bottleneck() {
    let flow = Flows::between("node0001", "node0002", "200Gb/s".parse().unwrap());
    let mut fabric = routed_star();
    let exit = port(&fabric, "switch001:2");
    fabric[exit].rate = "4xNDR".parse().unwrap();
    let waits = counted(&mut with(fabric, &flow), PortXmitWait, 1);
    assert_eq!(waits, each(&["node0001:1"], 125_000_000));
}

#[test]
fn omni_path_marks_at_the_bottleneck_and_tells_both_ends() {
    let mut fabric = with(Fabric { flavor: Flavor::Opa, ..routed_star() }, &incast());
    let mut ports_of = |counter| -> Vec<String> {
        counted(&mut fabric, counter, 1).into_iter().map(|(port, _)| port).collect()
    };
    assert_eq!(ports_of(PortXmitTimeCong), ["switch001:3"]);
    assert_eq!(ports_of(PortMarkFECN), ["switch001:3"]);
    assert_eq!(ports_of(PortRcvFECN), ["node0003:1"]);
    assert_eq!(ports_of(PortRcvBECN), ["node0001:1", "node0002:1"]);
}

#[test]
fn a_flow_to_a_link_that_is_down_is_discarded_there() {
    let mut fabric = routed_star();
    fabric.set_pulled(port(&fabric, "node0002:1"), true);
    let mut fabric = with(fabric, &one_flow());
    assert_eq!(counted(&mut fabric, PortXmitDiscards, 1), each(&["switch001:2"], PACKETS));
    assert_eq!(counted(&mut fabric, PortXmitData, 1), each(&["node0001:1"], WORDS));
}

#[test]
fn a_flow_with_no_entry_in_a_table_is_a_relay_error_where_it_comes_in() {
    for entry in [0, ForwardingTable::NO_PORT] {
        let mut fabric = routed_star();
        let switch = fabric[port(&fabric, "switch001:0")].node;
        fabric[switch].forwarding.set_block(0, &[entry; 64]);
        let errors = counted(&mut with(fabric, &one_flow()), PortRcvSwitchRelayErrors, 1);
        assert_eq!(errors, each(&["switch001:1"], PACKETS));
    }
}

#[test]
fn a_source_that_is_not_active_discards_its_own_flow() {
    let mut fabric = routed_star();
    let source = port(&fabric, "node0001:1");
    fabric[source].state = PortState::INIT;
    let mut fabric = with(fabric, &one_flow());
    assert_eq!(counted(&mut fabric, PortXmitDiscards, 1), each(&["node0001:1"], PACKETS));
    assert_eq!(counted(&mut fabric, PortXmitData, 1), []);
}

#[test]
fn a_flow_outside_the_partition_is_a_constraint_error() {
    let mut fabric = routed_star();
    let exit = port(&fabric, "switch001:2");
    fabric.set_pkeys(exit, 0, &[PKey(0x8005)]);
    fabric[exit].enforce_outbound = true;
    let errors = counted(&mut with(fabric, &one_flow()), PortXmitConstraintErrors, 1);
    assert_eq!(errors, each(&["switch001:2"], PACKETS));
}

#[test]
fn a_level_that_maps_to_vl_15_does_not_leave() {
    let mut fabric = routed_star();
    let exit = port(&fabric, "switch001:2");
    fabric[exit].set_lanes(1, u64::MAX);
    assert_eq!(loss(&with(fabric, &one_flow())), Some(DropReason::NoVirtualLane));
}

#[test]
fn a_flow_that_comes_to_another_port_with_the_same_lid_has_not_arrived() {
    let mut fabric = routed_star();
    let destination = port(&fabric, "node0002:1");
    fabric[destination].lid = Lid(3);
    let mut fabric = with(fabric, &one_flow());
    assert_eq!(loss(&fabric), Some(DropReason::WrongAddress));
    assert_eq!(counted(&mut fabric, PortRcvErrors, 1), each(&["node0003:1"], PACKETS));
}

#[test]
fn a_flow_in_a_loop_ends_where_it_comes_back() {
    let mut fabric = from_text(
        "Switch 2 \"a\"\n[1] \"b\"[1]\n[2] \"node0001\"[1]\n\nSwitch 2 \"b\"\n[1] \"a\"[1]\n[2] \"node0002\"[1]\n\n\
         Hca 1 \"node0001\"\n[1] \"a\"[2]\n\nHca 1 \"node0002\"\n[1] \"b\"[2]\n",
    );
    fabric.ports.iter_mut().for_each(|port| port.state = PortState::ACTIVE);
    for node in &mut fabric.nodes {
        node.forwarding.top = Lid(9);
        node.forwarding.set_block(0, &[1; 64]);
    }
    let destination = port(&fabric, "node0002:1");
    fabric[destination].lid = Lid(2);
    let mut fabric = with(fabric, &one_flow());
    let ports =
        |counted: Vec<(String, u64)>| counted.into_iter().map(|it| it.0).collect::<Vec<_>>();
    assert_eq!(ports(counted(&mut fabric, PortLoopingErrors, 1)), ["a:1"]);
    assert_eq!(ports(counted(&mut fabric, PortXmitData, 1)), ["a:1", "b:1", "node0001:1"]);
}

#[test]
fn new_rates_hold_from_the_change_and_not_from_when_they_are_worked_out() {
    let mut fabric = with(routed_star(), &one_flow());
    fabric.set_pulled(port(&fabric, "node0002:1"), true);
    fabric.reroute_flows(at(2));
    counted(&mut fabric, PortRcvData, 4);
    share(&mut fabric);
    let mut received = each(&["node0002:1"], 2 * WORDS);
    received.extend(each(&["switch001:1"], 5 * WORDS));
    assert_eq!(counted(&mut fabric, PortRcvData, 5), received);
}

#[test]
fn flows_are_due_only_after_a_change_and_its_window() {
    let mut fabric = with(routed_star(), &one_flow());
    assert!(!fabric.are_flows_due(at(1)));
    fabric.reroute_flows(at(1));
    assert_eq!([1, 2].map(|seconds| fabric.are_flows_due(at(seconds))), [false, true]);
}

#[test]
fn counters_keep_what_a_cleared_flow_has_moved() {
    let mut fabric = with(routed_star(), &one_flow());
    fabric.clear_flows(Some(TrafficId(1)), at(1)).unwrap();
    share(&mut fabric);
    assert_eq!(counted(&mut fabric, PortRcvData, 9), each(&["node0002:1", "switch001:1"], WORDS));
}

#[test]
fn a_list_can_start_in_any_set() {
    let fabric = with(with(routed_star(), &incast()), &one_flow());
    let ids = |skipped| fabric.flows(skipped).map(|flow| flow.id.0).collect::<Vec<_>>();
    assert_eq!([0, 1, 2, 3].map(ids), [vec![1, 1, 2], vec![1, 2], vec![2], vec![]]);
}

#[test]
fn flows_past_the_limit_are_refused_and_change_nothing() {
    let mut fabric = crate::testing::generated("fat-tree:24,3");
    let before = fabric.clone();
    let flows = Flows::pattern(Pattern::AllToAll, "*", "1Gb/s".parse().unwrap());
    assert_eq!(fabric.add_flows(&flows, Time::ZERO).unwrap_err().kind(), InputErrorKind::Limit);
    assert!(fabric == before);
}
