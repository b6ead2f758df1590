//! Changes to a lab, each at its time.

mod line;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use humantime::format_duration;

use crate::{Clock, Error, InputError, InputErrorKind, Lab, Result, SubnetManager};
use line::{Change, LineReader};

/// Changes to a lab, each at its time. A line of its text is `TIME COMMAND`, with a command of the
/// `madlab` program that changes a lab, and a time that counts from the start.
///
/// ```
/// use madlab::{Clock, Counter, Lab, Scenario};
///
/// let night = Scenario::from_text(
///     "0s   link damage leaf002:6 --ber 1e-9
///      10m  link down leaf002:6   # somebody pulls it",
/// )?;
/// let lab = Lab::builder().clock(Clock::Virtual).start()?;
/// night.play(&lab)?;
/// assert_eq!(lab.counters("leaf002:6")?[0].get(Counter::SymbolErrorCounter), 60_000);
/// # Ok::<(), madlab::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What errors call it.
    file: Option<PathBuf>,
    steps: Vec<Step>,
    speed: f64,
}

/// One command of a [`Scenario`].
#[derive(Clone, Debug)]
pub struct Step {
    /// Its line, counted from 1.
    pub line: usize,
    /// Its time as it is written, whatever the speed.
    pub time: Duration,
    /// Its words, with quotes where a shell would need them.
    pub command: String,
    change: Change,
}

impl Scenario {
    /// The most bytes in a scenario.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Reads a file. The files that its lines name are looked for beside it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| InputError::io(error).in_file(path))?;
        Self::read(path, path.parent().unwrap_or(Path::new("")), file)
    }

    /// Reads a stream, which errors call `name`.
    pub fn from_reader(name: &str, input: impl Read) -> Result<Self, InputError> {
        Self::read(Path::new(name), Path::new(""), input)
    }

    /// Reads a text.
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        Self::parse(None, Path::new(""), text.as_bytes())
    }

    fn read(name: &Path, folder: &Path, input: impl Read) -> Result<Self, InputError> {
        let mut bytes = Vec::new();
        let read = input.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| InputError::io(error).in_file(name))?;
        Self::parse(Some(name), folder, &bytes)
    }

    fn parse(file: Option<&Path>, folder: &Path, bytes: &[u8]) -> Result<Self, InputError> {
        let mut scenario = Self { file: file.map(Into::into), steps: Vec::new(), speed: 1.0 };
        if bytes.len() > Self::MAX_BYTES {
            let cause = format!("a scenario holds up to {} MiB", Self::MAX_BYTES >> 20);
            let error = InputError::new(InputErrorKind::Limit, cause);
            return Err(file.into_iter().fold(error, InputError::in_file));
        }
        let (text, _, has_replacements) = encoding_rs::UTF_8.decode(bytes);
        let mut reader = LineReader::new(folder);
        for (text, line) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            let refuse = |cause| scenario.error_at(line, InputErrorKind::Syntax, cause);
            let Some((time, words, change)) = reader.read(text).map_err(refuse)? else { continue };
            let command = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
            if has_replacements && command.contains(char::REPLACEMENT_CHARACTER) {
                return Err(refuse("this is not UTF-8; convert the file with iconv".into()));
            }
            if let Some(last) = scenario.steps.last().filter(|last| last.time > time) {
                return Err(refuse(format!(
                    "{} is before the {} of line {}; times count from the start, and go in order",
                    format_duration(time),
                    format_duration(last.time),
                    last.line
                )));
            }
            scenario.steps.push(Step { line, time, command, change });
        }
        Ok(scenario)
    }

    /// Has it wait this many times less between its lines. What the commands do stays as it is:
    /// rates are still for each second of the lab's clock, and a flap keeps its period.
    pub fn speed(self, speed: f64) -> Result<Self, InputError> {
        if !(speed > 0.0 && speed.is_finite()) {
            let cause = format!("a speed is a number above 0, and not {speed}");
            return Err(InputError::new(InputErrorKind::InvalidValue, cause));
        }
        Ok(Self { speed, ..self })
    }

    /// Its commands, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Finds the first line that this lab would refuse, and changes nothing. The lines are tried on
    /// a copy of the lab, so each may rely on what those before it have done.
    pub fn check(&self, lab: &Lab) -> Result<()> {
        let builder = Lab::builder().restore(&lab.save()?);
        let copy = builder.subnet_manager(SubnetManager::None).clock(Clock::Manual).start()?;
        let try_step = |step: &Step| step.change.try_on(&copy).map_err(|it| self.blame(step, it));
        self.steps.iter().try_for_each(try_step)
    }

    /// Checks it, and carries each command out at its time. It waits by [`Lab::advance`], so on the
    /// virtual clock a night takes no time. At its end it waits as [`Lab::settle`] does.
    pub fn play(&self, lab: &Lab) -> Result<()> {
        self.play_with(lab, |_| {})
    }

    /// The same, telling `played` of each command that has been carried out.
    pub fn play_with(&self, lab: &Lab, mut played: impl FnMut(&Step)) -> Result<()> {
        self.check(lab)?;
        let start = lab.now()?;
        for step in &self.steps {
            let due = Duration::try_from_secs_f64(step.time.as_secs_f64() / self.speed);
            let elapsed = lab.now()?.saturating_sub(start);
            lab.advance(due.unwrap_or(Duration::MAX).saturating_sub(elapsed));
            step.change.apply(lab).map_err(|error| self.blame(step, error))?;
            played(step);
        }
        lab.settle()
    }

    /// Puts a step's place before an error that is about what the step says.
    fn blame(&self, step: &Step, error: Error) -> Error {
        match error {
            Error::Input(cause) | Error::Unreachable(cause) => {
                self.error_at(step.line, InputErrorKind::InvalidValue, cause).into()
            }
            error => error,
        }
    }

    fn error_at(&self, line: usize, kind: InputErrorKind, cause: String) -> InputError {
        let error = InputError::new(kind, cause);
        match &self.file {
            Some(file) => error.at(file, line),
            None => error.on_line(line),
        }
    }
}

