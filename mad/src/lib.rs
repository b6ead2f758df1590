//! The wire formats of management datagrams (MADs), and the core that Linux calls `ib_mad`.
//!
//! This crate has no clock, thread, I/O or topology. A [`stack::Core`] is handed the time and
//! the packets of one port, and a [`stack::Sink`] that it calls with whatever comes of them.
//!
//! It is a layer of `madlab`. Only what that crate re-exports is kept stable.

#![forbid(unsafe_code)]

pub mod attr;
mod input;
mod limits;
pub mod pool;
pub mod stack;
mod stats;
pub mod sync;
mod table;
mod time;
pub mod wire;

pub use input::{InputError, InputErrorKind};
pub use limits::Limits;
pub use stats::{DropReason, Drops, Traffic};
pub use table::{SendId, SendTable};
pub use time::{Time, TimerKey, Timers};
