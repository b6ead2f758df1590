//! Real ports: under `madlab exec`, and on a real kernel.

use std::time::Duration;

use madlab::attr::ib::NodeInfo;
use madlab::{Class, Device, DrPath, Error, Lab, Lid, Mad, Method, Port, Status};

use crate::*;

/// What an agent can count on wherever it runs. Both are the same port, which talks to itself.
fn exercise(one: &Port, other: &Port) {
    let class = Class::vendor(0x30, 0x1405).timeout(Duration::from_secs(20));
    let (server, client) =
        (one.register(class.serving([Method::SET])).unwrap(), other.register(class).unwrap());
    let to = one.status().unwrap().address();
    assert!(other.register(class.serving([Method::SET])).is_err());

    for len in [0, 1, 217, 100_000] {
        let data: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        let pending = client.request(to, Method::SET, &data).unwrap();
        let request = server.recv().unwrap();
        assert!(request.data() == data);
        request.reply(Status::OK, &data).unwrap().wait().unwrap();
        assert!(pending.wait().unwrap().data() == data);
    }
    let unserved = client.send(to, Mad::new(Method::GET).single()).unwrap().wait().unwrap();
    assert_eq!(unserved.status(), Status::UNSUPPORTED);

    let brief = Mad::new(Method::SET).single().timeout(Duration::from_millis(200)).retries(2);
    let ignored = client.send(to, brief).unwrap().wait();
    assert!(matches!(ignored, Err(Error::TimedOut { retries: 2, .. })), "{ignored:?}");
    assert_eq!(std::iter::from_fn(|| server.try_recv().unwrap()).count(), 3);

    let [cancelled, hurried, orphaned] =
        [(); 3].map(|()| client.send(to, Mad::new(Method::SET).single()).unwrap());
    cancelled.cancel();
    hurried.set_timeout(Duration::from_millis(1));
    server.recv().unwrap().reply(Status::OK, &[]).unwrap().wait().unwrap();
    assert_eq!(cancelled.wait(), Err(Error::Cancelled));
    assert!(matches!(hurried.wait(), Err(Error::TimedOut { .. })));
    drop(client);
    assert_eq!(orphaned.wait(), Err(Error::Cancelled));

    // A reply that its agent has waited for arrives, even if the agent then goes.
    let client = other.register(class).unwrap();
    let pending = client.request(to, Method::SET, b"last").unwrap();
    let request = std::iter::from_fn(|| server.recv().ok()).find(|next| next.data() == b"last");
    request.unwrap().reply(Status::OK, &[7; 50_000]).unwrap().wait().unwrap();
    drop(server);
    assert_eq!(pending.wait().unwrap().data().len(), 50_000);
    other.close();
    assert_eq!(client.try_recv().map(drop), Err(Error::Closed));
}

/// Has `launcher` run this same test again, which then finds a device to work on.
fn relaunched(launcher: &str, test: impl Fn(&Device)) {
    if std::env::args().any(|argument| argument == "relaunched") {
        return test(&Device::list().unwrap()[0]);
    }
    let (program, name) = (std::env::current_exe().unwrap(), std::thread::current());
    let (program, name) = (program.display(), name.name().unwrap());
    let line = format!("{launcher} '{program}' --include-ignored --exact {name} relaunched");
    assert!(Bench::new().ok(&line).contains("1 passed"));
}

fn exercise_device(device: &Device) {
    exercise(&device.open().unwrap(), &device.open().unwrap());
}

#[test]
fn an_agent_works_in_a_lab() {
    let lab = Lab::builder().start().unwrap();
    exercise(&lab.open_default().unwrap(), &lab.open_default().unwrap());
}

#[test]
fn it_works_on_a_device() {
    relaunched("madlab exec --", exercise_device);
}

#[test]
fn it_works_on_an_omni_path_device() {
    relaunched("madlab exec --opa --", exercise_device);
}

#[test]
#[ignore = "needs qemu-system-x86, and apt to fetch Debian's kernel"]
fn it_works_on_a_real_kernel() {
    relaunched("run-in-linux", exercise_device);
}

#[test]
fn a_device_holds_smps_back_beyond_its_allowance() {
    relaunched("madlab exec --", |device| {
        let agent = device.open().unwrap().register(Class::subnet()).unwrap();
        let stuck = Mad::get::<NodeInfo>().timeout(Duration::from_secs(600));
        let mut stuck: Vec<_> = (0..128).map(|_| agent.send(Lid(999), stuck).unwrap()).collect();
        let ask = |_| agent.send(DrPath::new(&[1]).unwrap(), Mad::get::<NodeInfo>()).unwrap();
        let behind: Vec<_> = (0..1000).map(ask).collect();
        assert!(!behind[0].is_done(Duration::from_millis(50)));
        stuck.pop();
        for pending in behind {
            assert_eq!(pending.wait().unwrap().attribute::<NodeInfo>().unwrap().num_ports(), 8);
        }
    });
}

#[test]
fn the_commands_work_on_a_device() {
    for (flavor, name) in [("", "mlx5_0"), ("--opa", "hfi1_0")] {
        let bench = Bench::new();
        let _server = bench.serve(flavor);
        let on = "madlab exec --on node0007 -- madlab";
        let port = bench.json(&format!("{on} ports"));
        let own = bench.json("madlab send port-info --to node0007");
        assert_eq!((&port["Device"], &port["LID"]), (&format!("{name}:1").into(), &own["LID"]));
        for command in ["discover", "sa node", "send node-info --dr 0,1", "send node-desc --lid 5"]
        {
            assert_eq!(
                bench.ok(&format!("{on} {command} --device {name}")),
                bench.ok(&format!("madlab {command} --on node0007"))
            );
        }
        let set = format!(
            "{on} send port-info --device umad0 --dr 0,1 --mod 1 --set PortPhysicalState=3"
        );
        let state =
            || bench.json("madlab send port-info --to leaf002:1")["PortPhysicalState"].clone();
        bench.fails(&set, 2, "--force");
        assert_eq!(state(), 5);
        bench.ok(&format!("{set} --force"));
        assert_eq!(state(), 3);

        bench.fails(&format!("{on} discover --device {name}:2"), 2, &format!("has {name}:1"));
        bench.fails(&format!("{on} send node-info --device {name} --to leaf001"), 2, "--lid");
        bench.fails(&format!("{on} stats --device {name}"), 2, "needs a lab");
    }
}

#[test]
fn recv_on_a_device_gets_a_message_whole_and_fails_when_the_device_goes() {
    let bench = Bench::new();
    let server = bench.serve("");
    let class = "--class 0x30 --oui 0x1405";
    let recv = format!("exec --on node0002 -- madlab recv --device mlx5_0 {class}");
    let receiver = bench.start(&format!("{recv} --count 1 --output got"), "listening");
    bench.ok(&format!("seq 200000 >sent; madlab exec -- madlab send --device mlx5_0 --lid $(madlab send port-info --to node0002 | awk '/^ *LID:/ {{ print $2 }}') {class} --data sent"));
    assert_eq!(receiver.finish().status, Some(0));
    bench.ok("cmp sent got");

    let receiver = bench.start(&recv, "listening");
    drop(server);
    let ran = receiver.finish();
    assert!(ran.status == Some(1) && ran.err.contains("cannot read mlx5_0:1"), "{}", ran.err);
}
