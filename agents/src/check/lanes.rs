//! The virtual lane that a packet has on each link. A map is read when a path first needs it.

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Attribute, Record, Status};
use madlab_umad::{Agent, Class, Error, Result};
use rustc_hash::FxHashMap;

use super::survey::{Failures, Survey};
use super::{End, Finding};

/// A packet that is mapped to this lane is discarded.
const DISCARD: u8 = 15;

/// InfiniBand's maps have 16 entries, and Omni-Path's 32.
type Map = [u8; 32];

pub(super) struct Lanes<'a> {
    survey: &'a Survey<'a>,
    agent: Agent,
    /// By end port, attribute and modifier.
    maps: FxHashMap<(End, u16, u32), Map>,
    failures: Failures,
}

impl<'a> Lanes<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Result<Self> {
        let agent = survey.port.register(survey.check.timed(Class::subnet()))?;
        Ok(Self { survey, agent, maps: FxHashMap::default(), failures: Failures::new() })
    }

    /// What a host's packet carries for switches to choose its lane by: on InfiniBand its SL, and on
    /// Omni-Path its service channel.
    pub fn label(&mut self, host: End, sl: u8) -> Option<u8> {
        if !self.survey.is_opa() {
            return Some(sl);
        }
        self.look_up(host, opa::SlToScMappingTable::ID, 0, sl)
    }

    /// The lane on which a packet leaves a switch, which on Omni-Path may change its label. `None`
    /// if the switch discards it, or does not tell.
    pub fn cross(&mut self, switch: usize, entry: u8, exit: u8, label: &mut u8) -> Option<u8> {
        let (switch, ports) = ((switch, 0), u32::from(entry) << 8 | u32::from(exit));
        let lane = if self.survey.is_opa() {
            let [pair, port] = [ports, exit.into()].map(|first| opa::modifier(1, first));
            *label = self.look_up(switch, opa::ScToScMappingTable::ID, pair, *label)?;
            self.look_up(switch, opa::ScToVltMappingTable::ID, port, *label)?
        } else {
            self.look_up(switch, ib::SlToVlMappingTable::ID, ports, *label)?
        };
        (lane != DISCARD).then_some(lane)
    }

    fn look_up(&mut self, end: End, id: u16, modifier: u32, index: u8) -> Option<u8> {
        let key = (end, id, modifier);
        if !self.maps.contains_key(&key) && !self.failures.contains_key(&end.0) {
            match self.read(end, id, modifier) {
                Ok(map) => _ = self.maps.insert(key, map),
                Err(error) => _ = self.failures.insert(end.0, error),
            }
        }
        // The top three bits of an Omni-Path entry are reserved.
        Some(self.maps.get(&key)?.get(usize::from(index))? & 0x1f)
    }

    fn read(&self, end: End, id: u16, modifier: u32) -> Result<Map> {
        let question = self.survey.directed(end, id, modifier, ());
        let response = self.agent.send(question.to, question.mad)?.wait()?;
        if response.status() != Status::OK {
            return Err(Error::Status(response.status()));
        }
        if self.survey.is_opa() {
            // All of its maps have this layout.
            return Ok(opa::ScToScMappingTable::from_bytes(response.data()).channels());
        }
        let lanes = ib::SlToVlMappingTable::from_bytes(response.data()).lanes();
        Ok(std::array::from_fn(|sl| lanes.get(sl).copied().unwrap_or(DISCARD)))
    }

    /// The nodes whose maps could not be read.
    pub fn finish(self) -> Vec<Finding> {
        let name =
            if self.survey.is_opa() { "map of service channels" } else { "SLtoVLMappingTable" };
        self.survey.incomplete(name, self.failures)
    }
}
