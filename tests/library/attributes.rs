//! What the firmware stores, refuses and counts.

use madlab::attr::{Mtu, PortState, ib, opa};
use madlab::{
    Attribute, Counter, DrPath, Error, Mad, MadSize, Profile, Record, Status, SubnetManager,
};

use crate::*;

const INVALID: Error = Error::Status(Status::INVALID_VALUE);

fn unmanaged(builder: Builder) -> (Agent, DrPath) {
    let lab = builder.subnet_manager(SubnetManager::None).start().unwrap();
    (
        lab.open("node0001").unwrap().register(Class::subnet().retries(0)).unwrap(),
        "0,1".parse().unwrap(),
    )
}

#[test]
fn a_port_goes_from_init_to_active_only_by_armed() {
    let (agent, switch) = unmanaged(builder());
    let info: ib::PortInfo = agent.get(switch, 2).unwrap();
    let ask = |state| agent.set(switch, 2, info.clone().set_state(state)).map(|info| info.state());
    let steps =
        [PortState::ACTIVE, PortState::ARMED, PortState::ACTIVE, PortState::ARMED, PortState::DOWN]
            .map(ask);
    assert_eq!(
        steps,
        [
            Err(INVALID),
            Ok(PortState::ARMED),
            Ok(PortState::ACTIVE),
            Err(INVALID),
            Ok(PortState::INIT)
        ]
    );
}

#[test]
fn a_refused_set_changes_nothing() {
    let (agent, _) =
        unmanaged(builder().profile("node0001", Profile::load("connectx-2k").unwrap()));
    let info: ib::PortInfo = agent.get(DrPath::LOCAL, 0).unwrap();
    let mut wanted = info;
    wanted.set_lid(Lid(9)).set_sm_lid(Lid(1)).set_neighbor_mtu(Mtu::B4096);
    assert_eq!(agent.set(DrPath::LOCAL, 0, &wanted), Err(INVALID));
    assert_eq!(agent.get(DrPath::LOCAL, 0), Ok(info));
}

#[test]
fn a_port_that_the_node_lacks_is_an_invalid_value() {
    let (agent, _) = unmanaged(builder());
    assert_eq!(agent.get::<ib::PortInfo>(DrPath::LOCAL, 3), Err(INVALID));
}

#[test]
fn a_host_does_not_support_switch_info() {
    let (agent, _) = unmanaged(builder());
    let info = agent.get::<ib::SwitchInfo>(DrPath::LOCAL, 0);
    assert_eq!(info, Err(Error::Status(Status::UNSUPPORTED)));
}

#[test]
fn an_m_key_lease_that_runs_out_lifts_the_protection() {
    let lab = builder().start().unwrap();
    let (agent, to) = (
        lab.open_default().unwrap().register(Class::subnet().retries(0)).unwrap(),
        lab.lid("node0002").unwrap(),
    );
    let mut info: ib::PortInfo = agent.get(to, 0).unwrap();
    agent
        .set(to, 0, info.set_m_key(7).set_m_key_protect_bits(2).set_m_key_lease_period(10))
        .unwrap();
    assert!(matches!(agent.get::<ib::PortInfo>(to, 0), Err(Error::TimedOut { .. })));
    lab.advance(ms(10_000));
    assert_eq!(
        agent.get::<ib::PortInfo>(to, 0).map(|info| (info.m_key(), info.m_key_violations())),
        Ok((7, 1))
    );
}

#[test]
fn an_omni_path_port_arms_only_once_configured_and_activates_only_after_its_neighbour() {
    let (agent, switch) = unmanaged(builder().flavor(Flavor::Opa));
    let ask = |to: DrPath, modifier: u32, state| {
        agent
            .set(to, modifier | 1, opa::PortStateInfo::default().set_state(state))
            .map(|info| info.state())
    };
    let start = opa::PortInfo::START_CONFIGURATION;
    assert_eq!(ask(switch, 0, PortState::ARMED), Err(INVALID));
    assert_eq!(ask(switch, start, PortState::ARMED), Ok(PortState::ARMED));
    assert_eq!(ask(switch, 0, PortState::ACTIVE), Err(INVALID));
    assert_eq!(ask(DrPath::LOCAL, start, PortState::ARMED), Ok(PortState::ARMED));
    assert_eq!(ask(switch, 0, PortState::ACTIVE), Ok(PortState::ACTIVE));
}

