//! From a port's counters to the fields of a performance attribute, which have the same names.

use madlab_fabric::{Counter, PortId};
use madlab_mad::wire::{Field, Layout};

use super::port::PortFirmware;

/// What a field of a performance attribute shows.
#[derive(Clone, Copy)]
enum Source {
    Counter(Counter),
    /// Unicast packets have no counter of their own.
    Unicast {
        all: Counter,
        multicast: Counter,
    },
}

impl Source {
    fn of(field: &Field) -> Option<Self> {
        use Counter::*;
        match field.name {
            "PortUnicastXmitPkts" => {
                Some(Self::Unicast { all: PortXmitPkts, multicast: PortMulticastXmitPkts })
            }
            "PortUnicastRcvPkts" => {
                Some(Self::Unicast { all: PortRcvPkts, multicast: PortMulticastRcvPkts })
            }
            name => Counter::named(name).map(Self::Counter),
        }
    }
}

/// Writes each counter that `layout` has a field for.
pub(super) fn write_counters(layout: &Layout, record: &mut [u8], value: impl Fn(Counter) -> u64) {
    for field in layout.fields {
        let shown = match Source::of(field) {
            Some(Source::Counter(counter)) => value(counter),
            Some(Source::Unicast { all, multicast }) => value(all).saturating_sub(value(multicast)),
            None => continue,
        };
        field.saturate(record, shown);
    }
}

/// The counters of `layout` that the bits of `mask` select, the lowest bit for its first.
pub(super) fn selected_counters(layout: &Layout, mask: u64) -> impl Iterator<Item = Counter> {
    let sources = layout.fields.iter().filter_map(Source::of).zip(0..u64::BITS);
    sources.filter(move |(_, bit)| mask >> bit & 1 != 0).filter_map(|(source, _)| match source {
        Source::Counter(counter) => Some(counter),
        Source::Unicast { .. } => None,
    })
}

impl PortFirmware<'_> {
    /// Brings these ports' growing counters up to date. Call it before reading or clearing any.
    pub(super) fn update_counters(&mut self, ports: &[PortId]) {
        ports.iter().for_each(|&port| self.fabric.grow(port, self.now));
    }

    pub(super) fn counter(&self, port: PortId, counter: Counter) -> u64 {
        self.fabric[port].counters.get(counter, self.fabric.flavor())
    }

    /// A counter of this end port as it is now, for its host to read without a MAD.
    pub fn read_counter(&mut self, counter: Counter) -> u64 {
        self.update_counters(&[self.port]);
        self.counter(self.port, counter)
    }

    /// The same as the field `name` of a performance attribute shows it.
    pub fn read_field(&mut self, layout: &Layout, name: &str) -> Option<u64> {
        self.update_counters(&[self.port]);
        let mut record = vec![0; layout.size];
        write_counters(layout, &mut record, |counter| self.counter(self.port, counter));
        layout.field(name).ok()?.number(&record)
    }

    /// Clears the [`selected_counters`] of each port.
    pub(super) fn clear_counters(&mut self, ports: &[PortId], layout: &Layout, mask: u64) {
        for counter in selected_counters(layout, mask) {
            for &port in ports {
                self.fabric[port].counters.clear(counter);
            }
        }
    }
}
