//! The built-in subnet manager: just enough of one to make a fabric usable, by real MADs.

mod addressing;
mod configure;
mod fitting;
mod kept;
mod multicast;
mod rounds;
pub(crate) mod routing;
mod saved;
mod tables;
mod trees;
mod up_down;

use std::time::Duration;

use madlab_mad::Time;
use madlab_mad::attr::{SmState, ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Guid, Method, MgmtClass, Record, Status};
use madlab_umad::file::{Message, Notice};
use madlab_umad::{Class, Endpoint, File, Mad, Progress, Result, Task, Window};

use crate::administration::{Administrator, View};
use crate::discovery::{Job, Subnet, Walk};
use configure::{Configuration, Memory, Step};
pub use kept::{Keep, KeptRoutes};
use multicast::MulticastRouting;
pub use saved::{ManagerState, SavedManager};

const WINDOW: usize = 32;
const TIMEOUT: Duration = Duration::from_millis(200);
/// No trap says that a node answers again, so a sweep in which something failed is repeated. The
/// pause before that doubles each time, from the first to the last, which is OpenSM's interval.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The built-in subnet manager and its subnet administrator.
#[derive(Debug)]
pub struct Manager {
    flavor: Flavor,
    /// For SMInfo and traps, by LID and by directed route.
    listeners: [Endpoint; 2],
    walking: Window<Job>,
    setting: Window<Step>,
    administrator: Administrator,
    multicast: MulticastRouting,
    /// How many of the joins and leaves that wait are answered when the present trees are written.
    joins_in_trees: usize,
    phase: Phase,
    memory: Memory,
    guid: Guid,
    /// Whether a link has changed since the present sweep began.
    stale: bool,
    /// How long it waits if the present sweep has to be repeated.
    pause: Duration,
    /// A pause that begins as soon as it has nothing else to do.
    coming_pause: Option<Duration>,
    sweeps: u32,
    problems: Vec<String>,
}

#[derive(Debug)]
enum Phase {
    Discovering(Walk),
    Configuring(Box<Configuration>),
    /// It waits to repeat a sweep.
    Pausing,
    Idle,
}

impl Manager {
    /// Registers its agents. It sweeps when it is first polled, with no more than `buffers` buffers.
    pub fn new(file: &mut dyn File, buffers: usize) -> Result<Self> {
        // A request in flight holds one buffer, and its copy or response another.
        let window = WINDOW.min(buffers / 2);
        let flavor = file.kind().subnet;
        let sender = Class::subnet().timeout(TIMEOUT).retries(7).flow_control(false);
        let listener = |class| Class::new(class).serving([Method::GET, Method::SET, Method::TRAP]);
        Ok(Self {
            flavor,
            listeners: [
                Endpoint::register(file, listener(MgmtClass::SUBNET))?,
                Endpoint::register(file, listener(MgmtClass::SUBNET_DIRECTED))?,
            ],
            walking: Window::new(Endpoint::register(file, sender)?, window),
            setting: Window::new(Endpoint::register(file, sender)?, window),
            administrator: Administrator::new(file, window, buffers)?,
            multicast: MulticastRouting::new(Window::new(
                Endpoint::register(file, sender)?,
                window,
            )),
            joins_in_trees: 0,
            phase: Phase::Discovering(Walk::new(flavor, 0)),
            memory: Memory::default(),
            guid: Guid(0),
            stale: false,
            pause: FIRST_PAUSE,
            coming_pause: None,
            sweeps: 0,
            problems: Vec::new(),
        })
    }

    /// Takes over the LIDs that another manager has given out, and what its clients have set, as a
    /// standby manager has them.
    pub fn take_over_from(&mut self, other: Self) {
        self.memory.addresses = other.memory.addresses;
        self.memory.kept = other.memory.kept;
        self.sweeps = other.sweeps;
        self.administrator.take_over_from(other.administrator);
        self.multicast.take_over_from(other.multicast, self.flavor);
    }

