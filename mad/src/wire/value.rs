//! The values of fields, as text and as JSON.

use std::fmt;

use serde::{Serialize, Serializer};

use super::printable;

/// A field's value, ready to be shown.
///
/// In JSON a number is a number, even if it has a name. Masks, keys and GUIDs of 64 bits are
/// strings, since many JSON readers would round them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A count or an index.
    Number(u64),
    /// A mask or identifier, and its width in bits.
    Hex(u64, usize),
    /// A code and its name.
    Named(u64, &'static str),
    /// A mask, its width in bits, and the names of the bits that are set.
    Flags(u64, usize, Vec<&'static str>),
    /// Text.
    Text(String),
    /// A measurement: its digits, how many of them follow the point, and its unit.
    Measure(i64, u8, &'static str),
    /// The entries of a table.
    List(Vec<Value>),
    /// An entry of a table of records, by the names of its fields.
    Record(Vec<(&'static str, Value)>),
}

fn amount(digits: i64, decimals: u8) -> f64 {
    digits as f64 / 10f64.powi(decimals.into())
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Hex(number, bits) => write!(f, "0x{number:0digits$x}", digits = bits.div_ceil(4)),
            Self::Named(number, name) => write!(f, "{name} ({number})"),
            Self::Flags(number, bits, names) => {
                write!(f, "{}", Self::Hex(*number, *bits))?;
                if names.is_empty() { Ok(()) } else { write!(f, " ({})", names.join(", ")) }
            }
            Self::Text(text) => f.write_str(&printable(text)),
            Self::Measure(digits, decimals, unit) => {
                write!(f, "{} {unit}", amount(*digits, *decimals))
            }
            Self::List(entries) => {
                entries.iter().enumerate().try_for_each(|(index, entry)| match (index, entry) {
                    (_, Self::Record(_)) => write!(f, "\n  [{index}] {entry}"),
                    (0, _) => write!(f, "{entry}"),
                    _ => write!(f, " {entry}"),
                })
            }
            Self::Record(fields) => {
                fields.iter().enumerate().try_for_each(|(index, (name, value))| {
                    write!(f, "{}{name}={value}", if index == 0 { "" } else { ", " })
                })
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Hex(_, 64) => serializer.collect_str(self),
            Self::Number(number)
            | Self::Hex(number, _)
            | Self::Named(number, _)
            | Self::Flags(number, ..) => serializer.serialize_u64(*number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Measure(digits, decimals, _) => {
                serializer.serialize_f64(amount(*digits, *decimals))
            }
            Self::List(entries) => serializer.collect_seq(entries),
            Self::Record(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, value)))
            }
        }
    }
}

/// Writes one name to a line, with the values in a column.
pub fn write_column(values: &[(&str, Value)], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let longest = values.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    values.iter().enumerate().try_for_each(|(index, (name, value))| {
        let line_break = if index == 0 { "" } else { "\n" };
        write!(f, "{line_break}{name}:{:padding$} {value}", "", padding = longest - name.len())
    })
}
