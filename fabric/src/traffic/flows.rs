//! The flows that a user asks for, and the pairs of ports that they come to.

use std::fmt;
use std::str::FromStr;

use madlab_mad::attr::NodeType;
use madlab_mad::wire::Flavor;
use serde::{Deserialize, Serialize};

use super::BitRate;
use crate::InputErrorKind::{InvalidValue, NoSuchNode};
use crate::names::Named;
use crate::{Fabric, InputError, PortId, is_aggregation_node};

/// Who sends to whom, among some hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Pattern {
    /// Each to every other.
    AllToAll,
    /// Each to the next in the order of the topology, and the last to the first. Where hosts have
    /// several adapters it passes all their first ones, then all their second ones, and so on.
    Ring,
    /// All to the first.
    Incast,
    /// Each to one other, so that each also gets one flow. The lab's seed chooses them.
    Random,
}

const PATTERNS: [(Pattern, &str); 4] = [
    (Pattern::AllToAll, "all-to-all"),
    (Pattern::Ring, "ring"),
    (Pattern::Incast, "incast"),
    (Pattern::Random, "random"),
];

impl FromStr for Pattern {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let found = PATTERNS.iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|&(pattern, _)| pattern).ok_or_else(|| {
            let names = PATTERNS.map(|(_, name)| name).join(", ");
            InputError::new(
                InvalidValue,
                format!("there is no pattern \"{text}\"; there are {names}"),
            )
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(PATTERNS[*self as usize].1)
    }
}

/// Flows that are added together, and that each ask for the same rate.
///
/// A name may be a pattern with `*` and `?`, which passes over switches, their aggregation nodes,
/// and routers. A host of two ports uses its first cabled one, unless the name says which.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Flows {
    hosts: Hosts,
    rate: BitRate,
    sl: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Hosts {
    Between { from: String, to: String },
    Among { pattern: Pattern, names: String },
}

impl Flows {
    /// A flow from each host that `from` names to each other host that `to` names.
    pub fn between(from: &str, to: &str, rate: BitRate) -> Self {
        Self { hosts: Hosts::Between { from: from.into(), to: to.into() }, rate, sl: 0 }
    }

    /// The flows of a pattern, among the hosts that a name fits.
    pub fn pattern(pattern: Pattern, among: &str, rate: BitRate) -> Self {
        Self { hosts: Hosts::Among { pattern, names: among.into() }, rate, sl: 0 }
    }

    /// Sets their service level, which is otherwise 0.
    pub fn sl(self, sl: u8) -> Self {
        Self { sl, ..self }
    }
}

/// Names flows that were added together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrafficId(pub u64);

/// [`Flows`] whose names have been looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FlowSet {
    pub pairs: Pairs,
    pub rate: BitRate,
    pub sl: u8,
}

/// Sources and destinations. They take memory for each port, and not for each flow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Pairs {
    /// From each source to each destination but itself. Both lists are sorted.
    Every { sources: Vec<PortId>, destinations: Vec<PortId> },
    /// From each to the next, and from the last to the first.
    Ring(Vec<PortId>),
}

impl Pairs {
    pub fn len(&self) -> usize {
        match self {
            Self::Every { sources, destinations } => {
                let in_both =
                    sources.iter().filter(|port| destinations.binary_search(port).is_ok());
                sources.len() * destinations.len() - in_both.count()
            }
            Self::Ring(ports) => ports.len(),
        }
    }

    /// Each source and destination, after the first `skipped`.
    pub fn iter(&self, mut skipped: usize) -> Box<dyn Iterator<Item = (PortId, PortId)> + '_> {
        match self {
            Self::Every { sources, destinations } => {
                let mut sources = &sources[..];
                while let [source, rest @ ..] = sources {
                    let own = destinations.len()
                        - usize::from(destinations.binary_search(source).is_ok());
                    if skipped < own {
                        break;
                    }
                    (sources, skipped) = (rest, skipped - own);
                }
                let all =
                    sources.iter().flat_map(|&from| destinations.iter().map(move |&to| (from, to)));
                Box::new(all.filter(|(from, to)| from != to).skip(skipped))
            }
            Self::Ring(ports) => Box::new(
                (skipped..ports.len())
                    .map(|index| (ports[index], ports[(index + 1) % ports.len()])),
            ),
        }
    }
}

impl Fabric {
    /// Checks flows, and looks their names up. A random pattern's ring is not shuffled yet.
    pub(super) fn look_up_flows(&self, flows: &Flows) -> Result<FlowSet, InputError> {
        let pairs = match &flows.hosts {
            Hosts::Between { from, to } => Pairs::Every {
                sources: self.find_hosts_ports(from)?,
                destinations: self.find_hosts_ports(to)?,
            },
            Hosts::Among { pattern, names } => {
                let ports = self.find_hosts_ports(names)?;
                match pattern {
                    Pattern::AllToAll => {
                        Pairs::Every { sources: ports.clone(), destinations: ports }
                    }
                    Pattern::Incast => {
                        Pairs::Every { destinations: vec![ports[0]], sources: ports }
                    }
                    Pattern::Ring => Pairs::Ring(self.rail_by_rail(ports)),
                    Pattern::Random => Pairs::Ring(ports),
                }
            }
        };
        let set = FlowSet { pairs, rate: flows.rate, sl: flows.sl };
        set.check(self.flavor)?;
        Ok(set)
    }

    /// A job's ring stays on a rail. In the order of the topology, most of its flows would run
    /// between two adapters of one host.
    fn rail_by_rail(&self, mut ports: Vec<PortId>) -> Vec<PortId> {
        ports.sort_by_cached_key(|&port| {
            let node = self[port].node;
            let adapters = self.host_of(node).map_or(&[][..], |host| &host.adapters);
            adapters.iter().position(|&(adapter, _)| adapter == node).unwrap_or(0)
        });
        ports
    }

