//! The receiving side of RMPP: the transfers that one agent is putting together or has finished.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::Peer;
use crate::pool::Buffer;
use crate::wire::rmpp::{HEADER_END, RmppHeader};
use crate::wire::{Header, Lid, MadSize, Method, MgmtClass, Record, Tid};
use crate::{Limits, SendId, Time, TimerKey};

/// A transfer must be whole this long after its first segment. For one that has a
/// [`Partial::request`], it is counted from the latest new segment.
pub(super) const TIME_TO_FINISH: Duration = Duration::from_secs(40);
/// A finished transfer's repeats are acknowledged, and not delivered, for this long.
const TIME_REMEMBERED: Duration = Duration::from_secs(10);

/// What a request and its response have in common.
type Transaction = (Tid, Lid, MgmtClass, u8);

fn transaction(header: &Header, peer: &Peer) -> Transaction {
    (header.tid(), peer.lid, header.class(), header.class_version())
}

#[derive(Debug, Default)]
pub(super) struct Reassembly {
    transfers: Slab<Transfer>,
    index: FxHashMap<Transaction, SmallVec<[usize; 2]>>,
    /// The transfer that was found last, which the next segment most often belongs to.
    latest: usize,
    /// Oldest first. They are forgotten when next looked at, so they need no timer.
    finished: VecDeque<(Time, usize)>,
    /// The bytes in unfinished transfers.
    held: usize,
}

#[derive(Debug)]
struct Transfer {
    transaction: Transaction,
    method: Method,
    qp: u32,
    /// The last segment up to which none is missing. Segment numbers are signed, as in Linux.
    in_order: i32,
    /// The last segment that an ACK has gone out for.
    acknowledged: i32,
    /// The last segment that the sender has been allowed.
    window: i32,
    /// The window that the sender has offered for a response.
    offered: i32,
    unfinished: Option<Box<Partial>>,
}

/// What there is of a message that is not whole yet.
#[derive(Debug)]
pub(super) struct Partial {
    pub from: Peer,
    pub timer: Option<TimerKey>,
    /// The request that it answers, if that waits for as long as the transfer makes progress.
    pub request: Option<SendId>,
    /// When the latest segment came that was no repeat.
    pub progressed_at: Time,
    /// The first segment's headers, then the data of the segments so far.
    pub message: Vec<u8>,
    pub size: MadSize,
    /// Segments that came before their turn. The window bounds them.
    early: BTreeMap<i32, Box<[u8]>>,
    /// Its share of [`Reassembly::held`].
    held: usize,
}

/// What a DATA segment led to.
#[derive(Debug)]
pub(super) enum Progress {
    /// It was stored.
    Stored,
    /// It is outside the window, or stored already.
    Ignored,
    /// An ACK of this segment and window is due.
    Acknowledge(i32, i32),
    /// The same, and it was the last that was missing.
    Finished(i32, i32, Box<Partial>),
    /// The message has outgrown a limit, and the transfer is gone.
    TooLarge(Box<Partial>),
}

impl Reassembly {
    /// The transfer that a packet with this header belongs to.
    pub fn find(&mut self, now: Time, header: &Header, from: &Peer) -> Option<usize> {
        self.forget_until(now);
        let transaction = transaction(header, from);
        let is_it = |&key: &usize| {
            self.transfers.get(key).is_some_and(|transfer| {
                (transfer.transaction, transfer.method, transfer.qp)
                    == (transaction, header.method(), from.qp)
            })
        };
        if !is_it(&self.latest) {
            self.latest = self.index.get(&transaction)?.iter().copied().find(is_it)?;
        }
        Some(self.latest)
    }

    /// Starts a transfer that `segment` is about to be added to, if there is room for another.
    pub fn open(&mut self, limits: &Limits, from: Peer, segment: &Buffer) -> Option<usize> {
        if self.transfers.len() >= limits.unread {
            // Forgetting early risks a repeat being delivered; refusing would lose a message.
            let (_, oldest) = self.finished.pop_front()?;
            self.remove(oldest);
        }
        let header = Header::from_bytes(segment);
        let mut message = Vec::with_capacity(segment.len());
        extend_padded(&mut message, segment, header.class().header_len());
        let size = segment.size();
        let partial = Partial {
            from,
            timer: None,
            request: None,
            progressed_at: Time::ZERO,
            message,
            size,
            early: BTreeMap::new(),
            held: 0,
        };
        let key = self.transfers.insert(Transfer {
            transaction: transaction(&header, &from),
            method: header.method(),
            qp: from.qp,
            in_order: 0,
            acknowledged: 0,
            window: 1,
            offered: 1,
            unfinished: Some(Box::new(partial)),
        });
        self.index.entry(transaction(&header, &from)).or_default().push(key);
        Some(key)
    }

