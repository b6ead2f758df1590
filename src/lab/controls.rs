//! Looking at a lab, and doing to it what cannot be done to a real cluster.

use std::path::Path;
use std::time::Duration;

use madlab_fabric::{ActiveFault, Counter, Fault, FaultId};
use madlab_mad::attr::Rate;
use madlab_mad::wire::{Guid, Lid, PKey};
use madlab_umad::Result;

use super::runtime::LONGEST_WAIT_FOR_REPEATS;
use super::{Lab, ask, misunderstood};
use crate::engine::CableSummary;
use crate::engine::control::{Command, Reply};
use crate::report::{CounterReadings, HostSummary, NodeSummary, PortTraffic, Route, Stats};

const SETTLE_PAUSE: Duration = Duration::from_millis(1);

impl Lab {
    /// The time since it started, on its own clock.
    pub fn now(&self) -> Result<Duration> {
        ask!(self, Command::Now, Now)
    }

    /// The LID that a subnet manager has given a node or port.
    pub fn lid(&self, node: &str) -> Result<Lid> {
        ask!(self, Command::Lid(node.into()), Lid)
    }

    /// Every node, in the order of the topology.
    pub fn nodes(&self) -> Result<Vec<NodeSummary>> {
        ask!(self, Command::Nodes(None), Nodes)
    }

    /// One node; with only one port if the name has one.
    pub fn node(&self, node: &str) -> Result<NodeSummary> {
        ask!(self, Command::Node(node.into()), Nodes)?.pop().ok_or_else(misunderstood)
    }

    /// The nodes that a pattern fits; with only the ports that it fits, if it has a PORT.
    pub fn find_nodes(&self, pattern: &str) -> Result<Vec<NodeSummary>> {
        ask!(self, Command::Nodes(Some(pattern.into())), Nodes)
    }

    /// Every host, in the order of the topology.
    pub fn hosts(&self) -> Result<Vec<HostSummary>> {
        ask!(self, Command::Hosts(None), Hosts)
    }

    /// The host of this name.
    pub fn host(&self, name: &str) -> Result<HostSummary> {
        ask!(self, Command::Hosts(Some(name.into())), Hosts)?.pop().ok_or_else(misunderstood)
    }

    /// The way that the forwarding tables lead from a node to a node or a LID, and whether the
    /// partitions let a packet through. No MAD is sent, so [`Lab::path`] has its service level.
    pub fn route(&self, from: &str, to: &str) -> Result<Route> {
        self.route_in(from, to, None)
    }

    pub(super) fn route_in(&self, from: &str, to: &str, pkey: Option<PKey>) -> Result<Route> {
        ask!(self, Command::Route(from.into(), to.into(), pkey), Route)
    }

    /// The counters of a port, of a node's external ports, or of those that a pattern fits. No MAD
    /// is sent.
    pub fn counters(&self, ports: &str) -> Result<Vec<CounterReadings>> {
        ask!(self, Command::Counters(ports.into()), Counters)
    }

    /// Its pools, queues, agents and counts.
    pub fn stats(&self) -> Result<Stats> {
        ask!(self, Command::Stats, Stats).map(|stats| *stats)
    }

    /// What each cabled port has sent and received.
    pub fn port_traffic(&self) -> Result<Vec<PortTraffic>> {
        ask!(self, Command::PortTraffic, PortTraffic)
    }

    /// Waits until the built-in subnet manager has finished any sweep that it has begun.
    ///
    /// A flapping link may give it no rest. Then this waits only for the present sweep and the
    /// next, and for a minute at most.
    pub fn settle(&self) -> Result<()> {
        let mut start = None;
        while ask!(self, Command::SweepActivity, SweepActivity)?.is_some() {
            // A server of an earlier release does not know the question, and has no flaps.
            if let Ok(Reply::Sweeps(Some(sweeps))) = self.command(Command::SweepsWhileFlapping) {
                let now = self.now()?;
                let (earlier_sweeps, began) = *start.get_or_insert((sweeps, now));
                if sweeps.wrapping_sub(earlier_sweeps) >= 2
                    || now - began > LONGEST_WAIT_FOR_REPEATS
                {
                    break;
                }
            }
            self.advance(SETTLE_PAUSE);
        }
        Ok(())
    }

    /// Waits until the capture of [`Builder::pcap`](super::Builder::pcap) has every MAD so far.
    /// The error is the one that has cut it short, such as a full disk.
    pub fn flush_capture(&self) -> Result<()> {
        let progress =
            self.here("have its capture flushed")?.shared.lock().engine.capture_progress();
        progress.map_or(Ok(()), |progress| progress.flush())
    }

    fn change(&self, command: Command) -> Result<()> {
        self.command(command).map(drop)
    }

    /// Pulls the cable of a port, or every cable of a node.
    pub fn link_down(&self, port: &str) -> Result<()> {
        self.change(Command::SetPulled(port.into(), true))
    }

    /// Plugs it, or them, in again.
    pub fn link_up(&self, port: &str) -> Result<()> {
        self.change(Command::SetPulled(port.into(), false))
    }

    /// Cables two ports together that have no cable, or a pulled one.
    pub fn link_add(&self, one: &str, other: &str) -> Result<()> {
        self.change(Command::AddCable(one.into(), other.into()))
    }

    /// Has a link retrain to no more than `limit`; with `None`, to its full rate.
    pub fn link_degrade(&self, port: &str, limit: Option<Rate>) -> Result<()> {
        self.change(Command::LimitRate(port.into(), limit))
    }

