//! The built-in subnet administrator: from a request to those who answer it, and back.

use madlab_mad::Time;
use madlab_mad::attr::{self, TrapNumber, ib, opa};
use madlab_mad::wire::rmpp::HEADER_END;
use madlab_mad::wire::{Attribute, Flavor, Header, Lid, Method, Record, SaHeader, Status, Tid};
use madlab_umad::file::{Message, Notice};
use madlab_umad::{Class, Endpoint, Error, File, Mad, Result};
use rustc_hash::FxHashSet;

use super::events::Event;
use super::fabric_info::fabric_info;
use super::fetch::Fetches;
use super::groups::Groups;
use super::joins::is_multicast;
use super::node_tables::Source;
use super::paths::paths;
use super::registry::Registry;
use super::reports::Reports;
use super::selection::Selection;
use super::selectors::checked_demands;
use super::switch_costs::switch_costs;
use super::trace::trace;
use super::view::View;
use super::{policy, records};

/// The most joins and leaves whose responses wait for their trees. More are answered at once.
const MAX_UNROUTED: usize = 1 << 16;

#[derive(Debug)]
pub(crate) struct Administrator {
    /// For InfiniBand's class version, and on Omni-Path for its own too.
    endpoints: Vec<Endpoint>,
    view: Option<View>,
    /// The view of the manager that this one has taken over from, until its own first sweep ends.
    inherited: Option<View>,
    pub registry: Registry,
    fetches: Fetches,
    reports: Reports,
    /// The joins and leaves that have been carried out, oldest first. Each is answered when the
    /// switches have its tree, so that a client may send to the group as soon as it has joined.
    unrouted: Vec<(Waiting, Selection)>,
    /// The requests that are not answered yet, by which their retries are known.
    unanswered: FxHashSet<(Lid, Tid)>,
    pub now: Time,
}

/// A request, and the index of the endpoint that it came to.
#[derive(Debug)]
pub(super) struct Waiting {
    endpoint: usize,
    message: Message,
}

impl Waiting {
    fn transaction(&self) -> (Lid, Tid) {
        (self.message.from.lid, self.message.header().tid())
    }
}

/// What becomes of a request that is not refused.
enum Answer {
    Ready(Selection),
    AfterFetching(Selection, &'static Source),
    AfterRouting(Selection),
}

impl Administrator {
    /// It keeps `window` SMPs in flight, and shares the manager's `buffers`.
    pub fn new(file: &mut dyn File, window: usize, buffers: usize) -> Result<Self> {
        let methods = [
            Method::GET,
            Method::SET,
            Method::GET_TABLE,
            Method::GET_TRACE_TABLE,
            Method::GET_MULTI,
            Method::DELETE,
        ];
        let flavor = file.kind().subnet;
        let versions = [2].into_iter().chain((flavor == Flavor::Opa).then_some(0x80));
        let endpoints = versions.map(|version| {
            Endpoint::register(file, Class::subnet_admin().version(version).serving(methods))
        });
        Ok(Self {
            endpoints: endpoints.collect::<Result<_>>()?,
            view: None,
            inherited: None,
            registry: Registry::new(flavor),
            fetches: Fetches::new(file, window)?,
            reports: Reports::new(file, buffers)?,
            unrouted: Vec::new(),
            unanswered: FxHashSet::default(),
            now: Time::ZERO,
        })
    }

    pub fn take_over_from(&mut self, other: Self) {
        (self.registry, self.inherited) = (other.registry, other.view.or(other.inherited));
    }

    /// Answers from this sweep's subnet from now on, and reports the ports that have come and gone.
    pub fn learn(&mut self, file: &mut dyn File, view: View) {
        let before = self.view.take().or(self.inherited.take());
        let view = self.view.insert(view);
        let Registry { groups, subscriptions, .. } = &mut self.registry;
        if let Some(before) = before.as_ref().filter(|_| !subscriptions.is_empty()) {
            let gone =
                before.gids_missing_from(view).map(|gid| (TrapNumber::GID_OUT_OF_SERVICE, gid));
            let new = view.gids_missing_from(before).map(|gid| (TrapNumber::GID_IN_SERVICE, gid));
            for (number, gid) in gone.chain(new) {
                self.reports.send(file, view, subscriptions, &Event::about(view, number, gid));
            }
        }
        groups.follow_sweep(view);
        self.report_groups(file);
        self.fetches.restart();
    }

    /// Answers from a subnet in which nothing has changed since the registry was saved.
    pub fn adopt(&mut self, view: View) {
        self.view = Some(view);
    }

    /// Reports the trap that has this data.
    pub fn forward_trap(&mut self, file: &mut dyn File, data: &[u8]) {
        let subscriptions = &self.registry.subscriptions;
        if let Some(view) = self.view.as_ref().filter(|_| !subscriptions.is_empty()) {
            self.reports.send(file, view, subscriptions, &Event::of_trap(view, data));
        }
    }

