//! A MAD's bytes as named headers and fields, for people and for JSON.
//!
//! ```
//! use madlab::decode::{DecodedMad, read_mad};
//!
//! let hex = "01 04 01 81  0000 0000  00000000 0000002a  0012 0000  00000000";
//! let bytes = read_mad(hex.as_bytes())?;
//! let mad = DecodedMad::new(&bytes);
//! assert_eq!(mad.summary(), "Perf GetResp(PortCounters) tid 0x2a");
//! assert_eq!(mad.headers().get("AttributeID").unwrap().to_string(), "0x0012");
//! println!("{mad}");
//! # Ok::<(), madlab::Error>(())
//! ```

mod fields;
mod headers;
mod input;

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use madlab_mad::attr::{carried_by, ib, opa};
use madlab_mad::wire::rmpp::{self, RmppHeader};
use madlab_mad::wire::{Attribute, Header, Record, data_range};
use serde::ser::{Serialize, SerializeMap, Serializer};

pub use fields::{DecodedRecord, Fields};
pub use input::{DecodeError, read_mad};

pub use crate::capture::{CAPTURE_START, CaptureReader, SkipReason, is_capture};

/// A hex dump ends after this many bytes.
const BYTES_DUMPED: usize = 256;

/// A MAD, or a whole RMPP message, seen as fields. Any bytes will do: missing ones count as zero.
///
/// It displays as a table of its headers, followed by its records or a hex dump of its data. It
/// serializes as one map: its headers' fields, the `Length` of its data, and then one record under
/// that record's name, several in the list `Records`, or else the `Data` in hex.
#[derive(Clone, Copy, Debug)]
pub struct DecodedMad<'a> {
    bytes: &'a [u8],
}

impl<'a> DecodedMad<'a> {
    /// Looks at the bytes of a MAD, from its common header on.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes }
    }

    /// The fields of all its headers: the common one, and those of its class, route and RMPP.
    pub fn headers(&self) -> Fields {
        headers::fields(self.bytes)
    }

    /// The name of its attribute. Many that madlab has no layout for still have one.
    pub fn attribute_name(&self) -> Option<&'static str> {
        crate::lookup::name_of(&Header::from_bytes(self.bytes))
    }

    /// What follows the headers.
    pub fn data(&self) -> &'a [u8] {
        let range = data_range(&Header::from_bytes(self.bytes));
        self.bytes.get(range.start..range.end.min(self.bytes.len())).unwrap_or_default()
    }

    /// The records in its data. There are none if madlab has no layout for its attribute.
    pub fn records(&self) -> Vec<DecodedRecord> {
        // An RMPP segment other than the first starts in the middle of some record.
        if rmpp::is_active(self.bytes) && !RmppHeader::of(self.bytes).first() {
            return Vec::new();
        }
        records(&Header::from_bytes(self.bytes), self.data())
    }

    /// Up to 256 bytes of its data, as lines of hex. Zeros at the end are left out.
    pub fn hex_dump(&self) -> Vec<String> {
        let data = self.data();
        let used = data.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let line = |bytes: &[u8]| bytes.chunks(4).map(hex::encode).collect::<Vec<_>>().join(" ");
        let mut lines: Vec<_> = data[..used.min(BYTES_DUMPED)].chunks(32).map(line).collect();
        if used > BYTES_DUMPED {
            lines.push("...".into());
        }
        lines
    }

    /// It in one line, such as `SubnDirected Get(PortInfo) mod 0x3 route 0,1 tid 0x2a`.
    pub fn summary(&self) -> String {
        let header = Header::from_bytes(self.bytes);
        let attribute = match self.attribute_name() {
            Some(name) => name.into(),
            None => format!("{:#06x}", header.attribute_id()),
        };
        let mut line = format!("{} {}({attribute})", header.class(), header.method());
        if header.modifier() != 0 {
            _ = write!(line, " mod {:#x}", header.modifier());
        }
        if let Some(path) = self.headers().get("InitialPath") {
            _ = write!(line, " route {path}");
        }
        if rmpp::is_active(self.bytes) {
            let rmpp = RmppHeader::of(self.bytes);
            _ = write!(line, " RMPP {} {}", rmpp.kind(), rmpp.segment());
        }
        if !header.status().is_ok() {
            _ = write!(line, " status {}", header.status().in_class(header.class()));
        }
        format!("{line} tid {:#x}", header.tid().0)
    }
}

fn records(header: &Header, data: &[u8]) -> Vec<DecodedRecord> {
    let Some(schema) = carried_by(header) else { return Vec::new() };
    if *schema == opa::Aggregate::SCHEMA {
        return aggregated_records(header, data);
    }
    if *schema == ib::CongestionLog::SCHEMA {
        return vec![congestion_log(data)];
    }
    // In most Omni-Path SMPs, the modifier's top byte counts the ports or blocks that follow.
    let has_count = opa::is_counted(schema)
        && schema.class.is_subnet()
        && schema.id != opa::HfiCongestionControlTable::ID;
    let count = if has_count { (header.modifier() >> 24).max(1) } else { 1 };
    let size = schema.layout.size;
    let stride = if size < 8 { size } else { size.next_multiple_of(8) };
    let blocks = data.chunks(stride).take(count as usize);
    blocks.map(|bytes| DecodedRecord::new(schema.layout, bytes)).collect()
}

