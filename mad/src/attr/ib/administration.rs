//! Subnet administration: class 0x03, version 2.

use super::{LinearForwardingTable, NodeDescription, NodeInfo, PortInfo, SmInfo, SwitchInfo};
use crate::attr::Mtu;
use crate::wire::{Components, Gid, Lid, PKey, attribute};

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
}
