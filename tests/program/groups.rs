//! A lab that is open to a group. These tests need root, to be several users.

use crate::*;

const OWNER: &str = "setpriv --reuid 5000 --regid 5000 --groups 4000";
const MEMBER: &str = "setpriv --reuid 5001 --regid 5001 --groups 3000,4000";
const PRIMARY_MEMBER: &str = "setpriv --reuid 5002 --regid 4000 --clear-groups";
const OUTSIDER: &str = "setpriv --reuid 5003 --regid 5003 --groups 3000";
const DESCRIBED: &str = "{\"NodeString\":\"node0002 HCA-1\"}\n";

/// A directory in which every user can run `./madlab`. `run` is the owner's, and `public` like `/tmp`.
fn bench() -> Bench {
    let bench = Bench::new();
    bench.ok(&format!(
        "cp '{MADLAB}' . && chmod 755 . && install -d -o 5000 run && mkdir -m 1777 public"
    ));
    bench
}

/// Serves a small lab as a user, and waits until it is ready.
fn serve(bench: &Bench, user: &str, options: &str) -> Background {
    let line =
        format!("umask 077; exec {user} ./madlab serve --generate star:2 {options} 2>errors");
    let mut command = bench.command("sh");
    let mut server =
        Background(command.args(["-c", &line]).stdout(Stdio::piped()).spawn().unwrap());
    let mut ready = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut ready).unwrap();
    assert!(ready.starts_with("ready"), "{}", bench.ok("cat errors"));
    server
}

fn served() -> (Bench, Background) {
    let bench = bench();
    let server = serve(&bench, OWNER, "--socket run/lab --group 4000");
    (bench, server)
}

fn describe(user: &str, socket: &str) -> String {
    format!("{user} ./madlab send node-desc --to node0002 --json --socket {socket}")
}

#[test]
#[ignore = "needs root, to be several users"]
fn members_join_by_their_own_group_or_a_supplementary_one() {
    let (bench, _server) = served();
    let in_many = "setpriv --reuid 5001 --regid 5001 --groups $(seq -s, 3000 4000)";
    for user in [OWNER, MEMBER, PRIMARY_MEMBER, in_many] {
        assert_eq!(bench.ok(&describe(user, "run/lab")), DESCRIBED);
    }
    assert_eq!(bench.ok("cat errors"), "");
}

