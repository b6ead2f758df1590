//! Finding an attribute by the name that a person types.

mod names;

use madlab_mad::attr;
use madlab_mad::wire::{Flavor, MgmtClass, Schema};
use madlab_umad::Error;

pub use names::find_id;
pub(crate) use names::name_of;

/// No attribute has the name that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{flavor} has no attribute {name:?}; there are {}", known.join(", "))]
#[non_exhaustive]
pub struct UnknownAttribute {
    /// The flavor that was searched.
    pub flavor: Flavor,
    /// The name.
    pub name: String,
    /// The names that would have been found, written as `port-info` is.
    pub known: Vec<String>,
}

impl From<UnknownAttribute> for Error {
    fn from(error: UnknownAttribute) -> Self {
        Self::Input(error.to_string())
    }
}

/// The attribute of this name, written as `PortInfo` or `port-info`.
///
/// The short names of `smpquery` and `saquery`, such as `sl2vl` and `path`, are found too.
///
/// ```
/// use madlab::{Flavor, attr};
///
/// assert_eq!(attr::find(Flavor::Ib, "port-info")?.id, 0x15);
/// # Ok::<(), madlab::Error>(())
/// ```
pub fn find(flavor: Flavor, name: &str) -> Result<&'static Schema, UnknownAttribute> {
    find_among(flavor, name, |_| true)
}

/// Like [`find`], but only among the classes that `is_wanted` accepts. So among those of subnet
/// administration, `port-info` is the PortInfoRecord.
pub fn find_among(
    flavor: Flavor,
    name: &str,
    is_wanted: impl Fn(MgmtClass) -> bool,
) -> Result<&'static Schema, UnknownAttribute> {
    let name = match (name.to_ascii_lowercase().replace(['-', '_'], "").as_str(), flavor) {
        ("nodedesc", _) => "NodeDescription",
        ("pkeys", _) => "PKeyTable",
        ("sl2vl", _) => "SlToVlMappingTable",
        ("vlarb", _) => "VlArbitrationTable",
        ("lft", _) if is_wanted(MgmtClass::SUBNET) => "LinearForwardingTable",
        ("mft", _) if is_wanted(MgmtClass::SUBNET) => "MulticastForwardingTable",
        ("portcounters", Flavor::Opa) => "PortStatus",
        _ => name,
    };
    // Omni-Path has these of InfiniBand's records, and its connection management.
    let shared = ["PathRecord", "ServiceRecord", "McMemberRecord"];
    let is_candidate = |schema: &&Schema| {
        let is_shared =
            shared.contains(&schema.layout.name) || schema.class == MgmtClass::COMMUNICATION;
        is_wanted(schema.class) && (schema.flavor == flavor || is_shared)
    };
    let named = |name: &str| {
        let of_flavor = |flavor| attr::named(flavor, name);
        [flavor, Flavor::Ib].into_iter().filter_map(of_flavor).find(is_candidate)
    };
    named(name).or_else(|| named(&format!("{name}Record"))).ok_or_else(|| {
        let known = attr::all().filter(is_candidate).map(|schema| hyphenated(schema.layout.name));
        UnknownAttribute { flavor, name: name.into(), known: known.collect() }
    })
}

/// `PortInfo` as `port-info`.
fn hyphenated(name: &str) -> String {
    let mut hyphenated = String::new();
    for letter in name.replace("PKey", "Pkey").chars() {
        if letter.is_ascii_uppercase() && !hyphenated.is_empty() {
            hyphenated.push('-');
        }
        hyphenated.push(letter.to_ascii_lowercase());
    }
    hyphenated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_and_hyphens_do_not_matter() {
        for name in ["PortInfo", "port-info", "PORT_INFO"] {
            assert_eq!(find(Flavor::Ib, name).unwrap().layout.name, "PortInfo");
        }
    }

    #[test]
    fn a_short_name_may_depend_on_the_flavor() {
        assert_eq!(find(Flavor::Opa, "port-counters").unwrap().layout.name, "PortStatus");
    }

    #[test]
    fn a_record_is_found_without_its_last_word() {
        let found = find_among(Flavor::Ib, "port-info", |class| class == MgmtClass::SUBNET_ADMIN);
        assert_eq!(found.unwrap().layout.name, "PortInfoRecord");
    }

    #[test]
    fn every_name_that_the_error_lists_is_found() {
        for flavor in [Flavor::Ib, Flavor::Opa] {
            let known = find(flavor, "nonsense").unwrap_err().known;
            assert!(known.contains(&"node-info".into()));
            assert!(known.iter().all(|name| find(flavor, name).is_ok()), "{known:?}");
        }
    }
}
