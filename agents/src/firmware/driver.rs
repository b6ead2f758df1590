//! From a MAD that has arrived to its row in the table, and from the answer to the response.

use madlab_mad::pool::Buffer;
use madlab_mad::stack::{Arrival, Driver, PKeyChoice, Verdict};
use madlab_mad::wire::rmpp::{self, RmppHeader};
use madlab_mad::wire::{Flavor, Gid, Header, Method, PKey, Record, Status, data_range};

use super::answers::stored_answer;
use super::keys::{check_m_key, m_key_of, no_key};
use super::port::PortFirmware;
use super::request::{Answer, Operation, Request};
use super::table::{ClassTable, Handler, KeyCheck};
use super::{ib, opa};

impl Driver for PortFirmware<'_> {
    #[inline]
    fn process(&mut self, arrival: &Arrival, mad: &mut Buffer) -> Verdict {
        let header = &arrival.header;
        match header.method() {
            Method::GET => self.serve(Operation::Get, arrival, mad),
            Method::SET => self.serve(Operation::Set, arrival, mad),
            Method::TRAP_REPRESS if header.class().is_subnet() => {
                self.repress(arrival, header, mad)
            }
            _ => Verdict::Pass,
        }
    }

    #[inline]
    fn pkeys(&self) -> &[PKey] {
        self.fabric.pkeys(self.port)
    }

    #[inline]
    fn lmc(&self) -> u8 {
        self.fabric[self.port].lmc
    }

    fn gid(&self, index: u8) -> Option<Gid> {
        self.firmware.gid(self.fabric, self.port, index)
    }
}

impl PortFirmware<'_> {
    #[inline]
    fn serve(&mut self, operation: Operation, arrival: &Arrival, mad: &mut Buffer) -> Verdict {
        let (header, flavor) = (&arrival.header, self.fabric.flavor());
        let classes = if flavor == Flavor::Opa { opa::CLASSES } else { ib::CLASSES };
        let (table, users_handler) =
            (ClassTable::find(classes, header), self.users_handler(arrival, mad));
        let base_versions = [Flavor::Ib.base_version(), flavor.base_version()];
        let (has_version, check_key): (_, KeyCheck) = match table {
            None if users_handler.is_none() => return Verdict::Pass,
            Some(_) if users_handler.is_none() && arrival.left_to_agent => return Verdict::Pass,
            None => (true, no_key),
            Some(_) if !base_versions.contains(&header.base_version()) => return Verdict::Failed,
            Some(table) if table.has_version_of(header) => (true, table.check_key),
            // In a version that the firmware does not know, it cannot know where the key is.
            Some(_) => (false, no_key),
        };
        let key_access = match check_key(self, arrival, header, mad) {
            Ok(access) => access,
            Err(verdict) => return verdict,
        };
        let own_handler = || table?.handler(self, header.attribute_id(), operation);
        let responder = match users_handler.or_else(own_handler) {
            Some(Handler::Agent) => return Verdict::Pass,
            _ if self.busy => Err(Status::BUSY),
            _ if !has_version => Err(Status::BAD_VERSION),
            Some(Handler::Firmware(responder)) => Ok(responder),
            None => Err(Status::UNSUPPORTED),
        };
        let (request_len, range) = (mad.len(), data_range(header));
        let mut request = Request {
            class: header.class().without_routing(),
            attribute: header.attribute_id(),
            modifier: header.modifier(),
            operation,
            entry: arrival.entry,
            key_access,
            status: Status::OK,
            data_range: range.start..range.end.min(mad.size().bytes()),
            mad,
        };
        let answer = responder.and_then(|responder| responder(self, &mut request));
        if operation == Operation::Set && header.class().is_subnet() {
            self.fabric.reroute_flows(self.now);
        }
        let status = answer.err().unwrap_or(request.status);
        if header.flavor() == Flavor::Opa {
            end_jumbo_response(&mut request, answer, request_len);
        } else {
            end_small_response(&mut request, answer);
        }
        if users_handler.is_some() && header.class().has_rmpp() {
            // Firmware has no RMPP. Its one MAD ends a request that has begun a transfer too.
            RmppHeader::default().put(mad);
        }
        mad.header().answer(status).write_to(mad);
        Verdict::Reply(self.response_pkey_index(arrival, header))
    }

    /// What a user has put before the table for a request.
    #[inline]
    fn users_handler(&self, arrival: &Arrival, mad: &[u8]) -> Option<Handler> {
        if self.firmware.answers.has(self.port, mad) {
            return Some(Handler::Firmware(stored_answer));
        }
        arrival.handed_over.then(|| {
            // Busy is no answer to a later segment or an ACK, so a transfer is left to its agent.
            if self.busy && !rmpp::is_active(mad) {
                Handler::Firmware(|_, _| Err(Status::BUSY))
            } else {
                Handler::Agent
            }
        })
    }

    /// A response has the P_Key of its request, but Omni-Path's SMA and PMA answer as limited members.
    #[inline]
    fn response_pkey_index(&self, arrival: &Arrival, header: &Header) -> u16 {
        let as_limited_member = self.fabric.flavor() == Flavor::Opa
            && (header.class().is_subnet() || header.flavor() == Flavor::Opa);
        let choice = match arrival.from.pkey {
            _ if as_limited_member => PKeyChoice::Key(PKey::DEFAULT_LIMITED),
            PKeyChoice::Index(index) => return index,
            choice => choice,
        };
        choice.index_in(self.pkeys()).unwrap_or(0)
    }

    fn repress(&mut self, arrival: &Arrival, header: &Header, mad: &[u8]) -> Verdict {
        // Agents have the upper half of a TID to themselves, so a trap of the firmware's has 0 there.
        if header.tid().high() != 0 {
            return Verdict::Pass;
        }
        // A manager that knows no M_Key, as the built-in one, sends the trap's own key of 0 back.
        // That is accepted if the TID is right, or else the port would repeat its trap for ever.
        if m_key_of(mad) == 0 && self.firmware.traps.repress(self.port, header.tid()) {
            return Verdict::Consumed;
        }
        if let Err(verdict) = check_m_key(self, arrival, header, mad) {
            return verdict;
        }
        self.firmware.traps.repress(self.port, header.tid());
        Verdict::Consumed
    }
}

