//! A route as an application would use it: on the SL, and in the partition, that the SA gives.

use std::time::Duration;

use madlab_agents::administration::{Query, SaClient};
use madlab_mad::DropReason;
use madlab_mad::attr::ib::PathRecord;
use madlab_mad::wire::{PKey, Status};
use madlab_umad::{Class, Error, Result};

use super::Lab;
use crate::report::{Hop, Route};

const SERVICE_LEVELS: u8 = 16;
/// A packet whose service level maps to this lane is discarded.
const DISCARD: u8 = 15;
/// The path can be shown without the SA, so one that is silent is not waited for long.
const SA_TIMEOUT: Duration = Duration::from_millis(500);
const SA_RETRIES: u32 = 2;

/// What is fixed about a [`DataPath`]. The subnet administrator chooses the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathOptions {
    /// Its service level, from 0 to 15.
    pub sl: Option<u8>,
    /// Its partition.
    pub pkey: Option<PKey>,
}

/// A route, with the service level that traffic on it has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DataPath {
    /// The route. A hop that maps the service level to VL 15 counts as dropping the packet.
    pub route: Route,
    /// The service level: the one that was asked for, or else the PathRecord's, or else 0.
    pub sl: u8,
    /// Why the subnet administrator gave no PathRecord, though the route arrives.
    pub sa_error: Option<Error>,
    /// Where service levels lose their separation. If one was asked for, only those that have it.
    pub merges: Vec<LaneMerge>,
}

/// Service levels that share a lane on one hop, though another hop keeps them apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneMerge {
    /// The service levels.
    pub levels: Vec<u8>,
    /// The index of the hop where they share a lane.
    pub hop: usize,
    /// The index of a hop where they do not.
    pub apart_at: usize,
}

impl Lab {
    /// The [`Lab::route`] between two nodes, on the service level and in the partition that the
    /// subnet administrator gives. That is asked from the sender's port, as an application would.
    pub fn path(&self, from: &str, to: &str, options: PathOptions) -> Result<DataPath> {
        if options.sl.is_some_and(|sl| sl >= SERVICE_LEVELS) {
            return Err(Error::Input("a service level runs from 0 to 15".into()));
        }
        let route = self.route_in(from, to, options.pkey)?;
        let mut path =
            DataPath { route, sl: options.sl.unwrap_or(0), sa_error: None, merges: vec![] };
        let mut offered = Vec::new();
        if path.route.dropped.is_none() {
            let class = Class::subnet_admin().timeout(SA_TIMEOUT).retries(SA_RETRIES);
            let sa = SaClient::from_agent(self.open(from)?.register(class)?);
            match path_record(&sa, &path.route, options) {
                Ok(record) => {
                    path.sl = record.sl();
                    // A path for raw traffic has no partition.
                    let pkey = Some(record.pkey()).filter(|pkey| pkey.partition() != 0);
                    path.route = self.route_in(from, to, options.pkey.or(pkey))?;
                    offered = offered_levels(&sa, &path.route, options.pkey);
                }
                Err(error) => path.sa_error = Some(error),
            }
        }
        path.merges = merges(&path.route.hops, &offered);
        path.merges.retain(|merge| options.sl.is_none_or(|sl| merge.levels.contains(&sl)));
        if let Some(hop) = path.route.hops.iter().find(|hop| lane(hop, path.sl) == DISCARD) {
            path.route.dropped = Some((hop.from.clone(), DropReason::NoVirtualLane));
        }
        Ok(path)
    }
}

fn path_record(sa: &SaClient, route: &Route, options: PathOptions) -> Result<PathRecord> {
    let mut query = Query::all().with("SLID", route.slid)?.with("DLID", route.dlid)?;
    if let Some(sl) = options.sl {
        query = query.with("SL", sl)?;
    }
    if let Some(pkey) = options.pkey {
        query = query.with("P_Key", pkey)?;
    }
    sa.get(&query)
}

