//! The damaged cables and the flapping links of a saved lab.

use serde::{Deserialize, Serialize};

use super::BadCables;
use super::errors::{DamagedEnd, Tally};
use super::flap::{Flap, SHORTEST_SPAN};
use crate::saved::{MAX_COUNT, Restored, SavedDuration, SavedPortId, SavedTime, require};
use crate::{Fabric, LinkError, PortId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedBadCables {
    /// Both ends of each cable that is or has been damaged.
    damaged: Vec<SavedDamagedEnd>,
    flaps: Vec<SavedFlap>,
    /// Both ends of each link that has lost a lane since it trained.
    downgraded: Vec<SavedPortId>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedDamagedEnd {
    port: SavedPortId,
    bit_error_rate: f64,
    /// When the rates of its errors last changed.
    since: SavedTime,
    errors: Vec<SavedTally>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedTally {
    kind: SavedLinkError,
    per_second: f64,
    /// What earlier rates have left over.
    fraction: f64,
    /// How many are in the counters already.
    counted: u64,
    needs_trap: bool,
}

/// A [`LinkError`] as it is saved.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the `LinkError` of its name")]
pub enum SavedLinkError {
    Bit,
    Receive,
    Recovery,
    Integrity,
    Overrun,
    Watchdog,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedFlap {
    /// The end that comes first among the ports.
    port: SavedPortId,
    down_for: SavedDuration,
    up_for: SavedDuration,
    is_down: bool,
    next_change: SavedTime,
}

impl From<LinkError> for SavedLinkError {
    fn from(error: LinkError) -> Self {
        match error {
            LinkError::Bit => Self::Bit,
            LinkError::Receive => Self::Receive,
            LinkError::Recovery => Self::Recovery,
            LinkError::Integrity => Self::Integrity,
            LinkError::Overrun => Self::Overrun,
            LinkError::Watchdog => Self::Watchdog,
        }
    }
}

impl From<SavedLinkError> for LinkError {
    fn from(error: SavedLinkError) -> Self {
        match error {
            SavedLinkError::Bit => Self::Bit,
            SavedLinkError::Receive => Self::Receive,
            SavedLinkError::Recovery => Self::Recovery,
            SavedLinkError::Integrity => Self::Integrity,
            SavedLinkError::Overrun => Self::Overrun,
            SavedLinkError::Watchdog => Self::Watchdog,
        }
    }
}

fn restore_cabled(fabric: &Fabric, port: SavedPortId) -> Restored<PortId> {
    let port = port.restore(fabric)?;
    require(fabric[port].cable.is_some(), "a port without a cable has a bad one").map(|()| port)
}

impl SavedBadCables {
    pub fn save(fabric: &Fabric, BadCables { damaged, flaps, downgraded }: &BadCables) -> Self {
        let name = |&port: &PortId| SavedPortId::save(fabric, port);
        Self {
            damaged: damaged.iter().map(|(at, end)| SavedDamagedEnd::save(name(at), end)).collect(),
            flaps: flaps.iter().map(|(at, &flap)| SavedFlap::save(name(at), flap)).collect(),
            downgraded: downgraded.iter().map(name).collect(),
        }
    }

    pub fn restore(self, fabric: &Fabric) -> Restored<BadCables> {
        let downgraded = self.downgraded.into_iter().map(|port| restore_cabled(fabric, port));
        Ok(BadCables {
            damaged: self
                .damaged
                .into_iter()
                .map(|it| it.restore(fabric))
                .collect::<Restored<_>>()?,
            flaps: self.flaps.into_iter().map(|it| it.restore(fabric)).collect::<Restored<_>>()?,
            downgraded: downgraded.collect::<Restored<_>>()?,
        })
    }
}

impl SavedDamagedEnd {
    fn save(
        port: SavedPortId,
        &DamagedEnd { bit_error_rate, since, tallies }: &DamagedEnd,
    ) -> Self {
        let errors = LinkError::ALL.into_iter().zip(tallies).map(|(error, tally)| {
            let Tally { carried, per_second, counted, needs_trap } = tally;
            SavedTally { kind: error.into(), per_second, fraction: carried, counted, needs_trap }
        });
        Self { port, bit_error_rate, since: since.into(), errors: errors.collect() }
    }

    fn restore(self, fabric: &Fabric) -> Restored<(PortId, DamagedEnd)> {
        let Self { port, bit_error_rate, since, errors } = self;
        require((0.0..=1.0).contains(&bit_error_rate), "a bit error rate is not from 0 to 1")?;
        let mut end = DamagedEnd { bit_error_rate, since: since.into(), ..DamagedEnd::default() };
        for SavedTally { kind, per_second, fraction, counted, needs_trap } in errors {
            // Each error of such a kind takes a timer.
            let error = LinkError::from(kind);
            let most = if LinkError::WITH_TRAPS.contains(&error) { 1.0 } else { MAX_COUNT as f64 };
            let fits = (0.0..=most).contains(&per_second) && (0.0..1.0).contains(&fraction);
            require(fits, "no cable has errors at that rate")?;
            end.tallies[error as usize] =
                Tally { carried: fraction, per_second, counted, needs_trap };
        }
        Ok((restore_cabled(fabric, port)?, end))
    }
}

impl SavedFlap {
    fn save(port: SavedPortId, Flap { down_for, up_for, is_down, next_change }: Flap) -> Self {
        let (down_for, up_for) = (down_for.into(), up_for.into());
        Self { port, down_for, up_for, is_down, next_change: next_change.into() }
    }

    fn restore(self, fabric: &Fabric) -> Restored<(PortId, Flap)> {
        let Self { port, down_for, up_for, is_down, next_change } = self;
        let (down_for, up_for) = (down_for.into(), up_for.into());
        let flap = Flap { down_for, up_for, is_down, next_change: next_change.into() };
        require(flap.down_for.min(flap.up_for) >= SHORTEST_SPAN, "a link flaps too fast")?;
        let port = restore_cabled(fabric, port)?;
        Ok((fabric.lower_end(port).unwrap_or(port), flap))
    }
}
