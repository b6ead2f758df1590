//! Reading the values of options, and the files that they name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use madlab::attr::{self, Schema};
use madlab::{Flavor, Limits, MgmtClass};
use madlab_mad::wire::parse_number;

use crate::failure::{Failure, Outcome};

/// A number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    parse_number(text).ok_or_else(|| {
        let largest = u64::MAX >> (64 - size_of::<T>() * 8);
        format!("expected a whole number from 0 to {largest}, in decimal or after 0x")
    })
}

pub fn service_level(text: &str) -> Result<u8, String> {
    number(text)
        .ok()
        .filter(|&sl| sl < 16)
        .ok_or_else(|| "a service level runs from 0 to 15".into())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| error.to_string())
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|timeout| !timeout.is_zero())
        .ok_or_else(|| "a timeout of zero leaves no time for a response".into())
}

/// The attribute of this name, among those of the classes that `is_wanted` accepts.
pub fn attribute(
    flavor: Flavor,
    name: &str,
    is_wanted: impl Fn(MgmtClass) -> bool,
) -> Outcome<Schema> {
    attr::find_among(flavor, name, is_wanted).copied().map_err(|unknown| {
        Failure::usage(format!(
            "{flavor} has no attribute {:?} for this command; there are {}",
            unknown.name,
            unknown.known.join(", ")
        ))
    })
}

/// An attribute's id, from its name or its number. A name gives its class too.
pub fn attribute_id(flavor: Flavor, text: &str) -> Outcome<(u16, Option<MgmtClass>)> {
    number(text).map(|id| (id, None)).or_else(|_| {
        let with_layout = attribute(flavor, text, |_| true);
        let found = with_layout.map(|schema| (schema.id, Some(schema.class)));
        found.or_else(|unknown| attr::find_id(flavor, text).ok_or(unknown))
    })
}

/// Carries out each `FIELD=VALUE` on `data`, which is first made as long as the attribute.
pub fn assign_fields(schema: &Schema, data: &mut Vec<u8>, assignments: &[String]) -> Outcome {
    data.resize(data.len().max(schema.layout.size), 0);
    for assignment in assignments {
        schema.layout.assign(data, assignment).map_err(Failure::usage)?;
    }
    Ok(())
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file, or for `-` standard input.
pub fn open(path: &Path) -> Outcome<Box<dyn Read>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(|error| file_error(path, &error))?))
}

/// The data of a message, from a file or for `-` from standard input.
pub fn read_message(path: &Path) -> Outcome<Vec<u8>> {
    let limit = Limits::default().rmpp_bytes;
    let mut bytes = Vec::new();
    let read = open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| file_error(path, &error))? > limit {
        return Err(Failure::usage(format!(
            "{}: an RMPP message holds up to {limit} bytes, and this is more",
            path.display()
        )));
    }
    Ok(bytes)
}

/// A file to write. It cannot be `-`, because the command's own results go to standard output.
pub fn output_path(path: &Path) -> Outcome<&Path> {
    if path == Path::new("-") {
        return Err(Failure::usage("give a file to write, not -; standard output is /dev/stdout"));
    }
    Ok(path)
}

pub fn create(path: &Path) -> Outcome<File> {
    File::create(output_path(path)?).map_err(|error| file_error(path, &error))
}

pub fn write_error(path: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", path.display()))
}

pub fn file_error(path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!("{}: {error}", path.display()))
}
