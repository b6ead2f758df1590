//! PortInfoExtended: the forward error correction (FEC) that a port has, and that its link uses.

use madlab_fabric::{Fabric, Node, PortId};
use madlab_mad::attr::Speed;
use madlab_mad::attr::ib::PortInfoExtended;
use madlab_mad::wire::{Record, Status};

use crate::firmware::blocks::BlockKey;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request, require};

// A mask of modes has the bit whose number is the mode's code in FECModeActive.
const NO_FEC: u16 = 1 << 0;
const FIRE_CODE: u16 = 1 << 1;
const RS_528_514: u16 = 1 << 2;
const RS_544_514: u16 = 1 << 4;

/// The stored blocks: the modes that have been set, and those that the link last trained with.
const AS_SET: u32 = 0;
const AS_TRAINED: u32 = 1;

type Setter = fn(&mut PortInfoExtended, u16) -> &mut PortInfoExtended;

/// The modes of one speed, and its two fields.
struct Modes {
    speed: Speed,
    supported: u16,
    set_supported: Setter,
    enabled: fn(&PortInfoExtended) -> u16,
    set_enabled: Setter,
}

static BY_SPEED: [Modes; 4] = [
    Modes {
        speed: Speed::Fdr,
        supported: NO_FEC | FIRE_CODE,
        set_supported: PortInfoExtended::set_fdr_fec_supported,
        enabled: PortInfoExtended::fdr_fec_enabled,
        set_enabled: PortInfoExtended::set_fdr_fec_enabled,
    },
    Modes {
        speed: Speed::Edr,
        supported: NO_FEC | RS_528_514,
        set_supported: PortInfoExtended::set_edr_fec_supported,
        enabled: PortInfoExtended::edr_fec_enabled,
        set_enabled: PortInfoExtended::set_edr_fec_enabled,
    },
    Modes {
        speed: Speed::Hdr,
        supported: RS_544_514,
        set_supported: PortInfoExtended::set_hdr_fec_supported,
        enabled: PortInfoExtended::hdr_fec_enabled,
        set_enabled: PortInfoExtended::set_hdr_fec_enabled,
    },
    Modes {
        speed: Speed::Ndr,
        supported: RS_544_514,
        set_supported: PortInfoExtended::set_ndr_fec_supported,
        enabled: PortInfoExtended::ndr_fec_enabled,
        set_enabled: PortInfoExtended::set_ndr_fec_enabled,
    },
];

/// The attribute came with FDR, so slower hardware does not have it.
pub(in crate::firmware) fn has_port_info_extended(node: &Node) -> bool {
    node.best_rate.speed >= Speed::Fdr
}

pub(super) fn port_info_extended(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    if !has_port_info_extended(sma.node()) {
        return Err(Status::UNSUPPORTED);
    }
    let port = sma.port_numbered(request.modifier)?;
    let mut info = stored(sma, port, AS_SET);
    if request.is_set() {
        let given: PortInfoExtended = request.read();
        for modes in modes_of(sma.fabric, port) {
            let wanted = (modes.enabled)(&given);
            require(wanted & !modes.supported == 0)?;
            // As for widths and speeds, 0 asks for no change.
            if wanted != 0 {
                (modes.set_enabled)(&mut info, wanted);
            }
        }
        sma.firmware.blocks.insert(request.block_key(port, AS_SET), info.as_bytes());
    }
    request.answer(info.set_fec_active(active_mode(sma, port)))
}

/// The modes that were set take effect when the port's link comes up.
pub(in crate::firmware) fn link_trained(sma: &mut PortFirmware<'_>, port: PortId) {
    let key = |block| BlockKey::of::<PortInfoExtended>(port, block);
    if let Some(info) = sma.firmware.blocks.get(key(AS_SET)).map(PortInfoExtended::from_bytes) {
        sma.firmware.blocks.insert(key(AS_TRAINED), info.as_bytes());
    }
}

