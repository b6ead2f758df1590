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

    /// How many timers bad cables may keep running for ever: their own, that of the built-in
    /// manager's sends, and those of delayed packets, which may be its sends or their traps.
    pub(super) fn timers_of_bad_cables(&self) -> usize {
        if self.link_alarms.is_empty() {
            return 0;
        }
        let is_managers = |holder: &Holder| matches!(holder, Holder::Builtin { .. });
        let files = || self.files.open.iter().map(|(_, file)| file);
        let has_sends_of_program = |port| {
            files().any(|file| {
                file.port == port
                    && !is_managers(&file.holder)
                    && file.binding.account.in_flight() > 0
            })
        };
        let managers_alarm = files()
            .find(|file| is_managers(&file.holder) && !has_sends_of_program(file.port))
            .and_then(|file| self.end_ports[file.port.index()].as_ref()?.alarm);
        self.link_alarms.len() + usize::from(managers_alarm.is_some()) + self.delayed.count()
    }

    /// Whether a trap, a sweep or a flap is to be repeated, or the built-in manager has a send in
    /// flight.
    pub fn has_traps_or_sweeps_ahead(&self) -> bool {
        let manager_has_sends = self.files.open.iter().any(|(_, file)| {
            file.binding.account.in_flight() > 0 && matches!(file.holder, Holder::Builtin { .. })
        });
        manager_has_sends
            || self.builtin_will_repeat()
            || !self.link_alarms.is_empty()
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
