//! The performance management agent.

use madlab_fabric::{Counter, Lane, PortId};
use madlab_mad::attr::PortState;
use madlab_mad::attr::opa::*;
use madlab_mad::wire::{Attribute, Record, Status};

use crate::firmware::counter_view::{selected, show};
use crate::firmware::{Answer, Ask, PortFirmware, put, require};

/// The bytes of masks before the ports' records.
const SELECTORS: usize = 40;
/// The part of a [`LaneStatus`] that DataPortCounters has, and the rest, which ErrorPortCounters has.
const LANE_DATA: std::ops::Range<usize> = 0..104;
const LANE_ERRORS: std::ops::Range<usize> = 104..112;

impl PortFirmware<'_> {
    pub(in crate::firmware) fn opa_performance(&mut self, ask: Ask, data: &mut [u8]) -> Answer {
        let request = DataPortCounters::from_bytes(data);
        let (lanes, mut answer) = (request.vl_select_mask(), data[..SELECTORS].to_vec());
        match (ask.id, ask.set) {
            (ClassPortInfo::ID, false) => {
                return put(
                    data,
                    ClassPortInfo::default()
                        .set_base_version(0x80)
                        .set_class_version(0x80)
                        .set_response_time(18),
                );
            }
            (PortStatus::ID, false) => {
                let request = PortStatus::from_bytes(data);
                let (port, lanes) =
                    (self.numbered(request.port().into())?, request.vl_select_mask());
                require(ask.modifier >> 24 == 1)?;
                let mut status = PortStatus::default();
                status
                    .set_port(self.fabric[port].number)
                    .set_vl_select_mask(lanes)
                    .set_link_quality(self.quality(port));
                answer = self.counted(port, &status);
                self.push_lanes(&mut answer, port, lanes, LANE_DATA.start..LANE_ERRORS.end);
            }
            (ClearPortStatus::ID, true) => {
                let request = ClearPortStatus::from_bytes(data);
                let mask = request.counter_select_mask().reverse_bits().into();
                self.clear(
                    &self.masked(request.port_select_mask(), None)?,
                    PortStatus::LAYOUT,
                    mask,
                );
                return Ok(ClearPortStatus::LAYOUT.size);
            }
            (DataPortCounters::ID, false) => {
                for port in self.masked(request.port_select_mask(), Some(ask.modifier >> 24))? {
                    let errors = selected(ErrorPortCounters::LAYOUT, u64::MAX);
                    let mut record = DataPortCounters::default();
                    record.set_port(self.fabric[port].number).set_link_quality(self.quality(port));
                    record.set_error_summary(
                        errors
                            .fold(0, |sum, counter| sum.saturating_add(self.count(port, counter))),
                    );
                    answer.extend(&self.counted(port, &record)[SELECTORS..]);
                    self.push_lanes(&mut answer, port, lanes, LANE_DATA);
                }
            }
            (ErrorPortCounters::ID, false) => {
                for port in self.masked(request.port_select_mask(), Some(ask.modifier >> 24))? {
                    let record = *ErrorPortCounters::default().set_port(self.fabric[port].number);
                    answer.extend(&self.counted(port, &record)[SELECTORS..]);
                    self.push_lanes(&mut answer, port, lanes, LANE_ERRORS);
                }
            }
            // No packet is kept as evidence, so there is nothing to show or to clear.
            (ErrorInfo::ID, _) => {
                for port in self.masked(request.port_select_mask(), Some(ask.modifier >> 24))? {
                    answer.extend(
                        &ErrorInfo::default().set_port(self.fabric[port].number).as_bytes()
                            [SELECTORS..],
                    );
                }
            }
            _ => return Err(Status::UNSUPPORTED),
        }
        data.get_mut(..answer.len()).ok_or(Status::INVALID_VALUE)?.copy_from_slice(&answer);
        Ok(answer.len())
    }

    /// The ports of a PortSelectMask, of which there must be `count` if that is given.
    fn masked(&self, mask: [u64; 4], count: Option<u32>) -> Result<Vec<PortId>, Status> {
        let numbers =
            (0..256).filter(|&number| mask[3 - number as usize / 64] >> (number % 64) & 1 != 0);
        let ports: Vec<_> =
            numbers.map(|number| self.numbered(number)).collect::<Result<_, _>>()?;
        require(!ports.is_empty() && count.is_none_or(|count| count as usize == ports.len()))
            .map(|()| ports)
    }

    /// From 0 for no link to 5 for one without errors.
    fn quality(&self, port: PortId) -> u8 {
        let errors = self.count(port, Counter::LocalLinkIntegrityErrors);
        match self.fabric[port].state {
            PortState::DOWN => 0,
            _ => 5 - errors.checked_ilog10().unwrap_or(0).min(4) as u8,
        }
    }

    fn counted<R: Record>(&self, port: PortId, record: &R) -> Vec<u8> {
        let mut bytes = record.as_bytes().to_vec();
        show(R::LAYOUT, &mut bytes, |counter| self.count(port, counter));
        bytes
    }

    /// All but management traffic is counted as VL 0's.
    fn push_lanes(
        &self,
        answer: &mut Vec<u8>,
        port: PortId,
        mask: u32,
        part: std::ops::Range<usize>,
    ) {
        for vl in (0..32).filter(|vl| mask >> vl & 1 != 0) {
            let mut bytes = [0; LaneStatus::LAYOUT.size];
            if let Some(lane) =
                [(0, Lane::Data), (15, Lane::Management)].iter().find(|(own, _)| *own == vl)
            {
                show(LaneStatus::LAYOUT, &mut bytes, |counter| {
                    self.fabric[port].counters.on_lane(counter, lane.1, self.fabric.flavor())
                });
            }
            answer.extend(&bytes[part.clone()]);
        }
    }
}
