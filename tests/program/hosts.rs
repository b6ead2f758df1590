//! Hosts of several adapters.

use madlab::{Flavor, Lab, Topology, exec};

use crate::*;

const RAILS: &str = "--generate rail:2,3";
const LIST: &str = "ls /sys/class/infiniband";

#[test]
fn a_host_has_all_its_adapters_each_with_its_own_devices() {
    let script = "cd /sys/class; cat infiniband/*/node_desc infiniband_mad/umad2/ibdev
        cat infiniband/*/device/numa_node; madlab send node-desc --dr 0 --device mlx5_1 --json";
    let shown = Bench::new().ok(&format!("madlab exec {RAILS} --on node0002 -- sh -ec '{script}'"));
    let descriptions = "node0002 mlx5_0\nnode0002 mlx5_1\nnode0002 mlx5_2\n";
    let asked = "{\"NodeString\":\"node0002 mlx5_1\"}\n";
    assert_eq!(shown, format!("{descriptions}mlx5_2\n0\n0\n1\n{asked}"));
}

#[test]
fn naming_one_adapter_or_nothing_gives_a_single_device() {
    for on in ["", "--on 'node0002 mlx5_2'", "--on 'node0002 mlx5_2:1'"] {
        assert_eq!(Bench::new().ok(&format!("madlab exec {RAILS} {on} -- {LIST}")), "mlx5_0\n");
    }
}

#[test]
fn each_adapter_has_its_own_counters() {
    let script = "madlab counters set \"node0001 mlx5_1\" PortRcvErrors=4
        cat /sys/class/infiniband/*/ports/1/counters/port_rcv_errors";
    let line = format!("madlab exec {RAILS} --on node0001 -- sh -ec '{script}'");
    assert_eq!(Bench::new().ok(&line), "0\n4\n0\n");
}

#[test]
fn commands_inside_stay_on_the_host_whatever_its_adapters_are_called() {
    let script = format!(
        "printf first >/sys/class/infiniband/mlx5_0/node_desc
        madlab send node-desc --dr 0 --json; madlab exec -- {LIST}"
    );
    let shown = Bench::new().ok(&format!("madlab exec {RAILS} --on node0002 -- sh -ec '{script}'"));
    assert_eq!(shown, "{\"NodeString\":\"first\"}\nmlx5_0\nmlx5_1\nmlx5_2\n");
}

#[test]
fn a_nested_exec_stays_on_a_single_adapter_that_has_a_new_description() {
    let file = "/sys/class/infiniband/mlx5_0/node_desc";
    let script = format!("printf renamed >{file}; madlab exec -- cat {file}");
    let line = format!("madlab exec --on node0002 -- sh -ec '{script}'");
    assert_eq!(Bench::new().ok(&line), "renamed\n");
}

#[test]
fn node_show_takes_a_host_and_names_the_devices() {
    let bench = Bench::new();
    let shown = bench.ok(&format!("madlab node show node0002 {RAILS} | grep -o 'mlx5_. of .*'"));
    assert_eq!(shown, "mlx5_0 of node0002\nmlx5_1 of node0002\nmlx5_2 of node0002\n");
    let node = bench.json(&format!("madlab node show 'node0002 mlx5_1' {RAILS}"));
    assert_eq!((&node["host"], &node["device"]), (&"node0002".into(), &"mlx5_1".into()));
}

#[test]
fn a_host_can_have_adapters_in_a_second_lab() {
    let bench = Bench::new();
    let _other = bench.start("serve --socket opa.sock --opa", "ready");
    let script = format!(
        "{LIST}; madlab counters set --socket opa.sock node0007 PortRcvErrors=4
        cat /sys/class/infiniband/hfi1_0/ports/1/counters/port_rcv_errors
        madlab send node-desc --dr 0 --device hfi1_0 --json"
    );
    let options = format!("{RAILS} --on node0002 --also node0007=opa.sock");
    let shown = bench.ok(&format!("madlab exec {options} -- sh -ec '{script}'"));
    assert_eq!(shown, "hfi1_0\nmlx5_0\nmlx5_1\nmlx5_2\n4\n{\"NodeString\":\"node0007 HCA-1\"}\n");
}

