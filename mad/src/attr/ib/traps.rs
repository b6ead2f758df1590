//! The DataDetails of a [`super::Notice`], by trap number.

use crate::wire::{Gid, Lid, Method, record};

record! {
    /// A link of a switch has gone up or down.
    Trap128, 2 bytes {
        lid "LIDADDR": Lid @ 0,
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
    /// A packet had the wrong P_Key. The GIDs are 0 unless it had a GRH.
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
