//! Congestion control: class 0x21, version 2.
//!
//! A mask of ports has 256 bits, and its last bit is port 0. A time stamp counts units of 1.024 µs.

use crate::wire::{Lid, Record, attribute, record};

record! {
    /// How one port of a switch marks packets, or with Control_Type 1 how it withholds credits.
    SwitchPortCongestionElement, 4 bytes {
        valid "Valid": bool @ 0,
        control_type "Control_Type": u8 @ 1 + 1,
        threshold "Threshold": u8 @ 4 + 4,
        packet_size "Packet_Size": u8 @ 8,
        marking_rate "Cong_Parm_Marking_Rate": u16 @ 16,
    }
}

record! {
    /// How a host slows one SL down. The CCTI is its index into the [`CongestionControlTable`].
    CaCongestionEntry, 8 bytes {
        timer "CCTI_Timer": u16 @ 0,
        increase "CCTI_Increase": u8 @ 16,
        trigger_threshold "Trigger_Threshold": u8 @ 24,
        min "CCTI_Min": u8 @ 32,
    }
}

record! {
    /// A delay between two packets.
    CongestionControlEntry, 2 bytes {
        shift "CCT_Shift": u8 @ 0 + 2,
        multiplier "CCT_Multiplier": u16 @ 2 + 14,
    }
}

record! {
    /// A packet that a switch has marked.
    SwitchCongestionEvent, 12 bytes {
        slid "SLID": Lid @ 0,
        dlid "DLID": Lid @ 16,
        sl "SL": u8 @ 32 + 4,
        time_stamp "Timestamp": u32 @ 64,
    }
}

record! {
    /// A flow whose CCTI has reached its Trigger_Threshold.
    CaCongestionEvent, 16 bytes {
        local_qp "Local_QP": u32 @ 0 + 24,
        sl "SL": u8 @ 24 + 4,
        service_type "Service_Type": u8 @ 28 + 4,
        remote_qp "Remote_QP": u32 @ 32 + 24,
        local_lid "Local_LID": Lid @ 64,
        remote_lid "Remote_LID": Lid @ 80,
        time_stamp "Timestamp": u32 @ 96,
    }
}

record! {
    /// A switch's [`CongestionLog`].
    SwitchCongestionLog, 220 bytes {
        log_type "LogType": u8 as LOG_TYPE @ 0,
        flags "CongestionFlags": u8 as Hex @ 8,
        event_count "LogEventsCounter": u16 @ 16,
        time_stamp "CurrentTimeStamp": u32 @ 32,
        port_map "PortMap": [u64; 4] as Hex @ 64,
        events "CongestionEntryList": [SwitchCongestionEvent; 15] @ 320,
    }
}

record! {
    /// A host's [`CongestionLog`].
    CaCongestionLog, 220 bytes {
        log_type "LogType": u8 as LOG_TYPE @ 0,
        flags "CongestionFlags": u8 as Hex @ 8,
        event_count "ThresholdEventCounter": u16 @ 16,
        event_map "ThresholdCongestionEventMap": u16 as Hex @ 32,
        time_stamp "CurrentTimeStamp": u32 @ 64,
        events "CongestionEntryList": [CaCongestionEvent; 13] @ 96,
    }
}

attribute! {
    Ib CONGESTION;

    /// What a node's congestion control can do. A block of the table has 64 entries.
    CongestionInfo = 0x0011, 4 bytes {
        congestion_info "CongestionInfo": u16 as Hex @ 0,
        control_table_cap "ControlTableCap": u8 @ 16,
    }

    /// The key that protects the class. The lease is in seconds.
    CongestionKeyInfo = 0x0012, 16 bytes {
        cc_key "CC_Key": u64 as Hex @ 0,
        protect_bit "CC_KeyProtectBit": bool @ 64,
        lease_period "CC_KeyLeasePeriod": u16 @ 80,
        violations "CC_KeyViolations": u16 @ 96,
    }

    /// The latest congestion. [`Self::of_switch`] and [`Self::of_ca`] read what is in LogData.
    CongestionLog = 0x0013, 220 bytes {
        log_type "LogType": u8 as LOG_TYPE @ 0,
        flags "CongestionFlags": u8 as Hex @ 8,
        event_count "LogEventsCounter": u16 @ 16,
        log_data "LogData": [u32; 54] as Hex @ 32,
    }

    /// How a switch marks packets. A Set changes only the fields that its Control_Map names.
    SwitchCongestionSetting = 0x0014, 76 bytes {
        control_map "Control_Map": u32 as SWITCH_CONGESTION_CONTROLS @ 0,
        victim_mask "Victim_Mask": [u64; 4] as Hex @ 32,
        credit_mask "Credit_Mask": [u64; 4] as Hex @ 288,
        threshold "Threshold": u8 @ 544 + 4,
        packet_size "Packet_Size": u8 @ 552,
        cs_threshold "CS_Threshold": u8 @ 560 + 4,
        cs_return_delay "CS_ReturnDelay": u16 as Hex @ 576,
        marking_rate "Marking_Rate": u16 @ 592,
    }

    /// The settings of 48 ports of a switch. The modifier is the block.
    SwitchPortCongestionSetting = 0x0015, 192 bytes {
        ports "SwitchPortCongestionSettingBlock": [SwitchPortCongestionElement; 48] @ 0,
    }

    /// How a host reacts to congestion. A Set changes only the SLs that its Control_Map has a bit for.
    CaCongestionSetting = 0x0016, 132 bytes {
        port_control "Port_Control": u16 as Hex @ 0,
        control_map "Control_Map": u16 as Hex @ 16,
        entries "CACongestionEntryList": [CaCongestionEntry; 16] @ 32,
    }

    /// 64 of a host's delays. The modifier is the block, and CCTI_Limit is the whole table's last index.
    CongestionControlTable = 0x0017, 132 bytes {
        limit "CCTI_Limit": u16 @ 0,
        entries "CCT_Entry_List": [CongestionControlEntry; 64] @ 32,
    }

    /// A node's free-running clock.
    TimeStamp = 0x0018, 4 bytes {
        time_stamp "TimeStamp": u32 @ 0,
    }
}

impl CongestionLog {
    /// The LogType of a switch.
    pub const SWITCH: u8 = 1;
    /// The LogType of a channel adapter.
    pub const CA: u8 = 2;

    /// All its fields, if it is a switch's.
    pub fn of_switch(&self) -> Option<SwitchCongestionLog> {
        (self.log_type() == Self::SWITCH).then(|| Record::from_bytes(self.as_bytes()))
    }

    /// All its fields, if it is a channel adapter's.
    pub fn of_ca(&self) -> Option<CaCongestionLog> {
        (self.log_type() == Self::CA).then(|| Record::from_bytes(self.as_bytes()))
    }
}

impl SwitchPortCongestionSetting {
    /// How many ports a block has.
    pub const PORTS: u32 = 48;
}

impl SwitchCongestionSetting {
    /// In Control_Map: Victim_Mask is to be set.
    pub const VICTIM_MASK: u32 = 1 << 0;
    /// In Control_Map: Credit_Mask is to be set.
    pub const CREDIT_MASK: u32 = 1 << 1;
    /// In Control_Map: Threshold and Packet_Size are to be set.
    pub const THRESHOLD: u32 = 1 << 2;
    /// In Control_Map: CS_Threshold and CS_ReturnDelay are to be set.
    pub const CREDIT_STARVATION: u32 = 1 << 3;
    /// In Control_Map: Marking_Rate is to be set.
    pub const MARKING_RATE: u32 = 1 << 4;
}
