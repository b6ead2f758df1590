//! The names of codes and bits in fields that Rust reads as plain numbers.
//!
//! A row of an attribute takes one with `as NAME`. They are used in text and in `Field=value`.

use super::Mtu;
use crate::wire::{FieldType, Kind};

impl Kind {
    /// InfiniBand's LinkWidth fields.
    pub(super) const IB_WIDTH: Self = Self::Flags(&[
        (1 << 0, "1x"),
        (1 << 4, "2x"),
        (1 << 1, "4x"),
        (1 << 2, "8x"),
        (1 << 3, "12x"),
    ]);

    /// InfiniBand's LinkSpeed fields.
    pub(super) const IB_SPEED: Self =
        Self::Flags(&[(1 << 0, "SDR"), (1 << 1, "DDR"), (1 << 2, "QDR")]);

    /// LinkSpeedExtSupported and LinkSpeedExtActive.
    pub(super) const IB_SPEED_EXT: Self =
        Self::Flags(&[(1 << 0, "FDR"), (1 << 1, "EDR"), (1 << 2, "HDR"), (1 << 3, "NDR")]);

    /// The LinkSpeedExt2 fields.
    pub(super) const IB_SPEED_EXT2: Self = Self::Flags(&[(1 << 0, "XDR")]);

    /// The LinkSpeed fields of MlnxExtPortInfo.
    pub(super) const MELLANOX_SPEED: Self = Self::Flags(&[(1 << 0, "FDR10")]);

    /// FECModeActive.
    pub(super) const FEC_MODE: Self =
        Self::Named(&[(0, "None"), (1, "FireCode"), (2, "RS528"), (3, "RS271"), (4, "RS544")]);

    /// The masks of supported and enabled FEC modes.
    pub(super) const FEC_MODES: Self = Self::Flags(&[
        (1 << 0, "None"),
        (1 << 1, "FireCode"),
        (1 << 2, "RS528"),
        (1 << 3, "RS271"),
        (1 << 4, "RS544"),
    ]);

    /// InfiniBand's VLCap and OperationalVLs.
    pub(super) const DATA_VLS: Self =
        Self::Named(&[(1, "VL0"), (2, "VL0-1"), (3, "VL0-3"), (4, "VL0-7"), (5, "VL0-14")]);

    /// The entries of PortSamplesControl's CounterSelect.
    pub(super) const SAMPLED_QUANTITY: Self = Self::Named(&[
        (1, "PortXmitData"),
        (2, "PortRcvData"),
        (3, "PortXmitPkts"),
        (4, "PortRcvPkts"),
        (5, "PortXmitWait"),
    ]);

    /// The Control_Map of SwitchCongestionSetting.
    pub(super) const SWITCH_CONGESTION_CONTROLS: Self = Self::Flags(&[
        (1 << 0, "VictimMask"),
        (1 << 1, "CreditMask"),
        (1 << 2, "Threshold"),
        (1 << 3, "CreditStarvation"),
        (1 << 4, "MarkingRate"),
    ]);

    /// The LogType of a CongestionLog.
    pub(super) const LOG_TYPE: Self = Self::Named(&[(1, "Switch"), (2, "CA")]);

    /// The selectors of a PathRecord.
    pub(super) const SELECTOR: Self =
        Self::Named(&[(0, "Greater"), (1, "Less"), (2, "Exactly"), (3, "Best")]);

    /// The JoinState of an MCMemberRecord.
    pub(super) const JOIN_STATE: Self = Self::Flags(&[
        (1 << 0, "FullMember"),
        (1 << 1, "NonMember"),
        (1 << 2, "SendOnlyNonMember"),
        (1 << 3, "SendOnlyFullMember"),
    ]);

    /// The Rate of a PathRecord. A name's point is ignored when it is read, so 2.5 Gb/s is in Mb/s.
    pub(super) const PATH_RATE: Self = Self::Named(&[
        (2, "2500Mb"),
        (5, "5Gb"),
        (3, "10Gb"),
        (11, "14Gb"),
        (6, "20Gb"),
        (15, "25Gb"),
        (19, "28Gb"),
        (4, "30Gb"),
        (7, "40Gb"),
        (20, "50Gb"),
        (12, "56Gb"),
        (8, "60Gb"),
        (9, "80Gb"),
        (16, "100Gb"),
        (13, "112Gb"),
        (10, "120Gb"),
        (14, "168Gb"),
        (17, "200Gb"),
        (18, "300Gb"),
        (21, "400Gb"),
        (22, "600Gb"),
        (23, "800Gb"),
        (24, "1200Gb"),
    ]);

    /// The RoutingMode fields of Omni-Path's SwitchInfo.
    pub(super) const ROUTING_MODE: Self = Self::Flags(&[(1 << 0, "Linear")]);

