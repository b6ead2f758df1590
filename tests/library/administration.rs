//! The built-in subnet administrator, through its client.

use madlab::attr::{ib, opa};
use madlab::{Error, Query, SaClient, Status};

use crate::*;

fn client_of(builder: Builder) -> (Lab, SaClient) {
    let lab = builder.start().unwrap();
    let sa = SaClient::new(&lab.open_default().unwrap()).unwrap();
    (lab, sa)
}

fn nodes(field: &str, value: &str) -> Query<ib::NodeRecord> {
    Query::all().with(field, value).unwrap()
}

#[test]
fn a_table_has_every_record() {
    let (_lab, sa) = client_of(builder());
    assert_eq!(sa.table(&Query::<ib::NodeRecord>::all()).unwrap().len(), 44);
    assert_eq!(sa.table(&Query::<ib::LinkRecord>::all()).unwrap().len(), 128);
}

#[test]
fn an_omni_path_table_has_every_record() {
    let (_lab, sa) = client_of(builder().flavor(Flavor::Opa));
    assert_eq!(sa.table(&Query::<opa::PortInfoRecord>::all()).unwrap().len(), 140);
}

#[test]
fn a_table_has_only_the_records_that_match() {
    let (_lab, sa) = client_of(builder());
    assert_eq!(sa.table(&nodes("NodeType", "switch")).unwrap().len(), 12);
}

#[test]
fn a_get_gives_the_one_record_that_matches() {
    let (lab, sa) = client_of(builder());
    let record = sa.get(&nodes("NodeString", "node0020 HCA-1")).unwrap();
    assert_eq!(record.lid(), lab.lid("node0020").unwrap());
}

#[test]
fn a_get_that_several_records_match_fails() {
    let (_lab, sa) = client_of(builder());
    assert_eq!(sa.get(&Query::<ib::NodeRecord>::all()), Err(Error::Status(Status(0x0400))));
}

#[test]
fn a_get_that_no_record_matches_fails() {
    let (_lab, sa) = client_of(builder());
    assert_eq!(sa.get(&nodes("LID", "999")), Err(Error::Status(Status(0x0300))));
}

#[test]
fn a_path_has_the_rate_of_its_slowest_link() {
    let (lab, sa) = client_of(builder());
    lab.link_degrade("node0020", "1xSDR".parse().ok()).and_then(|()| lab.settle()).unwrap();
    let [from, to] = ["node0001", "node0020"].map(|node| lab.lid(node).unwrap());
    let path = Query::<ib::PathRecord>::all().with("SLID", from).unwrap().with("DLID", to).unwrap();
    assert_eq!(sa.get(&path).map(|path| (path.rate(), path.mtu().bytes())), Ok((2, 4096)));
}

fn paths(lab: &Lab, from: &str, to: &str) -> Query<ib::PathRecord> {
    let [from, to] = [from, to].map(|node| lab.lid(node).unwrap());
    Query::all().with("SLID", from).unwrap().with("DLID", to).unwrap()
}

#[test]
fn a_path_to_the_same_port_has_no_lifetime() {
    let (lab, sa) = client_of(builder());
    let life_time = |to| sa.get(&paths(&lab, "node0001", to)).unwrap().life_time();
    assert_eq!(["node0001", "node0002"].map(life_time), [0, 18]);
}

#[test]
fn a_path_is_offered_with_the_mtu_that_is_asked_for() {
    let (lab, sa) = client_of(builder());
    let query = paths(&lab, "node0001", "node0020").with("MTU", "1024B").unwrap();
    assert_eq!(sa.get(&query).unwrap().mtu().bytes(), 1024);
}

/// A lab in which node0002 has the LIDs 100 and 101.
fn with_two_lids() -> (Lab, SaClient) {
    let (lab, sa) = client_of(builder());
    lab.set_lid("node0002", Lid(100), 1).unwrap();
    // The manager learns of them in its next sweep, which this causes.
    lab.link_down("node0032").and_then(|()| lab.settle()).unwrap();
    (lab, sa)
}

#[test]
fn a_port_is_found_by_any_of_its_lids() {
    let (_lab, sa) = with_two_lids();
    assert_eq!(sa.get(&nodes("LID", "101")).unwrap().lid(), Lid(100));
    let link = sa.get(&Query::<ib::LinkRecord>::all().with("ToLID", 101).unwrap());
    assert_eq!(link.unwrap().to_lid(), Lid(100));
}

#[test]
fn each_lid_of_a_port_has_a_path() {
    let (lab, sa) = with_two_lids();
    let gid = lab.open("node0002").unwrap().status().unwrap().gid;
    let query = Query::<ib::PathRecord>::all().with("SLID", lab.lid("node0001").unwrap()).unwrap();
    let found = sa.table(&query.with("DGID", gid).unwrap()).unwrap();
    assert_eq!(found.iter().map(|path| path.dlid()).collect::<Vec<_>>(), [Lid(100), Lid(101)]);
}

#[test]
fn a_switchs_lid_gives_the_records_of_all_its_ports() {
    let (lab, sa) = client_of(builder());
    let query = Query::<ib::PortInfoRecord>::all().with("LID", lab.lid("leaf002").unwrap());
    assert_eq!(sa.table(&query.unwrap()).unwrap().len(), 9);
}

#[test]
fn the_managers_port_is_found_by_its_capability_in_either_flavor() {
    let (lab, sa) = client_of(builder());
    let port = sa.get(&Query::<ib::PortInfoRecord>::all().with("CapabilityMask", "IsSM").unwrap());
    assert_eq!(port.unwrap().end_port_lid(), lab.lid("leaf001").unwrap());
    let (lab, sa) = client_of(builder().flavor(Flavor::Opa));
    let port = sa.get(&Query::<opa::PortInfoRecord>::all().with("CapabilityMask", 2).unwrap());
    assert_eq!(port.unwrap().end_port_lid(), lab.lid("leaf001").unwrap().0.into());
}

