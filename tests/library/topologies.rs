//! Topology files: their forms, their oddities, and their errors.

use madlab::NodeSummary;

use crate::subnet::{assert_all_reachable, assert_discovery_crosses_every_link};
use crate::*;

pub const CAPTURE: &str = r#"# Initiated from node 00000000000000b0 port 00000000000000b2

vendid=0x2c9
devid=0xc738
switchguid=0x10(10)
Switch	8 "S-0000000000000010"		# "say "hi" # now" base port 0 lid 9 lmc 0
[1][ext 1]	"H-00000000000000a0"[1](a7) 		# "alpha HCA-1" lid 4 4xFDR10
[2]	"H-00000000000000b0"[2](b2) 		# "beta" lid 4 1xXDR s=4 w=1 v=4

vendid=0x2c9
caguid=0xa0
Ca	1 "H-00000000000000a0"		# "alpha HCA-1"
[1](a7) 	"S-0000000000000010"[1][ext 1]		# lid 4 lmc 1 "say "hi" # now" lid 9 4xFDR10

caguid=0xb0
Ca	2 "H-00000000000000b0"		# "beta"
[2](b2) 	"S-0000000000000010"[2]		# lid 4 lmc 0 "say "hi" # now" lid 9 1xXDR
"#;

pub const NET: &str = r#"hcaguids=0x5000
module=rack
Switch 4 "leaf"
[1] "host"[1] w=2 s=2
@[2] "uplink"

Hca 1 "host"
[1] "leaf"[1]

module=
Switch 4 "core"
[3] "rack@uplink" e=2
do Baselid "core" 5
"#;

pub const XML: &str = r#"<?xml version="1.0"?>
<Report><LinkSummary>
<Link><Rate>50g</Rate>
<Port><NodeGUID>0x0011750101000001</NodeGUID><PortNum>1</PortNum><NodeType>FI</NodeType><NodeDesc>a &amp; b</NodeDesc></Port>
<Port><PortNum>7</PortNum><NodeType>SW</NodeType><NodeDesc>edge</NodeDesc></Port></Link>
</LinkSummary><Nodes><FIs><Node><NodeDesc>alone</NodeDesc></Node></FIs></Nodes></Report>
"#;

fn load(text: &str) -> Lab {
    builder().topology_text(text).unwrap().start().unwrap()
}

fn rate(lab: &Lab, port: &str) -> String {
    lab.node(port).unwrap().ports[0].rate.unwrap().to_string()
}

#[test]
fn a_capture_keeps_its_guids_descriptions_rates_and_valid_lids() {
    let lab = load(CAPTURE);
    assert_eq!(lab.open_default().unwrap().status().unwrap().guid().0, 0xb2);
    assert_eq!(lab.node("0x10").unwrap().description, r#"say "hi" # now"#);
    assert_eq!([rate(&lab, "alpha"), rate(&lab, "beta:2")], ["4xFDR10", "1xXDR"]);
    assert_eq!(["say", "alpha", "beta"].map(|name| lab.lid(name).unwrap().0), [9, 4, 1]);
    assert_all_reachable(&lab);

    let mut found = Vec::new();
    madlab::discovery::Discovery::default()
        .run(&lab.open_default().unwrap())
        .unwrap()
        .write_ibnetdiscover(&mut found)
        .unwrap();
    let again = load(&String::from_utf8(found).unwrap());
    assert!(lab.nodes().unwrap().iter().all(|node| again.node(&node.id).as_ref() == Ok(node)));
}

#[test]
fn a_file_as_people_save_it_is_the_same_subnet() {
    let from_bytes = |bytes: &[u8]| -> Vec<NodeSummary> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        builder().topology_file(&file).unwrap().start().unwrap().nodes().unwrap()
    };
    for clean in [CAPTURE, NET, XML] {
        let variants = [
            clean.replace('\n', "\r\n"),
            format!("\u{feff}{clean}"),
            clean.replace('\t', "    "),
            clean.replace('\t', ""),
            clean.replace('\t', " \u{a0} "),
            clean.replace("Switch", "SWITCH").replace("caguid", "CaGuid").replace("xXDR", "Xxdr"),
            format!("=~=~ PuTTY log =~=~\n[root@head ~]# ibnetdiscover\nSwitches are below\n{clean}[root@head ~]# "),
            clean.replace("\n[2]", "\nsrc/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110\n[2]"),
        ];
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(
                from_bytes(&variant),
                from_bytes(clean.as_bytes()),
                "{}",
                String::from_utf8_lossy(&variant)
            );
        }
    }
}

#[test]
fn the_port_labels_of_ibdiagnet2_make_no_difference() {
    let plain = load(include_str!("inputs/fabric.topo"));
    let labelled = load(include_str!("inputs/ibdiagnet2.ibnetdiscover"));
    assert_eq!(labelled.nodes().unwrap(), plain.nodes().unwrap());
    assert_eq!((labelled.nodes().unwrap().len(), labelled.warnings().len()), (9, 0));
}

