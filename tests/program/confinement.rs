//! A program under `madlab exec` never finds this machine's own adapters by accident.

use crate::*;

const LIST: &str = "ls /sys/class/infiniband";
const NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

fn in_lab(line: &str) -> String {
    Bench::new().ok(&format!("madlab exec -- {line}"))
}

#[test]
fn a_child_with_an_empty_environment_stays_in_the_lab() {
    assert_eq!(in_lab(&format!("env -i {LIST}")), "mlx5_0\n");
}

#[test]
fn a_child_with_libraries_of_its_own_keeps_them_and_stays_in_the_lab() {
    let shown = in_lab(&format!("env LD_PRELOAD=libm.so.6 sh -c 'echo $LD_PRELOAD; {LIST}'"));
    assert!(shown.starts_with("libm.so.6:/") && shown.ends_with("\nmlx5_0\n"), "{shown}");
}

#[test]
fn an_empty_root_leaves_the_lab_on_purpose() {
    assert_eq!(in_lab("env MADLAB_ROOT= printenv LD_PRELOAD"), "\n");
}

#[test]
fn a_temporary_directory_of_any_name_will_do() {
    for name in ["a b", "a:b", "$LIB", &"long".repeat(30)] {
        let line = format!("mkdir '{name}'; TMPDIR=$PWD/'{name}' madlab exec -- {LIST}");
        assert_eq!(Bench::new().ok(&line), "mlx5_0\n");
    }
}

/// Runs a script in a mount namespace whose sysfs has the adapter `real_0`. It is only a directory.
fn beside_a_real_adapter(bench: &Bench, script: &str) -> Ran {
    let setup = "mount -t tmpfs none /sys/class
        mkdir -p /sys/class/infiniband/real_0 /sys/class/infiniband_cm /sys/class/net";
    bench.write("script", format!("set -e\n{setup}\n{script}"));
    bench.run("chmod 755 .; unshare --mount bash script")
}

#[track_caller]
fn assert_prints(script: &str, wanted: &str) {
    let ran = beside_a_real_adapter(&Bench::new(), script);
    assert_eq!((ran.status, &*ran.out, &*ran.err), (Some(0), wanted, ""));
}

#[track_caller]
fn assert_refused(script: &str, status: i32, reason: &str) {
    let ran = beside_a_real_adapter(&Bench::new(), script);
    assert!(ran.status == Some(status) && ran.err.contains(reason), "{:?} {}", ran.status, ran.err);
    assert_eq!(ran.out, "");
}

/// Makes every place for temporary files `noexec`, and copies `madlab` to `$own`, which is not one.
fn all_noexec() -> String {
    format!(
        "unset TMPDIR XDG_RUNTIME_DIR; own=/sys/class/net/madlab; cp '{MADLAB}' $own; cd /
        for place in /tmp /var/tmp /dev/shm /run /var/cache; do
            mount -t tmpfs -o noexec none $place
        done"
    )
}

#[test]
#[ignore = "needs root, to mount"]
fn the_real_adapter_is_hidden() {
    let shown = "/sys/class:\ninfiniband\ninfiniband_mad\ninfiniband_verbs\nnet\n\n/sys/class/infiniband:\nmlx5_0\n";
    assert_prints("madlab exec -- ls /sys/class /sys/class/infiniband", shown);
}

#[test]
#[ignore = "needs root, to mount"]
fn a_noexec_temporary_directory_will_do() {
    let mount = "mkdir tmp; mount -t tmpfs -o noexec none tmp";
    assert_prints(&format!("{mount}; TMPDIR=$PWD/tmp madlab exec -- {LIST}"), "mlx5_0\n");
}

#[test]
#[ignore = "needs root, to mount"]
fn the_library_is_loaded_from_memory_if_every_directory_is_noexec() {
    assert_prints(&format!("{}\n{NOBODY} $own exec -- env -i {LIST}", all_noexec()), "mlx5_0\n");
}

#[test]
#[ignore = "needs root, to mount and to be two users"]
fn another_user_finds_the_labs_sysfs() {
    assert_prints(&format!("umask 077; madlab exec -- {NOBODY} --reset-env {LIST}"), "mlx5_0\n");
}

const DESCRIBE: &str = "send node-desc --dr 0 --json";
const DESCRIBED: &str = "{\"NodeString\":\"node0001 HCA-1\"}\n";

/// A directory in which every user can run `./madlab`.
fn open_bench() -> Bench {
    let bench = Bench::new();
    bench.ok(&format!("cp '{MADLAB}' . && chmod 755 ."));
    bench
}

