//! Subnet administration: class 0x03, version 0x80. Paths have InfiniBand's record.

use super::{LinearForwardingTable, NodeDescription, NodeInfo, PortInfo, SmInfo, SwitchInfo};
use crate::wire::{Components, attribute};

// These are the bits of opa-fm's `stl_sa_types.h`. Bit 2 of a PortInfoRecord is for options, and
// none is defined.
const PORT_INFO_COMPONENTS: Components =
    Components::Listed(&[(0, "EndPortLID"), (1, "PortNum"), (3, "CapabilityMask")]);
const SWITCH_INFO_COMPONENTS: Components = Components::Listed(&[
    (0, "LID"),
    (2, "LinearFDBCap"),
    (4, "MulticastFDBCap"),
    (5, "LinearFDBTop"),
    (7, "MulticastFDBTop"),
    (8, "CollectiveCap"),
    (9, "CollectiveTop"),
    (11, "IPAddrIPV6"),
    (12, "IPAddrIPV4"),
    (17, "PortStateChange"),
    (18, "LifeTimeValue"),
    (19, "PartitionEnforcementCap"),
    (20, "PortGroupCap"),
    (21, "PortGroupTop"),
    (22, "RoutingModeSupported"),
    (23, "RoutingModeEnabled"),
    (28, "EnhancedPort0"),
    (31, "CollectiveMask"),
    (32, "MulticastMask"),
    (40, "CapabilityMask"),
    (41, "CapabilityMaskCollectives"),
]);
const NO_COMPONENTS: Components = Components::Listed(&[]);

attribute! {
    Opa SUBNET_ADMIN;

    /// An end port, and its node.
    NodeRecord = 0x0011, 116 bytes {
        lid "LID": u32 @ 0,
        info "NodeInfo": NodeInfo @ 64,
        description "NodeDescription": NodeDescription @ 416,
    }

    /// A port. The history of its link's failures, which follows, is not decoded.
    PortInfoRecord = 0x0012, 378 bytes, PORT_INFO_COMPONENTS {
        end_port_lid "EndPortLID": u32 @ 0,
        port "PortNum": u8 @ 32,
        info "PortInfo": PortInfo @ 64,
    }

    /// A switch.
    SwitchInfoRecord = 0x0014, 92 bytes, SWITCH_INFO_COMPONENTS {
        lid "LID": u32 @ 0,
        info "SwitchInfo": SwitchInfo @ 64,
    }

    /// One block of a switch's forwarding table.
    LftRecord = 0x0015, 72 bytes {
        lid "LID": u32 @ 0,
        block "BlockNum": u32 @ 46 + 18,
        table "LinearForwardingTable": LinearForwardingTable @ 64,
    }

    /// A subnet manager.
    SmInfoRecord = 0x0018, 34 bytes {
        lid "LID": u32 @ 0,
        info "SMInfo": SmInfo @ 64,
    }

    /// One direction of a link.
    LinkRecord = 0x0020, 12 bytes {
        from_lid "FromLID": u32 @ 0,
        from_port "FromPort": u8 @ 32,
        to_port "ToPort": u8 @ 40,
        to_lid "ToLID": u32 @ 64,
    }

    /// How many nodes and links the subnet has. There is one such record, and only a Get gives it.
    /// An ISL joins two switches, and an internal link two nodes of one system. A degraded link
    /// runs below the best rate that both ends have enabled, and an omitted one was left in Init.
    FabricInfoRecord = 0x008d, 408 bytes, NO_COMPONENTS {
        hfis "NumHFIs": u32 @ 0,
        switches "NumSwitches": u32 @ 32,
        internal_hfi_links "NumInternalHFILinks": u32 @ 64,
        external_hfi_links "NumExternalHFILinks": u32 @ 96,
        internal_isls "NumInternalISLs": u32 @ 128,
        external_isls "NumExternalISLs": u32 @ 160,
        degraded_hfi_links "NumDegradedHFILinks": u32 @ 192,
        degraded_isls "NumDegradedISLs": u32 @ 224,
        omitted_hfi_links "NumOmittedHFILinks": u32 @ 256,
        omitted_isls "NumOmittedISLs": u32 @ 288,
    }
}
