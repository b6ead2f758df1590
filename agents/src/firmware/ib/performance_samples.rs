//! The PMA's sampling: what a port counts between two instants that a Set has named.
//!
//! An end port has one sampling mechanism. The counters are read as the clock passes the start and
//! the end of a sample, so a result is exact however late it is asked for.

use std::collections::{BTreeMap, BTreeSet};

use madlab_fabric::{Counter, Fabric, PortClock, PortId};
use madlab_mad::Time;
use madlab_mad::attr::ib::*;
use madlab_mad::wire::Status;

use super::performance::{SelectedPorts, selected_ports};
use crate::firmware::Firmware;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};

/// What CounterSelect's values 1 to 5 stand for. Any other value counts nothing.
const QUANTITIES: [Counter; 5] = [
    Counter::PortXmitData,
    Counter::PortRcvData,
    Counter::PortXmitPkts,
    Counter::PortRcvPkts,
    Counter::PortXmitWait,
];

type Counts = [u64; QUANTITIES.len()];

/// The last sample of each end port that has taken one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::firmware) struct Samples {
    pub by_port: BTreeMap<PortId, Sample>,
    /// When each sample that is not done starts to run, or ends.
    pub due: BTreeSet<(Time, PortId)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::firmware) struct Sample {
    /// The Set that started it.
    pub control: PortSamplesControl,
    pub ports: SelectedPorts,
    pub end: Time,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::firmware) enum Phase {
    Started,
    Running { at_start: Counts },
    Done(Counts),
}

impl Samples {
    pub fn forget(&mut self, port: PortId) {
        if self.by_port.remove(&port).is_some() {
            self.due.retain(|&(_, own)| own != port);
        }
    }

    fn status(&self, port: PortId) -> SampleStatus {
        match self.by_port.get(&port).map(|sample| sample.phase) {
            Some(Phase::Started) => SampleStatus::STARTED,
            Some(Phase::Running { .. }) => SampleStatus::RUNNING,
            Some(Phase::Done(_)) | None => SampleStatus::DONE,
        }
    }

    #[cold]
    fn advance(&mut self, fabric: &mut Fabric, now: Time) {
        while let Some((at, port)) = self.due.first().copied().filter(|&(at, _)| at <= now) {
            self.due.pop_first();
            let Some(sample) = self.by_port.get_mut(&port) else { continue };
            sample.ports.iter().for_each(|&port| fabric.grow(port, at));
            sample.phase = if sample.phase == Phase::Started {
                self.due.insert((sample.end, port));
                Phase::Running { at_start: sample.readings(fabric) }
            } else {
                Phase::Done(sample.counts(fabric))
            };
        }
    }
}

impl Firmware {
    /// Starts and ends the samples whose time has come. Call it whenever the clock has moved, before
    /// anything moves or reads a counter.
    #[inline]
    pub fn advance_samples(&mut self, fabric: &mut Fabric, now: Time) {
        if !self.samples.due.is_empty() {
            self.samples.advance(fabric, now);
        }
    }
}

impl Sample {
    /// A sample is not disturbed when somebody clears the port's counters.
    fn readings(&self, fabric: &Fabric) -> Counts {
        QUANTITIES.map(|counter| {
            let values = self.ports.iter().map(|&port| fabric[port].counters.uncleared(counter));
            values.fold(0, u64::saturating_add)
        })
    }

    /// What it has counted so far.
    fn counts(&self, fabric: &Fabric) -> Counts {
        match self.phase {
            Phase::Started => Counts::default(),
            Phase::Running { at_start } => {
                let readings = self.readings(fabric);
                std::array::from_fn(|index| readings[index].saturating_sub(at_start[index]))
            }
            Phase::Done(counts) => counts,
        }
    }
}

/// The modifier is the mechanism.
fn check_mechanism(request: &Request<'_>) -> Result<(), Status> {
    const ALL_MECHANISMS: u32 = u32::MAX;
    require(matches!(request.modifier, 0 | ALL_MECHANISMS))
}

/// A Set starts a sample. As on qib, it is ignored while the last one is not done, and its sender
/// finds that out from the Tag.
pub(super) fn control(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const WIDTH_OF_32_BITS: u8 = 4;
    /// In a counter's mask: it can count any of the [`QUANTITIES`].
    const MANDATORY_QUANTITIES: u8 = 1;
    /// In OptionMask: the counters of the attributes 0x15 to 0x1c, and of 0x30 to 0x37.
    const OPTIONAL_COUNTERS: u64 = 0x3ffff << 6 | 0x1ff << 48;
    const SWITCH_CONGESTION: u64 = 1 << 48;

    check_mechanism(request)?;
    let given: PortSamplesControl = request.read();
    let ports = selected_ports(pma, given.port_select())?;
    let clock = PortClock::of(pma.fabric[ports.first().copied().unwrap_or(pma.port)].rate());
    let lacking = if pma.is_switch() { 0 } else { SWITCH_CONGESTION };
    let samples = &mut pma.firmware.samples;
    if request.is_set() && samples.status(pma.port) == SampleStatus::DONE {
        let start = pma.now + clock.duration(given.sample_start());
        let end = start + clock.duration(given.sample_interval());
        samples
            .by_port
            .insert(pma.port, Sample { control: given, ports, end, phase: Phase::Started });
        samples.due.insert((start, pma.port));
        samples.advance(pma.fabric, pma.now);
    }
    let mut control =
        samples.by_port.get(&pma.port).map(|sample| sample.control).unwrap_or_default();
    request.answer(
        control
            .set_port_select(given.port_select())
            .set_tick(clock.tick())
            .set_counter_width(WIDTH_OF_32_BITS)
            .set_counter_masks_0_to_9([MANDATORY_QUANTITIES; _])
            .set_counter_masks_10_to_14([MANDATORY_QUANTITIES; _])
            .set_sample_mechanisms(0)
            .set_sample_status(samples.status(pma.port))
            .set_option_mask(OPTIONAL_COUNTERS & !lacking)
            .set_vendor_mask(0)
            .set_samples_only_option_mask(0),
    )
}

