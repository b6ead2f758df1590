//! Credit loops: links that can each wait for a buffer of the next.
//!
//! Links that form no loop on one lane form none on several. So the SA and the switches are asked
//! for service levels and lanes only if one lane would loop, and only about the hosts whose paths
//! take part in that.

use madlab_mad::attr::ib::PathRecord;
use madlab_mad::wire::Gid;
use madlab_umad::{Class, Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::Destination;
use super::cycles::{Edge, cyclic_part, find_cycle};
use super::lanes::Lanes;
use super::routes::Turns;
use super::survey::Survey;
use super::tables::{Channel, Hop, Tables};
use super::{End, Finding, LoopHop};
use crate::administration::{Query, SaClient};

/// The largest NumbPath, which asks for all the paths to each destination.
const ALL_PATHS: u8 = 127;

/// A channel, and one of its virtual lanes.
type Buffer = (Channel, u8);

#[derive(Clone, Copy)]
struct Path {
    from: End,
    to: Destination,
    sl: u8,
}

/// Which buffers wait for which, with a path that makes them.
#[derive(Default)]
struct Waits {
    buffers: Vec<Buffer>,
    numbers: FxHashMap<Buffer, u32>,
    paths: FxHashMap<Edge, Path>,
}

impl Waits {
    fn insert(&mut self, held: Buffer, wanted: Buffer, path: Path) {
        let [held, wanted] = [held, wanted].map(|buffer| {
            *self.numbers.entry(buffer).or_insert_with(|| {
                self.buffers.push(buffer);
                self.buffers.len() as u32 - 1
            })
        });
        self.paths.entry((held, wanted)).or_insert(path);
    }

    fn find_loop(&self, survey: &Survey<'_>, tables: &Tables) -> Option<Finding> {
        let mut edges: Vec<Edge> = self.paths.keys().copied().collect();
        edges.sort_unstable();
        let cycle = find_cycle(self.buffers.len(), edges)?;
        let hop = |(&held, &wanted): (&u32, &u32)| {
            let ((channel, vl), path) = (self.buffers[held as usize], self.paths[&(held, wanted)]);
            let sender = tables.port_of(channel);
            LoopHop {
                from: survey.place(sender),
                to: survey.place(survey.subnet.port(sender).peer.unwrap_or(sender)),
                vl,
                source: survey.place(path.from),
                destination: survey.place(path.to.end),
                dlid: path.to.lid,
                sl: path.sl,
            }
        };
        let hops = cycle.iter().zip(cycle.iter().cycle().skip(1)).map(hop).collect();
        Some(Finding::CreditLoop { hops })
    }
}

struct Search<'a> {
    survey: &'a Survey<'a>,
    tables: &'a Tables,
    /// The pairs of channels that would be part of a loop on one lane.
    suspects: FxHashSet<(Channel, Channel)>,
    sa: SaClient,
    /// The first host that the SA did not tell of. It is asked no more after that.
    sa_failure: Option<(End, Error)>,
    /// The first host for which it gave no path at all, not even the one to itself.
    hidden_host: Option<End>,
    lanes: Lanes<'a>,
    waits: Waits,
    hops: Vec<Hop>,
}

/// Reports one loop, if there is any.
pub(super) fn find_loop(
    survey: &Survey<'_>,
    tables: &Tables,
    turns: &Turns,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let suspects = cyclic_part(tables.channel_count(), turns.dependencies(tables));
    if suspects.is_empty() {
        return Ok(());
    }
    let sa = survey.port.register(survey.check.timed(Class::subnet_admin()))?;
    let mut search = Search {
        survey,
        tables,
        suspects: suspects.into_iter().collect(),
        sa: SaClient::from_agent(sa),
        sa_failure: None,
        hidden_host: None,
        lanes: Lanes::new(survey)?,
        waits: Waits::default(),
        hops: Vec::new(),
    };
    let sources = search.sources();
    for (done, &(leaf, host)) in (1usize..).zip(&sources) {
        survey.tell(format_args!("service levels: {done} of {} hosts", sources.len()));
        search.add_paths_from(leaf, host);
        // A loop among the paths so far is a loop, and saves asking about the others.
        if (done.is_power_of_two() || done == sources.len())
            && let Some(finding) = search.waits.find_loop(survey, tables)
        {
            findings.push(finding);
            break;
        }
    }
    findings.extend(search.sa_failure.map(|(host, error)| Finding::Incomplete {
        at: survey.place(host),
        attribute: "PathRecord",
        cause: format!("{error}; the search for credit loops went on with SL 0"),
    }));
    findings.extend(search.hidden_host.map(|host| Finding::Incomplete {
        at: survey.place(host),
        attribute: "PathRecord",
        cause: "the SA shows this port none of its paths, so credit loops may be missed".into(),
    }));
    findings.extend(search.lanes.finish());
    Ok(())
}

