//! Which of a program's descriptors are the lab's devices.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, PoisonError, RwLock, RwLockWriteGuard, Weak};

use madlab_umad::device::{DeviceFile, StandIn};
use madlab_umad::remote::Connection;
use rustix::io::Errno;
use rustix::process::{Pid, getpid};

use crate::hook::without_cancellation;

/// Linux's own default limit on a descriptor's number.
pub const MAX_DESCRIPTORS: usize = 1 << 20;

/// An open device. Duplicates of a descriptor share it.
#[derive(Debug)]
pub struct Device {
    /// `None` for `issm`, which is held for as long as its socket is open.
    umad: Option<DeviceFile<Connection>>,
    stand_in: StandIn,
    opener: Pid,
    forks: u32,
}

type Table = BTreeMap<c_int, Arc<Device>>;
/// A descriptor, [`EDITS`] before it was looked up, and its device.
type Found = ((c_int, u64), Weak<Device>);

static TABLE: RwLock<Table> = RwLock::new(BTreeMap::new());
/// How often the table has been locked for writing.
static EDITS: AtomicU64 = AtomicU64::new(0);
/// One bit for each descriptor in the table, so that calls on all others take no lock.
static MARKS: [AtomicU64; MAX_DESCRIPTORS / 64] =
    [const { AtomicU64::new(0) }; MAX_DESCRIPTORS / 64];
/// How many forks lie between the first process and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Saves a thread that keeps to one descriptor the table's lock.
    static LAST_FOUND: Cell<Option<Found>> = const { Cell::new(None) };
    /// Held across a fork, so that the child does not inherit the lock in another thread's hands.
    static FORKING: Cell<Option<RwLockWriteGuard<'static, Table>>> = const { Cell::new(None) };
}

impl Device {
    pub fn new(stand_in: StandIn, umad: Option<DeviceFile<Connection>>) -> Self {
        Self { umad, stand_in, opener: getpid(), forks: FORKS.load(Relaxed) }
    }

    /// The file to make calls on. A child of `fork` cannot use its parent's rings.
    #[inline]
    pub fn umad(&self) -> Result<&DeviceFile<Connection>, Errno> {
        let file = self.umad.as_ref().ok_or(Errno::INVAL)?;
        if self.forks == FORKS.load(Relaxed) { Ok(file) } else { Err(Errno::IO) }
    }

    pub fn is_issm(&self) -> bool {
        self.umad.is_none()
    }
}

fn table() -> RwLockWriteGuard<'static, Table> {
    let table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
    EDITS.fetch_add(1, Relaxed);
    table
}

#[inline]
fn mark(fd: c_int) -> Option<(&'static AtomicU64, u64)> {
    Some((MARKS.get(usize::try_from(fd).ok()? / 64)?, 1 << (fd % 64)))
}

#[inline]
pub fn is_device(fd: c_int) -> bool {
    mark(fd).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
}

/// The device behind a descriptor. Call it inside [`without_cancellation`].
#[inline]
pub fn get(fd: c_int) -> Option<Arc<Device>> {
    let key = (fd, EDITS.load(Relaxed));
    let look_up = || TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&fd).cloned();
    let recall = |last: &Cell<Option<Found>>| {
        let known = last.take().filter(|(known, _)| *known == key);
        let found = known.or_else(|| Some((key, Arc::downgrade(&look_up()?))))?;
        let device = found.1.upgrade();
        last.set(Some(found));
        device
    };
    // A thread's own variables are gone when its last destructors run.
    LAST_FOUND.try_with(recall).unwrap_or_else(|_| look_up())
}

/// Call it inside [`without_cancellation`].
pub fn insert(fd: c_int, device: Arc<Device>) -> Result<(), Errno> {
    extern "C" fn before_fork() {
        FORKING.set(Some(table()));
    }
    extern "C" fn in_parent() {
        FORKING.take();
    }
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        FORKING.take();
    }
    static WATCH_FORKS: Once = Once::new();
    WATCH_FORKS.call_once(|| {
        // SAFETY: the handlers only take and release a lock that no hook holds while it forks.
        _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) }
    });
    let (word, bit) = mark(fd).ok_or(Errno::MFILE)?;
    let stale = table().insert(fd, device);
    word.fetch_or(bit, Relaxed);
    drop(stale);
    Ok(())
}

