//! An open file that serves requests in the place of the firmware of many nodes.
//!
//! It has an agent in the core of each of their end ports, so its MADs take the path of any agent's,
//! RMPP included. The file sees them all as one agent, and tells them apart by their TIDs.

use madlab_fabric::PortId;
use madlab_mad::stack::{AgentHandle, Claim, RegisterError, Registration};
use madlab_mad::wire::Header;
use madlab_umad::file::{AgentId, SendId, Submission};
use madlab_umad::{Error, Result, ServedPort};
use rustc_hash::FxHashMap;

use super::Engine;
use super::control::input;

/// The agents of a hand-over, by the upper half of their TIDs.
pub(super) type HandOverAgents = FxHashMap<u32, (PortId, AgentHandle)>;

impl Engine {
    /// Makes a new file the hand-over of the end ports that `pattern` fits: of all, or of none.
    pub(super) fn hand_over(
        &mut self,
        key: usize,
        pattern: &str,
        registration: Registration,
        claim: Claim,
    ) -> Result<Vec<ServedPort>> {
        let file = &self.files[key];
        if file.closed || file.hand_over.is_some() || file.binding.account.agents().count() > 0 {
            return Err(input("a hand-over needs an open file of its own"));
        }
        registration.check()?;
        let ports = self.subnet.fabric.find_end_ports(pattern)?;
        let (mut agents, mut served) = (HandOverAgents::default(), Vec::new());
        for port in ports {
            let registered = self.run_core(port, |core, cx, _| {
                core.register_with_claim(
                    cx,
                    registration,
                    claim,
                    key as u32,
                    AgentId::HAND_OVER.slot,
                )
            });
            match registered {
                Ok(agent) => {
                    agents.insert(agent.high_tid, (port, agent));
                    served.push(self.served_port(port, agent));
                }
                Err(error) => {
                    self.unregister_hand_over(agents);
                    return Err(self.refusal(port, error));
                }
            }
        }
        let file = &mut self.files[key];
        file.hand_over = Some(agents);
        file.binding.account.add_hand_over(registration);
        if let Ok(inbox) = file.inbox() {
            inbox.add_agent(AgentId::HAND_OVER);
        }
        Ok(served)
    }

    fn served_port(&self, port: PortId, agent: AgentHandle) -> ServedPort {
        let node = self.subnet.fabric.node_of(port);
        ServedPort {
            high_tid: agent.high_tid,
            node: node.description.text().into(),
            node_guid: node.guid,
            number: self.subnet.fabric[port].number,
        }
    }

    fn refusal(&self, port: PortId, error: RegisterError) -> Error {
        match error {
            RegisterError::MethodTaken(_, method) => {
                input(format!("{} already hands this {method} over", self.label(port)))
            }
            error => error.into(),
        }
    }

    pub(super) fn unregister_hand_over(&mut self, agents: HandOverAgents) {
        for (port, agent) in agents.into_values() {
            self.run_core(port, |core, cx, env| core.unregister(cx, env, agent));
        }
    }

    /// [`Engine::send`] for a hand-over. The reply leaves by the port that its request came to.
    #[cold]
    pub(super) fn send_reply(&mut self, key: usize, reply: &Submission<'_>) -> Result<SendId> {
        let file = &self.files[key];
        let agent = file.hand_over.as_ref().and_then(|agents| agents.get(&reply.agent.high_tid));
        let &(port, agent) = agent.ok_or(Error::NoAgent)?;
        if !Header::of(reply.outgoing.head).is_response() {
            return Err(input("a hand-over sends only responses"));
        }
        let (_, checked) = file.binding.account.check_on(self.kind(port), reply)?;
        self.run_core(port, |core, cx, env| {
            if core.is_duplicate(agent.file, &checked) {
                return Err(Error::DuplicateTid);
            }
            env.send(core, cx, agent, &checked, reply)
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use madlab_fabric::{Fabric, Topology};
    use madlab_mad::Limits;
    use madlab_mad::stack::{Outgoing, Peer};
    use madlab_mad::wire::{Flavor, Method, MgmtClass, Record};
    use madlab_umad::file::{Inbox, Order, Report};
    use madlab_umad::{Class, HandOver};

    use super::*;
    use crate::engine::{Holder, SubnetState};

    const CLASS: MgmtClass = MgmtClass(9);

    fn open_file() -> (Engine, usize) {
        let subnet = SubnetState::new(Fabric::new(Topology::generate("star:2").unwrap()));
        let mut engine = Engine::new(subnet, Limits::default(), None);
        let inbox = Inbox::new(Order::ByAgent, engine.limits());
        let holder = Holder::Threads { inbox, waiters: Default::default() };
        let key = engine.open(engine.end_port(None).unwrap(), holder);
        (engine, key)
    }

    fn registration() -> Registration {
        HandOver::registration(Class::new(CLASS), Flavor::Ib)
    }

    fn send(flavor: Flavor, method: Method, len: usize, other_agent: u32) -> Result<SendId> {
        let (mut engine, key) = open_file();
        let served = engine.hand_over(key, "node0002", registration(), Claim::Class).unwrap();
        let mut head = vec![0; len];
        Header::new(flavor, CLASS, method).write_to(&mut head);
        let outgoing = Outgoing {
            to: Peer::default(),
            timeout: Duration::ZERO,
            retries: 0,
            head: &head,
            data: &[],
        };
        let agent = AgentId { slot: 0, high_tid: served[0].high_tid + other_agent };
        engine.send(key, &Submission { agent, outgoing, tag: Report::Silent.into(), written: None })
    }

    #[test]
    fn a_hand_over_sends_only_responses() {
        let sent =
            [Method::GET_RESP, Method::GET].map(|method| send(Flavor::Ib, method, 256, 0).is_ok());
        assert_eq!(sent, [true, false]);
    }

    #[test]
    fn a_reply_leaves_only_a_port_that_was_handed_over() {
        assert_eq!(send(Flavor::Ib, Method::GET_RESP, 256, 1), Err(Error::NoAgent));
    }

    #[test]
    fn a_reply_must_fit_the_port_that_it_leaves() {
        assert!(matches!(send(Flavor::Opa, Method::GET_RESP, 264, 0), Err(Error::Send(_))));
    }

    #[test]
    fn a_file_that_has_an_agent_cannot_become_a_hand_over() {
        let (mut engine, key) = open_file();
        engine.register(key, registration()).unwrap();
        assert!(engine.hand_over(key, "node0002", registration(), Claim::Class).is_err());
    }
}
