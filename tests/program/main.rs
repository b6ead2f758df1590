//! The `madlab` program, as scripts call it.

#![cfg(all(feature = "cli", not(loom)))]

mod administration;
mod answers;
mod browser;
mod cables;
mod captures;
mod check;
mod commands;
mod confinement;
mod connections;
mod controls;
mod device;
mod exec;
mod failures;
mod firmware;
mod from_rust;
mod groups;
mod hosts;
mod logs;
mod manual;
mod map;
mod operator_files;
mod outside;
mod registry;
mod saving;
mod scenarios;
mod serving;
mod split_devices;
mod state;
mod syscalls;
mod sysfs;
mod traffic;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const MADLAB: &str = env!("CARGO_BIN_EXE_madlab");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A directory to work in. If a lab is served at `lab.sock` there, commands join it.
struct Bench(TempDir);

struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

/// A process that is killed when this is dropped.
struct Background(Child);

impl Bench {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let ours = [
            Path::new(MADLAB).parent().unwrap().into(),
            Path::new(ROOT).join("tools"),
            "/usr/sbin".into(),
        ];
        let path = std::env::join_paths(
            ours.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        );
        command
            .current_dir(&self.0)
            .env("PATH", path.unwrap())
            .env_remove("MADLAB_SOCKET")
            .env_remove("SIM_HOST");
        if self.path("lab.sock").exists() {
            command.env("MADLAB_SOCKET", "lab.sock");
        }
        command
    }

    /// Runs a line of shell, for five minutes at most.
    fn run(&self, line: &str) -> Ran {
        let output = self
            .command("timeout")
            .args(["-k", "10", "300", "bash", "-o", "pipefail", "-c", line])
            .output()
            .unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { status: output.status.code(), out, err }
    }

    /// What a line that has to succeed prints.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, Some(0), "{line}\n{}\n{}", ran.out, ran.err);
        ran.out
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, words: &str) {
        let ran = self.run(line);
        assert!(
            ran.status == Some(status) && ran.err.contains(words),
            "{line}: {:?}, {}",
            ran.status,
            ran.err
        );
    }

    /// Starts `madlab`, and waits for a line that starts with `word`.
    fn start(&self, arguments: &str, word: &str) -> Background {
        let mut command = self.command(MADLAB);
        let mut child = command
            .args(arguments.split(' '))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stream: &mut dyn Read = if word == "ready" {
            child.stdout.as_mut().unwrap()
        } else {
            child.stderr.as_mut().unwrap()
        };
        let mut line = String::new();
        BufReader::with_capacity(1, stream).read_line(&mut line).unwrap();
        let running = Background(child);
        assert!(line.starts_with(word), "{arguments}: {line}");
        running
    }

    fn serve(&self, options: &str) -> Background {
        self.start(format!("serve --socket lab.sock {options}").trim(), "ready")
    }
}

impl Background {
    fn finish(mut self) -> Ran {
        let [mut out, mut err] = [String::new(), String::new()];
        self.0.stdout.as_mut().unwrap().read_to_string(&mut out).unwrap();
        self.0.stderr.as_mut().unwrap().read_to_string(&mut err).unwrap();
        Ran { status: self.0.wait().unwrap().code(), out, err }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
