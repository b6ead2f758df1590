//! `/dev/infiniband/umadN` as Linux defines it: its byte layouts, and its calls over any backend.

pub mod abi;
mod emulated;

pub use emulated::DeviceFile;
