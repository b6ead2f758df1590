//! The engine under its lock, and the clock that it runs on.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use madlab_mad::Time;
use madlab_mad::sync::{Condvar, Mutex, MutexGuard};
use madlab_mad::wire::Flavor;
use madlab_umad::{Error, Result};

use super::tasks::{Answers, Tasks};
use crate::engine::Engine;

/// How much work one caller does before others get the lock: a few milliseconds of it.
pub(crate) const BUDGET: usize = 8192;
/// How long a wait with no end of its own lets the virtual clock run while traps and sweeps repeat.
pub(super) const LONGEST_WAIT_FOR_REPEATS: Duration = Duration::from_secs(60);

/// What a lab's timeouts run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Real time.
    #[cfg_attr(not(loom), default)]
    Wall,
    /// For a test with one thread: a wait jumps to the next deadline, or fails with
    /// [`Error::WouldWaitForever`] if there is none. The same calls give the same MADs.
    ///
    /// An async task that waits jumps too, but sleeps if there is no deadline. It first gives other
    /// tasks up to 1 s of real time to answer the requests that have reached their agents.
    Virtual,
    /// For a test with several threads: only [`crate::Lab::advance`] moves it, and a wait blocks.
    /// This is the default under loom.
    #[cfg_attr(loom, default)]
    Manual,
}

/// Keeps a lab running.
#[derive(Debug)]
pub(crate) struct Running {
    pub shared: Arc<Shared>,
    pub flavor: Flavor,
    pub warnings: Vec<String>,
    timekeeper: Option<JoinHandle<()>>,
}

#[derive(Debug)]
pub(crate) struct Shared {
    state: Mutex<State>,
    pub(super) answers: Mutex<Answers>,
    pub(super) clock: Clock,
    /// A moment, and what the lab's clock said then.
    started: (Instant, Time),
    alarm: Condvar,
}

#[derive(Debug)]
pub(crate) struct State {
    pub engine: Engine,
    pub(super) tasks: Tasks,
    timekeeper: Timekeeper,
}

/// The thread that, on the wall clock, does what is due when no caller is there to do it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timekeeper {
    Awake,
    SleepingUntil(Option<Time>),
    Dismissed,
}

pub(crate) type Guard<'a> = MutexGuard<'a, State>;

impl Running {
    pub fn start(engine: Engine, clock: Clock, flavor: Flavor, warnings: Vec<String>) -> Self {
        let started = (Instant::now(), engine.now());
        let state =
            Mutex::new(State { engine, tasks: Tasks::default(), timekeeper: Timekeeper::Awake });
        let (answers, alarm) = Default::default();
        let shared = Arc::new(Shared { state, answers, clock, started, alarm });
        let timekeeper = (clock == Clock::Wall).then(|| {
            let shared = Arc::clone(&shared);
            std::thread::spawn(move || shared.keep_time())
        });
        Self { shared, flavor, warnings, timekeeper }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(timekeeper) = self.timekeeper.take() {
            self.shared.lock().timekeeper = Timekeeper::Dismissed;
            self.shared.alarm.notify_all();
            _ = timekeeper.join();
        }
    }
}

