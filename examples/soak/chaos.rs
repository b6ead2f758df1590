//! What is done to a lab while its clients work.

use std::time::Duration;

use fastrand::Rng;
use madlab::{Effect, Fault, Lab, MgmtClass, Result};

use crate::client::UNCHECKED_CLASS;

/// Does one thing at random.
pub fn upset(lab: &Lab, random: &mut Rng) -> Result<()> {
    let nodes = lab.nodes()?;
    let node = &nodes[random.usize(..nodes.len())];
    let cabled: Vec<_> = node.ports.iter().filter(|port| port.peer.is_some()).collect();
    let port = format!("{}:{}", node.guid, cabled[random.usize(..cabled.len())].number);
    let fault = match random.u8(..14) {
        0 => return lab.link_down(&port),
        1 => return lab.link_down(&port).and_then(|()| lab.link_up(&port)),
        2 if random.u8(..4) == 0 => return lab.reboot(&node.guid.to_string()),
        3 | 4 => Fault::new(Effect::Drop),
        5 => Fault::new(Effect::Duplicate),
        6 => Fault::new(Effect::Reorder),
        7 => Fault::new(Effect::Delay(Duration::from_millis(random.u64(1..80)))),
        8 => Fault::new(Effect::Corrupt).class(MgmtClass(UNCHECKED_CLASS)),
        9 => Fault::new(Effect::Busy),
        10 => return lab.add_fault(Fault::new(Effect::Pause).at(&port)).map(drop),
        _ => return mend(lab),
    };
    let fault = if random.bool() { fault.at(&port) } else { fault };
    lab.add_fault(fault.probability(random.f64() * 0.2)).map(drop)
}

/// Clears every fault, and plugs every cable in.
pub fn mend(lab: &Lab) -> Result<()> {
    lab.clear_faults()?;
    lab.nodes()?.iter().try_for_each(|node| lab.link_up(&node.guid.to_string()))
}
