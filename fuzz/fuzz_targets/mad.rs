//! Any bytes as MADs: through the cores, the firmware, the manager and the administrator.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use madlab::{Header, Lid, Record, Result};
use madlab_mad::stack::{Outgoing, Peer, Registration};
use madlab_umad::file::{Report, Submission};
use madlab_umad::{File, Progress, Task};

#[derive(Debug, Arbitrary)]
struct Raw<'a> {
    lid: u8,
    /// Picks a known class and attribute to put in the header, which chance would rarely find.
    known: Option<u8>,
    bytes: &'a [u8],
}

struct Sender<'a>(Vec<Raw<'a>>);

impl Task for Sender<'_> {
    fn poll(&mut self, file: &mut dyn File) -> Result<Progress> {
        let agents = [0, 1].map(|qp| file.register(Registration { qp, ..Default::default() }));
        let schemas: Vec<_> = madlab_mad::attr::all().collect();
        for Raw { lid, known, bytes } in &self.0 {
            let mut mad = bytes.to_vec();
            mad.resize(mad.len().max(64), 0);
            let mut header = Header::from_bytes(&mad);
            if let Some(schema) = known.and_then(|index| schemas.get(usize::from(index))) {
                let version = schema.class.usual_version(schema.flavor);
                header.set_base_version(schema.flavor.base_version()).set_class(schema.class);
                header.set_class_version(version).set_attribute_id(schema.id).write_to(&mut mad);
            }
            if let Some(schema) = madlab_mad::attr::carried_by(&header) {
                schema.layout.values(bytes).iter().for_each(|(_, value)| _ = value.to_string());
            }
            let qp = u32::from(!header.class().is_subnet());
            let lid = if *lid < 5 { Lid((*lid).into()) } else { Lid::PERMISSIVE };
            let (to, timeout) = (Peer { lid, qp, ..Peer::default() }, Duration::from_millis(1));
            let outgoing = Outgoing { to, timeout, retries: 0, head: &mad, data: &[] };
            let agent = agents[qp as usize].clone()?;
            _ = file.send(&Submission {
                agent,
                outgoing,
                tag: Report::Silent.into(),
                written: None,
            });
        }
        Ok(Progress::Done)
    }
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Raw<'_>>)| {
    madlab_fuzz::in_lab(input.0, |lab| {
        lab.open_default().unwrap().run(&mut Sender(input.1), |_| {}).unwrap();
    });
});
