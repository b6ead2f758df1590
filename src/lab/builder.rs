//! Starting a lab.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use madlab_fabric::{Fabric, Profile, Topology};
use madlab_mad::Limits;
use madlab_mad::attr::Rate;
use madlab_mad::wire::Flavor;
use madlab_umad::{Error, Result};

use super::runtime::{BUDGET, Running};
use super::{Clock, Lab, Place};
use crate::capture::Capture;
use crate::engine::{Engine, SubnetState};

const DEFAULT_TOPOLOGY: &str = "fat-tree:8,2";

/// Who brings a new lab's subnet up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SubnetManager {
    /// The built-in manager: every port is routed and Active when the lab has started.
    #[default]
    Builtin,
    /// Nobody yet: every cabled port is in Init.
    None,
}

/// The settings of a new lab. By default it is `fat-tree:8,2`, InfiniBand, on the wall clock.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    topology: Option<Topology>,
    flavor: Flavor,
    rate: Option<Rate>,
    manager: SubnetManager,
    clock: Clock,
    limits: Limits,
    seed: u64,
    capture: Option<PathBuf>,
    on_capture_cut: Option<fn(&str)>,
    profiles: Vec<(String, Profile)>,
}

impl Builder {
    /// Takes the subnet from a [`Topology`], whose own calls have errors with a kind and a line.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology: Some(topology), ..self }
    }

    /// Takes the subnet from a file or folder that [`Topology::from_file`] reads. Omni-Path's XML
    /// makes it Omni-Path.
    pub fn topology_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(self.topology(Topology::from_file(path)?))
    }

    /// Takes it from the text of such a file.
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

    /// Sets the seed of its faults, which is otherwise 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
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
    pub fn start_with(self, mut progress: impl FnMut(&str)) -> Result<Lab> {
        if self.limits.rmpp_bytes > i32::MAX as usize {
            return Err(Error::Input("RMPP's own length field limits a message to 2 GiB".into()));
        }
        let mut topology =
            self.topology.map_or_else(|| Topology::generate(DEFAULT_TOPOLOGY), Ok)?;
        if self.flavor == Flavor::Opa {
            topology = topology.into_omni_path()?;
        }
        if let Some(rate) = self.rate {
            topology = topology.with_rate(rate)?;
        }
        for (pattern, profile) in &self.profiles {
            topology.apply_profile(pattern, profile)?;
        }
        let mut warnings = topology.warnings().to_vec();
        let mut fabric = Fabric::new(topology);
        fabric.seed(self.seed);
        let flavor = fabric.flavor();
        let epoch = if self.clock == Clock::Wall {
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
        } else {
            Duration::ZERO
        };
        let capture = self
            .capture
            .map(|path| Capture::create(&path, epoch, self.on_capture_cut))
            .transpose()?;
        let mut engine = Engine::new(SubnetState::new(fabric), self.limits, capture);
        if self.manager == SubnetManager::Builtin {
            sweep(&mut engine, &mut progress)?;
            warnings.extend(
                engine
                    .sweep_problems()
                    .iter()
                    .take(5)
                    .map(|problem| format!("the subnet manager's {problem}")),
            );
        }
        Ok(Lab(Place::Here(Arc::new(Running::start(engine, self.clock, flavor, warnings)))))
    }
}

/// Nobody else can see the lab yet, so the first sweep runs in virtual time on any clock.
fn sweep(engine: &mut Engine, progress: &mut impl FnMut(&str)) -> Result<()> {
    engine.start_builtin()?;
    while let Some(activity) = engine.sweep_activity() {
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
