//! Each limit can be reached, and its refusal names what ran out.

use std::fmt::Write;

use madlab::attr::ib::NodeDescription;
use madlab::discovery::Discovery;
use madlab::{DrPath, DropReason, Effect, Error, Fault, Limits, Mad, Rmpp, Status, SubnetManager};

use crate::*;

fn limited(change: impl FnOnce(&mut Limits), class: Class) -> Pair {
    let mut limits = Limits::default();
    change(&mut limits);
    Pair::with(builder().limits(limits), class)
}

fn plain() -> Class {
    vendor().rmpp(Rmpp::Off)
}

#[test]
fn emptying_one_pool_leaves_the_other_working() {
    for jumbo_first in [true, false] {
        let pair =
            Pair::with(builder().flavor(Flavor::Opa).small_buffers(8).jumbo_buffers(8), plain());
        let mad = |jumbo| if jumbo { Mad::new(Method::GET) } else { Mad::new(Method::GET).small() };
        let _held: Vec<_> =
            (0..8).map(|_| pair.client.send(pair.to, mad(jumbo_first)).unwrap()).collect();
        let name = if jumbo_first {
            "the 2 KB pool is empty (8 of 8"
        } else {
            "the 256 B pool is empty (8 of 8"
        };
        assert_says(pair.client.send(pair.to, mad(jumbo_first)), name);
        pair.unread();
        let pending = pair.client.send(pair.to, mad(!jumbo_first)).unwrap();
        pair.server.recv().unwrap().reply(Status::OK, &[]).unwrap();
        pending.wait().unwrap();
    }
    assert_says(builder().small_buffers(1).start(), "the 256 B pool is empty");
}

#[test]
fn a_file_has_32_agents() {
    let port = builder().start().unwrap().open_default().unwrap();
    let _agents: Vec<_> = (0..32).map(|_| port.register(vendor()).unwrap()).collect();
    assert_says(port.register(vendor()), "limit of 32 agents");
}

#[test]
fn a_file_has_200000_sends_in_flight_and_200000_unread() {
    let pair = Pair::new(plain().retries(1));
    let _pending: Vec<_> =
        (0..200_000).map(|_| pair.client.request(pair.to, Method::GET, &[]).unwrap()).collect();
    assert_says(pair.client.request(pair.to, Method::GET, &[]), "limit of 200000 sends in flight");
    pair.lab.advance(ms(1000));
    // As in Linux, it drops once it holds more than the limit.
    assert_eq!((pair.unread(), pair.drops(DropReason::UnreadLimit)), (200_001, 199_999));
}

#[test]
fn a_file_holds_only_so_many_bytes() {
    let pair = limited(|limits| limits.held_bytes = 100_000, vendor());
    let _pending = pair.client.request(pair.to, Method::SET, &pattern(60_000)).unwrap();
    assert_says(
        pair.client.request(pair.to, Method::SET, &pattern(60_000)),
        "100000 bytes in flight",
    );
}

#[test]
fn responses_that_nobody_has_waited_for_count_as_unread() {
    let pair = limited(|limits| limits.held_bytes = 100_000, vendor());
    let answered = || {
        let pending = pair.client.request(pair.to, Method::SET, &[]).unwrap();
        pair.server.recv().unwrap().reply(Status::OK, &pattern(60_000)).unwrap().wait().unwrap();
        pending
    };
    let [first, second, third] = [(); 3].map(|()| answered());
    assert_says(third.wait(), "100000 unread bytes");
    drop(second);
    assert_eq!(
        [answered(), first].map(|pending| pending.wait().unwrap().data().len()),
        [60_000; 2]
    );
}

#[test]
fn an_rmpp_message_has_a_longest_length() {
    let pair = limited(|limits| limits.rmpp_bytes = 5000, vendor());
    pair.client.request(pair.to, Method::SEND, &pattern(5000)).unwrap().finish().unwrap();
    assert_eq!(pair.server.recv().unwrap().data(), pattern(5000));
    assert_says(
        pair.client.request(pair.to, Method::SEND, &pattern(5001)),
        "RMPP message holds up to 5000 bytes",
    );
}

