//! Checking a subnet: each fault is made in a lab, and found by MADs.

use madlab::attr::{SmState, ib, opa};
use madlab::check::{Check, DropCause, Finding};
use madlab::discovery::Discovery;
use madlab::{
    Attribute, Counter, DrPath, Effect, Fault, Guid, Mad, StoredAnswer, SubnetManager, Topology,
};

use crate::*;

fn start(spec: &str, flavor: Flavor) -> Lab {
    builder().generate(spec).unwrap().flavor(flavor).start().unwrap()
}

fn tree(flavor: Flavor) -> Lab {
    start("fat-tree:4,2", flavor)
}

fn run(lab: &Lab, check: Check) -> Vec<Finding> {
    check.run(&lab.open("node0001").unwrap()).unwrap().findings
}

fn said(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| format!("{}: {finding}", finding.kind()).replace(" HCA-1", "");
    findings.iter().map(|finding| line(finding).replace(" hfi1_0", "")).collect()
}

fn found(lab: &Lab) -> Vec<String> {
    said(&run(lab, Check::default()))
}

/// Sends a Set to a switch, behind the manager's back.
fn set(lab: &Lab, switch: &str, mad: Mad<'_>) {
    let agent = lab.open(switch).unwrap().register(Class::subnet()).unwrap();
    let response = agent.send(DrPath::LOCAL, mad).unwrap().wait().unwrap();
    assert_eq!(response.status(), madlab::Status::OK);
}

/// Changes some entries of a switch's table, each given as a node and a port.
fn reroute(lab: &Lab, switch: &str, routes: &[(&str, u8)]) {
    let agent = lab.open(switch).unwrap().register(Class::subnet()).unwrap();
    let count = if lab.flavor() == Flavor::Opa { 1 << 24 } else { 0 };
    for &(node, port) in routes {
        let lid = usize::from(lab.lid(node).unwrap().0);
        let mad = |method| {
            let mad = Mad::new(method).attribute(ib::LinearForwardingTable::ID);
            mad.modifier(count | (lid / 64) as u32)
        };
        let old = agent.send(DrPath::LOCAL, mad(Method::GET)).unwrap().wait().unwrap();
        let mut block = old.data()[..64].to_vec();
        block[lid % 64] = port;
        set(lab, switch, mad(Method::SET).data(&block));
    }
}

/// A ring of five whose hosts all reach the next but one by the same way round.
fn looping_ring(flavor: Flavor) -> Lab {
    let lab = start("torus:5", flavor);
    for at in 0..5 {
        let target = format!("node{:04}", (at + 2) % 5 + 1);
        reroute(&lab, &format!("switch{:03}", at + 1), &[(&target, 2)]);
    }
    lab
}

#[test]
fn the_built_in_managers_routes_pass_on_every_kind_of_generated_fabric() {
    let trees = ["star:3", "fat-tree:8,2", "fat-tree:4,3", "fat-tree:8,3,70,3:1", "rail:12,4,8"];
    let others = ["torus:5x5", "torus:4x4x3", "torus:8", "dragonfly+:5,4", "dragonfly+:3,8"];
    for flavor in FLAVORS {
        for spec in trees.into_iter().chain(others) {
            let lab = start(spec, flavor);
            let report = Check::default().run(&lab.open_default().unwrap()).unwrap();
            assert_eq!(report.findings, [], "{spec} {flavor:?}");
        }
    }
}

#[test]
fn the_built_in_managers_routes_pass_while_cables_are_pulled_one_by_one() {
    for spec in ["fat-tree:6,3", "dragonfly+:4,6", "torus:4x4"] {
        let lab = start(spec, Flavor::Ib);
        let subnet = Discovery::default().run(&lab.open_default().unwrap()).unwrap();
        let is_trunk =
            |ends: &[(usize, u8); 2]| ends.iter().all(|end| subnet.nodes[end.0].is_switch());
        for [(node, port), _] in subnet.links().filter(is_trunk).step_by(5) {
            lab.link_down(&format!("{}:{port}", subnet.nodes[node].guid)).unwrap();
            lab.settle().unwrap();
            let mut findings = run(&lab, Check::default());
            findings.retain(|finding| finding.kind() != "error-counters");
            assert_eq!(findings, [], "{spec}");
        }
    }
}

