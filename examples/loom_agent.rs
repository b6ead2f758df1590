//! Checking an agent of your own with loom, which runs its threads in many orders.
//!
//! Here `cargo loom` runs it. `docs/agents.md` has the command for a crate of your own.

#![cfg_attr(not(loom), allow(dead_code))]

use madlab::{Agent, Status};

/// The agent under test: it answers one request with the number of bytes in it.
fn count_bytes(agent: &Agent) -> madlab::Result<()> {
    let request = agent.recv()?;
    request.reply(Status::OK, &[request.data().len() as u8]).map(drop)
}

#[cfg(loom)]
#[test]
fn a_request_is_answered_or_times_out_whenever_the_clock_moves() {
    use std::time::Duration;

    use madlab::loom::{self, thread};
    use madlab::{Class, Error, Lab, Method};

    const TWO_HOSTS: &str = "Hca 1 \"a\"\n[1] \"b\"[1]\nHca 1 \"b\"\n[1] \"a\"[1]";
    loom::model(|| {
        let lab = Lab::builder().topology_text(TWO_HOSTS).unwrap().start().unwrap();
        let class = Class::vendor(0x30, 0x00_1405).retries(0);
        let server = lab.open("b").unwrap().register(class.serving([Method::SET])).unwrap();
        let client = lab.open("a").unwrap().register(class).unwrap();

        let pending = client.request(lab.lid("b").unwrap(), Method::SET, b"four").unwrap();
        let serving = thread::spawn(move || count_bytes(&server).map(|()| server));
        lab.advance(Duration::from_secs(1));
        match pending.wait() {
            Ok(response) => assert_eq!(response.data(), [4]),
            Err(error) => assert!(matches!(error, Error::TimedOut { .. })),
        }
        serving.join().unwrap().unwrap();
    });
}

fn main() {
    println!("run this with `cargo loom`");
}
