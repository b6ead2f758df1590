//! Running a program: passing signals on, and leaving none of its processes behind.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

use super::program::NOT_FOUND;
use crate::failure::{Failure, Outcome};
use crate::signals::unless_ignored;

/// What is left running gets this long to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const NOT_EXECUTABLE: u8 = 126;

type Signals = SignalsInfo<WithOrigin>;

/// From here on signals are kept for [`run`], and cannot end us with files still to remove.
pub(super) fn listen() -> Outcome<Signals> {
    let passed_on = [SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
    Ok(Signals::new(unless_ignored([SIGHUP]).chain(passed_on).chain([SIGCHLD]))?)
}

pub(super) fn run(mut command: Command, mut signals: Signals) -> Outcome<ExitStatus> {
    // A daemon that leaves its parent becomes our child, and not init's.
    process::set_child_subreaper(Some(process::getpid())).map_err(io::Error::from)?;
    #[allow(unsafe_code)]
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    let child = command.spawn().map_err(|error| {
        let status =
            if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE };
        Failure::with_status(
            status,
            format!("cannot run {}: {error}", command.get_program().display()),
        )
    })?;
    let child = Pid::from_child(&child);
    crate::commands::serve::allow_many_clients();
    loop {
        while let Ok(Some((ended, status))) = process::wait(WaitOptions::NOHANG) {
            if ended == child {
                end_the_rest();
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
        }
        // What a terminal sends, it sends to the program too.
        for origin in signals
            .wait()
            .filter(|origin| origin.signal != SIGCHLD && origin.cause != Cause::Kernel)
        {
            _ = Signal::from_named_raw(origin.signal)
                .map(|signal| process::kill_process(child, signal));
        }
    }
}

/// Ends our children, and theirs as they become ours.
fn end_the_rest() {
    let (started, mut asked) = (Instant::now(), Vec::new());
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) if started.elapsed() < 3 * GRACE => {}
            _ => return,
        }
        for child in children() {
            if started.elapsed() > GRACE {
                _ = process::kill_process(child, Signal::KILL);
            } else if !asked.contains(&child) {
                asked.push(child);
                _ = process::kill_process(child, Signal::TERM);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let child = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The parent comes second after the program's name, which may hold anything.
        let parent =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)? == own;
        parent.then_some(pid)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Ends this process as the program ended, but without a core dump of its own.
pub(super) fn die_of(signal: i32) {
    _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if signal == SIGKILL {
        _ = process::kill_process(process::getpid(), Signal::KILL);
    }
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
