//! Captures that Wireshark dissects: classic pcap, with each packet in an ERF record.

mod erf;
mod read;
mod transport;
mod write;

pub use read::{CaptureReader, SkipReason, read_capture};
pub(crate) use write::{Capture, Progress};
