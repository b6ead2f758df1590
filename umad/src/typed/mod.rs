//! The API that needs no byte offsets.

mod address;
mod agent;
mod class;
mod endpoint;
mod events;
#[cfg(feature = "tokio")]
mod futures;
mod hand_over;
mod mad;
mod pending;
mod pipeline;
mod port;
mod received;
mod task;
mod window;

pub use address::Address;
pub use agent::Agent;
pub use class::{Class, Rmpp};
pub use endpoint::Endpoint;
pub use hand_over::{HandOver, NodeRequest, ServedPort};
pub use mad::Mad;
pub use pending::{Pending, Reply};
pub use pipeline::Pipeline;
pub use port::Port;
pub use received::{Request, Response};
pub use task::{File, Progress, Task};
pub use window::Window;
