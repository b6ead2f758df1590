//! The faults of a fabric, indexed so that a packet meets only those that can apply to it.

use std::collections::BTreeMap;
use std::time::Duration;

use madlab_mad::attr::carried_by;
use madlab_mad::attr::opa::{Aggregate, segments};
use madlab_mad::wire::{Attribute, Header, MgmtClass, Packet, Record, data_range};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{ActiveFault, Effect, Fault, FaultEffects, FaultId, MAX_FAULT_LOCATIONS, MAX_FAULTS};
use crate::{Counter, Fabric, InputError, InputErrorKind, NodeId, PortId};

/// A reordered MAD is held back for up to this long, while later ones pass it.
const REORDER_MICROS: u64 = 2000;

/// What a packet is doing at a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    /// It starts at this end port.
    Sent,
    /// It leaves by this port's link.
    Leaving,
    /// It comes in by this port's link.
    Entering,
    /// It ends at this end port, and came in by the port of this number.
    Received { entry: u8 },
}

/// Where a fault applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Location {
    Everywhere,
    /// To what the node itself sends or receives, and not to what it forwards.
    Node(NodeId),
    Port(PortId),
    /// No fault is here. It is in the index while any cable is damaged, so that a packet's one test
    /// for faults covers damage too.
    DamagedCables,
}

