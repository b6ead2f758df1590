//! Performance management's optional counters: by operation, lane and service level, and of
//! congestion. Bit n of CounterSelect stands for the nth counter, or the nth entry of a table.

use crate::wire::attribute;

attribute! {
    Ib PERFORMANCE;

    /// What a port has received, with data in 4-byte words.
    PortOpRcvCounters = 0x0017, 12 bytes {
        op_code "OpCode": u8 as Hex @ 0,
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        packets "PortOpRcvPkts": u32 @ 32,
        data "PortOpRcvData": u32 @ 64,
    }

    /// A port's flow control packets.
    PortFlowCtlCounters = 0x0018, 12 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        xmit_packets "PortXmitFlowPkts": u32 @ 32,
        rcv_packets "PortRcvFlowPkts": u32 @ 64,
    }

    /// The packets that a port has received on each VL.
    PortVlOpPackets = 0x0019, 36 bytes {
        op_code "OpCode": u8 as Hex @ 0,
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        packets "PortVLOpPackets": [u16; 16] @ 32,
    }

    /// The 4-byte words that a port has received on each VL.
    PortVlOpData = 0x001a, 68 bytes {
        op_code "OpCode": u8 as Hex @ 0,
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        data "PortVLOpData": [u32; 16] @ 32,
    }

    /// How often the credits of each VL came too late.
    PortVlXmitFlowCtlUpdateErrors = 0x001b, 8 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        errors "PortVLXmitFlowCtlUpdateErrors": [u8; 16] @ 32 + 32,
    }

    /// The ticks in which each VL had data and could not send it.
    PortVlXmitWaitCounters = 0x001c, 36 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        xmit_wait "PortVLXmitWait": [u16; 16] @ 32,
    }

    /// The errors of a link at FDR or above. The tables have an entry for each physical lane.
    PortExtendedSpeedsCounters = 0x001f, 140 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u64 as Hex @ 64,
        sync_header_errors "SyncHeaderErrorCounter": u16 @ 128,
        unknown_blocks "UnknownBlockCounter": u16 @ 144,
        detected_errors "ErrorDetectionCounter": [u16; 12] @ 160,
        fec_correctable_blocks "FECCorrectableBlockCounter": [u32; 12] @ 352,
        fec_uncorrectable_blocks "FECUncorrectableBlockCounter": [u32; 12] @ 736,
    }

    /// The packets that a switch has discarded on each VL because of congestion.
    SwPortVlCongestion = 0x0030, 36 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        discards "SWPortVLCongestion": [u16; 16] @ 32,
    }

    /// The packets that a port has received with a congestion notification.
    PortRcvConCtrl = 0x0031, 12 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        fecn "PortPktRcvFECN": u32 @ 32,
        becn "PortPktRcvBECN": u32 @ 64,
    }

    /// The packets of each SL that came with a forward congestion notification.
    PortSlRcvFecn = 0x0032, 68 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        packets "PortSLRcvFECN": [u32; 16] @ 32,
    }

    /// The packets of each SL that came with a backward congestion notification.
    PortSlRcvBecn = 0x0033, 68 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        packets "PortSLRcvBECN": [u32; 16] @ 32,
    }

    /// The ticks in which a port was congested.
    PortXmitConCtrl = 0x0034, 8 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        time_congested "PortXmitTimeCong": u32 @ 32,
    }

    /// The ticks in which each data VL was congested.
    PortVlXmitTimeCong = 0x0035, 64 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        time_congested "PortVLXmitTimeCong": [u32; 15] @ 32,
    }

    /// The 4-byte words that a port has sent on each SL.
    PortXmitDataSl = 0x0036, 68 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        data "PortXmitDataSL": [u32; 16] @ 32,
    }

    /// The 4-byte words that a port has received on each SL.
    PortRcvDataSl = 0x0037, 68 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        data "PortRcvDataSL": [u32; 16] @ 32,
    }
}
