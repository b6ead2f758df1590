//! Who is who: GUIDs, LIDs and subnet managers.

use std::collections::BTreeMap;

use madlab_mad::attr::{SmState, ib, opa};
use madlab_mad::wire::{Attribute, DrPath, Guid, Lid, Record};
use madlab_umad::{Class, Error, Result};

use super::survey::{Question, Survey};
use super::{End, Finding};
use crate::discovery::{PortInfo, Problem, Subnet};

/// A LID that one end port alone has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Destination {
    pub lid: Lid,
    pub end: End,
}

impl Destination {
    pub fn is_host(&self) -> bool {
        self.end.1 != 0
    }
}

/// The last port that a directed route leaves by, as far as the subnet is known.
fn last_exit(subnet: &Subnet, path: &DrPath) -> End {
    let (mut node, mut exit) = (0, (0, subnet.origin));
    for &number in path.ports() {
        let Some(port) = subnet.nodes[node].ports.get(usize::from(number)) else { break };
        exit = (node, number);
        let Some((next, _)) = port.peer else { break };
        node = next;
    }
    exit
}

/// The requests of the discovery that failed. A discovery refuses a second node with a GUID that it
/// knows, so those that it refused are asked for their GUID again.
pub(super) fn failed_requests(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let (subnet, problems) = (survey.subnet, &survey.subnet.problems);
    let was_refused = |problem: &Problem| {
        problem.attribute == "NodeInfo" && matches!(problem.error, Error::Protocol(_))
    };
    let refused = problems.iter().enumerate().filter(|(_, problem)| was_refused(problem));
    let questions = refused.map(|(index, problem)| {
        let mad = survey.smp(ib::NodeInfo::ID, 0);
        Question { node: index, to: problem.path.into(), mad, tag: index }
    });
    let mut identities = BTreeMap::new();
    survey.ask(Class::subnet(), "NodeInfo", questions, |index, data| {
        let identity = if survey.is_opa() {
            let info = opa::NodeInfo::from_bytes(data);
            (info.node_guid(), info.local_port())
        } else {
            let info = ib::NodeInfo::from_bytes(data);
            (info.node_guid(), info.local_port())
        };
        identities.insert(index, identity);
    })?;

    let finding = |(index, problem): (usize, &Problem)| {
        let exit = last_exit(subnet, &problem.path);
        let twin = identities.get(&index).and_then(|&(guid, entry)| {
            let node = subnet.nodes.iter().position(|node| node.guid == guid)?;
            Some((guid, (node, entry), subnet.nodes[node].ports.get(usize::from(entry))?.peer))
        });
        if let Some((guid, end, peer)) = twin {
            let cabled_to = peer.into_iter().chain([exit]).map(|end| survey.place(end)).collect();
            return Finding::DuplicateGuid { guid, ports: vec![survey.place(end)], cabled_to };
        }
        let answerer = subnet.port(exit).peer.filter(|_| !problem.path.ports().is_empty());
        let at = answerer.map_or_else(|| survey.place(exit), |(node, _)| survey.node(node));
        Finding::Incomplete { at, attribute: problem.attribute, cause: problem.error.to_string() }
    };
    let mut findings: Vec<Finding> = problems.iter().enumerate().map(finding).collect();
    findings.dedup();
    Ok(findings)
}

pub(super) fn duplicate_port_guids(survey: &Survey<'_>) -> Vec<Finding> {
    let subnet = survey.subnet;
    let mut guids: Vec<(Guid, End)> =
        subnet.end_ports().filter_map(|end| Some((subnet.port(end).guid?, end))).collect();
    guids.sort_unstable_by_key(|&(guid, end)| (guid.0, end));
    let shared = guids.chunk_by(|one, other| one.0 == other.0).filter(|same| same.len() > 1);
    let finding = |same: &[(Guid, End)]| {
        let peers = same.iter().filter_map(|&(_, end)| subnet.port(end).peer);
        Finding::DuplicateGuid {
            guid: same[0].0,
            ports: same.iter().map(|&(_, end)| survey.place(end)).collect(),
            cabled_to: peers.map(|end| survey.place(end)).collect(),
        }
    };
    shared.map(finding).collect()
}

/// The LIDs that routes can be judged by, in rising order. Missing and shared ones are findings.
pub(super) fn destinations(survey: &Survey<'_>, findings: &mut Vec<Finding>) -> Vec<Destination> {
    let mut owners = Vec::new();
    for end in survey.subnet.end_ports() {
        let port = survey.subnet.port(end);
        if port.lid().is_unicast() {
            let first = port.lid().0 >> port.lmc() << port.lmc();
            let lids = (0..1 << port.lmc()).map(|bits| Lid(first | bits));
            owners.extend(lids.filter(|lid| lid.is_unicast()).map(|lid| (lid, end)));
        } else if survey.is_active(end) {
            findings.push(Finding::NoLid { at: survey.place(end) });
        }
    }
    owners.sort_unstable();
    let (mut destinations, mut last_shared) = (Vec::new(), Vec::new());
    for same in owners.chunk_by(|one, other| one.0 == other.0) {
        let ((lid, end), ends) = (same[0], same.iter().map(|&(_, end)| end));
        if same.len() == 1 {
            destinations.push(Destination { lid, end });
        } else if !ends.clone().eq(last_shared.iter().copied()) {
            last_shared = ends.clone().collect();
            let ports = ends.map(|end| survey.place(end)).collect();
            findings.push(Finding::DuplicateLid { lid, ports });
        }
    }
    destinations
}

/// Asks each port that has IsSM for its SMInfo. A manager that does not answer is no master.
pub(super) fn managers(survey: &Survey<'_>) -> Result<Option<Finding>> {
    let has_manager = |&end: &End| {
        let capabilities = match &survey.subnet.port(end).info {
            Some(PortInfo::Ib(info)) => info.capability_mask(),
            Some(PortInfo::Opa(info)) => info.capability_mask(),
            None => 0,
        };
        capabilities & ib::PortInfo::IS_SM != 0
    };
    let ports = survey.subnet.end_ports().filter(has_manager);
    // Each port of a host has a manager of its own, so one's silence says nothing of the next.
    let questions = ports.enumerate().map(|(index, end)| Question {
        node: index,
        ..survey.directed(end, ib::SmInfo::ID, 0, end)
    });
    let mut masters = Vec::new();
    survey.ask(Class::subnet(), "SMInfo", questions, |end, data| {
        let state = if survey.is_opa() {
            opa::SmInfo::from_bytes(data).state()
        } else {
            ib::SmInfo::from_bytes(data).state()
        };
        masters.extend((state == SmState::MASTER).then_some(end));
    })?;
    masters.sort_unstable();
    Ok(match masters[..] {
        [] => Some(Finding::NoMaster),
        [_] => None,
        _ => Some(Finding::SeveralMasters {
            ports: masters.into_iter().map(|end| survey.place(end)).collect(),
        }),
    })
}
