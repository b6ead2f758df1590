//! The server's clients: how they join and leave, and who holds each `issm` device.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use madlab_fabric::PortId;
use madlab_mad::wire::Description;
use madlab_umad::file::Order;
use madlab_umad::remote::channel::Doorbell;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Hello, Intake, Outbox, Question, Welcome};
use madlab_umad::{Error, Result};
use rustix::event::epoll::{self, EventData, EventFlags};
use slab::Slab;

use super::host_directories::HostDirectories;
use super::session::{Session, User};
use crate::engine::{Engine, Holder};
use crate::lab::runtime::{Shared, State};

#[derive(Debug)]
pub(super) struct Clients {
    /// Watches every client's socket, with the client's key as its data.
    pub epoll: OwnedFd,
    pub all: Slab<Client>,
    /// The clients whose rings are being polled.
    pub polled: Vec<usize>,
    /// The clients that wait for an `issm`, oldest first.
    issm_queue: VecDeque<usize>,
    /// The time, as it was last read.
    pub now: Instant,
    /// The CPU that a client last rang the doorbell from.
    pub doorbell_cpu: Option<u64>,
    /// Only a server that is open to a group has these.
    hosts: Option<Arc<HostDirectories>>,
}

#[derive(Debug)]
pub(super) struct Client {
    pid: u32,
    user: User,
    pub role: Role,
}

#[derive(Debug)]
pub(super) enum Role {
    /// It has not said what it wants.
    New(Socket),
    /// It holds, or waits for, a port's `issm`.
    Issm { socket: Socket, port: PortId, holds: bool },
    /// It writes the description of this port's node.
    Describer { socket: Socket, port: PortId },
    /// It has an open file, or controls the lab.
    Open(Box<Open>),
    /// Its greeting is being answered.
    Greeting,
}

#[derive(Debug)]
pub(super) struct Open {
    pub session: Session,
    /// While its ring is being polled: when it was last busy.
    pub last_busy: Option<Instant>,
    /// Whether its outbox may have more than its ring had room for.
    pub has_backlog: bool,
}

fn welcome(engine: &Engine, port: PortId) -> Welcome {
    Welcome { port: engine.kind(port), limits: engine.limits() }
}

/// Takes what has been written to a `node_desc`. As in Linux, each write replaces the last, and one
/// of no bytes does nothing.
fn take_descriptions(engine: &mut Engine, socket: &Socket, port: PortId) -> Result<()> {
    /// More than a socket holds. A client that keeps writing does not keep the others waiting.
    const MOST_AT_ONCE: usize = 1024;
    let mut room = [0; Description::BYTES];
    for _ in 0..MOST_AT_ONCE {
        match socket.receive_text(&mut room)? {
            Some([]) => {}
            Some(text) => engine.describe(port, text)?,
            None => break,
        }
    }
    Ok(())
}

impl Clients {
    pub fn new(epoll: OwnedFd, hosts: Option<HostDirectories>) -> Self {
        Self {
            epoll,
            all: Slab::new(),
            polled: Vec::new(),
            issm_queue: VecDeque::new(),
            now: Instant::now(),
            doorbell_cpu: None,
            hosts: hosts.map(Arc::new),
        }
    }

    /// Takes on a connection that has just been accepted.
    pub fn add(&mut self, socket: Socket, pid: u32, user: User) {
        let data = EventData::new_u64(self.all.vacant_key() as u64);
        match epoll::add(&self.epoll, &socket, data, EventFlags::IN) {
            Ok(()) => _ = self.all.insert(Client { pid, user, role: Role::New(socket) }),
            Err(errno) => tracing::warn!(pid, "hung up on a client: cannot watch it: {errno}"),
        }
    }

    /// Deals with whatever has come on a client's socket.
    pub fn handle_socket(&mut self, shared: &Shared, state: &mut State, key: usize, hung_up: bool) {
        let Some(client) = self.all.get_mut(key) else { return };
        let stays_if = |is_there: bool| if is_there { Ok(()) } else { Err(Error::Disconnected) };
        let handled = match &mut client.role {
            Role::New(socket) => match socket.receive_hello() {
                Ok(Some(Hello::Guest { pid })) if client.user == User::Owner => {
                    (client.pid, client.user) = (pid, User::Guest);
                    Ok(())
                }
                Ok(Some(hello)) => self.greet(&mut state.engine, key, hello),
                Ok(None) => Ok(()),
                Err(error) => {
                    socket.answer(&Err(error.clone()));
                    Err(error)
                }
            },
            Role::Open(open) if hung_up => {
                // What it wrote before it went still goes out, as it would through a kernel.
                while open.session.serve(shared, state) == Ok(true) {
                    shared.step(state);
                }
                Err(Error::Disconnected)
            }
            Role::Open(open) => {
                let channel = &open.session.intake.channel;
                channel.bell.clear();
                channel.rearm_doorbell();
                self.doorbell_cpu = Some(channel.peer_cpu());
                let is_there = !channel.bell.has_hung_up();
                // The doorbell may mean that it has made room.
                open.has_backlog = true;
                open.start_polling(key, self.now, &mut self.polled);
                stays_if(is_there)
            }
            Role::Issm { socket, .. } => stays_if(socket.clear() && !hung_up),
            Role::Describer { socket, port } => take_descriptions(&mut state.engine, socket, *port),
            Role::Greeting => Ok(()),
        };
        if let Err(reason) = handled {
            self.disconnect(&mut state.engine, key, &reason);
        }
    }

