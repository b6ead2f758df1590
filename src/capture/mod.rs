//! Captures that Wireshark dissects: written as classic pcap with each packet in an ERF record,
//! and read in the other forms that InfiniBand and RoCE are captured in too.

mod container;
mod erf;
mod read;
mod roce;
mod transport;
mod write;

pub use container::{CAPTURE_START, is_capture};
pub use read::{CaptureReader, SkipReason, read_capture};
pub(crate) use write::{Capture, Progress};
