//! A lab that is open to a group: whom its server lets in, and which server a member believes.
//!
//! Anybody can listen at a free path in `/tmp`, and would then get the MADs of whoever expects a
//! lab of their own there. So a client joins another user's lab only if the socket is open to one
//! of the client's groups, and lies where not just anybody could have put it.

use std::ffi::{CString, OsStr};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, lstat, readlink, stat};
use rustix::io::Errno;
use rustix::process::{Gid, Uid, getegid, geteuid, getgroups};

use super::socket::Credentials;
use crate::{Error, Result};

/// The permissions of a socket that is open to a group.
pub const SOCKET_MODE: Mode = Mode::from_raw_mode(0o660);
/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;
/// The most room that a group's entry, with the names of its members, is given.
const MAX_ENTRY_BYTES: usize = 64 << 20;

/// The group of this name, or else of this number.
pub fn find(name: &str) -> Result<Gid> {
    let entry = look_up(name)
        .map_err(|error| Error::system(format!("cannot look up the group {name:?}"), error))?;
    // To `chown`, the highest number means no group.
    let number = entry.or(name.parse().ok()).filter(|&number| number != u32::MAX);
    number.map(Gid::from_raw).ok_or_else(|| {
        Error::Input(format!("there is no group {name:?}; give a name or a number, as `id` shows"))
    })
}

#[allow(unsafe_code)]
fn look_up(name: &str) -> io::Result<Option<u32>> {
    let Ok(name) = CString::new(name) else { return Ok(None) };
    let mut text = vec![0; 4096];
    loop {
        let (mut entry, mut found) = (MaybeUninit::uninit(), std::ptr::null_mut());
        let (room, len) = (text.as_mut_ptr(), text.len());
        // SAFETY: the call writes only to `entry`, to `found`, and to `len` bytes of `text`.
        match unsafe { libc::getgrnam_r(name.as_ptr(), entry.as_mut_ptr(), room, len, &mut found) }
        {
            // SAFETY: `found` is null, or points to `entry`, which has then been filled in.
            0 => return Ok(unsafe { found.as_ref() }.map(|entry| entry.gr_gid)),
            libc::ERANGE if len < MAX_ENTRY_BYTES => text.resize(2 * len, 0),
            // A container may have no file of groups.
            libc::ENOENT => return Ok(None),
            errno => return Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

/// Whether the other end of a socket was in a group when it connected.
pub fn has_peer(group: Gid, socket: impl AsFd) -> Result<bool, Errno> {
    Ok(Credentials::of_peer(&socket)?.group == group
        || supplementary_groups_of_peer(socket)?.contains(&group.as_raw()))
}

#[allow(unsafe_code)]
fn supplementary_groups_of_peer(socket: impl AsFd) -> Result<Vec<libc::gid_t>, Errno> {
    let mut groups: Vec<libc::gid_t> = Vec::new();
    loop {
        let mut len = size_of_val(&groups[..]) as libc::socklen_t;
        let (fd, room) = (socket.as_fd().as_raw_fd(), groups.as_mut_ptr().cast());
        // SAFETY: the call writes no more than `len` bytes to `groups`, which has only integers.
        let failed =
            unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERGROUPS, room, &mut len) };
        let errno = Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO);
        // If there was too little room, `len` says how much it takes.
        groups.resize(len as usize / size_of::<libc::gid_t>(), 0);
        match (failed, errno) {
            (0, _) => return Ok(groups),
            (_, Errno::RANGE) => {}
            (_, errno) => return Err(errno),
        }
    }
}

/// Refuses the lab of the user `server` at `path`, unless this process has reason to believe it.
pub(super) fn check_server(path: &Path, server: Uid) -> Result<()> {
    let refuse = |why: &str| {
        let what = format!("the lab at {} is another user's{why}", path.display());
        Err(Error::system(what, Errno::ACCESS))
    };
    let is_ours = |group| group == getegid() || getgroups().is_ok_and(|all| all.contains(&group));
    let is_open_to_us = stat(path).is_ok_and(|file| {
        Uid::from_raw(file.st_uid) == server
            && Mode::from_raw_mode(file.st_mode) == SOCKET_MODE
            && is_ours(Gid::from_raw(file.st_gid))
    });
    if !is_open_to_us {
        return refuse(", and is not open to a group of yours");
    }
    match step_that_anybody_could_make(path, geteuid()).filter(|_| !server.is_root()) {
        Some(step) => refuse(&format!(", and {}", distrust_of(&step))),
        None => Ok(()),
    }
}

/// Why the members of a group would not believe a lab of this process at `path`, if they would not.
pub fn reason_to_distrust(path: &Path) -> Option<String> {
    let step = step_that_anybody_could_make(path, Uid::ROOT).filter(|_| !geteuid().is_root())?;
    Some(distrust_of(&step))
}

fn distrust_of(step: &Path) -> String {
    format!(
        "anybody could have made {}; serve it in a directory that root has made, or below a home \
         directory",
        step.display()
    )
}

/// A step on the way to `path` that lies in a directory which everybody can write to, and belongs
/// neither to root nor to `client`. A step that cannot be looked at counts as one.
fn step_that_anybody_could_make(path: &Path, client: Uid) -> Option<PathBuf> {
    let mut paths = vec![std::path::absolute(path).unwrap_or_else(|_| path.into())];
    for _ in 0..=MAX_LINKS {
        let path = paths.pop()?;
        for step in path.ancestors().filter(|step| step.file_name().is_some()) {
            let parent = step.parent().unwrap_or(step);
            let (Ok(file), Ok(directory)) = (lstat(step), stat(parent)) else {
                return Some(step.into());
            };
            let is_public = Mode::from_raw_mode(directory.st_mode).contains(Mode::WOTH);
            if is_public && ![Uid::ROOT, client].contains(&Uid::from_raw(file.st_uid)) {
                return Some(step.into());
            }
            if FileType::from_raw_mode(file.st_mode) == FileType::Symlink {
                let Ok(target) = readlink(step, Vec::new()) else { return Some(step.into()) };
                paths.push(parent.join(OsStr::from_bytes(target.as_bytes())));
            }
        }
    }
    Some(path.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_group_is_found_by_its_name_or_its_number() {
        assert_eq!(["root", "4242"].map(find), [0, 4242].map(|number| Ok(Gid::from_raw(number))));
    }

    #[test]
    fn a_word_that_is_no_group_is_refused() {
        for name in ["no such group", "", "-1", "4294967295", "a\0b"] {
            assert!(matches!(find(name), Err(Error::Input(_))), "{name}");
        }
    }

    #[test]
    fn a_peer_is_in_its_own_groups_and_in_no_other() {
        let (socket, _peer) = UnixStream::pair().unwrap();
        for group in getgroups().unwrap().into_iter().chain([getegid()]) {
            assert_eq!(has_peer(group, &socket), Ok(true));
        }
        assert_eq!(has_peer(Gid::from_raw(0x7654_3210), &socket), Ok(false));
    }
}
