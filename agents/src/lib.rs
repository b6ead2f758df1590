//! The management classes of InfiniBand and Omni-Path.
//!
//! [`firmware`] answers for the emulated hardware, as an adapter's SMA and PMA do. The rest is
//! software: it knows only what MADs have told it, and runs on any port, a real one included.
//!
//! It is a layer of `madlab`. Only what that crate re-exports is kept stable.

#![forbid(unsafe_code)]

pub mod administration;
pub mod cable;
pub mod check;
pub mod discovery;
pub mod firmware;
pub mod manager;
mod multicast_table;

/// How many responses a task deals with in one poll. With a window of requests on top, the sends of
/// one poll still fit a send queue of the default depth.
const BATCH: usize = 64;
