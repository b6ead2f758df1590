//! Which process is whose child, as `/proc` has it.

use std::fs;

use rustix::process::{Pid, getpid};

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

fn parent_of(process: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name is in brackets and may hold anything. Its state and its parent follow.
    let (_, after_name) = stat.rsplit_once(')')?;
    parse_pid(after_name.split_whitespace().nth(1)?)
}

/// The children of this process.
pub(super) fn children() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?));
    processes.filter(|&process| parent_of(process) == Some(getpid())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parent_is_read_from_proc() {
        assert_eq!(parent_of(getpid()), rustix::process::getppid());
    }
}
