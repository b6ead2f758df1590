//! Printing decoded MADs and records.

use std::fmt::Display;

use madlab::Sighting;
use madlab::decode::{DecodedMad, DecodedRecord};
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::output::Output;

/// Whether to print data that has no known layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawData {
    Shown,
    /// It goes to a file instead.
    Omitted,
}

impl RawData {
    pub fn unless_written_to<F>(file: Option<F>) -> Self {
        if file.is_some() { Self::Omitted } else { Self::Shown }
    }
}

/// Records, one after another, each under its name.
pub fn put_records(output: &mut Output, records: &[DecodedRecord]) -> Outcome {
    for (index, record) in records.iter().enumerate() {
        if index > 0 {
            output.heading("")?;
        }
        output.put(|| json!(record.fields), || record)?;
    }
    Ok(())
}

/// All of a MAD as one JSON object.
pub fn mad_object(mad: DecodedMad<'_>, raw_data: RawData) -> Value {
    let mut object = json!(mad);
    if let (RawData::Omitted, Some(fields)) = (raw_data, object.as_object_mut()) {
        fields.shift_remove("Data");
    }
    object
}

/// The length of a MAD's data, and below it a hex dump.
pub fn data_text(mad: DecodedMad<'_>, raw_data: RawData) -> String {
    let mut lines = vec![format!("{} bytes of data", mad.data().len())];
    if raw_data == RawData::Shown {
        lines.extend(mad.hex_dump());
    }
    lines.join("\n")
}

/// One MAD of a trace or a capture. People are shown `time`, and scripts the sighting's seconds.
pub fn put_sighting(output: &mut Output, sighting: &Sighting, time: impl Display) -> Outcome {
    output.put(|| sighting_object(sighting), || format!("{time} {}", sighting_text(sighting)))
}

fn sighting_object(sighting: &Sighting) -> Value {
    let mut object = json!({
        "time": sighting.time.as_secs_f64(),
        "from": sighting.from,
        "to": sighting.to,
        "dropped": sighting.dropped.map(|reason| reason.name()),
        "SLID": sighting.slid,
        "DLID": sighting.dlid,
        "SL": sighting.sl,
        "P_Key": sighting.pkey,
    });
    if let (Some(fields), Value::Object(mad)) =
        (object.as_object_mut(), json!(DecodedMad::new(&sighting.bytes)))
    {
        fields.extend(mad);
    }
    object
}

fn sighting_text(Sighting { from, to, dropped, bytes, .. }: &Sighting) -> String {
    let destination = match dropped {
        Some(reason) => format!("DROPPED at {to} ({})", reason.name()),
        None => to.clone(),
    };
    format!("{from} -> {destination}  {}, {} bytes", DecodedMad::new(bytes).summary(), bytes.len())
}
