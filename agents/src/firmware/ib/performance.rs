//! The performance management agent (PMA).

use madlab_fabric::PortId;
use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Flavor, MgmtClass, Record, Status};
use smallvec::{SmallVec, smallvec};

use super::{performance_details as details, performance_samples as samples};
use crate::firmware::counters::write_counters;
use crate::firmware::keys::no_key;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request};
use crate::firmware::table::{ClassTable, Nodes, Row};

const ATTRIBUTES: &[Row] = &[
    Row::get_set::<PortCountersExtended>(port_counters_extended),
    Row::get_set::<PortCounters>(port_counters),
    Row::get::<ClassPortInfo>(class_port_info),
    Row::get_set::<PortRcvErrorDetails>(plain_counters::<PortRcvErrorDetails>),
    Row::get_set::<PortXmitDiscardDetails>(plain_counters::<PortXmitDiscardDetails>),
    // The rows from here on are not in `BASIC_CLASS`.
    Row::get_set::<PortXmitDataSl>(details::xmit_data_by_sl),
    Row::get_set::<PortRcvDataSl>(details::rcv_data_by_sl),
    Row::get_set::<PortExtendedSpeedsCounters>(details::extended_speeds),
    Row::get_set::<PortOpRcvCounters>(details::op_rcv_counters),
    Row::get_set::<PortFlowCtlCounters>(plain_counters::<PortFlowCtlCounters>),
    Row::get_set::<PortVlOpPackets>(details::rcv_packets_by_vl),
    Row::get_set::<PortVlOpData>(details::rcv_data_by_vl),
    Row::get_set::<PortVlXmitFlowCtlUpdateErrors>(details::update_errors_by_vl),
    Row::get_set::<PortVlXmitWaitCounters>(details::xmit_wait_by_vl),
    Row::get_set::<PortRcvConCtrl>(plain_counters::<PortRcvConCtrl>),
    Row::get_set::<PortSlRcvFecn>(details::fecn_by_sl),
    Row::get_set::<PortSlRcvBecn>(details::becn_by_sl),
    Row::get_set::<PortXmitConCtrl>(plain_counters::<PortXmitConCtrl>),
    Row::get_set::<PortVlXmitTimeCong>(details::time_congested_by_vl),
    Row::get_set::<SwPortVlCongestion>(details::discards_by_vl).on(Nodes::Switches),
    Row::get_set::<PortSamplesControl>(samples::control),
    Row::get::<PortSamplesResult>(samples::result),
    Row::get::<PortSamplesResultExtended>(samples::result_extended),
];

pub(in crate::firmware) const CLASS: ClassTable = ClassTable {
    class: MgmtClass::PERFORMANCE,
    flavor: Flavor::Ib,
    class_version: 1,
    check_key: no_key,
    attributes: ATTRIBUTES,
};

/// What an Omni-Path node has of this class: a port's totals, and the causes of its errors.
pub(in crate::firmware) const BASIC_CLASS: ClassTable =
    ClassTable { attributes: ATTRIBUTES.split_at(5).0, ..CLASS };

/// In PortSelect: the sum of all external ports.
const ALL_PORTS: u8 = 0xff;

/// The ports whose counters a request is about.
pub(super) type SelectedPorts = SmallVec<[PortId; 1]>;

/// The ports that a PortSelect stands for.
pub(super) fn selected_ports(
    pma: &PortFirmware<'_>,
    port_select: u8,
) -> Result<SelectedPorts, Status> {
    Ok(match port_select {
        ALL_PORTS => pma.node().external_ports().collect(),
        number => smallvec![pma.port_numbered(number.into())?],
    })
}

fn class_port_info(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const ALL_PORT_SELECT: u16 = 1 << 8;
    const EXTENDED_WIDTH: u16 = 1 << 9;
    const XMIT_WAIT: u16 = 1 << 12;
    const QP1_DROPPED: u16 = 1 << 15;
    /// In CapabilityMask2: PortCountersExtended has the error counters too.
    const ADDITIONAL_EXTENDED_COUNTERS: u32 = 1 << 1;
    request.answer(
        ClassPortInfo::default()
            .set_base_version(1)
            .set_class_version(1)
            .set_response_time(18)
            .set_capability_mask(ALL_PORT_SELECT | EXTENDED_WIDTH | XMIT_WAIT | QP1_DROPPED)
            .set_capability_mask2(ADDITIONAL_EXTENDED_COUNTERS),
    )
}

fn port_counters(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let given: PortCounters = request.read();
    let (select, select2) = (u64::from(given.counter_select()), u64::from(given.counter_select2()));
    // QP1Dropped was added late: it lies after the first 11 counters, but has the last bit.
    let (first_errors, vl15_and_traffic) = (select & 0x7ff, select >> 11);
    let (xmit_wait, qp1_dropped) = (select2 & 1, select2 >> 1 & 1);
    let mask = first_errors | qp1_dropped << 11 | vl15_and_traffic << 12 | xmit_wait << 17;
    access_counters::<PortCounters>(pma, request, mask)
}

fn port_counters_extended(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let given: PortCountersExtended = request.read();
    let mask = u64::from(given.counter_select() & 0xff) | u64::from(given.counter_select2()) << 8;
    access_counters::<PortCountersExtended>(pma, request, mask)
}