#[test]
fn all_paths_that_end_at_one_switch_are_one_finding() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        reroute(&lab, "leaf002", &[("node0003", 0xff)]);
        let lid = lab.lid("node0003").unwrap();
        let line = format!("cannot reach node0003:1 (LID {lid}): leaf002 has no route; 7 pairs");
        assert!(matches!(&found(&lab)[..], [one] if one.contains(&line)), "{:?}", found(&lab));
    }
}

#[test]
fn a_route_to_the_wrong_host_or_an_empty_port_names_that_port() {
    for (port, expected) in [(2, DropCause::WrongEndPort), (4, DropCause::LinkDown)] {
        let lab = start("fat-tree:8,2,6", Flavor::Ib);
        reroute(&lab, "leaf002", &[("node0005", port)]);
        let findings = run(&lab, Check::default());
        let [Finding::Unreachable { at, cause, .. }] = &findings[..] else {
            panic!("{findings:?}")
        };
        assert_eq!((&*at.node, at.port, *cause), ("leaf002", Some(port), expected));
    }
}

#[test]
fn a_forwarding_loop_is_shown_by_its_ports() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        reroute(&lab, "leaf002", &[("node0003", 3)]);
        let findings = run(&lab, Check::default());
        let [Finding::ForwardingLoop { hops, pairs: 7, .. }] = &findings[..] else {
            panic!("{findings:?}")
        };
        let mut hops: Vec<_> = hops.iter().map(ToString::to_string).collect();
        hops.sort();
        assert_eq!(hops, ["leaf002:3", "spine001:2"]);
    }
}

#[test]
fn a_credit_loop_is_shown_hop_by_hop() {
    for flavor in FLAVORS {
        let findings = run(&looping_ring(flavor), Check::default());
        let [Finding::CreditLoop { hops, .. }] = &findings[..] else { panic!("{findings:?}") };
        assert_eq!(hops.len(), 5);
        for (hop, next) in hops.iter().zip(hops.iter().cycle().skip(1)) {
            assert_eq!((hop.from.port, hop.vl, &hop.to.node), (Some(2), 0, &next.from.node));
        }
    }
}

#[test]
fn a_change_of_lane_at_one_switch_breaks_a_credit_loop() {
    let lab = looping_ring(Flavor::Ib);
    let lanes = *ib::SlToVlMappingTable::default().set_lanes([1; 16]);
    set(&lab, "switch003", Mad::set(&lanes).modifier(3 << 8 | 2));
    assert_eq!(found(&lab), [""; 0]);
}

#[test]
fn a_change_of_service_channel_breaks_it_only_if_that_has_another_lane() {
    let lab = looping_ring(Flavor::Opa);
    let channels = *opa::ScToScMappingTable::default().set_channels([1; 32]);
    set(&lab, "switch003", Mad::set(&channels).modifier(1 << 24 | 3 << 8 | 2));
    assert!(found(&lab)[0].starts_with("credit-loop"));

    let lanes = *opa::ScToVltMappingTable::default().set_lanes(std::array::from_fn(|sc| sc as u8));
    set(&lab, "switch003", Mad::set(&lanes).modifier(1 << 24 | 2));
    assert_eq!(found(&lab), [""; 0]);
}

#[test]
fn the_sa_is_not_asked_where_one_lane_would_not_loop() {
    let asks_sa = |lab: Lab| {
        let sa = Fault::new(Effect::Drop).class(madlab::MgmtClass::SUBNET_ADMIN);
        lab.add_fault(sa).unwrap();
        found(&lab).iter().any(|line| line.starts_with("incomplete: no PathRecord"))
    };
    assert_eq!([tree(Flavor::Ib), looping_ring(Flavor::Ib)].map(asks_sa), [false, true]);
}

