//! A port in a saved lab.

use madlab_mad::attr::{Mtu, PhysicalState, PortState, Rate, Rates};
use madlab_mad::wire::{Guid, Lid, PKey};
use serde::{Deserialize, Serialize};

use super::{Restored, impossible, is_default, require};
use crate::counters::saved::SavedCounters;
use crate::port::Tables;
use crate::{Node, NodeId, Port};

const MAX_LMC: u8 = 7;
const MAX_DATA_VLS: u8 = 15;
const MAX_PKEYS: usize = 2048;

/// A mask of widths, in which bit n is n lanes, and one of speeds, whose bits from the lowest are
/// SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR and XDR. A single rate has one bit in each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedRates(u16, u16);

impl SavedRates {
    pub fn save(rates: Rates) -> Self {
        let (widths, speeds) = rates.to_bits();
        Self(widths, speeds)
    }

    fn restore(self) -> Restored<Rates> {
        Rates::from_bits(self.0, self.1).ok_or_else(|| impossible("a speed is not known"))
    }

    /// The most that a link may train to. Any number of lanes can be asked for as that.
    pub fn restore_limit(self) -> Restored<Rate> {
        self.restore()?.best().ok_or_else(|| impossible("a rate lacks its width or its speed"))
    }

    /// A rate that a link can run at.
    pub fn restore_one(self) -> Restored<Rate> {
        self.restore_of_hardware()?;
        self.restore_limit()
    }

    fn restore_of_hardware(self) -> Restored<Rates> {
        require(self.0 & 1 == 0, "a link has no lanes")?;
        self.restore()
    }
}

/// The states and the MTU have the codes of PortInfo.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedPort {
    guid: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    lid: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    lmc: u8,
    state: u8,
    physical_state: u8,
    supported: SavedRates,
    /// Unless all that are supported are.
    #[serde(default, skip_serializing_if = "is_default")]
    enabled: Option<SavedRates>,
    active: SavedRates,
    data_vls: u8,
    mtu: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    enforce_inbound: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    enforce_outbound: bool,
    /// Unless it has the flavor's default table.
    #[serde(default, skip_serializing_if = "is_default")]
    pkeys: Option<Vec<u16>>,
    /// By input port, as far as they have been written: the bytes of SLtoVLMappingTable.
    #[serde(default, skip_serializing_if = "is_default")]
    sl_to_vl: Vec<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    counters: SavedCounters,
}

impl SavedPort {
    pub fn save(port: &Port) -> Self {
        let &Port {
            guid,
            lid,
            lmc,
            state,
            supported,
            enabled,
            operational_vls,
            mtu,
            enforce_inbound,
            enforce_outbound,
            physical,
            rate,
            ref tables,
            ref counters,
            // The cables have a list of their own.
            cable: _,
            // These follow from its place among its node's ports.
            node: _,
            number: _,
            siblings: _,
            on_switch: _,
        } = port;
        let Tables { pkeys, lanes } = tables.as_deref().cloned().unwrap_or_default();
        Self {
            guid: guid.0,
            lid: lid.0,
            lmc,
            state: state.0,
            physical_state: physical.0,
            supported: SavedRates::save(supported),
            enabled: (enabled != supported).then(|| SavedRates::save(enabled)),
            active: SavedRates::save(rate.into()),
            data_vls: operational_vls,
            mtu: mtu.0,
            enforce_inbound,
            enforce_outbound,
            pkeys: pkeys.map(|keys| keys.into_iter().map(|key| key.0).collect()),
            sl_to_vl: lanes,
            counters: SavedCounters::save(counters),
        }
    }

    pub fn restore(self, id: NodeId, node: &Node, number: u8) -> Restored<Port> {
        let (state, physical) = (PortState(self.state), PhysicalState(self.physical_state));
        let are_states_possible = match state {
            PortState::DOWN => {
                [PhysicalState::POLLING, PhysicalState::DISABLED].contains(&physical)
            }
            PortState::INIT | PortState::ARMED | PortState::ACTIVE => {
                physical == PhysicalState::LINK_UP
            }
            _ => false,
        };
        require(are_states_possible, "no port has these states")?;
        require(self.lmc <= MAX_LMC, "its LMC is too large")?;
        require(self.data_vls <= MAX_DATA_VLS, "it has too many virtual lanes")?;
        require(Mtu(self.mtu).bytes() != 0, "its MTU is not known")?;
        require(self.pkeys.as_ref().is_none_or(|keys| keys.len() <= MAX_PKEYS), "too many P_Keys")?;
        require(
            self.sl_to_vl.len() <= usize::from(node.port_count) + 1,
            "too many SL-to-VL tables",
        )?;
        let pkeys = self.pkeys.map(|keys| keys.into_iter().map(PKey).collect());
        let tables = Tables { pkeys, lanes: self.sl_to_vl };
        Ok(Port {
            node: id,
            number,
            guid: Guid(self.guid),
            lid: Lid(self.lid),
            lmc: self.lmc,
            state,
            supported: self.supported.restore_of_hardware()?,
            enabled: self.enabled.unwrap_or(self.supported).restore_of_hardware()?,
            operational_vls: self.data_vls,
            mtu: Mtu(self.mtu),
            enforce_inbound: self.enforce_inbound,
            enforce_outbound: self.enforce_outbound,
            physical,
            rate: self.active.restore_one()?,
            cable: None,
            siblings: node.port_count,
            on_switch: node.is_switch(),
            tables: (!is_default(&tables)).then(|| Box::new(tables)),
            counters: self.counters.restore()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_speed_keeps_its_bit() {
        for (bit, speed) in "SDR DDR QDR FDR10 FDR EDR HDR NDR XDR".split(' ').enumerate() {
            let rate = SavedRates(1 << 4, 1 << bit).restore_one().unwrap();
            assert_eq!(rate.to_string(), format!("4x{speed}"));
        }
        assert!(SavedRates(1 << 4, 1 << 9).restore_one().is_err());
    }
}