/// A MAD of 256 bytes keeps its length. What follows the attribute is zero.
#[inline]
fn end_small_response(request: &mut Request<'_>, answer: Answer) {
    let room = request.data_range.len();
    if let Ok(len) = answer
        && len < room
        && let Ok(data) = request.data(room)
    {
        data[len..].fill(0);
    }
}

/// A jumbo response ends after its data, in whole flits. A refusal is as long as its request.
fn end_jumbo_response(request: &mut Request<'_>, answer: Answer, request_len: usize) {
    let start = request.data_range.start;
    let len = answer.map_or(request_len.max(start), |len| start + len);
    // Cutting it first makes the padding zero.
    request.mad.resize(len);
    request.mad.resize(len.next_multiple_of(8));
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::{ib, opa};
    use madlab_mad::wire::MgmtClass;

    use super::super::testing::*;
    use super::*;

    #[test]
    fn no_class_has_two_rows_for_an_attribute() {
        for table in super::ib::CLASSES.iter().chain(super::opa::CLASSES) {
            let ids: std::collections::BTreeSet<_> = table.attribute_ids().collect();
            assert_eq!(ids.len(), table.attribute_ids().count(), "{}", table.class);
        }
    }

    #[test]
    fn a_class_that_is_not_in_the_table_is_for_an_agent() {
        let mut smp = get::<ib::NodeInfo>(0);
        smp.header.set_class(MgmtClass::SUBNET_ADMIN);
        assert_eq!(Star::ib().process(HOST, &smp).0, Verdict::Pass);
    }

    #[test]
    fn sm_info_is_for_an_agent() {
        assert_eq!(Star::ib().process(HOST, &get::<ib::SmInfo>(0)).0, Verdict::Pass);
        assert_eq!(Star::opa().process(HOST, &get::<opa::SmInfo>(0)).0, Verdict::Pass);
    }

    #[test]
    fn what_is_handed_over_is_for_an_agent_once_its_key_is_right() {
        let mut star = Star::ib();
        star.change_port(HOST, 0, |info| info.set_m_key(7)).unwrap();
        let verdicts = [7, 8].map(|m_key| {
            star.process_handed_over(HOST, &Mad { m_key, ..set(0, &ib::LedInfo::default()) })
        });
        assert_eq!(verdicts, [Verdict::Pass, Verdict::Consumed]);
    }

    #[test]
    fn a_busy_port_hands_nothing_over() {
        let mut star = Star::ib();
        star.busy = true;
        assert!(matches!(
            star.process_handed_over(HOST, &get::<ib::LedInfo>(0)),
            Verdict::Reply(_)
        ));
    }

    #[test]
    fn a_response_is_for_an_agent() {
        let mut smp = get::<ib::NodeInfo>(0);
        smp.header.set_method(Method::GET_RESP);
        assert_eq!(Star::ib().process(HOST, &smp).0, Verdict::Pass);
    }

    #[test]
    fn an_infiniband_node_fails_a_jumbo_smp() {
        assert_eq!(Star::ib().process(HOST, &get::<opa::NodeInfo>(0)).0, Verdict::Failed);
    }

    #[test]
    fn an_unknown_class_version_is_refused() {
        let mut smp = get::<ib::NodeInfo>(0);
        smp.header.set_class_version(2);
        assert_eq!(Star::ib().send(HOST, &smp), Err(Status::BAD_VERSION));
    }

    #[test]
    fn an_unknown_attribute_is_unsupported() {
        let mut smp = get::<ib::NodeInfo>(0);
        smp.header.set_attribute_id(0x7777);
        assert_eq!(Star::ib().send(HOST, &smp), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_set_of_a_read_only_attribute_is_unsupported() {
        assert_eq!(Star::ib().set(HOST, 0, &ib::NodeInfo::default()), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_host_has_no_attribute_of_a_switch() {
        assert_eq!(Star::ib().get::<ib::SwitchInfo>(HOST, 0), Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_switch_has_no_attribute_of_a_host() {
        let setting = Star::opa().get::<opa::HfiCongestionSetting>(SWITCH, 0);
        assert_eq!(setting, Err(Status::UNSUPPORTED));
    }

    #[test]
    fn a_busy_port_says_so() {
        let mut star = Star::ib();
        star.busy = true;
        assert_eq!(star.get::<ib::NodeInfo>(HOST, 0), Err(Status::BUSY));
    }

    #[test]
    fn nothing_of_the_request_follows_the_attribute_in_a_response() {
        let smp = Mad { data: vec![0xff; 64], ..get::<ib::NodeInfo>(0) };
        let data = Star::ib().send(HOST, &smp).unwrap();
        assert_eq!(data[ib::NodeInfo::LAYOUT.size..], [0; 24]);
    }

    #[test]
    fn a_jumbo_response_has_its_attribute_in_whole_flits() {
        for request_len in [0, 1000] {
            let smp = Mad { data: vec![0xff; request_len], ..get::<opa::NodeInfo>(0) };
            let data = Star::opa().send(HOST, &smp).unwrap();
            assert_eq!(data[opa::NodeInfo::LAYOUT.size..], [0; 4]);
        }
    }

    #[test]
    fn omni_paths_sma_and_pma_answer_as_limited_members() {
        for request in [get::<opa::NodeInfo>(0), get::<opa::ClassPortInfo>(0)] {
            let mut star = Star::opa();
            let Verdict::Reply(index) = star.process(HOST, &request).0 else { panic!("no reply") };
            assert_eq!(star.at(HOST).pkeys()[usize::from(index)], PKey::DEFAULT_LIMITED);
        }
    }

    #[test]
    fn a_copy_of_the_firmware_is_equal_until_one_is_set() {
        let mut star = Star::ib();
        let copy = star.firmware.clone();
        star.get::<ib::LedInfo>(HOST, 0).unwrap();
        assert_eq!(star.firmware, copy);
        star.set(HOST, 0, ib::LedInfo::default().set_lit(true)).unwrap();
        assert_ne!(star.firmware, copy);
    }

    #[test]
    fn a_restart_forgets_all_but_is_sm() {
        let mut star = Star::ib();
        star.at(HOST).set_is_sm(true);
        star.change_port(HOST, 0, |info| info.set_m_key(7)).unwrap();
        let node = star.fabric[star.port(HOST)].node;
        star.firmware.reset(&star.fabric, node, madlab_mad::Time::ZERO);
        let info = star.get::<ib::PortInfo>(HOST, 0).unwrap();
        assert_eq!((info.m_key(), info.capability_mask() & ib::PortInfo::IS_SM), (0, 2));
    }
}
