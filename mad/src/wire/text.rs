//! Text that comes from a node, and so from anybody.

use std::borrow::Cow;
use std::fmt;

/// A node's description: up to 64 bytes of UTF-8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Description(pub(crate) [u8; Self::BYTES]);

impl Description {
    /// The room that there is.
    pub const BYTES: usize = 64;

    /// As many whole characters of `text` as fit.
    pub fn new(text: &str) -> Self {
        let end = (0..=text.len().min(Self::BYTES)).rfind(|&end| text.is_char_boundary(end));
        let kept = &text.as_bytes()[..end.unwrap_or(0)];
        let mut bytes = [0; Self::BYTES];
        bytes[..kept.len()].copy_from_slice(kept);
        Self(bytes)
    }

    /// The text, control characters included.
    pub fn text(&self) -> Cow<'_, str> {
        until_nul(&self.0)
    }
}

/// Text of `N` bytes of ASCII that is padded with spaces, as in a cable's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ascii<const N: usize>(pub(crate) [u8; N]);

impl<const N: usize> Ascii<N> {
    /// As many bytes of `text` as fit.
    pub fn new(text: &str) -> Self {
        Self(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(b' ')))
    }

    /// The text without its padding, control characters included.
    pub fn text(&self) -> String {
        unpadded(&self.0)
    }
}

/// Shows the text as it is safe to print.
impl<const N: usize> fmt::Display for Ascii<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.text()))
    }
}

impl<const N: usize> fmt::Debug for Ascii<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

pub(crate) fn unpadded(bytes: &[u8]) -> String {
    until_nul(bytes).trim_end_matches(' ').into()
}

pub(crate) fn until_nul(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}

/// Shows the text as it is safe to print.
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.text()))
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

/// Whether a character could steer a terminal, or end a line.
pub fn steers_terminal(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with everything that could steer a terminal or end a line written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers_terminal(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_description_is_cut_between_characters() {
        assert_eq!(Description::new(&"€".repeat(30)).text(), "€".repeat(21));
    }

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(Description::new("a\x1b[2J\nb é").to_string(), r"a\u{1b}[2J\nb é");
    }
}