#[test]
fn one_jumbo_smp_carries_many_blocks() {
    let (agent, switch) = unmanaged(builder().flavor(Flavor::Opa));
    let (blocks, lft) = (pattern(29 * 64), |method| {
        Mad::new(method).schema(&opa::LinearForwardingTable::SCHEMA).modifier(opa::modifier(29, 3))
    });
    agent.send(switch, lft(Method::SET).data(&blocks)).unwrap().wait().unwrap();
    assert_eq!(agent.send(switch, lft(Method::GET)).unwrap().wait().unwrap().data(), blocks);
}

#[test]
fn an_aggregate_carries_many_attributes_and_marks_the_one_that_fails() {
    let (agent, switch) = unmanaged(builder().flavor(Flavor::Opa));
    let mut segments = Vec::new();
    opa::push_segment(&mut segments, 0, &opa::NodeDescription::default());
    opa::push_segment(&mut segments, opa::modifier(1, 99), &opa::PortInfo::default());
    let response = agent
        .send(switch, Mad::get::<opa::Aggregate>().modifier(2).data(&segments))
        .unwrap()
        .wait()
        .unwrap();
    let answers: Vec<_> = opa::segments(response.data()).collect();
    assert_eq!(opa::NodeDescription::from_bytes(answers[0].1).text().text(), "leaf001");
    assert_eq!(
        (response.status(), answers[0].0.error(), answers[1].0.error()),
        (Status::INVALID_VALUE, false, true)
    );
}

fn extended_counters(pair: &Pair) -> ib::PortCountersExtended {
    pair.client.get(pair.to, 0).unwrap()
}

/// A pair whose server has counted 1,000 symbol errors a second for 100 s.
fn with_symbol_errors() -> Pair {
    let pair = Pair::new(Class::performance());
    pair.lab.grow_counter("node0002", Counter::SymbolErrorCounter, 1000.0).unwrap();
    pair.lab.advance(ms(100_000));
    pair
}

#[test]
fn counters_follow_traffic() {
    let pair = Pair::new(Class::performance());
    let (before, after) = (extended_counters(&pair), extended_counters(&pair));
    assert_eq!(
        (after.rcv_packets() - before.rcv_packets(), after.rcv_data() - before.rcv_data()),
        (1, 72)
    );
}

#[test]
fn a_counter_grows_with_time() {
    assert_eq!(extended_counters(&with_symbol_errors()).symbol_errors(), 100_000);
}

#[test]
fn a_narrow_counter_stops_at_its_largest_value() {
    let pair = with_symbol_errors();
    let narrow: ib::PortCounters = pair.client.get(pair.to, 0).unwrap();
    assert_eq!(narrow.symbol_errors(), u16::MAX);
}

#[test]
fn a_set_clears_only_the_selected_counters() {
    let pair = with_symbol_errors();
    pair.lab.set_counter("node0002", Counter::QP1Dropped, 5).unwrap();
    let selected = *ib::PortCounters::default().set_counter_select(0x0801);
    let cleared = pair.client.set(pair.to, 0, &selected).unwrap();
    assert_eq!(
        (cleared.symbol_errors(), cleared.qp1_dropped(), cleared.rcv_packets() > 0),
        (0, 5, true)
    );
}

#[test]
fn a_counter_of_64_bits_does_not_wrap() {
    let pair = Pair::new(Class::performance());
    pair.lab.set_counter("node0002", Counter::PortRcvData, u64::MAX - 100).unwrap();
    assert_eq!([(); 2].map(|()| extended_counters(&pair).rcv_data()), [u64::MAX - 28, u64::MAX]);
}

