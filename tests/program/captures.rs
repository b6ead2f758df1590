//! Writing captures, and decoding those of other tools.

use crate::*;

const PCAP_HEADER: usize = 24;
const RECORD_HEADER: usize = 16;
const ERF_HEADER: usize = 16;
const ERF_TYPE: usize = 8;

/// Writes the capture of a sweep as `plain.pcap`, and with each ERF record changed as `other.pcap`.
fn with_changed_records(options: &str, change: impl Fn(&mut Vec<u8>)) -> Bench {
    let bench = Bench::new();
    bench.ok(&format!("madlab stats --generate star:2 --pcap plain.pcap {options}"));
    let plain = std::fs::read(bench.path("plain.pcap")).unwrap();
    let (header, mut rest) = plain.split_at(PCAP_HEADER);
    let mut other = header.to_vec();
    while let Some(header) = rest.split_off(..RECORD_HEADER) {
        let (time, lengths) = header.split_at(8);
        let len = u32::from_le_bytes(*lengths.first_chunk().unwrap());
        let mut record = rest.split_off(..len as usize).unwrap().to_vec();
        change(&mut record);
        let len = (record.len() as u32).to_le_bytes();
        other.extend([time, &len, &len, &record].concat());
    }
    bench.write("other.pcap", other);
    bench
}

fn assert_decoded_alike(bench: &Bench) {
    let plain = bench.ok("madlab decode plain.pcap --json");
    assert!(plain.lines().count() > 10);
    assert_eq!(bench.ok("madlab decode other.pcap --json 2>&1"), plain);
}

#[test]
fn decode_passes_over_extension_headers() {
    assert_decoded_alike(&with_changed_records("", |record| {
        record[ERF_TYPE] |= 0x80;
        record.splice(ERF_HEADER..ERF_HEADER, [[0x90; 8], [0x11; 8]].concat());
    }));
}

#[test]
fn decode_reads_the_records_of_opapacketcapture() {
    assert_decoded_alike(&with_changed_records("--opa", |record| {
        record[ERF_TYPE] = 28;
        record.splice(ERF_HEADER..ERF_HEADER, [[1, 1, 0, 0, 0, 0, 0, 0], [0; 8]].concat());
    }));
}

#[test]
fn decode_counts_the_records_that_it_skips() {
    let bench = with_changed_records("", |record| record[ERF_TYPE] = 3);
    let count = bench.ok("madlab decode plain.pcap").lines().count();
    let said = format!("warning: skipped {count} of {count} records: {count} of ERF type 3\n");
    assert_eq!(bench.ok("madlab decode other.pcap 2>&1"), said);
}

#[test]
fn decode_says_that_packets_were_captured_only_in_part() {
    let bench = with_changed_records("", |record| record.truncate(96));
    assert!(bench.ok("madlab decode other.pcap 2>&1").ends_with(" cut short\n"));
}

#[test]
fn a_capture_to_a_full_device_fails_the_command() {
    Bench::new().fails("madlab stats --pcap /dev/full", 1, "No space left on device");
}

#[test]
fn a_capture_into_a_pipe_is_whole_when_the_command_ends() {
    let bench = Bench::new();
    let decoded = bench.ok("madlab stats --json --pcap /dev/fd/3 3>&1 >stats | madlab decode");
    let stats: Value = serde_json::from_str(&bench.ok("cat stats")).unwrap();
    assert_eq!(decoded.lines().count(), stats["transmitted"]);
}
