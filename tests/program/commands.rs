//! Commands that bring their own lab.

use crate::*;

#[test]
fn send_shows_an_attribute_as_a_table() {
    let shown = Bench::new().ok("madlab send node-info --to node0002");
    assert!(shown.contains("NodeGUID:        0x0002c90300100004"), "{shown}");
}

#[test]
fn send_uses_omni_paths_layout_on_an_omni_path_lab() {
    let info = Bench::new().json("madlab send node-info --to node0002 --opa");
    assert_eq!(info["BaseVersion"], 128);
    assert_eq!(info["NodeGUID"], "0x0002c90300100004");
}

#[test]
fn a_directed_route_needs_no_subnet_manager() {
    let reply = Bench::new().json("madlab send NodeDescription --dr 0,1,5 --sm none");
    assert_eq!(reply["NodeString"], "spine001");
}

#[test]
fn a_directed_route_may_start_at_a_named_switch() {
    let reply = Bench::new().json("madlab send node-desc --to spine001 --dr 0,2");
    assert_eq!(reply["NodeString"], "leaf002");
}

#[test]
fn a_topology_comes_from_standard_input() {
    let line = "madlab discover --generate star:3 | madlab send node-info --to switch001 -t -";
    assert_eq!(Bench::new().json(line)["NumPorts"], 3);
}

#[test]
fn sim_host_says_where_to_attach() {
    let reply = Bench::new().json("SIM_HOST=leaf003 madlab send node-desc --dr 0");
    assert_eq!(reply["NodeString"], "leaf003");
}

#[test]
fn set_changes_a_field_and_shows_the_result() {
    let disable = "madlab send port-info --to leaf001 --mod 3 --set PortPhysicalState=3";
    assert_eq!(Bench::new().json(disable)["PortState"], 1);
}

#[test]
fn the_port_of_to_selects_the_counters() {
    assert_eq!(Bench::new().json("madlab send port-counters --to leaf001:3")["PortSelect"], 3);
}

#[test]
fn a_modifier_that_names_another_port_gets_a_warning() {
    for attribute in ["port-info", "port-counters", "port-info --opa"] {
        let ran = Bench::new().run(&format!("madlab send {attribute} --to leaf001:3 --mod 5"));
        assert_eq!(ran.status, Some(0));
        assert!(ran.err.contains("--to names port 3, but --mod names port 5"), "{}", ran.err);
    }
}

#[test]
fn a_modifier_that_contradicts_nothing_gets_no_warning() {
    for request in [
        "port-info --to leaf001:3 --mod 0x80000003",
        "port-info --to node0002 --mod 0",
        "lft --to leaf001:3 --mod 1",
    ] {
        assert_eq!(Bench::new().run(&format!("madlab send {request}")).err, "", "{request}");
    }
}

#[test]
fn the_modifier_selects_the_counters_on_omni_path() {
    let reply = Bench::new().json("madlab send port-counters --to leaf001 --mod 3 --opa");
    assert_eq!(reply["PortNumber"], 3);
}

#[test]
fn each_port_of_an_omni_path_response_has_a_line() {
    let shown = Bench::new().ok("madlab send port-info --to leaf001 --mod 0x07000001 --opa --json");
    assert_eq!(shown.lines().count(), 7);
}

#[test]
fn a_lab_finds_the_lid_of_a_gid() {
    let reply = Bench::new().json("madlab send port-counters --gid fe80::2:c903:10:5 --mod 1");
    assert_eq!(reply["PortSelect"], 1);
}

/// All that a script prints, in a lab that lasts for the whole of it.
fn said_by(script: &str) -> String {
    Bench::new().ok(&format!("madlab exec -- sh -c '{script}' 2>&1"))
}

#[test]
fn link_is_silent_when_it_gets_the_rate_that_was_asked_for() {
    assert_eq!(said_by("madlab link degrade node0003 1xDDR"), "");
}

