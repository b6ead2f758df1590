//! An operator's dumps and node name map on the command line.

use crate::*;

fn with_inputs() -> Bench {
    let bench = Bench::new();
    bench.ok(&format!("cp -r '{ROOT}/tests/library/inputs' dumps"));
    bench
}

#[test]
fn of_ibdiagnet2s_folder_the_db_csv_is_read() {
    let ran = with_inputs().run("madlab node show store1 -t dumps");
    assert_eq!((ran.status, &*ran.err), (Some(0), ""));
    assert!(ran.out.contains("0x0002c90300b00050"), "{}", ran.out);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let bench = with_inputs();
    bench.fails("gzip <dumps/fabric.topo | madlab discover -t -", 2, "compressed with gzip");
    bench.fails("madlab discover --json >ours; madlab discover -t ours", 2, "madlab's own JSON");
}

#[test]
fn a_node_name_map_names_the_nodes_of_a_new_lab() {
    let bench = with_inputs();
    let options = "-t dumps/iblinkinfo.txt --node-name-map dumps/node-name-map";
    assert!(bench.ok(&format!("madlab route login1 storage {options}")).contains("-> leaf-a:2"));
    assert!(bench.ok(&format!("madlab discover {options}")).contains("# \"leaf-a\""));
    let node = bench.json(&format!("madlab node show login1 {options}"));
    assert_eq!([&node["name"], &node["NodeDescription"]], ["login1", "host2 HCA-1"]);
    let slowed = format!("madlab node show host2 --profile login1=connectx {options}");
    assert!(bench.ok(&slowed).contains("xQDR"));
    bench.fails("madlab discover --node-name-map dumps/fabric.topo", 2, "fabric.topo:6: expected");
}

#[test]
fn a_node_name_map_names_the_nodes_of_a_running_lab() {
    let line = "madlab send node-description --to login1 --node-name-map dumps/node-name-map";
    let out = with_inputs().ok(&format!("madlab exec -t dumps/fabric.topo -- {line}"));
    assert!(out.contains("host2 HCA-1"), "{out}");
}

#[test]
fn decode_shows_the_mads_of_a_pipe_before_it_ends() {
    let bench = with_inputs();
    let writer =
        "cat dumps/rocev2-cm-vlan-ipv6.pcapng; until grep -q Disconnect out; do sleep 0.1; done";
    bench.ok(&format!("touch out; ({writer}) | madlab decode >out"));
    assert_eq!(bench.ok("wc -l <out"), "5\n");
}

#[test]
fn a_node_name_map_names_the_findings_of_check_and_the_nodes_of_its_plan() {
    let (bench, map) = (with_inputs(), "--node-name-map dumps/node-name-map");
    for line in [
        format!("madlab check -t dumps/iblinkinfo.txt {map}"),
        format!("madlab exec -t dumps/iblinkinfo.txt {map} -- madlab check"),
        format!("madlab exec -t dumps/iblinkinfo.txt -- madlab check --device mlx5_0 {map}"),
    ] {
        let out = bench.run(&line).out;
        assert!(out.contains("inactive-port: leaf-b (rack 2) :5 is Down"), "{line}: {out}");
        assert!(out.ends_with(" 3 findings\n"), "{line}: {out}");
    }
    let elsewhere = "sed 's/0002c903/0002c904/g; s/2c90300/2c90400/g'";
    bench.ok(&format!("madlab discover -t dumps/fabric.topo {map} | {elsewhere} >plan"));
    bench.fails("madlab check -t dumps/fabric.topo --against plan >&2", 1, "missing-node: leaf-a");
    bench.ok(&format!("madlab check -t dumps/fabric.topo --against plan {map}"));
}

#[test]
fn decode_names_a_compressed_capture() {
    with_inputs().fails("gzip <dumps/erf.pcap | madlab decode", 2, "compressed with gzip");
}
