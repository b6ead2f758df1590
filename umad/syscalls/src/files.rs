//! The calls that take a path.

use std::ffi::CString;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use madlab_loader::{
    DEVICE_MODE, FILTER_PATH, INFINIBAND_MAJOR, is_infiniband_device, minor_number,
};
use madlab_umad::device::StandIn;
use madlab_umad::device::adapter::{EMPTY_DEVICES, SERVER_PATH};
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::caller::Caller;
use crate::calls::{Address, PathOperation, StatusBuffer};
use crate::checked;
use crate::listener::{Stopped, Verdict};
use crate::paths::{self, DEVICES, Place};
use crate::supervisor::Supervisor;

const DONE: Result<Verdict, Errno> = Ok(Verdict::Return(0));

impl Supervisor {
    pub fn call_on_path(
        &mut self,
        stopped: &Stopped,
        folder: RawFd,
        path: Address,
        operation: PathOperation,
    ) -> Result<Verdict, Errno> {
        let caller = stopped.caller;
        // A path that cannot be read is for the kernel to refuse. From Linux 6.11 on, null is empty.
        let path = if path == 0 { Ok(PathBuf::new()) } else { caller.read_path(path) };
        let Ok(path) = path else { return Ok(Verdict::Continue) };
        if path.as_os_str().is_empty() {
            let on_folder = |operation| self.call_on_descriptor(stopped, folder, operation);
            return operation.with_empty_path().map_or(Ok(Verdict::Continue), on_folder);
        }
        if path == Path::new(SERVER_PATH) {
            return self.listener.relay_for(caller).and(DONE);
        }
        if let Ok(root) = path.strip_prefix(FILTER_PATH) {
            return if root.as_os_str().is_empty() {
                DONE
            } else {
                self.hosts.attach(caller, root).and(DONE)
            };
        }
        let path = if path.is_absolute() {
            path
        } else {
            let Ok(start) = caller.link_to(folder).read_link() else {
                return Ok(Verdict::Continue);
            };
            start.join(path)
        };
        if !paths::may_be_in_lab(&path) {
            return if self.is_real_device(&path) {
                Err(Errno::NOENT)
            } else {
                Ok(Verdict::Continue)
            };
        }
        let root = self.hosts.root_of(caller);
        let file = match paths::resolve(&root, &path, operation.follows_link())? {
            None => return Ok(Verdict::Continue),
            Some(Place::Above(parent)) => paths::path_of(parent).into(),
            Some(Place::Lab(path)) => paths::stand_in(&root, &path),
        };
        match operation {
            PathOperation::Open { flags } => self.open(stopped, &root, &file, flags),
            PathOperation::OpenHow(how) => {
                self.open(stopped, &root, &file, caller.read_word(how)? as _)
            }
            PathOperation::Status(buffer, _) => write_status(caller, &file, buffer),
            PathOperation::FileSystemStatus(start) => {
                caller.write(start, bytes_of(&rustix::fs::statfs(&file)?)).and(DONE)
            }
            PathOperation::Access { mode, .. } => {
                let mode = Access::from_bits(mode as _).ok_or(Errno::INVAL)?;
                rustix::fs::accessat(CWD, &file, mode, AtFlags::empty()).and(DONE)
            }
            PathOperation::ReadLink(buffer) => {
                let mut target = rustix::fs::readlink(&file, Vec::new())?.into_bytes();
                target.truncate(buffer.len);
                caller.write(buffer.start, &target).map(|()| Verdict::Return(target.len() as u64))
            }
            PathOperation::GetAttribute => rustix::fs::lstat(&file).and(Err(Errno::NODATA)),
            PathOperation::ListAttributes => rustix::fs::lstat(&file).and(DONE),
        }
    }

    /// Whether a path in `/dev` is another name for a real InfiniBand device, as those in `/dev/char`.
    fn is_real_device(&self, path: &Path) -> bool {
        self.has_real_adapters
            && path.starts_with("/dev")
            && rustix::fs::stat(path).is_ok_and(is_infiniband_device)
    }

    fn open(
        &mut self,
        stopped: &Stopped,
        root: &Path,
        file: &Path,
        flags: libc::c_int,
    ) -> Result<Verdict, Errno> {
        let given = OFlags::from_bits_retain(flags as _);
        let only_looks = given.intersects(OFlags::PATH | OFlags::DIRECTORY);
        let devices = paths::stand_in(root, DEVICES.as_ref());
        if let Some(stand_in) = StandIn::at(root, file).filter(|_| !only_looks) {
            if file.starts_with(&devices) && self.hosts.is_nested(root) {
                self.lifeline.tie_to_nested(stopped.caller, root);
            }
            return self.open_stand_in(stopped, stand_in, file, flags);
        }
        if flags & libc::O_ACCMODE != libc::O_RDONLY
            || given.intersects(OFlags::CREATE | OFlags::TRUNC)
        {
            // What was written would change nothing in the lab.
            return Err(Errno::ACCESS);
        }
        let file = if file == devices { &root.join(EMPTY_DEVICES) } else { file };
        // The kernel cannot hand over a descriptor that has `O_PATH`, so that one is opened to read.
        let kept = given & (OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::NONBLOCK);
        let opened = rustix::fs::open(file, kept | OFlags::CLOEXEC, Mode::empty())?;
        self.listener.give(stopped, opened.as_fd(), None, flags)
    }
}

/// The bytes of one of the kernel's structs, which has filled all of it.
fn bytes_of<T>(filled: &T) -> &[u8] {
    // SAFETY: the bytes are the struct's own, and the kernel has written each, padding included.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(filled).cast(), size_of::<T>()) }
}

/// Gives the caller the status of a stand-in, as that of what it stands for.
pub fn write_status(caller: Caller, file: &Path, buffer: StatusBuffer) -> Result<Verdict, Errno> {
    let is_device = file.parent().is_some_and(|folder| folder.ends_with(&DEVICES[1..]));
    let minor =
        file.file_name().filter(|_| is_device).and_then(|name| minor_number(name.as_bytes()));
    match buffer {
        StatusBuffer::Stat(start) => {
            let mut status = rustix::fs::lstat(file)?;
            if let Some(minor) = minor {
                let number = rustix::fs::makedev(INFINIBAND_MAJOR, minor);
                (status.st_mode, status.st_rdev, status.st_size) = (DEVICE_MODE, number, 0);
            }
            caller.write(start, bytes_of(&status)).and(DONE)
        }
        StatusBuffer::Statx(start) => {
            let path =
                CString::new(file.as_os_str().to_owned().into_vec()).map_err(|_| Errno::INVAL)?;
            // SAFETY: the struct has only integers, and the call writes nothing else.
            let mut status = unsafe {
                let mut status: libc::statx = std::mem::zeroed();
                let (flags, mask) = (libc::AT_SYMLINK_NOFOLLOW, libc::STATX_BASIC_STATS);
                checked(libc::syscall(
                    libc::SYS_statx,
                    libc::AT_FDCWD,
                    path.as_ptr(),
                    flags,
                    mask,
                    &raw mut status,
                ))?;
                status
            };
            if let Some(minor) = minor {
                (status.stx_rdev_major, status.stx_rdev_minor) = (INFINIBAND_MAJOR, minor);
                (status.stx_mode, status.stx_size) = (DEVICE_MODE as u16, 0);
            }
            caller.write(start, bytes_of(&status)).and(DONE)
        }
    }
}
