//! `madlab answer`.

use crate::*;

const ADD: &str = "madlab answer add --at 'leaf*'";

#[test]
fn what_send_has_written_comes_back_as_a_stored_answer() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.write("reply.bin", [7; 232]);
    bench.ok(&format!("{ADD} --class 0x09 --attr 0x17 --data reply.bin"));
    bench.ok(
        "madlab send --to leaf004 --class 0x09 --attr 0x17 --output got.bin; cmp reply.bin got.bin",
    );
    bench.fails("madlab send --to spine001 --class 0x09 --attr 0x17", 1, "0x000c");
}

#[test]
fn an_answer_is_given_by_the_names_of_its_fields_on_both_fabrics() {
    for options in ["", "--opa"] {
        let bench = Bench::new();
        let _server = bench.serve(options);
        bench.ok(&format!("{ADD} --attr node-desc --set NodeString=impostor"));
        assert_eq!(bench.json("madlab send node-desc --dr 0,1")["NodeString"], "impostor");
        bench.ok("madlab answer clear");
        assert_eq!(bench.json("madlab send node-desc --dr 0,1")["NodeString"], "leaf001");
    }
}

#[test]
fn the_list_has_all_that_an_answer_was_given() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let options = "--class 0x30 --oui 0x1405 --attr 9 --mod 2 --method get --status 0x1c";
    let added = bench.json(&format!("printf ab | {ADD} {options} --data -"));
    let expected = serde_json::json!({
        "id": 1, "at": "leaf*", "MgmtClass": 0x30, "OUI": 0x1405, "AttributeID": 9,
        "AttributeModifier": 2, "Method": 1, "Status": 0x1c, "Data": "6162",
    });
    assert_eq!([added, bench.json("madlab answer list")], [expected.clone(), expected]);
    assert_eq!(bench.ok("madlab answer clear 1; madlab answer list"), "");
}

#[test]
fn a_bad_answer_is_refused_with_its_cause_and_changes_nothing() {
    let bench = Bench::new();
    let _server = bench.serve("");
    bench.write("long.bin", [0; 65]);
    for (options, words) in [
        ("--attr node-inf --status 1", "node-info"),
        ("--attr node-info --set Guid=1", "NodeGUID"),
        ("--attr node-info --set NodeType=toaster", "Switch"),
        ("--attr node-info --data long.bin", "holds 64 bytes"),
        ("--attr node-info --class 4 --status 1", "is of class Subn"),
        ("--attr 0x17 --status 1", "give --class"),
        ("--attr 0x17 --class 9 --set A=1", "name of an attribute"),
        ("--attr 0x17 --class 0x30 --status 1", "needs an OUI"),
        ("--attr 0x17 --class 9", "--data"),
    ] {
        bench.fails(&format!("{ADD} {options}"), 2, words);
    }
    bench.fails("madlab answer add --at 'leef*' --attr node-info --status 1", 2, "leef*");
    bench.fails("madlab answer clear 1", 2, "no stored answer 1");
    assert_eq!(bench.ok("madlab answer list"), "");
}