    fn greet(&mut self, engine: &mut Engine, key: usize, hello: Hello) -> Result<()> {
        let Role::New(socket) = std::mem::replace(&mut self.all[key].role, Role::Greeting) else {
            return Ok(());
        };
        let name = match &hello {
            Hello::Control | Hello::Guest { .. } => None,
            Hello::Open { port, .. } => port.as_deref(),
            Hello::Issm { port, .. } | Hello::Ask { port, .. } | Hello::Describe { port } => {
                Some(port.as_str())
            }
        };
        let port = engine.end_port(name).inspect_err(|error| socket.answer(&Err(error.clone())))?;
        let Client { pid, user, .. } = self.all[key];
        let (order, opener) = match hello {
            Hello::Issm { wait, .. } => return self.request_issm(engine, key, socket, port, wait),
            Hello::Ask { question, .. } => {
                match question {
                    Question::Counter(file) => socket.answer_with(engine.counter_text(port, &file)),
                    Question::Description => socket.answer_with(Ok(engine.description(port))),
                    Question::Attributes => socket.answer_with(Ok(engine.attributes(port))),
                }
                // A monitor asks for every counter in turn, which would fill the log.
                _ = epoll::delete(&self.epoll, &socket);
                self.all.remove(key);
                return Ok(());
            }
            Hello::Describe { .. } => {
                socket.answer(&Ok(welcome(engine, port)));
                self.all[key].role = Role::Describer { socket, port };
                return Ok(());
            }
            Hello::Guest { .. } => return Err(Error::Protocol("a guest brought a guest".into())),
            Hello::Control => {
                tracing::info!(pid, "a client has joined to control the lab");
                (Order::ByAgent, None)
            }
            Hello::Open { order, .. } => {
                tracing::info!(pid, port = engine.label(port), "a client has joined");
                (order, Some(pid))
            }
        };
        let channel = Arc::new(socket.welcome(welcome(engine, port))?);
        let outbox = Outbox::new(Arc::clone(&channel), engine.limits());
        let file = engine.open(port, Holder::Client { outbox, connection: key, pid: opener });
        let session = Session::new(
            Intake::new(channel, engine.limits()),
            file,
            order,
            user,
            self.hosts.clone(),
        );
        let mut open = Box::new(Open { session, last_busy: None, has_backlog: false });
        open.start_polling(key, self.now, &mut self.polled);
        self.all[key].role = Role::Open(open);
        Ok(())
    }

    fn request_issm(
        &mut self,
        engine: &mut Engine,
        key: usize,
        socket: Socket,
        port: PortId,
        wait: bool,
    ) -> Result<()> {
        // A holder that has just closed its device may not have been noticed yet.
        let has_gone = |client: &Client| match &client.role {
            Role::Issm { socket, port: held, .. } if *held == port => {
                !socket.clear() && socket.has_hung_up()
            }
            _ => false,
        };
        let gone = self.all.iter().filter(|(_, client)| has_gone(client)).map(|(key, _)| key);
        for gone in gone.collect::<Vec<_>>() {
            self.disconnect(engine, gone, &Error::Disconnected);
        }

        let holds = engine.claim_issm(port);
        match (holds, wait) {
            (true, _) => socket.answer(&Ok(welcome(engine, port))),
            (false, true) => self.issm_queue.push_back(key),
            (false, false) => {
                socket.answer(&Err(super::issm_is_held()));
                return Err(super::issm_is_held());
            }
        }
        self.all[key].role = Role::Issm { socket, port, holds };
        Ok(())
    }

    /// Gives each free `issm` to the client that has waited longest for it.
    fn grant_free_issm_devices(&mut self, engine: &mut Engine) {
        self.issm_queue.retain(|&key| {
            let Role::Issm { socket, port, holds } = &mut self.all[key].role else { return false };
            *holds = engine.claim_issm(*port);
            if *holds {
                socket.answer(&Ok(welcome(engine, *port)));
            }
            !*holds
        });
    }

    /// Forgets a client, and frees all that it held. [`Error::Disconnected`] as the reason says
    /// that it left by itself.
    pub fn disconnect(&mut self, engine: &mut Engine, key: usize, reason: &Error) {
        self.polled.retain(|&polled| polled != key);
        self.issm_queue.retain(|&waiting| waiting != key);
        let Some(Client { pid, role, .. }) = self.all.try_remove(key) else { return };
        match reason {
            Error::Disconnected => tracing::info!(pid, "a client has left"),
            Error::Closed => tracing::info!(pid, "hung up on a client: the server is stopping"),
            Error::Protocol(_) | Error::ServerFull => {
                tracing::warn!(pid, "hung up on a client: {reason}")
            }
            _ => tracing::info!(pid, "refused a client: {reason}"),
        }
        match role {
            Role::Open(open) => {
                // A child between `fork` and `exec` may hold the socket open a little longer.
                _ = epoll::delete(&self.epoll, open.session.intake.channel.bell.as_fd());
                engine.remove(open.session.file.key);
            }
            Role::Issm { port, holds: true, .. } => {
                engine.release_issm(port);
                self.grant_free_issm_devices(engine);
            }
            Role::Describer { socket, .. } => _ = epoll::delete(&self.epoll, &socket),
            Role::Issm { holds: false, .. } | Role::New(_) | Role::Greeting => {}
        }
    }

    pub fn disconnect_all(&mut self, engine: &mut Engine) {
        for key in self.all.iter().map(|(key, _)| key).collect::<Vec<_>>() {
            self.disconnect(engine, key, &Error::Closed);
        }
    }
}
