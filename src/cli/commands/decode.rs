//! `madlab decode`.

use std::io::Read;
use std::path::PathBuf;

use madlab::{Flavor, Header, Limits, Record};

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::show;
use crate::values::{self, file_error};

/// The first four bytes of a pcap file, with microseconds and with nanoseconds, and of pcapng.
const PCAP: [u32; 2] = [0xa1b2_c3d4, 0xa1b2_3c4d];
const PCAPNG: u32 = 0x0a0d_0d0a;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A MAD in hex or binary, or a capture [default: standard input]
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
        let (mut input, mut output, mut start) =
            (values::open(&self.file)?, self.options.output(), Vec::new());
        input
            .by_ref()
            .take(4)
            .read_to_end(&mut start)
            .map_err(|error| file_error(&self.file, &error))?;
        let magic = start.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes));
        let input = start.as_slice().chain(input);
        let refuse = |cause: String| Failure::usage(cause).during(self.file.display());
        if magic == PCAPNG {
            return Err(refuse("this is pcapng; convert it with `editcap -F pcap`".into()));
        }
        if PCAP.contains(&magic) || PCAP.contains(&magic.swap_bytes()) {
            let mut shown = Ok(());
            let read = madlab::read_capture(input, |sighting| {
                shown = show::put_sighting(&mut output, &sighting);
                if self.full && shown.is_ok() {
                    shown = output.heading(format_args!("{}\n", show::mad_text(&sighting.bytes)));
                }
                shown.is_ok()
            });
            shown.and(output.flush())?;
            return read.map_err(|error| refuse(error.to_string()));
        }
        let bytes =
            values::read_all(input, &self.file, Limits::default().rmpp_bytes, "an RMPP message")?;
        // No base version is a character that text starts with.
        let is_mad = |bytes: &[u8]| {
            [Flavor::Ib, Flavor::Opa]
                .iter()
                .any(|flavor| bytes.first() == Some(&flavor.base_version()))
        };
        let mad = if is_mad(&bytes) {
            bytes
        } else {
            from_hex(&encoding_rs::UTF_8.decode(&bytes).0).map_err(refuse)?
        };
        if mad.len() < Header::LEN {
            return Err(refuse(format!(
                "a MAD's header has {} bytes, and there are only {}",
                Header::LEN,
                mad.len()
            )));
        }
        if !is_mad(&mad) {
            let version = Header::from_bytes(&mad).base_version();
            return Err(refuse(format!(
                "a MAD starts with base version 0x01 or 0x80, and this starts with {version:#04x}"
            )));
        }
        output.put(|| show::mad_object(&mad, true).into(), || show::mad_text(&mad))?;
        output.flush()
    }
}

/// Hex as people paste it: with or without `0x`, commas, comments, and the margins of `xxd`.
fn from_hex(text: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut digits = String::new();
    for (index, line) in text.lines().enumerate() {
        let mut line = line.split('#').next().unwrap_or_default();
        let offset = line.split_once(": ").filter(|(offset, _)| {
            offset.len() > 2 && usize::from_str_radix(offset.trim(), 16) == Ok(bytes.len())
        });
        if let Some((_, rest)) = offset {
            line = rest.trim_start().split("  ").next().unwrap_or_default();
        }
        for word in line.split(|c: char| c.is_whitespace() || matches!(c, ',' | ':')) {
            let word = word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word);
            if let Some(odd) = word.chars().find(|c| !c.is_ascii_hexdigit()) {
                return Err(format!(
                    "line {}: {odd:?} is not a hex digit, and this is neither a binary MAD nor a capture",
                    index + 1
                ));
            }
            digits.push_str(word);
        }
        let whole: String = digits.drain(..digits.len() & !1).collect();
        bytes.extend(hex::decode(whole).map_err(|error| error.to_string())?);
    }
    if digits.is_empty() { Ok(bytes) } else { Err("there is an odd number of hex digits".into()) }
}
