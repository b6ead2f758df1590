//! The Data of a [`super::Notice`], by trap number.

use crate::wire::{Gid, Method, record};

record! {
    /// A link of a switch has gone up or down.
    Trap128, 4 bytes {
        lid "LID": u32 @ 0,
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
    /// A packet had the wrong P_Key. The GIDs are 0 unless it had a GRH.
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
