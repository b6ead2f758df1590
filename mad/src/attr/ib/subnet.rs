//! Subnet management: classes 0x01 and 0x81, version 1.

use crate::attr::{Mtu, NodeType, PhysicalState, PortState, SmState};
use crate::wire::{Description, Guid, Lid, PKey, attribute};

attribute! {
    Ib SUBNET;

    /// An event that a node reports in a trap.
    Notice = 0x0002, 64 bytes {
        is_generic "IsGeneric": bool @ 0,
        kind "Type": u8 @ 1 + 7,
        producer_type "ProducerType": NodeType @ 8 + 24,
        trap_number "TrapNumber": u16 @ 32,
        issuer_lid "IssuerLID": Lid @ 48,
        toggle "NoticeToggle": bool @ 64,
        count "NoticeCount": u16 @ 65 + 15,
        details "DataDetails": [u8; 54] as Hex @ 80,
    }

    /// What a node's owner calls it.
    NodeDescription = 0x0010, 64 bytes {
        text "NodeString": Description @ 0,
    }

    /// What a node is, and by which port the request came in.
    NodeInfo = 0x0011, 40 bytes {
        base_version "BaseVersion": u8 @ 0,
        class_version "ClassVersion": u8 @ 8,
        node_type "NodeType": NodeType @ 16,
        num_ports "NumPorts": u8 @ 24,
        system_image_guid "SystemImageGUID": Guid @ 32,
        node_guid "NodeGUID": Guid @ 96,
        port_guid "PortGUID": Guid @ 160,
        partition_cap "PartitionCap": u16 @ 224,
        device_id "DeviceID": u16 as Hex @ 240,
        revision "Revision": u32 as Hex @ 256,
        local_port "LocalPortNum": u8 @ 288,
        vendor_id "VendorID": u32 as Hex @ 296 + 24,
    }

    /// A switch's table sizes and settings.
    SwitchInfo = 0x0012, 20 bytes {
        linear_fdb_cap "LinearFDBCap": u16 @ 0,
        random_fdb_cap "RandomFDBCap": u16 @ 16,
        multicast_fdb_cap "MulticastFDBCap": u16 @ 32,
        linear_fdb_top "LinearFDBTop": Lid @ 48,
        default_port "DefaultPort": u8 @ 64,
        default_multicast_primary_port "DefaultMulticastPrimaryPort": u8 @ 72,
        default_multicast_not_primary_port "DefaultMulticastNotPrimaryPort": u8 @ 80,
        life_time "LifeTimeValue": u8 @ 88 + 5,
        port_state_change "PortStateChange": bool @ 93,
        optimized_sl_to_vl "OptimizedSLtoVLMappingProgramming": u8 @ 94 + 2,
        lids_per_port "LIDsPerPort": u16 @ 96,
        partition_enforcement_cap "PartitionEnforcementCap": u16 @ 112,
        inbound_enforcement_cap "InboundEnforcementCap": bool @ 128,
        outbound_enforcement_cap "OutboundEnforcementCap": bool @ 129,
        filter_raw_inbound_cap "FilterRawInboundCap": bool @ 130,
        filter_raw_outbound_cap "FilterRawOutboundCap": bool @ 131,
        enhanced_port0 "EnhancedPort0": bool @ 132,
        multicast_fdb_top "MulticastFDBTop": Lid @ 144,
    }

    /// Eight of a port's GUIDs. The modifier is the block.
    GuidInfo = 0x0014, 64 bytes {
        guids "GUID": [Guid; 8] @ 0,
    }

    /// A port's address, link and settings. The modifier is the port.
    PortInfo = 0x0015, 64 bytes {
        m_key "M_Key": u64 as Hex @ 0,
        gid_prefix "GidPrefix": u64 as Hex @ 64,
        lid "LID": Lid @ 128,
        sm_lid "MasterSMLID": Lid @ 144,
        capability_mask "CapabilityMask": u32 as CAPABILITIES @ 160,
        diag_code "DiagCode": u16 as Hex @ 192,
        m_key_lease_period "M_KeyLeasePeriod": u16 @ 208,
        local_port "LocalPortNum": u8 @ 224,
        width_enabled "LinkWidthEnabled": u8 as IB_WIDTH @ 232,
        width_supported "LinkWidthSupported": u8 as IB_WIDTH @ 240,
        width_active "LinkWidthActive": u8 as IB_WIDTH @ 248,
        speed_supported "LinkSpeedSupported": u8 as IB_SPEED @ 256 + 4,
        state "PortState": PortState @ 260 + 4,
        physical_state "PortPhysicalState": PhysicalState @ 264 + 4,
        link_down_default_state "LinkDownDefaultState": PhysicalState @ 268 + 4,
        m_key_protect_bits "M_KeyProtectBits": u8 @ 272 + 2,
        lmc "LMC": u8 @ 277 + 3,
        speed_active "LinkSpeedActive": u8 as IB_SPEED @ 280 + 4,
        speed_enabled "LinkSpeedEnabled": u8 as IB_SPEED @ 284 + 4,
        neighbor_mtu "NeighborMTU": Mtu @ 288 + 4,
        sm_sl "MasterSMSL": u8 @ 292 + 4,
        vl_cap "VLCap": u8 as DATA_VLS @ 296 + 4,
        init_type "InitType": u8 @ 300 + 4,
        vl_high_limit "VLHighLimit": u8 @ 304,
        vl_arbitration_high_cap "VLArbitrationHighCap": u8 @ 312,
        vl_arbitration_low_cap "VLArbitrationLowCap": u8 @ 320,
        init_type_reply "InitTypeReply": u8 @ 328 + 4,
        mtu_cap "MTUCap": Mtu @ 332 + 4,
        vl_stall_count "VLStallCount": u8 @ 336 + 3,
        hoq_life "HOQLife": u8 @ 339 + 5,
        operational_vls "OperationalVLs": u8 as DATA_VLS @ 344 + 4,
        enforce_inbound "PartitionEnforcementInbound": bool @ 348,
        enforce_outbound "PartitionEnforcementOutbound": bool @ 349,
        filter_raw_inbound "FilterRawInbound": bool @ 350,
        filter_raw_outbound "FilterRawOutbound": bool @ 351,
        m_key_violations "M_KeyViolations": u16 @ 352,
        p_key_violations "P_KeyViolations": u16 @ 368,
        q_key_violations "Q_KeyViolations": u16 @ 384,
        guid_cap "GUIDCap": u8 @ 400,
        client_reregister "ClientReregister": bool @ 408,
        multicast_trap_suppression "MulticastPKeyTrapSuppressionEnabled": u8 @ 409 + 2,
        subnet_timeout "SubnetTimeOut": u8 @ 411 + 5,
        response_time "RespTimeValue": u8 @ 419 + 5,
        local_phy_errors "LocalPhyErrors": u8 @ 424 + 4,
        overrun_errors "OverrunErrors": u8 @ 428 + 4,
        max_credit_hint "MaxCreditHint": u16 @ 432,
        speed_ext2_active "LinkSpeedExtActive2": u8 as IB_SPEED_EXT2 @ 449 + 2,
        speed_ext2_supported "LinkSpeedExtSupported2": u8 as IB_SPEED_EXT2 @ 451 + 2,
        speed_ext2_enabled "LinkSpeedExtEnabled2": u8 as IB_SPEED_EXT2 @ 453 + 3,
        round_trip_latency "LinkRoundTripLatency": u32 @ 456 + 24,
        capability_mask2 "CapabilityMask2": u16 as CAPABILITIES2 @ 480,
        speed_ext_active "LinkSpeedExtActive": u8 as IB_SPEED_EXT @ 496 + 4,
        speed_ext_supported "LinkSpeedExtSupported": u8 as IB_SPEED_EXT @ 500 + 4,
        speed_ext_enabled "LinkSpeedExtEnabled": u8 as Hex @ 507 + 5,
    }

    /// 32 of a port's partition keys. The modifier is a switch's port << 16 | the block.
    PKeyTable = 0x0016, 64 bytes {
        keys "P_Key": [PKey; 32] @ 0,
    }

    /// The lane of each service level. On a switch the modifier is input port << 8 | output port.
    SlToVlMappingTable = 0x0017, 8 bytes {
        lanes "SLtoVL": [u8; 16] @ 0 + 64,
    }

    /// 32 entries of VL << 8 | weight. The modifier is the block (1 to 4) << 16 | the port.
    VlArbitrationTable = 0x0018, 64 bytes {
        entries "VLWeight": [u16; 32] as Hex @ 0,
    }

    /// The exit ports of 64 LIDs. The modifier is the block.
    LinearForwardingTable = 0x0019, 64 bytes {
        ports "Port": [u8; 64] @ 0,
    }

    /// 16 ports' share in 32 multicast LIDs. The modifier is the position << 28 | the block.
    MulticastForwardingTable = 0x001b, 64 bytes {
        masks "PortMask": [u16; 32] as Hex @ 0,
    }

    /// Who a subnet manager is, and what it is doing.
    SmInfo = 0x0020, 21 bytes {
        guid "GUID": Guid @ 0,
        sm_key "SM_Key": u64 as Hex @ 64,
        activity_count "ActCount": u32 @ 128,
        priority "Priority": u8 @ 160 + 4,
        state "SMState": SmState @ 164 + 4,
    }

    /// A node's indicator light.
    LedInfo = 0x0031, 4 bytes {
        lit "LedMask": bool @ 0,
    }

    /// A port's forward error correction. The modifier is the port.
    PortInfoExtended = 0x0033, 64 bytes {
        capability_mask "CapabilityMask": u32 as Hex @ 0,
        fec_active "FECModeActive": u16 as FEC_MODE @ 32,
        fdr_fec_supported "FDRFECModeSupported": u16 as FEC_MODES @ 48,
        fdr_fec_enabled "FDRFECModeEnabled": u16 as FEC_MODES @ 64,
        edr_fec_supported "EDRFECModeSupported": u16 as FEC_MODES @ 80,
        edr_fec_enabled "EDRFECModeEnabled": u16 as FEC_MODES @ 96,
        hdr_fec_supported "HDRFECModeSupported": u16 as FEC_MODES @ 112,
        hdr_fec_enabled "HDRFECModeEnabled": u16 as FEC_MODES @ 128,
        ndr_fec_supported "NDRFECModeSupported": u16 as FEC_MODES @ 144,
        ndr_fec_enabled "NDRFECModeEnabled": u16 as FEC_MODES @ 160,
    }

    /// NVIDIA's way to read a piece of a cable's memory. The Get says which, and the modifier is the port.
    CableInfo = 0xff60, 64 bytes {
        device_address "DeviceAddress": u8 as Hex @ 0,
        page "PageNumber": u8 @ 8,
        address "Address": u16 @ 16,
        size "Size": u16 @ 48,
        data "Data": [u8; 48] as Hex @ 128,
    }

    /// Mellanox's addition to PortInfo, which tells FDR10 from QDR. The modifier is the port.
    MlnxExtPortInfo = 0xff90, 64 bytes {
        state_change_enable "StateChangeEnable": u8 @ 24,
        speed_supported "LinkSpeedSupported": u8 as MELLANOX_SPEED @ 56,
        speed_enabled "LinkSpeedEnabled": u8 as MELLANOX_SPEED @ 88,
        speed_active "LinkSpeedActive": u8 as MELLANOX_SPEED @ 120,
    }
}

