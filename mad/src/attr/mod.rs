//! The attributes of the management classes, each declared once as a table of fields.

mod cable;
mod codes;
pub mod ib;
mod names;
pub mod opa;
mod port_select;
mod rate;
mod trap;

pub use cable::CablePage;
pub use codes::{Mtu, NodeType, PhysicalState, PortState, SmState};
pub use port_select::PortSelector;
pub use rate::{Rate, RateMask, Rates, Speed};
pub use trap::TrapNumber;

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
        (MgmtClass::SUBNET_ADMIN | MgmtClass::CONGESTION, 1) => MgmtClass::PERFORMANCE,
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

    /// The bits of the component mask that these fields have.
    fn bits<R: Record>(names: &str) -> Vec<usize> {
        let components = R::LAYOUT.components();
        let bit = |name| components.iter().position(|field| field.is_some_and(|f| f.name == name));
        names.split(' ').filter_map(bit).collect()
    }

    #[test]
    fn infinibands_component_masks_are_those_of_opensms_header() {
        let port = "EndportLID LID CapabilityMask LMC SubnetTimeOut RespTimeValue MaxCreditHint \
            LinkRoundTripLatency CapabilityMask2 LinkSpeedExtActive LinkSpeedExtSupported \
            LinkSpeedExtEnabled";
        assert_eq!(bits::<ib::PortInfoRecord>(port), [0, 5, 7, 20, 45, 47, 50, 52, 53, 54, 55, 57]);
        assert_eq!(bits::<ib::NodeRecord>("LID BaseVersion NodeGUID NodeString"), [0, 2, 7, 14]);
        assert_eq!(bits::<ib::SwitchInfoRecord>("LID LinearFDBCap"), [0, 2]);
        assert_eq!(bits::<ib::LftRecord>("LID BlockNum"), [0, 1]);
        assert_eq!(bits::<ib::SmInfoRecord>("LID GUID SMState"), [0, 2, 6]);
        assert_eq!(bits::<ib::LinkRecord>("FromLID ToLID"), [0, 3]);
        let service = "ServiceID ServiceLease ServiceName ServiceData8.1 ServiceData64.2";
        assert_eq!(bits::<ib::ServiceRecord>(service), [0, 4, 6, 7, 36]);
        assert_eq!(bits::<ib::McMemberRecord>("MGID MLID Rate SL ProxyJoin"), [0, 3, 9, 12, 17]);
        assert_eq!(bits::<ib::MftRecord>("LID Position BlockNum"), [0, 1, 3]);
        let path = "DGID RawTraffic FlowLabel P_Key SL PacketLifeTime";
        assert_eq!(bits::<ib::PathRecord>(path), [2, 6, 8, 13, 15, 21]);
    }

    #[test]
    fn omni_paths_component_masks_are_those_of_opa_fms_header() {
        assert_eq!(bits::<opa::PortInfoRecord>("EndPortLID PortNum CapabilityMask"), [0, 1, 3]);
        let node = "LID BaseVersion NumPorts SystemImageGUID NodeString";
        assert_eq!(bits::<opa::NodeRecord>(node), [0, 2, 5, 7, 15]);
        let switch = "LinearFDBTop MulticastFDBTop LifeTimeValue EnhancedPort0 CapabilityMask";
        assert_eq!(bits::<opa::SwitchInfoRecord>(switch), [5, 7, 18, 28, 40]);
        assert_eq!(bits::<opa::LftRecord>("LID BlockNum"), [0, 2]);
        assert_eq!(bits::<opa::SmInfoRecord>("LID PortGUID SMStateCurrent"), [0, 2, 9]);
        assert_eq!(bits::<opa::LinkRecord>("FromLID ToPort ToLID"), [0, 2, 4]);
    }

    #[test]
    fn a_field_that_came_after_the_component_mask_has_no_bit() {
        assert!(bits::<ib::PortInfoRecord>("LinkSpeedExtActive2").is_empty());
    }

    #[test]
    fn every_listed_component_is_a_field() {
        for layout in all().map(|schema| schema.layout) {
            if let crate::wire::Components::Listed(listed) = layout.components {
                assert_eq!(layout.components().iter().flatten().count(), listed.len());
            }
        }
    }

    #[test]
    fn what_follows_the_end_of_a_description_is_not_compared() {
        let (mut one, mut other) = ([0; 64], [0; 64]);
        (one[0], other[0], other[2]) = (b'a', b'a', b'z');
        assert!(ib::NodeDescription::LAYOUT.fields[0].agrees(&one, &other));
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
