//! What `madlab exec` preloads: it stands in the kernel's place, under the system's libibumad.
//!
//! Paths below `/sys/class/infiniband*`, `/sys/devices/infiniband` and `/dev/infiniband` lead into
//! the directory that `MADLAB_ROOT` names, and a device or a counter there is opened by asking the
//! lab. Everything else passes through. There is only translation here; the rules are
//! `madlab-umad`'s.
//!
//! A thread may be cancelled inside a hook, so hooks are `extern "C-unwind"`, and cancellation is
//! allowed only while a hook is blocked in libc, holding no lock.

#![allow(unsafe_code)]
// Each hook's contract is that of the C function whose name it has.
#![allow(clippy::missing_safety_doc)]

#[macro_use]
mod hook;

mod children;
mod counters;
mod descriptors;
mod interruptions;
mod io;
mod lifeline;
mod listing;
mod open;
mod paths;
mod poll;
mod status;
#[cfg(target_arch = "x86_64")]
mod variadic;
mod verbs;

/// Reads the variable before the program can clear its environment, and finds the library before
/// the program can fork.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        paths::root();
        children::library();
    }
    at_load
};
