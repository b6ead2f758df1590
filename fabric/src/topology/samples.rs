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
