//! What a check reads on its way, kept for those who show it: the forwarding tables and the
//! counters. The data counters are read a second time, which gives each port's load.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Layout, Lid, Record};
use madlab_umad::{Class, Mad, Result};

use super::End;

use super::survey::{Question, Survey};
use super::tables::Tables;

/// The counters of traffic. The first two count data, sent and received.
const TRAFFIC: [&str; 5] =
    ["PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts", "PortXmitWait"];

/// The tables and counters of a subnet. Nodes are known by their index in it.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// How long to wait between the two readings of the data counters. With 0 there is only one.
    interval: Duration,
    /// The counters of each port that answered.
    pub ports: BTreeMap<End, PortReadings>,
    /// Each switch's exit for each of `lids`.
    pub tables: BTreeMap<usize, Vec<u8>>,
    /// The base LIDs of the end ports, in rising order.
    pub lids: Vec<Lid>,
}

/// The counters of one port. Those that are 0 are left out.
#[derive(Clone, Debug, Default)]
pub struct PortReadings {
    /// The error counters.
    pub errors: BTreeMap<&'static str, u64>,
    /// The counters of data, packets and waiting.
    pub traffic: BTreeMap<&'static str, u64>,
    /// By how much PortXmitData and PortRcvData grew in a second.
    pub growth: Option<[f64; 2]>,
    /// When the data counters were last read in their 64 bits, and their values. Those of 32 bits
    /// fill up within seconds, and so say nothing of the load.
    data: Option<(Instant, [u64; 2])>,
}

impl Readings {
    /// Empty ones, for a check to fill.
    pub fn new(interval: Duration) -> Self {
        Self { interval, ..Self::default() }
    }

    /// Keeps the traffic counters that came with the check's own request for the errors.
    pub(super) fn keep_traffic(&mut self, end: End, layout: &Layout, record: &[u8]) {
        let port = self.ports.entry(end).or_default();

        port.traffic = traffic(layout, record).collect();
        if layout.name == opa::PortStatus::LAYOUT.name {
            port.data = Some((Instant::now(), port.data_counters()));
        }
    }

    /// Keeps the tables, and reads the data counters of the ports that have a link.
    pub(super) fn complete(&mut self, survey: &Survey<'_>, tables: &Tables) -> Result<()> {
        let bases =
            tables.destinations.iter().filter(|to| survey.subnet.port(to.end).lid() == to.lid);
        self.lids = bases.map(|to| to.lid).collect();
        for (rank, &node) in tables.graph.switches.iter().enumerate() {
            self.tables.insert(node, self.lids.iter().map(|&lid| tables.exit(rank, lid)).collect());
        }

        if !survey.is_opa() {
            self.read_data(survey, Reading::First)?;
        }
        if !self.interval.is_zero() {
            survey.tell(format_args!("waiting {:?} to read the load", self.interval));
            // An agent that serves nothing gets no request, so this waits on the port's own clock.
            survey.port.register(Class::performance())?.recv_timeout(self.interval)?;
            self.read_data(survey, Reading::Second)?;
        }
        Ok(())
    }

    /// A node that lacks PortCountersExtended refuses it, which is no fault.
    fn read_data(&mut self, survey: &Survey<'_>, reading: Reading) -> Result<()> {
        let ib_requests: Vec<_> = (0..=u8::MAX)
            .map(|port| *ib::PortCountersExtended::default().set_port_select(port))
            .collect();
        let opa_requests: Vec<_> =
            (0..=u8::MAX).map(|port| *opa::PortStatus::default().set_port(port)).collect();
        let request = |number: u8| match usize::from(number) {
            port if survey.is_opa() => {
                Mad::get_with(&opa_requests[port]).modifier(opa::modifier(1, 0))
            }
            port => Mad::get_with(&ib_requests[port]),
        };
        let layout = if survey.is_opa() {
            opa::PortStatus::LAYOUT
        } else {
            ib::PortCountersExtended::LAYOUT
        };
        let asked = self.ports.iter().filter(|&(&end, port)| {
            survey.subnet.port(end).peer.is_some()
                && (reading == Reading::First || port.data.is_some())
        });
        let asked: Vec<End> = asked.map(|(&end, _)| end).collect();
        let questions = asked.into_iter().map(|end @ (node, number)| {
            let lid = survey.subnet.nodes[node].end_port(number).lid();
            Question { node, to: lid.into(), mad: request(number), tag: end }
        });
        // A virtual clock has moved by the interval alone, however long the requests have taken.
        let fixed_span = survey.port.has_virtual_clock().then_some(self.interval);
        survey.ask(Class::performance(), layout.name, questions, |end, record| {
            let Some(port) = self.ports.get_mut(&end) else { return };
            // PortXmitWait is optional in PortCountersExtended, so the value of PortCounters stays.
            port.traffic.retain(|&name, _| name == "PortXmitWait");
            port.traffic.extend(traffic(layout, record));
            let (now, values) = (Instant::now(), port.data_counters());
            if let Some((then, before)) = port.data.replace((now, values)) {
                port.growth = growth(before, values, fixed_span.unwrap_or(now - then));
            }
        })?;
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    First,
    Second,
}

impl PortReadings {
    fn data_counters(&self) -> [u64; 2] {
        [TRAFFIC[0], TRAFFIC[1]].map(|name| self.traffic.get(name).copied().unwrap_or(0))
    }
}

/// The traffic counters that a record has, and that are not 0.
fn traffic(layout: &Layout, record: &[u8]) -> impl Iterator<Item = (&'static str, u64)> {
    let fields = layout.fields.iter().filter(|field| TRAFFIC.contains(&field.name));
    fields.filter_map(|field| Some((field.name, field.number(record).filter(|&value| value > 0)?)))
}

/// There is none if a counter was cleared in between.
fn growth(before: [u64; 2], after: [u64; 2], span: Duration) -> Option<[f64; 2]> {
    let of = |way: usize| Some(after[way].checked_sub(before[way])? as f64 / span.as_secs_f64());
    Some([of(0)?, of(1)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_for_one_second() {
        assert_eq!(growth([10, 0], [110, 4], Duration::from_secs(2)), Some([50.0, 2.0]));
    }

    #[test]
    fn a_counter_that_was_cleared_gives_no_growth() {
        assert_eq!(growth([10, 7], [110, 4], Duration::from_secs(1)), None);
    }
}
