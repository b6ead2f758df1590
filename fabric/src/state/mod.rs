//! A cluster's forwarding tables and counters, read from the files that its tools wrote.
//!
//! `tables`, `counters` and `snapshot` read the formats, with no fabric at hand. `load` then writes
//! their rows into the nodes that `directory` finds, and `addresses` gives the ports the LIDs that
//! the tables are for.

mod addresses;
mod counter_names;
mod counters;
mod directory;
mod load;
mod outcome;
#[cfg(test)]
mod samples;
mod snapshot;
mod tables;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use madlab_mad::wire::{Guid, Lid};

pub use load::LoadedState;

use crate::InputErrorKind::{Limit, UnknownFormat};
use crate::topology::{
    ByteLimit, MAX_END_PORTS, MAX_FILE_BYTES, Source, check_not_packed, dumps, xml,
};
use crate::{Counter, InputError, saved};

const WHAT_TO_GIVE: &str = "give the output of `dump_fts`, `ibroute`, `ibqueryerrors`, `perfquery` \
    or `opareport -o snapshot -r -s`, opensm-lfts.dump, a .fdbs file or ibdiagnet2's .db_csv";
/// So much of each file of a folder is read to tell whether it holds state. Logs can be very long.
const TELLING_BYTES: u64 = 256 << 10;

/// Forwarding tables and counters of a cluster, for a lab to start with.
#[derive(Clone, Debug)]
pub struct StateFile {
    name: PathBuf,
    /// One for each file of a folder.
    parts: Arc<[Contents]>,
    /// The folder's compressed files and archives, which may hold state but are not read.
    packed: Vec<PathBuf>,
}

/// What one file holds.
#[derive(Clone, Debug, Default)]
struct Contents {
    name: PathBuf,
    tables: Vec<Table>,
    /// The port that the file names for each LID.
    owners: BTreeMap<u16, Owner>,
    readings: Vec<Reading>,
    /// Whether a line shows the format, which a healthy cluster's `ibqueryerrors` does with no rows.
    is_recognized: bool,
    /// The lines that could not be read, and the tables that end early.
    damaged: Tally,
    /// What the file might have been expected to hold, and does not.
    gap: Option<&'static str>,
}

/// The table of one switch, or a range of it.
#[derive(Clone, Debug)]
struct Table {
    line: usize,
    switch: Guid,
    top: u16,
    /// The LIDs that it speaks for. One of them that has no entry has no route.
    known: RangeInclusive<u16>,
    /// Whether it is all that the switch has.
    is_whole: bool,
    /// Each LID with its port.
    entries: Vec<(u16, u8)>,
}

#[derive(Clone, Copy, Debug)]
struct Owner {
    line: usize,
    /// A port's GUID, or with `number` a node's.
    guid: Guid,
    number: Option<u8>,
    /// How many entries name it.
    rows: usize,
}

/// The counters of one port.
#[derive(Clone, Debug)]
struct Reading {
    line: usize,
    node: NodeName,
    /// `None` stands for the sum of all its ports.
    number: Option<u8>,
    values: Vec<(Counter, u64)>,
}

#[derive(Clone, Debug)]
enum NodeName {
    /// The GUID of the node or of the port, and the description if the file has one.
    Guid(Guid, Option<Arc<str>>),
    Lid(Lid),
}

/// How many places there are, and the line of the first.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    count: usize,
    first_line: usize,
}

impl Tally {
    fn add(&mut self, line: usize) {
        self.first_line = if self.count == 0 { line } else { self.first_line.min(line) };
        self.count += 1;
    }
}

impl StateFile {
    /// Reads the output of `dump_fts`, `ibroute`, `ibqueryerrors` or `perfquery`, OpenSM's or
    /// ibdiagnet's dump of the tables, ibdiagnet2's `.db_csv`, or an Omni-Path snapshot. Of a
    /// folder, it reads the files that are one of those.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let (path, mut limit) = (path.as_ref(), ByteLimit::default());
        let mut read = |file: &Path| Contents::read(file, limit.read_file(file));
        if !path.is_dir() {
            return Ok(Self::of(read(path)?));
        }
        let (mut parts, mut packed) = (Vec::new(), Vec::new());
        for file in files_of(path).map_err(|error| error.in_file(path))? {
            let start = start_of(&file).map_err(|error| InputError::io(error).in_file(&file))?;
            if check_not_packed(&start).is_err() {
                packed.push(file);
            } else if !is_no_state(&Contents::read(&file, Ok(start))) {
                let part = read(&file);
                if !is_no_state(&part) {
                    parts.push(part?);
                }
            }
        }
        if parts.is_empty() {
            let cause = format!("no file here has forwarding tables or counters; {WHAT_TO_GIVE}");
            return Err(InputError::new(UnknownFormat, cause).in_file(path));
        }
        Ok(Self { name: path.into(), parts: parts.into(), packed })
    }

    /// Reads the same from a stream or from bytes, which errors and warnings call `name`.
    pub fn from_reader(name: &str, input: impl Read) -> Result<Self, InputError> {
        Contents::read(Path::new(name), ByteLimit::default().read(input, 0)).map(Self::of)
    }

    /// Reads the same from text, which errors and warnings call `state`.
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        Self::from_reader("state", text.as_bytes())
    }

    fn of(contents: Contents) -> Self {
        Self { name: contents.name.clone(), parts: [contents].into(), packed: Vec::new() }
    }
}

fn files_of(folder: &Path) -> Result<Vec<PathBuf>, InputError> {
    let entries = folder.read_dir().map_err(InputError::io)?.flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|at| at.is_file()).collect();
    files.sort();
    Ok(files)
}