impl Search<'_> {
    /// Traces a route, and tells whether it arrives by way of a suspect pair of channels.
    fn is_suspect(&mut self, leaf: usize, to: Destination) -> bool {
        to.is_host()
            && self.tables.trace(leaf, to, &mut self.hops)
            && self
                .hops
                .windows(2)
                .any(|two| self.suspects.contains(&(two[0].channel, two[1].channel)))
    }

    /// The hosts that have such a route, with their switches: first one host of each switch, then
    /// a second, and so on, since hosts on different switches close a loop sooner.
    fn sources(&mut self) -> Vec<(usize, End)> {
        let (tables, mut sources) = (self.tables, Vec::new());
        for (leaf, hosts) in tables.hosts.iter().enumerate().filter(|(_, hosts)| !hosts.is_empty())
        {
            if tables.destinations.iter().any(|&to| self.is_suspect(leaf, to)) {
                sources.extend(hosts.iter().enumerate().map(|(turn, &host)| (turn, leaf, host)));
            }
        }
        sources.sort_unstable();
        sources.into_iter().map(|(_, leaf, host)| (leaf, host)).collect()
    }

    fn add_paths_from(&mut self, leaf: usize, from: End) {
        for (to, sl) in self.service_levels(from) {
            if self.is_suspect(leaf, to) {
                self.add_traced_path(leaf, Path { from, to, sl });
            }
        }
    }

    /// A host's destinations, each with an SL that the SA gives for it. One that has no PathRecord,
    /// as in another partition, gets no traffic.
    fn service_levels(&mut self, host: End) -> Vec<(Destination, u8)> {
        if self.sa_failure.is_none() {
            let port = self.survey.subnet.port(host);
            let prefix = port.info.as_ref().map_or(Gid::DEFAULT_PREFIX, |info| info.gid_prefix());
            let gid = Gid::new(prefix, port.guid.unwrap_or_default());
            let query = Query::<PathRecord>::all()
                .having(|path| path.set_sgid(gid).set_path_count(ALL_PATHS));
            match self.sa.table(&query) {
                Ok(records) => {
                    self.hidden_host = self.hidden_host.or(records.is_empty().then_some(host));
                    let level = |path: &PathRecord| {
                        Some((self.tables.destination(path.dlid())?, path.sl()))
                    };
                    return records.iter().filter_map(level).collect();
                }
                Err(error) => self.sa_failure = Some((host, error)),
            }
        }
        self.tables.destinations.iter().map(|&to| (to, 0)).collect()
    }

    /// It stops, with `None`, where the packet's lane is not known or it is discarded.
    fn add_traced_path(&mut self, leaf: usize, path: Path) -> Option<()> {
        let (mut switch, mut entry) = (leaf, self.survey.subnet.port(path.from).peer?.1);
        let (mut label, mut held) = (self.lanes.label(path.from, path.sl)?, None::<Buffer>);
        for hop in &self.hops {
            let node = self.tables.graph.switches[switch];
            let wanted = (hop.channel, self.lanes.cross(node, entry, hop.exit, &mut label)?);
            if let Some(held) = held.filter(|held| self.suspects.contains(&(held.0, wanted.0))) {
                self.waits.insert(held, wanted, path);
            }
            (switch, entry, held) = (hop.next, hop.entry, Some(wanted));
        }
        Some(())
    }
}
