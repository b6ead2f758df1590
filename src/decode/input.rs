//! Reading one MAD, in binary or in hex as people paste it.

use std::io::{self, Read};

use madlab_mad::Limits;
use madlab_mad::wire::{Flavor, Header};
use madlab_umad::Error;

/// The start of the input is checked by itself, so that a large file of some other kind is refused
/// at once, and for what it is.
const START_LEN: usize = 64 << 10;

/// Why some input is not a MAD.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The input could not be read.
    #[error("cannot read the MAD")]
    Read(#[from] io::Error),
    /// It is not a binary MAD, and holds a character that has no place in hex.
    #[error(
        "line {line}: {character:?} is not a hex digit, and this is neither a binary MAD nor a capture"
    )]
    #[non_exhaustive]
    NotHex {
        /// The line, counted from 1.
        line: usize,
        /// The character.
        character: char,
    },
    /// Its hex ends in the middle of a byte.
    #[error("there is an odd number of hex digits")]
    OddDigits,
    /// It has only this many bytes, which are fewer than a header has.
    #[error("a MAD's header has {} bytes, and there are only {}", Header::LEN, .0)]
    TooShort(usize),
    /// It has more than this many bytes, which is the limit for an RMPP message.
    #[error("this is neither a MAD nor a capture: it has more than {0} bytes")]
    TooLong(usize),
    /// It starts with this byte, which is not a base version.
    #[error("a MAD starts with base version 0x01 or 0x80, and this starts with {0:#04x}")]
    BaseVersion(u8),
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        let message = error.to_string();
        match error {
            DecodeError::Read(source) => Self::system(message, source),
            _ => Self::Input(message),
        }
    }
}

/// Reads the bytes of one MAD, or of one whole RMPP message, from binary or from hex.
///
/// Hex may have `0x`, commas, colons, comments after `#`, and the margins of `xxd`.
pub fn read_mad(input: impl Read) -> Result<Vec<u8>, DecodeError> {
    let limit = Limits::default().rmpp_bytes;
    let mut input = input.take(limit as u64 + 1);
    let mut bytes = Vec::new();
    input.by_ref().take(START_LEN as u64).read_to_end(&mut bytes)?;
    // No text starts with a byte that is a base version.
    let is_binary = bytes.first().copied().is_some_and(is_base_version);
    if !is_binary && bytes.len() == START_LEN {
        check_start(&bytes)?;
    }
    input.read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(DecodeError::TooLong(limit));
    }
    let mad = if is_binary { bytes } else { from_hex(&encoding_rs::UTF_8.decode(&bytes).0)? };
    if mad.len() < Header::LEN {
        return Err(DecodeError::TooShort(mad.len()));
    }
    if !is_base_version(mad[0]) {
        return Err(DecodeError::BaseVersion(mad[0]));
    }
    Ok(mad)
}

fn is_base_version(byte: u8) -> bool {
    [Flavor::Ib, Flavor::Opa].iter().any(|flavor| byte == flavor.base_version())
}

/// Refuses the first part of some text if that is enough to show that it is not a MAD in hex.
fn check_start(bytes: &[u8]) -> Result<(), DecodeError> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    // The last line may have been cut inside a character or a margin.
    let whole_lines = text.rsplit_once('\n').map_or(&*text, |(lines, _)| lines);
    match from_hex(whole_lines) {
        Ok(_) | Err(DecodeError::OddDigits) => Ok(()),
        Err(error) => Err(error),
    }
}

fn from_hex(text: &str) -> Result<Vec<u8>, DecodeError> {
    let mut bytes = Vec::new();
    let mut high_digit = None;
    for (index, line) in text.lines().enumerate() {
        let without_comment = line.split('#').next().unwrap_or_default();
        let words = without_margins(without_comment, bytes.len())
            .split(|c: char| c.is_whitespace() || matches!(c, ',' | ':'))
            .map(|word| word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word));
        for character in words.flat_map(str::chars) {
            let not_hex = || DecodeError::NotHex { line: index + 1, character };
            let digit = character.to_digit(16).ok_or_else(not_hex)? as u8;
            match high_digit.take() {
                Some(high) => bytes.push(high << 4 | digit),
                None => high_digit = Some(digit),
            }
        }
    }
    if high_digit.is_some() { Err(DecodeError::OddDigits) } else { Ok(bytes) }
}

/// A line of `xxd` starts with its offset, and ends with its bytes as text after two spaces.
fn without_margins(line: &str, offset: usize) -> &str {
    let is_offset =
        |margin: &str| margin.len() > 2 && usize::from_str_radix(margin.trim(), 16) == Ok(offset);
    match line.split_once(": ") {
        Some((margin, rest)) if is_offset(margin) => {
            rest.trim_start().split("  ").next().unwrap_or_default()
        }
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_may_have_prefixes_separators_and_comments() {
        assert_eq!(from_hex("0x01, 0X0a:ff # the rest\r\n1\n0").unwrap(), [1, 10, 255, 16]);
    }

    #[test]
    fn the_margins_of_xxd_are_left_out() {
        assert_eq!(from_hex("00000000: 0141  .A\n00000002: 42  B").unwrap(), [1, 0x41, 0x42]);
    }

    #[test]
    fn a_stray_character_is_named_with_its_line() {
        let error = from_hex("01\n0g").unwrap_err();
        assert!(matches!(error, DecodeError::NotHex { line: 2, character: 'g' }), "{error}");
    }

    #[test]
    fn half_a_byte_is_refused() {
        assert!(matches!(from_hex("010"), Err(DecodeError::OddDigits)));
    }

    #[test]
    fn hex_must_start_with_a_base_version() {
        assert!(matches!(read_mad("02".repeat(24).as_bytes()), Err(DecodeError::BaseVersion(2))));
    }

    #[test]
    fn endless_input_of_another_kind_is_refused_by_its_start() {
        assert!(matches!(read_mad(io::repeat(0)), Err(DecodeError::NotHex { line: 1, .. })));
    }

    #[test]
    fn hex_that_is_longer_than_the_checked_start_is_read_whole() {
        let text: String = (0..10_000).map(|at| format!("{at:08x}: 01  .\n")).collect();
        assert_eq!(read_mad(text.as_bytes()).unwrap(), [1; 10_000]);
    }

    #[test]
    fn a_failure_to_read_keeps_its_source() {
        let error = read_mad(std::fs::File::open("/").unwrap()).unwrap_err();
        let source = std::error::Error::source(&error).and_then(|e| e.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::IsADirectory));
    }
}
