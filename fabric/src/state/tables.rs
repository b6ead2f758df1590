//! Forwarding tables as `dump_fts` and `ibroute` print them, OpenSM's dump of them, and `.fdbs`.
//!
//! ```text
//! Unicast lids [0x0-0x1e] of switch Lid 2 guid 0x0002c90300a00010 (leaf):
//! 0x000a 012 : (Channel Adapter portguid 0x0002c90300b00010: 'host1')
//! 10 valid lids dumped
//!
//! dump_ucast_routes: Switch 0x0002c90300a00010
//! 0x000A : 012  : 02   : yes
//! 0x000B : UNREACHABLE
//! ```

use std::ops::RangeInclusive;

use madlab_mad::wire::{Lid, parse_number};

use super::{Contents, Owner, Table, after, guid_at_start};
use crate::ForwardingTable;

/// Every tool pads a port with zeros to this width.
const PORT_DIGITS: usize = 3;
/// They pad a LID, with its `0x`, to this width.
const LID_WIDTH: usize = 6;
/// What a table speaks for until its first entry, if its heading has no range.
const NO_LIDS: RangeInclusive<u16> = RangeInclusive::new(1, 0);

#[derive(Default)]
pub(super) struct Reader {
    open: Option<Open>,
    /// The top LID of the last complete table of a `.fdbs` file, whose headings have no range.
    fdbs_top: u16,
}

/// A table whose entries are being read.
struct Open {
    table: Table,
    style: Style,
    highest_listed: Option<u16>,
    /// Whether the entries are those of a private table, which adaptive routing uses.
    is_in_private_table: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// The heading has a range, and a count follows the entries.
    Ranged,
    /// There is a line for each LID up to the top.
    Fdbs,
}

fn heading(line: usize, text: &str) -> Option<Open> {
    let (switch, known, style) = if text.contains("dump_ucast_routes:") {
        (after(text, "switch").next()?, NO_LIDS, Style::Fdbs)
    } else {
        let (first, last) = text.split_once('[')?.1.split_once(']')?.0.split_once('-')?;
        let lid = |word: &str| Some(parse_number::<u16>(word.trim())?.min(Lid::MAX_UNICAST.0));
        (after(text, "guid").next()?, lid(first)?..=lid(last)?, Style::Ranged)
    };
    let (switch, top) = (guid_at_start(switch)?, *known.end());
    let table = Table { line, switch, top, known, is_whole: false, entries: Vec::new() };
    Some(Open { table, style, highest_listed: None, is_in_private_table: false })
}

/// The LID and the port of an entry, which has lost its `0x`.
fn entry(text: &str) -> Option<(u16, u8)> {
    let is_separator = |c: char| c.is_whitespace() || c == ':' || c == '#';
    let mut words = text.split(is_separator).filter(|word| !word.is_empty());
    let lid = u16::from_str_radix(words.next()?, 16).ok().filter(|&lid| lid <= Lid::MAX_UNICAST.0);
    let port = match words.next()? {
        "unreachable" => ForwardingTable::NO_PORT,
        // A line that ends in part of a padded port would give another port.
        cut if cut.len() < PORT_DIGITS && cut.starts_with('0') && text.ends_with(cut) => {
            return None;
        }
        digits => digits.parse().ok()?,
    };
    Some((lid?, port))
}

impl Reader {
    /// Takes a trimmed line in lower case. True if it is an entry, and so of no other format.
    pub fn take(&mut self, contents: &mut Contents, line: usize, text: &str) -> bool {
        if let Some(open) = &mut self.open
            && let Some(text) = text.strip_prefix("0x")
        {
            open.add(contents, line, text);
            return true;
        }
        if text.strip_prefix("0x").and_then(entry).is_some() && text.find(' ') == Some(LID_WIDTH) {
            // Its table's heading is missing.
            contents.damaged.add(line);
        }
        let follows =
            |one, next| after(text, one).next().is_some_and(|word| word.starts_with(next));
        if follows("unicast", "lids") || text.contains("dump_ucast_routes:") {
            // In a `.fdbs` file, only the next heading shows that a table is complete.
            let is_complete =
                |open: &mut Open| open.style == Style::Fdbs && open.highest_listed.is_some();
            if let Some(Open { table, highest_listed, .. }) = self.open.take_if(is_complete) {
                let top = highest_listed.unwrap_or(0);
                contents.tables.push(Table { top, known: 0..=top, is_whole: true, ..table });
                self.fdbs_top = top;
            }
            self.finish(contents);
            contents.is_recognized = true;
            self.open = heading(line, text);
            if self.open.is_none() {
                contents.damaged.add(line);
            }
        } else if follows("multicast", "mlids") {
            self.finish(contents);
            contents.gap = Some("multicast tables are not loaded");
        } else if follows("lids", "dumped") {
            if let Some(open) = self.open.take() {
                contents.tables.push(open.into_complete_table());
            }
        } else if let Some((open, number)) = self.open.as_mut().zip(text.strip_prefix("plft_num:"))
        {
            open.is_in_private_table = number.trim() != "0";
        }
        false
    }

