//! Commands that bring their own lab.

use crate::*;

#[test]
fn send_shows_an_attribute_of_either_flavor() {
    let bench = Bench::new();
    assert!(
        bench
            .ok("madlab send node-info --to node0002")
            .contains("NodeGUID:        0x0002c90300100004")
    );
    let info = bench.json("madlab send node-info --to node0002 --opa");
    assert_eq!(
        (&info["BaseVersion"], &info["NodeGUID"]),
        (&128.into(), &"0x0002c90300100004".into())
    );
    assert_eq!(
        bench.json("madlab send NodeDescription --dr 0,1,5 --sm none")["NodeString"],
        "spine001"
    );
    assert_eq!(bench.json("madlab send node-desc --to spine001 --dr 0,2")["NodeString"], "leaf002");
    assert_eq!(
        bench.json("SIM_HOST=leaf003 madlab send node-desc --dr 0")["NodeString"],
        "leaf003"
    );
    assert_eq!(
        bench.json("madlab send port-info --to leaf001 --mod 3 --set PortPhysicalState=3")["PortState"],
        1
    );
    assert_eq!(bench.json("madlab send port-counters --to leaf001:3")["PortSelect"], 3);
    assert_eq!(bench.json("madlab send port-counters --to leaf001 --mod 3 --opa")["PortNumber"], 3);
    assert_eq!(
        bench
            .ok("madlab send port-info --to leaf001 --mod 0x07000001 --opa --json")
            .lines()
            .count(),
        7
    );
}

#[test]
fn a_lab_finds_the_lid_of_a_gid() {
    let reply = Bench::new().json("madlab send port-counters --gid fe80::2:c903:10:5 --mod 1");
    assert_eq!(reply["PortSelect"], 1);
}

#[test]
fn link_says_when_the_result_is_not_what_was_asked_for() {
    let said = |script: &str| Bench::new().ok(&format!("madlab exec -- sh -c '{script}' 2>&1"));
    assert_eq!(said("madlab link degrade node0003 1xDDR"), "");
    assert!(said("madlab link degrade node0003 2xEDR").contains("runs at 1xEDR"));
    let disable = "madlab send port-info --to leaf001:3 --set PortPhysicalState=3";
    assert!(said(&format!("{disable}; madlab link up leaf001:3")).contains("port 3 is down"));
}

#[test]
fn every_attribute_that_can_be_got_is_answered_by_a_host_or_a_switch() {
    let bench = Bench::new();
    let not_got = ["Notice", "Aggregate", "ClearPortStatus"];
    let schemas = madlab_mad::attr::all().filter(|schema| {
        schema.class != madlab::MgmtClass::SUBNET_ADMIN && !not_got.contains(&schema.layout.name)
    });
    for schema in schemas {
        let (name, opa) = (schema.layout.name, schema.flavor == madlab::Flavor::Opa);
        let send =
            format!("madlab send {name} --generate star:2 {}", if opa { "--opa" } else { "" });
        let shown = bench.ok(&format!("{send} --to switch001 || {send} --to node0002"));
        assert!(shown.starts_with(&format!("# {name}\n")), "{shown}");
    }
}

