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
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.ok("madlab link down leaf001:5");
    assert_eq!(bench.json("madlab cable show leaf001:5")["pulled"], true);
    bench.fails("madlab send cable-info --to leaf001:5", 1, "unsupported");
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
