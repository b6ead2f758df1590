//! Users' own attributes, stored answers and hand-overs, in process and through a socket.

use madlab::attr::{ib, opa};
use madlab::{
    DrPath, DropReason, Error, Guid, HandOver, Limits, Mad, Pending, Record, Status, StoredAnswer,
};

use super::*;

const OURS: Class = Class::vendor(0x30, 0x1405);

madlab::attribute! {
    /// Fits one MAD.
    Fan = 0xff10 in OURS, 16 bytes {
        rpm: u16 @ 0,
        node: Guid @ 64,
    }

    /// Needs RMPP.
    Log = 0xff11 in OURS, 4000 bytes {
        first: u8 @ 0,
        last: u8 @ 31992,
    }

    /// Has the id of [`Fan`], at another vendor.
    ForeignFan = 0xff10 in Class::vendor(0x30, 0x1406), 8 bytes { rpm: u16 @ 0 }

    /// Is of a later version of its class.
    LaterFan = 0xff10 in OURS.version(2), 8 bytes { rpm: u16 @ 0 }

    /// An SMP.
    Register = 0xff99 in Class::subnet(), 8 bytes { value: u64 @ 0 }

    /// A jumbo SMP.
    JumboRegister = 0xff99 in Class::subnet(), 1024 bytes, Opa { value: u64 @ 8128 }
}

/// Runs a test on each flavor: in process on the virtual clock, and through a socket.
fn on_each_lab(test: impl Fn(&Lab)) {
    for flavor in FLAVORS {
        test(&builder().generate("fat-tree:4,2").unwrap().flavor(flavor).start().unwrap());
        let lab = Lab::builder().generate("fat-tree:4,2").unwrap().flavor(flavor).start().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let _server = lab.serve(&socket).unwrap();
        test(&Lab::connect(&socket).unwrap());
    }
}

fn small_lab() -> Lab {
    builder().generate("fat-tree:4,2").unwrap().start().unwrap()
}

fn client(lab: &Lab, class: Class) -> Agent {
    lab.open("node0001").unwrap().register(class).unwrap()
}

fn fan(rpm: u16) -> Fan {
    *Fan::default().set_rpm(rpm)
}

fn ask_for_fan(lab: &Lab, agent: &Agent, node: &str) -> Pending {
    agent.send(lab.lid(node).unwrap(), Mad::get::<Fan>()).unwrap()
}

fn rpm(pending: Pending) -> madlab::Result<u16> {
    Ok(pending.wait()?.attribute::<Fan>()?.rpm())
}

const UNSUPPORTED: Error = Error::Status(Status::UNSUPPORTED);

#[test]
fn an_agent_serves_a_users_attribute_by_its_type() {
    let Pair { client, server, to, .. } = Pair::new(Class::of::<Fan>());
    let pending = client.send(to, Mad::set(&fan(7)).modifier(3)).unwrap();
    let request = server.recv().unwrap();
    assert_eq!((request.attribute_id(), request.modifier()), (0xff10, 3));
    assert_eq!(
        [request.is::<Fan>(), request.is::<Log>(), request.is::<ForeignFan>()],
        [true, false, false]
    );
    assert_says(request.attribute::<ForeignFan>(), "another vendor's attribute");
    assert_says(request.answer(&Log::default()), "the request has attribute 0xff10");
    request.answer(&fan(request.attribute::<Fan>().unwrap().rpm() + 1)).unwrap();
    assert_eq!(rpm(pending), Ok(8));
}

#[test]
fn an_attribute_needs_an_agent_of_its_vendor() {
    let Pair { client, to, .. } = Pair::new(OURS);
    assert_says(client.get::<ForeignFan>(to, 0), "OUI 0x001406, not 0x001405");
}

#[test]
fn a_stored_answer_comes_from_the_nodes_that_it_names() {
    on_each_lab(|lab| {
        let (agent, answer) = (client(lab, OURS), StoredAnswer::of("leaf*", &fan(9000)));
        let id = lab.add_answer(answer.clone()).unwrap();
        let read = |node| rpm(ask_for_fan(lab, &agent, node));
        assert_eq!([read("leaf002"), read("spine001")], [Ok(9000), Err(UNSUPPORTED)]);
        assert_eq!(lab.answers(), Ok(vec![(id, answer)]));
        lab.remove_answer(id).unwrap();
        assert_eq!(read("leaf002"), Err(UNSUPPORTED));
    });
}

#[test]
fn a_stored_answer_ends_a_request_that_comes_by_rmpp() {
    on_each_lab(|lab| {
        lab.add_answer(StoredAnswer::of("leaf002", &fan(9000))).unwrap();
        for data in [pattern(0), pattern(10_000)] {
            let request = Mad::new(Method::SET).attribute(0xff10).data(&data);
            let agent = client(lab, OURS);
            assert_eq!(rpm(agent.send(lab.lid("leaf002").unwrap(), request).unwrap()), Ok(9000));
        }
    });
}

