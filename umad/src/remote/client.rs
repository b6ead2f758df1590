//! The client's end: a [`Backend`] whose core is in a server.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use madlab_mad::stack::{PKeyChoice, PortKind, Registration};
use madlab_mad::sync::{Condvar, Mutex};
use rustix::process::{Pid, getpid};

use super::channel::{Asleep, Channel};
use super::protocol::News;
use super::socket::Socket;
use super::{Answer, Call, Decoder, Encoder, Hello, Spinner};
use crate::file::{AgentId, Inbox, Ledger, Message, Order, SendId, Submission, Update};
use crate::{Backend, Error, PortStatus, Result};

/// A program that only writes still hears of its sends' ends, this many sends apart.
const SENDS_BETWEEN_LOOKS: u64 = 64;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// A connection to a lab's server.
#[derive(Debug)]
pub struct Connection {
    channel: Channel<Socket>,
    port: PortKind,
    opener: Pid,
    state: Mutex<State>,
    /// Threads wait here while one of them sleeps on the socket.
    turn: Condvar,
}

#[derive(Debug)]
struct State {
    ledger: Ledger,
    inbox: Inbox,
    calls: Encoder,
    news: Decoder,
    /// How many readable things have come out of the ring.
    pulled: u64,
    answer: Option<Result<(Answer, Vec<u8>)>>,
    ended: Option<Error>,
    has_sleeper: bool,
    spinner: Spinner,
}

impl Connection {
    /// Joins the lab whose socket is at `path`.
    pub fn open(path: &Path, hello: &Hello) -> Result<Self> {
        let (socket, welcome, memory) = Socket::greet(path, hello)?;
        let memory = memory.ok_or_else(|| {
            Error::system("cannot receive the lab's shared memory", rustix::io::Errno::MFILE)
        })?;
        let order = if let Hello::Open(_, order) = hello { *order } else { Order::ByAgent };
        let state = State {
            ledger: Ledger::new(welcome.port, welcome.limits),
            inbox: Inbox::new(order, welcome.limits),
            calls: Encoder::default(),
            news: Decoder::new(usize::MAX),
            pulled: 0,
            answer: None,
            ended: None,
            has_sleeper: false,
            spinner: Spinner::default(),
        };
        Ok(Self {
            channel: Channel::new(Arc::new(memory), false, socket),
            port: welcome.port,
            opener: getpid(),
            state: Mutex::new(state),
            turn: Condvar::default(),
        })
    }

    /// Has the lab carry out a command, and gives the result. Both are the lab's to encode.
    pub fn control(&self, command: &[u8]) -> Result<Vec<u8>> {
        Ok(self.call(&mut self.state.lock(), &Call::Control, &[command])?.1)
    }

