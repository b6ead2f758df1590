//! A million flows: sharing them out, their memory, and what they cost a lab afterwards.

use std::hint::black_box;
use std::time::Duration;

use madlab::attr::ib::PortCountersExtended;
use madlab::traffic::{Flows, Pattern};
use madlab::{Class, Lab};

use crate::{HOSTS_11_664, compare, load_and_route, timed};

/// Three levels, so that most paths have six links.
const HOSTS_1_024: &str = "fat-tree:16,3";
const GETS: usize = 200_000;
const IDLE: Duration = Duration::from_secs(5);

pub fn run() {
    let (busy, quiet) = (load_and_route(HOSTS_1_024).1, load_and_route(HOSTS_1_024).1);
    // The peak is that of the whole process, so this benchmark is the first, and reads it first.
    all_to_all(&busy);
    println!("peak memory with all-to-all among 1,024 hosts: {}", status("VmHWM:"));

    let before = cpu_ticks();
    std::thread::sleep(IDLE);
    println!("CPU time in {IDLE:?} of idling: {} ticks of 10 ms", cpu_ticks() - before);

    compare(["Gets of counters with those flows", "with none"], || [gets(&busy), gets(&quiet)]);
    compare(["share out all-to-all among 1,024 hosts", "load and route 11,664 hosts"], || {
        [all_to_all(&load_and_route(HOSTS_1_024).1), load_and_route(HOSTS_11_664).0]
    });
}

/// The time until the flows are added and the first can be listed. They overload their links.
fn all_to_all(lab: &Lab) -> Duration {
    let flows = Flows::pattern(Pattern::AllToAll, "*", "1Gb/s".parse().unwrap());
    let (time, (added, first)) =
        timed(|| (lab.add_traffic(flows).unwrap(), lab.traffic().next().unwrap().unwrap()));
    assert_eq!(added.flows, 1024 * 1023);
    assert!(first.lost.is_none() && first.bottleneck.is_some());
    time
}

fn gets(lab: &Lab) -> Duration {
    let agent = lab.open("node0001").unwrap().register(Class::performance()).unwrap();
    let leaf = lab.lid("leaf001").unwrap();
    let request = *PortCountersExtended::default().set_port_select(2);
    timed(|| (0..GETS).for_each(|_| _ = black_box(agent.get_with(leaf, 0, &request).unwrap()))).0
}

fn status(field: &str) -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().into()
}

/// This process's time in user and in kernel mode.
fn cpu_ticks() -> u64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let after_name = stat.rsplit(") ").next().unwrap();
    after_name.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}
