//! The rules of a packet's way through the fabric.

use std::time::Duration;

use madlab_mad::DropReason::{self, *};
use madlab_mad::attr::PortState;
use madlab_mad::pool::Pools;
use madlab_mad::wire::route::Directed;
use madlab_mad::wire::{
    DrPath, Envelope, Flavor, Header, Lid, MadSize, Method, MgmtClass, PKey, Packet, Record,
};

use crate::testing::{SWITCH_LID, port, routed_star};
use crate::{Counter, Delivery, Effect, Fabric, Fault, FaultEffects};

const SENDER: &str = "node0001:1";
const RECEIVER: &str = "node0002:1";
const TO_RECEIVER: Lid = Lid(2);
/// A MAD, with the LRH, BTH, DETH and ICRC, in words.
const PACKET_WORDS: u64 = (256 + 32) / 4;

fn header(class: MgmtClass) -> [u8; 256] {
    let mut mad = [0; 256];
    Header::new(Flavor::Ib, class, Method::GET).write_to(&mut mad);
    mad
}

fn packet(envelope: Envelope, mad: &[u8; 256]) -> Packet {
    Packet::new(envelope, Pools::new(1, 1).fill(MadSize::Small, mad, &[], mad.len()).unwrap())
}

fn gmp_in(pkey: PKey, dlid: Lid) -> Packet {
    let envelope = Envelope { dlid, pkey, source_qp: 1, dest_qp: 1, ..Envelope::default() };
    packet(envelope, &header(MgmtClass::PERFORMANCE))
}

fn gmp(dlid: Lid) -> Packet {
    gmp_in(PKey::DEFAULT, dlid)
}

fn smp(dlid: Lid) -> Packet {
    packet(Envelope { dlid, ..Envelope::default() }, &header(MgmtClass::SUBNET))
}

/// A directed-route SMP as it is when it has been sent on its first hop.
fn directed(ports: &[u8]) -> Packet {
    let mut mad = header(MgmtClass::SUBNET_DIRECTED);
    Directed::start(&mut mad, Flavor::Ib, &DrPath::new(ports).unwrap(), [None; 2]);
    Directed::read(&mad, Flavor::Ib).point_at(&mut mad, 1);
    packet(Envelope { dlid: Lid::PERMISSIVE, exit: Some(ports[0]), ..Envelope::default() }, &mad)
}

fn carry(fabric: &mut Fabric, mut packet: Packet) -> (Delivery, FaultEffects) {
    let delivery = fabric.carry(port(fabric, SENDER), &mut packet).unwrap();
    (delivery, fabric.last_effects().unwrap_or_default())
}

#[track_caller]
fn assert_arrives(fabric: &mut Fabric, packet: Packet, at: &str) {
    assert_eq!(carry(fabric, packet).0.port, port(fabric, at));
}

#[track_caller]
fn assert_lost(fabric: &mut Fabric, mut packet: Packet, at: &str, reason: DropReason) {
    let loss = fabric.carry(port(fabric, SENDER), &mut packet).unwrap_err();
    assert_eq!((loss.at, loss.reason), (port(fabric, at), reason));
}

fn counter(fabric: &Fabric, name: &str, counter: Counter) -> u64 {
    fabric[port(fabric, name)].counters.get(counter, Flavor::Ib)
}

fn change(fabric: &mut Fabric, name: &str, change: impl FnOnce(&mut crate::Port)) {
    let port = port(fabric, name);
    change(&mut fabric[port]);
}

fn with_fault(fault: Fault) -> Fabric {
    let mut fabric = routed_star();
    fabric.add_fault(fault).unwrap();
    fabric
}

#[test]
fn a_packet_follows_the_forwarding_table() {
    assert_arrives(&mut routed_star(), gmp(TO_RECEIVER), RECEIVER);
}

#[test]
fn a_packet_for_a_switch_ends_at_its_port_0_and_tells_its_entry() {
    let mut fabric = routed_star();
    let (delivery, _) = carry(&mut fabric, gmp(SWITCH_LID));
    assert_eq!((delivery.port, delivery.entry), (port(&fabric, "switch001:0"), 1));
}

#[test]
fn a_packet_for_the_senders_own_lid_crosses_no_link() {
    let mut fabric = routed_star();
    assert_arrives(&mut fabric, gmp(Lid(1)), SENDER);
    assert_eq!(counter(&fabric, SENDER, Counter::PortXmitPkts), 0);
}

#[test]
fn a_packet_gets_its_senders_lid_with_the_path_bits_that_the_lmc_allows() {
    let (mut fabric, mut packet) = (routed_star(), gmp(TO_RECEIVER));
    change(&mut fabric, SENDER, |port| (port.lid, port.lmc) = (Lid(8), 1));
    packet.parts().0.slid = Lid(7);
    fabric.carry(port(&fabric, SENDER), &mut packet).unwrap();
    assert_eq!(packet.envelope().slid, Lid(9));
}

