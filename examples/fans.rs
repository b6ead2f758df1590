//! Gives every leaf of a large fabric a vendor's attribute, and polls them all.
//!
//! It starts `fat-tree:36,3` on the virtual clock, or with `--socket PATH` joins a served lab.

use std::time::Duration;

use madlab::{Class, Clock, Error, Lab, Mad};

const OUI: u32 = 0x00_1405;

madlab::attribute! {
    /// Our switch's fans.
    FanSpeed = 0xff10 in Class::vendor(0x30, OUI), 8 bytes {
        rpm: u16 @ 0,
        failed: bool @ 16,
    }
}

fn main() -> madlab::Result<()> {
    let lab = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => Lab::builder().generate("fat-tree:36,3")?.clock(Clock::Virtual).start()?,
        [option, socket] if option == "--socket" => Lab::connect(socket)?,
        _ => return Err(Error::Input("give nothing, or --socket PATH".into())),
    };
    let (leaves, firmware) = (lab.find_nodes("leaf*")?, lab.hand_over::<FanSpeed>("leaf*")?);

    // The poller asks all the leaves at once.
    let class = Class::of::<FanSpeed>().timeout(Duration::from_secs(30));
    let mut poller = lab.open("node0001")?.pipeline(class, leaves.len())?;
    for leaf in &leaves {
        poller.send(lab.lid(&leaf.description)?, Mad::get::<FanSpeed>(), &leaf.description)?;
    }

    // One handle answers for them all. On the virtual clock it takes turns with the poller.
    for _ in &leaves {
        let request = firmware.recv()?;
        let failed = request.node() == "leaf003";
        request.answer(FanSpeed::default().set_failed(failed).set_rpm(if failed {
            0
        } else {
            9000
        }))?;
    }

    let mut turning = 0;
    for (leaf, response) in poller {
        let fans: FanSpeed = response?.attribute()?;
        if fans.failed() {
            println!("{leaf} has a failed fan, at {} rpm", fans.rpm());
        } else {
            turning += 1;
        }
    }
    println!("the fans of {turning} of {} leaves turn", leaves.len());
    Ok(())
}
