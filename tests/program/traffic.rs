//! `madlab traffic`.

use crate::*;

#[test]
fn flows_are_added_listed_and_cleared_through_a_server() {
    let bench = Bench::new();
    let _server = bench.serve("--generate star:4");
    let added = bench.ok("madlab traffic add --pattern incast --to node0004 --rate 80Gb/s --sl 1");
    assert_eq!(added, "1: 3 flows of 80 Gb/s\n");
    let flow =
        serde_json::from_str::<Value>(&bench.ok("madlab traffic list --json | sed -n 1p")).unwrap();
    assert_eq!(
        (&flow["asked"], &flow["gets"]),
        (&80_000_000_000u64.into(), &33_333_333_333u64.into())
    );
    assert_eq!((&flow["bottleneck"], &flow["sl"]), (&"switch001:4".into(), &1.into()));

    bench.ok("madlab link down node0004");
    assert!(bench.ok("madlab traffic list").contains("gets 0 b/s; lost at "));
    bench.fails("madlab traffic clear 2", 2, "there is no traffic 2");
    assert_eq!(bench.ok("madlab traffic clear 1 && madlab traffic list"), "");
}

#[test]
fn a_wrong_rate_pattern_or_host_is_named() {
    let bench = Bench::new();
    for (options, words) in [
        ("--from node0001 --to node0002 --rate 40", "write a number and a unit"),
        ("--from node0001 --to node0002 --rate -4Gb/s", "runs from 1 b/s"),
        ("--pattern mesh --rate 1Gb/s", "all-to-all, ring, incast, random"),
        ("--pattern ring --to node0002 --rate 1Gb/s", "--to goes with"),
        ("--from node0001 --to leaf001 --rate 1Gb/s", "only switches"),
        ("--from node0001 --rate 1Gb/s", "--to"),
        ("--among 'node*' --rate 1Gb/s", "--pattern"),
        ("--pattern ring --from node0001 --to node0002 --rate 1Gb/s", "cannot be used with"),
        ("--pattern ring --sl 300 --rate 1Gb/s", "0..32"),
    ] {
        bench.fails(&format!("madlab traffic add {options}"), 2, words);
    }
}

#[test]
fn the_cables_of_a_new_lab_have_an_option_of_their_own() {
    let added = Bench::new().json("madlab traffic add --pattern ring --rate 1G --link-rate 4xNDR");
    assert_eq!(added["flows"], 32);
}
