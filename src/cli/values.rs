//! The values of options that only the command line has, and the files that it writes.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

pub use madlab::commands::values::{
    assign_fields, attribute, attribute_id, duration, file_error, is_stdin, number, open,
    read_message,
};

use crate::failure::{Failure, Outcome};

pub fn service_level(text: &str) -> Result<u8, String> {
    number(text)
        .ok()
        .filter(|&sl| sl < 16)
        .ok_or_else(|| "a service level runs from 0 to 15".into())
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|timeout| !timeout.is_zero())
        .ok_or_else(|| "a timeout of zero leaves no time for a response".into())
}

/// A file to write. It cannot be `-`, because the command's own results go to standard output.
pub fn output_path(path: &Path) -> Outcome<&Path> {
    if path == Path::new("-") {
        return Err(Failure::usage("give a file to write, not -; standard output is /dev/stdout"));
    }
    Ok(path)
}

pub fn create(path: &Path) -> Outcome<File> {
    Ok(File::create(output_path(path)?).map_err(|error| file_error(path, &error))?)
}

pub fn write_error(path: &Path, error: &io::Error) -> Failure {
    Failure::failed(format!("cannot write {}: {error}", path.display()))
}
