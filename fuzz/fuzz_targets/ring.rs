//! Any frames in a client's ring, and any words anywhere in its shared memory.

#![no_main]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use madlab_umad::file::Order;
use madlab_umad::remote::channel::Channel;
use madlab_umad::remote::socket::Socket;
use madlab_umad::remote::{Encoder, Hello};

#[derive(Debug, Arbitrary)]
enum Step<'a> {
    /// A head of this many bytes holds any call.
    Frame([[u8; 32]; 3], &'a [u8]),
    /// The positions and flags are at the start of each half.
    Word { server: bool, index: u8, value: u64 },
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Step<'_>>)| {
    madlab_fuzz::as_client(input.0, |socket| {
        let (socket, _, memory) =
            Socket::greet(socket, &Hello::Open(None, Order::ByAgent)).unwrap();
        let memory = Arc::new(memory.unwrap());
        let channel = Channel::new(Arc::clone(&memory), false, socket);
        let (words, mut frames) = (memory.words(), Encoder::default());
        for step in input.1 {
            match step {
                Step::Frame(head, raw) => {
                    frames.push(&head, &[raw]);
                    _ = channel.flush(&mut frames);
                }
                Step::Word { server, index, value } => {
                    let half = if server { 0 } else { words.len() / 2 };
                    words[half + usize::from(index)].store(value, Ordering::Release);
                }
            }
            channel.wake_peer();
        }
    });
});
