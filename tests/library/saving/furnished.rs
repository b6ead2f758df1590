//! A small lab that has every kind of state, and the fixtures that are made of it.
//!
//! Once a release has gone out with a fixture, that file never changes, and neither does what
//! [`assert_furnished`] expects of it.

use madlab::attr::ib::{self, InformInfo, InformInfoRecord, McMemberRecord, ServiceRecord};
use madlab::attr::{PortState, opa};
use madlab::traffic::{Flows, Pattern};
use madlab::{
    Address, Counter, Effect, Error, Fault, Guid, Mad, MgmtClass, NodeNameMap, PKey, Profile,
    Query, Record, SaClient, SavedLab, StoredAnswer,
};

use crate::*;

const TOPOLOGY: &str = r#"
Switch 6 "left"
[1] "alpha mlx5_0"[1]
[2] "alpha mlx5_1"[1]
[3] "right"[3]
[4] "right"[4]

Switch 6 "right"
[1] "beta"[1]
[2] "gamma"[1]
[3] "left"[3]
[4] "left"[4]

Hca 1 "alpha mlx5_0"
[1] "left"[1]

Hca 1 "alpha mlx5_1"
[1] "left"[2]

caguid=0x0002c90300000b00
Hca 1 "beta"
[1] "right"[1]

Hca 1 "gamma"
[1] "right"[2]
"#;
const M_KEY: u64 = 0x5ec7e7;
const TICKS_IN_A_SECOND: u32 = 250_000_000;

fn agent(lab: &Lab, class: MgmtClass) -> Agent {
    lab.open("beta").unwrap().register(Class::new(class).retries(0)).unwrap()
}

fn sa(lab: &Lab, node: &str) -> SaClient {
    SaClient::new(&lab.open(node).unwrap()).unwrap()
}

pub fn furnished(flavor: Flavor) -> Lab {
    let profile = Profile::from_toml("gids = 4\nboard_id = 'BOARD-7'").unwrap();
    let builder = builder().topology_text(TOPOLOGY).unwrap().rate("4xEDR".parse().unwrap());
    let lab = builder.flavor(flavor).profile("gamma", profile).seed(7).start().unwrap();
    change_hardware(&lab);
    lab.settle().unwrap();
    fill_registry(&lab);
    match flavor {
        Flavor::Opa => set_omni_path_attributes(&lab),
        _ => set_infiniband_attributes(&lab),
    }
    lab.set_counter("left:3", Counter::PortRcvErrors, 12).unwrap();
    lab.grow_counter("right:3", Counter::PortXmitWait, 10.0).unwrap();
    lab.add_answer(StoredAnswer::new("right", MgmtClass(0x09), 0x17, b"stored")).unwrap();
    let fault = Fault::new(Effect::Delay(ms(5))).at("gamma").class(MgmtClass(0x0f));
    lab.add_fault(fault.probability(0.5).count(3)).unwrap();
    lab.link_damage("right:5", 1e-10).unwrap();
    let rate = "8Gb/s".parse().unwrap();
    lab.add_traffic(Flows::between("beta", "gamma", rate).sl(1)).unwrap();
    lab.add_traffic(Flows::pattern(Pattern::Ring, "*", rate)).unwrap();
    lab.advance(ms(60_000));
    lab
}

fn change_hardware(lab: &Lab) {
    lab.reboot("gamma").unwrap();
    lab.link_down("left:4").unwrap();
    lab.link_add("left:6", "right:6").unwrap();
    lab.link_flap("left:6", ms(2_000_000), ms(1_000_000)).unwrap();
    lab.link_add("left:5", "right:5").unwrap();
    lab.link_degrade("left:3", Some("1xEDR".parse().unwrap())).unwrap();
    lab.set_cable("left:1", ["VendorSN=XYZ12345"]).unwrap();
    lab.set_description("alpha mlx5_1", "spare").unwrap();
    lab.set_node_names(&NodeNameMap::from_text("0x0002c90300000b00 \"login\"").unwrap()).unwrap();
}

fn fill_registry(lab: &Lab) {
    let pkey = if lab.flavor() == Flavor::Opa { PKey(0x8001) } else { PKey::DEFAULT };
    for node in ["alpha mlx5_0", "beta"] {
        let gid = lab.open(node).unwrap().status().unwrap().gid;
        let join = Query::<McMemberRecord>::all().having(|it| {
            it.set_mgid(McMemberRecord::broadcast_mgid(pkey)).set_port_gid(gid).set_join_state(1)
        });
        sa(lab, node).set(&join).unwrap();
    }
    let gid = lab.open("beta").unwrap().status().unwrap().gid;
    let service = Query::<ServiceRecord>::all().having(|it| it.set_id(5).set_gid(gid));
    sa(lab, "beta").set(&service.having(|it| it.set_lease(1000))).unwrap();
    sa(lab, "beta").set(&Query::from(*InformInfo::every_trap().set_trap_number(65))).unwrap();
}