    fn report_groups(&mut self, file: &mut dyn File) {
        let (Registry { groups, subscriptions, .. }, Some(view)) = (&mut self.registry, &self.view)
        else {
            return;
        };
        for (number, mgid) in groups.news.drain(..) {
            self.reports.send(file, view, subscriptions, &Event::about(view, number, mgid));
        }
    }

    /// What the multicast trees are made from, once there has been a sweep.
    pub fn view_and_groups(&mut self) -> Option<(&mut View, &mut Groups)> {
        Some((self.view.as_mut()?, &mut self.registry.groups))
    }

    /// How many joins and leaves wait for their trees.
    pub fn unrouted(&self) -> usize {
        self.unrouted.len()
    }

    /// Answers the oldest `count` of them.
    pub fn answer_routed(&mut self, file: &mut dyn File, count: usize) {
        let later = self.unrouted.split_off(count);
        for (request, selection) in std::mem::replace(&mut self.unrouted, later) {
            self.reply(file, request, Ok(selection));
        }
    }

    /// Takes a request, if there is one, and goes on with those before it. True if it has more to
    /// do at once.
    pub fn poll(&mut self, file: &mut dyn File) -> Result<bool> {
        self.reports.poll(file)?;
        let has_served = self.serve_one(file)?;
        let (Some(view), mut finished) = (&self.view, Vec::new()) else { return Ok(has_served) };
        let is_fetching = self.fetches.poll(file, view, &mut finished)?;
        for (request, outcome) in finished {
            self.reply(file, request, outcome);
        }
        Ok(has_served || is_fetching)
    }

    fn serve_one(&mut self, file: &mut dyn File) -> Result<bool> {
        for endpoint in 0..self.endpoints.len() {
            let Some(Notice::Received(message)) = self.endpoints[endpoint].take(file)? else {
                continue;
            };
            let request = Waiting { endpoint, message };
            if !self.unanswered.insert(request.transaction()) {
                return Ok(true);
            }
            match self.answer(&request.message) {
                Ok(Answer::AfterFetching(selection, source)) => {
                    self.fetches.add(request, selection, source)
                }
                Ok(Answer::AfterRouting(selection)) => self.unrouted.push((request, selection)),
                Ok(Answer::Ready(selection)) => self.reply(file, request, Ok(selection)),
                Err(status) => self.reply(file, request, Err(status)),
            }
            self.report_groups(file);
            return Ok(true);
        }
        Ok(false)
    }

    fn reply(&mut self, file: &mut dyn File, request: Waiting, outcome: Result<Selection, Status>) {
        self.unanswered.remove(&request.transaction());
        let (endpoint, mut request) = (&self.endpoints[request.endpoint], request.message);
        // GetTraceTable has no response of its own, and is answered as GetTable is.
        if request.header().method() == Method::GET_TRACE_TABLE {
            request.header().set_method(Method::GET_TABLE).write_to(&mut request.bytes);
        }
        let method = request.header().method();
        let (status, (stride, data)) = match outcome.and_then(|selection| selection.finish(method))
        {
            Ok(answer) => (Status::OK, answer),
            Err(status) => (status, (0, Vec::new())),
        };
        let header = *SaHeader::default().set_attribute_offset((stride / 8) as u16);
        let answer = Mad::new(method.response()).sa_header(header);
        match endpoint.reply(file, &request, status, &answer.data(&data)) {
            // A duplicate is a retry of a request whose response is still on its way.
            Ok(()) | Err(Error::DuplicateTid) => {}
            // If this cannot be sent either, the client times out and retries.
            Err(_) => _ = endpoint.reply(file, &request, Status::SA_NO_RESOURCES, &answer),
        }
    }

