//! The state machine that joins the cores, the fabric, the firmware and the built-in agents.
//!
//! | File | Holds |
//! |---|---|
//! | `state` | The subnet, as plain data |
//! | `calls` | The calls on an open file: a send starts here |
//! | `environment` | What a core is given to call: its firmware, the wire, and the open files |
//! | `transit` | A packet's way from the wire to the core that receives it |
//! | `delays` | The packets that faults hold back |
//! | `bad_links` | Damaged and flapping links, and their timers |
//! | `files` | The open files, which keep or pass on what a core gives them |
//! | `hand_over` | An open file that serves requests in the place of many nodes' firmware |
//! | `observers` | sysfs, the capture and traces |
//! | `outlook` | What is left to happen, which decides whether a task moves a virtual clock |
//! | `builtin` | The built-in subnet manager's turns |
//! | `saving` | A copy of all the state, and the built-in manager's start on one |
//! | `control` | The commands. `changes` has those that change the lab, and `inspect` those that look at it |

mod bad_links;
mod builtin;
mod cables;
mod calls;
mod changes;
pub mod control;
mod delays;
mod environment;
mod files;
mod hand_over;
mod hosts;
mod inspect;
mod observers;
mod outlook;
mod saving;
mod state;
mod traffic;
mod transit;

use std::collections::VecDeque;

use madlab_agents::firmware::Report;
use madlab_fabric::PortId;
use madlab_mad::pool::PoolEmpty;
use madlab_mad::stack::{Context, Core, PortKind};
use madlab_mad::wire::Packet;
use madlab_mad::{DropReason, Limits, Time, TimerKey, Timers};
use madlab_umad::file::Tag;
use rustc_hash::{FxHashMap, FxHashSet};

pub use cables::CableSummary;
pub use files::Holder;
pub use observers::TraceFeed;
pub(crate) use state::SubnetState;
pub(crate) use traffic::FLOWS_PER_REPLY;

use crate::capture::{Capture, Progress};
use environment::Environment;
use files::Files;
use observers::Observers;

// What a step's budget is charged for each kind of work, in proportion to the time that it takes.
const PACKET_COST: usize = 1;
const TIMER_COST: usize = 32;
const MANAGER_TURN_COST: usize = 64;
/// The built-in manager gets a turn after this many packets, even if more are waiting.
const PACKETS_BETWEEN_TURNS: usize = 256;

/// A whole lab, without a clock or a thread.
#[derive(Debug)]
pub struct Engine {
    pub(crate) subnet: SubnetState,
    cx: Context,
    /// By port. Only an end port that has been used has an entry.
    end_ports: Vec<Option<Box<EndPort>>>,
    /// The open files.
    pub files: Files,
    /// The packets that the core which was called last has transmitted, each with its sender. A
    /// core must not be called from inside itself, so they are carried when that call returns.
    wire: VecDeque<(PortId, Packet)>,
    /// The ports whose send queues hold packets that wait. They take turns, a packet at a time.
    senders: VecDeque<PortId>,
    timers: Timers<Alarm>,
    builtin: Option<builtin::Builtin>,
    /// The ports whose `issm` device is held.
    issm: FxHashSet<PortId>,
    /// The ports that a fault keeps from reading their receive queues.
    paused: Vec<PortId>,
    delayed: delays::DelayedPackets,
    /// The timers of the ports that flap, or will pass a threshold.
    link_alarms: FxHashMap<PortId, TimerKey>,
    observers: Observers,
}

/// An end port's core, and where it stands in the engine's queues.
#[derive(Debug)]
struct EndPort {
    core: Core<Tag>,
    /// Whether it is among the engine's senders.
    is_sender: bool,
    /// No later than the core's next deadline. It is not moved when a timer is cancelled, so a
    /// request that is answered in time costs the engine's queue nothing.
    alarm: Option<TimerKey>,
    pcie_bytes: u64,
}

impl EndPort {
    #[cold]
    fn new(kind: PortKind) -> Box<Self> {
        Box::new(Self { core: Core::new(kind), is_sender: false, alarm: None, pcie_bytes: 0 })
    }
}

