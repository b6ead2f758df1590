//! The counters that flows move. Each is a value, a rate and a time, and is worked out when read.

use madlab_mad::Time;

use crate::{Counter, Port, PortId};

/// A counter of a port, as far as one service level on one lane moves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub port: PortId,
    pub counter: Counter,
    pub sl: u8,
    pub vl: u8,
}

impl Key {
    pub fn order(&self) -> (PortId, usize, u8, u8) {
        (self.port, self.counter as usize, self.sl, self.vl)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Meter {
    pub key: Key,
    pub per_second: f64,
    /// The fraction that earlier rates left over, so that a slow flow loses nothing to changes.
    pub fraction: f64,
    /// How much of its growth is in the counter already.
    pub added: u64,
}

impl Meter {
    fn grown(&self, seconds: f64) -> f64 {
        self.fraction + seconds * self.per_second
    }

    fn read(&mut self, ports: &mut [Port], seconds: f64) {
        let (total, Key { port, counter, sl, vl }) = (self.grown(seconds) as u64, self.key);
        if total > self.added {
            ports[port.index()].counters.add_on(counter, sl, vl, total - self.added);
            self.added = total;
        }
    }
}

/// How fast the counters have grown since the flows were last shared out.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Meters {
    /// Sorted by key.
    pub meters: Vec<Meter>,
    pub since: Time,
}

impl Meters {
    /// Brings one port's counters up to `until`.
    pub fn read(&mut self, ports: &mut [Port], port: PortId, until: Time) {
        let seconds = (until - self.since).as_secs_f64();
        let first = self.meters.partition_point(|meter| meter.key.port < port);
        let own = self.meters[first..].iter_mut().take_while(|meter| meter.key.port == port);
        own.for_each(|meter| meter.read(ports, seconds));
    }

    /// Brings all counters up to `at`, and has them grow by `rates` from then on.
    pub fn change(&mut self, ports: &mut [Port], mut rates: Vec<(Key, f64)>, at: Time) {
        let seconds = (at - self.since).as_secs_f64();
        self.meters.iter_mut().for_each(|meter| meter.read(ports, seconds));
        rates.sort_unstable_by_key(|(key, _)| key.order());
        let meter = |(key, per_second): (Key, f64)| {
            let old = self.meters.binary_search_by_key(&key.order(), |meter| meter.key.order());
            let fraction = old.map_or(0.0, |index| self.meters[index].grown(seconds).fract());
            Meter { key, per_second, fraction, added: 0 }
        };
        (self.meters, self.since) = (rates.into_iter().map(meter).collect(), at);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use madlab_mad::wire::Flavor;

    use super::*;
    use crate::testing::generated;

    /// A counter that grows by 1.5 a second, after 2 s in which `step` was done every 0.25 s.
    fn after_two_seconds(step: fn(&mut Meters, &mut [Port], Key, Time)) -> u64 {
        let mut fabric = generated("star:1");
        let key = Key { port: fabric.origin(), counter: Counter::PortXmitPkts, sl: 0, vl: 0 };
        let mut meters = Meters::default();
        meters.change(&mut fabric.ports, vec![(key, 1.5)], Time::ZERO);
        for quarter in 1..=8 {
            let now = Time::ZERO + Duration::from_millis(250 * quarter);
            step(&mut meters, &mut fabric.ports, key, now);
        }
        fabric[key.port].counters.get(key.counter, Flavor::Ib)
    }

    #[test]
    fn reading_a_counter_often_loses_nothing() {
        assert_eq!(
            after_two_seconds(|meters, ports, key, now| meters.read(ports, key.port, now)),
            3
        );
    }

    #[test]
    fn sharing_out_again_and_again_loses_nothing() {
        let counted = after_two_seconds(|meters, ports, key, now| {
            meters.change(ports, vec![(key, 1.5)], now)
        });
        assert_eq!(counted, 3);
    }
}
