//! The error for a file, a name or a value that a user gave.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::wire::printable;

/// What is wrong with a topology, a profile, a name or a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InputErrorKind {
    /// A file cannot be read. The error's source is the [`io::Error`].
    Io,
    /// A file is in no format that can be used.
    UnknownFormat,
    /// A line breaks the grammar of its format.
    Syntax,
    /// A line or a file ends too early.
    CutShort,
    /// A value is out of range, or does not suit the hardware.
    InvalidValue,
    /// Two nodes have the same id or GUID.
    Duplicate,
    /// A cable cannot be: its port has another, or only one of its ends has it.
    Cabling,
    /// A name or a pattern fits no node.
    NoSuchNode,
    /// A name fits several nodes or ports, where one is needed.
    Ambiguous,
    /// A node has no port of that number.
    NoSuchPort,
    /// No fault has that id.
    NoSuchFault,
    /// The input is past a limit on size or number.
    Limit,
    /// No stored answer has that id.
    NoSuchAnswer,
    /// No flows have that id.
    NoSuchTraffic,
}

/// A topology, a profile, a name or a fault that cannot be used. Its text says what and where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputError(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    kind: InputErrorKind,
    message: String,
    line: Option<usize>,
    // A server reads no files for its clients, so these two never cross a socket.
    #[serde(skip)]
    file: Option<PathBuf>,
    // The source is never changed, so a panic cannot leave it half written.
    #[serde(skip)]
    source: Option<Arc<AssertUnwindSafe<io::Error>>>,
}

impl InputError {
    /// What is wrong.
    pub fn kind(&self) -> InputErrorKind {
        self.0.kind
    }

    /// The file that is at fault, or the name that stands for text from elsewhere.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// The line that is at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }
}

/// How madlab's own crates make one.
#[doc(hidden)]
impl InputError {
    /// An error whose text is `cause`, made safe to print.
    pub fn new(kind: InputErrorKind, cause: impl AsRef<str>) -> Self {
        let message = printable(cause.as_ref()).into_owned();
        Self(Box::new(Details { kind, message, line: None, file: None, source: None }))
    }

    /// A file that cannot be read.
    pub fn io(source: io::Error) -> Self {
        let mut error = Self::new(InputErrorKind::Io, source.to_string());
        error.0.source = Some(Arc::new(AssertUnwindSafe(source)));
        error
    }

    /// Puts `context` and a colon before the text.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", printable(&context.to_string()), self.0.message);
        self
    }

    /// Puts a semicolon and `advice` after the text.
    pub fn advise(mut self, advice: &str) -> Self {
        self.0.message = format!("{}; {}", self.0.message, printable(advice));
        self
    }

    /// Names the file, as in `FILE: cause`.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.0.file = Some(file.into());
        self.context(file.display())
    }

    /// Names the line of a text, as in `line 3: cause`.
    pub fn on_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self.context(format_args!("line {line}"))
    }

    /// Names the file and the line, as in `FILE:3: cause`.
    pub fn at(mut self, file: &Path, line: usize) -> Self {
        (self.0.file, self.0.line) = (Some(file.into()), Some(line));
        self.context(format_args!("{}:{line}", file.display()))
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for InputError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0.source.as_deref()?.0)
    }
}

/// The text holds the file, the line and the source's text, so it stands for them.
impl PartialEq for InputError {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.0.message == other.0.message
    }
}

impl Eq for InputError {}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::*;

    #[test]
    fn a_place_is_in_the_text_and_can_be_asked_for() {
        let error = InputError::new(InputErrorKind::Syntax, "odd").at(Path::new("a.topo"), 3);
        assert_eq!(error.to_string(), "a.topo:3: odd");
        assert_eq!((error.file(), error.line()), (Some(Path::new("a.topo")), Some(3)));
    }

    #[test]
    fn the_io_error_is_the_source() {
        let error = InputError::io(io::ErrorKind::NotFound.into()).in_file(Path::new("a.topo"));
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }

    #[test]
    fn no_part_of_the_text_can_steer_a_terminal() {
        let error = InputError::new(InputErrorKind::Syntax, "\x1b").in_file(Path::new("\n"));
        assert_eq!(error.advise("\r").to_string(), r"\n: \u{1b}; \r");
    }
}
