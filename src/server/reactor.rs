//! The server's thread. It polls the rings of the clients that are busy, and sleeps on the sockets
//! of the rest.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use madlab_umad::Error;
use madlab_umad::remote::Spinner;
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;

use super::clients::Clients;
use super::host_directories::HostDirectories;
use super::listener::Listener;
use super::placement::Placement;
use crate::lab::runtime::Running;

// The epoll data of the two descriptors that are not a client's.
const LISTENER: u64 = u64::MAX;
const STOP: u64 = u64::MAX - 1;
/// While some clients keep the server busy, it checks the sockets of the others this often.
const SOCKET_CHECK_INTERVAL: Duration = Duration::from_micros(100);

#[derive(Debug)]
pub(super) struct Reactor {
    lab: Arc<Running>,
    listener: Listener,
    _stop: Arc<OwnedFd>,
    clients: Clients,
    /// Given up for a moment when descriptors run out, so that a client can be told so.
    spare: Option<OwnedFd>,
}

impl Reactor {
    pub fn new(
        lab: Arc<Running>,
        listener: Listener,
        hosts: Option<HostDirectories>,
        stop: Arc<OwnedFd>,
    ) -> Result<Self, Errno> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&epoll, &listener.socket, EventData::new_u64(LISTENER), EventFlags::IN)?;
        epoll::add(&epoll, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
        let spare = stop.try_clone().ok();
        Ok(Self { lab, listener, _stop: stop, clients: Clients::new(epoll, hosts), spare })
    }

    pub fn run(mut self) {
        let shared = Arc::clone(&self.lab.shared);
        let (mut spinner, mut placement) = (Spinner::default(), Placement::default());
        let mut events = Vec::with_capacity(256);
        let mut sockets_checked = self.clients.now;
        loop {
            if let Some(cpu) = self.clients.doorbell_cpu.take().filter(|_| spinner.is_failing()) {
                placement.avoid(cpu, self.clients.now);
            }
            let is_busy =
                self.clients.is_polling() && spinner.spin(|| self.clients.poll_rings(&shared));
            if is_busy && self.clients.now - sockets_checked < SOCKET_CHECK_INTERVAL {
                continue;
            }
            if is_busy {
                self.clients.stop_polling_idle_clients(&mut shared.lock().engine);
            } else {
                self.clients.stop_polling_all_clients(&mut shared.lock().engine);
            }

            let timeout = self.clients.is_polling().then_some(Timespec { tv_sec: 0, tv_nsec: 0 });
            // A signal ends the wait with no events, which does no harm.
            _ = epoll::wait(&self.clients.epoll, spare_capacity(&mut events), timeout.as_ref());
            self.clients.now = Instant::now();
            sockets_checked = self.clients.now;
            for epoll::Event { flags, data, .. } in events.drain(..) {
                let state = &mut shared.lock();
                shared.tick_to(state, self.clients.now);
                let hung_up = flags.intersects(EventFlags::HUP | EventFlags::ERR);
                match data.u64() {
                    STOP => return self.clients.disconnect_all(&mut state.engine),
                    LISTENER => self.accept(),
                    key => self.clients.handle_socket(&shared, state, key as usize, hung_up),
                }
                shared.step(state);
                self.clients.publish(&mut state.engine);
            }
        }
    }

    fn accept(&mut self) {
        match self.listener.accept() {
            Ok(Some((socket, pid, user))) => self.clients.add(socket, pid, user),
            Ok(None) => {}
            Err(Errno::MFILE | Errno::NFILE) => {
                tracing::warn!("refused a client: {}", Error::ServerFull);
                self.spare = None;
                if let Ok(Some((socket, ..))) = self.listener.accept() {
                    socket.answer(&Err(Error::ServerFull));
                }
                self.spare = self.clients.epoll.try_clone().ok();
            }
            Err(errno) => tracing::debug!("a connection could not be accepted: {errno}"),
        }
    }
}
