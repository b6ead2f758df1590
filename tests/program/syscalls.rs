//! `madlab exec --intercept syscalls`.

use crate::*;

const EXEC: &str = "madlab exec --intercept syscalls";
/// Runs a dynamic program with only the filter between it and the lab.
const BARE: &str = "env MADLAB_ROOT=";
const DESCRIPTION: &str = "cat /sys/class/infiniband/mlx5_0/node_desc";

fn filtered(line: &str) -> String {
    let bench = Bench::new();
    bench.write("script", line);
    bench.ok(&format!("{EXEC} -- {BARE} bash -e script"))
}

fn with_source(name: &str) -> Bench {
    let bench = Bench::new();
    bench.ok(&format!("cp '{ROOT}/tests/outside/ib/{name}' ."));
    bench
}

fn with_blocking(linking: &str) -> Bench {
    let bench = with_source("blocking.c");
    bench.ok(&format!("cc {linking} -w blocking.c -o blocking"));
    bench
}

#[test]
fn an_empty_environment_loses_nothing() {
    assert_eq!(filtered(&format!("env -i {DESCRIPTION}")), "node0001 HCA-1\n");
}

#[test]
fn a_device_is_a_character_device_however_it_is_looked_at() {
    let shown = filtered(
        "test -c /dev/infiniband/umad0; stat -c '%F %t:%T' /dev/infiniband/issm0
        find /dev/infiniband -type c -name 'umad*'; ls -l /dev/infiniband/umad0 2>&1 | cut -c1",
    );
    assert_eq!(shown, "character special file e7:40\n/dev/infiniband/umad0\nc\n");
}

#[test]
fn each_listing_of_a_parent_has_the_labs_entries_once() {
    let listed = filtered(
        "for _ in 1 2; do echo /dev/infini*; done; ls /sys/class | grep -cx infiniband_mad",
    );
    assert_eq!(listed, "/dev/infiniband\n/dev/infiniband\n1\n");
}

#[test]
fn both_front_ends_show_the_same_tree() {
    let list = "find /sys/{class,devices}/infiniband* /dev/infiniband -printf '%p %y %l\\n' | sort";
    let preloaded = Bench::new().ok(&format!("madlab exec -- bash -c \"{list}\""));
    assert!(preloaded.contains("/ports/1/state f"));
    let filtered = filtered(list);
    let difference = filtered.lines().zip(preloaded.lines()).find(|(one, other)| one != other);
    assert_eq!((difference, filtered.len()), (None, preloaded.len()));
}

#[test]
fn sysfs_cannot_be_written_and_leads_nowhere_else() {
    let refused = filtered(
        "exec 2>&1; echo 9 >/sys/class/infiniband/mlx5_0/ports/1/lid || true
        cat /dev/infiniband/../../etc/passwd || true",
    );
    assert!(refused.contains("Permission denied") && refused.contains("No such file"), "{refused}");
}

#[test]
#[ignore = "needs python3"]
fn a_process_has_up_to_255_counters_open() {
    let script = r#"python3 -c '
import os
for count in range(300):
    try:
        os.open("/sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", os.O_RDONLY)
    except OSError as error:
        print(count, error.strerror)
        break'"#;
    assert_eq!(filtered(script), "255 Too many open files\n");
}

#[test]
fn a_counter_can_be_copied() {
    let counter = "/sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error";
    let line = format!(
        "madlab counters set node0001 SymbolErrorCounter=700 >&2; cp {counter} .; cat symbol_error"
    );
    assert_eq!(filtered(&line), "700\n");
}

#[test]
fn node_desc_can_be_written() {
    let line = format!("printf rack7 >/sys/class/infiniband/mlx5_0/node_desc; {DESCRIPTION}");
    assert_eq!(filtered(&line), "rack7\n");
}

#[test]
#[ignore = "needs python3"]
fn a_counter_that_is_kept_open_has_a_new_value_at_each_read_from_its_start() {
    let script = r#"python3 -c '
import os
fd = os.open("/sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", os.O_RDONLY)
for value, read in (700, lambda: os.pread(fd, 9, 0)), (8, lambda: os.read(fd, 9)):
    os.system(f"madlab counters set node0001 SymbolErrorCounter={value} >/dev/null")
    print(int(read()))'"#;
    assert_eq!(filtered(script), "700\n8\n");
}

