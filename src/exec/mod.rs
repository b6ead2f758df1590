//! Running an unmodified program on a host of a lab. This needs the feature `exec`.
//!
//! The program and its children find the host's adapters in `/dev/infiniband` and
//! `/sys/class/infiniband`, through a library that the dynamic linker preloads into them or, for Go
//! and static programs, through a seccomp filter. See [`Intercept`].
//!
//! ```
//! use madlab::Lab;
//! use madlab::exec::Command;
//!
//! let lab = Lab::builder().start()?;
//! let output = Command::new("cat")
//!     .arg("/sys/class/infiniband/mlx5_0/node_desc")
//!     .on("node0007")
//!     .output(&lab)?;
//! assert_eq!(output.stdout, b"node0007 HCA-1\n");
//! # Ok::<(), madlab::Error>(())
//! ```

mod child;
mod command;
mod error;
mod group;
mod guests;
mod host;
mod intercept;
mod labs;
mod preload;
mod processes;
mod supervise;
mod watch;

pub use child::Child;
pub use command::Command;
pub use error::ExecError;
pub use host::{HOST_VARIABLE, NODE_VARIABLE, SOCKET_VARIABLE};
pub use intercept::Intercept;
pub use madlab_loader::Refusal;
pub use madlab_syscalls::Unavailable;
