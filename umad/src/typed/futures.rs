//! Waiting in async tasks.

use std::pin::Pin;
use std::time::Duration;

use super::pending::{InFlight, take_ending};
use super::pipeline::take_ended;
use super::{Agent, Pending, Pipeline, Port, Reply, Request, Response};
use crate::clock::ClockWait;
use crate::file::{Inbox, Interest};
use crate::{Error, Result};

type Boxed<T> = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

impl Port {
    async fn until<T>(
        &self,
        interest: Interest,
        mut take: impl FnMut(&mut Inbox) -> Option<T>,
    ) -> Result<T> {
        // In a lab of this process an answer is often there at once, and a loop would never yield.
        tokio::task::coop::consume_budget().await;
        let watch = self.watch()?;
        let mut clock_wait = None;
        loop {
            let mut notified = None;
            // Asked for under the inbox's lock, so that nothing can come in between.
            let taken = self.0.wait_for(Some(Duration::ZERO), |inbox| {
                let taken = take(inbox);
                notified = taken.is_none().then(|| watch.next(interest));
                taken
            })?;
            if let Some(taken) = taken {
                return Ok(taken);
            }
            let notified = notified.ok_or(Error::Closed)?;
            match self.virtual_clock() {
                Some(clock) => {
                    clock_wait.get_or_insert_with(|| ClockWait::new(clock)).until(notified).await
                }
                None => notified.await,
            }
        }
    }
}

impl InFlight {
    async fn ending_async(mut self) -> Result<Option<Response>> {
        let id = self.id.ok_or(Error::Cancelled)?;
        let ending = self.port.until(Interest::Send(id), |inbox| take_ending(inbox, id)).await?;
        self.id = None;
        ending
    }
}

/// [`Pending::wait`] for a task. Dropping the future cancels the request.
impl IntoFuture for Pending {
    type Output = Result<Response>;
    type IntoFuture = Boxed<Response>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.0.ending_async().await?.ok_or_else(Self::expects_no_response) })
    }
}

/// [`Reply::wait`] for a task.
impl IntoFuture for Reply {
    type Output = Result<()>;
    type IntoFuture = Boxed<()>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            if self.0.id.is_some() { self.0.ending_async().await.map(drop) } else { Ok(()) }
        })
    }
}

impl Pending {
    /// [`Pending::finish`] for a task. Dropping the future cancels the send.
    pub async fn finish_async(self) -> Result<Option<Response>> {
        self.0.ending_async().await
    }
}

impl Agent {
    /// [`Agent::recv`] for a task. Dropping the future loses no request.
    pub async fn recv_async(&self) -> Result<Request> {
        let interest = Interest::Agent(self.0.endpoint.id.slot);
        self.port().until(interest, |inbox| self.take_request(inbox)).await?
    }
}

impl<T> Pipeline<T> {
    /// [`Iterator::next`] for a task. Dropping the future loses no request.
    pub async fn next_async(&mut self) -> Option<(T, Result<Response>)> {
        if !self.must_wait() {
            return self.next_failure();
        }
        let interest = Interest::Agent(self.window.endpoint.id.slot);
        let taken =
            self.file.port.until(interest, |inbox| take_ended(&mut self.window, inbox)).await;
        self.after_wait(taken.flatten())
    }
}
