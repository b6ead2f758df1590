//! The files of a host's directory that stand for devices. Both front ends of `exec` open them here.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::DeviceFile;
use crate::Error;
use crate::file::Order;
use crate::remote::socket::Socket;
use crate::remote::{Connection, Hello};

/// A `umad` or `issm` device of a lab's host.
#[derive(Clone, Debug)]
pub struct StandIn {
    socket: PathBuf,
    /// The name by which its port is opened.
    port: String,
    is_issm: bool,
}

/// What `open` does if another process holds an `issm` device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfHeld {
    /// It waits.
    Wait,
    /// It fails with EAGAIN.
    Fail,
}

/// A device that has been opened.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Opened {
    /// A `umad` device.
    Umad(DeviceFile<Connection>),
    /// An `issm` device, which is held for as long as this socket is open.
    Issm(OwnedFd),
}

impl StandIn {
    /// The device that the file at `path` stands for, if that is one of those below `root`.
    pub fn at(root: &Path, path: &Path) -> Option<Self> {
        let name = path.strip_prefix(root.join("dev/infiniband")).ok()?;
        let port = std::fs::read_to_string(path).ok()?;
        Some(Self {
            socket: root.join("socket"),
            port: port.trim_end_matches('\n').into(),
            is_issm: name.as_os_str().as_bytes().starts_with(b"issm"),
        })
    }

    /// Whether it is an `issm` device.
    pub fn is_issm(&self) -> bool {
        self.is_issm
    }

    /// Joins the lab. The error is what `open` fails with.
    pub fn open(&self, if_held: IfHeld) -> Result<Opened, Errno> {
        let port = self.port.clone();
        let opened = if self.is_issm {
            let hello = Hello::Issm { port, wait: if_held == IfHeld::Wait };
            Socket::greet(&self.socket, &hello).map(|(socket, ..)| Opened::Issm(socket.into()))
        } else {
            let hello = Hello::Open { port: Some(port), order: Order::Arrival };
            Connection::open(&self.socket, &hello).map(|file| Opened::Umad(DeviceFile::new(file)))
        };
        opened.map_err(errno)
    }

    /// Linux releases an `issm` before `close` returns. The server deals with a closed socket before
    /// it answers a later greeting, so a greeting waits for that.
    pub fn wait_until_released(&self) {
        // A server that has gone holds no `issm`.
        _ = Socket::greet(&self.socket, &Hello::Control);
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
