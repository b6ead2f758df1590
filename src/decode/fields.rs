//! Lists of named values, and how they are shown.

use std::fmt;

use madlab_mad::wire::{Layout, Value, write_column};
use serde::{Serialize, Serializer};

/// Values under their names in the specification, in the order that they have on the wire.
///
/// They display one to a line, with the values in a column, and serialize as a map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fields(pub(super) Vec<(&'static str, Value)>);

/// One attribute, or one record of a table. It displays as `# NAME` above its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecodedRecord {
    /// The name of its layout, such as `PortInfo`.
    pub name: &'static str,
    /// What it holds.
    pub fields: Fields,
}

impl Fields {
    /// The value of the field of this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Each field's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|(name, value)| (*name, value))
    }
}

impl DecodedRecord {
    /// Reads a record from the start of `bytes`. Bytes that are missing count as zero.
    pub fn new(layout: &Layout, bytes: &[u8]) -> Self {
        Self { name: layout.name, fields: Fields(layout.values(bytes)) }
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_column(&self.0, f)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Display for DecodedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "# {}\n{}", self.name, self.fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stand_in_a_column() {
        let fields = Fields(vec![("LID", Value::Number(7)), ("M_Key", Value::Hex(1, 8))]);
        assert_eq!(fields.to_string(), "LID:   7\nM_Key: 0x01");
    }
}
