//! Path records, from the routes that the manager has set. The rules are those of OpenSM's
//! `osm_sa_path_record.c`, for a subnet with no QoS policy and no partitions of its own.

use std::ops::Range;

use madlab_mad::attr::Mtu;
use madlab_mad::attr::ib::{PathRecord, PortInfo as IbPortInfo};
use madlab_mad::wire::{Flavor, Gid, Lid, Method, PKey, Record, Status};

use super::policy::has_partition;
use super::selection::Selection;
use super::selectors::{Demand, EXACTLY, checked_demands, rank_of_megabits, rate_of_rank};
use super::view::{End, View};
use crate::discovery::{NodePort, PortInfo};

/// About a second, as a power of two of 4.096 µs.
pub(super) const LIFE_TIME: u8 = 18;
/// The membership bit of a P_Key.
const FULL_MEMBER: u16 = 0x8000;

/// One end of the paths that are asked for.
struct Terminal {
    end: End,
    gid: Gid,
    /// The one LID that the request gives, or else all that the port has.
    lids: Range<u16>,
}

/// What a request asks of each path.
struct Wanted {
    /// For the MTU, the rate and the lifetime.
    demands: [Option<Demand>; 3],
    must_be_reversible: bool,
    /// The fields that are the same in every record.
    common: PathRecord,
}

