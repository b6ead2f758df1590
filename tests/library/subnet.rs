//! The built-in manager, discovery, and routes.

use std::collections::HashSet;

use madlab::attr::{PortState, ib, opa};
use madlab::discovery::Discovery;
use madlab::{Address, Attribute, DrPath, Error, Mad, Query, SaClient, Status, SubnetManager};

use crate::*;

/// Every end port answers by LID, on the data lanes, which need Active ports all the way.
pub fn assert_all_reachable(lab: &Lab) {
    let agent = lab.open_default().unwrap().register(Class::performance()).unwrap();
    for node in lab.nodes().unwrap() {
        let ends = node.ports.iter().filter(|port| {
            port.number == 0 || (node.ports[0].number != 0 && port.state != PortState::DOWN)
        });
        for port in ends {
            let answer = agent.send(port.lid, Mad::new(Method::GET).attribute(1)).unwrap().wait();
            assert_eq!(
                answer.map(|answer| answer.status()),
                Ok(Status::OK),
                "{}",
                node.description
            );
        }
    }
}

/// Discovers a lab, and checks by its trace that a NodeInfo Get went over each link.
pub fn assert_discovery_crosses_every_link(lab: &Lab) {
    let (mut trace, mut entered) = (lab.trace().unwrap(), HashSet::new());
    let mut note = || {
        let gets = trace.take().unwrap().into_iter().filter(|seen| {
            (seen.header().method(), seen.header().attribute_id())
                == (Method::GET, ib::NodeInfo::ID)
        });
        entered.extend(gets.map(|seen| seen.to));
    };
    let subnet = Discovery::default().run_with(&lab.open_default().unwrap(), |_| note()).unwrap();
    note();
    let cables = lab
        .nodes()
        .unwrap()
        .iter()
        .flat_map(|node| &node.ports)
        .filter(|port| port.peer.is_some())
        .count()
        / 2;
    assert_eq!((subnet.links().count(), subnet.problems.len()), (cables, 0));
    for ends in subnet.links() {
        let names = ends.map(|(node, port)| format!("{}:{port}", subnet.nodes[node].description));
        assert!(names.iter().any(|name| entered.contains(name)), "no NodeInfo crossed {names:?}");
    }
}

#[test]
fn generated_subnets_come_up_and_are_discovered() {
    for (spec, nodes) in [
        ("fat-tree:8,2", 44),
        ("fat-tree:4,3", 36),
        ("star:1", 2),
        ("torus:4x3x2", 48),
        ("torus:1", 2),
        ("fat-tree:8,2,13", 19),
        ("fat-tree:4,3,14,3:1", 24),
        ("rail:3,2", 9),
        ("rail:12,4,8", 84),
        ("dragonfly+:5,4", 40),
    ] {
        for flavor in FLAVORS {
            let lab = builder().generate(spec).unwrap().flavor(flavor).start().unwrap();
            assert_eq!((lab.nodes().unwrap().len(), lab.warnings()), (nodes, &[][..]));
            assert_all_reachable(&lab);
            assert_discovery_crosses_every_link(&lab);
        }
    }
}

#[test]
fn every_link_runs_at_the_rate_that_was_asked_for() {
    for (flavor, rate) in [(Flavor::Ib, "4xXDR"), (Flavor::Ib, "12xDDR"), (Flavor::Opa, "2xEDR")] {
        let rate = rate.parse().unwrap();
        let builder = builder().rate(rate).generate("rail:5,2,4").unwrap().flavor(flavor);
        let lab = builder.start().unwrap();
        let ports = lab.nodes().unwrap().into_iter().flat_map(|node| node.ports);
        let rates = ports.filter(|port| port.peer.is_some()).map(|port| port.rate);
        assert_eq!(rates.collect::<HashSet<_>>(), HashSet::from([Some(rate)]));
        assert_all_reachable(&lab);
    }
}

fn stats_after_the_first_sweep() -> [madlab::stats::Stats; 2] {
    FLAVORS.map(|flavor| builder().flavor(flavor).start().unwrap().stats().unwrap())
}

#[test]
fn omni_path_is_swept_in_fewer_mads() {
    let [ib, opa] = stats_after_the_first_sweep();
    assert!(opa.traffic.transmitted < ib.traffic.transmitted * 2 / 3);
}

