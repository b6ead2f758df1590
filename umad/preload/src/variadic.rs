//! `execl`, `execlp` and `execle`, whose arguments are a list and not an array.
//!
//! Stable Rust cannot define a variadic function, so a few instructions make the array.

use std::arch::naked_asm;
use std::ffi::{c_char, c_int};

use crate::children::{Strings, strings};

/// Defines a hook that calls `$with_array` with its first argument and an array of the others.
///
/// Five of those come in registers, and the rest on the stack above the return address. The five are
/// pushed in the place of that address, and so join the rest.
macro_rules! with_array {
    ($($name:ident => $with_array:path;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "pop r11",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push r11",
                "call {}",
                "pop r11",
                "add rsp, 40",
                "push r11",
                "ret",
                sym $with_array,
            )
        }
    )*};
}

with_array! {
    execl => by_path;
    execlp => by_name;
    execle => with_environment;
}

unsafe extern "C" fn by_path(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller of `execl` passes C strings, and then null.
    unsafe { libc::execv(path, arguments) }
}

unsafe extern "C" fn by_name(name: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller of `execlp` passes C strings, and then null.
    unsafe { libc::execvp(name, arguments) }
}

unsafe extern "C" fn with_environment(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller of `execle` passes C strings, null, and then the environment.
    unsafe {
        let environment = arguments.add(strings(arguments).count() + 1).cast::<Strings>().read();
        libc::execve(path, arguments, environment)
    }
}