    fn answer(&mut self, request: &Message) -> Result<Answer, Status> {
        let (header, method) = (request.header(), request.header().method());
        let schema = attr::carried_by(&header).ok_or(Status::UNSUPPORTED)?;
        let class_header =
            SaHeader::from_bytes(request.bytes.get(HEADER_END..).unwrap_or_default());
        let is_trace = (method, schema.id) == (Method::GET_TRACE_TABLE, opa::TraceRecord::ID);
        let template = if is_trace { &ib::PathRecord::SCHEMA } else { schema };
        let mut selection = Selection::new(
            template,
            request.data(),
            class_header.component_mask(),
            header.modifier(),
        );
        // The manager has no key of its own, so any will do.
        selection.is_trusted = class_header.sm_key() != 0;
        if (method, schema.id) == (Method::GET, ib::ClassPortInfo::ID) {
            selection.add(&class_port_info(&header))?;
            return Ok(Answer::Ready(selection));
        }
        let view = self.view.as_mut().ok_or(Status::BUSY)?;
        match method {
            _ if is_trace => return trace(view, selection).map(Answer::Ready),
            Method::SET | Method::DELETE => {
                let requester =
                    view.owner_of(request.from.lid).and_then(|end| view.subnet.port(end).guid);
                self.registry.change(view, method, &mut selection, requester, self.now)?;
                let waits =
                    schema.id == ib::McMemberRecord::ID && self.unrouted.len() < MAX_UNROUTED;
                return Ok(if waits {
                    Answer::AfterRouting(selection)
                } else {
                    Answer::Ready(selection)
                });
            }
            Method::GET => {}
            Method::GET_TABLE if schema.id != opa::FabricInfoRecord::ID => {}
            _ => return Err(Status::UNSUPPORTED),
        }
        records::use_base_lids(view, &mut selection);
        if let Some(source) = Source::of(schema).filter(|_| schema.flavor == view.subnet.flavor) {
            records::use_own_port(view, &mut selection);
            return self
                .fetches
                .has_room()
                .then_some(Answer::AfterFetching(selection, source))
                .ok_or(Status::BUSY);
        }
        select(view, &self.registry, method, &mut selection, self.now)?;
        Ok(Answer::Ready(selection))
    }
}

/// Adds the records that match a Get or a GetTable to its selection.
fn select(
    view: &mut View,
    registry: &Registry,
    method: Method,
    selection: &mut Selection,
    now: Time,
) -> Result<(), Status> {
    let is_to_group = |selection: &Selection| {
        selection.gives("DGID")
            && is_multicast(ib::PathRecord::from_bytes(&selection.template).dgid())
    };
    // A record has the same id in both flavors.
    match selection.schema.id {
        ib::PathRecord::ID if is_to_group(selection) => {
            registry.groups.select_path(view, selection)
        }
        ib::PathRecord::ID => paths(view, method, selection),
        ib::NodeRecord::ID => records::nodes(view, selection),
        ib::PortInfoRecord::ID => records::ports(view, selection),
        ib::LinkRecord::ID => records::links(view, selection),
        ib::LftRecord::ID => records::forwarding_blocks(view, selection),
        ib::ServiceRecord::ID => registry.services.select(selection, now),
        ib::InformInfoRecord::ID => registry.subscriptions.select(view, selection),
        ib::McMemberRecord::ID => {
            checked_demands::<ib::McMemberRecord>(view.subnet.flavor, selection)?;
            registry.groups.select(selection)
        }
        // The rest hold attributes, which the nodes have only in the subnet's own flavor.
        _ if selection.schema.flavor != view.subnet.flavor => Err(Status::UNSUPPORTED),
        ib::SwitchInfoRecord::ID => records::switches(view, selection),
        ib::SmInfoRecord::ID => records::manager(view, selection),
        opa::FabricInfoRecord::ID => selection.add(&fabric_info(&view.subnet)),
        opa::VfInfoRecord::ID => policy::virtual_fabrics(selection),
        opa::DeviceGroupNameRecord::ID => policy::device_group_names(selection),
        opa::DeviceGroupMemberRecord::ID => policy::device_group_members(view, selection),
        opa::DeviceTreeMemberRecord::ID => policy::device_tree(view, selection),
        opa::SwitchCostRecord::ID => switch_costs(view, selection),
        // The manager lets every node in.
        opa::QuarantinedNodeRecord::ID => Ok(()),
        _ => Err(Status::UNSUPPORTED),
    }
}

/// Omni-Path's ClassPortInfo starts with the same fields.
fn class_port_info(request: &Header) -> ib::ClassPortInfo {
    const MULTICAST: u16 = 1 << 9;
    const CAPABILITY_MASK_MATCH: u16 = 1 << 13;
    const MULTICAST_TOP: u32 = 1 << 3;
    const FULL_PORT_INFO: u32 = 1 << 6;
    const EXTENDED_SPEEDS: u32 = 1 << 7;
    const CAPABILITY_MASK2_MATCH: u32 = 1 << 10;
    const SEND_ONLY_FULL_MEMBER: u32 = 1 << 12;
    const DEVICE_GROUPS: u32 = 1 << 24;
    const SWITCH_COSTS: u32 = 1 << 25;
    let of_both = MULTICAST_TOP
        | FULL_PORT_INFO
        | EXTENDED_SPEEDS
        | CAPABILITY_MASK2_MATCH
        | SEND_ONLY_FULL_MEMBER;
    let of_opa = if request.has_opa_layout() { DEVICE_GROUPS | SWITCH_COSTS } else { 0 };
    *ib::ClassPortInfo::default()
        .set_base_version(request.base_version())
        .set_class_version(request.class_version())
        .set_capability_mask(MULTICAST | CAPABILITY_MASK_MATCH)
        .set_capability_mask2(of_both | of_opa)
        .set_response_time(18)
}
