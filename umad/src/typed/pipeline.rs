//! Many requests, of which only so many are in flight at a time.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::endpoint::Composed;
use super::received::own;
use super::task::PortFile;
use super::{Address, Class, Endpoint, Mad, Port, Response, Window};
use crate::file::Inbox;
use crate::{Error, Result};

/// Requests that are sent a window at a time, and come back in the order in which they end.
///
/// Each has a tag of your own, such as the port that it asks about. As an [`Iterator`] it waits for
/// the next request to end, and gives the tag with what [`super::Pending::wait`] would give. Every
/// request comes back once, even if the port is closed. More can be added at any time.
///
/// It has an agent of its own. Dropping it cancels the requests that have not ended.
pub struct Pipeline<T> {
    pub(super) file: PortFile,
    pub(super) window: Window<T>,
    /// The requests that wait for room in the window, oldest first.
    waiting: VecDeque<(T, Composed<'static>)>,
    /// The requests that have ended without the port's report.
    failed: VecDeque<(T, Error)>,
}

impl Port {
    /// Registers an agent that keeps up to `window` requests in flight, and one at least.
    pub fn pipeline<T>(&self, class: Class, window: usize) -> Result<Pipeline<T>> {
        if class.serves_requests() {
            return Err(Error::Input(
                "a pipeline only sends; serve requests with an agent from Port::register".into(),
            ));
        }
        let mut file = PortFile::new(self.clone());
        let window = Window::new(Endpoint::register(&mut file, class)?, window);
        Ok(Pipeline { file, window, waiting: VecDeque::new(), failed: VecDeque::new() })
    }
}

impl<T> Pipeline<T> {
    /// Adds a request, without waiting. If the window is full, a copy is kept until taking another
    /// request's end makes room, and its timeout starts then.
    ///
    /// The error is for a MAD that cannot be built, or that expects no response. If the port refuses
    /// to send it, that comes back with its tag.
    pub fn send(&mut self, to: impl Into<Address>, mad: Mad<'_>, tag: T) -> Result<()> {
        let mut composed = Composed::empty();
        self.window.endpoint.compose(&mut composed, &to.into(), &mad)?;
        if !composed.expects_response() {
            return Err(Error::Input(
                "this MAD expects no response; send it with Agent::send".into(),
            ));
        }
        if self.has_room() {
            self.failed.extend(self.window.send_composed(&mut self.file, &composed, tag));
        } else {
            self.waiting.push_back((tag, composed.into_owned()));
        }
        Ok(())
    }

    /// Whether a request that is added now is sent at once.
    pub fn has_room(&self) -> bool {
        self.window.has_room() && self.waiting.is_empty()
    }

    /// How many requests have yet to come back.
    pub fn len(&self) -> usize {
        self.window.in_flight.len() + self.waiting.len() + self.failed.len()
    }

    /// Whether every request has come back.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// [`Iterator::next`], but it also gives `None` once `timeout` is over.
    pub fn next_timeout(&mut self, timeout: Duration) -> Option<(T, Result<Response>)> {
        self.next_within(Some(timeout))
    }

    fn next_within(&mut self, timeout: Option<Duration>) -> Option<(T, Result<Response>)> {
        if !self.must_wait() {
            return self.next_failure();
        }
        let taken = self.file.port.0.wait_for(timeout, |inbox| take_ended(&mut self.window, inbox));
        self.after_wait(taken.transpose()?.flatten())
    }

    /// Whether the next request to come back is one that is in flight.
    pub(super) fn must_wait(&self) -> bool {
        self.failed.is_empty() && !self.window.is_empty()
    }

    pub(super) fn next_failure(&mut self) -> Option<(T, Result<Response>)> {
        self.failed.pop_front().map(|(tag, error)| (tag, Err(error)))
    }

    /// Fills the window again. If the wait has failed, every request ends with its error.
    pub(super) fn after_wait(
        &mut self,
        waited: Result<(T, Result<Response>)>,
    ) -> Option<(T, Result<Response>)> {
        match waited {
            Ok(ended) => {
                while self.window.has_room()
                    && let Some((tag, composed)) = self.waiting.pop_front()
                {
                    self.failed.extend(self.window.send_composed(&mut self.file, &composed, tag));
                }
                Some(ended)
            }
            Err(error) => {
                // A late response must not be taken for that of a request that is added later.
                self.file.unregister_all();
                let waiting = self.waiting.drain(..).map(|(tag, _)| tag);
                let tags = self.window.in_flight.drain().chain(waiting);
                self.failed.extend(tags.map(|tag| (tag, error.clone())));
                self.next_failure()
            }
        }
    }
}

/// The request of a window that ended first, if one has. The outer error is that the agent has gone.
pub(super) fn take_ended<T>(
    window: &mut Window<T>,
    inbox: &mut Inbox,
) -> Option<Result<(T, Result<Response>)>> {
    loop {
        let notice = match inbox.take(window.endpoint.id).transpose()? {
            Ok(notice) => notice,
            Err(error) => return Some(Err(error)),
        };
        if let Some((tag, response)) = window.end(notice) {
            return Some(Ok((tag, response.map(|response| Response::new(own(response, inbox))))));
        }
    }
}

impl<T> Iterator for Pipeline<T> {
    type Item = (T, Result<Response>);

    /// Waits for whichever request ends first. `None` if every request has come back.
    fn next(&mut self) -> Option<Self::Item> {
        self.next_within(None)
    }
}

impl<T> fmt::Debug for Pipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("in_flight", &self.window.in_flight.len())
            .field("waiting", &self.waiting.len())
            .finish_non_exhaustive()
    }
}
