//! Joining, creating and leaving multicast groups, by the rules of OpenSM's
//! `osm_sa_mcmember_record.c`.

use madlab_mad::attr::Mtu;
use madlab_mad::attr::ib::McMemberRecord;
use madlab_mad::wire::{Gid, Guid, PKey, Record, Status};

use super::groups::{FULL, Group, Groups, Member};
use super::paths::LIFE_TIME;
use super::policy::has_partition;
use super::selection::{Selection, valid_if};
use super::selectors::{Quantity, checked_demands, rank_of_megabits, rate_of_rank};
use super::view::{End, View};

/// The most memberships of all groups together.
pub(super) const MAX_MEMBERSHIPS: usize = 1 << 20;

const NEEDED_TO_JOIN: [&str; 3] = ["MGID", "PortGID", "JoinState"];
const NEEDED_TO_CREATE: [&str; 5] = ["Q_Key", "P_Key", "SL", "FlowLabel", "TClass"];
/// A join that gives one of these must give the group's value.
const SHARED_BY_MEMBERS: [&str; 6] = ["Q_Key", "P_Key", "SL", "FlowLabel", "TClass", "HopLimit"];

const LINK_LOCAL: u8 = 2;
/// In the flags of an MGID: it is not one of the permanently assigned.
const TRANSIENT: u8 = 1;
const IPOIB_SIGNATURES: [u16; 2] = [0x401b, 0x601b];
/// The signature of an MGID that the administrator has made up.
const SA_SIGNATURE: u16 = 0xa01b;

/// The parts of an MGID.
struct Mgid {
    flags: u8,
    scope: u8,
    signature: u16,
    /// IPoIB has its partition here.
    pkey: PKey,
}

impl Mgid {
    fn read(gid: Gid) -> Option<Self> {
        let [0xff, flags_and_scope, a, b, c, d, ..] = gid.0 else { return None };
        let (signature, pkey) = (u16::from_be_bytes([a, b]), PKey(u16::from_be_bytes([c, d])));
        Some(Self { flags: flags_and_scope >> 4, scope: flags_and_scope & 0xf, signature, pkey })
    }
}

/// Whether a GID is a multicast group's.
pub(super) fn is_multicast(gid: Gid) -> bool {
    Mgid::read(gid).is_some()
}

fn require_components(request: &Selection, names: &[&str]) -> Result<(), Status> {
    let has_all = names.iter().all(|name| request.gives(name));
    if has_all { Ok(()) } else { Err(Status::SA_INSUFFICIENT_COMPONENTS) }
}

/// The record of a join or a leave, and the port that it is for.
fn read_request(view: &View, request: &Selection) -> Result<(McMemberRecord, End), Status> {
    require_components(request, &NEEDED_TO_JOIN)?;
    checked_demands::<McMemberRecord>(view.subnet.flavor, request)?;
    let asked = McMemberRecord::from_bytes(&request.template);
    let end = view.port_with_guid(asked.port_gid().guid()).ok_or(Status::SA_REQUEST_INVALID)?;
    view.port_with_gid(asked.port_gid()).ok_or(Status::SA_INVALID_GID)?;
    valid_if(asked.join_state() != 0)?;
    Ok((asked, end))
}

/// The largest MTU of a port's link, and the rank of its rate.
fn link_levels(view: &View, end: End) -> [u8; 2] {
    let port = view.subnet.port(end);
    let both = [Some(port), port.peer.map(|peer| view.subnet.port(peer))];
    let mtu = both.into_iter().filter_map(|port| Some(port?.info.as_ref()?.mtu_cap())).min();
    [mtu.unwrap_or(Mtu::B256).0, rank_of_megabits(port.rate.map_or(0, |rate| rate.megabits()))]
}

/// A port's own membership is its own to change. One that a proxy made is anybody's.
fn may_change(member: Member, requester: Guid) -> bool {
    member.is_proxy || member.gid.guid() == requester
}

