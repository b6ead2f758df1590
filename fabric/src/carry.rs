//! A packet's way from one end port to another, hop by hop.

use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::stack::smi::{self, Transit};
use madlab_mad::wire::{Flavor, Lid, Method, MgmtClass, PKey, Packet};

use crate::fault::Passage;
use crate::{Counter, Fabric, Lane, Port, PortId};

/// No path without a loop crosses more switches than a hop limit can count.
const MAX_SWITCHES: usize = 255;
/// LRH, BTH, DETH and ICRC.
const PACKET_OVERHEAD: usize = 8 + 12 + 8 + 4;
const GRH_BYTES: usize = 40;
/// The counters of data and of packets, in each direction.
const SENT: [Counter; 2] = [Counter::PortXmitData, Counter::PortXmitPkts];
const RECEIVED: [Counter; 2] = [Counter::PortRcvData, Counter::PortRcvPkts];

/// Where a packet arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The end port.
    pub port: PortId,
    /// The external port that it came in by; the end port's own number if it crossed no link.
    pub entry: u8,
    /// The entry of the end port's table that its P_Key matched.
    pub pkey_index: u16,
}

/// Where and why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The port.
    pub at: PortId,
    /// The reason.
    pub reason: DropReason,
}

/// One link of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    /// The port that the packet leaves by.
    pub from: PortId,
    /// The port that it arrives at.
    pub to: PortId,
    /// The port by which it came into the node of `from`; 0 where it starts.
    pub input: u8,
}

pub(crate) fn lost<T>(at: PortId, reason: DropReason) -> Result<T, Loss> {
    Err(Loss { at, reason })
}

impl Fabric {
    /// Takes a packet from the end port that sends it to the one that receives it. On the way it
    /// gets its source LID, and the switches move its directed route along.
    #[inline]
    pub fn carry(&mut self, from: PortId, packet: &mut Packet) -> Result<Delivery, Loss> {
        self.faults.effects = None;
        let delivery = self.travel(from, packet)?;
        self.apply_faults(delivery.port, Passage::Received { entry: delivery.entry }, packet)?;
        Ok(delivery)
    }

    #[inline]
    pub(crate) fn apply_faults(
        &mut self,
        port: PortId,
        passage: Passage,
        packet: &mut Packet,
    ) -> Result<(), Loss> {
        if !self.faults.is_empty() && self.is_lost_to_fault(port, passage, packet) {
            return lost(port, DropReason::Fault);
        }
        Ok(())
    }

    /// Gives a packet its source LID, and the faults of its sender their try.
    #[inline]
    pub(crate) fn start_from(&mut self, from: PortId, packet: &mut Packet) -> Result<(), Loss> {
        let source = &self[from];
        let (envelope, _) = packet.parts();
        envelope.slid = match envelope.exit {
            Some(_) => Lid::PERMISSIVE,
            None => Lid(source.lid.0 | envelope.slid.0 & ((1 << source.lmc) - 1)),
        };
        self.apply_faults(from, Passage::Sent, packet)
    }

    #[inline]
    fn travel(&mut self, from: PortId, packet: &mut Packet) -> Result<Delivery, Loss> {
        self.start_from(from, packet)?;
        let (source, envelope) = (&self[from], packet.envelope());
        // Omni-Path's tools reach their own PMA this way before the port has a LID.
        let to_itself = self.flavor == Flavor::Opa
            && envelope.dlid == Lid::PERMISSIVE
            && envelope.source_qp != 0;
        let at = match envelope.exit {
            _ if to_itself => return self.deliver(from, source.number, packet),
            None if !source.on_switch && source.has_lid(envelope.dlid) => from,
            exit => self.cross_links(from, exit, packet)?,
        };
        let (port, entry) = (self.end_port(at), self[at].number);
        if !packet.is_smp() && self[port].state < PortState::ARMED {
            return lost(port, DropReason::PortNotActive);
        }
        self.deliver(port, entry, packet)
    }

    /// Takes a packet from node to node, and gives the port by which it came into the last. It
    /// leaves the first by `first_exit`, if its directed route says so.
    #[inline]
    fn cross_links(
        &mut self,
        from: PortId,
        mut first_exit: Option<u8>,
        packet: &mut Packet,
    ) -> Result<PortId, Loss> {
        let (mut at, mut links) = (from, 0);
        loop {
            let exit = match first_exit.take() {
                Some(number) => self.exit_port(at, number)?,
                None if self[at].on_switch => match self.switch(at, packet)? {
                    Some(exit) => exit,
                    None => return Ok(at),
                },
                None if links == 0 => at,
                None => {
                    let dlid = packet.envelope().dlid;
                    let is_for_it =
                        self[at].has_lid(dlid) || (dlid == Lid::PERMISSIVE && packet.is_smp());
                    return if is_for_it { Ok(at) } else { lost(at, DropReason::WrongAddress) };
                }
            };
            if links > MAX_SWITCHES {
                return self.relay_error(at, Counter::PortLoopingErrors, DropReason::RoutingLoop);
            }
            let input = if links == 0 { 0 } else { self[at].number };
            (at, links) = (self.cross(exit, input, packet)?, links + 1);
        }
    }

