//! Reading a cable's memory by SMPs.

use madlab_mad::attr::{CablePage, ib, opa};
use madlab_mad::wire::{Flavor, Record};
use madlab_umad::{Address, Agent, Error, Mad, Result};

/// Reads the cable at a node's port with an agent of subnet management, in a lab or on a cluster.
/// On a host, port 0 is the one that the SMPs arrive at. Most subnets need no `m_key`, and take 0.
///
/// One CableInfo holds only a piece of the page, so this sends several.
pub fn read_cable(
    agent: &Agent,
    node: impl Into<Address>,
    port: u8,
    m_key: u64,
) -> Result<CablePage> {
    let (node, is_opa) = (node.into(), agent.port().flavor() == Flavor::Opa);
    let room = if is_opa { opa::CableInfo::ROOM } else { ib::CableInfo::ROOM };
    let get = |mad: Mad<'_>| agent.send(node, mad.m_key(m_key))?.wait();
    let mut bytes = Vec::new();
    while bytes.len() < CablePage::LAYOUT.size {
        // A read cannot cross from the lower page into the upper one.
        let address = bytes.len();
        let len = room.min(CablePage::HALF - address % CablePage::HALF);
        if is_opa {
            let modifier = opa::CableInfo::modifier(port, address as u16, len as u8);
            let response = get(Mad::get::<opa::CableInfo>().modifier(modifier))?;
            bytes.extend(&response.attribute::<opa::CableInfo>()?.data()[..len]);
        } else {
            let wanted = *ib::CableInfo::default()
                .set_device_address(ib::CableInfo::QSFP_DEVICE)
                .set_address(address as u16)
                .set_size(len as u16);
            let response = get(Mad::get_with(&wanted).modifier(port.into()))?;
            bytes.extend(&response.attribute::<ib::CableInfo>()?.data()[..len]);
        }
    }
    if bytes.iter().all(|&byte| byte == 0) {
        return Err(Error::Unreachable("no cable is plugged in".into()));
    }
    Ok(CablePage::from_bytes(&bytes))
}