pub(super) fn result(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    check_mechanism(request)?;
    let wide = last_result(pma);
    request.answer(
        PortSamplesResult::default()
            .set_tag(wide.tag())
            .set_sample_status(wide.sample_status())
            .set_counters(wide.counters().map(|count| count.try_into().unwrap_or(u32::MAX))),
    )
}

pub(super) fn result_extended(pma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const WIDTH_OF_64_BITS: u8 = 2;
    check_mechanism(request)?;
    request.answer(last_result(pma).set_extended_width(WIDTH_OF_64_BITS))
}

fn last_result(pma: &mut PortFirmware<'_>) -> PortSamplesResultExtended {
    let (samples, mut result) = (&pma.firmware.samples, PortSamplesResultExtended::default());
    if let Some(sample) = samples.by_port.get(&pma.port) {
        sample.ports.iter().for_each(|&port| pma.fabric.grow(port, pma.now));
        let counts = sample.counts(pma.fabric);
        let selected = |select: u16| counts.get(usize::from(select).checked_sub(1)?).copied();
        let counters = sample.control.counter_select().map(|select| selected(select).unwrap_or(0));
        result.set_tag(sample.control.tag()).set_counters(counters);
    }
    *result.set_sample_status(samples.status(pma.port))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::firmware::testing::*;

    const SECOND: Duration = Duration::from_secs(1);
    const TICKS_IN_A_SECOND: u32 = 250_000_000;

    /// A sample of PortXmitWait and PortRcvPkts that starts in 1 s, and runs for 2 s.
    fn control(tag: u16) -> PortSamplesControl {
        let mut select = [0; 15];
        select[..2].copy_from_slice(&[5, 4]);
        *PortSamplesControl::default()
            .set_sample_start(TICKS_IN_A_SECOND)
            .set_sample_interval(2 * TICKS_IN_A_SECOND)
            .set_counter_select(select)
            .set_tag(tag)
    }

    /// A host whose PortXmitWait grows by 1,000 a second, with that sample started.
    fn sampling() -> Star {
        let mut star = Star::ib();
        star.fabric.set_growth(star.port(HOST), Counter::PortXmitWait, 1000.0, Time::ZERO);
        star.set(HOST, 0, &control(7)).unwrap();
        star
    }

    fn result(star: &mut Star) -> PortSamplesResult {
        star.get(HOST, 0).unwrap()
    }

    #[test]
    fn a_sample_waits_and_runs_and_is_done() {
        let mut star = sampling();
        let phases = [(); 4].map(|()| {
            let result = result(&mut star);
            star.advance(SECOND);
            (result.sample_status().0, result.counters()[0])
        });
        assert_eq!(phases, [(1, 0), (2, 0), (2, 1000), (0, 2000)]);
    }

    #[test]
    fn a_result_that_is_read_late_has_only_its_interval() {
        let mut star = sampling();
        let port = star.port(HOST);
        for packets in [1, 10, 100] {
            star.fabric[port].counters.add(Counter::PortRcvPkts, packets);
            star.advance(2 * SECOND);
        }
        let result = result(&mut star);
        assert_eq!((result.tag(), &result.counters()[..3]), (7, &[2000, 10, 0][..]));
    }

    #[test]
    fn clearing_the_counters_does_not_disturb_a_sample() {
        let mut star = sampling();
        star.advance(2 * SECOND);
        star.set(HOST, 0, PortCounters::default().set_counter_select2(1)).unwrap();
        star.advance(2 * SECOND);
        assert_eq!(result(&mut star).counters()[0], 2000);
    }

    #[test]
    fn a_set_is_ignored_until_the_last_sample_is_done() {
        let mut star = sampling();
        let tags = [8, 9].map(|tag| {
            star.advance(2 * SECOND);
            star.set(HOST, 0, &control(tag)).unwrap().tag()
        });
        assert_eq!(tags, [7, 9]);
    }

    #[test]
    fn only_the_extended_result_has_more_than_32_bits() {
        let mut star = sampling();
        star.fabric.set_growth(star.port(HOST), Counter::PortXmitWait, 1e10, Time::ZERO);
        star.advance(3 * SECOND);
        let wide: PortSamplesResultExtended = star.get(HOST, 0).unwrap();
        assert_eq!(
            (result(&mut star).counters()[0], wide.counters()[0]),
            (u32::MAX, 20_000_000_000)
        );
    }

    #[test]
    fn a_restart_ends_a_sample() {
        let mut star = sampling();
        star.restart(HOST);
        assert_eq!(star.firmware.samples, Samples::default());
    }

    #[test]
    fn there_is_one_mechanism() {
        assert_eq!(Star::ib().get::<PortSamplesControl>(HOST, 1), Err(INVALID));
    }
}
