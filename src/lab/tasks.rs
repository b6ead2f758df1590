//! When an async task that waits may move the virtual clock.
//!
//! No runtime tells that all its tasks are idle, and a task that sleeps may yet answer. So the lab
//! goes by what it knows itself: a request that is unread, or that the program has taken and neither
//! answered nor dropped, is about to be answered. It waits for that in real time, but not for ever.

use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use madlab_mad::Time;
use madlab_umad::file::AgentId;
use madlab_umad::{Moment, VirtualClock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::runtime::{LONGEST_WAIT_FOR_REPEATS, Running, Shared, State};
use crate::engine::Engine;

/// For how much real time the clock stands still while no request is taken, answered or dropped.
const LONGEST_WAIT_FOR_ANSWERS: Duration = Duration::from_secs(1);

/// The tasks that wait. This is under the engine's lock.
#[derive(Debug, Default)]
pub(super) struct Tasks {
    /// Those that may not move the clock now, by the number of their wait.
    sleeping: FxHashMap<u64, Waker>,
    last_wait: u64,
    /// Since when only the firmware and the built-in manager have had anything to do.
    left_alone_since: Option<Time>,
    /// Whether a thread sees to the end of [`LONGEST_WAIT_FOR_ANSWERS`].
    has_timer: bool,
}

/// The requests that the program has yet to answer. A request is taken under the engine's lock, so
/// this has a lock of its own, which is taken second.
#[derive(Debug, Default)]
pub(super) struct Answers {
    /// How many requests the program holds that have the present ticket.
    held: usize,
    /// It changes when the lab stops waiting for the requests that are held.
    ticket: u64,
    /// The high TIDs of the agents whose unread requests the lab has stopped waiting for.
    not_reading: FxHashSet<u32>,
    /// When the lab stops waiting, if it has begun to.
    deadline: Option<Instant>,
}

impl Answers {
    /// Whether the clock has to stand still, given the agents that have unread requests.
    fn are_awaited(&mut self, unread: impl Iterator<Item = AgentId> + Clone, now: Instant) -> bool {
        let unread = unread.map(|agent| agent.high_tid);
        if self.held > 0 || unread.clone().any(|agent| !self.not_reading.contains(&agent)) {
            if now < *self.deadline.get_or_insert(now + LONGEST_WAIT_FOR_ANSWERS) {
                return true;
            }
            (self.held, self.ticket) = (0, self.ticket + 1);
            self.not_reading = unread.collect();
        }
        self.deadline = None;
        false
    }

    fn hold(&mut self, agent: AgentId) -> u64 {
        self.not_reading.remove(&agent.high_tid);
        (self.held, self.deadline) = (self.held + 1, None);
        self.ticket
    }

    fn release(&mut self, ticket: u64) {
        if ticket == self.ticket {
            (self.held, self.deadline) = (self.held - 1, None);
        }
    }
}

impl Tasks {
    #[inline]
    pub fn any_sleeps(&self) -> bool {
        !self.sleeping.is_empty()
    }

    /// Whether going on to the deadline `next` could end a wait. Traps and failed sweeps repeat for
    /// ever, so they count only for a while. The timer of a request that was answered does not.
    fn is_worth_moving(&mut self, engine: &Engine, next: Time) -> bool {
        let has_own_sends = engine.has_sends_of_programs() && !engine.has_only_repeats();
        let has_other_work = engine.has_traps_or_sweeps_ahead();
        if has_own_sends || !has_other_work {
            self.left_alone_since = None;
            return has_own_sends || engine.first_delayed_departure().is_some();
        }
        let end = *self.left_alone_since.get_or_insert(engine.now()) + LONGEST_WAIT_FOR_REPEATS;
        next <= end || engine.first_delayed_departure().is_some_and(|sent| sent <= end)
    }
}

impl Shared {
    /// The deadline that a task may move the clock to.
    fn next_move(&self, State { engine, tasks, .. }: &mut State) -> Option<Time> {
        let next = engine.next_deadline().filter(|&next| tasks.is_worth_moving(engine, next));
        let mut answers = self.answers.lock();
        if next.is_none() {
            answers.deadline = None;
        }
        next.filter(|_| !answers.are_awaited(engine.agents_with_unread_requests(), Instant::now()))
    }

    /// Wakes the tasks that sleep, if they may move the clock now.
    #[cold]
    pub(super) fn wake_tasks(&self, state: &mut State) {
        if state.tasks.any_sleeps() && self.next_move(state).is_some() {
            // They are woken in the order of their waits, so that a run can be repeated.
            let mut sleeping: Vec<_> = state.tasks.sleeping.drain().collect();
            sleeping.sort_unstable_by_key(|&(wait, _)| wait);
            sleeping.into_iter().for_each(|(_, waker)| waker.wake());
        }
    }
}

/// Wakes the tasks when the lab has waited long enough for an answer. It ends when none sleeps. A
/// timer of the runtime would not do, since a runtime need not have timers.
fn time_answers(lab: &Weak<Shared>) {
    while let Some(shared) = lab.upgrade() {
        let mut state = shared.lock();
        shared.wake_tasks(&mut state);
        if !state.tasks.any_sleeps() {
            // Whoever waits next gives the program its full time again.
            (state.tasks.has_timer, shared.answers.lock().deadline) = (false, None);
            return;
        }
        let deadline = shared.answers.lock().deadline;
        drop(state);
        drop(shared);
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        std::thread::sleep(left.unwrap_or(LONGEST_WAIT_FOR_ANSWERS));
    }
}

fn moment_of(engine: &Engine) -> Moment {
    Moment { now: engine.now(), sends: engine.sends() }
}

impl VirtualClock for Running {
    fn hold(&self, agent: AgentId) -> u64 {
        self.shared.answers.lock().hold(agent)
    }

    fn release(&self, ticket: u64) {
        let state = &mut *self.shared.lock();
        self.shared.answers.lock().release(ticket);
        self.shared.wake_tasks(state);
    }

    fn begin_wait(&self) -> u64 {
        let tasks = &mut self.shared.lock().tasks;
        (tasks.last_wait, tasks.left_alone_since) = (tasks.last_wait + 1, None);
        tasks.last_wait
    }

    fn end_wait(&self, wait: u64) {
        self.shared.lock().tasks.sleeping.remove(&wait);
    }

    fn poll_movable(&self, wait: u64, waker: &Waker) -> Poll<Moment> {
        let state = &mut *self.shared.lock();
        if self.shared.next_move(state).is_some() {
            return Poll::Ready(moment_of(&state.engine));
        }
        state.tasks.sleeping.insert(wait, waker.clone());
        if !state.tasks.has_timer {
            let lab = Arc::downgrade(&self.shared);
            let timer = std::thread::Builder::new().name("madlab-tasks".into());
            // If the system has no thread to spare, the next task that sleeps tries again.
            state.tasks.has_timer = timer.spawn(move || time_answers(&lab)).is_ok();
        }
        Poll::Pending
    }

    fn move_on(&self, moment: Moment) {
        let state = &mut *self.shared.lock();
        if moment_of(&state.engine) == moment
            && let Some(next) = self.shared.next_move(state)
        {
            self.shared.run_locked(state, |engine| engine.set_now(next));
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::iter::{empty, once};

    use super::*;

    const AGENT: AgentId = AgentId { slot: 0, high_tid: 7 };

    #[test]
    fn a_request_that_is_held_is_awaited_until_it_is_released() {
        let (mut answers, now) = (Answers::default(), Instant::now());
        let ticket = answers.hold(AGENT);
        assert!(answers.are_awaited(empty(), now));
        answers.release(ticket);
        assert!(!answers.are_awaited(empty(), now));
    }

    #[test]
    fn a_late_release_does_not_count_for_a_later_request() {
        let (mut answers, now) = (Answers::default(), Instant::now());
        let late = answers.hold(AGENT);
        assert!(answers.are_awaited(empty(), now));
        assert!(!answers.are_awaited(empty(), now + LONGEST_WAIT_FOR_ANSWERS));
        answers.hold(AGENT);
        answers.release(late);
        assert!(answers.are_awaited(empty(), now + LONGEST_WAIT_FOR_ANSWERS));
    }

    #[test]
    fn an_agent_that_does_not_read_is_awaited_only_once_until_it_reads() {
        let (mut answers, now) = (Answers::default(), Instant::now());
        let later = now + LONGEST_WAIT_FOR_ANSWERS;
        let awaited = [now, later, later].map(|now| answers.are_awaited(once(AGENT), now));
        assert_eq!(awaited, [true, false, false]);
        let ticket = answers.hold(AGENT);
        answers.release(ticket);
        assert!(answers.are_awaited(once(AGENT), later));
    }

    #[test]
    fn each_request_that_is_taken_starts_the_wait_again() {
        let (mut answers, now) = (Answers::default(), Instant::now());
        assert!(answers.are_awaited(once(AGENT), now));
        answers.hold(AGENT);
        assert!(answers.are_awaited(empty(), now + LONGEST_WAIT_FOR_ANSWERS));
    }
}