#[test]
fn a_stored_answer_is_one_vendors() {
    let lab = small_lab();
    lab.add_answer(StoredAnswer::of("leaf002", &fan(9000))).unwrap();
    let foreign =
        client(&lab, Class::of::<ForeignFan>()).get::<ForeignFan>(lab.lid("leaf002").unwrap(), 0);
    assert_eq!(foreign, Err(UNSUPPORTED));
}

#[test]
fn both_extensions_outlast_a_reboot() {
    let lab = small_lab();
    lab.add_answer(StoredAnswer::of("leaf002", &fan(1))).unwrap();
    let served = lab.hand_over::<Fan>("leaf003").unwrap();
    lab.reboot("leaf00?").unwrap();
    lab.settle().unwrap();
    let agent = client(&lab, OURS);
    let asked = ["leaf002", "leaf003"].map(|node| ask_for_fan(&lab, &agent, node));
    served.recv().unwrap().answer(&fan(2)).unwrap();
    assert_eq!(asked.map(rpm), [Ok(1), Ok(2)]);
}

#[test]
fn each_request_says_which_node_it_came_to_and_is_answered_from_there() {
    on_each_lab(|lab| {
        let (served, agent) = (lab.hand_over::<Fan>("*").unwrap(), client(lab, OURS));
        let nodes = lab.nodes().unwrap();
        let asked: Vec<_> =
            nodes.iter().map(|node| ask_for_fan(lab, &agent, &node.description)).collect();
        let requests: Vec<_> = nodes.iter().map(|_| served.recv().unwrap()).collect();
        for request in requests.iter().rev() {
            assert_eq!(lab.node(request.node()).unwrap().guid, request.node_guid());
            assert_eq!(request.port_number(), u8::from(request.node().starts_with("node")));
            request.answer(Fan::default().set_node(request.node_guid())).unwrap().wait().unwrap();
        }
        for (node, pending) in nodes.iter().zip(asked) {
            let response = pending.wait().unwrap();
            assert_eq!(response.attribute::<Fan>().unwrap().node(), node.guid);
            assert_eq!(response.sender().lid(), lab.lid(&node.description).unwrap());
        }
    });
}

#[test]
fn a_long_attribute_is_handed_over_by_rmpp_both_ways() {
    on_each_lab(|lab| {
        let (served, agent) = (lab.hand_over::<Log>("leaf*").unwrap(), client(lab, OURS));
        let log = Log::from_bytes(&pattern(4000));
        for mad in [Mad::set(&log), Mad::get::<Log>()] {
            let pending = agent.send(lab.lid("leaf002").unwrap(), mad).unwrap();
            let request = served.recv().unwrap();
            assert_eq!(request.attribute() == Ok(log), request.method() == Method::SET);
            request.answer(&log).unwrap();
            assert!(pending.wait().unwrap().attribute() == Ok(log));
        }
    });
}

#[test]
fn an_smp_is_handed_over_however_it_is_routed() {
    on_each_lab(|lab| {
        let (served, agent) =
            (lab.hand_over::<Register>("*").unwrap(), client(lab, Class::subnet()));
        let path = |text: &str| text.parse::<DrPath>().unwrap().into();
        let ways: [(madlab::Address, _); 4] = [
            (path("0"), "node0001 HCA-1"),
            (path("0,1"), "leaf001"),
            (path("0,1,2"), "node0002 HCA-1"),
            (lab.lid("spine001").unwrap().into(), "spine001"),
        ];
        for (to, node) in ways {
            let pending = agent.send(to, Mad::get::<Register>()).unwrap();
            let request = served.recv().unwrap();
            assert_eq!(request.node(), node);
            request.answer(Register::default().set_value(5)).unwrap();
            assert_eq!(pending.wait().unwrap().attribute::<Register>().unwrap().value(), 5);
        }
    });
}

#[test]
fn a_jumbo_smp_is_handed_over_only_on_omni_path() {
    on_each_lab(|lab| {
        let served = lab.hand_over::<JumboRegister>("leaf001");
        if lab.flavor() == Flavor::Ib {
            return assert_says(served, "Omni-Path's");
        }
        let (served, agent) = (served.unwrap(), client(lab, Class::subnet()));
        let pending =
            agent.send("0,1".parse::<DrPath>().unwrap(), Mad::get::<JumboRegister>()).unwrap();
        served.recv().unwrap().answer(JumboRegister::default().set_value(5)).unwrap();
        assert_eq!(pending.wait().unwrap().attribute::<JumboRegister>().unwrap().value(), 5);
        assert!(agent.get::<opa::NodeInfo>(lab.lid("leaf001").unwrap(), 0).is_ok());
    });
}

#[test]
fn the_firmware_answers_again_when_its_hand_over_ends() {
    on_each_lab(|lab| {
        let (agent, leaf) = (client(lab, Class::subnet()), lab.lid("leaf002").unwrap());
        let served = lab.hand_over::<ib::NodeInfo>("leaf002").unwrap();
        let _unanswered = agent.send(leaf, Mad::get::<ib::NodeInfo>()).unwrap();
        let held = served.recv().unwrap();
        drop(served);
        assert_eq!(agent.get::<ib::NodeInfo>(leaf, 0).unwrap().num_ports(), 4);
        assert!(held.answer(&ib::NodeInfo::default()).is_err());
    });
}

