//! From a port's counters to the fields of a performance attribute, which share their names.

use madlab_fabric::Counter;
use madlab_mad::wire::Layout;

/// Writes each counter that `layout` has a field for.
pub(super) fn show(layout: &Layout, record: &mut [u8], value: impl Fn(Counter) -> u64) {
    for field in layout.fields {
        let unicast = |all, multicast| value(all).saturating_sub(value(multicast));
        let shown = match (field.name, Counter::named(field.name)) {
            (_, Some(counter)) => value(counter),
            ("PortUnicastXmitPkts", _) => {
                unicast(Counter::PortXmitPkts, Counter::PortMulticastXmitPkts)
            }
            ("PortUnicastRcvPkts", _) => {
                unicast(Counter::PortRcvPkts, Counter::PortMulticastRcvPkts)
            }
            _ => continue,
        };
        field.saturate(record, shown);
    }
}

/// The counters of `layout` that the bits of `mask` select, the lowest bit for its first.
pub(super) fn selected(layout: &Layout, mask: u64) -> impl Iterator<Item = Counter> {
    let counters = layout.fields.iter().filter_map(|field| match Counter::named(field.name) {
        None if field.name.starts_with("PortUnicast") => Some(None),
        counter => counter.map(Some),
    });
    counters
        .zip(0..64)
        .filter(move |(_, bit)| mask >> bit & 1 != 0)
        .filter_map(|(counter, _)| counter)
}
