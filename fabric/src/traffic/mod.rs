//! Data traffic, as arithmetic. No data packet is ever made.
//!
//! | File | Holds |
//! |---|---|
//! | `flows` | What a user asks for, and the pairs of ports that it comes to |
//! | `paths` | Where the forwarding tables lead each flow |
//! | `fair` | What each flow gets of the links |
//! | `loads` | How fast that makes each counter grow |
//! | `meters` | Those rates, from which a counter is worked out when it is read |
//!
//! A subnet manager's sweep is thousands of changes, and sharing out the flows after each would
//! take too long. So changes that come close together count as one, at the time of the first, and
//! until that window has passed the counters do not show what flows have moved since.

mod bit_rate;
mod fair;
mod flows;
mod loads;
mod meters;
mod paths;
pub(crate) mod saved;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use madlab_mad::Time;

pub use bit_rate::BitRate;
pub use flows::{Flows, Pattern, TrafficId};
pub use paths::OpaMaps;

use crate::{Fabric, InputError, InputErrorKind, Loss, PortId};
use flows::{FlowSet, Pairs};
use loads::{Carried, Loads};
use meters::Meters;
use paths::{Paths, Tracer};

/// The most flows that a lab can have. All-to-all among 2,048 hosts is just below it.
const MAX_FLOWS: usize = 1 << 22;
/// The window in which changes count as one is this long, and longer by [`WINDOW_PER_FLOW`] for
/// each flow. That is several times what sharing out takes, so a lab keeps most of its time for MADs.
const SHORTEST_WINDOW: Duration = Duration::from_millis(1);
const WINDOW_PER_FLOW: Duration = Duration::from_micros(1);

/// A fabric's flows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// Each set, with the number of its flows.
    sets: BTreeMap<TrafficId, (FlowSet, usize)>,
    flow_count: usize,
    last_id: u64,
    /// The first change since the flows were last shared out.
    changed_at: Option<Time>,
    /// What each flow got then, in the order of the sets.
    outcomes: Vec<Outcome>,
    meters: Meters,
}

/// The rest follows from the flows and the fabric.
impl PartialEq for Traffic {
    fn eq(&self, other: &Self) -> bool {
        (&self.sets, self.last_id) == (&other.sets, other.last_id)
    }
}

#[derive(Clone, Copy, Debug)]
struct Outcome {
    rate: BitRate,
    bottleneck: Option<PortId>,
    loss: Option<Loss>,
}

/// One flow, as it was last shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowStatus {
    /// The flows that it was added with.
    pub id: TrafficId,
    /// Its source.
    pub from: PortId,
    /// Its destination.
    pub to: PortId,
    /// Its service level.
    pub sl: u8,
    /// The rate that it asks for.
    pub asked: BitRate,
    /// The rate at which it leaves its source.
    pub sent: BitRate,
    /// The port whose link is full, and keeps it below what it asks for.
    pub bottleneck: Option<PortId>,
    /// Where it ends, if it does not arrive.
    pub loss: Option<Loss>,
}

impl Fabric {
    /// Adds flows from `now` on, and gives their id and their number.
    pub fn add_flows(
        &mut self,
        flows: &Flows,
        now: Time,
    ) -> Result<(TrafficId, usize), InputError> {
        let mut set = self.look_up_flows(flows)?;
        let (count, present) = (set.pairs.len(), self.traffic.flow_count);
        if present + count > MAX_FLOWS {
            let cause = format!(
                "that is {count} flows, the lab has {present}, and it can have {MAX_FLOWS} in all"
            );
            return Err(InputError::new(InputErrorKind::Limit, cause));
        }
        if let (Pairs::Ring(ports), true) = (&mut set.pairs, flows.is_random()) {
            self.faults.random.shuffle(ports);
        }
        let traffic = &mut self.traffic;
        traffic.last_id += 1;
        traffic.flow_count += count;
        traffic.sets.insert(TrafficId(traffic.last_id), (set, count));
        traffic.changed_at.get_or_insert(now);
        Ok((TrafficId(traffic.last_id), count))
    }

    /// Ends the flows of an id, or all.
    pub fn clear_flows(&mut self, only: Option<TrafficId>, now: Time) -> Result<(), InputError> {
        let traffic = &mut self.traffic;
        if let Some(id) = only {
            let (_, count) = traffic.sets.remove(&id).ok_or_else(|| {
                InputError::new(
                    InputErrorKind::NoSuchTraffic,
                    format!("there is no traffic {}", id.0),
                )
            })?;
            traffic.flow_count -= count;
        } else {
            (traffic.sets, traffic.flow_count) = (BTreeMap::new(), 0);
        }
        traffic.changed_at.get_or_insert(now);
        Ok(())
    }

