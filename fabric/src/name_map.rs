//! The node name map of OpenSM and infiniband-diags.

use std::collections::BTreeMap;
use std::path::Path;

use madlab_mad::wire::{Guid, parse_number};
use serde::{Deserialize, Serialize};

use crate::topology::{ByteLimit, Source};
use crate::{Fabric, InputError, InputErrorKind, NodeId};

/// The most bytes in a name. The stock tools read lines of this length.
const MAX_NAME_BYTES: usize = 256;
/// The most entries in a map.
const MAX_NAMES: usize = 1 << 18;

/// Names for nodes, by node GUID. Each line of its file is a GUID and a name in quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeNameMap(BTreeMap<Guid, String>);

impl NodeNameMap {
    /// Reads a file as `--node-name-map` of the stock tools does.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let path = path.as_ref();
        let bytes = ByteLimit::default().read_file(path).map_err(|error| error.in_file(path))?;
        Self::read(&Source::decode(path, None, &bytes))
    }

    /// Reads the text of such a file.
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        Self::read(&Source::decode(Path::new("node name map"), None, text.as_bytes()))
    }

    /// The name that it has for a node.
    pub fn name(&self, node: Guid) -> Option<&str> {
        self.0.get(&node).map(String::as_str).filter(|name| name.len() <= MAX_NAME_BYTES)
    }

    fn read(source: &Source<'_>) -> Result<Self, InputError> {
        let mut names = BTreeMap::new();
        for (line, text) in source.lines() {
            let refuse = |kind, cause: String| InputError::new(kind, cause).at(source.name, line);
            // As in the stock tools, `#` starts a comment even within the quotes.
            let entry = text.split('#').next().unwrap_or_default().trim_start();
            let (guid, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
            if guid.is_empty() {
                continue;
            }
            let Some(guid) = parse_number(guid) else {
                let cause = format!("expected a GUID such as 0x0002c90300a00010, not {guid:?}");
                return Err(refuse(InputErrorKind::Syntax, cause));
            };
            let Some(name) = rest.trim_start().split('"').find(|part| !part.is_empty()) else {
                continue;
            };
            if name.len() > MAX_NAME_BYTES || names.len() == MAX_NAMES {
                let cause = format!("a map has up to {MAX_NAMES} names of {MAX_NAME_BYTES} bytes");
                return Err(refuse(InputErrorKind::Limit, cause));
            }
            if !name.trim().is_empty() {
                names.entry(Guid(guid)).or_insert_with(|| name.to_owned());
            }
        }
        Ok(Self(names))
    }
}

impl Fabric {
    /// Gives nodes the names of a map, in place of those of an earlier one.
    pub fn set_node_names(&mut self, map: &NodeNameMap) {
        let named = self.nodes().filter_map(|node| Some((node, map.name(self[node].guid)?.into())));
        self.mapped_names = named.collect();
        self.names.clear();
    }

    /// The names that its nodes have from a map.
    pub fn node_names(&self) -> NodeNameMap {
        let names = self.mapped_names.iter();
        NodeNameMap(names.map(|(&node, name)| (self[node].guid, name.to_string())).collect())
    }

    /// The name that a node name map has given a node.
    pub fn mapped_name(&self, node: NodeId) -> Option<&str> {
        self.mapped_names.get(&node).map(|name| &**name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Option<String> {
        NodeNameMap::from_text(text).unwrap().name(Guid(0x10)).map(Into::into)
    }

    #[test]
    fn a_hash_ends_a_name_even_within_its_quotes() {
        assert_eq!(name("0x10 \"leaf #1\"").unwrap(), "leaf ");
    }

    #[test]
    fn the_first_name_of_a_guid_counts() {
        assert_eq!(name("0x10\n0x10 \"\"\n0x10 one\n16 \"two\"").unwrap(), "one");
    }

    #[test]
    fn a_line_must_start_with_a_guid() {
        let error = NodeNameMap::from_text("# names\n\"leaf\" 0x10").unwrap_err();
        assert_eq!((error.kind(), error.line()), (InputErrorKind::Syntax, Some(2)));
    }

    #[test]
    fn a_map_has_a_limit_on_its_names_and_their_length() {
        let long = format!("0x10 {}", "x".repeat(MAX_NAME_BYTES + 1));
        let many: String = (0..=MAX_NAMES).map(|guid| format!("{guid} a\n")).collect();
        for text in [long, many] {
            assert_eq!(NodeNameMap::from_text(&text).unwrap_err().kind(), InputErrorKind::Limit);
        }
    }
}