    /// PortInfo's CapabilityMask. Omni-Path uses a few of the same bits.
    pub(super) const CAPABILITIES: Self = Self::Flags(&[
        (1 << 1, "IsSM"),
        (1 << 2, "Notice"),
        (1 << 3, "Trap"),
        (1 << 4, "OptionalIPD"),
        (1 << 5, "AutomaticMigration"),
        (1 << 6, "SLMapping"),
        (1 << 7, "MKeyNVRAM"),
        (1 << 8, "PKeyNVRAM"),
        (1 << 9, "LedInfo"),
        (1 << 10, "SMDisabled"),
        (1 << 11, "SystemImageGUID"),
        (1 << 12, "PKeySwitchExternalPortTrap"),
        (1 << 13, "CableInfo"),
        (1 << 14, "ExtendedSpeeds"),
        (1 << 15, "CapabilityMask2"),
        (1 << 16, "CommunicationManagement"),
        (1 << 17, "SNMPTunneling"),
        (1 << 18, "Reinit"),
        (1 << 19, "DeviceManagement"),
        (1 << 20, "VendorClass"),
        (1 << 21, "DRNotice"),
        (1 << 22, "CapabilityMaskNotice"),
        (1 << 23, "BootManagement"),
        (1 << 24, "LinkRoundTripLatency"),
        (1 << 25, "ClientReregistration"),
        (1 << 26, "OtherLocalChangesNotice"),
        (1 << 27, "LinkSpeedWidthPairsTable"),
        (1 << 28, "VendorSpecificMadsTable"),
        (1 << 29, "MulticastPKeyTrapSuppression"),
        (1 << 30, "MulticastFDBTop"),
        (1 << 31, "HierarchyInfo"),
    ]);

    /// InfiniBand's CapabilityMask2.
    pub(super) const CAPABILITIES2: Self = Self::Flags(&[
        (1 << 0, "SetNodeDescription"),
        (1 << 1, "PortInfoExtended"),
        (1 << 2, "Virtualization"),
        (1 << 3, "SwitchPortStateTable"),
        (1 << 4, "LinkWidth2x"),
        (1 << 5, "LinkSpeedHDR"),
        (1 << 10, "LinkSpeedNDR"),
        (1 << 11, "ExtendedSpeeds2"),
        (1 << 12, "LinkSpeedXDR"),
    ]);

    /// Omni-Path's CapabilityMask3.
    pub(super) const CAPABILITIES3: Self = Self::Flags(&[
        (1 << 0, "VLr"),
        (1 << 1, "VLMarker"),
        (1 << 3, "SharedSpace"),
        (1 << 4, "PassThrough"),
        (1 << 5, "AddrRangeConfig"),
        (1 << 6, "AsyncSC2VL"),
        (1 << 7, "Snoop"),
        (1 << 13, "EthOnFabric"),
    ]);

    /// Omni-Path's LinkWidth fields.
    pub(super) const OPA_WIDTH: Self =
        Self::Flags(&[(1 << 0, "1x"), (1 << 1, "2x"), (1 << 2, "3x"), (1 << 3, "4x")]);

    /// Omni-Path's LinkSpeed fields.
    pub(super) const OPA_SPEED: Self = Self::Flags(&[(1 << 0, "12.5Gb"), (1 << 1, "25Gb")]);

    /// The PortPacketFormats fields.
    pub(super) const PACKET_FORMATS: Self =
        Self::Flags(&[(1 << 0, "8B"), (1 << 1, "9B"), (1 << 2, "10B"), (1 << 3, "16B")]);

    /// PortLinkMode, which holds three masks.
    pub(super) const LINK_MODE: Self =
        Self::Flags(&[(1 << 2, "active:OPA"), (1 << 7, "enabled:OPA"), (1 << 12, "supported:OPA")]);

    /// PortLTPCRCMode, which holds three masks.
    pub(super) const CRC_MODE: Self = Self::Flags(&[
        (1 << 0, "active:14-bit"),
        (1 << 1, "active:16-bit"),
        (1 << 2, "active:48-bit"),
        (1 << 3, "active:per-lane"),
        (1 << 4, "enabled:14-bit"),
        (1 << 5, "enabled:16-bit"),
        (1 << 6, "enabled:48-bit"),
        (1 << 7, "enabled:per-lane"),
        (1 << 8, "supported:14-bit"),
        (1 << 9, "supported:16-bit"),
        (1 << 10, "supported:48-bit"),
        (1 << 11, "supported:per-lane"),
    ]);