    /// Adds a DATA segment to a transfer.
    pub fn add(&mut self, now: Time, limits: &Limits, key: usize, segment: &[u8]) -> Progress {
        let transfer = &mut self.transfers[key];
        let number = RmppHeader::of(segment).segment() as i32;
        let partial = match &mut transfer.unfinished {
            _ if number > transfer.window => return Progress::Ignored,
            Some(partial) if number > transfer.acknowledged => partial,
            _ => return transfer.acknowledge(),
        };
        if number <= transfer.in_order || partial.early.contains_key(&number) {
            return Progress::Ignored;
        }
        partial.progressed_at = now;
        partial.held += partial.size.bytes();
        self.held += partial.size.bytes();
        let header_len = transfer.transaction.2.header_len();
        let last = if number == transfer.in_order + 1 {
            partial.append(segment, header_len, &mut transfer.in_order)
        } else {
            partial.early.insert(number, segment.into());
            false
        };

        if partial.message.len().saturating_sub(header_len) > limits.rmpp_bytes
            || self.held > limits.held_bytes
        {
            return self.remove(key).map_or(Progress::Ignored, Progress::TooLarge);
        }
        if let Some(partial) = transfer.unfinished.take_if(|_| last) {
            self.held -= partial.held;
            self.finished.push_back((now + TIME_REMEMBERED, key));
            transfer.acknowledged = transfer.in_order;
            return Progress::Finished(transfer.in_order, transfer.window, partial);
        }
        if transfer.in_order == transfer.window {
            let step = (limits.receive_depth / 8).clamp(1, 1 << 16) as i32;
            transfer.window = transfer.window.saturating_add(step);
            return transfer.acknowledge();
        }
        Progress::Stored
    }

    /// The state of a transfer that is not finished.
    pub fn partial(&mut self, key: usize) -> Option<&mut Partial> {
        self.transfers.get_mut(key)?.unfinished.as_deref_mut()
    }

    /// Forgets a transfer, and gives what there was of it if it was not finished.
    pub fn remove(&mut self, key: usize) -> Option<Box<Partial>> {
        let transfer = self.transfers.remove(key);
        if let Some(keys) = self.index.get_mut(&transfer.transaction) {
            keys.retain(|other| *other != key);
            if keys.is_empty() {
                self.index.remove(&transfer.transaction);
            }
        }
        transfer.unfinished.inspect(|partial| self.held -= partial.held)
    }

    fn forget_until(&mut self, now: Time) {
        while let Some(&(until, key)) = self.finished.front()
            && until <= now
        {
            self.finished.pop_front();
            self.remove(key);
        }
    }

    /// Notes the window that the sender of a finished request offers for the response.
    pub fn offer_window(&mut self, key: usize, window: i32) {
        let transfer = &mut self.transfers[key];
        if transfer.unfinished.is_none() {
            transfer.offered = window;
        }
    }

    /// The window that a message with this header may start with.
    pub fn offered_window(&mut self, now: Time, header: &Header, to: &Peer) -> i32 {
        self.forget_until(now);
        let keys =
            self.index.get(&transaction(header, to)).filter(|_| header.method().has_response_bit());
        let mut transfers = keys.into_iter().flatten().map(|&key| &self.transfers[key]);
        transfers
            .find(|transfer| !transfer.method.has_response_bit())
            .map_or(1, |request| request.offered)
    }

    /// The timers of the transfers that are not finished.
    pub fn timers(&self) -> impl Iterator<Item = TimerKey> {
        self.transfers.iter().filter_map(|(_, transfer)| transfer.unfinished.as_ref()?.timer)
    }
}

impl Transfer {
    fn acknowledge(&mut self) -> Progress {
        self.acknowledged = self.in_order;
        Progress::Acknowledge(self.in_order, self.window)
    }
}

impl Partial {
    /// Appends the segment whose turn it is, and the early ones that follow it. True if the last
    /// of them ends the message, which then has its final length.
    fn append(&mut self, segment: &[u8], header_len: usize, in_order: &mut i32) -> bool {
        let mut rmpp = self.append_one(segment, header_len);
        *in_order += 1;
        while !self.early.is_empty()
            && let Some(early) = self.early.remove(&(*in_order + 1))
        {
            rmpp = self.append_one(&early, header_len);
            *in_order += 1;
        }
        if rmpp.last() {
            // A PayloadLength beyond the segment means that there is no padding.
            let padding =
                (self.size.bytes() - HEADER_END).saturating_sub(rmpp.length_or_window() as usize);
            self.message.truncate(self.message.len() - padding);
        }
        rmpp.last()
    }

    fn append_one(&mut self, segment: &[u8], header_len: usize) -> RmppHeader {
        let data = segment.get(header_len..).unwrap_or_default();
        // Growing by steps would copy the message again and again. But the sender may announce
        // any length, so all the room is reserved only once a sixteenth of it has come.
        let announced = RmppHeader::of(&self.message).length_or_window() as usize;
        if (self.message.capacity()..16 * self.message.len()).contains(&announced) {
            self.message.reserve_exact(announced + 2 * self.size.bytes() - self.message.len());
        }
        extend_padded(&mut self.message, data, self.size.bytes() - header_len);
        RmppHeader::of(segment)
    }
}

/// Appends exactly `len` bytes: those of `bytes`, then zeros.
fn extend_padded(message: &mut Vec<u8>, bytes: &[u8], len: usize) {
    let end = message.len() + len;
    message.extend_from_slice(&bytes[..bytes.len().min(len)]);
    message.resize(end, 0);
}
