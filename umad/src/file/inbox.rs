//! What an open file has been told, and has not read.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use madlab_mad::wire::MadSize;
use madlab_mad::{DropReason, Limits, SendTable};
use serde::{Deserialize, Serialize};

use super::{
    AgentId, Ending, Excess, Interest, Message, Report, SendId, Unanswered, Update, Watch,
};
use crate::{Error, Result};

/// An inbox keeps room for this many entries when they have been read, and frees the rest.
const KEPT_CAPACITY: usize = 1024;

/// How an inbox keeps what arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// In one list, which outlives the agents, as a device file does.
    Arrival,
    /// In a queue for each agent.
    ByAgent,
}

/// An entry of a queue.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    /// A MAD; for a device file, a response too.
    Received(Message),
    /// The end of the send whose tag has this number.
    Ended(u32, Ending),
    /// A device file's timeout.
    Unanswered(Box<Unanswered>),
}

impl Notice {
    fn len(&self) -> usize {
        match self {
            Self::Received(message) => message.bytes.len(),
            Self::Ended(_, ending) => len_of(ending),
            Self::Unanswered(_) => 0,
        }
    }
}

fn len_of(ending: &Ending<impl AsRef<[u8]>>) -> usize {
    if let Ok(Some(response)) = ending { response.bytes.as_ref().len() } else { 0 }
}

/// Takes a message's bytes, or copies them out of the buffer that they arrived in.
#[inline]
fn own(message: &mut Message<Cow<'_, [u8]>>, spares: &mut Vec<Vec<u8>>) -> Message {
    let bytes = match &mut message.bytes {
        Cow::Owned(bytes) => std::mem::take(bytes),
        Cow::Borrowed(bytes) => {
            let mut copy = spares.pop().unwrap_or_default();
            copy.clear();
            copy.extend_from_slice(bytes);
            copy
        }
    };
    Message { agent: message.agent, from: message.from, bytes }
}

#[inline]
fn own_ending(ending: &mut Ending<Cow<'_, [u8]>>, spares: &mut Vec<Vec<u8>>) -> Ending {
    match ending {
        Ok(Some(response)) => Ok(Some(own(response, spares))),
        Ok(None) => Ok(None),
        Err(error) => Err(std::mem::replace(error, Error::Cancelled)),
    }
}

#[derive(Debug, Default)]
struct Queue {
    agent: Option<AgentId>,
    notices: VecDeque<Notice>,
    /// The agent that gets this one's notices instead.
    redirect: Option<AgentId>,
}

/// What an open file has not read.
#[derive(Debug)]
pub struct Inbox {
    order: Order,
    limits: Limits,
    /// One for each agent's slot. A device file has only the first.
    queues: Vec<Queue>,
    /// How the sends that are reported by their id have ended. A thread that waits for each of its
    /// requests leaves only one at a time, so the first is kept out of the table.
    first_ending: Option<(SendId, Ending)>,
    endings: SendTable<SendId, Ending>,
    queued: usize,
    bytes: usize,
    /// The memory of MADs that have been read. Later ones use it, and so need no allocation.
    spares: Vec<Vec<u8>>,
    watch: Option<Arc<Watch>>,
}

impl Inbox {
    /// An empty inbox.
    pub fn new(order: Order, limits: Limits) -> Self {
        Self {
            order,
            limits,
            queues: vec![Queue::default()],
            first_ending: None,
            endings: SendTable::default(),
            queued: 0,
            bytes: 0,
            spares: Vec::new(),
            watch: None,
        }
    }

    /// How it keeps what arrives.
    pub fn order(&self) -> Order {
        self.order
    }

    /// How many entries its queues hold.
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Whether there is nothing to read, and no ended send to ask about.
    pub fn is_empty(&self) -> bool {
        self.queued == 0 && self.first_ending.is_none() && self.endings.is_empty()
    }

