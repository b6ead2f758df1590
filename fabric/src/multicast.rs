//! A multicast packet's way along a tree, one copy at a time.

use std::rc::Rc;

use madlab_mad::DropReason;
use madlab_mad::attr::PortState;
use madlab_mad::wire::{Lid, Packet};
use rustc_hash::FxHashSet;

use crate::carry::lost;
use crate::fault::{FaultHistory, Passage};
use crate::{Counter, Delivery, Fabric, Loss, PortId};

/// Some of a switch's ports, by number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortMask([u64; 4]);

impl PortMask {
    /// Adds a port.
    pub fn insert(&mut self, port: u8) {
        self.0[usize::from(port / 64)] |= 1 << (port % 64);
    }

    /// Whether it has a port.
    pub fn contains(self, port: u8) -> bool {
        self.0[usize::from(port / 64)] >> (port % 64) & 1 != 0
    }

    /// The bits of the `width` ports at a position of a multicast forwarding table. The width is 16
    /// or 64.
    pub fn position(self, position: u8, width: u8) -> u64 {
        let first = usize::from(position) * usize::from(width);
        self.0[first / 64] >> (first % 64) & u64::MAX >> (64 - width)
    }

    /// Adds the ports of such bits.
    pub fn insert_position(&mut self, position: u8, width: u8, bits: u64) {
        let first = usize::from(position) * usize::from(width);
        self.0[first / 64] |= bits << (first % 64);
    }
}

/// The copies of a multicast packet that have yet to be carried.
#[derive(Debug)]
pub struct Multicast {
    copies: Vec<PendingCopy>,
    /// The switch ports that a copy has come in by. A second copy at one has gone round a loop.
    entered: FxHashSet<PortId>,
}

#[derive(Debug)]
struct PendingCopy {
    step: Step,
    /// A fault may change a copy's bytes, which must not show in the copies on other branches.
    original: Rc<(Vec<u8>, FaultHistory)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// It starts at a switch's port 0.
    Switch(PortId),
    /// It leaves a node by `exit`, having come in by the port numbered `input`.
    Leave { exit: PortId, input: u8 },
}

impl Fabric {
    /// Starts a packet that is addressed to a multicast LID.
    pub fn start_multicast(
        &mut self,
        from: PortId,
        packet: &mut Packet,
    ) -> Result<Multicast, Loss> {
        self.faults.effects = None;
        self.start_from(from, packet)?;
        let step = match self[from].on_switch {
            true => Step::Switch(from),
            false => Step::Leave { exit: from, input: 0 },
        };
        let original = Rc::new((packet.mad.to_vec(), self.faults.history()));
        Ok(Multicast {
            copies: vec![PendingCopy { step, original }],
            entered: FxHashSet::default(),
        })
    }

    /// Carries copies until one arrives or is lost, and leaves that one in `packet`. It gives `None`
    /// when there are no more. `exits` reads the table of the switch that has this port 0.
    pub fn carry_next_copy(
        &mut self,
        multicast: &mut Multicast,
        packet: &mut Packet,
        exits: impl Fn(&Self, PortId, Lid) -> PortMask,
    ) -> Option<Result<Delivery, Loss>> {
        loop {
            let PendingCopy { step, original } = multicast.copies.pop()?;
            packet.mad.copy_from_slice(&original.0);
            self.faults.resume(&original.1);
            let at = match step {
                Step::Switch(port0) => port0,
                Step::Leave { exit, input } if self[exit].number == 0 => {
                    return Some(self.deliver_copy(exit, input, packet));
                }
                Step::Leave { exit, input } => match self.cross_with_copy(exit, input, packet) {
                    Ok(at) => at,
                    Err(loss) => return Some(Err(loss)),
                },
            };
            if !self[at].on_switch {
                return Some(self.deliver_copy(at, self[at].number, packet));
            }
            let mask = exits(self, self.end_port(at), packet.envelope().dlid);
            if let Err(loss) = self.replicate(multicast, at, mask, packet) {
                return Some(Err(loss));
            }
        }
    }

    fn cross_with_copy(
        &mut self,
        exit: PortId,
        input: u8,
        packet: &mut Packet,
    ) -> Result<PortId, Loss> {
        let peer = self.cross(exit, input, packet)?;
        self[exit].counters.add(Counter::PortMulticastXmitPkts, 1);
        self[peer].counters.add(Counter::PortMulticastRcvPkts, 1);
        Ok(peer)
    }

