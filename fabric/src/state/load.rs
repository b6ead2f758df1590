//! Writing the rows of state files into a fabric.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use madlab_mad::wire::Lid;
use rustc_hash::FxHashMap;

use super::addresses::{self, Claims};
use super::directory::{Directory, is_made_up};
use super::outcome::Outcome;
use super::{NodeName, StateFile, Table};
use crate::{Fabric, ForwardingTable, InputError, NodeId};

/// The values at which counters of 4, 8, 16 and 32 bits stop.
const NARROW_TOPS: [u64; 4] = [0xf, 0xff, 0xffff, 0xffff_ffff];

/// What is left to do once state files have given a fabric its LIDs and tables.
#[derive(Debug, Default)]
pub struct LoadedState {
    /// The LIDs that each loaded table speaks for. Its switch needs routes for the others.
    pub known: BTreeMap<NodeId, Vec<RangeInclusive<u16>>>,
    /// Which ports have lost the topology's LIDs, and which switches have no table.
    pub warnings: Vec<String>,
    files: Vec<(StateFile, Outcome)>,
    directory: Directory,
    /// The ports that had a LID before the first sweep.
    holders: Claims,
}

impl Fabric {
    /// Takes the LIDs and forwarding tables of state files. Where two files differ, the later counts.
    pub fn load_state(&mut self, files: &[StateFile]) -> Result<LoadedState, InputError> {
        let mut loaded = LoadedState::default();
        if files.is_empty() {
            return Ok(loaded);
        }
        let directory = Directory::of(self);
        let mut outcomes: Vec<Outcome> = files.iter().map(|_| Outcome::default()).collect();
        let parts = || {
            (0..).zip(files).flat_map(|(at, file)| file.parts.iter().map(move |part| (at, part)))
        };

        let (mut tables, mut claims, holders) =
            (Vec::new(), Claims::new(), addresses::holders(self));
        for (at, part) in parts() {
            let outcome: &mut Outcome = &mut outcomes[at];
            for table in &part.tables {
                if let Some(node) = directory.switch(self, table.switch) {
                    tables.push((node, table));
                    outcome.fitting += 1;
                } else {
                    outcome.tables += 1;
                    outcome.note_example(part, table.line);
                }
            }
            for (&lid, owner) in &part.owners {
                let named = match owner.number {
                    Some(number) => directory.port(self, owner.guid, number),
                    None => directory.ports.get(&owner.guid).copied(),
                };
                let has_unnamed_holder =
                    || holders.get(&lid).is_some_and(|&port| is_made_up(self[port].guid));
                if let Some(port) = named {
                    claims.insert(lid, self.end_port(port));
                    // A snapshot's LIDs are state of their own, and a table's are only comments.
                    outcome.fitting += usize::from(owner.number.is_some());
                } else if !has_unnamed_holder() {
                    outcome.routes += owner.rows;
                    outcome.note_example(part, owner.line);
                }
            }
        }
        let moved = addresses::assign(self, claims, &tables);
        loaded.known = self.write_tables(&tables);
        if moved > 0 {
            loaded.warnings.push(format!(
                "the state is for other LIDs than the topology has, so {moved} port(s) have a new LID"
            ));
        }
        if !tables.is_empty() {
            loaded.warnings.extend(self.missing_tables(&loaded.known));
        }
        loaded.files = files.iter().cloned().zip(outcomes).collect();
        Ok(LoadedState { directory, holders: addresses::holders(self), ..loaded })
    }

    /// A warning for the switches that have no table. Without it, a check of the routes that the
    /// manager makes up for them would pass for a check of the cluster.
    fn missing_tables(&self, known: &BTreeMap<NodeId, Vec<RangeInclusive<u16>>>) -> Option<String> {
        let switches = || self.nodes().filter(|&node| self[node].is_switch());
        let is_known =
            |node| known.get(&node).is_some_and(|all| all.iter().any(|it| !it.is_empty()));
        let mut missing =
            switches().filter(|&node| self[node].forwarding.top == Lid(0) && !is_known(node));
        let first = self[missing.next()?].guid;
        let (count, all) = (missing.count() + 1, switches().count());
        Some(format!(
            "the state has no forwarding table for {count} of the {all} switches, such as {first}"
        ))
    }

    /// Gives the LIDs that each switch's table then speaks for.
    fn write_tables(
        &mut self,
        tables: &[(NodeId, &Table)],
    ) -> BTreeMap<NodeId, Vec<RangeInclusive<u16>>> {
        // A switch whose top is below the others' has no routes above it, which is a fault to keep.
        let highest = tables.iter().map(|(_, table)| *table.known.end()).max().unwrap_or(0);
        let mut known = BTreeMap::<NodeId, Vec<_>>::new();
        for &(node, table) in tables {
            let had_own_table = self[node].forwarding.top != Lid(0) && !known.contains_key(&node);
            let ranges = known.entry(node).or_default();
            let forwarding = &mut self[node].forwarding;
            if table.is_whole {
                *forwarding = ForwardingTable::default();
                *ranges = vec![0..=highest];
            } else {
                ranges.extend(had_own_table.then_some(0..=forwarding.top.0));
                ranges.push(table.known.clone());
            }
            forwarding.top = forwarding.top.max(Lid(table.top));
            write_table(forwarding, table);
        }
        known.values_mut().for_each(|ranges| ranges.dedup());
        known
    }
}

