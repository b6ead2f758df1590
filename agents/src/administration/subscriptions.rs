//! Which ports want Reports of which events.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use madlab_mad::attr::ib::{self, InformInfo, SaNotice};
use madlab_mad::attr::{TrapNumber, opa};
use madlab_mad::wire::{Flavor, Gid, Guid, Lid, Record, Status};

use super::selection::{Selection, valid_if};
use super::view::View;

/// Each event is compared with every subscription, and a sweep can bring thousands of events.
pub(super) const MAX_SUBSCRIPTIONS: usize = 1 << 14;
/// The traps about keys, which show the key that was tried.
const SECURITY_TRAPS: RangeInclusive<u16> =
    TrapNumber::BAD_M_KEY.0..=TrapNumber::SWITCH_BAD_P_KEY.0;
const ANY_PRODUCER: u32 = 0xff_ffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subscription {
    pub info: InformInfo,
    /// The layout that it was made in, which its Reports have too.
    pub layout: Flavor,
    pub is_trusted: bool,
}

/// By the subscriber's GUID and the subscription's Enum. One outlasts its port's absence, as under
/// OpenSM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Subscriptions(pub BTreeMap<(Guid, u16), Subscription>);

impl Subscription {
    /// Whether both ask for the same events in the same layout.
    fn is_same_as(&self, other: &Self) -> bool {
        let events = |mut info: InformInfo| *info.set_response_time(0);
        self.layout == other.layout && events(self.info) == events(other.info)
    }

    fn wants(&self, event: &SaNotice) -> bool {
        let (info, notice) = (&self.info, event.notice());
        let has_source = if info.gid() != Gid::default() {
            event.issuer_gid() == info.gid() || event.subject() == Some(info.gid())
        } else {
            let (first, last) = (info.lid_range_begin(), info.lid_range_end());
            first == Lid::PERMISSIVE || (first..=last.max(first)).contains(&notice.issuer_lid())
        };
        let is_secret = notice.is_generic() && SECURITY_TRAPS.contains(&notice.trap_number());
        has_source
            && info.is_generic() == notice.is_generic()
            && [u16::MAX, notice.kind().into()].contains(&info.kind())
            && [u16::MAX, notice.trap_number()].contains(&info.trap_number())
            && [ANY_PRODUCER, producer_of(&notice)].contains(&info.producer_type())
            && (self.is_trusted || !is_secret)
    }
}

/// All 24 bits of a notice's ProducerType, which in a vendor's notice is the VendorID.
fn producer_of(notice: &ib::Notice) -> u32 {
    let [_, high, middle, low, ..] = *notice.as_bytes() else { return 0 };
    u32::from_be_bytes([0, high, middle, low])
}