#[test]
#[ignore = "needs prometheus-node-exporter and curl"]
fn node_exporter_reports_every_adapter_of_a_host_and_a_counter_that_changes() {
    let script = format!("'{ROOT}/tests/outside/ib/exporter.sh'");
    Bench::new().ok(&format!("madlab exec --generate rail:16,8 -- {script}"));
}

#[test]
fn a_shell_can_change_to_the_labs_directories() {
    let line =
        "cd /sys/class/infiniband/mlx5_0 && cat node_desc && cd /dev/infiniband && test -c umad0";
    assert_eq!(Bench::new().ok(&format!("{EXEC} -- sh -c '{line}'")), "node0001 HCA-1\n");
}

#[test]
#[ignore = "needs dash"]
fn a_child_that_ends_hides_no_file_from_its_shell() {
    // dash's handler of SIGCHLD lacks `SA_RESTART`.
    let line = r#"for _ in $(seq 200); do
        true & test -e /etc/passwd; test -r /etc/passwd; set -- /etc/passw[d]; test "$1" = /etc/passwd
    done"#;
    Bench::new().ok(&format!("{EXEC} -- dash -ec '{line}'"));
}

#[test]
#[ignore = "needs python3"]
fn a_signal_keeps_no_device_or_counter_from_being_closed() {
    let script = r#"
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
before = os.listdir("/proc/self/fd")
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for path in ["/dev/infiniband/umad0", "/sys/class/infiniband/mlx5_0/node_desc"] * 50:
    os.close(os.open(path, os.O_RDONLY))
signal.setitimer(signal.ITIMER_REAL, 0)
assert os.listdir("/proc/self/fd") == before"#;
    Bench::new().ok(&format!("{EXEC} -- python3 -c '{script}'"));
}

#[test]
fn a_nested_exec_moves_only_its_own_processes_whatever_it_asks_for() {
    let shown = filtered(&format!(
        "madlab exec --on node0002 -- sh -c '{DESCRIPTION}
            madlab exec --on node0003 --intercept preload -- {BARE} {DESCRIPTION}
            (setsid sh -c \"sleep 0.2; {DESCRIPTION}\" &) | cat'
        {DESCRIPTION}"
    ));
    assert_eq!(shown.replace(" HCA-1\n", " "), "node0002 node0003 node0002 node0001 ");
}

#[test]
fn a_lab_can_be_served_from_under_the_filter() {
    // Each of these has the server write sysfs while the outer `exec` waits for its answer.
    let inside = format!(
        "true </dev/infiniband/issm0; printf rack7 >/sys/class/infiniband/mlx5_0/node_desc
        {DESCRIPTION}"
    );
    let shown = filtered(&format!(
        "timeout -s KILL 50 madlab exec --generate star:2 -- sh -ec '{inside}'
        mkfifo ready; madlab serve --generate star:2 --socket lab >ready & read -r <ready
        timeout -s KILL 50 madlab exec --socket lab -- sh -ec '{inside}'
        {DESCRIPTION}"
    ));
    assert_eq!(shown, "rack7\nrack7\nnode0001 HCA-1\n");
}

#[test]
fn a_process_that_has_a_device_dies_with_a_nested_exec() {
    // The pipe to `cat` ends when the process that holds the device has.
    let holder = "(exec 3</dev/infiniband/umad0; kill -9 $PPID; exec sleep 600) & wait";
    let line = format!(
        "TMPDIR=$PWD madlab exec --on node0002 -- sh -c '{holder}' | timeout 30 cat; echo ended"
    );
    assert_eq!(filtered(&line), "ended\n");
}

#[test]
fn it_can_be_nested_in_the_preload() {
    let line = format!(
        "madlab exec -- {EXEC} --on node0002 -- {BARE} sh -c '{DESCRIPTION}; echo /dev/infini*'"
    );
    assert_eq!(Bench::new().ok(&line), "node0002 HCA-1\n/dev/infiniband\n");
}

#[test]
fn a_child_that_is_dropped_takes_its_descendants_with_it() {
    use madlab::exec::{Command, Intercept};

    let lab = madlab::Lab::builder().start().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "sh -c 'echo; exec sleep 600' & wait"]).intercept(Intercept::Syscalls);
    let mut child = command.stdout(Stdio::piped()).spawn(&lab).unwrap();
    let mut output = child.stdout.take().unwrap();
    output.read_exact(&mut [0]).unwrap();
    drop(child);
    assert_eq!(output.read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "needs cc and libibumad-dev"]
