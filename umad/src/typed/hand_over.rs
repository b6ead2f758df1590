//! Serving a class or an attribute in the place of the firmware of many nodes.

use std::ops::Deref;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use madlab_mad::stack::Registration;
use madlab_mad::wire::{Flavor, Guid, Method};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Agent, Class, Endpoint, Port, Request};
use crate::file::{ANY_PORT, AgentId};
use crate::{Error, Result};

/// The requests that some nodes' firmware passes on to this program. Threads may share it.
///
/// A request that gets no reply times out at its sender, and holds nothing else up. When this is
/// dropped, or its process ends, the firmware answers for itself again, and a reply that is still
/// on its way by RMPP is given up.
#[derive(Debug)]
pub struct HandOver {
    agent: Agent,
    /// By the upper half of the TID of the agent that stands for this one on each port.
    ports: FxHashMap<u32, Arc<ServedPort>>,
}

/// An end port whose firmware hands requests over.
#[derive(Debug, Serialize, Deserialize)]
pub struct ServedPort {
    /// That of its agent.
    pub high_tid: u32,
    /// Its node's description.
    pub node: String,
    /// Its node's GUID.
    pub node_guid: Guid,
    /// Its number.
    pub number: u8,
}

/// A request that has been handed over. It is a [`Request`] that also says where it came to.
#[derive(Debug)]
pub struct NodeRequest {
    request: Request,
    port: Arc<ServedPort>,
}

impl HandOver {
    /// What each port's agent is registered as, in a subnet of this flavor.
    #[doc(hidden)]
    pub fn registration(class: Class, subnet: Flavor) -> Registration {
        let usual_methods = [Method::GET, Method::SET];
        if class.serves_requests() { class } else { class.serving(usual_methods) }
            .registration(subnet)
    }

    /// The hand-over that has been started on a file.
    #[doc(hidden)]
    pub fn new(file: Port, class: Class, ports: Vec<ServedPort>) -> Self {
        Self {
            agent: Agent::new(file, Endpoint::new(AgentId::HAND_OVER, class, ANY_PORT)),
            ports: ports.into_iter().map(|port| (port.high_tid, Arc::new(port))).collect(),
        }
    }

    /// Waits for a request to any of its nodes.
    pub fn recv(&self) -> Result<NodeRequest> {
        self.locate(self.agent.recv()?)
    }

    /// The same, but gives `None` once `timeout` is over.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<NodeRequest>> {
        self.agent.recv_timeout(timeout)?.map(|request| self.locate(request)).transpose()
    }

    /// A request that has already come, if there is one.
    pub fn try_recv(&self) -> Result<Option<NodeRequest>> {
        self.recv_timeout(Duration::ZERO)
    }

    /// [`HandOver::recv`] for a task. Dropping the future loses no request.
    #[cfg(feature = "tokio")]
    pub async fn recv_async(&self) -> Result<NodeRequest> {
        self.locate(self.agent.recv_async().await?)
    }

    /// A descriptor for `poll` and the like, which is readable while a request has not been
    /// received, and for good once this is closed. Do not read it.
    pub fn descriptor(&self) -> Result<BorrowedFd<'_>> {
        self.agent.port().descriptor()
    }

    /// Ends it now. A thread that waits in [`HandOver::recv`] gets [`Error::Closed`].
    pub fn close(&self) {
        self.agent.port().close();
    }

    fn locate(&self, request: Request) -> Result<NodeRequest> {
        let port = self.ports.get(&request.receiver().high_tid).ok_or_else(|| {
            Error::Protocol("the lab has sent a request of a node that it did not hand over".into())
        })?;
        Ok(NodeRequest { request, port: Arc::clone(port) })
    }
}

impl Drop for HandOver {
    fn drop(&mut self) {
        // Requests that the program still holds would keep the file open.
        self.close();
    }
}

impl NodeRequest {
    /// The description that its node had when the hand-over began.
    pub fn node(&self) -> &str {
        &self.port.node
    }

    /// The GUID that its node had then, which tells nodes with one description apart.
    pub fn node_guid(&self) -> Guid {
        self.port.node_guid
    }

    /// The end port that it came to, which is 0 on a switch.
    pub fn port_number(&self) -> u8 {
        self.port.number
    }
}

impl Deref for NodeRequest {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}
