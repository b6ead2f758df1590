//! Real ports: under `madlab exec`, and on a real kernel.

use std::mem::MaybeUninit;
use std::time::Duration;

use madlab::attr::ib::{NodeInfo, SmInfoRecord};
use madlab::{
    Address, Agent, Class, Device, DrPath, Error, Lab, Lid, Mad, Method, Port, Query, SaClient,
    Status,
};
use rustix::fs::inotify;

use crate::*;

/// The rules that an agent can count on wherever it runs, each on a pair of its own. They share one
/// test for each place, because a real kernel takes seconds to boot.
fn exercise(open: impl Fn() -> Port) {
    let rules: [fn(Pair); 11] = [
        a_method_has_one_server,
        data_of_any_length_arrives_both_ways,
        a_method_that_nobody_serves_is_unsupported,
        an_unanswered_request_is_sent_again_and_times_out,
        a_request_can_be_cancelled_or_given_less_time,
        dropping_an_agent_cancels_its_requests,
        an_acknowledged_reply_arrives_though_its_agent_goes,
        a_closed_port_fails_its_agents,
        a_pipeline_gives_its_requests_as_they_end,
        whichever_request_ends_first_can_be_waited_for,
        a_request_has_its_oui_and_its_senders_pkey,
    ];
    for rule in rules {
        let (server_port, client_port) = (open(), open());
        let server = server_port.register(class().serving([Method::SET])).unwrap();
        let client = client_port.register(class()).unwrap();
        rule(Pair { server, client, client_port, to: server_port.status().unwrap().address() });
    }
}

/// Two agents on one port, which talks to itself. The server serves Set.
struct Pair {
    server: Agent,
    client: Agent,
    client_port: Port,
    to: Address,
}

fn class() -> Class {
    Class::vendor(0x30, 0x1405).timeout(Duration::from_secs(20))
}

fn a_method_has_one_server(pair: Pair) {
    assert!(pair.client_port.register(class().serving([Method::SET])).is_err());
}

fn data_of_any_length_arrives_both_ways(Pair { server, client, to, .. }: Pair) {
    for len in [0, 1, 217, 100_000] {
        let data: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        let pending = client.request(to, Method::SET, &data).unwrap();
        let request = server.recv().unwrap();
        assert!(request.data() == data);
        request.reply(Status::OK, &data).unwrap().wait().unwrap();
        assert!(pending.wait().unwrap().data() == data);
    }
}

fn a_method_that_nobody_serves_is_unsupported(Pair { client, to, .. }: Pair) {
    let response = client.send(to, Mad::new(Method::GET).single()).unwrap().wait().unwrap();
    assert_eq!(response.status(), Status::UNSUPPORTED);
}

fn an_unanswered_request_is_sent_again_and_times_out(Pair { server, client, to, .. }: Pair) {
    let brief = Mad::new(Method::SET).single().timeout(Duration::from_millis(200)).retries(2);
    let ignored = client.send(to, brief).unwrap().wait();
    assert!(matches!(ignored, Err(Error::TimedOut { retries: 2, .. })), "{ignored:?}");
    assert_eq!(std::iter::from_fn(|| server.try_recv().unwrap()).count(), 3);
}

fn a_request_can_be_cancelled_or_given_less_time(Pair { server, client, to, .. }: Pair) {
    let [cancelled, shortened] =
        [(); 2].map(|()| client.send(to, Mad::new(Method::SET).single()).unwrap());
    cancelled.cancel();
    shortened.set_timeout(Duration::from_millis(1));
    // This answers the cancelled request, too late.
    server.recv().unwrap().reply(Status::OK, &[]).unwrap().wait().unwrap();
    assert_eq!(cancelled.wait(), Err(Error::Cancelled));
    assert!(matches!(shortened.wait(), Err(Error::TimedOut { .. })));
}

fn dropping_an_agent_cancels_its_requests(Pair { client, to, .. }: Pair) {
    let orphaned = client.send(to, Mad::new(Method::SET).single()).unwrap();
    drop(client);
    assert_eq!(orphaned.wait(), Err(Error::Cancelled));
}

fn an_acknowledged_reply_arrives_though_its_agent_goes(Pair { server, client, to, .. }: Pair) {
    let pending = client.request(to, Method::SET, b"last").unwrap();
    let request = std::iter::from_fn(|| server.recv().ok()).find(|next| next.data() == b"last");
    request.unwrap().reply(Status::OK, &[7; 50_000]).unwrap().wait().unwrap();
    drop(server);
    assert_eq!(pending.wait().unwrap().data().len(), 50_000);
}

