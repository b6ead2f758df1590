//! What the stack costs in process. `docs/performance.md` says how to read the figures.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use madlab::attr::ib::NodeInfo;
use madlab::discovery::Discovery;
use madlab::{
    Agent, Class, DrPath, Flavor, Lab, Lid, Mad, MadSize, Method, Pending, SubnetManager,
};
use madlab_mad::pool::Pools;

const NOBODY: Lid = Lid(999);

fn lab(flavor: Flavor) -> Lab {
    Lab::builder().generate("star:2").unwrap().flavor(flavor).start().unwrap()
}

fn smp_agent(lab: &Lab) -> Agent {
    lab.open("node0001").unwrap().register(Class::subnet().flow_control(false).retries(0)).unwrap()
}

/// A Get of the neighbour's NodeInfo, checked.
fn round_trip(agent: &Agent) {
    let info: NodeInfo = agent.get(DrPath::new(&[1]).unwrap(), 0).unwrap();
    assert_eq!(info.num_ports(), 2);
}

fn unanswered(agent: &Agent, count: usize, timeout: Duration) -> Vec<Pending> {
    (0..count)
        .map(|_| agent.send(NOBODY, Mad::get::<NodeInfo>().timeout(timeout)).unwrap())
        .collect()
}

fn round_trips(criterion: &mut Criterion) {
    for waiting in [0, 100, 100_000] {
        let agent = smp_agent(&lab(Flavor::Ib));
        let _waiting = unanswered(&agent, waiting, Duration::from_secs(3600));
        criterion.bench_function(&format!("round trip/{waiting} waiting"), |bench| {
            bench.iter(|| round_trip(&agent))
        });
    }
}

/// The slowest round trip of one agent while another's 100,000 requests time out together.
fn mass_timeout(criterion: &mut Criterion) {
    let lab = lab(Flavor::Ib);
    let (doomed, bystander) = (smp_agent(&lab), smp_agent(&lab));
    let mut slowest: Vec<Duration> = Vec::new();
    let mut once = || {
        let (end, timeouts) =
            (Instant::now() + Duration::from_millis(400), || lab.stats().unwrap().traffic.timeouts);
        let goal = timeouts() + 100_000;
        let send = |_| {
            unanswered(
                &doomed,
                1,
                end.saturating_duration_since(Instant::now()).max(Duration::from_micros(1)),
            )
        };
        let _doomed: Vec<_> = (0..100_000).flat_map(send).collect();
        std::thread::sleep(end.saturating_duration_since(Instant::now()));
        let mut worst = Duration::ZERO;
        while timeouts() < goal {
            let started = Instant::now();
            round_trip(&bystander);
            worst = worst.max(started.elapsed());
        }
        slowest.push(worst);
        end.elapsed()
    };
    let mut group = criterion.benchmark_group("mass timeout");
    group
        .sample_size(10)
        .sampling_mode(criterion::SamplingMode::Flat)
        .warm_up_time(Duration::from_millis(1));
    group.measurement_time(Duration::from_millis(1)).bench_function("all 100000", |bench| {
        bench.iter_custom(|runs| (0..runs).map(|_| once()).sum())
    });
    slowest.sort();
    slowest.get(slowest.len() / 2).into_iter().for_each(|median| {
        println!("another agent's slowest round trip meanwhile: {median:?} (median)")
    });
}

fn rmpp(criterion: &mut Criterion) {
    let message = vec![7; 1 << 20];
    let mut group = criterion.benchmark_group("1 MiB");
    group.throughput(Throughput::Bytes(message.len() as u64));
    let mut copy = message.clone();
    group.bench_function("memcpy", |bench| {
        bench.iter(|| black_box(&mut copy).copy_from_slice(black_box(&message)))
    });
    for (flavor, per_segment) in [(Flavor::Ib, 216), (Flavor::Opa, 2008)] {
        let (lab, class) = (lab(flavor), Class::vendor(0x30, 0x1405));
        let sender = lab.open("node0001").unwrap().register(class).unwrap();
        let receiver =
            lab.open("switch001").unwrap().register(class.serving([Method::SEND])).unwrap();
        let (to, segments) = (lab.lid("switch001").unwrap(), message.len().div_ceil(per_segment));
        group.bench_function(
            BenchmarkId::new("RMPP", format!("{segments} segments of {per_segment}")),
            |bench| {
                bench.iter(|| {
                    sender.request(to, Method::SEND, &message).unwrap().finish().unwrap();
                    assert_eq!(receiver.recv().unwrap().data().len(), message.len());
                });
            },
        );
    }
}

fn pools(criterion: &mut Criterion) {
    let mut pools = Pools::new(1, 1);
    for size in [MadSize::Small, MadSize::Jumbo] {
        let mad = vec![1; size.bytes()];
        criterion.bench_function(&format!("pool/{size}"), |bench| {
            bench.iter(|| {
                let buffer = pools.fill(size, black_box(&mad), &[], mad.len()).unwrap();
                pools.recycle(black_box(buffer));
            })
        });
    }
}

fn topology(criterion: &mut Criterion) {
    let unmanaged = || Lab::builder().subnet_manager(SubnetManager::None);
    let port =
        unmanaged().generate("fat-tree:24,3").unwrap().start().unwrap().open_default().unwrap();
    let mut text = Vec::new();
    Discovery::default().run(&port).unwrap().write_ibnetdiscover(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    criterion.bench_function("load 3456 hosts", |bench| {
        bench.iter(|| unmanaged().topology_text(&text).unwrap().start().unwrap())
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = round_trips, mass_timeout, rmpp, pools, topology
}
criterion_main!(benches);
