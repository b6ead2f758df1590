//! Which process is whose child, as `/proc` has it.
//!
//! `/proc` may be that of an outer PID namespace, as after `unshare --pid`. Its numbers are then not
//! the ones that `kill` takes here.

use std::fs;
use std::iter::successors;

use rustix::process::{Pid, Uid};

/// The part of `/proc/PID/status` that says where a process stands.
#[derive(Debug, PartialEq, Eq)]
struct Status {
    /// Its parent's id in the namespace of `/proc`.
    parent: i32,
    /// Its own id in that namespace, and then in each one further in.
    ids: Vec<i32>,
    /// Its effective user.
    user: Option<u32>,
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
        let users = text.lines().find_map(|line| line.strip_prefix("Uid:"));
        let user = users.and_then(|users| users.split_whitespace().nth(1)?.parse().ok());
        Some(Self { parent: *numbers("PPid:")?.first()?, ids, user })
    }

    /// The id that `parent` knows it by, if it is that one's child.
    fn as_child_of(&self, parent: &Self) -> Option<Pid> {
        let is_child = parent.ids.first() == Some(&self.parent);
        Pid::from_raw(*self.ids.get(parent.ids.len().checked_sub(1)?).filter(|_| is_child)?)
    }
}

fn all() -> impl Iterator<Item = Status> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.parse::<u32>().is_ok()).filter_map(|name| Status::read(&name))
}

/// The children of this process.
pub(super) fn children() -> Vec<Pid> {
    let Some(own) = Status::read("self") else { return Vec::new() };
    all().filter_map(|process| process.as_child_of(&own)).collect()
}

/// Whether the process that we know as `pid` descends from this one. It must also run as `user`,
/// since the process that was meant may have ended and left its id to another.
pub(super) fn is_descendant(pid: u32, user: Uid) -> bool {
    let Some(own) = Status::read("self") else { return false };
    let is_wanted = |process: Status| {
        let is_meant = process.user == Some(user.as_raw())
            && process.ids.get(own.ids.len().saturating_sub(1)) == Some(&(pid as i32));
        let mut line = successors(Some(process), |child| Status::read(&child.parent.to_string()));
        is_meant && line.any(|process| process.as_child_of(&own).is_some())
    };
    let proc_is_ours = own.ids.len() == 1;
    if proc_is_ours {
        Status::read(&pid.to_string()).is_some_and(is_wanted)
    } else {
        all().any(is_wanted)
    }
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

    #[test]
    fn only_a_process_below_this_one_and_of_the_given_user_is_a_descendant() {
        let mut child = std::process::Command::new("sleep").arg("100").spawn().unwrap();
        let user = rustix::process::geteuid();
        let other_user = Uid::from_raw(user.as_raw() + 1);
        let asked =
            [(child.id(), user), (child.id(), other_user), (std::process::id(), user), (0, user)];
        let verdicts = asked.map(|(pid, user)| is_descendant(pid, user));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(verdicts, [true, false, false, false]);
    }
}
