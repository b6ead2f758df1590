//! Files that are cut short, damaged, from a later version, or that hold what no lab can have.

use madlab::InputErrorKind::{CutShort, InvalidValue, Limit, Syntax, UnknownFormat};
use madlab::attr::ib::{McMemberRecord, PathRecord};
use madlab::{InputError, Mad, MgmtClass, Query, SaClient, SavedLab};
use rmpv::Value;

use super::furnished::furnished;
use crate::*;

/// Where the fields of the head are, as `docs/saving.md` has them.
const VERSION: usize = 12;
const CHECKSUM: usize = 16;
const LENGTH: usize = 20;
const BODY: usize = 28;

fn file(flavor: Flavor) -> Vec<u8> {
    furnished(flavor).save().unwrap().to_bytes().unwrap()
}

/// Reads a file whose body has been changed, and whose length and checksum are right for that.
fn edited(file: &[u8], edit: impl FnOnce(&mut Value)) -> Result<SavedLab, InputError> {
    let mut body = rmpv::decode::read_value(&mut &file[BODY..]).unwrap();
    edit(&mut body);
    let mut bytes = file[..BODY].to_vec();
    rmpv::encode::write_value(&mut bytes, &body).unwrap();
    let (checksum, len) = (crc32fast::hash(&bytes[BODY..]), (bytes.len() - BODY) as u64);
    bytes[CHECKSUM..LENGTH].copy_from_slice(&checksum.to_be_bytes());
    bytes[LENGTH..BODY].copy_from_slice(&len.to_be_bytes());
    SavedLab::from_bytes(&bytes)
}

/// The value at a path of names and indexes, such as `fabric.nodes.0`. A missing field is added.
fn at<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, |value, step| match value {
        Value::Array(items) => &mut items[step.parse::<usize>().unwrap()],
        Value::Map(fields) => {
            let found = fields.iter().position(|(name, _)| name.as_str() == Some(step));
            let index = found.unwrap_or(fields.len());
            fields.extend(found.is_none().then(|| (step.into(), Value::Nil)));
            &mut fields[index].1
        }
        other => panic!("{other} has no {step}"),
    })
}

#[test]
fn a_file_that_ends_anywhere_before_its_end_is_cut_short() {
    let file = file(Flavor::Ib);
    for len in 0..file.len() {
        assert_eq!(SavedLab::from_bytes(&file[..len]).unwrap_err().kind(), CutShort, "{len}");
    }
}

#[test]
fn a_flipped_bit_anywhere_is_noticed() {
    let mut file = file(Flavor::Ib);
    for place in (0..BODY).chain((BODY..file.len()).step_by(7)) {
        file[place] ^= 1 << (place % 8);
        let error = SavedLab::from_bytes(&file).unwrap_err();
        assert!(place < BODY || error.to_string().contains("checksum is wrong"), "{error}");
        file[place] ^= 1 << (place % 8);
    }
}