#[test]
fn a_handler_that_panics_costs_only_its_own_request() {
    on_each_lab(|lab| {
        let agent = client(lab, OURS.timeout(ms(200)).retries(0));
        let served = lab.hand_over::<Fan>("leaf002").unwrap();
        lab.add_answer(StoredAnswer::of("leaf003", &fan(3))).unwrap();
        let lost = ask_for_fan(lab, &agent, "leaf002");
        let handler = std::thread::spawn(move || panic!("{}", served.recv().unwrap().node()));
        assert!(handler.join().is_err());
        assert!(matches!(rpm(lost), Err(Error::TimedOut { .. })));
        let patient = client(lab, OURS);
        let read = |node| rpm(ask_for_fan(lab, &patient, node));
        assert_eq!([read("leaf002"), read("leaf003")], [Err(UNSUPPORTED), Ok(3)]);
    });
}

#[test]
fn a_handler_that_never_reads_holds_no_buffer_and_only_so_many_requests() {
    let mut limits = Limits::default();
    limits.unread = 10;
    let lab = builder().generate("fat-tree:4,2").unwrap().limits(limits).start().unwrap();
    let _stuck = lab.hand_over::<Fan>("leaf002").unwrap();
    assert!(rpm(ask_for_fan(&lab, &client(&lab, OURS.retries(19)), "leaf002")).is_err());
    let stats = lab.stats().unwrap();
    assert_eq!((stats.traffic.drops.of(DropReason::UnreadLimit), stats.small.in_use), (9, 0));
    assert!(
        client(&lab, Class::subnet()).get::<ib::NodeInfo>(lab.lid("leaf002").unwrap(), 0).is_ok()
    );
}

#[test]
fn a_stored_answer_goes_first_then_the_attribute_then_the_class_then_an_agent() {
    let lab = small_lab();
    let asker = client(&lab, OURS);
    let agent = lab.open("node0002").unwrap().register(OURS.serving([Method::GET])).unwrap();
    let of_class = lab.hand_over_class("node0002", OURS).unwrap();
    let of_attribute = lab.hand_over::<Fan>("node0002").unwrap();
    lab.add_answer(StoredAnswer::of("node0002", &fan(1))).unwrap();
    let ask = || ask_for_fan(&lab, &asker, "node0002");
    assert_eq!(rpm(ask()), Ok(1));
    lab.clear_answers().unwrap();
    for served in [of_attribute, of_class] {
        let _pending = ask();
        assert!(served.try_recv().unwrap().is_some());
    }
    assert!(agent.try_recv().unwrap().is_none());
    let _pending = ask();
    assert!(agent.try_recv().unwrap().is_some());
}

#[test]
fn a_hand_over_has_one_version_of_its_class() {
    let lab = small_lab();
    let served = lab.hand_over::<LaterFan>("leaf002").unwrap();
    assert_eq!(rpm(ask_for_fan(&lab, &client(&lab, OURS), "leaf002")), Err(UNSUPPORTED));
    let later = client(&lab, Class::of::<LaterFan>());
    let _pending = later.send(lab.lid("leaf002").unwrap(), Mad::get::<LaterFan>()).unwrap();
    assert_eq!(served.recv().unwrap().header().class_version(), 2);
}

#[test]
fn a_hand_over_that_one_node_refuses_changes_no_other() {
    on_each_lab(|lab| {
        let _first: HandOver = lab.hand_over::<Fan>("leaf003").unwrap();
        assert_says(lab.hand_over::<Fan>("leaf*"), "leaf003:0 already hands this Get over");
        assert_says(lab.hand_over::<Fan>("leef*"), "leef*");
        assert_eq!(rpm(ask_for_fan(lab, &client(lab, OURS), "leaf001")), Err(UNSUPPORTED));
    });
}

#[test]
fn closing_a_hand_over_ends_another_threads_wait() {
    let lab = Lab::builder().generate("star:2").unwrap().start().unwrap();
    let served = lab.hand_over::<Fan>("*").unwrap();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| served.recv().map(drop));
        served.close();
        assert_eq!(waiter.join().unwrap(), Err(Error::Closed));
    });
}

#[tokio::test]
async fn a_task_serves_a_hand_over() {
    let lab = Lab::builder().generate("star:2").unwrap().start().unwrap();
    let (served, agent) = (lab.hand_over::<Fan>("node0002").unwrap(), client(&lab, OURS));
    let handler = tokio::spawn(async move { served.recv_async().await?.answer(&fan(4))?.await });
    tokio::task::yield_now().await;
    let response = ask_for_fan(&lab, &agent, "node0002").await.unwrap();
    assert_eq!((response.attribute(), handler.await.unwrap()), (Ok(fan(4)), Ok(())));
}
