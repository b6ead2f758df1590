//! Subnet administration's records of the nodes' tables, settings and cables.

use super::{
    BufferControlTable, CongestionInfo, HfiCongestionControlTable, HfiCongestionSetting,
    MulticastForwardingTable, PKeyTable, PortGroupForwardingTable, PortGroupTable,
    ScToScMappingTable, ScToSlMappingTable, ScToVlntMappingTable, ScToVlrMappingTable,
    ScToVltMappingTable, SlToScMappingTable, SwitchCongestionSetting, SwitchPortCongestionSetting,
    VlArbitrationTable,
};
use crate::wire::{Components, attribute};

// These are the bits of opa-fm's `stl_sa_types.h`, which has none for the reserved gaps here.
const PORT_GROUP_COMPONENTS: Components =
    Components::Listed(&[(0, "LID"), (1, "Position"), (2, "BlockNum")]);
const LID_AND_BLOCK: Components = Components::Listed(&[(0, "LID"), (1, "BlockNum")]);

attribute! {
    Opa SUBNET_ADMIN;

    /// A switch's change of service channel between two ports.
    ScToScMappingTableRecord = 0x0013, 40 bytes {
        lid "LID": u32 @ 0,
        input_port "InputPort": u8 @ 32,
        output_port "OutputPort": u8 @ 40,
        table "ScToScMappingTable": ScToScMappingTable @ 64,
    }

    /// One block of a switch's multicast forwarding table, for the 64 ports of one position.
    MftRecord = 0x0017, 72 bytes {
        lid "LID": u32 @ 0,
        position "Position": u8 @ 32 + 2,
        block "BlockNum": u32 @ 43 + 21,
        table "MulticastForwardingTable": MulticastForwardingTable @ 64,
    }

    /// 32 of a port's partition keys.
    PKeyTableRecord = 0x0033, 72 bytes {
        lid "LID": u32 @ 0,
        block "BlockNum": u16 @ 32,
        port "PortNum": u8 @ 48,
        table "P_KeyTable": PKeyTable @ 64,
    }

    /// One section of a port's arbitration table.
    VlArbitrationTableRecord = 0x0036, 264 bytes {
        lid "LID": u32 @ 0,
        port "OutputPortNum": u8 @ 32,
        block "BlockNum": u8 @ 40,
        table "VLArbitrationTable": VlArbitrationTable @ 64,
    }

    /// An end port's service channel for each service level.
    SlToScMappingTableRecord = 0x0080, 40 bytes {
        lid "LID": u32 @ 0,
        table "SlToScMappingTable": SlToScMappingTable @ 64,
    }

    /// An end port's service level for each service channel.
    ScToSlMappingTableRecord = 0x0081, 40 bytes {
        lid "LID": u32 @ 0,
        table "ScToSlMappingTable": ScToSlMappingTable @ 64,
    }

    /// The lanes on which a port's neighbour transmits.
    ScToVlntMappingTableRecord = 0x0082, 40 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        table "ScToVlntMappingTable": ScToVlntMappingTable @ 64,
    }

    /// The lanes on which a port transmits.
    ScToVltMappingTableRecord = 0x0083, 40 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        table "ScToVltMappingTable": ScToVltMappingTable @ 64,
    }

    /// The lanes on which a port receives.
    ScToVlrMappingTableRecord = 0x0084, 40 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        table "ScToVlrMappingTable": ScToVlrMappingTable @ 64,
    }

    /// The port groups of 64 LIDs at a switch.
    PortGroupForwardingTableRecord = 0x0085, 72 bytes, LID_AND_BLOCK {
        lid "LID": u32 @ 0,
        block "BlockNum": u32 @ 46 + 18,
        table "PortGroupForwardingTable": PortGroupForwardingTable @ 64,
    }

    /// The ports of 8 groups of a switch.
    PortGroupTableRecord = 0x008b, 72 bytes, PORT_GROUP_COMPONENTS {
        lid "LID": u32 @ 0,
        position "Position": u8 @ 32 + 2,
        block "BlockNum": u8 @ 43 + 5,
        table "PortGroupTable": PortGroupTable @ 64,
    }

    /// How a port's buffer is shared out.
    BufferControlTableRecord = 0x008c, 140 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        table "BufferControlTable": BufferControlTable @ 64,
    }

    /// What a node can do about congestion.
    CongestionInfoRecord = 0x0091, 12 bytes {
        lid "LID": u32 @ 0,
        info "Info": CongestionInfo @ 64,
    }

    /// When a switch marks packets as congested.
    SwitchCongestionRecord = 0x0092, 84 bytes {
        lid "LID": u32 @ 0,
        setting "SwitchCongestionSetting": SwitchCongestionSetting @ 64,
    }

    /// The same for one port of a switch.
    SwitchPortCongestionRecord = 0x0093, 12 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        setting "SwitchPortCongestionSetting": SwitchPortCongestionSetting @ 64,
    }

    /// How a host slows down.
    HfiCongestionRecord = 0x0094, 206 bytes {
        lid "LID": u32 @ 0,
        setting "HfiCongestionSetting": HfiCongestionSetting @ 64,
    }

    /// One block of a host's delays.
    HfiCongestionControlRecord = 0x0095, 138 bytes {
        lid "LID": u32 @ 0,
        block "BlockNum": u16 @ 32,
        table "HfiCongestionControlTable": HfiCongestionControlTable @ 64,
    }

    /// Bytes of the memory of a port's cable. Length is one less than their number. A request may
    /// ask for up to 128, which come in records of 64.
    CableInfoRecord = 0x0088, 72 bytes {
        lid "LID": u32 @ 0,
        port "PortNum": u8 @ 32,
        length "Length": u8 @ 40 + 7,
        address "Address": u16 @ 48 + 12,
        port_type "PortType": u8 as PORT_TYPE @ 60 + 4,
        data "Data": [u8; 64] as Hex @ 64,
    }
}
