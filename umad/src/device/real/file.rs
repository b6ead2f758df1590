//! An open file's rules over a real device file, which then tells what a lab's would.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use madlab_mad::stack::{PKeyChoice, Peer, PortKind, Registration};
use madlab_mad::wire::rmpp::{self, RmppHeader};
use madlab_mad::wire::{Flavor, Header, MadSize, Method, PKey, Record, Status};
use madlab_mad::{Limits, Time};

use super::Device;
use super::sends::{Requests, Send, Transaction};
use super::split::DeviceFiles;
use crate::device::abi::UserHeader;
use crate::file::{
    AgentId, Ending, Inbox, Ledger, MAX_AGENTS, Message, Order, SendId, Submission, Update,
};
use crate::{Error, Result};

/// Reading the P_Key table takes a file for each entry, so a copy serves for this long.
const PKEYS_KEPT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct File {
    /// They are the same device, unless the port is split.
    devices_by_qp: [Device; 2],
    kernel: Arc<DeviceFiles>,
    flavor: Flavor,
    pub now: Time,
    pub ledger: Ledger,
    pub inbox: Inbox,
    pub requests: Requests,
    /// By slot: when the kernel will be done with the transfers that it reports nothing of.
    busy_until: [Time; MAX_AGENTS],
    pkeys: Option<(Time, Vec<PKey>)>,
    registrations: u32,
}

fn serves(registration: &Registration, method: Method) -> bool {
    registration.methods >> (method.0 & 0x7f) & 1 != 0
}

impl File {
    pub fn new(devices_by_qp: [Device; 2], kernel: Arc<DeviceFiles>, kind: PortKind) -> Self {
        Self {
            devices_by_qp,
            kernel,
            flavor: kind.flavor,
            now: Time::ZERO,
            ledger: Ledger::new(kind, Limits::default()),
            inbox: Inbox::new(Order::ByAgent, Limits::default()),
            requests: Requests::default(),
            busy_until: [Time::ZERO; MAX_AGENTS],
            pkeys: None,
            registrations: 0,
        }
    }

    pub fn register(&mut self, registration: Registration) -> Result<AgentId> {
        registration.check()?;
        self.ledger.account.free_slot()?;
        // The ACKs of a response to a Set have the method Get, and go to whoever has claimed that.
        let needs_get = registration.stack_rmpp() && serves(&registration, Method::SET);
        let methods = registration.methods | u128::from(needs_get) << Method::GET.0;
        let slot = self
            .kernel
            .register(&Registration { methods, ..registration })
            .or_else(|_| self.kernel.register(&registration))
            .map_err(|error| {
                let cause = match (registration.qp, registration.methods) {
                    _ if error.kind() == ErrorKind::PermissionDenied => "",
                    (0, 0) => " (Ethernet has no QP0, and XDR has it only on an SMI device)",
                    (_, 0) => "",
                    _ => " (another agent may serve its methods already)",
                };
                let device = &self.devices_by_qp[usize::from(registration.qp != 0)];
                Error::system(format!("{device} refused the agent{cause}"), error)
            })?;
        self.registrations = self.registrations % u32::MAX + 1;
        let agent = AgentId { slot, high_tid: self.registrations };
        self.ledger.account.add_agent(agent, registration);
        self.inbox.add_agent(agent);
        self.requests.add_agent(slot, &registration);
        Ok(agent)
    }

    /// Ends an agent for the program. Gives how long to wait before [`File::release`].
    pub fn retire(&mut self, agent: AgentId) -> Result<Duration> {
        let agent = self.ledger.account.remove_agent(agent)?;
        for id in self.requests.remove_agent(agent) {
            self.cancel(id);
        }
        self.inbox.remove_agent(agent);
        Ok(self.busy_until[usize::from(agent.slot)] - self.now)
    }

    /// Ends it for the kernel, which stops its transfers.
    pub fn release(&mut self, agent: AgentId) {
        // A device that has gone has no agents.
        _ = self.kernel.unregister(agent.slot);
        // What is queued for this slot must not reach its next holder.
        _ = self.read(Limits::default().unread);
    }

