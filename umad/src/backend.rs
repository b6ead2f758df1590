//! The way from an open file to a port's core.

use std::time::Duration;

use madlab_mad::attr::{PhysicalState, PortState, Rate};
use madlab_mad::stack::{PortKind, Registration};
use madlab_mad::wire::{Gid, Guid, Lid, PKey};
use serde::{Deserialize, Serialize};

use crate::file::{AgentId, Ending, Inbox, SendId, Submission};
use crate::{Address, Result, VirtualClock};

/// What a host knows of its own port without sending a MAD.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PortStatus {
    /// Its logical state.
    pub state: PortState,
    /// Its physical state.
    pub physical_state: PhysicalState,
    /// Its base LID, which is 0 until it is given one.
    pub lid: Lid,
    /// Its LID mask count.
    pub lmc: u8,
    /// The LID of the subnet manager, and so of the subnet administrator.
    pub sm_lid: Lid,
    /// The service level that reaches them.
    pub sm_sl: u8,
    /// Its first GID, which ends in its GUID.
    pub gid: Gid,
    /// Its link's rate.
    pub rate: Option<Rate>,
    /// PortInfo's CapabilityMask.
    pub capability_mask: u32,
    /// Its partition keys. Entries past the end are empty.
    pub pkeys: Vec<PKey>,
    /// Its node's GUID.
    #[serde(default)]
    pub node_guid: Guid,
}

impl PortStatus {
    /// The port's GUID.
    pub fn guid(&self) -> Guid {
        self.gid.guid()
    }

    /// Where others reach the port: at its LID or, if it has none, as on RoCE, at its GID.
    pub fn address(&self) -> Address {
        if self.lid == Lid(0) { self.gid.into() } else { self.lid.into() }
    }
}

/// One open file on one port. It is closed when it is dropped.
pub trait Backend: Send + Sync {
    /// What kind of port it is on.
    fn kind(&self) -> PortKind;

    /// The port's present state.
    fn status(&self) -> Result<PortStatus>;

    /// The `sm_lid` and `sm_sl` of its status, for a backend that has them at less cost.
    fn sm_lid_and_sl(&self) -> Result<(Lid, u8)> {
        self.status().map(|status| (status.sm_lid, status.sm_sl))
    }

    /// The `pkeys` of its status, for a backend that has them at less cost.
    fn pkeys(&self) -> Result<Vec<PKey>> {
        self.status().map(|status| status.pkeys)
    }

    /// Registers an agent.
    fn register(&self, registration: Registration) -> Result<AgentId>;

    /// Unregisters an agent, and ends its sends as cancelled.
    fn unregister(&self, agent: AgentId) -> Result<()>;

    /// Accepts a send, which will end exactly once.
    fn send(&self, submission: &Submission<'_>) -> Result<SendId>;

    /// Gives a send another timeout. Zero cancels it.
    fn set_timeout(&self, send: SendId, timeout: Duration);

    /// Says that nobody will ask how a send ended, and cancels it if `cancel`.
    fn forget(&self, send: SendId, cancel: bool);

    /// Waits until `found` says so, and then gives true, or until `timeout` is over. `found` runs
    /// under a lock: it only looks at the inbox, and takes from it.
    fn wait(
        &self,
        timeout: Option<Duration>,
        found: &mut dyn FnMut(&mut Inbox) -> bool,
    ) -> Result<bool>;

    /// Sends a request that is reported by its id, waits for its end, and shows that to `read`,
    /// which runs under a lock. If the wait fails, the request is cancelled.
    fn send_and_wait(
        &self,
        submission: &Submission<'_>,
        read: &mut dyn FnMut(&Ending),
    ) -> Result<()> {
        let id = self.send(submission)?;
        let waited = self.wait(None, &mut |inbox| inbox.read_ending(id, read));
        waited.map(drop).inspect_err(|_| self.forget(id, true))
    }

    /// Whether it takes a thread in [`Backend::wait`] for anything to reach the inbox.
    fn fills_only_while_waited_on(&self) -> bool {
        false
    }

    /// The clock, if the port is in a lab of this process whose clock is virtual.
    fn virtual_clock(&self) -> Option<&dyn VirtualClock> {
        None
    }

    /// Unregisters every agent, and fails every wait, now and later.
    fn close(&self);
}

impl dyn Backend + '_ {
    /// Waits until `take` gives something.
    #[inline]
    pub fn wait_for<T>(
        &self,
        timeout: Option<Duration>,
        mut take: impl FnMut(&mut Inbox) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut taken = None;
        self.wait(timeout, &mut |inbox| {
            taken = take(inbox);
            taken.is_some()
        })?;
        Ok(taken)
    }
}
