//! The send queues, the receive queues, and flow control.

use super::pair::*;

fn low_tids(packets: Vec<Sent>) -> Vec<u32> {
    packets.iter().map(|sent| sent.header().tid().0 as u32).collect()
}

fn shallow() -> Pair {
    Pair::limited(|limits| limits.send_depth = 2)
}

fn send_gets(pair: &mut Pair, tids: std::ops::RangeInclusive<u64>) -> Vec<crate::SendId> {
    tids.map(|tid| pair.send(NEAR, get().tid(tid))).collect()
}

#[test]
fn a_burst_beyond_the_send_queues_depth_overflows() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=5);
    assert_eq!((pair.on_wire(NEAR), pair.cores[NEAR].waiting_packets()), (2, [0, 3]));
    assert_eq!(pair.cx.traffic.overflowed, 3);
}

#[test]
fn polling_the_completion_queue_frees_the_slots() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=2);
    pair.cx.poll_completion_queues();
    send_gets(&mut pair, 3..=4);
    assert_eq!((pair.on_wire(NEAR), pair.cx.traffic.overflowed), (4, 0));
}

#[test]
fn a_packet_that_has_waited_takes_a_slot_when_it_leaves() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=3);
    pair.cx.poll_completion_queues();
    pair.cores[NEAR].transmit_waiting(&mut pair.cx, &mut pair.ports[NEAR]);
    send_gets(&mut pair, 4..=5);
    assert_eq!((pair.on_wire(NEAR), pair.cx.traffic.overflowed), (4, 2));
}

#[test]
fn a_new_packet_does_not_pass_those_that_wait() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=3);
    pair.cx.poll_completion_queues();
    send_gets(&mut pair, 4..=4);
    assert_eq!((low_tids(pair.take(NEAR)), pair.cx.traffic.overflowed), (vec![1, 2, 3, 4], 1));
}

#[test]
fn what_waits_on_qp0_leaves_before_what_waits_on_qp1() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=3);
    pair.register(NEAR, in_class(MgmtClass::SUBNET)).unwrap();
    (4..=6).for_each(|tid| _ = pair.send(NEAR, get().class(MgmtClass::SUBNET).tid(tid)));
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 4, 5, 6, 3]);
}

#[test]
fn a_requests_timer_starts_when_its_packet_leaves() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=3);
    pair.advance(ms(1000));
    assert_eq!(pair.ends(NEAR).len(), 2);
}

#[test]
fn a_posted_packet_leaves_in_its_turn_even_if_its_send_is_cancelled() {
    let mut pair = shallow();
    send_gets(&mut pair, 1..=3);
    pair.take(NEAR);
    let ids = send_gets(&mut pair, 4..=8);
    pair.set_timeout(ids[3], Duration::ZERO);
    assert_eq!(pair.ports[NEAR].ended, [(ids[3], End::Cancelled)]);
    assert_eq!(low_tids(pair.take(NEAR)), [4, 5, 6, 7, 8]);
}

#[test]
fn a_cancelled_send_keeps_its_place_after_others_have_left_the_queue() {
    let mut pair = shallow();
    let sends = send_gets(&mut pair, 1..=5);
    pair.cx.poll_completion_queues();
    pair.cores[NEAR].transmit_waiting(&mut pair.cx, &mut pair.ports[NEAR]);
    pair.set_timeout(sends[3], Duration::ZERO);
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 3, 4, 5]);
}

#[test]
fn a_send_that_awaits_no_response_needs_only_one_buffer() {
    let mut pair = Pair::limited(|limits| limits.small_buffers = 1);
    pair.send(NEAR, mad(Method::SEND));
    assert_eq!((pair.on_wire(NEAR), pair.ends(NEAR)), (1, vec![End::Sent]));
}

#[test]
fn a_drivers_reply_waits_on_the_send_queue_too() {
    let mut pair = shallow();
    pair.ports[FAR].verdict = Verdict::Reply(1);
    (1..=3).for_each(|tid| pair.inject(FAR, get().tid(tid)));
    assert_eq!((pair.on_wire(FAR), low_tids(pair.take(FAR))), (2, vec![1, 2, 3]));
}