#[test]
#[ignore = "needs root, to be several users, and python3"]
fn nobody_else_joins_even_if_the_file_lets_them() {
    let (bench, _server) = served();
    bench.fails(&describe(OUTSIDER, "run/lab"), 1, "Permission denied");
    bench.fails(&describe("", "run/lab"), 1, "not open to a group of yours");
    // A client that makes no checks of its own is hung up on by the server.
    bench.ok("chmod 666 run/lab");
    let client = "import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.connect('run/lab'); print(s.recv(9))";
    for user in [OUTSIDER, ""] {
        assert_eq!(
            bench.ok(&format!("timeout 20 {user} /usr/bin/python3 -c \"{client}\"")),
            "b''\n"
        );
    }
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_members_program_has_devices_and_a_sysfs_that_follows_the_lab() {
    let script = "set -e; state=/sys/class/infiniband/mlx5_0/ports/1/state
        ./madlab send node-desc --dr 0 --json --device mlx5_0
        ./madlab exec --on node0001 -- cat /sys/class/infiniband/mlx5_0/node_desc
        cat $state; ./madlab link down node0002 >/dev/null; cat $state";
    for intercept in ["preload", "syscalls"] {
        let (bench, _server) = served();
        let exec = format!("{MEMBER} ./madlab exec --socket run/lab --intercept {intercept}");
        let shown = bench.ok(&format!("{exec} --on node0002 -- sh -c '{script}'"));
        assert_eq!(shown, format!("{DESCRIBED}node0001 HCA-1\n4: ACTIVE\n1: DOWN\n"));
        // The server has dealt with the end of `exec` before it answers a later command.
        bench.ok(&format!("{MEMBER} ./madlab stats --socket run/lab"));
        assert_eq!(bench.ok("ls run/lab.hosts"), "");
    }
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_member_reads_live_counters_and_writes_node_desc() {
    let script = "set -e; adapter=/sys/class/infiniband/mlx5_0
        ./madlab counters set node0001 SymbolErrorCounter=7 >/dev/null
        echo renamed >$adapter/node_desc
        cat $adapter/ports/1/counters/symbol_error; head -1 $adapter/node_desc";
    for intercept in ["preload", "syscalls"] {
        let (bench, _server) = served();
        let exec = format!("{MEMBER} ./madlab exec --socket run/lab --intercept {intercept}");
        assert_eq!(bench.ok(&format!("{exec} -- sh -c '{script}'")), "7\nrenamed\n");
    }
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_member_is_told_that_a_groups_host_has_one_lab() {
    let (bench, _server) = served();
    let line = format!("{MEMBER} ./madlab exec --socket run/lab --also node0002=run/lab true");
    bench.fails(&line, 2, "cannot have adapters in a second lab");
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_member_can_write_nowhere_in_the_servers_directory() {
    let (bench, _server) = served();
    let find = "find run/lab.hosts ! -type l -writable; test -d run/lab.hosts/host1/sys";
    assert_eq!(bench.ok(&format!("{MEMBER} ./madlab exec --socket run/lab -- sh -c '{find}'")), "");
}

#[test]
#[ignore = "needs root, to be several users"]
fn the_server_does_not_write_where_a_member_says() {
    if std::env::var_os("IS_MEMBER").is_some() {
        let (lab, target) = (madlab::Lab::connect("run/lab").unwrap(), Path::new("target"));
        let target = target.canonicalize().unwrap();
        let refusal = lab.mirror(None, &target, 0).unwrap_err();
        assert!(refusal.to_string().contains("only the lab's own user"), "{refusal}");
        let directory = lab.host_directory().unwrap().unwrap();
        lab.mirror(None, &target, 0).unwrap();
        return assert!(Path::new("run").join(directory).join("sys").is_dir());
    }
    let (bench, _server) = served();
    std::fs::copy(std::env::current_exe().unwrap(), bench.path("tests")).unwrap();
    let again = "./tests --ignored the_server_does_not_write_where_a_member_says";
    let report = bench.ok(&format!("install -d -o 5000 target; IS_MEMBER=1 {MEMBER} {again}"));
    assert!(report.contains("1 passed"), "{report}");
    assert_eq!(bench.ok("ls target"), "");
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_lab_that_anybody_could_have_put_there_is_not_believed() {
    let bench = bench();
    bench.ok(&format!("{OWNER} mkdir -m 755 public/own; ln -s public/own/lab link"));
    for socket in ["public/lab", "public/own/lab"] {
        let _server = serve(&bench, OWNER, &format!("--socket {socket} --group 4000"));
        assert!(bench.ok("cat errors").contains("other users will refuse this lab"));
        bench.fails(&describe(MEMBER, socket), 1, "anybody could have made");
        assert_eq!(bench.ok(&describe(OWNER, socket)), DESCRIBED);
    }
    let _server = serve(&bench, OWNER, "--socket public/own/lab --group 4000");
    bench.fails(&describe(MEMBER, "link"), 1, "anybody could have made");
}

#[test]
#[ignore = "needs root, to be several users"]
fn roots_lab_is_believed_anywhere() {
    let bench = bench();
    let _server = serve(&bench, "", "--socket public/lab --group nogroup");
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    assert_eq!(bench.ok(&describe(nobody, "public/lab")), DESCRIBED);
}

#[test]
#[ignore = "needs root, to be several users"]
fn a_group_that_cannot_be_given_the_socket_leaves_no_file() {
    let bench = bench();
    let line = format!("{OWNER} ./madlab serve --generate star:2 --socket run/lab --group");
    bench.fails(&format!("{line} 3000"), 1, "which this user is not in");
    bench.fails(&format!("{line} no-such-group"), 2, "there is no group");
    assert_eq!(bench.ok("ls run"), "");
}

#[test]
#[ignore = "needs root, to mount"]
fn a_container_needs_the_sockets_directory_and_nothing_else() {
    let (bench, _server) = served();
    let inside = |user: &str, mount: &str| {
        let script = format!(
            "mount -t tmpfs -o mode=755 none /run; mount -t tmpfs none /var/tmp
            cp madlab /run; mkdir /run/box; {mount}; cd /run
            TMPDIR=/var/tmp {user} ./madlab exec --socket box/lab --on node0002 -- \\
                ./madlab send node-desc --dr 0 --json --device mlx5_0"
        );
        format!("unshare --mount --net sh -ec '{script}'")
    };
    let in_a_user_namespace = format!("{MEMBER} unshare --user --map-root-user");
    for user in [OWNER, MEMBER, &in_a_user_namespace] {
        assert_eq!(bench.ok(&inside(user, "mount --bind -o ro run /run/box")), DESCRIBED);
    }
    let only_the_socket = "touch /run/box/lab; mount --bind run/lab /run/box/lab";
    bench.fails(&inside(MEMBER, only_the_socket), 1, "needs the socket's whole directory");
}

#[test]
#[ignore = "needs root, to mount and to be several users, and infiniband-diags"]
fn the_manuals_containers_print_what_it_shows() {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/containers.md")).unwrap();
    let block = |start| page.split(start).nth(1).unwrap().split("```").next().unwrap();
    let bench = bench();
    // The example gets a `/run` of its own, with a `madlab` that outlasts the new `/tmp`.
    let setup = "mount -t tmpfs -o mode=755 none /run; mkdir /run/bin; cp madlab /run/bin; cd /
        PATH=/run/bin:/usr/sbin:/usr/bin:/bin; unset TMPDIR";
    bench.write("page.sh", format!("{setup}\n{}", block("```sh\n")));
    let shown = bench.ok("unshare --pid --fork --kill-child --mount-proc sh -e page.sh");
    assert_eq!(shown, block("```text\n"));
}