fn set_infiniband_attributes(lab: &Lab) {
    let (sma, [left, gamma]) =
        (agent(lab, MgmtClass::SUBNET), ["left", "gamma"].map(|it| lab.lid(it).unwrap()));
    let mut pkeys = [PKey(0); 32];
    (pkeys[0], pkeys[1]) = (PKey::DEFAULT, PKey(0x8005));
    sma.set(gamma, 0, ib::PKeyTable::default().set_keys(pkeys)).unwrap();
    sma.set(gamma, 0, ib::GuidInfo::default().set_guids([Guid(0x77); 8])).unwrap();
    sma.set(left, 1 << 8 | 2, &ib::SlToVlMappingTable::from_bytes(&[0x01, 0x10])).unwrap();
    let mut info: ib::PortInfo = sma.get(gamma, 0).unwrap();
    sma.set(gamma, 0, info.set_m_key(M_KEY).set_m_key_protect_bits(2)).unwrap();
    let key = *ib::CongestionKeyInfo::default().set_cc_key(9).set_protect_bit(true);
    agent(lab, MgmtClass::CONGESTION).set(gamma, 0, &key).unwrap();

    let pma = agent(lab, MgmtClass::PERFORMANCE);
    pma.get::<ib::PortCounters>(Address::from(left).with_sl(3), 0).unwrap();
    let clear = *ib::PortCounters::default().set_port_select(1).set_counter_select(u16::MAX);
    pma.set(left, 0, &clear).unwrap();
    let mut sample = *ib::PortSamplesControl::default().set_tag(42);
    pma.set(gamma, 0, sample.set_sample_interval(TICKS_IN_A_SECOND)).unwrap();

    // This port's trap about a wrong key goes to nobody, and so stays open.
    let spare = lab.lid("spare").unwrap();
    let mut info: ib::PortInfo = sma.get(spare, 0).unwrap();
    sma.set(spare, 0, info.set_m_key(M_KEY).set_sm_lid(gamma)).unwrap();
    sma.set(spare, 0, &info).unwrap_err();
}

fn set_omni_path_attributes(lab: &Lab) {
    let (sma, gamma) = (agent(lab, MgmtClass::SUBNET), lab.lid("gamma").unwrap());
    sma.set(gamma, 0, opa::SlToScMappingTable::default().set_channels([3; 32])).unwrap();
}

/// Checks a lab that was restored from [`furnished`], by what its users can see.
fn assert_furnished(saved: &SavedLab) {
    let lab = builder().restore(saved).start().unwrap();
    assert!((60..70).contains(&lab.now().unwrap().as_secs()));
    assert_hardware(&lab);
    assert_registry(&lab);
    match lab.flavor() {
        Flavor::Opa => assert_omni_path_attributes(&lab),
        _ => assert_infiniband_attributes(&lab),
    }
    assert_traffic(&lab);
    let reading = |port, counter| lab.counters(port).unwrap()[0].get(counter);
    assert_eq!(reading("left:3", Counter::PortRcvErrors), 12);
    let before = reading("right:3", Counter::PortXmitWait);
    lab.advance(ms(1000));
    assert!(before >= 600 && reading("right:3", Counter::PortXmitWait) == before + 10);
    let (agent, right) = (agent(&lab, MgmtClass(0x09)), lab.lid("right").unwrap());
    let response = agent.send(right, Mad::new(Method::GET).attribute(0x17)).unwrap().wait();
    assert!(response.unwrap().data().starts_with(b"stored"));
    let fault = Fault::new(Effect::Delay(ms(5))).at("gamma").class(MgmtClass(0x0f));
    assert_eq!(lab.faults().unwrap()[0].fault, fault.probability(0.5).count(3));
    assert_bad_cables(&lab);
}

fn assert_bad_cables(lab: &Lab) {
    let is_opa = lab.flavor() == Flavor::Opa;
    let counter =
        if is_opa { Counter::LocalLinkIntegrityErrors } else { Counter::SymbolErrorCounter };
    let reading = |port, counter| lab.counters(port).unwrap()[0].get(counter);
    let before = reading("left:5", counter);
    lab.advance(ms(2_000_000));
    assert!(before >= 600 && reading("left:5", counter) == before + 20_000, "{before}");
    assert_eq!(reading("left:6", Counter::LinkDownedCounter), 2);
}

fn assert_hardware(lab: &Lab) {
    let nodes = ["left", "alpha mlx5_0", "spare", "right", "login", "gamma"];
    assert_eq!(nodes.map(|node| lab.lid(node).unwrap().0), [1, 2, 3, 4, 5, 6]);
    assert_eq!(lab.host("alpha").unwrap().adapters.len(), 2);
    assert_eq!(lab.open("gamma").unwrap().status().unwrap().state, PortState::ACTIVE);
    let trunk = |to| {
        let hop = lab.route("spare", to).unwrap().hops.swap_remove(1);
        format!("{} {}", hop.from, hop.rate)
    };
    assert_eq!(["beta", "gamma"].map(trunk), ["left:3 1xEDR", "left:5 4xEDR"]);
    assert_eq!(lab.cables("left:1").unwrap()[0].page().vendor_sn().text(), "XYZ12345");
    assert_eq!(lab.counters("left:4").unwrap()[0].get(Counter::LinkDownedCounter), 1);
}

