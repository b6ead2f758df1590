//! The DataDetails of a [`Notice`], by trap number.

use super::Notice;
use crate::attr::trap::{TrapNumber, traps};
use crate::wire::{Gid, Guid, Lid, Method, PKey, Record, record};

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
}

record! {
    /// The end port or the multicast group that traps 64 to 67 are about.
    Trap64, 22 bytes {
        gid "GIDADDR": Gid @ 48,
    }
}

record! {
    /// A link of a switch has gone up or down.
    Trap128, 2 bytes {
        lid "LIDADDR": Lid @ 0,
    }
}

record! {
    /// The port that traps 129 to 131 are about.
    Trap129, 5 bytes {
        lid "LIDADDR": Lid @ 16,
        port "PORTNO": u8 @ 32,
    }
}

record! {
    /// An end port's capabilities, or something else of its own, have changed.
    Trap144, 14 bytes {
        lid "LIDADDR": Lid @ 16,
        other_local_changes "OtherLocalChanges": bool @ 47,
        capability_mask "CapabilityMask": u32 as Hex @ 48,
        change_flags "ChangeFlags": u16 as Hex @ 80,
        capability_mask2 "CapabilityMask2": u16 as Hex @ 96,
    }
}

impl Trap144 {
    /// In the ChangeFlags of either flavor: the node has a new NodeDescription.
    pub const DESCRIPTION_CHANGED: u16 = 1;
}

record! {
    /// A node's system image GUID has changed.
    Trap145, 14 bytes {
        lid "LIDADDR": Lid @ 16,
        system_image_guid "SystemImageGUID": Guid @ 48,
    }
}

record! {
    /// An SMP had the wrong M_Key. The fields from DRNotice on describe a directed route.
    Trap256, 54 bytes {
        lid "LIDADDR": Lid @ 16,
        dr_slid "DRSLID": Lid @ 32,
        method "Method": Method @ 48,
        attribute_id "AttributeID": u16 as Hex @ 64,
        modifier "AttributeModifier": u32 as Hex @ 80,
        m_key "MKey": u64 as Hex @ 112,
        is_directed "DRNotice": bool @ 184,
        is_path_truncated "DRPathTruncated": bool @ 185,
        hop_count "DRHopCount": u8 @ 186 + 6,
        return_path "DRNoticeReturnPath": [u8; 30] @ 192,
    }
}

record! {
    /// A packet had the wrong P_Key or, in trap 258, Q_Key. The GIDs are 0 unless it had a GRH.
    Trap257, 50 bytes {
        slid "LIDADDR1": Lid @ 16,
        dlid "LIDADDR2": Lid @ 32,
        key "Key": u32 as Hex @ 48,
        sl "SL": u8 @ 80 + 4,
        source_qp "QP1": u32 @ 88 + 24,
        dest_qp "QP2": u32 @ 120 + 24,
        sgid "GIDADDR1": Gid @ 144,
        dgid "GIDADDR2": Gid @ 272,
    }
}

record! {
    /// A switch has filtered a packet out for its P_Key. DataValid says which fields are filled in.
    Trap259, 51 bytes {
        data_valid "DataValid": u16 as Hex @ 0,
        slid "LIDADDR1": Lid @ 16,
        dlid "LIDADDR2": Lid @ 32,
        pkey "PKey": PKey @ 48,
        sl "SL": u8 @ 64 + 4,
        source_qp "QP1": u32 @ 72 + 24,
        dest_qp "QP2": u32 @ 104 + 24,
        sgid "GIDADDR1": Gid @ 128,
        dgid "GIDADDR2": Gid @ 256,
        switch_lid "SWLIDADDR": Lid @ 384,
        port "PORTNO": u8 @ 400,
    }
}