/// The modes of each speed that a port has. A switch's port 0 has no link, and so none.
fn modes_of(fabric: &Fabric, port: PortId) -> impl Iterator<Item = &'static Modes> + use<> {
    let best = fabric[port].supported.best().filter(|_| fabric[port].number != 0);
    BY_SPEED.iter().filter(move |modes| best.is_some_and(|best| modes.speed <= best.speed))
}

/// Until a manager sets them, all the modes that a port supports are enabled.
fn stored(sma: &PortFirmware<'_>, port: PortId, block: u32) -> PortInfoExtended {
    if let Some(bytes) = sma.firmware.blocks.get(BlockKey::of::<PortInfoExtended>(port, block)) {
        return PortInfoExtended::from_bytes(bytes);
    }
    let mut info = *PortInfoExtended::default().set_capability_mask(PortInfoExtended::HAS_FEC);
    for modes in modes_of(sma.fabric, port) {
        (modes.set_supported)(&mut info, modes.supported);
        (modes.set_enabled)(&mut info, modes.supported);
    }
    info
}

/// The strongest mode that both ends had enabled for the link's speed, or else none.
fn active_mode(sma: &PortFirmware<'_>, port: PortId) -> u16 {
    let speed = sma.fabric[port].rate().speed;
    let modes = BY_SPEED.iter().rfind(|modes| modes.speed <= speed);
    let Some((modes, peer)) = modes.zip(sma.fabric[port].peer()) else { return 0 };
    let [near, far] = [port, peer].map(|end| (modes.enabled)(&stored(sma, end, AS_TRAINED)));
    (near & far).checked_ilog2().unwrap_or(0) as u16
}

#[cfg(test)]
mod tests {
    use madlab_fabric::{Profile, Topology};
    use madlab_mad::attr::ib::PortInfo;

    use super::*;
    use crate::firmware::testing::*;

    fn edr_modes(mask: u16) -> PortInfoExtended {
        *PortInfoExtended::default().set_edr_fec_enabled(mask)
    }

    fn active_at_host(star: &mut Star) -> u16 {
        star.get::<PortInfoExtended>(HOST, 0).unwrap().fec_active()
    }

    #[test]
    fn a_port_has_the_modes_of_its_own_speeds() {
        let info: PortInfoExtended = Star::ib().get(SWITCH, 1).unwrap();
        assert_eq!((info.edr_fec_supported(), info.hdr_fec_supported()), (NO_FEC | RS_528_514, 0));
    }

    #[test]
    fn a_mode_that_is_set_takes_effect_at_both_ends_when_the_link_trains() {
        let mut star = Star::ib();
        let info = star.set(SWITCH, 1, &edr_modes(NO_FEC)).unwrap();
        assert_eq!((info.edr_fec_enabled(), active_at_host(&mut star)), (NO_FEC, 2));
        star.fabric.retrain(star.port(HOST));
        star.notice_links();
        assert_eq!(active_at_host(&mut star), 0);
    }

    #[test]
    fn a_mask_of_0_changes_nothing() {
        let mut star = Star::ib();
        let before = star.get(HOST, 0);
        assert_eq!(star.set(HOST, 0, &edr_modes(0)), before);
    }

    #[test]
    fn a_mode_that_the_port_lacks_is_refused() {
        assert_eq!(Star::ib().set(HOST, 0, &edr_modes(RS_544_514)), Err(INVALID));
    }

    #[test]
    fn only_hardware_from_fdr_on_advertises_and_answers_it() {
        let mut topology = Topology::generate("star:2").unwrap();
        topology.apply_profile(HOST, &Profile::load("connectx").unwrap()).unwrap();
        let mut star = Star::of(topology);
        let has_it = [HOST, SWITCH].map(|node| {
            let mask2 = star.get::<PortInfo>(node, 0).unwrap().capability_mask2();
            (mask2 & 2 != 0, star.get::<PortInfoExtended>(node, 0).is_ok())
        });
        assert_eq!(has_it, [(false, false), (true, true)]);
    }
}