/// The service levels that the SA gives a path on. It is asked only if some levels merge.
fn offered_levels(sa: &SaClient, route: &Route, pkey: Option<PKey>) -> Vec<u8> {
    let all: Vec<u8> = (0..SERVICE_LEVELS).collect();
    let mut offered = Vec::new();
    if !merges(&route.hops, &all).is_empty() {
        for sl in all {
            match path_record(sa, route, PathOptions { sl: Some(sl), pkey }) {
                Ok(_) => offered.push(sl),
                Err(Error::Status(status)) if status != Status::BUSY => {}
                Err(_) => break,
            }
        }
    }
    offered
}

fn lane(hop: &Hop, sl: u8) -> u8 {
    hop.lanes[usize::from(sl)]
}

/// A routing engine such as torus-2QoS merges levels by design, but gives one path only levels
/// that stay apart. So two levels count only if both are `offered`, or if they merge because the
/// hop has too few lanes: a manager then wraps their lanes round at that number.
fn merges(hops: &[Hop], offered: &[u8]) -> Vec<LaneMerge> {
    let mut merges = Vec::new();
    for (index, hop) in hops.iter().enumerate() {
        for shared in 0..DISCARD {
            let sharing: Vec<u8> =
                (0..SERVICE_LEVELS).filter(|&sl| lane(hop, sl) == shared).collect();
            let merge_against = |(apart_at, other): (usize, &Hop)| {
                let loses_separation = |levels: [u8; 2]| {
                    let lanes = levels.map(|sl| lane(other, sl));
                    let are_apart = lanes[0] != lanes[1] && !lanes.contains(&DISCARD);
                    let wrap_round = lanes.iter().all(|lane| lane % hop.data_vls.max(1) == shared);
                    are_apart && (wrap_round || levels.iter().all(|sl| offered.contains(sl)))
                };
                let counts = |sl: &u8| sharing.iter().any(|&peer| loses_separation([*sl, peer]));
                let levels: Vec<u8> = sharing.iter().copied().filter(counts).collect();
                (!levels.is_empty()).then_some(LaneMerge { levels, hop: index, apart_at })
            };
            merges.extend(hops.iter().enumerate().find_map(merge_against));
        }
    }
    merges
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::Mtu;

    use super::*;

    fn hop(data_vls: u8, lane_of: impl Fn(u8) -> u8) -> Hop {
        let (rate, lanes) = ("4xEDR".parse().unwrap(), std::array::from_fn(|sl| lane_of(sl as u8)));
        let (from, to, from_id, to_id) = Default::default();
        let (from_unique, to_unique) = Default::default();
        Hop {
            from,
            to,
            from_id,
            to_id,
            from_unique,
            to_unique,
            rate,
            mtu: Mtu::B4096,
            lanes,
            data_vls,
        }
    }

    /// The tables of torus-2QoS from a host along the x and then the y dimension. Bit 3 of a level
    /// is its quality of service, and each lower bit tells of the dateline of one dimension.
    fn torus(host_vls: u8) -> [Hop; 3] {
        let along = |dimension: u8| hop(8, move |sl| (sl >> dimension & 1) | (sl >> 3 << 2));
        [hop(host_vls, |sl| (sl >> 3) % host_vls), along(0), along(1)]
    }

    fn levels(merges: Vec<LaneMerge>) -> Vec<Vec<u8>> {
        merges.into_iter().map(|merge| merge.levels).collect()
    }

    #[test]
    fn the_levels_that_torus_2qos_gives_a_path_do_not_merge() {
        for host_vls in [2, 4, 8] {
            assert_eq!(merges(&torus(host_vls), &[1, 9]), []);
        }
    }

    #[test]
    fn a_host_with_one_lane_merges_levels_under_torus_2qos_too() {
        let merges = merges(&torus(1), &[]);
        assert_eq!((merges.len(), merges[0].hop, merges[0].apart_at), (1, 0, 1));
    }

    #[test]
    fn a_hop_with_too_few_lanes_merges_levels_whatever_the_sa_says() {
        let hops = [hop(4, |sl| sl % 4), hop(8, |sl| if sl < 6 { sl } else { DISCARD })];
        assert_eq!(levels(merges(&hops, &[])), [[0, 4], [1, 5]]);
    }

    #[test]
    fn a_table_merges_levels_that_the_sa_offers_even_with_lanes_to_spare() {
        assert_eq!(levels(merges(&[hop(8, |_| 0), hop(8, |sl| sl % 8)], &[2, 3])), [[2, 3]]);
    }
}
