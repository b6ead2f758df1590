//! What a Set of PortInfo does to a link in both flavors: its enabled rates, and its states.

use madlab_fabric::{Fabric, Port, PortId};
use madlab_mad::attr::{PhysicalState, PortState, RateMask, Rates};
use madlab_mad::wire::Status;

use super::request::require;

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

/// Checks that a manager may ask a port for these states. It may ask for the present ones.
pub(super) fn check_states(
    port: &Port,
    state: PortState,
    physical: PhysicalState,
) -> Result<(), Status> {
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
