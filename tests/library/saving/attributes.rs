//! The attributes that the firmware stores as blocks, in fixtures of their own.
//!
//! A saved block has the number that its attribute's responder gave it. A responder that came to
//! number its blocks differently would lose those of older files, and no other test would notice.

use madlab::attr::{ib, opa};
use madlab::{Attribute, Mad, MgmtClass, SavedLab, Status};

use crate::*;

const SWITCH: &str = "leaf001";
const HOST: &str = "node0002";
/// An Omni-Path modifier that names one block or one port.
const ONE: u32 = 1 << 24;

/// A node, and the class, attribute and modifier of one of its blocks.
type Block = (&'static str, MgmtClass, u16, u32);

fn block<A: Attribute>(node: &'static str, modifier: u32) -> Block {
    (node, A::SCHEMA.class, A::ID, modifier)
}

/// The fixtures hold these, in this order, so the lists never change.
fn blocks(flavor: Flavor) -> Vec<Block> {
    if flavor == Flavor::Opa {
        return vec![
            block::<opa::SlToScMappingTable>(HOST, 0),
            block::<opa::ScToSlMappingTable>(HOST, 0),
            block::<opa::ScToScMappingTable>(SWITCH, ONE | 3 << 8 | 4),
            block::<opa::ScToVlrMappingTable>(SWITCH, ONE | 3),
            block::<opa::ScToVltMappingTable>(SWITCH, ONE | 3),
            block::<opa::ScToVlntMappingTable>(SWITCH, ONE | 3),
            block::<opa::VlArbitrationTable>(SWITCH, ONE | 2 << 16 | 3),
            block::<opa::BufferControlTable>(SWITCH, ONE | 3),
            block::<opa::LedInfo>(SWITCH, ONE | 3),
            block::<opa::MulticastForwardingTable>(SWITCH, ONE | 5),
            block::<opa::PortGroupForwardingTable>(SWITCH, ONE | 5),
            block::<opa::PortGroupTable>(SWITCH, ONE | 5),
            block::<opa::SwitchCongestionSetting>(SWITCH, 0),
            block::<opa::SwitchPortCongestionSetting>(SWITCH, ONE | 3),
            block::<opa::HfiCongestionSetting>(HOST, 0),
            block::<opa::HfiCongestionControlTable>(HOST, ONE | 1),
        ];
    }
    vec![
        block::<ib::GuidInfo>(HOST, 0),
        block::<ib::VlArbitrationTable>(SWITCH, 1 << 16 | 3),
        block::<ib::VlArbitrationTable>(SWITCH, 3 << 16 | 3),
        block::<ib::MulticastForwardingTable>(SWITCH, 1 << 28 | 5),
        block::<ib::LedInfo>(SWITCH, 0),
        block::<ib::SwitchCongestionSetting>(SWITCH, 0),
        block::<ib::SwitchPortCongestionSetting>(SWITCH, 1),
        block::<ib::CaCongestionSetting>(HOST, 0),
        block::<ib::CongestionControlTable>(HOST, 1),
    ]
}

fn request(lab: &Lab, (node, class, attribute, modifier): Block, mad: Mad<'_>) -> Vec<u8> {
    let agent = lab.open_default().unwrap().register(Class::new(class)).unwrap();
    let sent = agent.send(lab.lid(node).unwrap(), mad.attribute(attribute).modifier(modifier));
    let response = sent.unwrap().wait().unwrap();
    assert_eq!(response.status(), Status::OK, "{attribute:#x}");
    response.data().to_vec()
}

fn set(lab: &Lab, block: Block, seed: u8) {
    let len = if lab.flavor() == Flavor::Opa { 192 } else { 64 };
    let mut data: Vec<u8> = (0..len).map(|at| at + seed).collect();
    if block.1 == MgmtClass::CONGESTION {
        // A control table starts with its CCTI_Limit, which has to be within it.
        data[..2].copy_from_slice(&[0, 127]);
    }
    request(lab, block, Mad::new(Method::SET).data(&data));
}

#[test]
fn the_fixtures_of_format_1_have_each_stored_attribute_where_it_is_read_today() {
    for (flavor, name) in [(Flavor::Ib, "infiniband"), (Flavor::Opa, "omni-path")] {
        let topology = "Switch 48 \"leaf001\"\n[1] \"node0001\"[1]\n[2] \"node0002\"[1]\n\n\
            Hca 1 \"node0001\"\n[1] \"leaf001\"[1]\n\nHca 1 \"node0002\"\n[1] \"leaf001\"[2]\n";
        let start = || builder().flavor(flavor).topology_text(topology).unwrap().start().unwrap();
        let (untouched, today) = (start(), start());
        (1..).zip(blocks(flavor)).for_each(|(seed, block)| set(&today, block, seed));

        let fixture = crate::operator_files::input(&format!("{name}-attributes-format-1.saved"));
        if super::is_to_be_written(&fixture) {
            today.save().unwrap().write(&fixture).unwrap();
        }
        let restored = builder().restore(&SavedLab::read(fixture).unwrap()).start().unwrap();
        for block in blocks(flavor) {
            let get = |lab| request(lab, block, Mad::new(Method::GET));
            assert_eq!(get(&restored), get(&today), "{block:x?}");
            assert_ne!(get(&restored), get(&untouched), "{block:x?}");
        }
    }
}
