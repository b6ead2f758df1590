//! The records that hold an attribute which no sweep reads, and the SMPs that get it.
//!
//! Each of these records starts with 8 bytes that say whose the attribute is, and the attribute
//! follows them.

use std::ops::Range;

use madlab_mad::attr::{PortState, ib, opa};
use madlab_mad::wire::{Attribute, Flavor, Lid, Record, Schema};

use super::selection::Selection;
use crate::discovery::{Node, PortInfo, SwitchInfo};
use crate::multicast_table::Geometry;

/// The start of a record, up to its attribute.
pub(super) type Key = [u8; 8];

/// One SMP: the key of the record that it is for, and its modifier.
pub(super) type Read = (Key, u32);

/// Where one kind of record comes from.
#[derive(Debug)]
pub(super) struct Source {
    record: Schema,
    pub attribute: u16,
    ports: Ports,
    reads: fn(&Place<'_>) -> Vec<Read>,
}

/// Which ports have a record.
#[derive(Clone, Copy, Debug)]
enum Ports {
    All,
    /// A switch's port 0, and a host's ports.
    End,
    /// Those that can take a cable.
    External,
    /// A switch's port 0.
    Switch,
    OfSwitch,
    OfHost,
}

/// A port whose records are asked for.
pub(super) struct Place<'a> {
    pub node: &'a Node,
    pub port: u8,
    pub request: &'a Selection,
}

const fn source<R: Attribute, A: Attribute>(
    ports: Ports,
    reads: fn(&Place<'_>) -> Vec<Read>,
) -> Source {
    Source { record: R::SCHEMA, attribute: A::ID, ports, reads }
}

/// A record of an Omni-Path attribute that an end port has once.
macro_rules! one_for_each_end_port {
    ($record:ident, $attribute:ident, $ports:ident) => {
        source::<opa::$record, opa::$attribute>(Ports::$ports, |place| {
            vec![read(opa::$record::default().set_lid(place.wide_lid()), 0)]
        })
    };
}

/// A record of an Omni-Path attribute whose modifier is a count and a port.
macro_rules! one_for_each_port {
    ($record:ident, $attribute:ident, $ports:ident) => {
        source::<opa::$record, opa::$attribute>(Ports::$ports, |place| {
            let record = *opa::$record::default().set_lid(place.wide_lid()).set_port(place.port);
            vec![read(&record, opa::modifier(1, place.port.into()))]
        })
    };
}

const SOURCES: &[Source] = &[
    source::<ib::SlToVlMappingTableRecord, ib::SlToVlMappingTable>(Ports::All, sl_to_vl),
    source::<ib::MftRecord, ib::MulticastForwardingTable>(Ports::Switch, multicast_forwarding),
    source::<ib::GuidInfoRecord, ib::GuidInfo>(Ports::End, guids),
    source::<ib::PKeyTableRecord, ib::PKeyTable>(Ports::All, pkeys),
    source::<ib::VlArbitrationTableRecord, ib::VlArbitrationTable>(Ports::All, arbitration),
    source::<opa::ScToScMappingTableRecord, opa::ScToScMappingTable>(Ports::OfSwitch, sc_to_sc),
    source::<opa::MftRecord, opa::MulticastForwardingTable>(Ports::Switch, multicast_forwarding),
    source::<opa::PKeyTableRecord, opa::PKeyTable>(Ports::All, pkeys),
    source::<opa::VlArbitrationTableRecord, opa::VlArbitrationTable>(Ports::External, arbitration),
    source::<opa::PortGroupTableRecord, opa::PortGroupTable>(Ports::Switch, port_groups),
    source::<opa::PortGroupForwardingTableRecord, opa::PortGroupForwardingTable>(
        Ports::Switch,
        port_group_forwarding,
    ),
    source::<opa::HfiCongestionControlRecord, opa::HfiCongestionControlTable>(
        Ports::OfHost,
        control_table,
    ),
    source::<opa::CableInfoRecord, opa::CableInfo>(Ports::External, cable),
    one_for_each_end_port!(SlToScMappingTableRecord, SlToScMappingTable, End),
    one_for_each_end_port!(ScToSlMappingTableRecord, ScToSlMappingTable, End),
    one_for_each_end_port!(CongestionInfoRecord, CongestionInfo, End),
    one_for_each_end_port!(SwitchCongestionRecord, SwitchCongestionSetting, Switch),
    one_for_each_end_port!(HfiCongestionRecord, HfiCongestionSetting, OfHost),
    one_for_each_port!(ScToVltMappingTableRecord, ScToVltMappingTable, All),
    one_for_each_port!(ScToVlrMappingTableRecord, ScToVlrMappingTable, All),
    one_for_each_port!(ScToVlntMappingTableRecord, ScToVlntMappingTable, External),
    one_for_each_port!(BufferControlTableRecord, BufferControlTable, External),
    one_for_each_port!(SwitchPortCongestionRecord, SwitchPortCongestionSetting, OfSwitch),
];

impl Source {
    pub fn of(record: &Schema) -> Option<&'static Self> {
        SOURCES.iter().find(|it| (it.record.flavor, it.record.id) == (record.flavor, record.id))
    }

    /// Whether a block that a port refuses has a record of zeros. OpenSM gives all four blocks of an
    /// arbitration table, however few entries the port has, and osmtest relies on that.
    pub fn has_empty_records(&self) -> bool {
        self.record == ib::VlArbitrationTableRecord::SCHEMA
    }

    /// The SMPs for those of a port's records that can match the request.
    pub fn reads(&self, place: &Place<'_>) -> Vec<Read> {
        let (is_switch, is_external) = (place.node.is_switch(), place.port != 0);
        let has_records = match self.ports {
            Ports::All => true,
            Ports::End => !(is_switch && is_external),
            Ports::External => is_external,
            Ports::Switch => !is_external,
            Ports::OfSwitch => is_switch && is_external,
            Ports::OfHost => !is_switch,
        };
        let is_asked = place.request.given("LID").is_none_or(|lid| lid == place.lid().0.into());
        if !(has_records && is_asked && place.is_listed(place.port)) {
            return Vec::new();
        }
        let mut reads = (self.reads)(place);
        reads.retain(|(key, _)| place.request.may_match(key));
        reads
    }
}

