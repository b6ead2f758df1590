//! The sends in flight, and the index by which a response or an ACK finds its own.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rustc_hash::FxBuildHasher;
use slab::Slab;

use super::segmenter::Segmenter;
use super::{Peer, Transaction};
use crate::pool::{Buffer, PoolEmpty};
use crate::wire::{Envelope, Header, MgmtClass};
use crate::{Time, TimerKey};

/// Names a send. It is harmless to use after the send has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendHandle {
    pub(super) key: usize,
    serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Flow control has not admitted it yet.
    HeldBack,
    /// On the send queue or its overflow list.
    Queued,
    /// Just taken off the queue.
    Sending,
    /// Awaiting a response or an ACK.
    Waiting(TimerKey),
    /// It has ended, and its agent has been told, but what is on a send queue still goes out.
    EndedOnQueue,
}

#[derive(Debug)]
pub(super) enum Body {
    Single(Buffer),
    Segmented(Box<Segmenter>),
    /// It was handed to an agent of the same port, and is never sent again.
    Delivered,
}

#[derive(Debug)]
pub(super) struct Send {
    pub agent: usize,
    /// Its key in the agent's own list.
    pub agent_slot: usize,
    pub cookie: u64,
    pub state: State,
    pub body: Body,
    pub envelope: Envelope,
    pub identity: Identity,
    pub timeout: Duration,
    pub retries: u32,
    pub retries_left: u32,
    /// When its first attempt left.
    pub started: Option<Time>,
    /// Whether it uses up its agent's flow-control allowance.
    pub admitted: bool,
    /// Set if its last attempt found no buffer.
    pub starved: Option<PoolEmpty>,
    /// ACKs that it has answered after all of it was acknowledged.
    pub turnarounds: u8,
}

/// What an incoming MAD must share with a send to concern it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity(Transaction);

impl Identity {
    /// Of a send to `peer` with this header.
    #[inline(always)]
    pub fn of_send(agent: usize, header: &Header, peer: &Peer) -> Self {
        Self::new(agent, header, header.is_response(), peer)
    }

    /// Of the send that a MAD from `peer` with this header goes against.
    #[inline(always)]
    pub fn answered_by(agent: usize, header: &Header, peer: &Peer) -> Self {
        Self::new(agent, header, !header.is_response(), peer)
    }

    #[inline(always)]
    fn new(agent: usize, header: &Header, response: bool, peer: &Peer) -> Self {
        // An ACK for a response must come from where the response went.
        let addressed = response && header.class() != MgmtClass::SUBNET_DIRECTED;
        Self(Transaction::new(header, addressed.then_some(peer)).of_agent(agent))
    }
}

#[derive(Debug)]
struct Slot {
    send: Send,
    serial: u64,
    /// If it is in the index: the sends before and after it in the ring of its identity.
    ring: Option<(usize, usize)>,
}

#[derive(Debug, Default)]
pub(super) struct Sends {
    slots: Slab<Slot>,
    /// The oldest send of each identity. Only agents that do their own RMPP have several.
    index: HashMap<Identity, usize, FxBuildHasher>,
    serial: u64,
}

impl Sends {
    pub fn next_key(&self) -> usize {
        self.slots.vacant_key()
    }

    #[inline(always)]
    pub fn insert(&mut self, send: Send) -> SendHandle {
        self.serial += 1;
        let key = self.slots.insert(Slot { send, serial: self.serial, ring: None });
        SendHandle { key, serial: self.serial }
    }

    #[inline(always)]
    pub fn remove(&mut self, key: usize) -> Send {
        self.slots.remove(key).send
    }

    /// The order in which it was made.
    pub fn serial(&self, key: usize) -> u64 {
        self.slots[key].serial
    }

    /// The key of a send that has not ended.
    pub fn live(&self, handle: SendHandle) -> Option<usize> {
        let slot = self.slots.get(handle.key)?;
        (slot.serial == handle.serial && slot.send.state != State::EndedOnQueue)
            .then_some(handle.key)
    }

    /// Lets incoming MADs find it.
    #[inline(always)]
    pub fn list(&mut self, key: usize) {
        let first = *self.index.entry(self[key].identity).or_insert(key);
        let last = self.slots[first].ring.map_or(key, |(last, _)| last);
        self.slots[key].ring = Some((last, first));
        self.join(last, key);
        self.join(key, first);
    }

    #[inline(always)]
    pub fn unlist(&mut self, key: usize) {
        let Some((before, after)) = self.slots[key].ring.take() else { return };
        self.join(before, after);
        if let Entry::Occupied(mut first) = self.index.entry(self[key].identity) {
            if after == key {
                first.remove();
            } else if *first.get() == key {
                first.insert(after);
            }
        }
    }

    #[inline]
    fn join(&mut self, before: usize, after: usize) {
        if let Some((_, next)) = &mut self.slots[before].ring {
            *next = after;
        }
        if let Some((previous, _)) = &mut self.slots[after].ring {
            *previous = before;
        }
    }

    /// The oldest listed send of this identity that passes the test.
    #[inline(always)]
    pub fn find(&self, identity: &Identity, test: impl Fn(&Send) -> bool) -> Option<usize> {
        let first = *self.index.get(identity)?;
        let next =
            |&key: &usize| self.slots[key].ring.map(|(_, next)| next).filter(|&next| next != first);
        std::iter::successors(Some(first), next).find(|&key| test(&self[key]))
    }
}

impl Index<usize> for Sends {
    type Output = Send;

    #[inline]
    fn index(&self, key: usize) -> &Send {
        &self.slots[key].send
    }
}

impl IndexMut<usize> for Sends {
    #[inline]
    fn index_mut(&mut self, key: usize) -> &mut Send {
        &mut self.slots[key].send
    }
}
