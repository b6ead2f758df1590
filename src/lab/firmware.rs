//! Adding to the firmware of a lab's nodes.

use std::sync::Arc;

use madlab_agents::firmware::{AnswerId, StoredAnswer};
use madlab_mad::stack::Claim;
use madlab_mad::wire::{Attribute, Flavor};
use madlab_umad::file::Order;
use madlab_umad::remote::{Connection, Hello, decode, encode};
use madlab_umad::{Backend, Class, Error, HandOver, Port, Result};

use super::local::Local;
use super::{Lab, Place, ask, misunderstood};
use crate::engine::control::{Command, Reply};

impl Lab {
    /// Has nodes answer an attribute with fixed bytes, whatever their firmware would say.
    pub fn add_answer(&self, answer: StoredAnswer) -> Result<AnswerId> {
        ask!(self, Command::AddAnswer(answer), AnswerId)
    }

    /// Its stored answers, oldest first.
    pub fn answers(&self) -> Result<Vec<(AnswerId, StoredAnswer)>> {
        ask!(self, Command::Answers, Answers)
    }

    /// Removes a stored answer.
    pub fn remove_answer(&self, answer: AnswerId) -> Result<()> {
        self.command(Command::ClearAnswers(Some(answer))).map(drop)
    }

    /// Removes every stored answer.
    pub fn clear_answers(&self) -> Result<()> {
        self.command(Command::ClearAnswers(None)).map(drop)
    }

    /// Has the nodes that a pattern fits pass each Get and Set of the attribute `A` on to this
    /// program. Their firmware still checks the M_Key first.
    ///
    /// ```
    /// use madlab::attr::ib::LedInfo;
    /// use madlab::{Class, Lab, Mad};
    ///
    /// let lab = Lab::builder().start()?;
    /// let leaves = lab.hand_over::<LedInfo>("leaf*")?;
    ///
    /// let smp = lab.open("node0001")?.register(Class::subnet())?;
    /// let pending = smp.send(lab.lid("leaf003")?, Mad::get::<LedInfo>())?;
    ///
    /// let request = leaves.recv()?;
    /// request.answer(LedInfo::default().set_lit(request.node() == "leaf003"))?;
    /// assert!(pending.wait()?.attribute::<LedInfo>()?.lit());
    /// # Ok::<(), madlab::Error>(())
    /// ```
    pub fn hand_over<A: Attribute>(&self, nodes: &str) -> Result<HandOver> {
        if (A::SCHEMA.flavor, self.flavor()) == (Flavor::Opa, Flavor::Ib) {
            let name = A::LAYOUT.name;
            return Err(Error::Input(format!(
                "this {name} is Omni-Path's, and the lab is InfiniBand"
            )));
        }
        self.start_hand_over(nodes, Class::of::<A>(), A::SCHEMA.flavor, Claim::Attribute(A::ID))
    }

    /// The same for every attribute of a class, but for those that are handed over by themselves.
    /// The methods are those of [`Class::serving`], or else Get and Set.
    pub fn hand_over_class(&self, nodes: &str, class: Class) -> Result<HandOver> {
        self.start_hand_over(nodes, class, self.flavor(), Claim::Class)
    }

    fn start_hand_over(
        &self,
        nodes: &str,
        class: Class,
        flavor: Flavor,
        claim: Claim,
    ) -> Result<HandOver> {
        let registration = HandOver::registration(class, flavor);
        let command = Command::HandOver { nodes: nodes.into(), registration, claim };
        let (reply, file): (_, Arc<dyn Backend>) = match &self.0 {
            Place::Here(running) => {
                let file = Local::open(running, None)?;
                (file.control(command)?, Arc::new(file))
            }
            Place::Server(_, path) => {
                let file =
                    Connection::open(path, &Hello::Open { port: None, order: Order::ByAgent })?;
                file.expect_hand_over(registration);
                (decode(&file.control(&encode(&command)?)?)?, Arc::new(file))
            }
        };
        match reply {
            Reply::ServedPorts(ports) => Ok(HandOver::new(Port::new(file), class, ports)),
            _ => Err(misunderstood()),
        }
    }
}
