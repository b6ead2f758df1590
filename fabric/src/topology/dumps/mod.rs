//! The dumps of other tools than `ibnetdiscover`, each of which lists a fabric's cables.
//!
//! A reader hands what it finds to an `inventory`, which knows nodes by their GUIDs. Formats that
//! have no node GUIDs go through `ports` first, which works out which ports belong to one node.

pub(crate) mod db_csv;
mod iblinkinfo;
mod inventory;
mod lst;
mod net_dump;
mod ports;
mod ports_report;
pub(crate) mod snapshot;

use madlab_mad::attr::{PhysicalState, PortState, Rates, Speed};
use madlab_mad::wire::{Guid, Lid};

use super::source::Source;
use super::{MAX_PORTS, Topology};
use crate::{InputError, InputErrorKind};

/// The format of a dump that has lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DumpFormat {
    Iblinkinfo,
    PortsReport,
    Lst,
    DbCsv,
    NetDump,
}

impl DumpFormat {
    /// The format that a line can only be from.
    pub fn of_line(line: &str) -> Option<Self> {
        if net_dump::is_heading(line) {
            Some(Self::NetDump)
        } else if iblinkinfo::is_port_line(line) {
            Some(Self::Iblinkinfo)
        } else if ports_report::is_port_line(line) {
            Some(Self::PortsReport)
        } else if lst::is_cable_line(line) {
            Some(Self::Lst)
        } else {
            db_csv::is_start_of_nodes(line).then_some(Self::DbCsv)
        }
    }

    pub fn read(self, source: &Source<'_>) -> Result<Topology, InputError> {
        match self {
            Self::Iblinkinfo => iblinkinfo::read(source),
            Self::PortsReport => ports_report::read(source),
            Self::Lst => lst::read(source),
            Self::DbCsv => db_csv::read(source),
            Self::NetDump => net_dump::read(source),
        }
    }
}

/// What a dump says of a port's states, as far as a lab differs by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Disabled,
    /// It has a link, and is in Init or Armed.
    NotActive,
    Usual,
}

impl Condition {
    fn of_codes(state: Option<u8>, physical_state: Option<u8>) -> Self {
        match (state.map(PortState), physical_state.map(PhysicalState)) {
            (_, Some(PhysicalState::DISABLED)) => Self::Disabled,
            (Some(PortState::INIT | PortState::ARMED), _) => Self::NotActive,
            _ => Self::Usual,
        }
    }

    /// Reads text that has the states' names, or their first three letters.
    fn of_names(text: &str) -> Self {
        let mut starts = text.split(|c: char| !c.is_alphabetic()).filter_map(|word| word.get(..3));
        let found = starts.find_map(|start| match start {
            "Dis" | "DIS" => Some(Self::Disabled),
            "Ini" | "INI" | "Arm" | "ARM" => Some(Self::NotActive),
            _ => None,
        });
        found.unwrap_or(Self::Usual)
    }
}

/// What one line says of a link's rate. A tool prints a part that it has no name for as `???`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct PartialRate {
    lanes: Option<u8>,
    speed: Option<Speed>,
}

impl PartialRate {
    /// Reads a width such as `4x`, and a speed by its name or in Gb/s a lane.
    fn parse(width: &str, speed: &str) -> Self {
        Self { lanes: lanes_of(width), speed: speed_of(speed) }
    }

    fn best_of(rates: Rates) -> Self {
        let best = rates.best();
        Self { lanes: best.map(|rate| rate.lanes), speed: best.map(|rate| rate.speed) }
    }
}

fn lanes_of(width: &str) -> Option<u8> {
    width.strip_suffix(['x', 'X'])?.parse().ok().filter(|lanes| [1, 2, 4, 8, 12].contains(lanes))
}

fn speed_of(word: &str) -> Option<Speed> {
    Some(match word.strip_suffix(".0").unwrap_or(word).to_ascii_uppercase().as_str() {
        "SDR" | "2.5" => Speed::Sdr,
        "DDR" | "5" => Speed::Ddr,
        "QDR" | "10" => Speed::Qdr,
        "FDR10" => Speed::Fdr10,
        "FDR" | "14" | "14.0625" => Speed::Fdr,
        "EDR" | "25" | "25.78125" => Speed::Edr,
        "HDR" | "50" | "53.125" => Speed::Hdr,
        "NDR" | "100" | "106.25" => Speed::Ndr,
        "XDR" | "200" | "212.5" => Speed::Xdr,
        _ => return None,
    })
}

/// Takes the next word off the front of `text`.
fn word<'a>(text: &mut &'a str) -> Option<&'a str> {
    let rest = text.trim_start();
    let (word, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
    *text = after;
    Some(word).filter(|word| !word.is_empty())
}

/// A GUID that is written with `0x`.
pub(crate) fn guid_of(word: &str) -> Option<Guid> {
    let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"))?;
    u64::from_str_radix(digits, 16).ok().map(Guid)
}

fn lid_of(word: &str) -> Option<Lid> {
    word.parse().ok().map(Lid)
}

fn port_of(word: &str) -> Option<u8> {
    word.parse().ok().filter(|port| (1..=MAX_PORTS).contains(port))
}

/// The error for a line that starts as one of `format` does, and does not go on so.
fn damaged_line(source: &Source<'_>, line: usize, format: &str) -> InputError {
    let is_last = source.lines().last().is_some_and(|(last, _)| last == line);
    let error = if is_last && !source.text.ends_with(['\n', '\r']) {
        InputError::new(InputErrorKind::CutShort, "the file is cut short in this line")
    } else {
        let cause = format!(
            "this is not a whole line of {format}; if a terminal has wrapped or cut it, have the \
             tool write to a file"
        );
        InputError::new(InputErrorKind::Syntax, cause)
    };
    error.at(source.name, line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speed_is_a_name_or_the_gigabits_of_a_lane() {
        assert_eq!(["qdr", "10", "10.0"].map(speed_of), [Some(Speed::Qdr); 3]);
        assert_eq!(["???", "", "11"].map(speed_of), [None; 3]);
    }

    #[test]
    fn the_link_info_of_ibqueryerrors_is_not_iblinkinfo() {
        let line = r#"3 2[  ] ==( 1X 2.5 Gbps Active/  LinkUp)==> 0x40 13 1[  ] "io" ( )"#;
        assert_eq!(DumpFormat::of_line(line), Some(DumpFormat::Iblinkinfo));
        assert_eq!(DumpFormat::of_line(&format!("  Link info: {line}")), None);
    }
}
