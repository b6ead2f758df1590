//! An agent that sends requests and serves them.

use std::sync::Arc;
use std::time::Duration;

use madlab_mad::wire::{Attribute, Method};

use super::endpoint::Composed;
use super::received::own;
use super::{Address, Class, Endpoint, Mad, Pending, Port, Request};
use crate::file::{AgentId, Inbox, Notice, Report};
use crate::{Error, Result};

/// A registered agent. Threads may share it. Dropping it unregisters it, which cancels its sends.
#[derive(Debug)]
pub struct Agent(
    pub(super) Arc<Registered>,
    /// A second registration, whose requests go on the first one's queue.
    Option<AgentId>,
);

/// What an agent shares with the requests that it has received.
#[derive(Debug)]
pub(super) struct Registered {
    pub port: Port,
    pub endpoint: Endpoint,
}

impl Agent {
    pub(super) fn new(port: Port, endpoint: Endpoint) -> Self {
        Self(Arc::new(Registered { port, endpoint }), None)
    }

    /// Has it receive the requests of a second class too.
    pub(super) fn also_serve(&mut self, class: Class) -> Result<()> {
        let Registered { port, endpoint } = &*self.0;
        let second = *self.1.insert(port.0.register(class.registration(port.flavor()))?);
        let mut redirect = |inbox: &mut Inbox| {
            inbox.redirect(second, endpoint.id);
            true
        };
        port.0.wait(Some(Duration::ZERO), &mut redirect).map(drop)
    }

    /// The port that it is registered on.
    pub fn port(&self) -> &Port {
        &self.0.port
    }

    /// Sends a MAD without waiting. Any number may be in flight.
    #[inline]
    pub fn send(&self, to: impl Into<Address>, mad: Mad<'_>) -> Result<Pending> {
        let Registered { port, endpoint } = &*self.0;
        let mut composed = Composed::empty();
        endpoint.compose(&mut composed, &to.into(), &mad)?;
        let id = port.0.send(&composed.submission(endpoint.id, Report::ById.into()))?;
        Ok(Pending::new(port.clone(), id))
    }

    /// Sends `data` as a request, by RMPP if the agent has it.
    pub fn request(&self, to: impl Into<Address>, method: Method, data: &[u8]) -> Result<Pending> {
        self.send(to, Mad::new(method).data(data))
    }

    /// Gets an attribute, and waits for it. For PortInfo and for counters, `modifier` is the port.
    pub fn get<A: Attribute>(&self, from: impl Into<Address>, modifier: u32) -> Result<A> {
        self.exchange(&from.into(), &Mad::get::<A>().modifier(modifier))
    }

    /// The same, for a Get that carries `value`, some of whose fields say what is wanted.
    pub fn get_with<A: Attribute>(
        &self,
        from: impl Into<Address>,
        modifier: u32,
        value: &A,
    ) -> Result<A> {
        self.exchange(&from.into(), &Mad::get_with(value).modifier(modifier))
    }

    /// Sets an attribute, and waits for what it has become.
    pub fn set<A: Attribute>(&self, to: impl Into<Address>, modifier: u32, value: &A) -> Result<A> {
        self.exchange(&to.into(), &Mad::set(value).modifier(modifier))
    }

    /// Sends a request and waits for the attribute in its response, which is read where it lies.
    fn exchange<A: Attribute>(&self, to: &Address, mad: &Mad<'_>) -> Result<A> {
        let Registered { port, endpoint } = &*self.0;
        let mut composed = Composed::empty();
        endpoint.compose(&mut composed, to, mad)?;
        let (mut attribute, mut outcome) = (A::default(), Err(Error::WouldWaitForever));
        port.0.send_and_wait(
            &composed.submission(endpoint.id, Report::ById.into()),
            &mut |ending| {
                outcome = match ending {
                    Ok(Some(response)) => {
                        response.checked_data().map(|data| attribute = A::from_bytes(data))
                    }
                    Ok(None) => Err(Pending::expects_no_response()),
                    Err(error) => Err(error.clone()),
                };
            },
        )?;
        outcome.map(|()| attribute)
    }

    /// Waits for a request with one of the methods that it serves.
    pub fn recv(&self) -> Result<Request> {
        self.next_request(None)?.ok_or(Error::WouldWaitForever)
    }

    /// The same, but gives `None` once `timeout` is over.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<Request>> {
        self.next_request(Some(timeout))
    }

    /// A request that has already come, if there is one.
    pub fn try_recv(&self) -> Result<Option<Request>> {
        self.next_request(Some(Duration::ZERO))
    }

    /// Unregisters it now. Its sends end as cancelled, and a thread that waits in
    /// [`Agent::recv`] gets [`Error::NoAgent`].
    pub fn unregister(&self) {
        for id in self.1.into_iter().chain([self.0.endpoint.id]) {
            // The only failures are those of an agent that is gone already.
            _ = self.0.port.0.unregister(id);
        }
    }

    fn next_request(&self, timeout: Option<Duration>) -> Result<Option<Request>> {
        self.0.port.0.wait_for(timeout, |inbox| self.take_request(inbox))?.transpose()
    }

    pub(super) fn take_request(&self, inbox: &mut Inbox) -> Option<Result<Request>> {
        match inbox.take(self.0.endpoint.id).transpose()? {
            Ok(Notice::Received(message)) => {
                Some(Ok(Request::new(Arc::clone(&self.0), own(message, inbox))))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.unregister();
    }
}
