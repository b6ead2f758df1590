//! The commands by which a lab is controlled, from this process or another.

use std::path::PathBuf;
use std::time::Duration;

use madlab_fabric::{ActiveFault, Counter, Fault, FaultId, PortId};
use madlab_mad::Time;
use madlab_mad::attr::Rate;
use madlab_mad::wire::{Flavor, Guid, Lid};
use madlab_umad::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Engine, TraceFeed};
use crate::report::{NodeSummary, PortTraffic, Route, Sighting, Stats};

/// Between processes a command is known by its name, which therefore never changes.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Now,
    Lid(String),
    Nodes(Option<String>),
    Route(String, String),
    Stats,
    PortTraffic,
    SweepActivity,
    SetPulled(String, bool),
    AddCable(String, String),
    LimitRate(String, Option<Rate>),
    Restart(String),
    SetLid(String, Lid, u8),
    SetGuid(String, Guid),
    SetCounter(String, Counter, u64),
    GrowCounter(String, Counter, f64),
    AddFault(Fault),
    Faults,
    ClearFaults(Option<FaultId>),
    StartTrace,
    TakeTrace(usize),
    StopTrace(usize),
    Mirror(Option<String>, PathBuf),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Now(Duration),
    Lid(Lid),
    Nodes(Vec<NodeSummary>),
    Route(Route),
    Stats(Box<Stats>),
    PortTraffic(Vec<PortTraffic>),
    SweepActivity(Option<String>),
    Fault(FaultId),
    Faults(Vec<ActiveFault>),
    Trace(usize),
    Sightings((Vec<Sighting>, u64)),
}

pub(crate) fn input(error: impl ToString) -> Error {
    Error::Input(error.to_string())
}

impl Engine {
    /// Carries out a command. What it starts ends with the file `owner`, if that is given.
    pub fn control(&mut self, command: Command, owner: Option<usize>) -> Result<Reply> {
        let no_trace = || input("there is no such trace");
        let reply = match command {
            Command::Now => Reply::Now(self.subnet.now - Time::ZERO),
            Command::Lid(name) => Reply::Lid(self.lid(&name)?),
            Command::Nodes(name) => Reply::Nodes(self.summaries(name.as_deref())?),
            Command::Route(from, to) => Reply::Route(self.route(&from, &to)?),
            Command::Stats => Reply::Stats(Box::new(self.stats())),
            Command::PortTraffic => Reply::PortTraffic(self.port_traffic()),
            Command::SweepActivity => Reply::SweepActivity(self.sweep_activity()),
            Command::AddFault(fault) => {
                Reply::Fault(self.subnet.fabric.add_fault(fault).map_err(input)?)
            }
            Command::Faults => Reply::Faults(self.subnet.fabric.faults().cloned().collect()),
            Command::StartTrace => {
                let feed = self.start_trace();
                Reply::Trace(self.files[owner.ok_or_else(no_trace)?].traces.insert(feed))
            }
            Command::TakeTrace(key) => {
                let feed = owner.and_then(|owner| self.files[owner].traces.get(key));
                Reply::Sightings(feed.ok_or_else(no_trace)?.take())
            }
            Command::StopTrace(key) => {
                let feed = owner.and_then(|owner| self.files[owner].traces.try_remove(key));
                feed.map(|_| Reply::Done).ok_or_else(no_trace)?
            }
            // A fuzzer would have it write wherever it liked.
            #[cfg(fuzzing)]
            Command::Mirror(..) => Reply::Done,
            #[cfg(not(fuzzing))]
            Command::Mirror(name, root) => {
                let node = self.subnet.fabric[self.end_port(name.as_deref())?].node;
                self.observers.add_sysfs(&self.subnet, node, &root, owner).map_err(|error| {
                    Error::system(format!("cannot write {}", root.display()), error)
                })?;
                Reply::Done
            }
            change => self.change(change).map(|()| Reply::Done)?,
        };
        self.absorb_changes();
        Ok(reply)
    }

    /// Starts to note every packet.
    pub fn start_trace(&mut self) -> TraceFeed {
        self.observers.add_trace()
    }

