//! What is left to happen in a lab, for those who decide whether a virtual clock moves on.

use madlab_mad::Time;
use madlab_umad::file::AgentId;

use super::{Engine, Holder};

impl Engine {
    /// How many sends there have been.
    pub fn sends(&self) -> u64 {
        self.cx.traffic.sends
    }

    /// Whether anybody but the built-in manager has a send in flight.
    pub fn has_sends_of_programs(&self) -> bool {
        self.files.open.iter().any(|(_, file)| {
            file.binding.account.in_flight() > 0 && !matches!(file.holder, Holder::Builtin { .. })
        })
    }

    /// Whether a trap or a sweep is to be repeated, or the built-in manager has a send in flight.
    pub fn has_traps_or_sweeps_ahead(&self) -> bool {
        let manager_has_sends = self.files.open.iter().any(|(_, file)| {
            file.binding.account.in_flight() > 0 && matches!(file.holder, Holder::Builtin { .. })
        });
        manager_has_sends
            || self.builtin_will_repeat()
            || self.subnet.firmware.next_trap().is_some()
    }

    /// When the oldest of the packets that faults delay was sent.
    pub fn first_delayed_departure(&self) -> Option<Time> {
        self.delayed.first_departure()
    }

    /// The agents of this process's programs that have requests which they have not read.
    pub fn agents_with_unread_requests(&self) -> impl Iterator<Item = AgentId> + Clone {
        let inboxes = self.files.open.iter().filter_map(|(_, file)| match &file.holder {
            Holder::Threads { inbox, .. } => Some(inbox),
            Holder::Builtin { .. } | Holder::Client { .. } => None,
        });
        inboxes.flat_map(|inbox| inbox.agents_with_requests())
    }
}