impl Shared {
    #[inline]
    pub fn lock(&self) -> Guard<'_> {
        self.state.lock()
    }

    /// Brings the engine's present up to the clock's.
    #[inline]
    pub fn tick(&self, state: &mut State) {
        if self.clock == Clock::Wall {
            self.tick_to(state, Instant::now());
        }
    }

    #[inline]
    pub fn tick_to(&self, state: &mut State, now: Instant) {
        if self.clock == Clock::Wall {
            state.engine.set_now(self.started.1 + now.duration_since(self.started.0));
        }
    }

    /// Calls the engine, and then does what that has led to.
    #[inline]
    pub fn run<T>(&self, call: impl FnOnce(&mut Engine) -> T) -> T {
        self.run_locked(&mut self.lock(), call)
    }

    /// The same, for a caller that has the lock.
    #[inline]
    pub fn run_locked<T>(&self, state: &mut State, call: impl FnOnce(&mut Engine) -> T) -> T {
        self.tick(state);
        let result = call(&mut state.engine);
        self.step_and_publish(state);
        result
    }

    /// Steps the engine. On the wall clock, what is over the budget is left to the timekeeper, and
    /// the result is true.
    #[inline]
    pub fn step(&self, state: &mut State) -> bool {
        let mut more = state.engine.step(BUDGET);
        while more && self.clock != Clock::Wall {
            more = state.engine.step(BUDGET);
        }
        if let Timekeeper::SleepingUntil(until) = state.timekeeper
            && (more
                || state
                    .engine
                    .next_deadline()
                    .is_some_and(|next| until.is_none_or(|until| next < until)))
        {
            state.timekeeper = Timekeeper::Awake;
            self.alarm.notify_all();
        }
        if state.tasks.any_sleeps() {
            self.wake_tasks(state);
        }
        more
    }

    /// [`Shared::step`] for a thread other than the server's. It does not know which clients are
    /// busy, so it rings the doorbell of each that it has written to.
    #[inline]
    fn step_and_publish(&self, state: &mut State) -> bool {
        let more = self.step(state);
        state.engine.files.publish(|_, outbox| {
            // The server hangs up on a corrupt ring when it next looks at it.
            _ = outbox.publish();
            outbox.signal_unread();
        });
        more
    }

    fn keep_time(&self) {
        let mut state = self.lock();
        while state.timekeeper != Timekeeper::Dismissed {
            state.timekeeper = Timekeeper::Awake;
            self.tick(&mut state);
            if self.step_and_publish(&mut state) {
                state = self.state.share(state);
                continue;
            }
            self.tick(&mut state);
            let (next, now) = (state.engine.next_deadline(), state.engine.now());
            state.timekeeper = Timekeeper::SleepingUntil(next);
            state = self.alarm.wait(state, next.map(|next| next - now));
        }
    }

    pub fn advance(&self, span: Duration) {
        if self.clock == Clock::Wall {
            return std::thread::sleep(span);
        }
        let mut state = self.lock();
        let end = state.engine.now() + span;
        while let Some(next) = state.engine.next_deadline().filter(|&next| next <= end) {
            state.engine.set_now(next);
            self.step_and_publish(&mut state);
        }
        state.engine.set_now(end);
        state.engine.files.wake_all_threads();
    }

    /// Waits until `found` says so, or until `timeout` is over. Whatever could change its answer
    /// notifies `waiters`.
    #[inline]
    pub fn wait<'a>(
        &'a self,
        mut state: Guard<'a>,
        waiters: &Condvar,
        timeout: Option<Duration>,
        mut found: impl FnMut(&mut Engine) -> Result<bool>,
    ) -> Result<bool> {
        let mut started = None;
        while !found(&mut state.engine)? {
            self.tick(&mut state);
            let more = self.step_and_publish(&mut state);
            if found(&mut state.engine)? {
                break;
            }
            let now = state.engine.now();
            let started = *started.get_or_insert(now);
            let deadline = timeout.map(|timeout| started + timeout);
            if deadline.is_some_and(|deadline| deadline <= now) {
                return Ok(false);
            }
            state = match self.clock {
                _ if more => self.state.share(state),
                Clock::Wall => waiters.wait(state, deadline.map(|deadline| deadline - now)),
                Clock::Manual => waiters.wait(state, None),
                Clock::Virtual => {
                    // The next flap or trap may be years away, and the clock must not go there.
                    let next_event = state.engine.next_deadline();
                    let reach = state.engine.first_delayed_departure().or(next_event);
                    // A timeout that reaches the end of the clock is as good as none.
                    let hopeless = deadline.is_none_or(|end| end == Time::ZERO + Duration::MAX)
                        && state.engine.has_only_repeats()
                        && reach.unwrap_or(now) - started > LONGEST_WAIT_FOR_REPEATS;
                    let next = [next_event, deadline].into_iter().flatten().min();
                    state
                        .engine
                        .set_now(next.filter(|_| !hopeless).ok_or(Error::WouldWaitForever)?);
                    state
                }
            };
        }
        Ok(true)
    }
}