#[derive(Debug)]
enum Alarm {
    Core(PortId),
    /// The delayed packet of this number arrives.
    Arrival(u64),
    Manager,
    /// This port flaps, or passes a threshold.
    Link(PortId),
}

impl Engine {
    /// Runs a subnet.
    pub(crate) fn new(subnet: SubnetState, limits: Limits, capture: Option<Capture>) -> Self {
        let mut cx = Context::new(limits);
        cx.now = subnet.now;
        Self {
            cx,
            end_ports: std::iter::repeat_with(|| None).take(subnet.fabric.port_slots()).collect(),
            subnet,
            files: Files::default(),
            wire: VecDeque::new(),
            senders: VecDeque::new(),
            timers: Timers::default(),
            builtin: None,
            issm: FxHashSet::default(),
            paused: Vec::new(),
            delayed: delays::DelayedPackets::default(),
            link_alarms: FxHashMap::default(),
            observers: Observers::new(capture),
        }
        .with_link_alarms()
    }

    pub fn now(&self) -> Time {
        self.subnet.now
    }

    /// Moves the present forward, never back.
    pub fn set_now(&mut self, now: Time) {
        self.subnet.now = self.subnet.now.max(now);
        self.cx.now = self.subnet.now;
        // Whatever reads a counter or makes a change comes after this, so flows need no timer.
        if self.subnet.fabric.are_flows_due(self.subnet.now) {
            self.subnet.share_flows();
        }
        self.subnet.firmware.advance_samples(&mut self.subnet.fabric, self.subnet.now);
    }

    pub fn limits(&self) -> Limits {
        self.cx.limits
    }

    pub fn kind(&self, port: PortId) -> PortKind {
        self.subnet.kind(port)
    }

    /// A port's name, as `NODE:PORT`.
    pub fn label(&self, port: PortId) -> String {
        self.subnet.fabric.label(port)
    }

    /// The way to wait for the capture's writer, if there is a capture.
    pub(crate) fn capture_progress(&self) -> Option<Progress> {
        self.observers.capture().map(Capture::progress)
    }

    pub fn exhausted_pool(&self) -> Option<PoolEmpty> {
        self.cx.pools.exhausted()
    }

    /// When a step next has something to do, if it has nothing now.
    #[inline]
    pub fn next_deadline(&self) -> Option<Time> {
        match (self.timers.next(), self.subnet.firmware.next_trap()) {
            (Some(timer), Some(trap)) => Some(timer.min(trap)),
            (timer, trap) => timer.or(trap),
        }
    }

    /// Whether all that is left to happen would be repeated for ever: traps that nobody represses,
    /// sweeps that fail, and what bad cables do.
    pub fn has_only_repeats(&self) -> bool {
        self.timers.count() <= usize::from(self.builtin_will_repeat()) + self.timers_of_bad_cables()
    }

    /// Does what has had to wait: queued packets, timers that are due, and the built-in manager.
    /// They take turns, so that none can starve another. True if the budget ran out first.
    #[inline]
    pub fn step(&mut self, budget: usize) -> bool {
        self.cx.poll_completion_queues();
        self.has_work() && self.work(budget)
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.senders.is_empty() || self.has_timer_due() || self.builtin_wants_turn()
    }

    #[inline]
    fn has_timer_due(&self) -> bool {
        self.next_deadline().is_some_and(|deadline| deadline <= self.now())
    }

    fn work(&mut self, budget: usize) -> bool {
        let (mut spent, mut packets_since_turn) = (0, 0);
        while self.has_work() {
            if spent >= budget {
                return true;
            }
            if let Some(port) = self.senders.pop_front() {
                self.end_port_mut(port).is_sender = false;
                self.run_core(port, |core, cx, env| core.transmit_waiting(cx, env));
                spent += PACKET_COST;
                packets_since_turn += 1;
            }
            if self.has_timer_due() {
                self.fire_timer();
                spent += TIMER_COST;
            }
            let is_managers_turn =
                self.senders.is_empty() || packets_since_turn >= PACKETS_BETWEEN_TURNS;
            if is_managers_turn && self.builtin_wants_turn() {
                self.give_builtin_a_turn();
                spent += MANAGER_TURN_COST;
                packets_since_turn = 0;
            }
            self.cx.poll_completion_queues();
        }
        false
    }