fn a_closed_port_fails_its_agents(Pair { client, client_port, .. }: Pair) {
    client_port.close();
    assert_eq!(client.try_recv().map(drop), Err(Error::Closed));
}

fn a_pipeline_gives_its_requests_as_they_end(Pair { server, client_port, to, .. }: Pair) {
    let mut pipeline = client_port.pipeline(class(), 2).unwrap();
    for number in 0..3 {
        pipeline.send(to, Mad::new(Method::SET).single().data(&[number]), number).unwrap();
    }
    let mut answer = |request: madlab::Request| {
        request.reply(Status::OK, &request.data()[..1]).unwrap();
        let (number, response) = pipeline.next().unwrap();
        assert_eq!(response.unwrap().data()[0], number);
        number
    };
    let [first, second] = [(); 2].map(|()| server.recv().unwrap());
    assert_eq!([answer(second), answer(server.recv().unwrap()), answer(first)], [1, 2, 0]);
}

fn whichever_request_ends_first_can_be_waited_for(Pair { server, client, to, .. }: Pair) {
    let requests = [(); 2].map(|()| client.send(to, Mad::new(Method::SET).single()).unwrap());
    let [_, second] = [(); 2].map(|()| server.recv().unwrap());
    second.reply(Status::OK, &[]).unwrap();
    assert_eq!(madlab::Pending::wait_any(&requests), Ok(1));
}

fn a_request_has_its_oui_and_its_senders_pkey(Pair { server, client, to, .. }: Pair) {
    let _pending = client.send(to, Mad::new(Method::SET).single()).unwrap();
    let request = server.recv().unwrap();
    assert_eq!(request.vendor_header().map(|header| header.oui()), Some(0x1405));
    assert_eq!(request.sender().pkey(server.port()), Ok(madlab::PKey::DEFAULT));
}

/// Has `launcher` run this same test again, which then finds a device to work on.
pub fn relaunched(launcher: &str, test: impl Fn(&Device)) {
    if std::env::args().any(|argument| argument == "relaunched") {
        return test(&Device::list().unwrap()[0]);
    }
    let (program, name) = (std::env::current_exe().unwrap(), std::thread::current());
    let (program, name) = (program.display(), name.name().unwrap());
    let line = format!("{launcher} '{program}' --include-ignored --exact {name} relaunched");
    assert!(Bench::new().ok(&line).contains("1 passed"));
}

fn exercise_device(device: &Device) {
    exercise(|| device.open().unwrap());
}

