//! The files of a host's directory that are more than plain files: the devices, the counters and
//! `node_desc`. Both front ends of `exec` open them here.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::io::Errno;
use rustix::net::Shutdown;

use super::adapter::{Adapter, socket_of_lab};
use super::{DeviceFile, Interfaces, counter_files};
use crate::Error;
use crate::file::Order;
use crate::remote::socket::Socket;
use crate::remote::{Connection, Hello, Question};

const DESCRIPTION: &str = "node_desc";
const DEVICES: [(&str, Kind); 3] =
    [("umad", Kind::Umad), ("issm", Kind::Issm), ("uverbs", Kind::Verbs)];

/// A file of a lab's host that the lab has a part in opening.
#[derive(Clone, Debug)]
pub struct StandIn {
    socket: PathBuf,
    /// The name by which the lab knows its port.
    port: String,
    kind: Kind,
    interfaces: Interfaces,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Umad,
    Issm,
    Verbs,
    Counter(&'static str),
    Description,
}

/// What a file is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only to read.
    Read,
    /// To write, and perhaps to read.
    Write,
}

/// What `open` does if another process holds an `issm` device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfHeld {
    /// It waits.
    Wait,
    /// It fails with EAGAIN.
    Fail,
}

/// A stand-in that has been opened. Its descriptor is closed on `exec`.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Opened {
    /// A `umad` device.
    Umad(DeviceFile<Connection>),
    /// An `issm` device, which is held for as long as this socket is open.
    Issm(OwnedFd),
    /// A descriptor that needs no further care. For a write of `node_desc` it is a socket whose
    /// messages the lab takes as descriptions. For `uverbs` it is an empty file that refuses writes.
    File(OwnedFd),
    /// A file in memory with the present text of a counter or of `node_desc`. Before a read at
    /// offset 0, [`StandIn::refresh`] brings it up to date, as sysfs does.
    Counter(OwnedFd),
}

impl Access {
    /// What the flags of `open` ask for.
    pub fn of(flags: libc::c_int) -> Self {
        if flags & libc::O_ACCMODE == libc::O_RDONLY { Self::Read } else { Self::Write }
    }
}

impl Kind {
    fn named(name: &[u8]) -> Option<Self> {
        let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
        let device = DEVICES
            .into_iter()
            .find(|(start, _)| name.strip_prefix(start.as_bytes()).is_some_and(is_number));
        match device {
            Some((_, kind)) => Some(kind),
            None if name == DESCRIPTION.as_bytes() => Some(Self::Description),
            None => counter_files::find(name).map(|(name, _)| Self::Counter(name)),
        }
    }
}

impl StandIn {
    /// Whether a file of this name can be one. This makes no system call, and allocates nothing.
    pub fn may_have_name(name: &[u8]) -> bool {
        Kind::named(name).is_some()
    }

    /// The stand-in at `path`, if that is one. The path starts with `root`, and has no link, `.` or
    /// `..` after that.
    pub fn at(root: &Path, path: &Path) -> Option<Self> {
        let steps: Vec<&str> = path.strip_prefix(root).ok()?.to_str()?.split('/').collect();
        let kind = Kind::named(steps.last()?.as_bytes()).filter(|_| path.is_file())?;
        // This never opens a stand-in, since the preload library would lead that back here.
        let ask_sysfs = |class: &str, device: &str, file: &str| {
            let path = root.join("sys/class").join(class).join(device).join(file);
            Some(std::fs::read_to_string(path).ok()?.trim_end().to_owned())
        };
        let (adapter, port) = match (kind, &steps[..]) {
            (Kind::Umad | Kind::Issm, ["dev", "infiniband", device]) => (
                ask_sysfs("infiniband_mad", device, "ibdev")?,
                Some(ask_sysfs("infiniband_mad", device, "port")?.parse().ok()?),
            ),
            (Kind::Verbs, ["dev", "infiniband", device]) => {
                (ask_sysfs("infiniband_verbs", device, "ibdev")?, None)
            }
            (_, ["sys", "class", "infiniband", adapter, "ports", port, _, _]) => {
                (adapter.to_string(), Some(port.parse().ok()?))
            }
            (_, ["sys", "class", "infiniband", adapter, ..]) => (adapter.to_string(), None),
            _ => return None,
        };
        let adapter = Adapter::named(root, &adapter)?;
        Some(Self {
            socket: socket_of_lab(root, adapter.lab),
            port: adapter.port_name(port),
            kind,
            interfaces: adapter.interfaces,
        })
    }

