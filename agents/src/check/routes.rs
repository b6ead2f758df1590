//! Following every route. A switch treats all packets for a LID alike, so each destination costs one
//! step for each switch, however many hosts there are.

use rustc_hash::FxHashMap;

use super::addresses::Destination;
use super::survey::Survey;
use super::tables::{Channel, Hop, Step, Tables};
use super::{DropCause, Finding};

/// Progress is told after this many destinations.
const PROGRESS_STEP: usize = 256;

/// For each channel, the ports by which traffic between hosts leaves the switch that it comes to.
pub(super) struct Turns(Vec<[u64; 4]>);

impl Turns {
    fn insert(&mut self, channel: Channel, exit: u8) {
        self.0[channel as usize][usize::from(exit / 64)] |= 1 << (exit % 64);
    }

    /// Each two channels that some path takes one after the other.
    pub fn dependencies(&self, tables: &Tables) -> Vec<(Channel, Channel)> {
        let mut pairs = Vec::new();
        for (channel, exits) in (0..).zip(&self.0) {
            for (word, mut bits) in (0..).zip(*exits) {
                while bits != 0 {
                    let exit = (word * u64::BITS + bits.trailing_zeros()) as u8;
                    pairs.extend(tables.channel_after(channel, exit).map(|next| (channel, next)));
                    bits &= bits - 1;
                }
            }
        }
        pairs
    }
}

/// What becomes of a packet at a switch, for the present destination.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Unseen,
    /// The packet that is being followed has been here.
    Passed,
    /// It arrives, and goes on to another switch by this port.
    ArrivesBy(u8),
    /// This switch delivers it.
    Delivered,
    Unknown,
    /// An index into the faults.
    Fails(u32),
}

/// Where routes fail. All the routes that fail at one place make one finding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    Drop {
        switch: usize,
        exit: u8,
        cause: DropCause,
    },
    /// A circle is known by its lowest channel.
    Circle(Channel),
}

struct Fault {
    site: Site,
    /// The first destination that met it, and for a circle the channels that it goes round by.
    to: Destination,
    circle: Vec<Channel>,
    /// The first host that it affects, with the destination.
    example: Option<(super::End, Destination)>,
    pairs: u64,
}

struct Follower<'a> {
    tables: &'a Tables,
    fates: Vec<Fate>,
    /// The switches that the present packet has left, each with the link that it took.
    path: Vec<(usize, Hop)>,
    turns: Turns,
    faults: Vec<Fault>,
    fault_at: FxHashMap<Site, u32>,
}

/// Follows the routes from every host to every LID. Those from a switch with no hosts count only if
/// they go round in a circle: routing engines leave such switches without some routes by design.
pub(super) fn follow(survey: &Survey<'_>, tables: &Tables, findings: &mut Vec<Finding>) -> Turns {
    let mut follower = Follower {
        tables,
        fates: vec![Fate::Unseen; tables.switch_count()],
        path: Vec::new(),
        turns: Turns(vec![[0; 4]; tables.channel_count()]),
        faults: Vec::new(),
        fault_at: FxHashMap::default(),
    };
    let (leaves, others): (Vec<usize>, Vec<usize>) =
        (0..tables.switch_count()).partition(|&switch| !tables.hosts[switch].is_empty());
    for (index, &to) in tables.destinations.iter().enumerate() {
        if index % PROGRESS_STEP == 0 {
            survey.tell(format_args!("routes: {index} of {} LIDs", tables.destinations.len()));
        }
        follower.fates.fill(Fate::Unseen);
        for &leaf in &leaves {
            let last = follower.follow(leaf, to);
            match follower.fates[leaf] {
                Fate::ArrivesBy(_) if to.is_host() => follower.note_turns(last),
                Fate::Fails(fault) => follower.blame(fault, leaf, to),
                _ => {}
            }
        }
        for &switch in &others {
            follower.follow(switch, to);
        }
    }
    findings.extend(follower.faults.iter().filter_map(|fault| fault.finding(survey, tables)));
    follower.turns
}

impl Follower<'_> {
    /// Follows a packet until its fate is known, and gives the switch where that was.
    #[inline]
    fn follow(&mut self, mut at: usize, to: Destination) -> usize {
        self.path.clear();
        while self.fates[at] == Fate::Unseen {
            self.fates[at] = match self.tables.step(at, to) {
                Step::Forwards(hop) => {
                    self.fates[at] = Fate::Passed;
                    self.path.push((at, hop));
                    at = hop.next;
                    continue;
                }
                Step::Delivers => Fate::Delivered,
                Step::Drops(cause, exit) => {
                    self.fail(Site::Drop { switch: at, exit, cause }, to, Vec::new())
                }
                Step::Unknown => Fate::Unknown,
            };
        }
        let fate = match self.fates[at] {
            Fate::Passed => self.fail_in_circle(at, to),
            fate => fate,
        };
        let arrives = matches!(fate, Fate::Delivered | Fate::ArrivesBy(_));
        for &(switch, hop) in &self.path {
            self.fates[switch] = if arrives { Fate::ArrivesBy(hop.exit) } else { fate };
        }
        at
    }

    /// Notes the turns of the present path. Those beyond `last` were noted for an earlier one.
    #[inline]
    fn note_turns(&mut self, last: usize) {
        for pair in self.path.windows(2) {
            self.turns.insert(pair[0].1.channel, pair[1].1.exit);
        }
        if let (Some((_, hop)), Fate::ArrivesBy(exit)) = (self.path.last(), self.fates[last]) {
            self.turns.insert(hop.channel, exit);
        }
    }

    fn fail_in_circle(&mut self, start: usize, to: Destination) -> Fate {
        let circle = self.path.iter().skip_while(|&&(switch, _)| switch != start);
        let circle: Vec<Channel> = circle.map(|(_, hop)| hop.channel).collect();
        self.fail(Site::Circle(circle.iter().copied().min().unwrap_or(0)), to, circle)
    }

    fn fail(&mut self, site: Site, to: Destination, circle: Vec<Channel>) -> Fate {
        Fate::Fails(*self.fault_at.entry(site).or_insert_with(|| {
            self.faults.push(Fault { site, to, circle, example: None, pairs: 0 });
            self.faults.len() as u32 - 1
        }))
    }

    fn blame(&mut self, fault: u32, leaf: usize, to: Destination) {
        let fault = &mut self.faults[fault as usize];
        let mut sources = self.tables.hosts[leaf].iter().filter(|&&host| host != to.end);
        fault.pairs += sources.clone().count() as u64;
        fault.example = fault.example.or_else(|| Some((*sources.next()?, to)));
    }
}

impl Fault {
    fn finding(&self, survey: &Survey<'_>, tables: &Tables) -> Option<Finding> {
        let pairs = self.pairs;
        Some(match self.site {
            Site::Drop { switch, exit, cause } => {
                let (from, to) = self.example?;
                Finding::Unreachable {
                    from: survey.place(from),
                    to: survey.place(to.end),
                    dlid: to.lid,
                    at: survey.place((tables.graph.switches[switch], exit)),
                    cause,
                    pairs,
                }
            }
            Site::Circle(_) => Finding::ForwardingLoop {
                to: survey.place(self.to.end),
                dlid: self.to.lid,
                hops: self.circle.iter().map(|&hop| survey.place(tables.port_of(hop))).collect(),
                pairs,
            },
        })
    }
}
