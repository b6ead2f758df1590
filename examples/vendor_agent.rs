//! A key-value store in a vendor class: a Set stores a value, and a Get fetches it.
//!
//! Run it with `cargo run --example vendor_agent`. The store takes a [`Port`], and not a [`Lab`],
//! so it runs unchanged through a server (`-- --socket PATH`) and on a cluster (`-- --device NAME`).

use std::collections::HashMap;
use std::time::Duration;

use madlab::{Agent, Class, Device, Error, Lab, Mad, Method, Port, Status};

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

/// Stores 100 KB in a store on one port, from the same port or another, and fetches them.
fn demonstrate(store_port: &Port, client_port: &Port) -> madlab::Result<()> {
    let store = open_store(store_port)?;
    let client = client_port.register(Class::vendor(0x30, OUI).timeout(Duration::from_secs(5)))?;
    let address = store_port.status()?.address();
    let value: Vec<u8> = (0..100_000u32).map(|at| (at % 251) as u8).collect();

    let use_store = || {
        client.send(address, Mad::new(Method::SET).modifier(1).data(&value))?.wait()?;
        let fetched = client.send(address, Mad::new(Method::GET).modifier(1))?.wait()?;
        assert!(fetched.data() == value);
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

fn main() -> madlab::Result<()> {
    let in_lab = |lab: Lab| demonstrate(&lab.open("node0002")?, &lab.open("node0001")?);
    let on_device = |device: Device| demonstrate(&device.open()?, &device.open()?);
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => in_lab(Lab::builder().start()?),
        [option, socket] if option == "--socket" => in_lab(Lab::connect(socket)?),
        [option, name] if option == "--device" => on_device(Device::find(name)?),
        _ => Err(Error::Input("give nothing, --socket PATH, or --device NAME".into())),
    }
}
