//! What a core calls: the firmware below it, the wire, and the open files above it.

use std::collections::VecDeque;

use madlab_agents::firmware::PortFirmware;
use madlab_fabric::PortId;
use madlab_mad::DropReason;
use madlab_mad::pool::Buffer;
use madlab_mad::stack::{
    AgentHandle, Arrival, CheckedSend, Completion, Context, Core, Driver, Incoming, Outcome, Sink,
    Verdict,
};
use madlab_mad::wire::{Gid, PKey, Packet};
use madlab_umad::Result;
use madlab_umad::file::{Binding, SendId, Submission, Tag};

use super::files::Files;

/// The surroundings of one end port's core, for the length of one call.
pub(super) struct Environment<'a> {
    pub firmware: PortFirmware<'a>,
    pub files: &'a mut Files,
    pub wire: &'a mut VecDeque<(PortId, Packet)>,
    /// The port's count of the bytes that would have crossed its PCIe link.
    pub pcie_bytes: &'a mut u64,
}

impl Environment<'_> {
    /// Gives the core a send that has been checked, and counts it for its file and its port.
    #[inline]
    pub fn send(
        &mut self,
        core: &mut Core<Tag>,
        cx: &mut Context,
        agent: AgentHandle,
        checked: &CheckedSend,
        Submission { outgoing, tag, .. }: &Submission<'_>,
    ) -> Result<SendId> {
        let (key, len) = (agent.file as usize, outgoing.total_len());
        // The send may complete before the core returns, so it is counted first.
        self.files[key].binding.account.add_send(len);
        match core.send(cx, self, agent, checked, outgoing, *tag) {
            Ok(id) => {
                self.count_sent(len);
                Ok(id)
            }
            Err(error) => {
                self.files[key].binding.account.remove_send(len);
                Err(error.into())
            }
        }
    }

    /// Counts a message that the host hands to its adapter.
    fn count_sent(&mut self, len: usize) {
        *self.pcie_bytes += self.firmware.fabric.hardware(self.firmware.port).pcie_bytes(len, true);
    }

    /// Counts a message that the adapter hands to its host.
    fn count_received(&mut self, incoming: &Incoming<'_>) {
        let hardware = self.firmware.fabric.hardware(self.firmware.port);
        *self.pcie_bytes += hardware.pcie_bytes(incoming.mad.len(), false);
    }
}

impl Sink<Tag> for Environment<'_> {
    fn transmit(&mut self, packet: Packet) {
        self.wire.push_back((self.firmware.port, packet));
    }

    fn deliver(&mut self, agent: AgentHandle, incoming: Incoming<'_>) -> Result<(), DropReason> {
        self.count_received(&incoming);
        self.files.put(agent.file as usize, &mut Binding::received(agent, incoming))
    }

    fn complete(&mut self, send: Completion<Tag>, outcome: Outcome<'_>) -> Result<(), DropReason> {
        if let Outcome::Response(response) = &outcome {
            self.count_received(response);
        }
        let key = send.agent.file as usize;
        let update = &mut self.files[key].binding.completed(send, outcome);
        self.files.put(key, update)
    }
}

impl Driver for Environment<'_> {
    fn process(&mut self, arrival: &Arrival, mad: &mut Buffer) -> Verdict {
        self.firmware.process(arrival, mad)
    }

    fn pkeys(&self) -> &[PKey] {
        self.firmware.pkeys()
    }

    fn lmc(&self) -> u8 {
        self.firmware.lmc()
    }

    fn gid(&self, index: u8) -> Option<Gid> {
        self.firmware.gid(index)
    }
}
