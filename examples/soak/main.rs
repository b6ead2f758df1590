//! A soak: clients register, send, cancel and get killed, under random faults and link flaps, in
//! an InfiniBand and an Omni-Path lab. Afterwards nothing may be left over.
//!
//! Run it with `cargo run --release --example soak -- --seconds 600 --seed 1`.

mod chaos;
mod client;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use madlab::{Flavor, Lab, MadSize};

use client::Tally;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TICK: Duration = Duration::from_millis(20);
/// More than any timer of a killed client's peers runs for.
const SETTLING: Duration = Duration::from_secs(60);

/// Soaks two labs with clients, faults and kills, and checks that nothing is left over.
#[derive(Parser)]
struct Args {
    /// How long it runs
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The seed of every choice; the order of the processes still varies
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many client processes run at once
    #[arg(long, default_value_t = 16)]
    clients: usize,
    /// Be a client of the lab at this socket
    #[arg(long, hide = true)]
    client_of: Option<PathBuf>,
}

/// A client process, which is killed when this is dropped.
struct Client(Child);

impl Client {
    fn start(socket: &Path, seed: u64, tallies: &Sender<String>) -> Outcome<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(format!("--seed={seed}")).arg("--client-of").arg(socket);
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let (output, tallies) = (child.stdout.take().ok_or("no pipe")?, tallies.clone());
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.for_each(|line| _ = tallies.send(line)));
        Ok(Self(child))
    }

    /// A client ends by itself only if one of its checks has failed.
    fn check(&mut self) -> Outcome {
        self.0.try_wait()?.map_or(Ok(()), |status| Err(format!("a client failed: {status}").into()))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn resident_megabytes() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let figure = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(figure.ok_or("no VmRSS")?.parse::<f64>()? * 1024.0 / 1e6)
}

/// Holds the last quarter against the second. The first is for the pools and the heap to grow.
fn check_memory(samples: &mut [f64]) -> Outcome {
    let quarter = samples.len() / 4;
    let [early, late] = [1, 3].map(|index| {
        let part = &mut samples[index * quarter..][..quarter];
        part.sort_by(f64::total_cmp);
        part.get(quarter / 2).copied().unwrap_or_default()
    });
    println!("memory: {early:.1} MB in the second quarter, {late:.1} MB in the last");
    if late > early * 1.1 + 8.0 { Err("memory grows".into()) } else { Ok(()) }
}

fn check_nothing_is_left(lab: &Lab) -> Outcome {
    let deadline = Instant::now() + SETTLING;
    let stats = loop {
        let stats = lab.stats()?;
        if stats.traffic.sends == stats.traffic.sends_ended
            && stats.small.in_use + stats.jumbo.in_use == 0
            && stats.open_ports.iter().all(|port| port.builtin && port.sends_in_flight == 0)
        {
            break stats;
        }
        if Instant::now() > deadline {
            return Err(format!("something is left: {stats:#?}").into());
        }
        std::thread::sleep(TICK);
    };
    let (flavor, traffic) = (lab.flavor(), stats.traffic);
    println!(
        "{flavor}: {} sends, {} ends, {} packets",
        traffic.sends, traffic.sends_ended, traffic.transmitted
    );
    for (size, pool) in [(MadSize::Small, stats.small), (MadSize::Jumbo, stats.jumbo)] {
        println!("{flavor}: {size} pool: {} allocations, {} in use", pool.allocations, pool.in_use);
    }
    Ok(())
}

fn soak(args: &Args) -> Outcome {
    let (folder, mut random) = (tempfile::tempdir()?, Rng::with_seed(args.seed));
    let mut labs = Vec::new();
    for flavor in [Flavor::Ib, Flavor::Opa] {
        let lab =
            Lab::builder().generate("fat-tree:4,2")?.flavor(flavor).seed(args.seed).start()?;
        let socket = folder.path().join(flavor.to_string());
        labs.push((lab.serve(&socket)?, socket, lab));
    }
    let (tallies, reported) = channel();
    let start = |index: usize, seed| Client::start(&labs[index % 2].1, seed, &tallies);
    let mut clients = (0..args.clients.max(1))
        .map(|index| start(index, random.u64(..)))
        .collect::<Outcome<Vec<_>>>()?;

    let (started, mut memory, mut total) = (Instant::now(), Vec::new(), Tally::default());
    let (mut kills, mut upsets) = (0, 0);
    while started.elapsed().as_secs() < args.seconds {
        std::thread::sleep(TICK);
        clients.iter_mut().try_for_each(Client::check)?;
        if random.u8(..6) == 0 {
            let victim = random.usize(..clients.len());
            clients[victim] = start(victim, random.u64(..))?;
            kills += 1;
        }
        if random.u8(..4) == 0 {
            chaos::upset(&labs[random.usize(..2)].2, &mut random)?;
            upsets += 1;
        }
        reported.try_iter().try_for_each(|line| total.add(&line))?;
        if memory.len() as u128 <= started.elapsed().as_millis() / 250 {
            memory.push(resident_megabytes()?);
        }
    }
    clients.iter_mut().try_for_each(Client::check)?;
    drop(clients);

    println!("{kills} clients killed; {upsets} faults, flaps and reboots\n{total}");
    for (.., lab) in &labs {
        chaos::mend(lab)?;
        check_nothing_is_left(lab)?;
    }
    check_memory(&mut memory)?;
    total.check()
}

fn main() -> Outcome {
    let args = Args::parse();
    match &args.client_of {
        Some(socket) => client::run(socket, Rng::with_seed(args.seed)),
        None => soak(&args).inspect(|()| println!("clean")),
    }
}