    /// Fires the first alarm and sends the first trap, each if it is due.
    fn fire_timer(&mut self) {
        match self.timers.pop_due(self.now()) {
            Some(Alarm::Core(port)) => {
                self.end_port_mut(port).alarm = None;
                self.run_core(port, |core, cx, env| core.handle_timeout(cx, env));
            }
            Some(Alarm::Arrival(number)) => self.end_delay(number),
            Some(Alarm::Manager) => self.request_sweep(),
            Some(Alarm::Link(port)) => self.handle_link_alarm(port),
            None => {}
        }
        let SubnetState { fabric, firmware, now } = &mut self.subnet;
        match firmware.poll_trap(fabric, &mut self.cx.pools, *now) {
            Some((port, to, Ok(mad))) => {
                self.run_core(port, |core, cx, env| core.send_for_driver(cx, env, &to, mad));
            }
            Some((_, _, Err(_))) => self.cx.dropped(DropReason::PoolEmpty),
            None => {}
        }
    }

    fn end_port_mut(&mut self, port: PortId) -> &mut EndPort {
        self.end_ports[port.index()].get_or_insert_with(|| EndPort::new(self.subnet.kind(port)))
    }

    /// Calls a core, and then carries all the packets that this leads to.
    #[inline]
    fn run_core<T>(
        &mut self,
        port: PortId,
        call: impl FnOnce(&mut Core<Tag>, &mut Context, &mut Environment<'_>) -> T,
    ) -> T {
        let result = self.call_core(port, call);
        self.carry_packets();
        result
    }

    /// Calls a core, and notes what it is left waiting for. What it transmits stays on the wire.
    #[inline]
    fn call_core<T>(
        &mut self,
        port: PortId,
        call: impl FnOnce(&mut Core<Tag>, &mut Context, &mut Environment<'_>) -> T,
    ) -> T {
        let Self { subnet, cx, end_ports, files, wire, senders, timers, .. } = self;
        let end_port =
            end_ports[port.index()].get_or_insert_with(|| EndPort::new(subnet.kind(port)));
        let EndPort { core, is_sender, alarm, pcie_bytes } = &mut **end_port;
        let firmware = subnet.firmware_of(port);
        let result = call(core, cx, &mut Environment { firmware, files, wire, pcie_bytes });

        if !*is_sender && core.waiting_packets() != [0, 0] {
            *is_sender = true;
            senders.push_back(port);
        }
        if let Some(deadline) = core.next_deadline()
            && alarm.is_none_or(|alarm| deadline < alarm.at)
            && let Some(later) = alarm.replace(timers.set(deadline, Alarm::Core(port)))
        {
            timers.cancel(later);
        }
        if subnet.fabric.has_changes() || subnet.firmware.has_reports() {
            self.absorb_changes();
        }
        result
    }

    /// Tells the firmware of links that have changed, and the observers of ports that have. This
    /// comes before the response to the SMP that caused it is carried or read.
    fn absorb_changes(&mut self) {
        while let Some(change) = self.subnet.fabric.take_change() {
            let port = self.subnet.fabric.end_port(change.port);
            self.subnet.firmware_of(port).link_changed(change);
            self.subnet.fabric.reroute_flows(self.subnet.now);
            self.tell_builtin_of_link(port);
        }
        while let Some(report) = self.subnet.firmware.take_report() {
            match report {
                Report::Refused(request, reason) => self.note_refusal(&request, reason),
                Report::LinkEventMoved(port) => self.set_link_alarm(port),
                Report::Changed(port) => self.observers.port_changed(&self.subnet, port),
            }
        }
    }
}