    /// Has a cable flip this share of its bits, such as `1e-9`; 0 mends it. Both its ends count
    /// errors and send traps, and it loses MADs. From `1e-2` on its link stays down.
    pub fn link_damage(&self, port: &str, bit_error_rate: f64) -> Result<()> {
        self.change(Command::DamageLink(port.into(), bit_error_rate))
    }

    /// Takes a link down now and again after `every`, each time for `down_for`, until
    /// [`Lab::link_restore`].
    pub fn link_flap(&self, port: &str, every: Duration, down_for: Duration) -> Result<()> {
        self.change(Command::FlapLink { ports: port.into(), every, down_for })
    }

    /// Mends a cable, ends its flapping, and has its link retrain to its full rate. A cable that
    /// has been pulled stays out.
    pub fn link_restore(&self, port: &str) -> Result<()> {
        self.change(Command::RestoreLink(port.into()))
    }

    /// The cable of a port, every cable of a node, or those that a pattern fits. No MAD is sent;
    /// [`read_cable`](crate::read_cable) asks the node.
    pub fn cables(&self, ports: &str) -> Result<Vec<CableSummary>> {
        ask!(self, Command::Cables(ports.into()), Cables)
    }

    /// Changes the memory of those cables by each `Field=value`, such as `Temperature=71.5`, or not
    /// at all if one is wrong. The fields are those of [`CablePage`](crate::attr::CablePage).
    pub fn set_cable(
        &self,
        ports: &str,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        self.change(Command::SetCable(ports.into(), fields.into_iter().map(Into::into).collect()))
    }

    /// Switches a node off and on: its links bounce, and it has lost its LID, tables and counts.
    pub fn reboot(&self, node: &str) -> Result<()> {
        self.change(Command::Restart(node.into()))
    }

    /// Changes a port's LID behind the subnet manager's back.
    pub fn set_lid(&self, node: &str, lid: Lid, lmc: u8) -> Result<()> {
        self.set_addresses(node, Some((lid, lmc)), None)
    }

    /// Changes the GUID of a host's port, or of a node and with it those of its ports.
    pub fn set_guid(&self, node: &str, guid: Guid) -> Result<()> {
        self.set_addresses(node, None, Some(guid))
    }

    /// Does [`Lab::set_lid`], with a LID and an LMC, and [`Lab::set_guid`] in one step. So the
    /// node may be named by the LID or the GUID that it loses.
    pub fn set_addresses(
        &self,
        node: &str,
        lid: Option<(Lid, u8)>,
        guid: Option<Guid>,
    ) -> Result<()> {
        self.change(Command::SetAddresses(node.into(), lid, guid))
    }

    /// Gives a node a description of up to 64 bytes, by which it is named from then on. Trap 144
    /// tells the subnet manager, and [`Lab::settle`] waits until the built-in one knows.
    pub fn set_description(&self, node: &str, description: &str) -> Result<()> {
        self.change(Command::SetDescription(node.into(), description.into()))
    }

    /// The names that its nodes have from a node name map.
    pub fn node_names(&self) -> Result<crate::NodeNameMap> {
        ask!(self, Command::NodeNames, NodeNames)
    }

    /// Has nodes found and shown by the names of a map too, in place of an earlier map's. Their
    /// descriptions, and so all that a MAD can read, stay as they are.
    pub fn set_node_names(&self, map: &crate::NodeNameMap) -> Result<()> {
        self.change(Command::SetNodeNames(map.clone()))
    }

    /// Gives a port's counter a value, in the unit that the port's PMA counts in.
    pub fn set_counter(&self, port: &str, counter: Counter, value: u64) -> Result<()> {
        self.change(Command::SetCounter(port.into(), counter, value))
    }

    /// Has a port's counter grow by itself. A rate of 0 stops that.
    pub fn grow_counter(&self, port: &str, counter: Counter, per_second: f64) -> Result<()> {
        self.change(Command::GrowCounter(port.into(), counter, per_second))
    }

    /// Adds a fault.
    pub fn add_fault(&self, fault: Fault) -> Result<FaultId> {
        self.add_faults([fault])?.pop().ok_or_else(misunderstood)
    }

    /// Adds all of these faults, or none if one is refused.
    pub fn add_faults(&self, faults: impl IntoIterator<Item = Fault>) -> Result<Vec<FaultId>> {
        ask!(self, Command::AddFaults(faults.into_iter().collect()), FaultIds)
    }

    /// Its faults, oldest first.
    pub fn faults(&self) -> Result<Vec<ActiveFault>> {
        ask!(self, Command::Faults, Faults)
    }

    /// Removes a fault. The MADs that only it held back have arrived when this returns.
    pub fn remove_fault(&self, fault: FaultId) -> Result<()> {
        self.remove_faults(Some(fault))
    }

    /// Removes every fault. The MADs that they held back have arrived when this returns.
    pub fn clear_faults(&self) -> Result<()> {
        self.remove_faults(None)
    }

    fn remove_faults(&self, only: Option<FaultId>) -> Result<()> {
        self.change(Command::ClearFaults(only))?;
        while ask!(self, Command::IsReleasingMads, IsReleasingMads)? {
            self.advance(SETTLE_PAUSE);
        }
        Ok(())
    }

    /// Keeps a host's or a node's sysfs and devices under `root`, for as long as this handle lives. This is
    /// the lab of the number `lab` among those that have adapters there.
    #[doc(hidden)]
    pub fn mirror(&self, node: Option<&str>, root: &Path, lab: u8) -> Result<()> {
        self.change(Command::Mirror(node.map(Into::into), root.into(), lab))
    }
}
