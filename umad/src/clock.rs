//! What async tasks need of a lab whose clock is virtual.
//!
//! A thread that waits there moves the clock itself, since it is the only one. A task cannot simply
//! do the same: another task may be about to answer its request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};

use madlab_mad::Time;

use crate::Port;
use crate::file::AgentId;

/// How far a lab has come. It differs once the clock has moved, or anything has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The time on its clock.
    pub now: Time,
    /// How many sends there have been.
    pub sends: u64,
}

/// A clock that stands still until somebody who waits moves it.
pub trait VirtualClock: Sync {
    /// Says that the program has taken a request from an agent, and gives a ticket for
    /// [`VirtualClock::release`]. Only this call may be made under the inbox's lock.
    fn hold(&self, agent: AgentId) -> u64;

    /// Says that the program has answered that request, or dropped it.
    fn release(&self, ticket: u64);

    /// Says that a task begins to wait, and gives the number of that wait.
    fn begin_wait(&self) -> u64;

    /// Says that the task waits no more.
    fn end_wait(&self, wait: u64);

    /// Ready if something is due, and no request is about to be answered. Otherwise `waker` is woken
    /// when that has changed.
    fn poll_movable(&self, wait: u64, waker: &Waker) -> Poll<Moment>;

    /// Moves to the next deadline, unless anything has happened since `moment`.
    fn move_on(&self, moment: Moment);
}

/// Keeps tasks from moving a virtual clock while the program has a request to answer.
#[derive(Debug)]
pub(crate) struct ClockHold(Option<Box<Held>>);

#[derive(Debug)]
struct Held {
    port: Port,
    ticket: u64,
    is_released: AtomicBool,
}

impl ClockHold {
    /// For a request that an agent of this port has received. On any other clock it does nothing.
    #[inline]
    pub fn new(port: &Port, agent: AgentId) -> Self {
        Self(port.virtual_clock().map(|clock| {
            let ticket = clock.hold(agent);
            Box::new(Held { port: port.clone(), ticket, is_released: AtomicBool::new(false) })
        }))
    }

    /// Lets the clock go, as dropping this does too.
    #[inline]
    pub fn release(&self) {
        if let Some(held) = &self.0 {
            held.release();
        }
    }
}

impl Held {
    fn release(&self) {
        if !self.is_released.swap(true, Ordering::Relaxed)
            && let Some(clock) = self.port.virtual_clock()
        {
            clock.release(self.ticket);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release();
    }
}

/// One wait of a task on a virtual clock.
#[cfg(feature = "tokio")]
pub(crate) struct ClockWait<'a> {
    clock: &'a dyn VirtualClock,
    number: u64,
}

#[cfg(feature = "tokio")]
impl<'a> ClockWait<'a> {
    pub fn new(clock: &'a dyn VirtualClock) -> Self {
        Self { clock, number: clock.begin_wait() }
    }

    /// Moves the clock from deadline to deadline, until `event` has happened.
    pub async fn until(&self, event: impl Future<Output = ()>) {
        let mut event = std::pin::pin!(event);
        let mut moving = std::pin::pin!(self.keep_moving());
        std::future::poll_fn(|cx| match event.as_mut().poll(cx) {
            Poll::Ready(()) => Poll::Ready(()),
            Poll::Pending => moving.as_mut().poll(cx).map(|never| match never {}),
        })
        .await
    }

    async fn keep_moving(&self) -> std::convert::Infallible {
        loop {
            let movable =
                std::future::poll_fn(|cx| self.clock.poll_movable(self.number, cx.waker()));
            let moment = movable.await;
            // The tasks that can run go first, and so see the time at which they were woken.
            tokio::task::yield_now().await;
            self.clock.move_on(moment);
        }
    }
}

#[cfg(feature = "tokio")]
impl Drop for ClockWait<'_> {
    fn drop(&mut self) {
        self.clock.end_wait(self.number);
    }
}
