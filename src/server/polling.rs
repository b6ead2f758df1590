//! Polling the rings of the clients that are busy, so that they need no system call.
//!
//! A client is polled from when it rings the doorbell, or is sent something, until it has been idle
//! for a while. From then on it has to ring again.

use std::time::{Duration, Instant};

use super::clients::{Clients, Open, Role};
use crate::engine::Engine;
use crate::lab::runtime::Shared;

/// A client that has done nothing for this long is idle.
const IDLE_AFTER: Duration = Duration::from_millis(1);

impl Open {
    /// Notes that the client `key` is busy, and adds it to `polled` if it is not there.
    pub(super) fn start_polling(&mut self, key: usize, now: Instant, polled: &mut Vec<usize>) {
        if self.last_busy.replace(now).is_none() {
            self.session.intake.channel.decline_doorbell();
            polled.push(key);
        }
    }

    fn needs_serving(&self) -> bool {
        self.has_backlog || self.session.intake.has_frames()
    }
}

impl Clients {
    pub fn is_polling(&self) -> bool {
        !self.polled.is_empty()
    }

    /// Serves a batch from each polled client that has one. True if anything came or went.
    pub fn poll_rings(&mut self, shared: &Shared) -> bool {
        let needs_serving =
            |&key: &usize| matches!(&self.all[key].role, Role::Open(open) if open.needs_serving());
        if !self.polled.iter().any(needs_serving) {
            return false;
        }
        self.now = Instant::now();
        let state = &mut shared.lock();
        shared.tick_to(state, self.now);
        let mut frames_came = false;
        // Backwards, since a client may be taken off the list.
        for index in (0..self.polled.len()).rev() {
            let key = self.polled[index];
            let Role::Open(open) = &mut self.all[key].role else { continue };
            if !open.needs_serving() {
                continue;
            }
            match open.session.serve(shared, state) {
                Ok(true) => (frames_came, open.last_busy) = (true, Some(self.now)),
                Ok(false) => {}
                Err(error) => self.disconnect(&mut state.engine, key, &error),
            }
        }
        shared.step(state);
        let frames_went = self.publish(&mut state.engine);
        frames_came || frames_went
    }

    /// Lets each client see what has been written to it, and polls it from then on. True if any had
    /// something new to see.
    pub fn publish(&mut self, engine: &mut Engine) -> bool {
        let (mut frames_went, mut broken) = (false, Vec::new());
        engine.files.publish(|key, outbox| {
            let published = outbox.publish();
            match self.all.get_mut(key).map(|client| &mut client.role) {
                Some(Role::Open(open)) if outbox.is_for(&open.session.intake.channel) => {
                    open.has_backlog = outbox.has_backlog();
                    let is_new = published == Ok(true);
                    if is_new || open.last_busy.is_none() {
                        open.start_polling(key, self.now, &mut self.polled);
                    }
                    frames_went |= is_new;
                    if let Err(error) = published {
                        broken.push((key, error));
                    }
                }
                // The client is that of another server of this lab.
                _ => outbox.signal_unread(),
            }
        });
        for (key, error) in broken {
            self.disconnect(engine, key, &error);
        }
        frames_went
    }

    pub fn stop_polling_idle_clients(&mut self, engine: &mut Engine) {
        let now = self.now;
        self.stop_polling(engine, |last_busy| now - last_busy > IDLE_AFTER);
    }

    pub fn stop_polling_all_clients(&mut self, engine: &mut Engine) {
        self.stop_polling(engine, |_| true);
    }

    /// Stops polling the clients that `is_idle` picks by when they were last busy, unless they turn
    /// out to have more to do.
    fn stop_polling(&mut self, engine: &mut Engine, is_idle: impl Fn(Instant) -> bool) {
        self.polled.retain(|&key| {
            let Role::Open(open) = &mut self.all[key].role else { return false };
            let Ok(outbox) = open.session.file.outbox(engine) else { return false };
            let intake = &open.session.intake;
            let idle = open.last_busy.is_none_or(&is_idle);
            if idle {
                intake.channel.ask_for_doorbell();
            }
            // The client now wakes us by the doorbell. Check both rings once more, for a frame that
            // it wrote, or room that it made, just before that.
            let wrote_or_failed = outbox.publish() != Ok(false);
            let has_requests = intake.has_frames() && !outbox.is_full();
            let keep_polling = !idle || wrote_or_failed || has_requests;

            open.has_backlog = outbox.has_backlog();
            if keep_polling {
                outbox.signal_overdue(self.now);
                intake.channel.decline_doorbell();
            } else {
                outbox.signal_unread();
                open.last_busy = None;
            }
            keep_polling
        });
    }
}
