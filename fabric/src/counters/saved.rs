//! A port's counters in a saved lab, and those that grow. A counter goes by its name.

use serde::{Deserialize, Serialize};

use super::parts::Parts;
use super::{Counter, CounterPart, Counters, Rare};
use crate::control::Growth;
use crate::saved::{MAX_COUNT, Restored, SavedPortId, SavedTime, impossible, is_default, require};
use crate::{Fabric, PortId};

/// Omni-Path has 32 service levels and lanes.
pub(crate) const MAX_PART: u8 = 31;
/// Far beyond the difference of two counters, and far from overflowing.
const MAX_DIFFERENCE: u128 = 1 << 96;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SavedCounters {
    /// What packets have moved on VL 0 to 14: bytes sent and received, and packets likewise.
    #[serde(skip_serializing_if = "is_default")]
    data: [u64; 4],
    /// The same on VL 15.
    #[serde(skip_serializing_if = "is_default")]
    management: [u64; 4],
    #[serde(skip_serializing_if = "is_default")]
    other: Option<Box<SavedOther>>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SavedOther {
    /// What each counter has besides, in the unit that it is shown in.
    #[serde(skip_serializing_if = "is_default")]
    values: Vec<(String, u64)>,
    /// What a performance agent has cleared from a total, on the data lanes and on VL 15.
    #[serde(skip_serializing_if = "is_default")]
    cleared: Vec<(String, [u64; 2])>,
    /// How far a part is from what it would be if all had SL 0 and nothing had been cleared.
    #[serde(skip_serializing_if = "is_default")]
    parts: Vec<(String, SavedPart, i128)>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedPart {
    Sl(u8),
    Vl(u8),
    AllOperations,
}

pub(crate) fn restore_counter(name: &str) -> Restored<Counter> {
    Counter::named(name).ok_or_else(|| impossible("a counter is not known"))
}

/// Adds an entry to a list that has each key once, and so stays short.
fn push_new<K: PartialEq, V>(list: &mut Vec<(K, V)>, key: K, value: V) -> Restored<()> {
    require(list.iter().all(|(own, _)| *own != key), "a counter is there twice")?;
    list.push((key, value));
    Ok(())
}

impl SavedCounters {
    pub fn save(Counters { traffic: [data, management], rare }: &Counters) -> Self {
        let other = rare.as_deref().map(|rare| Box::new(SavedOther::save(rare)));
        Self { data: *data, management: *management, other }
    }

    pub fn restore(self) -> Restored<Counters> {
        let traffic = [self.data, self.management];
        let fits = traffic.as_flattened().iter().all(|&moved| moved < MAX_COUNT);
        require(fits, "it has moved more packets than it could")?;
        let rare = self.other.map(|other| other.restore().map(Box::new)).transpose()?;
        Ok(Counters { traffic, rare })
    }
}

impl SavedOther {
    fn save(Rare { values, parts: Parts { cleared, differences } }: &Rare) -> Self {
        // The last is kept even if it is 0, so that the restored list is as long.
        let is_kept = |&(&counter, &value): &(&Counter, &u64)| {
            value != 0 || counter as usize + 1 == values.len()
        };
        let values = Counter::ALL.iter().zip(values).filter(is_kept);
        let parts = differences.iter().map(|&((counter, part), difference)| {
            let part = match part {
                CounterPart::Sl(sl) => SavedPart::Sl(sl),
                CounterPart::Vl(vl) => SavedPart::Vl(vl),
                CounterPart::AllOperations => SavedPart::AllOperations,
            };
            (counter.name().into(), part, difference)
        });
        Self {
            values: values.map(|(counter, &value)| (counter.name().into(), value)).collect(),
            cleared: cleared.iter().map(|&(counter, by)| (counter.name().into(), by)).collect(),
            parts: parts.collect(),
        }
    }

    fn restore(self) -> Restored<Rare> {
        let mut rare = Rare::default();
        for (name, value) in self.values {
            let index = restore_counter(&name)? as usize;
            rare.values.resize(rare.values.len().max(index + 1), 0);
            rare.values[index] = value;
        }
        for (name, by_lane) in self.cleared {
            push_new(&mut rare.parts.cleared, restore_counter(&name)?, by_lane)?;
        }
        for (name, part, difference) in self.parts {
            let part = match part {
                SavedPart::Sl(sl @ ..=MAX_PART) => CounterPart::Sl(sl),
                SavedPart::Vl(vl @ ..=MAX_PART) => CounterPart::Vl(vl),
                SavedPart::AllOperations => CounterPart::AllOperations,
                SavedPart::Sl(_) | SavedPart::Vl(_) => return Err(impossible("no such SL or VL")),
            };
            require(difference.unsigned_abs() <= MAX_DIFFERENCE, "a counter is too large")?;
            push_new(&mut rare.parts.differences, (restore_counter(&name)?, part), difference)?;
        }
        Ok(rare)
    }
}

/// The counters of one port that grow by themselves.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGrowths {
    port: SavedPortId,
    counters: Vec<SavedGrowth>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedGrowth {
    counter: String,
    per_second: f64,
    since: SavedTime,
    /// How much of the growth since then is in the counter already.
    added: u64,
}

impl SavedGrowths {
    pub fn save(fabric: &Fabric, port: PortId, growths: &[Growth]) -> Self {
        let counters = growths.iter().map(|&Growth { counter, per_second, since, added }| {
            SavedGrowth { counter: counter.name().into(), per_second, since: since.into(), added }
        });
        Self { port: SavedPortId::save(fabric, port), counters: counters.collect() }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<(PortId, Vec<Growth>)> {
        require(self.counters.len() <= Counter::ALL.len(), "a counter grows twice")?;
        let restore = |SavedGrowth { counter, per_second, since, added }| {
            require(per_second > 0.0 && per_second.is_finite(), "no counter grows at that rate")?;
            Ok(Growth {
                counter: restore_counter(&counter)?,
                per_second,
                since: since.into(),
                added,
            })
        };
        let growths = self.counters.into_iter().map(restore).collect::<Restored<_>>()?;
        Ok((self.port.restore(fabric)?, growths))
    }
}
