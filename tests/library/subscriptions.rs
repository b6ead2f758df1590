//! Subscriptions to the built-in administrator's events, and its Reports.

use madlab::attr::ib::{self, InformInfo, McMemberRecord, SaNotice};
use madlab::attr::opa;
use madlab::{Attribute, Gid, PKey, Query, SaClient};

use crate::*;

/// Subscribes node0001, and gives the agent that takes its Reports.
fn subscribe<I: Attribute>(lab: &Lab, info: I) -> (SaClient, Agent) {
    let port = lab.open("node0001").unwrap();
    let version = if I::SCHEMA.flavor == Flavor::Opa { 0x80 } else { 2 };
    let agent = port.register(Class::subnet_admin().version(version).serving([Method::REPORT]));
    let sa = SaClient::new(&port).unwrap();
    sa.set(&Query::from(info)).unwrap();
    (sa, agent.unwrap())
}

/// Acknowledges the Reports that come in 10 s.
fn reports<N: Attribute>(agent: &Agent) -> Vec<N> {
    let next = || {
        let report = agent.recv_timeout(ms(10_000)).unwrap()?;
        let notice = report.attribute().unwrap();
        report.answer(&notice).unwrap();
        Some(notice)
    };
    std::iter::from_fn(next).collect()
}

fn events(agent: &Agent) -> Vec<(u16, Option<Gid>)> {
    reports::<SaNotice>(agent).iter().map(|it| (it.notice().trap_number(), it.subject())).collect()
}

fn gid(lab: &Lab, node: &str) -> Gid {
    lab.open(node).unwrap().status().unwrap().gid
}

#[test]
fn a_pulled_cable_is_reported_as_the_switchs_trap_and_the_ports_absence() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let ((_sa, agent), host) =
            (subscribe(&lab, InformInfo::every_trap()), gid(&lab, "node0020"));
        lab.link_down("node0020").unwrap();
        assert_eq!(events(&agent), [(128, None), (65, Some(host))]);
        lab.link_up("node0020").unwrap();
        assert_eq!(events(&agent), [(128, None), (64, Some(host))]);
    }
}

#[test]
fn a_trap_of_the_managers_own_switch_is_reported_too() {
    let lab = builder().start().unwrap();
    let (_sa, agent) = subscribe(&lab, *InformInfo::every_trap().set_trap_number(128));
    lab.link_down("node0002").unwrap();
    let issuers: Vec<_> = reports::<SaNotice>(&agent).iter().map(SaNotice::issuer_gid).collect();
    assert_eq!(issuers, [gid(&lab, "leaf001")]);
}

#[test]
fn a_subscriber_in_omni_paths_layout_gets_reports_in_it() {
    let lab = builder().flavor(Flavor::Opa).start().unwrap();
    let (_sa, agent) = subscribe(&lab, *opa::InformInfo::every_trap().set_trap_number(65));
    let host = gid(&lab, "node0020");
    lab.link_down("node0020").unwrap();
    let subjects: Vec<_> = reports(&agent).iter().map(opa::SaNotice::subject).collect();
    assert_eq!(subjects, [Some(host)]);
}

#[test]
fn a_group_is_reported_when_it_comes_and_goes() {
    let lab = builder().start().unwrap();
    let ((sa, agent), own) = (subscribe(&lab, InformInfo::every_trap()), gid(&lab, "node0001"));
    let mgid = "ff12::5".parse().unwrap();
    let membership = Query::<McMemberRecord>::all().having(|it| {
        it.set_mgid(mgid).set_port_gid(own).set_join_state(McMemberRecord::FULL_MEMBER);
        it.set_qkey(1).set_pkey(PKey::DEFAULT).set_sl(0).set_flow_label(0).set_traffic_class(0)
    });
    sa.set(&membership).and_then(|_| sa.delete(&membership)).unwrap();
    assert_eq!(events(&agent), [(66, Some(mgid)), (67, Some(mgid))]);
}

#[test]
fn a_report_is_repeated_three_times_unless_it_is_answered() {
    let lab = builder().start().unwrap();
    let (_sa, agent) = subscribe(&lab, *InformInfo::every_trap().set_trap_number(65));
    lab.link_down("node0020").unwrap();
    assert_eq!(std::iter::from_fn(|| agent.recv_timeout(ms(10_000)).unwrap()).count(), 4);
}

#[test]
fn a_subscription_that_has_been_ended_brings_nothing() {
    let lab = builder().start().unwrap();
    let (sa, agent) = subscribe(&lab, InformInfo::every_trap());
    let record = sa.get(&Query::<ib::InformInfoRecord>::all()).unwrap();
    assert_eq!(record.subscriber_gid(), gid(&lab, "node0001"));
    sa.set(&Query::from(*InformInfo::every_trap().set_subscribe(false))).unwrap();
    lab.link_down("node0020").unwrap();
    assert_eq!(events(&agent), []);
}

#[test]
fn reports_take_no_more_than_a_quarter_of_the_pool() {
    let mut limits = madlab::Limits::default();
    limits.small_buffers = 64;
    let lab = builder().generate("fat-tree:36,2").unwrap().limits(limits).start().unwrap();
    let (_sa, agent) = subscribe(&lab, *InformInfo::every_trap().set_trap_number(65));
    // The leaf and its 18 hosts go at once.
    lab.link_down("leaf002").unwrap();
    assert_eq!(events(&agent).len(), 16);
}
