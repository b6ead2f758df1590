//! Captures, MADs in hex, node name maps and device profiles.

#![no_main]

use madlab::decode::{DecodedMad, read_mad};
use madlab::{Clock, Lab, NodeNameMap, Profile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = madlab::read_capture(bytes, |mad| !DecodedMad::new(&mad.bytes).to_string().is_empty());
    _ = read_mad(bytes).map(|mad| DecodedMad::new(&mad).to_string());
    _ = NodeNameMap::from_text(&String::from_utf8_lossy(bytes));
    let profiles =
        [Profile::from_query_dev_cap(bytes), Profile::from_toml(&String::from_utf8_lossy(bytes))];
    for profile in profiles.into_iter().flatten() {
        let builder = Lab::builder().clock(Clock::Virtual).generate("star:2").unwrap();
        _ = builder.profile("*", profile).start();
    }
});
