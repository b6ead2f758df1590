//! Subnet management's maps, arbitration, buffer and congestion tables.
//!
//! Unless it says otherwise, a modifier is count << 24 | the first port.

use crate::wire::attribute;

attribute! {
    Opa SUBNET;

    /// The service channel of each service level. The modifier is 0.
    SlToScMappingTable = 0x0017, 32 bytes {
        channels "SC": [u8; 32] @ 0,
    }

    /// Entries of VL << 8 | weight. The modifier has the section (0 to 3) << 16 too.
    VlArbitrationTable = 0x0018, 256 bytes {
        entries "VLWeight": [u16; 128] as Hex @ 0,
    }

    /// 64 ports' share in 8 multicast LIDs. The modifier is count << 24 | position << 22 | block.
    MulticastForwardingTable = 0x001b, 64 bytes {
        masks "PortMask": [u64; 8] as Hex @ 0,
    }

    /// A port's indicator light.
    LedInfo = 0x0031, 8 bytes {
        lit "LedMask": bool @ 0,
    }

    /// Bytes of a cable's memory. The modifier is address << 19 | (length - 1) << 13 | port.
    CableInfo = 0x0032, 64 bytes {
        data "Data": [u8; 64] as Hex @ 0,
    }

    /// A switch's change of service channel. The modifier is count << 24 | ingress << 8 | egress;
    /// in a Set, bits 17 and 16 stand for all ingress and all egress ports from those on.
    ScToScMappingTable = 0x0081, 32 bytes {
        channels "SC": [u8; 32] @ 0,
    }

    /// The service level of each service channel. The modifier is 0.
    ScToSlMappingTable = 0x0082, 32 bytes {
        levels "SL": [u8; 32] @ 0,
    }

    /// The lane on which a port receives each service channel.
    ScToVlrMappingTable = 0x0083, 32 bytes {
        lanes "VL": [u8; 32] @ 0,
    }

    /// The lane on which a port transmits each service channel.
    ScToVltMappingTable = 0x0084, 32 bytes {
        lanes "VL": [u8; 32] @ 0,
    }

    /// The lane on which a port's neighbour transmits each service channel.
    ScToVlntMappingTable = 0x0085, 32 bytes {
        lanes "VL": [u8; 32] @ 0,
    }

    /// The port groups of 64 LIDs. The modifier is count << 24 | the first block.
    PortGroupForwardingTable = 0x0088, 64 bytes {
        groups "PortGroup": [u8; 64] @ 0,
    }

    /// The ports of 8 groups. The modifier is count << 24 | position << 22 | block.
    PortGroupTable = 0x0089, 64 bytes {
        masks "PortMask": [u64; 8] as Hex @ 0,
    }

    /// How a port's buffer is shared out: a dedicated and a shared limit for each lane in turn.
    BufferControlTable = 0x008a, 132 bytes {
        overall_shared_limit "TxOverallSharedLimit": u16 @ 16,
        limits "TxDedicatedAndSharedLimit": [u16; 64] @ 32,
    }

    /// What a node can do about congestion. The modifier is 0.
    CongestionInfo = 0x008b, 4 bytes {
        info "CongestionInfo": u16 as Hex @ 0,
        control_table_cap "ControlTableCap": u8 @ 16,
        log_length "CongestionLogLength": u8 @ 24,
    }

    /// The head of a switch's log of congestion. The modifier is 0.
    SwitchCongestionLog = 0x008c, 40 bytes {
        log_type "LogType": u8 @ 0,
        flags "CongestionFlags": u8 as Hex @ 8,
        events "LogEventsCounter": u16 @ 16,
        time_stamp "CurrentTimeStamp": u32 @ 32,
        port_map "PortMap": [u64; 4] as Hex @ 64,
    }

    /// When a switch marks packets as congested. The modifier is 0.
    SwitchCongestionSetting = 0x008d, 76 bytes {
        control_map "Control_Map": u32 as Hex @ 0,
        victim_mask "Victim_Mask": [u64; 4] as Hex @ 32,
        credit_mask "Credit_Mask": [u64; 4] as Hex @ 288,
        threshold "Threshold": u8 @ 544 + 4,
        packet_size "Packet_Size": u8 @ 552,
        starvation_threshold "CS_Threshold": u8 @ 560 + 4,
        starvation_return_delay "CS_ReturnDelay": u16 @ 576,
        marking_rate "Marking_Rate": u16 @ 592,
    }

    /// The same for one port of a switch.
    SwitchPortCongestionSetting = 0x008e, 4 bytes {
        valid "Valid": bool @ 0,
        control_type "Control_Type": bool @ 1,
        threshold "Threshold": u8 @ 4 + 4,
        packet_size "Packet_Size": u8 @ 8,
        marking_rate "Marking_Rate": u16 @ 16,
    }

    /// The head of a host's log of congestion. The modifier is 0.
    HfiCongestionLog = 0x008f, 12 bytes {
        log_type "LogType": u8 @ 0,
        flags "CongestionFlags": u8 as Hex @ 8,
        events "ThresholdEventCounter": u16 @ 16,
        time_stamp "CurrentTimeStamp": u32 @ 32,
        event_map "ThresholdCongestionEventMap": u32 as Hex @ 64,
    }

    /// How a host slows down, in six bytes for each service level. The modifier is 0.
    HfiCongestionSetting = 0x0090, 198 bytes {
        control_map "Control_Map": u32 as Hex @ 0,
        port_control "Port_Control": u16 as Hex @ 32,
        entries "HFICongestionEntryList": [u64; 32] as Hex @ 48 + 1536,
    }

    /// A host's delays, as far as the first block. The modifier is count << 24 | the first block.
    HfiCongestionControlTable = 0x0091, 130 bytes {
        limit "CCTI_Limit": u16 @ 0,
        entries "CCT_Entry": [u16; 64] as Hex @ 16,
    }
}

impl CableInfo {
    /// The most bytes that one Get reads.
    pub const ROOM: usize = 64;

    /// The modifier that asks for `len` bytes, from 1 to 64, at an address below 4096.
    pub fn modifier(port: u8, address: u16, len: u8) -> u32 {
        u32::from(address & 0xfff) << 19
            | u32::from(len.wrapping_sub(1) & 0x3f) << 13
            | u32::from(port)
    }

    /// The port, the address and the length in a modifier.
    pub fn split_modifier(modifier: u32) -> (u8, u16, u8) {
        (modifier as u8, (modifier >> 19 & 0xfff) as u16, (modifier >> 13 & 0x3f) as u8 + 1)
    }
}
