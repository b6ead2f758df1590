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
