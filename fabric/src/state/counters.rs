//! Counters as `ibqueryerrors` and `perfquery` print them, and ibdiagnet2's `PM_INFO` table.
//!
//! ```text
//! Errors for "host3 mlx5_0"
//!    GUID 0x2c90300b00030 port 1: [PortXmitDiscards == 7 (7.000)] [PortXmitWait == 12]
//!
//! # Port counters: Lid 3 port 2 (CapMask: 0x9300)
//! SymbolErrorCounter:..............65535
//! ```

use std::sync::Arc;

use madlab_mad::wire::{Description, Guid, Lid, parse_number};

use super::counter_names::{counter_named, is_detail, true_counter};
use super::{Contents, NodeName, Reading, after, guid_at_start};
use crate::topology::Source;
use crate::topology::dumps::db_csv;
use crate::{Counter, InputError};

const PM_INFO: &str = "PM_INFO";
/// The port number that selects all of a node's ports.
const ALL_PORTS: u8 = 255;
/// ibdiagnet2 writes this, or one more, for a counter that it could not read.
const NOT_READ: u64 = u64::MAX - 1;

#[derive(Default)]
pub(super) struct Reader {
    /// What the last `Errors for` line has said.
    heading_guid: Option<Guid>,
    description: Option<Arc<str>>,
    open: Option<(Reading, Body)>,
}

enum Body {
    /// `ibqueryerrors`: the row's text without spaces, since a terminal or a mail may have wrapped it.
    Brackets { row: String, is_in_brackets: bool },
    /// `perfquery`: a line for each counter.
    Fields { is_extended: bool },
}

/// A port's number, or `None` for all ports.
fn port_number(word: &str) -> Result<Option<u8>, std::num::ParseIntError> {
    let word = word.split(':').next().unwrap_or_default();
    let number = if word == "all" { ALL_PORTS } else { word.parse()? };
    Ok(Some(number).filter(|&number| number != ALL_PORTS))
}

impl Reader {
    /// Takes a trimmed line in lower case.
    pub fn take(&mut self, contents: &mut Contents, line: usize, text: &str) {
        if let Some(reading) = self.row_of_errors(line, text) {
            self.finish(contents);
            let body = Body::Brackets { row: String::new(), is_in_brackets: false };
            self.open = Some((reading, body));
            self.add_to_row(contents, line, &text[text.find('[').unwrap_or(text.len())..]);
        } else if let Some(reading) = heading_of_perfquery(line, text) {
            self.finish(contents);
            self.open = Some((reading, Body::Fields { is_extended: text.contains("extended") }));
        } else if after(text, "errors").chain(after(text, "counters")).next() == Some("for") {
            self.finish(contents);
            self.heading_guid = after(text, "for").next().and_then(guid_at_start);
            let quoted = text.split_once('"').and_then(|(_, rest)| rest.strip_suffix('"'));
            self.description =
                quoted.filter(|name| name.len() <= Description::BYTES).map(Arc::from);
        } else if text.starts_with('#') {
            contents.is_recognized |= after(text, "summary:").nth(2) == Some("checked,");
            self.finish(contents);
        } else {
            self.add_to_row(contents, line, text);
        }
    }

    fn add_to_row(&mut self, contents: &mut Contents, line: usize, text: &str) {
        match &mut self.open {
            Some((_, Body::Brackets { row, is_in_brackets })) => {
                // A shell's prompt may start with a bracket too, and `Link info` has an arrow.
                let has_counter =
                    text.contains("==") && !text.contains("==(") && !text.contains(")==");
                if *is_in_brackets || (text.starts_with('[') && (has_counter || row.is_empty())) {
                    row.extend(text.split_whitespace());
                    if let Some(last) = text.rfind(['[', ']']) {
                        *is_in_brackets = text[last..].starts_with('[');
                    }
                } else if has_counter {
                    contents.damaged.add(line);
                }
            }
            Some((reading, Body::Fields { .. })) => {
                let Some((name, value)) = text.rsplit_once(':') else { return };
                let name = name.split_whitespace().next_back().unwrap_or_default();
                if !reading.add(name, value.trim_start_matches(['.', ' ', '\t'])) {
                    contents.damaged.add(line);
                }
            }
            None => {}
        }
    }

    fn row_of_errors(&self, line: usize, text: &str) -> Option<Reading> {
        let mut words = after(text, "guid");
        let (guid, port) = match words.next() {
            Some(guid) => {
                (guid_at_start(guid)?, words.next().filter(|&w| w == "port").and(words.next())?)
            }
            // The oldest version has only the port, under a heading with the GUID.
            None if text.contains(": [") => (self.heading_guid?, text.split_whitespace().next()?),
            None => return None,
        };
        let number = port_number(Some(port).filter(|port| port.contains(':'))?).ok()?;
        // OpenSM's log names ports in the same way, and goes on in words.
        if words.next().is_some_and(|next| !next.starts_with('[')) && !port.contains('[') {
            return None;
        }
        let node = NodeName::Guid(guid, self.description.clone());
        Some(Reading { line, node, number, values: Vec::new() })
    }

