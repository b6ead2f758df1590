//! Where on the map each finding is.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use crate::Guid;
use crate::check::{Finding, Place};

/// How many findings of one kind a map shows. One fault can give thousands.
pub const MOST_OF_A_KIND: usize = 200;

/// A node, and one of its ports unless the whole node is meant.
type Spot = (usize, Option<u8>);

#[derive(Debug)]
pub struct Listed {
    /// Its index in the report.
    pub index: usize,
    /// Where the fault is. For a node that was not found, it is where the plan has it cabled.
    pub spots: Vec<Spot>,
    /// The two ends of a route that shows it.
    pub route: Option<(Spot, Spot)>,
}

pub fn list(findings: &[Finding], graph: &Graph) -> Vec<Listed> {
    let spot = |place: &Place| Some((graph.node_of(place)?, place.port));
    let mut planned_at: FxHashMap<Guid, Vec<Spot>> = FxHashMap::default();
    for finding in findings {
        let Finding::MissingLink { ends: [near, far], .. } = finding else { continue };
        if graph.node_of(far).is_none() {
            planned_at.entry(far.guid).or_default().extend(spot(near));
        }
    }
    let listed = |&(index, finding): &(usize, &Finding)| {
        let route = match finding {
            Finding::Unreachable { from, to, .. } => spot(from).zip(spot(to)),
            _ => None,
        };
        let spots = match finding {
            Finding::MissingNode { at, .. } => {
                planned_at.get(&at.guid).cloned().unwrap_or_default()
            }
            _ => finding.places().into_iter().filter_map(spot).collect(),
        };
        Listed { index, spots, route }
    };
    let numbered: Vec<_> = findings.iter().enumerate().collect();
    let kinds = numbered.chunk_by(|(_, one), (_, other)| one.kind() == other.kind());
    kinds.flat_map(|same| same.iter().take(MOST_OF_A_KIND)).map(listed).collect()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use crate::check::Check;
    use crate::map::{Map, Mapper};
    use crate::{Lab, Topology};

    /// A switch with these hosts, each on the port that its name ends in. They are listed by name
    /// only, so their GUIDs are made up in this order.
    fn star(hosts: &[u8]) -> Topology {
        let host = |port| format!("Ca 1 \"host{port}\"\n[1] \"leaf\"[{port}]\n");
        let cable = |port| format!("[{port}] \"host{port}\"[1]\n");
        let cables: String = hosts.iter().map(cable).collect();
        let hosts: String = hosts.iter().map(host).collect();
        Topology::from_text(&format!("Switch 4 \"leaf\"\n{cables}{hosts}")).unwrap()
    }

    fn without_host2() -> Map {
        let lab = Lab::builder().topology(star(&[1, 3])).start().unwrap();
        let mapper = Mapper::default().check(Check::default().against(star(&[1, 2, 3])));
        mapper.interval(Duration::ZERO).run(&lab.open("host1").unwrap()).unwrap()
    }

    #[test]
    fn a_missing_node_is_shown_where_the_plan_has_it_cabled() {
        let map = without_host2();
        let mut listed = map.findings.iter();
        let missing = listed.find(|it| map.report.findings[it.index].kind() == "missing-node");
        let [(node, port)] = missing.unwrap().spots[..] else { panic!("{missing:?}") };
        assert_eq!((&*map.graph.names[node], port), ("leaf", Some(2)));
    }

    #[test]
    fn a_missing_node_is_not_taken_for_another_that_has_its_guid() {
        let map = without_host2();
        let mut places = map.report.findings.iter().flat_map(|finding| finding.places());
        let guid = places.find(|place| place.node == "host2").unwrap().guid;
        assert!(map.report.subnet.nodes.iter().any(|node| node.guid == guid));
        assert!(!map.graph.cables.iter().any(|cable| cable.is_missing));
    }
}
