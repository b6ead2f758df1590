//! The client's end: a [`Backend`] whose core is in a server.

mod exchange;
mod state;

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use madlab_mad::stack::{Outgoing, PKeyChoice, PortKind, Registration};
use madlab_mad::sync::{Condvar, Mutex};
use rustix::process::{Pid, getpid};

use super::channel::{Channel, End};
use super::head::{Head, Kind};
use super::socket::Socket;
use super::{Answer, Call, Hello};
use crate::file::{AgentId, Inbox, Order, SendId, Submission};
use crate::{Backend, Error, PortStatus, Result};
use exchange::wrong_answer;
use state::{Reply, State};

/// A program that only writes still reads the server's ring after this many sends, so that its
/// ledger hears of their ends.
const SENDS_BETWEEN_READINGS: u32 = 64;

/// A connection to a lab's server.
#[derive(Debug)]
pub struct Connection {
    channel: Channel<Socket>,
    port: PortKind,
    opener: Pid,
    state: Mutex<State>,
    /// Threads wait here while one of them sleeps on the socket.
    other_threads: Condvar,
}

impl Connection {
    /// Joins the lab whose socket is at `path`.
    pub fn open(path: &Path, hello: &Hello) -> Result<Self> {
        let (socket, welcome, memory) = Socket::greet(path, hello)?;
        let memory = memory.ok_or_else(|| {
            Error::system("cannot receive the lab's shared memory", rustix::io::Errno::MFILE)
        })?;
        let order = if let Hello::Open { order, .. } = hello { *order } else { Order::ByAgent };
        Ok(Self {
            channel: Channel::new(Arc::new(memory), End::Client, socket),
            port: welcome.port,
            opener: getpid(),
            state: Mutex::new(State::new(welcome, order)),
            other_threads: Condvar::default(),
        })
    }

    /// Has the lab carry out a command, and gives the reply. Both are the lab's to encode.
    pub fn control(&self, command: &[u8]) -> Result<Vec<u8>> {
        let state = &mut *self.state.lock();
        self.write(state, Head::of(Kind::Control), command, &[])?;
        match self.await_reply(state)? {
            Reply::ToCommand(reply) => Ok(reply),
            Reply::ToCall(_) => Err(wrong_answer()),
        }
    }

    /// Prepares a new file for the command that makes it a hand-over, whose first request may come
    /// straight after the reply.
    pub fn expect_hand_over(&self, registration: Registration) {
        let state = &mut *self.state.lock();
        state.ledger.account.add_hand_over(registration);
        state.inbox.add_agent(AgentId::HAND_OVER);
    }

    /// A child of `fork` shares the rings with its parent, and must leave them alone.
    fn is_inherited(&self) -> bool {
        getpid() != self.opener
    }

    fn write_timeout(&self, state: &mut State, send: SendId, timeout: Duration) {
        let head = Head { send: send.slot(), timeout, ..Head::of(Kind::SetTimeout) };
        // If the server has gone, the send's waiter is told so.
        _ = self.write(state, head, &[], &[]);
    }
}

impl Backend for Connection {
    fn kind(&self) -> PortKind {
        self.port
    }

    fn status(&self) -> Result<PortStatus> {
        match self.call(&mut self.state.lock(), Call::Status)? {
            Answer::Status(status) => Ok(*status),
            _ => Err(wrong_answer()),
        }
    }

    fn register(&self, registration: Registration) -> Result<AgentId> {
        let state = &mut *self.state.lock();
        let Answer::Registered(agent) = self.call(state, Call::Register(registration))? else {
            return Err(wrong_answer());
        };
        state.ledger.account.add_agent(agent, registration);
        Ok(agent)
    }

    fn unregister(&self, agent: AgentId) -> Result<()> {
        if self.is_inherited() {
            return Err(Error::Closed);
        }
        let state = &mut *self.state.lock();
        let agent = state.ledger.account.remove_agent(agent)?;
        state.inbox.remove_agent(agent);
        self.call(state, Call::Unregister(agent)).map(drop)
    }

    #[inline]
    fn send(&self, submission: &Submission<'_>) -> Result<SendId> {
        let state = &mut *self.state.lock();
        let id = match state.ledger.admit(submission) {
            // The send that is in the way may have ended by now.
            Err(Error::DuplicateTid | Error::Limit(..)) => {
                self.call(state, Call::Sync)?;
                state.ledger.admit(submission)?
            }
            admitted => admitted?,
        };
        let Outgoing { to, timeout, retries, head: headers, data } = submission.outgoing;
        // Only the server has the tables that these are looked up in.
        let needs_confirming = matches!(to.pkey, PKeyChoice::Key(_))
            || to.global.is_some_and(|global| global.gid_index != 0);
        let head = Head {
            kind: Kind::Send,
            confirm: needs_confirming,
            readable: false,
            report: submission.tag.report,
            agent: submission.agent,
            send: id.slot(),
            timeout,
            retries,
            peer: to,
        };
        let mut sent = self.write(state, head, headers, data);
        if needs_confirming {
            sent = sent.and_then(|()| self.await_reply(state).map(drop));
        }
        if let Err(error) = sent {
            state.ledger.withdraw(id);
            return Err(error);
        }
        state.sends_since_reading += 1;
        if state.sends_since_reading >= SENDS_BETWEEN_READINGS && self.receive(state) == Ok(true) {
            self.tell_what_was_read(state);
        }
        Ok(id)
    }

    fn set_timeout(&self, send: SendId, timeout: Duration) {
        let state = &mut *self.state.lock();
        // The frame names only the slot, which may be another send's once this one has ended.
        if state.ledger.is_in_flight(send) {
            self.write_timeout(state, send, timeout);
        }
    }

    fn forget(&self, send: SendId, cancel: bool) {
        let state = &mut *self.state.lock();
        if !state.ledger.silence(send) {
            state.inbox.take_ending(send);
        } else if cancel && !self.is_inherited() {
            self.write_timeout(state, send, Duration::ZERO);
        }
    }

    #[inline]
    fn wait(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool> {
        self.wait_for_inbox(timeout, found)
    }

    fn fills_only_while_waited_on(&self) -> bool {
        true
    }

    fn close(&self) {
        if self.is_inherited() {
            return;
        }
        let state = &mut *self.state.lock();
        // A server that has gone has closed the file too.
        _ = self.call(state, Call::Close);
        state.failure = Some(Error::Closed);
        self.channel.bell.hang_up();
        self.other_threads.notify_all();
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.bell.as_fd()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
