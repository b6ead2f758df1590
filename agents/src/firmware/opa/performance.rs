//! The performance management agent (PMA).

use std::ops::Range;

use madlab_fabric::{Counter, PortId};
use madlab_mad::attr::PortState;
use madlab_mad::attr::opa::*;
use madlab_mad::wire::{Flavor, MgmtClass, Record, Status};

use super::modifier;
use crate::firmware::counters::{selected_counters, write_counters};
use crate::firmware::keys::check_opa_pma_pkey;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};
use crate::firmware::table::{ClassTable, Row};

pub(super) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::PERFORMANCE,
    flavor: Flavor::Opa,
    class_version: 0x80,
    check_key: check_opa_pma_pkey,
    attributes: &[
        Row::get::<DataPortCounters>(data_port_counters),
        Row::get::<ErrorPortCounters>(error_port_counters),
        Row::get::<PortStatus>(port_status),
        Row::set::<ClearPortStatus>(clear_port_status),
        Row::get::<ClassPortInfo>(class_port_info),
        Row::get_set::<ErrorInfo>(error_info),
    ],
};

/// The bytes of masks that an attribute of several ports starts with. They are echoed.
const SELECTORS_LEN: usize = 40;
/// The part of a [`LaneStatus`] that DataPortCounters has.
const LANE_DATA: Range<usize> = 0..104;
/// The part that ErrorPortCounters has.
const LANE_ERRORS: Range<usize> = LANE_DATA.end..LaneStatus::LAYOUT.size;

fn class_port_info(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    request.answer(
        ClassPortInfo::default()
            .set_base_version(Flavor::Opa.base_version())
            .set_class_version(CLASS.class_version)
            .set_response_time(18),
    )
}

fn port_status(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let given: PortStatus = request.read();
    let port = pma.port_numbered(given.port().into())?;
    require(modifier::count(request)? == 1)?;
    pma.update_counters(&[port]);
    let mut status = PortStatus::default();
    status
        .set_port(pma.fabric[port].number)
        .set_vl_select_mask(given.vl_select_mask())
        .set_link_quality(link_quality(pma, port));
    let mut data = with_counters(pma, port, &status);
    data.extend(lane_counters(pma, port, given.vl_select_mask(), LANE_DATA.start..LANE_ERRORS.end));
    request.answer_bytes(&data)
}

fn clear_port_status(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let given: ClearPortStatus = request.read();
    let ports = selected_ports(pma, given.port_select_mask())?;
    pma.update_counters(&ports);
    // The top bit is the first counter's.
    let mask = given.counter_select_mask().reverse_bits().into();
    for counter in selected_counters(PortStatus::LAYOUT, mask) {
        // Unlike on InfiniBand, each lane's counter is cleared with the port's.
        ports.iter().for_each(|&port| pma.fabric[port].counters.set(counter, 0));
    }
    request.answer(&given)
}

fn data_port_counters(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let vl_mask = request.read::<DataPortCounters>().vl_select_mask();
    answer_for_ports(pma, request, |pma, port| {
        let errors = selected_counters(ErrorPortCounters::LAYOUT, u64::MAX);
        let summary = errors.map(|counter| pma.counter(port, counter)).fold(0, u64::saturating_add);
        let mut record = DataPortCounters::default();
        record
            .set_port(pma.fabric[port].number)
            .set_link_quality(link_quality(pma, port))
            .set_error_summary(summary);
        [with_counters(pma, port, &record), lane_counters(pma, port, vl_mask, LANE_DATA)].concat()
    })
}

fn error_port_counters(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let vl_mask = request.read::<ErrorPortCounters>().vl_select_mask();
    answer_for_ports(pma, request, |pma, port| {
        let record = *ErrorPortCounters::default().set_port(pma.fabric[port].number);
        [with_counters(pma, port, &record), lane_counters(pma, port, vl_mask, LANE_ERRORS)].concat()
    })
}

/// No packet is kept as evidence, so there is nothing to show or to clear.
fn error_info(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    answer_for_ports(pma, request, |pma, port| {
        ErrorInfo::default().set_port(pma.fabric[port].number).as_bytes().into()
    })
}

