//! An open port.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use madlab_mad::wire::{Flavor, MadSize};

use super::{Agent, Class, Endpoint};
use crate::file::Watch;
use crate::{Backend, PortId, PortStatus, Result, VirtualClock};

/// An open port: the equal of one open `/dev/infiniband/umadN`.
///
/// Clones share it. It is closed when the last of them and of its agents is dropped.
#[derive(Clone)]
pub struct Port(pub(super) Arc<Open>);

pub(super) struct Open {
    pub backend: Arc<dyn Backend>,
    pub watch: OnceLock<Result<Arc<Watch>>>,
}

impl Deref for Open {
    type Target = dyn Backend;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // The watch's thread shares the backend, and would keep it open.
        if self.watch.get().is_some() {
            self.backend.close();
        }
    }
}

impl Port {
    /// The port that a backend reaches.
    #[doc(hidden)]
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self(Arc::new(Open { backend, watch: OnceLock::new() }))
    }

    /// Whether its subnet is InfiniBand or Omni-Path.
    #[expect(clippy::misnamed_getters, reason = "`max_mad` tells of the port's own flavor")]
    pub fn flavor(&self) -> Flavor {
        self.0.kind().subnet
    }

    /// The largest MAD that it sends and receives.
    pub fn max_mad(&self) -> MadSize {
        let flavor = self.0.kind().flavor;
        MadSize::of(flavor, flavor.base_version())
    }

    /// Its number on its node, which is 0 on a switch.
    pub fn number(&self) -> u8 {
        self.0.kind().number
    }

    /// Which port of its subnet it is, as a lab's reports and traces have it.
    pub fn id(&self) -> Result<PortId> {
        Ok(PortId { node: self.status()?.node_guid, number: self.number() })
    }

    /// Its state, LID and the like, as they are now.
    pub fn status(&self) -> Result<PortStatus> {
        self.0.status()
    }

    /// Where it reaches the subnet manager and administrator, or `None` if no manager has set that.
    /// On a real port this costs much less than [`Port::status`], which reads every P_Key.
    pub fn sm_address(&self) -> Result<Option<crate::Address>> {
        let (lid, sl) = self.0.sm_lid_and_sl()?;
        Ok(lid.is_unicast().then(|| crate::Address::from(lid).with_sl(sl)))
    }

    /// Registers an agent. Only one agent of a port can serve a method of a class.
    pub fn register(&self, class: Class) -> Result<Agent> {
        let id = self.0.register(class.registration(self.flavor()))?;
        let mut agent = Agent::new(self.clone(), Endpoint::new(id, class, self.0.kind()));
        if let Some(directed) = class.for_directed_requests() {
            agent.also_serve(directed)?;
        }
        Ok(agent)
    }

    /// Whether its lab's time stands still until somebody waits.
    #[doc(hidden)]
    pub fn has_virtual_clock(&self) -> bool {
        self.virtual_clock().is_some()
    }

    #[inline]
    pub(crate) fn virtual_clock(&self) -> Option<&dyn VirtualClock> {
        self.0.virtual_clock()
    }

    /// Closes it now, for every clone and agent. Calls that are waiting fail with
    /// [`crate::Error::Closed`].
    pub fn close(&self) {
        self.0.close();
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Port")
            .field("flavor", &self.flavor())
            .field("number", &self.number())
            .finish()
    }
}
