//! Any greeting on the socket, and any commands for the lab.

#![no_main]

use std::os::unix::net::UnixDatagram;

use madlab_umad::remote::socket::unconnected;
use madlab_umad::remote::{Connection, Hello};

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<&[u8]>, &[u8])| {
    madlab_fuzz::as_client(input.0, |socket| {
        let stranger = UnixDatagram::from(unconnected(socket).unwrap().0);
        stranger.connect(socket).unwrap();
        stranger.send(input.2).unwrap();
        let controller = Connection::open(socket, &Hello::Control).unwrap();
        for command in input.1 {
            _ = controller.control(command);
        }
    });
});