    /// Ends a table that has no last line of its own. It speaks only for the LIDs that it has reached.
    pub fn finish(&mut self, contents: &mut Contents) {
        let Some(Open { mut table, style, highest_listed, .. }) = self.open.take() else { return };
        let last = highest_listed.unwrap_or(0);
        let expected = if style == Style::Ranged { table.top } else { self.fdbs_top };
        if last < expected {
            contents.damaged.add(table.line);
        }
        (table.known, table.top) = (*table.known.start()..=last, table.top.max(last));
        contents.tables.push(table);
    }
}

impl Open {
    fn add(&mut self, contents: &mut Contents, line: usize, text: &str) {
        if self.is_in_private_table {
            return;
        }
        let Some((lid, port)) = entry(text) else { return contents.damaged.add(line) };
        self.highest_listed = self.highest_listed.max(Some(lid));
        if port == ForwardingTable::NO_PORT {
            return;
        }
        self.table.entries.push((lid, port));
        // A GUID that ends the line may have been cut.
        let named = after(text, "portguid").next().filter(|word| word.ends_with([':', ')']));
        if let Some(guid) = named.and_then(guid_at_start) {
            let new = Owner { line, guid, number: None, rows: 0 };
            let owner = contents.owners.entry(lid).or_insert(new);
            if owner.guid != guid {
                *owner = new;
            }
            owner.rows += 1;
        }
    }

    fn into_complete_table(self) -> Table {
        let Self { mut table, highest_listed, .. } = self;
        table.top = table.top.max(highest_listed.unwrap_or(0));
        // The diags do not read the last block if the top LID is the first in it.
        let lacks_top = table.top > 0
            && usize::from(table.top).is_multiple_of(ForwardingTable::BLOCK)
            && highest_listed < Some(table.top);
        table.is_whole = *table.known.start() == 0 && !lacks_top;
        table.known = *table.known.start()..=table.top - u16::from(lacks_top);
        table
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{contents, refusal};

    const HEAD: &str = "Unicast lids [0x0-0x9] of switch Lid 1 guid 0x10 (s):\n";

    #[test]
    fn a_port_is_decimal_with_leading_zeros() {
        let file =
            contents(&format!("{HEAD}0x0008 010 \n0x0009 255 : (illegal port)\n1 lids dumped"));
        assert_eq!(file.tables[0].entries, [(8, 10)]);
    }

    #[test]
    fn opensms_range_is_decimal() {
        let file = contents("Unicast lids [0-30] of switch Lid 1 guid 0x10 ('s'):\n30 lids dumped");
        assert_eq!((file.tables[0].top, file.tables[0].is_whole), (30, true));
    }

    #[test]
    fn a_table_that_is_cut_short_speaks_only_for_what_it_has() {
        let file = contents(&format!("{HEAD}0x0003 001 \n0x0004 01"));
        assert_eq!((file.tables[0].known.clone(), file.damaged.count), (0..=3, 2));
    }

    const LONG_FDBS: &str = "dump_ucast_routes: Switch 0x10\n0x0001 : 000\n0x0002 : 001\n";
    const SHORT_FDBS: &str = "dump_ucast_routes: Switch 0x20\n0x0001 : 001\n";

    #[test]
    fn a_fdbs_file_that_ends_in_a_shorter_table_is_cut_short() {
        let file = contents(&[LONG_FDBS, SHORT_FDBS].concat());
        assert_eq!((file.damaged.count, file.tables[1].is_whole), (1, false));
    }

    #[test]
    fn a_shorter_table_within_a_fdbs_file_is_all_that_its_switch_has() {
        let file = contents(&[SHORT_FDBS, LONG_FDBS].concat());
        assert_eq!((file.damaged.count, file.tables[0].is_whole), (0, true));
    }

    #[test]
    fn entries_without_a_heading_are_counted() {
        assert_eq!(contents(&format!("0x0003 001\n{HEAD}0 lids dumped")).damaged.count, 1);
    }

    #[test]
    fn a_top_lid_that_the_diags_leave_out_is_not_a_hole() {
        let file = contents(&format!("{}0x003f 001\n1 lids dumped", HEAD.replace("0x9", "0x40")));
        assert_eq!((file.tables[0].known.clone(), file.tables[0].top), (0..=63, 64));
    }

    #[test]
    fn only_the_first_private_table_is_read() {
        let file = contents(
            "osm_ucast_mgr_dump_ucast_routes: Switch 0x10\nPLFT_NUM: 0\n0x0001 : 003 : 00 : yes\n\
             0x0002 : 004  : HOPS UNKNOWN\n0x0003 : UNREACHABLE\nPLFT_NUM: 1\n0x0001 : 007 : 00 : yes",
        );
        assert_eq!((&file.tables[0].entries[..], file.tables[0].top), (&[(1, 3), (2, 4)][..], 3));
    }

    #[test]
    fn multicast_tables_alone_are_named() {
        let error =
            refusal("Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0x10 (s):\n0xc000 x");
        assert!(error.to_string().contains("multicast tables are not loaded"));
    }
}
