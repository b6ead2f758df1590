//! The attributes of the management classes, each declared once as a table of fields.

mod codes;
pub mod ib;
pub mod opa;
mod rate;

pub use codes::{Mtu, NodeType, PhysicalState, PortState, SmState};
pub use rate::{Rate, RateMask, Rates, Speed};

use crate::wire::{Flavor, Header, MgmtClass, Schema, same_name};

/// Every attribute that has a layout here.
pub fn all() -> impl Iterator<Item = &'static Schema> {
    ib::SCHEMAS.iter().chain(opa::SCHEMAS).flat_map(|class| class.iter())
}

/// The attribute of a flavor that has this name, written as `PortInfo` or `port-info`.
pub fn named(flavor: Flavor, name: &str) -> Option<&'static Schema> {
    all().find(|schema| schema.flavor == flavor && same_name(schema.layout.name, name))
}

/// The attribute that a MAD with this header carries.
pub fn carried_by(header: &Header) -> Option<&'static Schema> {
    let flavor = if header.has_opa_layout() { Flavor::Opa } else { Flavor::Ib };
    // ClassPortInfo is the same in every class that has it.
    let class = match (header.class(), header.attribute_id()) {
        (class, _) if class.is_subnet() => MgmtClass::SUBNET,
        (MgmtClass::SUBNET_ADMIN, 1) => MgmtClass::PERFORMANCE,
        (class, _) => class,
    };
    all().find(|schema| {
        (schema.flavor, schema.class, schema.id) == (flavor, class, header.attribute_id())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Record, Value};

    #[test]
    fn no_two_fields_share_a_bit_or_a_name() {
        for layout in all().map(|schema| schema.layout) {
            for pair in layout.fields.windows(2) {
                assert!(
                    pair[0].offset + pair[0].bits <= pair[1].offset,
                    "{}: {pair:?}",
                    layout.name
                );
            }
            for field in layout.fields {
                if !matches!(field.kind, crate::wire::Kind::Record(_)) {
                    assert_eq!(layout.field(field.name), Ok(*field));
                }
            }
        }
    }

    #[test]
    fn a_field_is_set_by_name_and_leaves_its_neighbours_alone() {
        let mut bytes = [0xff; 64];
        ib::PortInfo::LAYOUT.assign(&mut bytes, "portphysicalstate=Disabled").unwrap();
        assert_eq!(bytes[32..35], [0xff, 0x3f, 0xff]);
        assert_eq!(ib::PortInfo::from_bytes(&bytes).physical_state(), PhysicalState::DISABLED);
    }

    #[test]
    fn a_table_is_set_from_an_index() {
        let mut bytes = [0; 64];
        let layout = ib::LinearForwardingTable::LAYOUT;
        layout.assign(&mut bytes, "Port[62]=7,0x10").unwrap();
        assert_eq!(bytes[61..], [0, 7, 16]);
        let error = layout.assign(&mut bytes, "Port[63]=1,2").unwrap_err();
        assert_eq!(error.to_string(), "Port ends at entry 63");
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        let error = ib::PortInfo::LAYOUT.assign(&mut [0; 64], "LMC=8").unwrap_err();
        assert_eq!(error.to_string(), r#"LMC takes a number up to 7, not "8""#);
    }

    #[test]
    fn missing_bytes_read_as_zero() {
        let values = ib::NodeInfo::LAYOUT.values(&[1, 1, 2]);
        assert_eq!(values[2], ("NodeType", Value::Named(2, "Switch")));
        assert_eq!(values[3], ("NumPorts", Value::Number(0)));
    }
}