/// Forgets descriptors that are about to be closed. Gives an `issm` that was among them.
fn forget(range: RangeInclusive<c_int>) -> Option<StandIn> {
    without_cancellation(|| {
        // A child of `vfork` shares the table with its parent, whose descriptors stay open.
        let may_forget =
            |device: &Device| device.opener == getpid() || device.forks != FORKS.load(Relaxed);
        let mut forgotten = Vec::new();
        let mut table = table();
        while let Some((&fd, _)) = table.range(range.clone()).find(|(_, device)| may_forget(device))
        {
            mark(fd).into_iter().for_each(|(word, bit)| _ = word.fetch_and(!bit, Relaxed));
            forgotten.extend(table.remove(&fd));
        }
        // Closing a device closes a socket, which comes back here.
        drop(table);
        forgotten.iter().find(|device| device.is_issm()).map(|issm| issm.stand_in.clone())
    })
}

/// A descriptor that libc has just handed out is no device, even if a device of that number was
/// closed by a call that has no hook.
pub fn note_new(fd: c_int) -> c_int {
    if is_device(fd) {
        forget(fd..=fd);
    }
    fd
}

fn duplicated(old: c_int, new: c_int) -> c_int {
    if new >= 0 && new != old {
        note_new(new);
        if is_device(old) {
            without_cancellation(|| {
                get(old)
                    .filter(|device| device.opener == getpid())
                    .map(|device| insert(new, device))
            });
        }
    }
    new
}

unsafe fn control(
    real: unsafe extern "C-unwind" fn(c_int, c_int, ...) -> c_int,
    fd: c_int,
    command: c_int,
    argument: usize,
) -> c_int {
    // SAFETY: the arguments are passed on as they came.
    let result = unsafe { real(fd, command, argument) };
    if matches!(command, libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) {
        duplicated(fd, result)
    } else {
        result
    }
}

hooks! {
    fn close(fd: c_int) -> c_int {
        let issm = if is_device(fd) { forget(fd..=fd) } else { None };
        let result = real!(close(c_int) -> c_int)(fd);
        if let Some(issm) = issm {
            without_cancellation(move || issm.wait_until_released());
        }
        result
    }

    fn close_range(first: c_uint, last: c_uint, flags: c_int) -> c_int {
        if first <= last && flags as c_uint & libc::CLOSE_RANGE_CLOEXEC == 0 {
            forget(first.try_into().unwrap_or(c_int::MAX)..=last.try_into().unwrap_or(c_int::MAX));
        }
        real!(close_range(c_uint, c_uint, c_int) -> c_int)(first, last, flags)
    }

    fn closefrom(first: c_int) -> () {
        forget(first..=c_int::MAX);
        real!(closefrom(c_int) -> ())(first);
    }

    fn dup(old: c_int) -> c_int {
        duplicated(old, real!(dup(c_int) -> c_int)(old))
    }

    fn dup2(old: c_int, new: c_int) -> c_int {
        duplicated(old, real!(dup2(c_int, c_int) -> c_int)(old, new))
    }

    fn dup3(old: c_int, new: c_int, flags: c_int) -> c_int {
        duplicated(old, real!(dup3(c_int, c_int, c_int) -> c_int)(old, new, flags))
    }

    fn fcntl(fd: c_int, command: c_int, argument: usize) -> c_int {
        control(real!(fcntl(c_int, c_int; ...) -> c_int), fd, command, argument)
    }

    fn fcntl64(fd: c_int, command: c_int, argument: usize) -> c_int {
        control(real!(fcntl64(c_int, c_int; ...) -> c_int), fd, command, argument)
    }
}
