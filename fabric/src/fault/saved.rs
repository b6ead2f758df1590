//! The faults of a saved lab, and the generator that they draw their chances from.

use madlab_mad::wire::MgmtClass;
use serde::{Deserialize, Serialize};

use super::table::{Entry, Location};
use super::{ActiveFault, Effect, Fault, FaultId, Faults, MAX_FAULT_LOCATIONS, MAX_FAULTS};
use crate::Fabric;
use crate::saved::{MAX_COUNT, Restored, SavedDuration, SavedNodeId, SavedPortId, require};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedFaults {
    /// Oldest first.
    all: Vec<SavedFault>,
    last_id: u64,
    random_state: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedFault {
    id: u64,
    effect: SavedEffect,
    /// The name or pattern that it was added with.
    at: Option<String>,
    /// What that stood for then.
    locations: Vec<SavedLocation>,
    probability: f64,
    /// How many more MADs it applies to.
    count: Option<u64>,
    class: Option<u8>,
    attribute: Option<u16>,
    hits: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedEffect {
    Drop,
    Delay(SavedDuration),
    Duplicate,
    Reorder,
    Corrupt,
    Busy,
    Pause,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedLocation {
    Everywhere,
    Node(SavedNodeId),
    Port(SavedPortId),
}

impl SavedFaults {
    pub fn save(fabric: &Fabric, faults: &Faults) -> Self {
        let Faults {
            entries,
            random,
            last_id,
            // This is an index of the entries.
            by_location: _,
            // These are about the packet that was last carried.
            packet: _,
            effects: _,
            delays: _,
        } = faults;
        let all = entries.values().map(|entry| SavedFault::save(fabric, entry)).collect();
        Self { all, last_id: *last_id, random_state: random.get_seed() }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<Faults> {
        let locations: usize = self.all.iter().map(|fault| fault.locations.len()).sum();
        let fits = self.all.len() <= MAX_FAULTS && locations <= MAX_FAULT_LOCATIONS;
        require(fits && self.last_id < MAX_COUNT, "it has too many faults")?;
        let mut faults = Faults::new(self.random_state);
        for fault in self.all {
            let is_in_order = faults.last_id < fault.id && fault.id <= self.last_id;
            require(is_in_order, "its faults are not in the order of their ids")?;
            faults.last_id = fault.id;
            let (active, locations) = fault.restore(fabric)?;
            faults.insert_active(active, locations);
        }
        faults.last_id = self.last_id;
        Ok(faults)
    }
}

impl SavedFault {
    fn save(fabric: &Fabric, Entry { active, locations, last_packet: _ }: &Entry) -> Self {
        let ActiveFault { id, fault, hits } = active.clone();
        let Fault { effect, at, probability, count, class, attribute } = fault;
        let effect = match effect {
            Effect::Drop => SavedEffect::Drop,
            Effect::Delay(delay) => SavedEffect::Delay(delay.into()),
            Effect::Duplicate => SavedEffect::Duplicate,
            Effect::Reorder => SavedEffect::Reorder,
            Effect::Corrupt => SavedEffect::Corrupt,
            Effect::Busy => SavedEffect::Busy,
            Effect::Pause => SavedEffect::Pause,
        };
        let locations = locations.iter().filter_map(|&location| match location {
            Location::Everywhere => Some(SavedLocation::Everywhere),
            Location::Node(node) => Some(SavedLocation::Node(SavedNodeId::save(node))),
            Location::Port(port) => Some(SavedLocation::Port(SavedPortId::save(fabric, port))),
            Location::DamagedCables => None,
        });
        let (locations, class) = (locations.collect(), class.map(|class| class.0));
        Self { id: id.0, effect, at, locations, probability, count, class, attribute, hits }
    }

    fn restore(self, fabric: &Fabric) -> Restored<(ActiveFault, Vec<Location>)> {
        let Self { id, effect, at, locations, probability, count, class, attribute, hits } = self;
        require((0.0..=1.0).contains(&probability), "a fault's probability is not from 0 to 1")?;
        require(hits < MAX_COUNT, "a fault has hit more MADs than it could")?;
        let effect = match effect {
            SavedEffect::Drop => Effect::Drop,
            SavedEffect::Delay(delay) => Effect::Delay(delay.into()),
            SavedEffect::Duplicate => Effect::Duplicate,
            SavedEffect::Reorder => Effect::Reorder,
            SavedEffect::Corrupt => Effect::Corrupt,
            SavedEffect::Busy => Effect::Busy,
            SavedEffect::Pause => Effect::Pause,
        };
        let locations = locations.into_iter().map(|location| match location {
            SavedLocation::Everywhere => Ok(Location::Everywhere),
            SavedLocation::Node(node) => node.restore(fabric).map(Location::Node),
            SavedLocation::Port(port) => port.restore(fabric).map(Location::Port),
        });
        let mut locations: Vec<Location> = locations.collect::<Restored<_>>()?;
        locations.sort_unstable();
        locations.dedup();
        let fault =
            Fault { effect, at, probability, count, class: class.map(MgmtClass), attribute };
        Ok((ActiveFault { id: FaultId(id), fault, hits }, locations))
    }
}

impl Fabric {
    /// Has no fault and no damaged cable touch a packet any more, while every link stays as it is.
    pub fn leave_packets_alone(&mut self) {
        self.faults = Faults::new(0);
    }

    /// Forgets what faults did to the packet that was last carried, which a saved lab does not hold.
    pub fn forget_last_packet(&mut self) {
        let Faults { entries, packet, effects, delays, .. } = &mut self.faults;
        (*packet, *effects, *delays) = Default::default();
        entries.values_mut().for_each(|entry| entry.last_packet = 0);
    }
}
