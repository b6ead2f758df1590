//! Subnet management: classes 0x01 and 0x81, version 0x80.
//!
//! Most modifiers hold a count of ports or blocks in their top byte; see [`super::modifier`].

use crate::attr::{Mtu, NodeType, PhysicalState, PortState, SmState};
use crate::wire::{Description, Gid, Guid, PKey, attribute};

attribute! {
    Opa SUBNET;

    /// An event that a node reports in a trap.
    Notice = 0x0002, 96 bytes {
        is_generic "IsGeneric": bool @ 0,
        kind "Type": u8 @ 1 + 7,
        producer_type "ProducerType": NodeType @ 8 + 24,
        trap_number "TrapNumber": u16 @ 32,
        toggle "Toggle": bool @ 48,
        count "Count": u16 @ 49 + 15,
        issuer_lid "IssuerLID": u32 @ 64,
        issuer_gid "IssuerGID": Gid @ 128,
        details "Data": [u8; 64] as Hex @ 256,
    }

    /// What a node's owner calls it.
    NodeDescription = 0x0010, 64 bytes {
        text "NodeString": Description @ 0,
    }

    /// What a node is, and by which port the request came in.
    NodeInfo = 0x0011, 44 bytes {
        base_version "BaseVersion": u8 @ 0,
        class_version "ClassVersion": u8 @ 8,
        node_type "NodeType": NodeType @ 16,
        num_ports "NumPorts": u8 @ 24,
        system_image_guid "SystemImageGUID": Guid @ 64,
        node_guid "NodeGUID": Guid @ 128,
        port_guid "PortGUID": Guid @ 192,
        partition_cap "PartitionCap": u16 @ 256,
        device_id "DeviceID": u16 as Hex @ 272,
        revision "Revision": u32 as Hex @ 288,
        local_port "LocalPortNum": u8 @ 320,
        vendor_id "VendorID": u32 as Hex @ 328 + 24,
    }

    /// A switch's table sizes and settings.
    SwitchInfo = 0x0012, 84 bytes {
        linear_fdb_cap "LinearFDBCap": u32 @ 0,
        port_group_fdb_cap "PortGroupFDBCap": u32 @ 32,
        multicast_fdb_cap "MulticastFDBCap": u32 @ 64,
        linear_fdb_top "LinearFDBTop": u32 @ 96,
        multicast_fdb_top "MulticastFDBTop": u32 as Hex @ 128,
        collective_cap "CollectiveCap": u32 @ 160,
        collective_top "CollectiveTop": u32 @ 192,
        ipv6_address "IPAddrIPV6": Gid @ 256,
        ipv4_address "IPAddrIPV4": [u8; 4] @ 384,
        life_time "LifeTimeValue": u8 @ 536 + 5,
        port_state_change "PortStateChange": bool @ 541,
        partition_enforcement_cap "PartitionEnforcementCap": u16 @ 560,
        port_group_cap "PortGroupCap": u8 @ 576,
        port_group_top "PortGroupTop": u8 @ 584,
        routing_mode_supported "RoutingModeSupported": u8 as ROUTING_MODE @ 592,
        routing_mode_enabled "RoutingModeEnabled": u8 as ROUTING_MODE @ 600,
        enhanced_port0 "EnhancedPort0": bool @ 612,
        collective_mask "CollectiveMask": u8 @ 618 + 3,
        multicast_mask "MulticastMask": u8 @ 621 + 3,
        adaptive_routing "AdaptiveRouting": u16 as Hex @ 624,
        capability_mask "CapabilityMask": u16 as Hex @ 640,
        capability_mask_collectives "CapabilityMaskCollectives": u16 as Hex @ 656,
    }

    /// A port's address, link and settings. The modifier is count << 24 | the first port.
    PortInfo = 0x0015, 242 bytes {
        lid "LID": u32 @ 0,
        flow_control_mask "FlowControlMask": u32 as Hex @ 32,
        preempt_cap "VLPreemptCap": u8 @ 64,
        vl_cap "VLCap": u8 @ 75 + 5,
        vl_high_limit "VLHighLimit": u16 @ 80,
        vl_preempting_limit "VLPreemptingLimit": u16 @ 96,
        vl_arbitration_high_cap "VLArbitrationHighCap": u8 @ 112,
        vl_arbitration_low_cap "VLArbitrationLowCap": u8 @ 120,
        led_enabled "LEDEnabled": bool @ 137,
        configuration_started "IsSMConfigurationStarted": bool @ 138,
        neighbor_normal "NeighborNormal": bool @ 139,
        offline_reason "OfflineDisabledReason": u8 as OFFLINE_REASON @ 140 + 4,
        physical_state "PortPhysicalState": PhysicalState @ 152 + 4,
        state "PortState": PortState @ 156 + 4,
        port_type "PortType": u8 as PORT_TYPE @ 164 + 4,
        collective_mask "CollectiveMask": u8 @ 170 + 3,
        multicast_mask "MulticastMask": u8 @ 173 + 3,
        m_key_protect_bits "M_KeyProtectBits": u8 @ 176 + 2,
        lmc "LMC": u8 @ 180 + 4,
        sm_sl "MasterSMSL": u8 @ 187 + 5,
        link_init_reason "LinkInitReason": u8 as LINK_INIT_REASON @ 192 + 4,
        enforce_inbound "PartitionEnforcementInbound": bool @ 196,
        enforce_outbound "PartitionEnforcementOutbound": bool @ 197,
        operational_vls "OperationalVL": u8 @ 203 + 5,
        pkey_8b "P_Key_8B": PKey @ 208,
        pkey_10b "P_Key_10B": PKey @ 224,
        m_key_violations "M_KeyViolations": u16 @ 240,
        p_key_violations "P_KeyViolations": u16 @ 256,
        q_key_violations "Q_KeyViolations": u16 @ 272,
        sm_trap_qp "SM_TrapQP": u32 @ 296 + 24,
        sa_qp "SA_QP": u32 @ 328 + 24,
        neighbor_port "NeighborPortNum": u8 @ 352,
        link_down_reason "LinkDownReason": u8 as LINK_DOWN_REASON @ 360,
        neighbor_link_down_reason "NeighborLinkDownReason": u8 as LINK_DOWN_REASON @ 368,
        client_reregister "ClientReregister": bool @ 376,
        multicast_trap_suppression "MulticastPKeyTrapSuppressionEnabled": u8 @ 377 + 2,
        subnet_timeout "SubnetTimeout": u8 @ 379 + 5,
        speed_supported "LinkSpeedSupported": u16 as OPA_SPEED @ 384,
        speed_enabled "LinkSpeedEnabled": u16 as OPA_SPEED @ 400,
        speed_active "LinkSpeedActive": u16 as OPA_SPEED @ 416,
        width_supported "LinkWidthSupported": u16 as OPA_WIDTH @ 432,
        width_enabled "LinkWidthEnabled": u16 as OPA_WIDTH @ 448,
        width_active "LinkWidthActive": u16 as OPA_WIDTH @ 464,
        downgrade_supported "LinkWidthDowngradeSupported": u16 as OPA_WIDTH @ 480,
        downgrade_enabled "LinkWidthDowngradeEnabled": u16 as OPA_WIDTH @ 496,
        downgrade_tx_active "LinkWidthDowngradeTxActive": u16 as OPA_WIDTH @ 512,
        downgrade_rx_active "LinkWidthDowngradeRxActive": u16 as OPA_WIDTH @ 528,
        link_mode "PortLinkMode": u16 as LINK_MODE @ 544,
        crc_mode "PortLTPCRCMode": u16 as CRC_MODE @ 560,
        port_mode "PortMode": u16 as PORT_MODE @ 576,
        packet_formats_supported "PortPacketFormatsSupported": u16 as PACKET_FORMATS @ 592,
        packet_formats_enabled "PortPacketFormatsEnabled": u16 as PACKET_FORMATS @ 608,
        interleave "FlitControlInterleave": u16 as Hex @ 624,
        min_initial "PreemptionMinInitial": u16 @ 640,
        min_tail "PreemptionMinTail": u16 @ 656,
        large_packet_limit "LargePktLimit": u8 @ 672,
        small_packet_limit "SmallPktLimit": u8 @ 680,
        max_small_packet_limit "MaxSmallPktLimit": u8 @ 688,
        preemption_limit "PreemptionLimit": u8 @ 696,
        error_action "PortErrorAction": u32 as Hex @ 736,
        pass_through "PassThroughControl": u16 as Hex @ 768,
        m_key_lease_period "M_KeyLeasePeriod": u16 @ 784,
        buffer_units "BufferUnits": u32 as Hex @ 800,
        sm_lid "MasterSMLID": u32 @ 864,
        m_key "M_Key": u64 as Hex @ 896,
        subnet_prefix "SubnetPrefix": u64 as Hex @ 960,
        neighbor_mtu "NeighborMTU": [u8; 32] as MTU @ 1024 + 128,
        xmit_q "XmitQ": [u8; 32] as Hex @ 1152,
        ipv6_address "IPAddrIPV6": Gid @ 1408,
        ipv4_address "IPAddrIPV4": [u8; 4] @ 1536,
        neighbor_node_guid "NeighborNodeGUID": Guid @ 1664,
        capability_mask "CapabilityMask": u32 as CAPABILITIES @ 1728,
        capability_mask3 "CapabilityMask3": u16 as CAPABILITIES3 @ 1776,
        overall_buffer_space "OverallBufferSpace": u16 @ 1824,
        diag_code "DiagCode": u16 as Hex @ 1856,
        replay_buffer_depth "ReplayBufferDepth": u8 @ 1872,
        replay_wire_depth "ReplayWireDepth": u8 @ 1880,
        management_allowed "MgmtAllowed": bool @ 1892,
        neighbor_auth_bypass "NeighborFWAuthenBypass": bool @ 1893,
        neighbor_node_type "NeighborNodeType": u8 as NEIGHBOR_TYPE @ 1894 + 2,
        mtu_cap "MTUCap": Mtu @ 1900 + 4,
        response_time "RespTimeValue": u8 @ 1907 + 5,
        local_port "LocalPortNum": u8 @ 1912,
    }

    /// 32 of a port's partition keys. The modifier is count << 24 | port << 16 | the first block.
    PKeyTable = 0x0016, 64 bytes {
        keys "P_Key": [PKey; 32] @ 0,
    }

    /// The exit ports of 64 LIDs. The modifier is count << 24 | the first block.
    LinearForwardingTable = 0x0019, 64 bytes {
        ports "Port": [u8; 64] @ 0,
    }

    /// Who a subnet manager is, and what it is doing.
    SmInfo = 0x0020, 26 bytes {
        guid "PortGUID": Guid @ 0,
        sm_key "SM_Key": u64 as Hex @ 64,
        activity_count "ActCount": u32 @ 128,
        elapsed_time "ElapsedTime": u32 @ 160,
        priority "Priority": u8 @ 192 + 4,
        elevated_priority "ElevatedPriority": u8 @ 196 + 4,
        initial_priority "InitialPriority": u8 @ 200 + 4,
        state "SMStateCurrent": SmState @ 204 + 4,
    }

    /// The head of one segment of an SMP that carries several attributes. The segment's data
    /// follows it. The modifier of the whole is the number of segments.
    Aggregate = 0x0080, 8 bytes {
        attribute_id "AttributeID": u16 as Hex @ 0,
        error "Error": bool @ 16,
        words "RequestLength": u8 @ 25 + 7,
        modifier "AttributeModifier": u32 as Hex @ 32,
    }

    /// A port's states alone. The modifier is count << 24 | the first port.
    PortStateInfo = 0x0087, 8 bytes {
        led_enabled "LEDEnabled": bool @ 9,
        configuration_started "IsSMConfigurationStarted": bool @ 10,
        neighbor_normal "NeighborNormal": bool @ 11,
        offline_reason "OfflineDisabledReason": u8 as OFFLINE_REASON @ 12 + 4,
        physical_state "PortPhysicalState": PhysicalState @ 24 + 4,
        state "PortState": PortState @ 28 + 4,
        downgrade_tx_active "LinkWidthDowngradeTxActive": u16 as OPA_WIDTH @ 32,
        downgrade_rx_active "LinkWidthDowngradeRxActive": u16 as OPA_WIDTH @ 48,
    }
}

impl PortInfo {
    /// In the modifier of PortInfo and PortStateInfo: the manager starts to configure the port.
    pub const START_CONFIGURATION: u32 = 1 << 9;
}
