//! What the fuzz targets share.

use std::path::Path;
use std::time::Duration;

use madlab::{Clock, Flavor, Lab};

/// Runs `damage` on a lab of a switch and two hosts. Once its ports are closed and its timers
/// have run out, every send must have ended and every buffer be back.
pub fn in_lab(opa: bool, damage: impl FnOnce(&Lab)) {
    let flavor = if opa { Flavor::Opa } else { Flavor::Ib };
    let builder = Lab::builder().generate("star:2").unwrap().flavor(flavor);
    let lab = builder.clock(Clock::Manual).start().unwrap();
    damage(&lab);
    // A fault may be holding packets, by right, for as long as it likes.
    let had_faults = !lab.faults().unwrap().is_empty();
    lab.clear_faults().unwrap();
    lab.advance(Duration::from_secs(45));
    let stats = lab.stats().unwrap();
    assert!(stats.open_ports.iter().all(|port| port.builtin));
    let in_flight: usize = stats.open_ports.iter().map(|port| port.sends_in_flight).sum();
    assert_eq!(stats.traffic.sends, stats.traffic.sends_ended + in_flight as u64);
    assert!(had_faults || in_flight > 0 || stats.small.in_use + stats.jumbo.in_use == 0);
}

/// The same, for a client of the lab's server.
pub fn as_client(opa: bool, damage: impl FnOnce(&Path)) {
    in_lab(opa, |lab| {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("lab");
        let _server = lab.serve(&socket).unwrap();
        damage(&socket);
        Lab::connect(&socket).unwrap().now().expect("the server still answers others");
    });
}
