//! Carrying out what one client has written into its ring.

use std::path::PathBuf;
use std::sync::Arc;

use madlab_umad::file::{Order, SendId, Submission};
use madlab_umad::remote::{Answer, Call, Intake, Outbox, Received, decode, encode};
use madlab_umad::{Error, Result};
use rustix::io::Errno;

use super::host_directories::{HostDirectories, HostDirectory};
use crate::engine::Engine;
use crate::engine::control::{Command, Reply};
use crate::lab::runtime::{Shared, State};

/// How many of one client's frames are carried out before it sees the results, and others get a turn.
const BATCH: usize = 16;

/// A client that has rings.
#[derive(Debug)]
pub(super) struct Session {
    pub intake: Intake,
    pub file: ClientFile,
}

/// Whose a client is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum User {
    /// The server's own user's.
    Owner,
    /// Another user's, who is in the group that the socket is open to.
    Member,
    /// Another user's, whom a process of the owner has admitted.
    Guest,
}

/// A client's open file in the engine.
#[derive(Debug)]
pub(super) struct ClientFile {
    pub key: usize,
    order: Order,
    user: User,
    hosts: Option<Arc<HostDirectories>>,
    /// The directory that the server has made for its host's sysfs.
    host: Option<HostDirectory>,
    /// The core's id for the last send that each slot of the client's ledger has held.
    sends: Vec<Option<SendId>>,
}

impl Session {
    pub fn new(
        intake: Intake,
        key: usize,
        order: Order,
        user: User,
        hosts: Option<Arc<HostDirectories>>,
    ) -> Self {
        Self { intake, file: ClientFile { key, order, user, hosts, host: None, sends: Vec::new() } }
    }

    /// Carries out a batch of frames. True if anything came out of the ring. An error says how the
    /// client broke the protocol.
    pub fn serve(&mut self, shared: &Shared, state: &mut State) -> Result<bool> {
        // Even if no frame comes, there may be room now for the outbox's backlog.
        state.engine.files.mark_unpublished(self.file.key);
        if self.file.outbox(&mut state.engine)?.is_full() || !self.intake.refresh()? {
            return Ok(false);
        }
        for _ in 0..BATCH {
            let Some(received) = self.intake.receive()? else { break };
            self.file.carry_out(shared, state, received)?;
        }
        Ok(true)
    }
}

impl ClientFile {
    pub fn outbox<'a>(&self, engine: &'a mut Engine) -> Result<&'a mut Outbox> {
        engine.files[self.key].outbox().ok_or(Error::Closed)
    }

    /// A call is answered only after all that was sent before it has left, and after all that it
    /// leads to at once has happened. The engine is stepped before and after it for that.
    fn carry_out(&mut self, shared: &Shared, state: &mut State, asked: Received<'_>) -> Result<()> {
        match asked {
            Received::Send { submission, confirm } => {
                self.send(&mut state.engine, &submission, confirm)?;
            }
            Received::SetTimeout(slot, timeout) => {
                if let Some(&Some(send)) = self.sends.get(slot as usize) {
                    state.engine.set_timeout(self.key, send, timeout);
                }
            }
            Received::Call(call) => {
                shared.step(state);
                let answer = call.and_then(|call| self.call(&mut state.engine, call));
                shared.step(state);
                self.outbox(&mut state.engine)?.answer(&answer);
            }
            Received::Control(command) => {
                shared.step(state);
                let reply = decode(command)
                    .and_then(|command| self.control(&mut state.engine, command))
                    .and_then(|reply| encode(&reply));
                shared.step(state);
                self.outbox(&mut state.engine)?.answer_command(reply);
            }
        }
        Ok(())
    }

    fn control(&mut self, engine: &mut Engine, mut command: Command) -> Result<Reply> {
        match (&mut command, &self.host) {
            (Command::HostDirectory, _) => return self.host_directory().map(Reply::HostDirectory),
            (Command::Mirror(_, root, _), Some(host)) => *root = host.path(),
            // The files would be written with the owner's rights, wherever the client asked.
            (Command::Mirror(..), None) if self.user != User::Owner => {
                let what = "only the lab's own user can start a program on one of its hosts";
                return Err(Error::system(what, Errno::PERM));
            }
            _ => {}
        }
        engine.control(command, Some(self.key)).map_err(Error::in_server)
    }

    /// The way from the socket to this client's directory, if the server has such directories.
    fn host_directory(&mut self) -> Result<Option<PathBuf>> {
        if let (Some(hosts), None, User::Owner | User::Member) =
            (&self.hosts, &self.host, self.user)
        {
            let fail = |error| Error::system("cannot make a directory beside the socket", error);
            self.host = Some(hosts.add().map_err(fail).map_err(Error::in_server)?);
        }
        Ok(self.host.as_ref().map(HostDirectory::relative_path))
    }

    fn send(&mut self, engine: &mut Engine, send: &Submission<'_>, confirm: bool) -> Result<()> {
        // A ledger takes a new slot only when all that it has are in use.
        let slot = send.tag.number as usize;
        if slot == self.sends.len() && slot < engine.limits().sends_in_flight {
            self.sends.push(None);
        }
        let Some(id) = self.sends.get_mut(slot) else {
            return Err(Error::Protocol(format!("no ledger would give a send slot {slot}")));
        };
        let sent = engine.send(self.key, send);
        *id = sent.as_ref().ok().copied();
        match sent {
            sent if confirm => self.outbox(engine)?.answer(&sent.map(|_| Answer::Done)),
            Err(error) => self.outbox(engine)?.refuse(send, error),
            Ok(_) => {}
        }
        Ok(())
    }

    fn call(&self, engine: &mut Engine, call: Call) -> Result<Answer> {
        match call {
            Call::Register(registration) => {
                engine.register(self.key, registration).map(Answer::Registered)
            }
            Call::Unregister(agent) => {
                if self.order == Order::ByAgent {
                    self.outbox(engine)?.announce_unregistered();
                }
                engine.unregister(self.key, agent).map(|()| Answer::Done)
            }
            Call::Status => engine.status(self.key).map(|status| Answer::Status(Box::new(status))),
            Call::Sync => Ok(Answer::Done),
            Call::Close => {
                engine.close(self.key);
                Ok(Answer::Done)
            }
        }
    }
}
