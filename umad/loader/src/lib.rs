//! What it takes for the dynamic linker to load the preload library into a program.
//!
//! Without the library a program runs all the same, and finds this machine's own adapters. A subnet
//! manager would then take over a real fabric. So `exec` asks here before it starts a program, and
//! the library asks here before that program starts another.

mod adapters;
mod directories;
mod environment;
mod filter;
mod lifeline;
mod program;
mod refusal;

pub use adapters::has_real_adapters;
pub use directories::{
    DEVICE_MODE, INFINIBAND_MAJOR, PREFIX, Parent, is_infiniband_device, minor_number,
};
pub use environment::{LIBRARY_NAME, PRELOAD_VARIABLE, ROOT_VARIABLE, Variables, with_library};
pub use filter::{FILTER_PATH, is_under_filter};
pub use lifeline::{LIFELINE, kill_at_hang_up};
pub use program::{Launch, is_noexec};
pub use refusal::Refusal;