#[test]
fn both_ends_of_each_link_count_a_packet() {
    let mut fabric = routed_star();
    carry(&mut fabric, gmp(TO_RECEIVER));
    let sent = [SENDER, "switch001:2"].map(|name| counter(&fabric, name, Counter::PortXmitData));
    let got = ["switch001:1", RECEIVER].map(|name| counter(&fabric, name, Counter::PortRcvData));
    assert_eq!([sent, got], [[PACKET_WORDS; 2]; 2]);
}

#[test]
fn a_lid_with_no_route_is_a_relay_error() {
    let mut fabric = routed_star();
    assert_lost(&mut fabric, gmp(Lid(40)), "switch001:1", NoRoute);
    assert_eq!(counter(&fabric, "switch001:1", Counter::PortRcvSwitchRelayErrors), 1);
}

#[test]
fn a_packet_for_a_link_that_is_down_is_discarded() {
    let mut fabric = routed_star();
    fabric.set_pulled(port(&fabric, RECEIVER), true);
    assert_lost(&mut fabric, smp(TO_RECEIVER), "switch001:2", LinkDown);
    assert_eq!(counter(&fabric, "switch001:2", Counter::PortXmitDiscards), 1);
}

#[test]
fn a_host_drops_a_packet_for_another_lid() {
    let mut fabric = routed_star();
    change(&mut fabric, RECEIVER, |port| port.lid = Lid(30));
    assert_lost(&mut fabric, gmp(TO_RECEIVER), RECEIVER, WrongAddress);
}

#[test]
fn only_an_smp_leaves_a_port_that_is_not_active() {
    let mut fabric = routed_star();
    change(&mut fabric, "switch001:2", |port| port.state = PortState::ARMED);
    assert_lost(&mut fabric, gmp(TO_RECEIVER), "switch001:2", PortNotActive);
    assert_arrives(&mut fabric, smp(TO_RECEIVER), RECEIVER);
}

#[test]
fn an_armed_port_receives_and_one_in_init_does_not() {
    let mut fabric = routed_star();
    change(&mut fabric, RECEIVER, |port| port.state = PortState::ARMED);
    assert_arrives(&mut fabric, gmp(TO_RECEIVER), RECEIVER);
    change(&mut fabric, RECEIVER, |port| port.state = PortState::INIT);
    assert_lost(&mut fabric, gmp(TO_RECEIVER), RECEIVER, PortNotActive);
}

#[test]
fn a_service_level_that_maps_to_vl_15_is_dropped() {
    let mut fabric = routed_star();
    change(&mut fabric, "switch001:2", |port| port.set_lanes(1, 0xf << 60));
    assert_lost(&mut fabric, gmp(TO_RECEIVER), "switch001:2", NoVirtualLane);
}

#[test]
fn tables_that_lead_in_a_circle_lose_the_packet() {
    let mut fabric = routed_star();
    let ends = ["switch001:2", "switch001:3"].map(|name| port(&fabric, name));
    for end in ends {
        fabric.set_pulled(end, true);
    }
    fabric.add_cable(ends).unwrap();
    assert_lost(&mut fabric, smp(TO_RECEIVER), "switch001:3", RoutingLoop);
}

#[test]
fn a_directed_route_needs_no_table() {
    let mut fabric = crate::testing::generated("star:3");
    assert_arrives(&mut fabric, directed(&[1, 3]), "node0003:1");
}

#[test]
fn a_directed_route_through_a_port_that_does_not_exist_is_lost() {
    assert_lost(&mut routed_star(), directed(&[1, 9]), "switch001:1", BadDirectedRoute);
}

#[test]
fn a_delivery_tells_which_pkey_matched() {
    let mut fabric = routed_star();
    fabric.set_pkeys(port(&fabric, RECEIVER), 3, &[PKey(0x0005)]);
    assert_eq!(carry(&mut fabric, gmp_in(PKey(0x8005), TO_RECEIVER)).0.pkey_index, 3);
}

#[test]
fn two_limited_members_cannot_talk() {
    let mut fabric = routed_star();
    fabric.set_pkeys(port(&fabric, RECEIVER), 0, &[PKey::DEFAULT_LIMITED]);
    assert_lost(&mut fabric, gmp_in(PKey::DEFAULT_LIMITED, TO_RECEIVER), RECEIVER, BadPkey);
}

