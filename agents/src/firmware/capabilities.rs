//! The optional features that a node advertises in PortInfo.

use madlab_fabric::Node;
use madlab_mad::attr::Speed;
use madlab_mad::attr::ib::PortInfo;
use madlab_mad::wire::Flavor;

use super::ib::fec::has_port_info_extended;

const TRAPS: u32 = 1 << 3;
const AUTOMATIC_MIGRATION: u32 = 1 << 5;
const SL_MAPPING: u32 = 1 << 6;
const LED_INFO: u32 = 1 << 9;
const SYSTEM_IMAGE_GUID: u32 = 1 << 11;
const CABLE_INFO: u32 = 1 << 13;
const CONNECTION_MANAGEMENT: u32 = 1 << 16;
const VENDOR_CLASS: u32 = 1 << 20;
const CAPABILITY_MASK_NOTICE: u32 = 1 << 22;
const CLIENT_REREGISTRATION: u32 = 1 << 25;
const OTHER_LOCAL_CHANGES_NOTICE: u32 = 1 << 26;
const MULTICAST_FDB_TOP: u32 = 1 << 30;

// In CapabilityMask2.
const PORT_INFO_EXTENDED: u16 = 1 << 1;
const SPEED_HDR: u16 = 1 << 5;
const SPEED_NDR: u16 = 1 << 10;
const SPEED_XDR: u16 = 1 << 12;

/// Omni-Path's CapabilityMask3: the address ranges can be set, and the VLs can share buffers.
pub(super) const OPA_CAPABILITY_MASK3: u16 = 1 << 5 | 1 << 3;

/// The bits of an end port's CapabilityMask that its hardware decides.
pub(super) fn capability_mask(flavor: Flavor, node: &Node) -> u32 {
    if flavor == Flavor::Opa {
        return CAPABILITY_MASK_NOTICE | AUTOMATIC_MIGRATION | CONNECTION_MANAGEMENT;
    }
    let mut mask = CAPABILITY_MASK_NOTICE | TRAPS | SL_MAPPING | LED_INFO | SYSTEM_IMAGE_GUID;
    mask |= OTHER_LOCAL_CHANGES_NOTICE | CABLE_INFO | VENDOR_CLASS;
    mask |= if node.is_switch() {
        MULTICAST_FDB_TOP
    } else {
        CLIENT_REREGISTRATION | CONNECTION_MANAGEMENT
    };
    if node.best_rate.speed >= Speed::Fdr {
        mask |= PortInfo::HAS_EXTENDED_SPEEDS;
    }
    if capability_mask2(node) != 0 {
        mask |= PortInfo::HAS_CAPABILITY_MASK2;
    }
    mask
}

/// An InfiniBand end port's CapabilityMask2.
pub(super) fn capability_mask2(node: &Node) -> u16 {
    let added_by_speed = [
        (Speed::Hdr, SPEED_HDR | PortInfo::HAS_WIDTH_2X),
        (Speed::Ndr, SPEED_NDR),
        (Speed::Xdr, SPEED_XDR | PortInfo::HAS_EXTENDED_SPEEDS2),
    ];
    let supported = added_by_speed.iter().filter(|(speed, _)| *speed <= node.best_rate.speed);
    let extended = if has_port_info_extended(node) { PORT_INFO_EXTENDED } else { 0 };
    supported.fold(extended, |mask, (_, bits)| mask | bits)
}