#[test]
fn an_agent_works_in_a_lab() {
    let lab = Lab::builder().start().unwrap();
    exercise(|| lab.open_default().unwrap());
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
fn it_works_on_the_smi_device_of_a_pair() {
    relaunched("madlab exec --profile connectx-8 --", |_| {
        exercise_device(&Device::find("smi0").unwrap());
    });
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
fn sa_queries_on_a_device_do_not_each_read_the_p_key_table() {
    relaunched("madlab exec --", |device| {
        let client = SaClient::new(&device.open().unwrap()).unwrap();
        let root = PathBuf::from(std::env::var_os("MADLAB_ROOT").unwrap());
        let second_key = root.join("sys/class/infiniband/mlx5_0/ports/1/pkeys/1");
        let watcher = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
        // inotify merges equal events that follow each other, so closes are watched too.
        let events = inotify::WatchFlags::OPEN | inotify::WatchFlags::CLOSE_NOWRITE;
        inotify::add_watch(&watcher, second_key, events).unwrap();
        for _ in 0..20 {
            assert_eq!(client.table(&Query::<SmInfoRecord>::all()).unwrap().len(), 1);
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&watcher, &mut buffer);
        let reads = std::iter::from_fn(|| reader.next().ok().map(drop)).count() / 2;
        // The table is read for the first query, and again after some seconds.
        assert!((1..10).contains(&reads), "{reads}");
    });
}

/// Runs a test for each flavor, with a served lab, the way onto node0007, and its device's name.
fn on_each_device(test: impl Fn(&Bench, &str, &str)) {
    for (flavor, name) in [("", "mlx5_0"), ("--opa", "hfi1_0")] {
        let bench = Bench::new();
        let _server = bench.serve(flavor);
        test(&bench, "madlab exec --on node0007 -- madlab", name);
    }
}

#[test]
fn ports_lists_a_device_with_its_lid() {
    on_each_device(|bench, on, name| {
        let port = bench.json(&format!("{on} ports"));
        assert_eq!(port["Device"], format!("{name}:1"));
        assert_eq!(port["LID"], bench.json("madlab send port-info --to node0007")["LID"]);
    });
}

#[test]
fn commands_print_the_same_on_a_device_as_in_the_lab() {
    on_each_device(|bench, on, name| {
        for command in ["discover", "sa node", "send node-info --dr 0,1", "send node-desc --lid 5"]
        {
            assert_eq!(
                bench.ok(&format!("{on} {command} --device {name}")),
                bench.ok(&format!("madlab {command} --on node0007"))
            );
        }
    });
}

#[test]
fn an_smp_set_on_a_device_needs_force() {
    on_each_device(|bench, on, _| {
        let set = format!(
            "{on} send port-info --device umad0 --dr 0,1 --mod 1 --set PortPhysicalState=3"
        );
        let state =
            || bench.json("madlab send port-info --to leaf002:1")["PortPhysicalState"].clone();
        bench.fails(&set, 2, "--force");
        assert_eq!(state(), 5);
        bench.ok(&format!("{set} --force"));
        assert_eq!(state(), 3);
    });
}

#[test]
fn a_port_that_a_device_lacks_lists_those_that_it_has() {
    on_each_device(|bench, on, name| {
        bench.fails(&format!("{on} discover --device {name}:2"), 2, &format!("has {name}:1"));
    });
}

#[test]
fn a_device_knows_no_names() {
    on_each_device(|bench, on, name| {
        bench.fails(&format!("{on} send node-info --device {name} --to leaf001"), 2, "--lid");
    });
}

#[test]
fn a_command_that_needs_a_lab_refuses_a_device() {
    on_each_device(|bench, on, name| {
        bench.fails(&format!("{on} stats --device {name}"), 2, "needs a lab");
    });
}

const CLASS: &str = "--class 0x30 --oui 0x1405";
const RECV: &str = "exec --on node0002 -- madlab recv --device mlx5_0";

#[test]
fn recv_on_a_device_gets_a_message_whole() {
    let bench = Bench::new();
    let _server = bench.serve("");
    let receiver = bench.start(&format!("{RECV} {CLASS} --count 1 --output got"), "listening");
    let lid = bench.json("madlab send port-info --to node0002")["LID"].clone();
    bench.ok(&format!(
        "seq 200000 >sent; madlab exec -- madlab send --device mlx5_0 --lid {lid} {CLASS} --data sent"
    ));
    assert_eq!(receiver.finish().status, Some(0));
    bench.ok("cmp sent got");
}

#[test]
fn recv_on_a_device_fails_when_the_device_goes() {
    let bench = Bench::new();
    let server = bench.serve("");
    let receiver = bench.start(&format!("{RECV} {CLASS}"), "listening");
    drop(server);
    let ran = receiver.finish();
    assert!(ran.status == Some(1) && ran.err.contains("cannot read mlx5_0:1"), "{}", ran.err);
}

#[test]
fn a_device_has_the_id_that_its_lab_gives_the_port() {
    relaunched("madlab exec --", |device| {
        let same_lab = Lab::builder().start().unwrap();
        assert_eq!(device.open().unwrap().id(), same_lab.open_default().unwrap().id());
    });
}

#[test]
fn one_agent_of_a_device_serves_smps_by_lid_and_by_directed_route() {
    relaunched("madlab exec --", |device| {
        let port = device.open().unwrap();
        let agent = port.register(Class::subnet_any_route().serving([Method::GET])).unwrap();
        let there_and_back: DrPath = "0,1,1".parse().unwrap();
        for to in [there_and_back.into(), port.status().unwrap().address()] {
            let pending = agent.send(to, Mad::get::<madlab::attr::ib::SmInfo>()).unwrap();
            let request = agent.recv().unwrap();
            assert_eq!(request.route_back().to_string(), to.to_string());
            request.reply(Status::OK, &[]).unwrap();
            assert_eq!(pending.wait().unwrap().status(), Status::OK);
        }
    });
}
