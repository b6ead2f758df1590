//! One client process. It checks each of its requests, and runs until it is killed.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use madlab::attr::{ib, opa};
use madlab::{Agent, Class, Error, Flavor, Lab, Lid, Mad, Method, Pending, RegisterError, Status};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Outcome;

const OUI: u32 = 0x00_1405;
const CHECKED_CLASS: u8 = 0x30;
/// The class whose MADs may be corrupted.
pub const UNCHECKED_CLASS: u8 = 0x31;
/// A request that has not ended by now never will.
const FOR_EVER: Duration = Duration::from_secs(60);
const ENDINGS: [&str; 6] = ["answered", "echoed", "timed out", "cancelled", "aborted", "dropped"];

/// How many requests ended in each way.
#[derive(Default)]
pub struct Tally([u64; ENDINGS.len()]);

impl Tally {
    /// Adds a line that a client has printed.
    pub fn add(&mut self, line: &str) -> Outcome {
        for (total, count) in self.0.iter_mut().zip(line.split(' ')) {
            *total += count.parse::<u64>()?;
        }
        Ok(())
    }

    /// A soak in which nothing came back, or nothing was lost, has shown nothing.
    pub fn check(&self) -> Outcome {
        if self.0[..4].contains(&0) { Err("too little happened".into()) } else { Ok(()) }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} requests checked", self.0.iter().sum::<u64>())?;
        self.0.iter().zip(ENDINGS).try_for_each(|(count, name)| write!(f, ", {count} {name}"))
    }
}

/// A request, with the modifier and any data that its response must have.
struct Asked(Pending, Option<(u32, Vec<u8>)>);

fn echo(agent: &Agent) {
    while let Ok(request) = agent.recv() {
        // A repeated request is refused while the first answer is still on its way.
        _ = request.reply(Status::OK, request.data());
    }
}

fn ask(agents: &[Agent; 3], to: Lid, random: &mut Rng) -> madlab::Result<Asked> {
    let (which, modifier) = (random.usize(..agents.len()), random.u32(..));
    let longest = if random.u8(..8) == 0 { 60_000 } else { 600 };
    let mut data = vec![0; random.usize(..longest)];
    random.fill(&mut data);
    let mad = match (which, agents[0].port().flavor()) {
        (0, Flavor::Ib) => Mad::get::<ib::NodeInfo>(),
        (0, _) => Mad::get::<opa::NodeInfo>(),
        _ if random.bool() => Mad::new(Method::SET).modifier(modifier).data(&data).small(),
        _ => Mad::new(Method::SET).modifier(modifier).data(&data),
    };
    let pending = agents[which].send(to, mad)?;
    Ok(Asked(pending, (which == 1).then_some((modifier, data))))
}

/// Gives the index of how it ended.
fn finish(Asked(pending, wanted): Asked) -> Outcome<usize> {
    if !pending.is_done(FOR_EVER) {
        return Err("a request never ended".into());
    }
    match (pending.wait(), wanted) {
        (Ok(response), Some((modifier, data))) if response.status().is_ok() => {
            let is_own = response.header().modifier() == modifier && response.data() == data;
            if is_own { Ok(1) } else { Err("a request got the wrong response".into()) }
        }
        (Ok(_), _) => Ok(0),
        (Err(Error::TimedOut { .. }), _) => Ok(2),
        (Err(Error::Cancelled), _) => Ok(3),
        (Err(Error::Aborted(_)), _) => Ok(4),
        (Err(error), _) => Err(error.into()),
    }
}

fn round(lab: &Lab, node: &str, random: &mut Rng) -> Outcome {
    let lids: Vec<_> = lab.nodes()?.iter().map(|node| node.ports[0].lid).collect();
    let port = lab.open(node)?;
    let mut register = |class: Class| {
        port.register(
            class.timeout(Duration::from_millis(random.u64(5..60))).retries(random.u32(..4)),
        )
    };
    let agents = [
        register(Class::subnet())?,
        register(Class::vendor(CHECKED_CLASS, OUI))?,
        register(Class::vendor(UNCHECKED_CLASS, OUI))?,
    ];
    let (mut tally, mut asked) = (Tally::default(), Vec::new());
    for _ in 0..random.usize(1..400) {
        asked.push(ask(&agents, lids[random.usize(..lids.len())], random)?);
        let some = random.usize(..asked.len());
        match random.u8(..20) {
            0 => asked[some].0.cancel(),
            1 => asked[some].0.set_timeout(Duration::from_millis(random.u64(1..30))),
            2 => (_, tally.0[5]) = (asked.swap_remove(some), tally.0[5] + 1),
            _ => {}
        }
    }
    if random.u8(..8) == 0 {
        agents[random.usize(..agents.len())].unregister();
    }
    for asked in asked {
        tally.0[finish(asked)?] += 1;
    }
    let mut entry = [PollFd::from_borrowed_fd(port.descriptor()?, PollFlags::IN)];
    if poll(&mut entry, Some(&Timespec::default()))? > 0 {
        return Err("every request has been waited for, and there is still an end to take".into());
    }
    println!("{}", tally.0.map(|count| count.to_string()).join(" "));
    Ok(())
}

pub fn run(socket: &Path, mut random: Rng) -> Outcome {
    let lab = Lab::connect(socket)?;
    let nodes = lab.nodes()?;
    let mut some_node = || nodes[random.usize(..nodes.len())].guid.to_string();
    let (home, other) = (some_node(), some_node());
    let port = lab.open(&home)?;
    for class in [CHECKED_CLASS, UNCHECKED_CLASS] {
        match port.register(Class::vendor(class, OUI).serving([Method::SET])) {
            Ok(agent) => _ = std::thread::spawn(move || echo(&agent)),
            Err(Error::Register(RegisterError::MethodTaken(..))) => {}
            Err(error) => return Err(error.into()),
        }
    }
    loop {
        round(&lab, if random.bool() { &home } else { &other }, &mut random)?;
    }
}