/// Adds the paths that a request asks for. A Get is given the first that there is.
pub(super) fn paths(
    view: &mut View,
    method: Method,
    selection: &mut Selection,
) -> Result<(), Status> {
    let asked = PathRecord::from_bytes(&selection.template);
    let Some(wanted) = read_request(view.subnet.flavor, &asked, selection)? else { return Ok(()) };
    let terminals = |lid_name, lid, gid_name, gid| {
        let (lid, gid) =
            (selection.gives(lid_name).then_some(lid), selection.gives(gid_name).then_some(gid));
        terminals(view, lid, gid)
    };
    let sources = terminals("SLID", asked.slid(), "SGID", asked.sgid())?;
    let targets = terminals("DLID", asked.dlid(), "DGID", asked.dgid())?;
    let is_get = method == Method::GET;
    let most_per_pair = match selection.given("NumbPath") {
        _ if is_get => 1,
        Some(count) => count as usize,
        None => usize::MAX,
    };
    if !is_get {
        selection.check_room_for(sources.len() * targets.len())?;
    }
    for source in &sources {
        for target in &targets {
            let found = lid_pairs(source.lids.clone(), target.lids.clone()).filter_map(|pair| {
                let mut record = path(view, &wanted, [source.end, target.end], pair.lids)?;
                Some(
                    *record
                        .set_sgid(source.gid)
                        .set_dgid(target.gid)
                        .set_preference(pair.preference),
                )
            });
            for record in found.take(most_per_pair) {
                selection.add(&record)?;
                if is_get {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// What a request asks for, unless no path can have it.
fn read_request(
    flavor: Flavor,
    asked: &PathRecord,
    selection: &Selection,
) -> Result<Option<Wanted>, Status> {
    let demands = checked_demands::<PathRecord>(flavor, selection)?;
    if selection.gives("ServiceID8MSB") != selection.gives("ServiceID56LSB") {
        return Err(Status::SA_INSUFFICIENT_COMPONENTS);
    }
    let pkey = match selection.gives("P_Key") {
        _ if selection.given("RawTraffic") == Some(1) => PKey(0),
        true if !has_partition(flavor, asked.pkey()) => return Ok(None),
        // opa-fm gives the source's own membership, which `opareport` needs to reach a PMA.
        true if flavor == Flavor::Opa => PKey(asked.pkey().0 | FULL_MEMBER),
        true => asked.pkey(),
        false => PKey::DEFAULT,
    };
    let common = *PathRecord::default()
        .set_pkey(pkey)
        .set_sl(selection.given("SL").unwrap_or(0) as u8)
        .set_mtu_selector(EXACTLY)
        .set_rate_selector(EXACTLY)
        .set_life_time_selector(EXACTLY);
    Ok(Some(Wanted {
        demands,
        must_be_reversible: selection.given("Reversible") == Some(1),
        common,
    }))
}

/// The end port that a LID or a GID names, or all of them if neither is given.
fn terminals(view: &View, lid: Option<Lid>, gid: Option<Gid>) -> Result<Vec<Terminal>, Status> {
    let ends = match (lid.map(|lid| view.owner_of(lid)), gid.map(|gid| view.port_with_gid(gid))) {
        (None, None) => view.subnet.end_ports().collect(),
        (Some(None), _) | (_, Some(None)) => Vec::new(),
        (Some(Some(one)), Some(Some(other))) if one != other => {
            return Err(Status::SA_REQUEST_INVALID);
        }
        (Some(Some(end)), _) | (_, Some(Some(end))) => vec![end],
    };
    let terminal = |end| {
        let port = view.subnet.port(end);
        let (first, count) = lid.map_or((port.lid(), 1 << port.lmc()), |lid| (lid, 1));
        let first = Some(first).filter(|lid| lid.is_unicast())?.0;
        Some(Terminal { end, gid: gid.or_else(|| view.gid_of(end))?, lids: first..first + count })
    };
    Ok(ends.into_iter().filter_map(terminal).collect())
}

#[derive(Debug, PartialEq, Eq)]
struct LidPair {
    lids: [Lid; 2],
    preference: u8,
}

/// Each SLID with each DLID. The pairs that share no LID with each other come first, and are
/// preferred, as their routes overlap least.
fn lid_pairs(sources: Range<u16>, targets: Range<u16>) -> impl Iterator<Item = LidPair> {
    const REDUNDANT: u8 = 0;
    const OVERLAPPING: u8 = 2;
    let pair = |(slid, dlid), preference| LidPair { lids: [Lid(slid), Lid(dlid)], preference };
    let (first_slid, first_dlid) = (sources.start, targets.start);
    let redundant = sources.clone().zip(targets.clone());
    let all = sources.flat_map(move |slid| targets.clone().map(move |dlid| (slid, dlid)));
    let others = all.filter(move |(slid, dlid)| slid - first_slid != dlid - first_dlid);
    redundant
        .map(move |lids| pair(lids, REDUNDANT))
        .chain(others.map(move |lids| pair(lids, OVERLAPPING)))
}

/// The record of the path between two LIDs, without its GIDs, if it has what is wanted.
fn path(
    view: &mut View,
    wanted: &Wanted,
    [source, target]: [End; 2],
    [slid, dlid]: [Lid; 2],
) -> Option<PathRecord> {
    let [mtu, rank, life_time] = offered_levels(view, wanted, source, target, dlid)?;
    // The manager routes both ways, so only a demand or a kept table can rule the way back out.
    let is_reversible = (wanted.demands.iter().all(Option::is_none) && !view.has_kept_tables())
        || offered_levels(view, wanted, target, source, slid).is_some();
    if wanted.must_be_reversible && !is_reversible {
        return None;
    }
    let mut rank = rank_known_to(view.subnet.port(source), rank);
    if is_reversible {
        rank = rank_known_to(view.subnet.port(target), rank);
    }
    let mut record = wanted.common;
    record.set_slid(slid).set_dlid(dlid).set_reversible(is_reversible);
    Some(*record.set_mtu(Mtu(mtu)).set_rate(rate_of_rank(rank).0).set_life_time(life_time))
}

/// The levels of MTU, rate and lifetime that one direction of a path is offered with.
fn offered_levels(
    view: &mut View,
    wanted: &Wanted,
    source: End,
    target: End,
    dlid: Lid,
) -> Option<[u8; 3]> {
    let (mtu, rank) = bottleneck(view, source, target, dlid)?;
    let mut levels = [mtu.0, rank, if source == target { 0 } else { LIFE_TIME }];
    for (level, demand) in levels.iter_mut().zip(wanted.demands) {
        if let Some(demand) = demand {
            *level = demand.offer(*level)?;
        }
    }
    Some(levels)
}

/// The least MTU, and the rank of the least rate, of the ports on a route and at its ends.
fn bottleneck(view: &mut View, source: End, target: End, dlid: Lid) -> Option<(Mtu, u8)> {
    let mut least = (Mtu(u8::MAX), u8::MAX);
    let mut pass = |port: &NodePort| {
        let (mtu, rank) = (port.info.as_ref()?.mtu_cap(), rank_of_megabits(port.rate?.megabits()));
        least = (least.0.min(mtu), least.1.min(rank));
        Some(())
    };
    pass(view.subnet.port(source))?;
    pass(view.subnet.port(target))?;
    let mut at = source;
    // If two ports claim one LID, the tables can lead in a circle. No route passes a node twice.
    for _ in 0..view.subnet.nodes.len() + 1 {
        if at == target || (at.0, 0) == target {
            return Some(least);
        }
        let exit = if view.subnet.nodes[at.0].is_switch() {
            (at.0, *view.table(at.0).get(usize::from(dlid.0))?)
        } else {
            // A host forwards nothing.
            Some(at).filter(|&at| at == source)?
        };
        let exit = view.subnet.nodes[exit.0].ports.get(usize::from(exit.1))?;
        at = exit.peer?;
        pass(exit)?;
        pass(view.subnet.port(at))?;
    }
    None
}

/// The rates of 2x links came with HDR. An InfiniBand end port that is older does not know their
/// codes, and is told a lower rate.
fn rank_known_to(port: &NodePort, rank: u8) -> u8 {
    let Some(PortInfo::Ib(info)) = &port.info else { return rank };
    let has = |capability| info.capability_mask() & capability != 0;
    if has(IbPortInfo::HAS_CAPABILITY_MASK2)
        && info.capability_mask2() & IbPortInfo::HAS_WIDTH_2X != 0
    {
        return rank;
    }
    match rate_of_rank(rank).1 {
        28_000 if has(IbPortInfo::HAS_EXTENDED_SPEEDS) => rank_of_megabits(25_000),
        28_000 => rank_of_megabits(20_000),
        50_000 => rank_of_megabits(40_000),
        _ => rank,
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{request, star};
    use super::*;

    /// What comes of a request that gives these fields.
    fn read(conditions: &[&str]) -> Result<Option<Wanted>, Status> {
        let selection = request::<PathRecord>(&conditions.join(" "));
        read_request(Flavor::Ib, &PathRecord::from_bytes(&selection.template), &selection)
    }

    #[test]
    fn a_value_without_its_selector_asks_for_nothing() {
        assert!(read(&["MTU=1"]).unwrap().unwrap().demands.iter().all(Option::is_none));
    }

    #[test]
    fn a_code_that_has_no_meaning_makes_the_request_invalid() {
        for conditions in [["MTUSelector=2", "MTU=6"], ["RateSelector=3", "Rate=1"]] {
            assert_eq!(read(&conditions).err(), Some(Status::SA_REQUEST_INVALID));
        }
    }

    #[test]
    fn half_a_service_id_is_not_enough() {
        assert_eq!(read(&["ServiceID56LSB=1"]).err(), Some(Status::SA_INSUFFICIENT_COMPONENTS));
    }

    #[test]
    fn a_pkey_comes_back_with_the_membership_that_was_asked_for() {
        assert_eq!(read(&["P_Key=0x7fff"]).unwrap().unwrap().common.pkey(), PKey(0x7fff));
    }

    #[test]
    fn on_omni_path_a_pkey_comes_back_as_a_full_members() {
        let selection = request::<PathRecord>("P_Key=0x7fff");
        let asked = PathRecord::from_bytes(&selection.template);
        let wanted = read_request(Flavor::Opa, &asked, &selection).unwrap().unwrap();
        assert_eq!(wanted.common.pkey(), PKey::DEFAULT);
    }

    #[test]
    fn another_partition_has_no_paths() {
        assert!(read(&["P_Key=0x8001"]).unwrap().is_none());
    }

    #[test]
    fn there_is_no_path_to_a_lid_that_the_tables_lead_back_to_the_source() {
        assert_eq!(bottleneck(&mut star(), (1, 1), (2, 1), Lid(2)), None);
    }

    #[test]
    fn pairs_that_share_no_lid_come_first() {
        let pairs =
            lid_pairs(2..4, 8..10).map(|pair| (pair.lids.map(|lid| lid.0), pair.preference));
        assert_eq!(pairs.collect::<Vec<_>>(), [([2, 8], 0), ([3, 9], 0), ([2, 9], 2), ([3, 8], 2)]);
    }
}
