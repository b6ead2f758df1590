//! A key-value store in a vendor class: a Set stores a value, and a Get fetches it.
//!
//! Run it with `cargo run --example vendor_agent`. The store takes a [`Port`], and not a [`Lab`],
//! so it runs unchanged on a cluster.

use std::collections::HashMap;

use madlab::{Agent, Class, Error, Lab, Mad, Method, Port, Status};

const OUI: u32 = 0x00_1405;

fn open_store(port: &Port) -> madlab::Result<Agent> {
    port.register(Class::vendor(0x30, OUI).serving([Method::GET, Method::SET]))
}

/// Serves until the agent is unregistered. The key is the attribute modifier.
fn run_store(agent: &Agent) -> madlab::Result<()> {
    let mut values: HashMap<u32, Vec<u8>> = HashMap::new();
    loop {
        let request = match agent.recv() {
            Err(Error::NoAgent) => return Ok(()),
            request => request?,
        };
        let key = request.header().modifier();
        match (request.method(), values.get(&key)) {
            (Method::GET, Some(value)) => request.reply(Status::OK, value)?,
            (Method::GET, None) => request.reply(Status::INVALID_VALUE, &[])?,
            _ => {
                values.insert(key, request.data().into());
                request.reply(Status::OK, &[])?
            }
        };
    }
}

fn main() -> madlab::Result<()> {
    let lab = Lab::builder().start()?;
    let store = open_store(&lab.open("node0002")?)?;
    let client = lab.open("node0001")?.register(Class::vendor(0x30, OUI))?;
    let (address, value) = (lab.lid("node0002")?, vec![7; 100_000]);

    let use_store = || {
        client.send(address, Mad::new(Method::SET).modifier(1).data(&value))?.wait()?;
        let fetched = client.send(address, Mad::new(Method::GET).modifier(1))?.wait()?;
        assert_eq!(fetched.data(), value);
        println!("stored and fetched {} bytes by RMPP", fetched.data().len());
        Ok(())
    };
    std::thread::scope(|threads| {
        let server = threads.spawn(|| run_store(&store));
        let used = use_store();
        store.unregister();
        server.join().expect("the store does not panic").and(used)
    })
}
