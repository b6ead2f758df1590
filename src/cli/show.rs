//! MADs and their attributes, for people and as JSON.

use std::fmt::Write;

use madlab::attr::{Layout, Value, opa};
use madlab::{Attribute, Flavor, Header, MgmtClass, Record, SaHeader, Sighting};
use madlab_mad::attr::carried_by;
use madlab_mad::wire::rmpp::{self, HEADER_END, RmppHeader};
use madlab_mad::wire::route::{Directed, MAX_HOPS};
use madlab_mad::wire::{VendorHeader, data_range};
use serde_json::{Map, json};

use crate::failure::Outcome;
use crate::output::Output;

/// People are shown this many bytes of data that has no known layout.
const BYTES_SHOWN: usize = 256;

pub type Fields = Vec<(&'static str, Value)>;

pub fn object(fields: &Fields) -> Map<String, serde_json::Value> {
    fields.iter().map(|(name, value)| (name.to_string(), json!(value))).collect()
}

/// One field a line, with the values in a column.
pub fn table(fields: &Fields) -> String {
    let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0) + 1;
    let lines: Vec<_> = fields
        .iter()
        .map(|(name, value)| format!("{:width$} {value}", format!("{name}:")))
        .collect();
    lines.join("\n")
}

pub fn data_of(mad: &[u8]) -> &[u8] {
    let range = data_range(&Header::from_bytes(mad));
    mad.get(range.start..range.end.min(mad.len())).unwrap_or_default()
}

/// The fields of all of a MAD's headers.
pub fn header_fields(mad: &[u8]) -> Fields {
    let header = Header::from_bytes(mad);
    let (class, after) = (header.class(), |at: usize| mad.get(at..).unwrap_or_default());
    let mut fields =
        Header::LAYOUT.values(header.clone().set_raw_status(header.status()).as_bytes());
    if class.is_subnet() {
        fields.push((
            "M_Key",
            Value::Hex(
                after(Header::LEN).first_chunk().map_or(0, |key| u64::from_be_bytes(*key)),
                64,
            ),
        ));
    }
    if class == MgmtClass::SUBNET_DIRECTED {
        let route =
            Directed::read(mad, if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib });
        let path = |port: &dyn Fn(u8) -> u8| {
            Value::Text(
                (1..=route.count.min(MAX_HOPS as u8))
                    .fold("0".into(), |path, hop| format!("{path},{}", port(hop))),
            )
        };
        let lid = |lid: Option<u32>| {
            lid.map_or(Value::Named(0xffff, "permissive"), |lid| Value::Number(lid.into()))
        };
        fields.retain(|(name, _)| *name != "ClassSpecific");
        fields.extend([
            ("D", Value::Number(route.returning.into())),
            ("HopPointer", Value::Number(route.pointer.into())),
            ("HopCount", Value::Number(route.count.into())),
            ("DrSLID", lid(route.slid)),
            ("DrDLID", lid(route.dlid)),
            ("InitialPath", path(&|hop| route.initial(mad, hop))),
            ("ReturnPath", path(&|hop| route.back(mad, hop))),
        ]);
    }
    if rmpp::is_active(mad) {
        fields.extend(RmppHeader::LAYOUT.values(after(Header::LEN)));
    }
    match class {
        MgmtClass::SUBNET_ADMIN => fields.extend(SaHeader::LAYOUT.values(after(HEADER_END))),
        _ if class.has_oui() => fields.extend(VendorHeader::LAYOUT.values(after(HEADER_END))),
        _ => {}
    }
    fields
}

/// The records in a MAD, if its attribute has a layout here.
pub fn records(mad: &[u8]) -> Vec<(&'static Layout, Fields)> {
    let (header, rmpp) = (Header::from_bytes(mad), RmppHeader::of(mad));
    // A later segment starts in the middle of some record.
    if rmpp::is_active(mad) && !rmpp.first() {
        return Vec::new();
    }
    records_of(&header, data_of(mad))
}

