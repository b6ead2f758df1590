//! The traps of a saved lab that have not been repressed.

use madlab_fabric::Fabric;
use madlab_fabric::saved::{
    Restored, SavedLinkError, SavedPortId, SavedTime, require, restore_record,
};
use madlab_mad::wire::{Lid, PKey, Record, Tid};
use serde::{Deserialize, Serialize};

use crate::firmware::open_traps::{BadMkey, BadPkey, OpenTraps, ReturnRoute, Trap};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedTraps {
    /// In the order in which they are next sent.
    open: Vec<SavedOpenTrap>,
    last_tid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedOpenTrap {
    port: SavedPortId,
    tid: u64,
    due: SavedTime,
    trap: SavedTrap,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedTrap {
    LinkStateChanged,
    CapabilitiesChanged,
    DescriptionChanged,
    Threshold {
        error: SavedLinkError,
        port: u8,
    },
    LinkWidthChanged,
    BadMKey {
        slid: u16,
        /// The common header of the SMP.
        #[serde(with = "serde_bytes")]
        header: Vec<u8>,
        m_key: u64,
        return_route: Option<SavedReturnRoute>,
    },
    BadPKey {
        slid: u16,
        dlid: u16,
        pkey: u16,
        sl: u8,
        source_qp: u8,
        dest_qp: u32,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedReturnRoute {
    dr_slid: Option<u32>,
    hops: u8,
    ports: [u8; 30],
}

impl SavedTraps {
    pub fn save(fabric: &Fabric, traps: &OpenTraps) -> Self {
        let OpenTraps { last_tid, open: _, timers: _ } = traps;
        let open = traps.in_order().into_iter().map(|(due, port, trap, tid)| SavedOpenTrap {
            port: SavedPortId::save(fabric, port),
            tid: tid.0,
            due: due.into(),
            trap: SavedTrap::save(trap),
        });
        Self { open: open.collect(), last_tid: *last_tid }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<OpenTraps> {
        let mut traps = OpenTraps { last_tid: self.last_tid, ..OpenTraps::default() };
        for SavedOpenTrap { port, tid, due, trap } in self.open {
            let (port, trap) = (port.restore_end_port(fabric)?, trap.restore()?);
            require(!traps.open.contains_key(&trap.key(port)), "a trap is open twice")?;
            traps.send_at(due.into(), port, trap, Tid(tid));
        }
        Ok(traps)
    }
}

impl SavedTrap {
    fn save(trap: Trap) -> Self {
        match trap {
            Trap::LinkStateChanged => Self::LinkStateChanged,
            Trap::CapabilitiesChanged => Self::CapabilitiesChanged,
            Trap::DescriptionChanged => Self::DescriptionChanged,
            Trap::Threshold { error, port } => Self::Threshold { error: error.into(), port },
            Trap::LinkWidthChanged => Self::LinkWidthChanged,
            Trap::BadMkey(BadMkey { from, header, m_key, route }) => {
                Self::BadMKey {
                    slid: from.0,
                    header: header.as_bytes().into(),
                    m_key,
                    return_route: route.map(|ReturnRoute { dr_slid, hops, ports }| {
                        SavedReturnRoute { dr_slid, hops, ports }
                    }),
                }
            }
            Trap::BadPkey(BadPkey { slid, dlid, pkey, sl, source_qp, dest_qp }) => {
                Self::BadPKey { slid: slid.0, dlid: dlid.0, pkey: pkey.0, sl, source_qp, dest_qp }
            }
        }
    }

    fn restore(self) -> Restored<Trap> {
        Ok(match self {
            Self::LinkStateChanged => Trap::LinkStateChanged,
            Self::CapabilitiesChanged => Trap::CapabilitiesChanged,
            Self::DescriptionChanged => Trap::DescriptionChanged,
            Self::Threshold { error, port } => Trap::Threshold { error: error.into(), port },
            Self::LinkWidthChanged => Trap::LinkWidthChanged,
            Self::BadMKey { slid, header, m_key, return_route } => {
                Trap::BadMkey(BadMkey {
                    from: Lid(slid),
                    header: restore_record(&header)?,
                    m_key,
                    route: return_route.map(|SavedReturnRoute { dr_slid, hops, ports }| {
                        ReturnRoute { dr_slid, hops, ports }
                    }),
                })
            }
            Self::BadPKey { slid, dlid, pkey, sl, source_qp, dest_qp } => {
                let (slid, dlid, pkey) = (Lid(slid), Lid(dlid), PKey(pkey));
                Trap::BadPkey(BadPkey { slid, dlid, pkey, sl, source_qp, dest_qp })
            }
        })
    }
}
