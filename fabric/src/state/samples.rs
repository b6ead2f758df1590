//! A small cluster and its table, for tests.

use super::{Contents, StateFile};
use crate::testing::from_text;
use crate::{Fabric, InputError};

pub const WITHOUT_LIDS: &str = "switchguid=0x10\nSwitch 4 \"s\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n\n\
    caguid=0x20\nCa 1 \"a\"\n[1](21) \"s\"[1]\n\ncaguid=0x30\nCa 1 \"b\"\n[1](31) \"s\"[2]\n";

pub const TABLE: &str = "Unicast lids [0x0-0x6] of switch Lid 1 guid 0x10 (s):
0x0001 000 : (Switch portguid 0x10: 's')
0x0004 001 : (Channel Adapter portguid 0x21: 'a')
0x0005 001 : (path #2 out of 2: portguid 0x21)
0x0006 002 : (Channel Adapter portguid 0x31: 'b')
4 valid lids dumped
";

/// The cluster with these LIDs for the switch and the two hosts.
pub fn with_lids([s, a, b]: [u16; 3]) -> String {
    WITHOUT_LIDS
        .replace("4 \"s\"", &format!("4 \"s\" # \"s\" base port 0 lid {s} lmc 0"))
        .replace("\"s\"[1]", &format!("\"s\"[1] # lid {a} lmc 0"))
        .replace("\"s\"[2]", &format!("\"s\"[2] # lid {b} lmc 0"))
}

pub(super) fn contents(text: &str) -> Contents {
    StateFile::from_text(text).unwrap().parts[0].clone()
}

pub fn refusal(text: &str) -> InputError {
    StateFile::from_text(text).unwrap_err()
}

/// The fabric with the state of these files, and the warnings.
pub fn loaded(topology: &str, files: &[&str]) -> Result<(Fabric, Vec<String>), InputError> {
    let files: Vec<_> = files.iter().map(|text| StateFile::from_text(text).unwrap()).collect();
    let mut fabric = from_text(topology);
    let loaded = fabric.load_state(&files)?;
    let warnings = [loaded.warnings.clone(), loaded.write_counters(&mut fabric)?].concat();
    Ok((fabric, warnings))
}
