//! Where a request for a per-port attribute names its port.

use madlab::attr::{Schema, ib};
use madlab::{Attribute, Flavor};
use madlab_mad::attr::PortSelector;

use crate::failure::{Failure, Outcome};

/// The modifier and the data of a request for an attribute.
#[derive(Debug, PartialEq, Eq)]
pub struct Selection {
    pub modifier: u32,
    pub data: Vec<u8>,
    /// The port that it asks about, if the attribute is one of a port.
    pub port: Option<u8>,
}

/// Asks for an attribute of the named port, unless there is a `modifier`, which then wins.
pub fn select(schema: &Schema, named: Option<u8>, modifier: Option<u32>) -> Outcome<Selection> {
    let named = u32::from(named.unwrap_or(0));
    if let Some(selector) = PortSelector::of(schema) {
        let port = u8::try_from(modifier.unwrap_or(named))
            .map_err(|_| Failure::usage("for counters, --mod is a port, from 0 to 255"))?;
        // A request for counters names its port in the data, and not in the modifier.
        let mut data = vec![0; schema.layout.size];
        selector.select(&mut data, port);
        return Ok(Selection { modifier: 0, data, port: Some(port) });
    }
    if *schema == ib::SwitchPortCongestionSetting::SCHEMA {
        // Its modifier is a block of ports.
        let modifier = modifier.unwrap_or(named / ib::SwitchPortCongestionSetting::PORTS);
        return Ok(Selection { modifier, data: Vec::new(), port: None });
    }
    let shift = port_shift(schema);
    // The upper half of this table's modifier is the block, and its blocks start at 1.
    let first_block = if *schema == ib::VlArbitrationTable::SCHEMA { 1 << 16 } else { 0 };
    let modifier = modifier.unwrap_or(first_block | shift.map_or(0, |shift| named << shift));
    Ok(Selection { modifier, data: Vec::new(), port: shift.map(|shift| (modifier >> shift) as u8) })
}

/// The lowest bit of the port in the modifier. Where there are two ports, it is the output.
fn port_shift(schema: &Schema) -> Option<u32> {
    match (schema.layout.name, schema.flavor) {
        ("PKeyTable", _) => Some(16),
        ("CableInfo" | "PortInfoExtended", _) => Some(0),
        ("CounterGroupInfo" | "ConfigCounterGroups", _) => Some(0),
        ("PortInfo" | "MlnxExtPortInfo" | "SlToVlMappingTable" | "VlArbitrationTable", _) => {
            Some(0)
        }
        (
            "PortStateInfo"
            | "BufferControlTable"
            | "LedInfo"
            | "ScToScMappingTable"
            | "ScToVlrMappingTable"
            | "ScToVltMappingTable"
            | "ScToVlntMappingTable"
            | "SwitchPortCongestionSetting",
            Flavor::Opa,
        ) => Some(0),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_named_port_goes_where_the_attribute_has_it() {
        let modifier = |schema| select(schema, Some(3), None).unwrap().modifier;
        assert_eq!(modifier(&ib::PKeyTable::SCHEMA), 0x3_0000);
        assert_eq!(modifier(&ib::VlArbitrationTable::SCHEMA), 0x1_0003);
        assert_eq!(modifier(&ib::SlToVlMappingTable::SCHEMA), 3);
        assert_eq!(modifier(&ib::LinearForwardingTable::SCHEMA), 0);
    }

    #[test]
    fn a_ports_congestion_setting_is_in_its_block() {
        let block = |port| select(&ib::SwitchPortCongestionSetting::SCHEMA, Some(port), None);
        assert_eq!([47, 48].map(|port| block(port).unwrap().modifier), [0, 1]);
    }

    #[test]
    fn the_other_bits_of_a_modifier_are_no_part_of_its_port() {
        let selection = select(&ib::PortInfo::SCHEMA, Some(3), Some(0x8000_0005)).unwrap();
        assert_eq!(selection.port, Some(5));
    }

    #[test]
    fn a_port_beyond_255_does_not_become_all_ports() {
        assert!(select(&ib::PortCounters::SCHEMA, None, Some(300)).is_err());
    }
}