/// An attribute whose CounterSelect has a bit for each counter, in their order.
fn plain_counters<R: Record>(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let mask = request.read::<PortCounters>().counter_select().into();
    access_counters::<R>(pma, request, mask)
}

/// Answers with the counters of the selected port. A Set first clears those in `mask`.
fn access_counters<R: Record>(
    pma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    mask: u64,
) -> Answer {
    /// Every such attribute starts with PortSelect and CounterSelect, which are echoed.
    const SELECTORS_LEN: usize = 4;
    let ports = selected_ports(pma, request.read::<PortCounters>().port_select())?;
    pma.update_counters(&ports);
    if request.is_set() {
        pma.clear_counters(&ports, R::LAYOUT, mask);
    }
    let data = request.data(R::LAYOUT.size)?;
    data[SELECTORS_LEN..].fill(0);
    write_counters(R::LAYOUT, data, |counter| {
        ports.iter().map(|&port| pma.counter(port, counter)).fold(0, u64::saturating_add)
    });
    Ok(data.len())
}

#[cfg(test)]
mod tests {
    use madlab_fabric::Counter;

    use super::*;
    use crate::firmware::testing::*;

    /// A star in which every counter of the switch's port n is n.
    fn counted() -> Star {
        let mut star = Star::ib();
        for port in star.fabric.node_of(star.port(SWITCH)).external_ports() {
            let port = &mut star.fabric[port];
            for &counter in Counter::ALL {
                port.counters.set(counter, port.number.into());
            }
        }
        star
    }

    fn counters_of(star: &mut Star, port: u8) -> Result<PortCounters, Status> {
        star.ask(SWITCH, &get_with(0, PortCounters::default().set_port_select(port)))
    }

    /// The fields that are 0 after this Set of port 1, other than the selectors.
    fn cleared_by<A: madlab_mad::wire::Attribute>(request: &A) -> Vec<&'static str> {
        let values = A::LAYOUT.values(counted().set(SWITCH, 0, request).unwrap().as_bytes());
        let zeros = values.iter().filter(|(_, value)| value.to_string() == "0");
        zeros.map(|&(name, _)| name).filter(|name| !name.contains("Unicast")).collect()
    }

    #[test]
    fn port_select_chooses_the_port() {
        assert_eq!(counters_of(&mut counted(), 2).unwrap().rcv_errors(), 2);
    }

    #[test]
    fn port_255_is_the_sum_of_all() {
        assert_eq!(counters_of(&mut counted(), ALL_PORTS).unwrap().rcv_errors(), 1 + 2);
    }

    #[test]
    fn a_port_that_the_node_lacks_is_refused() {
        assert_eq!(counters_of(&mut counted(), 3), Err(INVALID));
    }

    #[test]
    fn a_counter_stops_at_the_largest_value_of_its_field() {
        let mut star = Star::ib();
        let port = star.port(HOST);
        star.fabric[port].counters.set(Counter::LinkDownedCounter, 300);
        assert_eq!(star.get::<PortCounters>(HOST, 0).unwrap().link_downed(), 255);
    }

    #[test]
    fn each_bit_of_counter_select_clears_its_counter() {
        let cases = [
            (1, 0, "SymbolErrorCounter"),
            (1 << 10, 0, "ExcessiveBufferOverrunErrors"),
            (1 << 11, 0, "VL15Dropped"),
            (1 << 15, 0, "PortRcvPkts"),
            (0, 1, "PortXmitWait"),
            (0, 2, "QP1Dropped"),
        ];
        for (select, select2, name) in cases {
            let mut request = PortCounters::default();
            request.set_port_select(1).set_counter_select(select).set_counter_select2(select2);
            assert_eq!(cleared_by(&request), [name]);
        }
    }

    #[test]
    fn the_unicast_counters_have_bits_in_the_extended_counter_select() {
        let mut request = PortCountersExtended::default();
        request.set_port_select(1).set_counter_select(1 << 6).set_counter_select2(1);
        assert_eq!(cleared_by(&request), ["PortMulticastXmitPkts", "SymbolErrorCounter"]);
    }

    #[test]
    fn the_counters_of_flow_control_and_congestion_have_a_bit_each() {
        let flow = *PortFlowCtlCounters::default().set_port_select(1).set_counter_select(2);
        assert_eq!(cleared_by(&flow), ["PortRcvFlowPkts"]);
        let received = *PortRcvConCtrl::default().set_port_select(1).set_counter_select(1);
        assert_eq!(cleared_by(&received), ["PortPktRcvFECN"]);
    }

    #[test]
    fn an_omni_path_node_has_the_totals_and_no_counters_by_lane() {
        assert!(Star::opa().get::<PortXmitDiscardDetails>(HOST, 0).is_ok());
        assert_eq!(Star::opa().get::<PortXmitDataSl>(HOST, 0), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn unicast_packets_are_those_that_are_not_multicast() {
        let mut star = Star::ib();
        let port = star.port(HOST);
        star.fabric[port].counters.set(Counter::PortRcvPkts, 10);
        star.fabric[port].counters.set(Counter::PortMulticastRcvPkts, 3);
        assert_eq!(star.get::<PortCountersExtended>(HOST, 0).unwrap().unicast_rcv_packets(), 7);
    }
}
