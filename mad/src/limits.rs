//! The limits of a lab that can be set.

use serde::{Deserialize, Serialize};

/// How much a lab may hold. Each is an allowance: nothing is set aside until it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// Buffers in the 256 B pool.
    pub small_buffers: usize,
    /// Buffers in the 2 KB pool.
    pub jumbo_buffers: usize,
    /// Slots in each QP's send queue. Further sends wait on the overflow list.
    pub send_depth: usize,
    /// Slots in each QP's receive queue. RMPP's window and flow control follow from it.
    pub receive_depth: usize,
    /// Bytes of data in one RMPP message.
    pub rmpp_bytes: usize,
    /// Sends that one open port has in flight.
    pub sends_in_flight: usize,
    /// Unread MADs of one open port, and RMPP transfers that one agent keeps track of.
    pub unread: usize,
    /// Bytes that one open port has in flight, and unread, and that one agent is reassembling.
    pub held_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            small_buffers: 1 << 20,
            jumbo_buffers: 1 << 18,
            send_depth: 128,
            receive_depth: 512,
            rmpp_bytes: 256 << 20,
            sends_in_flight: 200_000,
            unread: 200_000,
            held_bytes: 1 << 30,
        }
    }
}
