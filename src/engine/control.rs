//! The commands by which a lab is controlled, from this process or another.

use std::path::PathBuf;
use std::time::Duration;

use madlab_agents::firmware::{AnswerId, StoredAnswer};
use madlab_fabric::{ActiveFault, Counter, Fault, FaultId};
use madlab_mad::Time;
use madlab_mad::attr::Rate;
use madlab_mad::stack::{Claim, Registration};
use madlab_mad::wire::{Guid, Lid, PKey};
use madlab_umad::{Error, Result, ServedPort};
use serde::{Deserialize, Serialize};

use super::{CableSummary, Engine, TraceFeed};
use crate::report::{
    CounterReadings, HostSummary, NodeSummary, PortTraffic, Route, Sighting, Stats,
};
use crate::traffic::{AddedTraffic, Flow, Flows, TrafficId};

/// Between processes a command is known by its name, which therefore never changes.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Now,
    Lid(String),
    Node(String),
    Nodes(Option<String>),
    Hosts(Option<String>),
    Route(String, String, Option<PKey>),
    Counters(String),
    Stats,
    PortTraffic,
    SweepActivity,
    SetPulled(String, bool),
    AddCable(String, String),
    Cables(String),
    SetCable(String, Vec<String>),
    LimitRate(String, Option<Rate>),
    Restart(String),
    SetAddresses(String, Option<(Lid, u8)>, Option<Guid>),
    SetDescription(String, String),
    SetNodeNames(madlab_fabric::NodeNameMap),
    NodeNames,
    SetCounter(String, Counter, u64),
    GrowCounter(String, Counter, f64),
    AddFaults(Vec<Fault>),
    Faults,
    ClearFaults(Option<FaultId>),
    IsReleasingMads,
    AddAnswer(StoredAnswer),
    Answers,
    ClearAnswers(Option<AnswerId>),
    HandOver { nodes: String, registration: Registration, claim: Claim },
    AddTraffic(Flows),
    Traffic(usize),
    ClearTraffic(Option<TrafficId>),
    StartTrace,
    TakeTrace(usize),
    StopTrace(usize),
    Mirror(Option<String>, PathBuf, u8),
    HostDirectory,
    DamageLink(String, f64),
    FlapLink { ports: String, every: Duration, down_for: Duration },
    RestoreLink(String),
    SweepsWhileFlapping,
    Save,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Now(Duration),
    Lid(Lid),
    Nodes(Vec<NodeSummary>),
    NodeNames(madlab_fabric::NodeNameMap),
    Hosts(Vec<HostSummary>),
    Route(Route),
    Cables(Vec<CableSummary>),
    Stats(Box<Stats>),
    PortTraffic(Vec<PortTraffic>),
    SweepActivity(Option<String>),
    Counters(Vec<CounterReadings>),
    FaultIds(Vec<FaultId>),
    IsReleasingMads(bool),
    Faults(Vec<ActiveFault>),
    AnswerId(AnswerId),
    Answers(Vec<(AnswerId, StoredAnswer)>),
    ServedPorts(Vec<ServedPort>),
    HostDirectory(Option<PathBuf>),
    AddedTraffic(AddedTraffic),
    Flows(Vec<Flow>),
    Sweeps(Option<u32>),
    Saved(serde_bytes::ByteBuf),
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
        let done = |result: Result<()>| result.map(|()| Reply::Done);
        let reply = match command {
            Command::Now => Reply::Now(self.subnet.now - Time::ZERO),
            Command::Lid(name) => Reply::Lid(self.lid(&name)?),
            Command::Nodes(name) => Reply::Nodes(self.summaries(name.as_deref())?),
            Command::Hosts(name) => Reply::Hosts(self.hosts(name.as_deref())?),
            Command::Node(name) => Reply::Nodes(vec![self.one_summary(&name)?]),
            Command::Route(from, to, pkey) => Reply::Route(self.route(&from, &to, pkey)?),
            Command::Counters(name) => Reply::Counters(self.counters(&name)?),
            Command::Stats => Reply::Stats(Box::new(self.stats())),
            Command::PortTraffic => Reply::PortTraffic(self.port_traffic()),
            Command::SweepActivity => Reply::SweepActivity(self.sweep_activity()),
            Command::SetPulled(name, pulled) => done(self.set_pulled(&name, pulled))?,
            Command::AddCable(one, other) => done(self.add_cable(&one, &other))?,
            Command::Cables(name) => Reply::Cables(self.cables(&name)?),
            Command::SetCable(name, fields) => done(self.set_cable(&name, &fields))?,
            Command::LimitRate(name, limit) => done(self.limit_rate(&name, limit))?,
            Command::DamageLink(name, rate) => done(self.damage_link(&name, rate))?,
            Command::FlapLink { ports, every, down_for } => {
                done(self.flap_link(&ports, every, down_for))?
            }
            Command::RestoreLink(name) => done(self.restore_link(&name))?,
            Command::SweepsWhileFlapping => {
                Reply::Sweeps(self.sweeps().filter(|_| self.subnet.fabric.has_flaps()))
            }
            Command::Restart(name) => done(self.restart(&name))?,
            Command::SetAddresses(name, lid, guid) => done(self.set_addresses(&name, lid, guid))?,
            Command::SetDescription(name, text) => done(self.set_description(&name, &text))?,
            Command::NodeNames => Reply::NodeNames(self.subnet.fabric.node_names()),
            Command::SetNodeNames(map) => {
                self.subnet.fabric.set_node_names(&map);
                Reply::Done
            }
            Command::SetCounter(name, counter, to) => done(self.set_counter(&name, counter, to))?,
            Command::GrowCounter(name, counter, by) => done(self.grow_counter(&name, counter, by))?,
            Command::AddFaults(faults) => Reply::FaultIds(self.subnet.fabric.add_faults(faults)?),
            Command::ClearFaults(only) => done(self.clear_faults(only))?,
            Command::IsReleasingMads => Reply::IsReleasingMads(self.delayed.is_releasing()),
            Command::Faults => Reply::Faults(self.subnet.fabric.faults().cloned().collect()),
            Command::AddAnswer(answer) => {
                Reply::AnswerId(self.subnet.firmware.answers.add(&self.subnet.fabric, answer)?)
            }
            Command::Answers => {
                let answers = self.subnet.firmware.answers.iter();
                Reply::Answers(answers.map(|(id, answer)| (id, answer.clone())).collect())
            }
            Command::ClearAnswers(only) => done(Ok(self.subnet.firmware.answers.clear(only)?))?,
            Command::HandOver { nodes, registration, claim } => {
                let file = owner.ok_or(Error::Closed)?;
                Reply::ServedPorts(self.hand_over(file, &nodes, registration, claim)?)
            }
            Command::AddTraffic(flows) => Reply::AddedTraffic(self.add_traffic(&flows)?),
            Command::Traffic(skipped) => Reply::Flows(self.traffic(skipped)),
            Command::ClearTraffic(only) => done(self.clear_traffic(only))?,
            Command::Save => Reply::Saved(self.saved_bytes()?.into()),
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
            // Only a server has such directories, and it answers this itself.
            Command::HostDirectory => Reply::HostDirectory(None),
            // A fuzzer would have it write wherever it liked.
            #[cfg(fuzzing)]
            Command::Mirror(..) => Reply::Done,
            #[cfg(not(fuzzing))]
            Command::Mirror(name, root, lab) => {
                done(self.mirror(name.as_deref(), &root, lab, owner))?
            }
        };
        self.absorb_changes();
        Ok(reply)
    }

    /// Starts to note every packet.
    pub fn start_trace(&mut self) -> TraceFeed {
        self.observers.add_trace()
    }
}
