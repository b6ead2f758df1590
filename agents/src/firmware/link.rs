//! What a Set of PortInfo does to a link in both flavors: its enabled rates, and its states.

use madlab_fabric::{Fabric, Port, PortId};
use madlab_mad::attr::{PhysicalState, PortState, RateMask, Rates};
use madlab_mad::wire::{Lid, Status};

use super::request::require;

/// Checks that a mask of enabled widths or speeds has only those that the port supports, unless it
/// is `all`, which asks for every one.
pub(super) fn check_supported(given: u16, supported: u8, all: &[u16]) -> Result<(), Status> {
    require(given & !u16::from(supported) == 0 || all.contains(&given))
}

/// Checks a new LID or MasterSMLID of an end port. Once a port is armed it cannot do without them.
/// A base port 0 is always Active, so it may be given 0 for as long as it has 0.
pub(super) fn check_lid(
    port: &Port,
    has_link: bool,
    present: Lid,
    given: u32,
) -> Result<(), Status> {
    let is_needed = if has_link { port.state > PortState::INIT } else { present != Lid(0) };
    require(given <= Lid::MAX_UNICAST.0.into() && !(given == 0 && is_needed))
}

/// `enabled` after a Set of one of its fields, where 0 changes nothing.
pub(super) fn enable_rates(
    enabled: Rates,
    supported: Rates,
    field: RateMask,
    given: u8,
) -> Result<Rates, Status> {
    let supported = supported.mask(field);
    if given == 0 || supported == 0 {
        return Ok(enabled);
    }
    require(given & supported != 0)?;
    Ok(enabled.with_mask(field, given & supported))
}

/// Checks that a manager may ask a port for these states. It may ask for the present ones, unless
/// the hardware is strict.
pub(super) fn check_states(
    fabric: &Fabric,
    id: PortId,
    state: PortState,
    physical: PhysicalState,
) -> Result<(), Status> {
    let port = &fabric[id];
    if fabric.hardware(id).strict_port_states {
        check_states_strictly(state, physical)?;
    }
    let keeps_link = physical == PhysicalState::NO_CHANGE || physical == PhysicalState::LINK_UP;
    require(physical <= PhysicalState::DISABLED || physical == port.physical_state())?;
    require(keeps_link || port.number != 0)?;
    require(match state {
        PortState::NO_CHANGE | PortState::DOWN => true,
        _ if state == port.state => true,
        PortState::ARMED => port.state == PortState::INIT && keeps_link,
        PortState::ACTIVE => port.state == PortState::ARMED && keeps_link,
        _ => false,
    })
}

/// The rules of Linux's qib driver, which takes no state that only a port itself can enter, and a
/// physical state only together with Down or with no change of the logical one.
fn check_states_strictly(state: PortState, physical: PhysicalState) -> Result<(), Status> {
    require(state != PortState::INIT && physical <= PhysicalState::DISABLED)?;
    require(physical == PhysicalState::NO_CHANGE || state <= PortState::DOWN)
}

/// Moves a port to the states that [`check_states`] has allowed.
pub(super) fn change_states(
    fabric: &mut Fabric,
    port: PortId,
    state: PortState,
    physical: PhysicalState,
) {
    match (physical, state) {
        (PhysicalState::DISABLED, _) => fabric.disable(port),
        // The port at the other end polls, and so wakes one that sleeps.
        (PhysicalState::POLLING | PhysicalState::SLEEP, _) => fabric.retrain(port),
        (_, PortState::NO_CHANGE) => {}
        (_, PortState::DOWN) if fabric[port].number == 0 => fabric[port].state = PortState::INIT,
        (_, PortState::DOWN) => fabric.reinitialize(port),
        (_, state) => fabric[port].state = state,
    }
}