    /// How many flows there are.
    pub fn flow_count(&self) -> usize {
        self.traffic.flow_count
    }

    /// Says that a link, a table or an address has changed, so that flows may go another way.
    #[inline]
    pub fn reroute_flows(&mut self, now: Time) {
        if self.traffic.flow_count > 0 {
            self.traffic.changed_at.get_or_insert(now);
        }
    }

    /// Whether there has been a change, and its window has passed by `now`.
    #[inline]
    pub fn are_flows_due(&self, now: Time) -> bool {
        self.traffic.changed_at.is_some_and(|changed_at| {
            now - changed_at >= SHORTEST_WINDOW + WINDOW_PER_FLOW * self.traffic.flow_count as u32
        })
    }

    /// Whether the counters lack what flows have moved between a change and `now`.
    pub fn are_flows_behind(&self, now: Time) -> bool {
        self.traffic.changed_at.is_some_and(|changed_at| changed_at < now)
    }

    /// Shares the links out among the flows, if anything has changed. The new rates hold from the
    /// time of that change. Omni-Path keeps its maps of lanes in the firmware, so they are asked for.
    #[cold]
    pub fn share_flows(&mut self, opa_maps: &dyn Fn(PortId) -> OpaMaps) {
        let Some(changed_at) = self.traffic.changed_at.take() else { return };
        // The old outcomes go first, so that two lists are never in memory together.
        self.traffic.outcomes = Vec::new();

        let (mut tracer, mut demands) = (Tracer::new(self, opa_maps), Vec::new());
        for (set, count) in self.traffic.sets.values() {
            let first = tracer.paths.endings.len();
            demands.push((set.rate.bits_per_second() as f64, first..first + count));
            set.pairs.iter(0).for_each(|(from, to)| tracer.trace(from, to, set.sl));
        }
        let Paths { exits, links, vls, endings } = tracer.paths;
        let capacities: Vec<f64> = exits.iter().map(|&exit| self.capacity(exit)).collect();
        let shares = fair::share(&capacities, &links, demands);

        let mut loads = Loads::new(self, &exits);
        let mut outcomes = Vec::with_capacity(endings.len());
        let mut later_vls = &vls[..];
        for ((_, set, (from, _)), (index, share)) in self.traffic.flows(0).zip(shares.enumerate()) {
            let (links, ending, vls) = (links.get(index), endings[index], later_vls);
            later_vls = &vls[links.len()..];
            let demand = set.rate.bits_per_second() as f64;
            loads.add(&Carried { from, sl: set.sl, demand, share, links, vls, ending });
            let sent = if links.is_empty() { 0 } else { share.rate.round() as u64 };
            outcomes.push(Outcome {
                rate: BitRate::from_bits_per_second(sent),
                bottleneck: share.bottleneck.map(|link| exits[link as usize]),
                loss: ending.loss,
            });
        }
        let rates = loads.into_rates();
        self.traffic.meters.change(&mut self.ports, rates, changed_at);
        self.traffic.outcomes = outcomes;
    }

    /// How many bits a port can transmit in a second.
    fn capacity(&self, port: PortId) -> f64 {
        BitRate::of_link(self[port].rate, self.flavor).bits_per_second() as f64
    }

    /// The flows after the first `skipped`. Call [`Fabric::share_flows`] first.
    pub fn flows(&self, skipped: usize) -> impl Iterator<Item = FlowStatus> {
        let outcomes = self.traffic.outcomes.iter().skip(skipped);
        self.traffic.flows(skipped).zip(outcomes).map(|((id, set, (from, to)), outcome)| {
            let Outcome { rate: sent, bottleneck, loss } = *outcome;
            FlowStatus { id, from, to, sl: set.sl, asked: set.rate, sent, bottleneck, loss }
        })
    }

    /// Brings the counters that flows move at a port up to date.
    #[inline]
    pub(crate) fn count_flows(&mut self, port: PortId, now: Time) {
        let until = self.traffic.changed_at.map_or(now, |changed_at| changed_at.min(now));
        self.traffic.meters.read(&mut self.ports, port, until);
    }
}

impl Traffic {
    /// Each flow's set, source and destination, after the first `skipped`.
    fn flows(
        &self,
        mut skipped: usize,
    ) -> impl Iterator<Item = (TrafficId, &FlowSet, (PortId, PortId))> {
        let sets = self.sets.iter().filter_map(move |(&id, (set, count))| {
            let own = skipped.min(*count);
            skipped -= own;
            (own < *count).then(|| set.pairs.iter(own).map(move |pair| (id, set, pair)))
        });
        sets.flatten()
    }
}