#[test]
#[ignore = "needs root, to be two users"]
fn a_program_that_changes_its_user_can_open_the_device_and_join_the_lab() {
    let bench = open_bench();
    let check = |wrapper: &str| {
        for way in ["--device mlx5_0", ""] {
            let line = format!("{wrapper} madlab exec -- {NOBODY} ./madlab {DESCRIBE} {way}");
            assert_eq!(bench.ok(&line), DESCRIBED);
        }
    };
    check("");
    check("unshare --pid --fork");
    let _server = bench.serve("");
    check("");
}

#[test]
#[ignore = "needs root, to be two users"]
fn another_users_process_that_the_program_did_not_start_cannot_join() {
    let outsider = format!("{NOBODY} ./madlab stats --socket $socket; status=$?; : >done");
    let line = format!(
        "mkfifo done; madlab exec -- sh -c 'echo $MADLAB_SOCKET; cat done' | \
         {{ read socket; {outsider}; exit $status; }}"
    );
    open_bench().fails(&line, 1, "Permission denied");
}

#[test]
#[ignore = "needs root, to be two users"]
fn roots_lab_writes_no_files_for_another_user() {
    let line = format!("madlab exec -- {NOBODY} ./madlab exec true");
    open_bench().fails(&line, 1, "only the lab's own user");
}

#[test]
#[ignore = "needs root, to make a PID namespace"]
fn a_client_joins_from_inside_or_outside_the_servers_pid_namespace() {
    let bench = Bench::new();
    let inside = format!("madlab exec -- unshare -Urpf madlab {DESCRIBE}");
    assert_eq!(bench.ok(&inside), DESCRIBED);
    let outside = format!(
        "mkfifo done; unshare -pf madlab exec -- sh -c 'echo $MADLAB_SOCKET; cat done' | \
         {{ read socket; madlab {DESCRIBE} --socket $socket; : >done; }}"
    );
    assert_eq!(bench.ok(&outside), DESCRIBED);
}

#[test]
#[ignore = "needs root, to mount"]
fn a_server_that_does_not_share_the_temporary_directory_is_an_error() {
    let bench = open_bench();
    let _server = bench.serve("");
    let script = "mkdir tmp; mount -t tmpfs none tmp; TMPDIR=$PWD/tmp madlab exec echo started";
    let ran = beside_a_real_adapter(&bench, script);
    assert!(ran.status == Some(1) && ran.err.contains("server does not see"), "{}", ran.err);
    assert_eq!(bench.ok("ls tmp") + &ran.out, "");
}

#[test]
#[ignore = "needs root, to mount"]
fn a_real_device_cannot_be_opened_by_another_name() {
    // No driver has this minor number, so the device is only a file.
    let setup = "mount -t tmpfs none /dev/shm; mknod /dev/shm/umad c 231 9999";
    assert_refused(&format!("{setup}; madlab exec -- cat /dev/shm/umad"), 1, "No such file");
}

#[test]
#[ignore = "needs root, to mount and to be two users"]
fn a_child_that_cannot_reach_the_library_is_refused() {
    let script = format!("{}\n$own exec -- {NOBODY} {LIST}", all_noexec());
    assert_refused(&script, 126, "could not load");
}

#[test]
#[ignore = "needs root, to mount, and cc"]
fn a_static_child_is_refused_unless_it_leaves_on_purpose() {
    let build = "echo 'int main(void) { return 7; }' | cc -static -x c -o static -";
    assert_refused(
        &format!("{build}; madlab exec -- timeout 9 ./static"),
        126,
        "statically linked",
    );
    assert_refused(&format!("{build}; madlab exec -- env MADLAB_ROOT= ./static"), 7, "");
}

#[test]
#[ignore = "needs root, to mount and to be two users"]
fn a_program_that_gains_rights_is_refused_and_so_is_such_a_child() {
    let grants = [
        ("chmod u+s", "is set-user-ID"),
        ("chmod g+s", "is set-group-ID"),
        ("setcap cap_net_raw=ep", "has file capabilities"),
    ];
    for (grant, reason) in grants {
        let setup = format!("cd /sys/class/net; cp '{MADLAB}' /bin/ls .; {grant} ls");
        assert_refused(&format!("{setup}; {NOBODY} ./madlab exec -- ./ls"), 2, reason);
        assert_refused(&format!("{setup}; {NOBODY} ./madlab exec -- env ./ls"), 126, reason);
    }
}

#[test]
#[ignore = "needs root, to mount and to be two users"]
fn a_child_with_two_user_ids_is_refused() {
    assert_refused(&format!("madlab exec -- setpriv --euid 65534 {LIST}"), 126, "IDs that differ");
}

#[test]
#[ignore = "needs root, to mount"]
fn ldd_works_beside_a_real_adapter() {
    assert_prints("madlab exec -- ldd /bin/true | grep -c libc.so", "1\n");
}
