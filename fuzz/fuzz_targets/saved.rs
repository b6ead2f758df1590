//! Saved labs. The length and the checksum are made right, so that the fuzzer gets past them.

#![no_main]

use std::time::Duration;

use madlab::attr::ib::PathRecord;
use madlab::{Clock, Lab, Query, SaClient, SavedLab};

const CHECKSUM: usize = 16;
const LENGTH: usize = 20;
const BODY: usize = 28;

libfuzzer_sys::fuzz_target!(|given: &[u8]| {
    _ = SavedLab::from_bytes(given);
    let (mut bytes, Some(body)) = (given.to_vec(), given.get(BODY..)) else { return };
    bytes[CHECKSUM..LENGTH].copy_from_slice(&crc32fast::hash(body).to_be_bytes());
    bytes[LENGTH..BODY].copy_from_slice(&(body.len() as u64).to_be_bytes());
    let Ok(saved) = SavedLab::from_bytes(&bytes) else { return };
    assert_eq!(SavedLab::from_bytes(&saved.to_bytes().unwrap()).as_ref(), Ok(&saved));
    let Ok(lab) = Lab::builder().clock(Clock::Virtual).restore(&saved).start() else { return };
    _ = (lab.nodes(), lab.hosts(), lab.counters("*"), lab.cables("*"));
    if let Ok(port) = lab.open_default() {
        _ = madlab::check::Check::default().run(&port);
        _ = SaClient::new(&port).and_then(|sa| sa.table(&Query::<PathRecord>::all()));
    }
    _ = lab.reboot("*");
    lab.advance(Duration::from_secs(2));
    lab.save().unwrap().to_bytes().unwrap();
});
