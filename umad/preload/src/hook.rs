//! Standing in for a function of libc.

use std::ffi::c_int;

use rustix::io::Errno;

/// The function that a hook stands in for, as the next library has it.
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

/// Runs our own code, which a thread must not be cancelled in. It leaves `errno` alone.
#[inline]
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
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

/// Sets `errno`, and gives `value`.
pub fn fail<T>(errno: Errno, value: T) -> T {
    // SAFETY: errno is this thread's own.
    unsafe { *libc::__errno_location() = errno.raw_os_error() };
    value
}
