//! Hooks: functions that have the names of libc's, so that a program calls them instead.

use std::ffi::c_int;

use rustix::io::Errno;

/// The function of this name in the next library that has one, which is usually libc.
///
/// It is looked up on first use. `...` after the types marks a variadic function.
macro_rules! real {
    ($name:ident($($type:ty),*) -> $result:ty) => {
        real!(@find $name, unsafe extern "C-unwind" fn($($type),*) -> $result)
    };
    ($name:ident($($type:ty),*; ...) -> $result:ty) => {
        real!(@find $name, unsafe extern "C-unwind" fn($($type),*, ...) -> $result)
    };
    (@find $name:ident, $function:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        static FOUND: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if FOUND.load(Relaxed).is_null() {
            FOUND.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
        }
        // Whoever called the hook was linked against a library that has the function.
        std::mem::transmute::<*mut std::ffi::c_void, Option<$function>>(FOUND.load(Relaxed))
            .unwrap_or_else(|| std::process::abort())
    }};
}

/// Defines hooks. Their bodies may do what the C function's contract allows with its arguments.
macro_rules! hooks {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of the C function of this name.
            unsafe { $body }
        }
    )*};
}

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

const CANCEL_DISABLE: c_int = 1;

/// Runs madlab's own code, with `pthread_cancel` put off until that returns. The code holds locks,
/// and makes calls at which a thread could be cancelled. `errno` is left as it was.
#[inline]
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    let mut state = 0;
    // SAFETY: both calls get a valid state and a place for the old one; errno is this thread's.
    unsafe {
        pthread_setcancelstate(CANCEL_DISABLE, &raw mut state);
        let errno = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = errno;
        pthread_setcancelstate(state, &raw mut state);
        result
    }
}

/// Fails as a C function does: sets `errno`, and gives `value` to be returned.
pub fn fail<T>(errno: Errno, value: T) -> T {
    // SAFETY: errno is this thread's own.
    unsafe { *libc::__errno_location() = errno.raw_os_error() };
    value
}