    /// The links that the forwarding tables lead a packet for `lid` over, and where it is lost if
    /// it does not arrive. No packet is sent.
    pub fn route(&self, from: PortId, lid: Lid) -> (Vec<Hop>, Option<Loss>) {
        let mut hops = Vec::new();
        let loss = self.route_into(from, lid, &mut hops);
        (hops, loss)
    }

    /// The same, with the links written over those in `hops`.
    pub(crate) fn route_into(&self, from: PortId, lid: Lid, hops: &mut Vec<Hop>) -> Option<Loss> {
        hops.clear();
        let mut walk = || {
            let mut at = from;
            while !self[self.end_port(at)].has_lid(lid) {
                let node = self.node_of(at);
                let exit = match (node.is_switch(), hops.len()) {
                    (false, 0) => Some(at),
                    (false, _) => return lost(at, DropReason::WrongAddress),
                    (true, MAX_SWITCHES..) => return lost(at, DropReason::RoutingLoop),
                    (true, _) => node.exit(lid),
                };
                let Some(exit) = exit else { return lost(at, DropReason::NoRoute) };
                let Some(to) = self[exit].peer() else { return lost(exit, DropReason::LinkDown) };
                let input = if hops.is_empty() { 0 } else { self[at].number };
                hops.push(Hop { from: exit, to, input });
                at = to;
            }
            Ok(())
        };
        walk().err()
    }

    /// What a switch does with a packet that is at its port `at`: gives the exit, or keeps it.
    #[inline]
    fn switch(&mut self, at: PortId, packet: &mut Packet) -> Result<Option<PortId>, Loss> {
        let (own, entry) = (&self[self.end_port(at)], self[at].number);
        let (header, is_smp) = (packet.mad.header(), packet.is_smp());
        let (envelope, mad) = packet.parts();
        let by_lid = envelope.dlid != Lid::PERMISSIVE && own.has_lid(envelope.dlid);
        if by_lid || (envelope.dlid == Lid::PERMISSIVE && is_smp) {
            if !is_smp || header.class() != MgmtClass::SUBNET_DIRECTED {
                return Ok(None);
            }
            match smi::transit(self.flavor, entry, by_lid, &header, mad) {
                Transit::Local => return Ok(None),
                Transit::Drop => return lost(at, DropReason::BadDirectedRoute),
                Transit::Port(number) => {
                    (envelope.slid, envelope.dlid) = (Lid::PERMISSIVE, Lid::PERMISSIVE);
                    return self.exit_port(at, number).map(Some);
                }
                Transit::Lid(lid) => (envelope.slid, envelope.dlid) = (own.lid, lid),
            }
            if own.has_lid(envelope.dlid) {
                return Ok(None);
            }
        }
        match self.node_of(at).exit(envelope.dlid) {
            Some(exit) => Ok(Some(exit)),
            None => self.relay_error(at, Counter::PortDLIDMappingErrors, DropReason::NoRoute),
        }
    }

    /// The external port `number` of the node that `at` belongs to.
    #[inline]
    fn exit_port(&self, at: PortId, number: u8) -> Result<PortId, Loss> {
        let Port { number: own, siblings, .. } = self[at];
        let exit = (1..=siblings)
            .contains(&number)
            .then(|| PortId(at.0 - u32::from(own) + u32::from(number)));
        exit.ok_or(Loss { at, reason: DropReason::BadDirectedRoute })
    }

    /// Sends a packet over the link of `exit`, and gives the port at its other end.
    #[inline]
    pub(crate) fn cross(
        &mut self,
        exit: PortId,
        input: u8,
        packet: &mut Packet,
    ) -> Result<PortId, Loss> {
        let Some(peer) = self[exit].peer() else { return self.discard(exit, DropReason::LinkDown) };
        let lane = if packet.is_smp() { Lane::Management } else { Lane::Data };
        let data_vl = if lane == Lane::Data { self.check_exit(exit, input, packet)? } else { 0 };
        // Omni-Path's maps of lanes are in the firmware, so its MADs all count as VL 0's or 15's.
        let (sl, data_vl) =
            if self.flavor == Flavor::Opa { (0, 0) } else { (packet.envelope().sl, data_vl) };
        let grh = if packet.envelope().grh.is_some() { GRH_BYTES } else { 0 };
        let bytes = (packet.mad.len() + PACKET_OVERHEAD + grh).next_multiple_of(4) as u64;
        self[exit].counters.count_packet(lane, Counter::PortXmitData, Counter::PortXmitPkts, bytes);
        self[exit].counters.count_parts(SENT, sl, data_vl, bytes);
        if !self.faults.is_empty() {
            self.cross_bad_link(exit, peer, bytes, packet)?;
        }
        self[peer].counters.count_packet(lane, Counter::PortRcvData, Counter::PortRcvPkts, bytes);
        self[peer].counters.count_parts(RECEIVED, sl, data_vl, bytes);
        if lane == Lane::Data {
            self.check_entry(peer, packet.envelope().pkey)?;
        }
        Ok(peer)
    }

