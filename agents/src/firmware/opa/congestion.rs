//! Congestion control, which is part of subnet management here. An emulated node is never congested.

use madlab_mad::attr::opa::*;
use madlab_mad::wire::Record;

use super::modifier;
use super::tables::access_blocks;
use crate::firmware::port::PortFirmware;
use crate::firmware::request::{Answer, Request};

const CONTROL_TABLE_BLOCKS: u8 = 2;
const LOG_ENTRIES: u8 = 96;

pub(super) fn info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let blocks = if sma.is_switch() { 0 } else { CONTROL_TABLE_BLOCKS };
    request
        .answer(CongestionInfo::default().set_control_table_cap(blocks).set_log_length(LOG_ENTRIES))
}

pub(super) fn switch_log(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const SWITCH_LOG: u8 = 1;
    empty_log(request, SwitchCongestionLog::default().set_log_type(SWITCH_LOG))
}

pub(super) fn hfi_log(_: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const HFI_LOG: u8 = 2;
    empty_log(request, HfiCongestionLog::default().set_log_type(HFI_LOG))
}

fn empty_log<R: Record>(request: &mut Request<'_>, head: &R) -> Answer {
    const ENTRY_LEN: usize = 16;
    let data = request.data(R::LAYOUT.size + usize::from(LOG_ENTRIES) * ENTRY_LEN)?;
    data.fill(0);
    head.write_to(data);
    Ok(data.len())
}

/// Unlike other records of ports, these are not padded to 8 bytes.
pub(super) fn switch_port_setting(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let blocks = modifier::ports(sma, request)?.into_iter().map(|port| (port, 0));
    access_blocks(sma, request, SwitchPortCongestionSetting::LAYOUT.size, blocks)
}

/// The data is CCTI_Limit, and then the blocks that the modifier names.
pub(super) fn control_table(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    const LIMIT_LEN: usize = 2;
    const BLOCK_LEN: usize = 128;
    /// The limit is stored as a block of its own, with a number that no modifier can name.
    const LIMIT_BLOCK: u32 = u32::MAX;
    let port = sma.port;
    let blocks = modifier::blocks(sma, request, CONTROL_TABLE_BLOCKS.into())?;
    let data_range = request.data_range.start + LIMIT_LEN..request.data_range.end;
    let mut entries = Request { data_range, mad: request.mad, ..*request };
    let len = access_blocks(sma, &mut entries, BLOCK_LEN, blocks.map(|block| (port, block)))?;
    Ok(len + access_blocks(sma, request, LIMIT_LEN, std::iter::once((port, LIMIT_BLOCK)))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::firmware::testing::*;

    #[test]
    fn the_blocks_of_the_control_table_share_one_limit() {
        let mut star = Star::opa();
        let table = *HfiCongestionControlTable::default().set_limit(100).set_entries([7; 64]);
        star.set(HOST, 1, &table).unwrap();
        let blocks = [0, 1].map(|block| {
            let table: HfiCongestionControlTable = star.get(HOST, block).unwrap();
            (table.limit(), table.entries()[63])
        });
        assert_eq!(blocks, [(100, 0), (100, 7)]);
    }

    #[test]
    fn a_log_has_its_type_and_no_events() {
        let log = Star::opa().send(HOST, &get::<HfiCongestionLog>(0)).unwrap();
        assert_eq!((log[0], &log[1..]), (2, &[0; 1551][..]));
    }
}
