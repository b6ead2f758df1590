//! `madlab::exec`, as a Rust program calls it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use madlab::exec::{Command, ExecError};
use madlab::{Lab, Limits, SubnetManager};

use crate::Bench;

fn lab() -> Lab {
    Lab::builder().generate("star:2").unwrap().start().unwrap()
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn a_program_sees_the_lab_as_it_is_when_it_runs() {
    let lab = lab();
    let mut state = shell("cat /sys/class/infiniband/*/ports/1/state");
    assert_eq!(state.on("node0002").output(&lab).unwrap().stdout, b"4: ACTIVE\n");
    lab.link_down("node0002").unwrap();
    assert_eq!(state.output(&lab).unwrap().stdout, b"1: DOWN\n");
}

#[test]
fn a_program_gets_its_environment_and_directory() {
    let mut command = shell("echo $WORD $PWD >&2; exit 3");
    let output = command.env("WORD", "hello").current_dir("/usr").output(&lab()).unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(3), &b"hello /usr\n"[..]));
}

#[test]
fn dropping_a_child_ends_its_program_and_removes_its_files() {
    let mut command = shell("echo $MADLAB_ROOT; exec sleep 1000");
    let mut child = command.stdout(Stdio::piped()).spawn(&lab()).unwrap();
    let root = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let paths = [root, format!("/proc/{}", child.id())];
    assert!(paths.iter().all(|path| Path::new(path).exists()));
    drop(child);
    assert!(!paths.iter().any(|path| Path::new(path).exists()));
}

#[test]
fn an_unknown_host_is_the_labs_own_error() {
    let error = shell("true").on("nowhere").status(&lab()).unwrap_err();
    assert!(matches!(error, ExecError::Lab(madlab::Error::Input(_))), "{error}");
}

#[test]
fn an_error_of_the_library_names_no_option_of_the_command_line() {
    let mut limits = Limits::default();
    limits.small_buffers = 1;
    let unmanaged = Lab::builder().subnet_manager(SubnetManager::None).start().unwrap();
    let errors = [
        Lab::builder().limits(limits).start().unwrap_err(),
        unmanaged.lid("node0002").unwrap_err(),
        Lab::connect("/nowhere").unwrap_err(),
    ];
    for error in errors {
        assert!(!error.to_string().contains("--"), "{error}");
    }
}

#[test]
fn a_program_is_ended_when_its_lab_goes() {
    let bench = Bench::new();
    let server = lab().serve(bench.path("socket")).unwrap();
    let joined = Lab::connect(bench.path("socket")).unwrap();
    let mut child = shell("trap '' TERM; exec sleep 1000").spawn(&joined).unwrap();
    drop(server);
    assert!(matches!(child.wait(), Err(ExecError::LabGone)));
}
