//! Subnet administration: class 0x03, version 0x80. Paths have InfiniBand's record.

use super::{LinearForwardingTable, NodeDescription, NodeInfo, PortInfo, SmInfo, SwitchInfo};
use crate::wire::attribute;

attribute! {
    Opa SUBNET_ADMIN;

    /// An end port, and its node.
    NodeRecord = 0x0011, 116 bytes {
        lid "LID": u32 @ 0,
        info "NodeInfo": NodeInfo @ 64,
        description "NodeDescription": NodeDescription @ 416,
    }

    /// A port. The history of its link's failures, which follows, is not decoded.
    PortInfoRecord = 0x0012, 378 bytes {
        end_port_lid "EndPortLID": u32 @ 0,
        port "PortNum": u8 @ 32,
        info "PortInfo": PortInfo @ 64,
    }

    /// A switch.
    SwitchInfoRecord = 0x0014, 92 bytes {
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
}