    /// Ends the row that is being read.
    pub fn finish(&mut self, contents: &mut Contents) {
        let Some((mut reading, body)) = self.open.take() else { return };
        match body {
            Body::Brackets { row, .. } if !reading.add_row(&row) => {
                contents.damaged.add(reading.line)
            }
            Body::Fields { is_extended: false } => reading.forget_false_qp1_drops(),
            _ => {}
        }
        contents.is_recognized = true;
        contents.readings.push(reading);
    }
}

fn heading_of_perfquery(line: usize, text: &str) -> Option<Reading> {
    let (name, address) = text.split_once("counters:")?;
    let number = port_number(after(address, "port").next().filter(|_| name.contains("port"))?);
    // A port that has no LID yet is shown by its directed route, which names no node.
    let lid = Lid(after(address, "lid").next().and_then(parse_number).unwrap_or(0));
    Some(Reading { line, node: NodeName::Lid(lid), number: number.ok()?, values: Vec::new() })
}

impl Reading {
    /// Adds a counter, if the lab has one of that name. False if its value is no number.
    pub(super) fn add(&mut self, name: &str, value: &str) -> bool {
        let Some(counter) = counter_named(name) else { return true };
        parse_number(value.trim()).map(|value| self.keep_highest(counter, value)).is_some()
    }

    /// Adds the `[NAME==VALUE]` items of `ibqueryerrors`. False if one cannot be read.
    fn add_row(&mut self, row: &str) -> bool {
        let (mut is_whole, mut total) = (true, None);
        for item in row.split('[').skip(1) {
            let mut read = || {
                let (name, rest) = item.split_once("==")?;
                let value = rest.split_once(['(', ']'])?.0;
                let counter = counter_named(name);
                if !counter.is_some_and(is_detail) {
                    total = counter;
                }
                match counter.and_then(|named| true_counter(named, total)) {
                    Some(counter) => parse_number(value).map(|it| self.keep_highest(counter, it)),
                    None => Some(()),
                }
            };
            is_whole &= read().is_some();
        }
        is_whole
    }

    /// libibmad takes the narrow QP1Dropped from the bytes of VL15Dropped.
    fn forget_false_qp1_drops(&mut self) {
        let vl15 = self.values.iter().find(|(counter, _)| *counter == Counter::VL15Dropped);
        if let Some(&(_, dropped)) = vl15 {
            self.values.retain(|&value| value != (Counter::QP1Dropped, dropped));
        }
    }

    /// A row may have a narrow counter that has stopped at its top, beside the extended one.
    fn keep_highest(&mut self, counter: Counter, value: u64) {
        match self.values.iter_mut().find(|(own, _)| *own == counter) {
            Some((_, known)) => *known = value.max(*known),
            None => self.values.push((counter, value)),
        }
    }
}

pub(super) fn is_sign_of_db_csv(line: &str) -> bool {
    db_csv::is_start_of_nodes(line) || db_csv::is_marker(line, "START_", PM_INFO)
}