#[test]
fn a_paused_port_deals_with_its_packets_in_order_when_it_resumes() {
    let mut pair = Pair::new();
    assert_eq!([(); 2].map(|()| pair.cores[FAR].pause()), [true, false]);
    (1..=2).for_each(|tid| pair.inject(FAR, get().tid(tid)));
    assert_eq!(pair.delivered(FAR), []);
    pair.cores[FAR].resume(&mut pair.cx, &mut pair.ports[FAR]);
    pair.inject(FAR, get().tid(3));
    let tids = pair.delivered(FAR).iter().map(|mad| Header::from_bytes(&mad.bytes).tid().0);
    assert_eq!(tids.collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn a_full_receive_queue_drops_only_for_its_own_qp() {
    let mut pair = Pair::limited(|limits| limits.receive_depth = 2);
    pair.cores[FAR].pause();
    (1..=3).for_each(|tid| pair.inject(FAR, get().tid(tid)));
    pair.inject(FAR, get().class(MgmtClass::SUBNET));
    assert_eq!(pair.drops(), [DropReason::ReceiveQueueFull]);
}

/// An agent for SMPs, of which flow control admits two.
fn flow_controlled() -> Pair {
    let agent = Registration { flow_control: true, ..in_class(MgmtClass::SUBNET) };
    Pair::bare(HOST, |limits| limits.receive_depth = 8).with(NEAR, agent)
}

fn smp(tid: u64) -> Mad {
    get().class(MgmtClass::SUBNET).tid(tid)
}

#[test]
fn flow_control_holds_back_requests_beyond_the_allowance() {
    let mut pair = flow_controlled();
    (1..=4).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    assert_eq!((low_tids(pair.take(NEAR)), pair.cx.traffic.held_back), (vec![1, 2], 2));
}

#[test]
fn each_request_that_ends_admits_the_oldest_that_was_held_back() {
    let mut pair = flow_controlled();
    (1..=5).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    pair.advance(ms(100));
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 3, 4]);
    pair.advance(ms(100));
    assert_eq!(low_tids(pair.take(NEAR)), [5]);
}

#[test]
fn the_allowance_comes_back_when_nothing_is_held_back() {
    let mut pair = flow_controlled();
    (1..=2).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    pair.advance(ms(100));
    (3..=5).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 3, 4]);
}

#[test]
fn flow_control_lets_a_send_that_awaits_no_response_pass() {
    let mut pair = flow_controlled();
    (1..=3).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    pair.send(NEAR, smp(4).timeout(Duration::ZERO));
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 4]);
}

#[test]
fn a_request_that_is_cancelled_while_held_back_never_leaves() {
    let mut pair = flow_controlled();
    let ids = [1, 2, 3, 4].map(|tid| pair.send(NEAR, smp(tid)));
    pair.set_timeout(ids[2], Duration::ZERO);
    pair.advance(ms(1000));
    assert_eq!(low_tids(pair.take(NEAR)), [1, 2, 4]);
}

#[test]
fn a_request_that_is_held_back_cannot_be_answered() {
    let mut pair = flow_controlled();
    (1..=3).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    let first = pair.take(NEAR).remove(0);
    pair.inject(NEAR, first.reply().tid(first.header().tid().0 + 2));
    assert_eq!(pair.drops(), [DropReason::Unmatched]);
}

#[test]
fn unregistering_sends_nothing_that_was_held_back() {
    let mut pair = flow_controlled();
    (1..=4).for_each(|tid| _ = pair.send(NEAR, smp(tid)));
    pair.unregister(NEAR, pair.agent(NEAR));
    assert_eq!((pair.ends(NEAR).len(), low_tids(pair.take(NEAR))), (4, vec![1, 2]));
}

#[test]
fn the_allowance_is_a_share_of_the_receive_queue_that_depends_on_the_class() {
    let allowance = |class, depth| {
        Registration { class, flow_control: true, ..Registration::default() }.allowance(depth)
    };
    let classes = [MgmtClass::SUBNET, MgmtClass::SUBNET_ADMIN, MgmtClass::COMMUNICATION, VENDOR];
    let allowances = classes.map(|class| allowance(Some(class), 512));
    assert_eq!(allowances, [Some(128), Some(16), Some(128), None]);
    assert_eq!([allowance(None, 512), allowance(None, 1)], [Some(128), Some(1)]);
    assert_eq!(Registration::default().allowance(512), None);
}

fn buffers(pair: &Pair, side: usize) -> Vec<(BufferUse, usize)> {
    pair.cores[side].buffers().collect()
}

#[test]
fn a_send_holds_a_buffer_until_it_ends() {
    let mut pair = Pair::new();
    let sends = send_gets(&mut pair, 1..=3);
    pair.set_timeout(sends[0], Duration::ZERO);
    assert_eq!(buffers(&pair, NEAR), [(BufferUse::Send(pair.agent(NEAR)), 2)]);
}

#[test]
fn a_transfer_by_rmpp_holds_no_buffer() {
    let mut pair = Pair::new();
    pair.send(NEAR, mad(Method::SEND).by_rmpp(1000));
    assert_eq!(buffers(&pair, NEAR), []);
}

#[test]
fn the_buffer_of_a_send_that_ends_while_it_waits_is_the_send_queues() {
    let mut pair = shallow();
    for send in send_gets(&mut pair, 1..=4) {
        pair.set_timeout(send, Duration::ZERO);
    }
    assert_eq!(buffers(&pair, NEAR), [(BufferUse::SendQueue, 2)]);
}

#[test]
fn a_paused_port_holds_a_buffer_for_each_packet() {
    let mut pair = Pair::new();
    pair.cores[FAR].pause();
    (0..2).for_each(|_| pair.inject(FAR, get()));
    assert_eq!(buffers(&pair, FAR), [(BufferUse::ReceiveQueue, 2)]);
}