    /// The ports of the hosts that a name fits, sorted. There is at least one.
    fn find_hosts_ports(&self, name: &str) -> Result<Vec<PortId>, InputError> {
        let mut found = self.find_all(name)?;
        found.retain(|&(node, _)| !self[node].is_switch());
        // A router or an aggregation node takes part only if the name fits no host.
        let is_host = |&(node, _): &Named| {
            self[node].kind == NodeType::CA && !is_aggregation_node(&self[node].description.text())
        };
        if found.iter().any(is_host) {
            found.retain(is_host);
        }
        let ports: Vec<PortId> = found
            .iter()
            .map(|&(node, port)| port.unwrap_or_else(|| self.usual_port(node)))
            .collect();
        if ports.is_empty() {
            let cause = format!("\"{name}\" names only switches, and flows run between hosts");
            return Err(InputError::new(NoSuchNode, cause));
        }
        Ok(ports)
    }
}

impl Flows {
    pub(super) fn is_random(&self) -> bool {
        matches!(self.hosts, Hosts::Among { pattern: Pattern::Random, .. })
    }
}

impl FlowSet {
    pub fn check(&self, flavor: Flavor) -> Result<(), InputError> {
        let highest_sl = if flavor == Flavor::Opa { 31 } else { 15 };
        let cause = if self.sl > highest_sl {
            format!("there is no service level {}; they run from 0 to {highest_sl}", self.sl)
        } else if self.rate == BitRate::default() || self.rate > BitRate::MAX {
            format!("a flow asks for 1 b/s to {}, and not for {}", BitRate::MAX, self.rate)
        } else if self.pairs.iter(0).all(|(from, to)| from == to) {
            "that is only one port, and a flow runs from one to another".into()
        } else {
            return Ok(());
        };
        Err(InputError::new(InvalidValue, cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{from_text, generated};

    const RATE: BitRate = BitRate::from_bits_per_second(1000);

    /// The pairs on `star:3`, each as its two hosts' numbers, such as 12.
    fn pairs(flows: &Flows, skipped: usize) -> Vec<u32> {
        let fabric = generated("star:3");
        let number = |port| fabric.label(port)[4..8].parse::<u32>().unwrap();
        let pairs = fabric.look_up_flows(flows).unwrap().pairs;
        assert_eq!(pairs.len(), pairs.iter(0).count());
        pairs.iter(skipped).map(|(from, to)| number(from) * 10 + number(to)).collect()
    }

    fn refusal(flows: &Flows) -> String {
        generated("star:3").look_up_flows(flows).unwrap_err().to_string()
    }

    #[test]
    fn each_pattern_has_its_pairs_and_passes_over_switches() {
        let of = |pattern| pairs(&Flows::pattern(pattern, "*", RATE), 0);
        assert_eq!(of(Pattern::AllToAll), [12, 13, 21, 23, 31, 32]);
        assert_eq!(of(Pattern::Ring), [12, 23, 31]);
        assert_eq!(of(Pattern::Incast), [21, 31]);
    }

    #[test]
    fn a_ring_passes_one_rail_after_another() {
        let fabric = generated("rail:2,2");
        let ring = fabric.look_up_flows(&Flows::pattern(Pattern::Ring, "*", RATE)).unwrap();
        let sources: Vec<String> = ring.pairs.iter(0).map(|(from, _)| fabric.label(from)).collect();
        assert_eq!(
            sources,
            ["node0001 mlx5_0:1", "node0002 mlx5_0:1", "node0001 mlx5_1:1", "node0002 mlx5_1:1"]
        );
    }

    #[test]
    fn a_router_or_an_aggregation_node_is_no_host() {
        let fabric =
            from_text("Hca 1 \"a\"\nHca 1 \"Maker Aggregation Node\"\nHca 1 \"b\"\nRt 1 \"c\"");
        let flows = fabric.look_up_flows(&Flows::pattern(Pattern::AllToAll, "*", RATE)).unwrap();
        assert_eq!(flows.pairs.len(), 2);
    }

    #[test]
    fn a_host_sends_nothing_to_itself() {
        assert_eq!(pairs(&Flows::between("node*", "node0002", RATE), 0), [12, 32]);
    }

    #[test]
    fn pairs_can_be_listed_from_any_one_on() {
        for pattern in [Pattern::AllToAll, Pattern::Ring, Pattern::Incast] {
            let flows = Flows::pattern(pattern, "*", RATE);
            let all = pairs(&flows, 0);
            for skipped in 0..=all.len() {
                assert_eq!(pairs(&flows, skipped), all[skipped..]);
            }
        }
    }

    #[test]
    fn one_host_makes_no_flow() {
        for (pattern, _) in PATTERNS {
            assert!(refusal(&Flows::pattern(pattern, "node0001", RATE)).contains("only one port"));
        }
    }

    #[test]
    fn a_switch_a_rate_of_zero_and_an_unknown_level_are_refused() {
        let between = |to, rate| Flows::between("node0001", to, rate);
        assert!(refusal(&between("switch001", RATE)).contains("only switches"));
        assert!(refusal(&between("node0002", BitRate::default())).contains("not for 0 b/s"));
        assert!(refusal(&between("node0002", RATE).sl(16)).contains("0 to 15"));
    }

    #[test]
    fn a_patterns_name_reads_back() {
        for (pattern, _) in PATTERNS {
            assert_eq!(pattern.to_string().to_uppercase().parse(), Ok(pattern));
        }
    }
}
