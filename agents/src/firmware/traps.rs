//! The MADs of traps, which go to the subnet manager again and again until it represses them.

use std::time::Duration;

use madlab_fabric::{Fabric, PortId};
use madlab_mad::Time;
use madlab_mad::attr::{PortState, ib, opa};
use madlab_mad::pool::{Buffer, PoolEmpty, Pools};
use madlab_mad::stack::{PKeyChoice, Peer};
use madlab_mad::wire::{
    Attribute, Flavor, Gid, Header, Lid, MadSize, Method, MgmtClass, PKey, Record, data_range,
};

use super::capabilities::capability_mask2;
use super::open_traps::{BadMkey, ReturnRoute, Trap};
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
        let (port, trap, tid) = loop {
            let due @ (port, ..) = self.traps.take_due(now)?;
            // A port that has restarted has forgotten its manager, and a host sends traps only
            // while its port is Active. Otherwise the trap is dropped.
            let is_up = fabric[port].number == 0 || fabric[port].state == PortState::ACTIVE;
            if is_up && self.settings(port).sm_lid.is_unicast() {
                break due;
            }
        };
        let (settings, flavor) = (self.settings(port), fabric.flavor());
        let pkey = PKeyChoice::Key(PKey::DEFAULT_LIMITED);
        let to = Peer { lid: settings.sm_lid, sl: settings.sm_sl, pkey, ..Peer::default() };

        let mut mad = [0; TRAP_LEN];
        let mut header = Header::new(flavor, MgmtClass::SUBNET, Method::TRAP);
        header.set_tid(tid).set_attribute_id(ib::Notice::ID).write_to(&mut mad);
        // Its M_Key stays 0, so that whoever receives it does not learn the port's.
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
            // Only Omni-Path's links change their width while they are up.
            Trap::LinkStateChanged | Trap::LinkWidthChanged => {
                padded(ib::Trap128::default().set_lid(lid))
            }
            Trap::Threshold { port, .. } => {
                padded(ib::Trap129::default().set_lid(lid).set_port(port))
            }
            Trap::CapabilitiesChanged | Trap::DescriptionChanged => padded(
                ib::Trap144::default()
                    .set_lid(lid)
                    .set_other_local_changes(trap.change_flags() != 0)
                    .set_change_flags(trap.change_flags())
                    .set_capability_mask2(capability_mask2(fabric.node_of(port)))
                    .set_capability_mask(self.capability_mask(fabric, port)),
            ),
            Trap::BadMkey(smp) => padded(&ib_bad_m_key(&smp)),
            Trap::BadPkey(packet) => padded(
                ib::Trap257::default()
                    .set_slid(packet.slid)
                    .set_dlid(packet.dlid)
                    .set_key(packet.pkey.0.into())
                    .set_sl(packet.sl)
                    .set_source_qp(packet.source_qp.into())
                    .set_dest_qp(packet.dest_qp),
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
            Trap::Threshold { port, .. } => {
                padded(opa::Trap129::default().set_lid(lid).set_port(port))
            }
            Trap::LinkWidthChanged => padded(opa::Trap2048::default().set_lid(lid)),
            Trap::CapabilitiesChanged | Trap::DescriptionChanged => padded(
                opa::Trap144::default()
                    .set_lid(lid)
                    .set_change_flags(trap.change_flags())
                    .set_capability_mask(self.capability_mask(fabric, port)),
            ),
            Trap::BadMkey(smp) => padded(&opa_bad_m_key(&smp)),
            Trap::BadPkey(packet) => padded(
                opa::Trap257::default()
                    .set_slid(packet.slid.0.into())
                    .set_dlid(packet.dlid.0.into())
                    .set_key(packet.pkey.0.into())
                    .set_sl(packet.sl)
                    .set_source_qp(packet.source_qp.into())
                    .set_dest_qp(packet.dest_qp),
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

fn ib_bad_m_key(smp: &BadMkey) -> ib::Trap256 {
    let mut details = *ib::Trap256::default()
        .set_lid(smp.from)
        .set_method(smp.header.method())
        .set_attribute_id(smp.header.attribute_id())
        .set_modifier(smp.header.modifier())
        .set_m_key(smp.m_key);
    if let Some(route) = smp.route {
        details
            .set_is_directed(true)
            .set_dr_slid(route.dr_slid.map_or(Lid::PERMISSIVE, |lid| Lid(lid as u16)))
            .set_is_path_truncated(route.hops > ReturnRoute::ROOM)
            .set_hop_count(route.hops.min(ReturnRoute::ROOM))
            .set_return_path(route.ports);
    }
    details
}

fn opa_bad_m_key(smp: &BadMkey) -> opa::Trap256 {
    let mut details = *opa::Trap256::default()
        .set_lid(smp.from.0.into())
        .set_method(smp.header.method())
        .set_attribute_id(smp.header.attribute_id())
        .set_modifier(smp.header.modifier())
        .set_m_key(smp.m_key);
    if let Some(route) = smp.route {
        details
            .set_is_directed(true)
            .set_dr_slid(route.dr_slid.unwrap_or(u32::MAX))
            .set_is_path_truncated(route.hops > ReturnRoute::ROOM)
            .set_hop_count(route.hops.min(ReturnRoute::ROOM))
            .set_return_path(route.ports);
    }
    details
}

/// A trap's details, at the length that a Notice has for them.
fn padded<const LEN: usize>(details: &impl Record) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    details.write_to(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use madlab_mad::stack::{Arrival, Verdict};
    use madlab_mad::wire::route::Directed;
    use madlab_mad::wire::{DrPath, Envelope, Tid};

    use super::super::testing::*;
    use super::*;

    const PAUSE: Duration = Duration::from_nanos(4096 << 18);

    /// A star whose switch and first host have LID 5, and know their manager. The host is Active.
    fn managed() -> Star {
        let mut star = Star::ib();
        for node in [HOST, SWITCH] {
            star.change_port(node, 0, |info| info).unwrap();
        }
        activate(star)
    }

    fn activate(mut star: Star) -> Star {
        let port = star.port(HOST);
        star.fabric[port].state = PortState::ACTIVE;
        star
    }

    fn with_m_key(flavor: Flavor) -> Star {
        if flavor == Flavor::Opa {
            let mut star = Star::opa();
            star.change_opa_port(HOST, 0, |info| info.set_m_key(7)).unwrap();
            return activate(star);
        }
        let mut star = managed();
        star.change_port(HOST, 0, |info| info.set_m_key(7)).unwrap();
        star
    }

    /// A star whose host was sent a Set without its M_Key, which entered hop `n` by port `10 + n`.
    fn after_directed_violation(flavor: Flavor, hops: u8) -> Star {
        let mut smp = [0; 256];
        Header::new(flavor, MgmtClass::SUBNET_DIRECTED, Method::SET).write_to(&mut smp);
        let path = DrPath::new(&vec![1; hops.into()]).unwrap();
        Directed::start(&mut smp, flavor, &path, [None, None]);
        let mut route = Directed::read(&smp, flavor);
        for hop in 1..=hops {
            route.point_at(&mut smp, hop);
            route.record_entry(&mut smp, 10 + hop);
        }
        let mut star = with_m_key(flavor);
        let (header, from) = (Header::from_bytes(&smp), Peer::default());
        star.process_bytes(
            HOST,
            &Arrival {
                header,
                from,
                entry: 1,
                local: false,
                handed_over: false,
                left_to_agent: false,
            },
            &smp,
        );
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
    fn a_host_that_is_not_active_sends_no_trap() {
        let mut star = managed();
        star.change_port(HOST, 0, |info| info.set_state(PortState::DOWN)).unwrap();
        star.at(HOST).set_is_sm(true);
        let notices = star.traps().into_iter().map(|(_, mad)| ib::Notice::from_bytes(&mad[64..]));
        assert_eq!(notices.filter(|notice| notice.trap_number() == 144).count(), 0);
    }

    #[test]
    fn a_trap_does_not_show_the_m_key() {
        let mut star = with_m_key(Flavor::Ib);
        star.at(HOST).set_is_sm(true);
        assert_eq!(star.traps()[0].1[Header::LEN..][..8], [0; 8]);
    }

    #[test]
    fn a_repress_with_a_wrong_m_key_stops_no_trap() {
        let is_open = [8, 7, 0].map(|m_key| {
            let mut star = with_m_key(Flavor::Ib);
            star.at(HOST).set_is_sm(true);
            star.process(HOST, &Mad { m_key, ..repress(Tid(1)) });
            tids(&mut star).contains(&Tid(1))
        });
        assert_eq!(is_open, [true, false, false]);
    }

    #[test]
    fn trap_256_has_the_way_back_of_a_directed_route() {
        let notice: ib::Notice = after_directed_violation(Flavor::Ib, 2).notice();
        let trap = ib::Trap256::from_bytes(&notice.details());
        assert_eq!((trap.is_directed(), trap.dr_slid(), trap.hop_count()), (true, Lid(0xffff), 2));
        assert_eq!(trap.return_path()[..4], [0, 11, 12, 0]);
    }

    #[test]
    fn omni_paths_trap_256_has_the_way_back_too() {
        let notice: opa::Notice = after_directed_violation(Flavor::Opa, 2).notice();
        let trap = opa::Trap256::from_bytes(&notice.details());
        assert_eq!((trap.is_directed(), trap.dr_slid(), trap.hop_count()), (true, u32::MAX, 2));
        assert_eq!(trap.return_path()[..4], [0, 11, 12, 0]);
    }

    #[test]
    fn trap_256_says_when_the_route_is_too_long_for_it() {
        let routes = [30, 31].map(|hops| {
            let notice: ib::Notice = after_directed_violation(Flavor::Ib, hops).notice();
            let trap = ib::Trap256::from_bytes(&notice.details());
            (trap.is_path_truncated(), trap.hop_count())
        });
        assert_eq!(routes, [(false, 30), (true, 30)]);
    }

    #[test]
    fn trap_257_names_both_queue_pairs() {
        let mut star = managed();
        star.at(HOST).bad_pkey(&Envelope { source_qp: 1, dest_qp: 1, ..Envelope::default() });
        let trap = ib::Trap257::from_bytes(&star.notice::<ib::Notice>().details());
        assert_eq!((trap.source_qp(), trap.dest_qp()), (1, 1));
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
    fn trap_144_tells_of_a_new_description_even_if_the_capabilities_change_next() {
        let mut star = managed();
        star.at(HOST).description_changed();
        star.at(HOST).set_is_sm(true);
        let trap = ib::Trap144::from_bytes(&star.notice::<ib::Notice>().details());
        assert_eq!((trap.other_local_changes(), trap.change_flags()), (true, 1));
        assert_ne!(trap.capability_mask() & ib::PortInfo::IS_SM, 0);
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