pub(super) fn read_db_csv(source: &Source<'_>, contents: &mut Contents) -> Result<(), InputError> {
    let mut columns: Option<Vec<Option<Counter>>> = None;
    db_csv::read_table(source, PM_INFO, |row| {
        let columns =
            columns.get_or_insert_with(|| row.heading.iter().copied().map(counter_named).collect());
        let guid = match row.optional("PortGUID").filter(|&guid| guid != 0) {
            Some(guid) => guid,
            None => row.number("NodeGUID")?,
        };
        let number = Some(row.optional("PortNum").map_or_else(|| row.number("PortNumber"), Ok)?);
        let node = NodeName::Guid(Guid(guid), None);
        let mut reading = Reading { line: row.line, node, number, values: Vec::new() };
        let mut is_whole = row.fields.len()
            >= columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        for (counter, text) in columns.iter().zip(&row.fields) {
            let (Some(counter), text) = (*counter, text.trim()) else { continue };
            match parse_number::<u64>(text) {
                Some(NOT_READ..) => {}
                Some(value) => reading.keep_highest(counter, value),
                None => is_whole &= ["", "-1", "N/A", "NA", "ERR"].contains(&&*text.to_uppercase()),
            }
        }
        if !is_whole {
            contents.damaged.add(row.line);
        }
        contents.readings.push(reading);
        Ok(())
    })?;
    contents.is_recognized = true;
    if columns.is_none() {
        contents.gap = Some("it has no counters, since it has no rows of PM_INFO");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use Counter::*;

    use super::super::StateFile;
    use super::super::samples::contents;
    use super::*;

    fn values(text: &str) -> Vec<(Counter, u64)> {
        let file = contents(text);
        assert_eq!(file.damaged.count, 0);
        file.readings.into_iter().flat_map(|reading| reading.values).collect()
    }

    #[test]
    fn the_rounded_figure_is_passed_over() {
        let row = " GUID 0x10 port 2: [XmtDiscards == 7] [PortXmitData == 9 (infPB)]";
        assert_eq!(values(row), [(PortXmitDiscards, 7), (PortXmitData, 9)]);
    }

    #[test]
    fn a_detail_is_of_the_total_that_it_follows() {
        let row = |first, second| {
            format!(
                "GUID 0x10 port 2: [PortRcvErrors == 1] {first} [PortXmitDiscards == 2] {second}"
            )
        };
        let swapped = row(
            "[PortInactiveDiscards == 3]",
            "[PortDLIDMappingErrors == 4] [PortLoopingErrors == 5]",
        );
        let right = row("[PortLocalPhysicalErrors == 3]", "[PortSwHOQLifetimeLimitDiscards == 4]");
        let expected = [
            (PortRcvErrors, 1),
            (PortLocalPhysicalErrors, 3),
            (PortXmitDiscards, 2),
            (PortSwHOQLifetimeLimitDiscards, 4),
        ];
        assert_eq!([values(&swapped), values(&right)], [expected; 2]);
    }

    #[test]
    fn a_narrow_qp1_count_that_repeats_vl15s_is_left_out() {
        let text = |kind| format!("# Port {kind}: Lid 3 port 2\nQP1Dropped:..5\nVL15Dropped:..5");
        assert_eq!(values(&text("counters")), [(VL15Dropped, 5)]);
        assert_eq!(values(&text("extended counters")), [(QP1Dropped, 5), (VL15Dropped, 5)]);
    }

    #[test]
    fn a_wrapped_row_is_joined() {
        let row =
            "GUID 0x10 port 2:\n[LinkDowned == 1] [PortRcvEr\nrors == 12\n34]\n[VL15Dropped ==\n5]";
        assert_eq!(values(row), [(LinkDownedCounter, 1), (PortRcvErrors, 1234), (VL15Dropped, 5)]);
    }

    #[test]
    fn a_prompt_is_no_part_of_the_row_above_it() {
        let row = "GUID 0x10 port 2: [LinkDowned == 1]\r[root@login ~]# exit\rlogout";
        assert_eq!(values(row), [(LinkDownedCounter, 1)]);
    }

    #[test]
    fn a_value_that_is_cut_short_is_left_out_and_counted() {
        let file = contents("GUID 0x10 port 2: [LinkDowned == 1] [PortRcvErrors == 12");
        assert_eq!((file.readings[0].values.len(), file.damaged.count), (1, 1));
    }

    #[test]
    fn the_oldest_rows_take_the_guid_of_their_heading() {
        assert_eq!(values("Errors for 0x10 \"s\"\n  12: [RcvErrors == 3]"), [(PortRcvErrors, 3)]);
    }

    #[test]
    fn a_line_of_a_log_that_names_a_port_is_no_row() {
        assert!(StateFile::from_text("0x01 -> GUID 0x10 port 2: link is down").is_err());
    }

    #[test]
    fn a_healthy_cluster_has_no_rows() {
        assert_eq!(values("\n## Summary: 9 nodes checked, 0 bad nodes found\n"), []);
    }

    #[test]
    fn perfquerys_details_are_read_and_its_samples_are_not() {
        let text = "# PortRcvErrorDetails counters: Lid 3 port 2\nPortMalformedPktErrors:....4\n\
            # PortSamplesControl: Lid 3 port 2\nPortXmitData:....1\n";
        assert_eq!(values(text), [(PortMalformedPacketErrors, 4)]);
    }

    #[test]
    fn an_extended_column_wins_unless_it_is_no_count() {
        let text = "START_PM_INFO\nNodeGUID,PortNumber,SymbolErrorCounter,SymbolErrorCounterExt,\
            PortXmitWait,PortXmitWaitExt,QP1DroppedExt\n0x10,1,65535,70000,5,0xfffffffffffffffe,N/A\n\
            END_PM_INFO\nSTART_PM_DELTA\nNodeGUID,PortNumber,PortXmitWait\n0x10,1,9\nEND_PM_DELTA\n";
        assert_eq!(values(text), [(SymbolErrorCounter, 70000), (PortXmitWait, 5)]);
    }
}
