//! What a map's colours say of a lab.

use std::time::Duration;

use madlab::check::Check;
use madlab::map::{Coloring, Map, Mapper};
use madlab::traffic::Flows;
use madlab::{Clock, Counter, Flavor, Lab, NodeNameMap, SubnetManager};

fn map_of(lab: &Lab) -> Map {
    Mapper::default().run(&lab.open("node0001").unwrap()).unwrap()
}

#[track_caller]
fn assert_legend(map: &Map, coloring: Coloring, entries: &[&str]) {
    let picture = map.svg(coloring);
    let legend: Vec<_> = picture.lines().filter(|line| line.contains(r#"class="note""#)).collect();
    for entry in entries {
        assert!(
            legend.iter().any(|line| line.contains(&format!(">{entry}<"))),
            "{entry}: {legend:#?}"
        );
    }
}

#[test]
fn the_load_is_the_share_of_the_data_rate_on_either_kind_of_fabric() {
    for flavor in [Flavor::Ib, Flavor::Opa] {
        let lab = Lab::builder().flavor(flavor).clock(Clock::Virtual).start().unwrap();
        for (from, to, rate) in
            [("node0005", "node0032", "88Gb/s"), ("node0009", "node0010", "92Gb/s")]
        {
            lab.add_traffic(Flows::between(from, to, rate.parse().unwrap())).unwrap();
        }
        let entries = ["Under 1% (58)", "50% to 90% (4)", "90% or more (2)"];
        assert_legend(&map_of(&lab), Coloring::Load, &entries);
    }
}

#[test]
fn rates_and_errors_have_their_own_colors() {
    let lab = Lab::builder().clock(Clock::Virtual).start().unwrap();
    lab.link_degrade("leaf002:6", Some("1xEDR".parse().unwrap())).unwrap();
    lab.set_counter("leaf005:1", Counter::SymbolErrorCounter, 999).unwrap();
    lab.set_counter("node0017", Counter::PortRcvErrors, 1).unwrap();
    lab.settle().unwrap();
    let map = map_of(&lab);
    assert_legend(&map, Coloring::State, &["Active (63)", "Degraded (1)"]);
    assert_legend(&map, Coloring::Rate, &["4xEDR (63)", "1xEDR (1)"]);
    assert_legend(&map, Coloring::Errors, &["1,000 or more (1)"]);
}

#[test]
fn with_no_manager_the_counters_are_shown_as_not_read() {
    let builder = Lab::builder().clock(Clock::Virtual).subnet_manager(SubnetManager::None);
    let map = map_of(&builder.start().unwrap());
    assert_legend(&map, Coloring::State, &["Init or Armed (64)"]);
    assert_legend(&map, Coloring::Errors, &["Not read (64)"]);
}

#[test]
fn a_host_that_has_lost_its_cable_is_drawn_alone() {
    let lab = Lab::builder().clock(Clock::Virtual).start().unwrap();
    lab.link_down("node0001").unwrap();
    let map = map_of(&lab);
    assert!(map.to_string().contains("0 switches, 1 host, 0 links"), "{map}");
    assert!(map.html(Coloring::State).contains(">node0001 HCA-1<"));
}

#[test]
fn nodes_have_the_names_of_the_checks_map() {
    let lab = Lab::builder().start().unwrap();
    let line = format!("{} \"row<2>\"", lab.node("leaf002").unwrap().guid);
    let check = Check::default().node_names(NodeNameMap::from_text(&line).unwrap());
    let mapper = Mapper::default().check(check).interval(Duration::ZERO);
    let picture = mapper.run(&lab.open("node0001").unwrap()).unwrap().svg(Coloring::State);
    assert!(picture.contains(">row&lt;2&gt;<") && !picture.contains("leaf002"));
}
