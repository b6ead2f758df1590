//! The server's thread. It spins on the rings of the clients that are busy, and sleeps on the
//! sockets of the rest.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use madlab_fabric::PortId;
use madlab_umad::Result;
use madlab_umad::file::Order;
use madlab_umad::remote::channel::Doorbell;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Hello, Intake, Spinner, Welcome};
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use slab::Slab;

use super::listener::Listener;
use super::placement::Placement;
use super::session::Session;
use crate::engine::Sink;
use crate::lab::runtime::{Running, State};

const LISTENER: u64 = u64::MAX;
const STOP: u64 = u64::MAX - 1;
/// While some clients keep it busy, it looks at the others' sockets this often.
const LOOK_AROUND: Duration = Duration::from_micros(100);
/// A client that has been quiet for this long has to ring again.
const COOLING: Duration = Duration::from_millis(1);

#[derive(Debug)]
enum Client {
    /// It has not said what it wants. The number is its process id.
    New(Socket, u32),
    /// It holds, or waits for, a port's `issm`.
    Issm {
        socket: Socket,
        port: PortId,
        holds: bool,
    },
    Open(Box<Open>),
    /// It is between two of the above.
    Changing,
}

#[derive(Debug)]
struct Open {
    session: Session,
    /// While its ring is being watched: when it was last busy.
    hot: Option<Instant>,
    has_backlog: bool,
}

#[derive(Debug)]
pub(super) struct Reactor {
    lab: Arc<Running>,
    listener: Listener,
    _stop: Arc<OwnedFd>,
    epoll: OwnedFd,
    clients: Slab<Client>,
    hot: Vec<usize>,
    /// The clients that wait for an `issm`, oldest first.
    issm_queue: VecDeque<usize>,
    /// Given up for a moment when descriptors run out, so that a client can be told so.
    spare: Option<OwnedFd>,
    now: Instant,
    /// The core that a client last rang from.
    rung_from: Option<u64>,
}