#[test]
fn link_says_when_it_gets_a_lower_rate() {
    assert!(said_by("madlab link degrade node0003 2xEDR").contains("runs at 1xEDR"));
}

#[test]
fn link_says_when_a_port_stays_down() {
    let disable = "madlab send port-info --to leaf001:3 --set PortPhysicalState=3";
    assert!(said_by(&format!("{disable}; madlab link up leaf001:3")).contains("port 3 is down"));
}

#[test]
fn every_attribute_that_can_be_got_is_answered_by_a_host_or_a_switch() {
    let bench = Bench::new();
    let not_got = ["Notice", "Aggregate", "ClearPortStatus", "ConfigSpaceAccess", "AccessRegister"];
    let schemas = madlab_mad::attr::all().filter(|schema| {
        ![madlab::MgmtClass::SUBNET_ADMIN, madlab::MgmtClass::COMMUNICATION].contains(&schema.class)
            && !not_got.contains(&schema.layout.name)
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
fn decode_reads_binary_and_hex() {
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
        assert_eq!(decoded["Method"], 0x81);
        assert_eq!(decoded["NodeInfo"]["NumPorts"], 36);
    }
}

#[test]
fn decode_shows_every_mad_of_a_capture() {
    let bench = Bench::new();
    for options in ["", "--opa"] {
        let stats = bench.json(&format!("madlab stats --pcap sweep.pcap {options}"));
        let decoded = bench.ok("madlab decode sweep.pcap --json");
        assert_eq!(decoded.lines().count(), stats["transmitted"]);
    }
}

#[test]
fn decode_gives_the_date_and_time_of_a_captured_mad() {
    let shown = Bench::new().ok("madlab stats --pcap sweep.pcap >stats; madlab decode sweep.pcap");
    let time = humantime::parse_rfc3339(shown.split(' ').next().unwrap()).unwrap();
    assert!(time.elapsed().is_ok_and(|age| age.as_secs() < 600), "{time:?}");
}

#[test]
fn completions_have_the_options() {
    let complete = "source <(madlab completions bash); COMP_WORDS=(madlab send --ret) COMP_CWORD=2; _madlab madlab --ret send; echo $COMPREPLY";
    assert_eq!(Bench::new().ok(complete), "--retries\n");
}

#[test]
fn only_the_commands_that_take_a_real_port_offer_one() {
    let bench = Bench::new();
    let offering = bench.ok("madlab man --output pages; cd pages; grep -l -- '-device' *");
    assert_eq!(
        offering,
        "madlab-check.1\nmadlab-discover.1\nmadlab-map.1\nmadlab-recv.1\nmadlab-sa.1\nmadlab-send.1\n"
    );
    for (command, offers) in [("send", true), ("serve", false), ("exec", false), ("link up", false)]
    {
        assert_eq!(bench.ok(&format!("madlab {command} --help")).contains("--device"), offers);
    }
}

#[test]
fn decode_offers_no_option_of_a_lab() {
    let help = Bench::new().ok("madlab decode --help");
    assert!(help.contains("--json") && !help.contains("--topology"), "{help}");
}

#[test]
fn completions_leave_out_what_the_help_leaves_out() {
    let complete = "source <(madlab completions bash); COMP_WORDS=(madlab exec --de) COMP_CWORD=2; _madlab madlab --de exec; echo $COMPREPLY";
    assert_eq!(Bench::new().ok(complete), "\n");
}

#[test]
fn the_main_man_page_goes_to_standard_output() {
    assert!(Bench::new().ok("madlab man").contains(".TH madlab 1"));
}

#[test]
fn each_command_has_a_man_page_with_its_options() {
    let page = Bench::new().ok("madlab man --output pages; cat pages/madlab-fault-add.1");
    for option in ["at", "drop", "delay", "silent", "socket"] {
        assert!(page.contains(&format!(r"\fB\-\-{option}\fR")), "no --{option} in {page}");
    }
}
