//! `madlab decode`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use madlab::Sighting;
use madlab::decode::{CAPTURE_START, CaptureReader, DecodeError, DecodedMad, is_capture, read_mad};
use madlab_fabric::topology::check_not_packed;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::{Output, warn};
use crate::show;
use crate::values::{self, file_error};

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab decode sweep.pcap
  madlab decode mad.hex --json")]
pub struct Args {
    /// A MAD in hex or binary, or a capture in pcap, pcapng or ERF [default: standard input]
    #[arg(default_value = "-", hide_default_value = true)]
    file: PathBuf,
    /// For a capture, show every field and not one line for each MAD
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut input = values::open(&self.file)?;
        let mut start = Vec::new();
        let read = input.by_ref().take(CAPTURE_START as u64).read_to_end(&mut start);
        read.map_err(|error| file_error(&self.file, &error))?;
        check_not_packed(&start).map_err(|error| self.bad_input(error))?;
        let input = start.as_slice().chain(input);
        if is_capture(&start) { self.show_capture(input) } else { self.show_mad(input) }
    }

    /// Whether the input may still be being written, as a pipe is.
    fn is_live(&self) -> bool {
        let path = if values::is_stdin(&self.file) { Path::new("/dev/stdin") } else { &self.file };
        !path.is_file()
    }

    fn bad_input(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::usage(cause).during(self.file.display())
    }

    fn show_mad(&self, input: impl Read) -> Outcome {
        let bytes = read_mad(input).map_err(|error| match error {
            DecodeError::Read(error) => file_error(&self.file, &error).into(),
            error => self.bad_input(error),
        })?;
        let mad = DecodedMad::new(&bytes);
        let mut output = self.options.output();
        output.put(|| json!(mad), || mad)?;
        output.flush()
    }

    fn show_capture(&self, input: impl Read) -> Outcome {
        let mut output = self.options.output();
        let mut capture = CaptureReader::new(input).map_err(|error| self.bad_input(error))?;
        let is_live = self.is_live();
        let shown = capture.by_ref().try_for_each(|sighting| {
            self.show_sighting(&mut output, &sighting.map_err(|error| self.bad_input(error))?)?;
            if is_live { output.flush() } else { Ok(()) }
        });
        output.flush()?;
        let (skipped, records) = (capture.skipped(), capture.records());
        if !skipped.is_empty() {
            let total: u64 = skipped.values().sum();
            let reasons: Vec<_> =
                skipped.iter().map(|(why, count)| format!("{count} {why}")).collect();
            warn(format_args!("skipped {total} of {records} records: {}", reasons.join(", ")));
        } else if records == 0 {
            warn("the capture has no records");
        }
        shown
    }

    fn show_sighting(&self, output: &mut Output, sighting: &Sighting) -> Outcome {
        show::put_sighting(output, sighting, capture_time(sighting.time))?;
        if self.full {
            output.heading(format_args!("{}\n", DecodedMad::new(&sighting.bytes)))?;
        }
        Ok(())
    }
}

/// The date and time in UTC, or the seconds of a clock that started at zero, as a virtual one does.
fn capture_time(time: Duration) -> String {
    // RFC 3339 ends with the year 9999.
    if (YEAR..8000 * YEAR).contains(&time) {
        humantime::format_rfc3339_micros(SystemTime::UNIX_EPOCH + time).to_string()
    } else {
        format!("{:.6}", time.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_shown_as_a_date() {
        let time = Duration::from_micros(1_700_000_000_000_042);
        assert_eq!(capture_time(time), "2023-11-14T22:13:20.000042Z");
    }

    #[test]
    fn a_virtual_time_is_shown_in_seconds() {
        assert_eq!(capture_time(Duration::from_millis(1500)), "1.500000");
    }
}
