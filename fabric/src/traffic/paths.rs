//! Where each flow goes: its links, its lane on each, and where it is lost if it does not arrive.

use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::wire::Flavor;
use rustc_hash::FxHashMap;

use super::fair::Lists;
use crate::{Fabric, Hop, Loss, PortId};

const MANAGEMENT_VL: u8 = 15;
/// LRH, BTH and ICRC, which the data counters count with a packet's payload.
const HEADER_BYTES: u16 = 8 + 12 + 4;

/// An Omni-Path port's channel for each service level, and its lane for each channel.
pub type OpaMaps = ([u8; 32], [u8; 32]);

/// How one flow ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    pub loss: Option<Loss>,
    /// The size of its packets, which are as large as its path allows.
    pub packet_bytes: u16,
}

/// The paths of all flows, in their order.
#[derive(Debug, Default)]
pub(super) struct Paths {
    /// The port that transmits on each link that a flow uses. A cable is two such links.
    pub exits: Vec<PortId>,
    /// Each flow's links, as indexes into `exits`.
    pub links: Lists,
    /// The VL of each of those, end to end.
    pub vls: Vec<u8>,
    pub endings: Vec<Ending>,
}

/// Follows flows through the forwarding tables, by the rules that a MAD meets on QP1.
pub(super) struct Tracer<'a> {
    fabric: &'a Fabric,
    read_opa_maps: &'a dyn Fn(PortId) -> OpaMaps,
    opa_maps: FxHashMap<PortId, OpaMaps>,
    /// By port, its index in [`Paths::exits`].
    link_of: Vec<Option<u32>>,
    /// The route of the flow that is being traced.
    hops: Vec<Hop>,
    pub paths: Paths,
}

impl<'a> Tracer<'a> {
    pub fn new(fabric: &'a Fabric, read_opa_maps: &'a dyn Fn(PortId) -> OpaMaps) -> Self {
        Self {
            fabric,
            read_opa_maps,
            opa_maps: FxHashMap::default(),
            link_of: vec![None; fabric.port_slots()],
            hops: Vec::new(),
            paths: Paths::default(),
        }
    }

    /// Adds a flow to the paths.
    pub fn trace(&mut self, from: PortId, to: PortId, sl: u8) {
        let fabric = self.fabric;
        let mut loss = fabric.route_into(from, fabric[to].lid, &mut self.hops);
        match loss {
            Some(Loss { reason: DropReason::RoutingLoop, .. }) => loss = self.cut_loop().or(loss),
            Some(_) => {}
            // Another port has the destination's LID too, and the tables lead there.
            None => {
                let at = self.hops.last().map_or(from, |hop| hop.to);
                loss = (at != to).then_some(Loss { at, reason: DropReason::WrongAddress });
            }
        }
        let refused_at = fabric.choose_pkey(from, &self.hops, None).1.map(|refusal| refusal.at);
        let refusal =
            |at| (refused_at == Some(at)).then_some(Loss { at, reason: DropReason::BadPkey });

        let mut mtu = fabric[from].mtu.bytes();
        for index in 0..self.hops.len() {
            let hop = self.hops[index];
            let vl = self.lane(from, hop, sl);
            if let Some(at_exit) = self.loss_at_exit(hop.from, vl).or(refusal(hop.from)) {
                loss = Some(at_exit);
                break;
            }
            self.cross(hop.from, vl);
            mtu = mtu.min(fabric[hop.from].mtu.bytes());
            if let Some(at_entry) = self.loss_at_entry(hop.to).or(refusal(hop.to)) {
                loss = Some(at_entry);
                break;
            }
        }
        self.paths.links.end_list();
        self.paths.endings.push(Ending { loss, packet_bytes: mtu.max(256) as u16 + HEADER_BYTES });
    }

    /// Ends a route where it first comes back to a switch, so that it loads no link twice.
    fn cut_loop(&mut self) -> Option<Loss> {
        let node = |port: PortId| self.fabric[port].node;
        let comes_back = |&last: &usize| {
            self.hops[..=last].iter().any(|hop| node(hop.from) == node(self.hops[last].to))
        };
        let last = (0..self.hops.len()).find(comes_back)?;
        self.hops.truncate(last + 1);
        Some(Loss { at: self.hops[last].to, reason: DropReason::RoutingLoop })
    }

    fn lane(&mut self, source: PortId, hop: Hop, sl: u8) -> u8 {
        if self.fabric.flavor != Flavor::Opa {
            return self.fabric[hop.from].lane(hop.input, sl);
        }
        let channel = self.opa_maps(source).0[usize::from(sl)];
        self.opa_maps(hop.from).1[usize::from(channel & 0x1f)] & 0x1f
    }

    fn opa_maps(&mut self, port: PortId) -> &OpaMaps {
        self.opa_maps.entry(port).or_insert_with(|| (self.read_opa_maps)(port))
    }

    fn loss_at_exit(&self, at: PortId, vl: u8) -> Option<Loss> {
        if self.fabric[at].state != PortState::ACTIVE {
            return Some(Loss { at, reason: DropReason::PortNotActive });
        }
        (vl == MANAGEMENT_VL).then_some(Loss { at, reason: DropReason::NoVirtualLane })
    }

    fn loss_at_entry(&self, at: PortId) -> Option<Loss> {
        let is_closed = self.fabric[at].state < PortState::ARMED;
        is_closed.then_some(Loss { at, reason: DropReason::PortNotActive })
    }

    fn cross(&mut self, exit: PortId, vl: u8) {
        let exits = &mut self.paths.exits;
        let link = self.link_of[exit.index()].get_or_insert_with(|| {
            exits.push(exit);
            exits.len() as u32 - 1
        });
        self.paths.links.push(*link);
        self.paths.vls.push(vl);
    }
}
