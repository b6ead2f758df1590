//! The error counters of the ports.

use std::collections::BTreeMap;

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Field, Record};
use madlab_umad::{Class, Mad, Result};

use super::survey::{Question, Survey};
use super::tables::Tables;
use super::{End, Finding, Readings};

/// The counters of both kinds of fabric that tell of a fault, and not of traffic or congestion.
const ERRORS: [&str; 17] = [
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkErrorRecovery",
    "LinkDownedCounter",
    "LinkDowned",
    "PortRcvErrors",
    "PortRcvRemotePhysicalErrors",
    "PortRcvSwitchRelayErrors",
    "PortXmitDiscards",
    "PortXmitConstraintErrors",
    "PortRcvConstraintErrors",
    "LocalLinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
    "ExcessiveBufferOverruns",
    "VL15Dropped",
    "FMConfigErrors",
    "UncorrectableErrors",
];

/// The end ports that a request reaches by LID, and whose response comes back. Asking any other
/// would take timeouts, and would itself be counted as an error where the packet is dropped.
pub(super) fn reachable(survey: &Survey<'_>, tables: &Tables) -> Vec<End> {
    let (subnet, mut hops) = (survey.subnet, Vec::new());
    let mut arrives = |from: End, to: End| {
        let Some(to) = tables.destination(subnet.port(to).lid()) else { return false };
        let is_direct = from == to.end || subnet.port(from).peer == Some(to.end);
        (from.1 == 0 || survey.is_active(from))
            && (is_direct
                || tables.switch_of(subnet, from).is_some_and(|at| tables.trace(at, to, &mut hops)))
    };
    let own = (0, subnet.origin);
    subnet.end_ports().filter(|&end| arrives(own, end) && arrives(end, own)).collect()
}

/// An error counter that is not 0.
struct Count {
    name: &'static str,
    value: u64,
    /// It has stopped at its highest value, so any number of errors may have followed.
    is_full: bool,
}

/// Replaces full counters by their 64-bit ones, where PortCountersExtended has those. Older ports
/// refuse it or leave them 0, which is no fault.
fn read_beyond_full(survey: &Survey<'_>, found: &mut BTreeMap<End, Vec<Count>>) -> Result<()> {
    let layout = ib::PortCountersExtended::LAYOUT;
    let full = found.iter().filter(|(_, counts)| counts.iter().any(|count| count.is_full));
    let requests: Vec<_> = full
        .map(|(&end, _)| (end, *ib::PortCountersExtended::default().set_port_select(end.1)))
        .collect();
    let questions = requests.iter().map(|(end @ (node, number), request)| Question {
        node: *node,
        to: survey.subnet.nodes[*node].end_port(*number).lid().into(),
        mad: Mad::get_with(request),
        tag: *end,
    });
    survey.ask(Class::performance(), layout.name, questions, |end, data| {
        let Some(record) = data.get(..layout.size) else { return };
        for count in found.get_mut(&end).into_iter().flatten().filter(|count| count.is_full) {
            let wide = layout.field(count.name).ok().and_then(|field| field.number(record));
            if let Some(value) = wide.filter(|&value| value >= count.value) {
                (count.value, count.is_full) = (value, false);
            }
        }
    })?;
    Ok(())
}

/// Reads the counters of the nodes that these end ports are on.
pub(super) fn errors(
    survey: &Survey<'_>,
    end_ports: Vec<End>,
    mut readings: Option<&mut Readings>,
) -> Result<Vec<Finding>> {
    let subnet = survey.subnet;
    let ib_requests: Vec<_> =
        (0..=u8::MAX).map(|port| *ib::PortCounters::default().set_port_select(port)).collect();
    let opa_requests: Vec<_> =
        (0..=u8::MAX).map(|port| *opa::PortStatus::default().set_port(port)).collect();
    let request = |number: u8| match usize::from(number) {
        port if survey.is_opa() => Mad::get_with(&opa_requests[port]).modifier(opa::modifier(1, 0)),
        port => Mad::get_with(&ib_requests[port]),
    };
    let layout = if survey.is_opa() { opa::PortStatus::LAYOUT } else { ib::PortCounters::LAYOUT };
    let fields: Vec<&Field> =
        layout.fields.iter().filter(|field| ERRORS.contains(&field.name)).collect();

    // A switch is asked about its ports that are Down too, since errors may be what took them down.
    let questions = end_ports.into_iter().flat_map(|agent @ (node, own)| {
        let last = (subnet.nodes[node].ports.len() - 1) as u8;
        let (numbers, lid) =
            (if own == 0 { 1..=last } else { own..=own }, subnet.port(agent).lid());
        numbers.map(move |number| Question {
            node,
            to: lid.into(),
            mad: request(number),
            tag: (node, number),
        })
    });
    let mut found = BTreeMap::new();
    let failures = survey.ask(Class::performance(), layout.name, questions, |end, data| {
        let Some(record) = data.get(..layout.size) else { return };
        if let Some(readings) = &mut readings {
            readings.keep_traffic(end, layout, record);
        }
        let counts = fields.iter().filter_map(|field| {
            let value = field.number(record).filter(|&value| value > 0)?;
            Some(Count { name: field.name, value, is_full: value == field.max() })
        });
        let counts: Vec<Count> = counts.collect();
        if !counts.is_empty() {
            found.insert(end, counts);
        }
    })?;
    if !survey.is_opa() {
        read_beyond_full(survey, &mut found)?;
    }
    if let Some(readings) = readings {
        for (&end, counts) in &found {
            let errors = counts.iter().map(|count| (count.name, count.value));
            readings.ports.entry(end).or_default().errors = errors.collect();
        }
    }
    let found = found.into_iter().filter_map(|(end, counts)| {
        let is_high = |count: &&Count| count.is_full || count.value >= survey.check.error_threshold;
        let counters: BTreeMap<_, _> =
            counts.iter().filter(is_high).map(|count| (count.name, count.value)).collect();
        (!counters.is_empty()).then_some((end, counters))
    });
    let finding = |(end, counters)| Finding::ErrorCounters {
        at: survey.place(end),
        peer: subnet.port(end).peer.map(|peer| survey.place(peer)),
        counters,
    };
    Ok(found.map(finding).chain(survey.incomplete(layout.name, failures)).collect())
}
