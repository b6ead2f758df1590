//! The commands that change a lab, as they are typed. The command line and scenarios share them.
//!
//! Each takes further options `O`. On the command line those say which lab; a scenario has none.

mod answer;
mod cable;
mod counters;
mod fault;
mod link;
mod node;
mod traffic;
pub mod values;

pub use answer::AnswerChange;
pub use cable::CableChange;
pub use counters::CounterChange;
pub use fault::FaultChange;
pub use link::LinkChange;
pub use node::NodeChange;
pub use traffic::TrafficChange;
