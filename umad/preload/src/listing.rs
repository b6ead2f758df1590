//! Listing `/sys/class`, `/sys/devices` and `/dev` with the lab's entries in place of this machine's own.
//!
//! libc's `scandir` and `glob` do not come through the hooks of `opendir` and `readdir` by
//! themselves, so they are led there.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{AT_FDCWD, DIR};
use madlab_loader::{PREFIX, Parent};
use rustix::fs::{AtFlags, CWD};
use rustix::io::Errno;

use crate::hook::{fail, without_cancellation};
use crate::interruptions;
use crate::paths::{c_bytes, parent_at, redirect, root};
use crate::status::is_device_at;

/// A directory stream that has given all its real entries, and goes on with the lab's.
struct Tail {
    stream: usize,
    given: usize,
    /// The entry that was given last. It has the room and the alignment of either kind of entry.
    entry: Box<libc::dirent64>,
}

static TAILS: Mutex<Vec<Tail>> = Mutex::new(Vec::new());
/// A program that never lists these directories never takes the lock.
static HAS_HAD_TAILS: AtomicBool = AtomicBool::new(false);

fn tails() -> MutexGuard<'static, Vec<Tail>> {
    TAILS.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe fn parent_of(stream: *mut DIR) -> Option<Parent> {
    // SAFETY: the caller passes an open stream.
    root().and_then(|_| without_cancellation(|| parent_at(unsafe { libc::dirfd(stream) }, b"")))
}

/// The name of the lab's next entry in a stream, and memory for it that lasts until the next call.
fn next_of_lab(stream: *mut DIR, parent: Parent) -> Option<(&'static str, *mut libc::dirent64)> {
    HAS_HAD_TAILS.store(true, Relaxed);
    let mut tails = tails();
    let index = tails.iter().position(|tail| tail.stream == stream.addr()).unwrap_or_else(|| {
        // SAFETY: an entry has only integers.
        let entry = Box::new(unsafe { std::mem::zeroed() });
        tails.push(Tail { stream: stream.addr(), given: 0, entry });
        tails.len() - 1
    });
    let tail = &mut tails[index];
    let name = parent.entries().get(tail.given)?;
    tail.given += 1;
    Some((name, &raw mut *tail.entry))
}

fn forget(stream: *mut DIR) {
    if HAS_HAD_TAILS.load(Relaxed) {
        without_cancellation(|| tails().retain(|tail| tail.stream != stream.addr()));
    }
}

/// glibc's `glob_t`, whose last fields the `libc` crate keeps private.
#[repr(C)]
struct Glob<Entry, Status> {
    count: usize,
    paths: *mut *mut c_char,
    reserved: usize,
    flags: c_int,
    close: unsafe extern "C-unwind" fn(*mut DIR) -> c_int,
    read: unsafe extern "C-unwind" fn(*mut DIR) -> *mut Entry,
    open: unsafe extern "C" fn(*const c_char) -> *mut DIR,
    lstat: unsafe extern "C" fn(*const c_char, *mut Status) -> c_int,
    stat: unsafe extern "C" fn(*const c_char, *mut Status) -> c_int,
}

type Filter<Entry> = Option<unsafe extern "C-unwind" fn(*const Entry) -> c_int>;
type Compare = Option<unsafe extern "C" fn(*const c_void, *const c_void) -> c_int>;

