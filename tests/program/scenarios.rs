//! `madlab play`, and the commands for bad cables, on a lab that is served.

use crate::*;

#[test]
fn every_kind_of_command_plays() {
    let bench = Bench::new();
    let _lab = bench.serve("--generate fat-tree:4,2");
    bench.ok("mkdir night && printf impostor >night/reply.bin");
    bench.write(
        "night/all.txt",
        "0s   counters set leaf002:3 PortRcvErrors=3
         1m   node set node0003 --description 'the third'
         2m   cable set leaf002:3 VendorSN=XYZ
         3m   answer add --at node0004 --attr node-description --data reply.bin
         4m   fault add --at node0005 --class perf --drop
         5m   traffic add --from node0001 --to node0002 --rate 40Gb/s
         10m  link down leaf002:3       # times count from the start",
    );
    let played = bench.ok("madlab play night/all.txt --speed 6000");
    assert_eq!(played.lines().nth(1), Some("1m       node set node0003 --description 'the third'"));
    assert_eq!(bench.json("madlab counters show leaf002:3")["PortRcvErrors"], 3);
    assert_eq!(bench.json("madlab cable show leaf002:3")["pulled"], true);
    assert_eq!(bench.json("madlab cable show leaf002:3")["VendorSN"], "XYZ");
    assert_eq!(bench.json("madlab fault list")["at"], "node0005");
    assert!(bench.ok("madlab send node-description --to node0004").contains("impostor"));
    assert!(bench.ok("madlab traffic list").contains("node0002"));
    assert_eq!(bench.json("echo 0s link up leaf002:3 | madlab play -")["line"], 1);
}

#[test]
fn a_bad_line_is_named_and_nothing_runs() {
    let bench = Bench::new();
    let _lab = bench.serve("--generate fat-tree:4,2");
    for line in ["1s link down leaf099", "1s link damage leaf001:3 --ber 2", "soon link up leaf001"]
    {
        bench.write("night.txt", format!("0s link down leaf001:3\n{line}\n"));
        bench.fails("madlab play night.txt", 2, "night.txt:2: ");
    }
    bench.write("night.txt", "0s link down leaf001:3\n");
    bench.fails("madlab play night.txt --speed 0", 2, "above 0");
    bench.ok("madlab play night.txt --check");
    assert_eq!(bench.json("madlab cable show leaf001:3")["pulled"], false);
}

#[test]
fn restore_ends_damage_flapping_and_a_lower_rate() {
    let bench = Bench::new();
    let _lab = bench.serve("--generate star:2");
    let port = || bench.json("madlab node show node0002")["Ports"][0].clone();
    bench.ok("madlab link degrade node0002 1xDDR && madlab link damage node0002 --ber 1e-6");
    assert_ne!(bench.json("madlab counters show node0002")["SymbolErrorCounter"], 0);
    bench.ok("madlab link flap node0002 --every 2h --for 1h");
    assert_eq!(port()["Rate"], Value::Null);
    bench.ok("madlab link restore node0002 && madlab counters set node0002 SymbolErrorCounter=0");
    assert_eq!(port()["Rate"], "4xEDR");
    assert_eq!(bench.json("madlab counters show node0002")["SymbolErrorCounter"], 0);
}
