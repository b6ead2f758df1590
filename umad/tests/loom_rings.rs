//! The rings' rules for sleeping and waking. A lost wake-up shows as a deadlock.

#![cfg(loom)]

use std::sync::Arc;

use loom::thread;
use madlab_mad::sync::{Condvar, Mutex};
use madlab_umad::remote::Memory;
use madlab_umad::remote::channel::{Channel, Doorbell, End, words_for};
use madlab_umad::remote::ring::{Reader, Writer};

/// The socket's stand-in: the rings that are pending at each end.
struct Bell(Arc<[(Mutex<u32>, Condvar); 2]>, usize);

impl Doorbell for Bell {
    fn ring(&self) {
        let (pending, sleeper) = &self.0[1 - self.1];
        *pending.lock() += 1;
        sleeper.notify_all();
    }

    fn clear(&self) -> bool {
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
            |end| Channel::new(Arc::clone(&memory), end, Bell(Arc::clone(&bells), end as usize));
        let far = end(End::Server);
        let serving = thread::spawn(move || server(far));
        client(end(End::Client));
        serving.join().unwrap();
    });
}

/// A frame's mark, which is in the upper half of its head, and its payload.
fn receive(channel: &Channel<Bell>, frames: &mut Reader<1>) -> (u64, Vec<u8>) {
    loop {
        if !frames.refresh(channel).unwrap() {
            channel.sleep_unless_words_after(frames.position(), Bell::sleep);
            continue;
        }
        let head = frames.read(channel).unwrap();
        channel.offer_room();
        if let Some([head]) = head {
            return (head >> 32, frames.payload.clone());
        }
    }
}

/// As the server does it, which sleeps when the ring is full.
fn send(channel: &Channel<Bell>, frames: &mut Writer<1>, mark: u64, payload: &[u8]) {
    frames.write(channel, [mark << 32], payload, &[]);
    loop {
        if !frames.publish(channel).unwrap() {
            channel.clear_doorbell();
            channel.ask_for_doorbell();
            if !frames.publish(channel).unwrap() {
                channel.bell.sleep();
            }
            channel.decline_doorbell();
        }
        channel.wake_peer();
        if frames.backlog() == 0 {
            return;
        }
    }
}

/// Each frame takes two words.
fn pass_two_frames(ring_words: usize) {
    explore(
        ring_words,
        |server| {
            let mut frames = Writer::default();
            (1..=2).for_each(|mark| send(&server, &mut frames, mark, b"mad"));
        },
        |client| {
            let mut frames = Reader::new(64);
            (1..=2)
                .for_each(|mark| assert_eq!(receive(&client, &mut frames), (mark, b"mad".into())));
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
        |server| send(&server, &mut Writer::default(), 1, b"in two parts"),
        |client| assert_eq!(receive(&client, &mut Reader::new(64)), (1, b"in two parts".into())),
    );
}
