//! The Unix socket: greetings, doorbell bytes, and finding that the other side has gone.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::{Gid, Uid, geteuid};

use super::channel::{Channel, Doorbell, End, RING_WORDS, words_for};
use super::protocol::GREETING;
use super::{Hello, Memory, Welcome, decode, encode, group, guest};
use crate::{Error, Result};

/// A server that is still loading a large subnet answers well within this.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_GREETING: usize = 8192;

/// One end of a connection.
#[derive(Debug)]
pub struct Socket {
    descriptor: OwnedFd,
    hung_up: AtomicBool,
}

/// A new socket of the kind that labs use, and the address of `path`.
pub fn unconnected(path: &Path) -> Result<(OwnedFd, SocketAddrUnix), Errno> {
    let kind = SocketType::SEQPACKET;
    let socket = net::socket_with(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None)?;
    Ok((socket, SocketAddrUnix::new(path)?))
}

fn cannot_join(path: &Path, errno: Errno) -> Error {
    Error::system(format!("cannot join the lab at {}", path.display()), errno)
}

/// Who a process was when it connected or listened.
#[derive(Clone, Copy, Debug)]
pub struct Credentials {
    /// Its effective user.
    pub user: Uid,
    /// Its effective group.
    pub group: Gid,
    /// Its process id, or 0 if it is outside our PID namespace.
    pub pid: u32,
}

impl Credentials {
    /// Those of the other end of a socket. rustix's call for this cannot give a process id of 0.
    #[allow(unsafe_code)]
    pub fn of_peer(socket: impl AsFd) -> Result<Self, Errno> {
        let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
        let mut len = size_of_val(&peer) as libc::socklen_t;
        let (fd, place) = (socket.as_fd().as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: the call writes no more than `len` bytes to `peer`, which has only integers.
        match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut len) }
        {
            0 => Ok(Self {
                user: Uid::from_raw_unchecked(peer.uid),
                group: Gid::from_raw_unchecked(peer.gid),
                pid: peer.pid as u32,
            }),
            _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        }
    }
}

impl From<OwnedFd> for Socket {
    fn from(descriptor: OwnedFd) -> Self {
        Self { descriptor, hung_up: AtomicBool::new(false) }
    }
}

