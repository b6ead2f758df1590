//! Naming nodes, and changing and reading links and counters.

use madlab::attr::ib::{PKeyTable, PortCounters};
use madlab::attr::{Mtu, opa};
use madlab::{Counter, DropReason, Guid, PKey, PathOptions};

use crate::*;

fn lab() -> Lab {
    builder().start().unwrap()
}

fn readings(lab: &Lab, ports: &str, counter: Counter) -> Vec<u64> {
    lab.counters(ports).unwrap().iter().map(|port| port.get(counter)).collect()
}

#[test]
fn a_lid_names_its_node() {
    let lab = lab();
    let name = format!("lid:{}", lab.lid("node0007").unwrap());
    assert_eq!(lab.node(&name).unwrap().description, "node0007 HCA-1");
}

#[test]
fn a_ports_second_lid_stands_for_itself() {
    let lab = builder().topology_text(topologies::CAPTURE).unwrap().start().unwrap();
    assert_eq!(["alpha", "lid:5"].map(|name| lab.lid(name).unwrap().0), [4, 5]);
}

#[test]
fn a_node_may_be_named_by_the_lid_that_it_loses() {
    let lab = lab();
    let name = format!("lid:{}", lab.lid("node0007").unwrap());
    lab.set_addresses(&name, Some((Lid(900), 0)), Some(Guid(0xabc0))).unwrap();
    let port = &lab.node("node0007").unwrap().ports[0];
    assert_eq!((port.lid, port.guid), (Lid(900), Guid(0xabc0)));
}

#[test]
fn a_refused_lid_leaves_the_guid_as_it_was() {
    let lab = lab();
    let before = lab.node("node0007").unwrap();
    assert_says(lab.set_addresses("node0007", Some((Lid(9), 8)), Some(Guid(0xabc0))), "LMC to 7");
    assert_eq!(lab.node("node0007").unwrap(), before);
}

#[test]
fn one_lid_cannot_be_given_to_all_that_a_pattern_fits() {
    assert_says(lab().set_lid("node000?", Lid(900), 0), "fits 9 nodes");
}

#[test]
fn a_pattern_finds_its_nodes_with_its_ports() {
    let nodes = lab().find_nodes("spine*:?").unwrap();
    assert_eq!(nodes.iter().map(|node| node.ports.len()).collect::<Vec<_>>(), [8; 4]);
}

#[test]
fn a_pattern_pulls_every_cable_that_it_fits() {
    let lab = lab();
    lab.link_down("leaf*:2").unwrap();
    let hosts = lab.find_nodes("node*").unwrap();
    assert_eq!(hosts.iter().filter(|host| host.ports[0].rate.is_none()).count(), 8);
}

#[test]
fn a_link_retrains_once_though_a_pattern_fits_both_its_ends() {
    let lab = lab();
    lab.link_degrade("*", "1xDDR".parse().ok()).unwrap();
    assert_eq!(readings(&lab, "*", Counter::LinkDownedCounter), [1; 128]);
}

#[test]
fn a_link_is_degraded_until_it_is_restored() {
    let lab = lab();
    let is_degraded = || lab.node("leaf001:3").unwrap().ports[0].is_degraded();
    lab.link_degrade("node0003", "4xDDR".parse().ok()).unwrap();
    assert!(is_degraded());
    lab.link_degrade("node0003", None).unwrap();
    assert!(!is_degraded());
}

#[test]
fn a_pattern_reboots_every_node_that_it_fits() {
    let lab = lab();
    lab.set_counter("node*", Counter::SymbolErrorCounter, 7).unwrap();
    lab.reboot("node003?").unwrap();
    let errors = readings(&lab, "node*", Counter::SymbolErrorCounter);
    assert_eq!(errors, [[7].repeat(29), [0].repeat(3)].concat());
}

#[test]
fn a_pattern_with_a_switch_but_no_port_sets_no_counter() {
    let lab = lab();
    assert_says(lab.set_counter("*001", Counter::PortRcvErrors, 1), "is a switch");
    assert_eq!(readings(&lab, "node0001", Counter::PortRcvErrors), [0]);
}

#[test]
fn counters_read_as_the_pma_has_them() {
    let pair = Pair::new(Class::performance());
    pair.lab.grow_counter("node0002", Counter::PortRcvErrors, 10.0).unwrap();
    pair.lab.advance(ms(2500));
    assert_eq!(readings(&pair.lab, "node0002", Counter::PortRcvErrors), [25]);
    assert_eq!(pair.client.get::<PortCounters>(pair.to, 1).unwrap().rcv_errors(), 25);
}

#[test]
fn a_reboot_loses_growth_that_nobody_has_read() {
    let lab = lab();
    lab.grow_counter("node0002", Counter::PortRcvErrors, 10.0).unwrap();
    lab.advance(ms(5000));
    lab.reboot("node0002").unwrap();
    assert_eq!(readings(&lab, "node0002", Counter::PortRcvErrors), [0]);
}

/// A lab whose two hosts are limited members of the default partition, and have these keys too.
fn partitioned(keys: [u16; 2]) -> Lab {
    let pair = Pair::new(Class::subnet());
    for (host, key) in ["node0001", "node0002"].into_iter().zip(keys) {
        let mut table = PKeyTable::default();
        let mut entries = table.keys();
        entries[..2].copy_from_slice(&[PKey::DEFAULT_LIMITED, PKey(key)]);
        pair.client.set(pair.lab.lid(host).unwrap(), 0, table.set_keys(entries)).unwrap();
    }
    pair.lab
}

#[test]
fn there_is_no_route_between_hosts_that_share_no_partition() {
    let route = partitioned([0x8001, 0x8002]).route("node0001", "node0002").unwrap();
    assert_eq!(route.dropped, Some(("node0002 HCA-1:1".into(), DropReason::BadPkey)));
}

#[test]
fn a_route_takes_the_partition_that_the_hosts_share() {
    let route = partitioned([0x8001, 0x0001]).route("node0001", "node0002").unwrap();
    assert_eq!((route.pkey, route.dropped), (Some(PKey(0x8001)), None));
}

#[test]
fn a_path_has_the_sl_that_the_administrator_gives() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let path = lab.path("node0001", "node0020", PathOptions::default()).unwrap();
        assert_eq!((path.sl, path.sa_error, path.route.dropped), (0, None, None));
    }
}

#[test]
fn each_hop_of_an_omni_path_route_has_the_mtu_that_its_port_reports() {
    let lab = builder().flavor(Flavor::Opa).start().unwrap();
    let agent = lab.open_default().unwrap().register(Class::subnet()).unwrap();
    let hops = lab.route("node0001", "node0020").unwrap().hops;
    assert_eq!(hops.iter().map(|hop| hop.mtu).collect::<Vec<_>>(), [Mtu::B10240; 4]);
    for hop in hops {
        let port = lab.node(&hop.from).unwrap().ports.remove(0);
        let info =
            agent.get::<opa::PortInfo>(port.lid, opa::modifier(1, port.number.into())).unwrap();
        assert_eq!(info.neighbor_mtu()[0], hop.mtu.0, "{}", hop.from);
    }
}

#[test]
fn a_path_is_shown_without_an_administrator() {
    let lab = lab();
    drop(lab.claim_sm("node0009").unwrap());
    let path = lab.path("node0001", "node0020", PathOptions::default()).unwrap();
    assert!(path.sa_error.is_some() && path.route.hops.len() == 4);
}
