//! State files of every format. One that fits has to start, and to outlast a change of its routes.

#![no_main]

use madlab::{Clock, Error, Lab, StateFile};

const TOPOLOGY: &str = include_str!("../../tests/library/inputs/fabric.topo");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(state) = StateFile::from_reader("input", bytes) else { return };
    let builder = Lab::builder().clock(Clock::Virtual).topology_text(TOPOLOGY).unwrap();
    match builder.state(state).start() {
        Ok(lab) => {
            lab.link_down("spine1:1").unwrap();
            lab.settle().unwrap();
        }
        Err(error) => assert!(matches!(error, Error::Input(_))),
    }
});
