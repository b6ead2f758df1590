//! Builds the library that `madlab::exec` preloads. It is embedded in the crate, because
//! `cargo install` installs only programs.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_EXEC").is_none() {
        return;
    }
    for source in ["mad/src", "umad/src", "umad/loader", "umad/preload", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // The debug and release builds share one target directory for the library. It cannot be the
    // outer build's own, because cargo holds a lock on that while this script runs.
    let out = PathBuf::from(variable("OUT_DIR"));
    let directory = out.ancestors().nth(4).unwrap_or(&out).join("preload");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "madlab-preload", "--profile", "preload"])
        .args(["--target", &variable("TARGET"), "--target-dir"])
        .arg(&directory)
        // A sanitizer, loom or clippy is meant for the outer build.
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", &directory)
        .status()
        .expect("cargo can be run");
    assert!(status.success(), "the preload library did not build");
    let library = directory.join(variable("TARGET")).join("preload/libmadlab_preload.so");
    println!("cargo::rustc-env=MADLAB_PRELOAD_LIBRARY={}", library.display());
}
