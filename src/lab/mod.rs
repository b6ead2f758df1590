//! A running subnet, and the ways to look at it and change it.

mod builder;
mod controls;
mod firmware;
mod local;
mod path;
pub(crate) mod runtime;
mod saving;
mod tasks;
mod trace;
mod traffic;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use madlab_fabric::PortId;
use madlab_mad::wire::Flavor;
use madlab_umad::file::Order;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Connection, Hello, decode, encode};
use madlab_umad::{Backend, Error, Port, Result};

pub use builder::{Builder, SubnetManager};
pub use path::{DataPath, LaneMerge, PathOptions};
pub use runtime::Clock;
pub use trace::Trace;

use crate::Server;
use crate::engine::control::{Command, Reply};
use runtime::Running;

/// A running subnet: one that was started in this process, or one that a server has.
///
/// Clones share it. One of this process runs until the last clone, and the last of its ports, is
/// dropped. Wherever a node is named, the name is `NODE` or `NODE:PORT`, and NODE is a
/// description, its first word, the name in a switch's `MF0;NAME:MODEL/U1`, a GUID, `lid:2`, or the
/// id in the topology file. NODE and PORT may be patterns with `*` and `?`. The calls for links,
/// reboots, counters and faults act on all that a pattern fits; for the others it must fit one.
#[derive(Clone, Debug)]
pub struct Lab(Place);

#[derive(Clone, Debug)]
enum Place {
    Here(Arc<Running>),
    Server(Arc<Connection>, Arc<PathBuf>),
}

/// Says that a subnet manager runs on a port, as an open `issm` device does, until it is dropped.
#[derive(Debug)]
pub struct SmClaim(Claim);

#[derive(Debug)]
enum Claim {
    Here(Arc<Running>, PortId),
    Server(#[expect(dead_code, reason = "the claim ends when it is closed")] OwnedFd),
}

impl Lab {
    /// The way to start a lab in this process.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Joins the lab that is served at a socket.
    pub fn connect(socket: impl AsRef<Path>) -> Result<Self> {
        let path = std::path::absolute(&socket).unwrap_or_else(|_| socket.as_ref().into());
        // A socket's path has a limit, which the longer form may be over.
        let path = if path.as_os_str().len() < 108 { path } else { socket.as_ref().into() };
        Ok(Self(Place::Server(Arc::new(Connection::open(&path, &Hello::Control)?), Arc::new(path))))
    }

    /// Lets other processes of this user join at a socket, until the [`Server`] is dropped.
    pub fn serve(&self, socket: impl AsRef<Path>) -> Result<Server> {
        Server::start(Arc::clone(self.here("be served from here")?), socket.as_ref())
    }

    /// The same, for the members of a group too. `group` is a name or a number.
    ///
    /// A member can do all that this user can with the lab. It believes the socket only at a path
    /// that not just anybody could have made, so not in `/tmp`; [`Server::warnings`] tells of that.
    pub fn serve_to_group(&self, socket: impl AsRef<Path>, group: &str) -> Result<Server> {
        let running = Arc::clone(self.here("be served from here")?);
        Server::start_for_group(running, socket.as_ref(), group)
    }

    /// Has a server that is open to a group write this handle's sysfs in a directory of its own,
    /// whatever root is named from now on. Gives its path from the socket's directory.
    #[doc(hidden)]
    pub fn host_directory(&self) -> Result<Option<PathBuf>> {
        ask!(self, Command::HostDirectory, HostDirectory)
    }

    /// The socket that it was joined at, unless it runs in this process.
    pub fn socket(&self) -> Option<&Path> {
        match &self.0 {
            Place::Here(_) => None,
            Place::Server(_, path) => Some(path),
        }
    }

    /// Whether it is InfiniBand or Omni-Path.
    pub fn flavor(&self) -> Flavor {
        match &self.0 {
            Place::Here(running) => running.flavor,
            Place::Server(connection, _) => connection.kind().subnet,
        }
    }

    /// What was odd in the topology file, and what failed in the first sweep.
    pub fn warnings(&self) -> &[String] {
        self.here("").map_or(&[], |running| &running.warnings)
    }

    /// Opens a port: a host's named or first cabled one, or a switch's port 0.
    pub fn open(&self, node: &str) -> Result<Port> {
        self.open_port(Some(node))
    }

    /// Opens the port that the topology was captured from, or else the first host's.
    pub fn open_default(&self) -> Result<Port> {
        self.open_port(None)
    }

    fn open_port(&self, name: Option<&str>) -> Result<Port> {
        Ok(Port::new(match &self.0 {
            Place::Here(running) => Arc::new(local::Local::open(running, name)?),
            Place::Server(_, path) => Arc::new(Connection::open(
                path,
                &Hello::Open { port: name.map(Into::into), order: Order::ByAgent },
            )?),
        }))
    }

    /// Sets IsSM on a port, for a subnet manager of your own. The built-in one stops for good.
    ///
    /// Traps still go to the LID that the built-in manager had, where nobody answers them. A port
    /// sends its traps to the MasterSMLID of its PortInfo, and as on hardware only a Set changes
    /// that. So a manager that wants them sets its own LID there, on each switch and host.
    pub fn claim_sm(&self, node: &str) -> Result<SmClaim> {
        Ok(SmClaim(match &self.0 {
            Place::Here(running) => {
                let port = running.shared.run(|engine| {
                    let port = engine.end_port(Some(node))?;
                    engine.claim_issm(port).then_some(port).ok_or_else(crate::server::issm_is_held)
                })?;
                Claim::Here(Arc::clone(running), port)
            }
            Place::Server(_, path) => Claim::Server(
                Socket::greet(path, &Hello::Issm { port: node.into(), wait: false })?.0.into(),
            ),
        }))
    }

    /// Lets time pass: sleeps on the wall clock, and otherwise moves the clock through all that
    /// is due on the way.
    pub fn advance(&self, span: Duration) {
        match &self.0 {
            Place::Here(running) => running.shared.advance(span),
            Place::Server(..) => std::thread::sleep(span),
        }
    }

    fn here(&self, what: &str) -> Result<&Arc<Running>> {
        match &self.0 {
            Place::Here(running) => Ok(running),
            Place::Server(..) => {
                Err(Error::Input(format!("a lab that another process runs cannot {what}")))
            }
        }
    }

    fn command(&self, command: Command) -> Result<Reply> {
        match &self.0 {
            Place::Here(running) => running.shared.run(|engine| engine.control(command, None)),
            Place::Server(connection, _) => decode(&connection.control(&encode(&command)?)?),
        }
    }
}

fn misunderstood() -> Error {
    Error::Protocol("the server's answer makes no sense; is it another version of madlab?".into())
}

impl Drop for SmClaim {
    fn drop(&mut self) {
        if let Claim::Here(running, port) = &self.0 {
            running.shared.run(|engine| engine.release_issm(*port));
        }
    }
}

/// Sends a command, and unwraps the reply that it has.
macro_rules! ask {
    ($lab:expr, $command:expr, $reply:ident) => {
        match $lab.command($command)? {
            $crate::engine::control::Reply::$reply(value) => Ok::<_, madlab_umad::Error>(value),
            _ => Err($crate::lab::misunderstood()),
        }
    };
}
use ask;