    /// Whether it is an `issm` device.
    pub fn is_issm(&self) -> bool {
        self.kind == Kind::Issm
    }

    /// Opens it. The error is what `open` fails with.
    pub fn open(&self, access: Access, if_held: IfHeld) -> Result<Opened, Errno> {
        let port = self.port.clone();
        let greet = |hello| match Socket::greet(&self.socket, &hello) {
            Ok((socket, ..)) => Ok(OwnedFd::from(socket)),
            Err(error) => Err(errno(error)),
        };
        match (self.kind, access) {
            (Kind::Umad, _) => {
                let hello = Hello::Open { port: Some(port), order: Order::Arrival };
                let connection = Connection::open(&self.socket, &hello).map_err(errno)?;
                Ok(Opened::Umad(DeviceFile::new(connection).with_interfaces(self.interfaces)))
            }
            (Kind::Issm, _) => {
                greet(Hello::Issm { port, wait: if_held == IfHeld::Wait }).map(Opened::Issm)
            }
            (Kind::Verbs, _) => {
                let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
                let file = rustix::fs::memfd_create("uverbs", flags)?;
                rustix::fs::fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW)?;
                Ok(Opened::File(file))
            }
            (Kind::Counter(_) | Kind::Description, Access::Read) => {
                let file = rustix::fs::memfd_create("sysfs", MemfdFlags::CLOEXEC)?;
                self.refresh(file.as_fd())?;
                Ok(Opened::Counter(file))
            }
            (Kind::Counter(_), Access::Write) => Err(Errno::ACCESS),
            (Kind::Description, Access::Write) => {
                let socket = greet(Hello::Describe { port })?;
                // A read would otherwise wait for ever.
                rustix::net::shutdown(&socket, Shutdown::Read)?;
                Ok(Opened::File(socket))
            }
        }
    }

    /// Writes the present text into the file of an [`Opened::Counter`], and leaves its offset alone.
    /// The error is what `read` fails with.
    pub fn refresh(&self, file: BorrowedFd<'_>) -> Result<(), Errno> {
        let question = match self.kind {
            Kind::Counter(name) => Question::Counter(name.into()),
            Kind::Description => Question::Description,
            Kind::Umad | Kind::Issm | Kind::Verbs => return Ok(()),
        };
        let hello = Hello::Ask { port: self.port.clone(), question };
        let line = Socket::ask::<String>(&self.socket, &hello).map_err(errno)? + "\n";
        rustix::io::pwrite(file, line.as_bytes(), 0)?;
        rustix::fs::ftruncate(file, line.len() as u64)
    }

    /// Linux has released an `issm`, and taken a new description, before `close` returns. The server
    /// deals with all that a socket holds before it answers a later greeting, so this waits for that.
    pub fn wait_until_released(&self) {
        let hello = Hello::Ask { port: self.port.clone(), question: Question::Description };
        // A server that has gone holds nothing.
        _ = Socket::ask::<String>(&self.socket, &hello);
    }
}

fn errno(error: Error) -> Errno {
    if error == Error::ServerFull {
        // No errno says this, and a tool would only report that it cannot open its port.
        _ = rustix::io::write(std::io::stderr(), format!("madlab: {error}\n").as_bytes());
    }
    match Errno::from_raw_os_error(error.errno()) {
        errno @ (Errno::AGAIN
        | Errno::MFILE
        | Errno::NFILE
        | Errno::NOMEM
        | Errno::ACCESS
        | Errno::INTR) => errno,
        // A lab that has gone is like a device that has been removed.
        _ => Errno::NXIO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_names_need_a_closer_look() {
        let may_be = |name: &str| StandIn::may_have_name(name.as_bytes());
        assert_eq!(["umad12", "uverbs0", "node_desc", "link_downed"].map(may_be), [true; 4]);
        assert_eq!(["umad", "umad0.c", "node_guid", "0", ""].map(may_be), [false; 5]);
    }
}