fn the_static_probe_is_answered_as_linux_answers_it() {
    let bench = Bench::new();
    bench.ok(&format!(
        "cp '{ROOT}'/tests/conformance/* . && cc -static -O1 probe.c -libumad -o probe"
    ));
    bench.ok(&format!("{EXEC} --on node0002 -- ./probe | diff linux-6.1.ib.txt -"));
    bench.ok("madlab exec --on node0002 --opa -- ./probe --jumbo | diff linux-6.1.opa.txt -");
    bench.fails("madlab exec --intercept preload -- ./probe", 2, "statically linked");
}

#[test]
#[ignore = "needs cc and libibumad-dev"]
fn a_call_that_blocks_is_interrupted_or_restarted_as_on_linux() {
    let expected = "read: EINTR\nwrite: ok\nrestarted read: ok\nissm: EAGAIN\nwaiting for issm: EINTR\n\
        issm of a process that ends: ok\n";
    assert_eq!(with_blocking("-static").ok("madlab exec -- ./blocking signals"), expected);
}

#[test]
#[ignore = "needs cc and libibumad-dev"]
fn a_device_is_shared_by_copies_and_children() {
    let expected = "fstat: ok\nwrite to a copy: ok\nwrite from nowhere: EFAULT\nread in a child: ok\n\
        read of another file: ok\nwrite after close: EBADF\n";
    let bench = with_blocking("-static");
    assert_eq!(bench.ok("madlab exec -- ./blocking descriptors"), expected);
    assert_eq!(bench.ok("ulimit -n 100; madlab exec -- ./blocking descriptors"), expected);
}

#[test]
#[ignore = "needs cc and libibumad-dev"]
fn no_kill_leaves_a_process_hanging() {
    for (linking, intercept) in [("-static", "syscalls"), ("", "preload")] {
        with_blocking(linking).ok(&format!("'{ROOT}/tests/outside/ib/kills.sh' {intercept}"));
    }
}

#[test]
#[ignore = "needs go, and root, to be an ordinary user"]
fn a_go_program_of_an_ordinary_user_sends_gets() {
    let bench = with_source("get.go");
    bench.ok(&format!(
        "CGO_ENABLED=0 GOCACHE=$PWD/cache go build get.go; cp '{MADLAB}' .; chmod 755 ."
    ));
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    assert_eq!(
        bench.ok(&format!("{nobody} ./madlab exec --on node0005 -- ./get")),
        "leaf002\n".repeat(8)
    );
    assert_eq!(bench.ok(&format!("{EXEC} -- {nobody} ./get")), "leaf001\n".repeat(8));
}

#[test]
#[ignore = "needs opensm and infiniband-diags"]
fn opensm_brings_a_subnet_up_through_the_filter() {
    let line = "opensm -o -f opensm.log >/dev/null; ibstat | grep -c Active";
    assert_eq!(
        Bench::new()
            .ok(&format!("OSM_CACHE_DIR=. OSM_TMP_DIR=. {EXEC} --sm none -- sh -c '{line}'")),
        "1\n"
    );
}

#[test]
#[ignore = "needs cc"]
fn a_sandbox_that_forbids_the_filter_is_named() {
    let bench = with_source("sandbox.c");
    bench.ok("cc sandbox.c -o sandbox");
    bench.fails(&format!("./sandbox seccomp {EXEC} -- true"), 1, "allows seccomp(2)");
    bench.fails(&format!("./sandbox listener {EXEC} -- true"), 1, "has a seccomp listener already");
    bench.fails(&format!("./sandbox memory {EXEC} -- true"), 1, "allows process_vm_readv(2)");
    bench.ok("./sandbox seccomp madlab exec -- true");
}
