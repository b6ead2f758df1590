//! Which of a program's descriptors are the lab's devices and counters.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, PoisonError, RwLock, RwLockWriteGuard, Weak};

use madlab_umad::device::{DeviceFile, StandIn};
use madlab_umad::remote::Connection;
use rustix::io::Errno;
use rustix::process::{Pid, getpid};

use crate::hook::without_cancellation;
use crate::interruptions;

/// Linux's own default limit on a descriptor's number.
pub const MAX_DESCRIPTORS: usize = 1 << 20;

/// An open stand-in. Duplicates of a descriptor share it.
#[derive(Debug)]
pub struct Device {
    pub kind: Kind,
    pub stand_in: StandIn,
    /// Where the stand-in is.
    pub path: PathBuf,
    /// The device and inode of the program's descriptor. `fclose` comes by no hook, so by now its
    /// number may be that of another file.
    pub identity: (u64, u64),
    opener: Pid,
    forks: u32,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a MAD's path would have one more pointer to follow")]
pub enum Kind {
    Umad(DeviceFile<Connection>),
    /// It is held for as long as its socket is open.
    Issm,
    /// It is brought up to date before it is read from its start.
    Counter,
    /// The kernel can carry out its reads and writes.
    File,
}

/// One bit for each descriptor, so that calls on those that are not in the table take no lock.
struct Marks([AtomicU64; MAX_DESCRIPTORS / 64]);

type Table = BTreeMap<c_int, Arc<Device>>;
/// A descriptor, [`EDITS`] before it was looked up, and its device.
type Found = ((c_int, u64), Weak<Device>);

static TABLE: RwLock<Table> = RwLock::new(BTreeMap::new());
/// How often the table has been locked for writing.
static EDITS: AtomicU64 = AtomicU64::new(0);
/// The `umad` and `issm` devices in the table.
static DEVICES: Marks = Marks([const { AtomicU64::new(0) }; _]);
/// Its other entries.
static FILES: Marks = Marks([const { AtomicU64::new(0) }; _]);
/// How many forks lie between the first process and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Saves a thread that keeps to one descriptor the table's lock.
    static LAST_FOUND: Cell<Option<Found>> = const { Cell::new(None) };
    /// Held across a fork, so that the child does not inherit the lock in another thread's hands.
    static FORKING: Cell<Option<RwLockWriteGuard<'static, Table>>> = const { Cell::new(None) };
}

impl Device {
    pub fn new(kind: Kind, (stand_in, path): (StandIn, PathBuf), identity: (u64, u64)) -> Self {
        Self { kind, stand_in, path, identity, opener: getpid(), forks: FORKS.load(Relaxed) }
    }

    /// The file to make calls on. A child of `fork` cannot use its parent's rings.
    #[inline]
    pub fn umad(&self) -> Result<&DeviceFile<Connection>, Errno> {
        let Kind::Umad(file) = &self.kind else { return Err(Errno::INVAL) };
        if self.forks == FORKS.load(Relaxed) { Ok(file) } else { Err(Errno::IO) }
    }

    pub fn is_issm(&self) -> bool {
        matches!(self.kind, Kind::Issm)
    }
}

fn table() -> RwLockWriteGuard<'static, Table> {
    let table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
    EDITS.fetch_add(1, Relaxed);
    table
}

impl Marks {
    #[inline]
    fn place(&self, fd: c_int) -> Option<(&AtomicU64, u64)> {
        Some((self.0.get(usize::try_from(fd).ok()? / 64)?, 1 << (fd % 64)))
    }

    #[inline]
    fn has(&self, fd: c_int) -> bool {
        self.place(fd).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
    }
}

fn unmark(fd: c_int) {
    for (word, bit) in [&DEVICES, &FILES].into_iter().filter_map(|marks| marks.place(fd)) {
        word.fetch_and(!bit, Relaxed);
    }
}

/// Whether a descriptor is a `umad` or `issm` device.
#[inline]
pub fn is_device(fd: c_int) -> bool {
    DEVICES.has(fd)
}

/// Whether it is another of the stand-ins.
#[inline]
pub fn is_file(fd: c_int) -> bool {
    FILES.has(fd)
}

#[inline]
pub fn is_stand_in(fd: c_int) -> bool {
    is_device(fd) || is_file(fd)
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
    let marks = match device.kind {
        Kind::Umad(_) | Kind::Issm => &DEVICES,
        Kind::Counter | Kind::File => &FILES,
    };
    let (word, bit) = marks.place(fd).ok_or(Errno::MFILE)?;
    unmark(fd);
    let stale = table().insert(fd, device);
    word.fetch_or(bit, Relaxed);
    drop(stale);
    Ok(())
}

/// Forgets descriptors that are about to be closed. Gives one whose closing the lab has to hear of.
fn forget(range: RangeInclusive<c_int>) -> Option<StandIn> {
    without_cancellation(|| {
        // A child of `vfork` shares the table with its parent, whose descriptors stay open.
        let may_forget =
            |device: &Device| device.opener == getpid() || device.forks != FORKS.load(Relaxed);
        let mut forgotten = Vec::new();
        let mut table = table();
        while let Some((&fd, _)) = table.range(range.clone()).find(|(_, device)| may_forget(device))
        {
            unmark(fd);
            forgotten.extend(table.remove(&fd));
        }
        // Closing a device closes a socket, which comes back here.
        drop(table);
        let awaited =
            forgotten.iter().find(|device| matches!(device.kind, Kind::Issm | Kind::File));
        awaited.map(|device| device.stand_in.clone())
    })
}

/// A descriptor that libc has just handed out is no device, even if a device of that number was
/// closed by a call that has no hook.
pub fn note_new(fd: c_int) -> c_int {
    if is_stand_in(fd) {
        forget(fd..=fd);
    }
    fd
}

fn duplicated(old: c_int, new: c_int) -> c_int {
    if new >= 0 && new != old {
        note_new(new);
        if is_stand_in(old) {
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
        let awaited = if is_stand_in(fd) { forget(fd..=fd) } else { None };
        let result = interruptions::close(fd, || real!(close(c_int) -> c_int)(fd));
        if let Some(stand_in) = awaited {
            without_cancellation(move || stand_in.wait_until_released());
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
