//! Stored answers: bytes that a user has given some nodes to answer an attribute with.

use std::collections::{BTreeMap, BTreeSet};

use madlab_fabric::InputErrorKind::{InvalidValue, Limit, NoSuchAnswer};
use madlab_fabric::{Fabric, InputError, PortId};
use madlab_mad::stack::Registration;
use madlab_mad::wire::rmpp::{self, RmppHeader, RmppType};
use madlab_mad::wire::{
    Attribute, Flavor, Header, MadSize, Method, MgmtClass, Status, data_range, oui_of,
};
use serde::{Deserialize, Serialize};

use super::port::PortFirmware;
use super::request::{Answer, Request};

/// The most stored answers that a lab has.
pub const MAX_ANSWERS: usize = 65_536;
/// The most end ports that they name, each counted once for each answer.
pub const MAX_ANSWERING_PORTS: usize = 1 << 20;

/// Names a stored answer. No number is used twice in a lab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AnswerId(pub u64);

/// What some nodes answer an attribute with. A Set gets the same answer, and changes nothing.
///
/// Where several fit a request, one that has its modifier goes first, and then the newest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct StoredAnswer {
    /// The nodes, by a name or a pattern. It is looked up once, when the answer is added.
    pub at: String,
    /// The class. Either class of SMPs stands for both.
    pub class: MgmtClass,
    /// The vendor, in the classes 0x30 to 0x4f.
    pub oui: u32,
    /// The attribute id.
    pub attribute: u16,
    /// The whole modifier, as it is in the header. `None` is any.
    pub modifier: Option<u32>,
    /// Get or Set. `None` is both.
    pub method: Option<Method>,
    /// The status of the response.
    pub status: Status,
    /// What follows the response's headers.
    pub data: Vec<u8>,
}

impl StoredAnswer {
    /// The nodes `at` answer an attribute of a class with success and `data`.
    pub fn new(at: &str, class: MgmtClass, attribute: u16, data: &[u8]) -> Self {
        Self {
            at: at.into(),
            class,
            oui: 0,
            attribute,
            modifier: None,
            method: None,
            status: Status::OK,
            data: data.into(),
        }
    }

    /// The nodes `at` answer the attribute `A` with `value`.
    pub fn of<A: Attribute>(at: &str, value: &A) -> Self {
        Self::new(at, A::SCHEMA.class, A::ID, value.as_bytes()).oui(A::SCHEMA.oui)
    }

    /// Sets the vendor.
    pub fn oui(self, oui: u32) -> Self {
        Self { oui, ..self }
    }

    /// Answers only requests with this modifier.
    pub fn modifier(self, modifier: u32) -> Self {
        Self { modifier: Some(modifier), ..self }
    }

    /// Answers only a Get, or only a Set.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Sets the status.
    pub fn status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// Refuses an answer that no request could get, or that no response could carry.
    pub(super) fn check(&self, fabric: Flavor) -> Result<(), InputError> {
        let invalid = |cause: String| Err(InputError::new(InvalidValue, cause));
        let Self { class, oui, .. } = *self;
        let qp = u8::from(!class.is_subnet());
        if let Err(error) = (Registration { qp, class: Some(class), oui, ..<_>::default() }).check()
        {
            return invalid(error.to_string());
        }
        if oui != 0 && !class.has_oui() {
            return invalid(format!("class {class} has no OUI; only the classes 0x30 to 0x4f do"));
        }
        if let Some(method) =
            self.method.filter(|method| ![Method::GET, Method::SET].contains(method))
        {
            return invalid(format!("a stored answer is for Get or Set, not {method}"));
        }
        let range = data_range(&Header::new(fabric, class.without_routing(), Method::GET_RESP));
        let end = MadSize::of(fabric, fabric.base_version()).bytes().min(range.end);
        let (room, len) = (end - range.start, self.data.len());
        if len > room {
            return invalid(format!(
                "one MAD of class {class} holds {room} bytes after its headers, and this answer has {len}"
            ));
        }
        Ok(())
    }

