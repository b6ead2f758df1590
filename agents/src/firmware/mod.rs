//! The agents that every node has in firmware: subnet management and performance management.
//!
//! The firmware is a table. `ib::CLASSES` and `opa::CLASSES` list the classes of each kind of
//! fabric, and each class lists its attributes, with the function that responds to each. `driver`
//! finds the row for a MAD, checks its key, and turns the MAD into its response.
//!
//! To add an attribute:
//!
//! 1. Declare its fields in `mad/src/attr`.
//! 2. Write a responder in its class's file, such as `ib/subnet.rs`.
//! 3. Add a row to the table at the top of that file.
//!
//! To add a class, write such a file, and add its table to `CLASSES`. What users add at run time
//! goes before the table: a stored answer from `answers`, and then a hand-over.

mod answers;
mod bad_links;
mod blocks;
mod cable_info;
mod capabilities;
mod counters;
mod driver;
mod forwarding;
mod ib;
mod keys;
mod link;
mod multicast;
mod opa;
mod open_traps;
mod partitions;
mod port;
mod request;
mod saved;
mod state;
mod table;
#[cfg(test)]
mod testing;
mod traps;

pub use answers::{AnswerId, StoredAnswer, StoredAnswers};
pub use port::PortFirmware;
pub use saved::SavedFirmware;
pub use state::{Firmware, Report};