/// Each of these calls has a plain form and a 64-bit one, with structs of their own.
macro_rules! listers {
    ($($readdir:ident $scandir:ident $glob:ident $entry:ident $stat:ident;)*) => {$(hooks! {
        fn $readdir(stream: *mut DIR) -> *mut libc::$entry {
            loop {
                let entry = interruptions::list(|| real!($readdir(*mut DIR) -> *mut libc::$entry)(stream));
                if entry.is_null() {
                    break;
                }
                // A real entry may be shorter than its struct, so no reference is made to it.
                let name = CStr::from_ptr((&raw const (*entry).d_name).cast()).to_bytes();
                let is_hidden = name.starts_with(PREFIX)
                    && parent_of(stream).is_some_and(|parent| parent.redirects(name));
                if (*entry).d_type == libc::DT_REG && is_device_at(libc::dirfd(stream), (&raw const (*entry).d_name).cast()) {
                    (*entry).d_type = libc::DT_CHR;
                }
                if !is_hidden {
                    return entry;
                }
            }
            let next = parent_of(stream).and_then(|parent| without_cancellation(|| next_of_lab(stream, parent)));
            let Some((name, memory)) = next else { return std::ptr::null_mut() };
            let mut entry = libc::$entry {
                // An inode of 0 would mark the entry as deleted.
                d_ino: 1,
                d_off: 0,
                d_reclen: size_of::<libc::$entry>() as u16,
                d_type: libc::DT_DIR,
                d_name: [0; _],
            };
            entry.d_name.iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from as c_char);
            memory.cast::<libc::$entry>().write(entry);
            memory.cast()
        }

        fn $scandir(path: *const c_char, list: *mut *mut *mut libc::$entry, filter: Filter<libc::$entry>, compare: Compare) -> c_int {
            let parent = root().and(c_bytes(path)).and_then(|path| without_cancellation(|| parent_at(AT_FDCWD, path)));
            let ours = redirect(path);
            // The lab's directories are read here too, so that their devices have the right type.
            if parent.is_none() && ours.is_none() {
                return real!($scandir(*const c_char, *mut *mut *mut libc::$entry, Filter<libc::$entry>, Compare) -> c_int)(path, list, filter, compare);
            }
            let stream = libc::opendir(path);
            if stream.is_null() {
                return -1;
            }
            let copies: Vec<_> = std::iter::repeat_with(|| $readdir(stream))
                .take_while(|entry| !entry.is_null())
                .filter(|&entry| filter.is_none_or(|filter| filter(entry) != 0))
                .map(|entry| copy_for_caller(entry, (*entry).d_reclen.into()))
                .collect();
            closedir(stream);
            give_sorted(&copies, list, compare)
        }

        fn $glob(pattern: *const c_char, flags: c_int, on_error: *mut c_void, found: *mut Glob<libc::$entry, libc::$stat>) -> c_int {
            unsafe extern "C" fn stat<const FLAGS: c_int>(path: *const c_char, status: *mut libc::$stat) -> c_int {
                // SAFETY: `glob` passes a C string, and a struct that can be written.
                unsafe { write_mode(path, AtFlags::from_bits_retain(FLAGS as _), &raw mut (*status).st_mode) }
            }
            let real = real!($glob(*const c_char, c_int, *mut c_void, *mut Glob<libc::$entry, libc::$stat>) -> c_int);
            if flags & libc::GLOB_ALTDIRFUNC != 0 || found.is_null() {
                return real(pattern, flags, on_error, found);
            }
            // The struct may be uninitialised, so its fields are only written.
            (&raw mut (*found).close).write(closedir);
            (&raw mut (*found).read).write($readdir);
            (&raw mut (*found).open).write(libc::opendir);
            (&raw mut (*found).lstat).write(stat::<{ libc::AT_SYMLINK_NOFOLLOW }>);
            (&raw mut (*found).stat).write(stat::<0>);
            let result = real(pattern, flags | libc::GLOB_ALTDIRFUNC, on_error, found);
            if result == 0 {
                (*found).flags &= !libc::GLOB_ALTDIRFUNC;
            }
            result
        }
    })*};
}

listers! {
    readdir scandir glob dirent stat;
    readdir64 scandir64 glob64 dirent64 stat64;
}

/// The part of `stat` that `glob` uses. libc's own is not called, as glibc before 2.33 exports none.
unsafe fn write_mode(path: *const c_char, flags: AtFlags, mode: *mut libc::mode_t) -> c_int {
    // SAFETY: `glob` passes a C string, and a `stat` that can be written.
    unsafe {
        let ours = redirect(path);
        let path = ours.as_deref().unwrap_or(CStr::from_ptr(path));
        match rustix::io::retry_on_intr(|| rustix::fs::statat(CWD, path, flags)) {
            Ok(status) => mode.write(status.st_mode),
            Err(errno) => return fail(errno, -1),
        }
    }
    0
}

/// Copies `len` bytes to memory that the program frees. Gives null if there is none.
unsafe fn copy_for_caller<T>(source: *const T, len: usize) -> *mut T {
    // SAFETY: the caller has `len` bytes at `source`, and the copy has room for as many.
    unsafe {
        let copy = libc::malloc(len.max(1));
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(source.cast(), len);
        }
        copy.cast()
    }
}

/// Ends a `scandir`: hands its entries over in an array that the program frees.
unsafe fn give_sorted<T>(entries: &[*mut T], list: *mut *mut *mut T, compare: Compare) -> c_int {
    // SAFETY: the entries are from `malloc` or null, and the caller's `list` can be written.
    unsafe {
        let array = copy_for_caller(entries.as_ptr(), size_of_val(entries));
        if array.is_null() || entries.iter().any(|entry| entry.is_null()) {
            entries.iter().for_each(|entry| libc::free(entry.cast()));
            libc::free(array.cast());
            return fail(Errno::NOMEM, -1);
        }
        if compare.is_some() {
            libc::qsort(array.cast(), entries.len(), size_of::<*mut T>(), compare);
        }
        list.write(array);
    }
    entries.len() as c_int
}

hooks! {
    fn rewinddir(stream: *mut DIR) -> () {
        forget(stream);
        real!(rewinddir(*mut DIR) -> ())(stream);
    }

    fn closedir(stream: *mut DIR) -> c_int {
        forget(stream);
        real!(closedir(*mut DIR) -> c_int)(stream)
    }
}
