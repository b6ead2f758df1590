//! The state machine that joins the cores, the fabric, the firmware and the built-in agents.

mod builtin;
pub mod control;
mod files;
mod inspect;
mod observe;
mod transit;

use std::collections::VecDeque;

use madlab_agents::firmware::{Firmware, PortFirmware, Report};
use madlab_fabric::{Delivery, Fabric, FaultEffects, PortId};
use madlab_mad::stack::{Context, Core, PortKind};
use madlab_mad::wire::{Flavor, MadSize, Packet};
use madlab_mad::{DropReason, Limits, Time, TimerKey, Timers};
use madlab_umad::file::Site;
use rustc_hash::FxHashSet;
use slab::Slab;

pub use files::{OpenFile, Sink};

use crate::capture::Capture;
use crate::sysfs::Mirror;

/// The built-in manager gets a turn after this many packets, even if more are waiting.
const PACKETS_PER_TURN: usize = 256;
/// What a timer takes of a step's budget. It reaches memory that has long been cold, and is
/// seldom the caller's own.
const ROUNDS_PER_TIMER: usize = 32;

/// A whole lab, without a clock or a thread.
#[derive(Debug)]
pub struct Engine {
    cx: Context,
    fabric: Fabric,
    firmware: Firmware,
    /// By port. Only an end port that has been used has one.
    stations: Vec<Option<Box<Station>>>,
    /// The stations that have something to send, each of which sends one packet in its turn.
    senders: VecDeque<PortId>,
    timers: Timers<Alarm>,
    files: Slab<OpenFile>,
    /// The files of other processes that have been told something since they were last flushed.
    told: Vec<usize>,
    builtin: Option<Box<builtin::Builtin>>,
    issm: FxHashSet<PortId>,
    paused: Vec<PortId>,
    mirrors: Vec<Mirror>,
    traces: Slab<observe::Subscription>,
    capture: Option<Capture>,
}

/// An end port's core, and where it stands in the engine's queues.
#[derive(Debug)]
struct Station {
    core: Core,
    is_sender: bool,
    /// No later than the core's next deadline. It is not moved when a timer is cancelled, so a
    /// request that is answered in time costs the engine's queue nothing.
    alarm: Option<TimerKey>,
    is_paused: bool,
    pcie_bytes: u64,
}

impl Station {
    #[cold]
    fn new(fabric: &Fabric, port: PortId) -> Box<Self> {
        let core = Core::new(kind_of(fabric, port));
        Box::new(Self { core, is_sender: false, alarm: None, is_paused: false, pcie_bytes: 0 })
    }
}

#[derive(Debug)]
enum Alarm {
    Core(PortId),
    /// A packet that a fault has delayed, and its sender.
    Arrival(Box<(PortId, Packet, Delivery, FaultEffects)>),
    Manager,
}