impl From<Socket> for OwnedFd {
    fn from(socket: Socket) -> Self {
        socket.descriptor
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Doorbell for Socket {
    fn ring(&self) {
        // If the socket is full, the doorbell is rung already.
        if let Err(Errno::PIPE | Errno::CONNRESET) =
            net::send(self, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
        {
            self.hung_up.store(true, Ordering::Relaxed);
        }
    }

    fn clear(&self) -> bool {
        match net::recv(self, &mut [0; 1], RecvFlags::DONTWAIT) {
            Ok((1.., _)) => return true,
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.hung_up.store(true, Ordering::Relaxed),
        }
        false
    }
}

impl Socket {
    /// Connects and greets. Gives the server's welcome, and the shared memory if it sent any.
    pub fn greet(path: &Path, hello: &Hello) -> Result<(Self, Welcome, Option<Memory>)> {
        let (socket, welcome, file) = Self::exchange_greetings(path, hello)?;
        let memory = file.map(|file| Memory::map(&file, words_for(RING_WORDS))).transpose()?;
        Ok((socket, welcome, memory))
    }

    /// Connects for the answer to a [`Hello::Ask`].
    pub fn ask<T: serde::de::DeserializeOwned>(path: &Path, hello: &Hello) -> Result<T> {
        Self::exchange_greetings(path, hello).map(|(_, answer, _)| answer)
    }

    fn exchange_greetings<T: serde::de::DeserializeOwned>(
        path: &Path,
        hello: &Hello,
    ) -> Result<(Self, T, Option<OwnedFd>)> {
        let socket = match Self::connect(path) {
            Err(error) if error.errno() == Errno::ACCESS.raw_os_error() => {
                guest::ask_for_connection(path).ok_or(error)?
            }
            connected => connected?,
        };
        match socket.send_greeting(hello, None) {
            // A server that is full says so and hangs up, without waiting for the greeting.
            Ok(()) | Err(Errno::PIPE | Errno::CONNRESET) => {}
            Err(errno) => return Err(cannot_join(path, errno)),
        }
        let (answer, file) =
            socket.receive_greeting(hello).map_err(|errno| cannot_join(path, errno))?;
        Ok((socket, decode_greeting::<Result<T>>(&answer)??, file))
    }

    /// Connects to a server of this user, or to one that is open to a group of this process.
    pub(super) fn connect(path: &Path) -> Result<Self> {
        let fail = |errno| cannot_join(path, errno);
        let (descriptor, address) = unconnected(path).map_err(fail)?;
        retry_on_intr(|| net::connect(&descriptor, &address)).map_err(fail)?;
        let server = Credentials::of_peer(&descriptor).map_err(fail)?.user;
        if server != geteuid() {
            group::check_server(path, server)?;
        }
        Ok(descriptor.into())
    }

    /// Waits for the answer to `hello`, and gives it with the descriptor that came with it.
    pub(super) fn receive_greeting(
        &self,
        hello: &Hello,
    ) -> Result<(Vec<u8>, Option<OwnedFd>), Errno> {
        let waits_for_issm = matches!(hello, Hello::Issm { wait: true, .. });
        set_socket_timeout(self, Timeout::Recv, (!waits_for_issm).then_some(GREETING_TIMEOUT))?;
        let mut bytes = vec![0; LONGEST_GREETING];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        let len = loop {
            let parts = &mut [IoSliceMut::new(&mut bytes)];
            match net::recvmsg(self, parts, &mut extras, RecvFlags::CMSG_CLOEXEC) {
                Ok(received) => break received.bytes,
                // As on Linux, a signal ends the wait for an `issm`.
                Err(Errno::INTR) if !waits_for_issm => {}
                // Linux reports once that our greeting was not read. The answer comes after that.
                Err(Errno::CONNRESET) => {}
                Err(Errno::AGAIN) => return Err(Errno::TIMEDOUT),
                Err(errno) => return Err(errno),
            }
        };
        set_socket_timeout(self, Timeout::Recv, None)?;
        bytes.truncate(len);
        let file = extras.drain().find_map(|extra| match extra {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        Ok((bytes, file))
    }

    /// The server's side: a client's greeting, or `None` if it has not come yet.
    pub fn receive_hello(&self) -> Result<Option<Hello>> {
        let mut bytes = [0; LONGEST_GREETING];
        match net::recv(self, &mut bytes, RecvFlags::DONTWAIT) {
            Ok((len, _)) => decode_greeting(&bytes[..len]).map(Some),
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(_) => Err(Error::Disconnected),
        }
    }

    /// The server's side: answers a greeting that needs no rings, or refuses any.
    pub fn answer(&self, answer: &Result<Welcome>) {
        // A client that has gone shows as such at the next poll.
        _ = self.send_greeting(answer, None);
    }

    /// The server's side: answers a [`Hello::Ask`].
    pub fn answer_with(&self, answer: Result<impl serde::Serialize>) {
        _ = self.send_greeting(&answer, None);
    }

    /// The server's side: the start of the next message after a [`Hello::Describe`], or `None` if
    /// none waits.
    pub fn receive_text<'a>(&self, room: &'a mut [u8]) -> Result<Option<&'a [u8]>> {
        let has_ended = || {
            let mut watched = [PollFd::new(self, PollFlags::RDHUP)];
            rustix::event::poll(&mut watched, Some(&Timespec::default())) != Ok(0)
                && !matches!(rustix::io::ioctl_fionread(self), Ok(1..))
        };
        match net::recv(self, &mut *room, RecvFlags::DONTWAIT) {
            // An empty message reads as the end does.
            Ok((0, _)) if has_ended() => Err(Error::Disconnected),
            Ok((len, _)) => Ok(Some(&room[..len])),
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(_) => Err(Error::Disconnected),
        }
    }

    /// The server's side: answers a greeting with a pair of rings.
    pub fn welcome(self, welcome: Welcome) -> Result<Channel<Self>> {
        let (memory, file) = Memory::create(words_for(RING_WORDS))
            .map_err(Error::in_server)
            .inspect_err(|error| self.answer(&Err(error.clone())))?;
        let channel = Channel::new(Arc::new(memory), End::Server, self);
        channel
            .bell
            .send_greeting(&Ok::<_, Error>(welcome), Some(file.as_fd()))
            .map_err(|_| Error::Disconnected)?;
        Ok(channel)
    }

    pub(super) fn send_greeting(
        &self,
        message: &impl serde::Serialize,
        file: Option<BorrowedFd<'_>>,
    ) -> Result<(), Errno> {
        let bytes = [GREETING, &encode(message).map_err(|_| Errno::INVAL)?].concat();
        if bytes.len() > LONGEST_GREETING {
            return Err(Errno::NAMETOOLONG);
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        if file.is_some() {
            extras.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
        net::sendmsg(self, &[IoSlice::new(&bytes)], &mut extras, flags).map(drop)
    }

    /// Whether the other side has been seen to be gone.
    #[inline]
    pub fn has_hung_up(&self) -> bool {
        self.hung_up.load(Ordering::Relaxed)
    }

    /// Sleeps until the doorbell is rung, the other side goes, or `timeout` is over.
    pub(super) fn sleep_until_rung(&self, timeout: Option<Duration>) {
        self.sleep(PollFlags::IN, timeout);
    }

    /// Sleeps until the other side goes, or `timeout` is over.
    pub(super) fn sleep_until_hang_up(&self, timeout: Duration) {
        self.sleep(PollFlags::empty(), Some(timeout));
    }

    fn sleep(&self, events: PollFlags, timeout: Option<Duration>) {
        let mut watched = [PollFd::new(self, events)];
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        _ = rustix::event::poll(&mut watched, timeout.as_ref());
        if watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
            self.hung_up.store(true, Ordering::Relaxed);
        }
    }

    /// Ends the connection for both sides, and wakes whoever sleeps on it.
    pub(super) fn hang_up(&self) {
        _ = net::shutdown(self, net::Shutdown::Both);
    }
}

fn decode_greeting<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if bytes.is_empty() {
        return Err(Error::Disconnected);
    }
    bytes.strip_prefix(GREETING).and_then(|bytes| decode(bytes).ok()).ok_or_else(|| {
        Error::Protocol(
            "the other end of the socket is not madlab, or not this version of it".into(),
        )
    })
}
