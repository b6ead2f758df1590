//! The commands that change a running lab, and those that show it.

use crate::*;

/// Runs a line of shell that has to succeed against a served lab, and gives all that it prints.
fn said_by(line: &str) -> String {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok(&format!("set -e; exec 2>&1; {line}"))
}

fn json_of(line: &str) -> Value {
    serde_json::from_str(&said_by(&format!("{line} --json"))).unwrap()
}

#[test]
fn send_takes_a_lid_and_the_name_of_a_managed_switch() {
    let bench = Bench::new();
    let switch = r#"Switch 4 "s" # "MF0;top:MQM8700/U1" base port 0 lid 2 lmc 0"#;
    bench.write("lab.topo", format!("{switch}\n[1] \"h\"[1]\nCa 1 \"h\"\n[1] \"s\"[1]\n"));
    for name in ["lid:2", "top", "'t?p'"] {
        let reply = bench.json(&format!("madlab send node-desc -t lab.topo --to {name}"));
        assert_eq!(reply["NodeString"], "MF0;top:MQM8700/U1");
    }
}

#[test]
fn node_show_gives_a_switch_one_lid() {
    let shown = Bench::new().ok("madlab node show leaf002");
    assert_eq!((shown.lines().count(), shown.matches("LID").count()), (10, 1));
}

#[test]
fn node_show_takes_a_pattern() {
    assert_eq!(Bench::new().ok("madlab node show 'spine*' --json").lines().count(), 4);
}

#[test]
fn node_show_marks_a_degraded_link_at_both_ends_and_no_other() {
    let shown = said_by("madlab link degrade node0003 1xDDR; madlab node show");
    assert_eq!(shown.matches("degraded").count(), 2);
    assert!(shown.contains("leaf001:3  1xDDR  degraded from 4xEDR\n"), "{shown}");
}

#[test]
fn the_warnings_of_a_pattern_are_counted_and_not_all_shown() {
    let said = said_by("madlab link degrade 'node*' 2xEDR");
    assert!(said.lines().count() == 9 && said.ends_with("and 24 more like these\n"), "{said}");
}

#[test]
fn counters_show_gives_what_was_set_by_a_pattern() {
    let port =
        json_of("madlab counters set 'leaf*:5' LinkDowned=3; madlab counters show leaf004:5");
    assert_eq!(port["port"], "leaf004:5");
    assert_eq!([&port["LinkDownedCounter"], &port["PortRcvErrors"]], [3, 0]);
}

#[test]
fn counters_show_leaves_out_zeros_only_for_several_ports() {
    let has_zeros =
        |name| Bench::new().ok(&format!("madlab counters show {name}")).contains(" 0\n");
    assert_eq!(["leaf001:5", "leaf001"].map(has_zeros), [true, false]);
}

#[test]
fn a_counter_that_grows_faster_than_its_link_gets_a_warning() {
    // 100 Gb/s is 3.125e9 words a second.
    assert_eq!(said_by("madlab counters grow node0002 PortXmitData=3.1e9"), "");
    let said = said_by("madlab counters grow node0002 PortXmitData=3.2e9");
    assert!(said.contains("faster than its link, which allows 3.125e9"), "{said}");
}

#[test]
fn one_bad_rate_keeps_every_counter_from_growing() {
    let grow =
        "madlab counters grow node0002 PortXmitWait=5 PortRcvErrors=-1 2>said || test $? = 2";
    assert_eq!(
        json_of(&format!("{grow}; madlab counters show node0002"))["growth"].to_string(),
        "{}"
    );
}

#[test]
fn a_drop_moves_a_counter_of_its_port() {
    let lose = "madlab send node-info --to node0002 --timeout 10ms 2>said || true";
    let port = json_of(&format!(
        "madlab fault add --at leaf001:2 --drop >added; {lose}; madlab send port-counters --to leaf001:2"
    ));
    assert_eq!(port["PortXmitDiscards"], 4);
}

#[test]
fn a_fault_add_that_is_refused_at_the_limit_adds_none_of_its_effects() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let lab = madlab::Lab::connect(bench.path("lab.sock")).unwrap();
    lab.add_faults(vec![madlab::Fault::new(madlab::Effect::Drop).at("node0009"); 4095]).unwrap();
    bench.fails("madlab fault add --drop 0.1 --duplicate 0.1 --reorder 0.1", 2, "4096 faults");
    assert_eq!(lab.faults().unwrap().len(), 4095);
}

#[test]
fn stats_say_which_fault_holds_buffers_until_it_is_cleared() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab fault add --at node0002 --delay 1h");
    bench.fails("madlab send node-info --to node0002 --timeout 10ms", 1, "timed out");
    assert!(
        bench.ok("madlab stats").contains(" 4  MADs from node0001 HCA-1:1 that fault 1 delays")
    );
    assert_eq!(bench.json("madlab stats")["buffer_holders"][0]["fault"], 1);
    assert_eq!(bench.json("madlab fault clear && madlab stats")["pools"]["small"]["in_use"], 0);
}

#[test]
fn route_suggests_no_option_that_it_lacks() {
    let ran = Bench::new().run("madlab route node0001 node0002 --sm none");
    assert!(ran.err.contains("no subnet manager has run") && !ran.err.contains("--dr"));
}

#[test]
fn route_says_that_the_sender_is_not_in_the_partition() {
    let route = "madlab route node0001 node0002 --pkey 0x8005";
    Bench::new().fails(route, 1, "node0001 HCA-1:1 is not in the partition 0x8005");
}

#[test]
fn route_warns_of_an_adapter_with_too_few_lanes() {
    let said =
        Bench::new().ok("madlab route node0002 node0020 --profile node0002=connectx --sl 4 2>&1");
    assert!(said.contains("SLs 0, 4, 8, 12 share VL 0 from node0002"), "{said}");
}

#[test]
fn a_port_whose_lid_was_taken_away_says_so() {
    let line = "madlab node set node0002:1 --lid 0; madlab send node-info --to node0002";
    Bench::new().fails(&format!("madlab exec -- sh -c '{line}'"), 1, "its LID has been set to 0");
}
