//! One port of a node, with the settings that decide what happens to a packet there.

use madlab_mad::attr::{Mtu, PhysicalState, PortState, Rate, Rates};
use madlab_mad::wire::{Flavor, Guid, Lid, PKey};

use crate::{Counters, Fabric, NodeId};

/// Names a port of a [`Fabric`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(pub(crate) u32);

impl PortId {
    /// A small number that no other port has.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One port of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// Its node.
    pub node: NodeId,
    /// Its number on the node.
    pub number: u8,
    /// Its GUID, which on a switch is that of port 0.
    pub guid: Guid,
    /// An end port's base LID.
    pub lid: Lid,
    /// An end port's LID mask count.
    pub lmc: u8,
    /// Its logical state. [`Fabric`] moves it to Down and Init.
    pub state: PortState,
    /// The rates that its hardware has.
    pub supported: Rates,
    /// The rates that it offers when its link next trains.
    pub enabled: Rates,
    /// The data lanes that it uses.
    pub operational_vls: u8,
    /// The largest payload that it sends.
    pub mtu: Mtu,
    /// On a switch, whether it checks the P_Key of packets that come in.
    pub enforce_inbound: bool,
    /// On a switch, whether it checks the P_Key of packets that go out.
    pub enforce_outbound: bool,
    pub(crate) physical: PhysicalState,
    pub(crate) rate: Rate,
    pub(crate) cable: Option<Cable>,
    /// The node's port count, kept here too so that a hop need not fetch the node.
    pub(crate) siblings: u8,
    /// Whether the node is a switch, kept here for the same reason.
    pub(crate) on_switch: bool,
    pub(crate) tables: Option<Box<Tables>>,
    /// What it has counted.
    pub counters: Counters,
}

/// A cable, as one of its ends sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cable {
    pub peer: PortId,
    pub pulled: bool,
    /// Set on a degraded link.
    pub limit: Option<Rate>,
}

/// The tables that have been written. Until then a port has the shared defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tables {
    pub pkeys: Option<Vec<PKey>>,
    /// By input port, the VL of each SL in four bits, SL 0 first.
    pub lanes: Vec<u64>,
}

/// SL n on VL n, wrapped round at each number of lanes that a port can have.
fn default_lanes(vls: u8) -> u64 {
    match vls {
        0..2 => 0,
        2..4 => 0x0101_0101_0101_0101,
        4..8 => 0x0123_0123_0123_0123,
        _ => 0x0123_4567_0123_4567,
    }
}

impl Port {
    /// The port at the other end of its cable, even if that has been pulled.
    #[inline]
    pub fn cabled_to(&self) -> Option<PortId> {
        self.cable.map(|cable| cable.peer)
    }

    /// Whether it has a cable that has been pulled.
    pub fn is_cable_pulled(&self) -> bool {
        self.cable.is_some_and(|cable| cable.pulled)
    }

    /// The port at the other end of its link, if that is up.
    #[inline]
    pub fn peer(&self) -> Option<PortId> {
        self.cabled_to().filter(|_| self.state != PortState::DOWN)
    }

    /// Its physical state.
    #[inline]
    pub fn physical_state(&self) -> PhysicalState {
        self.physical
    }

    /// The rate that its link last trained to.
    #[inline]
    pub fn rate(&self) -> Rate {
        self.rate
    }

    /// Whether `lid` is one of its own.
    #[inline]
    pub fn has_lid(&self, lid: Lid) -> bool {
        self.lid.is_unicast() && lid.0 >> self.lmc == self.lid.0 >> self.lmc
    }

    /// The VL of each SL, in four bits each, for packets that came in by port `input`.
    #[inline]
    pub fn lanes(&self, input: u8) -> u64 {
        let written = self.tables.as_ref().and_then(|tables| tables.lanes.get(usize::from(input)));
        written.copied().unwrap_or_else(|| default_lanes(self.operational_vls))
    }

    /// Writes [`Port::lanes`].
    pub fn set_lanes(&mut self, input: u8, lanes: u64) {
        let table = &mut self.tables.get_or_insert_default().lanes;
        if table.len() <= input.into() {
            table.resize(usize::from(input) + 1, default_lanes(self.operational_vls));
        }
        table[usize::from(input)] = lanes;
    }

    /// The VL that a packet leaves on.
    #[inline]
    pub fn lane(&self, input: u8, sl: u8) -> u8 {
        (self.lanes(input) >> (60 - 4 * (sl & 0xf))) as u8 & 0xf
    }
}

impl Fabric {
    /// A port's partition keys. Entries past the end are empty.
    #[inline]
    pub fn pkeys(&self, port: PortId) -> &[PKey] {
        let written = self[port].tables.as_ref().and_then(|tables| tables.pkeys.as_deref());
        written.unwrap_or(match self.flavor {
            Flavor::Opa => &[PKey(0x8001), PKey::DEFAULT_LIMITED, PKey::DEFAULT],
            _ => &[PKey::DEFAULT],
        })
    }

    /// Writes `keys` into a port's table, from index `first`.
    pub fn set_pkeys(&mut self, port: PortId, first: usize, keys: &[PKey]) {
        let mut table = self.pkeys(port).to_vec();
        table.resize(table.len().max(first + keys.len()), PKey(0));
        table[first..][..keys.len()].copy_from_slice(keys);
        let used = table.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1);
        if table[..used] != *self.pkeys(port) {
            self[port].tables.get_or_insert_default().pkeys = Some(table[..used].to_vec());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{generated, port};

    fn a_port() -> Port {
        let fabric = generated("star:2");
        fabric[port(&fabric, "switch001:1")].clone()
    }

    #[test]
    fn the_lmc_gives_a_port_a_range_of_lids() {
        let port = Port { lid: Lid(8), lmc: 2, ..a_port() };
        assert_eq!([7, 8, 11, 12].map(|lid| port.has_lid(Lid(lid))), [false, true, true, false]);
    }

    #[test]
    fn a_port_without_a_lid_does_not_have_lid_0() {
        assert!(!a_port().has_lid(Lid(0)));
    }

    #[test]
    fn service_levels_wrap_round_the_operational_lanes() {
        let lane_of_sl_13 = |operational_vls| Port { operational_vls, ..a_port() }.lane(0, 13);
        assert_eq!([1, 2, 4, 8].map(lane_of_sl_13), [0, 1, 1, 5]);
    }

    #[test]
    fn each_input_port_has_its_own_sl_to_vl_table() {
        let mut port = a_port();
        port.set_lanes(2, 0x0700_0000_0000_0000);
        assert_eq!([1, 2, 3].map(|input| port.lane(input, 1)), [1, 7, 1]);
    }

    #[test]
    fn writing_pkeys_keeps_the_other_entries_and_drops_empty_ones_at_the_end() {
        let mut fabric = generated("star:2");
        let host = port(&fabric, "node0001:1");
        fabric.set_pkeys(host, 2, &[PKey(0x8005), PKey(0)]);
        assert_eq!(fabric.pkeys(host), [PKey::DEFAULT, PKey(0), PKey(0x8005)]);
    }

    #[test]
    fn writing_the_default_pkeys_takes_no_memory() {
        let mut fabric = generated("star:2");
        let host = port(&fabric, "node0001:1");
        fabric.set_pkeys(host, 0, &[PKey::DEFAULT, PKey(0)]);
        assert!(fabric[host].tables.is_none());
    }
}
