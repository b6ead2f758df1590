//! What a subnet manager of the user's own needs: both kinds of SMP, the way back, and traps.

use madlab::attr::{PhysicalState, PortState, TrapNumber, ib, opa};
use madlab::discovery::Discovery;
use madlab::{Address, Attribute, DrPath, Error, Mad, MgmtClass, Request, Status};

use crate::remote::serve;
use crate::*;

fn on_each_backend(test: impl Fn(&Lab)) {
    for flavor in FLAVORS {
        test(&builder().flavor(flavor).start().unwrap());
        test(&serve(Lab::builder().flavor(flavor)).lab);
    }
}

fn manager_on(lab: &Lab, node: &str) -> Agent {
    let class = Class::subnet_any_route().serving([Method::GET, Method::TRAP]);
    lab.open(node).unwrap().register(class.timeout(ms(60_000))).unwrap()
}

/// Has a Get(SMInfo), which firmware passes on, go from one manager to another and be answered.
fn ask(from: &Agent, address: Address, to: &Agent) -> Request {
    let pending = from.send(address, Mad::new(Method::GET).attribute(ib::SmInfo::ID)).unwrap();
    let request = to.recv_timeout(ms(60_000)).unwrap().expect("the request arrives");
    request.reply(Status::OK, b"master").unwrap();
    assert!(pending.wait().unwrap().data().starts_with(b"master"));
    request
}

fn path(text: &str) -> DrPath {
    text.parse().unwrap()
}

#[test]
fn one_agent_serves_every_kind_of_route_and_knows_the_way_back() {
    on_each_backend(|lab| {
        let [near, far] = ["node0001", "node0006"].map(|node| manager_on(lab, node));
        let lid = |node| lab.lid(node).unwrap();
        let (own, other) = (lid("node0001"), lid("node0006"));
        let (leaf1, leaf2) = (lid("leaf001"), lid("leaf002"));
        let routes: [(Address, Address); 5] = [
            (other.into(), own.into()),
            (path("0,1,7,2,2").into(), path("0,1,7,1,1").into()),
            (
                Address::mixed(own, leaf1, path("0,7,2,2")),
                Address::from(path("0,1,7,1")).then_to(own),
            ),
            (
                Address::from(path("0,1,7,2")).then_to(other),
                Address::mixed(other, leaf2, path("0,7,1,1")),
            ),
            (
                Address::mixed(own, leaf1, path("0,7,2")).then_to(other),
                Address::mixed(other, leaf2, path("0,7,1")).then_to(own),
            ),
        ];
        for (there, expected) in routes {
            let back = ask(&near, there, &far).route_back();
            assert_eq!((back.to_string(), back.path()), (expected.to_string(), expected.path()));
            assert_eq!(ask(&far, back, &near).route_back().to_string(), there.to_string());
        }
    });
}

#[test]
fn requests_of_both_kinds_are_received_in_the_order_of_arrival() {
    let lab = builder().start().unwrap();
    let [near, far] = ["node0001", "node0002"].map(|node| manager_on(&lab, node));
    let (directed, by_lid) = (Address::from(path("0,1,2")), lab.lid("node0002").unwrap().into());
    let _sent = [directed, by_lid, directed].map(|to| near.send(to, Mad::get::<ib::SmInfo>()));
    let paths = [(); 3].map(|()| far.recv().unwrap().route_back().path().is_some());
    assert_eq!(paths, [true, false, true]);
}

#[test]
fn an_agent_for_any_route_claims_both_classes_or_neither() {
    on_each_backend(|lab| {
        let port = lab.open("node0001").unwrap();
        let [by_lid, directed, both] =
            [Class::subnet(), Class::new(MgmtClass::SUBNET_DIRECTED), Class::subnet_any_route()]
                .map(|class| class.serving([Method::GET]));
        let rival = port.register(directed).unwrap();
        assert!(matches!(port.register(both), Err(Error::Register(_))));
        drop((rival, port.register(by_lid).unwrap()));
        drop(port.register(both).unwrap());
        assert!(port.register(directed).is_ok());
    });
}

#[test]
fn a_discovered_port_has_the_port_info_of_its_flavor() {
    on_each_backend(|lab| {
        let subnet = Discovery::default().run(&lab.open("node0001").unwrap()).unwrap();
        let own = &subnet.nodes[0].ports[1];
        let lids = (own.ib_info().map(|info| info.lid().0), own.opa_info().map(|info| info.lid()));
        let Lid(lid) = lab.lid("node0001").unwrap();
        let is_ib = lab.flavor() == Flavor::Ib;
        assert_eq!(lids, if is_ib { (Some(lid), None) } else { (None, Some(lid.into())) });
    });
}

/// Makes a manager's LID the MasterSMLID of a switch.
fn direct_traps(manager: &Agent, switch: Lid) {
    let (own, states) = (manager.port().status().unwrap().lid, (PortState(0), PhysicalState(0)));
    if manager.port().flavor() == Flavor::Opa {
        let mut info: opa::PortInfo = manager.get(switch, 0).unwrap();
        info.set_state(states.0).set_physical_state(states.1).set_sm_lid(own.0.into());
        manager.set(switch, 0, &info).unwrap();
    } else {
        let mut info: ib::PortInfo = manager.get(switch, 0).unwrap();
        info.set_state(states.0).set_physical_state(states.1).set_sm_lid(own);
        manager.set(switch, 0, &info).unwrap();
    }
}

#[test]
fn traps_come_typed_to_a_manager_once_it_has_set_its_lid() {
    for flavor in FLAVORS {
        let lab = builder().flavor(flavor).start().unwrap();
        let (_claim, manager) = (lab.claim_sm("node0001").unwrap(), manager_on(&lab, "node0001"));
        lab.link_down("node0032").unwrap();
        assert!(manager.recv_timeout(ms(60_000)).unwrap().is_none());

        let switch = lab.lid("leaf008").unwrap();
        direct_traps(&manager, switch);
        let request = manager.recv().unwrap();
        let number = if flavor == Flavor::Opa {
            let trap = request.attribute::<opa::Notice>().unwrap().trap().unwrap();
            let details = *opa::Trap128::default().set_lid(switch.0.into());
            assert_eq!(trap, opa::Trap::LinkStateChanged(details));
            trap.number()
        } else {
            let trap = request.attribute::<ib::Notice>().unwrap().trap().unwrap();
            assert_eq!(trap, ib::Trap::LinkStateChanged(*ib::Trap128::default().set_lid(switch)));
            trap.number()
        };
        assert_eq!(number, TrapNumber::LINK_STATE_CHANGED);
    }
}