    /// Has it keep the routes that the switches have now. This comes before its first sweep.
    pub fn keep_routes(&mut self, routes: KeptRoutes) {
        self.memory.keep(routes);
    }

    /// How long it keeps the present routes, unless it has worked them out itself.
    pub fn keeps_routes(&self) -> Option<Keep> {
        self.memory.kept.as_ref().map(|routes| routes.keep)
    }

    /// Tells it the time, by which leases end.
    pub fn set_now(&mut self, now: Time) {
        self.administrator.now = now;
    }

    /// What it is doing and how far it has come, unless it is between sweeps.
    pub fn activity(&self) -> Option<String> {
        match &self.phase {
            Phase::Discovering(walk) => Some(format!("discovering: {} nodes", walk.found())),
            Phase::Configuring(configuration) => Some(configuration.activity()),
            Phase::Pausing | Phase::Idle => {
                self.multicast.is_busy().then(|| "routing multicast".into())
            }
        }
    }

    /// How many sweeps it has ended.
    pub fn sweeps(&self) -> u32 {
        self.sweeps
    }

    /// Whether it waits to repeat a sweep.
    pub fn is_pausing(&self) -> bool {
        matches!(self.phase, Phase::Pausing)
    }

    /// What failed in its last sweep.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Has it sweep again, as a trap does. A pause that it asked for ends with this too.
    pub fn sweep(&mut self) {
        self.stale = true;
    }

    fn serve(&mut self, file: &mut dyn File, listener: usize, request: &Message) {
        let header = request.header();
        let (status, data) = match (header.method(), header.attribute_id()) {
            (Method::TRAP, _) => {
                if calls_for_sweep(self.flavor, request.data()) {
                    (self.stale, self.pause) = (true, FIRST_PAUSE);
                }
                self.administrator.forward_trap(file, request.data());
                (Status::OK, request.data().to_vec())
            }
            (Method::GET, ib::SmInfo::ID) => {
                (Status::OK, sm_info(self.flavor, self.guid, self.sweeps))
            }
            _ => (Status::UNSUPPORTED, Vec::new()),
        };
        // Whoever gets no answer asks again.
        _ = self.listeners[listener].reply(
            file,
            request,
            status,
            &Mad::new(Method::GET_RESP).data(&data),
        );
    }

    fn finish_sweep(
        &mut self,
        file: &mut dyn File,
        subnet: Option<Subnet>,
        problems: Vec<String>,
    ) -> Progress {
        self.sweeps = self.sweeps.wrapping_add(1);
        let nodes = subnet.as_ref().map_or(0, |subnet| subnet.nodes.len());
        tracing::info!(sweep = self.sweeps, nodes, problems = problems.len(), "a sweep has ended");
        problems.iter().for_each(|problem| tracing::debug!("the sweep's {problem}"));
        let trees_had_failed = self.multicast.has_failed();
        if let Some(subnet) = subnet {
            let tables = self.memory.kept_tables(&subnet);
            let view = View::new(subnet, sm_info(self.flavor, self.guid, self.sweeps));
            self.administrator.learn(file, view.with_kept_tables(tables));
            self.multicast.follow_sweep();
            self.plan_trees();
        }
        self.problems = problems;
        if self.stale || (self.problems.is_empty() && !trees_had_failed) {
            self.pause = FIRST_PAUSE;
        }
        Progress::Busy
    }

    fn plan_trees(&mut self) {
        self.joins_in_trees = self.administrator.unrouted();
        if let Some((view, groups)) = self.administrator.view_and_groups() {
            self.multicast.plan(view, groups);
        }
    }

