//! Starting a lab.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use madlab_agents::manager::Keep;
use madlab_fabric::{Fabric, NodeNameMap, Profile, StateFile, Topology};
use madlab_mad::attr::Rate;
use madlab_mad::wire::Flavor;
use madlab_mad::{Limits, Time};
use madlab_umad::{Error, Result};

use super::runtime::{BUDGET, Running};
use super::{Clock, Lab, Place};
use crate::capture::Capture;
use crate::engine::{Engine, SubnetState};
use crate::saved::{SavedLab, Snapshot, Source, read_source, read_source_file};

const DEFAULT_TOPOLOGY: &str = "fat-tree:8,2";
/// The flapping links and the faults of a saved lab may give its manager no rest.
const MAX_SWEEPS_AT_START: u32 = 4;

/// Who brings a new lab's subnet up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SubnetManager {
    /// The built-in manager: every port is routed and Active when the lab has started.
    #[default]
    Builtin,
    /// Nobody yet: every cabled port is in Init, or in a restored lab as it was saved.
    None,
}

/// The settings of a new lab. By default it is `fat-tree:8,2`, InfiniBand, on the wall clock.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    source: Option<Source>,
    flavor: Flavor,
    rate: Option<Rate>,
    manager: SubnetManager,
    clock: Clock,
    limits: Limits,
    seed: Option<u64>,
    capture: Option<PathBuf>,
    on_capture_cut: Option<fn(&str)>,
    profiles: Vec<(String, Profile)>,
    node_names: Option<NodeNameMap>,
    states: Vec<StateFile>,
}

impl Builder {
    /// Takes the subnet from a [`Topology`], whose own calls have errors with a kind and a line.
    pub fn topology(self, topology: Topology) -> Self {
        Self { source: Some(Source::Topology(Box::new(topology))), ..self }
    }

    /// Takes the subnet, with all its state, from a saved lab.
    ///
    /// The built-in manager keeps the LIDs and routes that it finds, whoever set them. The hardware
    /// is as it was saved, so a rate, a profile or another flavor makes [`Builder::start`] fail.
    pub fn restore(self, saved: &SavedLab) -> Self {
        Self { source: Some(Source::Saved(saved.clone())), ..self }
    }

