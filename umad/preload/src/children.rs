//! Keeping the programs that a program starts in the lab.
//!
//! A child that is given another environment, as by `env -i`, gets the library's variables back. One
//! that the library cannot be loaded into is refused if this machine has real adapters.
//!
//! These hooks also run in a child of `vfork`, on its parent's heap. They allocate nothing unless a
//! variable is missing or there are real adapters.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::sync::OnceLock;

use libc::{FILE, pid_t};
use madlab_loader::{
    Launch, ROOT_VARIABLE, Refusal, Variables, has_real_adapters, is_noexec, is_under_filter,
};
use rustix::fs::Access;
use rustix::io::Errno;

use crate::hook::{fail, without_cancellation};
use crate::paths::{c_bytes, host_directory};

/// An array of C strings that ends with null.
pub type Strings = *const *const c_char;

unsafe extern "C" {
    static mut environ: Strings;
}

/// This copy of the library.
pub struct Library {
    path: &'static [u8],
    header: &'static [u8],
}

impl Library {
    pub fn path(&self) -> &'static Path {
        Path::new(OsStr::from_bytes(self.path))
    }
}

pub fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    let find = || {
        let mut info = MaybeUninit::uninit();
        // SAFETY: on success `dladdr` fills `info` with the name of the library that holds the
        // address, and with where its file is mapped. A preloaded library is never unloaded.
        unsafe {
            let is_found = libc::dladdr((&raw const LIBRARY).cast(), info.as_mut_ptr()) != 0;
            let info = is_found.then(|| info.assume_init())?;
            let header =
                std::slice::from_raw_parts(info.dli_fbase.cast(), size_of::<libc::Elf64_Ehdr>());
            Some(Library { path: c_bytes(info.dli_fname)?, header })
        }
    };
    LIBRARY.get_or_init(find).as_ref()
}

/// How a call names the program to start.
#[derive(Clone, Copy)]
enum Program {
    Path(*const c_char),
    /// It is looked up in `PATH`.
    Name(*const c_char),
    /// A path from a directory's descriptor, or if that is empty, the descriptor's own file.
    At(c_int, *const c_char),
}

impl Program {
    unsafe fn file(self, launch: Launch<'_>) -> Option<PathBuf> {
        let (Self::Path(text) | Self::Name(text) | Self::At(_, text)) = self;
        // SAFETY: the caller passes a C string, or null.
        let text = OsStr::from_bytes(unsafe { c_bytes(text) }?);
        match self {
            Self::Path(_) | Self::At(libc::AT_FDCWD, _) => Some(text.into()),
            Self::Name(_) => launch.find(text),
            Self::At(fd, _) if text.is_empty() => Some(format!("/proc/self/fd/{fd}").into()),
            Self::At(fd, _) => Some(Path::new(&format!("/proc/self/fd/{fd}")).join(text)),
        }
    }
}

/// The strings of an array. Linux takes a null array for an empty one.
pub unsafe fn strings<'a>(array: Strings) -> impl Iterator<Item = &'a [u8]> {
    // SAFETY: the caller passes null, or an array of C strings that ends with null.
    (0..).map_while(move |index| unsafe {
        if array.is_null() { None } else { c_bytes(*array.add(index)) }
    })
}

/// Says why on standard error if the program would find this machine's real adapters.
unsafe fn is_refused(
    program: Program,
    arguments: Strings,
    variables: Variables<'_>,
    own: &Library,
) -> bool {
    if variables.leave_the_lab() || !has_real_adapters() || is_under_filter() {
        return false;
    }
    let path = std::env::var_os("PATH");
    let launch = Launch { path: path.as_deref(), directory: None, library_header: own.header };
    // SAFETY: the caller's program is named by a C string, or by null.
    let Some(file) = (unsafe { program.file(launch) }).filter(|file| file.is_file()) else {
        return false;
    };
    let library = Path::new(OsStr::from_bytes(variables.library().unwrap_or(own.path)));
    // `access` goes by the real user, who is all that is left after the start.
    let verdict = if rustix::fs::access(library, Access::READ_OK).is_err() || is_noexec(library) {
        Err(Refusal::LibraryOutOfReach(library.into()))
    } else {
        // SAFETY: the caller passes arguments as `execve` takes them.
        launch.check(&file, unsafe { strings(arguments) }.skip(1).map(OsStr::from_bytes))
    };
    let Err(reason) = verdict else { return false };
    let message = format!(
        "madlab: {file:?} {reason}, so it would find this machine's real adapters and not the \
         lab's; use `madlab exec --intercept syscalls`, or to run it outside the lab, give it an \
         empty {ROOT_VARIABLE}\n"
    );
    _ = rustix::io::write(std::io::stderr(), message.as_bytes());
    true
}

fn corrections(variables: Variables<'_>) -> Vec<(&'static str, Vec<u8>)> {
    let Some((root, own)) = host_directory().zip(library()) else { return Vec::new() };
    variables.corrections(root.as_os_str().as_bytes(), own.path)
}

