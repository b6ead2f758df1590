//! The states of ports, and the rates of links.

use madlab_mad::attr::{PhysicalState, PortState, Rate, RateMask, Rates, Speed, ib};
use madlab_mad::wire::{Attribute, Record};
use madlab_umad::{Class, Result};
use rustc_hash::FxHashMap;

use super::survey::Survey;
use super::{End, Finding};
use crate::discovery::{PortInfo, Subnet};

/// A port that is Down and waits for a peer cannot be told from one with no cable, so it is no
/// finding, unless it is the checking port. These physical states have other causes.
const NOT_WAITING: [PhysicalState; 3] =
    [PhysicalState::DISABLED, PhysicalState::TRAINING, PhysicalState::RECOVERY];

pub(super) fn inactive(survey: &Survey<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, node) in survey.subnet.nodes.iter().enumerate() {
        for (number, port) in node.numbered_ports() {
            let (state, physical_state) = match &port.info {
                // A base port 0 has no states of its own.
                Some(_) if number == 0 && !node.has_enhanced_port0() => continue,
                Some(PortInfo::Ib(info)) => (info.state(), info.physical_state()),
                Some(PortInfo::Opa(info)) => (info.state(), info.physical_state()),
                None => continue,
            };
            let is_unused = state == PortState::DOWN && !NOT_WAITING.contains(&physical_state);
            let is_own = (index, number) == (0, survey.subnet.origin);
            if state != PortState::ACTIVE && (is_own || !is_unused) {
                let at = survey.place((index, number));
                findings.push(Finding::InactivePort { at, state, physical_state });
            }
        }
    }
    findings
}

/// What a port's PortInfo says that it supports.
fn supported(subnet: &Subnet, end: End) -> Option<Rates> {
    let rates = Rates::default();
    Some(match subnet.port(end).info.as_ref()? {
        PortInfo::Ib(info) => {
            let end_port = subnet.nodes[end.0].end_port(end.1).ib_info()?;
            let has = |bit| end_port.capability_mask() & bit != 0;
            let extended = u8::from(has(ib::PortInfo::HAS_EXTENDED_SPEEDS));
            let extended2 = u8::from(
                has(ib::PortInfo::HAS_CAPABILITY_MASK2)
                    && end_port.capability_mask2() & ib::PortInfo::HAS_EXTENDED_SPEEDS2 != 0,
            );
            rates
                .with_mask(RateMask::IB_WIDTH, info.width_supported())
                .with_mask(RateMask::IB_SPEED, info.speed_supported())
                .with_mask(RateMask::IB_EXTENDED, info.speed_ext_supported() * extended)
                .with_mask(RateMask::IB_EXTENDED2, info.speed_ext2_supported() * extended2)
        }
        PortInfo::Opa(info) => rates
            .with_mask(RateMask::OPA_WIDTH, info.width_supported() as u8)
            .with_mask(RateMask::OPA_SPEED, info.speed_supported() as u8),
    })
}

/// An Omni-Path link that loses a lane stays up, and shows that only in its downgraded widths.
fn running(subnet: &Subnet, end: End) -> Option<Rate> {
    let (port, rate) = (subnet.port(end), subnet.port(end).rate?);
    let Some(info) = port.opa_info() else { return Some(rate) };
    let widths = [info.downgrade_tx_active(), info.downgrade_rx_active()].into_iter();
    let downgraded = widths
        .filter_map(|mask| Rates::from(rate).with_mask(RateMask::OPA_WIDTH, mask as u8).best());
    Some(downgraded.fold(rate, Rate::lower))
}

pub(super) fn degraded(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let subnet = survey.subnet;
    // Only Mellanox's own attribute tells of FDR10. Other makers' nodes refuse it, which is no fault.
    let may_lack_fdr10 = |ends: &[End; 2]| {
        !survey.is_opa() && subnet.port(ends[0]).rate.is_some_and(|rate| rate.speed <= Speed::Qdr)
    };
    let ends = subnet.links().filter(may_lack_fdr10).flatten();
    let questions =
        ends.map(|end| survey.directed(end, ib::MlnxExtPortInfo::ID, end.1.into(), end));
    let mut mellanox = FxHashMap::default();
    survey.ask(Class::subnet(), "MlnxExtPortInfo", questions, |end, data| {
        mellanox.insert(end, ib::MlnxExtPortInfo::from_bytes(data).speed_supported());
    })?;

    let rates_of = |end: End| {
        let mask = mellanox.get(&end).copied().unwrap_or(0);
        Some(supported(subnet, end)?.with_mask(RateMask::MELLANOX, mask))
    };
    let finding = |ends @ [near, far]: [End; 2]| {
        let supported = rates_of(near)?.and(rates_of(far)?).best()?;
        let rate = running(subnet, near)?.lower(running(subnet, far)?);
        (rate.lanes < supported.lanes || rate.speed < supported.speed).then(|| {
            Finding::DegradedLink { ends: ends.map(|end| survey.place(end)), rate, supported }
        })
    };
    Ok(subnet.links().filter_map(finding).collect())
}