/// A CongestionLog, with the fields that its LogType gives it.
fn congestion_log(data: &[u8]) -> DecodedRecord {
    let layout = match ib::CongestionLog::from_bytes(data).log_type() {
        ib::CongestionLog::SWITCH => ib::SwitchCongestionLog::LAYOUT,
        ib::CongestionLog::CA => ib::CaCongestionLog::LAYOUT,
        _ => ib::CongestionLog::LAYOUT,
    };
    DecodedRecord { name: ib::CongestionLog::LAYOUT.name, ..DecodedRecord::new(layout, data) }
}

/// The records of each attribute in an Omni-Path Aggregate, which cannot hold another Aggregate.
fn aggregated_records(header: &Header, data: &[u8]) -> Vec<DecodedRecord> {
    let count = (header.modifier() & 0xff) as usize;
    opa::segments(data)
        .take(count)
        .filter(|(segment, _)| segment.attribute_id() != opa::Aggregate::ID)
        .flat_map(|(segment, data)| {
            let mut inner = *header;
            inner.set_attribute_id(segment.attribute_id()).set_modifier(segment.modifier());
            records(&inner, data)
        })
        .collect()
}

impl fmt::Display for DecodedMad<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.headers())?;
        let records = self.records();
        if records.is_empty() {
            write!(f, "\n\n# {} bytes of data", self.data().len())?;
            return self.hex_dump().iter().try_for_each(|line| write!(f, "\n{line}"));
        }
        records.iter().try_for_each(|record| write!(f, "\n\n{record}"))
    }
}

impl Serialize for DecodedMad<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in self.headers().iter() {
            map.serialize_entry(name, value)?;
        }
        map.serialize_entry("Length", &self.data().len())?;
        match self.records().as_slice() {
            [] => map.serialize_entry("Data", &hex::encode(self.data()))?,
            [record] => map.serialize_entry(record.name, &record.fields)?,
            records => {
                let named: Vec<_> = records
                    .iter()
                    .map(|record| BTreeMap::from([(record.name, &record.fields)]))
                    .collect();
                map.serialize_entry("Records", &named)?;
            }
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::{Flavor, Method, MgmtClass, Value};
    use serde_json::json;

    use super::*;

    fn mad(flavor: Flavor, class: MgmtClass, attribute: u16, modifier: u32) -> Vec<u8> {
        let mut bytes = vec![0; 256];
        let mut header = Header::new(flavor, class, Method::GET_RESP);
        header.set_attribute_id(attribute).set_modifier(modifier).write_to(&mut bytes);
        bytes
    }

    #[test]
    fn a_known_attribute_is_a_record_under_its_name() {
        let mut bytes = mad(Flavor::Ib, MgmtClass::SUBNET, ib::NodeInfo::ID, 0);
        bytes[64 + 3] = 36;
        let decoded = DecodedMad::new(&bytes);
        assert_eq!(decoded.records()[0].fields.get("NumPorts"), Some(&Value::Number(36)));
        assert_eq!(json!(decoded)["NodeInfo"]["NumPorts"], 36);
    }

    #[test]
    fn an_unknown_attribute_is_dumped_without_its_last_zeros() {
        let mut bytes = mad(Flavor::Ib, MgmtClass(9), 0x77, 0);
        bytes[24..29].copy_from_slice(&[1, 2, 3, 4, 5]);
        assert!(DecodedMad::new(&bytes).to_string().ends_with("232 bytes of data\n01020304 05"));
    }

    #[test]
    fn an_omni_path_modifier_counts_the_records() {
        let bytes = mad(Flavor::Opa, MgmtClass::SUBNET, opa::PortStateInfo::ID, 3 << 24);
        assert_eq!(json!(DecodedMad::new(&bytes))["Records"].as_array().unwrap().len(), 3);
    }

    #[test]
    fn a_congestion_log_has_the_fields_of_its_type() {
        let mut bytes = mad(Flavor::Ib, MgmtClass::CONGESTION, ib::CongestionLog::ID, 0);
        (bytes[32], bytes[32 + 11]) = (ib::CongestionLog::CA, 5);
        assert_eq!(json!(DecodedMad::new(&bytes))["CongestionLog"]["CurrentTimeStamp"], 5);
    }

    #[test]
    fn a_later_rmpp_segment_has_no_records() {
        let mut bytes = mad(Flavor::Ib, MgmtClass::SUBNET_ADMIN, ib::NodeRecord::ID, 0);
        RmppHeader::data().set_first(true).put(&mut bytes);
        assert_eq!(DecodedMad::new(&bytes).records().len(), 1);
        RmppHeader::data().put(&mut bytes);
        assert_eq!(DecodedMad::new(&bytes).records(), []);
    }

    #[test]
    fn a_mad_that_is_cut_anywhere_still_shows_its_headers() {
        for flavor in [Flavor::Ib, Flavor::Opa] {
            let mut bytes = mad(flavor, MgmtClass::SUBNET_DIRECTED, ib::PortInfo::ID, 0);
            bytes[7] = 63;
            for len in 0..bytes.len() {
                assert!(DecodedMad::new(&bytes[..len]).to_string().starts_with("BaseVersion:"));
            }
        }
    }
}