    fn change(&mut self, command: Command) -> Result<()> {
        match command {
            Command::SetPulled(name, pulled) => {
                self.on_cables(&name, |engine, port| engine.subnet.fabric.set_pulled(port, pulled))?
            }
            Command::LimitRate(name, limit) => {
                let is_opa = self.subnet.fabric.flavor() == Flavor::Opa;
                if limit.is_some_and(|limit| is_opa && limit.speed < madlab_mad::attr::Speed::Edr) {
                    return Err(input(
                        "an Omni-Path link can lose lanes but not speed, as in 2xEDR",
                    ));
                }
                self.on_cables(&name, |engine, port| engine.subnet.fabric.limit_rate(port, limit))?;
            }
            Command::AddCable(one, other) => {
                let ends = [self.external_port(&one)?, self.external_port(&other)?];
                self.subnet.fabric.add_cable(ends).map_err(input)?;
            }
            Command::Restart(name) => {
                let (node, _) = self.subnet.fabric.find(&name).map_err(input)?;
                self.subnet.firmware.reset(&self.subnet.fabric, node);
                self.subnet.fabric.restart(node);
            }
            Command::SetLid(name, lid, lmc) => {
                if lid > Lid::MAX_UNICAST || lmc > 7 {
                    return Err(input(format!(
                        "a LID runs to {}, and an LMC to 7",
                        Lid::MAX_UNICAST
                    )));
                }
                let port = self.end_port(Some(&name))?;
                (self.subnet.fabric[port].lid, self.subnet.fabric[port].lmc) = (lid, lmc);
                self.observers.port_changed(&self.subnet, port);
                self.tell_builtin_of_port(port);
            }
            Command::SetGuid(name, guid) => {
                let (node, port) = self.subnet.fabric.find(&name).map_err(input)?;
                self.subnet.fabric.set_guid(node, port, guid);
                self.subnet.fabric[node]
                    .end_ports()
                    .for_each(|port| self.observers.port_changed(&self.subnet, port));
            }
            Command::SetCounter(name, counter, value) => {
                let port = self.counting_port(&name)?;
                self.subnet.fabric.grow(self.subnet.fabric[port].node, self.subnet.now);
                self.subnet.fabric[port].counters.set(counter, value);
            }
            Command::GrowCounter(name, counter, per_second) => {
                if !(per_second >= 0.0 && per_second.is_finite()) {
                    return Err(input(format!("a counter cannot grow by {per_second} a second")));
                }
                let port = self.counting_port(&name)?;
                self.subnet.fabric.set_growth(port, counter, per_second, self.subnet.now);
            }
            Command::ClearFaults(only) => {
                self.subnet.fabric.clear_faults(only).map_err(input)?;
                self.resume_ports();
                // What a fault kept from the manager sends no trap when the fault goes.
                if !self.sweep_problems().is_empty() {
                    self.request_sweep();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn external_port(&self, name: &str) -> Result<PortId> {
        self.subnet.fabric.find_external_port(name).map_err(input)
    }

    /// A switch's port 0 has counters too, if it is named.
    fn counting_port(&self, name: &str) -> Result<PortId> {
        self.subnet.fabric.find(name).map_err(input)?.1.map_or_else(|| self.external_port(name), Ok)
    }

    /// Does something to the cable of a port, or to all cables of a node.
    fn on_cables(
        &mut self,
        name: &str,
        mut act: impl FnMut(&mut Self, PortId) -> bool,
    ) -> Result<()> {
        let (node, port) = self.subnet.fabric.find(name).map_err(input)?;
        let ports = self.subnet.fabric[node]
            .external_ports()
            .filter(|&own| port.is_none_or(|port| port == own));
        match ports.filter(|&port| act(self, port)).count() {
            0 => Err(input(format!(
                "{} has no cable",
                port.map_or(self.subnet.fabric[node].description.to_string(), |port| self
                    .subnet
                    .fabric
                    .label(port))
            ))),
            _ => Ok(()),
        }
    }
}
