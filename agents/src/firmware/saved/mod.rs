//! The firmware in a saved lab. `madlab_fabric::saved` has the rules for these types.

mod answers;
mod samples;
mod settings;
mod traps;

use madlab_fabric::saved::{
    Restored, SavedNodeId, SavedPortId, SavedTime, require, restore_record,
};
use madlab_fabric::{Fabric, PortId};
use madlab_mad::wire::{MadSize, MgmtClass, Record};
use serde::{Deserialize, Serialize};

use super::blocks::{BlockKey, Blocks};
use super::ib::congestion_key::CcKey;
use super::state::Firmware;
use answers::SavedAnswers;
use samples::SavedSample;
use settings::SavedSettings;
use traps::SavedTraps;

/// A [`Firmware`] as it is saved.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedFirmware<'a> {
    /// Of the ports that have been written to.
    #[serde(borrow)]
    settings: Vec<SavedSettings<'a>>,
    #[serde(borrow)]
    blocks: Vec<SavedBlock<'a>>,
    #[serde(borrow)]
    cc_keys: Vec<SavedCcKey<'a>>,
    #[serde(borrow)]
    samples: Vec<SavedSample<'a>>,
    #[serde(borrow)]
    answers: SavedAnswers<'a>,
    traps: SavedTraps,
    /// When each node that has been restarted last was.
    restarts: Vec<(SavedNodeId, SavedTime)>,
}

/// An attribute that is only stored and read back.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedBlock<'a> {
    port: SavedPortId,
    class: u8,
    attribute: u16,
    /// As the attribute's responder numbers its blocks, which it must therefore go on doing.
    block: u32,
    #[serde(with = "serde_bytes")]
    data: &'a [u8],
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedCcKey<'a> {
    port: SavedPortId,
    #[serde(with = "serde_bytes")]
    congestion_key_info: &'a [u8],
    lease_end: Option<SavedTime>,
}

impl<'a> SavedFirmware<'a> {
    /// All that the firmware of a fabric remembers.
    pub fn save(fabric: &Fabric, firmware: &'a Firmware) -> Self {
        let Firmware {
            ports,
            answers,
            blocks: Blocks(blocks),
            traps,
            restarts,
            cc_keys,
            samples,
            // These never change.
            defaults: _,
            // The engine takes these before a call to the lab returns.
            reports: _,
        } = firmware;
        let name = |port| SavedPortId::save(fabric, port);
        let all_ports = fabric.nodes().flat_map(|node| fabric[node].ports());
        let settings = all_ports.filter_map(|port| {
            Some(SavedSettings::save(name(port), ports[port.index()].as_ref()?))
        });
        let blocks = blocks.iter().map(|(&BlockKey { port, class, attribute, block }, data)| {
            SavedBlock { port: name(port), class: class.0, attribute, block, data }
        });
        let cc_keys = cc_keys.iter().map(|(&port, CcKey { info, lease_end })| SavedCcKey {
            port: name(port),
            congestion_key_info: info.as_bytes(),
            lease_end: lease_end.map(Into::into),
        });
        let restarts = restarts.iter().map(|(&node, &at)| (SavedNodeId::save(node), at.into()));
        Self {
            settings: settings.collect(),
            blocks: blocks.collect(),
            cc_keys: cc_keys.collect(),
            samples: samples::save(fabric, samples),
            answers: SavedAnswers::save(fabric, answers),
            traps: SavedTraps::save(fabric, traps),
            restarts: restarts.collect(),
        }
    }

    /// The firmware, if this fabric can have such a one.
    pub fn restore(self, fabric: &Fabric) -> Restored<Firmware> {
        let Self { settings, blocks, cc_keys, samples, answers, traps, restarts } = self;
        let blocks = blocks.into_iter().map(|block| block.restore(fabric));
        let cc_keys = cc_keys.into_iter().map(|key| key.restore(fabric));
        let restarts =
            restarts.into_iter().map(|(node, at)| Ok((node.restore(fabric)?, at.into())));
        let mut firmware = Firmware {
            answers: answers.restore(fabric)?,
            blocks: Blocks(blocks.collect::<Restored<_>>()?),
            traps: traps.restore(fabric)?,
            restarts: restarts.collect::<Restored<_>>()?,
            cc_keys: cc_keys.collect::<Restored<_>>()?,
            samples: samples::restore(fabric, samples)?,
            ..Firmware::new(fabric)
        };
        for saved in settings {
            let (port, settings) = saved.restore(fabric)?;
            firmware.ports[port.index()] = Some(Box::new(settings));
        }
        Ok(firmware)
    }
}

impl SavedBlock<'_> {
    fn restore(self, fabric: &Fabric) -> Restored<(BlockKey, Box<[u8]>)> {
        let Self { port, class, attribute, block, data } = self;
        require(data.len() <= MadSize::Jumbo.bytes(), "an attribute is larger than a MAD")?;
        let (port, class) = (port.restore(fabric)?, MgmtClass(class));
        Ok((BlockKey { port, class, attribute, block }, data.into()))
    }
}

impl SavedCcKey<'_> {
    fn restore(self, fabric: &Fabric) -> Restored<(PortId, CcKey)> {
        let info = restore_record(self.congestion_key_info)?;
        let key = CcKey { info, lease_end: self.lease_end.map(Into::into) };
        Ok((self.port.restore_end_port(fabric)?, key))
    }
}