    /// Makes a copy for each port of `mask` but `at`, the one that the packet came in by.
    fn replicate(
        &mut self,
        multicast: &mut Multicast,
        at: PortId,
        mask: PortMask,
        packet: &Packet,
    ) -> Result<(), Loss> {
        if mask == PortMask::default() {
            return self.relay_error(at, Counter::PortDLIDMappingErrors, DropReason::NoRoute);
        }
        if !multicast.entered.insert(at) {
            return self.relay_error(at, Counter::PortLoopingErrors, DropReason::RoutingLoop);
        }
        let (input, original) =
            (self[at].number, Rc::new((packet.mad.to_vec(), self.faults.history())));
        let exits =
            self.node_of(at).ports().filter(|&exit| exit != at && mask.contains(self[exit].number));
        let copies = exits.map(|exit| PendingCopy {
            step: Step::Leave { exit, input },
            original: Rc::clone(&original),
        });
        multicast.copies.extend(copies);
        Ok(())
    }

    fn deliver_copy(
        &mut self,
        port: PortId,
        entry: u8,
        packet: &mut Packet,
    ) -> Result<Delivery, Loss> {
        if self[port].state < PortState::ARMED {
            return lost(port, DropReason::PortNotActive);
        }
        let delivery = self.deliver(port, entry, packet)?;
        self.apply_faults(port, Passage::Received { entry }, packet)?;
        Ok(delivery)
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::pool::Pools;
    use madlab_mad::wire::{Envelope, Flavor, MadSize, PKey};

    use super::*;
    use crate::testing::{from_text, port, routed_star};

    /// What becomes of each copy of a packet from `sender`, if every switch has these exits.
    fn copies(fabric: &mut Fabric, sender: &str, exits: &[u8]) -> Vec<Result<String, DropReason>> {
        let mut mask = PortMask::default();
        exits.iter().for_each(|&port| mask.insert(port));
        let (dlid, pkey) = (Lid::FIRST_MULTICAST, PKey::DEFAULT);
        let envelope = Envelope { dlid, pkey, source_qp: 1, dest_qp: 1, ..Envelope::default() };
        let mad = Pools::new(1, 1).fill(MadSize::Small, &[0; 256], &[], 256).unwrap();
        let mut packet = Packet::new(envelope, mad);
        let mut multicast = fabric.start_multicast(port(fabric, sender), &mut packet).unwrap();
        let ends = std::iter::from_fn(|| {
            let end = fabric.carry_next_copy(&mut multicast, &mut packet, |_, _, _| mask)?;
            Some(end.map(|delivery| fabric.label(delivery.port)).map_err(|loss| loss.reason))
        });
        ends.collect()
    }

    #[test]
    fn a_switch_copies_to_each_port_of_the_mask_but_the_one_that_it_came_in_by() {
        let ends = copies(&mut routed_star(), "node0001:1", &[0, 1, 3]);
        assert_eq!(ends, [Ok("node0003 HCA-1:1".into()), Ok("switch001:0".into())]);
    }

    #[test]
    fn a_switch_with_no_ports_for_the_lid_has_no_route() {
        assert_eq!(copies(&mut routed_star(), "node0001:1", &[]), [Err(DropReason::NoRoute)]);
    }

    #[test]
    fn a_link_counts_one_packet_however_many_ports_lie_beyond_it() {
        let mut fabric = routed_star();
        copies(&mut fabric, "node0001:1", &[2, 3]);
        let counters = &fabric[port(&fabric, "node0001:1")].counters;
        let counts = [Counter::PortXmitPkts, Counter::PortMulticastXmitPkts];
        assert_eq!(counts.map(|counter| counters.get(counter, Flavor::Ib)), [1, 1]);
    }

    #[test]
    fn a_copy_that_has_gone_round_a_loop_is_dropped() {
        let mut fabric = from_text(
            "Switch 2 \"a\"\n[1] \"b\"[1]\n[2] \"b\"[2]\n\nSwitch 2 \"b\"\n[1] \"a\"[1]\n[2] \"a\"[2]\n",
        );
        fabric.ports.iter_mut().for_each(|port| port.state = PortState::ACTIVE);
        assert_eq!(copies(&mut fabric, "a:0", &[1, 2]), vec![Err(DropReason::RoutingLoop); 2]);
    }

    #[test]
    fn a_mask_is_read_in_positions_of_either_width() {
        let mut mask = PortMask::default();
        mask.insert(81);
        assert_eq!(
            [mask.position(5, 16), mask.position(1, 64), mask.position(4, 16)],
            [2, 1 << 17, 0]
        );
    }
}
