//! Any text as a scenario, checked and played on a small lab.

#![no_main]

use madlab::{Clock, Flavor, Lab, Scenario};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(scenario) = Scenario::from_reader("fuzz", bytes) else { return };
    // A fuzzer would have it read whatever file it liked.
    if scenario.steps().iter().any(|step| step.command.contains("--data")) {
        return;
    }
    // A year of flapping is no hang, but would take too long. So any scenario lasts 2 s at most.
    let length = scenario.steps().last().map_or(0.0, |step| step.time.as_secs_f64());
    let scenario = scenario.speed((length / 2.0).max(1.0)).unwrap();
    for flavor in [Flavor::Ib, Flavor::Opa] {
        let builder = Lab::builder().clock(Clock::Virtual).flavor(flavor);
        _ = scenario.play(&builder.generate("fat-tree:4,2").unwrap().start().unwrap());
    }
});
