//! Reading tables from the nodes when a request asks for them. The sweep leaves them alone, since
//! there are many more of them than of all that it does read.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use madlab_mad::wire::{Method, Status};
use madlab_umad::{Class, Endpoint, Error, File, Mad, Result, Window};
use rustc_hash::FxHashSet;

use super::node_tables::{Key, Place, Read, Source};
use super::selection::Selection;
use super::server::Waiting;
use super::view::{End, View};
use crate::BATCH;

/// The most requests that are served at a time. Each can grow to the largest table there is.
const MAX_FETCHES: usize = 16;
/// The most requests that wait, those included.
const MAX_WAITING: usize = 4096;
/// All the attempts together are shorter than the second that most clients wait.
const TIMEOUT: Duration = Duration::from_millis(100);
const RETRIES: u32 = 6;

/// A request whose records are being read.
#[derive(Debug)]
struct Fetch {
    request: Waiting,
    selection: Selection,
    source: &'static Source,
    /// The port that `reads` are for, once one has been chosen.
    port: Option<End>,
    reads: VecDeque<Read>,
    in_flight: usize,
    /// The nodes that have not answered, which are not asked again.
    silent: FxHashSet<usize>,
    failure: Option<Status>,
}

#[derive(Clone, Copy, Debug)]
struct Job {
    fetch: u64,
    node: usize,
    key: Key,
}

#[derive(Debug)]
pub(super) struct Fetches {
    window: Window<Job>,
    /// By a number that follows the order in which they came.
    fetches: BTreeMap<u64, Fetch>,
    last_number: u64,
}

/// A request whose reads are over, and its records.
pub(super) type Fetched = (Waiting, Result<Selection, Status>);

impl Fetch {
    fn new(request: Waiting, mut selection: Selection, source: &'static Source) -> Self {
        selection.records.clear();
        let (reads, silent) = Default::default();
        Self { request, selection, source, port: None, reads, in_flight: 0, silent, failure: None }
    }

    /// The next SMP to send, and the port that it is for.
    fn next_read(&mut self, view: &View) -> Option<(End, Read)> {
        while self.failure.is_none() {
            if let (Some(port), Some(read)) = (self.port, self.reads.pop_front())
                && !self.silent.contains(&port.0)
            {
                return Some((port, read));
            }
            let (index, port) = match self.port {
                None => (0, 0),
                Some((index, port))
                    if usize::from(port) + 1 < view.subnet.nodes[index].ports.len() =>
                {
                    (index, port + 1)
                }
                Some((index, _)) => (index + 1, 0),
            };
            let node = view.subnet.nodes.get(index)?;
            self.port = Some((index, port));
            self.reads = self.source.reads(&Place { node, port, request: &self.selection }).into();
        }
        None
    }

    fn absorb(&mut self, job: Job, data: Result<&[u8]>) {
        self.in_flight -= 1;
        match data {
            Ok(data) => self.offer(job.key, data),
            Err(Error::Status(Status::BUSY)) => self.failure = Some(Status::BUSY),
            Err(Error::Status(_)) if self.source.has_empty_records() => self.offer(job.key, &[]),
            // The node does not have this table, or this block of it.
            Err(Error::Status(_)) => {}
            Err(Error::TimedOut { .. }) => _ = self.silent.insert(job.node),
            Err(_) => self.failure = Some(Status::SA_NO_RESOURCES),
        }
    }

    fn offer(&mut self, key: Key, attribute: &[u8]) {
        let mut record = [&key, attribute].concat();
        record.resize(self.selection.schema.layout.size, 0);
        if self.selection.matches(&record) {
            self.failure = self.failure.or(self.selection.add_bytes(&record).err());
        }
    }

    fn finish(mut self) -> Fetched {
        // Responses need not come in the order of their requests.
        self.selection.sort();
        (self.request, self.failure.map_or(Ok(self.selection), Err))
    }
}

impl Fetches {
    pub fn new(file: &mut dyn File, size: usize) -> Result<Self> {
        let class = Class::subnet().timeout(TIMEOUT).retries(RETRIES).flow_control(false);
        let window = Window::new(Endpoint::register(file, class)?, size);
        Ok(Self { window, fetches: BTreeMap::new(), last_number: 0 })
    }

    pub fn has_room(&self) -> bool {
        self.fetches.len() < MAX_WAITING
    }

    pub fn add(&mut self, request: Waiting, selection: Selection, source: &'static Source) {
        self.last_number += 1;
        self.fetches.insert(self.last_number, Fetch::new(request, selection, source));
    }

    /// Starts each again, since a new view has other routes and numbers its nodes anew.
    pub fn restart(&mut self) {
        for fetch in std::mem::take(&mut self.fetches).into_values() {
            self.add(fetch.request, fetch.selection, fetch.source);
        }
    }

    /// Does a turn's work, and adds the requests that it finishes to `finished`. True if it has
    /// more to do at once.
    pub fn poll(
        &mut self,
        file: &mut dyn File,
        view: &View,
        finished: &mut Vec<Fetched>,
    ) -> Result<bool> {
        let mut taken = 0;
        while taken < BATCH && !self.window.is_empty() {
            let has_ended = self.window.take(file, |job, data| {
                if let Some(fetch) = self.fetches.get_mut(&job.fetch) {
                    fetch.absorb(job, data);
                }
            })?;
            if !has_ended {
                break;
            }
            taken += 1;
        }
        // They take turns at the window, so that a small one does not wait for a large one.
        let mut turns: VecDeque<u64> = self.fetches.keys().copied().take(MAX_FETCHES).collect();
        while self.window.has_room()
            && let Some(number) = turns.pop_front()
        {
            if self.send_next(file, view, number) {
                turns.push_back(number);
            } else if self.fetches[&number].in_flight == 0 {
                finished.extend(self.fetches.remove(&number).map(Fetch::finish));
            }
        }
        Ok(taken > 0 || !finished.is_empty())
    }

    /// False if this fetch has no more to send.
    fn send_next(&mut self, file: &mut dyn File, view: &View, number: u64) -> bool {
        let Some(fetch) = self.fetches.get_mut(&number) else { return false };
        let Some((port, (key, modifier))) = fetch.next_read(view) else { return false };
        let mad = Mad::new(Method::GET).attribute(fetch.source.attribute).modifier(modifier);
        let job = Job { fetch: number, node: port.0, key };
        fetch.in_flight += 1;
        if let Some((job, error)) =
            self.window.send(file, &view.subnet.path_to(port).into(), &mad, job)
        {
            fetch.absorb(job, Err(error));
        }
        true
    }
}
