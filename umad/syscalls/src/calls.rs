//! The system calls that the filter stops, and what their arguments mean.

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_int, c_long};

/// An address in the caller's memory.
pub type Address = u64;

/// A part of the caller's memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub start: Address,
    pub len: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    /// A call on the file at a path, which if it is relative starts from the descriptor `folder`.
    OnPath {
        folder: c_int,
        path: Address,
        operation: PathOperation,
    },
    /// `getdents64`.
    List(c_int, Buffer),
    OnDescriptor(c_int, DescriptorOperation),
    /// A call after which a descriptor is no longer the file that it was.
    Close,
}

#[derive(Clone, Copy, Debug)]
pub enum PathOperation {
    Open {
        flags: c_int,
    },
    /// `openat2`, whose flags are the first field of a struct.
    OpenHow(Address),
    Status(StatusBuffer, c_int),
    FileSystemStatus(Address),
    Access {
        mode: c_int,
        flags: c_int,
    },
    ReadLink(Buffer),
    GetAttribute,
    ListAttributes,
}

/// Where a file's status goes, and in which struct.
#[derive(Clone, Copy, Debug)]
pub enum StatusBuffer {
    Stat(Address),
    Statx(Address),
}

#[derive(Clone, Copy, Debug)]
pub enum DescriptorOperation {
    Read(Buffer),
    Write(Buffer),
    /// `pread`, at this offset.
    ReadAt(u64),
    /// The buffer's length is its count of `iovec`s.
    ReadParts(Buffer),
    WriteParts(Buffer),
    Ioctl {
        request: u32,
        argument: Address,
    },
    Fcntl {
        command: c_int,
    },
    Status(StatusBuffer),
}

type Row = (c_long, fn([u64; 6]) -> Call);

fn at(folder: u64, path: Address, operation: PathOperation) -> Call {
    Call::OnPath { folder: folder as c_int, path, operation }
}

fn from_cwd(path: Address, operation: PathOperation) -> Call {
    Call::OnPath { folder: AT_FDCWD, path, operation }
}

fn on(fd: u64, operation: DescriptorOperation) -> Call {
    Call::OnDescriptor(fd as c_int, operation)
}

impl Buffer {
    pub fn new(start: Address, len: u64) -> Self {
        // Linux moves no more than this at once either.
        Self { start, len: len.min(i32::MAX as u64) as usize }
    }
}

/// The calls that are always stopped, since a filter cannot look at a path.
pub const ALWAYS: &[Row] = {
    use PathOperation::*;
    use StatusBuffer::{Stat, Statx};
    &[
        (libc::SYS_openat, |a| at(a[0], a[1], Open { flags: a[2] as c_int })),
        (libc::SYS_openat2, |a| at(a[0], a[1], OpenHow(a[2]))),
        (libc::SYS_newfstatat, |a| at(a[0], a[1], Status(Stat(a[2]), a[3] as c_int))),
        (libc::SYS_statx, |a| at(a[0], a[1], Status(Statx(a[4]), a[2] as c_int))),
        (libc::SYS_statfs, |a| from_cwd(a[0], FileSystemStatus(a[1]))),
        (libc::SYS_faccessat, |a| at(a[0], a[1], Access { mode: a[2] as c_int, flags: 0 })),
        (libc::SYS_faccessat2, |a| {
            at(a[0], a[1], Access { mode: a[2] as c_int, flags: a[3] as c_int })
        }),
        (libc::SYS_readlinkat, |a| at(a[0], a[1], ReadLink(Buffer::new(a[2], a[3])))),
        (libc::SYS_getxattr, |a| from_cwd(a[0], GetAttribute)),
        (libc::SYS_lgetxattr, |a| from_cwd(a[0], GetAttribute)),
        (libc::SYS_listxattr, |a| from_cwd(a[0], ListAttributes)),
        (libc::SYS_llistxattr, |a| from_cwd(a[0], ListAttributes)),
        (libc::SYS_getdents64, |a| Call::List(a[0] as c_int, Buffer::new(a[1], a[2]))),
        // Newer architectures have only the forms above.
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        (libc::SYS_open, |a| from_cwd(a[0], Open { flags: a[1] as c_int })),
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        (libc::SYS_stat, |a| from_cwd(a[0], Status(Stat(a[1]), 0))),
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        (libc::SYS_lstat, |a| from_cwd(a[0], Status(Stat(a[1]), AT_SYMLINK_NOFOLLOW))),
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        (libc::SYS_access, |a| from_cwd(a[0], Access { mode: a[1] as c_int, flags: 0 })),
        #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
        (libc::SYS_readlink, |a| from_cwd(a[0], ReadLink(Buffer::new(a[1], a[2])))),
    ]
};

/// The calls that are stopped if their first argument is in the range that is kept for devices.
pub const ON_DEVICES: &[Row] = {
    use DescriptorOperation::*;
    &[
        (libc::SYS_read, |a| on(a[0], Read(Buffer::new(a[1], a[2])))),
        (libc::SYS_write, |a| on(a[0], Write(Buffer::new(a[1], a[2])))),
        (libc::SYS_pread64, |a| on(a[0], ReadAt(a[3]))),
        (libc::SYS_readv, |a| on(a[0], ReadParts(Buffer::new(a[1], a[2])))),
        (libc::SYS_writev, |a| on(a[0], WriteParts(Buffer::new(a[1], a[2])))),
        (libc::SYS_ioctl, |a| on(a[0], Ioctl { request: a[1] as u32, argument: a[2] })),
        (libc::SYS_fcntl, |a| on(a[0], Fcntl { command: a[1] as c_int })),
        (libc::SYS_close, |_| Call::Close),
        (libc::SYS_dup, |a| on(a[0], Fcntl { command: libc::F_DUPFD })),
        (libc::SYS_fstat, |a| on(a[0], Status(StatusBuffer::Stat(a[1])))),
    ]
};

/// The calls that are stopped if their second argument is in that range.
pub const ONTO_DEVICES: &[Row] = &[
    (libc::SYS_dup3, |_| Call::Close),
    #[cfg(any(target_arch = "x86_64", target_arch = "powerpc64"))]
    (libc::SYS_dup2, |_| Call::Close),
];

impl Call {
    /// The call of this number, if it is one that the filter stops.
    pub fn decode(number: c_long, arguments: [u64; 6]) -> Option<Self> {
        let (_, decode) =
            ON_DEVICES.iter().chain(ALWAYS).chain(ONTO_DEVICES).find(|(own, _)| *own == number)?;
        Some(decode(arguments))
    }
}

impl PathOperation {
    /// Whether a symbolic link at the end of the path is followed.
    pub fn follows_link(self) -> bool {
        match self {
            Self::Open { flags } => flags & libc::O_NOFOLLOW == 0,
            Self::Status(_, flags) | Self::Access { flags, .. } => flags & AT_SYMLINK_NOFOLLOW == 0,
            Self::ReadLink(_) | Self::GetAttribute | Self::ListAttributes => false,
            Self::OpenHow(_) | Self::FileSystemStatus(_) => true,
        }
    }

    /// What it does to its descriptor if its path is empty. glibc's `fstat` is such a call.
    pub fn with_empty_path(self) -> Option<DescriptorOperation> {
        match self {
            Self::Status(buffer, flags) if flags & AT_EMPTY_PATH != 0 => {
                Some(DescriptorOperation::Status(buffer))
            }
            _ => None,
        }
    }
}