fn shares_values(group: &Group, request: &Selection) -> bool {
    group.agrees(request, |name| SHARED_BY_MEMBERS.contains(&name))
}

impl Groups {
    /// Carries out a Set from the port `requester`, and gives the membership as it then is.
    pub(super) fn join(
        &mut self,
        view: &View,
        request: &Selection,
        requester: Guid,
    ) -> Result<McMemberRecord, Status> {
        let (asked, end) = read_request(view, request)?;
        let (guid, [mtu, rank]) = (asked.port_gid().guid(), link_levels(view, end));
        let present = self.find(asked.mgid()).and_then(|group| group.members.get(&guid)).copied();
        if present.is_none() && self.memberships >= MAX_MEMBERSHIPS {
            return Err(Status::SA_NO_RESOURCES);
        }
        let group = match self.find(asked.mgid()) {
            Some(group) => {
                valid_if(shares_values(group, request) && group.meets_demands(request))?;
                let [needed_mtu, needed_rank, _] = Quantity::ALL.map(|it| it.level(&group.record));
                valid_if(needed_mtu <= mtu && needed_rank <= rank)?;
                valid_if(present.is_none_or(|member| may_change(member, requester)))?;
                group
            }
            None => {
                let record = self.new_group(view, request, [mtu, rank])?;
                self.create(record)
            }
        };
        let gid = view.gid_of(end).unwrap_or(asked.port_gid());
        let mut member =
            present.unwrap_or(Member { gid, join_state: 0, is_proxy: guid != requester });
        member.join_state |= asked.join_state();
        let record = group.record_of(member);
        self.set_member(record.mlid(), member);
        Ok(record)
    }

    /// Carries out a Delete, and gives what is left of the membership.
    pub(super) fn leave(
        &mut self,
        view: &View,
        request: &Selection,
        requester: Guid,
    ) -> Result<McMemberRecord, Status> {
        let (asked, _) = read_request(view, request)?;
        let group = self.find(asked.mgid()).ok_or(Status::SA_REQUEST_INVALID)?;
        let member = group.members.get(&asked.port_gid().guid());
        let mut member = *member.ok_or(Status::SA_REQUEST_INVALID)?;
        valid_if(asked.join_state() & !member.join_state == 0 && may_change(member, requester))?;
        member.join_state &= !asked.join_state();
        let mut record = group.record_of(member);
        self.set_member(record.mlid(), member);
        if self.find(record.mgid()).is_none() {
            record.set_join_state(0);
        }
        Ok(record)
    }

    /// The group that a request would create, for a port whose link has this MTU and rate.
    fn new_group(
        &mut self,
        view: &View,
        request: &Selection,
        [mtu, rank]: [u8; 2],
    ) -> Result<McMemberRecord, Status> {
        let mut record = McMemberRecord::from_bytes(&request.template);
        valid_if(record.join_state() & FULL != 0)?;
        require_components(request, &NEEDED_TO_CREATE)?;
        valid_if(has_partition(view.subnet.flavor, record.pkey()))?;
        let demands = checked_demands::<McMemberRecord>(view.subnet.flavor, request)?;
        let mut levels = [mtu, rank, LIFE_TIME];
        for (level, demand) in levels.iter_mut().zip(demands) {
            if let Some(demand) = demand {
                *level = demand.offer_to_group(*level).ok_or(Status::SA_REQUEST_INVALID)?;
            }
        }
        let (mgid, scope) = if record.mgid() == Gid::default() {
            let scope = if request.gives("Scope") { record.scope() } else { LINK_LOCAL };
            (self.make_up_mgid(scope, record.port_gid().prefix()), scope)
        } else {
            (record.mgid(), self.check_mgid(record.mgid(), request)?.scope)
        };
        let mlid = self.free_mlid(record.mlid(), view.multicast_capacity());
        record.set_mgid(mgid).set_scope(scope).set_mlid(mlid.ok_or(Status::SA_NO_RESOURCES)?);
        record.set_mtu(Mtu(levels[0])).set_rate(rate_of_rank(levels[1]).0).set_life_time(levels[2]);
        Ok(*record.set_port_gid(Gid::default()).set_join_state(0).set_proxy_join(false))
    }

