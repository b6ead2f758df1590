//! Many SMPs in flight, each with what its sender needs to make sense of the response.

use madlab_umad::file::Notice;
use madlab_umad::{Address, Endpoint, Error, File, Mad, Result};
use slab::Slab;

/// How many responses a task deals with in one poll. With a window of requests on top, the sends of
/// one poll still fit a send queue of the default depth.
pub(crate) const BATCH: usize = 64;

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
        match self.endpoint.send(file, to, mad, self.in_flight.vacant_key() as u32) {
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
            let Notice::Ended(number, ending) = notice else { continue };
            let Some(job) = self.in_flight.try_remove(number as usize) else { continue };
            match ending {
                Ok(Some(response)) => {
                    read(job, response.checked_data());
                    file.recycle(response);
                }
                Ok(None) => read(job, Err(Error::Cancelled)),
                Err(error) => read(job, Err(error)),
            }
            return Ok(true);
        }
        Ok(false)
    }
}
