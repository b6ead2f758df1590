//! `madlab sa`, and the built-in administrator beside OpenSM's on one fabric.

use std::time::Duration;

use madlab::attr::{Schema, ib};
use madlab::{Attribute, Class, Lab, Mad, Method, Port, SaClient, SaHeader, Status};
use madlab_agents::administration::RawQuery;

use crate::*;

type Table = Vec<Vec<u8>>;

#[test]
fn a_table_that_is_too_large_says_so_and_what_to_do() {
    let bench = Bench::new();
    let line = "madlab sa path --generate fat-tree:16,3";
    bench.fails(line, 1, "0x0100 (no resources); the table is too large for it, so narrow");
}

#[test]
fn a_paths_rate_and_its_selector_have_names() {
    let path = Bench::new().ok("madlab sa path SLID=2 DLID=7 RateSelector=greater Rate=25Gb");
    assert!(path.contains("100Gb (16)") && path.contains("Exactly (2)"), "{path}");
}

#[test]
fn a_query_that_times_out_suggests_a_longer_timeout() {
    let line = "madlab fault add --drop --class 3; madlab sa node --timeout 5ms";
    Bench::new().fails(&format!("madlab exec -- sh -c '{line}'"), 1, "a longer --timeout");
}

#[test]
fn omni_paths_fabric_info_is_one_record() {
    let info = Bench::new().json("madlab sa fabric-info --opa");
    assert_eq!([&info["NumHFIs"], &info["NumSwitches"], &info["NumExternalISLs"]], [32, 12, 32]);
}

/// The records that the client gives, in order.
fn table(port: &Port, schema: Schema, conditions: &[&str]) -> Table {
    let query = conditions.iter().try_fold(RawQuery::all(schema), |query, one| query.matching(one));
    let read = |record: &[u8]| record[..schema.layout.size].to_vec();
    let table = SaClient::new(port).unwrap().raw_table(&query.unwrap(), read);
    let mut table = table.unwrap_or_else(|error| panic!("{conditions:?}: {error}"));
    table.sort();
    table
}

/// What the administrator itself answers to a request for paths with exactly these components.
fn raw_paths(port: &Port, conditions: &str) -> (Status, Table) {
    let layout = ib::PathRecord::SCHEMA.layout;
    let (mut template, mut mask) = (vec![0; layout.size], 0);
    for condition in conditions.split(' ') {
        layout.assign(&mut template, condition).unwrap();
        let field = layout.field(condition.split('=').next().unwrap()).ok();
        mask |= 1 << layout.components().iter().position(|&other| other == field).unwrap();
    }
    let mad = Mad::new(Method::GET_TABLE).schema(&ib::PathRecord::SCHEMA).data(&template);
    let mad = mad.sa_header(*SaHeader::default().set_component_mask(mask));
    let agent = port.register(Class::subnet_admin()).unwrap();
    let response = agent.send(port.status().unwrap().sm_lid, mad).unwrap().wait().unwrap();
    let records = response.data().chunks(layout.size).filter(|_| response.status().is_ok());
    let mut table: Table = records.map(<[u8]>::to_vec).collect();
    table.sort();
    (response.status(), table)
}

/// Checks that each value of each field selects just the records of the whole table that have it.
fn check_every_filter(port: &Port, schema: Schema) {
    let (layout, all) = (schema.layout, table(port, schema, &[]));
    assert!(!all.is_empty(), "{}", layout.name);
    for (index, (name, _)) in layout.values(&all[0]).into_iter().enumerate() {
        // The count changes between two requests, Options is echoed from the request, and a port's
        // LID stands for EndportLID.
        if ["ActCount", "Options"].contains(&name)
            || (name == "LID" && schema == ib::PortInfoRecord::SCHEMA)
        {
            continue;
        }
        let text_of = |record: &[u8]| {
            let value = serde_json::to_value(&layout.values(record)[index].1).unwrap();
            value.to_string().replace(['"', '[', ']'], "")
        };
        let mut values: Vec<_> = all.iter().map(|record| text_of(record)).collect();
        let field = layout.field(name).unwrap();
        // No record has the highest value of most fields, so a filter that is ignored shows. OpenSM
        // never ends its search of the SL-to-VL tables for port 255.
        let is_spared = ["MTU", "Rate", "P_Key", "InputPortNum", "OutputPortNum"].contains(&name);
        if field.number(&all[0]).is_some() && !is_spared {
            values.push(field.max().to_string());
        }
        values.sort();
        values.dedup();
        for value in values {
            let has_it = |record: &&Vec<u8>| match name {
                "CapabilityMask" | "CapabilityMask2" => {
                    let wanted: u64 = value.parse().unwrap();
                    field.number(record).unwrap() & wanted == wanted
                }
                _ => text_of(record) == value,
            };
            let found = table(port, schema, &[&format!("{name}={value}")]);
            let comparable = |record: &Vec<u8>| {
                let mut values = layout.values(record);
                values.retain(|(name, _)| *name != "ActCount");
                values
            };
            assert_eq!(
                found.iter().map(comparable).collect::<Vec<_>>(),
                all.iter().filter(has_it).map(comparable).collect::<Vec<_>>(),
                "{} with {name}={value}",
                layout.name
            );
        }
    }
}