/// Answers with the request's masks, and then a record for each selected port. `attribute_of` gives
/// the whole attribute as it would be for that port alone.
fn answer_for_ports(
    pma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    attribute_of: impl Fn(&PortFirmware<'_>, PortId) -> Vec<u8>,
) -> Answer {
    let ports = selected_ports(pma, request.read::<DataPortCounters>().port_select_mask())?;
    require(modifier::count(request)? == ports.len())?;
    pma.update_counters(&ports);
    let mut data = request.data(SELECTORS_LEN)?.to_vec();
    for port in ports {
        data.extend(&attribute_of(pma, port)[SELECTORS_LEN..]);
    }
    request.answer_bytes(&data)
}

/// The ports of a PortSelectMask, whose last word has ports 0 to 63. There must be one at least.
fn selected_ports(pma: &PortFirmware<'_>, mask: [u64; 4]) -> Result<Vec<PortId>, Status> {
    require(mask != [0; 4])?;
    let is_selected = |&number: &u32| mask[3 - number as usize / 64] >> (number % 64) & 1 != 0;
    (0..256).filter(is_selected).map(|number| pma.port_numbered(number)).collect()
}

/// From 0 for no link to 5 for one without errors.
fn link_quality(pma: &PortFirmware<'_>, port: PortId) -> u8 {
    if pma.fabric[port].state == PortState::DOWN {
        return 0;
    }
    if let Some(quality) = pma.fabric.link_quality(port) {
        return quality;
    }
    let errors = pma.counter(port, Counter::LocalLinkIntegrityErrors);
    5 - errors.checked_ilog10().unwrap_or(0).min(4) as u8
}

/// The bytes of `record`, with a port's counters in its fields.
fn with_counters<R: Record>(pma: &PortFirmware<'_>, port: PortId, record: &R) -> Vec<u8> {
    let mut bytes = record.as_bytes().to_vec();
    write_counters(R::LAYOUT, &mut bytes, |counter| pma.counter(port, counter));
    bytes
}

/// A part of the [`LaneStatus`] of each selected lane.
fn lane_counters(
    pma: &PortFirmware<'_>,
    port: PortId,
    vl_mask: u32,
    part: Range<usize>,
) -> Vec<u8> {
    let mut data = Vec::new();
    for vl in (0..u32::BITS).filter(|vl| vl_mask >> vl & 1 != 0) {
        let mut status = [0; LaneStatus::LAYOUT.size];
        write_counters(LaneStatus::LAYOUT, &mut status, |counter| {
            pma.fabric[port].counters.on_opa_lane(counter, vl as u8)
        });
        data.extend(&status[part.clone()]);
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::firmware::testing::*;

    fn with_counter(counter: Counter, value: u64) -> Star {
        let mut star = Star::opa();
        let port = star.port(HOST);
        star.fabric[port].counters.set(counter, value);
        star
    }

    fn data_counters(count: u8, port_mask: u64) -> Mad {
        let selectors = *DataPortCounters::default().set_port_select_mask([0, 0, 0, port_mask]);
        get_with(modifier(count, 0), &selectors)
    }

    #[test]
    fn port_status_has_a_record_for_each_selected_lane() {
        let request = get_with(0, PortStatus::default().set_port(1).set_vl_select_mask(0x8001));
        let data = with_counter(Counter::PortXmitWait, 9).send(HOST, &request).unwrap();
        let lanes = records::<LaneStatus>(&data[PortStatus::LAYOUT.size..]);
        assert_eq!(lanes.map(|lane| lane.xmit_wait()).collect::<Vec<_>>(), [9, 0]);
    }

    #[test]
    fn link_quality_falls_with_integrity_errors() {
        let quality = [0, 100, 1_000_000].map(|errors| {
            let mut star = with_counter(Counter::LocalLinkIntegrityErrors, errors);
            star.get::<PortStatus>(HOST, 0).unwrap().link_quality()
        });
        assert_eq!(quality, [5, 3, 1]);
    }

    #[test]
    fn the_top_bit_of_the_counter_mask_clears_the_first_counter() {
        let mut star = with_counter(Counter::PortXmitData, 9);
        let left = [1 << 30, 1 << 31].map(|mask| {
            let mut clear = ClearPortStatus::default();
            clear.set_port_select_mask([0, 0, 0, 2]).set_counter_select_mask(mask);
            star.set(HOST, 0, &clear).unwrap();
            star.get::<PortStatus>(HOST, 0).unwrap().xmit_data()
        });
        assert_eq!(left, [9, 0]);
    }

    #[test]
    fn each_selected_port_has_a_record() {
        let data = Star::opa().send(SWITCH, &data_counters(2, 0b110)).unwrap();
        let records = data[SELECTORS_LEN..].chunks(DataPortCounters::LAYOUT.size - SELECTORS_LEN);
        assert_eq!(records.map(|record| record[0]).collect::<Vec<_>>(), [1, 2]);
    }

    #[test]
    fn the_count_must_be_that_of_the_selected_ports() {
        assert_eq!(Star::opa().send(SWITCH, &data_counters(1, 0b110)), Err(INVALID));
    }

    #[test]
    fn the_error_summary_counts_errors_and_not_traffic() {
        let summaries = [Counter::PortRcvErrors, Counter::PortRcvPkts].map(|counter| {
            let counters = with_counter(counter, 9).ask(HOST, &data_counters(1, 0b10));
            counters.map(|counters: DataPortCounters| counters.error_summary())
        });
        assert_eq!(summaries, [Ok(9), Ok(0)]);
    }
}
