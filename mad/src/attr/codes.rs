//! Codes that InfiniBand's and Omni-Path's attributes share.

use crate::wire::codes;

codes! {
    /// What a node is. Omni-Path's fabric interfaces are channel adapters here.
    NodeType {
        CA "CA" = 1,
        SWITCH "Switch" = 2,
        ROUTER "Router" = 3,
    }
}

codes! {
    /// The logical state of a port. Only SMPs cross a port that is not Active.
    PortState {
        NO_CHANGE "NoChange" = 0,
        DOWN "Down" = 1,
        INIT "Init" = 2,
        ARMED "Armed" = 3,
        ACTIVE "Active" = 4,
    }
}

codes! {
    /// The physical state of a port.
    PhysicalState {
        NO_CHANGE "NoChange" = 0,
        SLEEP "Sleep" = 1,
        POLLING "Polling" = 2,
        DISABLED "Disabled" = 3,
        TRAINING "Training" = 4,
        LINK_UP "LinkUp" = 5,
        RECOVERY "LinkErrorRecovery" = 6,
        OFFLINE "Offline" = 9,
    }
}

codes! {
    /// The largest payload of a packet. The last two are Omni-Path's.
    Mtu {
        B256 "256B" = 1,
        B512 "512B" = 2,
        B1024 "1024B" = 3,
        B2048 "2048B" = 4,
        B4096 "4096B" = 5,
        B8192 "8192B" = 6,
        B10240 "10240B" = 7,
    }
}

impl Mtu {
    /// The number of bytes, or 0 for a code that has no meaning.
    pub fn bytes(self) -> usize {
        match self.0 {
            code @ 1..=6 => 128 << code,
            7 => 10240,
            _ => 0,
        }
    }
}

codes! {
    /// What a subnet manager is doing.
    SmState {
        NOT_ACTIVE "NotActive" = 0,
        DISCOVERING "Discovering" = 1,
        STANDBY "Standby" = 2,
        MASTER "Master" = 3,
    }
}
