//! A port's P_Key table, which both flavors set in blocks of 32 keys.

use madlab_fabric::PortId;
use madlab_mad::wire::PKey;

use super::port::PortFirmware;
use super::request::{Answer, Request, require};

/// The entries in the P_Key table of a switch's external port.
pub(super) const ENFORCEMENT_CAP: u16 = 32;
const KEYS_PER_BLOCK: usize = 32;

/// Gets or sets `count` blocks of a port's table, from block `first`.
pub(super) fn access_blocks(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    port: PortId,
    first: u32,
    count: usize,
) -> Answer {
    let capacity =
        if sma.is_end_port(port) { sma.fabric.hardware(port).pkeys } else { ENFORCEMENT_CAP };
    let (capacity, is_set) = (usize::from(capacity), request.is_set());
    let (first_key, keys) = (first as usize * KEYS_PER_BLOCK, count * KEYS_PER_BLOCK);
    require(first_key + keys <= capacity.next_multiple_of(KEYS_PER_BLOCK))?;
    let data = request.data(keys * size_of::<PKey>())?;
    let entries = data.as_chunks_mut().0;
    if is_set {
        let given = entries.iter().take(capacity - first_key);
        let given: Vec<_> = given.map(|&key| PKey(u16::from_be_bytes(key))).collect();
        sma.fabric.set_pkeys(port, first_key, &given);
        sma.report_change(port);
    }
    let table = sma.fabric.pkeys(port);
    for (index, entry) in (first_key..).zip(entries) {
        *entry = table.get(index).map_or(0, |key| key.0).to_be_bytes();
    }
    Ok(data.len())
}
