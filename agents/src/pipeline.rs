//! Many SMPs in flight, each with what its sender needs to make sense of the response.

use madlab_umad::file::{Message, Notice};
use madlab_umad::{Address, Endpoint, Error, File, Mad, Result};
use slab::Slab;

#[derive(Debug)]
pub(crate) struct Pipeline<T> {
    endpoint: Endpoint,
    window: usize,
    in_flight: Slab<T>,
}

impl<T> Pipeline<T> {
    pub fn new(endpoint: Endpoint, window: usize) -> Self {
        Self { endpoint, window: window.max(1), in_flight: Slab::new() }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.in_flight.len() < self.window
    }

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
        match self.endpoint.send(file, to, mad, self.in_flight.vacant_key() as u64) {
            Ok(_) => {
                self.in_flight.insert(job);
                None
            }
            Err(error) => Some((job, error)),
        }
    }

    /// A request that has ended, with its response.
    #[inline]
    pub fn take(&mut self, file: &mut dyn File) -> Result<Option<(T, Result<Message>)>> {
        while let Some(notice) = self.endpoint.take(file)? {
            if let Notice::Ended(tag, ending) = notice
                && let Some(job) = self.in_flight.try_remove(tag as usize)
            {
                return Ok(Some((
                    job,
                    ending.and_then(|response| response.ok_or(Error::Cancelled)),
                )));
            }
        }
        Ok(None)
    }
}
