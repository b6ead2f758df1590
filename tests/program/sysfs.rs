//! What a shell finds in an adapter's sysfs.

use crate::*;

/// What a script prints in the directory of the default host's adapter.
#[track_caller]
fn in_adapter(options: &str, script: &str) -> String {
    let bench = Bench::new();
    bench.write("script", format!("set -e; here=$PWD; cd /sys/class/infiniband/*\n{script}"));
    bench.ok(&format!("madlab exec {options} -- sh script"))
}

const SET: &str = "madlab counters set node0001:1";

#[test]
fn a_counter_is_read_when_its_file_is_however_the_path_is_spelt() {
    let script = format!(
        "{SET} PortRcvErrors=1; cat $PWD/ports/1/counters/port_rcv_errors
        {SET} PortRcvErrors=2; cat device/infiniband/*/ports/1/counters/port_rcv_errors
        {SET} PortRcvErrors=3; grep -rhx 3 ports/1/counters
        {SET} PortRcvErrors=4; find . -name port_rcv_errors -execdir cat {{}} +
        {SET} PortRcvErrors=5; cd ports/1/counters; sed -n p port_rcv_errors"
    );
    assert_eq!(in_adapter("", &script), "1\n2\n3\n4\n5\n");
}

#[test]
fn a_counter_is_read_at_the_read_and_not_at_the_open() {
    let script = format!(
        "exec 3<ports/1/counters/link_downed; {SET} LinkDownedCounter=9; read n <&3; echo $n"
    );
    assert_eq!(in_adapter("", &script), "9\n");
}

#[test]
fn a_counter_agrees_with_the_pma_and_is_cleared_with_it() {
    let script = format!(
        "{SET} SymbolErrorCounter=70000; cat ports/1/counters/symbol_error
        madlab send port-counters --to node0001:1 | awk '/SymbolErrorCounter/ {{ print $2 }}'
        madlab send port-counters --to node0001:1 --set CounterSelect=1 >/dev/null
        cat ports/1/counters/symbol_error"
    );
    assert_eq!(in_adapter("", &script), "65535\n65535\n0\n");
}

#[test]
fn hfi1_shows_a_counter_in_both_of_its_directories() {
    let script = format!(
        "{SET} PortRcvErrors=7; cat ports/1/counters/port_rcv_errors hw_counters/DcRecvErr"
    );
    assert_eq!(in_adapter("--opa", &script), "7\n7\n");
}

#[test]
fn hfi1_shows_the_maps_that_a_manager_has_set() {
    let script = "madlab send sl-to-sc-mapping-table --dr 0 --set SC[2]=9 >/dev/null
        cat ports/1/sl2sc/2 ports/1/vl2mtu/15";
    assert_eq!(in_adapter("--opa", script), "9\n2048\n");
}

#[test]
fn the_tree_can_be_copied_with_its_present_counters() {
    let script = format!(
        "{SET} PortXmitWait=123456; cp -r ports $here; cat $here/ports/1/counters/port_xmit_wait
        chmod -R u+w $here"
    );
    assert_eq!(in_adapter("", &script), "123456\n");
}

#[test]
fn a_description_that_is_written_is_read_back_at_once_and_by_the_sma() {
    let script = "for n in 1 2 3; do printf row$n >node_desc; cat node_desc; done
        echo lined >$PWD/node_desc; madlab send node-desc --dr 0 --json";
    assert_eq!(in_adapter("", script), "row1\nrow2\nrow3\n{\"NodeString\":\"lined\\n\"}\n");
}

#[test]
fn a_description_is_cut_at_64_bytes() {
    let shown = in_adapter("", "printf %0100d 0 | tee node_desc >/dev/null; cat node_desc");
    assert_eq!(shown, "0".repeat(64) + "\n");
}

#[test]
fn no_other_file_can_be_written() {
    let script = "for file in $PWD/node_guid ports/1/counters/link_downed; do
        echo 1 | tee $file 2>&1 | grep -c 'Permission denied'; done";
    assert_eq!(in_adapter("", script), "1\n1\n");
}

#[test]
fn device_leads_to_a_pci_function() {
    let script = "readlink device; cd device; cat vendor device numa_node current_link_speed
        ls infiniband_verbs";
    let wanted = "../../../devices/infiniband/0000:18:00.0\n0x15b3\n0x1017\n0\n8.0 GT/s PCIe\n";
    assert_eq!(in_adapter("", script), format!("{wanted}uverbs0\n"));
}

#[test]
fn a_device_is_a_character_device() {
    let script = "test -c /dev/infiniband/umad0; cd /dev/infiniband; stat -c '%F %Hr:%Lr' issm0
        find . -type c | sort; cat /sys/class/infiniband_mad/issm0/dev";
    let wanted = "character special file 231:64\n./issm0\n./umad0\n./uverbs0\n231:64\n";
    assert_eq!(in_adapter("", script), wanted);
}

#[test]
fn a_file_elsewhere_with_such_a_name_is_left_alone() {
    let script = "cd $here; echo own >node_desc; : >umad0; test -f umad0; cat node_desc";
    assert_eq!(in_adapter("", script), "own\n");
}
