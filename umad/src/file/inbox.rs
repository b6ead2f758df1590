//! What an open file has been told, and has not read.

use std::collections::VecDeque;
use std::sync::Arc;

use madlab_mad::Limits;
use serde::{Deserialize, Serialize};

use super::by_send::BySend;
use super::{
    AgentId, Bytes, Ending, Interest, Message, Report, SendId, Source, Unanswered, Update, Watch,
};
use crate::{Error, Result};

/// A queue that has held more than this gives its memory back when it is empty.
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
#[derive(Debug)]
pub enum Notice {
    /// A MAD; for a device file, a response too.
    Received(Message),
    /// The end of the send with this tag.
    Ended(u64, Ending),
    /// A device file's timeout.
    Unanswered(Unanswered),
}

impl Notice {
    fn len(&self) -> usize {
        match self {
            Self::Received(message) | Self::Ended(_, Ok(Some(message))) => message.bytes.len(),
            _ => 0,
        }
    }
}

/// What an open file has not read.
#[derive(Debug)]
pub struct Inbox {
    order: Order,
    limits: Limits,
    /// By slot: the agent, and its queue.
    queues: Vec<(Option<AgentId>, VecDeque<Notice>)>,
    ended: BySend<Ending>,
    queued: usize,
    bytes: usize,
    watch: Option<Arc<Watch>>,
}

impl Inbox {
    /// An empty inbox.
    pub fn new(order: Order, limits: Limits) -> Self {
        let queues = vec![(None, VecDeque::new())];
        Self { order, limits, queues, ended: BySend::new(), queued: 0, bytes: 0, watch: None }
    }

    /// How it keeps what arrives.
    pub fn order(&self) -> Order {
        self.order
    }

    /// How many entries its queues hold.
    #[inline]
    pub fn queued(&self) -> usize {
        self.queued
    }

    /// Whether there is nothing to read, and no ended send to ask about.
    pub fn is_empty(&self) -> bool {
        self.queued == 0 && self.ended.len() == 0
    }

    /// Keeps `watch` told, from now on.
    pub(crate) fn watch(&mut self, watch: &Arc<Watch>) {
        self.watch = Some(Arc::clone(watch));
        self.changed(None);
    }

    /// Says that nothing more will come.
    pub fn end(&self) {
        self.watch.as_ref().inspect(|watch| watch.end());
    }

    #[inline]
    fn changed(&self, interest: Option<Interest>) {
        if let Some(watch) = &self.watch {
            watch.show(!self.is_empty());
            interest.inspect(|&interest| watch.wake(interest));
        }
    }

    /// Gives a new agent its queue.
    pub fn add_agent(&mut self, agent: AgentId) {
        if self.order == Order::ByAgent {
            let slot = usize::from(agent.slot);
            self.queues.resize_with(self.queues.len().max(slot + 1), Default::default);
            self.queues[slot].0 = Some(agent);
        }
    }

    /// Discards an agent's queue.
    pub fn remove_agent(&mut self, agent: AgentId) {
        if let Some(queue) = self.queue(agent).map(std::mem::take) {
            self.queues[usize::from(agent.slot)].0 = None;
            self.queued -= queue.len();
            self.bytes -= queue.iter().map(Notice::len).sum::<usize>();
            self.changed(Some(Interest::Agent(agent.slot)));
        }
    }

    #[inline]
    fn queue(&mut self, agent: AgentId) -> Option<&mut VecDeque<Notice>> {
        let (holder, queue) = self.queues.get_mut(usize::from(agent.slot))?;
        (*holder == Some(agent)).then_some(queue)
    }

    /// Takes an update in. False if its MAD was dropped because too much is unread.
    #[inline(always)]
    pub fn put(&mut self, update: Update<impl Source>) -> bool {
        let Limits { unread, held_bytes, .. } = self.limits;
        let byte_limit = (self.bytes >= held_bytes).then_some(held_bytes);
        let interest = match &update {
            Update::Received(message) => Some(Interest::Agent(message.agent.slot)),
            Update::Ended(id, ..) => Some(Interest::Send(*id)),
            Update::Unanswered(_) => None,
        };
        let kept = update.admit(self.queued > unread, byte_limit, |update| self.keep(update));
        self.changed(interest);
        kept
    }

