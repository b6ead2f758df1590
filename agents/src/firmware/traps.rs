//! The MADs of traps, which go to the subnet manager again and again until it represses them.

use std::time::Duration;

use madlab_fabric::{Fabric, PortId};
use madlab_mad::Time;
use madlab_mad::attr::{ib, opa};
use madlab_mad::pool::{Buffer, PoolEmpty, Pools};
use madlab_mad::stack::{PKeyChoice, Peer};
use madlab_mad::wire::{
    Attribute, Flavor, Gid, Header, MadSize, Method, MgmtClass, PKey, Record, SmpHeader, data_range,
};

use super::open_traps::Trap;
use super::state::Firmware;

/// In either flavor, a trap's headers and its Notice take this many bytes.
const TRAP_LEN: usize = 128;

impl Firmware {
    /// When [`Firmware::poll_trap`] next has something.
    #[inline]
    pub fn next_trap(&self) -> Option<Time> {
        self.traps.next_due()
    }

    /// A trap that is due: the end port that sends it, where it goes, and the MAD.
    pub fn poll_trap(
        &mut self,
        fabric: &Fabric,
        pools: &mut Pools,
        now: Time,
    ) -> Option<(PortId, Peer, Result<Buffer, PoolEmpty>)> {
        let (port, trap, tid) = self.traps.take_due(now)?;
        let (settings, flavor) = (self.settings(port), fabric.flavor());
        // A port that has restarted has forgotten its manager, and drops the trap.
        let lid = Some(settings.sm_lid).filter(|lid| lid.is_unicast())?;
        let pkey = PKeyChoice::Key(PKey::DEFAULT_LIMITED);
        let to = Peer { lid, sl: settings.sm_sl, pkey, ..Peer::default() };

        let mut mad = [0; TRAP_LEN];
        let mut header = Header::new(flavor, MgmtClass::SUBNET, Method::TRAP);
        header.set_tid(tid).set_attribute_id(ib::Notice::ID).write_to(&mut mad);
        SmpHeader::default().set_m_key(settings.m_key).write_to(&mut mad[Header::LEN..]);
        let data = &mut mad[data_range(&header).start..];
        if flavor == Flavor::Opa {
            self.opa_notice(fabric, port, trap).write_to(data);
        } else {
            self.ib_notice(fabric, port, trap).write_to(data);
        }

        // SubnetTimeout is a power of two of 4.096 µs. The pause stays between 0.5 s and 17 s.
        let pause = Duration::from_nanos(4096 << settings.subnet_timeout.clamp(17, 22));
        self.traps.send_at(now + pause, port, trap, tid);
        let size = MadSize::of(flavor, flavor.base_version());
        Some((port, to, pools.fill(size, &mad, &[], size.wire_len(TRAP_LEN))))
    }

    fn ib_notice(&self, fabric: &Fabric, port: PortId, trap: Trap) -> ib::Notice {
        let lid = fabric[port].lid;
        let details = match trap {
            Trap::LinkStateChanged => padded(ib::Trap128::default().set_lid(lid)),
            Trap::CapabilitiesChanged => padded(
                ib::Trap144::default()
                    .set_lid(lid)
                    .set_capability_mask(self.capability_mask(fabric, port)),
            ),
            Trap::BadMkey(smp) => padded(
                ib::Trap256::default()
                    .set_lid(smp.from)
                    .set_method(smp.header.method())
                    .set_attribute_id(smp.header.attribute_id())
                    .set_modifier(smp.header.modifier())
                    .set_m_key(smp.m_key),
            ),
            Trap::BadPkey(packet) => padded(
                ib::Trap257::default()
                    .set_slid(packet.slid)
                    .set_dlid(packet.dlid)
                    .set_key(packet.pkey.0.into())
                    .set_sl(packet.sl),
            ),
        };
        *ib::Notice::default()
            .set_is_generic(true)
            .set_kind(trap.notice_type())
            .set_producer_type(fabric.node_of(port).kind)
            .set_trap_number(trap.number())
            .set_issuer_lid(lid)
            .set_details(details)
    }

    fn opa_notice(&self, fabric: &Fabric, port: PortId, trap: Trap) -> opa::Notice {
        let lid = fabric[port].lid.0.into();
        let details = match trap {
            Trap::LinkStateChanged => padded(opa::Trap128::default().set_lid(lid)),
            Trap::CapabilitiesChanged => padded(
                opa::Trap144::default()
                    .set_lid(lid)
                    .set_capability_mask(self.capability_mask(fabric, port)),
            ),
            Trap::BadMkey(smp) => padded(
                opa::Trap256::default()
                    .set_lid(smp.from.0.into())
                    .set_method(smp.header.method())
                    .set_attribute_id(smp.header.attribute_id())
                    .set_modifier(smp.header.modifier())
                    .set_m_key(smp.m_key),
            ),
            Trap::BadPkey(packet) => padded(
                opa::Trap257::default()
                    .set_slid(packet.slid.0.into())
                    .set_dlid(packet.dlid.0.into())
                    .set_key(packet.pkey.0.into())
                    .set_sl(packet.sl),
            ),
        };
        *opa::Notice::default()
            .set_is_generic(true)
            .set_kind(trap.notice_type())
            .set_producer_type(fabric.node_of(port).kind)
            .set_trap_number(trap.number())
            .set_issuer_lid(lid)
            .set_issuer_gid(Gid::new(self.settings(port).gid_prefix, fabric[port].guid))
            .set_details(details)
    }
}