fn records_of(header: &Header, data: &[u8]) -> Vec<(&'static Layout, Fields)> {
    let Some(schema) = carried_by(header).filter(|_| !data.is_empty()) else { return Vec::new() };
    if *schema == opa::Aggregate::SCHEMA {
        let segments = opa::segments(data).take((header.modifier() & 0xff) as usize);
        let inner = segments.filter(|(head, _)| head.attribute_id() != schema.id);
        return inner
            .flat_map(|(head, data)| {
                records_of(
                    header
                        .clone()
                        .set_attribute_id(head.attribute_id())
                        .set_modifier(head.modifier()),
                    data,
                )
            })
            .collect();
    }
    let (layout, listed) = (schema.layout, opa::is_counted(schema) && schema.class.is_subnet());
    let count = if listed && schema.id != opa::HfiCongestionControlTable::ID {
        (header.modifier() >> 24).max(1)
    } else {
        1
    };
    let stride = if layout.size < 8 { layout.size } else { layout.size.next_multiple_of(8) };
    data.chunks(stride).take(count as usize).map(|bytes| (layout, layout.values(bytes))).collect()
}

/// Records, one after another.
pub fn put_records(output: &mut Output, records: &[(&'static Layout, Fields)]) -> Outcome {
    for (index, (layout, fields)) in records.iter().enumerate() {
        output.heading(format_args!("{}# {}", if index == 0 { "" } else { "\n" }, layout.name))?;
        output.put(|| object(fields).into(), || table(fields))?;
    }
    Ok(())
}

/// All of a MAD as one object: its headers' fields, and its attribute's under the attribute's name.
pub fn mad_object(mad: &[u8], with_data: bool) -> Map<String, serde_json::Value> {
    let mut all = object(&header_fields(mad));
    all.insert("Length".into(), data_of(mad).len().into());
    match &records(mad)[..] {
        [] if with_data => all.insert("Data".into(), hex::encode(data_of(mad)).into()),
        [] => None,
        [(layout, fields)] => all.insert(layout.name.into(), object(fields).into()),
        many => all.insert(
            "Records".into(),
            many.iter().map(|(layout, fields)| json!({ layout.name: object(fields) })).collect(),
        ),
    };
    all
}

/// All of a MAD for people.
pub fn mad_text(mad: &[u8]) -> String {
    let (mut text, records, data) = (table(&header_fields(mad)), records(mad), data_of(mad));
    for (layout, fields) in &records {
        _ = write!(text, "\n\n# {}\n{}", layout.name, table(fields));
    }
    if records.is_empty() {
        _ = write!(text, "\n\n# {} bytes of data{}", data.len(), dump(data));
    }
    text
}

/// Lines of hex, each after a line break. Zeros at the end are left out.
pub fn dump(data: &[u8]) -> String {
    let used = data.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let lines = data[..used.min(BYTES_SHOWN)]
        .chunks(32)
        .map(|line| format!("\n{}", line.chunks(4).map(hex::encode).collect::<Vec<_>>().join(" ")));
    lines.chain((used > BYTES_SHOWN).then(|| "\n...".into())).collect()
}

/// A MAD in one line.
pub fn summary(mad: &[u8]) -> String {
    let header = Header::from_bytes(mad);
    let attribute = carried_by(&header).map_or_else(
        || format!("{:#06x}", header.attribute_id()),
        |schema| schema.layout.name.into(),
    );
    let mut line = format!("{} {}({attribute})", header.class(), header.method());
    if header.modifier() != 0 {
        _ = write!(line, " mod {:#x}", header.modifier());
    }
    if let Some((_, path)) = header_fields(mad).iter().find(|(name, _)| *name == "InitialPath") {
        _ = write!(line, " route {path}");
    }
    if rmpp::is_active(mad) {
        _ = write!(line, " RMPP {} {}", RmppHeader::of(mad).kind(), RmppHeader::of(mad).segment());
    }
    if !header.status().is_ok() {
        _ = write!(line, " status {}", header.status());
    }
    format!("{line} tid {:#x}", header.tid().0)
}

pub fn put_sighting(output: &mut Output, sighting: &Sighting) -> Outcome {
    let Sighting { time, from, to, dropped, bytes, .. } = sighting;
    let object = || {
        let mut object = json!({
            "time": time.as_secs_f64(), "from": from, "to": to, "dropped": dropped.map(|reason| reason.name()),
            "SLID": sighting.slid, "DLID": sighting.dlid, "SL": sighting.sl, "P_Key": sighting.pkey,
        });
        object
            .as_object_mut()
            .into_iter()
            .for_each(|object| object.extend(mad_object(bytes, true)));
        object
    };
    output.put(object, || {
        let fate = dropped.map_or_else(
            || format!("-> {to}"),
            |reason| format!("-> DROPPED at {to} ({})", reason.name()),
        );
        format!(
            "{:.6} {from} {fate}  {}, {} bytes",
            time.as_secs_f64(),
            summary(bytes),
            bytes.len()
        )
    })
}