#[test]
fn each_fault_of_the_frame_is_named() {
    let file = file(Flavor::Ib);
    let with = |place: usize, byte| [&file[..place], &[byte], &file[place + 1..]].concat();
    for (bytes, kind, words) in [
        (with(VERSION + 3, 2), UnknownFormat, "a later version of madlab, in format 2"),
        (with(LENGTH, 1), Limit, "up to 2 GiB"),
        ([&file[..7], &file[8..]].concat(), Syntax, "copied as text"),
        ([&file[..], b"\n"].concat(), Syntax, "goes on after its end"),
        (b"Switch 4 \"s\"".to_vec(), UnknownFormat, "not a saved lab"),
    ] {
        let error = SavedLab::from_bytes(&bytes).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn an_endless_stream_is_read_no_further_than_its_head_says() {
    let file = file(Flavor::Ib);
    let endless = std::io::Read::chain(&file[..], std::io::repeat(0));
    assert_says(builder().topology_reader("pipe", endless), "pipe: this saved lab is damaged");
}

#[test]
fn a_field_that_is_not_known_is_not_dropped_in_silence() {
    let error = edited(&file(Flavor::Ib), |body| *at(body, "fabric.fans") = 1.into()).unwrap_err();
    assert!(error.to_string().contains("unknown field `fans`"), "{error}");
}

#[test]
fn what_no_lab_can_have_is_refused() {
    let file = file(Flavor::Ib);
    let port = |node: u8, number: u8| Value::Array(vec![node.into(), number.into()]);
    let cases: [(&str, Value, &str); 20] = [
        ("clock", u64::MAX.into(), "its clock"),
        ("fabric.nodes", Value::Array(vec![]), "a node that it does not have"),
        ("fabric.nodes.0.ports", Value::Array(vec![]), "node 0: it does not have 1 to 254 ports"),
        ("fabric.nodes.0.model", 9.into(), "model of hardware is missing"),
        ("fabric.nodes.0.linear_fdb", vec![1u8; 65].into(), "not whole blocks"),
        ("fabric.nodes.0.ports.1.lmc", 16.into(), "node 0: port 1: its LMC"),
        ("fabric.nodes.0.ports.2.counters.management.0", u64::MAX.into(), "more packets"),
        ("fabric.models.0.pcie_payload", 0.into(), "a PCIe size"),
        ("fabric.default_port", port(0, 1), "stands for an end port"),
        ("fabric.cables.all", Value::Array(vec![]), "up at one end only"),
        ("fabric.cables.all.0.pulled", true.into(), "up at one end only"),
        ("fabric.cables.all.0.ends.1", port(0, 2), "two cables"),
        ("fabric.cables.all.0.ends.1", port(0, 7), "a port that it does not have"),
        ("fabric.faults.all.0.probability", f64::NAN.into(), "probability"),
        ("fabric.bad_cables.flaps.0.up_for.seconds", 0.into(), "flaps too fast"),
        ("fabric.traffic.sets.0.sl", 16.into(), "no service level 16"),
        ("fabric.faults.last_id", u64::MAX.into(), "too many faults"),
        ("firmware.answers.all.0.data", vec![0u8; 300].into(), "this answer has 300"),
        ("builtin_manager.addresses.0.1", 0xc000.into(), "not a unicast LID"),
        ("builtin_manager.registry.groups.0.mc_member_record", vec![0u8; 3].into(), "wrong length"),
    ];
    for (path, value, words) in cases {
        let error = edited(&file, |body| *at(body, path) = value).unwrap_err();
        assert!(error.kind() == InvalidValue && error.to_string().contains(words), "{error}");
    }
}

/// Changes one value. Each field of a map is as likely as another, so that the rare kinds of state
/// are not drowned by the ports.
fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    const EDGES: [u64; 12] =
        [0, 1, 2, 15, 16, 254, 255, 0xbfff, 0xffff, u32::MAX as u64, (1 << 62) - 1, u64::MAX];
    match value {
        Value::Map(fields) if !fields.is_empty() => {
            let index = random.usize(..fields.len());
            mutate(&mut fields[index].1, random);
        }
        Value::Array(items) if !items.is_empty() => {
            let index = random.usize(..items.len());
            match random.u8(..16) {
                0 => drop(items.remove(index)),
                1 => items.push(items[index].clone()),
                _ => mutate(&mut items[index], random),
            }
        }
        Value::Binary(bytes) if random.u8(..4) == 0 => bytes.resize(random.usize(..300), 0xff),
        Value::Binary(bytes) => {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = if random.bool() { *byte } else { random.u8(..) });
        }
        Value::Boolean(truth) => *truth = !*truth,
        Value::String(_) => {
            *value = ["", "\0\x1b", "../é", "PortRcvData"][random.usize(..4)].into()
        }
        Value::F64(_) => *value = [0.0, 1.0, 1e300, -1.0][random.usize(..4)].into(),
        _ if random.bool() => *value = random.u8(..8).into(),
        _ => *value = EDGES[random.usize(..EDGES.len())].into(),
    }
}

/// Has the firmware, the manager and the controls work on all of a lab's state. Any call may fail.
fn exercise(lab: &Lab) -> madlab::Result<()> {
    _ = (lab.nodes(), lab.hosts(), lab.counters("*"), lab.cables("*"), lab.route("spare", "beta"));
    lab.traffic().for_each(drop);
    let port = lab.open_default()?;
    let (flavor, subnet) = (lab.flavor(), MgmtClass::SUBNET);
    let schemas = madlab::attr::all().filter(|schema| schema.flavor == flavor);
    let classes = [subnet, MgmtClass::PERFORMANCE, MgmtClass::CONGESTION];
    for schema in schemas.filter(|schema| classes.contains(&schema.class)) {
        let agent = port.register(Class::new(schema.class).retries(0))?;
        let modifier = if flavor == Flavor::Opa { 1 << 24 } else { 0 };
        for lid in [1, 6] {
            _ = agent.send(Lid(lid), Mad::new(Method::GET).schema(schema).modifier(modifier));
        }
    }
    let sa = SaClient::new(&port)?.with_sm_key(1);
    _ = sa.table(&Query::<McMemberRecord>::all());
    _ = sa.table(&Query::<PathRecord>::all().having(|it| it.set_slid(Lid(2))));
    _ = (lab.link_up("left:4"), lab.link_down("left:5"), lab.reboot("right"));
    lab.advance(ms(2000));
    Ok(())
}

/// `MADLAB_MUTATIONS` asks for more than the few that every run has time for.
#[test]
fn a_changed_value_is_refused_or_gives_a_lab_that_runs_and_can_be_saved() {
    let count = std::env::var("MADLAB_MUTATIONS").map_or(200, |count| count.parse().unwrap());
    for flavor in FLAVORS {
        let (file, mut accepted) = (file(flavor), 0);
        for seed in 0..count {
            let mut random = fastrand::Rng::with_seed(seed);
            let Ok(saved) = edited(&file, |body| mutate(body, &mut random)) else { continue };
            let lab = builder().restore(&saved).start().unwrap();
            _ = exercise(&lab);
            lab.save().unwrap().to_bytes().unwrap();
            accepted += 1;
        }
        assert!(count / 5 < accepted && accepted < count, "{accepted} were accepted");
    }
}
