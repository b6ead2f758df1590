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
fn a_killed_client_frees_its_agents_and_a_killed_server_fails_its_clients() {
    let bench = Bench::new();
    let (server, recv) = (bench.serve(""), format!("recv --on node0002 {CLASS}"));
    let first = bench.start(&recv, "listening");
    bench.fails(&format!("madlab {recv}"), 1, "already serves");
    drop(first);
    let second = bench.start(&recv, "listening");
    drop(server);
    let ran = second.finish();
    assert!(ran.status == Some(1) && ran.err.contains("server has gone"), "{}", ran.err);
    bench.serve("");
}

#[test]
fn links_faults_counters_and_nodes_change_on_a_running_lab() {
    let bench = Bench::new();
    let _server = bench.serve("--pcap lab.pcap");
    bench.fails("madlab serve --pcap lab.pcap", 2, "another lab is writing it");
    let reach = "madlab send node-info --to node0002 --timeout 20ms";
    let trace = bench.start("trace --at node0002 --attr node-info --dropped --count 1", "tracing");
    assert_eq!(bench.json("madlab fault add --at node0002 --silent")["effect"], "drop");
    bench.fails(reach, 1, "timed out");
    assert!(trace.finish().out.contains("DROPPED at node0002 HCA-1:1 (fault)  Subn Get(NodeInfo)"));
    assert_eq!(
        (&bench.json("madlab fault list")["hits"], &bench.json("madlab stats")["drops"]["fault"]),
        (&4.into(), &4.into())
    );
    bench.ok("madlab fault clear && madlab link down leaf001:2");
    bench.fails(reach, 1, "timed out");
    bench.ok("madlab link up leaf001:2 && madlab counters set node0002 symbolerrorcounter=12");
    let counters = bench.json("madlab send port-counters --to node0002");
    assert_eq!(
        (&counters["LinkDownedCounter"], &counters["SymbolErrorCounter"]),
        (&1.into(), &12.into())
    );
    bench.ok("madlab node reboot leaf002 && madlab node set node0005 --guid 0xabcd00 && madlab link degrade node0005 1xDDR");
    assert_eq!(bench.json("madlab send node-info --to node0005")["NodeGUID"], "0x0000000000abcd00");
    assert!(bench.ok("madlab route node0001 node0005 --sl 4").ends_with("VL 4  MTU 4096  1xDDR\n"));
    bench.fails("madlab stats --opa", 2, "is for a new lab");
    assert_eq!(
        bench.json("madlab send node-info --dr 0 --generate star:1 --opa")["BaseVersion"],
        128
    );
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