#[test]
fn a_narrow_or_slow_link_is_degraded() {
    for (flavor, rate) in [(Flavor::Ib, "4xQDR"), (Flavor::Ib, "1xEDR"), (Flavor::Opa, "2xEDR")] {
        let lab = tree(flavor);
        lab.link_degrade("leaf001:3", rate.parse().ok()).unwrap();
        lab.settle().unwrap();
        let line = format!("leaf001:3 to spine001:1 runs at {rate}, and both ends support 4xEDR");
        let findings = run(&lab, Check::default().error_threshold(2));
        assert_eq!(said(&findings), [format!("degraded-link: {line}")]);
    }
}

#[test]
fn a_subnet_with_no_manager_has_no_master_and_no_active_port() {
    for flavor in FLAVORS {
        let lab = builder().generate("star:2").unwrap().flavor(flavor);
        let lines = found(&lab.subnet_manager(SubnetManager::None).start().unwrap());
        assert!(lines.contains(&"inactive-port: node0002:1 is Init (LinkUp)".into()), "{lines:?}");
        assert_eq!(lines.last().unwrap(), "no-master: no subnet manager is the master");
    }
}

#[test]
fn two_masters_are_both_named() {
    let lab = tree(Flavor::Ib);
    let _claims = ["node0003", "node0005"].map(|node| lab.claim_sm(node).unwrap());
    let master = *ib::SmInfo::default().set_state(SmState::MASTER);
    lab.add_answer(StoredAnswer::of("node0003", &master)).unwrap();
    lab.add_answer(StoredAnswer::of("node0005", &master)).unwrap();
    assert_eq!(found(&lab), ["several-masters: there are masters on node0003:1, node0005:1"]);
}

#[test]
fn ports_that_share_a_lid_are_named() {
    let lab = tree(Flavor::Ib);
    let (lid, agent) = (lab.lid("node0003").unwrap(), lab.open("node0004").unwrap());
    let agent = agent.register(Class::subnet()).unwrap();
    let mut info: ib::PortInfo = agent.get(DrPath::LOCAL, 0).unwrap();
    info.set_lid(lid).set_state(madlab::attr::PortState::NO_CHANGE);
    info.set_physical_state(madlab::attr::PhysicalState::NO_CHANGE);
    agent.set(DrPath::LOCAL, 0, &info).unwrap();
    assert_eq!(found(&lab), [format!("duplicate-lid: LID {lid} is on node0003:1, node0004:1")]);
}

#[test]
fn nodes_that_share_a_guid_are_found_by_their_cables() {
    let lab = tree(Flavor::Ib);
    let agent = lab.open("node0003").unwrap().register(Class::subnet()).unwrap();
    let info: ib::NodeInfo = agent.get(DrPath::LOCAL, 0).unwrap();
    lab.add_answer(StoredAnswer::of("node0004", &info)).unwrap();
    let line = format!(
        "GUID {} is on node0003:1; see the cables of leaf002:1, leaf002:2",
        info.node_guid()
    );
    assert_eq!(found(&lab), [format!("duplicate-guid: {line}")]);

    lab.clear_answers().unwrap();
    lab.add_answer(StoredAnswer::of("node0004", info.clone().set_node_guid(Guid(7)))).unwrap();
    assert!(found(&lab)[0].contains("is on node0003:1, node0004:1"), "{:?}", found(&lab));
}

#[test]
fn error_counters_are_findings_from_the_threshold_on() {
    for flavor in FLAVORS {
        let lab = tree(flavor);
        lab.set_counter("leaf002:3", Counter::PortRcvErrors, 5).unwrap();
        let line = "error-counters: leaf002:3 (to spine001:2) has PortRcvErrors 5";
        assert_eq!(said(&run(&lab, Check::default().error_threshold(5))), [line]);
        assert_eq!(run(&lab, Check::default().error_threshold(6)), []);
    }
}

