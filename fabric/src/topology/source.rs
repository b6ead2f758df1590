//! Reading the bytes of a topology, within the limit on their number.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use madlab_mad::wire::Description;

use super::MAX_FILE_BYTES;
use crate::{InputError, InputErrorKind};

/// Opening a file costs about as much as reading this many bytes, and counts as that at least.
const MIN_FILE_COST: u64 = 4096;
const NOT_UTF8: &str = "not UTF-8, so the invalid bytes are replaced; convert the file with iconv";

/// The text of a topology, or of a file that one includes.
pub(crate) struct Source<'a> {
    /// What errors call it.
    pub name: &'a Path,
    /// Where the files that it includes are looked for first.
    pub folder: Option<&'a Path>,
    pub text: Cow<'a, str>,
    /// Whether some bytes were not UTF-8, and are now U+FFFD.
    has_replacements: bool,
}

impl<'a> Source<'a> {
    pub fn decode(name: &'a Path, folder: Option<&'a Path>, bytes: &'a [u8]) -> Self {
        let (text, _, has_replacements) = encoding_rs::UTF_8.decode(bytes);
        Self { name, folder, text: without_terminal_codes(text), has_replacements }
    }

    /// Each line with its number. A carriage return ends one too, since a terminal writes over a
    /// progress line after it.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        let numbered = self.text.lines().zip(1..);
        numbered.flat_map(|(line, number)| line.split('\r').map(move |part| (number, part)))
    }

    /// Whether decoding changed this part of the text.
    pub fn was_changed(&self, part: &str) -> bool {
        self.has_replacements && part.contains(char::REPLACEMENT_CHARACTER)
    }

    /// A description as its node is to have it. U+FFFD takes three bytes, which may push the end
    /// out of a description that had room in the file. In that case `?` stands for it.
    pub fn description<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if text.len() > Description::BYTES && self.was_changed(text) {
            return text.replace(char::REPLACEMENT_CHARACTER, "?").into();
        }
        text.into()
    }

    /// Adds the likely cause to an error about a name that decoding changed, since names that
    /// differ in the file may then be the same.
    pub fn blame_encoding(&self, error: InputError) -> InputError {
        if error.kind() == InputErrorKind::Duplicate && self.was_changed(&error.to_string()) {
            return error.advise(&format!("the name is {NOT_UTF8}"));
        }
        error
    }
}

/// Leaves out what a terminal's log has and its screen did not show: NULs, and the codes with which
/// `grep` and prompts set colours.
fn without_terminal_codes(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr2(b'\x1b', b'\0', text.as_bytes()).is_none() {
        return text;
    }
    let mut parts = text.split('\x1b');
    let mut shown = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
        let command = part.strip_prefix('[').map(|code| code.trim_start_matches(is_parameter));
        match command.and_then(|command| command.strip_prefix(['m', 'K'])) {
            Some(rest) => shown.push_str(rest),
            None => shown.extend(["\x1b", part]),
        }
    }
    shown.retain(|c| c != '\0');
    shown.into()
}

/// The warning for `count` descriptions that decoding changed. It is given at the first of them.
pub(super) fn not_utf8(count: usize) -> String {
    let which = match count {
        1 => "this description is".into(),
        _ => format!("this description and {} more are", count - 1),
    };
    format!("{which} {NOT_UTF8}")
}

/// How many more bytes a topology, with the files that it includes, may have.
pub(crate) struct ByteLimit {
    left: u64,
}

impl Default for ByteLimit {
    fn default() -> Self {
        Self { left: MAX_FILE_BYTES }
    }
}

impl ByteLimit {
    pub fn read_file(&mut self, path: &Path) -> Result<Vec<u8>, InputError> {
        let file = File::open(path).map_err(InputError::io)?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        self.read(file, size)
    }

    /// Reads all of `input`. Its `size` is 0 where that is not known, as for a pipe.
    pub fn read(&mut self, input: impl Read, size: u64) -> Result<Vec<u8>, InputError> {
        self.left_after(size)?;
        let mut bytes = Vec::with_capacity(size as usize + 1);
        input.take(self.left + 1).read_to_end(&mut bytes).map_err(InputError::io)?;
        self.left = self.left_after(bytes.len() as u64)?;
        Ok(bytes)
    }

    fn left_after(&self, size: u64) -> Result<u64, InputError> {
        self.left.checked_sub(size.max(MIN_FILE_COST)).ok_or_else(|| {
            let limit = MAX_FILE_BYTES >> 20;
            let cause = format!("a topology, with all that it includes, holds up to {limit} MiB");
            InputError::new(InputErrorKind::Limit, cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_input_is_refused_at_the_limit() {
        let error = ByteLimit { left: 10_000 }.read(std::io::repeat(b'#'), 0).unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::Limit);
    }

    #[test]
    fn even_an_empty_file_counts_against_the_limit() {
        let mut limit = ByteLimit { left: MIN_FILE_COST };
        assert!(limit.read(std::io::empty(), 0).is_ok());
        assert!(limit.read(std::io::empty(), 0).is_err());
    }

    #[test]
    fn colours_and_nuls_are_no_part_of_the_text() {
        let log = "\x1b[01;31m\x1b[KSwitch\x1b[m\x1b[K: a\0 \x1b[2J";
        assert_eq!(without_terminal_codes(log.into()), "Switch: a \x1b[2J");
    }
}