fn assert_traffic(lab: &Lab) {
    let flow = lab.traffic().next().unwrap().unwrap();
    assert_eq!((&*flow.from.name, &*flow.to.name, flow.sl), ("login:1", "gamma:1", 1));
    let unit = if lab.flavor() == Flavor::Opa { 8e-9 } else { 4e-9 };
    let gigabytes = || lab.counters("gamma").unwrap()[0].get(Counter::PortRcvData) as f64 * unit;
    let before = gigabytes();
    lab.advance(ms(1000));
    assert!(before >= 120.0 && (gigabytes() - before - 2.0).abs() < 0.001, "{before}");
}

fn assert_registry(lab: &Lab) {
    let sa = sa(lab, "beta").with_sm_key(1);
    let members = sa.table(&Query::<McMemberRecord>::all()).unwrap();
    assert_eq!(members.len(), 2);
    let service = sa.get(&Query::<ServiceRecord>::all()).unwrap();
    assert!(service.id() == 5 && (930..=940).contains(&service.lease()), "{service:?}");
    assert_eq!(sa.get(&Query::<InformInfoRecord>::all()).unwrap().info().trap_number(), 65);
    let [sender, receiver] = ["beta", "alpha mlx5_0"]
        .map(|node| lab.open(node).unwrap().register(vendor().serving([Method::SEND])).unwrap());
    let _sent = sender.send(members[0].mlid(), Mad::new(Method::SEND).single()).unwrap();
    assert!(receiver.try_recv().unwrap().is_some(), "the switches have the group's tree");
}

fn assert_infiniband_attributes(lab: &Lab) {
    let (sma, [left, gamma]) =
        (agent(lab, MgmtClass::SUBNET), ["left", "gamma"].map(|it| lab.lid(it).unwrap()));
    assert_eq!(lab.open("gamma").unwrap().status().unwrap().pkeys, [PKey::DEFAULT, PKey(0x8005)]);
    assert_eq!(sma.get::<ib::SlToVlMappingTable>(left, 1 << 8 | 2).unwrap().as_bytes()[1], 0x10);
    assert!(matches!(sma.get::<ib::GuidInfo>(gamma, 0), Err(Error::TimedOut { .. })));
    let guids = sma.send(gamma, Mad::get::<ib::GuidInfo>().m_key(M_KEY)).unwrap().wait().unwrap();
    // The profile leaves it four GUIDs.
    assert_eq!(ib::GuidInfo::from_bytes(guids.data()).guids()[3..5], [Guid(0x77), Guid(0)]);
    assert_says(agent(lab, MgmtClass::CONGESTION).get::<ib::CongestionInfo>(gamma, 0), "CC_Key");
    let sample = agent(lab, MgmtClass::PERFORMANCE).get::<ib::PortSamplesResult>(gamma, 0);
    assert_eq!(sample.unwrap().tag(), 42);
    let traps = Class::new(MgmtClass::SUBNET).serving([Method::TRAP]);
    let traps = lab.open("gamma").unwrap().register(traps).unwrap();
    let trap = traps.recv_timeout(ms(20_000)).unwrap().expect("the open trap is sent again");
    assert_eq!(trap.attribute::<ib::Notice>().unwrap().trap_number(), 256);
}

fn assert_omni_path_attributes(lab: &Lab) {
    let map = agent(lab, MgmtClass::SUBNET).get(lab.lid("gamma").unwrap(), 0);
    assert_eq!(map.map(|map: opa::SlToScMappingTable| map.channels()), Ok([3; 32]));
}

fn fixture(flavor: Flavor) -> String {
    let name = if flavor == Flavor::Opa { "omni-path" } else { "infiniband" };
    format!("{}/tests/library/inputs/{name}-format-1.saved", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_fixtures_of_format_1_open_with_all_that_they_held() {
    for flavor in FLAVORS {
        if super::is_to_be_written(fixture(flavor)) {
            furnished(flavor).save().unwrap().write(fixture(flavor)).unwrap();
        }
        let saved = SavedLab::read(fixture(flavor)).unwrap();
        assert_eq!(saved.flavor(), flavor);
        assert_furnished(&saved);
    }
}

#[test]
fn a_lab_that_is_saved_today_comes_back_with_all_that_it_held() {
    for flavor in FLAVORS {
        let saved = furnished(flavor).save().unwrap();
        let read = SavedLab::from_bytes(&saved.to_bytes().unwrap()).unwrap();
        assert_eq!(read, saved);
        assert_furnished(&read);
    }
}
