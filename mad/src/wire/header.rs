//! The header that every MAD starts with, and the class headers that can follow it.

use std::ops::Range;

use super::rmpp::HEADER_END;
use super::{Flavor, Method, MgmtClass, Record, Status, Tid, record};

record! {
    /// The first 24 bytes of every MAD.
    Header, 24 bytes {
        base_version "BaseVersion": u8 as Hex @ 0,
        class "MgmtClass": MgmtClass @ 8,
        class_version "ClassVersion": u8 as Hex @ 16,
        method "Method": Method @ 24,
        raw_status "Status": Status @ 32,
        class_specific "ClassSpecific": u16 as Hex @ 48,
        tid "TransactionID": Tid @ 64,
        attribute_id "AttributeID": u16 as Hex @ 128,
        modifier "AttributeModifier": u32 @ 160,
    }
}

record! {
    /// What follows the common header in every SMP.
    SmpHeader, 8 bytes {
        m_key "M_Key": u64 as Hex @ 0,
    }
}

record! {
    /// What follows the RMPP header in subnet administration.
    SaHeader, 20 bytes {
        sm_key "SM_Key": u64 as Hex @ 0,
        attribute_offset "AttributeOffset": u16 @ 64,
        component_mask "ComponentMask": u64 as Hex @ 96,
    }
}

record! {
    /// What follows the RMPP header in the classes 0x30 to 0x4f.
    VendorHeader, 4 bytes {
        oui "OUI": u32 as Hex @ 8 + 24,
    }
}

record! {
    /// What follows the common header in congestion control.
    CongestionHeader, 8 bytes {
        cc_key "CC_Key": u64 as Hex @ 0,
    }
}

/// The one attribute of congestion control that starts right after the CC_Key.
const CONGESTION_LOG: u16 = 0x13;

/// In a directed-route SMP, this bit of the status says that it is on its way back.
const RETURNING: u16 = 0x8000;

impl Header {
    /// Its length.
    pub const LEN: usize = 24;

    /// The header of a MAD. It is all zeros if the MAD ends before it does, which unlike
    /// [`Record::from_bytes`] lets the compiler read only the fields that are used.
    #[doc(hidden)]
    #[inline]
    pub fn of(mad: &[u8]) -> Self {
        mad.get(..Self::LEN).map_or_else(Self::default, Self::from_bytes)
    }

    /// A header with the versions that are usual for the flavor.
    pub fn new(flavor: Flavor, class: MgmtClass, method: Method) -> Self {
        *Self::default()
            .set_base_version(flavor.base_version())
            .set_class(class)
            .set_class_version(class.usual_version(flavor))
            .set_method(method)
    }

    /// The flavor that its base version names.
    #[inline]
    pub fn flavor(&self) -> Flavor {
        if self.base_version() == Flavor::Opa.base_version() { Flavor::Opa } else { Flavor::Ib }
    }

    /// Whether it is matched to a request by TID, and not routed by its method.
    #[inline]
    pub fn is_response(&self) -> bool {
        self.method().has_response_bit()
            || self.method() == Method::TRAP_REPRESS
            || (self.class() == MgmtClass::BASEBOARD && self.modifier() & 1 != 0)
    }

    /// The status, without the direction bit of a directed route.
    #[inline]
    pub fn status(&self) -> Status {
        Status(self.raw_status().0 & !self.direction_bit())
    }

    /// Turns a request's header into that of its response.
    #[inline]
    pub fn answer(&mut self, status: Status) -> &mut Self {
        let status = Status(status.0 | self.direction_bit());
        if self.class() == MgmtClass::BASEBOARD && self.method() == Method::SEND {
            return self.set_modifier(self.modifier() | 1).set_raw_status(status);
        }
        self.set_method(self.method().response()).set_raw_status(status)
    }

    fn direction_bit(&self) -> u16 {
        if self.class() == MgmtClass::SUBNET_DIRECTED { RETURNING } else { 0 }
    }

    /// Whether the class header and attributes have Omni-Path's layout.
    #[inline]
    pub fn has_opa_layout(&self) -> bool {
        self.flavor() == Flavor::Opa && self.class_version() == 0x80
    }
}

/// The OUI of a MAD in one of the classes 0x30 to 0x4f, or 0 if it ends before that.
#[inline]
pub fn oui_of(mad: &[u8]) -> u32 {
    let vendor = mad.get(HEADER_END..HEADER_END + VendorHeader::LAYOUT.size);
    vendor.map_or(0, |vendor| VendorHeader::from_bytes(vendor).oui())
}

/// Where the data of a MAD lies. The end is `usize::MAX` where data runs to the end of the MAD.
#[inline]
pub fn data_range(header: &Header) -> Range<usize> {
    match (header.class(), header.has_opa_layout()) {
        (MgmtClass::SUBNET | MgmtClass::SUBNET_DIRECTED, false) => 64..128,
        (MgmtClass::SUBNET, true) => 32..usize::MAX,
        (MgmtClass::SUBNET_DIRECTED, true) => 176..usize::MAX,
        (MgmtClass::CONGESTION, false) if header.attribute_id() == CONGESTION_LOG => 32..usize::MAX,
        (MgmtClass::PERFORMANCE | MgmtClass::BASEBOARD | MgmtClass::CONGESTION, false) => {
            64..usize::MAX
        }
        (class, _) => class.header_len()..usize::MAX,
    }
}
