//! Commands that share a lab.

use crate::*;

const CLASS: &str = "--class 0x30 --oui 0x001405";

#[test]
fn payloads_arrive_byte_for_byte_and_only_omni_path_uses_the_2_kb_pool() {
    for options in ["", "--opa"] {
        let bench = Bench::new();
        let _server = bench.serve(options);
        for len in [1, 2008, 8 << 20] {
            bench.ok(&format!("head -c {len} /dev/urandom >payload"));
            let receiver = bench
                .start(&format!("recv --on node0002 {CLASS} --count 1 --output got"), "listening");
            bench.ok(&format!("madlab send --to node0002 {CLASS} --method set --data payload --timeout 20s && cmp payload got"));
            assert_eq!(receiver.finish().status, Some(0));
        }
        let pools = &bench.json("madlab stats")["pools"];
        assert_eq!(pools["jumbo"]["allocations"] != 0, options == "--opa");
        assert!(pools["jumbo"]["in_use"] == 0 && pools["small"]["in_use"] == 0);
    }
}

#[test]
fn a_killed_client_frees_its_agents() {
    let bench = Bench::new();
    let (_server, recv) = (bench.serve(""), format!("recv --on node0002 {CLASS}"));
    let first = bench.start(&recv, "listening");
    bench.fails(&format!("madlab {recv}"), 1, "already serves");
    drop(first);
    bench.start(&recv, "listening");
}

#[test]
fn a_killed_server_fails_its_clients() {
    let bench = Bench::new();
    let server = bench.serve("");
    let client = bench.start(&format!("recv --on node0002 {CLASS}"), "listening");
    drop(server);
    let ran = client.finish();
    assert!(ran.status == Some(1) && ran.err.contains("server has gone"), "{}", ran.err);
}

#[test]
fn exec_ends_its_program_and_says_so_when_the_server_is_killed() {
    let bench = Bench::new();
    let server = bench.serve("");
    bench.write("script", "trap '' TERM; sleep 1000 & echo started >&2; wait");
    let client = bench.start("exec sh script", "started");
    drop(server);
    // The output ends only when `sleep`, which shares it, has ended too.
    let ran = client.finish();
    assert!(ran.status == Some(1) && ran.err.contains("server has gone"), "{}", ran.err);
}

#[test]
fn a_server_that_is_out_of_descriptors_says_that_they_are_its_own() {
    const FULL: &str = "the lab's server has run out of file descriptors";
    let bench = Bench::new();
    let server = bench.serve("");
    let pid = server.0.id();
    // The limit is on a descriptor's number, and the server may have inherited high ones.
    let is_free = |fd: &u32| !Path::new(&format!("/proc/{pid}/fd/{fd}")).is_symlink();
    let free: Vec<_> = (0..).filter(is_free).take(2).collect();
    // A client takes one descriptor for its socket, and for a moment one for its memory.
    for limit in &free {
        bench.ok(&format!("prlimit --pid {pid} --nofile={limit}:"));
        (0..10).for_each(|_| bench.fails("madlab stats", 1, FULL));
    }
    bench.ok(&format!("prlimit --pid {pid} --nofile=100:"));
    let open = format!("prlimit --pid {pid} --nofile={}:; exec 3<>/dev/infiniband/umad0", free[0]);
    bench.fails(&format!("madlab exec -- bash -c '{open}'"), 1, FULL);
}

#[test]
fn the_socket_of_a_killed_server_is_replaced() {
    let bench = Bench::new();
    drop(bench.serve(""));
    assert!(bench.path("lab.sock").exists());
    bench.serve("");
}

#[test]
fn two_labs_cannot_write_one_capture() {
    let bench = Bench::new();
    let _server = bench.serve("--pcap lab.pcap");
    bench.fails("madlab serve --pcap lab.pcap", 2, "another lab is writing it");
}

const REACH: &str = "madlab send node-info --to node0002 --timeout 20ms";

#[test]
fn a_fault_counts_what_it_drops_until_it_is_cleared() {
    let bench = Bench::new();
    let _server = bench.serve("");
    assert_eq!(bench.json("madlab fault add --at node0002 --silent")["effect"], "drop");
    bench.fails(REACH, 1, "timed out");
    assert_eq!(bench.json("madlab fault list")["hits"], 4);
    assert_eq!(bench.json("madlab stats")["drops"]["fault"], 4);
    bench.ok("madlab fault clear && madlab send node-info --to node0002");
}

#[test]
fn trace_shows_where_a_mad_was_dropped() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let trace = bench.start("trace --at node0002 --attr node-info --dropped --count 1", "tracing");
    bench.ok("madlab fault add --at node0002 --silent");
    bench.fails(REACH, 1, "timed out");
    assert!(trace.finish().out.contains("DROPPED at node0002 HCA-1:1 (fault)  Subn Get(NodeInfo)"));
}

#[test]
fn trace_knows_the_name_of_an_attribute_that_has_no_layout() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let trace = bench.start("trace --attr vendor-diag --count 1", "tracing");
    bench.fails("madlab send --to node0002 --class 1 --attr 0x30", 1, "unsupported");
    assert!(trace.finish().out.contains("Subn Get(VendorDiag)"));
}

#[test]
fn a_pulled_cable_cuts_a_host_off_and_is_counted() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab link down leaf001:2");
    bench.fails(REACH, 1, "timed out");
    bench.ok("madlab link up leaf001:2");
    assert_eq!(bench.json("madlab send port-counters --to node0002")["LinkDownedCounter"], 1);
}

#[test]
fn a_counter_is_set_by_its_name_in_any_case() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab counters set node0002 symbolerrorcounter=12");
    assert_eq!(bench.json("madlab send port-counters --to node0002")["SymbolErrorCounter"], 12);
}

#[test]
fn a_host_behind_a_rebooted_switch_answers_with_its_new_guid() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab node reboot leaf002 && madlab node set node0005 --guid 0xabcd00");
    assert_eq!(bench.json("madlab send node-info --to node0005")["NodeGUID"], "0x0000000000abcd00");
}

#[test]
fn route_shows_the_rate_of_a_degraded_link() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab link degrade node0005 1xDDR");
    assert!(bench.ok("madlab route node0001 node0005 --sl 4").ends_with("VL 4  MTU 4096  1xDDR\n"));
}

#[test]
fn a_command_that_joins_a_lab_refuses_the_options_of_a_new_one() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.fails("madlab stats --opa", 2, "is for a new lab");
}

#[test]
fn generate_wins_over_the_socket_variable() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let info = bench.json("madlab send node-info --dr 0 --generate star:1 --opa");
    assert_eq!(info["BaseVersion"], 128);
}

#[test]
#[ignore = "needs root, to be two users"]
fn another_user_cannot_join_a_lab() {
    let bench = Bench::new();
    bench.ok(&format!("cp '{MADLAB}' . && chmod 777 ."));
    let _server = bench.serve("");
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ./madlab";
    bench.fails(&format!("{nobody} stats"), 1, "Permission denied");
    bench.fails(&format!("{nobody} serve --socket lab.sock"), 1, "Permission denied");
    bench.ok("chmod 666 lab.sock");
    bench.fails(&format!("{nobody} stats"), 1, "another user's");
    // A client that does not make that check is hung up on by the server.
    let rude = "import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.connect('lab.sock'); print(s.recv(9))";
    let nobody = nobody.replace("./madlab", "/usr/bin/python3");
    assert_eq!(bench.ok(&format!("{nobody} -c \"{rude}\"")), "b''\n");
    bench.ok("madlab stats");
}