#[test]
fn each_flavor_is_swept_from_its_own_pool() {
    let [ib, opa] = stats_after_the_first_sweep();
    assert_eq!((ib.jumbo.allocations, opa.small.allocations), (0, 0));
}

#[test]
fn a_sweep_gives_all_its_buffers_back() {
    let [ib, opa] = stats_after_the_first_sweep();
    assert_eq!((ib.small.in_use, opa.jumbo.in_use), (0, 0));
}

#[test]
fn the_manual_has_the_measured_gain_of_jumbo_mads() {
    let [ib, opa] = FLAVORS.map(|flavor| {
        let lab = builder().generate("fat-tree:48,2").unwrap().flavor(flavor).start().unwrap();
        let sent = || {
            lab.stats()
                .map(|stats| (stats.traffic.transmitted, stats.traffic.transmitted_bytes))
                .unwrap()
        };
        let (sweep, sa) = (sent(), SaClient::new(&lab.open_default().unwrap()).unwrap());
        let records = match flavor {
            Flavor::Opa => sa.table(&Query::<opa::NodeRecord>::all()).unwrap().len(),
            _ => sa.table(&Query::<ib::NodeRecord>::all()).unwrap().len(),
        };
        assert_eq!(records, 1224);
        [sweep, (sent().0 - sweep.0, sent().1 - sweep.1)]
    });
    let rows = [0, 1].map(|work| {
        format!("| {} | {} | {} | {} |", ib[work].0, opa[work].0, ib[work].1, opa[work].1)
    });
    let manual = include_str!("../../docs/omni-path.md").replace(',', "");
    assert!(rows.iter().all(|row| manual.contains(row)), "{rows:?}");
}

#[test]
fn without_a_manager_a_node_has_no_lid() {
    let lab = builder().subnet_manager(SubnetManager::None).start().unwrap();
    assert_says(lab.lid("node0002"), "node0002 has no LID because no subnet manager has run");
}

#[test]
fn without_a_manager_directed_routes_work() {
    let lab = builder().subnet_manager(SubnetManager::None).start().unwrap();
    let agent = lab.open_default().unwrap().register(Class::subnet()).unwrap();
    let info: ib::PortInfo = agent.get("0,1,2".parse::<DrPath>().unwrap(), 0).unwrap();
    assert_eq!((info.state(), info.lid()), (PortState::INIT, Lid(0)));
}

#[test]
fn routes_may_be_part_lid_and_part_directed() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let agent = lab.open("node0001").unwrap().register(Class::subnet()).unwrap();
        let ([own, via, far], path) = (
            ["node0001", "spine002", "node0030"].map(|node| lab.lid(node).unwrap()),
            |text: &str| text.parse::<DrPath>().unwrap(),
        );
        let cases = [
            (Address::mixed(own, via, path("0,3,2")), "node0010 HCA-1"),
            (Address::mixed(own, via, DrPath::LOCAL), "spine002"),
            (Address::from(path("0,1,5")).then_to(far), "node0030 HCA-1"),
            (Address::mixed(own, via, path("0,3")).then_to(far), "node0030 HCA-1"),
        ];
        for (address, name) in cases {
            let response = agent
                .send(address, Mad::new(Method::GET).attribute(ib::NodeDescription::ID))
                .unwrap()
                .wait()
                .unwrap();
            assert_eq!(
                response.attribute::<ib::NodeDescription>().unwrap().text().text(),
                name,
                "{address}"
            );
        }
    }
}

#[test]
fn packets_follow_the_tables_that_are_in_the_switches() {
    let pair = Pair::new(Class::subnet().retries(0));
    let switch = pair.lab.lid("switch001").unwrap();
    let mut table: ib::LinearForwardingTable = pair.client.get(switch, 0).unwrap();
    let mut ports = table.ports();
    ports[usize::from(pair.to.0)] = 0xff;
    pair.client.set(switch, 0, table.set_ports(ports)).unwrap();
    assert!(matches!(pair.client.get::<ib::NodeInfo>(pair.to, 0), Err(Error::TimedOut { .. })));
    assert_eq!(pair.drops(madlab::DropReason::NoRoute), 1);
    assert_eq!(pair.lab.route("node0001", "node0002").unwrap().dropped.unwrap().0, "switch001:1");
}