#[test]
fn fabric_info_counts_a_degraded_link_by_its_kind() {
    let (lab, sa) = client_of(builder().flavor(Flavor::Opa));
    lab.link_degrade("node0020", "1xEDR".parse().ok()).and_then(|()| lab.settle()).unwrap();
    let info = sa.get(&Query::<opa::FabricInfoRecord>::all()).unwrap();
    assert_eq!(
        (info.external_hfi_links(), info.degraded_hfi_links(), info.degraded_isls()),
        (32, 1, 0)
    );
}

#[test]
fn an_error_of_the_administrator_has_its_name() {
    let (_lab, sa) = client_of(builder());
    assert_says(sa.get(&nodes("LID", "999")), "no records");
}

#[test]
fn a_large_table_arrives_whole_at_two_percent_loss() {
    for seed in 0..5 {
        let (lab, sa) = client_of(builder().generate("fat-tree:32,2").unwrap().seed(seed));
        let whole = sa.table(&Query::<ib::PortInfoRecord>::all()).unwrap();
        assert_eq!(whole.len(), 2096);
        lab.add_fault(madlab::Fault::new(madlab::Effect::Drop).probability(0.02)).unwrap();
        let start = lab.now().unwrap();
        assert_eq!(sa.table(&Query::all()), Ok(whole));
        // It took longer than all the attempts of the request.
        assert!(lab.now().unwrap() - start > ms(4000));
    }
}

#[test]
fn a_filter_is_written_with_the_records_own_setters() {
    let (_lab, sa) = client_of(builder());
    let switches = Query::<ib::NodeRecord>::all()
        .having(|node| node.set_info(*node.info().set_node_type(madlab::attr::NodeType::SWITCH)));
    assert_eq!(sa.table(&switches).unwrap().len(), 12);
}

#[test]
fn a_table_that_no_sweep_reads_is_what_the_node_has_now() {
    let (lab, sa) = client_of(builder());
    let (leaf, table) =
        (lab.lid("leaf003").unwrap(), *ib::SlToVlMappingTable::default().set_lanes([2; 16]));
    let smp = lab.open_default().unwrap().register(Class::subnet()).unwrap();
    smp.set(leaf, 1 << 8 | 5, &table).unwrap();
    let query =
        Query::<ib::SlToVlMappingTableRecord>::all().having(|record| record.set_table(table));
    let found = sa.get(&query).unwrap();
    assert_eq!((found.lid(), found.input_port(), found.output_port()), (leaf, 1, 5));
}

#[test]
fn such_a_table_leaves_out_a_node_that_does_not_answer() {
    let (lab, sa) = client_of(builder());
    let lids = || {
        let query = Query::<ib::GuidInfoRecord>::all().having(|record| record.set_block(0));
        sa.table(&query).unwrap().iter().map(|record| record.lid()).collect::<Vec<_>>()
    };
    let mut expected = lids();
    assert!(expected.len() == 44 && expected.is_sorted());
    lab.add_fault(madlab::Fault::new(madlab::Effect::Drop).at("node0020")).unwrap();
    expected.retain(|&lid| lid != lab.lid("node0020").unwrap());
    assert_eq!(lids(), expected);
}

#[test]
fn a_trace_follows_the_forwarding_tables() {
    let (lab, sa) = client_of(builder().flavor(Flavor::Opa));
    let hops = sa.trace(&paths(&lab, "node0001", "node0020")).unwrap();
    let route = lab.route("node0001", "node0020").unwrap();
    assert_eq!(hops.len(), route.hops.len() + 1);
    assert_eq!(hops[4].entry_port_id(), lab.open("node0020").unwrap().status().unwrap().gid.guid());
}

#[test]
fn a_service_is_found_until_its_lease_is_over() {
    for flavor in FLAVORS {
        let (lab, sa) = client_of(builder().flavor(flavor));
        let gid = lab.open_default().unwrap().status().unwrap().gid;
        let service = Query::<ib::ServiceRecord>::all().having(|it| it.set_id(5).set_gid(gid));
        sa.set(&service.clone().having(|it| it.set_lease(60).set_data32_2(7))).unwrap();
        lab.advance(ms(59_000));
        assert_eq!(sa.get(&service).map(|it| (it.lease(), it.data32_2())), Ok((1, 7)));
        lab.advance(ms(1000));
        assert_eq!(sa.get(&service), Err(Error::Status(Status::SA_NO_RECORDS)));
    }
}

#[test]
fn only_4096_queries_wait_for_tables_from_the_nodes() {
    let lab = builder().generate("star:2").unwrap().start().unwrap();
    // No read of a table ends while the clock stands still.
    lab.add_fault(madlab::Fault::new(madlab::Effect::Drop).class(madlab::MgmtClass::SUBNET))
        .unwrap();
    let port = lab.open_default().unwrap();
    let agent = port.register(Class::subnet_admin().flow_control(false)).unwrap();
    let (to, get) = (port.sm_address().unwrap().unwrap(), madlab::Mad::get::<ib::GuidInfoRecord>());
    let mut pending: Vec<_> = (0..4097).map(|_| agent.send(to, get).unwrap()).collect();
    assert_eq!(pending.pop().unwrap().wait().unwrap().status(), Status::BUSY);
    assert!(!pending.pop().unwrap().is_done(ms(0)));
}