impl Reactor {
    pub fn new(lab: Arc<Running>, listener: Listener, stop: Arc<OwnedFd>) -> Result<Self, Errno> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&epoll, &listener.socket, EventData::new_u64(LISTENER), EventFlags::IN)?;
        epoll::add(&epoll, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
        let (spare, now) = (stop.try_clone().ok(), Instant::now());
        Ok(Self {
            lab,
            listener,
            _stop: stop,
            epoll,
            clients: Slab::new(),
            hot: Vec::new(),
            issm_queue: VecDeque::new(),
            spare,
            now,
            rung_from: None,
        })
    }

    pub fn run(mut self) {
        let lab = Arc::clone(&self.lab);
        let (mut spinner, mut placement) = (Spinner::default(), Placement::default());
        let mut events = Vec::with_capacity(256);
        let mut looked = self.now;
        loop {
            if let Some(core) = self.rung_from.take().filter(|_| spinner.is_failing()) {
                placement.avoid(core, self.now);
            }
            let busy = !self.hot.is_empty() && spinner.spin(|| self.serve_hot(&lab));
            if busy && self.now.duration_since(looked) < LOOK_AROUND {
                continue;
            }
            self.cool(&mut lab.shared.lock(), !busy);
            let timeout = (!self.hot.is_empty()).then_some(Timespec { tv_sec: 0, tv_nsec: 0 });
            _ = epoll::wait(
                &self.epoll,
                rustix::buffer::spare_capacity(&mut events),
                timeout.as_ref(),
            );
            self.now = Instant::now();
            looked = self.now;
            for event in events.drain(..) {
                let (flags, data) = (event.flags, event.data);
                let state = &mut lab.shared.lock();
                lab.shared.tick_to(state, self.now);
                match data.u64() {
                    STOP => {
                        let clients: Vec<_> = self.clients.iter().map(|(key, _)| key).collect();
                        return clients.into_iter().for_each(|key| self.dismiss(state, key));
                    }
                    LISTENER => self.accept(),
                    key => self.attend(
                        state,
                        key as usize,
                        flags.intersects(EventFlags::HUP | EventFlags::ERR),
                    ),
                }
                lab.shared.step(state);
                self.flush(state);
            }
        }
    }

    /// One round over the busy clients. True if anything moved.
    #[inline]
    fn serve_hot(&mut self, lab: &Running) -> bool {
        let wants = |client: &Client| matches!(client, Client::Open(open) if open.has_backlog || open.session.intake.has_news());
        if !self.hot.iter().any(|&key| wants(&self.clients[key])) {
            return false;
        }
        self.now = Instant::now();
        let state = &mut lab.shared.lock();
        lab.shared.tick_to(state, self.now);
        let mut moved = false;
        for index in (0..self.hot.len()).rev() {
            let key = self.hot[index];
            let Client::Open(open) = &mut self.clients[key] else { continue };
            if open.has_backlog || open.session.intake.has_news() {
                match open.session.serve(&lab.shared, state) {
                    Ok(true) => (moved, open.hot) = (true, Some(self.now)),
                    Ok(false) => {}
                    Err(_) => self.dismiss(state, key),
                }
            }
        }
        lab.shared.step(state);
        self.flush(state) || moved
    }

    /// Sends each client what it has been told. That makes it a busy one. True if anything moved.
    #[inline]
    fn flush(&mut self, state: &mut State) -> bool {
        let (mut moved, mut broken) = (false, Vec::new());
        state.engine.flush(|key, outbox| {
            let flushed = outbox.flush();
            // The lab may have other servers, whose sessions have the same numbers.
            match self.clients.get_mut(key) {
                Some(Client::Open(open)) if open.session.intake.is_paired_with(outbox) => {
                    open.has_backlog = outbox.has_backlog();
                    moved |= flushed == Ok(true);
                    broken.extend(flushed.is_err().then_some(key));
                    if flushed == Ok(true) || open.hot.is_none() {
                        open.warm(key, self.now, &mut self.hot);
                    }
                }
                _ => outbox.remind(None),
            }
        });
        broken.into_iter().for_each(|key| self.dismiss(state, key));
        moved
    }

    /// Stops watching the rings of the clients that have been quiet, or of `all`.
    fn cool(&mut self, state: &mut State, all: bool) {
        let (clients, now) = (&mut self.clients, self.now);
        self.hot.retain(|&key| {
            let Client::Open(open) = &mut clients[key] else { return false };
            let Sink::Remote { outbox, .. } = &mut state.engine.file(open.session.key).sink else {
                return false;
            };
            let quiet = all || open.hot.is_none_or(|busy| now.duration_since(busy) > COOLING);
            let channel = &open.session.intake.channel;
            if quiet {
                channel.set_dozing(true);
            }
            // From here on the client rings for whatever it does, so this is the last look.
            let stays = (outbox.flush() != Ok(false)) | !quiet
                || (open.session.intake.has_news() && !outbox.is_choked());
            open.has_backlog = outbox.has_backlog();
            outbox.remind(stays.then_some(now));
            match (stays, quiet) {
                (false, _) => open.hot = None,
                (true, true) => channel.set_dozing(false),
                (true, false) => {}
            }
            stays
        });
    }

    fn accept(&mut self) {
        match self.listener.accept() {
            Ok(Some((socket, pid))) => {
                let data = EventData::new_u64(self.clients.vacant_key() as u64);
                if epoll::add(&self.epoll, &socket, data, EventFlags::IN).is_ok() {
                    self.clients.insert(Client::New(socket, pid));
                }
            }
            Err(error @ (Errno::MFILE | Errno::NFILE)) => {
                self.spare = None;
                if let Ok(Some((socket, _))) = self.listener.accept() {
                    socket.answer(&Err(madlab_umad::Error::system(
                        "the lab's server cannot take another client",
                        error,
                    )));
                }
                self.spare = self.epoll.try_clone().ok();
            }
            _ => {}
        }
    }

    /// Deals with whatever has come on a client's socket.
    fn attend(&mut self, state: &mut State, key: usize, hung_up: bool) {
        let stays = match self.clients.get_mut(key) {
            Some(Client::New(socket, _)) => match socket.hear() {
                Ok(Some(hello)) => self.greet(state, key, hello).is_ok(),
                Ok(None) => true,
                Err(error) => {
                    socket.answer(&Err(error));
                    false
                }
            },
            Some(Client::Open(open)) if hung_up => {
                // What it wrote before it went still goes out, as it would through a kernel.
                while open.session.serve(&self.lab.shared, state) == Ok(true) {}
                self.lab.shared.step(state);
                false
            }
            Some(Client::Open(open)) => {
                let channel = &open.session.intake.channel;
                channel.bell.take();
                channel.rearm();
                self.rung_from = Some(channel.peer_core());
                let gone = channel.bell.has_hung_up();
                open.has_backlog = true;
                open.warm(key, self.now, &mut self.hot);
                !gone
            }
            Some(Client::Issm { socket, .. }) => socket.take() && !hung_up,
            Some(Client::Changing) | None => true,
        };
        if !stays {
            self.dismiss(state, key);
        }
    }

    fn greet(&mut self, state: &mut State, key: usize, hello: Hello) -> Result<()> {
        let Client::New(socket, pid) = std::mem::replace(&mut self.clients[key], Client::Changing)
        else {
            return Ok(());
        };
        let engine = &mut state.engine;
        let (name, order) = match &hello {
            Hello::Control => (None, Order::ByAgent),
            Hello::Open(name, order) => (name.as_deref(), *order),
            Hello::Issm { port, .. } => (Some(port.as_str()), Order::Arrival),
        };
        let port = engine.end_port(name).inspect_err(|error| socket.answer(&Err(error.clone())))?;
        if let Hello::Issm { wait, .. } = hello {
            // A holder that has just closed its device may not have been noticed yet.
            let gone = |client: &Client| matches!(client, Client::Issm { socket, port: held, .. } if *held == port && !socket.take() && socket.has_hung_up());
            let gone: Vec<_> = self
                .clients
                .iter()
                .filter(|(_, client)| gone(client))
                .map(|(key, _)| key)
                .collect();
            gone.into_iter().for_each(|key| self.dismiss(state, key));
            self.clients[key] = Client::Issm { socket, port, holds: false };
            match (self.grant_issm(state, key), &self.clients[key]) {
                (false, Client::Issm { socket, .. }) if !wait => {
                    socket.answer(&Err(super::issm_is_held()));
                    return Err(super::issm_is_held());
                }
                (false, _) => self.issm_queue.push_back(key),
                (true, _) => {}
            }
            return Ok(());
        }
        let channel =
            socket.welcome(Welcome { port: engine.kind(port), limits: engine.limits() })?;
        let (intake, outbox) = Intake::pair(channel, engine.limits());
        let pid = (hello != Hello::Control).then_some(pid);
        let file = engine.open(port, Sink::Remote { outbox, session: key, pid, told: false });
        let mut open =
            Open { session: Session { intake, key: file, order }, hot: None, has_backlog: false };
        open.warm(key, self.now, &mut self.hot);
        self.clients[key] = Client::Open(Box::new(open));
        Ok(())
    }

    fn grant_issm(&mut self, state: &mut State, key: usize) -> bool {
        let Client::Issm { socket, port, holds } = &mut self.clients[key] else { return false };
        *holds = state.engine.claim_issm(*port);
        if *holds {
            socket.answer(&Ok(Welcome {
                port: state.engine.kind(*port),
                limits: state.engine.limits(),
            }));
        }
        *holds
    }

    fn dismiss(&mut self, state: &mut State, key: usize) {
        self.hot.retain(|&hot| hot != key);
        self.issm_queue.retain(|&waiting| waiting != key);
        match self.clients.try_remove(key) {
            Some(Client::Open(open)) => {
                // A child between `fork` and `exec` may hold the socket open a little longer.
                _ = epoll::delete(&self.epoll, open.session.intake.channel.bell.as_fd());
                state.engine.remove(open.session.key);
            }
            Some(Client::Issm { port, holds: true, .. }) => {
                state.engine.release_issm(port);
                let mut queue = std::mem::take(&mut self.issm_queue);
                queue.retain(|&waiting| !self.grant_issm(state, waiting));
                self.issm_queue = queue;
            }
            _ => {}
        }
    }
}

impl Open {
    fn warm(&mut self, key: usize, now: Instant, hot: &mut Vec<usize>) {
        if self.hot.replace(now).is_none() {
            self.session.intake.channel.set_dozing(false);
            hot.push(key);
        }
    }
}
