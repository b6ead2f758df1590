//! `--state` on the command line.

use crate::*;

const LAB: &str = "-t dumps/fabric.topo";

fn with_inputs() -> Bench {
    let bench = Bench::new();
    bench.ok(&format!("cp -r '{ROOT}/tests/library/inputs' dumps"));
    bench
}

#[test]
fn several_files_are_told_by_their_content() {
    let check = format!("madlab check {LAB} --state - --state dumps/ibqueryerrors.txt");
    let ran = with_inputs().run(&format!("grep -v '^0x000b 011' dumps/dump_fts.txt | {check}"));
    assert_eq!((ran.status, &*ran.err), (Some(1), ""));
    assert!(
        ran.out.contains("unreachable: ") && ran.out.contains("PortRcvErrors 12"),
        "{}",
        ran.out
    );
}

#[test]
fn a_file_that_is_no_state_or_fits_nothing_is_refused() {
    let bench = with_inputs();
    let line = format!("madlab discover {LAB} --state dumps/iblinkinfo.txt");
    bench.fails(&line, 2, "there are no forwarding tables or counters in it");
    bench.fails("madlab discover --state dumps/dump_fts.txt", 2, "nothing in it fits a node");
    let saved = "dumps/infiniband-format-1.saved";
    bench.fails(&format!("madlab discover {LAB} --state {saved}"), 2, "this is a saved lab");
    bench.fails("madlab discover -t - --state - <dumps/fabric.topo", 2, "only one file");
    bench.fails("madlab exec -- madlab discover --state dumps/dump_fts.txt", 2, "for a new lab");
}
