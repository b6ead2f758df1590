//! The clock by which an InfiniBand port takes samples and counts PortXmitWait.

use std::time::Duration;

use madlab_mad::attr::Rate;

/// A port's clock. Its period is Tick + 1 times that of ten bits on one lane, and as on qib, Tick
/// is chosen to make that 4 ns, or as near as it goes.
#[derive(Clone, Copy, Debug)]
pub struct PortClock {
    lane_megabits: u64,
}

impl PortClock {
    const SDR_MEGABITS: u64 = 2500;

    /// The clock of a port whose link has this rate.
    pub fn of(rate: Rate) -> Self {
        Self {
            lane_megabits: u64::from(Rate { lanes: 1, ..rate }.megabits()).max(Self::SDR_MEGABITS),
        }
    }

    /// PortSamplesControl's Tick.
    pub fn tick(self) -> u8 {
        (self.lane_megabits / Self::SDR_MEGABITS - 1).try_into().unwrap_or(u8::MAX)
    }

    /// How long so many ticks take.
    pub fn duration(self, ticks: u32) -> Duration {
        Duration::from_nanos(u64::from(ticks) * self.bits_per_tick() * 1000 / self.lane_megabits)
    }

    pub(crate) fn ticks_per_second(self) -> f64 {
        self.lane_megabits as f64 * 1e6 / self.bits_per_tick() as f64
    }

    fn bits_per_tick(self) -> u64 {
        (u64::from(self.tick()) + 1) * 10
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_is_about_4_ns_at_every_speed() {
        let clocks = ["4xSDR", "4xQDR", "4xFDR", "4xNDR"].map(|rate| {
            let clock = PortClock::of(rate.parse().unwrap());
            (clock.tick(), clock.duration(100).as_nanos())
        });
        assert_eq!(clocks, [(0, 400), (3, 400), (4, 357), (39, 400)]);
    }
}
