//! Saving a lab, and starting others from it.

mod attributes;
mod damage;
mod furnished;

use madlab::attr::PortState;
use madlab::attr::ib::{self, InformInfo, NodeRecord, SaNotice};
use madlab::traffic::{Flows, Pattern};
use madlab::{
    Counter, DrPath, Effect, Fault, Mad, MgmtClass, Profile, Query, SaClient, SavedLab,
    SubnetManager,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

fn small(flavor: Flavor) -> Builder {
    builder().flavor(flavor).generate("fat-tree:4,2").unwrap()
}

fn restored(lab: &Lab) -> Lab {
    let saved = SavedLab::from_bytes(&lab.save().unwrap().to_bytes().unwrap()).unwrap();
    builder().restore(&saved).start().unwrap()
}

fn node_records(lab: &Lab) -> usize {
    let sa = SaClient::new(&lab.open("node0002").unwrap()).unwrap();
    sa.table(&Query::<NodeRecord>::all()).unwrap().len()
}

/// Has a manager on node0001 take the built-in one's place, as far as the ports can tell.
fn managed_from_a_host() -> Lab {
    let lab = small(Flavor::Ib).start().unwrap();
    let (_claim, own) = (lab.claim_sm("node0001").unwrap(), lab.lid("node0001").unwrap());
    let agent = lab.open("node0001").unwrap().register(Class::subnet()).unwrap();
    for lid in (1..=14).map(Lid) {
        let mut info: ib::PortInfo = agent.get(lid, 0).unwrap();
        agent.set(lid, 0, info.set_sm_lid(own)).unwrap();
    }
    lab
}

/// A fixture that is there may be a release's, so it is never written again.
fn is_to_be_written(fixture: impl AsRef<std::path::Path>) -> bool {
    std::env::var_os("MADLAB_WRITE_FIXTURES").is_some() && !fixture.as_ref().exists()
}

#[test]
fn a_restored_lab_is_as_the_saved_one_and_has_sent_nothing() {
    for flavor in FLAVORS {
        let lab = furnished::furnished(flavor);
        let copy = restored(&lab);
        assert_eq!(copy.stats().unwrap().traffic.sends, 0);
        assert_eq!(copy.save().unwrap(), lab.save().unwrap());
    }
}

#[test]
fn labs_from_one_saved_state_do_not_share_changes() {
    let saved = small(Flavor::Ib).start().unwrap().save().unwrap();
    let [changed, other] = [(); 2].map(|()| builder().restore(&saved).start().unwrap());
    changed.link_down("node0003").unwrap();
    assert_eq!([&changed, &other].map(node_records), [13, 14]);
}

#[test]
fn the_administrator_answers_through_faults_and_uses_none_up() {
    for flavor in FLAVORS {
        let lab = small(flavor).start().unwrap();
        lab.add_fault(Fault::new(Effect::Drop).class(MgmtClass::SUBNET)).unwrap();
        let copy = restored(&lab);
        assert_eq!((node_records(&copy), copy.faults().unwrap()[0].hits), (14, 0));
    }
}

#[test]
fn faults_go_on_as_they_would_have_unless_a_seed_is_given() {
    let losses = |lab: &Lab| {
        let agent = lab.open_default().unwrap().register(Class::subnet().retries(0)).unwrap();
        [(); 32].map(|()| agent.get::<ib::NodeInfo>(Lid(1), 0).is_err())
    };
    let lab = small(Flavor::Ib).seed(3).start().unwrap();
    lab.add_fault(Fault::new(Effect::Drop).probability(0.3)).unwrap();
    losses(&lab);
    let reseeded = builder().restore(&lab.save().unwrap()).seed(4).start().unwrap();
    let (copy, original) = (losses(&restored(&lab)), losses(&lab));
    assert!(copy == original && losses(&reseeded) != original);
}

#[test]
fn a_restored_manager_routes_round_a_pulled_cable_as_the_saved_one_does() {
    let lab = small(Flavor::Ib).start().unwrap();
    let [copy, original] = [restored(&lab), lab].map(|lab| {
        lab.link_down("leaf001:3").unwrap();
        lab.settle().unwrap();
        ["node0005", "node0006"].map(|to| lab.route("node0001", to).unwrap())
    });
    assert!(copy == original && copy.iter().all(|route| route.dropped.is_none()));
}

#[test]
fn a_saved_subscription_hears_of_the_first_port_that_goes() {
    let lab = small(Flavor::Ib).start().unwrap();
    let subscription = Query::from(*InformInfo::every_trap().set_trap_number(65));
    SaClient::new(&lab.open_default().unwrap()).unwrap().set(&subscription).unwrap();
    let (copy, reports) = (restored(&lab), Class::subnet_admin().serving([Method::REPORT]));
    let agent = copy.open_default().unwrap().register(reports).unwrap();
    let gid = copy.open("node0008").unwrap().status().unwrap().gid;
    copy.link_down("node0008").unwrap();
    assert_eq!(agent.recv().unwrap().attribute::<SaNotice>().unwrap().subject(), Some(gid));
}

#[test]
fn the_built_in_manager_takes_the_place_of_another() {
    let copy = restored(&managed_from_a_host());
    let sm_lid = copy.open("node0008").unwrap().status().unwrap().sm_lid;
    assert_eq!((node_records(&copy), sm_lid), (14, copy.lid("node0001").unwrap()));
}

#[test]
fn it_gives_a_host_that_restarts_the_lids_that_the_other_had_given_it() {
    let lab = managed_from_a_host();
    let agent = lab.open("node0008").unwrap().register(Class::subnet()).unwrap();
    let mut info: ib::PortInfo = agent.get(DrPath::LOCAL, 0).unwrap();
    agent.set(DrPath::LOCAL, 0, info.set_lid(Lid(100)).set_lmc(2)).unwrap();

    let copy = restored(&lab);
    copy.reboot("node0008").unwrap();
    copy.settle().unwrap();
    let agent = copy.open("node0008").unwrap().register(Class::subnet()).unwrap();
    let info: ib::PortInfo = agent.get(DrPath::LOCAL, 0).unwrap();
    assert_eq!((info.lid(), info.lmc()), (Lid(100), 2));
}

#[test]
fn it_leaves_that_host_to_an_agent_that_serves_what_it_does() {
    let copy = restored(&managed_from_a_host());
    let class = Class::subnet_admin().serving([Method::GET]);
    let _agent = copy.open("node0001").unwrap().register(class).unwrap();
    copy.settle().unwrap();
    let sm_lid = copy.open("node0008").unwrap().status().unwrap().sm_lid;
    assert_eq!((node_records(&copy), sm_lid), (14, copy.lid("leaf001").unwrap()));
}

#[test]
fn it_moves_away_from_a_host_that_was_cut_off() {
    let lab = managed_from_a_host();
    lab.link_down("node0001").unwrap();
    assert_eq!(node_records(&restored(&lab)), 13);
}

#[test]
fn a_lab_that_was_never_managed_is_brought_up_unless_no_manager_is_asked_for() {
    let saved = small(Flavor::Ib).subnet_manager(SubnetManager::None).start().unwrap().save();
    let saved = saved.unwrap();
    let [managed, unmanaged] = [SubnetManager::Builtin, SubnetManager::None]
        .map(|manager| builder().restore(&saved).subnet_manager(manager).start().unwrap());
    assert_eq!(managed.open_default().unwrap().status().unwrap().state, PortState::ACTIVE);
    assert_eq!(unmanaged.save().unwrap(), saved);
}

#[test]
fn a_sweep_that_was_under_way_is_done_again() {
    let lab = small(Flavor::Ib).start().unwrap();
    lab.add_fault(Fault::new(Effect::Delay(ms(100))).attribute(0x11).count(1)).unwrap();
    lab.link_down("leaf001:3").unwrap();
    let is_broken = |lab: &Lab| {
        ["5", "6"]
            .iter()
            .any(|n| lab.route("node0001", &format!("node000{n}")).unwrap().dropped.is_some())
    };
    assert!(is_broken(&lab) && !is_broken(&restored(&lab)));
}

#[test]
fn flows_move_the_counters_on_as_they_would_have() {
    let lab = small(Flavor::Ib).start().unwrap();
    lab.add_traffic(Flows::pattern(Pattern::Incast, "*", "70Gb/s".parse().unwrap())).unwrap();
    lab.advance(ms(1234));
    let [copy, original] = [restored(&lab), lab].map(|lab| {
        lab.advance(ms(4321));
        [Counter::PortXmitPkts, Counter::PortXmitWait]
            .map(|it| lab.counters("node0005").unwrap()[0].get(it))
    });
    assert!(copy == original && !copy.contains(&0), "{copy:?} {original:?}");
}

#[test]
fn state_files_are_loaded_over_a_saved_lab() {
    let lab = small(Flavor::Ib).start().unwrap();
    let (guid, lid) = (lab.node("leaf001").unwrap().guid, lab.lid("leaf001").unwrap());
    let errors =
        format!("Errors for {guid} \"leaf001\"\n   GUID {guid} port 2: [PortRcvErrors == 8]\n");
    let copy =
        builder().restore(&lab.save().unwrap()).state_text(&errors).unwrap().start().unwrap();
    let count = copy.counters("leaf001:2").unwrap()[0].get(Counter::PortRcvErrors);
    assert_eq!((count, copy.lid("leaf001"), node_records(&copy)), (8, Ok(lid), 14));
}

#[test]
fn a_lab_starts_even_if_a_flapping_link_gives_its_manager_no_rest() {
    let lab = small(Flavor::Ib).start().unwrap();
    lab.add_fault(Fault::new(Effect::Delay(ms(5)))).unwrap();
    lab.link_flap("leaf002:3", ms(40), ms(20)).unwrap();
    lab.advance(ms(100));
    assert!(restored(&lab).now().unwrap() > lab.now().unwrap());
}

#[test]
fn the_hardware_of_a_saved_lab_cannot_be_changed() {
    let saved = small(Flavor::Ib).start().unwrap().save().unwrap();
    let from_saved = || builder().restore(&saved);
    assert_says(from_saved().flavor(Flavor::Opa).start(), "cannot be made Omni-Path");
    assert_says(from_saved().rate("4xNDR".parse().unwrap()).start(), "another rate");
    assert_says(from_saved().profile("*", Profile::default()).start(), "given a profile");
}

#[test]
fn a_lab_that_is_larger_than_a_ring_is_saved_through_the_socket() {
    let folder = tempfile::tempdir().unwrap();
    let lab =
        Lab::builder().clock(Clock::Manual).generate("fat-tree:12,3").unwrap().start().unwrap();
    let _server = lab.serve(folder.path().join("socket")).unwrap();
    let saved = Lab::connect(folder.path().join("socket")).unwrap().save().unwrap();
    assert!(saved.to_bytes().unwrap().len() > 512 << 10 && saved == lab.save().unwrap());
}

/// Does one of the things that can be done to a lab. Many are refused, which is as good.
fn change(lab: &Lab, agents: &[Agent], (kind, place, bytes): &(u8, u8, Vec<u8>)) {
    let port = format!("leaf00{}:{}", place % 4 + 1, place / 4 % 4 + 1);
    let (counter, to) =
        (Counter::ALL[usize::from(*place) % Counter::ALL.len()], Lid((place % 14 + 1).into()));
    let effects = [Effect::Drop, Effect::Duplicate, Effect::Reorder, Effect::Corrupt, Effect::Busy];
    let effect = effects[usize::from(*place) % effects.len()];
    _ = match kind {
        0 => lab.link_down(&port),
        1 => lab.link_up(&port),
        2 => lab.link_add(&port, "leaf001:3"),
        3 => lab.link_degrade(&port, "1xEDR".parse().ok()),
        4 => lab.reboot(&format!("lid:{to}")),
        5 => lab.set_counter(&port, counter, u64::MAX >> (place % 64)),
        6 => lab.grow_counter(&port, counter, f64::from(*place)),
        7 => lab.add_fault(Fault::new(effect).at(&port).probability(0.1).count(9)).map(drop),
        8 => lab.set_description(&format!("lid:{to}"), &String::from_utf8_lossy(&bytes[..9])),
        9 => {
            let pattern = [Pattern::AllToAll, Pattern::Random][usize::from(place % 2)];
            lab.add_traffic(Flows::pattern(pattern, "*", "9Gb/s".parse().unwrap()).sl(place % 32))
                .map(drop)
        }
        10 => lab.link_damage(&port, 0.1f64.powi((bytes[0] % 12).into())),
        11 => lab.link_flap(&port, ms(900), ms(u64::from(*place))),
        12 => {
            lab.advance(ms(u64::from(*place) * 10));
            Ok(())
        }
        _ => {
            let classes = [MgmtClass::SUBNET, MgmtClass::PERFORMANCE, MgmtClass::CONGESTION];
            let (flavor, index) = (lab.flavor(), usize::from(*kind) % classes.len());
            let own =
                madlab::attr::all().filter(|it| (it.flavor, it.class) == (flavor, classes[index]));
            let Some(schema) = own.collect::<Vec<_>>().into_iter().cycle().nth(bytes[0].into())
            else {
                return;
            };
            let modifier = u32::from(flavor == Flavor::Opa) << 24 | u32::from(place % 2);
            let set = Mad::new(Method::SET).schema(schema).modifier(modifier).data(&bytes[1..]);
            agents[index].send(to, set).and_then(|sent| sent.wait()).map(drop)
        }
    };
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_lab_is_read_back_as_it_was_saved(
        is_opa: bool,
        changes in vec((0..27u8, any::<u8>(), vec(prop_oneof![0..3u8, any::<u8>()], 65)), 0..40),
    ) {
        let lab = small(FLAVORS[usize::from(is_opa)]).start().unwrap();
        let agents = [MgmtClass::SUBNET, MgmtClass::PERFORMANCE, MgmtClass::CONGESTION]
            .map(|class| lab.open_default().unwrap().register(Class::new(class).retries(0)).unwrap());
        changes.iter().for_each(|one| change(&lab, &agents, one));
        let saved = lab.save().unwrap();
        let bytes = saved.to_bytes().unwrap();
        let read = SavedLab::from_bytes(&bytes).unwrap();
        prop_assert!(read == saved && read.to_bytes().unwrap() == bytes);
    }
}
