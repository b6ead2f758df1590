//! Joins, services and subscriptions, under the built-in administrator and then under OpenSM's.

use std::time::Duration;

use madlab::attr::TrapNumber;
use madlab::attr::ib::{InformInfo, McMemberRecord, SaNotice, ServiceRecord};
use madlab::{Attribute, Class, Lab, Mad, Method, Query, SaClient};

use crate::administration::start_opensm;

const BROADCAST: &str = "MGID=ff12:401b:ffff::ffff:ffff";
const NEW: &str = "Q_Key=7 P_Key=0xffff SL=0 FlowLabel=0 TClass=0 PacketLifeTime=18";
const PATIENCE: Duration = Duration::from_secs(20);

fn query<R: Attribute>(conditions: &str) -> Query<R> {
    let mut pairs = conditions.split_whitespace().filter_map(|condition| condition.split_once('='));
    pairs.try_fold(Query::all(), |query, (name, value)| query.with(name, value)).unwrap()
}

/// Each request from node0001, with the status or the record that answers it.
fn requests(lab: &Lab) -> Vec<String> {
    let port = lab.open("node0001").unwrap();
    let (sa, mut log) = (SaClient::new(&port).unwrap(), Vec::new());
    let [own, other] =
        ["node0001", "node0004"].map(|node| lab.open(node).unwrap().status().unwrap().gid);
    let joins = [
        format!("{BROADCAST} JoinState=1"),
        format!("{BROADCAST} JoinState=2"),
        format!("{BROADCAST} JoinState=1 Q_Key=1"),
        format!("{BROADCAST} JoinState=1 MTU=4096B"),
        format!("{BROADCAST} JoinState=1 Rate=40Gb RateSelector=Less"),
        format!("{BROADCAST} JoinState=1 PortGID=fe80::1"),
        format!(
            "{BROADCAST} JoinState=1 PortGID=fec0::{}",
            own.to_string().trim_start_matches("fe80::")
        ),
        format!("{BROADCAST} JoinState=0"),
        BROADCAST.into(),
        "MGID=ff12::1 JoinState=1".into(),
        format!("MGID=ff12::1 JoinState=2 {NEW}"),
        format!("MGID=ff12::2 JoinState=1 {NEW} MTU=1024B Rate=40Gb"),
        format!(
            "MGID=ff12::3 JoinState=8 {NEW} MTU=4096B MTUSelector=Less Rate=10Gb RateSelector=Greater"
        ),
        format!("MGID=ff12::4 JoinState=1 {NEW} MTU=256B Rate=200Gb"),
        format!("MGID=ff12::5 JoinState=1 {NEW} MTU=256B P_Key=0x8005"),
        format!("MGID=ff12::6 JoinState=1 {NEW} MTU=256B PortGID={other}"),
        format!("MGID=ff22::7 JoinState=1 {NEW}"),
        format!("MGID=ff12:401b:ffff::8 JoinState=1 {NEW}"),
    ];
    let of = |join: &str| query::<McMemberRecord>(&format!("PortGID={own} Scope=2 {join}"));
    for join in &joins {
        // Each administrator chooses MLIDs, and OpenSM has ProxyJoin in another bit.
        let comparable =
            |mut it: McMemberRecord| *it.set_mlid(madlab::Lid(0)).set_proxy_join(false);
        log.push(format!("join {join}: {:?}", sa.set(&of(join)).map(comparable)));
    }
    let mut groups = sa.table(&Query::<McMemberRecord>::all()).unwrap();
    groups.sort_by_key(|group| group.mgid().0);
    log.extend(
        groups.iter().map(|it| format!("{} {} {} {}", it.mgid(), it.qkey(), it.mtu(), it.rate())),
    );
    // The full membership of the broadcast group goes last, as OpenSM ends all others with it.
    for join in joins[1..].iter().chain(&joins[..1]) {
        log.push(format!("leave {join}: {:?}", sa.delete(&of(join)).map(|it| it.join_state())));
    }

    let service = format!("ServiceID=1 ServiceGID={own} ServiceP_Key=0xffff");
    for more in [
        "",
        "ServiceName=disk ServiceKey=7 ServiceData16.3=9",
        "ServiceP_Key=0x8005",
        "ServiceGID=fe80::1",
    ] {
        log.push(format!(
            "register {more}: {:?}",
            sa.set(&query::<ServiceRecord>(&format!("{service} {more}")))
        ));
    }
    for filter in ["", "ServiceKey=7", "ServiceKey=8", "ServiceData16.3=9", "ServiceName=tape"] {
        log.push(format!("find {filter}: {:?}", sa.table(&query::<ServiceRecord>(filter))));
    }
    log.extend(
        (0..2).map(|_| format!("remove: {:?}", sa.delete(&query::<ServiceRecord>(&service)))),
    );

    for (number, subscribe) in [(65, false), (256, true), (65, true), (65, false)] {
        let info = *InformInfo::every_trap().set_trap_number(number).set_subscribe(subscribe);
        log.push(format!("inform of {number}, {subscribe}: {:?}", sa.set(&info.into())));
    }
    log
}

/// Checks that a MAD to a new group reaches its other member, and gives the Report of the group.
fn multicast_and_report(lab: &Lab) -> (u16, u8, Option<madlab::Gid>) {
    let ports = ["node0001", "node0006"].map(|node| lab.open(node).unwrap());
    let reports = ports[0].register(Class::subnet_admin().serving([Method::REPORT])).unwrap();
    let subscription = *InformInfo::every_trap().set_trap_number(TrapNumber::GROUP_CREATED.0);
    SaClient::new(&ports[0]).unwrap().set(&subscription.into()).unwrap();
    let [group, _] = ports.each_ref().map(|port| {
        let gid = port.status().unwrap().gid;
        let join =
            query::<McMemberRecord>(&format!("MGID=ff12::9 PortGID={gid} JoinState=1 {NEW}"));
        SaClient::new(port).unwrap().set(&join).unwrap()
    });
    let [sender, receiver] = ports
        .map(|port| port.register(Class::vendor(0x30, 0x1405).serving([Method::SEND])).unwrap());
    // OpenSM writes the tree after it has answered the join.
    let arrives = |_| {
        sender.send(group.mlid(), Mad::new(Method::SEND).single()).unwrap().finish().unwrap();
        receiver.recv_timeout(PATIENCE / 100).unwrap().is_some()
    };
    assert!((0..100).any(arrives));
    let report = reports.recv_timeout(PATIENCE).unwrap().unwrap();
    let notice: SaNotice = report.attribute().unwrap();
    report.answer(&notice).unwrap();
    (notice.notice().trap_number(), notice.notice().kind(), notice.subject())
}

#[test]
#[ignore = "needs opensm"]
fn both_administrators_answer_sets_and_deletes_alike() {
    let lab = Lab::builder().generate("fat-tree:4,2").unwrap().start().unwrap();
    let (ours, our_report) = (requests(&lab), multicast_and_report(&lab));
    let _running = start_opensm(&lab);
    let opensms = requests(&lab);
    let differences: Vec<_> =
        ours.iter().zip(&opensms).filter(|(one, other)| one != other).collect();
    assert!(differences.is_empty() && ours.len() == opensms.len(), "{differences:#?}");
    assert_eq!(our_report, multicast_and_report(&lab));
}
