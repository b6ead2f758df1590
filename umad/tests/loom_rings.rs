//! The rings' rules for sleeping and waking. A lost wake-up shows as a deadlock.

#![cfg(loom)]

use std::sync::Arc;

use loom::thread;
use madlab_mad::sync::{Condvar, Mutex};
use madlab_umad::remote::channel::{Channel, Doorbell, words_for};
use madlab_umad::remote::{Decoder, Encoder, Memory};

/// The socket's stand-in: the rings that are pending at each end.
struct Bell(Arc<[(Mutex<u32>, Condvar); 2]>, usize);

impl Doorbell for Bell {
    fn ring(&self) {
        let (pending, sleeper) = &self.0[1 - self.1];
        *pending.lock() += 1;
        sleeper.notify_all();
    }

    fn take(&self) -> bool {
        std::mem::take(&mut *self.0[self.1].0.lock()) > 0
    }
}

impl Bell {
    fn sleep(&self) {
        let (pending, sleeper) = &self.0[self.1];
        let mut pending = pending.lock();
        while *pending == 0 {
            pending = sleeper.wait(pending, None);
        }
    }
}

fn explore(ring_words: usize, server: fn(Channel<Bell>), client: fn(Channel<Bell>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let (memory, bells) = (Arc::new(Memory::on_heap(words_for(ring_words))), Arc::default());
        let end =
            |side| Channel::new(Arc::clone(&memory), side == 0, Bell(Arc::clone(&bells), side));
        let far = end(0);
        let serving = thread::spawn(move || server(far));
        client(end(1));
        serving.join().unwrap();
    });
}

fn receive(channel: &Channel<Bell>, frames: &mut Decoder) -> (u8, Vec<u8>) {
    loop {
        if let Some((head, raw)) = frames.take().unwrap() {
            return (head, raw.into());
        }
        if channel.fill(frames).unwrap() {
            channel.offer_room();
        } else {
            channel.sleep_unless_news(frames.position(), Bell::sleep);
        }
    }
}

/// As the server does it, which sleeps when the ring is full.
fn send(channel: &Channel<Bell>, frames: &mut Encoder, head: u8, raw: &[u8]) {
    frames.push(&head, &[raw]);
    while frames.backlog() > 0 {
        if !channel.flush(frames).unwrap() {
            channel.silence();
            channel.set_dozing(true);
            if !channel.flush(frames).unwrap() {
                channel.bell.sleep();
            }
            channel.set_dozing(false);
        }
        channel.wake_peer();
    }
}

/// Each frame takes two words.
fn pass_two_frames(ring_words: usize) {
    explore(
        ring_words,
        |server| {
            let mut frames = Encoder::default();
            (1..=2).for_each(|head| send(&server, &mut frames, head, b"mad"));
        },
        |client| {
            let mut frames = Decoder::new(64);
            (1..=2)
                .for_each(|head| assert_eq!(receive(&client, &mut frames), (head, b"mad".into())));
        },
    );
}

#[test]
fn a_reader_that_goes_to_sleep_is_woken_for_every_frame() {
    pass_two_frames(4);
}

#[test]
fn a_writer_that_finds_the_ring_full_is_woken_when_it_has_been_read() {
    pass_two_frames(2);
}

#[test]
fn a_writer_that_lacks_room_is_woken_when_there_is_some() {
    explore(
        2,
        |server| send(&server, &mut Encoder::default(), 1, b"in two parts"),
        |client| assert_eq!(receive(&client, &mut Decoder::new(64)), (1, b"in two parts".into())),
    );
}
