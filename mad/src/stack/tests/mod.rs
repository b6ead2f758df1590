//! The rules of the core, one to a test, on two cores and a wire.

mod directed;
mod matching;
mod pair;
mod queues;
mod receiving;
mod registering;
mod retrying;
mod rmpp_receiving;
mod rmpp_sending;
mod sending;
