//! The frame of a saved lab's file, and the outermost fields of its body. `docs/saving.md` has both.

use std::io::Read;

use madlab_agents::firmware::SavedFirmware;
use madlab_agents::manager::{ManagerState, SavedManager};
use madlab_fabric::InputError;
use madlab_fabric::InputErrorKind::{CutShort, Limit, Syntax, UnknownFormat};
use madlab_fabric::saved::{MAGIC, Restored, SavedFabric, SavedTime, require};
use madlab_mad::record;
use madlab_mad::wire::Record;
use madlab_umad::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{SavedLab, Snapshot};
use crate::engine::SubnetState;

/// A release that adds to the format raises this, so that an earlier one says why it cannot read it.
const VERSION: u32 = 1;
/// The clock stops after 584 years, and then no timer could be set for later. This is half of that.
const LATEST_TIME: u64 = 1 << 63;
/// Deeper than the format nests, and far from using up a stack.
const MAX_DEPTH: usize = 32;

record! {
    /// What follows the magic bytes.
    Head, 16 bytes {
        version "Version": u32 @ 0,
        checksum "Checksum": u32 @ 32,
        body_len "BodyLength": u64 @ 64,
    }
}

const BODY_START: usize = MAGIC.len() + Head::LAYOUT.size;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Body<'a> {
    clock: SavedTime,
    #[serde(borrow)]
    fabric: SavedFabric<'a>,
    #[serde(borrow)]
    firmware: SavedFirmware<'a>,
    #[serde(borrow)]
    builtin_manager: Option<SavedManager<'a>>,
}

/// The bytes of a file.
pub(crate) fn encode(subnet: &SubnetState, manager: Option<&ManagerState>) -> Result<Vec<u8>> {
    let SubnetState { fabric, firmware, now } = subnet;
    let body = Body {
        clock: (*now).into(),
        fabric: SavedFabric::save(fabric, *now),
        firmware: SavedFirmware::save(fabric, firmware),
        builtin_manager: manager.map(SavedManager::save),
    };
    let mut bytes = vec![0; BODY_START];
    rmp_serde::encode::write_named(&mut bytes, &body)
        .map_err(|error| Error::Input(format!("the lab cannot be saved: {error}")))?;
    if bytes.len() as u64 > SavedLab::MAX_BYTES {
        return Err(too_large().into());
    }
    write_head(&mut bytes);
    Ok(bytes)
}

/// Fills in all that comes before the body.
fn write_head(bytes: &mut [u8]) {
    let (front, body) = bytes.split_at_mut(BODY_START);
    front[..MAGIC.len()].copy_from_slice(MAGIC);
    Head::default()
        .set_version(VERSION)
        .set_checksum(crc32fast::hash(body))
        .set_body_len(body.len() as u64)
        .write_to(&mut front[MAGIC.len()..]);
}

/// Reads as much as the head announces and a byte more, so that an endless input is no danger.
pub(super) fn read_frame(mut input: impl Read) -> Restored<Vec<u8>> {
    let mut bytes = Vec::new();
    input.by_ref().take(BODY_START as u64).read_to_end(&mut bytes).map_err(InputError::io)?;
    let wanted = read_head(&bytes)?.body_len() + 1;
    // If there is no room for what may be a lie, the buffer grows with what really comes.
    _ = bytes.try_reserve_exact(wanted as usize);
    input.take(wanted).read_to_end(&mut bytes).map_err(InputError::io)?;
    Ok(bytes)
}

/// The state in the bytes of a file.
pub(super) fn decode(bytes: &[u8]) -> Restored<Snapshot> {
    let head = read_head(bytes)?;
    let (body, whole) = (&bytes[BODY_START..], BODY_START as u64 + head.body_len());
    if (bytes.len() as u64) < whole {
        let cause = format!("this saved lab is cut short: it has {} of {whole} bytes", bytes.len());
        return Err(InputError::new(CutShort, cause));
    }
    if bytes.len() as u64 > whole {
        return Err(damaged("it goes on after its end"));
    }
    if crc32fast::hash(body) != head.checksum() {
        return Err(damaged("its checksum is wrong"));
    }
    let mut reader = rmp_serde::Deserializer::from_read_ref(body);
    reader.set_max_depth(MAX_DEPTH);
    let body = Body::deserialize(&mut reader)
        .map_err(|error| damaged(&format!("{:.200}", error.to_string())))?;
    body.restore().map_err(|error| error.context("this saved lab holds what no lab can have"))
}

fn read_head(bytes: &[u8]) -> Restored<Head> {
    if bytes.iter().zip(MAGIC).any(|(own, wanted)| own != wanted) {
        return Err(match super::file::starts_as_saved_lab(bytes) {
            true => damaged("it has been copied as text"),
            false => InputError::new(UnknownFormat, "this is not a saved lab"),
        });
    }
    let Some(head) = bytes.get(MAGIC.len()..BODY_START).map(Head::from_bytes) else {
        let cause = format!("this saved lab is cut short: it has only {} bytes", bytes.len());
        return Err(InputError::new(CutShort, cause));
    };
    match head.version() {
        0 => Err(damaged("it has no version")),
        1..=VERSION if head.body_len() > SavedLab::MAX_BYTES - BODY_START as u64 => {
            Err(too_large().advise("this one is larger, or damaged"))
        }
        1..=VERSION => Ok(head),
        later => {
            let cause = format!(
                "this lab was saved by a later version of madlab, in format {later}; this one reads up to format {VERSION}"
            );
            Err(InputError::new(UnknownFormat, cause))
        }
    }
}

fn damaged(how: &str) -> InputError {
    InputError::new(Syntax, format!("this saved lab is damaged: {how}"))
}

fn too_large() -> InputError {
    InputError::new(Limit, format!("a saved lab holds up to {} GiB", SavedLab::MAX_BYTES >> 30))
}

impl Body<'_> {
    fn restore(self) -> Restored<Snapshot> {
        let Self { clock, fabric, firmware, builtin_manager } = self;
        require(clock.0 <= LATEST_TIME, "its clock is past 292 years")?;
        let fabric = fabric.restore()?;
        let firmware = firmware.restore(&fabric)?;
        let manager = builtin_manager.map(|saved| saved.restore(fabric.flavor())).transpose()?;
        Ok(Snapshot { subnet: SubnetState { fabric, firmware, now: clock.into() }, manager })
    }
}
