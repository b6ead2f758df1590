//! Saying what of a state file did not fit.

use std::path::PathBuf;

use madlab_mad::wire::printable;

use super::{Contents, StateFile};
use crate::InputError;
use crate::InputErrorKind::NoSuchNode;

/// How the rows of one file or folder have fared.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub fitting: usize,
    /// How many rows are sums over a node's ports.
    pub sums: usize,
    /// How many rows name a port by a LID that only the lab's manager has given it.
    pub by_new_lid: usize,
    /// How many of each kind fit no node.
    pub tables: usize,
    pub routes: usize,
    pub readings: usize,
    /// The file and the line of a row that fits no node.
    example: Option<(PathBuf, usize)>,
}

impl Outcome {
    pub fn note_example(&mut self, part: &Contents, line: usize) {
        self.example.get_or_insert_with(|| (part.name.clone(), line));
    }

    /// What fits no node, such as "1 forwarding table and 2 rows of counters".
    fn misfits(&self) -> String {
        let kinds = [
            (self.tables, "forwarding table", "forwarding tables"),
            (self.routes, "row with a LID", "rows with LIDs"),
            (self.readings, "row of counters", "rows of counters"),
        ];
        let counted = kinds
            .iter()
            .filter(|kind| kind.0 > 0)
            .map(|(count, one, many)| format!("{count} {}", if *count == 1 { one } else { many }));
        counted.collect::<Vec<_>>().join(" and ")
    }

    /// The one warning of a file, if it needs one.
    pub fn report(&self, file: &StateFile) -> Result<Option<String>, InputError> {
        let mut remarks = Vec::new();
        if let Some((name, line)) = &self.example {
            if self.fitting == 0 {
                let cause =
                    format!("nothing in it fits a node of the topology ({})", self.misfits());
                let error = InputError::new(NoSuchNode, cause).advise("is it of another cluster?");
                return Err(error.at(name, *line));
            }
            let (misfits, name) = (self.misfits(), name.display());
            remarks.push(format!("no node fits {misfits}, such as at {name}:{line}"));
        } else if self.fitting == 0 && self.sums > 0 {
            remarks.push("it has only the sums of all ports, which are not loaded".into());
        }
        if self.by_new_lid > 0 {
            remarks.push(format!(
                "{} row(s) name LIDs that the topology lacks, and go to the ports that have them now",
                self.by_new_lid
            ));
        }
        if let Some(first) = file.parts.iter().find(|part| part.damaged.count > 0) {
            let count: usize = file.parts.iter().map(|part| part.damaged.count).sum();
            let (name, line) = (first.name.display(), first.damaged.first_line);
            remarks.push(format!(
                "it is damaged or cut short in {count} place(s), from {name}:{line}"
            ));
        }
        if let Some(first) = file.packed.first() {
            let (count, first) = (file.packed.len(), first.display());
            remarks.push(format!("{count} packed file(s) are not read, such as {first}"));
        }
        remarks.extend(file.parts.iter().find_map(|part| part.gap).map(String::from));
        let warning = format!("{}: {}", file.name.display(), remarks.join("; "));
        Ok((!remarks.is_empty()).then(|| printable(&warning).into_owned()))
    }
}
