//! A packet's way from one core to another.

use madlab_fabric::{Delivery, FaultEffects, Loss, PortId};
use madlab_mad::DropReason;
use madlab_mad::wire::{Header, Packet};

use super::observers::sighting;
use super::{Engine, SubnetState};

/// A packet that has crossed the fabric, and what faults did to it on the way.
#[derive(Debug)]
pub(super) struct Carried {
    pub from: PortId,
    packet: Packet,
    delivery: Delivery,
    effects: FaultEffects,
}

impl Engine {
    /// Carries the packets on the wire, and those that they lead to. This ends, because each packet
    /// keeps its slot of a send queue until the next step, and one that finds no slot waits.
    pub(super) fn carry_packets(&mut self) {
        while let Some((from, mut packet)) = self.wire.pop_front() {
            if packet.envelope().dlid.is_multicast() && !packet.is_smp() {
                self.carry_multicast(from, packet);
                continue;
            }
            let carried = self.subnet.fabric.carry(from, &mut packet);
            self.observers.packet_carried(&self.subnet, &packet);
            match carried {
                Ok(delivery) => match self.subnet.fabric.last_effects() {
                    None => self.arrive(from, packet, delivery, false),
                    Some(effects) => self.apply_effects(from, packet, delivery, effects),
                },
                Err(loss) => self.lose(from, &packet, loss),
            }
        }
    }

    /// Gives a copy of a packet to each port that the multicast forwarding tables lead to.
    #[cold]
    fn carry_multicast(&mut self, from: PortId, mut packet: Packet) {
        let started = self.subnet.fabric.start_multicast(from, &mut packet);
        self.observers.packet_carried(&self.subnet, &packet);
        let mut multicast = match started {
            Ok(multicast) => multicast,
            Err(loss) => return self.lose(from, &packet, loss),
        };
        loop {
            let SubnetState { fabric, firmware, .. } = &mut self.subnet;
            let exits = |fabric: &_, switch, mlid| firmware.multicast_exits(fabric, switch, mlid);
            match fabric.carry_next_copy(&mut multicast, &mut packet, exits) {
                Some(Ok(delivery)) => self.deliver_copy(from, &packet, delivery),
                Some(Err(loss)) => self.lose(from, &packet, loss),
                None => return,
            }
        }
    }

    fn deliver_copy(&mut self, from: PortId, packet: &Packet, delivery: Delivery) {
        let Ok(mad) = self.cx.pools.copy(&packet.mad) else {
            return self.lose(
                from,
                packet,
                Loss { at: delivery.port, reason: DropReason::PoolEmpty },
            );
        };
        let mut copy = Packet { mad };
        // A core answers from the GID that a MAD is addressed to, and nobody sends from an MGID.
        if let Some(grh) = &mut copy.parts().0.grh {
            let own = self.subnet.firmware.gid(&self.subnet.fabric, delivery.port, 0);
            grh.dgid = own.unwrap_or(grh.dgid);
        }
        match self.subnet.fabric.last_effects() {
            None => self.arrive(from, copy, delivery, false),
            Some(effects) => self.apply_effects(from, copy, delivery, effects),
        }
    }

    /// Gives a packet to its core, whose firmware may be `busy`.
    #[inline]
    fn arrive(&mut self, from: PortId, packet: Packet, delivery: Delivery, busy: bool) {
        if self.observers.has_traces() {
            self.receive_and_trace(from, packet, delivery, busy);
        } else {
            self.receive(packet, delivery, busy);
        }
    }

    fn receive(&mut self, packet: Packet, delivery: Delivery, busy: bool) {
        self.call_core(delivery.port, |core, cx, env| {
            env.firmware.busy = busy;
            core.receive(cx, env, packet, delivery.entry, delivery.pkey_index);
        });
    }

    #[cold]
    fn receive_and_trace(&mut self, from: PortId, packet: Packet, delivery: Delivery, busy: bool) {
        let entry = self.subnet.fabric.node_of(delivery.port).port(delivery.entry);
        let sighting = sighting(&self.subnet, from, entry.unwrap_or(delivery.port), &packet);
        // If the core or the firmware drops the packet, the counter that moves gives the reason.
        let before = self.cx.traffic.drops.clone();
        self.receive(packet, delivery, busy);
        let moved = self.cx.traffic.drops.iter().find(|&(reason, count)| count > before.of(reason));
        self.observers.packet_ended(&sighting, moved.map(|(reason, _)| reason));
    }

    #[cold]
    fn lose(&mut self, from: PortId, packet: &Packet, Loss { at, reason }: Loss) {
        self.cx.dropped(reason);
        if reason == DropReason::BadPkey && self.subnet.fabric.end_port(at) == at {
            self.subnet.firmware_of(at).bad_pkey(packet.envelope());
        }
        if self.observers.has_traces() {
            self.observers.packet_ended(&sighting(&self.subnet, from, at, packet), Some(reason));
        }
    }

    /// Counts a request that firmware has dropped for its key, and lets its timeout name the cause.
    #[cold]
    pub(super) fn note_refusal(&mut self, request: &Header, reason: DropReason) {
        self.cx.dropped(reason);
        // The upper half of a request's TID names its agent in the whole lab.
        let sender = self.files.open.iter().find(|(_, file)| {
            file.binding.account.agents().any(|(id, _)| id.high_tid == request.tid().high())
        });
        if let Some(port) = sender.map(|(_, file)| file.port) {
            self.end_port_mut(port).core.note_refusal(request, reason);
        }
    }

    /// Duplicates and delays a packet, as the faults on its way have it.
    #[cold]
    fn apply_effects(
        &mut self,
        from: PortId,
        packet: Packet,
        delivery: Delivery,
        effects: FaultEffects,
    ) {
        let mut packets = Vec::new();
        for _ in 0..effects.copies {
            match self.cx.pools.copy(&packet.mad) {
                Ok(mad) => packets.push(Packet { mad }),
                Err(_) => self.cx.dropped(DropReason::PoolEmpty),
            }
        }
        for packet in packets.into_iter().chain([packet]) {
            let carried = Carried { from, packet, delivery, effects };
            if effects.delay.is_zero() {
                self.arrive_with_effects(carried);
            } else {
                self.delay(carried);
            }
        }
    }

    pub(super) fn arrive_with_effects(&mut self, carried: Carried) {
        let Carried { from, packet, delivery, effects } = carried;
        // The fault may have been cleared while the packet was delayed.
        let pauses = effects.paused && self.subnet.fabric.is_paused(delivery.port);
        if pauses && self.end_port_mut(delivery.port).core.pause() {
            self.paused.push(delivery.port);
        }
        self.arrive(from, packet, delivery, effects.busy);
    }

    /// Lets the ports that no fault pauses any more deal with what they have queued.
    pub(super) fn resume_ports(&mut self) {
        for port in std::mem::take(&mut self.paused) {
            if self.subnet.fabric.is_paused(port) {
                self.paused.push(port);
            } else {
                self.run_core(port, |core, cx, env| core.resume(cx, env));
            }
        }
    }
}
