//! Any RMPP packets, in any order, against the stack as a receiver and as a sender.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use madlab::rmpp::RmppHeader;
use madlab::{Class, Mad, Method, Record, Rmpp, Status, Tid};

#[derive(Debug, Arbitrary)]
enum Step {
    /// In the last transaction that the stack was heard in, or in one of the forger's own.
    Forge {
        transaction: Option<u8>,
        response: bool,
        small: bool,
        header: [u8; 12],
        len: u16,
    },
    Request(u16),
    Answer(u16),
    Advance(u16),
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<Step>)| {
    madlab_fuzz::in_lab(input.0, |lab| {
        let class = Class::vendor(0x30, 1).serving([Method::GET]);
        let stack = lab.open("node0001").unwrap().register(class).unwrap();
        let forger = lab.open("node0002").unwrap().register(class.rmpp(Rmpp::Own)).unwrap();
        let [to_stack, to_forger] = ["node0001", "node0002"].map(|node| lab.lid(node).unwrap());
        let (mut heard, mut pending) = (Tid(0), Vec::new());
        let data = |len: u16| vec![1; len.into()];
        for step in input.1 {
            match step {
                Step::Forge { transaction, response, small, header, len } => {
                    let tid = transaction.map_or(heard, |own| Tid(own.into()));
                    let method = if response { Method::GET.response() } else { Method::GET };
                    let (header, data) = (RmppHeader::from_bytes(&header), data(len % 2009));
                    let mad = Mad::new(method).segment(tid, header).timeout(Duration::ZERO);
                    _ = forger.send(to_stack, if small { mad.small() } else { mad }.data(&data));
                }
                Step::Request(len) => {
                    pending.push(stack.request(to_forger, Method::GET, &data(len)).unwrap());
                }
                Step::Answer(len) => {
                    _ = stack.try_recv().unwrap().map(|asked| asked.reply(Status::OK, &data(len)));
                }
                Step::Advance(span) => lab.advance(Duration::from_millis(span.into())),
            }
            while let Some(packet) = forger.try_recv().unwrap() {
                heard = packet.header().tid();
            }
        }
        lab.advance(Duration::from_secs(60));
        assert!(pending.iter().all(|pending| pending.is_done(Duration::ZERO)));
    });
});
