//! Performance management: class 0x04, version 1.

use crate::wire::{Gid, Lid, PKey, attribute, codes};

codes! {
    /// How far a sample has come. One that is Started waits for its SampleStart to pass.
    SampleStatus {
        DONE "Done" = 0,
        STARTED "Started" = 1,
        RUNNING "Running" = 2,
    }
}

attribute! {
    Ib PERFORMANCE;

    /// What a class's agent can do, and where it redirects to.
    ClassPortInfo = 0x0001, 72 bytes {
        base_version "BaseVersion": u8 @ 0,
        class_version "ClassVersion": u8 @ 8,
        capability_mask "CapabilityMask": u16 as Hex @ 16,
        capability_mask2 "CapabilityMask2": u32 as Hex @ 32 + 27,
        response_time "RespTimeValue": u8 @ 59 + 5,
        redirect_gid "RedirectGID": Gid @ 64,
        redirect_traffic_class "RedirectTC": u8 @ 192,
        redirect_sl "RedirectSL": u8 @ 200 + 4,
        redirect_flow_label "RedirectFL": u32 @ 204 + 20,
        redirect_lid "RedirectLID": Lid @ 224,
        redirect_pkey "RedirectP_Key": PKey @ 240,
        redirect_qp "RedirectQP": u32 @ 264 + 24,
        redirect_qkey "RedirectQ_Key": u32 as Hex @ 288,
        trap_gid "TrapGID": Gid @ 320,
        trap_traffic_class "TrapTC": u8 @ 448,
        trap_sl "TrapSL": u8 @ 456 + 4,
        trap_flow_label "TrapFL": u32 @ 460 + 20,
        trap_lid "TrapLID": Lid @ 480,
        trap_pkey "TrapP_Key": PKey @ 496,
        trap_hop_limit "TrapHL": u8 @ 512,
        trap_qp "TrapQP": u32 @ 520 + 24,
        trap_qkey "TrapQ_Key": u32 as Hex @ 544,
    }

    /// Starts a sample: what a port counts in an interval. Times are in ticks.
    PortSamplesControl = 0x0010, 80 bytes {
        op_code "OpCode": u8 as Hex @ 0,
        port_select "PortSelect": u8 @ 8,
        tick "Tick": u8 @ 16,
        counter_width "CounterWidth": u8 @ 29 + 3,
        counter_masks_0_to_9 "CounterMasks0to9": [u8; 10] @ 34 + 30,
        counter_masks_10_to_14 "CounterMasks10to14": [u8; 5] @ 65 + 15,
        sample_mechanisms "SampleMechanisms": u8 @ 80,
        sample_status "SampleStatus": SampleStatus @ 94 + 2,
        option_mask "OptionMask": u64 as Hex @ 96,
        vendor_mask "VendorMask": u64 as Hex @ 160,
        sample_start "SampleStart": u32 @ 224,
        sample_interval "SampleInterval": u32 @ 256,
        tag "Tag": u16 as Hex @ 288,
        counter_select "CounterSelect": [u16; 15] as SAMPLED_QUANTITY @ 304,
        samples_only_option_mask "SamplesOnlyOptionMask": u64 as Hex @ 576,
    }

    /// The last sample, with a counter for each entry of its CounterSelect.
    PortSamplesResult = 0x0011, 64 bytes {
        tag "Tag": u16 as Hex @ 0,
        sample_status "SampleStatus": SampleStatus @ 30 + 2,
        counters "Counter": [u32; 15] @ 32,
    }

    /// A port's counters, which stop at their largest value. Data is counted in 4-byte words.
    PortCounters = 0x0012, 44 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        symbol_errors "SymbolErrorCounter": u16 @ 32,
        link_error_recoveries "LinkErrorRecoveryCounter": u8 @ 48,
        link_downed "LinkDownedCounter": u8 @ 56,
        rcv_errors "PortRcvErrors": u16 @ 64,
        rcv_remote_physical_errors "PortRcvRemotePhysicalErrors": u16 @ 80,
        rcv_switch_relay_errors "PortRcvSwitchRelayErrors": u16 @ 96,
        xmit_discards "PortXmitDiscards": u16 @ 112,
        xmit_constraint_errors "PortXmitConstraintErrors": u8 @ 128,
        rcv_constraint_errors "PortRcvConstraintErrors": u8 @ 136,
        counter_select2 "CounterSelect2": u8 as Hex @ 144,
        local_link_integrity_errors "LocalLinkIntegrityErrors": u8 @ 152 + 4,
        excessive_buffer_overruns "ExcessiveBufferOverrunErrors": u8 @ 156 + 4,
        qp1_dropped "QP1Dropped": u16 @ 160,
        vl15_dropped "VL15Dropped": u16 @ 176,
        xmit_data "PortXmitData": u32 @ 192,
        rcv_data "PortRcvData": u32 @ 224,
        xmit_packets "PortXmitPkts": u32 @ 256,
        rcv_packets "PortRcvPkts": u32 @ 288,
        xmit_wait "PortXmitWait": u32 @ 320,
    }

    /// The causes of a port's receive errors.
    PortRcvErrorDetails = 0x0015, 16 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        local_physical_errors "PortLocalPhysicalErrors": u16 @ 32,
        malformed_packet_errors "PortMalformedPacketErrors": u16 @ 48,
        buffer_overrun_errors "PortBufferOverrunErrors": u16 @ 64,
        dlid_mapping_errors "PortDLIDMappingErrors": u16 @ 80,
        vl_mapping_errors "PortVLMappingErrors": u16 @ 96,
        looping_errors "PortLoopingErrors": u16 @ 112,
    }

    /// The causes of a port's discards.
    PortXmitDiscardDetails = 0x0016, 12 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        inactive_discards "PortInactiveDiscards": u16 @ 32,
        neighbor_mtu_discards "PortNeighborMTUDiscards": u16 @ 48,
        lifetime_limit_discards "PortSwLifetimeLimitDiscards": u16 @ 64,
        hoq_lifetime_limit_discards "PortSwHOQLifetimeLimitDiscards": u16 @ 80,
    }

    /// The last sample in 64 bits.
    PortSamplesResultExtended = 0x001e, 128 bytes {
        tag "Tag": u16 as Hex @ 0,
        sample_status "SampleStatus": SampleStatus @ 30 + 2,
        extended_width "ExtendedWidth": u8 @ 32 + 2,
        counters "Counter": [u64; 15] @ 64,
    }

    /// A port's counters in 64 bits.
    PortCountersExtended = 0x001d, 184 bytes {
        port_select "PortSelect": u8 @ 8,
        counter_select "CounterSelect": u16 as Hex @ 16,
        counter_select2 "CounterSelect2": u32 as Hex @ 32,
        xmit_data "PortXmitData": u64 @ 64,
        rcv_data "PortRcvData": u64 @ 128,
        xmit_packets "PortXmitPkts": u64 @ 192,
        rcv_packets "PortRcvPkts": u64 @ 256,
        unicast_xmit_packets "PortUnicastXmitPkts": u64 @ 320,
        unicast_rcv_packets "PortUnicastRcvPkts": u64 @ 384,
        multicast_xmit_packets "PortMulticastXmitPkts": u64 @ 448,
        multicast_rcv_packets "PortMulticastRcvPkts": u64 @ 512,
        symbol_errors "SymbolErrorCounter": u64 @ 576,
        link_error_recoveries "LinkErrorRecoveryCounter": u64 @ 640,
        link_downed "LinkDownedCounter": u64 @ 704,
        rcv_errors "PortRcvErrors": u64 @ 768,
        rcv_remote_physical_errors "PortRcvRemotePhysicalErrors": u64 @ 832,
        rcv_switch_relay_errors "PortRcvSwitchRelayErrors": u64 @ 896,
        xmit_discards "PortXmitDiscards": u64 @ 960,
        xmit_constraint_errors "PortXmitConstraintErrors": u64 @ 1024,
        rcv_constraint_errors "PortRcvConstraintErrors": u64 @ 1088,
        local_link_integrity_errors "LocalLinkIntegrityErrors": u64 @ 1152,
        excessive_buffer_overruns "ExcessiveBufferOverrunErrors": u64 @ 1216,
        vl15_dropped "VL15Dropped": u64 @ 1280,
        xmit_wait "PortXmitWait": u64 @ 1344,
        qp1_dropped "QP1Dropped": u64 @ 1408,
    }
}