#[test]
fn a_paused_port_keeps_512_mads_and_drops_the_rest() {
    let pair = Pair::new(plain());
    pair.lab.add_fault(Fault::new(Effect::Pause).at("node0002")).unwrap();
    for _ in 0..600 {
        pair.client.request(pair.to, Method::SEND, &[]).unwrap().finish().unwrap();
    }
    assert_eq!((pair.unread(), pair.drops(DropReason::ReceiveQueueFull)), (0, 88));
    pair.lab.clear_faults().unwrap();
    assert_eq!(pair.unread(), 512);
}

#[test]
fn a_switch_has_254_ports() {
    for flavor in FLAVORS {
        let lab = builder().generate("star:254").unwrap().flavor(flavor).start().unwrap();
        assert_eq!(lab.route("node0001", "node0254").unwrap().dropped, None);
    }
    assert_says(builder().topology_text("Switch 255 \"big\""), "1 to 254 ports");
}

#[test]
fn a_directed_route_has_63_hops() {
    let mut chain = String::from("Switch 2 \"0\"\n[2] \"1\"[1]\n");
    (1..64).for_each(|n| {
        write!(chain, "Switch 2 \"{n}\"\n[1] \"{}\"[2]\n[2] \"{}\"[1]\n", n - 1, n + 1).unwrap()
    });
    chain += "Switch 2 \"64\"\n[1] \"63\"[2]\n";
    let port = builder().topology_text(&chain).unwrap().start().unwrap().open("0").unwrap();
    let last: NodeDescription =
        port.register(Class::subnet()).unwrap().get(DrPath::new(&[2; 63]).unwrap(), 0).unwrap();
    assert_eq!((&*last.text().text(), DrPath::new(&[2; 64])), ("63", None));
    let subnet = Discovery::default().run(&port).unwrap();
    assert_says::<()>(Err(subnet.problems[0].error.clone()), "at most 63 hops");
}

#[test]
fn a_subnet_has_49151_lids() {
    // One switch over 194 others, whose hosts take all the LIDs that are left.
    let tree = |hosts: usize| {
        let mut text = String::from("Switch 194 \"top\"\n");
        (0..194).for_each(|leaf| writeln!(text, "[{}] \"s{leaf}\"[254]", leaf + 1).unwrap());
        for leaf in 0..194 {
            writeln!(text, "Switch 254 \"s{leaf}\"\n[254] \"top\"[{}]", leaf + 1).unwrap();
            (leaf..hosts)
                .step_by(194)
                .for_each(|host| writeln!(text, "[{}] \"h{host}\"[1]", host / 194 + 1).unwrap());
        }
        (0..hosts).for_each(|host| {
            writeln!(text, "Hca 1 \"h{host}\"\n[1] \"s{}\"[{}]", host % 194, host / 194 + 1)
                .unwrap()
        });
        builder().topology_text(&text)
    };
    let lab = tree(49_151 - 195).unwrap().start().unwrap();
    let mut lids: Vec<_> = lab.nodes().unwrap().iter().map(|node| node.ports[0].lid.0).collect();
    lids.sort_unstable();
    assert!(lids.into_iter().eq(1..=49_151));
    assert_eq!(lab.route("h0", "49151").unwrap().dropped, None);
    assert_says(tree(49_151 - 194), "49151 unicast LIDs");
    assert_says(builder().generate("fat-tree:254,3"), "49151 unicast LIDs");
}

#[test]
fn a_topology_has_256_mib_and_includes_16_deep() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: usize| folder.path().join(name.to_string());
    std::fs::write(path(0), "Switch 8 \"deep\"").unwrap();
    (1..=17).for_each(|depth| {
        std::fs::write(path(depth), format!("include \"{}\"", depth - 1)).unwrap()
    });
    builder()
        .topology_file(path(16))
        .unwrap()
        .subnet_manager(SubnetManager::None)
        .start()
        .unwrap()
        .node("deep")
        .unwrap();
    assert_says(builder().topology_file(path(17)), "up to 16 deep");

    let file = std::fs::File::options().append(true).open(path(0)).unwrap();
    file.set_len(256 << 20).unwrap();
    assert!(builder().topology_file(path(0)).is_ok());
    file.set_len((256 << 20) + 1).unwrap();
    assert_says(builder().topology_file(path(0)), "256 MiB");
}

#[test]
fn a_lab_has_4096_faults() {
    let lab = builder().start().unwrap();
    let refusal: Option<Error> =
        (0..=4096).find_map(|_| lab.add_fault(Fault::new(Effect::Drop)).err());
    assert_says::<()>(Err(refusal.unwrap()), "limit of 4096 faults");
}