/// Requests for paths: each field with values that do and do not fit, and each selector.
fn path_requests(lab: &Lab) -> Vec<String> {
    let [one, other] =
        ["node0001", "node0004"].map(|node| lab.open(node).unwrap().status().unwrap());
    let from = format!("SLID={}", one.lid);
    let mut requests = vec![
        format!("DLID={}", other.lid),
        format!("SGID={} DGID={}", one.gid, other.gid),
        format!("{from} SGID={}", one.gid),
        format!("{from} SGID={}", other.gid),
        format!("{from} DLID=999"),
        format!("{from} DGID=fe80::1"),
        format!("{from} DGID=fec0::{}", other.gid.to_string().trim_start_matches("fe80::")),
    ];
    let singles = "P_Key=0xffff P_Key=0x7fff P_Key=0x8001 P_Key=0 SL=3 NumbPath=0 NumbPath=2 \
        Reversible=0 Reversible=1 RawTraffic=0 RawTraffic=1 FlowLabel=5 HopLimit=5 TClass=5 \
        QoSClass=5 Preference=1 ServiceID56LSB=5 MTU=3 Rate=3 PacketLifeTime=3 MTUSelector=0";
    requests.extend(singles.split(' ').map(|condition| format!("{from} {condition}")));
    requests.push(format!("{from} ServiceID8MSB=1 ServiceID56LSB=5"));
    // OpenSM 3.3.23 does not know the codes of NDR's rates, which follow these.
    for (name, values) in [("MTU", 0..=6), ("Rate", 1..=22), ("PacketLifeTime", 0..=19)] {
        for value in values {
            let with = |selector| format!("{from} {name}Selector={selector} {name}={value}");
            requests.extend((0..4).map(with));
        }
    }
    requests
}

/// Checks the filters under the present manager, and gives what must not depend on the manager.
fn survey(lab: &Lab) -> Vec<(String, Status, Table)> {
    let port = lab.open("node0001").unwrap();
    let mut answers = Vec::new();
    // A manager chooses the settings of ports and switches, the routes, and where it runs. Of those
    // records, only as many bytes as the key has must be the same.
    let records = [
        (ib::NodeRecord::SCHEMA, usize::MAX),
        (ib::LinkRecord::SCHEMA, usize::MAX),
        (ib::PortInfoRecord::SCHEMA, 4),
        (ib::SwitchInfoRecord::SCHEMA, 4),
        (ib::LftRecord::SCHEMA, 4),
        (ib::SmInfoRecord::SCHEMA, 0),
        (ib::SlToVlMappingTableRecord::SCHEMA, 4),
        (ib::VlArbitrationTableRecord::SCHEMA, 4),
        (ib::GuidInfoRecord::SCHEMA, usize::MAX),
    ];
    for (schema, compared) in records {
        check_every_filter(&port, schema);
        let mut all = table(&port, schema, &[]);
        all.iter_mut().for_each(|record| record.truncate(compared));
        answers.push((schema.layout.name.into(), Status::OK, all));
    }
    answers.push(("PathRecord".into(), Status::OK, table(&port, ib::PathRecord::SCHEMA, &[])));
    for request in path_requests(lab) {
        let (status, paths) = raw_paths(&port, &request);
        if status.is_ok() {
            let conditions: Vec<_> = request.split(' ').collect();
            let filtered = table(&port, ib::PathRecord::SCHEMA, &conditions);
            answers.push((format!("{request}, by the client"), status, filtered));
        }
        answers.push((request, status, paths));
    }
    answers
}

/// Has OpenSM take over on node0008. It runs until what this gives is dropped.
pub fn start_opensm(lab: &Lab) -> impl Sized + use<> {
    let bench = Bench::new();
    let mut opensm = madlab::exec::Command::new("/usr/sbin/opensm");
    opensm.args(["-d", "2", "-f", "osm.log"]).on("node0008");
    opensm.current_dir(bench.path("")).env("OSM_CACHE_DIR", ".").env("OSM_TMP_DIR", ".");
    let running = opensm.stdout(Stdio::null()).spawn(lab).unwrap();
    let is_up = || {
        std::thread::sleep(Duration::from_millis(100));
        std::fs::read_to_string(bench.path("osm.log")).is_ok_and(|log| log.contains("SUBNET UP"))
    };
    assert!((0..1200).any(|_| is_up()), "OpenSM did not bring the subnet up");
    let sm_lid = lab.open("node0001").unwrap().status().unwrap().sm_lid;
    assert_eq!(sm_lid, lab.lid("node0008").unwrap());
    (running, bench)
}

#[test]
#[ignore = "needs opensm"]
fn both_administrators_give_the_same_records_for_every_filter() {
    let lab = Lab::builder().generate("fat-tree:4,2").unwrap().start().unwrap();
    for (node, rate) in [("node0003", "1xSDR"), ("node0004", "4xFDR"), ("node0005", "1xEDR")] {
        lab.link_degrade(node, rate.parse().ok()).and_then(|()| lab.settle()).unwrap();
    }
    let ours = survey(&lab);

    let _running = start_opensm(&lab);
    let opensms = survey(&lab);
    for (ours, opensms) in ours.iter().zip(&opensms) {
        assert_eq!(ours, opensms);
    }
    assert_eq!(ours.len(), opensms.len());
}

#[test]
fn a_group_is_joined_and_left_from_the_command_line() {
    let fields = "MGID=ff12:401b:ffff::ffff:ffff PortGID=fe80::2:c903:10:3 JoinState=FullMember";
    let members = "madlab sa mc-member --sm-key 1 --json | wc -l";
    let change = |how| format!("madlab sa mc-member --{how} {fields} >/dev/null && {members}");
    let line = format!("madlab exec -- sh -c '{} && {}'", change("set"), change("delete"));
    assert_eq!(Bench::new().ok(&line), "1\n0\n");
}

#[test]
fn a_join_that_lacks_fields_says_which_it_needs() {
    let line = "madlab sa mc-member --set MGID=ff12::1";
    Bench::new().fails(line, 1, "a join needs MGID, PortGID and JoinState");
}
