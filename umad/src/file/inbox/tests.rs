use super::*;
use crate::Limit;
use crate::file::Tag;
use crate::file::testing::AGENT;

const OTHER: AgentId = AgentId { slot: 1, high_tid: 8 };
const DROPPED: Result<(), DropReason> = Err(DropReason::UnreadLimit);

fn inbox(order: Order, change: impl FnOnce(&mut Limits)) -> Inbox {
    let mut limits = Limits::default();
    change(&mut limits);
    let mut inbox = Inbox::new(order, limits);
    [AGENT, OTHER].into_iter().for_each(|agent| inbox.add_agent(agent));
    inbox
}

fn message<Bytes>(agent: AgentId, bytes: Bytes) -> Message<Bytes> {
    Message { agent, from: Default::default(), bytes }
}

fn received(agent: AgentId, bytes: &[u8]) -> Update<'_> {
    Update::Received(message(agent, bytes.into()))
}

fn ids() -> [SendId; 2] {
    let mut table = SendTable::default();
    [0, 1].map(|key| table.insert(key, ()))
}

fn answered(id: SendId, report: Report, bytes: &[u8]) -> Update<'_> {
    let ending = Ok(Some(message(AGENT, bytes.into())));
    Update::Ended { id, agent: AGENT, tag: Tag { report, number: 9 }, ending }
}

#[test]
fn each_agent_reads_only_its_own_mads() {
    let mut inbox = inbox(Order::ByAgent, |_| {});
    inbox.put(&mut received(OTHER, b"other")).unwrap();
    assert_eq!(inbox.take(AGENT), Ok(None));
    assert_eq!(inbox.take(OTHER), Ok(Some(Notice::Received(message(OTHER, b"other".into())))));
}

#[test]
fn a_redirect_takes_the_mads_that_came_before_it_too() {
    let mut inbox = inbox(Order::ByAgent, |_| {});
    inbox.put(&mut received(OTHER, b"early")).unwrap();
    inbox.redirect(OTHER, AGENT);
    inbox.put(&mut received(OTHER, b"late")).unwrap();
    for bytes in [&b"early"[..], b"late"] {
        assert_eq!(inbox.take(AGENT), Ok(Some(Notice::Received(message(OTHER, bytes.into())))));
    }
    assert!(inbox.is_empty());
}

#[test]
fn an_agents_unread_mads_go_with_it() {
    let mut inbox = inbox(Order::ByAgent, |_| {});
    inbox.put(&mut received(AGENT, b"unread")).unwrap();
    inbox.remove_agent(AGENT);
    assert_eq!((inbox.take(AGENT), inbox.is_empty(), inbox.bytes), (Err(Error::NoAgent), true, 0));
}

#[test]
fn a_device_file_keeps_one_list_that_outlives_its_agents() {
    let mut inbox = inbox(Order::Arrival, |_| {});
    inbox.put(&mut received(OTHER, b"first")).unwrap();
    inbox.put(&mut answered(ids()[0], Report::Device, b"second")).unwrap();
    inbox.remove_agent(OTHER);
    for expected in [message(OTHER, b"first".into()), message(AGENT, b"second".into())] {
        assert_eq!(inbox.first(), Some(&Notice::Received(expected)));
        inbox.remove_first();
    }
}

#[test]
fn an_ending_is_taken_once_and_by_its_own_id() {
    let (mut inbox, [id, other]) = (inbox(Order::ByAgent, |_| {}), ids());
    inbox.put(&mut answered(id, Report::ById, b"response")).unwrap();
    let taken = [other, id, id].map(|id| inbox.take_ending(id));
    assert_eq!(taken, [None, Some(Ok(Some(message(AGENT, b"response".into())))), None]);
}

#[test]
fn an_ending_on_a_queue_has_the_number_of_its_tag() {
    let mut inbox = inbox(Order::ByAgent, |_| {});
    inbox.put(&mut answered(ids()[0], Report::Queue, b"")).unwrap();
    assert!(matches!(inbox.take(AGENT), Ok(Some(Notice::Ended(9, Ok(Some(_)))))));
}

#[test]
fn a_silent_send_leaves_nothing() {
    let mut inbox = inbox(Order::ByAgent, |_| {});
    inbox.put(&mut answered(ids()[0], Report::Silent, b"response")).unwrap();
    assert!(inbox.is_empty());
}

#[test]
fn one_mad_more_than_the_limit_is_kept() {
    let mut inbox = inbox(Order::Arrival, |limits| limits.unread = 1);
    assert_eq!([(); 3].map(|()| inbox.put(&mut received(AGENT, b""))), [Ok(()), Ok(()), DROPPED]);
    assert_eq!(inbox.put(&mut answered(ids()[0], Report::Device, b"")), DROPPED);
    assert_eq!(inbox.queued(), 2);
}

#[test]
fn a_timeout_is_kept_past_the_limit() {
    let mut inbox = inbox(Order::Arrival, |limits| limits.unread = 0);
    inbox.put(&mut received(AGENT, b"")).unwrap();
    let unanswered = Unanswered { written: [0; _], header: Default::default() };
    assert_eq!(
        (inbox.put(&mut Update::Unanswered(Box::new(unanswered))), inbox.queued()),
        (Ok(()), 2)
    );
}

#[test]
fn a_response_past_the_byte_limit_becomes_an_error_of_its_request() {
    let (mut inbox, [first, second]) =
        (inbox(Order::ByAgent, |limits| limits.held_bytes = 4), ids());
    inbox.put(&mut answered(first, Report::ById, b"full")).unwrap();
    assert_eq!(inbox.put(&mut answered(second, Report::ById, b"more")), DROPPED);
    assert_eq!(inbox.take_ending(second), Some(Err(Error::Limit(Limit::UnreadBytes, 4))));
}

#[test]
fn recycled_memory_shows_nothing_of_its_past() {
    let mut inbox = inbox(Order::Arrival, |_| {});
    inbox.recycle(vec![0xff; 256]);
    inbox.put(&mut received(AGENT, b"short")).unwrap();
    assert_eq!(inbox.first(), Some(&Notice::Received(message(AGENT, b"short".into()))));
}
