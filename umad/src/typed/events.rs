//! A port in an event loop.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use super::Port;
use crate::file::Watch;
use crate::{Error, Result};

impl Port {
    /// A descriptor for `poll`, `epoll` and the like. Do not read it.
    ///
    /// It is readable while a request has not been received, or a [`super::Pending`] or
    /// [`super::Reply`] is done and has been neither waited for nor dropped; and for good once
    /// the port is closed or its server has gone.
    pub fn descriptor(&self) -> Result<BorrowedFd<'_>> {
        let watch = self.watch()?;
        let descriptor = watch.descriptor()?;
        self.attach(watch);
        Ok(descriptor)
    }

    /// The port's watch, which is started by its first use.
    pub(super) fn watch(&self) -> Result<&Arc<Watch>> {
        let started = self.0.watch.get_or_init(|| {
            let watch = Arc::new(Watch::default());
            self.attach(&watch);
            if self.0.fills_only_while_waited_on() {
                let (backend, watch) = (Arc::clone(&self.0.backend), Arc::clone(&watch));
                std::thread::Builder::new()
                    .name("madlab-watch".into())
                    .spawn(move || {
                        _ = backend.wait(None, &mut |_| false);
                        watch.end();
                    })
                    .map_err(|error| Error::system("cannot start the port's thread", error))?;
            }
            Ok(watch)
        });
        started.as_ref().map_err(Error::clone)
    }

    fn attach(&self, watch: &Arc<Watch>) {
        let attached = self.0.wait(Some(Duration::ZERO), &mut |inbox| {
            inbox.watch(watch);
            true
        });
        if attached.is_err() {
            watch.end();
        }
    }
}