#[test]
fn failure_is_status_1_and_bad_usage_is_status_2() {
    let bench = Bench::new();
    bench.write("big", [1; 300]);
    bench.fails(
        "madlab send node-info --lid 999 --timeout 10ms --retries 2",
        1,
        "timed out: no response to 3 attempts of 10ms",
    );
    bench.fails("madlab send switch-info --to node0002", 1, "unsupported");
    bench.fails("madlab send node-info --to node0002 --sm none", 1, "no subnet manager has run");
    bench.fails("madlab route node0001 999", 1, "no route");
    bench.fails("madlab stats --socket nowhere", 1, "cannot join the lab");
    bench.fails("madlab send node-info --to node9999", 2, "nearest names");
    bench.fails("madlab send node-info --to node002", 2, "nearest names are \"node0002 ");
    for negative in [
        "counters set leaf001:3 PortRcvErrors=-5",
        "send port-info --to leaf001 --set M_Key=-1",
        "send node-info --lid=-1",
    ] {
        bench.fails(&format!("madlab {negative}"), 2, "-");
    }
    bench.fails("madlab stats --pcap -", 2, "/dev/stdout");
    bench.fails(
        "trap '' XFSZ; ulimit -f 20; madlab stats --pcap cut",
        1,
        "cannot write the capture",
    );
    bench.fails(
        "madlab exec -- madlab send port-counters --device mlx5_0 --gid fe80::1",
        2,
        "--lid",
    );
    bench.fails("madlab send nonsense --to node0002", 2, "node-info, ");
    bench.fails("madlab send port-info --to node0002 --set Colour=red", 2, "has no field");
    bench.fails("madlab send --to node0002 --class 9 --data big", 2, "do not fit one MAD");
    bench.fails(
        "madlab send --to node0002 --class 9 --jumbo",
        2,
        "jumbo MAD needs an Omni-Path port",
    );
    bench.fails("madlab send node-info --lid 999 --timeout 0", 2, "no time");
    bench.fails("madlab discover -t missing.topo", 2, "missing.topo");
    bench.fails("madlab recv --class 9 --timeout 1ms", 1, "nobody can reach it");
}

#[test]
fn a_description_stays_text_in_every_format() {
    let (bench, name) = (Bench::new(), "a\u{1b}[2J\" &amp; \\N\"];\u{9b}");
    bench.write("odd.net", format!("Hca 1 \"h\" # \"{name}\""));
    assert_eq!(bench.json("madlab discover -t odd.net")["NodeDescription"], name);
    assert!(
        bench
            .ok("madlab discover -t odd.net --format dot")
            .contains(r#"[label="a\\u{1b}[2J\" &amp;amp; \\N\"];\\u{9b}", shape"#)
    );
    for command in ["discover", "discover --json", "send node-desc --dr 0", "node show", "stats"] {
        assert!(!bench.ok(&format!("madlab {command} -t odd.net")).contains(['\u{1b}', '\u{9b}']));
    }
}

#[test]
fn decode_reads_hex_binary_and_captures() {
    let bench = Bench::new();
    let mut mad = [0; 256];
    mad[..4].copy_from_slice(&[1, 1, 1, 0x81]);
    (mad[17], mad[64 + 3]) = (0x11, 36);
    let hex = |prefix: &str, gap: &str| mad.map(|byte| format!("{prefix}{byte:02X}")).join(gap);
    for form in [
        mad.to_vec(),
        hex("", "").into(),
        format!("\u{feff}# a reply\r\n{}", hex("0x", ",\r\n")).into(),
    ] {
        bench.write("mad", form);
        let decoded = bench.json("madlab decode mad");
        assert_eq!(
            (&decoded["Method"], &decoded["NodeInfo"]["NumPorts"]),
            (&0x81.into(), &36.into())
        );
    }
    bench.fails("echo 0101 | madlab decode", 2, "header has 24 bytes");
    bench.fails("echo hello | madlab decode", 2, "not a hex digit");

    for options in ["", "--opa"] {
        let sent =
            bench.json(&format!("madlab stats --pcap sweep.pcap {options}"))["transmitted"].clone();
        assert_eq!(bench.ok("madlab decode sweep.pcap --json").lines().count(), sent);
        bench.fails("head -c 1000 sweep.pcap | madlab decode", 2, "cut short");
    }
}

#[test]
fn completions_and_man_pages_have_the_arguments() {
    let bench = Bench::new();
    let complete = "source <(madlab completions bash); COMP_WORDS=(madlab send --ret) COMP_CWORD=2; _madlab madlab --ret send; echo $COMPREPLY";
    assert_eq!(bench.ok(complete), "--retries\n");
    assert!(bench.ok("madlab man").contains(".TH madlab 1"));
    assert!(bench.ok("madlab man --output pages; cat pages/madlab-fault-add.1").contains("drop"));
}
