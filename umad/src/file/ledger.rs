//! The sends in flight of an open file whose core is in a server, or in the kernel.

use std::borrow::Cow;

use madlab_mad::stack::{PortKind, Transaction};
use madlab_mad::wire::Header;
use madlab_mad::{Limits, SendTable};

use super::{
    Account, AgentId, DEVICE_HEADER, Ending, Report, SendId, Submission, Tag, Unanswered, Update,
};
use crate::{Error, Result};

/// An open file's agents and sends in flight. It makes the same checks as a [`super::Binding`].
#[derive(Debug)]
pub struct Ledger {
    /// What the file has registered and has in flight.
    pub account: Account,
    sends: SendTable<Transaction, Send>,
}

#[derive(Debug)]
struct Send {
    agent: AgentId,
    tag: Tag,
    len: usize,
    /// A device file gives these two back if the send times out.
    header: Header,
    written: [u8; DEVICE_HEADER],
}

impl Ledger {
    /// The ledger of a file that has just been opened.
    pub fn new(port: PortKind, limits: Limits) -> Self {
        Self { account: Account::new(port, limits), sends: SendTable::default() }
    }

    /// Checks a send, and enters it.
    #[inline]
    pub fn admit(&mut self, submission: &Submission<'_>) -> Result<SendId> {
        let (agent, checked) = self.account.check(submission)?;
        if !checked.may_share_tid && self.sends.find(&checked.transaction, |_| true).is_some() {
            return Err(Error::DuplicateTid);
        }
        let (tag, len) = (submission.tag, submission.outgoing.total_len());
        self.account.add_send(len);
        let header = checked.header(submission.outgoing.head);
        let written = submission.written.unwrap_or(&[0; _]);
        let send = || Send { agent, tag, len, header, written: *written };
        Ok(self.sends.insert_with(checked.transaction, send))
    }

    /// The send that is in flight in this slot, if any.
    pub fn send_in(&self, slot: u32) -> Option<SendId> {
        self.sends.id_at(slot)
    }

    /// Whether a send has not ended.
    pub fn is_in_flight(&self, id: SendId) -> bool {
        self.sends.slot_of(id).is_some()
    }

    /// Has a send's end go unreported. False if it has ended already.
    pub fn silence(&mut self, id: SendId) -> bool {
        let Some(slot) = self.sends.slot_of(id) else { return false };
        self.sends[slot].tag.report = Report::Silent;
        true
    }

    /// Removes a send, and gives what is to be reported of it, unless it has ended already.
    #[inline]
    pub fn end<'a>(&mut self, id: SendId, ending: Ending<Cow<'a, [u8]>>) -> Option<Update<'a>> {
        let Send { agent, tag, len, header, written } = self.sends.remove(self.sends.slot_of(id)?);
        self.account.remove_send(len);
        Some(match (tag.report, ending) {
            (Report::Device, Err(Error::TimedOut { .. })) => {
                Update::Unanswered(Box::new(Unanswered { written, header }))
            }
            (_, ending) => Update::Ended { id, agent, tag, ending },
        })
    }

    /// Removes a send that could not be handed to the core.
    pub fn withdraw(&mut self, id: SendId) {
        self.end(id, Ok(None));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use madlab_mad::wire::rmpp::RmppHeader;
    use madlab_mad::wire::{Lid, Method, Record};

    use super::*;
    use crate::file::testing::{AGENT, get, ledger, submission};

    #[test]
    fn a_tid_is_refused_while_its_send_is_in_flight() {
        let (mut ledger, mad) = (ledger(), get(1));
        let first = ledger.admit(&submission(&mad)).unwrap();
        assert_eq!(ledger.admit(&submission(&mad)), Err(Error::DuplicateTid));
        ledger.withdraw(first);
        assert!(ledger.admit(&submission(&mad)).is_ok());
    }

    #[test]
    fn responses_may_share_a_tid_if_they_go_to_different_ports() {
        let (mut ledger, mut mad) = (ledger(), get(1));
        Header::from_bytes(&mad).set_method(Method::GET_RESP).write_to(&mut mad);
        let admitted = [1, 2, 2].map(|lid| {
            let mut response = submission(&mad);
            response.outgoing.to.lid = Lid(lid);
            ledger.admit(&response).is_ok()
        });
        assert_eq!(admitted, [true, true, false]);
    }

    #[test]
    fn segments_that_an_agent_sends_itself_may_share_a_tid() {
        let (mut ledger, mut mad) = (ledger(), get(1));
        RmppHeader::data().put(&mut mad);
        assert!((0..2).all(|_| ledger.admit(&submission(&mad)).is_ok()));
    }

    #[test]
    fn a_send_ends_once() {
        let mut ledger = ledger();
        let id = ledger.admit(&submission(&get(1))).unwrap();
        let reported = [(); 2].map(|()| ledger.end(id, Ok(None)).is_some());
        assert_eq!((reported, ledger.account.in_flight()), ([true, false], 0));
    }

    #[test]
    fn a_silenced_send_is_reported_nowhere() {
        let mut ledger = ledger();
        let id = ledger.admit(&submission(&get(1))).unwrap();
        assert!(ledger.silence(id));
        let ended = ledger.end(id, Ok(None));
        assert!(matches!(ended, Some(Update::Ended { tag, .. }) if tag.report == Report::Silent));
        assert!(!ledger.silence(id));
    }

    #[test]
    fn a_device_file_gets_back_what_it_wrote_with_the_tid_of_the_wire() {
        let (mut ledger, mad) = (ledger(), get(5));
        let written = Some(&[7; DEVICE_HEADER]);
        let send = Submission { tag: Report::Device.into(), written, ..submission(&mad) };
        let id = ledger.admit(&send).unwrap();
        let timed_out = Error::TimedOut { timeout: Duration::ZERO, retries: 0, refused: None };
        let Some(Update::Unanswered(report)) = ledger.end(id, Err(timed_out)) else { panic!() };
        assert_eq!(report.written, [7; DEVICE_HEADER]);
        assert_eq!(report.header.tid().0, u64::from(AGENT.high_tid) << 32 | 5);
    }
}
