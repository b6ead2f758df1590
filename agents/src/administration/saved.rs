//! What clients have set in the built-in administrator, in a saved lab. `madlab_fabric::saved` has
//! the rules for these types. Records are there as they are on InfiniBand's wire.

use madlab_fabric::saved::{Restored, SavedFlavor, SavedTime, require, restore_record};
use madlab_mad::attr::ib::{McMemberRecord, ServiceRecord};
use madlab_mad::wire::{Gid, Guid, Record};
use serde::{Deserialize, Serialize};

use super::groups::{Group, Groups, Member};
use super::joins::MAX_MEMBERSHIPS;
use super::registry::Registry;
use super::services::{MAX_SERVICES, Service, Services, identity};
use super::subscriptions::{MAX_SUBSCRIPTIONS, Subscription, Subscriptions};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedRegistry<'a> {
    #[serde(borrow)]
    groups: Vec<SavedGroup<'a>>,
    /// How many MGIDs the administrator has made up.
    made_mgids: u32,
    #[serde(borrow)]
    services: Vec<SavedService<'a>>,
    #[serde(borrow)]
    subscriptions: Vec<SavedSubscription<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedGroup<'a> {
    #[serde(with = "serde_bytes")]
    mc_member_record: &'a [u8],
    is_permanent: bool,
    members: Vec<SavedMember>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedMember {
    #[serde(with = "serde_bytes")]
    gid: [u8; 16],
    join_state: u8,
    is_proxy: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedService<'a> {
    #[serde(with = "serde_bytes")]
    service_record: &'a [u8],
    lease_end: Option<SavedTime>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedSubscription<'a> {
    subscriber_guid: u64,
    /// The Enum of its InformInfoRecord.
    number: u16,
    #[serde(with = "serde_bytes")]
    inform_info: &'a [u8],
    /// That of its Reports.
    layout: SavedFlavor,
    is_trusted: bool,
}

impl<'a> SavedRegistry<'a> {
    pub fn save(registry: &'a Registry) -> Self {
        let Registry { groups, services: Services(services), subscriptions } = registry;
        let Groups {
            by_mlid,
            made_mgids,
            // If there are any, the restored manager sweeps, and works out every tree again.
            changed: _,
            // These follow from the groups.
            mlids: _,
            memberships: _,
            // These are reported in the turn that adds them.
            news: _,
        } = groups;
        let services = services.values().map(|Service { record, lease_end }| SavedService {
            service_record: record.as_bytes(),
            lease_end: lease_end.map(Into::into),
        });
        let subscriptions = subscriptions.0.iter().map(|(&(subscriber, number), subscription)| {
            let &Subscription { ref info, layout, is_trusted } = subscription;
            let (inform_info, layout) = (info.as_bytes(), layout.into());
            SavedSubscription {
                subscriber_guid: subscriber.0,
                number,
                inform_info,
                layout,
                is_trusted,
            }
        });
        Self {
            groups: by_mlid.values().map(SavedGroup::save).collect(),
            made_mgids: *made_mgids,
            services: services.collect(),
            subscriptions: subscriptions.collect(),
        }
    }

    pub fn restore(self) -> Restored<Registry> {
        let mut groups = Groups { made_mgids: self.made_mgids, ..Groups::default() };
        self.groups.into_iter().try_for_each(|group| group.restore(&mut groups))?;
        require(groups.memberships <= MAX_MEMBERSHIPS, "its groups have too many members")?;
        require(self.services.len() <= MAX_SERVICES, "it has too many services")?;
        require(self.subscriptions.len() <= MAX_SUBSCRIPTIONS, "it has too many subscriptions")?;
        let services = self.services.into_iter().map(|saved| {
            let record: ServiceRecord = restore_record(saved.service_record)?;
            Ok((identity(&record), Service { record, lease_end: saved.lease_end.map(Into::into) }))
        });
        let subscriptions = self.subscriptions.into_iter().map(|saved| {
            let (info, layout) = (restore_record(saved.inform_info)?, saved.layout.into());
            let subscription = Subscription { info, layout, is_trusted: saved.is_trusted };
            Ok(((Guid(saved.subscriber_guid), saved.number), subscription))
        });
        Ok(Registry {
            groups,
            services: Services(services.collect::<Restored<_>>()?),
            subscriptions: Subscriptions(subscriptions.collect::<Restored<_>>()?),
        })
    }
}

impl<'a> SavedGroup<'a> {
    fn save(Group { record, is_permanent, members }: &'a Group) -> Self {
        let members = members.values().map(|&Member { gid, join_state, is_proxy }| SavedMember {
            gid: gid.0,
            join_state,
            is_proxy,
        });
        Self {
            mc_member_record: record.as_bytes(),
            is_permanent: *is_permanent,
            members: members.collect(),
        }
    }

    fn restore(self, groups: &mut Groups) -> Restored<()> {
        let record: McMemberRecord = restore_record(self.mc_member_record)?;
        require(record.mlid().is_multicast(), "a group's LID is not a multicast LID")?;
        let members = self.members.into_iter().map(|SavedMember { gid, join_state, is_proxy }| {
            (Gid(gid).guid(), Member { gid: Gid(gid), join_state, is_proxy })
        });
        let group = Group { record, is_permanent: self.is_permanent, members: members.collect() };
        groups.memberships += group.members.len();
        let is_new = groups.mlids.insert(record.mgid(), record.mlid()).is_none()
            && groups.by_mlid.insert(record.mlid(), group).is_none();
        require(is_new, "two groups have the same MGID or LID")
    }
}
