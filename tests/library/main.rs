//! The library, as its users call it. Tests own the clock, unless they need a server.

#![cfg(not(loom))]

mod administration;
mod attributes;
mod bad_cables;
mod check;
mod classes;
mod controls;
mod errors;
mod events;
mod extending;
mod faults;
mod limits;
mod managers;
#[cfg(feature = "map")]
mod map;
mod multicast;
mod operator_files;
mod pipelines;
mod properties;
mod remote;
mod reports;
mod rmpp;
mod saving;
#[cfg(feature = "scenario")]
mod scenarios;
mod sends;
mod state;
mod subnet;
mod subscriptions;
mod topologies;
mod traffic;
mod virtual_tasks;

use std::time::Duration;

use madlab::{Agent, Builder, Class, Clock, Flavor, Lab, Lid, Method};

const FLAVORS: [Flavor; 2] = [Flavor::Ib, Flavor::Opa];

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn builder() -> Builder {
    Lab::builder().clock(Clock::Virtual)
}

fn vendor() -> Class {
    Class::vendor(0x30, 0x1405)
}

/// Bytes in which no shift or repeat goes unnoticed.
fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at ^ at >> 8 ^ at >> 16) as u8 | 1).collect()
}

/// A client on node0001, and a server of Get, Set and Send on node0002.
struct Pair {
    lab: Lab,
    client: Agent,
    server: Agent,
    to: Lid,
}

impl Pair {
    fn on(lab: Lab, class: Class) -> Self {
        let client = lab.open("node0001").unwrap().register(class).unwrap();
        let server = lab
            .open("node0002")
            .unwrap()
            .register(class.serving([Method::GET, Method::SET, Method::SEND]))
            .unwrap();
        Self { to: lab.lid("node0002").unwrap(), lab, client, server }
    }

    fn with(builder: Builder, class: Class) -> Self {
        Self::on(builder.generate("star:2").unwrap().start().unwrap(), class)
    }

    fn new(class: Class) -> Self {
        Self::with(builder(), class)
    }

    fn unread(&self) -> usize {
        std::iter::from_fn(|| self.server.try_recv().unwrap()).count()
    }

    fn drops(&self, reason: madlab::DropReason) -> u64 {
        self.lab.stats().unwrap().traffic.drops.of(reason)
    }
}

/// Asserts that a call failed with a message that has these words.
#[track_caller]
fn assert_says<T>(result: madlab::Result<T>, words: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error that says {words:?}"));
    assert!(error.to_string().contains(words), "{error:?} does not say {words:?}: {error}");
}
