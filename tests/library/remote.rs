//! The same API through a server, and what a bad client can and cannot do to it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use madlab::attr::ib::NodeInfo;
use madlab::{DropReason, Error, Limits, Rmpp, Server, Status};
use madlab_umad::file::Order;
use madlab_umad::remote::channel::{Channel, End};
use madlab_umad::remote::ring::Writer;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{HEAD_WORDS, Hello};
use tempfile::TempDir;

use crate::*;

pub struct Served {
    pub server: Server,
    pub socket: PathBuf,
    pub lab: Lab,
    _folder: TempDir,
}

pub fn serve(builder: Builder) -> Served {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("lab.sock");
    let server = builder.start().unwrap().serve(&socket).unwrap();
    Served { server, lab: Lab::connect(&socket).unwrap(), socket, _folder: folder }
}

pub fn eventually(holds: impl Fn() -> bool) {
    assert!((0..20_000).any(|_| holds() || (std::thread::sleep(ms(1)), false).1));
}

#[test]
fn threads_share_a_port_and_each_gets_its_own_responses() {
    let served = serve(Lab::builder());
    let Pair { client, server, to, .. } =
        &Pair::on(served.lab.clone(), vendor().timeout(ms(20_000)));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            std::iter::from_fn(|| server.recv().ok())
                .for_each(|request| drop(request.reply(Status::OK, request.data())))
        });
        let ask = |len| {
            assert!(
                client.request(*to, Method::SET, &pattern(len)).unwrap().wait().unwrap().data()
                    == pattern(len)
            )
        };
        let askers = [0, 1, 2, 300_000].map(|base| {
            threads.spawn(move || {
                (0..if base > 2 { 5 } else { 400 }).for_each(|round| ask(base + 3 * round))
            })
        });
        let outcomes = askers.map(|asker| asker.join());
        server.unregister();
        assert!(outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn a_server_that_stops_gives_its_clients_an_error() {
    let Served { server, lab, socket, _folder } = serve(Lab::builder());
    let pair = Pair::on(lab, vendor().timeout(ms(600_000)));
    let pending = pair.client.request(pair.to, Method::GET, &[]).unwrap();
    pair.server.recv().unwrap();
    std::thread::scope(|threads| {
        let reader = threads.spawn(|| pair.server.recv().map(drop));
        drop(server);
        assert_eq!(
            (reader.join().unwrap(), pending.wait()),
            (Err(Error::Disconnected), Err(Error::Disconnected))
        );
    });
    assert_eq!((pair.lab.stats(), socket.exists()), (Err(Error::Disconnected), false));
}

#[test]
fn a_socket_is_private_and_replaced_only_when_stale() {
    let served = serve(Lab::builder());
    assert_eq!(served.socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let lab = Lab::builder().start().unwrap();
    assert_says(lab.serve(&served.socket), "already listening");
    served.lab.stats().unwrap();

    let [stale, file] = ["stale", "file"].map(|name| served.socket.with_file_name(name));
    drop(std::os::unix::net::UnixListener::bind(&stale).unwrap());
    let _server = lab.serve(&stale).unwrap();
    Lab::connect(&stale).unwrap();
    std::fs::write(&file, "kept").unwrap();
    assert_says(lab.serve(&file), "not a socket");
}

#[test]
fn a_client_that_stops_reading_harms_only_itself() {
    let mut limits = Limits::default();
    limits.unread = 1000;
    let served = serve(Lab::builder().limits(limits));
    let pair = Pair::on(served.lab.clone(), vendor().rmpp(Rmpp::Off));
    (0..3000).for_each(|_| {
        _ = pair.client.request(pair.to, Method::SEND, &[]).unwrap().finish().unwrap()
    });
    pair.client.port().register(Class::subnet()).unwrap().get::<NodeInfo>(pair.to, 0).unwrap();
    assert_eq!((pair.drops(DropReason::UnreadLimit), pair.unread()), (1999, 1001));
}

/// Joins, and writes one frame whose head starts with these words, as far as the ring has room for it. Checks that
/// the server then lets the client go, at once if it `stays`, and that the lab is unharmed.
fn write_raw_frame(first_words: [u64; 2], payload: &[u8], stays: bool) {
    let served = serve(Lab::builder());
    let open_ports = || served.lab.stats().unwrap().open_ports.len();
    let hello = Hello::Open { port: None, order: Order::Arrival };
    let (socket, _, memory) = Socket::greet(&served.socket, &hello).unwrap();
    let channel = Channel::new(Arc::new(memory.unwrap()), End::Client, socket);
    assert_eq!(open_ports(), 2);
    let (mut frames, mut head) = (Writer::default(), [0; HEAD_WORDS]);
    head[..2].copy_from_slice(&first_words);
    frames.write(&channel, head, payload, &[]);
    frames.publish(&channel).unwrap();
    channel.wake_peer();
    let _kept = stays.then_some(channel);
    eventually(|| open_ports() == 1);
    crate::subnet::assert_all_reachable(&served.lab);
}

/// The first word of a frame that holds a command for the lab.
const COMMAND: u64 = 3 << 32;

#[test]
fn the_server_hangs_up_on_a_frame_of_no_known_kind() {
    write_raw_frame([0xff << 32, 0], &[], true);
}

#[test]
fn the_server_hangs_up_on_a_send_in_a_slot_that_no_ledger_would_give() {
    write_raw_frame([0, u32::MAX.into()], &[0; 256], true);
}

#[test]
fn a_client_that_sends_nonsense_for_a_command_harms_only_itself() {
    write_raw_frame([COMMAND, 0], &[0xff; 100], false);
}

#[test]
fn a_client_that_dies_inside_a_frame_harms_only_itself() {
    write_raw_frame([COMMAND, 0], &[0; 1 << 20], false);
}
