//! The PMA's counters by service level, virtual lane, operation and physical lane.

use madlab_fabric::CounterPart::{AllOperations, Sl, Vl};
use madlab_fabric::{Counter, CounterPart, PortId};
use madlab_mad::attr::ib::*;
use madlab_mad::wire::Record;

use super::performance::selected_ports;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request};

pub(super) fn xmit_data_by_sl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortXmitData, Sl, PortXmitDataSl::set_data)
}

pub(super) fn rcv_data_by_sl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortRcvData, Sl, PortRcvDataSl::set_data)
}

pub(super) fn fecn_by_sl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortRcvFECN, Sl, PortSlRcvFecn::set_packets)
}

pub(super) fn becn_by_sl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortRcvBECN, Sl, PortSlRcvBecn::set_packets)
}

pub(super) fn rcv_packets_by_vl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortRcvPkts, Vl, PortVlOpPackets::set_packets)
}

pub(super) fn rcv_data_by_vl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortRcvData, Vl, PortVlOpData::set_data)
}

pub(super) fn update_errors_by_vl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let counter = Counter::PortVLXmitFlowCtlUpdateErrors;
    table(pma, request, counter, Vl, PortVlXmitFlowCtlUpdateErrors::set_errors)
}

pub(super) fn xmit_wait_by_vl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::PortXmitWait, Vl, PortVlXmitWaitCounters::set_xmit_wait)
}

pub(super) fn discards_by_vl(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    table(pma, request, Counter::SwPortCongestion, Vl, SwPortVlCongestion::set_discards)
}

pub(super) fn time_congested_by_vl(
    pma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
) -> Answer {
    table(pma, request, Counter::PortXmitTimeCong, Vl, PortVlXmitTimeCong::set_time_congested)
}

/// Answers an attribute that ends in a table of one counter's parts. A Set first clears the entries
/// that CounterSelect has a bit for.
fn table<R: Record, T: TryFrom<u64> + Default, const N: usize>(
    pma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    counter: Counter,
    part_at: fn(u8) -> CounterPart,
    set_entries: fn(&mut R, [T; N]) -> &mut R,
) -> Answer {
    // PortSelect and CounterSelect are where PortCounters has them.
    let selectors: PortCounters = request.read();
    let ports = selected_ports(pma, selectors.port_select())?;
    let to_clear = bits_to_clear(request, selectors.counter_select().into());
    let largest = R::LAYOUT.fields.last().map_or(0, |entries| entries.max());
    pma.update_counters(&ports);
    let entries = std::array::from_fn(|index| {
        let part = part_at(index as u8);
        if to_clear >> index & 1 != 0 {
            clear_part(pma, &ports, counter, part);
        }
        T::try_from(sum_of_part(pma, &ports, counter, part).min(largest)).unwrap_or_default()
    });
    request.answer(set_entries(&mut request.read(), entries))
}

/// Every packet counts, whatever the OpCode, since `perfquery` has no way to name one.
pub(super) fn op_rcv_counters(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let mut counters: PortOpRcvCounters = request.read();
    let ports = selected_ports(pma, counters.port_select())?;
    let to_clear = bits_to_clear(request, counters.counter_select().into());
    pma.update_counters(&ports);
    let [packets, data] =
        [(Counter::PortRcvPkts, 0), (Counter::PortRcvData, 1)].map(|(counter, bit)| {
            if to_clear >> bit & 1 != 0 {
                clear_part(pma, &ports, counter, AllOperations);
            }
            sum_of_part(pma, &ports, counter, AllOperations).try_into().unwrap_or(u32::MAX)
        });
    request.answer(counters.set_packets(packets).set_data(data))
}

/// A link's physical lanes are not emulated, so its errors all count as lane 0's.
pub(super) fn extended_speeds(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    /// CounterSelect has a bit for each of the 12 lanes of the last three.
    const BITS: [(Counter, u32); 5] = [
        (Counter::SyncHeaderErrorCounter, 0),
        (Counter::UnknownBlockCounter, 1),
        (Counter::ErrorDetectionCounter, 2),
        (Counter::FECCorrectableBlockCounter, 14),
        (Counter::FECUncorrectableBlockCounter, 26),
    ];
    let mut counters: PortExtendedSpeedsCounters = request.read();
    let ports = selected_ports(pma, counters.port_select())?;
    let to_clear = bits_to_clear(request, counters.counter_select());
    pma.update_counters(&ports);
    let [sync_header, unknown, detected, correctable, uncorrectable] =
        BITS.map(|(counter, bit)| {
            if to_clear >> bit & 1 != 0 {
                ports.iter().for_each(|&port| pma.fabric[port].counters.clear(counter));
            }
            ports.iter().map(|&port| pma.counter(port, counter)).fold(0, u64::saturating_add)
        });
    let in_16_bits = |value: u64| value.try_into().unwrap_or(u16::MAX);
    let in_32_bits = |value: u64| value.try_into().unwrap_or(u32::MAX);
    request.answer(
        counters
            .set_sync_header_errors(in_16_bits(sync_header))
            .set_unknown_blocks(in_16_bits(unknown))
            .set_detected_errors(on_lane_0(in_16_bits(detected)))
            .set_fec_correctable_blocks(on_lane_0(in_32_bits(correctable)))
            .set_fec_uncorrectable_blocks(on_lane_0(in_32_bits(uncorrectable))),
    )
}

