//! Settings of the whole process, for one that does nothing but run a lab.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Leaves out the signals that this process was started to ignore, as by `nohup`.
pub fn unless_ignored<const N: usize>(signals: [i32; N]) -> impl Iterator<Item = i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    signals.into_iter().filter(move |signal| ignored >> (signal - 1) & 1 == 0)
}

/// Raises the limit on open files as far as is allowed, because each client takes a descriptor.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If this fails the server still works, and tells a client past the limit why it is refused.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