    /// For a device file's `poll`: whether a read would not block, after a brief spin if `patient`.
    /// If not, the caller may sleep on the descriptor for as long as it keeps the guard.
    #[inline]
    pub fn poll_readable(&self, patient: bool) -> Result<Option<Asleep<'_>>> {
        let mut state = self.state.lock();
        loop {
            if self.look(&mut state, &mut |inbox| inbox.first().is_some())? {
                return Ok(None);
            }
            let (position, mut spinner) = (state.news.position(), state.spinner);
            drop(state);
            let spun = patient && spinner.spin(|| self.channel.has_news(position));
            state = self.state.lock();
            state.spinner = spinner;
            if !spun {
                let asleep = self.channel.doze();
                if !self.channel.has_news(position) {
                    return Ok(Some(asleep));
                }
            }
        }
    }

    /// Has the next call find out whether the server has gone.
    pub fn check_server(&self) {
        self.channel.bell.sleep(false, Some(Duration::ZERO));
    }

    /// Takes in what the server has said. True if it had said anything.
    #[inline]
    fn pump(&self, state: &mut State) -> Result<bool> {
        if let Some(error) = &state.ended {
            return Err(error.clone());
        }
        // Whatever the server said before it went is in the ring by the time that is known.
        let gone = self.channel.bell.has_hung_up();
        let outcome = match self.channel.fill(&mut state.news) {
            Ok(false) if gone => Err(Error::Disconnected),
            Ok(false) => return Ok(false),
            Ok(true) => state.digest(),
            Err(error) => Err(error),
        };
        self.channel.offer_room();
        self.turn.notify_all();
        state.ended = outcome.clone().err();
        outcome.map(|()| true)
    }

    /// Shows `found` the inbox, if need be after taking in all that the server has ready.
    #[inline]
    fn look(&self, state: &mut State, found: &mut dyn FnMut(&mut Inbox) -> bool) -> Result<bool> {
        let mut nap = SHORTEST_NAP;
        let mut done = state.inbox.queued() > 0 && state.ended.is_none() && found(&mut state.inbox);
        while !done {
            let pumped = self.pump(state);
            // A response that came before the server went is still good.
            let outlives = || {
                pumped == Err(Error::Disconnected)
                    && state.inbox.order() == Order::ByAgent
                    && !state.inbox.is_empty()
            };
            done = (pumped.is_ok() || outlives()) && found(&mut state.inbox);
            if done {
                break;
            }
            if !pumped? {
                if !state.news.holds_bytes() && !self.channel.peer_lacks_room() {
                    break;
                }
                self.pause(state, &mut nap);
            }
        }
        self.publish(state);
        Ok(done)
    }

    /// Tells the server how much has been read, which is what it rings by.
    #[inline]
    fn publish(&self, state: &mut State) {
        let taken = state.pulled.saturating_sub(state.inbox.queued() as u64);
        if state.inbox.order() == Order::ByAgent {
            return self.channel.publish([state.pulled, taken]);
        }
        self.channel.publish([taken; 2]);
        // A device file's descriptor is readable exactly while something is unread. The server
        // has to ring again for what it wrote while the bell still counted as rung.
        if state.inbox.queued() == 0
            && self.channel.silence()
            && self.channel.has_news(state.news.position())
        {
            self.channel.wake_peer();
        }
    }

    /// Waits a little for the server to do something that it does without being told twice.
    fn pause(&self, state: &mut State, nap: &mut Duration) {
        self.channel.wake_peer();
        let position = state.news.position();
        let State { spinner, calls, .. } = state;
        let has_room =
            |calls: &mut Encoder| calls.backlog() > 0 && self.channel.flush(calls) != Ok(false);
        if *nap > SHORTEST_NAP
            || !spinner.spin(|| self.channel.has_news(position) || has_room(calls))
        {
            self.channel.bell.sleep(false, Some(*nap));
            *nap = (*nap + *nap / 2).min(LONGEST_NAP);
        }
    }

    /// Puts a call into the ring, waiting for room if it must.
    #[inline(always)]
    fn post(&self, state: &mut State, call: &Call, raw: &[&[u8]]) -> Result<()> {
        if state.ended.is_some() || self.channel.bell.has_hung_up() {
            return Err(state.ended.clone().unwrap_or(Error::Disconnected));
        }
        state.calls.push(call, raw);
        let mut nap = SHORTEST_NAP;
        loop {
            if self.channel.flush(&mut state.calls)? {
                nap = SHORTEST_NAP;
            }
            if state.calls.backlog() == 0 {
                self.channel.wake_peer();
                return Ok(());
            }
            self.pump(state)?;
            self.pause(state, &mut nap);
        }
    }

    fn call(&self, state: &mut State, call: &Call, raw: &[&[u8]]) -> Result<(Answer, Vec<u8>)> {
        self.post(state, call, raw)?;
        let mut nap = SHORTEST_NAP;
        loop {
            if self.pump(state)? {
                nap = SHORTEST_NAP;
            }
            if let Some(answer) = state.answer.take() {
                self.publish(state);
                return answer;
            }
            self.pause(state, &mut nap);
        }
    }
}

impl State {
    /// Deals with every whole frame that has come.
    #[inline(always)]
    fn digest(&mut self) -> Result<()> {
        while let Some((news, raw)) = self.news.take::<News>()? {
            let message = |agent, from| Message { agent, from, bytes: raw };
            let (update, readable) = match news {
                News::Received(agent, from) => (Some(Update::Received(message(agent, from))), true),
                News::Response(id, agent, from, readable) => {
                    (self.ledger.end(id, Ok(Some(message(agent, from)))), readable)
                }
                News::Ended(id, error, readable) => {
                    (self.ledger.end(id, error.map_or(Ok(None), Err)), readable)
                }
                News::Unregistered => (None, true),
                News::Answer(answer) => {
                    // The agent's first MAD may be in the next frame.
                    if let Ok(Answer::Registered(agent)) = answer {
                        self.inbox.add_agent(agent);
                    }
                    self.answer = Some(answer.map(|answer| (answer, raw.to_vec())));
                    (None, false)
                }
            };
            self.pulled += u64::from(readable);
            if let Some(update) = update {
                self.inbox.put(update);
            }
        }
        Ok(())
    }
}

