//! CableInfo in both flavors, which reads a piece of the memory of a port's cable.

use madlab_fabric::PortId;
use madlab_mad::attr::{CablePage, ib, opa};
use madlab_mad::wire::{Record, Status};

use super::port::PortFirmware;
use super::request::{Answer, Request, require};

pub(super) fn ib_cable_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let mut info: ib::CableInfo = request.read();
    let (address, len) = (usize::from(info.address()), usize::from(info.size()));
    require(info.device_address() == ib::CableInfo::QSFP_DEVICE)?;
    require(len <= ib::CableInfo::ROOM && address + len <= CablePage::LAYOUT.size)?;
    let page =
        plugged_page(sma, sma.port_numbered(request.modifier)?)?.ok_or(Status::UNSUPPORTED)?;
    // The lower page is always there. Of the upper ones, a cable has only page 0.
    let known = if info.page() == 0 { CablePage::LAYOUT.size } else { CablePage::HALF };
    request.answer(info.set_data(piece(&page.as_bytes()[..known], address, len)))
}

/// As in hfi1, a read stays within 128 bytes of one page, and an HFI ignores the port's number.
pub(super) fn opa_cable_info(sma: &mut PortFirmware<'_>, request: &mut Request<'_>) -> Answer {
    let (port, address, len) = opa::CableInfo::split_modifier(request.modifier);
    let (address, len) = (usize::from(address), usize::from(len));
    require(address % CablePage::HALF + len <= CablePage::HALF)?;
    // Omni-Path's tools complain if a port that is not Offline refuses, and here an empty socket is
    // Polling. So it reads as zeros.
    let page = plugged_page(sma, sma.switch_port_or_own(port.into())?)?.unwrap_or_default();
    let data: [u8; opa::CableInfo::ROOM] = piece(page.as_bytes(), address, len);
    request.answer_bytes(&data[..len])
}

/// A switch's port 0 has no socket.
fn plugged_page(sma: &PortFirmware<'_>, port: PortId) -> Result<Option<CablePage>, Status> {
    require(sma.fabric[port].number != 0)?;
    Ok(sma.fabric.plugged_cable_page(port))
}

/// `len` bytes from `address`. What is past them, or past the memory, is zero.
fn piece<const ROOM: usize>(memory: &[u8], address: usize, len: usize) -> [u8; ROOM] {
    std::array::from_fn(|at| memory.get(address + at).filter(|_| at < len).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::firmware::testing::*;

    const SERIAL_AT: u16 = 196;

    fn wanted(address: u16, size: u16) -> ib::CableInfo {
        *ib::CableInfo::default().set_device_address(0x50).set_address(address).set_size(size)
    }

    fn ib_read(star: &mut Star, port: u32, wanted: &ib::CableInfo) -> Result<[u8; 48], Status> {
        star.ask::<ib::CableInfo>(SWITCH, &get_with(port, wanted)).map(|info| info.data())
    }

    fn opa_read(
        star: &mut Star,
        at: &str,
        port: u8,
        from: u16,
        len: u8,
    ) -> Result<Vec<u8>, Status> {
        star.send(at, &get::<opa::CableInfo>(opa::CableInfo::modifier(port, from, len)))
    }

    #[test]
    fn a_read_gives_as_many_bytes_as_it_asks_for() {
        let data = ib_read(&mut Star::ib(), 1, &wanted(SERIAL_AT, 2)).unwrap();
        assert_eq!(data[..3], *b"ML\0");
        let data = opa_read(&mut Star::opa(), SWITCH, 1, SERIAL_AT, 2).unwrap();
        assert_eq!(data, b"ML\0\0\0\0\0\0");
    }

    #[test]
    fn a_read_of_too_much_or_of_another_device_is_refused() {
        for wanted in [wanted(0, 49), wanted(250, 7), *wanted(0, 1).set_device_address(0x51)] {
            assert_eq!(ib_read(&mut Star::ib(), 1, &wanted), Err(INVALID), "{wanted:?}");
        }
    }

    #[test]
    fn another_upper_page_reads_as_zeros() {
        assert_eq!(ib_read(&mut Star::ib(), 1, wanted(128, 48).set_page(3)), Ok([0; 48]));
        assert_eq!(opa_read(&mut Star::opa(), HOST, 1, 4032, 64), Ok(vec![0; 64]));
    }

    #[test]
    fn an_omni_path_read_stays_within_one_page() {
        assert_eq!(opa_read(&mut Star::opa(), HOST, 1, 127, 2), Err(INVALID));
    }

    #[test]
    fn an_hfi_reads_its_own_cable_whatever_port_is_named() {
        let mut star = Star::opa();
        let far_end = opa_read(&mut star, SWITCH, 1, SERIAL_AT, 16).unwrap();
        assert_eq!(opa_read(&mut star, HOST, 9, SERIAL_AT, 16), Ok(far_end));
    }

    #[test]
    fn port_0_of_a_switch_and_an_empty_socket_have_nothing_to_read() {
        let mut star = Star::ib();
        star.fabric.set_pulled(star.port("node0002"), true);
        let outcomes = [0, 2].map(|port| ib_read(&mut star, port, &wanted(0, 1)));
        assert_eq!(outcomes, [Err(INVALID), Err(Status::UNSUPPORTED)]);
    }
}
