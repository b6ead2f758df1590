//! Topology files of every format. One that loads has to start, and get routes that do not loop.

#![no_main]

use madlab::check::Check;
use madlab::{Clock, Lab, Topology};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // It would read whatever file the fuzzer happened to name. A reader passes over the NULs of
    // UTF-16, and over codes for colours, which end in `m` or `K`.
    let letters = bytes.iter().map(u8::to_ascii_lowercase);
    let letters = letters.filter(|byte| byte.is_ascii_lowercase() && !b"mk".contains(byte));
    if letters.map(char::from).collect::<String>().contains("include") {
        return;
    }
    let Ok(topology) = Topology::from_reader("input", bytes) else { return };
    let lab = Lab::builder().clock(Clock::Virtual).topology(topology.clone()).start().unwrap();
    assert!(!lab.nodes().unwrap().is_empty());
    let report = Check::default().against(topology).run(&lab.open_default().unwrap()).unwrap();
    assert!(report.findings.iter().all(|finding| !finding.kind().ends_with("-loop")));
});
