//! In the steady state, a request and its response take nothing from the heap.

#![cfg(not(loom))]
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use madlab::attr::ib::NodeInfo;
use madlab::{Class, DrPath, Lab};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps `dealloc`'s contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_round_trip_allocates_nothing() {
    let agent =
        Lab::builder().start().unwrap().open_default().unwrap().register(Class::subnet()).unwrap();
    let allocations_of_many = || {
        let before = ALLOCATIONS.get();
        (0..10_000).for_each(|_| _ = agent.get::<NodeInfo>(DrPath::new(&[1]).unwrap(), 0).unwrap());
        ALLOCATIONS.get() - before
    };
    assert!(allocations_of_many() > 0, "the first ones grow the queues");
    assert_eq!(allocations_of_many(), 0);
}
