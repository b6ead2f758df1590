//! Naming the files that operators have beside a topology, and that are not one.

use crate::{InputError, InputErrorKind};

/// The first bytes of a packed file, what it is, and the command that unpacks it.
const PACKED: [(&[u8], &str, &str); 5] = [
    (b"\x1f\x8b", "compressed with gzip", "gunzip"),
    (b"\xfd7zXZ\0", "compressed with xz", "unxz"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unzstd"),
    (b"BZh91AY", "compressed with bzip2", "bunzip2"),
    (b"PK\x03\x04", "a zip archive", "unzip"),
];
const TAR_MAGIC: (usize, &[u8]) = (257, b"ustar");

const SLURM: &str = "Slurm's topology.conf, which has no ports or GUIDs";
const TABLES: &str = "a dump of forwarding tables, which has no cables";
const COUNTERS: &str = "a dump of counters, which has no list of cables";

/// How a line of each kind of text starts.
const TEXTS: [(&str, &str); 12] = [
    ("SwitchName=", SLURM),
    ("BlockName=", SLURM),
    ("{\"NodeGUID\"", "madlab's own JSON, which it does not read"),
    ("\"NodeGUID\":", "madlab's own JSON, which it does not read"),
    ("{\"", "JSON, which madlab does not read"),
    ("Unicast lids [", TABLES),
    ("dump_ucast_routes:", TABLES),
    ("osm_ucast_mgr_dump_ucast_routes:", TABLES),
    ("Errors for ", COUNTERS),
    ("Data Counters for ", COUNTERS),
    ("# Port counters:", COUNTERS),
    ("# Port extended counters:", COUNTERS),
];

/// Refuses a compressed file or an archive.
pub(super) fn check_not_packed(bytes: &[u8]) -> Result<(), InputError> {
    let is_tar = bytes.get(TAR_MAGIC.0..).is_some_and(|rest| rest.starts_with(TAR_MAGIC.1));
    let packed = PACKED.iter().find(|(magic, ..)| bytes.starts_with(magic));
    let (what, command) = match packed {
        Some(&(_, what, command)) => (what, command),
        None if is_tar && bytes.contains(&0) => ("a tar archive", "tar xf"),
        None => return Ok(()),
    };
    let cause = format!("this file is {what}; unpack it with `{command}`");
    Err(InputError::new(InputErrorKind::UnknownFormat, cause))
}

/// What a text is, if this line of it shows that.
pub(super) fn kind_of_line(line: &str) -> Option<&'static str> {
    let line = line.trim_start().as_bytes();
    let starts_with = |start: &str| {
        line.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
    };
    TEXTS.iter().find(|(start, _)| starts_with(start)).map(|&(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::super::Topology;
    use super::super::samples::{read, refusal};

    #[test]
    fn a_compressed_file_is_named_with_the_command_that_unpacks_it() {
        let error = Topology::from_reader("input", &b"\x1f\x8b\x08\0"[..]).unwrap_err();
        assert!(error.to_string().ends_with("compressed with gzip; unpack it with `gunzip`"));
    }

    #[test]
    fn a_text_that_is_no_topology_is_named() {
        for (text, name) in [
            ("# racks\nSwitchName=s0 Nodes=n[1-4]", "Slurm's topology.conf"),
            ("{\"NodeGUID\":\"0x10\"}", "madlab's own JSON"),
            ("Unicast lids [0x0-0x1e] of switch Lid 2", "forwarding tables"),
        ] {
            assert!(refusal(text).to_string().contains(name), "{text}");
        }
    }

    #[test]
    fn such_a_line_above_a_topology_is_passed_over() {
        assert_eq!(read("Errors for \"a\"\nHca 1 \"a\"").nodes.len(), 1);
    }
}