    /// Tells `watch` of every change from now on.
    pub(crate) fn watch(&mut self, watch: &Arc<Watch>) {
        self.watch = Some(Arc::clone(watch));
        self.changed(None);
    }

    /// Says that nothing more will come.
    pub fn end(&self) {
        if let Some(watch) = &self.watch {
            watch.end();
        }
    }

    #[inline]
    fn changed(&self, interest: Option<Interest>) {
        if let Some(watch) = &self.watch {
            watch.set_readable(!self.is_empty());
            if let Some(interest) = interest {
                watch.wake(interest);
            }
        }
    }

    /// Gives a new agent its queue.
    pub fn add_agent(&mut self, agent: AgentId) {
        if self.order == Order::ByAgent {
            let slot = usize::from(agent.slot);
            self.queues.resize_with(self.queues.len().max(slot + 1), Default::default);
            self.queues[slot].agent = Some(agent);
        }
    }

    /// Puts what has come for the agent `from`, and all that comes later, on the queue of `to`.
    pub fn redirect(&mut self, from: AgentId, to: AgentId) {
        if let (Some(from), Some(index)) = (self.queue_of(from), self.queue_of(to)) {
            self.queues[from].redirect = Some(to);
            let notices = std::mem::take(&mut self.queues[from].notices);
            self.queues[index].notices.extend(notices);
            self.changed(Some(Interest::Agent(to.slot)));
        }
    }

    /// Discards an agent's queue.
    pub fn remove_agent(&mut self, agent: AgentId) {
        if let Some(index) = self.queue_of(agent) {
            let notices = std::mem::take(&mut self.queues[index]).notices;
            self.queued -= notices.len();
            self.bytes -= notices.iter().map(Notice::len).sum::<usize>();
            self.changed(Some(Interest::Agent(agent.slot)));
        }
    }

    #[inline]
    fn queue_of(&self, agent: AgentId) -> Option<usize> {
        let index = usize::from(agent.slot);
        self.queues.get(index)?.agent?.covers(agent).then_some(index)
    }

    /// Takes an update in. If too much is unread its MAD is dropped, which is the error.
    #[inline]
    pub fn put(&mut self, update: &mut Update<'_>) -> Result<(), DropReason> {
        let excess = Excess::of(self.queued, self.bytes, &self.limits);
        let (is_any_left, kept) = excess.map_or((true, Ok(())), |excess| excess.trim(update));
        if is_any_left {
            self.store(update);
        }
        kept
    }

    #[inline]
    fn store(&mut self, update: &mut Update<'_>) {
        match update {
            Update::Received(message) => self.store_mad(message),
            Update::Ended { id, agent, tag, ending } => match (tag.report, ending) {
                (Report::ById, ending) => {
                    self.bytes += len_of(ending);
                    let spares = &mut self.spares;
                    let mut owned = || own_ending(ending, spares);
                    if self.first_ending.is_none() {
                        self.first_ending.get_or_insert_with(|| (*id, owned()));
                    } else {
                        self.endings.insert_with(*id, owned);
                    }
                    self.changed(Some(Interest::Send(*id)));
                }
                (Report::Queue, ending) => {
                    let ending = own_ending(ending, &mut self.spares);
                    self.enqueue(*agent, Notice::Ended(tag.number, ending));
                }
                (Report::Device, Ok(Some(response))) => self.store_mad(response),
                (Report::Device | Report::Silent, _) => {}
            },
            Update::Unanswered(unanswered) => self.push(0, Notice::Unanswered(unanswered.clone())),
        }
    }

    #[inline]
    fn store_mad(&mut self, message: &mut Message<Cow<'_, [u8]>>) {
        let owned = own(message, &mut self.spares);
        self.enqueue(message.agent, Notice::Received(owned));
    }