#[test]
fn what_a_host_sends_through_a_spine_leaves_it_by_every_uplink() {
    let lab = Lab::builder().generate("fat-tree:8,3").unwrap().start().unwrap();
    let uplink_of_spine =
        |host| lab.route("node0001", &format!("node{host:04}")).unwrap().hops[2].from_id;
    // The hosts from 17 on are in other pods, and a pod has 4 spines of 4 uplinks.
    assert_eq!((17..=128).map(uplink_of_spine).collect::<HashSet<_>>().len(), 16);
}

#[test]
fn the_manager_mends_the_subnet_after_each_change() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let lids = || lab.nodes().unwrap().iter().map(|node| node.ports[0].lid).collect::<Vec<_>>();
        let before = lids();
        let changes: [&dyn Fn() -> madlab::Result<()>; 8] = [
            &|| lab.link_down("leaf001:5"),
            &|| lab.link_down("leaf002:6"),
            &|| lab.link_add("leaf001:5", "leaf002:6"),
            &|| lab.reboot("spine003"),
            &|| lab.reboot("node0009"),
            &|| lab.reboot("leaf001"),
            &|| {
                lab.add_fault(madlab::Fault::new(madlab::Effect::Drop).at("node0009"))?;
                lab.link_down("leaf004:5")?;
                lab.advance(ms(60_000));
                lab.clear_faults()
            },
            &|| lab.link_degrade("node0007", "2xEDR".parse().ok()),
        ];
        for (index, change) in changes.iter().enumerate() {
            change().and_then(|()| lab.settle()).unwrap();
            assert_eq!(lids(), before, "change {index}");
            assert_all_reachable(&lab);
        }
        assert!(lab.node("node0007").unwrap().ports[0].rate.unwrap().lanes <= 2);
    }
}

fn is_sm(lab: &Lab, node: &str) -> bool {
    lab.open(node).unwrap().status().unwrap().capability_mask & ib::PortInfo::IS_SM != 0
}

#[test]
fn a_manager_that_is_cut_off_moves_to_the_largest_piece() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let lids = || lab.nodes().unwrap().iter().map(|node| node.ports[0].lid).collect::<Vec<_>>();
        let before = lids();
        lab.link_down("leaf001").and_then(|()| lab.settle()).unwrap();
        let port = lab.open("node0032").unwrap();
        let agent = port.register(Class::subnet()).unwrap();
        let get = |lid, id| agent.send(lid, Mad::new(Method::GET).attribute(id))?.wait();
        get(port.status().unwrap().sm_lid, ib::SmInfo::ID).unwrap();
        get(lab.lid("node0005").unwrap(), ib::NodeDescription::ID).unwrap();

        lab.link_up("leaf001").and_then(|()| lab.settle()).unwrap();
        assert_eq!(lids(), before);
        assert_all_reachable(&lab);
    }
}

/// A lab whose manager has for an hour been unable to activate a host, because of a fault.
fn with_a_silent_host() -> Lab {
    let lab = builder().start().unwrap();
    lab.add_fault(madlab::Fault::new(madlab::Effect::Drop).at("node0009")).unwrap();
    lab.reboot("node0009").unwrap();
    lab.advance(ms(3_600_000));
    lab
}

#[test]
fn clearing_a_fault_does_not_wake_the_manager_and_its_next_sweep_finds_out() {
    let lab = with_a_silent_host();
    lab.settle().unwrap();
    let sends = || lab.stats().unwrap().traffic.sends;
    let before = sends();
    lab.clear_faults().unwrap();
    assert_eq!(sends(), before);
    lab.advance(ms(10_000));
    assert_all_reachable(&lab);
}

#[test]
fn the_manager_stops_sweeping_once_a_sweep_has_succeeded() {
    let lab = with_a_silent_host();
    lab.clear_faults().and_then(|()| lab.settle()).unwrap();
    lab.advance(ms(10_000));
    let before = lab.stats().unwrap().traffic.sends;
    lab.advance(ms(60_000));
    assert_eq!(lab.stats().unwrap().traffic.sends, before);
}

#[test]
fn sweeps_that_keep_failing_do_not_keep_a_hopeless_wait_going() {
    let lab = with_a_silent_host();
    let server = Class::vendor(0x30, 0x1405).serving([Method::GET]);
    let agent = lab.open("node0002").unwrap().register(server).unwrap();
    assert!(matches!(agent.recv(), Err(Error::WouldWaitForever)));
}

