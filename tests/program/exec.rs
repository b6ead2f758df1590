//! `madlab exec`, with nothing but a shell.

use crate::*;

#[test]
fn a_shell_sees_a_live_sysfs_with_every_port_of_its_host() {
    let bench = Bench::new();
    bench.write(
        "two.net",
        "Switch 2 \"s\"\n[1] \"h\"[1]\n[2] \"h\"[2]\nHca 2 \"h\"\n[1] \"s\"[1]\n[2] \"s\"[2]",
    );
    let script = "cd /sys/class/infiniband/mlx5_0/ports; cat */state; madlab link down h:2; cat 2/state 1/rate; ls /dev/infiniband";
    let shown = bench.ok(&format!("madlab exec -t two.net -- sh -c '{script}'"));
    assert_eq!(
        shown,
        "4: ACTIVE\n4: ACTIVE\n1: DOWN\n10 Gb/sec (4X SDR)\nissm0\nissm1\numad0\numad1\n"
    );
    assert!(bench.ok("madlab exec --on node0007 -- sh -c 'madlab discover -t two.net && madlab send node-desc --dr 0'").ends_with("node0007 HCA-1\n"));
    assert_eq!(bench.ok("madlab exec --opa -- ls /sys/class/infiniband"), "hfi1_0\n");
    assert_eq!(
        bench.ok(
            "madlab exec -- madlab exec --on spine002 -- cat /sys/class/infiniband/mlx5_0/node_desc"
        ),
        "spine002\n"
    );
}

#[test]
fn the_status_and_signals_are_passed_on() {
    let bench = Bench::new();
    assert_eq!(bench.run("madlab exec -- sh -c 'exit 42'").status, Some(42));
    assert_eq!(bench.ok("madlab exec -- sh -c 'kill -USR1 $$'; echo $?"), "138\n");
    assert_eq!(
        bench
            .run("madlab exec -- sh -c 'trap \"exit 7\" TERM; kill $PPID; sleep 100 & wait'")
            .status,
        Some(7)
    );
    assert_eq!(bench.ok("nohup madlab exec -- sh -c 'kill -HUP $$; echo alive'"), "alive\n");
    bench.fails("madlab exec -- no-such-program", 127, "no such program");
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
