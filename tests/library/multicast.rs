//! Multicast groups of the built-in administrator, and MADs sent to them.

use madlab::attr::ib::{McMemberRecord, MftRecord, PathRecord};
use madlab::{Address, DropReason, Effect, Fault, Mad, PKey, Query, SaClient};

use crate::*;

/// A port that has joined IPoIB's broadcast group, and takes what is sent to it.
struct Member {
    sa: SaClient,
    agent: Agent,
    membership: Query<McMemberRecord>,
    group: McMemberRecord,
}

fn join_as(lab: &Lab, node: &str, state: u8) -> Member {
    let port = lab.open(node).unwrap();
    let (sa, gid) = (SaClient::new(&port).unwrap(), port.status().unwrap().gid);
    let pkey = if port.flavor() == Flavor::Opa { PKey(0x8001) } else { PKey::DEFAULT };
    let membership = Query::<McMemberRecord>::all().having(|it| {
        it.set_mgid(McMemberRecord::broadcast_mgid(pkey)).set_port_gid(gid).set_join_state(state)
    });
    let agent = port.register(vendor().serving([Method::SEND, Method::GET])).unwrap();
    Member { group: sa.set(&membership).unwrap(), sa, agent, membership }
}

fn join<const N: usize>(lab: &Lab, nodes: [&str; N]) -> [Member; N] {
    nodes.map(|node| join_as(lab, node, McMemberRecord::FULL_MEMBER))
}

/// How many copies each member gets of a MAD from the first.
fn copies<const N: usize>(members: &[Member; N]) -> [usize; N] {
    let mad = Mad::new(Method::SEND).data(b"hello").single();
    let _sent = members[0].agent.send(members[0].group.mlid(), mad).unwrap();
    members.each_ref().map(|member| std::iter::from_fn(|| member.agent.try_recv().unwrap()).count())
}

const NODES: [&str; 4] = ["node0001", "node0002", "node0020", "leaf008"];

#[test]
fn every_other_member_gets_one_copy() {
    for flavor in FLAVORS {
        for topology in ["fat-tree:8,2", "fat-tree:8,3", "fat-tree:36,2"] {
            let lab = builder().flavor(flavor).generate(topology).unwrap().start().unwrap();
            assert_eq!(copies(&join(&lab, NODES)), [0, 1, 1, 1], "{flavor} {topology}");
        }
    }
}

#[test]
fn a_port_that_has_left_gets_none() {
    let lab = builder().start().unwrap();
    let members = join(&lab, NODES);
    assert_eq!(members[2].sa.delete(&members[2].membership).unwrap().join_state(), 0);
    assert_eq!(copies(&members), [0, 1, 0, 1]);
    let holders = members[0]
        .sa
        .table(&Query::<MftRecord>::all().having(|it| it.set_lid(lab.lid("leaf005").unwrap())));
    assert_eq!(holders.unwrap()[0].table().masks(), [0; 32]);
}

#[test]
fn a_send_only_member_sends_and_does_not_receive() {
    let lab = builder().start().unwrap();
    let sender = join_as(&lab, "node0009", McMemberRecord::SEND_ONLY_NON_MEMBER);
    let [receiver] = join(&lab, ["node0020"]);
    let mut members = [sender, receiver];
    assert_eq!(copies(&members), [0, 1]);
    members.reverse();
    assert_eq!(copies(&members), [0, 0]);
}

#[test]
fn a_port_off_the_tree_has_no_route_to_the_group() {
    let lab = builder().start().unwrap();
    let [member] = join(&lab, ["node0020"]);
    let outsider = lab.open("node0001").unwrap().register(vendor()).unwrap();
    let _sent = outsider.send(member.group.mlid(), Mad::new(Method::SEND).single()).unwrap();
    assert_eq!(lab.stats().unwrap().traffic.drops.of(DropReason::NoRoute), 1);
}

#[test]
fn a_member_answers_a_request_to_the_groups_gid() {
    let lab = builder().start().unwrap();
    let [asker, member] = join(&lab, ["node0001", "node0020"]);
    let to = Address::from(asker.group.mlid()).with_gid(asker.group.mgid());
    let pending = asker.agent.send(to, Mad::new(Method::GET).single()).unwrap();
    member.agent.recv().unwrap().reply(madlab::Status::OK, b"here").unwrap();
    assert_eq!(pending.wait().unwrap().sender().lid(), lab.lid("node0020").unwrap());
}

#[test]
fn the_tree_survives_the_loss_and_the_restart_of_any_switch() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let members = join(&lab, ["node0005", "node0020"]);
        for spine in ["spine001", "spine002", "spine003", "spine004"] {
            lab.link_down(spine).and_then(|()| lab.settle()).unwrap();
            assert_eq!(copies(&members), [0, 1], "{flavor} without {spine}");
            lab.link_up(spine).and_then(|()| lab.settle()).unwrap();
            lab.reboot(spine).and_then(|()| lab.settle()).unwrap();
            assert_eq!(copies(&members), [0, 1], "{flavor} after {spine} has restarted");
        }
    }
}

#[test]
fn a_group_outlasts_the_managers_own_switch() {
    let lab = builder().start().unwrap();
    let members = join(&lab, ["node0005", "node0020"]);
    lab.link_down("leaf001").and_then(|()| lab.settle()).unwrap();
    assert_eq!(copies(&members), [0, 1]);
    assert!(members[1].sa.delete(&members[1].membership).is_ok());
    assert_eq!(copies(&members), [0, 0]);
}

#[test]
fn a_table_that_could_not_be_written_is_written_later() {
    let lab = builder().start().unwrap();
    lab.add_fault(Fault::new(Effect::Drop).at("leaf005").attribute(0x1b)).unwrap();
    let members = join(&lab, ["node0001", "node0020"]);
    assert_eq!(copies(&members), [0, 0]);
    lab.clear_faults().and_then(|()| lab.settle()).unwrap();
    assert_eq!(copies(&members), [0, 1]);
}

#[test]
fn a_fault_has_a_try_at_each_copy_that_passes_it() {
    let lab = builder().start().unwrap();
    let members = join(&lab, ["node0001", "node0002", "node0020", "node0021"]);
    lab.add_fault(Fault::new(Effect::Drop).at("node002*")).unwrap();
    assert_eq!(copies(&members), [0, 1, 0, 0]);
}

#[test]
fn a_path_to_a_group_has_its_lid() {
    let lab = builder().start().unwrap();
    let [Member { sa, group, .. }] = join(&lab, ["node0001"]);
    let path = sa.get(&Query::<PathRecord>::all().having(|it| it.set_dgid(group.mgid()))).unwrap();
    assert_eq!((path.dlid(), path.mtu()), (Lid(0xc000), group.mtu()));
}
