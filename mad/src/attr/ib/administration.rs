//! Subnet administration: class 0x03, version 2.

use super::{
    GuidInfo, LinearForwardingTable, MulticastForwardingTable, NodeDescription, NodeInfo, Notice,
    PKeyTable, PortInfo, SlToVlMappingTable, SmInfo, SwitchInfo, Trap, VlArbitrationTable,
};
use crate::attr::Mtu;
use crate::wire::{Components, Description, Gid, Lid, PKey, attribute};

const GUID_INFO_COMPONENTS: Components = Components::Listed(&[(0, "LID"), (1, "BlockNum")]);
const INFORM_INFO_COMPONENTS: Components = Components::Listed(&[
    (0, "SubscriberGID"),
    (1, "Enum"),
    (3, "GID"),
    (4, "LIDRangeBegin"),
    (5, "LIDRangeEnd"),
    (7, "IsGeneric"),
    (8, "Subscribe"),
    (9, "Type"),
    (10, "TrapNumber"),
    (11, "QPN"),
    (13, "RespTimeValue"),
    (15, "ProducerType"),
]);
const PORT_INFO_COMPONENTS: Components = Components::InOrder {
    except: &["LinkSpeedExtActive2", "LinkSpeedExtSupported2", "LinkSpeedExtEnabled2"],
};

