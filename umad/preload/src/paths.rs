//! Leading the kernel's paths into the lab's directory.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use crate::hook::without_cancellation;

/// The directory that stands for `/`, unless this process is not under `madlab exec`.
pub fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var_os("MADLAB_ROOT").map(Into::into)).as_deref()
}

/// Reads the variable before the program can clear its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        root();
    }
    at_load
};

/// The stand-in for a path that is InfiniBand's. Other paths cost no allocation, so the hooks stay
/// safe in signal handlers.
pub unsafe fn redirect(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller passes a C string, or null.
    let bytes = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes())?;
    let mut parts = Path::new(OsStr::from_bytes(bytes)).components().map(Component::as_os_str);
    let is_device = parts.next()? == "/"
        && match parts.next()?.as_bytes() {
            b"sys" => {
                parts.next()? == "class" && parts.next()?.as_bytes().starts_with(b"infiniband")
            }
            b"dev" => parts.next()? == "infiniband",
            _ => false,
        };
    let root = is_device.then(root)??;
    without_cancellation(|| CString::new([root.as_os_str().as_bytes(), bytes].concat()).ok())
}

/// Hooks that only change a path, which comes after the arguments in brackets.
macro_rules! redirected {
    ($($($name:ident)|+ = $arguments:tt -> $result:ty;)*) => {
        $($(redirected!(@one $name $arguments -> $result);)+)*
    };
    (@one $name:ident([$($before:ident: $early:ty),*] $($after:ident: $late:ty),*) -> $result:ty) => {
        hooks! {
            fn $name($($before: $early,)* path: *const c_char $(, $after: $late)*) -> $result {
                let ours = redirect(path);
                let path = ours.as_deref().map_or(path, CStr::as_ptr);
                real!($name($($early,)* *const c_char $(, $late)*) -> $result)($($before,)* path $(, $after)*)
            }
        }
    };
}

type Out = *mut c_void;

redirected! {
    opendir = ([]) -> Out;
    chdir = ([]) -> c_int;
    scandir | scandir64 = ([] list: Out, filter: Out, compare: Out) -> c_int;
    access | eaccess | euidaccess = ([] mode: c_int) -> c_int;
    faccessat = ([folder: c_int] mode: c_int, flags: c_int) -> c_int;
    stat | stat64 | lstat | lstat64 = ([] out: Out) -> c_int;
    fstatat | fstatat64 = ([folder: c_int] out: Out, flags: c_int) -> c_int;
    statx = ([folder: c_int] flags: c_int, mask: c_uint, out: Out) -> c_int;
    __xstat | __xstat64 | __lxstat | __lxstat64 = ([version: c_int] out: Out) -> c_int;
    __fxstatat | __fxstatat64 = ([version: c_int, folder: c_int] out: Out, flags: c_int) -> c_int;
    readlink = ([] out: Out, len: usize) -> isize;
    readlinkat = ([folder: c_int] out: Out, len: usize) -> isize;
    realpath = ([] out: Out) -> Out;
    __realpath_chk = ([] out: Out, len: usize) -> Out;
    getxattr | lgetxattr = ([] name: Out, out: Out, len: usize) -> isize;
    listxattr | llistxattr = ([] out: Out, len: usize) -> isize;
}
