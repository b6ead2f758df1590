//! The files that operators have, each of which shows the cluster of `inputs/fabric.topo`.

use std::path::PathBuf;

use madlab::attr::PhysicalState;
use madlab::decode::CaptureReader;
use madlab::{InputErrorKind, NodeNameMap, Sighting, Topology};

use crate::subnet::assert_all_reachable;
use crate::*;

pub const DUMPS: [&str; 8] = [
    "iblinkinfo.txt",
    "iblinkinfo-line.txt",
    "iblinkinfo-switches-only-old.txt",
    "ibnetdiscover-p.txt",
    "opensm-subnet.lst",
    "ibdiagnet2.lst",
    "ibdiagnet2.db_csv",
    "ibdiagnet2.net_dump",
];

pub fn input(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/library/inputs", name].iter().collect()
}

fn load(name: &str) -> Lab {
    builder().topology_file(input(name)).unwrap().start().unwrap()
}

/// Each port of each node, with its LID, its rate and where its cable leads.
fn cabling(lab: &Lab) -> Vec<String> {
    let mut lines = Vec::new();
    for node in lab.nodes().unwrap() {
        for port in &node.ports {
            let own = (node.kind, &node.description, port.number, port.lid);
            lines.push(format!("{own:?} {:?} {:?}", port.rate, port.peer));
        }
    }
    lines.sort();
    lines
}

fn guids(lab: &Lab) -> Vec<(u64, u64)> {
    let nodes = lab.nodes().unwrap();
    let of_ports =
        nodes.iter().flat_map(|node| node.ports.iter().map(|port| (node.guid.0, port.guid.0)));
    let mut guids: Vec<_> = of_ports.collect();
    guids.sort_unstable();
    guids
}

#[test]
fn every_dump_gives_the_cluster_with_at_most_one_warning() {
    let original = load("fabric.topo");
    for name in DUMPS {
        let lab = load(name);
        assert_eq!(cabling(&lab), cabling(&original), "{name}");
        assert_eq!(lab.warnings().len(), usize::from(!name.ends_with("db_csv")), "{name}");
        assert_all_reachable(&lab);
        if !name.contains("switches-only") {
            assert_eq!(guids(&lab), guids(&original), "{name}");
        }
    }
}

#[test]
fn a_dump_as_people_save_it_is_the_same_topology() {
    for name in DUMPS {
        let clean = std::fs::read_to_string(input(name)).unwrap().replace('\r', "");
        let variants = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " \n\n"),
            format!("\u{feff}[root@head ~]# cat it\nibwarn: [42] mad_rpc: failed\n{clean}$ "),
        ];
        let loaded = |text: &str| cabling(&builder().topology_text(text).unwrap().start().unwrap());
        assert!(variants.iter().all(|variant| loaded(variant) == loaded(&clean)), "{name}");
    }
}

#[test]
fn a_dump_that_is_cut_anywhere_is_refused_or_starts() {
    for name in DUMPS {
        let text = std::fs::read_to_string(input(name)).unwrap();
        for end in (0..text.len()).step_by(61) {
            match Topology::from_text(&text[..end]) {
                Ok(topology) => {
                    let lab = builder().topology(topology).start().unwrap();
                    assert!((1..=10).contains(&lab.nodes().unwrap().len()), "{name} to {end}");
                }
                Err(error) => assert!(error.to_string().starts_with("topology:")),
            }
        }
    }
}

#[test]
fn a_twin_has_the_disabled_ports_and_slow_links_of_its_cluster() {
    let lab = load("iblinkinfo.txt");
    let port = |name| lab.node(name).unwrap().ports.remove(0);
    assert_eq!(port("lid:3:5").physical_state, PhysicalState::DISABLED);
    assert_eq!(
        ["io", "lid:3:12", "host3"].map(|name| port(name).is_degraded()),
        [true, true, false]
    );
}

#[test]
fn a_snapshot_is_an_omni_path_lab() {
    let lab = load("opareport-snapshot.xml");
    let original = builder().generate("star:1").unwrap().flavor(Flavor::Opa).start().unwrap();
    assert_eq!((lab.flavor(), cabling(&lab)), (Flavor::Opa, cabling(&original)));
}

#[test]
fn a_node_name_map_adds_names_and_changes_no_description() {
    let lab = load("fabric.topo");
    lab.set_node_names(&NodeNameMap::from_file(input("node-name-map")).unwrap()).unwrap();
    let nodes = lab.nodes().unwrap();
    let names: Vec<_> = nodes.iter().filter_map(|node| node.mapped_name.as_deref()).collect();
    assert_eq!(names, ["leaf-a", "leaf-b (rack 2) ", "login1", "storage"]);
    assert_eq!(lab.node("login1").unwrap(), lab.node("host2 HCA-1").unwrap());
    assert_eq!(lab.find_nodes("leaf-*").unwrap().len(), 2);
    assert_eq!(lab.route("login1", "leaf-b").unwrap().hops[0].to, "leaf-a:2");
}

/// The number of frames in a capture, and its MADs.
fn capture(name: &str) -> (u64, Vec<Sighting>) {
    let mut reader = CaptureReader::open(input(name)).unwrap();
    let mads = reader.by_ref().map(Result::unwrap).collect();
    (reader.records(), mads)
}

fn bytes(mads: &[Sighting]) -> Vec<&[u8]> {
    mads.iter().map(|mad| &mad.bytes[..]).collect()
}

#[test]
fn the_link_type_infiniband_has_the_mads_of_erf() {
    let ((_, erf), (frames, bare)) = (capture("erf.pcap"), capture("infiniband-247.pcap"));
    assert_eq!((erf.len(), frames, bytes(&bare)), (11, 12, bytes(&erf)));
}

#[test]
fn roce_has_the_same_mads_over_ipv4_and_over_a_vlan_and_ipv6() {
    let ((frames, v4), (_, v6)) =
        (capture("rocev2-cm.pcap"), capture("rocev2-cm-vlan-ipv6.pcapng"));
    for mads in [&v4, &v6] {
        let attributes: Vec<_> = mads.iter().map(|mad| mad.header().attribute_id()).collect();
        assert_eq!((frames, attributes), (8, vec![0x10, 0x13, 0x14, 0x15, 0x16]));
        assert!(mads.iter().all(|mad| mad.bytes.len() == 256));
        assert_eq!(mads[0].bytes[24..28], [0x11, 0x11, 0, 1]);
    }
    assert_eq!((v6[1].time - v6[0].time, &v6[0].from), (ms(1), &v6[1].to));
}

#[test]
fn each_interface_of_a_pcapng_file_has_its_own_link_type() {
    let (frames, mads) = capture("erf-and-rocev2-big-endian.pcapng");
    assert_eq!((frames, mads.len(), &mads[..11]), (14, 14, &capture("erf.pcap").1[..]));
}

#[test]
fn a_pcapng_file_that_is_cut_in_a_block_ends_with_an_error() {
    let file = std::fs::read(input("erf-and-rocev2-big-endian.pcapng")).unwrap();
    let last = CaptureReader::new(&file[..file.len() - 99]).unwrap().last().unwrap();
    assert_eq!(last.unwrap_err().kind(), InputErrorKind::CutShort);
}
