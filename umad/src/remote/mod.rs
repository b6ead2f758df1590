//! An open file whose core is in another process.
//!
//! A client greets the server on a Unix socket and is given shared memory with two rings. From
//! then on every call and every MAD travels in the rings. The socket carries only doorbell bytes,
//! and tells each side when the other has died.
//!
//! | File | Holds |
//! |---|---|
//! | `memory`, `channel` | The shared words, and the rules by which the two ends sleep and wake |
//! | `ring` | Frames, written into a ring and read out of it |
//! | `protocol`, `head` | What the frames say, and the layout of their heads |
//! | `socket`, `group`, `guest` | Connecting and greeting, as the server's user or as another |
//! | `client` | The client's end, [`Connection`] |
//! | `intake`, `outbox` | The server's end |

pub mod channel;
mod client;
pub mod group;
pub mod guest;
mod head;
mod intake;
mod memory;
mod outbox;
mod prefetch;
mod protocol;
pub mod ring;
pub mod socket;
mod spin;

pub use client::Connection;
pub use head::HEAD_WORDS;
pub use intake::{Intake, Received};
pub use memory::Memory;
pub use outbox::Outbox;
pub use protocol::{Answer, Call, Hello, Question, Welcome, decode, encode};
pub use spin::Spinner;
