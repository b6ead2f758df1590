//! Results on standard output; progress and warnings on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use madlab_mad::wire::steers_terminal;
use serde_json::Value;

use crate::failure::Outcome;

/// Work that takes less than this shows no progress.
const QUIET_START: Duration = Duration::from_millis(500);
const TERMINAL_PAUSE: Duration = Duration::from_millis(100);
const LOG_PAUSE: Duration = Duration::from_secs(2);

/// Standard output, for people or for scripts.
pub struct Output {
    pub json: bool,
    pub out: BufWriter<StdoutLock<'static>>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, out: BufWriter::new(io::stdout().lock()) }
    }

    /// One result, in whichever form is wanted. It stays buffered until [`Output::flush`].
    pub fn put<T: Display>(
        &mut self,
        object: impl FnOnce() -> Value,
        text: impl FnOnce() -> T,
    ) -> Outcome {
        if self.json {
            writeln!(self.out, "{}", escaped(object().to_string()))?;
        } else {
            writeln!(self.out, "{}", text())?;
        }
        Ok(())
    }

    /// A line that is left out of JSON.
    pub fn heading(&mut self, text: impl Display) -> Outcome {
        if !self.json {
            writeln!(self.out, "{text}")?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Outcome {
        Ok(self.out.flush()?)
    }
}

/// Escapes the characters that control a terminal and that JSON does not escape by itself.
fn escaped(json: String) -> String {
    if !json.contains(steers_terminal) {
        return json;
    }
    json.chars()
        .map(|c| if steers_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
        .collect()
}

/// A number with its noun, such as `1 link` or `2 links`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Gives the first few warnings, and counts the others: a pattern may fit thousands of ports.
pub fn warn_of_each(mut warnings: impl Iterator<Item = String>) {
    const SHOWN: usize = 8;
    warnings.by_ref().take(SHOWN).for_each(warn);
    match warnings.count() {
        0 => {}
        more => warn(format_args!("and {more} more like these")),
    }
}

/// A spinner on a terminal, and otherwise a line now and then.
pub struct Progress {
    next_update: Instant,
    spinner: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { next_update: Instant::now() + QUIET_START, spinner: None }
    }

    pub fn show(&mut self, activity: impl Display) {
        let now = Instant::now();
        if now < self.next_update {
            return;
        }
        if io::stderr().is_terminal() {
            let spinner = self.spinner.get_or_insert_with(ProgressBar::new_spinner);
            spinner.set_message(activity.to_string());
            spinner.tick();
            self.next_update = now + TERMINAL_PAUSE;
        } else {
            note(activity);
            self.next_update = now + LOG_PAUSE;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}