#[test]
fn a_leaf_that_uses_one_uplink_of_four_is_unbalanced() {
    let lab = start("fat-tree:8,2", Flavor::Ib);
    let hosts: Vec<String> = (5..=32).map(|host| format!("node{host:04}")).collect();
    reroute(&lab, "leaf001", &hosts.iter().map(|host| (&**host, 5)).collect::<Vec<_>>());
    let line = "28 LIDs leave by leaf001:5 and 0 by leaf001:8, which is as near to them";
    assert_eq!(found(&lab), [format!("unbalanced-routes: {line}")]);
}

#[test]
fn routes_to_aggregation_nodes_are_not_unbalanced() {
    let lab = start("fat-tree:8,2", Flavor::Ib);
    let hosts: Vec<String> = (5..=32).map(|host| format!("node{host:04}")).collect();
    for host in &hosts {
        lab.set_description(host, &format!("{host} Aggregation Node")).unwrap();
    }
    lab.settle().unwrap();
    reroute(&lab, "leaf001", &hosts.iter().map(|host| (&**host, 5)).collect::<Vec<_>>());
    assert_eq!(found(&lab), [""; 0]);
}

#[test]
fn a_spines_routes_that_nothing_takes_are_not_unbalanced() {
    let lab = start("fat-tree:36,2,72", Flavor::Ib);
    let subnet = Discovery::default().run(&lab.open_default().unwrap()).unwrap();
    let named = |name| subnet.nodes.iter().position(|node| node.description.text() == name);
    let ports = (0..).zip(&subnet.nodes[named("spine001").unwrap()].ports);
    let to_leaf = |name| {
        let leads_there =
            ports.clone().filter(move |(_, port)| port.peer.map(|it| it.0) == named(name));
        leads_there.map(|(number, _)| number).collect::<Vec<u8>>()
    };
    for port in to_leaf("leaf004") {
        lab.link_down(&format!("spine001:{port}")).unwrap();
    }
    lab.settle().unwrap();
    let hosts: Vec<String> = (55..=72).map(|host| format!("node{host:04}")).collect();
    let port = to_leaf("leaf001")[0];
    reroute(&lab, "spine001", &hosts.iter().map(|host| (&**host, port)).collect::<Vec<_>>());
    assert_eq!(run(&lab, Check::default().error_threshold(2)), []);
}

#[test]
fn a_switch_that_hides_its_table_makes_the_check_incomplete_and_nothing_unreachable() {
    let lab = tree(Flavor::Ib);
    lab.add_fault(Fault::new(Effect::Drop).attribute(ib::LinearForwardingTable::ID).at("spine002"))
        .unwrap();
    let lines = found(&lab);
    let start = "incomplete: no LinearForwardingTable for spine002";
    assert!(matches!(&lines[..], [one] if one.starts_with(start)), "{lines:?}");
}

#[test]
fn the_cabling_is_compared_with_a_plan() {
    let lab = tree(Flavor::Ib);
    let mut file = Vec::new();
    let subnet = Discovery::default().run(&lab.open_default().unwrap()).unwrap();
    subnet.write_ibnetdiscover(&mut file).unwrap();
    let plan = Topology::from_reader("plan", &file[..]).unwrap();
    let check = Check::default().error_threshold(9).against(plan);
    assert_eq!(run(&lab, check.clone()), []);

    for port in ["leaf001:4", "leaf002:1", "leaf002:2"] {
        lab.link_down(port).unwrap();
    }
    lab.link_add("leaf002:1", "node0004:1").unwrap();
    lab.settle().unwrap();
    let expected = [
        "missing-link: leaf001:4 has no link to spine002:1",
        "missing-node: node0003 was not found",
        "miswired-link: node0004:1 leads to leaf002:1, and should lead to leaf002:2",
        "miswired-link: leaf002:1 leads to node0004:1, and should lead to node0003:1",
    ];
    let mut lines = said(&run(&lab, check));
    lines.sort_by_key(|line| expected.iter().position(|expected| expected == line));
    assert_eq!(lines, expected);
}

