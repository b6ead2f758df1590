//! Any frames in a client's ring, and any words anywhere in its shared memory.

#![no_main]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use madlab_mad::stack::Registration;
use madlab_umad::file::Order;
use madlab_umad::remote::channel::{Channel, End};
use madlab_umad::remote::ring::Writer;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Call, HEAD_WORDS, Hello, encode};

/// The first word of a frame that holds a call.
const CALL: u64 = 2 << 32;

#[derive(Debug, Arbitrary)]
enum Step<'a> {
    /// A frame whose kind, report and slots are small numbers, which chance would rarely give.
    Frame {
        kind: u8,
        report: u8,
        confirm: bool,
        agent: bool,
        send: bool,
        rest: [u64; 6],
        payload: &'a [u8],
    },
    /// Registers an agent, so that later frames can send.
    Register { qp: bool },
    /// The positions and flags are at the start of each half.
    Word { server: bool, index: u8, value: u64 },
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Step<'_>>)| {
    madlab_fuzz::as_client(input.0, |socket| {
        let (socket, _, memory) =
            Socket::greet(socket, &Hello::Open { port: None, order: Order::ByAgent }).unwrap();
        let memory = Arc::new(memory.unwrap());
        let channel = Channel::new(Arc::clone(&memory), End::Client, socket);
        let (words, mut frames) = (memory.words(), Writer::default());
        for step in input.1 {
            match step {
                Step::Frame { kind, report, confirm, agent, send, rest, payload } => {
                    let fields = [0, 0, 0, 0, kind % 11, report % 5, confirm.into(), agent.into()];
                    let mut head = [u64::from_le_bytes(fields); HEAD_WORDS];
                    head[1] = send.into();
                    head[2..].copy_from_slice(&rest);
                    frames.write(&channel, head, payload, &[]);
                }
                Step::Register { qp } => {
                    let call = Call::Register(Registration { qp: qp.into(), ..Default::default() });
                    let head = [CALL, 0, 0, 0, 0, 0, 0, 0];
                    frames.write(&channel, head, &encode(&call).unwrap(), &[]);
                }
                Step::Word { server, index, value } => {
                    let half = if server { 0 } else { words.len() / 2 };
                    words[half + usize::from(index)].store(value, Ordering::Release);
                }
            }
            _ = frames.publish(&channel);
            channel.wake_peer();
        }
    });
});