impl Place<'_> {
    fn is_opa(&self) -> bool {
        self.request.schema.flavor == Flavor::Opa
    }

    fn lid(&self) -> Lid {
        self.node.end_port(self.port).lid()
    }

    fn wide_lid(&self) -> u32 {
        self.lid().0.into()
    }

    fn port_count(&self) -> u8 {
        (self.node.ports.len() - 1) as u8
    }

    /// opa-fm has no records of ports that are down, though OpenSM has.
    fn is_listed(&self, port: u8) -> bool {
        let state = self.node.ports[usize::from(port)].state();
        state.is_some_and(|state| state != PortState::DOWN || !self.is_opa())
    }

    fn port_info(&self) -> Option<&PortInfo> {
        self.node.ports[usize::from(self.port)].info.as_ref()
    }

    /// The port as an InfiniBand modifier names it. A host's port is the one that is asked.
    fn switch_port(&self) -> u8 {
        if self.node.is_switch() { self.port } else { 0 }
    }

    fn opa_switch_info(&self) -> opa::SwitchInfo {
        match &self.node.switch_info {
            Some(SwitchInfo::Opa(info)) => **info,
            Some(SwitchInfo::Ib(_)) | None => opa::SwitchInfo::default(),
        }
    }
}

fn read(record: &impl Record, modifier: u32) -> Read {
    let mut key = Key::default();
    record.write_to(&mut key);
    (key, modifier)
}

fn sl_to_vl(place: &Place<'_>) -> Vec<Read> {
    let (output, last_input) =
        (place.switch_port(), if place.node.is_switch() { place.port_count() } else { 0 });
    let mut record =
        *ib::SlToVlMappingTableRecord::default().set_lid(place.lid()).set_output_port(output);
    let modifier = |input| u16::from_be_bytes([input, output]).into();
    (0..=last_input).map(|input| read(record.set_input_port(input), modifier(input))).collect()
}

fn sc_to_sc(place: &Place<'_>) -> Vec<Read> {
    let mut record = *opa::ScToScMappingTableRecord::default().set_lid(place.wide_lid());
    record.set_input_port(place.port);
    let modifier = |output| opa::modifier(1, u16::from_be_bytes([place.port, output]).into());
    let outputs = (1..=place.port_count()).filter(|&output| place.is_listed(output));
    outputs.map(|output| read(record.set_output_port(output), modifier(output))).collect()
}