#[test]
fn what_the_plan_lacks_is_unexpected() {
    let plan = Topology::generate("fat-tree:4,2,7").unwrap();
    let expected = [
        "unexpected-link: leaf004:2 to node0008:1 is not in the plan",
        "unexpected-node: node0008 is not in the plan",
    ];
    assert_eq!(said(&run(&tree(Flavor::Ib), Check::default().against(plan))), expected);
}

#[test]
fn nodes_that_only_their_cables_tell_apart_fit_a_plan() {
    let file = |first: u64| {
        let hosts = [1, 2].map(|port| {
            let guid = first + 2 * port;
            format!("caguid={guid:#x}\nHca 1 \"h{port}\" # \"MT4123\"\n[1] \"s\"[{port}]\n\n")
        });
        let switch = "Switch 2 \"s\"\n[1] \"h1\"[1]\n[2] \"h2\"[1]\n";
        Topology::from_text(&(hosts.concat() + switch)).unwrap()
    };
    let lab = builder().topology(file(0x100)).start().unwrap();
    let report = Check::default().against(file(0x200)).run(&lab.open("s").unwrap()).unwrap();
    assert_eq!(report.subnet.nodes[1].description.text(), "MT4123");
    assert_eq!(report.findings, []);
}

#[test]
fn a_full_counter_is_read_from_its_wide_one_or_else_is_always_a_finding() {
    let lab = tree(Flavor::Ib);
    lab.set_counter("leaf002:3", Counter::LinkDownedCounter, 700).unwrap();
    let above = |threshold| said(&run(&lab, Check::default().error_threshold(threshold)));
    let line = "error-counters: leaf002:3 (to spine001:2) has LinkDownedCounter";
    assert_eq!([above(700), above(701)], [vec![format!("{line} 700")], vec![]]);

    lab.add_answer(StoredAnswer::of("leaf002", &ib::PortCountersExtended::default())).unwrap();
    assert_eq!(above(701), [format!("{line} 255")]);
}

#[test]
fn a_port_that_cannot_train_its_link_is_a_finding() {
    let lab = start("fat-tree:8,2,6", Flavor::Ib);
    let agent = lab.open("leaf002").unwrap().register(Class::subnet()).unwrap();
    let mut info: ib::PortInfo = agent.get(DrPath::LOCAL, 4).unwrap();
    info.set_physical_state(madlab::attr::PhysicalState::TRAINING);
    lab.add_answer(StoredAnswer::of("leaf002", &info).modifier(4)).unwrap();
    assert_eq!(found(&lab), ["inactive-port: leaf002:4 is Down (Training)"]);
}

#[test]
fn tables_of_more_than_a_gibibyte_are_not_read() {
    // A binary tree of switches whose LIDs are in every block of a table.
    const SWITCHES: u32 = 22_000;
    let cable = |child: u32| {
        let ends = [(child, 1), (child / 2, 2 + child % 2)];
        let [near, far] =
            ends.map(|(at, port)| format!("SW {} {port} {at:#x}", at * 49_151 / SWITCHES));
        format!("{near} 4x EDR - {far} ( 's' - 's' )\n")
    };
    let file: String = (2..=SWITCHES).map(cable).collect();
    let lab = builder().topology_text(&file).unwrap().subnet_manager(SubnetManager::None);
    let lab = lab.start().unwrap();
    let mut findings = Check::default().run(&lab.open_default().unwrap()).unwrap().findings;
    findings.retain(|finding| finding.kind() == "incomplete");
    let lines = said(&findings);
    assert!(matches!(&lines[..], [one] if one.ends_with("more than 1024 MiB")), "{lines:?}");
}

#[test]
fn a_checking_port_that_is_down_is_the_finding_and_not_the_manager() {
    let lab = tree(Flavor::Ib);
    lab.link_down("node0001").unwrap();
    lab.settle().unwrap();
    assert_eq!(found(&lab), ["inactive-port: node0001:1 is Down (Polling)"]);
}
