//! The fields of the headers that come before a MAD's data.

use madlab_mad::wire::rmpp::{self, RmppHeader};
use madlab_mad::wire::route::{Directed, MAX_HOPS};
use madlab_mad::wire::{
    CongestionHeader, Flavor, Header, MgmtClass, Record, SaHeader, Value, VendorHeader,
};

use super::fields::Fields;

pub(super) fn fields(mad: &[u8]) -> Fields {
    let mut header = Header::from_bytes(mad);
    let class = header.class();
    let after_common = mad.get(Header::LEN..).unwrap_or_default();
    let after_rmpp = mad.get(rmpp::HEADER_END..).unwrap_or_default();

    // A directed route's direction bit is shown as the field D, and not as part of the status.
    header.set_raw_status(header.status());
    let mut fields = Header::LAYOUT.values(header.as_bytes());
    if class.is_subnet() {
        let m_key = after_common.first_chunk().map_or(0, |key| u64::from_be_bytes(*key));
        fields.push(("M_Key", Value::Hex(m_key, 64)));
    }
    if class == MgmtClass::SUBNET_DIRECTED {
        // The hop pointer and the hop count take the place of this field.
        fields.retain(|(name, _)| *name != "ClassSpecific");
        let layout = if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib };
        fields.extend(directed_route(mad, layout));
    }
    if rmpp::is_active(mad) {
        fields.extend(RmppHeader::LAYOUT.values(after_common));
    }
    if class == MgmtClass::SUBNET_ADMIN {
        fields.extend(SaHeader::LAYOUT.values(after_rmpp));
    } else if class == MgmtClass::CONGESTION {
        fields.extend(CongestionHeader::LAYOUT.values(after_common));
    } else if class.has_oui() {
        fields.extend(VendorHeader::LAYOUT.values(after_rmpp));
    }
    Fields(fields)
}

fn directed_route(mad: &[u8], layout: Flavor) -> [(&'static str, Value); 7] {
    let route = Directed::read(mad, layout);
    let hops = || 1..=route.count.min(MAX_HOPS as u8);
    [
        ("D", Value::Number(route.returning.into())),
        ("HopPointer", Value::Number(route.pointer.into())),
        ("HopCount", Value::Number(route.count.into())),
        ("DrSLID", lid_or_permissive(route.slid)),
        ("DrDLID", lid_or_permissive(route.dlid)),
        ("InitialPath", path(hops().map(|hop| route.initial(mad, hop)))),
        ("ReturnPath", path(hops().map(|hop| route.back(mad, hop)))),
    ]
}

fn lid_or_permissive(lid: Option<u32>) -> Value {
    lid.map_or(Value::Named(0xffff, "permissive"), |lid| Value::Number(lid.into()))
}

fn path(ports: impl Iterator<Item = u8>) -> Value {
    Value::Text(ports.fold("0".into(), |path, port| format!("{path},{port}")))
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::{Method, Status};

    use super::*;

    #[test]
    fn congestion_control_has_its_key_among_the_headers() {
        let mut mad = [0; 256];
        Header::new(Flavor::Ib, MgmtClass::CONGESTION, Method::GET).write_to(&mut mad);
        mad[31] = 7;
        assert_eq!(fields(&mad).get("CC_Key"), Some(&Value::Hex(7, 64)));
    }

    #[test]
    fn the_direction_bit_is_a_field_apart_from_the_status() {
        let mut header = Header::new(Flavor::Ib, MgmtClass::SUBNET_DIRECTED, Method::GET);
        let mut mad = [0; 256];
        header.answer(Status::OK).write_to(&mut mad);
        let json = serde_json::json!(fields(&mad));
        assert_eq!((&json["D"], &json["Status"]), (&1.into(), &0.into()));
    }
}
