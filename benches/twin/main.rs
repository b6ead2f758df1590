//! What work on a whole cluster costs, beside the time to load and route one.
//!
//! `cargo bench --bench twin` runs them all, and `cargo bench --bench twin -- NAME` some.

mod check;
#[cfg(feature = "map")]
mod map;
mod restore;
mod traffic;

use std::time::{Duration, Instant};

use madlab::Lab;

/// Each benchmark, by its name.
const BENCHMARKS: &[(&str, fn())] = &[
    ("traffic", traffic::run),
    ("check", check::run),
    ("restore", restore::run),
    #[cfg(feature = "map")]
    ("map", map::run),
    ("route", route),
];

/// How often a measure is taken.
const RUNS: usize = 5;
const HOSTS_11_664: &str = "fat-tree:36,3";

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for name in &names {
        assert!(BENCHMARKS.iter().any(|(own, _)| own == name), "there is no benchmark {name}");
    }
    for (name, run) in BENCHMARKS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}

/// How long some work takes, and what it gives.
fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

fn load_and_route(spec: &str) -> (Duration, Lab) {
    timed(|| Lab::builder().generate(spec).unwrap().start().unwrap())
}

/// Takes two times in turn, [`RUNS`] times, and prints their medians and the median and range of
/// the first divided by the second.
fn compare(names: [&str; 2], mut measure: impl FnMut() -> [Duration; 2]) {
    let runs: [_; RUNS] = std::array::from_fn(|_| measure());
    let [first, second] = [0, 1].map(|side| {
        let mut times = runs.map(|run| run[side]);
        times.sort();
        times[RUNS / 2]
    });
    let mut ratios = runs.map(|[first, second]| first.div_duration_f64(second));
    ratios.sort_by(f64::total_cmp);
    let (least, median, most) = (ratios[0], ratios[RUNS / 2], ratios[RUNS - 1]);
    println!(
        "{}: {first:.3?}; {}: {second:.3?}; ratio {median:.2} ({least:.2} to {most:.2})",
        names[0], names[1]
    );
}

/// The same work twice, whose ratio shows how noisy the machine is.
fn route() {
    compare(["load and route 11,664 hosts", "the same again"], || {
        [(); 2].map(|()| load_and_route(HOSTS_11_664).0)
    });
}
