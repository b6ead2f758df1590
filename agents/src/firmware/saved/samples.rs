//! The PMA's samples in a saved lab.

use std::collections::BTreeMap;

use madlab_fabric::Fabric;
use madlab_fabric::saved::{Restored, SavedPortId, SavedTime, require, restore_record};
use madlab_mad::wire::Record;
use serde::{Deserialize, Serialize};

use crate::firmware::ib::performance_samples::{Phase, Sample, Samples};

/// PortXmitData, PortRcvData, PortXmitPkts, PortRcvPkts and PortXmitWait.
type SavedCounts = [u64; 5];

/// The last sample of an end port.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedSample<'a> {
    port: SavedPortId,
    /// The Set that started it.
    #[serde(with = "serde_bytes")]
    port_samples_control: &'a [u8],
    sampled_ports: Vec<SavedPortId>,
    end: SavedTime,
    phase: SavedPhase,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SavedPhase {
    Started { runs_from: SavedTime },
    Running { at_start: SavedCounts },
    Done { counts: SavedCounts },
}

pub(super) fn save<'a>(fabric: &Fabric, samples: &'a Samples) -> Vec<SavedSample<'a>> {
    let Samples { by_port, due } = samples;
    let due: BTreeMap<_, _> = due.iter().map(|&(at, port)| (port, at)).collect();
    let saved = by_port.iter().map(|(&port, Sample { control, ports, end, phase })| SavedSample {
        port: SavedPortId::save(fabric, port),
        port_samples_control: control.as_bytes(),
        sampled_ports: ports.iter().map(|&port| SavedPortId::save(fabric, port)).collect(),
        end: (*end).into(),
        phase: match *phase {
            Phase::Started => {
                SavedPhase::Started { runs_from: (*due.get(&port).unwrap_or(end)).into() }
            }
            Phase::Running { at_start } => SavedPhase::Running { at_start },
            Phase::Done(counts) => SavedPhase::Done { counts },
        },
    });
    saved.collect()
}

pub(super) fn restore(fabric: &Fabric, all: Vec<SavedSample<'_>>) -> Restored<Samples> {
    let mut samples = Samples::default();
    for saved in all {
        let (port, end) = (saved.port.restore_end_port(fabric)?, saved.end.into());
        let fits = saved.sampled_ports.len() <= fabric.node_of(port).port_count.into();
        require(fits, "a sample has more ports than its node")?;
        let ports = saved.sampled_ports.into_iter().map(|port| port.restore(fabric));
        let (phase, due) = match saved.phase {
            SavedPhase::Started { runs_from } => (Phase::Started, Some(runs_from.into())),
            SavedPhase::Running { at_start } => (Phase::Running { at_start }, Some(end)),
            SavedPhase::Done { counts } => (Phase::Done(counts), None),
        };
        let control = restore_record(saved.port_samples_control)?;
        let sample = Sample { control, ports: ports.collect::<Restored<_>>()?, end, phase };
        require(samples.by_port.insert(port, sample).is_none(), "a port has two samples")?;
        samples.due.extend(due.map(|at| (at, port)));
    }
    Ok(samples)
}