impl Subscriptions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Carries out a Set of InformInfo from the port `subscriber`.
    pub fn set(
        &mut self,
        view: &View,
        request: &Selection,
        subscriber: Guid,
    ) -> Result<(), Status> {
        let layout = request.schema.flavor;
        let asked = match layout {
            Flavor::Opa => opa::InformInfo::from_bytes(&request.template).into(),
            _ => InformInfo::from_bytes(&request.template),
        };
        // Reports go to the QP that subscribed, and only QP 1 can.
        let info = *asked.clone().set_qp(1).set_subscribe(true);
        let new = Subscription { info, layout, is_trusted: request.is_trusted };
        valid_if(
            new.is_trusted || !info.is_generic() || !SECURITY_TRAPS.contains(&info.trap_number()),
        )?;
        let own = || self.0.range((subscriber, 0)..=(subscriber, u16::MAX));
        let present = own().find(|(_, old)| old.is_same_as(&new)).map(|(&key, _)| key);
        if !asked.subscribe() {
            self.0.remove(&present.ok_or(Status::SA_REQUEST_INVALID)?);
            return Ok(());
        }
        valid_if(info.gid() == Gid::default() || view.port_with_gid(info.gid()).is_some())?;
        let mut used = own().map(|(&(_, number), _)| number);
        let free = (0..=u16::MAX).find(|&number| used.next() != Some(number));
        let free =
            free.filter(|_| self.0.len() < MAX_SUBSCRIPTIONS).map(|number| (subscriber, number));
        self.0.insert(present.or(free).ok_or(Status::SA_NO_RESOURCES)?, new);
        Ok(())
    }

    /// The port and the layout of each subscription that an event matches.
    pub fn subscribers_to(&self, event: &SaNotice) -> impl Iterator<Item = (Guid, Flavor)> {
        let matching = self.0.iter().filter(|(_, subscription)| subscription.wants(event));
        matching.map(|(&(guid, _), subscription)| (guid, subscription.layout))
    }

    /// Adds the records of the subscribers that are in the subnet. Only a trusted requester is
    /// shown a QPN.
    pub fn select(&self, view: &View, selection: &mut Selection) -> Result<(), Status> {
        for (&(guid, number), &Subscription { mut info, .. }) in &self.0 {
            let Some(end) = view.port_with_guid(guid) else { continue };
            if !selection.is_trusted {
                info.set_qp(0);
            }
            if selection.schema.flavor == Flavor::Opa {
                let mut record = *opa::InformInfoRecord::default().set_info(info.into());
                record.set_subscriber_lid(view.subnet.port(end).lid().0.into());
                selection.offer(record.set_number(number))?;
            } else {
                let mut record = *ib::InformInfoRecord::default().set_info(info);
                record.set_subscriber_gid(view.gid_of(end).unwrap_or_default());
                selection.offer(record.set_number(number))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::NodeType;

    use super::super::testing::{request, star};
    use super::*;

    fn set(subscriptions: &mut Subscriptions, changes: &str) -> Result<(), Status> {
        let all = "IsGeneric=1 Subscribe=1 LIDRangeBegin=0xffff Type=0xffff TrapNumber=0xffff ProducerType=0xffffff";
        subscriptions.set(&star(), &request::<InformInfo>(&format!("{all} {changes}")), Guid(2))
    }

    /// Whether a subscription gets this trap of the switch with LID 5.
    fn gets(changes: &str, trap_number: u16) -> bool {
        let mut subscriptions = Subscriptions::default();
        set(&mut subscriptions, changes).unwrap();
        let mut notice = *ib::Notice::default().set_is_generic(true).set_kind(1);
        notice
            .set_producer_type(NodeType::SWITCH)
            .set_trap_number(trap_number)
            .set_issuer_lid(Lid(5));
        subscriptions.subscribers_to(SaNotice::default().set_notice(notice)).count() == 1
    }

    #[test]
    fn each_field_that_is_not_all_ones_must_match() {
        for changes in [
            "",
            "TrapNumber=128",
            "Type=1",
            "ProducerType=2",
            "LIDRangeBegin=5",
            "LIDRangeBegin=2 LIDRangeEnd=5",
        ] {
            assert!(gets(changes, 128), "{changes}");
        }
        for changes in [
            "TrapNumber=64",
            "Type=3",
            "ProducerType=1",
            "LIDRangeBegin=4",
            "IsGeneric=0",
            "GID=fe80::3",
        ] {
            assert!(!gets(changes, 128), "{changes}");
        }
    }

    #[test]
    fn the_traps_about_keys_are_for_trusted_subscribers() {
        assert!(!gets("", 256));
        assert_eq!(
            set(&mut Subscriptions::default(), "TrapNumber=256"),
            Err(Status::SA_REQUEST_INVALID)
        );
    }

    #[test]
    fn subscribing_twice_makes_one_subscription() {
        let mut subscriptions = Subscriptions::default();
        let outcomes =
            ["", "", "Subscribe=0", "Subscribe=0"].map(|it| set(&mut subscriptions, it).is_ok());
        assert_eq!(outcomes, [true, true, true, false]);
    }

    #[test]
    fn a_subscription_past_the_limit_is_refused() {
        let other =
            Subscription { info: InformInfo::default(), layout: Flavor::Ib, is_trusted: false };
        let all = (0..MAX_SUBSCRIPTIONS as u16).map(|number| ((Guid(3), number), other));
        assert_eq!(set(&mut Subscriptions(all.collect()), ""), Err(Status::SA_NO_RESOURCES));
    }
}