#[test]
fn outbound_enforcement_stops_another_partition_and_counts_it() {
    let mut fabric = routed_star();
    change(&mut fabric, "switch001:2", |port| port.enforce_outbound = true);
    assert_lost(&mut fabric, gmp_in(PKey(0x8005), TO_RECEIVER), "switch001:2", BadPkey);
    assert_eq!(counter(&fabric, "switch001:2", Counter::PortXmitConstraintErrors), 1);
}

#[test]
fn inbound_enforcement_stops_a_limited_member_that_poses_as_a_full_one() {
    let mut fabric = routed_star();
    fabric.set_pkeys(port(&fabric, "switch001:1"), 0, &[PKey::DEFAULT_LIMITED]);
    change(&mut fabric, "switch001:1", |port| port.enforce_inbound = true);
    assert_lost(&mut fabric, gmp(TO_RECEIVER), "switch001:1", BadPkey);
    assert_eq!(counter(&fabric, "switch001:1", Counter::PortRcvConstraintErrors), 1);
}

#[test]
fn a_packet_that_a_fault_drops_on_its_way_out_is_a_discard() {
    let mut fabric = with_fault(Fault::new(Effect::Drop).at("switch001:2"));
    assert_lost(&mut fabric, gmp(TO_RECEIVER), "switch001:2", DropReason::Fault);
    assert_eq!(counter(&fabric, "switch001:2", Counter::PortXmitDiscards), 1);
}

#[test]
fn a_packet_that_a_fault_drops_on_its_way_in_is_a_receive_error() {
    let mut fabric = with_fault(Fault::new(Effect::Drop).at("switch001:1"));
    assert_lost(&mut fabric, gmp(TO_RECEIVER), "switch001:1", DropReason::Fault);
    assert_eq!(counter(&fabric, "switch001:1", Counter::PortRcvErrors), 1);
}

#[test]
fn a_switch_counts_a_drop_of_its_own_packets_at_the_port_of_their_link() {
    let mut fabric = with_fault(Fault::new(Effect::Drop).at("switch001"));
    assert_lost(&mut fabric, directed(&[1]), "switch001:0", DropReason::Fault);
    assert!(fabric.carry(port(&fabric, "switch001:0"), &mut directed(&[2])).is_err());
    assert_eq!(counter(&fabric, "switch001:1", Counter::PortRcvErrors), 1);
    assert_eq!(counter(&fabric, "switch001:2", Counter::PortXmitDiscards), 1);
}

#[test]
fn a_fault_at_a_node_spares_what_it_forwards() {
    let mut fabric = with_fault(Fault::new(Effect::Drop).at("switch001"));
    assert_arrives(&mut fabric, gmp(TO_RECEIVER), RECEIVER);
    assert_lost(&mut fabric, gmp(SWITCH_LID), "switch001:0", DropReason::Fault);
}

#[test]
fn a_fault_gets_one_try_at_a_packet_however_many_of_its_ports_that_crosses() {
    let mut fabric = with_fault(Fault::new(Effect::Duplicate).at("*:*"));
    assert_eq!(carry(&mut fabric, gmp(TO_RECEIVER)).1.copies, 1);
}

#[test]
fn a_fault_ends_with_its_count() {
    let mut fabric = with_fault(Fault::new(Effect::Duplicate).count(2));
    assert_eq!([(); 3].map(|()| carry(&mut fabric, gmp(TO_RECEIVER)).1.copies), [1, 1, 0]);
}

#[test]
fn a_fault_of_the_subnet_class_applies_to_directed_routes_too() {
    let mut fabric = with_fault(Fault::new(Effect::Drop).class(MgmtClass::SUBNET));
    assert_arrives(&mut fabric, gmp(TO_RECEIVER), RECEIVER);
    assert_lost(&mut fabric, directed(&[1]), SENDER, DropReason::Fault);
}

#[test]
fn a_sender_is_not_made_busy_or_paused() {
    for effect in [Effect::Busy, Effect::Pause] {
        let mut fabric = with_fault(Fault::new(effect).at(SENDER));
        assert_eq!(carry(&mut fabric, gmp(TO_RECEIVER)).1, FaultEffects::default());
    }
}

#[test]
fn delays_add_up_and_each_ends_with_its_fault() {
    let mut fabric = routed_star();
    let faults = [1, 2].map(|seconds| Fault::new(Effect::Delay(Duration::from_secs(seconds))));
    let ids = fabric.add_faults(faults.into()).unwrap();
    assert_eq!(carry(&mut fabric, gmp(TO_RECEIVER)).1.delay, Duration::from_secs(3));
    let mut delays = fabric.last_delays();
    fabric.clear_faults(Some(ids[1])).unwrap();
    assert!(fabric.drop_removed_faults(&mut delays));
    assert_eq!(delays.total(), Duration::from_secs(1));
}