fn start_of(file: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(file)?.take(TELLING_BYTES).read_to_end(&mut start).map(|_| start)
}

fn is_no_state(read: &Result<Contents, InputError>) -> bool {
    read.as_ref().is_err_and(|error| error.kind() == UnknownFormat)
}

impl Contents {
    fn read(name: &Path, bytes: Result<Vec<u8>, InputError>) -> Result<Self, InputError> {
        let in_own_words = |error: InputError| match error.kind() {
            Limit => {
                let limit = MAX_FILE_BYTES >> 20;
                InputError::new(Limit, format!("a state file or folder holds up to {limit} MiB"))
                    .advise("use `dump_fts -n`, or split it between two tables")
            }
            _ => error,
        };
        let bytes = bytes.map_err(|error| in_own_words(error).in_file(name))?;
        check_not_packed(&bytes).map_err(|error| error.in_file(name))?;
        if bytes.starts_with(saved::MAGIC) {
            let error = InputError::new(UnknownFormat, "this is a saved lab");
            return Err(error.advise("give it as the topology").in_file(name));
        }
        let source = Source::decode(name, None, &bytes);
        let mut contents = Self { name: name.into(), ..Self::default() };
        match xml::start(&source.text) {
            Some(start) => snapshot::read(&source, start, &mut contents)?,
            None => contents.read_lines(&source)?,
        }
        if !contents.is_recognized {
            let cause = contents.gap.unwrap_or("there are no forwarding tables or counters in it");
            return Err(InputError::new(UnknownFormat, cause).advise(WHAT_TO_GIVE).in_file(name));
        }
        Ok(contents)
    }

    /// A terminal's log may have the output of several tools, so each reader sees every line.
    fn read_lines(&mut self, source: &Source<'_>) -> Result<(), InputError> {
        let (mut tables, mut counters) = (tables::Reader::default(), counters::Reader::default());
        let (mut is_db_csv, mut lower_case) = (false, String::new());
        for (line, text) in source.lines() {
            text.trim().clone_into(&mut lower_case);
            lower_case.make_ascii_lowercase();
            if !tables.take(self, line, &lower_case) {
                counters.take(self, line, &lower_case);
                is_db_csv |= counters::is_sign_of_db_csv(text);
            }
            self.check_table_count(line)?;
        }
        tables.finish(self);
        counters.finish(self);
        if is_db_csv {
            counters::read_db_csv(source, self)?;
        }
        Ok(())
    }

    fn check_table_count(&self, line: usize) -> Result<(), InputError> {
        if self.tables.len() > MAX_END_PORTS {
            let cause = format!("a state file holds up to {MAX_END_PORTS} forwarding tables");
            return Err(InputError::new(Limit, cause).at(&self.name, line));
        }
        Ok(())
    }
}

/// The words of a line that follow its first word `key`.
fn after<'a>(text: &'a str, key: &str) -> impl Iterator<Item = &'a str> {
    let mut words = text.split_whitespace();
    words.find(|word| *word == key);
    words
}

/// A GUID with `0x`, which punctuation may follow.
fn guid_at_start(word: &str) -> Option<Guid> {
    dumps::guid_of(word.trim_end_matches([':', ')', ',']))
}

#[cfg(test)]
mod tests {
    use super::samples::{TABLE, WITHOUT_LIDS, refusal};
    use super::*;
    use crate::testing::from_text;

    #[test]
    fn a_topology_is_no_state() {
        let error = refusal("Switch 4 \"s\"\n[1] \"a\"[1]\n");
        assert_eq!(error.kind(), UnknownFormat);
        assert!(error.to_string().starts_with("state: there are no forwarding tables or counters"));
    }

    #[test]
    fn a_compressed_file_is_named() {
        let error = StateFile::from_reader("input", &b"\x1f\x8b\x08\0"[..]).unwrap_err();
        assert!(error.to_string().contains("gunzip"));
    }

    #[test]
    fn a_file_past_the_limit_is_refused_unread() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
        let error = StateFile::from_file(&file).unwrap_err();
        assert!(error.kind() == Limit && error.to_string().contains("a state file"), "{error}");
    }

    #[test]
    fn there_are_no_more_tables_than_a_subnet_has_switches() {
        let text = "dump_ucast_routes: Switch 0x1\n".repeat(MAX_END_PORTS + 2);
        assert_eq!(refusal(&text).kind(), Limit);
    }

    #[test]
    fn of_a_folder_each_file_that_has_state_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        write("notes", "hello");
        assert_eq!(StateFile::from_file(&folder).unwrap_err().kind(), UnknownFormat);
        write("one", TABLE);
        write("opensm-lfts.dump", TABLE);
        assert_eq!(StateFile::from_file(&folder).unwrap().parts.len(), 2);
    }

    #[test]
    fn a_folders_long_log_is_passed_over_and_its_packed_file_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("opensm.log")).unwrap();
        log.set_len(MAX_FILE_BYTES + 1).unwrap();
        std::fs::write(folder.path().join("errors.gz"), b"\x1f\x8b\x08\0").unwrap();
        std::fs::write(folder.path().join("tables"), TABLE).unwrap();
        let mut fabric = from_text(WITHOUT_LIDS);
        let loaded = fabric.load_state(&[StateFile::from_file(&folder).unwrap()]).unwrap();
        let warnings = loaded.write_counters(&mut fabric).unwrap();
        assert!(warnings.len() == 1 && warnings[0].ends_with("errors.gz"), "{warnings:?}");
    }

    #[test]
    fn a_saved_lab_is_named() {
        let error = StateFile::from_reader("input", &saved::MAGIC[..]).unwrap_err();
        assert!(error.to_string().contains("this is a saved lab"));
    }
}