    fn check_mgid(&self, gid: Gid, request: &Selection) -> Result<Mgid, Status> {
        let mgid = Mgid::read(gid).ok_or(Status::SA_REQUEST_INVALID)?;
        valid_if(if IPOIB_SIGNATURES.contains(&mgid.signature) {
            // IPoIB's groups take their values from the broadcast group of their partition.
            let broadcast = self.find(McMemberRecord::broadcast_mgid(mgid.pkey));
            broadcast.is_some_and(|group| {
                group.record.scope() == mgid.scope && shares_values(group, request)
            })
        } else {
            mgid.flags & !TRANSIENT == 0
                && (mgid.signature, mgid.scope) != (SA_SIGNATURE, LINK_LOCAL)
        })?;
        Ok(mgid)
    }

    /// An MGID that no group has: the signature, the subnet's prefix, and a count.
    fn make_up_mgid(&mut self, scope: u8, prefix: u64) -> Gid {
        let head =
            u32::from_be_bytes([0xff, TRANSIENT << 4 | scope, 0, 0]) | u32::from(SA_SIGNATURE);
        loop {
            self.made_mgids = self.made_mgids.wrapping_add(1);
            let bits =
                u128::from(head) << 96 | u128::from(prefix) << 32 | u128::from(self.made_mgids);
            if self.find(Gid(bits.to_be_bytes())).is_none() {
                return Gid(bits.to_be_bytes());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::opa::records;
    use madlab_mad::wire::{Flavor, Lid};

    use super::super::testing::{request, star, view};
    use super::*;

    const INVALID: Result<McMemberRecord, Status> = Err(Status::SA_REQUEST_INVALID);
    const VALUES: &str = "Q_Key=1 P_Key=0xffff SL=0 FlowLabel=0 TClass=0";

    fn membership(port: u64, state: u8, more: &str) -> Selection {
        request::<McMemberRecord>(&format!(
            "MGID=ff12::1 PortGID=fe80::{port} JoinState={state} {more}"
        ))
    }

    fn join(
        groups: &mut Groups,
        port: u64,
        state: u8,
        more: &str,
    ) -> Result<McMemberRecord, Status> {
        groups.join(&star(), &membership(port, state, more), Guid(port))
    }

    fn create(more: &str) -> Result<McMemberRecord, Status> {
        join(&mut Groups::new(Flavor::Ib), 2, 1, &format!("{VALUES} {more}"))
    }

    /// Port 2 has created the group, and port 3 has joined it as a non-member.
    fn with_two_members() -> Groups {
        let mut groups = Groups::new(Flavor::Ib);
        join(&mut groups, 2, 1, VALUES).and_then(|_| join(&mut groups, 3, 2, "")).unwrap();
        groups
    }

    #[test]
    fn creating_a_group_takes_more_components_than_joining_one() {
        let outcome = join(&mut Groups::new(Flavor::Ib), 2, 1, "");
        assert_eq!(outcome, Err(Status::SA_INSUFFICIENT_COMPONENTS));
    }

    #[test]
    fn only_a_full_member_creates_a_group() {
        assert_eq!(join(&mut Groups::new(Flavor::Ib), 2, 2, VALUES), INVALID);
    }

    #[test]
    fn a_new_group_has_the_best_mtu_and_rate_that_meet_the_selectors() {
        let group = create("MTUSelector=Less MTU=4096B RateSelector=Exactly Rate=40Gb").unwrap();
        assert_eq!((group.mtu(), group.rate(), group.mtu_selector()), (Mtu::B2048, 7, 2));
        assert_eq!(create("RateSelector=Greater Rate=100Gb"), INVALID);
    }

    #[test]
    fn an_mgid_of_0_gets_one_of_the_administrators() {
        assert_eq!(create("MGID=::").unwrap().mgid().to_string(), "ff12:a01b:fe80::1");
    }

    #[test]
    fn an_mgid_that_a_client_may_not_choose_is_refused() {
        for mgid in ["fe80::1", "ff22::1", "ff12:a01b::1", "ff12:401b:8005::1"] {
            assert_eq!(create(&format!("MGID={mgid}")), INVALID, "{mgid}");
        }
    }

    #[test]
    fn an_ipoib_group_has_the_broadcast_groups_qkey() {
        assert_eq!(create("MGID=ff12:401b:ffff::1"), INVALID);
        assert!(create("MGID=ff12:401b:ffff::1 Q_Key=0xb1b").is_ok());
    }

    #[test]
    fn there_are_as_many_groups_as_the_switches_have_entries() {
        let mut groups = Groups::new(Flavor::Ib);
        let mlids = ["MLID=0xc002", "", "", ""].map(|more| {
            join(&mut groups, 2, 1, &format!("{VALUES} MGID=:: {more}")).map(|it| it.mlid().0)
        });
        assert_eq!(mlids, [Ok(0xc002), Ok(0xc001), Ok(0xc003), Err(Status::SA_NO_RESOURCES)]);
    }

    #[test]
    fn a_join_past_the_limit_of_memberships_is_refused() {
        let mut groups = with_two_members();
        groups.memberships = MAX_MEMBERSHIPS;
        assert_eq!(join(&mut groups, 4, 1, ""), Err(Status::SA_NO_RESOURCES));
    }

    #[test]
    fn a_second_join_adds_to_the_join_state() {
        assert_eq!(join(&mut with_two_members(), 3, 4, "").unwrap().join_state(), 6);
    }

    #[test]
    fn a_join_with_another_qkey_is_refused() {
        assert_eq!(join(&mut with_two_members(), 4, 1, "Q_Key=2"), INVALID);
    }

    #[test]
    fn a_port_that_is_slower_than_the_group_cannot_join() {
        let mut view = star();
        view.subnet.nodes[3].ports[1].rate = "4xFDR".parse().ok();
        assert_eq!(with_two_members().join(&view, &membership(4, 1, ""), Guid(4)), INVALID);
    }

    #[test]
    fn a_port_cannot_end_anothers_own_membership() {
        assert_eq!(with_two_members().leave(&star(), &membership(3, 2, ""), Guid(2)), INVALID);
    }

    #[test]
    fn a_leave_of_a_state_that_the_port_does_not_have_is_refused() {
        assert_eq!(with_two_members().leave(&star(), &membership(3, 3, ""), Guid(3)), INVALID);
    }

    #[test]
    fn a_group_goes_with_its_last_full_member() {
        let mut groups = with_two_members();
        groups.leave(&star(), &membership(2, 1, ""), Guid(2)).unwrap();
        let numbers: Vec<_> = groups.news.iter().map(|&(number, _)| number.0).collect();
        assert_eq!((numbers, groups.memberships), (vec![66, 67], 0));
    }

    #[test]
    fn a_port_that_a_sweep_does_not_find_is_no_member() {
        let mut groups = with_two_members();
        groups.follow_sweep(&view(1, &[(0, 1)]));
        assert_eq!(groups.members(Lid(0xc001)).collect::<Vec<_>>(), [(Guid(2), true)]);
    }

    #[test]
    fn only_a_trusted_requester_sees_the_members() {
        let seen = [false, true].map(|is_trusted| {
            let mut selection = request::<McMemberRecord>("MGID=ff12::1");
            selection.is_trusted = is_trusted;
            with_two_members().select(&mut selection).unwrap();
            let found = records::<McMemberRecord>(&selection.records);
            found.map(|record| record.port_gid().guid().0).collect::<Vec<_>>()
        });
        assert_eq!(seen, [vec![0], vec![2, 3]]);
    }
}
