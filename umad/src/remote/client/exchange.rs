//! How a client writes frames, reads the server's, and waits for it.

use std::time::{Duration, Instant};

use madlab_mad::sync::MutexGuard;

use super::Connection;
use super::state::{Reply, State};
use crate::file::{Inbox, Order};
use crate::remote::channel::Sleeper;
use crate::remote::head::{Head, Kind};
use crate::remote::{Answer, Call, encode};
use crate::{Error, Result};

/// The lengths of the sleeps between two checks for something that the server rings no doorbell
/// for: room in the ring, the rest of a frame, or the answer to a call.
#[derive(Clone, Copy)]
struct Backoff(Duration);

impl Backoff {
    const FIRST: Self = Self(Duration::from_micros(20));
    const LONGEST: Duration = Duration::from_millis(2);

    fn next(&mut self) -> Duration {
        let longer = (self.0 + self.0 / 2).min(Self::LONGEST);
        std::mem::replace(&mut self.0, longer)
    }
}

pub(super) fn wrong_answer() -> Error {
    Error::Protocol("the server gave the answer to another call".into())
}

impl Connection {
    /// For a device file's `poll`: whether a read would not block.
    #[inline]
    pub fn is_readable(&self) -> Result<bool> {
        self.search_inbox(&mut self.state.lock(), &mut |inbox| inbox.first().is_some())
    }