/// Calls `start` with an environment that keeps the program in the lab, unless that is refused.
unsafe fn start_in_lab(
    program: Program,
    arguments: Strings,
    environment: Strings,
    start: impl FnOnce(Strings) -> c_int,
) -> Option<c_int> {
    let Some(own) = host_directory().and(library()) else { return Some(start(environment)) };
    // SAFETY: the caller passes an environment as `execve` takes it.
    let entries = || unsafe { strings(environment) };
    let variables = Variables::among(entries());
    // SAFETY: the caller's program is named by a C string, or by null.
    if without_cancellation(|| unsafe { is_refused(program, arguments, variables, own) }) {
        return None;
    }
    let corrections = corrections(variables);
    if corrections.is_empty() {
        return Some(start(environment));
    }
    let is_corrected = |entry: &[u8]| {
        let name = entry.split(|&byte| byte == b'=').next();
        corrections.iter().any(|(corrected, _)| name == Some(corrected.as_bytes()))
    };
    let added: Vec<_> = corrections
        .iter()
        .filter_map(|(name, value)| CString::new([name.as_bytes(), b"=", value].concat()).ok())
        .collect();
    // Each slice is the whole of a C string, so its null still follows it.
    let kept = entries().filter(|entry| !is_corrected(entry)).map(|entry| entry.as_ptr().cast());
    let corrected: Vec<_> =
        kept.chain(added.iter().map(|entry| entry.as_ptr())).chain([null()]).collect();
    Some(start(corrected.as_ptr()))
}

/// `system` and `popen` give the shell this process's own environment, so that is corrected. False
/// if the shell is refused.
fn prepare_for_shell() -> bool {
    // SAFETY: `environ` is libc's array of the environment's entries.
    let variables = Variables::among(unsafe { strings(environ) });
    // SAFETY: the shell is named by a C string.
    let refuses =
        |own| unsafe { is_refused(Program::Path(c"/bin/sh".as_ptr()), null(), variables, own) };
    if without_cancellation(|| host_directory().and(library()).is_some_and(refuses)) {
        return false;
    }
    for (name, value) in corrections(variables) {
        if let (Ok(name), Ok(value)) = (CString::new(name), CString::new(value)) {
            // SAFETY: both are C strings. A variable is missing only in a program that changes its
            // own environment, which it cannot do while other threads read that.
            unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
        }
    }
    true
}

fn refused() -> c_int {
    fail(Errno::PERM, -1)
}

type Opaque = *const c_void;

hooks! {
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        let real = real!(execve(*const c_char, Strings, Strings) -> c_int);
        start_in_lab(Program::Path(path), arguments, environment, |environment| real(path, arguments, environment))
            .unwrap_or_else(refused)
    }

    fn execv(path: *const c_char, arguments: Strings) -> c_int {
        execve(path, arguments, environ)
    }

    fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        let real = real!(execvpe(*const c_char, Strings, Strings) -> c_int);
        start_in_lab(Program::Name(name), arguments, environment, |environment| real(name, arguments, environment))
            .unwrap_or_else(refused)
    }

    fn execvp(name: *const c_char, arguments: Strings) -> c_int {
        execvpe(name, arguments, environ)
    }

    fn fexecve(fd: c_int, arguments: Strings, environment: Strings) -> c_int {
        let real = real!(fexecve(c_int, Strings, Strings) -> c_int);
        start_in_lab(Program::At(fd, c"".as_ptr()), arguments, environment, |environment| real(fd, arguments, environment))
            .unwrap_or_else(refused)
    }

    fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int {
        let real = real!(execveat(c_int, *const c_char, Strings, Strings, c_int) -> c_int);
        start_in_lab(Program::At(folder, path), arguments, environment, |environment| real(folder, path, arguments, environment, flags))
            .unwrap_or_else(refused)
    }

    fn posix_spawn(pid: *mut pid_t, path: *const c_char, actions: Opaque, attributes: Opaque, arguments: Strings, environment: Strings) -> c_int {
        let real = real!(posix_spawn(*mut pid_t, *const c_char, Opaque, Opaque, Strings, Strings) -> c_int);
        start_in_lab(Program::Path(path), arguments, environment, |environment| real(pid, path, actions, attributes, arguments, environment))
            .unwrap_or(libc::EPERM)
    }

    fn posix_spawnp(pid: *mut pid_t, name: *const c_char, actions: Opaque, attributes: Opaque, arguments: Strings, environment: Strings) -> c_int {
        let real = real!(posix_spawnp(*mut pid_t, *const c_char, Opaque, Opaque, Strings, Strings) -> c_int);
        start_in_lab(Program::Name(name), arguments, environment, |environment| real(pid, name, actions, attributes, arguments, environment))
            .unwrap_or(libc::EPERM)
    }

    fn system(command: *const c_char) -> c_int {
        if !prepare_for_shell() {
            return refused();
        }
        real!(system(*const c_char) -> c_int)(command)
    }

    fn popen(command: *const c_char, mode: *const c_char) -> *mut FILE {
        if !prepare_for_shell() {
            return fail(Errno::PERM, std::ptr::null_mut());
        }
        real!(popen(*const c_char, *const c_char) -> *mut FILE)(command, mode)
    }
}
