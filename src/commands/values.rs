//! Reading the values of options, and the files that they name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use madlab_mad::wire::parse_number;

use crate::attr::{self, Schema};
use crate::engine::control::input;
use crate::{Error, Flavor, Limits, MgmtClass, Result};

/// A number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    parse_number(text).ok_or_else(|| {
        let largest = u64::MAX >> (64 - size_of::<T>() * 8);
        format!("expected a whole number from 0 to {largest}, in decimal or after 0x")
    })
}

/// A time such as `250ms` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err("M could mean minutes or months; write m or months".into());
    }
    // `humantime` panics if the sum of the terms is exactly 2^64 s, so they are added up here.
    let (mut sum, mut rest) = (Duration::ZERO, text);
    loop {
        let unit = rest.find(char::is_alphabetic).unwrap_or(rest.len());
        let next_number = rest[unit..].find(|c: char| c.is_ascii_digit());
        let (term, later) = rest.split_at(next_number.map_or(rest.len(), |at| unit + at));
        let term = humantime::parse_duration(term).map_err(|error| error.to_string())?;
        sum = sum.checked_add(term).ok_or("that time is too long")?;
        if later.is_empty() {
            return Ok(sum);
        }
        rest = later;
    }
}

/// The attribute of this name, among those of the classes that `is_wanted` accepts.
pub fn attribute(
    flavor: Flavor,
    name: &str,
    is_wanted: impl Fn(MgmtClass) -> bool,
) -> Result<Schema> {
    attr::find_among(flavor, name, is_wanted).copied().map_err(|unknown| {
        input(format!(
            "{flavor} has no attribute {:?} for this command; there are {}",
            unknown.name,
            unknown.known.join(", ")
        ))
    })
}

/// An attribute's id, from its name or its number. A name gives its class too.
pub fn attribute_id(flavor: Flavor, text: &str) -> Result<(u16, Option<MgmtClass>)> {
    number(text).map(|id| (id, None)).or_else(|_| {
        let with_layout = attribute(flavor, text, |_| true);
        let found = with_layout.map(|schema| (schema.id, Some(schema.class)));
        found.or_else(|unknown| attr::find_id(flavor, text).ok_or(unknown))
    })
}

/// Carries out each `FIELD=VALUE` on `data`, which is first made as long as the attribute.
pub fn assign_fields(schema: &Schema, data: &mut Vec<u8>, assignments: &[String]) -> Result<()> {
    data.resize(data.len().max(schema.layout.size), 0);
    for assignment in assignments {
        schema.layout.assign(data, assignment).map_err(input)?;
    }
    Ok(())
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file, or for `-` standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(|error| file_error(path, &error))?))
}

/// The data of a message, from a file or for `-` from standard input.
pub fn read_message(path: &Path) -> Result<Vec<u8>> {
    let limit = Limits::default().rmpp_bytes;
    let mut bytes = Vec::new();
    let read = open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| file_error(path, &error))? > limit {
        return Err(input(format!(
            "{}: an RMPP message holds up to {limit} bytes, and this is more",
            path.display()
        )));
    }
    Ok(bytes)
}

pub fn file_error(path: &Path, error: &io::Error) -> Error {
    input(format!("{}: {error}", path.display()))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_the_sum_of_its_terms() {
        for text in ["1h30m", "1h 30m", "1.5h", "90 min", "5399s 999999µs 1000ns"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(5400)), "{text}");
        }
    }

    #[test]
    fn a_capital_m_is_not_taken_for_months() {
        assert!(duration("1h 10M").unwrap_err().contains("minutes or months"));
    }

    #[test]
    fn a_time_that_is_too_long_or_lacks_a_unit_is_refused() {
        for text in ["18446744073709551615s 1000000000ns", "1h30", "30", "h", ""] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
