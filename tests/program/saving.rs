//! `madlab save`, and `--topology` of a saved lab.

use crate::*;

const SMALL: &str = "--generate fat-tree:4,2";

#[test]
fn a_program_under_exec_saves_its_lab() {
    let bench = Bench::new();
    let script = "madlab counters set leaf002:3 PortRcvErrors=5 && madlab save lab.saved --json";
    let said = bench.ok(&format!("madlab exec {SMALL} -- sh -c '{script}'"));
    assert_eq!(said, "{\"file\":\"lab.saved\",\"flavor\":\"InfiniBand\",\"nodes\":14}\n");
    for source in ["-t lab.saved", "-t - <lab.saved", "-t <(cat lab.saved)"] {
        let counters = bench.json(&format!("madlab send port-counters --to leaf002:3 {source}"));
        assert_eq!(counters["PortRcvErrors"], 5, "{source}");
    }
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_other() {
    let bench = Bench::new();
    bench.write("lab.saved", "old");
    let line = format!("trap '' XFSZ; ulimit -f 4; madlab save lab.saved {SMALL}");
    bench.fails(&line, 1, "cannot write lab.saved");
    assert_eq!(bench.ok("ls -A; cat lab.saved"), "lab.saved\nold");
    bench.fails(&format!("madlab save missing/lab.saved {SMALL}"), 1, "No such file or directory");
}

#[test]
fn a_link_and_the_permissions_stay_and_a_pipe_is_written_to() {
    let bench = Bench::new();
    bench.ok(&format!(
        "touch real && chmod 600 real && ln -s real link && madlab save link {SMALL}"
    ));
    assert_eq!(bench.ok("readlink link; stat -c %a real"), "real\n600\n");
    bench.ok(&format!("madlab save >(cat >piped) {SMALL} && wait $! && test -s piped"));
}

#[test]
fn a_bad_file_or_a_flag_that_cannot_apply_is_bad_usage() {
    let bench = Bench::new();
    bench.ok(&format!("madlab save lab.saved {SMALL} && head -c 999 lab.saved >short"));
    bench.fails("madlab stats -t short", 2, "short: this saved lab is cut short: it has 999 of");
    for flag in ["--opa", "--rate 4xNDR", "--profile connectx"] {
        bench.fails(&format!("madlab stats -t lab.saved {flag}"), 2, "a saved lab cannot be");
    }
}