fn on_lane_0<T: Copy + Default>(value: T) -> [T; 12] {
    std::array::from_fn(|lane| if lane == 0 { value } else { T::default() })
}

/// A Get clears nothing, whatever its CounterSelect.
fn bits_to_clear(request: &Request<'_>, counter_select: u64) -> u64 {
    if request.is_set() { counter_select } else { 0 }
}

fn clear_part(pma: &mut PortFirmware<'_>, ports: &[PortId], counter: Counter, part: CounterPart) {
    ports.iter().for_each(|&port| pma.fabric[port].counters.clear_part(counter, part));
}

fn sum_of_part(
    pma: &PortFirmware<'_>,
    ports: &[PortId],
    counter: Counter,
    part: CounterPart,
) -> u64 {
    let parts = ports.iter().map(|&port| pma.fabric[port].counters.part(counter, part));
    parts.fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::Status;

    use super::*;
    use crate::firmware::testing::*;

    fn with_counter(counter: Counter, value: u64) -> Star {
        let mut star = Star::ib();
        let port = star.port(HOST);
        star.fabric[port].counters.set(counter, value);
        star
    }

    #[test]
    fn a_value_that_was_set_is_that_of_sl_0() {
        let by_sl: PortXmitDataSl = with_counter(Counter::PortXmitData, 9).get(HOST, 0).unwrap();
        assert_eq!((by_sl.data()[0], &by_sl.data()[1..]), (9, &[0; 15][..]));
    }

    #[test]
    fn an_entry_stops_at_its_largest_value() {
        let mut star = with_counter(Counter::PortVLXmitFlowCtlUpdateErrors, 4);
        let errors = star.get::<PortVlXmitFlowCtlUpdateErrors>(HOST, 0).unwrap().errors();
        assert_eq!(errors[..2], [3, 0]);
    }

    #[test]
    fn a_set_clears_the_entries_that_it_selects() {
        let mut star = with_counter(Counter::PortXmitWait, 9);
        let left = [0xfffe, 1].map(|select| {
            let clear = *PortVlXmitWaitCounters::default().set_counter_select(select);
            star.set(HOST, 0, &clear).unwrap().xmit_wait()[0]
        });
        assert_eq!(left, [9, 0]);
        assert_eq!(star.get::<PortCounters>(HOST, 0).unwrap().xmit_wait(), 9);
    }

    #[test]
    fn a_get_clears_nothing() {
        let request = get_with(0, PortRcvDataSl::default().set_counter_select(0xffff));
        let by_sl: PortRcvDataSl =
            with_counter(Counter::PortRcvData, 9).ask(HOST, &request).unwrap();
        assert_eq!(by_sl.data()[0], 9);
    }

    #[test]
    fn clearing_port_counters_leaves_the_counters_by_level() {
        let mut star = with_counter(Counter::PortRcvData, 9);
        star.set(HOST, 0, PortCounters::default().set_counter_select(0xffff)).unwrap();
        assert_eq!(star.get::<PortRcvDataSl>(HOST, 0).unwrap().data()[0], 9);
    }

    #[test]
    fn port_255_is_the_sum_of_all() {
        let mut star = Star::ib();
        for port in star.fabric.node_of(star.port(SWITCH)).external_ports() {
            star.fabric[port].counters.set(Counter::SwPortCongestion, 4);
        }
        let request = get_with(0, SwPortVlCongestion::default().set_port_select(0xff));
        assert_eq!(star.ask::<SwPortVlCongestion>(SWITCH, &request).unwrap().discards()[0], 8);
    }

    #[test]
    fn only_a_switch_discards_for_congestion() {
        assert_eq!(Star::ib().get::<SwPortVlCongestion>(HOST, 0), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn the_counters_by_operation_are_cleared_apart_from_the_totals() {
        let mut star = with_counter(Counter::PortRcvPkts, 9);
        let left = [2, 1].map(|select| {
            let clear = *PortOpRcvCounters::default().set_counter_select(select);
            star.set(HOST, 0, &clear).unwrap().packets()
        });
        assert_eq!((left, star.get::<PortCounters>(HOST, 0).unwrap().rcv_packets()), ([9, 0], 9));
    }

    #[test]
    fn each_lane_has_a_bit_in_the_counter_select_of_extended_speeds() {
        let mut star = with_counter(Counter::FECCorrectableBlockCounter, 9);
        let left = [!(1 << 14), 1 << 14].map(|select| {
            let clear = *PortExtendedSpeedsCounters::default().set_counter_select(select);
            star.set(HOST, 0, &clear).unwrap().fec_correctable_blocks()[0]
        });
        assert_eq!(left, [9, 0]);
    }
}
