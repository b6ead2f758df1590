//! Starting a lab from a saved one, beside loading and routing it.

use madlab::{Lab, SavedLab};

use crate::{compare, load_and_route, timed};

const HOSTS_43_904: &str = "fat-tree:56,3";

/// The file is in the page cache, as the topology would be.
pub fn run() {
    let file = tempfile::NamedTempFile::new().unwrap();
    load_and_route(HOSTS_43_904).1.save().unwrap().write(file.path()).unwrap();
    println!(
        "a saved lab of 43,904 hosts: {} MB",
        file.path().metadata().unwrap().len() / 1_000_000
    );
    compare(["load and route 43,904 hosts", "restore them from a file"], || {
        let routing = load_and_route(HOSTS_43_904).0;
        [routing, timed(|| Lab::builder().topology_file(file.path()).unwrap().start().unwrap()).0]
    });
    let saved = SavedLab::read(file.path()).unwrap();
    compare(["load and route 43,904 hosts", "restore them from memory"], || {
        let routing = load_and_route(HOSTS_43_904).0;
        [routing, timed(|| Lab::builder().restore(&saved).start().unwrap()).0]
    });
}
