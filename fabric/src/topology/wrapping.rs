//! Noticing that a terminal has wrapped or cut the long lines of `ibnetdiscover`.
//!
//! A link's rate is the last word of its line, so such a file still parses, but loses its rates.
//! A line without a rate proves nothing by itself: old versions wrote none, and people add lines
//! by hand.

use super::assemble::Place;
use super::line::Ending;

/// What to do about it.
pub(super) const REMEDY: &str = "write the tool's output straight to a file";

/// What the ends of a file's lines have shown.
#[derive(Debug, Default)]
pub(super) struct LineEnds {
    /// The first line that lacks its end, and how many do.
    first_short: Option<Place>,
    short: usize,
    /// A line stops where no tool would stop it, or the rest of a line stands by itself.
    has_break: bool,
    has_rate: bool,
    has_comment_without_rate: bool,
}

impl LineEnds {
    pub fn note(&mut self, place: Place, ending: Ending) {
        match ending {
            Ending::Rate => self.has_rate = true,
            Ending::Broken => self.has_break = true,
            Ending::NoRate => self.has_comment_without_rate = true,
            Ending::NoComment => {}
        }
        if ending != Ending::Rate {
            self.first_short = Some(self.first_short.map_or(place, |first| first.min(place)));
            self.short += 1;
        }
    }

    /// Notes a line that looks like the rest of the one above it.
    pub fn note_continuation(&mut self) {
        self.has_break = true;
    }

    /// The first line that looks wrapped or cut, and how many do.
    pub fn damage(&self) -> Option<(Place, usize)> {
        let is_damaged = self.has_break || (self.has_rate && self.has_comment_without_rate);
        Some((self.first_short.filter(|_| is_damaged)?, self.short))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Topology;
    use super::super::samples::{IBNETDISCOVER, read, refusal};

    fn with_each_line(change: impl Fn(&str) -> String) -> String {
        IBNETDISCOVER.lines().map(|line| change(line) + "\n").collect()
    }

    /// Checks, for each width that shortens a line, that the reader says so.
    fn assert_noticed_at_every_width(shorten: impl Fn(&str, usize) -> String) {
        let longest = IBNETDISCOVER.lines().map(str::len).max().unwrap();
        for width in 30..longest {
            let text = with_each_line(|line| match line.len() > width {
                true => shorten(line, width),
                false => line.into(),
            });
            let said = match Topology::from_text(&text) {
                Ok(topology) => topology.warnings().join("\n"),
                Err(error) => error.to_string(),
            };
            assert!(said.contains("wrapped or cut"), "width {width}: {said}\n{text}");
        }
    }

    #[test]
    fn lines_that_are_cut_are_noticed() {
        assert_noticed_at_every_width(|line, width| line[..width].into());
    }

    #[test]
    fn lines_that_are_wrapped_are_noticed() {
        assert_noticed_at_every_width(|line, width| [&line[..width], &line[width..]].join("\n"));
    }

    #[test]
    fn lines_that_are_wrapped_between_words_are_noticed() {
        assert_noticed_at_every_width(|line, width| {
            let (head, rest) = line.split_at(line[..width].rfind([' ', '\t']).unwrap() + 1);
            [head, rest].join("\n")
        });
    }

    #[test]
    fn one_warning_gives_the_first_line_and_the_links_that_lost_their_rate() {
        let topology = read(&IBNETDISCOVER.replace(" 4xFDR10", "\n4xFDR10"));
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(
            warning.starts_with("topology:6: lines look wrapped or cut (2 in all"),
            "{warning}"
        );
        assert!(warning.contains("1 of 2 links"), "{warning}");
    }

    #[test]
    fn a_file_that_only_ends_early_is_not_called_wrapped() {
        let end = IBNETDISCOVER.rfind("of rack").unwrap();
        assert!(!refusal(&IBNETDISCOVER[..end]).to_string().contains("wrapped"));
    }

    #[test]
    fn an_old_file_with_no_rates_at_all_gets_no_warning() {
        let text = IBNETDISCOVER.replace(" 4xFDR10", "").replace(" 4xEDR", "");
        assert!(read(&text).warnings().is_empty());
    }

    #[test]
    fn a_cable_that_was_added_by_hand_gets_no_warning() {
        let added = "[1] \"H-00000000000000c0\"[1]\nCa 1 \"H-00000000000000c0\"\n[1] \"H-00000000000000b0\"[1]";
        let topology = read(&format!("{IBNETDISCOVER}{added}\n"));
        assert!(topology.warnings().iter().all(|warning| !warning.contains("wrapped")));
    }
}