    fn key(&self, port: PortId) -> Key {
        let Self { class, oui, attribute, modifier, .. } = *self;
        Key { port, class: class.without_routing(), oui, attribute, modifier }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    port: PortId,
    class: MgmtClass,
    oui: u32,
    attribute: u16,
    modifier: Option<u32>,
}

/// The stored answers of a fabric. They are part of the firmware's image, so a restart keeps them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredAnswers {
    /// Each with the end ports that it named.
    pub(super) all: BTreeMap<AnswerId, (StoredAnswer, Vec<PortId>)>,
    pub(super) index: BTreeSet<(Key, AnswerId)>,
    pub(super) added: u64,
}

impl StoredAnswers {
    /// Adds an answer. One that is refused changes nothing.
    pub fn add(&mut self, fabric: &Fabric, answer: StoredAnswer) -> Result<AnswerId, InputError> {
        answer.check(fabric.flavor())?;
        if self.all.len() >= MAX_ANSWERS {
            let cause = format!("a lab has up to {MAX_ANSWERS} stored answers; clear some");
            return Err(InputError::new(Limit, cause));
        }
        let ports = fabric.find_end_ports(&answer.at)?;
        if self.index.len() + ports.len() > MAX_ANSWERING_PORTS {
            let cause = format!(
                "a lab's stored answers name up to {MAX_ANSWERING_PORTS} ports in all; clear some"
            );
            return Err(InputError::new(Limit, cause));
        }
        self.added += 1;
        let id = AnswerId(self.added);
        self.insert(id, answer, ports);
        Ok(id)
    }

    pub(super) fn insert(&mut self, id: AnswerId, answer: StoredAnswer, ports: Vec<PortId>) {
        self.index.extend(ports.iter().map(|&port| (answer.key(port), id)));
        self.all.insert(id, (answer, ports));
    }

    /// Removes one answer, or all.
    pub fn clear(&mut self, only: Option<AnswerId>) -> Result<(), InputError> {
        let Some(id) = only else {
            *self = Self { added: self.added, ..Self::default() };
            return Ok(());
        };
        let unknown =
            || InputError::new(NoSuchAnswer, format!("there is no stored answer {}", id.0));
        let (answer, ports) = self.all.remove(&id).ok_or_else(unknown)?;
        for port in ports {
            self.index.remove(&(answer.key(port), id));
        }
        Ok(())
    }

    /// Every answer, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (AnswerId, &StoredAnswer)> {
        self.all.iter().map(|(&id, (answer, _))| (id, answer))
    }

    /// Whether an end port has an answer to a Get or a Set.
    #[inline]
    pub(super) fn has(&self, port: PortId, mad: &[u8]) -> bool {
        !self.all.is_empty() && self.find(port, mad).is_some()
    }

    #[cold]
    fn find(&self, port: PortId, mad: &[u8]) -> Option<&StoredAnswer> {
        let header = Header::of(mad);
        let class = header.class().without_routing();
        // The ACKs of a response have the method Get too, and are for the agent that sent it.
        if class.has_rmpp() && rmpp::is_active(mad) && RmppHeader::of(mad).kind() != RmppType::DATA
        {
            return None;
        }
        let oui = if class.has_oui() { oui_of(mad) } else { 0 };
        let (attribute, modifier) = (header.attribute_id(), Some(header.modifier()));
        self.best(Key { port, class, oui, attribute, modifier }, header.method())
    }

    fn best(&self, asked: Key, wanted: Method) -> Option<&StoredAnswer> {
        let newest_first = |modifier| {
            let key = Key { modifier, ..asked };
            self.index.range((key, AnswerId(0))..=(key, AnswerId(u64::MAX))).rev()
        };
        let fitting = [asked.modifier, None].into_iter().flat_map(newest_first);
        let mut answers = fitting.map(|(_, id)| &self.all[id].0);
        answers.find(|answer| answer.method.is_none_or(|method| method == wanted))
    }
}

/// The responder of every attribute that has a stored answer.
pub(super) fn stored_answer(node: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let answer = node.firmware.answers.find(node.port, request.mad).ok_or(Status::UNSUPPORTED)?;
    if answer.data.is_empty() && !answer.status.is_ok() {
        return Err(answer.status);
    }
    request.status = answer.status;
    request.answer_bytes(&answer.data)
}