/// The blocks up to the switch's MulticastFDBTop.
fn multicast_forwarding(place: &Place<'_>) -> Vec<Read> {
    let geometry = Geometry::of(place.request.schema.flavor);
    let last_entry = place.node.switch_info.as_ref().and_then(SwitchInfo::last_multicast_entry);
    let blocks = 0..last_entry.map_or(0, |entry| entry / geometry.lids_per_block + 1);
    let one = |block: u16, position| {
        let modifier = geometry.modifier(position, block);
        if place.is_opa() {
            let mut record = *opa::MftRecord::default().set_lid(place.wide_lid());
            read(record.set_position(position).set_block(block.into()), modifier)
        } else {
            let mut record = *ib::MftRecord::default().set_lid(place.lid());
            read(record.set_position(position).set_block(block), modifier)
        }
    };
    let positions = || geometry.positions(place.port_count());
    blocks.flat_map(|block| positions().map(move |position| one(block, position))).collect()
}

fn guids(place: &Place<'_>) -> Vec<Read> {
    const GUIDS_PER_BLOCK: u8 = 8;
    let Some(PortInfo::Ib(info)) = place.port_info() else { return Vec::new() };
    let mut record = *ib::GuidInfoRecord::default().set_lid(place.lid());
    let blocks = 0..info.guid_cap().div_ceil(GUIDS_PER_BLOCK);
    blocks.map(|block| read(record.set_block(block), block.into())).collect()
}

fn pkeys(place: &Place<'_>) -> Vec<Read> {
    const KEYS_PER_BLOCK: u16 = 32;
    let capacity = match &place.node.switch_info {
        Some(SwitchInfo::Ib(info)) if place.port != 0 => info.partition_enforcement_cap(),
        Some(SwitchInfo::Opa(info)) if place.port != 0 => info.partition_enforcement_cap(),
        _ => place.node.partition_cap,
    };
    let one = |block: u16| {
        let modifier = u32::from(place.switch_port()) << 16 | u32::from(block);
        if place.is_opa() {
            let mut record = *opa::PKeyTableRecord::default().set_lid(place.wide_lid());
            read(record.set_port(place.port).set_block(block), opa::modifier(1, modifier))
        } else {
            let mut record = *ib::PKeyTableRecord::default().set_lid(place.lid());
            read(record.set_port(place.port).set_block(block), modifier)
        }
    };
    (0..capacity.div_ceil(KEYS_PER_BLOCK)).map(one).collect()
}

fn arbitration(place: &Place<'_>) -> Vec<Read> {
    let modifier = |block: u8, port: u8| u32::from(block) << 16 | u32::from(port);
    if place.is_opa() {
        let mut record = *opa::VlArbitrationTableRecord::default()
            .set_lid(place.wide_lid())
            .set_port(place.port);
        let one = |section| {
            read(record.set_block(section), opa::modifier(1, modifier(section, place.port)))
        };
        (0..4).map(one).collect()
    } else {
        let mut record =
            *ib::VlArbitrationTableRecord::default().set_lid(place.lid()).set_port(place.port);
        (1..=4)
            .map(|block| read(record.set_block(block), modifier(block, place.switch_port())))
            .collect()
    }
}

/// The blocks up to the switch's PortGroupTop. Their positions are the multicast table's.
fn port_groups(place: &Place<'_>) -> Vec<Read> {
    const GROUPS_PER_BLOCK: u8 = 8;
    let geometry = Geometry::of(Flavor::Opa);
    let one = |block: u8, position| {
        let mut record = *opa::PortGroupTableRecord::default().set_lid(place.wide_lid());
        read(
            record.set_position(position).set_block(block),
            geometry.modifier(position, block.into()),
        )
    };
    let positions = || geometry.positions(place.port_count());
    let blocks = 0..place.opa_switch_info().port_group_top().div_ceil(GROUPS_PER_BLOCK);
    blocks.flat_map(|block| positions().map(move |position| one(block, position))).collect()
}