#[test]
fn the_built_in_manager_makes_way_for_another() {
    let lab = builder().start().unwrap();
    let _claim = lab.claim_sm("node0005").unwrap();
    assert_eq!((is_sm(&lab, "leaf001"), is_sm(&lab, "node0005")), (false, true));
}

#[test]
fn a_port_has_one_manager_at_a_time() {
    let lab = builder().start().unwrap();
    let _claim = lab.claim_sm("node0005").unwrap();
    assert_says(lab.claim_sm("node0005"), "another subnet manager");
}

#[test]
fn the_built_in_manager_does_not_come_back() {
    let lab = builder().start().unwrap();
    drop(lab.claim_sm("node0005").unwrap());
    assert!(!is_sm(&lab, "node0005") && lab.stats().unwrap().open_ports.is_empty());
}

/// An agent where the manager was, and the traps that it gets in 2.5 s after a link goes down.
fn unrepressed_traps() -> (Lab, Agent, Vec<madlab::Request>) {
    let lab = builder().start().unwrap();
    drop(lab.claim_sm("node0005").unwrap());
    let manager =
        lab.open("leaf001").unwrap().register(Class::subnet().serving([Method::TRAP])).unwrap();
    lab.link_down("node0032").unwrap();
    lab.advance(ms(2500));
    let traps: Vec<_> = std::iter::from_fn(|| manager.try_recv().unwrap()).collect();
    (lab, manager, traps)
}

fn trap_number(trap: &madlab::Request) -> u16 {
    <ib::Notice as madlab::Record>::from_bytes(trap.data()).trap_number()
}

#[test]
fn a_trap_is_sent_again_every_second() {
    let (_lab, _manager, traps) = unrepressed_traps();
    assert_eq!(traps.iter().filter(|trap| trap_number(trap) == 128).count(), 3);
}

#[test]
fn a_manager_that_comes_or_goes_raises_trap_144() {
    let (_lab, _manager, traps) = unrepressed_traps();
    assert!(traps.iter().any(|trap| trap_number(trap) == 144));
}

#[test]
fn a_trap_that_is_repressed_is_sent_no_more() {
    let (_lab, manager, traps) = unrepressed_traps();
    traps.iter().for_each(|trap| drop(trap.reply(Status::OK, trap.data()).unwrap()));
    assert!(manager.recv_timeout(ms(60_000)).unwrap().is_none());
}

fn host_with_two_adapters() -> Lab {
    let text = "Switch 2 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[2]\nCa 1 \"a\" # \"host mlx5_0\"\n[1] \"s\"[1]\nCa 2 \"b\" # \"host mlx5_1\"\n[2] \"s\"[2]";
    builder().topology_text(text).unwrap().start().unwrap()
}

#[test]
fn a_name_that_fits_no_node_or_several_gets_the_candidates() {
    let lab = host_with_two_adapters();
    assert_says(lab.open("host"), "fits 2 nodes");
    assert_says(lab.open("hots"), "\"host mlx5_1\" (0x0000000000100002)");
}

#[test]
fn a_name_with_a_port_that_the_node_lacks_is_refused() {
    assert_says(host_with_two_adapters().open("b:3"), "has no port 3");
}

#[test]
fn a_port_is_named_by_id_description_or_guid() {
    let lab = host_with_two_adapters();
    for name in ["b", "b:2", "host mlx5_1", "HOST MLX5_1:2", "0x100002", "0x0000000000100004"] {
        assert_eq!(lab.open(name).unwrap().number(), 2, "{name}");
    }
}

#[test]
fn a_host_that_restarts_gets_the_subnets_prefix_again() {
    const PREFIX: u64 = 0xfe80_0000_0000_0007;
    let lab = builder().generate("star:2").unwrap().start().unwrap();
    let agent = lab.open_default().unwrap().register(Class::subnet()).unwrap();
    for lid in (1..=3).map(Lid) {
        let mut info: madlab::attr::ib::PortInfo = agent.get(lid, 0).unwrap();
        agent.set(lid, 0, info.set_gid_prefix(PREFIX)).unwrap();
    }
    lab.reboot("node0002").unwrap();
    lab.settle().unwrap();
    assert_eq!(lab.open("node0002").unwrap().status().unwrap().gid.prefix(), PREFIX);
}