#[test]
fn a_lab_warns_of_lines_that_have_lost_their_ends() {
    let lab = load(&CAPTURE.replace(" 4xFDR10", ""));
    assert!(lab.warnings()[0].starts_with("topology:7: lines look wrapped or cut"));
}

#[test]
fn a_lab_says_why_a_switch_behind_a_host_stays_in_init() {
    let switch = |name, port| format!("Switch 4 \"{name}\"\n[1] \"h\"[{port}]\n");
    let lab = load(&format!(
        "Ca 2 \"h\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n{}{}",
        switch("a", 1),
        switch("b", 2)
    ));
    assert_eq!(lab.node("b:1").unwrap().ports[0].state, madlab::attr::PortState::INIT);
    assert!(lab.warnings()[0].contains("are in separate subnets"));
}

#[test]
fn a_net_file_has_ibsims_keywords() {
    let lab = load(NET);
    assert_eq!(
        (lab.node("rack#host").unwrap().guid.0, rate(&lab, "rack#host"), rate(&lab, "core:3")),
        (0x5000, "4xDDR".into(), "4xEDR".into())
    );
    assert_eq!(lab.warnings(), ["topology:13: this command for ibsim's console is not run"]);
}

#[test]
fn xml_is_omni_path_and_may_be_in_pieces() {
    let lab = load(XML);
    assert_eq!((lab.flavor(), rate(&lab, "a & b")), (Flavor::Opa, "2xEDR".into()));
    assert!(lab.warnings()[0].contains("2 unconnected pieces"));
    assert_eq!(lab.route("a & b", "edge").unwrap().hops[0].to, "edge:7");
}

#[test]
fn an_error_gives_the_line_and_the_cause() {
    let cases = [
        (
            CAPTURE.replace("Ca\t2 \"H-00000000000000b0\"", "Ca 2 \"other\""),
            "topology:8: port 2 of \"say \"hi\" # now\" leads to \"H-00000000000000b0\", which the file never defines",
        ),
        (
            CAPTURE.replace("[2]\t\"H", "[1]\t\"H"),
            "topology:8: port 1 of \"say \"hi\" # now\" is already cabled to \"H-00000000000000a0\"[1] (line 7)",
        ),
        (
            CAPTURE.replace("\"[2]\t\t#", "\"[1]\t\t#"),
            "topology:8: port 2 of \"beta\" is already cabled",
        ),
        (
            CAPTURE.replace("[2]\t\"H", "[9]\t\"H"),
            "topology:8: \"say \"hi\" # now\" has 8 ports, so no port 9",
        ),
        (
            CAPTURE.replace("caguid=0xb0", "caguid=0xa0"),
            "topology:16: the GUID 0x00000000000000a0 is already that of \"alpha HCA-1\"",
        ),
        (
            "SW 5 1 0x0002c90300000001 4x QDR - CA 7 1 0x0002c90300000002".into(),
            "topology:1: the file is cut short in this line",
        ),
        (XML.replace("<PortNum>7", "<PortNum>seven"), "topology:5: \"seven\" is not a PortNum"),
        ("hello".into(), "there is no node"),
    ];
    for (text, message) in cases {
        assert_says(builder().topology_text(&text), message);
    }
}

#[test]
fn a_capture_that_is_cut_short_is_refused_or_whole() {
    let first_node = CAPTURE.find("\"S-").unwrap();
    for (text, from) in [(CAPTURE, first_node), (XML, 30)] {
        let whole = load(text).nodes().unwrap();
        for end in from..text.len() {
            match builder().topology_text(&text[..end]) {
                Ok(builder) => {
                    assert_eq!(builder.start().unwrap().nodes().unwrap(), whole, "cut at {end}")
                }
                Err(error) => {
                    assert!(error.to_string().contains("cut short"), "cut at {end}: {error}")
                }
            }
        }
    }
}

#[test]
#[ignore = "needs real clusters' topology files in MADLAB_TOPOLOGIES"]
fn every_host_of_a_real_cluster_is_reached_and_every_link_crossed() {
    let folder = std::env::var_os("MADLAB_TOPOLOGIES").expect("MADLAB_TOPOLOGIES is set");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|end| end == "topo" || end == "net"))
        .collect();
    assert!(!files.is_empty());
    for (file, flavor) in files.iter().flat_map(|file| FLAVORS.map(|flavor| (file, flavor))) {
        let lab = builder().topology_file(file).unwrap().flavor(flavor).start().unwrap();
        assert_all_reachable(&lab);
        assert_discovery_crosses_every_link(&lab);
    }
}
