//! A cluster's tables and counters, from the files of `inputs`, which are of `fabric.topo`.

use std::collections::BTreeMap;

use madlab::Counter::{self, *};
use madlab::attr::ib;
use madlab::check::Check;
use madlab::{Attribute, DrPath, Mad, Query, SaClient, SubnetManager};

use crate::operator_files::input;
use crate::subnet::assert_all_reachable;
use crate::*;

const SPINE: &str = "0x0002c90300a00000";
const LEAF_A: &str = "0x0002c90300a00010";
const LEAF_B: &str = "0x0002c90300a00020";

fn text(name: &str) -> String {
    std::fs::read_to_string(input(name)).unwrap()
}

fn cluster() -> Builder {
    builder().topology_file(input("fabric.topo")).unwrap()
}

fn with_state(text: &str) -> Lab {
    cluster().state_text(text).unwrap().start().unwrap()
}

/// The routes of each switch among the first 64 LIDs, as its agent gives them.
fn tables(lab: &Lab) -> [BTreeMap<usize, u8>; 3] {
    [SPINE, LEAF_A, LEAF_B].map(|switch| {
        let agent = lab.open(switch).unwrap().register(Class::subnet()).unwrap();
        let get = Mad::new(Method::GET).attribute(ib::LinearForwardingTable::ID);
        let block = agent.send(DrPath::LOCAL, get).unwrap().wait().unwrap();
        block.data()[..64].iter().copied().enumerate().filter(|&(_, port)| port != 255).collect()
    })
}

/// The number of routes, and the sum of their ports.
fn totals(tables: &[BTreeMap<usize, u8>]) -> (usize, u32) {
    let ports = || tables.iter().flat_map(BTreeMap::values);
    (ports().count(), ports().map(|&port| u32::from(port)).sum())
}

fn findings(lab: &Lab) -> Vec<&'static str> {
    let report = Check::default().run(&lab.open_default().unwrap()).unwrap();
    let kinds = report.findings.iter().map(|finding| finding.kind());
    kinds.filter(|kind| ["unreachable", "forwarding-loop"].contains(kind)).collect()
}

fn after_change(lab: &Lab, change: madlab::Result<()>) -> [BTreeMap<usize, u8>; 3] {
    change.unwrap();
    lab.settle().unwrap();
    tables(lab)
}

#[test]
fn each_dump_gives_its_tables() {
    for (names, sum, leaf_b_to_host1) in [
        (["dump_fts.txt", "ibdiagnet.fdbs"], 186, Some(12)),
        (["opensm-lfts.dump", "opensm.fdbs"], 184, None),
    ] {
        let [one, other] = names.map(|name| with_state(&text(name)));
        assert_eq!((totals(&tables(&one)), tables(&one)), ((30, sum), tables(&other)));
        assert!(leaf_b_to_host1.is_none_or(|port| tables(&one)[2][&10] == port));
        assert_eq!(tables(&one)[0][&3], 10);
        assert!(one.warnings().is_empty() && other.warnings().is_empty());
        assert_all_reachable(&one);
    }
}

#[test]
fn a_switch_without_a_table_gets_routes_and_a_warning() {
    let lab = with_state(&text("ibroute.txt"));
    assert_eq!((totals(&tables(&lab)[1..]), tables(&lab)[0].len()), ((20, 152), 10));
    let warning =
        format!("the state has no forwarding table for 1 of the 3 switches, such as {SPINE}");
    assert_eq!((findings(&lab), lab.warnings()), (vec![], &[warning][..]));
}

#[test]
fn without_a_manager_the_tables_are_all_that_there_is() {
    let builder = cluster().subnet_manager(SubnetManager::None);
    let lab = builder.state_file(input("ibroute.txt")).unwrap().start().unwrap();
    assert_eq!(totals(&tables(&lab)), (20, 152));
}

#[test]
fn the_tables_and_counters_fit_every_format_of_the_topology() {
    let expected = tables(&with_state(&text("dump_fts.txt")));
    for name in crate::operator_files::DUMPS {
        let builder = builder().topology_file(input(name)).unwrap();
        let state = text("dump_fts.txt") + &text("ibqueryerrors.txt");
        let lab = builder.state_text(&state).unwrap().start().unwrap();
        assert_eq!(tables(&lab), expected, "{name}");
        assert_eq!(lab.counters("host3").unwrap()[0].get(PortXmitDiscards), 7, "{name}");
        assert_eq!(lab.warnings().len(), usize::from(!name.ends_with("db_csv")), "{name}");
    }
}