    /// Keeps the multicast trees up to date. It is done when a sweep has to begin.
    fn poll_between_sweeps(&mut self, file: &mut dyn File) -> Result<Progress> {
        // A change of links comes before new joins, whose trees the sweep works out anyway.
        if !self.multicast.is_busy() && !self.stale {
            self.plan_trees();
        }
        if let Some((view, _)) = self.administrator.view_and_groups() {
            let progress = self.multicast.poll(file, view, &mut self.problems)?;
            if progress != Progress::Done {
                return Ok(progress);
            }
        }
        self.administrator.answer_routed(file, std::mem::take(&mut self.joins_in_trees));
        if self.stale {
            return Ok(Progress::Done);
        }
        if !self.problems.is_empty() && !self.is_pausing() {
            (self.phase, self.coming_pause) = (Phase::Pausing, Some(self.pause));
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
        Ok(if self.administrator.unrouted() > 0 { Progress::Busy } else { Progress::Waiting })
    }
}

/// Whether a trap says that a link or a node's description has changed.
fn calls_for_sweep(flavor: Flavor, notice: &[u8]) -> bool {
    let is_renamed = |change_flags| change_flags & ib::Trap144::DESCRIPTION_CHANGED != 0;
    match flavor {
        Flavor::Opa => match opa::Notice::from_bytes(notice).trap() {
            Some(opa::Trap::LocalChanges(trap)) => is_renamed(trap.change_flags()),
            trap => matches!(trap, Some(opa::Trap::LinkStateChanged(_))),
        },
        _ => match ib::Notice::from_bytes(notice).trap() {
            Some(ib::Trap::LocalChanges(trap)) => is_renamed(trap.change_flags()),
            trap => matches!(trap, Some(ib::Trap::LinkStateChanged(_))),
        },
    }
}

fn sm_info(flavor: Flavor, guid: Guid, activity: u32) -> Vec<u8> {
    match flavor {
        Flavor::Opa => opa::SmInfo::default()
            .set_guid(guid)
            .set_activity_count(activity)
            .set_state(SmState::MASTER)
            .as_bytes()
            .into(),
        _ => ib::SmInfo::default()
            .set_guid(guid)
            .set_activity_count(activity)
            .set_state(SmState::MASTER)
            .as_bytes()
            .into(),
    }
}

impl Task for Manager {
    fn poll(&mut self, file: &mut dyn File) -> Result<Progress> {
        for listener in 0..self.listeners.len() {
            while let Some(Notice::Received(request)) = self.listeners[listener].take(file)? {
                self.serve(file, listener, &request);
            }
        }
        let more_queries = self.administrator.poll(file)?;
        let progress = match &mut self.phase {
            Phase::Discovering(walk) => walk.poll(file, &mut self.walking)?,
            Phase::Configuring(configuration) => {
                configuration.poll(file, &mut self.setting, &mut self.memory)?
            }
            Phase::Idle | Phase::Pausing => self.poll_between_sweeps(file)?,
        };
        match progress {
            Progress::Done => {}
            Progress::Waiting if !more_queries => {
                return Ok(self.coming_pause.take().map_or(progress, Progress::Sleeping));
            }
            _ => return Ok(Progress::Busy),
        }
        Ok(match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Discovering(walk) => match walk.finish() {
                Ok(subnet) => {
                    self.guid = subnet.port((0, subnet.origin)).guid.unwrap_or_default();
                    self.phase =
                        Phase::Configuring(Box::new(Configuration::new(subnet, &mut self.memory)));
                    Progress::Busy
                }
                Err(error) => self.finish_sweep(file, None, vec![error.to_string()]),
            },
            Phase::Configuring(configuration) => {
                let (subnet, problems) = configuration.finish();
                self.finish_sweep(file, Some(subnet), problems)
            }
            Phase::Idle | Phase::Pausing => {
                tracing::info!(sweep = self.sweeps.wrapping_add(1), "a sweep begins");
                self.coming_pause = None;
                (self.phase, self.stale) = (Phase::Discovering(Walk::new(self.flavor, 0)), false);
                Progress::Busy
            }
        })
    }
}
