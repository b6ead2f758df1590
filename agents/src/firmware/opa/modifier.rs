//! The ports and blocks that an attribute modifier names.

use std::ops::Range;

use madlab_fabric::PortId;
use madlab_mad::wire::Status;

use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Request, require};

/// The number of ports or blocks, which must not be 0.
pub(super) fn count(request: &Request<'_>) -> Result<usize, Status> {
    let count = (request.modifier >> 24) as usize;
    require(count > 0)?;
    Ok(count)
}

/// The ports of a modifier of count << 24 | first port.
pub(super) fn ports(sma: &PortFirmware<'_>, request: &Request<'_>) -> Result<Vec<PortId>, Status> {
    let (count, first) = (count(request)? as u32, request.modifier & 0xff);
    // On a host, 0 stands for one port and does not start a range.
    require(count == 1 || first > 0 || sma.is_switch())?;
    (first..first + count).map(|number| sma.port_numbered(number)).collect()
}

/// The blocks of a modifier of count << 24 | position << 22 | first block, each as position << 22
/// | block. A position is a group of 64 ports, and each has `capacity` blocks.
pub(super) fn blocks(
    sma: &PortFirmware<'_>,
    request: &Request<'_>,
    capacity: u32,
) -> Result<Range<u32>, Status> {
    let (position, first) = (request.modifier >> 22 & 3, request.modifier & 0xf_ffff);
    let count = count(request)? as u32;
    require(first + count <= capacity && position <= u32::from(sma.node().port_count) / 64)?;
    let start = position << 22 | first;
    Ok(start..start + count)
}