    /// Takes the subnet from a file or folder that [`Topology::from_file`] reads, or from a saved
    /// lab's file. Omni-Path's XML makes it Omni-Path.
    pub fn topology_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { source: Some(read_source_file(path.as_ref())?), ..self })
    }

    /// Takes it from a stream of such a file, which errors and warnings call `name`.
    pub fn topology_reader(self, name: &str, input: impl Read) -> Result<Self> {
        Ok(Self { source: Some(read_source(name, input)?), ..self })
    }

    /// Takes it from the text of a topology.
    pub fn topology_text(self, text: &str) -> Result<Self> {
        Ok(self.topology(Topology::from_text(text)?))
    }

    /// Generates it, from a spec such as `fat-tree:8,2` or `rail:64,8`. [`Topology::generate`] has
    /// the forms.
    pub fn generate(self, spec: &str) -> Result<Self> {
        Ok(self.topology(Topology::generate(spec)?))
    }

    /// As [`Flavor::Opa`], an InfiniBand topology keeps its cabling and names.
    pub fn flavor(self, flavor: Flavor) -> Self {
        Self { flavor, ..self }
    }

    /// Gives every cable this rate. A profile may still slow its adapter's link down.
    pub fn rate(self, rate: Rate) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Gives a profile to the nodes whose name fits a pattern with `*` and `?`. A later one wins.
    pub fn profile(mut self, pattern: &str, profile: Profile) -> Self {
        self.profiles.push((pattern.into(), profile));
        self
    }

    /// Starts it with a cluster's forwarding tables or counters. Where two differ, the later counts.
    pub fn state(mut self, state: StateFile) -> Self {
        self.states.push(state);
        self
    }

    /// The same from a file or folder that [`StateFile::from_file`] reads.
    pub fn state_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(self.state(StateFile::from_file(path)?))
    }

    /// The same from the text of such a file.
    pub fn state_text(self, text: &str) -> Result<Self> {
        Ok(self.state(StateFile::from_text(text)?))
    }

    /// Gives nodes the names of a map, as [`Lab::set_node_names`] does, and lets the patterns of
    /// [`Builder::profile`] fit them.
    pub fn node_names(self, names: NodeNameMap) -> Self {
        Self { node_names: Some(names), ..self }
    }

    /// Says who brings the subnet up.
    pub fn subnet_manager(self, manager: SubnetManager) -> Self {
        Self { manager, ..self }
    }

    /// Says which clock it runs on.
    pub fn clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Sets every limit.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets how many buffers the 256 B pool may grow to.
    pub fn small_buffers(mut self, count: usize) -> Self {
        self.limits.small_buffers = count;
        self
    }

    /// Sets how many buffers the 2 KB pool may grow to.
    pub fn jumbo_buffers(mut self, count: usize) -> Self {
        self.limits.jumbo_buffers = count;
        self
    }

    /// Sets the seed of its faults, which is otherwise 0. A restored lab otherwise draws the
    /// chances that the saved one would have.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Writes every MAD to a file that Wireshark reads. It is complete when the lab has ended, or
    /// after [`Lab::flush_capture`].
    pub fn pcap(self, path: impl Into<PathBuf>) -> Self {
        Self { capture: Some(path.into()), ..self }
    }

    /// Has `report` told why a capture's file could not be written to its end.
    #[doc(hidden)]
    pub fn on_capture_cut(self, report: fn(&str)) -> Self {
        Self { on_capture_cut: Some(report), ..self }
    }

    /// Starts the lab.
    pub fn start(self) -> Result<Lab> {
        self.start_with(|_| {})
    }

    /// The same, telling `progress` now and then what the built-in manager is doing.
    pub fn start_with(mut self, mut progress: impl FnMut(&str)) -> Result<Lab> {
        if self.limits.rmpp_bytes > i32::MAX as usize {
            return Err(Error::Input("RMPP's own length field limits a message to 2 GiB".into()));
        }
        let is_restored = matches!(self.source, Some(Source::Saved(_)));
        let mut warnings = Vec::new();
        let Snapshot { mut subnet, manager } = match self.source.take() {
            Some(Source::Saved(saved)) => self.restored(saved)?,
            Some(Source::Topology(topology)) => self.switched_on(*topology, &mut warnings)?,
            None => self.switched_on(Topology::generate(DEFAULT_TOPOLOGY)?, &mut warnings)?,
        };
        if let Some(seed) = self.seed {
            subnet.fabric.seed(seed);
        }
        if let Some(names) = &self.node_names {
            subnet.fabric.set_node_names(names);
        }
        let mut loaded = subnet.fabric.load_state(&self.states)?;
        warnings.append(&mut loaded.warnings);
        let flavor = subnet.fabric.flavor();
        let epoch = if self.clock == Clock::Wall {
            let today = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            today.saturating_sub(subnet.now - Time::ZERO)
        } else {
            Duration::ZERO
        };
        let capture = self
            .capture
            .map(|path| Capture::create(&path, epoch, self.on_capture_cut))
            .transpose()?;
        let mut engine = Engine::new(subnet, self.limits, capture);
        if self.manager == SubnetManager::Builtin {
            if is_restored {
                engine.resume_builtin(manager, (!self.states.is_empty()).then_some(&loaded))?;
            } else {
                engine.start_builtin()?;
                engine.keep_present_routes(&loaded, Keep::UntilBroken);
            }
            sweep(&mut engine, &mut progress)?;
            warnings.extend(
                engine
                    .sweep_problems()
                    .iter()
                    .take(5)
                    .map(|problem| format!("the subnet manager's {problem}")),
            );
        }
        warnings.extend(loaded.write_counters(&mut engine.subnet.fabric)?);
        Ok(Lab(Place::Here(Arc::new(Running::start(engine, self.clock, flavor, warnings)))))
    }

    fn switched_on(&self, mut topology: Topology, warnings: &mut Vec<String>) -> Result<Snapshot> {
        if self.flavor == Flavor::Opa {
            topology = topology.into_omni_path()?;
        }
        if let Some(rate) = self.rate {
            topology = topology.with_rate(rate)?;
        }
        for (pattern, profile) in &self.profiles {
            topology.apply_profile_with_names(pattern, profile, self.node_names.as_ref())?;
        }
        warnings.extend_from_slice(topology.warnings());
        Ok(Snapshot { subnet: SubnetState::new(Fabric::new(topology)), manager: None })
    }

    fn restored(&self, saved: SavedLab) -> Result<Snapshot> {
        let changes = [
            (self.flavor == Flavor::Opa && saved.flavor() != Flavor::Opa, "be made Omni-Path"),
            (self.rate.is_some(), "be given another rate"),
            (!self.profiles.is_empty(), "be given a profile"),
        ];
        if let Some((_, change)) = changes.iter().find(|(is_asked_for, _)| *is_asked_for) {
            return Err(Error::Input(format!(
                "a saved lab cannot {change}, since its hardware is saved with it; start from a topology instead"
            )));
        }
        let mut snapshot = saved.into_snapshot();
        // A manager is a client, and none is saved.
        snapshot.subnet.firmware.set_only_sm(None);
        Ok(snapshot)
    }
}

/// Nobody else can see the lab yet, so the first sweep runs in virtual time on any clock.
fn sweep(engine: &mut Engine, progress: &mut impl FnMut(&str)) -> Result<()> {
    let earlier = engine.sweeps().unwrap_or(0);
    while let Some(activity) = engine.sweep_activity() {
        if engine.sweeps().unwrap_or(0).wrapping_sub(earlier) >= MAX_SWEEPS_AT_START {
            break;
        }
        progress(&activity);
        if !engine.step(BUDGET) && engine.sweep_activity().is_some() {
            engine.set_now(engine.next_deadline().ok_or(Error::WouldWaitForever)?);
        }
        if let Some(empty) = engine.exhausted_pool() {
            return Err(empty.into());
        }
    }
    Ok(())
}
