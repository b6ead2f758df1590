//! Checking a large cluster, beside loading and routing it.

use madlab::check::Check;

use crate::{HOSTS_11_664, compare, load_and_route, timed};

pub fn run() {
    compare(["check 11,664 hosts", "load and route them"], || {
        let (routing, lab) = load_and_route(HOSTS_11_664);
        let port = lab.open_default().unwrap();
        let (checking, report) = timed(|| Check::default().run(&port).unwrap());
        assert_eq!(report.findings, []);
        [checking, routing]
    });
}
