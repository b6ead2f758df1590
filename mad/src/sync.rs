//! The locks and atomics of every madlab crate. Under `--cfg loom` they are loom's, so that
//! loom explores the code that ships.

use std::time::Duration;

#[cfg(loom)]
use loom::sync as imp;
#[cfg(not(loom))]
use parking_lot as imp;

pub use imp::MutexGuard;
#[cfg(loom)]
pub use loom::sync::atomic;
#[cfg(not(loom))]
pub use std::sync::atomic;

/// A lock without poisoning.
#[derive(Debug, Default)]
pub struct Mutex<T>(imp::Mutex<T>);

/// A condition variable for [`Mutex`].
#[derive(Debug, Default)]
pub struct Condvar(imp::Condvar);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let guard = self.0.lock();
        #[cfg(loom)]
        let guard = guard.unwrap_or_else(std::sync::PoisonError::into_inner);
        guard
    }

    /// Lets every thread that waits for the lock have a turn, and takes it back.
    pub fn share<'a>(&'a self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        #[cfg(not(loom))]
        MutexGuard::unlock_fair(guard);
        #[cfg(loom)]
        drop(guard);
        self.lock()
    }
}

impl Condvar {
    /// Sleeps until notified, or until `timeout` is over. Under loom it is never over.
    #[cfg(not(loom))]
    pub fn wait<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        match timeout {
            Some(timeout) => _ = self.0.wait_for(&mut guard, timeout),
            None => self.0.wait(&mut guard),
        }
        guard
    }

    /// Sleeps until notified.
    #[cfg(loom)]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>, _: Option<Duration>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Wakes every waiter.
    #[inline]
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
