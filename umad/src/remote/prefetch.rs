//! Fetching a frame's cache lines from the other end's core before they are needed.
//!
//! A line takes longer to come than a MAD takes to cross the fabric. With one request in flight,
//! `smp_rate` waits for them one after another unless they are all asked for at once.

use madlab_mad::sync::atomic::AtomicU64;

const LINE_WORDS: usize = 8;
/// The head and 256 bytes.
const FRAME_LINES: usize = 5;

/// What a frame is fetched for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Access {
    Read,
    Write,
}

/// Asks for the lines of the frame at `position`, and does not wait for them.
#[inline]
pub(super) fn prefetch_frame(ring: &[AtomicU64], position: u64, access: Access) {
    for line in 0..FRAME_LINES {
        prefetch(
            &ring[(position as usize).wrapping_add(line * LINE_WORDS) & (ring.len() - 1)],
            access,
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline]
fn prefetch(word: &AtomicU64, access: Access) {
    use std::arch::asm;
    // SAFETY: these instructions are hints, which change no memory and never fault.
    unsafe {
        match access {
            Access::Read => asm!("prefetcht0 [{}]", in(reg) word, options(nostack, readonly)),
            Access::Write => asm!("prefetchw [{}]", in(reg) word, options(nostack, readonly)),
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: &AtomicU64, _: Access) {}
