//! Sends that have not ended.

use std::sync::Arc;
use std::time::Duration;

use super::received::own;
use super::{Port, Response};
use crate::file::{Inbox, SendId};
use crate::{Error, Result};

/// A request in flight. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct Pending(pub(super) InFlight);

/// A reply on its way. It goes on if this is dropped, for as long as its agent is registered.
///
/// That of a [`super::HandOver`] is not followed to its end, and is done at once.
#[derive(Debug)]
pub struct Reply(pub(super) InFlight);

/// A send whose end has not been taken.
#[derive(Debug)]
pub(super) struct InFlight {
    pub port: Port,
    /// Until its end has been taken.
    pub id: Option<SendId>,
    cancel_on_drop: bool,
}

impl InFlight {
    fn is_done(&self, timeout: Duration) -> bool {
        let InFlight { port, id, .. } = self;
        id.is_none_or(|id| {
            port.0.wait(Some(timeout), &mut |inbox| inbox.has_ended(id)) != Ok(false)
        })
    }

    #[inline]
    fn wait(mut self) -> Result<Option<Response>> {
        let id = self.id.ok_or(Error::Cancelled)?;
        let ending = self.port.0.wait_for(None, |inbox| take_ending(inbox, id))?;
        self.id = None;
        ending.unwrap_or(Err(Error::WouldWaitForever))
    }
}

/// The response to a send, if it expects one, once the send has ended.
#[inline]
pub(super) fn take_ending(inbox: &mut Inbox, id: SendId) -> Option<Result<Option<Response>>> {
    let ending = inbox.take_ending(id)?;
    Some(ending.map(|response| response.map(|response| Response::new(own(response, inbox)))))
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.port.0.forget(id, self.cancel_on_drop);
        }
    }
}

impl Pending {
    pub(super) fn new(port: Port, id: SendId) -> Self {
        Self(InFlight { port, id: Some(id), cancel_on_drop: true })
    }

    /// Waits for the response, whatever its status, or for the last retry to time out.
    #[inline]
    pub fn wait(self) -> Result<Response> {
        self.0.wait()?.ok_or_else(Self::expects_no_response)
    }

    pub(super) fn expects_no_response() -> Error {
        Error::Input("this MAD expects no response; wait for it with Pending::finish".into())
    }

    /// Waits for the end of a send that may expect no response: one with the method Send, or a
    /// timeout of zero. It then ends when it has left, or by RMPP has been acknowledged.
    pub fn finish(self) -> Result<Option<Response>> {
        self.0.wait()
    }

    /// Whether [`Pending::wait`] would return at once. Waits up to `timeout` for that to be so.
    pub fn is_done(&self, timeout: Duration) -> bool {
        self.0.is_done(timeout)
    }

    /// Waits until one of these requests is done, and gives its position; of several, the lowest.
    /// They must be of one [`Port`], but may be of different agents.
    ///
    /// Each call looks at all of them. For hundreds, a [`super::Pipeline`] costs less.
    pub fn wait_any<'a>(requests: impl IntoIterator<Item = &'a Self>) -> Result<usize> {
        let sends: Vec<_> = requests.into_iter().map(|request| &request.0).collect();
        let Some(InFlight { port, .. }) = sends.first() else {
            return Err(Error::Input("there is no request to wait for".into()));
        };
        if sends.iter().any(|send| !Arc::ptr_eq(&send.port.0, &port.0)) {
            return Err(Error::Input(
                "these requests are of several open ports; poll each Port::descriptor".into(),
            ));
        }
        let first_done = |inbox: &mut Inbox| {
            sends.iter().position(|send| send.id.is_none_or(|id| inbox.has_ended(id)))
        };
        port.0.wait_for(None, first_done)?.ok_or(Error::WouldWaitForever)
    }

    /// Ends it with [`Error::Cancelled`], unless it has ended already.
    pub fn cancel(&self) {
        self.set_timeout(Duration::ZERO);
    }

    /// Gives it another timeout, from now, which its retries have too. Zero cancels it.
    pub fn set_timeout(&self, timeout: Duration) {
        if let Some(id) = self.0.id {
            self.0.port.0.set_timeout(id, timeout);
        }
    }
}

impl Reply {
    /// One without an id is not followed, and counts as done.
    pub(super) fn new(port: Port, id: Option<SendId>) -> Self {
        Self(InFlight { port, id, cancel_on_drop: false })
    }

    /// Whether [`Reply::wait`] would return at once. Waits up to `timeout` for that to be so.
    pub fn is_done(&self, timeout: Duration) -> bool {
        self.0.is_done(timeout)
    }

    /// Waits until it has left the port or, by RMPP, has been acknowledged.
    pub fn wait(self) -> Result<()> {
        if self.0.id.is_some() { self.0.wait().map(drop) } else { Ok(()) }
    }
}
