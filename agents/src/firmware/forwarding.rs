//! A switch's linear forwarding table, which both flavors set in blocks of 64 LIDs.

use madlab_fabric::ForwardingTable;
use madlab_mad::wire::{Lid, Status};

use super::port::PortFirmware;
use super::request::{Answer, Operation, Request, require};

/// Gets or sets `count` blocks, from block `first`.
#[inline]
pub(super) fn access_blocks(
    sma: &mut PortFirmware<'_>,
    request: &mut Request<'_>,
    first: u32,
    count: usize,
) -> Answer {
    let (first, operation) = (first as usize, request.operation);
    require(first.saturating_add(count) <= ForwardingTable::BLOCKS)?;
    let data = request.data(count * ForwardingTable::BLOCK)?;
    let node = sma.fabric[sma.port].node;
    let table = &mut sma.fabric[node].forwarding;
    for (block, entries) in (first..).zip(data.as_chunks_mut().0) {
        match operation {
            Operation::Get => *entries = table.block(block),
            Operation::Set => table.set_block(block, entries),
        }
    }
    Ok(data.len())
}

/// Sets SwitchInfo's LinearFDBTop.
pub(super) fn set_top(sma: &mut PortFirmware<'_>, top: u32) -> Result<(), Status> {
    let top = u16::try_from(top).ok().map(Lid).filter(|&top| top <= Lid::MAX_UNICAST);
    let node = sma.fabric[sma.port].node;
    sma.fabric[node].forwarding.top = top.ok_or(Status::INVALID_VALUE)?;
    Ok(())
}
