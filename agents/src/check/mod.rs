//! Finding out what is wrong with a subnet, by MADs alone. It sends no Set.
//!
//! A discovery comes first. `ports`, `addresses` and `plan` judge what that found. `tables` reads the
//! forwarding tables, and `routes` follows them, one destination at a time. `credit` and `balance`
//! judge the routes, and `counters` asks the ports that the routes reach.

mod addresses;
mod balance;
mod counters;
mod credit;
mod cycles;
mod finding;
mod lanes;
mod places;
mod plan;
mod ports;
mod readings;
mod routes;
mod survey;
mod tables;
mod wording;

use std::cell::RefCell;
use std::fmt;
use std::time::Duration;

use madlab_fabric::{NodeNameMap, Topology};
use madlab_mad::wire::{Description, Guid};
use madlab_umad::{Class, Port, Result};

pub use finding::{DropCause, Finding, LoopHop, Place};
pub use readings::{PortReadings, Readings};

use crate::discovery::{Discovery, Subnet};
use survey::Survey;
use tables::Tables;

/// A node's index in the subnet, and the number of one of its ports.
type End = (usize, u8);

/// How a subnet is to be checked.
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    timeout: Duration,
    retries: u32,
    window: usize,
    m_key: u64,
    error_threshold: u64,
    plan: Option<Topology>,
    names: NodeNameMap,
}

/// What a [`Check`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What is wrong, with the findings of one kind together. A sound subnet has none.
    pub findings: Vec<Finding>,
    /// The subnet that was checked.
    pub subnet: Subnet,
    /// How many switches and ports of hosts have no working route by LID from the checking port
    /// and back, so that their counters were not read.
    pub unreachable_end_ports: usize,
}

impl Default for Check {
    /// 16 MADs at a time, each waiting 1 s and retried 3 times. Every error that is counted is shown.
    fn default() -> Self {
        let timeout = Duration::from_secs(1);
        let names = NodeNameMap::default();
        Self { timeout, retries: 3, window: 16, m_key: 0, error_threshold: 1, plan: None, names }
    }
}

impl Check {
    /// Sets how long each attempt waits.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how many attempts follow the first.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Sets how many MADs are in flight. Real switches drop SMPs when there are too many.
    pub fn window(self, window: usize) -> Self {
        Self { window, ..self }
    }

    /// Sets the M_Key that the SMPs carry.
    pub fn m_key(self, m_key: u64) -> Self {
        Self { m_key, ..self }
    }

    /// Sets the least value of an error counter that is a finding. 0 counts as 1. A counter that
    /// has stopped at its highest value is always one.
    pub fn error_threshold(self, threshold: u64) -> Self {
        Self { error_threshold: threshold.max(1), ..self }
    }

    /// Also compares the cabling with a plan.
    pub fn against(self, plan: Topology) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Has findings call nodes by the names of a map, which a plan may then use too.
    pub fn node_names(self, names: NodeNameMap) -> Self {
        Self { names, ..self }
    }

    /// The map that [`Check::node_names`] has set.
    #[doc(hidden)]
    pub fn name_map(&self) -> &NodeNameMap {
        &self.names
    }

    /// Checks the subnet that `port` is on. Only the port's own node has to answer: any other that
    /// does not is a [`Finding::Incomplete`].
    pub fn run(&self, port: &Port) -> Result<Report> {
        self.run_with(port, |_| {})
    }

    /// The same, telling `progress` now and then what it is doing.
    pub fn run_with(
        &self,
        port: &Port,
        progress: impl FnMut(fmt::Arguments<'_>),
    ) -> Result<Report> {
        self.run_keeping(port, progress, None)
    }

    /// The same, keeping the tables and the counters in `readings`.
    #[doc(hidden)]
    pub fn run_keeping(
        &self,
        port: &Port,
        mut progress: impl FnMut(fmt::Arguments<'_>),
        mut readings: Option<&mut Readings>,
    ) -> Result<Report> {
        let discovery = Discovery::default().timeout(self.timeout).retries(self.retries);
        let subnet = discovery
            .window(self.window)
            .m_key(self.m_key)
            .run_with(port, |found| progress(format_args!("discovering: {found} nodes")))?;
        let progress = RefCell::new(progress);
        let tell = |activity: fmt::Arguments<'_>| progress.borrow_mut()(activity);
        let survey = Survey::new(self, port, &subnet, &tell);

        let mut findings = addresses::failed_requests(&survey)?;
        findings.extend(addresses::duplicate_port_guids(&survey));
        if !survey.is_own_link_down() {
            findings.extend(addresses::managers(&survey)?);
        }
        findings.extend(ports::inactive(&survey));
        findings.extend(ports::degraded(&survey)?);
        if let Some(plan) = &self.plan {
            findings.extend(plan::compare(&survey, plan));
        }
        let destinations = addresses::destinations(&survey, &mut findings);
        let mut unreachable_end_ports = subnet.end_ports().count();
        if let Some(tables) = Tables::read(&survey, destinations, &mut findings)? {
            let turns = routes::follow(&survey, &tables, &mut findings);
            credit::find_loop(&survey, &tables, &turns, &mut findings)?;
            findings.extend(balance::unbalanced(&survey, &tables));
            let reachable = counters::reachable(&survey, &tables);
            unreachable_end_ports -= reachable.len();
            findings.extend(counters::errors(&survey, reachable, readings.as_deref_mut())?);
            readings.map_or(Ok(()), |readings| readings.complete(&survey, &tables))?;
        }
        findings.sort_by_key(Finding::kind);
        Ok(Report { findings, subnet, unreachable_end_ports })
    }

    fn name_of(&self, guid: Guid, description: &Description) -> String {
        self.names.name(guid).map_or_else(|| description.text().to_string(), Into::into)
    }

    fn timed(&self, class: Class) -> Class {
        class.timeout(self.timeout).retries(self.retries)
    }
}