    /// Lets a packet meet the faults at both ends of a link, and the damage to its cable.
    #[cold]
    fn cross_bad_link(
        &mut self,
        exit: PortId,
        peer: PortId,
        bytes: u64,
        packet: &mut Packet,
    ) -> Result<(), Loss> {
        self.apply_faults(exit, Passage::Leaving, packet)?;
        if self.is_lost_to_damage(peer, bytes) {
            return lost(peer, DropReason::BitError);
        }
        self.apply_faults(peer, Passage::Entering, packet)
    }

    /// Gives the VL that the packet leaves on.
    fn check_exit(&mut self, exit: PortId, input: u8, packet: &Packet) -> Result<u8, Loss> {
        let (port, envelope) = (&self[exit], packet.envelope());
        if port.state != PortState::ACTIVE {
            return self.discard(exit, DropReason::PortNotActive);
        }
        let vl = port.lane(input, envelope.sl);
        if vl == 15 {
            return self.relay_error(exit, Counter::PortVLMappingErrors, DropReason::NoVirtualLane);
        }
        if !self.lets_out(exit, envelope.pkey) {
            self[exit].counters.add(Counter::PortXmitConstraintErrors, 1);
            return lost(exit, DropReason::BadPkey);
        }
        Ok(vl)
    }

    fn check_entry(&mut self, entry: PortId, pkey: PKey) -> Result<(), Loss> {
        if self[entry].state < PortState::ARMED {
            return lost(entry, DropReason::PortNotActive);
        }
        if !self.lets_in(entry, pkey) {
            self[entry].counters.add(Counter::PortRcvConstraintErrors, 1);
            return lost(entry, DropReason::BadPkey);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn deliver(
        &self,
        port: PortId,
        entry: u8,
        packet: &Packet,
    ) -> Result<Delivery, Loss> {
        if packet.is_smp() && self.flavor == Flavor::Ib {
            return Ok(Delivery { port, entry, pkey_index: 0 });
        }
        match self.matching_pkey(port, entry, packet) {
            Some(index) => Ok(Delivery { port, entry, pkey_index: index as u16 }),
            None => lost(port, DropReason::BadPkey),
        }
    }

    /// The entry of an end port's P_Key table that lets a packet in.
    fn matching_pkey(&self, port: PortId, entry: u8, packet: &Packet) -> Option<usize> {
        let (table, pkey) = (self.pkeys(port), packet.envelope().pkey);
        let crossed_no_link =
            entry == self[port].number && self[port].has_lid(packet.envelope().slid);
        // Only a manager may configure an Omni-Path node from afar.
        let needs_full = packet.is_smp() && !crossed_no_link && {
            let header = packet.mad.header();
            !header.method().has_response_bit() && header.method() != Method::TRAP
        };
        let local =
            crossed_no_link || (!packet.is_smp() && packet.envelope().dlid == Lid::PERMISSIVE);
        let exact = table.iter().position(|&key| key == pkey && key.partition() != 0);
        let admitting = || table.iter().position(|key| key.admits(pkey));
        // As in hfi1, Omni-Path's PMA is shown the very key, so that it can refuse a limited member.
        let is_let_in_to_pma =
            || packet.mad.header().class() == MgmtClass::PERFORMANCE && admitting().is_some();
        let is_opa = self.flavor == Flavor::Opa;
        exact
            .filter(|_| pkey.is_full() || (is_opa && (local || is_let_in_to_pma())))
            .or_else(admitting)
            .filter(|_| !needs_full || pkey == PKey::DEFAULT)
    }

    #[cold]
    fn discard<T>(&mut self, exit: PortId, reason: DropReason) -> Result<T, Loss> {
        self[exit].counters.add(Counter::PortXmitDiscards, 1);
        self[exit].counters.add(Counter::PortInactiveDiscards, 1);
        lost(exit, reason)
    }

    #[cold]
    pub(crate) fn relay_error<T>(
        &mut self,
        at: PortId,
        cause: Counter,
        reason: DropReason,
    ) -> Result<T, Loss> {
        if self.node_of(at).is_switch() {
            self[at].counters.add(Counter::PortRcvSwitchRelayErrors, 1);
            self[at].counters.add(cause, 1);
        }
        lost(at, reason)
    }
}
