//! The seccomp filter.

use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::calls::{ALWAYS, ON_DEVICES, ONTO_DEVICES};
use crate::checked;

/// The `AUDIT_ARCH` of this architecture's own calls: 64 bits, the byte order, and the ELF machine.
const ARCHITECTURE: Option<u32> = {
    let kind = 0x8000_0000 | if cfg!(target_endian = "little") { 0x4000_0000 } else { 0 };
    if cfg!(target_arch = "x86_64") {
        Some(kind | 62)
    } else if cfg!(target_arch = "aarch64") {
        Some(kind | 183)
    } else if cfg!(target_arch = "powerpc64") {
        Some(kind | 21)
    } else {
        None
    }
};
/// On x86-64, calls of the x32 interface have numbers from here on. No architecture has others there.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;
/// `select` takes no descriptor from here on.
const SELECT_LIMIT: u64 = 1024;
const MOST_DEVICE_DESCRIPTORS: u64 = 256;

/// The descriptors that are kept for devices: the highest ones that a program can use in any call.
/// A filter cannot know which descriptors are devices, and stopping every `read` would be slow.
pub fn device_descriptors() -> Range<RawFd> {
    let end = getrlimit(Resource::Nofile).current.unwrap_or(SELECT_LIMIT).min(SELECT_LIMIT);
    (end - MOST_DEVICE_DESCRIPTORS.min(end / 2)) as RawFd..end as RawFd
}

/// What becomes of a process that makes the calls of another architecture, as a 32-bit one does.
#[derive(Clone, Copy, Debug)]
pub enum Foreign {
    /// It runs outside the lab.
    Allowed,
    /// It is killed by SIGSYS, since it would find this machine's real adapters.
    Killed,
}

#[derive(Debug)]
pub struct Filter(Vec<sock_filter>);

fn load(offset: usize) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 }
}

/// Skips `if_true` or `if_false` instructions.
fn skip(test: u32, value: u32, if_true: usize, if_false: usize) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_true as u8, jf: if_false as u8, k: value }
}

fn decide(action: u32) -> sock_filter {
    sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: action }
}

impl Filter {
    pub fn new(devices: Range<RawFd>, foreign: Foreign) -> Result<Self, Errno> {
        let (allow, stop) = (decide(libc::SECCOMP_RET_ALLOW), decide(libc::SECCOMP_RET_USER_NOTIF));
        let foreign = match foreign {
            Foreign::Allowed => allow,
            Foreign::Killed => decide(libc::SECCOMP_RET_KILL_PROCESS),
        };
        let mut program = vec![
            load(offset_of!(seccomp_data, arch)),
            skip(BPF_JEQ, ARCHITECTURE.ok_or(Errno::NOSYS)?, 1, 0),
            foreign,
            load(offset_of!(seccomp_data, nr)),
            skip(BPF_JGE, FIRST_FOREIGN_CALL, 0, 1),
            foreign,
            // A ring would open files unseen. Programs fall back on plain calls where there is none.
            skip(BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1),
            decide(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ];
        for &(number, _) in ALWAYS {
            program.extend([skip(BPF_JEQ, number as u32, 0, 1), stop]);
        }
        let low_half = if cfg!(target_endian = "little") { 0 } else { 4 };
        for (argument, calls) in [ON_DEVICES, ONTO_DEVICES].into_iter().enumerate() {
            let if_in_range = [
                load(offset_of!(seccomp_data, args) + argument * size_of::<u64>() + low_half),
                skip(BPF_JGE, devices.start as u32, 0, 2),
                skip(BPF_JGE, devices.end as u32, 1, 0),
                stop,
                allow,
            ];
            for &(number, _) in calls {
                program.push(skip(BPF_JEQ, number as u32, 0, if_in_range.len()));
                program.extend(if_in_range);
            }
        }
        program.push(allow);
        Ok(Self(program))
    }

    /// Puts the calling thread under the filter for good, and gives the listener. This allocates
    /// nothing, so it may be called between `fork` and `exec`.
    pub fn install(&self) -> Result<OwnedFd, Errno> {
        // Root could do without this. But a program that has dropped root could then start a
        // set-user-ID one in the middle of a call, and have the result written into that one's memory.
        rustix::thread::set_no_new_privs(true)?;
        // From Linux 5.19 on, a signal does not interrupt a call that is being carried out.
        match self.install_with(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::INVAL) => self.install_with(0),
            installed => installed,
        }
    }

    fn install_with(&self, flags: libc::c_ulong) -> Result<OwnedFd, Errno> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the call only reads the program, and on success gives a descriptor that is new.
        unsafe {
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            let listener =
                checked(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program))?;
            Ok(OwnedFd::from_raw_fd(listener as RawFd))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a call on a thread under a filter with no listener, where a stopped call gives ENOSYS.
    fn is_stopped(call: impl FnOnce() -> Result<(), Errno> + Send + 'static) -> bool {
        let filtered = std::thread::spawn(|| {
            drop(Filter::new(900..910, Foreign::Killed).unwrap().install().unwrap());
            call() == Err(Errno::NOSYS)
        });
        filtered.join().unwrap()
    }

    #[test]
    fn a_read_is_stopped_only_in_the_range_of_devices() {
        // SAFETY: a read of no bytes does nothing to whatever has that number.
        let read =
            |fd: RawFd| checked(unsafe { libc::syscall(libc::SYS_read, fd, 0, 0) }).map(drop);
        assert_eq!(
            [899, 900, 909, 910].map(|fd| is_stopped(move || read(fd))),
            [false, true, true, false]
        );
    }

    #[test]
    fn every_call_on_a_device_is_stopped() {
        for &(number, _) in ON_DEVICES {
            // SAFETY: the descriptor is not open, and no call gets as far as its null arguments.
            let call = move || checked(unsafe { libc::syscall(number, 905, 0, 0) }).map(drop);
            assert!(is_stopped(call));
        }
    }

    #[test]
    fn a_copy_is_stopped_only_if_it_would_replace_a_device() {
        // SAFETY: the source is no descriptor, so nothing is replaced.
        let copy =
            |fd: RawFd| checked(unsafe { libc::syscall(libc::SYS_dup3, -1, fd, 0) }).map(drop);
        assert_eq!([899, 900].map(|fd| is_stopped(move || copy(fd))), [false, true]);
    }

    #[test]
    fn a_call_with_a_path_is_always_stopped() {
        assert!(is_stopped(|| rustix::fs::stat("/").map(drop)));
    }

    #[test]
    fn not_even_roots_program_can_gain_rights() {
        let filtered = std::thread::spawn(|| {
            drop(Filter::new(900..910, Foreign::Killed).unwrap().install().unwrap());
            rustix::thread::no_new_privs()
        });
        assert_eq!(filtered.join().unwrap(), Ok(true));
    }

    #[test]
    fn other_calls_are_not_stopped() {
        assert!(!is_stopped(|| rustix::process::getcwd(Vec::new()).map(drop)));
    }
}
