//! A bounded number of requests in flight, each with what its sender needs to make sense of the
//! response. It never waits, so a lab can run it in a [`super::Task`]; [`super::Pipeline`] adds the
//! waiting.

use slab::Slab;

use super::endpoint::Composed;
use super::{Address, Endpoint, File, Mad};
use crate::file::{Message, Notice, Report, Tag};
use crate::{Error, Result};

/// The requests in flight of an agent that sends no others. Each has a job of type `T`.
#[derive(Debug)]
pub struct Window<T> {
    pub(super) endpoint: Endpoint,
    size: usize,
    pub(super) in_flight: Slab<T>,
}

impl<T> Window<T> {
    /// A window of `size` requests, and of one at least.
    pub fn new(endpoint: Endpoint, size: usize) -> Self {
        Self { endpoint, size: size.max(1), in_flight: Slab::new() }
    }

    /// Whether another request may be sent.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < self.size
    }

    /// Whether no request is in flight.
    pub fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Sends a request. If it cannot even leave, `job` comes back with the cause.
    #[inline]
    pub fn send(
        &mut self,
        file: &mut dyn File,
        to: &Address,
        mad: &Mad<'_>,
        job: T,
    ) -> Option<(T, Error)> {
        let mut composed = Composed::empty();
        match self.endpoint.compose(&mut composed, to, mad) {
            Ok(()) => self.send_composed(file, &composed, job),
            Err(error) => Some((job, error)),
        }
    }

    #[inline]
    pub(super) fn send_composed(
        &mut self,
        file: &mut dyn File,
        composed: &Composed<'_>,
        job: T,
    ) -> Option<(T, Error)> {
        let tag = Tag { report: Report::Queue, number: self.in_flight.vacant_key() as u32 };
        match file.send(&composed.submission(self.endpoint.id, tag)) {
            Ok(_) => {
                self.in_flight.insert(job);
                None
            }
            Err(error) => Some((job, error)),
        }
    }

    /// Shows `read` a request that has ended, with the data of its response or with why there is
    /// none. False if none has ended.
    #[inline]
    pub fn take(
        &mut self,
        file: &mut dyn File,
        read: impl FnOnce(T, Result<&[u8]>),
    ) -> Result<bool> {
        while let Some(notice) = self.endpoint.take(file)? {
            match self.end(notice) {
                Some((job, Ok(response))) => {
                    read(job, response.checked_data());
                    file.recycle(response);
                }
                Some((job, Err(error))) => read(job, Err(error)),
                None => continue,
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Removes the request that a notice ends, and gives its job and its response.
    #[inline]
    pub(super) fn end(&mut self, notice: Notice) -> Option<(T, Result<Message>)> {
        let Notice::Ended(number, ending) = notice else { return None };
        let job = self.in_flight.try_remove(number as usize)?;
        Some((job, ending.and_then(|response| response.ok_or(Error::Cancelled))))
    }
}