/// A word as one would type it. `shlex` would quote `Field=value` too.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_:=./,+%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<(usize, u64, String)>, String> {
        let scenario = Scenario::from_reader("night.txt", bytes).map_err(|it| it.to_string())?;
        Ok(scenario.steps.into_iter().map(|it| (it.line, it.time.as_secs(), it.command)).collect())
    }

    #[track_caller]
    fn assert_refused(line: &str, words: &str) {
        let error = read(format!("1s link up a\n{line}").as_bytes()).unwrap_err();
        assert!(error.starts_with("night.txt:2: ") && error.contains(words), "{error}");
    }

    #[test]
    fn a_file_is_read_as_people_type_it() {
        let text =
            "\u{feff}# It's night\r\n\r\n 1h30m\tlink down \"a #1:2\"  # don't\r\n2h link up a#1";
        let steps = [(3, 5400, "link down 'a #1:2'".into()), (4, 7200, "link up 'a#1'".into())];
        assert_eq!(read(text.as_bytes()).unwrap(), steps);
    }

    #[test]
    fn only_a_comment_may_be_in_another_encoding() {
        assert!(read(b"0s link up a # caf\xe9").is_ok());
        assert!(read(b"0s link up caf\xe9").unwrap_err().contains("not UTF-8"));
    }

    #[test]
    fn a_line_needs_a_time_that_is_not_before_the_last() {
        assert_refused("link down a", "\"link\" is not a time");
        assert_refused("10 link down a", "\"10\" is not a time");
        assert_refused("0s link down a", "0s is before the 1s of line 1");
    }

    #[test]
    fn a_wrong_command_lists_the_right_ones() {
        assert_refused("2s", "one of link, node, fault, counters, cable, answer, traffic");
        assert_refused("2s node show a", "after node comes one of reboot, set, and not \"show\"");
        assert_refused("2s madlab link down a", "without the word madlab");
    }

    #[test]
    fn a_wrong_argument_is_told_in_one_line() {
        assert_refused("2s link damage a", "were not provided: --ber <RATE>");
        assert_refused("2s link down a --socket b", "unexpected argument '--socket'");
        assert_refused("2s link down a --help", "unexpected argument '--help'");
        assert_refused("2s link down 'a", "a quote is not closed");
    }

    #[test]
    fn the_data_of_an_answer_must_be_in_a_file() {
        assert_refused("2s answer add --at a --attr node-info --data -", "- is not a file");
    }

    #[test]
    fn an_endless_input_is_refused_at_the_limit() {
        let error = Scenario::from_reader("night.txt", std::io::repeat(b'#')).unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::Limit);
    }
}