impl Engine {
    pub fn new(fabric: Fabric, limits: Limits, capture: Option<Capture>) -> Self {
        Self {
            cx: Context::new(limits),
            firmware: Firmware::new(&fabric),
            stations: std::iter::repeat_with(|| None).take(fabric.port_slots()).collect(),
            fabric,
            senders: VecDeque::new(),
            timers: Timers::default(),
            files: Slab::new(),
            told: Vec::new(),
            builtin: None,
            issm: FxHashSet::default(),
            paused: Vec::new(),
            mirrors: Vec::new(),
            traces: Slab::new(),
            capture,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.cx.now
    }

    /// Moves the present forward, never back.
    #[inline]
    pub fn set_now(&mut self, now: Time) {
        self.cx.now = self.cx.now.max(now);
    }

    pub fn limits(&self) -> Limits {
        self.cx.limits
    }

    pub fn exhausted_pool(&self) -> Option<madlab_mad::pool::PoolEmpty> {
        self.cx.pools.exhausted()
    }

    /// When a step next has something to do, if it has nothing now.
    #[inline]
    pub fn next_deadline(&self) -> Option<Time> {
        match (self.timers.next(), self.firmware.next_trap()) {
            (Some(timer), Some(trap)) => Some(timer.min(trap)),
            (timer, trap) => timer.or(trap),
        }
    }

    /// Whether all that is left to happen is traps that nobody represses.
    pub fn has_only_traps(&self) -> bool {
        self.timers.next().is_none()
    }

    /// Does up to `budget` rounds of what is due. Packets and timers take turns, so that neither
    /// can starve the other. True if there may be more.
    #[inline]
    pub fn step(&mut self, budget: usize) -> bool {
        let mut timers_left = budget.div_ceil(ROUNDS_PER_TIMER);
        for round in 1..=budget {
            let sender = self.senders.pop_front();
            if let Some(port) = sender {
                self.transmit(port);
            }
            let due = self.next_deadline().is_some_and(|deadline| deadline <= self.cx.now);
            if due {
                self.fire();
                timers_left -= 1;
                if timers_left == 0 {
                    break;
                }
            }
            let polled =
                (self.senders.is_empty() || round % PACKETS_PER_TURN == 0) && self.poll_builtin();
            if self.senders.is_empty()
                && !due
                && !polled
                && self.next_deadline().is_none_or(|at| at > self.cx.now)
            {
                return false;
            }
        }
        true
    }

    fn fire(&mut self) {
        match self.timers.pop_due(self.cx.now) {
            Some(Alarm::Core(port)) => {
                self.station(port).alarm = None;
                self.on_core(port, |site, _| site.core.handle_timeout(site.cx));
            }
            Some(Alarm::Arrival(delayed)) => {
                let (from, packet, delivery, effects) = *delayed;
                self.arrive(from, packet, delivery, effects);
            }
            Some(Alarm::Manager) => self.wake_builtin(),
            None => {}
        }
        match self.firmware.poll_trap(&self.fabric, &mut self.cx.pools, self.cx.now) {
            Some((port, to, Ok(mad))) => {
                self.on_core(port, |site, chip| site.core.send_for_driver(site.cx, chip, &to, mad))
            }
            Some(_) => self.cx.dropped(DropReason::PoolEmpty),
            None => {}
        }
    }

    pub fn kind(&self, port: PortId) -> PortKind {
        kind_of(&self.fabric, port)
    }

    #[inline(always)]
    fn station(&mut self, port: PortId) -> &mut Station {
        self.parts(port).0
    }

    /// A station, and what its core is called with.
    #[inline(always)]
    fn parts(
        &mut self,
        port: PortId,
    ) -> (&mut Station, &mut Context, PortFirmware<'_>, &mut Slab<OpenFile>) {
        let Self { stations, cx, firmware, fabric, files, .. } = self;
        let station = stations[port.index()].get_or_insert_with(|| Station::new(fabric, port));
        let chip = PortFirmware { firmware, fabric, port, now: cx.now, busy: false };
        (station, cx, chip, files)
    }

    /// Calls a core, and then deals with all that this has led to.
    #[inline]
    fn on_core<T>(
        &mut self,
        port: PortId,
        call: impl FnOnce(Site<'_>, &mut PortFirmware<'_>) -> T,
    ) -> T {
        let (station, cx, mut chip, _) = self.parts(port);
        let result = call(Site { core: &mut station.core, cx }, &mut chip);
        self.follow_up(port);
        result
    }

    #[inline(always)]
    fn follow_up(&mut self, port: PortId) {
        if self.fabric.has_changes() || self.firmware.has_reports() {
            self.absorb_changes();
        }
        if !self.cx.events.is_empty() {
            self.dispatch_events();
        }
        let Some(station) = &mut self.stations[port.index()] else { return };
        if station.core.has_work() && !std::mem::replace(&mut station.is_sender, true) {
            self.senders.push_back(port);
        }
        if let Some(deadline) = station.core.next_deadline()
            && station.alarm.is_none_or(|alarm| deadline < alarm.at)
        {
            self.set_alarm(port, deadline);
        }
    }

    fn set_alarm(&mut self, port: PortId, deadline: Time) {
        let alarm = self.timers.set(deadline, Alarm::Core(port));
        if let Some(later) = self.station(port).alarm.replace(alarm) {
            self.timers.cancel(later);
        }
    }

    /// Tells the firmware of links that have changed, and sysfs of ports that have. This comes
    /// before the response to the SMP that caused it is sent or read.
    fn absorb_changes(&mut self) {
        while let Some(change) = self.fabric.take_change() {
            let port = self.fabric.end_port(change.port);
            self.chip(port).link_changed(change);
            self.tell_builtin_of_port(port);
        }
        while let Some(report) = self.firmware.take_report() {
            match report {
                Report::Refused(_, reason) => self.cx.dropped(reason),
                Report::Changed(port) => self.refresh_mirrors(port),
            }
        }
    }

    fn refresh_mirrors(&mut self, port: PortId) {
        for mirror in self.mirrors.iter_mut().filter(|mirror| mirror.node == self.fabric[port].node)
        {
            // Its owner removes the directory when it has no more use for it.
            _ = mirror.update(&self.fabric, &self.firmware, port);
        }
    }

    fn chip(&mut self, port: PortId) -> PortFirmware<'_> {
        PortFirmware {
            firmware: &mut self.firmware,
            fabric: &mut self.fabric,
            port,
            now: self.cx.now,
            busy: false,
        }
    }
}

fn kind_of(fabric: &Fabric, port: PortId) -> PortKind {
    PortKind {
        flavor: if fabric.hardware(port).max_mad == MadSize::Jumbo {
            Flavor::Opa
        } else {
            Flavor::Ib
        },
        subnet: fabric.flavor(),
        number: fabric[port].number,
        node_ports: fabric.node_of(port).port_count,
    }
}