attribute! {
    Ib SUBNET_ADMIN;

    /// An end port, and its node.
    NodeRecord = 0x0011, 108 bytes {
        lid "LID": Lid @ 0,
        info "NodeInfo": NodeInfo @ 32,
        description "NodeDescription": NodeDescription @ 352,
    }

    /// A port.
    PortInfoRecord = 0x0012, 68 bytes, PORT_INFO_COMPONENTS {
        end_port_lid "EndportLID": Lid @ 0,
        port "PortNum": u8 @ 16,
        options "Options": u8 as Hex @ 24,
        info "PortInfo": PortInfo @ 32,
    }

    /// A switch.
    SwitchInfoRecord = 0x0014, 24 bytes {
        lid "LID": Lid @ 0,
        info "SwitchInfo": SwitchInfo @ 32,
    }

    /// One block of a switch's forwarding table.
    LftRecord = 0x0015, 72 bytes {
        lid "LID": Lid @ 0,
        block "BlockNum": u16 @ 16,
        table "LinearForwardingTable": LinearForwardingTable @ 64,
    }

    /// A subnet manager.
    SmInfoRecord = 0x0018, 25 bytes {
        lid "LID": Lid @ 0,
        info "SMInfo": SmInfo @ 32,
    }

    /// One direction of a link.
    LinkRecord = 0x0020, 6 bytes {
        from_lid "FromLID": Lid @ 0,
        from_port "FromPort": u8 @ 16,
        to_port "ToPort": u8 @ 24,
        to_lid "ToLID": Lid @ 32,
    }

    /// A way from one end port to another. A selector is 0 for more than the value, 1 for less,
    /// 2 for exactly that, and 3 for the best there is.
    PathRecord = 0x0035, 64 bytes {
        service_id_high "ServiceID8MSB": u8 as Hex @ 0,
        service_id_low "ServiceID56LSB": u64 as Hex @ 8 + 56,
        dgid "DGID": Gid @ 64,
        sgid "SGID": Gid @ 192,
        dlid "DLID": Lid @ 320,
        slid "SLID": Lid @ 336,
        raw_traffic "RawTraffic": bool @ 352,
        flow_label "FlowLabel": u32 @ 356 + 20,
        hop_limit "HopLimit": u8 @ 376,
        traffic_class "TClass": u8 @ 384,
        reversible "Reversible": bool @ 392,
        path_count "NumbPath": u8 @ 393 + 7,
        pkey "P_Key": PKey @ 400,
        qos_class "QoSClass": u16 @ 416 + 12,
        sl "SL": u8 @ 428 + 4,
        mtu_selector "MTUSelector": u8 as SELECTOR @ 432 + 2,
        mtu "MTU": Mtu @ 434 + 6,
        rate_selector "RateSelector": u8 as SELECTOR @ 440 + 2,
        rate "Rate": u8 as PATH_RATE @ 442 + 6,
        life_time_selector "PacketLifeTimeSelector": u8 as SELECTOR @ 448 + 2,
        life_time "PacketLifeTime": u8 @ 450 + 6,
        preference "Preference": u8 @ 456,
    }

    /// The lane of each service level between two ports of a switch. A host has 0 for both ports.
    SlToVlMappingTableRecord = 0x0013, 16 bytes {
        lid "LID": Lid @ 0,
        input_port "InputPortNum": u8 @ 16,
        output_port "OutputPortNum": u8 @ 24,
        table "SLtoVLMappingTable": SlToVlMappingTable @ 64,
    }

    /// One block of a switch's multicast forwarding table, for the 16 ports of one position.
    MftRecord = 0x0017, 72 bytes {
        lid "LID": Lid @ 0,
        position "Position": u8 @ 16 + 4,
        block "BlockNum": u16 @ 23 + 9,
        table "MulticastForwardingTable": MulticastForwardingTable @ 64,
    }

    /// Eight of an end port's GUIDs.
    GuidInfoRecord = 0x0030, 72 bytes, GUID_INFO_COMPONENTS {
        lid "LID": Lid @ 0,
        block "BlockNum": u8 @ 16,
        table "GUIDInfo": GuidInfo @ 64,
    }

    /// 32 of a port's partition keys.
    PKeyTableRecord = 0x0033, 72 bytes {
        lid "LID": Lid @ 0,
        block "BlockNum": u16 @ 16,
        port "PortNum": u8 @ 32,
        table "P_KeyTable": PKeyTable @ 64,
    }

    /// One block of a port's arbitration table: 1 and 2 have low priority, 3 and 4 high.
    VlArbitrationTableRecord = 0x0036, 72 bytes {
        lid "LID": Lid @ 0,
        port "OutputPortNum": u8 @ 16,
        block "BlockNum": u8 @ 24,
        table "VLArbitrationTable": VlArbitrationTable @ 64,
    }

    /// A service that a port offers. Its ID, GID and P_Key identify it. The lease is in seconds.
    ServiceRecord = 0x0031, 176 bytes {
        id "ServiceID": u64 as Hex @ 0,
        gid "ServiceGID": Gid @ 64,
        pkey "ServiceP_Key": PKey @ 192,
        lease "ServiceLease": u32 @ 224,
        key "ServiceKey": [u8; 16] as Hex @ 256,
        name "ServiceName": Description @ 384,
        data8_1 "ServiceData8.1": u8 as Hex @ 896,
        data8_2 "ServiceData8.2": u8 as Hex @ 904,
        data8_3 "ServiceData8.3": u8 as Hex @ 912,
        data8_4 "ServiceData8.4": u8 as Hex @ 920,
        data8_5 "ServiceData8.5": u8 as Hex @ 928,
        data8_6 "ServiceData8.6": u8 as Hex @ 936,
        data8_7 "ServiceData8.7": u8 as Hex @ 944,
        data8_8 "ServiceData8.8": u8 as Hex @ 952,
        data8_9 "ServiceData8.9": u8 as Hex @ 960,
        data8_10 "ServiceData8.10": u8 as Hex @ 968,
        data8_11 "ServiceData8.11": u8 as Hex @ 976,
        data8_12 "ServiceData8.12": u8 as Hex @ 984,
        data8_13 "ServiceData8.13": u8 as Hex @ 992,
        data8_14 "ServiceData8.14": u8 as Hex @ 1000,
        data8_15 "ServiceData8.15": u8 as Hex @ 1008,
        data8_16 "ServiceData8.16": u8 as Hex @ 1016,
        data16_1 "ServiceData16.1": u16 as Hex @ 1024,
        data16_2 "ServiceData16.2": u16 as Hex @ 1040,
        data16_3 "ServiceData16.3": u16 as Hex @ 1056,
        data16_4 "ServiceData16.4": u16 as Hex @ 1072,
        data16_5 "ServiceData16.5": u16 as Hex @ 1088,
        data16_6 "ServiceData16.6": u16 as Hex @ 1104,
        data16_7 "ServiceData16.7": u16 as Hex @ 1120,
        data16_8 "ServiceData16.8": u16 as Hex @ 1136,
        data32_1 "ServiceData32.1": u32 as Hex @ 1152,
        data32_2 "ServiceData32.2": u32 as Hex @ 1184,
        data32_3 "ServiceData32.3": u32 as Hex @ 1216,
        data32_4 "ServiceData32.4": u32 as Hex @ 1248,
        data64_1 "ServiceData64.1": u64 as Hex @ 1280,
        data64_2 "ServiceData64.2": u64 as Hex @ 1344,
    }

    /// A multicast group, and a port's membership of it. The selectors are a [`PathRecord`]'s.
    McMemberRecord = 0x0038, 52 bytes {
        mgid "MGID": Gid @ 0,
        port_gid "PortGID": Gid @ 128,
        qkey "Q_Key": u32 as Hex @ 256,
        mlid "MLID": Lid as Hex @ 288,
        mtu_selector "MTUSelector": u8 as SELECTOR @ 304 + 2,
        mtu "MTU": Mtu @ 306 + 6,
        traffic_class "TClass": u8 @ 312,
        pkey "P_Key": PKey @ 320,
        rate_selector "RateSelector": u8 as SELECTOR @ 336 + 2,
        rate "Rate": u8 as PATH_RATE @ 338 + 6,
        life_time_selector "PacketLifeTimeSelector": u8 as SELECTOR @ 344 + 2,
        life_time "PacketLifeTime": u8 @ 346 + 6,
        sl "SL": u8 @ 352 + 4,
        flow_label "FlowLabel": u32 @ 356 + 20,
        hop_limit "HopLimit": u8 @ 376,
        scope "Scope": u8 @ 384 + 4,
        join_state "JoinState": u8 as JOIN_STATE @ 388 + 4,
        proxy_join "ProxyJoin": bool @ 392,
    }

    /// Which events a port wants Reports of. A field of all ones matches any event. For a vendor's
    /// traps, TrapNumber is the DeviceID and ProducerType the VendorID.
    InformInfo = 0x0003, 36 bytes {
        gid "GID": Gid @ 0,
        lid_range_begin "LIDRangeBegin": Lid @ 128,
        lid_range_end "LIDRangeEnd": Lid @ 144,
        is_generic "IsGeneric": bool @ 183,
        subscribe "Subscribe": bool @ 191,
        kind "Type": u16 @ 192,
        trap_number "TrapNumber": u16 @ 208,
        qp "QPN": u32 @ 224 + 24,
        response_time "RespTimeValue": u8 @ 251 + 5,
        producer_type "ProducerType": u32 @ 264 + 24,
    }

    /// A subscription.
    InformInfoRecord = 0x00f3, 60 bytes, INFORM_INFO_COMPONENTS {
        subscriber_gid "SubscriberGID": Gid @ 0,
        number "Enum": u16 @ 128,
        info "InformInfo": InformInfo @ 192,
    }

    /// An event as a Report carries it, with the GID that an SMP has no room for.
    SaNotice = 0x0002, 80 bytes {
        notice "Notice": Notice @ 0,
        issuer_gid "IssuerGID": Gid @ 512,
    }
}

