//! The firmware as one end port sees it.

use std::time::Duration;

use madlab_fabric::{Fabric, LinkChange, Node, PortId};
use madlab_mad::Time;
use madlab_mad::wire::{Flavor, Status};

use super::blocks::BlockKey;
use super::ib::fec;
use super::open_traps::Trap;
use super::request::Operation;
use super::state::{Firmware, Report};

/// The firmware of one end port, for the length of one call to its core.
#[derive(Debug)]
pub struct PortFirmware<'a> {
    /// What the firmware of all nodes remembers.
    pub firmware: &'a mut Firmware,
    /// The hardware.
    pub fabric: &'a mut Fabric,
    /// The end port.
    pub port: PortId,
    /// The present.
    pub now: Time,
    /// Whether it answers every request with the status Busy.
    pub busy: bool,
}

impl PortFirmware<'_> {
    /// Says whether a subnet manager runs on this port. A trap tells the present manager.
    pub fn set_is_sm(&mut self, is_sm: bool) {
        self.firmware.settings_mut(self.port).is_sm = is_sm;
        self.report_change(self.port);
        self.raise(Trap::CapabilitiesChanged);
    }

    /// Tells the host and the subnet manager that the node has a new description.
    pub fn description_changed(&mut self) {
        self.report_change(self.port);
        self.raise(Trap::DescriptionChanged);
    }

    /// Reacts to a link of this end port's node that has gone up or down.
    pub fn link_changed(&mut self, change: LinkChange) {
        if self.fabric.flavor() == Flavor::Opa && !change.up {
            let settings = self.firmware.settings_mut(change.port);
            settings.configuration_started = false;
            settings.neighbor_normal = false;
            self.firmware.note_link_down_reason(self.fabric, change);
        }
        self.follow_damage(change.port);
        if change.up {
            fec::link_trained(self, change.port);
        }
        if self.is_switch() {
            self.firmware.settings_mut(self.port).port_state_change = true;
            self.raise(Trap::LinkStateChanged);
        } else {
            self.report_change(self.port);
        }
    }

    #[inline]
    pub(super) fn node(&self) -> &Node {
        self.fabric.node_of(self.port)
    }

    #[inline]
    pub(super) fn is_switch(&self) -> bool {
        // Only a switch has a port 0, and that is its one end port.
        self.fabric[self.port].number == 0
    }

    /// How long ago the node was switched on or restarted.
    pub(super) fn uptime(&self) -> Duration {
        let restart = self.firmware.restarts.get(&self.fabric[self.port].node);
        self.now - restart.copied().unwrap_or(Time::ZERO)
    }

    /// Whether a port has an address. A switch's external ports have none.
    pub(super) fn is_end_port(&self, port: PortId) -> bool {
        self.fabric.end_port(port) == port
    }

    /// The port that a request names by number. On a host, 0 is the port that the request came to.
    pub(super) fn port_numbered(&self, number: u32) -> Result<PortId, Status> {
        if number == 0 {
            return Ok(self.port);
        }
        let port = u8::try_from(number).ok().and_then(|number| self.node().port(number));
        port.ok_or(Status::INVALID_VALUE)
    }

    /// The same on a switch. A host ignores the number, and takes the port that the request came to.
    pub(super) fn switch_port_or_own(&self, number: u32) -> Result<PortId, Status> {
        if self.is_switch() { self.port_numbered(number) } else { Ok(self.port) }
    }

    /// Carries out a Get or Set of a stored block that is all zero until it is written.
    pub(super) fn access_block(&mut self, operation: Operation, key: BlockKey, bytes: &mut [u8]) {
        match operation {
            Operation::Get => self.firmware.blocks.read(key, bytes),
            Operation::Set => self.firmware.blocks.write(key, bytes),
        }
    }

    /// Tells the host of a port, if it has one, that its status may have changed.
    pub(super) fn report_change(&mut self, port: PortId) {
        if self.is_end_port(port) {
            self.firmware.reports.push(Report::Changed(port));
        }
    }

    /// Has a trap sent, if the port knows of a subnet manager.
    pub(super) fn raise(&mut self, trap: Trap) {
        self.raise_at(self.port, trap);
    }

    /// The same for any end port of this node.
    pub(super) fn raise_at(&mut self, port: PortId, trap: Trap) {
        if self.firmware.settings(port).sm_lid.is_unicast() {
            self.firmware.traps.raise(port, trap, self.now);
        }
    }

    /// Passes a manager's ClientReregister on to the host of an end port.
    pub(super) fn reregister_clients(&mut self, port: PortId) {
        let count = &mut self.firmware.settings_mut(port).reregistrations;
        *count = count.wrapping_add(1);
        self.report_change(port);
    }
}