    pub fn send(&mut self, submission: &Submission<'_>) -> Result<SendId> {
        let outgoing = &submission.outgoing;
        let (agent, registration) = *self.ledger.account.agent(submission.agent)?;
        let pkey = match (registration.qp, self.flavor) {
            (0, Flavor::Ib) => PKeyChoice::Index(0),
            _ => self.pkey_index(outgoing.to.pkey)?,
        };
        let id = self.ledger.admit(submission)?;
        let size = MadSize::of(self.flavor, Header::from_bytes(outgoing.head).base_version());
        let send = Send::new(agent, &registration, size, outgoing);
        let header = UserHeader {
            agent: agent.slot.into(),
            timeout: outgoing.timeout,
            retries: outgoing.retries.min(i32::MAX as u32),
            peer: Peer { pkey, ..outgoing.to },
            ..UserHeader::default()
        };
        let bytes = [&header.to_bytes(true), outgoing.head, outgoing.data].concat();
        let written = if send.expects_response() {
            self.requests.add(self.now, id, send, bytes).map_or(Ok(()), |bytes| self.write(bytes))
        } else {
            self.write(bytes).inspect(|()| {
                let until = &mut self.busy_until[usize::from(agent.slot)];
                *until = (*until).max(self.now + send.transfer_time());
                self.report(id, Ok(None));
            })
        };
        if written.is_err() {
            self.requests.remove(id);
            self.ledger.withdraw(id);
        }
        written.map(|()| id)
    }

    fn write(&self, mut bytes: Vec<u8>) -> Result<()> {
        let refused =
            |error| Error::system(format!("{} refused the MAD", self.devices_by_qp[1]), error);
        self.kernel.write(&mut bytes).map_err(refused)
    }

    fn pkey_index(&mut self, choice: PKeyChoice) -> Result<PKeyChoice> {
        if let PKeyChoice::Index(_) = choice {
            return Ok(choice);
        }
        self.pkeys.take_if(|(_, table)| choice.index_in(table).is_err());
        Ok(PKeyChoice::Index(choice.index_in(self.pkey_table())?))
    }

    /// The port's P_Key table, as it was at most [`PKEYS_KEPT`] ago.
    pub fn pkey_table(&mut self) -> &[PKey] {
        let now = self.now;
        self.pkeys.take_if(|(read, _)| now - *read > PKEYS_KEPT);
        &self.pkeys.get_or_insert_with(|| (now, self.devices_by_qp[1].pkeys())).1
    }

    /// The kernel cannot be told, so it goes on with its retries; what comes of them is dropped.
    pub fn cancel(&mut self, id: SendId) {
        self.end(id, |_| Err(Error::Cancelled));
    }

    /// Ends the requests that the kernel has been silent on for too long.
    pub fn expire(&mut self) {
        while let Some(id) = self.requests.deadlines.pop_due(self.now) {
            self.end(id, |send| Err(send.timed_out()));
        }
    }

    fn end<'a>(&mut self, id: SendId, ending: impl FnOnce(&Send) -> Ending<Cow<'a, [u8]>>) {
        let Some(send) = self.requests.remove(id) else { return };
        self.report(id, ending(&send));
        while let Some((next, bytes)) = self.requests.release(self.now, send.agent.slot) {
            if let Err(error) = self.write(bytes) {
                self.requests.remove(next);
                self.report(next, Err(error));
            }
        }
    }

    fn report(&mut self, id: SendId, ending: Ending<Cow<'_, [u8]>>) {
        if let Some(update) = self.ledger.end(id, ending) {
            // A real port has no counters of ours for a MAD that is dropped.
            _ = self.inbox.put(&mut { update });
        }
    }

    /// Takes in up to `most` of the MADs and timeouts that the kernel has.
    pub fn read(&mut self, most: usize) -> std::io::Result<()> {
        for _ in 0..most {
            let Some((head, mad)) = self.kernel.read()? else { break };
            self.take_in(&head, &mad);
        }
        Ok(())
    }

    fn take_in(&mut self, head: &UserHeader, mad: &[u8]) {
        let holder = AgentId { slot: head.agent as u8, high_tid: 0 };
        let Ok(&(agent, registration)) = self.ledger.account.agent(holder) else { return };
        let (header, message) =
            (Header::from_bytes(mad), Message { agent, from: head.peer, bytes: mad.into() });
        let request = self.requests.find(Transaction::of(agent.slot, &header));
        match (head.status, header.is_response(), request) {
            (1.., _, Some(id)) => self.end(id, |send| Err(send.timed_out())),
            (1.., ..) => {}
            (0, true, Some(id)) => self.end(id, |_| Ok(Some(message))),
            (0, true, None) if !(registration.own_rmpp && rmpp::is_active(mad)) => {}
            (0, false, _) if !serves(&registration, header.method()) => self.refuse(head, mad),
            _ => _ = self.inbox.put(&mut Update::Received(message)),
        }
    }

    /// Answers a Get that was claimed only for the sake of ACKs, as the kernel would have.
    fn refuse(&self, head: &UserHeader, request: &[u8]) {
        let mut mad = request[..request.len().min(MadSize::Small.bytes())].to_vec();
        Header::from_bytes(request).answer(Status::UNSUPPORTED).write_to(&mut mad);
        RmppHeader::default().put(&mut mad);
        let head = UserHeader { agent: head.agent, peer: head.peer, ..UserHeader::default() };
        // The requester then times out.
        _ = self.kernel.write(&mut [&head.to_bytes(true)[..], &mad].concat());
    }
}
