//! What holds for any input. The cases come from a fixed seed.

use madlab::{Address, DrPath, Effect, Fault, Mad, MgmtClass, Rmpp, Status};
use madlab_umad::remote::channel::{Channel, End, words_for};
use madlab_umad::remote::ring::{Reader, Writer};
use madlab_umad::remote::{Call, Memory, decode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::*;

#[derive(Clone, Debug)]
enum Step {
    Request(usize),
    Answer(usize),
    Cancel(usize),
    Abandon(usize),
    Advance(u64),
}

/// The bytes of data in a request, and in each response that was sent to it.
struct Lengths {
    request: usize,
    responses: Vec<usize>,
}

fn step() -> impl Strategy<Value = Step> {
    let len = || prop_oneof![0..300usize, 0..30_000usize];
    prop_oneof![
        3 => len().prop_map(Step::Request),
        3 => len().prop_map(Step::Answer),
        1 => any::<usize>().prop_map(Step::Cancel),
        1 => any::<usize>().prop_map(Step::Abandon),
        2 => (0..150u64).prop_map(Step::Advance),
    ]
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Modifiers whose counts, ports and blocks are often in range.
fn modifier() -> impl Strategy<Value = u32> {
    let byte = || prop_oneof![4 => 0..4u8, 1 => any::<u8>()];
    [byte(), byte(), byte(), byte()].prop_map(u32::from_be_bytes)
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn every_send_ends_once_and_every_buffer_returns(
        opa: bool, seed: u64, chances in [0.0..0.4f64, 0.0..0.4, 0.0..0.4, 0.0..0.1], steps in vec(step(), 1..60),
    ) {
        let pair = Pair::with(builder().flavor(FLAVORS[usize::from(opa)]).seed(seed), vendor().timeout(ms(50)));
        // Half of the cases have no corruption, so that their data can be checked.
        let corrupts = seed % 2 == 0;
        let effects = [Effect::Drop, Effect::Duplicate, Effect::Reorder, Effect::Corrupt];
        for (effect, chance) in effects.into_iter().zip(chances).take(3 + usize::from(corrupts)) {
            pair.lab.add_fault(Fault::new(effect).probability(chance)).unwrap();
        }
        // A request's modifier is its index here. A duplicate of it may be answered differently.
        let mut lengths: Vec<Lengths> = Vec::new();
        let mut pending = Vec::new();
        for step in steps {
            match step {
                Step::Request(len) => {
                    let data = pattern(len);
                    let mad = Mad::new(Method::SET).modifier(lengths.len() as u32).data(&data);
                    pending.push((lengths.len(), pair.client.send(pair.to, mad).unwrap()));
                    lengths.push(Lengths { request: len, responses: Vec::new() });
                }
                Step::Answer(len) => {
                    if let Some(request) = pair.server.try_recv().unwrap() {
                        if !corrupts {
                            let sent = &mut lengths[request.header().modifier() as usize];
                            prop_assert!(request.data() == pattern(sent.request));
                            sent.responses.push(len);
                        }
                        _ = request.reply(Status::OK, &pattern(len));
                    }
                }
                Step::Cancel(index) if !pending.is_empty() => pending[index % pending.len()].1.cancel(),
                Step::Abandon(index) if !pending.is_empty() => drop(pending.swap_remove(index % pending.len())),
                Step::Advance(span) => pair.lab.advance(ms(span)),
                _ => {}
            }
        }
        for (index, pending) in pending {
            match pending.wait() {
                Ok(response) => {
                    let is_whole = |&len: &usize| response.data() == pattern(len);
                    prop_assert!(corrupts || lengths[index].responses.iter().any(is_whole));
                }
                Err(error) => prop_assert!(matches!(error, madlab::Error::TimedOut { .. } | madlab::Error::Cancelled | madlab::Error::Aborted(_)), "{error}"),
            }
        }
        pair.lab.advance(ms(120_000));
        let stats = pair.lab.stats().unwrap();
        prop_assert_eq!((stats.small.in_use, stats.jumbo.in_use), (0, 0));
        prop_assert_eq!(stats.traffic.sends, stats.traffic.sends_ended);
        prop_assert!(stats.open_ports.iter().all(|port| port.sends_in_flight == 0));
    }

    #[test]
    fn no_request_makes_the_firmware_or_the_manager_panic_or_hang(
        opa: bool,
        requests in vec((0..4usize, 0..3usize, any::<prop::sample::Index>(), modifier(), any::<bool>(), vec(prop_oneof![Just(0u8), 0..4u8, any::<u8>()], 0..400)), 1..80),
    ) {
        let flavor = FLAVORS[usize::from(opa)];
        let Pair { lab, client, to, .. } = Pair::with(builder().flavor(flavor), vendor());
        let schemas: Vec<_> = madlab_mad::attr::all().filter(|schema| schema.flavor == flavor).collect();
        let switch = lab.lid("switch001").unwrap();
        for (place, method, schema, modifier, whole, data) in requests {
            let schema = schema.get(&schemas);
            let agent = client.port().register(Class::new(schema.class).rmpp(Rmpp::Off).timeout(ms(10)).retries(0)).unwrap();
            let places: [Address; 4] = [switch.into(), to.into(), DrPath::LOCAL.into(), DrPath::new(&[1]).unwrap().into()];
            let address = places[if schema.class == MgmtClass::SUBNET { place } else { place % 2 }];
            let data = &data[..data.len().min(if whole && opa { 400 } else { 64 })];
            let mad = Mad::new([Method::GET, Method::SET, Method::GET_TABLE][method]).schema(schema).modifier(modifier).data(data);
            let header = madlab::Record::from_bytes(&[&[0; 16][..], &modifier.to_be_bytes()].concat());
            _ = agent.send(address, mad.sa_header(header)).and_then(madlab::Pending::wait);
        }
        lab.settle().unwrap();
        let stats = lab.stats().unwrap();
        prop_assert_eq!((stats.small.in_use, stats.jumbo.in_use), (0, 0));
    }
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn no_damage_to_a_topology_makes_its_reader_panic(
        sample in 0..3usize, edits in vec((any::<prop::sample::Index>(), 0..12usize, "[\\[\\]()\"#@=+<>/ \n0-9a-fxé]{0,4}"), 1..5),
    ) {
        let mut bytes = [topologies::CAPTURE, topologies::NET, topologies::XML][sample].as_bytes().to_vec();
        for (at, removed, added) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), added.bytes());
        }
        match builder().topology_text(&String::from_utf8_lossy(&bytes)) {
            Ok(builder) => prop_assert!(!builder.start().unwrap().nodes().unwrap().is_empty()),
            Err(error) => prop_assert!(matches!(error, madlab::Error::Input(_)), "{error}"),
        }
    }

    #[test]
    fn no_bytes_make_a_capture_or_a_frame_panic(bytes in vec(prop_oneof![Just(0u8), 0..32u8, any::<u8>()], 0..400)) {
        let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 0xffff, 197, 0, 0, bytes.len() as u32, bytes.len() as u32].map(u32::to_le_bytes);
        prop_assert!(madlab::read_capture(&[header.as_flattened(), &bytes].concat()[..], |_| true).is_ok());
        let memory = Arc::new(Memory::on_heap(words_for(64)));
        let [client, server] = [End::Client, End::Server].map(|end| Channel::new(Arc::clone(&memory), end, ()));
        let mut writer = Writer::<1>::default();
        writer.write(&client, [0], &bytes, &[]);
        writer.publish(&client).unwrap();
        // What the writer laid out as a payload now stands where the heads of frames are expected.
        memory.words()[words_for(64) - 64].store(0, Ordering::Relaxed);
        let mut reader = Reader::<1>::new(200);
        reader.refresh(&server).unwrap();
        let calls = std::iter::from_fn(|| reader.read(&server).ok().flatten().map(|_| decode::<Call>(&reader.payload)));
        prop_assert!(calls.count() <= 1 + bytes.len().div_ceil(8));
    }
}
