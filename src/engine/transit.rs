//! A packet's way from one core to another.

use madlab_fabric::{Delivery, FaultEffects, Loss, PortId};
use madlab_mad::DropReason;
use madlab_mad::wire::Packet;

use super::{Alarm, Engine};

impl Engine {
    /// Has a station send its next packet.
    #[inline(always)]
    pub(super) fn transmit(&mut self, from: PortId) {
        let (station, cx, ..) = self.parts(from);
        station.is_sender = false;
        let packet = station.core.poll_transmit(cx);
        self.follow_up(from);
        let Some(mut packet) = packet else { return };
        let carried = self.fabric.carry(from, &mut packet);
        if let Some(capture) = &self.capture {
            capture.add(self.fabric.flavor(), self.cx.now - madlab_mad::Time::ZERO, &packet);
        }
        match carried {
            Ok((delivery, effects)) if effects == FaultEffects::default() => {
                self.arrive(from, packet, delivery, effects)
            }
            Ok((delivery, effects)) => self.arrive_with_effects(from, packet, delivery, effects),
            Err(loss) => self.lose(from, &packet, loss),
        }
    }

    #[cold]
    fn lose(&mut self, from: PortId, packet: &Packet, Loss { at, reason }: Loss) {
        self.cx.dropped(reason);
        if reason == DropReason::BadPkey && self.fabric.end_port(at) == at {
            self.chip(at).bad_pkey(packet.envelope());
        }
        if let Some(sighting) = self.sight(from, at, packet) {
            self.record(&sighting, Some(reason));
        }
    }

    #[cold]
    fn arrive_with_effects(
        &mut self,
        from: PortId,
        packet: Packet,
        delivery: Delivery,
        effects: FaultEffects,
    ) {
        let mut packets = Vec::new();
        for _ in 0..effects.copies {
            match self.cx.pools.copy(&packet.mad) {
                Ok(mad) => packets.push(Packet::new(packet.envelope().clone(), mad)),
                Err(_) => self.cx.dropped(DropReason::PoolEmpty),
            }
        }
        for packet in packets.into_iter().chain([packet]) {
            if effects.delay.is_zero() {
                self.arrive(from, packet, delivery, effects);
            } else {
                self.timers.set(
                    self.cx.now + effects.delay,
                    Alarm::Arrival(Box::new((from, packet, delivery, effects))),
                );
            }
        }
    }

    #[inline(always)]
    pub(super) fn arrive(
        &mut self,
        from: PortId,
        packet: Packet,
        delivery: Delivery,
        effects: FaultEffects,
    ) {
        let Delivery { port, entry, pkey_index } = delivery;
        let entered = self.fabric.node_of(port).port(entry).unwrap_or(port);
        let watched = self
            .sight(from, entered, &packet)
            .map(|sighting| (sighting, Box::new(self.cx.traffic.drops.clone())));
        if effects.paused
            && self.fabric.is_paused(port)
            && !std::mem::replace(&mut self.station(port).is_paused, true)
        {
            self.paused.push(port);
        }
        let (station, cx, mut chip, _) = self.parts(port);
        station.core.receive(cx, packet, entry, pkey_index);
        if !station.is_paused {
            chip.busy = effects.busy;
            station.core.process_arrivals(cx, &mut chip);
        }
        self.follow_up(port);
        if let Some((sighting, before)) = watched {
            let reason =
                self.cx.traffic.drops.iter().find(|&(reason, count)| count > before.of(reason));
            self.record(&sighting, reason.map(|(reason, _)| reason));
        }
    }

    /// Lets the ports that no fault pauses any more deal with what they have queued.
    pub(super) fn resume(&mut self) {
        for port in std::mem::take(&mut self.paused) {
            if self.fabric.is_paused(port) {
                self.paused.push(port);
            } else {
                self.station(port).is_paused = false;
                self.on_core(port, |site, chip| site.core.process_arrivals(site.cx, chip));
            }
        }
    }
}
