//! The error counters of the ports.

use std::collections::BTreeMap;

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Field, Record};
use madlab_umad::{Class, Mad, Result};

use super::survey::{Question, Survey};
use super::tables::Tables;
use super::{End, Finding};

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
fn reachable(survey: &Survey<'_>, tables: &Tables) -> Vec<End> {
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

pub(super) fn errors(survey: &Survey<'_>, tables: &Tables) -> Result<Vec<Finding>> {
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
    let questions = reachable(survey, tables).into_iter().flat_map(|agent @ (node, own)| {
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
        let values = fields.iter().filter_map(|field| Some((field.name, field.number(record)?)));
        let counters: BTreeMap<_, _> =
            values.filter(|&(_, value)| value >= survey.check.error_threshold).collect();
        if !counters.is_empty() {
            found.insert(end, counters);
        }
    })?;
    let finding = |(end, counters)| Finding::ErrorCounters {
        at: survey.place(end),
        peer: subnet.port(end).peer.map(|peer| survey.place(peer)),
        counters,
    };
    Ok(found.into_iter().map(finding).chain(survey.incomplete(layout.name, failures)).collect())
}