/// A trap's details, at the length that a Notice has for them.
fn padded<const LEN: usize>(details: &impl Record) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    details.write_to(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use madlab_mad::stack::Verdict;
    use madlab_mad::wire::{Envelope, Lid, Tid};

    use super::super::testing::*;
    use super::*;

    const PAUSE: Duration = Duration::from_nanos(4096 << 18);

    /// A star whose switch and first host have LID 5, and know their manager.
    fn managed() -> Star {
        let mut star = Star::ib();
        for node in [HOST, SWITCH] {
            star.change_port(node, 0, |info| info).unwrap();
        }
        star
    }

    fn tids(star: &mut Star) -> Vec<Tid> {
        star.traps().iter().map(|(_, mad)| Header::from_bytes(mad).tid()).collect()
    }

    fn repress(tid: Tid) -> Mad {
        let mut mad = get::<ib::Notice>(0);
        mad.header.set_method(Method::TRAP_REPRESS).set_tid(tid);
        mad
    }

    #[test]
    fn a_port_that_knows_no_manager_sends_no_trap() {
        let mut star = Star::ib();
        star.at(HOST).set_is_sm(true);
        assert_eq!(star.firmware.next_trap(), None);
    }

    #[test]
    fn a_trap_goes_to_the_managers_lid_and_sl() {
        let mut star = managed();
        star.change_port(HOST, 0, |info| info.set_sm_sl(3)).unwrap();
        star.at(HOST).set_is_sm(true);
        let (to, _) = star.traps()[0];
        assert_eq!((to.lid, to.sl), (SM_LID, 3));
    }

    #[test]
    fn a_trap_is_repeated_with_its_tid_after_the_subnet_timeout() {
        let mut star = managed();
        star.at(HOST).set_is_sm(true);
        let rounds = [(); 3].map(|()| {
            let sent = tids(&mut star);
            star.advance(PAUSE / 2);
            sent
        });
        assert_eq!(rounds, [vec![Tid(1)], vec![], vec![Tid(1)]]);
    }

    #[test]
    fn only_a_repress_with_its_tid_stops_a_trap() {
        let mut star = managed();
        star.at(HOST).set_is_sm(true);
        let is_open = [Tid(2), Tid(1)].map(|tid| {
            assert_eq!(star.process(HOST, &repress(tid)).0, Verdict::Consumed);
            star.firmware.next_trap().is_some()
        });
        assert_eq!(is_open, [true, false]);
    }

    #[test]
    fn the_repress_of_an_agents_trap_is_for_that_agent() {
        assert_eq!(managed().process(HOST, &repress(Tid(1 << 32 | 1))).0, Verdict::Pass);
    }

    #[test]
    fn a_new_change_replaces_the_open_trap() {
        let mut star = managed();
        star.at(HOST).set_is_sm(true);
        star.at(HOST).set_is_sm(false);
        assert_eq!(tids(&mut star), [Tid(2)]);
    }

    #[test]
    fn more_bad_keys_send_no_more_traps() {
        let mut star = managed();
        let sent = [(); 2].map(|()| {
            star.at(HOST).bad_pkey(&Envelope::default());
            star.traps().len()
        });
        assert_eq!(sent, [1, 0]);
    }

    #[test]
    fn trap_128_names_the_switch_whose_link_changed() {
        let mut star = managed();
        star.fabric.disable(star.port(HOST));
        star.notice_links();
        let notice: ib::Notice = star.notice();
        assert_eq!((notice.trap_number(), notice.kind(), notice.issuer_lid()), (128, 1, Lid(5)));
        assert_eq!(notice.details()[..2], [0, 5]);
    }

    #[test]
    fn trap_144_has_the_new_capability_mask() {
        let mut star = managed();
        star.at(HOST).set_is_sm(true);
        let mask = star.get::<ib::PortInfo>(HOST, 0).unwrap().capability_mask();
        let notice: ib::Notice = star.notice();
        assert_eq!((notice.trap_number(), notice.kind()), (144, 4));
        assert_eq!(notice.details()[..10], [&[0, 0, 0, 5, 0, 0][..], &mask.to_be_bytes()].concat());
    }
}
