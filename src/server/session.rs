//! Carrying out the calls of one client.

use madlab_mad::stack::Outgoing;
use madlab_umad::file::{Order, Submission, Update};
use madlab_umad::remote::{Answer, Call, Intake};
use madlab_umad::{Error, Result};

use crate::engine::control::input;
use crate::lab::runtime::{Shared, State};

/// How many of one client's calls are carried out before the engine runs and others get a turn.
const BATCH: usize = 16;

/// A client that has rings.
#[derive(Debug)]
pub(super) struct Session {
    pub intake: Intake,
    /// Its file in the engine.
    pub key: usize,
    pub order: Order,
}

impl Session {
    /// Carries out some calls. True if anything came out of the ring.
    #[inline]
    pub fn serve(&mut self, shared: &Shared, state: &mut State) -> Result<bool> {
        let (key, before) = (self.key, self.intake.position());
        if state.engine.outbox(key).is_none_or(|outbox| outbox.is_choked()) {
            return Ok(false);
        }
        for served in 0..BATCH {
            let Some((call, raw)) = self.intake.next_call()? else {
                return Ok(served > 0 || self.intake.position() != before);
            };
            // What the client sent before an answered call has left by the time that takes effect.
            if !matches!(call, Call::Send { .. } | Call::SetTimeout(..)) {
                shared.step(state);
            }
            if let Some(answer) = carry_out(state, key, self.order, call, raw) {
                shared.step(state);
                let (answer, raw) = answer.map_or_else(
                    |error| (Err(error), Vec::new()),
                    |(answer, raw)| (Ok(answer), raw),
                );
                state
                    .engine
                    .outbox(key)
                    .into_iter()
                    .for_each(|outbox| outbox.answer(answer.clone(), &raw));
            }
        }
        Ok(true)
    }
}

/// Gives the call's answer and its raw bytes, if it has one.
#[inline]
fn carry_out(
    state: &mut State,
    key: usize,
    order: Order,
    call: Call,
    raw: &[u8],
) -> Option<Result<(Answer, Vec<u8>)>> {
    let engine = &mut state.engine;
    let answer = match call {
        Call::Send { id, agent, to, timeout, retries, report, confirm } => {
            let outgoing = Outgoing { to, timeout, retries, head: raw, data: &[] };
            match engine.send(key, Some(id), &Submission { agent, outgoing, report, written: None })
            {
                sent if confirm => sent.map(|_| Answer::Done),
                Ok(_) => return None,
                Err(error) => {
                    engine.tell(key, Update::Ended(id, agent, report, Err(error)));
                    return None;
                }
            }
        }
        Call::SetTimeout(send, timeout) => {
            engine.set_timeout(key, send, timeout);
            return None;
        }
        Call::Register(registration) => engine.register(key, registration).map(Answer::Registered),
        Call::Unregister(agent) => {
            engine
                .outbox(key)
                .filter(|_| order == Order::ByAgent)
                .into_iter()
                .for_each(|outbox| outbox.announce_unregistered());
            engine.unregister(key, agent).map(|()| Answer::Done)
        }
        Call::Status => engine.status(key).map(|status| Answer::Status(Box::new(status))),
        Call::Sync => Ok(Answer::Done),
        Call::Close => {
            engine.close(key);
            Ok(Answer::Done)
        }
        Call::Control => {
            let command = postcard::from_bytes(raw).map_err(|_| {
                Error::Protocol(
                    "the server does not know this command; it may be an older madlab".into(),
                )
            });
            let reply = command.and_then(|command| engine.control(command, Some(key)));
            return Some(reply.and_then(|reply| {
                Ok((Answer::Done, postcard::to_stdvec(&reply).map_err(input)?))
            }));
        }
    };
    Some(answer.map(|answer| (answer, Vec::new())))
}
