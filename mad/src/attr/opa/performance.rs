//! Performance management: class 0x04, version 0x80.

use crate::wire::{Gid, PKey, attribute, record};

attribute! {
    Opa PERFORMANCE;

    /// What a class's agent can do, and where it redirects to.
    ClassPortInfo = 0x0001, 80 bytes {
        base_version "BaseVersion": u8 @ 0,
        class_version "ClassVersion": u8 @ 8,
        capability_mask "CapabilityMask": u16 as Hex @ 16,
        capability_mask2 "CapabilityMask2": u32 as Hex @ 32 + 27,
        response_time "RespTimeValue": u8 @ 59 + 5,
        redirect_gid "RedirectGID": Gid @ 64,
        redirect_lid "RedirectLID": u32 @ 224,
        redirect_qp "RedirectQP": u32 @ 264 + 24,
        redirect_qkey "RedirectQ_Key": u32 as Hex @ 288,
        trap_gid "TrapGID": Gid @ 320,
        trap_lid "TrapLID": u32 @ 480,
        trap_qp "TrapQP": u32 @ 520 + 24,
        trap_qkey "TrapQ_Key": u32 as Hex @ 544,
        trap_pkey "TrapP_Key": PKey @ 576,
        redirect_pkey "RedirectP_Key": PKey @ 592,
    }

    /// A port's counters. Data is counted in 8-byte flits. A [`LaneStatus`] follows for each bit
    /// of VLSelectMask. The modifier is 1 << 24.
    PortStatus = 0x0040, 216 bytes {
        port "PortNumber": u8 @ 0,
        vl_select_mask "VLSelectMask": u32 as Hex @ 32,
        xmit_data "PortXmitData": u64 @ 64,
        rcv_data "PortRcvData": u64 @ 128,
        xmit_packets "PortXmitPkts": u64 @ 192,
        rcv_packets "PortRcvPkts": u64 @ 256,
        multicast_xmit_packets "PortMulticastXmitPkts": u64 @ 320,
        multicast_rcv_packets "PortMulticastRcvPkts": u64 @ 384,
        xmit_wait "PortXmitWait": u64 @ 448,
        congestion_discards "SwPortCongestion": u64 @ 512,
        rcv_fecn "PortRcvFECN": u64 @ 576,
        rcv_becn "PortRcvBECN": u64 @ 640,
        xmit_time_congestion "PortXmitTimeCong": u64 @ 704,
        xmit_wasted_bandwidth "PortXmitWastedBW": u64 @ 768,
        xmit_wait_data "PortXmitWaitData": u64 @ 832,
        rcv_bubble "PortRcvBubble": u64 @ 896,
        mark_fecn "PortMarkFECN": u64 @ 960,
        rcv_constraint_errors "PortRcvConstraintErrors": u64 @ 1024,
        rcv_switch_relay_errors "PortRcvSwitchRelayErrors": u64 @ 1088,
        xmit_discards "PortXmitDiscards": u64 @ 1152,
        xmit_constraint_errors "PortXmitConstraintErrors": u64 @ 1216,
        rcv_remote_physical_errors "PortRcvRemotePhysicalErrors": u64 @ 1280,
        local_link_integrity_errors "LocalLinkIntegrityErrors": u64 @ 1344,
        rcv_errors "PortRcvErrors": u64 @ 1408,
        excessive_buffer_overruns "ExcessiveBufferOverruns": u64 @ 1472,
        fm_config_errors "FMConfigErrors": u64 @ 1536,
        link_error_recoveries "LinkErrorRecovery": u32 @ 1600,
        link_downed "LinkDowned": u32 @ 1632,
        uncorrectable_errors "UncorrectableErrors": u8 @ 1664,
        link_quality "LinkQualityIndicator": u8 @ 1677 + 3,
    }

    /// A Set clears counters. The last word of the port mask holds ports 0 to 63, and the top bit
    /// of the counter mask is the first counter of [`PortStatus`]. The modifier is 1 << 24.
    ClearPortStatus = 0x0041, 36 bytes {
        port_select_mask "PortSelectMask": [u64; 4] as Hex @ 0,
        counter_select_mask "CounterSelectMask": u32 as Hex @ 256,
    }

    /// The traffic counters of the selected ports, as far as the first. Each port's are followed
    /// by 104 bytes of [`LaneStatus`] for each selected lane. The modifier is the count << 24.
    DataPortCounters = 0x0042, 176 bytes {
        port_select_mask "PortSelectMask": [u64; 4] as Hex @ 0,
        vl_select_mask "VLSelectMask": u32 as Hex @ 256,
        resolution "Resolution": u32 as Hex @ 288,
        port "PortNumber": u8 @ 320,
        link_quality "LinkQualityIndicator": u8 @ 381 + 3,
        xmit_data "PortXmitData": u64 @ 384,
        rcv_data "PortRcvData": u64 @ 448,
        xmit_packets "PortXmitPkts": u64 @ 512,
        rcv_packets "PortRcvPkts": u64 @ 576,
        multicast_xmit_packets "PortMulticastXmitPkts": u64 @ 640,
        multicast_rcv_packets "PortMulticastRcvPkts": u64 @ 704,
        xmit_wait "PortXmitWait": u64 @ 768,
        congestion_discards "SwPortCongestion": u64 @ 832,
        rcv_fecn "PortRcvFECN": u64 @ 896,
        rcv_becn "PortRcvBECN": u64 @ 960,
        xmit_time_congestion "PortXmitTimeCong": u64 @ 1024,
        xmit_wasted_bandwidth "PortXmitWastedBW": u64 @ 1088,
        xmit_wait_data "PortXmitWaitData": u64 @ 1152,
        rcv_bubble "PortRcvBubble": u64 @ 1216,
        mark_fecn "PortMarkFECN": u64 @ 1280,
        error_summary "PortErrorCounterSummary": u64 @ 1344,
    }

    /// The error counters of the selected ports, as far as the first. Each port's are followed by
    /// 8 bytes of discards for each selected lane. The modifier is the count << 24.
    ErrorPortCounters = 0x0043, 136 bytes {
        port_select_mask "PortSelectMask": [u64; 4] as Hex @ 0,
        vl_select_mask "VLSelectMask": u32 as Hex @ 256,
        port "PortNumber": u8 @ 320,
        rcv_constraint_errors "PortRcvConstraintErrors": u64 @ 384,
        rcv_switch_relay_errors "PortRcvSwitchRelayErrors": u64 @ 448,
        xmit_discards "PortXmitDiscards": u64 @ 512,
        xmit_constraint_errors "PortXmitConstraintErrors": u64 @ 576,
        rcv_remote_physical_errors "PortRcvRemotePhysicalErrors": u64 @ 640,
        local_link_integrity_errors "LocalLinkIntegrityErrors": u64 @ 704,
        rcv_errors "PortRcvErrors": u64 @ 768,
        excessive_buffer_overruns "ExcessiveBufferOverruns": u64 @ 832,
        fm_config_errors "FMConfigErrors": u64 @ 896,
        link_error_recoveries "LinkErrorRecovery": u32 @ 960,
        link_downed "LinkDowned": u32 @ 992,
        uncorrectable_errors "UncorrectableErrors": u8 @ 1024,
    }

    /// The first error of each kind at the selected ports, as far as the first port. A Set clears
    /// them. The modifier is the count << 24.
    ErrorInfo = 0x0044, 112 bytes {
        port_select_mask "PortSelectMask": [u64; 4] as Hex @ 0,
        error_select_mask "ErrorInfoSelectMask": u32 as Hex @ 256,
        port "PortNumber": u8 @ 320,
        rcv_error "PortRcvErrorInfo": [u8; 18] as Hex @ 384,
        buffer_overrun "ExcessiveBufferOverrunInfo": u8 as Hex @ 576,
        xmit_constraint "PortXmitConstraintErrorInfo": u64 as Hex @ 640,
        rcv_constraint "PortRcvConstraintErrorInfo": u64 as Hex @ 704,
        rcv_switch_relay "PortRcvSwitchRelayErrorInfo": u64 as Hex @ 768,
        uncorrectable "UncorrectableErrorInfo": u16 as Hex @ 832,
        fm_config "FMConfigErrorInfo": u16 as Hex @ 848,
    }
}

record! {
    /// One virtual lane's share of a [`PortStatus`].
    LaneStatus, 112 bytes {
        xmit_data "PortVLXmitData": u64 @ 0,
        rcv_data "PortVLRcvData": u64 @ 64,
        xmit_packets "PortVLXmitPkts": u64 @ 128,
        rcv_packets "PortVLRcvPkts": u64 @ 192,
        xmit_wait "PortVLXmitWait": u64 @ 256,
        congestion_discards "SwPortVLCongestion": u64 @ 320,
        rcv_fecn "PortVLRcvFECN": u64 @ 384,
        rcv_becn "PortVLRcvBECN": u64 @ 448,
        xmit_time_congestion "PortVLXmitTimeCong": u64 @ 512,
        xmit_wasted_bandwidth "PortVLXmitWastedBW": u64 @ 576,
        xmit_wait_data "PortVLXmitWaitData": u64 @ 640,
        rcv_bubble "PortVLRcvBubble": u64 @ 704,
        mark_fecn "PortVLMarkFECN": u64 @ 768,
        xmit_discards "PortVLXmitDiscards": u64 @ 832,
    }
}