/// A switch that has no port groups does not use this table.
fn port_group_forwarding(place: &Place<'_>) -> Vec<Read> {
    const LIDS_PER_BLOCK: u32 = 64;
    let info = place.opa_switch_info();
    let top = info.linear_fdb_top().min(Lid::MAX_UNICAST.0.into());
    let lids = if info.port_group_top() == 0 { 0 } else { info.port_group_fdb_cap().min(top + 1) };
    let mut record = *opa::PortGroupForwardingTableRecord::default().set_lid(place.wide_lid());
    let blocks = 0..lids.div_ceil(LIDS_PER_BLOCK);
    blocks.map(|block| read(record.set_block(block), opa::modifier(1, block))).collect()
}

/// No sweep reads ControlTableCap, so this asks for as many blocks as opa-fm can use. A host
/// refuses those that it lacks.
fn control_table(place: &Place<'_>) -> Vec<Read> {
    const BLOCKS: u16 = 14;
    let mut record = *opa::HfiCongestionControlRecord::default().set_lid(place.wide_lid());
    (0..BLOCKS).map(|block| read(record.set_block(block), opa::modifier(1, block.into()))).collect()
}

/// The size of a page of a cable's memory.
const PAGE_LEN: u16 = 128;

/// The bytes that the request names, or else the page that identifies the cable.
fn cable(place: &Place<'_>) -> Vec<Read> {
    const UPPER_PAGE: u16 = 128;
    const MEMORY_LEN: u16 = 4096;
    let Some(PortInfo::Opa(info)) = place.port_info() else { return Vec::new() };
    let first = place.request.given("Address").map_or(UPPER_PAGE, |address| address as u16);
    let len = place.request.given("Length").map_or(PAGE_LEN, |length| length as u16 + 1);
    let mut record =
        *opa::CableInfoRecord::default().set_lid(place.wide_lid()).set_port(place.port);
    record.set_port_type(info.port_type());
    let one = |(address, len): (u16, u16)| {
        let modifier = opa::CableInfo::modifier(place.port, address, len as u8);
        read(record.set_address(address).set_length(len as u8 - 1), modifier)
    };
    cable_pieces(first..MEMORY_LEN.min(first + len)).map(one).collect()
}

/// The address and length of each read of a range. A port refuses one that crosses a page's end.
fn cable_pieces(mut left: Range<u16>) -> impl Iterator<Item = (u16, u16)> {
    std::iter::from_fn(move || {
        let address = left.start;
        let len = left.len().min(opa::CableInfo::ROOM) as u16;
        let len = len.min(PAGE_LEN - address % PAGE_LEN);
        left.start += len;
        (len > 0).then_some((address, len))
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::{request, star};
    use super::*;

    /// The modifiers of the SMPs that a request takes, for each port of a node of the star.
    fn modifiers<R: Attribute>(node: usize, conditions: &str) -> Vec<u32> {
        let (view, request) = (star(), request::<R>(conditions));
        let (node, source) = (&view.subnet.nodes[node], Source::of(&R::SCHEMA).unwrap());
        let reads = |(port, _)| source.reads(&Place { node, port, request: &request });
        node.numbered_ports().flat_map(reads).map(|(_, modifier)| modifier).collect()
    }

    #[test]
    fn only_what_can_match_is_read() {
        let of = |conditions| modifiers::<ib::SlToVlMappingTableRecord>(0, conditions);
        assert_eq!([of("").len(), of("LID=2").len()], [16, 0]);
        assert_eq!(of("LID=1 InputPortNum=2 OutputPortNum=3"), [0x0203]);
    }

    #[test]
    fn a_port_has_as_many_pkey_records_as_its_table_has_blocks() {
        assert_eq!(modifiers::<ib::PKeyTableRecord>(1, ""), [0, 1]);
    }

    #[test]
    fn no_read_of_a_cable_crosses_the_end_of_a_page() {
        assert_eq!(cable_pieces(100..228).collect::<Vec<_>>(), [(100, 28), (128, 64), (192, 36)]);
    }

    #[test]
    fn the_attribute_of_every_record_follows_its_key() {
        for source in SOURCES {
            let layout = source.record.layout;
            let attribute = layout.fields.last().unwrap();
            let (mut ones_in_key, mut ones_after) = (vec![0; layout.size], vec![0; layout.size]);
            ones_in_key[..size_of::<Key>()].fill(0xff);
            ones_after[size_of::<Key>()] = 0xff;
            let zeros = vec![0; layout.size];
            let agrees = [ones_in_key, ones_after].map(|bytes| attribute.agrees(&bytes, &zeros));
            assert_eq!(agrees, [true, false], "{}", layout.name);
        }
    }
}
