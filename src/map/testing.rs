//! Maps of small labs, for the tests.

use std::time::Duration;

use super::{Map, Mapper};
use crate::{Builder, Lab, SubnetManager, Topology};

fn map_of(builder: Builder) -> (Lab, Map) {
    let lab = builder.subnet_manager(SubnetManager::None).start().unwrap();
    let map = map_again(&lab);
    (lab, map)
}

pub fn map_again(lab: &Lab) -> Map {
    Mapper::default().interval(Duration::ZERO).run(&lab.open_default().unwrap()).unwrap()
}

pub fn generated(spec: &str) -> (Lab, Map) {
    map_of(Lab::builder().generate(spec).unwrap())
}

/// Switches `s0`, `s1` and so on with these numbers of hosts, and cables between them.
pub fn cabled(hosts: &[usize], cables: &[(usize, usize)]) -> Map {
    let mut lines = vec![String::new(); hosts.len()];
    let (mut ports, mut adapters, mut number) = (vec![0; hosts.len()], String::new(), 0);
    for (switch, &count) in hosts.iter().enumerate() {
        for _ in 0..count {
            (number, ports[switch]) = (number + 1, ports[switch] + 1);
            lines[switch] += &format!("[{}] \"node{number:04}\"[1]\n", ports[switch]);
            adapters +=
                &format!("Ca 1 \"node{number:04}\"\n[1] \"s{switch}\"[{}]\n", ports[switch]);
        }
    }
    for &(one, other) in cables {
        ports[one] += 1;
        ports[other] += 1;
        lines[one] += &format!("[{}] \"s{other}\"[{}]\n", ports[one], ports[other]);
        lines[other] += &format!("[{}] \"s{one}\"[{}]\n", ports[other], ports[one]);
    }
    let switches =
        lines.iter().enumerate().map(|(at, lines)| format!("Switch 36 \"s{at}\"\n{lines}"));
    let topology = Topology::from_text(&(adapters + &switches.collect::<String>())).unwrap();
    map_of(Lab::builder().topology(topology)).1
}
