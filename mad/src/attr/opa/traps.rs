//! The Data of a [`Notice`], by trap number.

use super::Notice;
use crate::attr::trap::{TrapNumber, traps};
use crate::wire::{Gid, Guid, Method, PKey, Record, record};

traps! {
    GidInService(Trap64) = GID_IN_SERVICE,
    GidOutOfService(Trap64) = GID_OUT_OF_SERVICE,
    GroupCreated(Trap64) = GROUP_CREATED,
    GroupDeleted(Trap64) = GROUP_DELETED,
    LinkStateChanged(Trap128) = LINK_STATE_CHANGED,
    LinkIntegrity(Trap129) = LINK_INTEGRITY,
    BufferOverrun(Trap129) = BUFFER_OVERRUN,
    FlowControlWatchdog(Trap129) = FLOW_CONTROL_WATCHDOG,
    LocalChanges(Trap144) = LOCAL_CHANGES,
    SystemGuidChanged(Trap145) = SYSTEM_GUID_CHANGED,
    BadMkey(Trap256) = BAD_M_KEY,
    BadPkey(Trap257) = BAD_P_KEY,
    BadQkey(Trap257) = BAD_Q_KEY,
    SwitchBadPkey(Trap259) = SWITCH_BAD_P_KEY,
    LinkWidthChanged(Trap2048) = LINK_WIDTH_CHANGED,
}

record! {
    /// The end port or the multicast group that traps 64 to 67 are about.
    Trap64, 16 bytes {
        gid "GID": Gid @ 0,
    }
}

record! {
    /// A link of a switch has gone up or down.
    Trap128, 4 bytes {
        lid "LID": u32 @ 0,
    }
}

record! {
    /// The port that traps 129 to 131 are about.
    Trap129, 5 bytes {
        lid "LID": u32 @ 0,
        port "Port": u8 @ 32,
    }
}

record! {
    /// An end port's capabilities, or something else of its own, have changed.
    Trap144, 14 bytes {
        lid "LID": u32 @ 0,
        capability_mask "CapabilityMask": u32 as Hex @ 32,
        capability_mask3 "CapabilityMask3": u16 as Hex @ 80,
        change_flags "ChangeFlags": u16 as Hex @ 96,
    }
}

record! {
    /// A node's system image GUID has changed.
    Trap145, 12 bytes {
        system_image_guid "SystemImageGUID": Guid @ 0,
        lid "LID": u32 @ 64,
    }
}

record! {
    /// An SMP had the wrong M_Key. The fields whose names start with DR describe a directed route.
    Trap256, 54 bytes {
        lid "LID": u32 @ 0,
        dr_slid "DRSLID": u32 @ 32,
        method "Method": Method @ 64,
        is_directed "DRNotice": bool @ 72,
        is_path_truncated "DRPathTruncated": bool @ 73,
        hop_count "DRHopCount": u8 @ 74 + 6,
        attribute_id "AttributeID": u16 as Hex @ 80,
        modifier "AttributeModifier": u32 as Hex @ 96,
        m_key "MKey": u64 as Hex @ 128,
        return_path "DRReturnPath": [u8; 30] @ 192,
    }
}

record! {
    /// A packet had the wrong P_Key or, in trap 258, Q_Key. The GIDs are 0 unless it had a GRH.
    Trap257, 56 bytes {
        slid "LID1": u32 @ 0,
        dlid "LID2": u32 @ 32,
        key "Key": u32 as Hex @ 64,
        sl "SL": u8 @ 96 + 5,
        sgid "GID1": Gid @ 128,
        dgid "GID2": Gid @ 256,
        source_qp "QP1": u32 @ 392 + 24,
        dest_qp "QP2": u32 @ 424 + 24,
    }
}

record! {
    /// A switch has filtered a packet out for its P_Key. DataValid says which fields are filled in.
    /// The two QPs that follow are left out, since Linux and opa-fm put them in different bits.
    Trap259, 56 bytes {
        data_valid "DataValid": u16 as Hex @ 0,
        pkey "PKey": PKey @ 16,
        slid "LID1": u32 @ 32,
        dlid "LID2": u32 @ 64,
        sl "SL": u8 @ 96 + 5,
        sgid "GID1": Gid @ 128,
        dgid "GID2": Gid @ 256,
    }
}

record! {
    /// The width of a node's link has changed.
    Trap2048, 4 bytes {
        lid "ReportingLID": u32 @ 0,
    }
}
