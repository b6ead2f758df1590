//! One module for each command.

pub mod answer;
pub mod cable;
pub mod check;
pub mod counters;
pub mod decode;
pub mod discover;
pub mod exec;
pub mod fault;
pub mod link;
pub mod manual;
pub mod map;
pub mod node;
pub mod play;
pub mod ports;
pub mod profile;
pub mod recv;
pub mod route;
pub mod sa;
pub mod save;
pub mod send;
pub mod serve;
pub mod stats;
pub mod trace;
pub mod traffic;
