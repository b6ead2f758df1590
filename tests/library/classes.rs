//! The optional counters, congestion control and NVIDIA's class, through a whole lab.

use madlab::attr::ib;
use madlab::{Counter, DropReason, Error, Mad, MgmtClass, Status};

use crate::*;

/// A lab, an agent on node0001, and the LID of node0002.
fn client(class: MgmtClass) -> (Lab, Agent, Lid) {
    let lab = builder().generate("star:2").unwrap().start().unwrap();
    let agent = lab.open("node0001").unwrap().register(Class::new(class).retries(0)).unwrap();
    let to = lab.lid("node0002").unwrap();
    (lab, agent, to)
}

#[test]
fn an_agent_gets_the_requests_of_a_class_that_the_firmware_has_too() {
    for class in [MgmtClass::NVIDIA, MgmtClass::CONGESTION] {
        let pair = Pair::new(Class::new(class));
        let pending = pair.client.send(pair.to, Mad::new(Method::GET).attribute(0x17)).unwrap();
        pair.server.recv().unwrap().reply(Status::OK, b"mine").unwrap();
        assert!(pending.wait().unwrap().data().starts_with(b"mine"));
    }
}

#[test]
fn the_firmware_answers_the_methods_that_no_agent_serves() {
    let (lab, agent, to) = client(MgmtClass::NVIDIA);
    let class = Class::new(MgmtClass::NVIDIA).serving([Method::SET]);
    let _server = lab.open("node0002").unwrap().register(class).unwrap();
    assert_eq!(agent.get::<ib::GeneralInfo>(to, 0).unwrap().device_id(), 0x1017);
}

#[test]
fn the_firmware_answers_again_once_the_agent_has_gone() {
    let Pair { client, server, to, lab: _lab } = Pair::new(Class::new(MgmtClass::CONGESTION));
    drop(server);
    assert_eq!(client.get::<ib::ClassPortInfo>(to, 0).unwrap().class_version(), 2);
}

#[test]
fn a_hand_over_goes_before_an_agent_of_the_same_class() {
    let pair = Pair::new(Class::new(MgmtClass::NVIDIA));
    let handler = pair.lab.hand_over::<ib::GeneralInfo>("node0002").unwrap();
    let _pending = pair.client.send(pair.to, Mad::get::<ib::GeneralInfo>()).unwrap();
    assert_eq!((handler.try_recv().unwrap().is_some(), pair.unread()), (true, 0));
}

#[test]
fn omni_path_has_neither_class() {
    let lab = builder().flavor(Flavor::Opa).start().unwrap();
    for class in [MgmtClass::NVIDIA, MgmtClass::CONGESTION] {
        let agent = lab.open_default().unwrap().register(Class::new(class)).unwrap();
        let info = agent.get::<ib::ClassPortInfo>(lab.lid("node0002").unwrap(), 0);
        assert_eq!(info, Err(Error::Status(Status::UNSUPPORTED)));
    }
}

#[test]
fn a_timeout_that_a_cc_key_caused_says_so() {
    let (lab, agent, to) = client(MgmtClass::CONGESTION);
    agent.set(to, 0, ib::CongestionKeyInfo::default().set_cc_key(7).set_protect_bit(true)).unwrap();
    assert_says(agent.get::<ib::CongestionInfo>(to, 0), "because its CC_Key");
    assert_eq!(lab.stats().unwrap().traffic.drops.of(DropReason::BadCcKey), 1);
}

#[test]
fn a_congestion_setting_outlives_its_link_but_not_its_node() {
    let (lab, agent, to) = client(MgmtClass::CONGESTION);
    let limit = || {
        lab.settle().unwrap();
        agent.get::<ib::CongestionControlTable>(lab.lid("node0002").unwrap(), 0).unwrap().limit()
    };
    agent.set(to, 0, ib::CongestionControlTable::default().set_limit(63)).unwrap();
    lab.link_down("node0002").unwrap();
    lab.link_up("node0002").unwrap();
    assert_eq!(limit(), 63);
    lab.reboot("node0002").unwrap();
    assert_eq!(limit(), 0);
}

#[test]
fn the_lanes_and_the_levels_add_up_to_a_ports_total() {
    let (lab, agent, to) = client(MgmtClass::PERFORMANCE);
    let total = || lab.counters("node0002").unwrap()[0].get(Counter::PortRcvData);
    let by_sl = agent.get::<ib::PortRcvDataSl>(to, 0).unwrap().data();
    assert_eq!(u64::from(by_sl.iter().sum::<u32>()), total());
    let by_vl = agent.get::<ib::PortVlOpData>(to, 0).unwrap().data();
    assert_eq!((by_vl[0], u64::from(by_vl[0] + by_vl[15])), (2 * 72, total()));
}

#[test]
fn a_mad_counts_on_its_level_and_on_the_lane_that_this_maps_to() {
    let (_lab, agent, to) = client(MgmtClass::PERFORMANCE);
    let on_sl_9 = madlab::Address::from(to).with_sl(9);
    let packets = agent.get::<ib::PortVlOpPackets>(on_sl_9, 0).unwrap().packets();
    let received = agent.get::<ib::PortRcvDataSl>(to, 0).unwrap().data();
    let sent = agent.get::<ib::PortXmitDataSl>(to, 0).unwrap().data();
    assert_eq!((&packets[..3], received[9], sent[9]), (&[0, 1, 0][..], 72, 72));
}

#[test]
fn a_sample_counts_only_the_packets_of_its_interval() {
    const TICKS_IN_A_SECOND: u32 = 250_000_000;
    let (lab, agent, to) = client(MgmtClass::PERFORMANCE);
    let mut control = ib::PortSamplesControl::default();
    control.set_sample_start(TICKS_IN_A_SECOND).set_sample_interval(TICKS_IN_A_SECOND);
    agent
        .set(to, 1, madlab::Record::assign(&mut control, "CounterSelect=PortRcvPkts").unwrap())
        .unwrap();
    let results = [(); 4].map(|()| {
        lab.advance(ms(600));
        let result: ib::PortSamplesResult = agent.get(to, 0).unwrap();
        (result.sample_status(), result.counters()[0])
    });
    let (started, running) = (ib::SampleStatus::STARTED, ib::SampleStatus::RUNNING);
    assert_eq!(results, [(started, 0), (running, 1), (running, 2), (ib::SampleStatus::DONE, 2)]);
}
