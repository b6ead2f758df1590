//! Small topologies for the tests of the readers.

use super::Topology;
use crate::InputError;

/// What `ibnetdiscover` prints for a switch with two hosts.
pub const IBNETDISCOVER: &str = r#"# Initiated from node 00000000000000b0 port 00000000000000b2

vendid=0x2c9
switchguid=0x10(10)
Switch	8 "S-0000000000000010"		# "top of rack" base port 0 lid 9 lmc 0
[1]	"H-00000000000000a0"[1](a7) 		# "alpha HCA-1" lid 4 4xFDR10
[2]	"H-00000000000000b0"[2](b2) 		# "beta" lid 5 4xEDR

caguid=0xa0
Ca	1 "H-00000000000000a0"		# "alpha HCA-1"
[1](a7) 	"S-0000000000000010"[1]		# lid 4 lmc 0 "top of rack" lid 9 4xFDR10

caguid=0xb0
Ca	2 "H-00000000000000b0"		# "beta"
[2](b2) 	"S-0000000000000010"[2]		# lid 5 lmc 0 "top of rack" lid 9 4xEDR
"#;

#[track_caller]
pub fn read(text: &str) -> Topology {
    Topology::from_text(text).unwrap()
}

#[track_caller]
pub fn refusal(text: &str) -> InputError {
    Topology::from_text(text).unwrap_err()
}

/// The descriptions of the nodes that a node's cables lead to, in the order of its ports.
pub fn neighbors(topology: &Topology, description: &str) -> Vec<String> {
    let text = |node: usize| topology.nodes[node].description.text().to_string();
    let both_ways =
        topology.links.iter().flat_map(|link| [link.ends, [link.ends[1], link.ends[0]]]);
    let mut cables: Vec<_> = both_ways.filter(|[near, _]| text(near.node) == description).collect();
    cables.sort();
    cables.iter().map(|[_, far]| text(far.node)).collect()
}

/// How many switches have a description that starts with `prefix`.
pub fn switches_called(topology: &Topology, prefix: &str) -> usize {
    let switches = topology.nodes.iter().filter(|node| node.is_switch());
    switches.filter(|node| node.description.text().starts_with(prefix)).count()
}
