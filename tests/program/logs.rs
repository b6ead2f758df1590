//! `-v` and `MADLAB_LOG`.

use madlab_umad::remote::socket::unconnected;
use rustix::net::{self, RecvFlags, SendFlags};
use rustix::process::{Pid, Signal, kill_process};

use crate::*;

#[test]
fn the_log_is_written_only_when_it_is_asked_for() {
    let log_of = |line: &str| Bench::new().run(line).err;
    assert_eq!(log_of("madlab exec -- true"), "");
    for line in ["madlab exec -v true", "madlab -v exec true", "MADLAB_LOG=info madlab exec true"] {
        assert!(log_of(line).contains("started a program program=\"true\""), "{line}");
    }
}

#[test]
fn the_log_can_be_limited_to_a_module() {
    let log = Bench::new().run("MADLAB_LOG=madlab::exec::host=debug madlab exec true").err;
    assert!(log.contains("DEBUG") && !log.contains("started a program"), "{log}");
}

/// The log of a server that runs with `-v` while `clients` does its work.
fn log_of_server(clients: impl FnOnce(&Bench)) -> String {
    let bench = Bench::new();
    let server = bench.serve("-v");
    clients(&bench);
    kill_process(Pid::from_child(&server.0), Signal::TERM).unwrap();
    server.finish().err
}

#[track_caller]
fn assert_has_line(log: &str, parts: &[&str]) {
    assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{log}");
}

#[test]
fn the_log_says_who_joins_and_leaves() {
    let mut pid = String::new();
    let log = log_of_server(|bench| {
        let line = "echo -n pid=$$; exec madlab send node-info --dr 0 --on node0002 >/dev/null";
        pid = bench.ok(line);
        // The server has seen the first client go by the time that it answers another.
        bench.ok("madlab stats");
    });
    assert_has_line(&log, &["a client has joined", "node0002 HCA-1:1", &pid]);
    assert_has_line(&log, &["a client has left", &pid]);
}

#[test]
fn the_log_has_each_sweep() {
    let log = log_of_server(|bench| _ = bench.ok("madlab link down node0002"));
    assert_has_line(&log, &["a sweep has ended", "sweep=1 nodes=44"]);
    assert_has_line(&log, &["a sweep has ended", "sweep=2 nodes=43"]);
}

#[test]
fn the_log_says_why_the_server_hung_up_on_a_client() {
    let log = log_of_server(|bench| {
        let (socket, address) = unconnected(&bench.path("lab.sock")).unwrap();
        net::connect(&socket, &address).unwrap();
        net::send(&socket, b"hello", SendFlags::empty()).unwrap();
        while net::recv(&socket, &mut [0; 1], RecvFlags::empty()).unwrap().0 > 0 {}
    });
    let pid = format!("pid={}", std::process::id());
    assert_has_line(&log, &["WARN", "hung up on a client", "is not madlab", &pid]);
}