    /// PortMode.
    pub(super) const PORT_MODE: Self = Self::Flags(&[
        (1 << 0, "SecurityCheck"),
        (1 << 1, "16BTrapQuery"),
        (1 << 2, "PKeyConvert"),
        (1 << 3, "SC2SCMapping"),
        (1 << 4, "VLMarker"),
        (1 << 5, "PassThrough"),
        (1 << 6, "ActiveOptimize"),
    ]);

    /// PortType.
    pub(super) const PORT_TYPE: Self = Self::Named(&[
        (0, "Unknown"),
        (1, "Disconnected"),
        (2, "Fixed"),
        (3, "Variable"),
        (4, "Standard"),
        (5, "SiPhotonics"),
    ]);

    /// NeighborNodeType.
    pub(super) const NEIGHBOR_TYPE: Self = Self::Named(&[(0, "HFI"), (1, "Switch")]);

    /// LinkInitReason.
    pub(super) const LINK_INIT_REASON: Self = Self::Named(&[
        (0, "None"),
        (1, "LinkUp"),
        (2, "Flapping"),
        (8, "OutsidePolicy"),
        (9, "Quarantined"),
        (10, "InsufficientCapability"),
    ]);

    /// OfflineDisabledReason.
    pub(super) const OFFLINE_REASON: Self = Self::Named(&[
        (0, "None"),
        (1, "Disconnected"),
        (2, "LocalMediaNotInstalled"),
        (3, "NotInstalled"),
        (4, "ChassisConfig"),
        (6, "EndToEndNotInstalled"),
        (8, "PowerPolicy"),
        (9, "LinkSpeedPolicy"),
        (10, "LinkWidthPolicy"),
        (12, "SwitchManagement"),
        (13, "SMADisabled"),
        (15, "Transient"),
    ]);

    /// LinkDownReason and NeighborLinkDownReason.
    pub(super) const LINK_DOWN_REASON: Self = Self::Named(&[
        (0, "None"),
        (2, "BadPacketLength"),
        (3, "PacketTooLong"),
        (4, "PacketTooShort"),
        (5, "BadSLID"),
        (6, "BadDLID"),
        (7, "BadL2"),
        (8, "BadSC"),
        (10, "BadMidTail"),
        (12, "PreemptError"),
        (13, "PreemptVL15"),
        (14, "BadVLMarker"),
        (17, "BadHeadDistance"),
        (18, "BadTailDistance"),
        (19, "BadControlDistance"),
        (20, "BadCreditAck"),
        (21, "UnsupportedVLMarker"),
        (22, "BadPreempt"),
        (23, "BadControlFlit"),
        (24, "ExceedMulticastLimit"),
        (32, "ExcessiveBufferOverrun"),
        (33, "Unknown"),
        (35, "Reboot"),
        (36, "NeighborUnknown"),
        (39, "FMBounce"),
        (40, "SpeedPolicy"),
        (41, "WidthPolicy"),
        (49, "Disconnected"),
        (50, "LocalMediaNotInstalled"),
        (51, "NotInstalled"),
        (52, "ChassisConfig"),
        (54, "EndToEndNotInstalled"),
        (56, "PowerPolicy"),
        (57, "LinkSpeedPolicy"),
        (58, "LinkWidthPolicy"),
        (60, "SwitchManagement"),
        (61, "SMADisabled"),
        (63, "Transient"),
    ]);

    /// The entries of Omni-Path's NeighborMTU.
    pub(super) const MTU: Self = Mtu::KIND;
}

#[cfg(test)]
mod tests {
    use crate::attr::{ib, opa};
    use crate::wire::Record;

    fn text<R: Record>(record: &R, name: &str) -> String {
        let values = R::LAYOUT.values(record.as_bytes());
        values.iter().find(|(own, _)| *own == name).unwrap().1.to_string()
    }

    #[test]
    fn a_code_of_omni_paths_port_info_is_shown_by_name() {
        let info = *opa::PortInfo::default().set_port_type(4).set_link_down_reason(39);
        assert_eq!(text(&info, "PortType"), "Standard (4)");
        assert_eq!(text(&info, "LinkDownReason"), "FMBounce (39)");
    }

    #[test]
    fn the_same_width_bits_have_other_names_in_each_flavor() {
        let width = "LinkWidthEnabled";
        assert_eq!(text(opa::PortInfo::default().set_width_enabled(9), width), "0x0009 (1x, 4x)");
        assert_eq!(text(ib::PortInfo::default().set_width_enabled(9), width), "0x09 (1x, 12x)");
    }

    #[test]
    fn a_mask_is_set_by_the_names_of_its_bits() {
        let mut bytes = [0; 64];
        ib::PortInfo::LAYOUT.assign(&mut bytes, "LinkWidthEnabled=1x, 4X").unwrap();
        assert_eq!(ib::PortInfo::from_bytes(&bytes).width_enabled(), 3);
    }
}
