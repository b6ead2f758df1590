//! The open files, and where each puts what happens to it.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use madlab_fabric::PortId;
use madlab_mad::DropReason;
use madlab_mad::sync::Condvar;
use madlab_umad::file::{Binding, Inbox, Update};
use madlab_umad::remote::Outbox;
use madlab_umad::{Error, Result};
use slab::Slab;

use super::TraceFeed;
use super::hand_over::HandOverAgents;

/// Every open file of a lab, by its key.
#[derive(Debug, Default)]
pub struct Files {
    pub(super) open: Slab<OpenFile>,
    /// The files whose outboxes have been written to since they were last published.
    unpublished: Vec<usize>,
}

#[derive(Debug)]
pub struct OpenFile {
    pub port: PortId,
    pub binding: Binding,
    pub holder: Holder,
    pub closed: bool,
    /// The traces that another process reads through this file.
    pub traces: Slab<TraceFeed>,
    /// Its agents on other ports, if it is a hand-over.
    pub(super) hand_over: Option<HandOverAgents>,
    /// Whether it is among the unpublished files.
    is_unpublished: bool,
}

/// Who has a file open, and so where its updates go.
#[derive(Debug)]
pub enum Holder {
    /// Threads of this process, which wait on the condition variable.
    Threads { inbox: Inbox, waiters: Arc<Condvar> },
    /// The built-in manager.
    Builtin { inbox: Inbox, has_updates: bool },
    /// Another process.
    Client {
        outbox: Outbox,
        /// The server's number for the connection.
        connection: usize,
        /// `None` for a connection that only controls the lab.
        pid: Option<u32>,
    },
}

impl OpenFile {
    /// The inbox of a file of this process, until it is closed.
    #[inline]
    pub fn inbox(&mut self) -> Result<&mut Inbox> {
        match &mut self.holder {
            Holder::Threads { inbox, .. } | Holder::Builtin { inbox, .. } if !self.closed => {
                Ok(inbox)
            }
            _ => Err(Error::Closed),
        }
    }

    /// The outbox of another process's file.
    #[inline]
    pub fn outbox(&mut self) -> Option<&mut Outbox> {
        match &mut self.holder {
            Holder::Client { outbox, .. } => Some(outbox),
            Holder::Threads { .. } | Holder::Builtin { .. } => None,
        }
    }

    pub(super) fn wake_threads(&self) {
        if let Holder::Threads { waiters, .. } = &self.holder {
            waiters.notify_all();
        }
    }
}

impl Files {
    pub(super) fn insert(&mut self, port: PortId, binding: Binding, holder: Holder) -> usize {
        let traces = Slab::new();
        let file = OpenFile {
            port,
            binding,
            holder,
            closed: false,
            traces,
            hand_over: None,
            is_unpublished: false,
        };
        self.open.insert(file)
    }

    pub(super) fn remove(&mut self, key: usize) {
        self.open.remove(key);
        self.unpublished.retain(|&other| other != key);
    }

    /// Gives a file an update. If too much is unread its MAD is dropped, which is the error.
    #[inline]
    pub(super) fn put(&mut self, key: usize, update: &mut Update<'_>) -> Result<(), DropReason> {
        match &mut self.open[key].holder {
            Holder::Threads { inbox, waiters } => {
                waiters.notify_all();
                inbox.put(update)
            }
            Holder::Builtin { inbox, has_updates } => {
                *has_updates = true;
                inbox.put(update)
            }
            Holder::Client { outbox, .. } => {
                let kept = outbox.put(update);
                self.mark_unpublished(key);
                kept
            }
        }
    }

    /// Has a client's file shown by the next [`Files::publish`].
    #[inline]
    pub fn mark_unpublished(&mut self, key: usize) {
        if !std::mem::replace(&mut self.open[key].is_unpublished, true) {
            self.unpublished.push(key);
        }
    }

    /// Shows `publish` each outbox that has been written to, with the number of its connection.
    #[inline]
    pub fn publish(&mut self, mut publish: impl FnMut(usize, &mut Outbox)) {
        while let Some(key) = self.unpublished.pop() {
            let file = &mut self.open[key];
            file.is_unpublished = false;
            if let Holder::Client { outbox, connection, .. } = &mut file.holder {
                publish(*connection, outbox);
            }
        }
    }

    /// Wakes every thread that waits, for when the clock has been moved by hand.
    pub fn wake_all_threads(&self) {
        self.open.iter().for_each(|(_, file)| file.wake_threads());
    }
}

impl Index<usize> for Files {
    type Output = OpenFile;

    fn index(&self, key: usize) -> &OpenFile {
        &self.open[key]
    }
}

impl IndexMut<usize> for Files {
    fn index_mut(&mut self, key: usize) -> &mut OpenFile {
        &mut self.open[key]
    }
}
