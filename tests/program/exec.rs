//! `madlab exec`, with nothing but a shell.

use crate::*;

#[test]
fn a_shell_sees_a_live_sysfs_with_every_port_of_its_adapter() {
    let bench = Bench::new();
    bench.write(
        "two.net",
        "Switch 2 \"s\"\n[1] \"h\"[1]\n[2] \"h\"[2]\nHca 2 \"h\"\n[1] \"s\"[1]\n[2] \"s\"[2]",
    );
    let script = "cd /sys/class/infiniband/mlx5_0/ports; cat */state; madlab link down h:2; cat 2/state 1/rate; ls /dev/infiniband";
    let shown = bench.ok(&format!("madlab exec -t two.net -- sh -c '{script}'"));
    assert_eq!(
        shown,
        "4: ACTIVE\n4: ACTIVE\n1: DOWN\n10 Gb/sec (4X SDR)\nissm0\nissm1\numad0\numad1\nuverbs0\n"
    );
}

#[test]
fn a_command_inside_attaches_to_the_same_host_unless_it_starts_its_own_lab() {
    let script = "madlab discover --generate star:1 && madlab send node-desc --dr 0";
    let shown = Bench::new().ok(&format!("madlab exec --on node0007 -- sh -c '{script}'"));
    assert!(shown.ends_with("node0007 HCA-1\n"), "{shown}");
}

#[test]
fn the_directories_above_list_the_labs_entries_once() {
    let listed = Bench::new().ok("madlab exec -- ls -1 /sys/class /dev | grep infiniband");
    assert_eq!(listed, "infiniband\ninfiniband\ninfiniband_mad\ninfiniband_verbs\n");
}

#[test]
fn find_goes_into_the_labs_sysfs_and_comes_out_again() {
    let found = Bench::new().ok("madlab exec -- find /sys/class -path '*/gids/0'");
    assert_eq!(found, "/sys/class/infiniband/mlx5_0/ports/1/gids/0\n");
}

#[test]
fn a_path_leads_to_the_lab_however_it_is_spelt() {
    let script =
        "cat /dev/../sys//class/./infiniband/*/node_type; cd /sys/class; cat inf*/*/node_type";
    assert_eq!(Bench::new().ok(&format!("madlab exec -- sh -c '{script}'")), "1: CA\n1: CA\n");
}

#[test]
fn an_omni_path_adapter_is_hfi1_0() {
    assert_eq!(Bench::new().ok("madlab exec --opa -- ls /sys/class/infiniband"), "hfi1_0\n");
}

#[test]
fn only_a_mellanox_adapter_has_an_hca_type() {
    let has_it = "test -e /sys/class/infiniband/*/hca_type";
    let status =
        |flavor| Bench::new().run(&format!("madlab exec {flavor} sh -c '{has_it}'")).status;
    assert_eq!((status(""), status("--opa")), (Some(0), Some(1)));
}

#[test]
fn a_port_shows_10_gigabits_while_it_is_down() {
    let script = "cd /sys/class/infiniband/mlx5_0/ports/1; madlab link down node0001; cat rate; madlab link up node0001; cat rate";
    let shown = Bench::new().ok(&format!("madlab exec -- sh -c '{script}'"));
    assert_eq!(shown, "10 Gb/sec (4X SDR)\n100 Gb/sec (4X EDR)\n");
}

#[test]
fn sysfs_follows_a_change_of_the_nodes_guid() {
    let script = "madlab node set node0001 --guid 0xabcd00; cat /sys/class/infiniband/*/node_guid";
    assert_eq!(
        Bench::new().ok(&format!("madlab exec -- sh -c '{script}'")),
        "0000:0000:00ab:cd00\n"
    );
}

#[test]
fn a_nested_exec_moves_to_another_node() {
    let inner = "madlab exec --on spine002 -- cat /sys/class/infiniband/mlx5_0/node_desc";
    assert_eq!(Bench::new().ok(&format!("madlab exec -- {inner}")), "spine002\n");
}

#[test]
fn the_exit_status_is_the_programs() {
    assert_eq!(Bench::new().run("madlab exec -- sh -c 'exit 42'").status, Some(42));
}

#[test]
fn exec_dies_of_the_signal_that_ended_its_program() {
    assert_eq!(Bench::new().ok("madlab exec -- sh -c 'kill -USR1 $$'; echo $?"), "138\n");
}

#[test]
fn a_signal_to_exec_is_passed_on() {
    let script = "trap \"exit 7\" TERM; kill $PPID; sleep 100 & wait";
    assert_eq!(Bench::new().run(&format!("madlab exec -- sh -c '{script}'")).status, Some(7));
}

#[test]
fn a_signal_that_exec_was_told_to_ignore_is_ignored_by_its_program() {
    assert_eq!(Bench::new().ok("nohup madlab exec -- sh -c 'kill -HUP $$; echo alive'"), "alive\n");
}

#[test]
fn a_missing_program_is_status_127() {
    Bench::new().fails("madlab exec -- no-such-program", 127, "no such program");
}

#[test]
fn a_file_that_cannot_be_run_is_status_126() {
    Bench::new().fails("touch text; madlab exec -- ./text", 126, "./text: Permission denied");
}

#[test]
fn no_process_or_file_is_left_behind() {
    let bench = Bench::new();
    let left = bench.ok("madlab exec -- sh -c 'trap \"\" TERM; setsid sleep 1000 & echo /proc/$!; echo $MADLAB_ROOT'");
    assert!(
        left.lines().count() == 2 && left.lines().all(|path| !Path::new(path).exists()),
        "{left}"
    );
}
