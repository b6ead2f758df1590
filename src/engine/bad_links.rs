//! Damaged and flapping links, and the timers of their flaps and their thresholds.

use std::time::Duration;

use madlab_fabric::PortId;
use madlab_umad::Result;

use super::{Alarm, Engine};

impl Engine {
    pub(super) fn damage_link(&mut self, name: &str, bit_error_rate: f64) -> Result<()> {
        let ports = self.subnet.fabric.find_cables(name)?;
        self.subnet.fabric.damage(&ports, bit_error_rate)?;
        for port in ports {
            self.subnet.firmware_of(self.subnet.fabric.end_port(port)).damage_changed(port);
        }
        if bit_error_rate == 0.0 {
            // The damage may have cost the manager's last sweep some MADs.
            self.await_repeated_sweep();
        }
        Ok(())
    }

    pub(super) fn flap_link(&mut self, name: &str, every: Duration, down: Duration) -> Result<()> {
        let ports = self.subnet.fabric.find_cables(name)?;
        self.subnet.fabric.flap(&ports, every, down, self.subnet.now)?;
        ports.into_iter().for_each(|port| self.set_alarms_of_cable(port));
        Ok(())
    }

    pub(super) fn restore_link(&mut self, name: &str) -> Result<()> {
        let ports = self.subnet.fabric.find_cables(name)?;
        self.subnet.fabric.restore(&ports);
        ports.into_iter().for_each(|port| self.set_alarms_of_cable(port));
        Ok(())
    }

    fn set_alarms_of_cable(&mut self, port: PortId) {
        for end in self.subnet.fabric[port].cabled_to().into_iter().chain([port]) {
            self.set_link_alarm(end);
        }
    }

    /// Starts the timers of a subnet that has bad cables already, as a saved one may.
    pub(super) fn with_link_alarms(mut self) -> Self {
        let ports: Vec<_> = self.subnet.fabric.ports_of_bad_cables().collect();
        ports.into_iter().for_each(|port| self.set_link_alarm(port));
        self
    }

    pub(super) fn set_link_alarm(&mut self, port: PortId) {
        if let Some(alarm) = self.link_alarms.remove(&port) {
            self.timers.cancel(alarm);
        }
        if let Some(due) = self.subnet.fabric.next_link_event(port) {
            self.link_alarms.insert(port, self.timers.set(due, Alarm::Link(port)));
        }
    }

    pub(super) fn handle_link_alarm(&mut self, port: PortId) {
        self.link_alarms.remove(&port);
        self.subnet.firmware_of(self.subnet.fabric.end_port(port)).handle_link_event(port);
        // Only where the clock ends is the next event no later than this one.
        if self.subnet.fabric.next_link_event(port) > Some(self.now()) {
            self.set_link_alarm(port);
        }
        self.absorb_changes();
    }
}
