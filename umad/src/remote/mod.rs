//! An open file whose core is in another process.
//!
//! A client greets the server on a Unix socket and is given shared memory with two rings. From
//! then on every call and every MAD travels in the rings. The socket carries only doorbell bytes,
//! and tells each side when the other has died.

pub mod channel;
mod client;
mod frames;
mod memory;
mod protocol;
mod relay;
pub mod socket;
mod spin;

pub use client::Connection;
pub use frames::{Decoder, Encoder};
pub use memory::Memory;
pub use protocol::{Answer, Call, Hello, Welcome};
pub use relay::{Intake, Outbox};
pub use spin::Spinner;
