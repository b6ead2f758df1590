//! The performance management agent.

use madlab_fabric::{Counter, PortId};
use madlab_mad::attr::ib::*;
use madlab_mad::wire::{Attribute, Layout, Record, Status};

use crate::firmware::counter_view::{selected, show};
use crate::firmware::{Answer, Ask, PortFirmware, put};

const ALL_PORTS: u8 = 0xff;
/// All-port select, 64-bit counters, PortXmitWait and QP1Dropped.
const CAPABILITIES: u16 = 1 << 8 | 1 << 9 | 1 << 12 | 1 << 15;
/// The error counters in PortCountersExtended.
const CAPABILITIES2: u32 = 1 << 1;

impl PortFirmware<'_> {
    pub(in crate::firmware) fn ib_performance(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        // These attributes all start with the same two selectors.
        let plain = PortCounters::from_bytes(data);
        let select = u64::from(plain.counter_select());
        let (layout, mask) = match ask.id {
            ClassPortInfo::ID if !ask.set => {
                let mut info = ClassPortInfo::default();
                info.set_base_version(1).set_class_version(1).set_response_time(18);
                return put(
                    data,
                    info.set_capability_mask(CAPABILITIES).set_capability_mask2(CAPABILITIES2),
                );
            }
            PortCounters::ID => {
                // QP1Dropped came late: it lies among the errors, but has the last bit.
                let more = u64::from(plain.counter_select2());
                (
                    PortCounters::LAYOUT,
                    select & 0x7ff | (more & 2) << 10 | (select & 0xf800) << 1 | (more & 1) << 17,
                )
            }
            PortCountersExtended::ID => {
                let more = u64::from(PortCountersExtended::from_bytes(data).counter_select2());
                (PortCountersExtended::LAYOUT, select & 0xff | more << 8)
            }
            PortRcvErrorDetails::ID => (PortRcvErrorDetails::LAYOUT, select),
            PortXmitDiscardDetails::ID => (PortXmitDiscardDetails::LAYOUT, select),
            _ => return Err(Status::UNSUPPORTED),
        };
        let ports: Vec<PortId> = match plain.port_select() {
            ALL_PORTS => self.node().external_ports().collect(),
            number => vec![self.numbered(number.into())?],
        };
        if ask.set {
            self.clear(&ports, layout, mask);
        }
        data[4..].fill(0);
        let sum = |counter| {
            ports.iter().fold(0, |sum: u64, &port| sum.saturating_add(self.count(port, counter)))
        };
        show(layout, data, sum);
        Ok(layout.size)
    }

    pub(in crate::firmware) fn count(&self, port: PortId, counter: Counter) -> u64 {
        self.fabric[port].counters.get(counter, self.fabric.flavor())
    }

    pub(in crate::firmware) fn clear(&mut self, ports: &[PortId], layout: &Layout, mask: u64) {
        for counter in selected(layout, mask) {
            ports.iter().for_each(|&port| self.fabric[port].counters.set(counter, 0));
        }
    }
}
