//! Cables and descriptions, from the command line.

use crate::*;

#[test]
fn both_ends_of_a_cable_show_what_was_set_on_either_fabric() {
    for options in ["", "--opa"] {
        let bench = Bench::new();
        let _server = bench.serve(options);
        bench.ok("madlab cable set leaf001:5 VendorSN=XYZ12345 Temperature=71.5 RxPower[1]=-10dBm");
        let shown = bench.json("madlab cable show leaf001:5");
        assert_eq!(shown["peer"], "spine001:1");
        for end in ["--to leaf001:5", "--to spine001:1", "--dr 0,1 --mod 5"] {
            let read = bench.json(&format!("madlab send cable-info {end}"));
            assert_eq!(
                (&read["VendorSN"], &read["Temperature"]),
                (&"XYZ12345".into(), &71.5.into())
            );
            assert_eq!(read["RxPower"][1], 0.1);
            let mut fields = read.as_object().unwrap().iter().filter(|(name, _)| *name != "Data");
            assert!(fields.all(|(name, value)| shown[name] == *value), "{read}\n{shown}");
        }
    }
}

#[test]
fn a_pattern_sets_many_cables_and_a_wrong_field_sets_none() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab cable set 'spine00?:1' Length=77");
    bench.fails("madlab cable set '*' Length=77 Colour=red", 2, "VendorSN");
    bench.fails("madlab cable set '*' Length=77 Temperature=200", 2, "-128 to 127.99 C");
    assert_eq!(bench.ok("madlab cable show --json | grep -c '\"Length\":77'"), "4\n");
}

#[test]
fn a_pulled_cable_is_shown_but_cannot_be_read() {
    for (options, cause) in [("", "unsupported"), ("--opa", "no cable")] {
        let bench = Bench::new();
        let _server = bench.serve(options);
        bench.ok("madlab link down leaf001:5");
        assert_eq!(bench.json("madlab cable show leaf001:5")["pulled"], true);
        bench.fails("madlab send cable-info --to leaf001:5", 1, cause);
    }
}

#[test]
fn a_get_that_names_its_bytes_is_one_smp() {
    let fields = "--set DeviceAddress=0x50 --set Address=148 --set Size=1";
    let ib =
        Bench::new().json(&format!("madlab send cable-info --to node0002 --method get {fields}"));
    let opa = Bench::new().json("madlab send cable-info --opa --to node0002 --mod $((148 << 19))");
    for piece in [ib, opa] {
        assert_eq!([&piece["Data"][0], &piece["Data"][1]], [b'm', 0]);
    }
}

#[test]
fn a_new_description_reaches_names_sysfs_and_the_administrator() {
    for options in ["", "--opa"] {
        let bench = Bench::new();
        let _server = bench.serve(options);
        // The manager runs on leaf001, and hears of its own node too.
        for (old, new) in [("leaf002", "row2-top"), ("leaf001", "row1-top"), ("node0002", "db1")] {
            bench.ok(&format!("madlab node set {old} --description {new}"));
            assert_eq!(bench.json(&format!("madlab send node-desc --to {new}"))["NodeString"], new);
            assert_eq!(bench.json(&format!("madlab sa node NodeString={new}"))["NodeString"], new);
            bench.fails(&format!("madlab node show {old}"), 2, "there is no node");
        }
        let rename = "madlab node set node0001 --description \"a b\"";
        let show = "cat $MADLAB_ROOT/sys/class/infiniband/*/node_desc";
        assert_eq!(bench.ok(&format!("madlab exec -- sh -ec '{rename}; {show}'")), "a b\n");
    }
}

#[test]
fn a_node_set_that_is_refused_in_part_changes_nothing() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let before = bench.ok("madlab node show node0002");
    let long = "x".repeat(65);
    bench.fails(&format!("madlab node set node0002 --lid 99 --description {long}"), 2, "64 bytes");
    bench.fails("madlab node set node0002 --lid 0xc000 --description db1", 2, "a LID runs to");
    assert_eq!(bench.ok("madlab node show node0002"), before);
    let lid = &bench.json("madlab node show node0002")["Ports"][0]["LID"];
    bench.ok(&format!("madlab node set lid:{lid} --lid 99 --description db1"));
    assert!(bench.ok("madlab node show db1").contains("LID 99"));
}