    #[inline(always)]
    fn keep(&mut self, update: Update<impl Source>) {
        // The bytes follow when the entry is in its place, so that they are copied once.
        let mut source = None;
        let mut hollow = |Message { agent, from, bytes }| {
            source = Some(bytes);
            Message { agent, from, bytes: Bytes::new() }
        };
        let place = match update {
            Update::Received(message) | Update::Ended(_, _, Report::Device, Ok(Some(message))) => {
                self.push(Some(message.agent), || Notice::Received(hollow(message)))
            }
            Update::Ended(_, agent, Report::Queue(tag), ending) => self
                .push(Some(agent), || Notice::Ended(tag, ending.map(|ending| ending.map(hollow)))),
            Update::Ended(id, _, Report::ById, ending) => {
                let ending = self.ended.add(id, || Some(ending.map(|ending| ending.map(hollow))));
                if let (Some(source), Some(Ok(Some(message)))) = (source, ending) {
                    self.bytes += source.len();
                    source.move_to(&mut message.bytes);
                }
                return;
            }
            Update::Ended(..) => return,
            Update::Unanswered(unanswered) => self.push(None, || Notice::Unanswered(*unanswered)),
        };
        if let (
            Some(source),
            Some(Notice::Received(message) | Notice::Ended(_, Ok(Some(message)))),
        ) = (source, place)
        {
            let len = source.len();
            source.move_to(&mut message.bytes);
            self.bytes += len;
        }
    }

    #[inline(always)]
    fn push(
        &mut self,
        agent: Option<AgentId>,
        notice: impl FnOnce() -> Notice,
    ) -> Option<&mut Notice> {
        let slot = match agent.filter(|_| self.order == Order::ByAgent) {
            Some(agent) => self.queue(agent).map(|_| usize::from(agent.slot))?,
            None => 0,
        };
        self.queued += 1;
        let queue = &mut self.queues[slot].1;
        queue.push_back(notice());
        queue.back_mut()
    }

    /// The end of a send that is reported by its id, once.
    #[inline]
    pub fn take_ending(&mut self, id: SendId) -> Option<Ending> {
        let ending = self.ended.remove(id);
        if let Some(Ok(Some(response))) = &ending {
            self.bytes -= response.bytes.len();
        }
        self.changed(None);
        ending
    }

    /// Whether [`Inbox::take_ending`] would give something.
    pub fn has_ended(&self, id: SendId) -> bool {
        self.ended.contains(id)
    }

    /// The oldest entry of an agent's queue.
    #[inline]
    pub fn take(&mut self, agent: AgentId) -> Result<Option<Notice>> {
        self.queue(agent).ok_or(Error::NoAgent)?;
        Ok(self.pop(agent.slot.into()))
    }

    /// Whether [`Inbox::take`] would give an entry or an error.
    pub fn has_news(&mut self, agent: AgentId) -> bool {
        self.queue(agent).is_none_or(|queue| !queue.is_empty())
    }

    /// The oldest entry of a device file's list.
    #[inline]
    pub fn first(&self) -> Option<&Notice> {
        self.queues[0].1.front()
    }

    /// Removes [`Inbox::first`].
    #[inline]
    pub fn remove_first(&mut self) {
        self.pop(0);
    }

    #[inline(always)]
    fn pop(&mut self, slot: usize) -> Option<Notice> {
        let queue = &mut self.queues[slot].1;
        let notice = queue.pop_front()?;
        if queue.is_empty() {
            queue.shrink_to(KEPT_CAPACITY);
        }
        self.queued -= 1;
        self.bytes -= notice.len();
        self.changed(None);
        Some(notice)
    }
}
