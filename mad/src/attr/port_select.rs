//! Where a request for counters names its port.
//!
//! Subnet management names a port in the modifier. Performance management names it in the data.

use crate::wire::{FieldType, MgmtClass, Schema};

/// The field of an attribute that selects the port whose counters are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortSelector {
    /// The port's number is in this byte.
    Number(usize),
    /// The data starts with a mask of 256 bits, whose last bit is port 0.
    Mask,
}

impl PortSelector {
    const MASK_BITS: usize = 256;

    /// The selector of an attribute, if it is one of counters.
    #[inline]
    pub fn of(schema: &Schema) -> Option<Self> {
        if schema.class != MgmtClass::PERFORMANCE {
            return None;
        }
        // Only an OpCode can come before it.
        schema.layout.fields.iter().take(2).find_map(|field| match field.name {
            "PortSelect" | "PortNumber" => Some(Self::Number(field.offset / 8)),
            "PortSelectMask" => Some(Self::Mask),
            _ => None,
        })
    }

    /// Selects `port` in the data of a request, which must hold the selector. It is false, and
    /// nothing changes, if the data already selects another port than 0.
    pub fn select(self, data: &mut [u8], port: u8) -> bool {
        let mut wanted = [0; Self::MASK_BITS / 8];
        let place = match self {
            Self::Number(at) => {
                wanted[0] = port;
                &mut data[at..=at]
            }
            Self::Mask => {
                true.write(&mut wanted, Self::MASK_BITS - 1 - usize::from(port), 1);
                &mut data[..wanted.len()]
            }
        };
        let wanted = &wanted[..place.len()];
        if place.iter().all(|&byte| byte == 0) {
            place.copy_from_slice(wanted);
        }
        place == wanted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attr::{all, ib, opa};
    use crate::wire::Attribute;

    fn selecting<A: Attribute>(port: u8) -> A {
        let mut data = [0; 256];
        assert!(PortSelector::of(&A::SCHEMA).unwrap().select(&mut data, port));
        A::from_bytes(&data)
    }

    #[test]
    fn every_attribute_of_counters_has_a_selector() {
        for schema in all().filter(|schema| schema.class == MgmtClass::PERFORMANCE) {
            let without_port = [
                ib::ClassPortInfo::ID,
                ib::PortSamplesResult::ID,
                ib::PortSamplesResultExtended::ID,
            ];
            let is_of_counters = !without_port.contains(&schema.id);
            assert_eq!(
                PortSelector::of(schema).is_some(),
                is_of_counters,
                "{}",
                schema.layout.name
            );
        }
    }

    #[test]
    fn a_port_is_selected_by_number() {
        assert_eq!(selecting::<ib::PortCountersExtended>(3).port_select(), 3);
        assert_eq!(selecting::<ib::PortSamplesControl>(3).port_select(), 3);
        assert_eq!(selecting::<opa::PortStatus>(3).port(), 3);
    }

    #[test]
    fn the_last_word_of_a_mask_has_the_lowest_ports() {
        assert_eq!(selecting::<opa::DataPortCounters>(3).port_select_mask(), [0, 0, 0, 8]);
        assert_eq!(selecting::<opa::DataPortCounters>(64).port_select_mask(), [0, 0, 1, 0]);
    }

    #[test]
    fn data_that_selects_another_port_is_left_alone() {
        let mut data = [0, 4];
        assert_eq!((PortSelector::Number(1).select(&mut data, 3), data), (false, [0, 4]));
    }
}