    /// Puts a notice on an agent's queue, unless the agent has gone.
    #[inline]
    fn enqueue(&mut self, agent: AgentId, notice: Notice) {
        let index = if self.order == Order::Arrival { Some(0) } else { self.queue_of(agent) };
        let redirected = |index: usize| match self.queues[index].redirect {
            Some(other) => self.queue_of(other),
            None => Some(index),
        };
        if let Some(index) = index.and_then(redirected) {
            self.push(index, notice);
        }
    }

    #[inline]
    fn push(&mut self, index: usize, notice: Notice) {
        self.queued += 1;
        self.bytes += notice.len();
        self.queues[index].notices.push_back(notice);
        self.changed(Some(Interest::Agent(index as u8)));
    }

    /// Memory for a MAD, with any length and contents.
    pub(crate) fn spare(&mut self) -> Vec<u8> {
        self.spares.pop().unwrap_or_default()
    }

    /// Takes back the memory of a MAD that has been read.
    #[inline]
    pub fn recycle(&mut self, bytes: Vec<u8>) {
        if bytes.capacity() <= 2 * MadSize::Jumbo.bytes() && self.spares.len() < KEPT_CAPACITY {
            self.spares.push(bytes);
        }
    }

    /// The end of a send that is reported by its id, once.
    #[inline]
    pub fn take_ending(&mut self, id: SendId) -> Option<Ending> {
        let ending = match self.first_ending.take_if(|(first, _)| *first == id) {
            Some((_, ending)) => ending,
            None => self.endings.remove(self.endings.find(&id, |_| true)?),
        };
        self.bytes -= len_of(&ending);
        self.changed(None);
        Some(ending)
    }

    /// Takes that end and shows it to `read`. False if the send has not ended.
    #[inline]
    pub fn read_ending(&mut self, id: SendId, read: &mut dyn FnMut(&Ending)) -> bool {
        let Some(ending) = self.take_ending(id) else { return false };
        read(&ending);
        if let Ok(Some(response)) = ending {
            self.recycle(response.bytes);
        }
        true
    }

    /// Whether [`Inbox::take_ending`] would give something.
    pub fn has_ended(&self, id: SendId) -> bool {
        self.first_ending.as_ref().is_some_and(|(first, _)| *first == id)
            || self.endings.find(&id, |_| true).is_some()
    }

    /// The oldest entry of an agent's queue.
    #[inline]
    pub fn take(&mut self, agent: AgentId) -> Result<Option<Notice>> {
        match self.queue_of(agent) {
            Some(index) => Ok(self.pop(index)),
            None => Err(Error::NoAgent),
        }
    }

    /// Whether [`Inbox::take`] would give an entry or an error.
    pub fn can_take(&self, agent: AgentId) -> bool {
        self.queue_of(agent).is_none_or(|index| !self.queues[index].notices.is_empty())
    }

    /// The agents whose queues start with a request.
    pub fn agents_with_requests(&self) -> impl Iterator<Item = AgentId> + Clone {
        let has_request =
            |queue: &&Queue| matches!(queue.notices.front(), Some(Notice::Received(_)));
        self.queues.iter().filter(has_request).filter_map(|queue| queue.agent)
    }

    /// The oldest entry of a device file's list.
    #[inline]
    pub fn first(&self) -> Option<&Notice> {
        self.queues[0].notices.front()
    }

    /// Removes [`Inbox::first`].
    #[inline]
    pub fn remove_first(&mut self) {
        if let Some(Notice::Received(message)) = self.pop(0) {
            self.recycle(message.bytes);
        }
    }

    #[inline]
    fn pop(&mut self, index: usize) -> Option<Notice> {
        let notices = &mut self.queues[index].notices;
        let notice = notices.pop_front()?;
        if notices.is_empty() && notices.capacity() > KEPT_CAPACITY {
            notices.shrink_to(KEPT_CAPACITY);
        }
        self.queued -= 1;
        self.bytes -= notice.len();
        self.changed(None);
        Some(notice)
    }
}

#[cfg(all(test, not(loom)))]
mod tests;