    /// The same, after a brief spin for a MAD that is about to come.
    #[inline]
    pub fn becomes_readable(&self) -> Result<bool> {
        let mut state = self.state.lock();
        while !self.search_inbox(&mut state, &mut |inbox| inbox.first().is_some())? {
            let frame_came;
            (state, frame_came) = self.spin_for_frames(state);
            if !frame_came {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has the server make the descriptor readable for the next MAD, for as long as the guard is
    /// kept, so that the caller can sleep on it. `None` if a read would not block even now.
    pub fn prepare_to_sleep(&self) -> Result<Option<Sleeper<'_>>> {
        let state = &mut *self.state.lock();
        while !self.search_inbox(state, &mut |inbox| inbox.first().is_some())? {
            let sleeper = self.channel.announce_sleep();
            if !self.channel.has_words_after(state.reader.position()) {
                return Ok(Some(sleeper));
            }
        }
        Ok(None)
    }

    /// Has the next call find out whether the server has gone.
    pub fn check_server(&self) {
        self.channel.bell.sleep_until_hang_up(Duration::ZERO);
    }

    /// Waits until `found` says so, or until `timeout` is over. One thread at a time spins and
    /// sleeps for the server, and wakes the others when it has read frames.
    #[inline]
    pub(super) fn wait_for_inbox(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool> {
        let mut started = None;
        let mut state = self.state.lock();
        while !self.search_inbox(&mut state, found)? {
            let left = timeout.map(|timeout| {
                timeout.saturating_sub(started.get_or_insert_with(Instant::now).elapsed())
            });
            if left == Some(Duration::ZERO) {
                self.check_server();
                return self.search_inbox(&mut state, found);
            }
            if state.has_sleeper {
                state = self.other_threads.wait(state, left);
                continue;
            }
            state.has_sleeper = true;
            let (position, mut spinner) = (state.reader.position(), state.spinner);
            drop(state);
            if !spinner.spin(|| self.channel.has_words_after(position)) {
                self.channel.sleep_unless_words_after(position, |bell| bell.sleep_until_rung(left));
            }
            state = self.state.lock();
            (state.has_sleeper, state.spinner) = (false, spinner);
            self.other_threads.notify_all();
        }
        Ok(true)
    }

    /// Spins without the lock. True if the server wrote something meanwhile.
    fn spin_for_frames<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
    ) -> (MutexGuard<'a, State>, bool) {
        let (position, mut spinner) = (state.reader.position(), state.spinner);
        drop(state);
        let frame_came = spinner.spin(|| self.channel.has_words_after(position));
        let mut state = self.state.lock();
        state.spinner = spinner;
        (state, frame_came)
    }

    /// Shows `found` the inbox, and again after each of the batches that the server has ready.
    #[inline]
    fn search_inbox(
        &self,
        state: &mut State,
        found: &mut (impl FnMut(&mut Inbox) -> bool + ?Sized),
    ) -> Result<bool> {
        let is_there =
            state.inbox.queued() > 0 && state.failure.is_none() && found(&mut state.inbox);
        let is_there = is_there || self.receive_until(state, found)?;
        self.tell_what_was_read(state);
        Ok(is_there)
    }

    fn receive_until(
        &self,
        state: &mut State,
        found: &mut (impl FnMut(&mut Inbox) -> bool + ?Sized),
    ) -> Result<bool> {
        let mut backoff = Backoff::FIRST;
        loop {
            let frames_came = match self.receive(state) {
                Ok(frames_came) => frames_came,
                // In the Rust API, a response that came before the server went is still good.
                Err(Error::Disconnected)
                    if state.inbox.order() == Order::ByAgent && !state.inbox.is_empty() =>
                {
                    return found(&mut state.inbox).then_some(true).ok_or(Error::Disconnected);
                }
                Err(error) => return Err(error),
            };
            if found(&mut state.inbox) {
                return Ok(true);
            }
            if !frames_came {
                let more_is_ready =
                    state.reader.is_inside_frame() || self.channel.peer_lacks_room();
                if !more_is_ready {
                    return Ok(false);
                }
                self.wait_briefly(state, &mut backoff);
            }
        }
    }

    /// Takes in what the server has written. True if it had written anything.
    #[inline]
    pub(super) fn receive(&self, state: &mut State) -> Result<bool> {
        if let Some(error) = &state.failure {
            return Err(error.clone());
        }
        // Whatever the server wrote before it went is in the ring by the time that is known.
        let server_has_gone = self.channel.bell.has_hung_up();
        let received = match state.read_frames(&self.channel) {
            Ok(false) if server_has_gone => Err(Error::Disconnected),
            Ok(false) => return Ok(false),
            received => received,
        };
        self.channel.offer_room();
        self.other_threads.notify_all();
        received.inspect_err(|error| state.failure = Some(error.clone()))
    }

    /// Tells the server how much has been read, which decides whether it rings the doorbell.
    #[inline]
    pub(super) fn tell_what_was_read(&self, state: &mut State) {
        self.channel.publish_read_counts(state.read_counts());
        // A device file's descriptor is readable exactly while something is unread. The server did
        // not ring for what it wrote while the doorbell was still rung, so it is woken to do that.
        if state.inbox.order() == Order::Arrival
            && state.inbox.queued() == 0
            && self.channel.clear_doorbell()
            && self.channel.has_words_after(state.reader.position())
        {
            self.channel.wake_peer();
        }
    }

    /// Gives the server a moment: the first time by spinning, and then by ever longer sleeps.
    fn wait_briefly(&self, state: &mut State, backoff: &mut Backoff) {
        self.channel.wake_peer();
        let State { spinner, writer, reader, .. } = state;
        let server_has_moved = || {
            self.channel.has_words_after(reader.position())
                || (writer.backlog() > 0 && writer.publish(&self.channel) != Ok(false))
        };
        let has_slept = backoff.0 > Backoff::FIRST.0;
        if has_slept || !spinner.spin(server_has_moved) {
            self.channel.bell.sleep_until_hang_up(backoff.next());
        }
    }

    /// Puts a frame into the ring, waiting for room if it must.
    #[inline]
    pub(super) fn write(
        &self,
        state: &mut State,
        head: Head,
        first: &[u8],
        rest: &[u8],
    ) -> Result<()> {
        if state.failure.is_some() || self.channel.bell.has_hung_up() {
            return Err(state.failure.clone().unwrap_or(Error::Disconnected));
        }
        state.writer.write(&self.channel, head.to_words(), first, rest);
        state.writer.publish(&self.channel)?;
        if state.writer.backlog() > 0 {
            self.write_backlog(state)?;
        }
        self.channel.wake_peer();
        Ok(())
    }

    #[cold]
    fn write_backlog(&self, state: &mut State) -> Result<()> {
        let mut backoff = Backoff::FIRST;
        while state.writer.backlog() > 0 {
            // The server reads no more while too much waits for room in the other ring.
            self.receive(state)?;
            self.wait_briefly(state, &mut backoff);
            if state.writer.publish(&self.channel)? {
                backoff = Backoff::FIRST;
            }
        }
        Ok(())
    }

    /// Waits for the reply to the frame that was written last.
    pub(super) fn await_reply(&self, state: &mut State) -> Result<Reply> {
        let mut backoff = Backoff::FIRST;
        loop {
            if self.receive(state)? {
                backoff = Backoff::FIRST;
            }
            if let Some(reply) = state.reply.take() {
                self.tell_what_was_read(state);
                return reply;
            }
            self.wait_briefly(state, &mut backoff);
        }
    }

    pub(super) fn call(&self, state: &mut State, call: Call) -> Result<Answer> {
        self.write(state, Head::of(Kind::Call), &encode(&call)?, &[])?;
        match self.await_reply(state)? {
            Reply::ToCall(answer) => Ok(answer),
            Reply::ToCommand(_) => Err(wrong_answer()),
        }
    }
}