impl ServiceRecord {
    /// The ServiceLease that never ends.
    pub const INDEFINITE_LEASE: u32 = u32::MAX;
}

impl McMemberRecord {
    /// In JoinState: the port sends and receives, and keeps the group in being.
    pub const FULL_MEMBER: u8 = 1;
    /// In JoinState: the port sends and receives.
    pub const NON_MEMBER: u8 = 2;
    /// In JoinState: the port only sends.
    pub const SEND_ONLY_NON_MEMBER: u8 = 4;
    /// In JoinState: the port only sends, and keeps the group in being.
    pub const SEND_ONLY_FULL_MEMBER: u8 = 8;

    /// The MGID of IPoIB's broadcast group in a partition.
    pub fn broadcast_mgid(pkey: PKey) -> Gid {
        let full_member = u128::from(pkey.0 | 0x8000);
        Gid((0xff12_401b << 96 | full_member << 80 | 0xffff_ffff).to_be_bytes())
    }
}

impl InformInfo {
    /// A subscription to every generic trap of every port.
    pub fn every_trap() -> Self {
        *Self::default()
            .set_lid_range_begin(Lid::PERMISSIVE)
            .set_is_generic(true)
            .set_subscribe(true)
            .set_kind(u16::MAX)
            .set_trap_number(u16::MAX)
            .set_qp(1)
            .set_producer_type(0xff_ffff)
    }
}

impl SaNotice {
    /// The port or the group that one of the traps 64 to 67 is about.
    pub fn subject(&self) -> Option<Gid> {
        match self.notice().trap()? {
            Trap::GidInService(details)
            | Trap::GidOutOfService(details)
            | Trap::GroupCreated(details)
            | Trap::GroupDeleted(details) => Some(details.gid()),
            _ => None,
        }
    }
}