/// The class and the attribute that a fault is confined to.
pub(super) type Filter = (Option<MgmtClass>, Option<u16>);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub active: ActiveFault,
    /// Sorted.
    pub locations: Vec<Location>,
    /// The number of the last packet that it was tried on, since it gets one try at each.
    pub last_packet: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Faults {
    pub(super) entries: BTreeMap<FaultId, Entry>,
    /// The faults at each location whose count has not run out, sorted.
    pub(super) by_location: FxHashMap<Location, SmallVec<[(Filter, FaultId); 1]>>,
    pub random: fastrand::Rng,
    pub(super) last_id: u64,
    /// The number of the packet that is being carried.
    pub(super) packet: u64,
    /// What faults have done to that packet.
    pub effects: Option<FaultEffects>,
    /// The parts of its delay.
    pub(super) delays: Delays,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        Self {
            entries: BTreeMap::new(),
            by_location: FxHashMap::default(),
            random: fastrand::Rng::with_seed(seed),
            last_id: 0,
            packet: 0,
            effects: None,
            delays: Delays::default(),
        }
    }

    /// Whether neither a fault nor damage can apply to any packet.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_location.is_empty()
    }

    pub fn start_watching_damage(&mut self) {
        self.by_location.entry(Location::DamagedCables).or_default();
    }

    pub fn stop_watching_damage(&mut self) {
        self.by_location.remove(&Location::DamagedCables);
    }

    /// The next chance from the seed, from 0 to just below 1.
    pub fn draw(&mut self) -> f64 {
        self.random.f64()
    }

    fn insert(&mut self, fault: Fault, locations: Vec<Location>) -> FaultId {
        self.last_id += 1;
        let id = FaultId(self.last_id);
        self.insert_active(ActiveFault { id, fault, hits: 0 }, locations);
        id
    }

    pub(super) fn insert_active(&mut self, active: ActiveFault, locations: Vec<Location>) {
        let ActiveFault { id, ref fault, .. } = active;
        if fault.count != Some(0) {
            let key = ((fault.class, fault.attribute), id);
            for &location in &locations {
                let faults = self.by_location.entry(location).or_default();
                faults.insert(faults.partition_point(|other| *other < key), key);
            }
        }
        self.entries.insert(id, Entry { active, locations, last_packet: 0 });
    }

    /// Takes a fault out of the index, so that it applies to no further packet.
    fn retire(&mut self, id: FaultId) {
        for location in &self.entries[&id].locations {
            if let Some(faults) = self.by_location.get_mut(location) {
                faults.retain(|(_, other)| *other != id);
                if faults.is_empty() {
                    self.by_location.remove(location);
                }
            }
        }
    }

    /// Applies the faults at a port to a packet, oldest first. True if the packet is lost.
    fn apply(&mut self, node: NodeId, port: PortId, passage: Passage, packet: &mut Packet) -> bool {
        if passage == Passage::Sent {
            self.packet += 1;
            self.delays.0.clear();
        }
        let locations: &[Location] = match passage {
            Passage::Leaving | Passage::Entering => &[Location::Port(port)],
            Passage::Sent | Passage::Received { .. } => {
                &[Location::Port(port), Location::Node(node), Location::Everywhere]
            }
        };
        if !locations.iter().any(|location| self.by_location.contains_key(location)) {
            return false;
        }
        let header = Header::from_bytes(&packet.mad);
        for id in self.candidates(locations, &header, &packet.mad) {
            match self.try_on_packet(id, passage, &header) {
                Some(Effect::Drop) => return true,
                Some(Effect::Delay(delay)) => self.delay(id, delay),
                Some(Effect::Reorder) => {
                    let micros = self.random.u64(1..=REORDER_MICROS);
                    self.delay(id, Duration::from_micros(micros));
                }
                Some(Effect::Duplicate) => {
                    let copies = &mut self.effects.get_or_insert_default().copies;
                    *copies = copies.saturating_add(1);
                }
                Some(Effect::Corrupt) => {
                    let bit = self.random.usize(..packet.mad.len() * 8);
                    packet.mad[bit / 8] ^= 1 << (bit % 8);
                    self.effects.get_or_insert_default().corrupted = true;
                }
                Some(Effect::Busy) => self.effects.get_or_insert_default().busy = true,
                Some(Effect::Pause) => self.effects.get_or_insert_default().paused = true,
                None => {}
            }
        }
        false
    }

    fn delay(&mut self, fault: FaultId, delay: Duration) {
        self.delays.0.push((fault, delay));
        let total = &mut self.effects.get_or_insert_default().delay;
        *total = total.saturating_add(delay);
    }

    /// The faults at these locations whose class and attribute fit a MAD, oldest first.
    fn candidates(
        &self,
        locations: &[Location],
        header: &Header,
        mad: &[u8],
    ) -> SmallVec<[FaultId; 8]> {
        let mut classes = SmallVec::<[_; 3]>::from_slice(&[None, Some(header.class())]);
        if header.class() == MgmtClass::SUBNET_DIRECTED {
            classes.push(Some(MgmtClass::SUBNET));
        }
        let mut attributes = SmallVec::<[_; 8]>::from_slice(&[None, Some(header.attribute_id())]);
        if carried_by(header) == Some(&Aggregate::SCHEMA) {
            let data = mad.get(data_range(header).start..).unwrap_or_default();
            attributes.extend(segments(data).map(|(segment, _)| Some(segment.attribute_id())));
        }
        let mut found = SmallVec::new();
        for faults in locations.iter().filter_map(|location| self.by_location.get(location)) {
            for &class in &classes {
                for &attribute in &attributes {
                    let wanted = (class, attribute);
                    let rest = &faults[faults.partition_point(|&(filter, _)| filter < wanted)..];
                    let fitting = rest.iter().take_while(|&&(filter, _)| filter == wanted);
                    found.extend(fitting.map(|&(_, id)| id));
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// Gives a fault its one try at the packet. Returns its effect if it hits.
    fn try_on_packet(&mut self, id: FaultId, passage: Passage, header: &Header) -> Option<Effect> {
        let Entry { active: ActiveFault { fault, hits, .. }, last_packet, .. } =
            self.entries.get_mut(&id)?;
        let effect = fault.effect;
        if (effect.acts_on_receiver() && !matches!(passage, Passage::Received { .. }))
            || (effect == Effect::Busy && header.is_response())
            || *last_packet == self.packet
        {
            return None;
        }
        *last_packet = self.packet;
        if self.random.f64() >= fault.probability {
            return None;
        }
        *hits += 1;
        fault.count = fault.count.map(|count| count - 1);
        if fault.count == Some(0) {
            self.retire(id);
        }
        Some(effect)
    }
}

/// How long each fault holds one packet back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delays(SmallVec<[(FaultId, Duration); 1]>);

impl Delays {
    /// How long they hold it back together.
    pub fn total(&self) -> Duration {
        self.0.iter().fold(Duration::ZERO, |sum, &(_, delay)| sum.saturating_add(delay))
    }

    /// The fault that holds it back longest.
    pub fn longest(&self) -> Option<FaultId> {
        self.0.iter().max_by_key(|&&(_, delay)| delay).map(|&(fault, _)| fault)
    }
}

/// What faults have done to a packet so far, from which each copy of it goes on.
#[derive(Debug)]
pub(crate) struct FaultHistory {
    effects: Option<FaultEffects>,
    delays: Delays,
    /// The faults that have had their one try.
    tried: Vec<FaultId>,
}

impl Faults {
    pub fn history(&self) -> FaultHistory {
        let tried = self.entries.iter().filter(|(_, entry)| entry.last_packet == self.packet);
        let tried = tried.map(|(&id, _)| id).collect();
        FaultHistory { effects: self.effects, delays: self.delays.clone(), tried }
    }

    /// Starts on a copy of the packet that has this history.
    pub fn resume(&mut self, history: &FaultHistory) {
        if !self.is_empty() {
            self.packet += 1;
        }
        (self.effects, self.delays) = (history.effects, history.delays.clone());
        for id in &history.tried {
            if let Some(entry) = self.entries.get_mut(id) {
                entry.last_packet = self.packet;
            }
        }
    }
}

impl Fabric {
    /// Applies the faults at a port to a packet. The port counts a packet that it loses as a
    /// discard if it was to send it, and as a damaged packet if it was to receive it.
    #[cold]
    pub(crate) fn is_lost_to_fault(
        &mut self,
        port: PortId,
        passage: Passage,
        packet: &mut Packet,
    ) -> bool {
        let is_lost = self.faults.apply(self[port].node, port, passage, packet);
        if is_lost {
            let (node, envelope) = (self.node_of(port), packet.envelope());
            // The diagnostics do not read a switch's port 0, so the port of the link counts it.
            let (counter, number) = match passage {
                Passage::Sent if node.is_switch() => (
                    Counter::PortXmitDiscards,
                    envelope.exit.or(node.forwarding.exit(envelope.dlid)),
                ),
                Passage::Sent | Passage::Leaving => (Counter::PortXmitDiscards, None),
                Passage::Entering => (Counter::PortRcvErrors, None),
                Passage::Received { entry } => (Counter::PortRcvErrors, Some(entry)),
            };
            let counting = number.and_then(|number| node.port(number)).unwrap_or(port);
            self[counting].counters.add(counter, 1);
        }
        is_lost
    }

    /// What faults did to the packet that was last carried, if they did anything.
    #[inline]
    pub fn last_effects(&self) -> Option<FaultEffects> {
        self.faults.effects
    }

    /// What makes up the delay of the packet that was last carried, if it has one.
    pub fn last_delays(&self) -> Delays {
        self.faults.delays.clone()
    }

    /// Takes out the delays of the faults that have been removed since. True if there were any.
    pub fn drop_removed_faults(&self, delays: &mut Delays) -> bool {
        let count = delays.0.len();
        delays.0.retain(|(fault, _)| self.faults.entries.contains_key(fault));
        delays.0.len() < count
    }

    /// Sets the seed from which faults draw their chances.
    pub fn seed(&mut self, seed: u64) {
        self.faults.random.seed(seed);
    }

    /// Adds a fault.
    pub fn add_fault(&mut self, fault: Fault) -> Result<FaultId, InputError> {
        self.add_faults(vec![fault]).map(|ids| ids[0])
    }

    /// Adds all of these faults, or none if one is refused.
    pub fn add_faults(&mut self, faults: Vec<Fault>) -> Result<Vec<FaultId>, InputError> {
        let past_limit = |what: String| {
            let cause = format!("the lab has reached its limit of {what}");
            Err(InputError::new(InputErrorKind::Limit, cause))
        };
        if self.faults.entries.len() + faults.len() > MAX_FAULTS {
            return past_limit(format!("{MAX_FAULTS} faults"));
        }
        let mut location_count: usize =
            self.faults.entries.values().map(|entry| entry.locations.len()).sum();
        let mut checked = Vec::new();
        for fault in faults {
            if !(0.0..=1.0).contains(&fault.probability) {
                let cause = format!("a probability runs from 0 to 1, not to {}", fault.probability);
                return Err(InputError::new(InputErrorKind::InvalidValue, cause));
            }
            let locations = self.locations_of(&fault)?;
            location_count += locations.len();
            if location_count > MAX_FAULT_LOCATIONS {
                return past_limit(format!(
                    "{MAX_FAULT_LOCATIONS} nodes and ports named by faults"
                ));
            }
            checked.push((fault, locations));
        }
        Ok(checked
            .into_iter()
            .map(|(fault, locations)| self.faults.insert(fault, locations))
            .collect())
    }

    fn locations_of(&self, fault: &Fault) -> Result<Vec<Location>, InputError> {
        let Some(name) = &fault.at else { return Ok(vec![Location::Everywhere]) };
        let location = |(node, port)| match port {
            Some(port) if fault.effect.acts_on_receiver() => Location::Port(self.end_port(port)),
            Some(port) => Location::Port(port),
            None => Location::Node(node),
        };
        let mut locations: Vec<Location> = self.find_all(name)?.into_iter().map(location).collect();
        locations.sort_unstable();
        locations.dedup();
        Ok(locations)
    }

    /// The faults, oldest first.
    pub fn faults(&self) -> impl Iterator<Item = &ActiveFault> {
        self.faults.entries.values().map(|entry| &entry.active)
    }

    /// Removes one fault, or all.
    pub fn clear_faults(&mut self, only: Option<FaultId>) -> Result<(), InputError> {
        match only {
            Some(id) if self.faults.entries.contains_key(&id) => {
                self.faults.retire(id);
                self.faults.entries.remove(&id);
            }
            Some(FaultId(number)) => {
                let cause = format!("there is no fault {number}");
                return Err(InputError::new(InputErrorKind::NoSuchFault, cause));
            }
            None => {
                self.faults.entries.clear();
                self.faults.by_location = FxHashMap::default();
                self.watch_damage();
            }
        }
        Ok(())
    }

    /// Whether a fault still keeps this end port from reading its receive queue.
    pub fn is_paused(&self, port: PortId) -> bool {
        let locations =
            [Location::Port(port), Location::Node(self[port].node), Location::Everywhere];
        self.faults.entries.values().any(|entry| {
            entry.active.fault.effect == Effect::Pause
                && locations.iter().any(|location| entry.locations.binary_search(location).is_ok())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{generated, port};

    fn drop_at(place: &str) -> Fault {
        Fault::new(Effect::Drop).at(place)
    }

    /// The faults that a Get of PortCounters from node0001 has to be tried against.
    fn candidates(fabric: &Fabric) -> usize {
        let port = port(fabric, "node0001:1");
        let locations =
            [Location::Port(port), Location::Node(fabric[port].node), Location::Everywhere];
        let header = *Header::default().set_class(MgmtClass::PERFORMANCE).set_attribute_id(0x12);
        fabric.faults.candidates(&locations, &header, header.as_bytes()).len()
    }

    #[test]
    fn a_packet_is_not_tried_against_faults_elsewhere() {
        let mut fabric = generated("star:3");
        fabric.add_faults(vec![drop_at("node0003"); MAX_FAULTS - 1]).unwrap();
        fabric.add_fault(drop_at("node0001")).unwrap();
        assert_eq!(candidates(&fabric), 1);
    }

    #[test]
    fn a_packet_is_not_tried_against_faults_of_other_classes_or_attributes() {
        let mut fabric = generated("star:3");
        let fault = || Fault::new(Effect::Drop);
        let fitting = fault().class(MgmtClass::PERFORMANCE).attribute(0x12);
        fabric
            .add_faults(vec![fault().class(MgmtClass(0x30)), fitting, fault().attribute(7)])
            .unwrap();
        assert_eq!(candidates(&fabric), 1);
    }

    #[test]
    fn a_fault_with_a_count_of_0_is_listed_but_never_tried() {
        let mut fabric = generated("star:3");
        fabric.add_fault(drop_at("node0001").count(0)).unwrap();
        assert_eq!((fabric.faults().count(), candidates(&fabric)), (1, 0));
    }

    #[test]
    fn faults_that_do_not_all_fit_the_limit_are_all_refused() {
        let mut fabric = generated("star:2");
        fabric.add_faults(vec![Fault::new(Effect::Drop); MAX_FAULTS - 1]).unwrap();
        let error = fabric.add_faults(vec![Fault::new(Effect::Drop); 3]).unwrap_err();
        assert_eq!(
            (error.kind(), fabric.faults().count()),
            (InputErrorKind::Limit, MAX_FAULTS - 1)
        );
    }

    #[test]
    fn one_bad_fault_keeps_the_others_out() {
        let mut fabric = generated("star:2");
        let before = fabric.clone();
        let error = fabric.add_faults(vec![drop_at("node0001"), drop_at("nobody")]).unwrap_err();
        assert_eq!((error.kind(), fabric), (InputErrorKind::NoSuchNode, before));
    }

    #[test]
    fn the_locations_of_all_faults_have_a_limit() {
        let mut fabric = generated("fat-tree:64,2");
        let fitting = MAX_FAULT_LOCATIONS / fabric.find_all("*:*").unwrap().len();
        let error = fabric.add_faults(vec![drop_at("*:*"); fitting + 1]).unwrap_err();
        assert!(error.to_string().contains("named by faults"), "{error}");
    }

    #[test]
    fn a_probability_runs_from_0_to_1() {
        for probability in [-0.1, 1.1, f64::NAN] {
            let added = generated("star:2").add_fault(drop_at("node0001").probability(probability));
            assert_eq!(added.unwrap_err().kind(), InputErrorKind::InvalidValue);
        }
    }

    #[test]
    fn removing_one_fault_leaves_the_others() {
        let mut fabric = generated("star:2");
        let ids = fabric.add_faults(vec![drop_at("node0001"); 2]).unwrap();
        fabric.clear_faults(Some(ids[0])).unwrap();
        assert_eq!(fabric.faults().map(|active| active.id).collect::<Vec<_>>(), [ids[1]]);
        assert_eq!(candidates(&fabric), 1);
    }

    #[test]
    fn a_fault_that_is_not_there_cannot_be_removed() {
        let error = generated("star:2").clear_faults(Some(FaultId(1))).unwrap_err();
        assert_eq!(error.kind(), InputErrorKind::NoSuchFault);
    }

    #[test]
    fn a_pause_at_any_port_of_a_switch_pauses_its_port_0() {
        let mut fabric = generated("star:2");
        fabric.add_fault(Fault::new(Effect::Pause).at("switch001:2")).unwrap();
        assert!(fabric.is_paused(port(&fabric, "switch001:0")));
        assert!(!fabric.is_paused(port(&fabric, "node0002:1")));
    }
}