/// A pair of jumbo hosts in an InfiniBand lab, where node0003 and node0004 have other profiles.
fn with_profiles() -> Pair {
    let mut block = [0; 256];
    (block[0x35], block[0x36], block[0x37], block[0x3b], block[0x3f]) = (15, 0x53, 0x42, 7, 5);
    let builder = builder()
        .profile("node000?", Profile::load("omni-path-hfi").unwrap())
        .profile("node0003", Profile::load("infinihost-iii").unwrap())
        .profile("node0004*", Profile::from_query_dev_cap(&block).unwrap());
    Pair::on(builder.start().unwrap(), vendor().rmpp(madlab::Rmpp::Off))
}

#[test]
fn a_profile_sets_what_a_node_reports() {
    let pair = with_profiles();
    let smp = pair.client.port().register(Class::subnet()).unwrap();
    let facts = |name| {
        let lid = pair.lab.lid(name).unwrap();
        let (node, port) =
            (smp.get::<ib::NodeInfo>(lid, 0).unwrap(), smp.get::<ib::PortInfo>(lid, 0).unwrap());
        let rate = pair.lab.node(name).unwrap().ports[0].rate.unwrap().to_string();
        (node.num_ports(), node.partition_cap(), port.vl_cap(), port.mtu_cap().bytes(), rate)
    };
    assert_eq!(
        [facts("node0003"), facts("node0004")],
        [(2, 64, 4, 2048, "4xDDR".into()), (2, 32, 3, 4096, "4xEDR".into())]
    );
}

#[test]
fn a_profile_sets_the_largest_mad_that_a_node_accepts() {
    let pair = with_profiles();
    assert_eq!(
        [pair.client.port().max_mad(), pair.lab.open("node0010").unwrap().max_mad()],
        [MadSize::Jumbo, MadSize::Small]
    );
    pair.client.request(pair.to, Method::SEND, &pattern(2000)).unwrap().finish().unwrap();
    assert_eq!(pair.server.recv().unwrap().data(), pattern(2000));
}

#[test]
fn a_profile_sets_what_a_mad_costs_on_the_pcie_bus() {
    let pair = with_profiles();
    pair.client.request(pair.to, Method::SEND, &pattern(2000)).unwrap().finish().unwrap();
    pair.server.recv().unwrap();
    let bus = pair
        .lab
        .port_traffic()
        .unwrap()
        .into_iter()
        .find(|port| port.port.starts_with("node0002"))
        .unwrap();
    assert_eq!(bus.modelled_pcie_bytes, 2040 + 8 * 24);
}

#[test]
fn a_profile_with_an_impossible_number_of_lanes_is_refused() {
    assert!(
        Profile::from_toml("data_vls = 3").unwrap_err().to_string().contains("1, 2, 4, 8 or 15")
    );
}

#[test]
fn a_profile_for_no_host_is_refused() {
    assert_says(builder().profile("nobody", Profile::default()).start(), "no host has such a name");
}

/// An agent of a new lab, and the LID of leaf002, whose port 3 has had 7 receive errors.
fn with_errors_at_port_3(flavor: Flavor, class: Class) -> (Agent, Lid) {
    let lab = builder().flavor(flavor).start().unwrap();
    lab.set_counter("leaf002:3", Counter::PortRcvErrors, 7).unwrap();
    (lab.open_default().unwrap().register(class).unwrap(), lab.lid("leaf002").unwrap())
}

#[test]
fn the_modifier_of_a_get_of_counters_selects_the_port() {
    let (agent, to) = with_errors_at_port_3(Flavor::Ib, Class::performance());
    let counters: ib::PortCountersExtended = agent.get(to, 3).unwrap();
    assert_eq!((counters.port_select(), counters.rcv_errors()), (3, 7));
}

