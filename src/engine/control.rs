//! The commands by which a lab is controlled, from this process or another.

use std::path::PathBuf;
use std::time::Duration;

use madlab_fabric::{ActiveFault, Counter, Fault, FaultId, PortId};
use madlab_mad::Time;
use madlab_mad::attr::Rate;
use madlab_mad::wire::{Flavor, Guid, Lid};
use madlab_umad::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::observe::Subscription;
use crate::report::{NodeSummary, PortTraffic, Route, Sighting, Stats};
use crate::sysfs::Mirror;

/// New commands and replies go at the end, so that an older client still means the same.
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
        let own_trace = |engine: &Self, key: usize| {
            let owned = engine.traces.get(key).is_some_and(|trace| trace.owner == owner);
            owned.then_some(key).ok_or_else(|| input("there is no such trace"))
        };
        let reply = match command {
            Command::Now => Reply::Now(self.cx.now - Time::ZERO),
            Command::Lid(name) => Reply::Lid(self.lid(&name)?),
            Command::Nodes(name) => Reply::Nodes(self.summaries(name.as_deref())?),
            Command::Route(from, to) => Reply::Route(self.route(&from, &to)?),
            Command::Stats => Reply::Stats(Box::new(self.stats())),
            Command::PortTraffic => Reply::PortTraffic(self.port_traffic()),
            Command::SweepActivity => Reply::SweepActivity(self.sweep_activity()),
            Command::AddFault(fault) => Reply::Fault(self.fabric.add_fault(fault).map_err(input)?),
            Command::Faults => Reply::Faults(self.fabric.faults().cloned().collect()),
            Command::StartTrace => {
                Reply::Trace(self.traces.insert(Subscription { owner, ..Subscription::default() }))
            }
            Command::TakeTrace(key) => {
                let key = own_trace(self, key)?;
                Reply::Sightings((
                    std::mem::take(&mut self.traces[key].sightings),
                    self.traces[key].missed,
                ))
            }
            Command::StopTrace(key) => {
                self.traces.remove(own_trace(self, key)?);
                Reply::Done
            }
            // A fuzzer would have it write wherever it liked.
            #[cfg(fuzzing)]
            Command::Mirror(..) => Reply::Done,
            #[cfg(not(fuzzing))]
            Command::Mirror(name, root) => {
                let node = self.fabric[self.end_port(name.as_deref())?].node;
                let mirror = Mirror::create(&root, &self.fabric, &self.firmware, node, owner);
                self.mirrors.push(mirror.map_err(|error| {
                    Error::system(format!("cannot write {}", root.display()), error)
                })?);
                Reply::Done
            }
            change => self.change(change).map(|()| Reply::Done)?,
        };
        self.absorb_changes();
        Ok(reply)
    }

    fn change(&mut self, command: Command) -> Result<()> {
        match command {
            Command::SetPulled(name, pulled) => {
                self.on_cables(&name, |engine, port| engine.fabric.set_pulled(port, pulled))?
            }
            Command::LimitRate(name, limit) => {
                let is_opa = self.fabric.flavor() == Flavor::Opa;
                if limit.is_some_and(|limit| is_opa && limit.speed < madlab_mad::attr::Speed::Edr) {
                    return Err(input(
                        "an Omni-Path link can lose lanes but not speed, as in 2xEDR",
                    ));
                }
                self.on_cables(&name, |engine, port| engine.fabric.limit_rate(port, limit))?;
            }
            Command::AddCable(one, other) => {
                let ends = [self.external_port(&one)?, self.external_port(&other)?];
                self.fabric.add_cable(ends).map_err(input)?;
            }
            Command::Restart(name) => {
                let (node, _) = self.fabric.find(&name).map_err(input)?;
                self.firmware.reset(&self.fabric, node);
                self.fabric.restart(node);
            }
            Command::SetLid(name, lid, lmc) => {
                if lid > Lid::MAX_UNICAST || lmc > 7 {
                    return Err(input(format!(
                        "a LID runs to {}, and an LMC to 7",
                        Lid::MAX_UNICAST
                    )));
                }
                let port = self.end_port(Some(&name))?;
                (self.fabric[port].lid, self.fabric[port].lmc) = (lid, lmc);
                self.refresh_mirrors(port);
                self.tell_builtin_of_port(port);
            }
            Command::SetGuid(name, guid) => {
                let (node, port) = self.fabric.find(&name).map_err(input)?;
                self.fabric.set_guid(node, port, guid);
                self.fabric[node].end_ports().for_each(|port| self.refresh_mirrors(port));
            }
            Command::SetCounter(name, counter, value) => {
                let port = self.counting_port(&name)?;
                self.fabric.grow(self.fabric[port].node, self.cx.now);
                self.fabric[port].counters.set(counter, value);
            }
            Command::GrowCounter(name, counter, per_second) => {
                if !(per_second >= 0.0 && per_second.is_finite()) {
                    return Err(input(format!("a counter cannot grow by {per_second} a second")));
                }
                let port = self.counting_port(&name)?;
                self.fabric.set_growth(port, counter, per_second, self.cx.now);
            }
            Command::ClearFaults(only) => {
                self.fabric.clear_faults(only).map_err(input)?;
                self.resume();
                // What a fault kept from the manager sends no trap when the fault goes.
                if !self.sweep_problems().is_empty() {
                    self.wake_builtin();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn external_port(&self, name: &str) -> Result<PortId> {
        self.fabric.find_external_port(name).map_err(input)
    }

    /// A switch's port 0 has counters too, if it is named.
    fn counting_port(&self, name: &str) -> Result<PortId> {
        self.fabric.find(name).map_err(input)?.1.map_or_else(|| self.external_port(name), Ok)
    }

    /// Does something to the cable of a port, or to all cables of a node.
    fn on_cables(
        &mut self,
        name: &str,
        mut act: impl FnMut(&mut Self, PortId) -> bool,
    ) -> Result<()> {
        let (node, port) = self.fabric.find(name).map_err(input)?;
        let ports =
            self.fabric[node].external_ports().filter(|&own| port.is_none_or(|port| port == own));
        match ports.filter(|&port| act(self, port)).count() {
            0 => Err(input(format!(
                "{} has no cable",
                port.map_or(self.fabric[node].description.to_string(), |port| self
                    .fabric
                    .label(port))
            ))),
            _ => Ok(()),
        }
    }
}
