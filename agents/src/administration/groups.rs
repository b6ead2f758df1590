//! The multicast groups and their members. `joins` has the rules by which they change.

use std::collections::{BTreeMap, BTreeSet};

use madlab_mad::attr::ib::{McMemberRecord, PathRecord};
use madlab_mad::attr::{Mtu, TrapNumber};
use madlab_mad::wire::{Flavor, Gid, Guid, Lid, Record, Status};
use rustc_hash::FxHashMap;

use super::paths::LIFE_TIME;
use super::policy::data_partition;
use super::selection::Selection;
use super::selectors::{EXACTLY, Quantity, demands, rank_of_megabits, rate_of_rank};
use super::view::View;

/// The JoinState bits that keep a group in being, and those of a member that receives.
pub(super) const FULL: u8 = McMemberRecord::FULL_MEMBER | McMemberRecord::SEND_ONLY_FULL_MEMBER;
const RECEIVES: u8 = McMemberRecord::FULL_MEMBER | McMemberRecord::NON_MEMBER;

/// The fields that are not a group's, but a member's.
const MEMBER_FIELDS: [&str; 3] = ["PortGID", "JoinState", "ProxyJoin"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub gid: Gid,
    pub join_state: u8,
    /// Whether another port joined for it.
    pub is_proxy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Group {
    /// Its [`MEMBER_FIELDS`] are zero.
    pub record: McMemberRecord,
    /// Whether it stays when it has no full member, as the broadcast group does.
    pub is_permanent: bool,
    pub members: BTreeMap<Guid, Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Groups {
    pub(super) by_mlid: BTreeMap<Lid, Group>,
    pub(super) mlids: FxHashMap<Gid, Lid>,
    pub(super) memberships: usize,
    /// How many MGIDs the administrator has made up.
    pub(super) made_mgids: u32,
    /// The groups whose members have changed since the manager last took this.
    pub changed: BTreeSet<Lid>,
    /// The trap number and the MGID of each group that has come or gone, until that is reported.
    pub(super) news: Vec<(TrapNumber, Gid)>,
}

impl Group {
    pub fn record_of(&self, member: Member) -> McMemberRecord {
        let mut record = self.record;
        *record
            .set_port_gid(member.gid)
            .set_join_state(member.join_state)
            .set_proxy_join(member.is_proxy)
    }

    /// Whether it has the values that a request gives for these fields.
    pub fn agrees(&self, request: &Selection, is_compared: impl Fn(&str) -> bool) -> bool {
        let asked = McMemberRecord::from_bytes(&request.template);
        request.fields.iter().filter(|field| is_compared(field.name)).all(|field| {
            match field.name {
                "P_Key" => asked.pkey().admits(self.record.pkey()),
                _ => field.agrees(self.record.as_bytes(), &request.template),
            }
        })
    }

    /// Whether it meets a request's demands for an MTU and a rate. OpenSM heeds no lifetime.
    pub fn meets_demands(&self, request: &Selection) -> bool {
        let [mtu, rate, _] = demands::<McMemberRecord>(request);
        [(mtu, Quantity::Mtu), (rate, Quantity::Rate)].into_iter().all(|(demand, quantity)| {
            demand.is_none_or(|demand| demand.is_met_by(quantity.level(&self.record)))
        })
    }
}

impl Groups {
    /// IPoIB's broadcast group alone, as OpenSM and opa-fm make it by default.
    pub(super) fn new(flavor: Flavor) -> Self {
        const LINK_LOCAL: u8 = 2;
        let (qkey, megabits) = if flavor == Flavor::Opa { (0, 25_000) } else { (0xb1b, 10_000) };
        let (pkey, mut groups) = (data_partition(flavor), Self::default());
        let record = *McMemberRecord::default()
            .set_mgid(McMemberRecord::broadcast_mgid(pkey))
            .set_mlid(Lid::FIRST_MULTICAST)
            .set_qkey(qkey)
            .set_pkey(pkey)
            .set_mtu(Mtu::B2048)
            .set_rate(rate_of_rank(rank_of_megabits(megabits)).0)
            .set_life_time(LIFE_TIME)
            .set_scope(LINK_LOCAL);
        groups.create(record).is_permanent = true;
        groups.news.clear();
        groups
    }

    pub(super) fn find(&self, mgid: Gid) -> Option<&Group> {
        self.by_mlid.get(self.mlids.get(&mgid)?)
    }

    /// Each member of the group with this LID, and whether it receives.
    pub fn members(&self, mlid: Lid) -> impl Iterator<Item = (Guid, bool)> {
        let members = self.by_mlid.get(&mlid).into_iter().flat_map(|group| &group.members);
        members.map(|(&guid, member)| (guid, member.join_state & RECEIVES != 0))
    }

    /// The LID that is wanted if it is free, or else the lowest of `capacity` that is.
    pub(super) fn free_mlid(&self, wanted: Lid, capacity: u16) -> Option<Lid> {
        let all = Lid::FIRST_MULTICAST.0..Lid::FIRST_MULTICAST.0 + capacity;
        if all.contains(&wanted.0) && !self.by_mlid.contains_key(&wanted) {
            return Some(wanted);
        }
        let mut used = self.by_mlid.keys().copied();
        all.map(Lid).find(|&lid| used.next() != Some(lid))
    }

    pub(super) fn create(&mut self, mut record: McMemberRecord) -> &mut Group {
        record.set_mtu_selector(EXACTLY).set_rate_selector(EXACTLY).set_life_time_selector(EXACTLY);
        self.mlids.insert(record.mgid(), record.mlid());
        self.news.push((TrapNumber::GROUP_CREATED, record.mgid()));
        let group = Group { record, is_permanent: false, members: BTreeMap::new() };
        self.by_mlid.entry(record.mlid()).or_insert(group)
    }

    /// Gives a port its membership of a group. With a JoinState of 0 it has none.
    pub(super) fn set_member(&mut self, mlid: Lid, member: Member) {
        let Some(group) = self.by_mlid.get_mut(&mlid) else { return };
        self.memberships -= group.members.len();
        let before = match member.join_state {
            0 => group.members.remove(&member.gid.guid()),
            _ => group.members.insert(member.gid.guid(), member),
        };
        self.memberships += group.members.len();
        if before != Some(member) {
            self.changed.insert(mlid);
        }
        self.delete_if_abandoned(mlid);
    }

    fn delete_if_abandoned(&mut self, mlid: Lid) {
        let Some(group) = self.by_mlid.get(&mlid).filter(|group| !group.is_permanent) else {
            return;
        };
        if group.members.values().all(|member| member.join_state & FULL == 0) {
            self.memberships -= group.members.len();
            self.mlids.remove(&group.record.mgid());
            self.news.push((TrapNumber::GROUP_DELETED, group.record.mgid()));
            self.by_mlid.remove(&mlid);
        }
    }

    /// Ends the memberships of ports that a sweep has not found. Any tree may have to change.
    pub(super) fn follow_sweep(&mut self, view: &View) {
        let with_members = self.by_mlid.iter_mut().filter(|(_, group)| !group.members.is_empty());
        let mut mlids = Vec::new();
        for (&mlid, group) in with_members {
            self.memberships -= group.members.len();
            group.members.retain(|&guid, _| view.port_with_guid(guid).is_some());
            self.memberships += group.members.len();
            mlids.push(mlid);
        }
        mlids.iter().for_each(|&mlid| self.delete_if_abandoned(mlid));
        self.changed.extend(mlids);
    }

    /// Adds a record for each member that matches. As under OpenSM, a requester that is not trusted
    /// gets one for each group, which shows no member.
    pub(super) fn select(&self, selection: &mut Selection) -> Result<(), Status> {
        let asked = McMemberRecord::from_bytes(&selection.template);
        let is_of_group = |name: &str| !MEMBER_FIELDS.contains(&name) && !Quantity::has_field(name);
        let names_member = MEMBER_FIELDS.iter().any(|name| selection.gives(name));
        for group in self.by_mlid.values() {
            if !group.agrees(selection, is_of_group) || !group.meets_demands(selection) {
                continue;
            }
            let fits = |member: &&Member| {
                (!selection.gives("PortGID") || member.gid.guid() == asked.port_gid().guid())
                    && selection
                        .given("JoinState")
                        .is_none_or(|state| state == member.join_state.into())
                    && (!selection.gives("ProxyJoin") || member.is_proxy == asked.proxy_join())
            };
            let mut members = group.members.values().filter(fits);
            if selection.is_trusted {
                let records: Vec<_> = members.map(|&member| group.record_of(member)).collect();
                records.iter().try_for_each(|record| selection.add(record))?;
            } else if !names_member || members.next().is_some() {
                selection.add(&group.record)?;
            }
        }
        Ok(())
    }

    /// Adds the path to the group that is a request's DGID. A source that is given must be a member.
    pub(super) fn select_path(&self, view: &View, selection: &mut Selection) -> Result<(), Status> {
        let mut path = PathRecord::from_bytes(&selection.template);
        let Some(Group { record, members, .. }) = self.find(path.dgid()) else { return Ok(()) };
        let of_slid = view.owner_of(path.slid()).and_then(|end| view.subnet.port(end).guid);
        let is_member = |guid: Option<Guid>| guid.is_some_and(|guid| members.contains_key(&guid));
        if (selection.gives("SGID") && !is_member(Some(path.sgid().guid())))
            || (selection.gives("SLID") && !is_member(of_slid))
        {
            return Ok(());
        }
        path.set_dlid(record.mlid()).set_pkey(record.pkey()).set_sl(record.sl()).set_path_count(1);
        path.set_traffic_class(record.traffic_class()).set_flow_label(record.flow_label());
        path.set_hop_limit(record.hop_limit()).set_qos_class(0);
        path.set_mtu(record.mtu()).set_rate(record.rate()).set_life_time(record.life_time());
        path.set_mtu_selector(EXACTLY).set_rate_selector(EXACTLY).set_life_time_selector(EXACTLY);
        selection.fields.retain(|field| !Quantity::has_field(field.name));
        selection.ignore(&["NumbPath", "QoSClass"]);
        selection.offer(&path)
    }
}
