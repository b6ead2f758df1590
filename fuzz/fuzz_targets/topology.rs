//! Topology files of every format. One that loads has to start and be swept.

#![no_main]

use madlab::{Clock, Error, Lab};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // It would read whatever file the fuzzer happened to name.
    if text.to_lowercase().contains("include") {
        return;
    }
    match Lab::builder().clock(Clock::Virtual).topology_text(text) {
        Ok(builder) => assert!(!builder.start().unwrap().nodes().unwrap().is_empty()),
        Err(error) => assert!(matches!(error, Error::Input(_))),
    }
});
