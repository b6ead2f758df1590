//! The flows of a saved lab, and what they have yet to add to the counters.

use madlab_mad::Time;
use serde::{Deserialize, Serialize};

use super::flows::{FlowSet, Pairs};
use super::meters::{Key, Meter, Meters};
use super::{BitRate, MAX_FLOWS, Traffic, TrafficId};
use crate::counters::saved::{MAX_PART, restore_counter};
use crate::saved::{MAX_COUNT, Restored, SavedPortId, SavedTime, is_default, require};
use crate::{Fabric, PortId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedTraffic {
    /// Oldest first.
    sets: Vec<SavedFlowSet>,
    last_id: u64,
    /// How fast the counters grow from `metered_from` to `metered_until`. The restored lab shares
    /// the links out again for the time after that.
    meters: Vec<SavedMeter>,
    metered_from: SavedTime,
    metered_until: SavedTime,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedFlowSet {
    id: u64,
    bits_per_second: u64,
    sl: u8,
    pairs: SavedPairs,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedPairs {
    /// From each source to each destination but itself.
    Every { sources: Vec<SavedPortId>, destinations: Vec<SavedPortId> },
    /// From each to the next, and from the last to the first.
    Ring(Vec<SavedPortId>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedMeter {
    port: SavedPortId,
    counter: String,
    #[serde(default, skip_serializing_if = "is_default")]
    sl: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    vl: u8,
    per_second: f64,
    /// What earlier rates have left over.
    #[serde(default, skip_serializing_if = "is_default")]
    fraction: f64,
    /// How much of its growth is in the counter already.
    #[serde(default, skip_serializing_if = "is_default")]
    added: u64,
}

impl SavedTraffic {
    pub fn save(fabric: &Fabric, traffic: &Traffic, now: Time) -> Self {
        let Traffic {
            sets,
            last_id,
            changed_at,
            meters: Meters { meters, since },
            // These follow from the flows and the fabric.
            flow_count: _,
            outcomes: _,
        } = traffic;
        let sets = sets.iter().map(|(&id, (set, _))| SavedFlowSet::save(fabric, id, set));
        Self {
            sets: sets.collect(),
            last_id: *last_id,
            meters: meters.iter().map(|meter| SavedMeter::save(fabric, meter)).collect(),
            metered_from: (*since).into(),
            metered_until: changed_at.unwrap_or(now).into(),
        }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<Traffic> {
        require(self.last_id < MAX_COUNT, "it has had too many flows")?;
        let mut traffic = Traffic { last_id: self.last_id, ..Traffic::default() };
        for saved in self.sets {
            let (id, set) = (TrafficId(saved.id), saved.restore(fabric)?);
            let count = set.pairs.len();
            traffic.flow_count += count;
            require(traffic.flow_count <= MAX_FLOWS, "it has too many flows")?;
            let is_new = id.0 <= self.last_id && traffic.sets.insert(id, (set, count)).is_none();
            require(is_new, "the id of some flows is not their own")?;
        }
        let meters = self.meters.into_iter().map(|meter| meter.restore(fabric));
        let mut meters: Vec<Meter> = meters.collect::<Restored<_>>()?;
        meters.sort_by_key(|meter| meter.key.order());
        let has_work = !meters.is_empty() || !traffic.sets.is_empty();
        traffic.changed_at = has_work.then(|| self.metered_until.into());
        traffic.meters = Meters { meters, since: self.metered_from.into() };
        Ok(traffic)
    }
}

impl SavedFlowSet {
    fn save(fabric: &Fabric, id: TrafficId, FlowSet { pairs, rate, sl }: &FlowSet) -> Self {
        let save =
            |ports: &[PortId]| ports.iter().map(|&it| SavedPortId::save(fabric, it)).collect();
        let pairs = match pairs {
            Pairs::Every { sources, destinations } => {
                SavedPairs::Every { sources: save(sources), destinations: save(destinations) }
            }
            Pairs::Ring(ports) => SavedPairs::Ring(save(ports)),
        };
        Self { id: id.0, bits_per_second: rate.bits_per_second(), sl: *sl, pairs }
    }

    fn restore(self, fabric: &Fabric) -> Restored<FlowSet> {
        let of_host = |port: SavedPortId| {
            let port = port.restore(fabric)?;
            require(!fabric[port].on_switch, "a flow starts or ends at a switch").map(|()| port)
        };
        let list = |ports: Vec<_>| ports.into_iter().map(of_host).collect::<Restored<Vec<_>>>();
        let sorted = |ports| {
            let mut ports = list(ports)?;
            ports.sort_unstable();
            ports.dedup();
            Restored::Ok(ports)
        };
        let pairs = match self.pairs {
            SavedPairs::Every { sources, destinations } => {
                Pairs::Every { sources: sorted(sources)?, destinations: sorted(destinations)? }
            }
            SavedPairs::Ring(ports) => Pairs::Ring(list(ports)?),
        };
        let rate = BitRate::from_bits_per_second(self.bits_per_second);
        let set = FlowSet { pairs, rate, sl: self.sl };
        set.check(fabric.flavor).map(|()| set)
    }
}

impl SavedMeter {
    fn save(fabric: &Fabric, &Meter { key, per_second, fraction, added }: &Meter) -> Self {
        let Key { port, counter, sl, vl } = key;
        let (port, counter) = (SavedPortId::save(fabric, port), counter.name().into());
        Self { port, counter, sl, vl, per_second, fraction, added }
    }

    fn restore(self, fabric: &Fabric) -> Restored<Meter> {
        let Self { port, counter, sl, vl, per_second, fraction, added } = self;
        let fits = sl.max(vl) <= MAX_PART
            && (0.0..MAX_COUNT as f64).contains(&per_second)
            && (0.0..1.0).contains(&fraction);
        require(fits, "no flow moves a counter in that way")?;
        let key = Key { port: port.restore(fabric)?, counter: restore_counter(&counter)?, sl, vl };
        Ok(Meter { key, per_second, fraction, added })
    }
}