/// The same for a segment of Omni-Path's Aggregate, if its attribute has a stored answer.
pub(super) fn stored_segment(node: &PortFirmware<'_>, segment: &mut Request<'_>) -> Option<Answer> {
    let Request { class, attribute, modifier, .. } = *segment;
    let key = Key { port: node.port, class, oui: 0, attribute, modifier: Some(modifier) };
    let method = if segment.is_set() { Method::SET } else { Method::GET };
    let answer = node.firmware.answers.best(key, method)?;
    Some(if answer.status.is_ok() {
        segment.answer_bytes(&answer.data)
    } else {
        Err(answer.status)
    })
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::{ib, opa};
    use madlab_mad::stack::Verdict;
    use madlab_mad::wire::Record;

    use super::super::testing::*;
    use super::*;

    const REGISTER: u16 = 0xff99;

    fn add(star: &mut Star, answer: StoredAnswer) -> Result<AnswerId, InputError> {
        star.firmware.answers.add(&star.fabric, answer)
    }

    fn byte(at: &str, value: u8) -> StoredAnswer {
        StoredAnswer::new(at, MgmtClass::SUBNET, REGISTER, &[value])
    }

    fn read(star: &mut Star, at: &str, modifier: u32) -> Result<u8, Status> {
        let mut smp = get::<ib::NodeInfo>(modifier);
        smp.header.set_attribute_id(REGISTER);
        star.send(at, &smp).map(|data| data[0])
    }

    fn refusal(answer: StoredAnswer) -> String {
        let mut star = Star::ib();
        let error = add(&mut star, answer).unwrap_err();
        assert_eq!(star.firmware.answers, StoredAnswers::default());
        error.to_string()
    }

    #[test]
    fn only_the_nodes_that_are_named_answer() {
        let mut star = Star::ib();
        add(&mut star, byte("node*", 7)).unwrap();
        let answers = [HOST, "node0002", SWITCH].map(|at| read(&mut star, at, 0));
        assert_eq!(answers, [Ok(7), Ok(7), Err(Status::UNSUPPORTED)]);
    }

    #[test]
    fn an_answer_for_the_modifier_goes_before_a_newer_one_for_any() {
        let mut star = Star::ib();
        add(&mut star, byte(HOST, 1).modifier(5)).unwrap();
        add(&mut star, byte(HOST, 2)).unwrap();
        assert_eq!([5, 6].map(|modifier| read(&mut star, HOST, modifier)), [Ok(1), Ok(2)]);
    }

    #[test]
    fn the_newest_answer_holds_until_it_is_removed() {
        let mut star = Star::ib();
        add(&mut star, byte(HOST, 1)).unwrap();
        let newer = add(&mut star, byte(HOST, 2)).unwrap();
        assert_eq!(read(&mut star, HOST, 0), Ok(2));
        star.firmware.answers.clear(Some(newer)).unwrap();
        assert_eq!(read(&mut star, HOST, 0), Ok(1));
        assert_eq!(star.firmware.answers.clear(Some(newer)).unwrap_err().kind(), NoSuchAnswer);
    }

    #[test]
    fn an_answer_goes_before_the_firmwares_own_and_a_set_changes_nothing() {
        let (mut star, unlit) = (Star::ib(), ib::LedInfo::default());
        add(&mut star, StoredAnswer::of(HOST, &unlit)).unwrap();
        assert_eq!(star.set(HOST, 0, unlit.clone().set_lit(true)), Ok(unlit));
        star.firmware.answers.clear(None).unwrap();
        assert_eq!(star.get(HOST, 0), Ok(unlit));
    }

    #[test]
    fn an_answer_for_one_method_leaves_the_other_to_the_firmware() {
        let (mut star, unlit) = (Star::ib(), ib::LedInfo::default());
        let refusal = StoredAnswer::of(HOST, &unlit).method(Method::SET).status(INVALID);
        add(&mut star, refusal).unwrap();
        assert_eq!((star.set(HOST, 0, &unlit), star.get(HOST, 0)), (Err(INVALID), Ok(unlit)));
    }

    #[test]
    fn the_m_key_protects_a_stored_answer() {
        let mut star = Star::ib();
        star.change_port(HOST, 0, |info| info.set_m_key(7)).unwrap();
        add(&mut star, StoredAnswer::of(HOST, &ib::LedInfo::default())).unwrap();
        assert_eq!(star.process(HOST, &set(0, &ib::LedInfo::default())).0, Verdict::Consumed);
    }

    #[test]
    fn a_busy_port_says_so_in_a_class_that_only_a_stored_answer_has() {
        let mut star = Star::ib();
        add(&mut star, StoredAnswer::new(HOST, MgmtClass(9), ib::NodeInfo::ID, &[])).unwrap();
        let mut request = get::<ib::NodeInfo>(0);
        request.header.set_class(MgmtClass(9));
        star.busy = true;
        assert_eq!(star.send(HOST, &request), Err(Status::BUSY));
    }

    #[test]
    fn a_jumbo_answer_has_its_own_length() {
        let mut star = Star::opa();
        add(&mut star, StoredAnswer::new(HOST, MgmtClass::SUBNET, opa::NodeInfo::ID, &[1; 2016]))
            .unwrap();
        assert_eq!(star.send(HOST, &get::<opa::NodeInfo>(0)), Ok(vec![1; 2016]));
    }

    #[test]
    fn a_segment_of_an_aggregate_gets_the_stored_answer_too() {
        let (mut star, mut data) = (Star::opa(), Vec::new());
        let id = opa::NodeDescription::ID;
        add(&mut star, StoredAnswer::new(HOST, MgmtClass::SUBNET, id, b"impostor")).unwrap();
        opa::push_segment(&mut data, 0, &opa::NodeDescription::default());
        let response = star.send(HOST, &Mad { data, ..get::<opa::Aggregate>(1) }).unwrap();
        assert!(opa::segments(&response).next().unwrap().1.starts_with(b"impostor\0"));
    }

    #[test]
    fn an_answer_with_an_error_status_has_its_own_data_and_none_of_the_requests() {
        let mut star = Star::opa();
        let answer = StoredAnswer::new(HOST, MgmtClass::SUBNET, opa::NodeInfo::ID, &[1; 64]);
        add(&mut star, answer.status(INVALID)).unwrap();
        for len in [0, 128] {
            let request = Mad { data: vec![2; len], ..get::<opa::NodeInfo>(0) };
            assert_eq!(star.response(HOST, &request), (INVALID, vec![1; 64]));
        }
    }

    #[test]
    fn an_answer_that_no_mad_holds_is_refused() {
        let smp = |len| StoredAnswer::new(HOST, MgmtClass::SUBNET, 1, &vec![0; len]);
        assert!(add(&mut Star::ib(), smp(64)).is_ok());
        assert!(refusal(smp(65)).contains("holds 64 bytes"));
    }

    #[test]
    fn an_answer_that_no_request_could_get_is_refused() {
        let of_class = |class| StoredAnswer::new(HOST, MgmtClass(class), 1, &[]);
        assert!(refusal(of_class(0x30)).contains("needs an OUI"));
        assert!(refusal(of_class(0x09).oui(1)).contains("has no OUI"));
        assert!(refusal(of_class(0x50)).contains("classes run from"));
        assert!(refusal(of_class(0x09).method(Method::SEND)).contains("Get or Set"));
        assert!(refusal(byte("nothing*", 1)).contains("nothing*"));
    }

    #[test]
    fn an_answer_cannot_be_for_one_external_port_of_a_switch() {
        assert!(refusal(byte(&format!("{SWITCH}:1"), 1)).contains("leave the port out"));
        for end_port in [format!("{SWITCH}:0"), format!("{HOST}:1")] {
            assert!(add(&mut Star::ib(), byte(&end_port, 1)).is_ok());
        }
    }

    #[test]
    fn there_is_a_limit_on_answers() {
        let mut star = Star::ib();
        (0..MAX_ANSWERS).for_each(|_| _ = add(&mut star, byte(HOST, 1)).unwrap());
        assert_eq!(add(&mut star, byte(HOST, 1)).unwrap_err().kind(), Limit);
    }

    #[test]
    fn there_is_a_limit_on_the_ports_that_answers_name() {
        let mut star = Star::of(madlab_fabric::Topology::generate("star:128").unwrap());
        let added = std::iter::repeat_with(|| add(&mut star, byte("node*", 1)));
        assert_eq!(added.take_while(Result::is_ok).count(), MAX_ANSWERING_PORTS / 128);
    }

    #[test]
    fn a_value_gives_its_class_id_and_bytes() {
        let answer = StoredAnswer::of(HOST, &ib::PortCounters::default());
        let expected = (MgmtClass::PERFORMANCE, 0x12, ib::PortCounters::LAYOUT.size);
        assert_eq!((answer.class, answer.attribute, answer.data.len()), expected);
    }
}