#[test]
fn each_file_of_counters_gives_its_values_and_no_other_error() {
    for (name, symbol_errors, data) in [
        ("ibqueryerrors.txt", 70000, None),
        ("ibqueryerrors-data.txt", 70000, Some(123_456_790_164)),
        ("perfquery.txt", 65535, Some(123_456_790_380)),
        ("ibdiagnet2.db_csv", 70000, Some(123_456_789_012)),
    ] {
        let lab = with_state(&text(name));
        assert_eq!(lab.warnings(), [""; 0], "{name}");
        let values = |port: &str, counters: [Counter; 3]| {
            counters.map(|counter| lab.counters(port).unwrap()[0].get(counter))
        };
        let switch = [SymbolErrorCounter, LinkDownedCounter, PortRcvErrors];
        assert_eq!(values(&format!("{LEAF_B}:2"), switch), [symbol_errors, 3, 12], "{name}");
        let [discards, wait, sent] =
            values("host3", [PortXmitDiscards, PortXmitWait, PortXmitData]);
        assert_eq!((discards, wait, sent), (7, 5_000_000_000, data.unwrap_or(sent)), "{name}");
        let errors = Counter::ALL.iter().skip_while(|&&counter| counter != SymbolErrorCounter);
        let ports = lab.counters("*").unwrap();
        let all: u64 =
            errors.flat_map(|&counter| ports.iter().map(move |port| port.get(counter))).sum();
        assert_eq!(all, symbol_errors + 3 + 12 + 7, "{name}");
    }
}

#[test]
fn a_lid_that_only_the_manager_has_given_names_its_port_with_a_warning() {
    let lid = builder().start().unwrap().lid("leaf002").unwrap().0;
    let state = format!("# Port counters: Lid {lid} port 6\nPortRcvErrors:....12\n");
    let lab = builder().state_text(&state).unwrap().start().unwrap();
    assert_eq!(
        (lab.counters("leaf002:6").unwrap()[0].get(PortRcvErrors), lab.warnings().len()),
        (12, 1)
    );
}

/// The tables of `dump_fts.txt`, with a loop on the way to host3 and no route from a leaf to host2.
fn sick() -> Lab {
    let tables = text("dump_fts.txt").replace("0x000c 003", "0x000c 001");
    with_state(&tables.replace("0x000b 011", "0x000b 255"))
}

#[test]
fn wrong_routes_stay_for_check_to_find() {
    let lab = sick();
    let (loaded, mut found) = (tables(&lab), findings(&lab));
    found.sort_unstable();
    assert_eq!(found, ["forwarding-loop", "unreachable"]);
    assert_eq!(after_change(&lab, lab.set_description("host1", "renamed")), loaded);
}

#[test]
fn the_administrator_answers_from_the_loaded_tables() {
    let lab = sick();
    let sa = SaClient::new(&lab.open("host1").unwrap()).unwrap();
    let count = |dlid: u16| {
        let paths = Query::<ib::PathRecord>::all();
        sa.table(&paths.having(|path| path.set_slid(Lid(10)).set_dlid(Lid(dlid)))).unwrap().len()
    };
    assert_eq!([12, 13].map(count), [0, 1]);
}

#[test]
fn a_change_that_breaks_no_route_keeps_them_all() {
    // No route of the first leaf or of the spine then takes the cable at the leaf's port 11.
    let mut blocks: Vec<String> =
        text("dump_fts.txt").split_inclusive("dumped").map(Into::into).collect();
    blocks[1] = blocks[1].replace(" 001 :", " 002 :");
    blocks[2] = blocks[2].replace(" 011 :", " 012 :");
    let lab = with_state(&blocks.concat());
    let loaded = tables(&lab);
    for port in [&format!("{LEAF_A}:11"), "host3:1"] {
        assert_eq!(after_change(&lab, lab.link_down(port)), loaded, "{port}");
        assert_eq!(after_change(&lab, lab.link_up(port)), loaded, "{port}");
    }
    assert_all_reachable(&lab);
}

#[test]
fn a_change_that_breaks_a_route_has_the_subnet_routed_anew() {
    let lab = sick();
    after_change(&lab, lab.link_down(&format!("{LEAF_B}:12")));
    assert_eq!((findings(&lab), lab.lid("host3").unwrap()), (vec![], Lid(12)));
    assert_all_reachable(&lab);
}

#[test]
fn a_switch_that_restarts_gets_its_loaded_table_again() {
    let lab = sick();
    let loaded = tables(&lab);
    for switch in [SPINE, LEAF_A, LEAF_B] {
        assert_eq!(after_change(&lab, lab.reboot(switch)), loaded, "{switch}");
    }
}

#[test]
fn a_new_lid_is_added_to_the_loaded_routes() {
    let lab = with_state(&text("dump_fts.txt"));
    let loaded = tables(&lab);
    lab.set_lid("host3", Lid(40), 0).unwrap();
    // A new description has the manager sweep, which a new LID does not.
    let mut now = after_change(&lab, lab.set_description("host2", "renamed"));
    assert!(now.iter_mut().all(|table| table.remove(&40).is_some()));
    assert_eq!(now, loaded);
    assert_all_reachable(&lab);
}