#[test]
fn the_modifier_selects_the_port_of_omni_paths_counters_too() {
    let (agent, to) = with_errors_at_port_3(Flavor::Opa, Class::performance());
    let status: opa::PortStatus = agent.get(to, 3).unwrap();
    assert_eq!((status.port(), status.rcv_errors()), (3, 7));
}

#[test]
fn the_modifier_of_a_set_selects_the_port_whose_counters_are_cleared() {
    let (agent, to) = with_errors_at_port_3(Flavor::Ib, Class::performance());
    agent.set(to, 3, ib::PortCounters::default().set_counter_select(0xffff)).unwrap();
    let counters: ib::PortCounters = agent.get(to, 3).unwrap();
    assert_eq!((counters.port_select(), counters.rcv_errors()), (3, 0));
}

#[test]
fn a_modifier_that_disagrees_with_port_select_is_refused() {
    let (agent, to) = with_errors_at_port_3(Flavor::Ib, Class::performance());
    assert_says(agent.set(to, 3, ib::PortCounters::default().set_port_select(4)), "names port 3");
}

fn response_to<A: Attribute>(flavor: Flavor) -> madlab::Response {
    let (agent, to) = with_errors_at_port_3(flavor, Class::new(A::SCHEMA.class));
    agent.send(to, Mad::get::<A>()).unwrap().wait().unwrap()
}

#[test]
fn a_response_is_not_read_as_another_attribute() {
    let response = response_to::<ib::NodeInfo>(Flavor::Ib);
    assert_says(response.attribute::<ib::PortInfo>(), "has NodeInfo, not PortInfo");
}

#[test]
fn a_response_is_not_read_as_another_class_s_attribute_of_the_same_id() {
    let response = response_to::<ib::SwitchInfo>(Flavor::Ib);
    assert_says(response.attribute::<ib::PortCounters>(), "has SwitchInfo, not PortCounters");
}

#[test]
fn a_response_is_read_in_the_other_flavor_only_if_the_layout_is_the_same() {
    let info = response_to::<opa::NodeInfo>(Flavor::Opa).attribute::<ib::NodeInfo>();
    assert_says(info, "read it as attr::opa::NodeInfo");
    let description = response_to::<opa::NodeDescription>(Flavor::Opa);
    assert!(description.attribute::<ib::NodeDescription>().is_ok());
}

/// An agent on node0001 of a lab in which this node's port has an M_Key, and that node's LID.
fn with_m_key_at(node: &str) -> (Lab, Agent, Lid) {
    let lab = builder().start().unwrap();
    let agent = lab.open("node0001").unwrap().register(Class::subnet()).unwrap();
    let to = lab.lid(node).unwrap();
    let mut info: ib::PortInfo = agent.get(to, 0).unwrap();
    agent.set(to, 0, info.set_m_key(7).set_m_key_protect_bits(2)).unwrap();
    (lab, agent, to)
}

#[test]
fn a_timeout_that_an_m_key_caused_says_so() {
    let (_lab, agent, to) = with_m_key_at("node0002");
    assert_says(agent.get::<ib::NodeInfo>(to, 0), "because its M_Key");
    assert_says(agent.get::<ib::NodeInfo>("0,1,2".parse::<DrPath>().unwrap(), 0), "its M_Key");
}

#[test]
fn another_timeout_of_the_same_agent_does_not_blame_the_m_key() {
    let (_lab, agent, to) = with_m_key_at("node0002");
    let pending = [to, Lid(999)].map(|to| agent.send(to, Mad::get::<ib::NodeInfo>()).unwrap());
    let blamed = pending.map(|pending| pending.wait().unwrap_err().to_string().contains("M_Key"));
    assert_eq!(blamed, [true, false]);
}

#[test]
fn a_local_smp_with_a_wrong_m_key_fails_at_once_as_einval() {
    let (lab, agent, _) = with_m_key_at("node0001");
    let start = lab.now().unwrap();
    let error = agent.get::<ib::NodeInfo>(DrPath::LOCAL, 0).unwrap_err();
    assert_eq!((error.errno(), lab.now().unwrap()), (22, start));
}
