//! Which process is whose child, as `/proc` has it.
//!
//! `/proc` may be that of an outer PID namespace, as after `unshare --pid`. Its numbers are then not
//! the ones that `kill` takes here.

use std::fs;

use rustix::process::Pid;

/// The part of `/proc/PID/status` that says where a process stands.
#[derive(Debug, PartialEq, Eq)]
struct Status {
    /// Its parent's id in the namespace of `/proc`.
    parent: i32,
    /// Its own id in that namespace, and then in each one further in.
    ids: Vec<i32>,
}

impl Status {
    fn read(process: &str) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{process}/status")).ok()?))
    }

    fn parse(text: &str) -> Option<Self> {
        let numbers = |name| -> Option<Vec<i32>> {
            let values = text.lines().find_map(|line| line.strip_prefix(name))?;
            values.split_whitespace().map(|value| value.parse().ok()).collect()
        };
        // A kernel without PID namespaces has no NSpid.
        let ids = numbers("NSpid:").or_else(|| numbers("Pid:"))?;
        Some(Self { parent: *numbers("PPid:")?.first()?, ids })
    }

    /// The id that `parent` knows it by, if it is that one's child.
    fn as_child_of(&self, parent: &Self) -> Option<Pid> {
        let is_child = parent.ids.first() == Some(&self.parent);
        Pid::from_raw(*self.ids.get(parent.ids.len().checked_sub(1)?).filter(|_| is_child)?)
    }
}

/// The children of this process.
pub(super) fn children() -> Vec<Pid> {
    let Some(own) = Status::read("self") else { return Vec::new() };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let processes = names.filter(|name| name.parse::<u32>().is_ok());
    processes.filter_map(|name| Status::read(&name)?.as_child_of(&own)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_known_by_its_id_in_its_parents_namespace() {
        let parent = Status::parse("Pid:\t500\nPPid:\t499\nNSpid:\t500\t1\n").unwrap();
        let child = Status::parse("Pid:\t507\nPPid:\t500\nNSpid:\t507\t8\t1\n").unwrap();
        assert_eq!(child.as_child_of(&parent), Pid::from_raw(8));
        assert_eq!(parent.as_child_of(&child), None);
    }
}