fn write_table(forwarding: &mut ForwardingTable, table: &Table) {
    let blocks =
        (0..=usize::from(table.top) / ForwardingTable::BLOCK).map(|at| forwarding.block(at));
    let mut blocks: Vec<_> = blocks.collect();
    let exits = blocks.as_flattened_mut();
    let known = usize::from(*table.known.start())..=usize::from(*table.known.end());
    exits.get_mut(known).unwrap_or_default().fill(ForwardingTable::NO_PORT);
    table.entries.iter().for_each(|&(lid, port)| exits[usize::from(lid)] = port);
    blocks.iter().enumerate().for_each(|(at, block)| forwarding.set_block(at, block));
}

impl LoadedState {
    /// Sets the counters, and gives a warning for each file that did not all fit. This comes after the
    /// first sweep, whose own MADs would add to them.
    pub fn write_counters(self, fabric: &mut Fabric) -> Result<Vec<String>, InputError> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let holders = addresses::holders(fabric);
        let (mut values, mut warnings) = (FxHashMap::default(), Vec::new());
        for (file, mut outcome) in self.files {
            let parts = file.parts.iter();
            for (part, reading) in
                parts.flat_map(|part| part.readings.iter().map(move |row| (part, row)))
            {
                let Some(port) = self.directory.port_of(fabric, &holders, reading) else {
                    if reading.number.is_none() {
                        outcome.sums += 1;
                    } else {
                        outcome.readings += 1;
                        outcome.note_example(part, reading.line);
                    }
                    continue;
                };
                outcome.fitting += 1;
                if matches!(reading.node, NodeName::Lid(lid) if !self.holders.contains_key(&lid.0))
                {
                    outcome.by_new_lid += 1;
                }
                for &(counter, value) in &reading.values {
                    let known = values.entry((port, counter as usize)).or_insert(value);
                    // A narrow counter at its top says only that the count is at least that.
                    *known = if NARROW_TOPS.contains(&value) { value.max(*known) } else { value };
                    fabric[port].counters.set(counter, *known);
                }
            }
            warnings.extend(outcome.report(&file)?);
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::Flavor;

    use super::super::samples::{TABLE, loaded, with_lids};
    use super::*;
    use crate::Counter;
    use crate::InputErrorKind::NoSuchNode;
    use crate::testing::port;

    fn load(files: &[&str]) -> Result<(Fabric, Vec<String>), InputError> {
        loaded(&with_lids([1, 4, 6]), files)
    }

    fn symbol_errors(files: &[&str], at: &str) -> u64 {
        let (fabric, _) = load(files).unwrap();
        fabric[port(&fabric, at)].counters.get(Counter::SymbolErrorCounter, Flavor::Ib)
    }

    #[test]
    fn a_host_is_found_by_the_guid_of_its_port_or_of_its_node() {
        for guid in ["0x21", "0x20"] {
            assert_eq!(
                symbol_errors(&[&format!("GUID {guid} port 1: [SymbolErrors == 7]")], "a:1"),
                7
            );
        }
    }

    #[test]
    fn a_later_file_counts_unless_its_counter_is_full() {
        let wide = "GUID 0x10 port 2: [SymbolErrorCounter == 70000]";
        let narrow = |value| format!("# Port counters: Lid 1 port 2\nSymbolErrorCounter:..{value}");
        assert_eq!(symbol_errors(&[wide, &narrow(65535)], "s:2"), 70000);
        assert_eq!(symbol_errors(&[wide, &narrow(3)], "s:2"), 3);
    }

    #[test]
    fn rows_that_fit_no_node_are_counted_in_one_warning() {
        let rows = "GUID 0x99 port 1: [RcvErrors == 1]\nGUID 0x10 port 9: [RcvErrors == 1]\n";
        let text = [TABLE, rows, "dump_ucast_routes: Switch 0x77\n"].concat();
        assert_eq!(
            load(&[&text]).unwrap().1,
            ["state: no node fits 1 forwarding table and 2 rows of counters, such as at state:9"]
        );
    }

    #[test]
    fn a_file_that_fits_nothing_is_refused() {
        let error = load(&[TABLE, "\nGUID 0x99 port 1: [RcvErrors == 1]"]).unwrap_err();
        assert_eq!((error.kind(), error.line()), (NoSuchNode, Some(2)));
    }

    #[test]
    fn a_range_replaces_only_its_own_entries() {
        let range =
            "Unicast lids [0x4-0x5] of switch Lid 1 guid 0x10 (s):\n0x0005 002\n1 lids dumped";
        let (fabric, _) = load(&[TABLE, range]).unwrap();
        let table = &fabric.node_of(port(&fabric, "s:0")).forwarding;
        assert_eq!([4, 5, 6].map(|lid| table.exit(Lid(lid))), [None, Some(2), Some(2)]);
    }
}
