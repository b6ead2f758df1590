//! `madlab check`.

use crate::*;

#[test]
fn a_sound_fabric_gives_status_0_and_no_object() {
    let bench = Bench::new();
    assert_eq!(bench.ok("madlab check"), "44 nodes, 64 links: no findings\n");
    assert_eq!(bench.ok("madlab check --opa --json"), "");
    assert!(bench.ok("madlab exec -- madlab check --device mlx5_0").ends_with("no findings\n"));
}

#[test]
fn a_finding_gives_status_1_and_an_object_with_its_kind() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab counters set leaf001:5 PortRcvErrors=3");
    let ran = bench.run("madlab check --json");
    let finding: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!((ran.status, &finding["kind"]), (Some(1), &"error-counters".into()));
    assert_eq!((&finding["at"]["node"], &finding["at"]["port"]), (&"leaf001".into(), &5.into()));
    assert_eq!(finding["counters"]["PortRcvErrors"], 3);
    bench.ok("madlab check --error-threshold 4");
}

#[test]
fn text_stops_at_20_of_a_kind_unless_all_are_asked_for() {
    let bench = Bench::new();
    let shown = |options| bench.run(&format!("madlab check --sm none {options}")).out;
    assert_eq!(shown("").matches(" is Init ").count(), 20);
    assert!(shown("").contains(" more; --all shows them"));
    assert!(shown("--all").matches(" is Init ").count() >= 128);
}

#[test]
fn a_reader_that_closes_the_pipe_does_not_hide_the_verdict() {
    let check = "madlab check --sm none --generate fat-tree:32,2 --json";
    let status = Bench::new().ok(&format!("({check}; echo $? >status) | true; cat status"));
    assert_eq!(status, "1\n");
}

#[test]
fn a_warning_counts_the_ports_whose_counters_could_not_be_read() {
    let ran = Bench::new().run("madlab check --sm none --generate star:3");
    assert!(ran.err.contains("no counters were read from 4 end ports"), "{}", ran.err);
}

#[test]
fn a_plan_is_a_topology_file() {
    let bench = Bench::new();
    bench.ok("madlab discover --generate star:3 >plan; madlab check -t plan --against - <plan");
    let ran = bench.run("madlab check --generate star:2 --against plan");
    assert!(ran.out.contains("missing-node: node0003 HCA-1 was not found"), "{}", ran.out);
    bench.fails("madlab check --against missing.topo", 2, "missing.topo");
    bench.fails("madlab check -t - --against - <plan", 2, "both be standard input");
}

#[test]
fn a_description_cannot_steer_the_terminal() {
    let bench = Bench::new();
    bench.write(
        "odd.net",
        "Switch 2 \"s\x1b[2J\"\n[1] \"h\"[1]\n\nHca 1 \"h\"\n[1] \"s\x1b[2J\"[1]\n",
    );
    for options in ["", "--json"] {
        let ran = bench.run(&format!("madlab check -t odd.net --sm none {options}"));
        assert!(ran.out.contains("[2J") && !ran.out.contains('\x1b'), "{}{}", ran.out, ran.err);
    }
}

#[test]
fn a_result_that_is_only_the_default_labs_says_so() {
    let bench = Bench::new();
    for command in ["check", "save lab.saved", "map -o map.svg --interval 0s"] {
        let warns = |line: String| bench.run(&line).err.contains("no lab was named");
        assert!(warns(format!("madlab {command}")));
        assert!(!warns(format!("madlab {command} --generate star:2")));
        assert!(!warns(format!("madlab exec -- madlab {command}")));
    }
}