impl PortInfo {
    /// In CapabilityMask: a subnet manager runs on this port.
    pub const IS_SM: u32 = 1 << 1;
    /// In CapabilityMask: no subnet manager can run here, as on a device that has no QP0.
    pub const IS_SM_DISABLED: u32 = 1 << 10;
    /// In CapabilityMask: the LinkSpeedExt fields are in use.
    pub const HAS_EXTENDED_SPEEDS: u32 = 1 << 14;
    /// In CapabilityMask: CapabilityMask2 is in use.
    pub const HAS_CAPABILITY_MASK2: u32 = 1 << 15;
    /// In CapabilityMask2: the port knows of links that are two lanes wide.
    pub const HAS_WIDTH_2X: u16 = 1 << 4;
    /// In CapabilityMask2: the LinkSpeedExt2 fields are in use.
    pub const HAS_EXTENDED_SPEEDS2: u16 = 1 << 11;
}

impl PortInfoExtended {
    /// In CapabilityMask: the FEC fields are in use.
    pub const HAS_FEC: u32 = 1;
}

impl CableInfo {
    /// The most bytes that one Get reads.
    pub const ROOM: usize = 48;
    /// The DeviceAddress of a QSFP cable's memory, on its I2C bus.
    pub const QSFP_DEVICE: u8 = 0x50;
}
