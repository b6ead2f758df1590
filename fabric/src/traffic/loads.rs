//! From what each flow gets to how fast each counter grows.

use madlab_mad::DropReason;
use madlab_mad::wire::Flavor;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fair::Share;
use super::meters::Key;
use super::paths::Ending;
use crate::{Counter, Fabric, Loss, PortClock, PortId};

/// One flow, with its path and its share.
pub(super) struct Carried<'a> {
    pub from: PortId,
    pub sl: u8,
    pub demand: f64,
    pub share: Share,
    pub links: &'a [u32],
    pub vls: &'a [u8],
    pub ending: Ending,
}

/// What the flows of one service level put on one lane of a link in a second.
#[derive(Clone, Copy, Default)]
struct LaneLoad {
    sl: u8,
    vl: u8,
    bits: f64,
    packets: f64,
    /// What they are short of, where their bottleneck is this link or one after it.
    held_bits: f64,
    /// The part of that whose bottleneck is this link.
    held_here: f64,
}

/// Adds up flows, link by link.
pub(super) struct Loads<'a> {
    fabric: &'a Fabric,
    exits: &'a [PortId],
    links: Vec<SmallVec<[LaneLoad; 1]>>,
    /// The counters that flows move at single ports, and not along their paths.
    events: FxHashMap<Key, f64>,
}

impl<'a> Loads<'a> {
    pub fn new(fabric: &'a Fabric, exits: &'a [PortId]) -> Self {
        let links = vec![SmallVec::new(); exits.len()];
        Self { fabric, exits, links, events: FxHashMap::default() }
    }

    pub fn add(&mut self, flow: &Carried<'_>) {
        let Share { mut rate, bottleneck } = flow.share;
        if flow.links.is_empty() {
            // No link has limited it, but a host cannot drop more than it could have sent.
            rate = rate.min(self.fabric.capacity(flow.from));
        }
        let packets = rate / 8.0 / f64::from(flow.ending.packet_bytes);
        let mut held_bits = bottleneck.map_or(0.0, |_| flow.demand - rate);
        for (hop, (&link, &vl)) in flow.links.iter().zip(flow.vls).enumerate() {
            let lane = self.lane(link, flow.sl, vl);
            lane.bits += rate;
            lane.packets += packets;
            lane.held_bits += held_bits;
            if bottleneck == Some(link) {
                lane.held_here += held_bits;
                self.notify_congestion(flow, hop, packets * held_bits / flow.demand);
                held_bits = 0.0;
            }
        }
        if let Some(loss) = flow.ending.loss {
            for &counter in self.counters_of(loss, flow) {
                self.count(Key { port: loss.at, counter, sl: 0, vl: 0 }, packets);
            }
        }
    }

    fn lane(&mut self, link: u32, sl: u8, vl: u8) -> &mut LaneLoad {
        let lanes = &mut self.links[link as usize];
        let index = lanes.iter().position(|lane| (lane.sl, lane.vl) == (sl, vl));
        let index = index.unwrap_or_else(|| {
            lanes.push(LaneLoad { sl, vl, ..LaneLoad::default() });
            lanes.len() - 1
        });
        &mut lanes[index]
    }

    fn count(&mut self, key: Key, per_second: f64) {
        *self.events.entry(key).or_default() += per_second;
    }

    /// An Omni-Path switch marks packets at a bottleneck with FECN, and their destination answers
    /// each with a BECN.
    fn notify_congestion(&mut self, flow: &Carried<'_>, bottleneck: usize, marked: f64) {
        let (fabric, exits) = (self.fabric, self.exits);
        // The first link is the source's own.
        if fabric.flavor != Flavor::Opa || bottleneck == 0 {
            return;
        }
        let (exit, last) = (|hop: usize| exits[flow.links[hop] as usize], flow.links.len() - 1);
        let key = |port, counter, hop: usize| Key { port, counter, sl: flow.sl, vl: flow.vls[hop] };
        self.count(key(exit(bottleneck), Counter::PortMarkFECN, bottleneck), marked);
        if let (None, Some(destination)) = (flow.ending.loss, fabric[exit(last)].peer()) {
            self.count(key(destination, Counter::PortRcvFECN, last), marked);
            self.count(key(flow.from, Counter::PortRcvBECN, 0), marked);
        }
    }

    /// The counters that count a flow's lost packets.
    fn counters_of(&self, loss: Loss, flow: &Carried<'_>) -> &'static [Counter] {
        use Counter::*;
        let last_exit = flow.links.last().map(|&link| self.exits[link as usize]);
        let came_in_here = last_exit.and_then(|exit| self.fabric[exit].peer()) == Some(loss.at);
        match (loss.reason, self.fabric[loss.at].on_switch) {
            (DropReason::BadPkey, _) if came_in_here => &[PortRcvConstraintErrors],
            (DropReason::BadPkey, _) => &[PortXmitConstraintErrors],
            (DropReason::NoRoute, true) => &[PortRcvSwitchRelayErrors, PortDLIDMappingErrors],
            (DropReason::RoutingLoop, true) => &[PortRcvSwitchRelayErrors, PortLoopingErrors],
            (DropReason::NoVirtualLane, true) => &[PortRcvSwitchRelayErrors, PortVLMappingErrors],
            (DropReason::LinkDown | DropReason::PortNotActive, _) if !came_in_here => {
                &[PortXmitDiscards, PortInactiveDiscards]
            }
            (_, true) => &[PortRcvSwitchRelayErrors],
            (_, false) if came_in_here => &[PortRcvErrors],
            (_, false) => &[PortXmitDiscards],
        }
    }

    /// How much each counter grows in a second. A key comes at most once.
    pub fn into_rates(self) -> Vec<(Key, f64)> {
        let flavor = self.fabric.flavor;
        let unit_bits = 8.0 * Counter::PortXmitData.unit(flavor) as f64;
        let mut rates = Vec::new();
        for (&exit, lanes) in self.exits.iter().zip(&self.links) {
            let Some(entry) = self.fabric[exit].peer() else { continue };
            let ticks_per_second = match flavor {
                Flavor::Opa => self.fabric.capacity(exit) / unit_bits,
                _ => PortClock::of(self.fabric[exit].rate).ticks_per_second(),
            };
            // A port waits for held / (held + capacity) of the time. That grows towards a hot spot,
            // and is never all of the time.
            let held: f64 = lanes.iter().map(|lane| lane.held_bits).sum();
            let ticks_per_held_bit = ticks_per_second / (held + self.fabric.capacity(exit));
            for &LaneLoad { sl, vl, bits, packets, held_bits, held_here } in lanes {
                let mut add =
                    |port, counter, rate| rates.push((Key { port, counter, sl, vl }, rate));
                add(exit, Counter::PortXmitData, bits / unit_bits);
                add(exit, Counter::PortXmitPkts, packets);
                add(exit, Counter::PortXmitWait, held_bits * ticks_per_held_bit);
                add(entry, Counter::PortRcvData, bits / unit_bits);
                add(entry, Counter::PortRcvPkts, packets);
                if flavor == Flavor::Opa {
                    add(exit, Counter::PortXmitTimeCong, held_here * ticks_per_held_bit);
                }
            }
        }
        rates.extend(self.events);
        rates.retain(|&(_, rate)| rate > 0.0);
        rates
    }
}
