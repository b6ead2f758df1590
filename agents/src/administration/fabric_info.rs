//! Omni-Path's count of nodes and links.

use madlab_mad::attr::opa::FabricInfoRecord;
use madlab_mad::attr::{PortState, RateMask, Rates};

use crate::discovery::{NodePort, PortInfo, Subnet};

/// The counts of one kind of link.
#[derive(Default)]
struct Links {
    internal: u32,
    external: u32,
    degraded: u32,
    omitted: u32,
}

pub(super) fn fabric_info(subnet: &Subnet) -> FabricInfoRecord {
    let (mut isls, mut hfi_links) = (Links::default(), Links::default());
    for ends in subnet.links() {
        let [near, far] = ends.map(|(node, _)| &subnet.nodes[node]);
        let ports = ends.map(|end| subnet.port(end));
        let links = if near.is_switch() && far.is_switch() { &mut isls } else { &mut hfi_links };
        if near.system_guid == far.system_guid {
            links.internal += 1;
        } else {
            links.external += 1;
        }
        if ports.iter().any(|port| port.state() == Some(PortState::INIT)) {
            links.omitted += 1;
        } else if ports[0].rate != enabled_rates(ports[0]).and(enabled_rates(ports[1])).best() {
            links.degraded += 1;
        }
    }
    let switches = subnet.nodes.iter().filter(|node| node.is_switch()).count();
    *FabricInfoRecord::default()
        .set_hfis((subnet.nodes.len() - switches) as u32)
        .set_switches(switches as u32)
        .set_internal_hfi_links(hfi_links.internal)
        .set_external_hfi_links(hfi_links.external)
        .set_internal_isls(isls.internal)
        .set_external_isls(isls.external)
        .set_degraded_hfi_links(hfi_links.degraded)
        .set_degraded_isls(isls.degraded)
        .set_omitted_hfi_links(hfi_links.omitted)
        .set_omitted_isls(isls.omitted)
}

fn enabled_rates(port: &NodePort) -> Rates {
    let Some(PortInfo::Opa(info)) = &port.info else { return Rates::default() };
    Rates::default()
        .with_mask(RateMask::OPA_WIDTH, info.width_enabled() as u8)
        .with_mask(RateMask::OPA_SPEED, info.speed_enabled() as u8)
}
