//! `/dev/infiniband/umadN` as Linux defines it: its byte layouts, its calls over any backend, and
//! a backend over the real one.

pub mod abi;
pub mod adapter;
pub mod counter_files;
mod emulated;
mod real;
mod stand_in;

pub use emulated::{DeviceFile, Interfaces};
pub use madlab_mad::attr::{Mtu, Speed};
pub use real::Device;
pub use stand_in::{Access, IfHeld, Opened, StandIn};