#[test]
fn a_device_whose_name_another_lab_has_taken_gets_the_next() {
    let start = |flavor| Lab::builder().generate("rail:2,2").unwrap().flavor(flavor).start();
    let [compute, storage, other] =
        [Flavor::Ib, Flavor::Ib, Flavor::Opa].map(|it| start(it).unwrap());
    let mut command = exec::Command::new("ls");
    command.arg("/sys/class/infiniband").on("node0002");
    let output = command.also(&storage, None).also(&other, None).output(&compute).unwrap();
    assert_eq!(output.stdout, b"hfi1_0\nhfi1_1\nmlx5_0\nmlx5_1\nmlx5_2\nmlx5_3\n");
}

#[test]
fn a_program_is_ended_when_its_second_lab_goes() {
    let bench = Bench::new();
    let other = bench.start("serve --socket opa.sock --opa", "ready");
    let script = format!("kill {}; exec sleep 100", other.0.id());
    bench.fails(&format!("madlab exec --also opa.sock -- sh -c '{script}'"), 1, "has gone");
}

#[test]
fn a_topology_in_code_names_its_hosts_outright() {
    let mut topology = Topology::builder();
    topology.adapter("left", 1).host("gpu", "ibp26s0f0");
    topology.adapter("right", 1).host("gpu", "ibp3s0f0");
    topology.cable(("left", 1), ("right", 1));
    let lab = Lab::builder().topology(topology.build().unwrap()).start().unwrap();
    let (device, adapter) = &lab.host("gpu").unwrap().adapters[0];
    assert_eq!((&**device, &*adapter.description), ("ibp3s0f0", "right"));
    let output = exec::Command::new("ls").arg("/sys/devices/infiniband").on("gpu").output(&lab);
    assert_eq!(output.unwrap().stdout, b"0000:03:00.0\n0000:1a:00.0\n");
}

#[test]
fn a_program_can_be_given_64_adapters_and_no_more() {
    let bench = Bench::new();
    let line = |count: usize| {
        let adapter = |index| format!("Ca 1 \"H-{index}\" # \"big {index}\"\n");
        bench.write("big.topo", (0..count).map(adapter).collect::<String>());
        format!("madlab exec -t big.topo --sm none --on big -- {LIST} | wc -l")
    };
    assert_eq!(bench.ok(&line(64)), "64\n");
    bench.fails(&line(65), 2, "64 adapters");
}

#[test]
#[ignore = "needs infiniband-diags, and real clusters' topology files in MADLAB_TOPOLOGIES"]
fn the_hosts_of_real_clusters() {
    let on_dgx = "madlab exec -t \"$MADLAB_TOPOLOGIES\"/dgx-ndr-2025.topo --on a08-p1-dgx-04-c17";
    let script = "ibstat -l; smpquery -C mlx5_4 -D nodedesc 0 | grep -o \"a08.*\"";
    let shown = Bench::new().ok(&format!("{on_dgx} --sm none -- sh -ec '{script}'"));
    assert_eq!(shown, "mlx5_0\nmlx5_1\nmlx5_4\nmlx5_5\na08-p1-dgx-04-c17 mlx5_4\n");

    let folder = PathBuf::from(std::env::var_os("MADLAB_TOPOLOGIES").unwrap());
    let topology = Topology::from_file(folder.join("selene-storage-hdr.topo")).unwrap();
    let lab = Lab::builder().topology(topology).subnet_manager(madlab::SubnetManager::None);
    let hosts = lab.start().unwrap().hosts().unwrap();
    let is_dgx = |host: &&madlab::HostSummary| {
        host.adapters.iter().map(|(device, _)| device).eq(["mlx5_4", "mlx5_10"])
    };
    assert_eq!(hosts.iter().filter(is_dgx).count(), 458);
}
