//! Reading the values of options, and the files that they name.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use madlab::attr::Schema;
use madlab::{Flavor, MgmtClass};
use madlab_mad::attr;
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
        .ok_or_else(|| "no response comes in no time".into())
}

/// `PortInfo` as `port-info`.
fn hyphenated(name: &str) -> String {
    let name = name.replace("PKey", "Pkey");
    let mark = |(index, letter): (usize, char)| {
        (index > 0 && letter.is_uppercase()).then_some('-').into_iter().chain(letter.to_lowercase())
    };
    name.chars().enumerate().flat_map(mark).collect()
}

/// The attribute of this name among those of the classes that `wanted` accepts. The short names
/// of `smpquery` and `saquery` do too.
pub fn attribute(
    flavor: Flavor,
    name: &str,
    wanted: impl Fn(MgmtClass) -> bool,
) -> Outcome<Schema> {
    let name = match (name.to_ascii_lowercase().replace(['-', '_'], "").as_str(), flavor) {
        ("nodedesc", _) => "NodeDescription",
        ("pkeys", _) => "PKeyTable",
        ("sl2vl", _) => "SlToVlMappingTable",
        ("vlarb", _) => "VlArbitrationTable",
        ("lft", _) if wanted(MgmtClass::SUBNET) => "LinearForwardingTable",
        ("mft", _) => "MulticastForwardingTable",
        ("portcounters", Flavor::Opa) => "PortStatus",
        _ => name,
    };
    // Omni-Path's administrator gives paths in InfiniBand's record.
    let on_offer = |schema: &&Schema| {
        wanted(schema.class) && (schema.flavor == flavor || schema.layout.name == "PathRecord")
    };
    let named = |name: &str| {
        [flavor, Flavor::Ib]
            .into_iter()
            .filter_map(|flavor| attr::named(flavor, name))
            .find(on_offer)
    };
    let record = || named(&format!("{name}Record"));
    named(name).or_else(record).copied().ok_or_else(|| {
        let known: Vec<_> =
            attr::all().filter(on_offer).map(|schema| hyphenated(schema.layout.name)).collect();
        Failure::usage(format!(
            "{flavor} has no attribute {name:?} for this command; there are {}",
            known.join(", ")
        ))
    })
}

/// An attribute's id, from its name or its number. A name gives its class too.
pub fn attribute_id(flavor: Flavor, text: &str) -> Outcome<(u16, Option<MgmtClass>)> {
    number(text).map(|id| (id, None)).or_else(|_| {
        attribute(flavor, text, |_| true).map(|schema| (schema.id, Some(schema.class)))
    })
}

/// A file, or for `-` standard input.
pub fn open(path: &Path) -> Outcome<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(File::open(path).map_err(|error| file_error(path, &error))?))
}

/// All of `input`, unless it has more than `limit` bytes, which is `what` holds.
pub fn read_all(input: impl Read, path: &Path, limit: usize, what: &str) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    input
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| file_error(path, &error))?;
    if bytes.len() > limit {
        return Err(Failure::usage(format!(
            "{}: {what} holds up to {limit} bytes, and this is more",
            path.display()
        )));
    }
    Ok(bytes)
}

/// A file to write. Standard output has the command's own report.
pub fn output_path(path: &Path) -> Outcome<&Path> {
    if path == Path::new("-") {
        return Err(Failure::usage("give a file to write, not -; standard output is /dev/stdout"));
    }
    Ok(path)
}

pub fn create(path: &Path) -> Outcome<File> {
    File::create(output_path(path)?).map_err(|error| file_error(path, &error))
}

pub fn file_error(path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format!("{}: {error}", path.display()))
}