fn unexpected() -> Error {
    Error::Protocol("the server gave the answer to another call".into())
}

impl Backend for Connection {
    fn kind(&self) -> PortKind {
        self.port
    }

    fn status(&self) -> Result<PortStatus> {
        match self.call(&mut self.state.lock(), &Call::Status, &[])?.0 {
            Answer::Status(status) => Ok(*status),
            _ => Err(unexpected()),
        }
    }

    fn register(&self, registration: Registration) -> Result<AgentId> {
        let state = &mut *self.state.lock();
        let (Answer::Registered(agent), _) =
            self.call(state, &Call::Register(registration), &[])?
        else {
            return Err(unexpected());
        };
        state.ledger.add_agent(agent, registration);
        Ok(agent)
    }

    fn unregister(&self, agent: AgentId) -> Result<()> {
        // A child of `fork` shares the rings with its parent, whose agents these are.
        if getpid() != self.opener {
            return Err(Error::Closed);
        }
        let state = &mut *self.state.lock();
        let agent = state.ledger.remove_agent(agent)?;
        state.inbox.remove_agent(agent);
        self.call(state, &Call::Unregister(agent), &[]).map(drop)
    }

    #[inline]
    fn send(&self, submission: &Submission<'_>) -> Result<SendId> {
        let state = &mut *self.state.lock();
        let id = match state.ledger.admit(None, submission) {
            // The send that is in the way may have ended by now.
            Err(Error::DuplicateTid | Error::Limit(..)) => {
                self.call(state, &Call::Sync, &[])?;
                state.ledger.admit(None, submission)?
            }
            admitted => admitted?,
        };
        let Submission { agent, outgoing, report, .. } = *submission;
        let (to, timeout, retries) = (outgoing.to, outgoing.timeout, outgoing.retries);
        // Only the server has the tables that these are looked up in.
        let confirm = matches!(to.pkey, PKeyChoice::Key(_))
            || to.global.is_some_and(|global| global.gid_index != 0);
        let call = Call::Send { id, agent, to, timeout, retries, report, confirm };
        let raw = [outgoing.head, outgoing.data];
        let sent = if confirm {
            self.call(state, &call, &raw).map(drop)
        } else {
            self.post(state, &call, &raw)
        };
        if sent.is_err() {
            state.ledger.end::<&[u8]>(id, Ok(None));
        } else if id.0 % SENDS_BETWEEN_LOOKS == 0 && self.pump(state) == Ok(true) {
            self.publish(state);
        }
        sent.map(|()| id)
    }

    fn set_timeout(&self, send: SendId, timeout: Duration) {
        // If the server has gone, the send's waiter is told so.
        _ = self.post(&mut self.state.lock(), &Call::SetTimeout(send, timeout), &[]);
    }

    fn forget(&self, send: SendId, cancel: bool) {
        let state = &mut *self.state.lock();
        if !state.ledger.silence(send) {
            state.inbox.take_ending(send);
        } else if cancel && getpid() == self.opener {
            _ = self.post(state, &Call::SetTimeout(send, Duration::ZERO), &[]);
        }
    }

    #[inline]
    fn wait(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool> {
        let mut started = None;
        let mut state = self.state.lock();
        loop {
            if self.look(&mut state, found)? {
                return Ok(true);
            }
            let left = timeout.map(|timeout| {
                timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed())
            });
            if left == Some(Duration::ZERO) {
                self.check_server();
                return self.look(&mut state, found);
            }
            if state.has_sleeper {
                state = self.turn.wait(state, left);
                continue;
            }
            state.has_sleeper = true;
            let (position, mut spinner) = (state.news.position(), state.spinner);
            drop(state);
            if !spinner.spin(|| self.channel.has_news(position)) {
                self.channel.sleep_unless_news(position, |bell| bell.sleep(true, left));
            }
            state = self.state.lock();
            (state.has_sleeper, state.spinner) = (false, spinner);
            self.turn.notify_all();
        }
    }

    fn fills_only_while_waited_on(&self) -> bool {
        true
    }

    fn close(&self) {
        if getpid() != self.opener {
            return;
        }
        let state = &mut *self.state.lock();
        // A server that has gone has closed the file too.
        _ = self.call(state, &Call::Close, &[]);
        state.ended = Some(Error::Closed);
        self.channel.bell.hang_up();
        self.turn.notify_all();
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
