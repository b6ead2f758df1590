//! What subscribers are told of: the traps of nodes, and the administrator's own.

use madlab_mad::attr::{NodeType, TrapNumber, ib, opa};
use madlab_mad::wire::{Flavor, Gid, Lid, Record};

use super::view::View;

/// The Type and the ProducerType of the administrator's own traps.
const SUBNET_MANAGEMENT: u8 = 3;
const CLASS_MANAGER: NodeType = NodeType(4);

/// An event in each layout that a subscriber may have asked in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub ib: ib::SaNotice,
    pub opa: opa::SaNotice,
}

impl Event {
    /// One of the traps 64 to 67, about a port or a group.
    pub fn about(view: &View, number: TrapNumber, subject: Gid) -> Self {
        let own = (0, view.subnet.origin);
        let mut notice = *opa::Notice::default()
            .set_is_generic(true)
            .set_kind(SUBNET_MANAGEMENT)
            .set_producer_type(CLASS_MANAGER)
            .set_trap_number(number.0)
            .set_issuer_lid(view.subnet.port(own).lid().0.into())
            .set_issuer_gid(view.gid_of(own).unwrap_or_default());
        notice.set_details(padded(opa::Trap64::default().set_gid(subject).as_bytes()));
        Self::in_both_layouts(notice, ib::Trap64::default().set_gid(subject).as_bytes())
    }

    /// The trap that has this data.
    pub fn of_trap(view: &View, data: &[u8]) -> Self {
        let gid_of = |lid| view.owner_of(lid).and_then(|end| view.gid_of(end)).unwrap_or_default();
        if view.subnet.flavor == Flavor::Opa {
            let mut notice = opa::Notice::from_bytes(data);
            notice.set_issuer_gid(gid_of(Lid(notice.issuer_lid() as u16)));
            return Self::in_both_layouts(notice, &details_for_ib(&notice));
        }
        let notice = ib::Notice::from_bytes(data);
        let ib =
            *ib::SaNotice::default().set_notice(notice).set_issuer_gid(gid_of(notice.issuer_lid()));
        // Nobody on an InfiniBand subnet can subscribe in Omni-Path's layout.
        Self { ib, opa: opa::SaNotice::default() }
    }

    fn in_both_layouts(notice: opa::Notice, ib_details: &[u8]) -> Self {
        let narrow = *ib::Notice::default()
            .set_is_generic(notice.is_generic())
            .set_kind(notice.kind())
            .set_producer_type(notice.producer_type())
            .set_trap_number(notice.trap_number())
            .set_issuer_lid(Lid(notice.issuer_lid() as u16))
            .set_details(padded(ib_details));
        Self {
            ib: *ib::SaNotice::default().set_notice(narrow).set_issuer_gid(notice.issuer_gid()),
            opa: *opa::SaNotice::default().set_notice(notice),
        }
    }
}

fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// The details of an Omni-Path trap of a link or of capabilities, as InfiniBand lays them out.
fn details_for_ib(notice: &opa::Notice) -> Vec<u8> {
    match notice.trap() {
        Some(opa::Trap::LinkStateChanged(trap)) => {
            ib::Trap128::default().set_lid(Lid(trap.lid() as u16)).as_bytes().into()
        }
        Some(opa::Trap::LocalChanges(trap)) => {
            let mut narrow = *ib::Trap144::default().set_lid(Lid(trap.lid() as u16));
            narrow.set_capability_mask(trap.capability_mask()).as_bytes().into()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::star;
    use super::*;

    #[test]
    fn both_layouts_name_the_port_that_has_gone() {
        let gid = "fe80::9".parse().unwrap();
        let event = Event::about(&star(), TrapNumber::GID_OUT_OF_SERVICE, gid);
        assert_eq!([event.ib.subject(), event.opa.subject()], [Some(gid); 2]);
    }

    #[test]
    fn a_trap_gets_the_gid_of_its_issuer() {
        let event =
            Event::of_trap(&star(), ib::Notice::default().set_issuer_lid(Lid(3)).as_bytes());
        assert_eq!(event.ib.issuer_gid().to_string(), "fe80::3");
    }
}
