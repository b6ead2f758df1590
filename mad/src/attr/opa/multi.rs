//! How one jumbo SMP carries many things: several blocks, or the segments of an Aggregate.

use std::ops::Range;

use super::{Aggregate, ClassPortInfo};
use crate::wire::{Attribute, Flavor, MgmtClass, Record, Schema};

/// The modifier that asks for `count` ports or blocks; `first` is the rest of the modifier.
pub fn modifier(count: u8, first: u32) -> u32 {
    u32::from(count) << 24 | first
}

/// Whether the top byte of this attribute's modifier is a count.
#[inline]
pub fn is_counted(schema: &Schema) -> bool {
    schema.flavor == Flavor::Opa
        && match schema.class {
            MgmtClass::SUBNET => matches!(
                schema.id,
                0x15 | 0x16 | 0x18 | 0x19 | 0x1b | 0x31 | 0x81 | 0x83..=0x85 | 0x87..=0x8a | 0x8e | 0x91
            ),
            MgmtClass::PERFORMANCE => schema.id != ClassPortInfo::ID,
            _ => false,
        }
}

/// The distance between two records in a MAD: each is padded to 8 bytes.
pub const fn stride<R: Record>() -> usize {
    R::LAYOUT.size.next_multiple_of(8)
}

/// The records in the data of a MAD.
pub fn records<R: Record>(data: &[u8]) -> impl Iterator<Item = R> {
    data.chunks(stride::<R>()).map(R::from_bytes)
}

/// Appends a record, with its padding, to the data of a MAD.
pub fn push_record<R: Record>(data: &mut Vec<u8>, record: &R) {
    data.extend_from_slice(record.as_bytes());
    data.resize(data.len().next_multiple_of(8), 0);
}

/// Appends a segment with one attribute to the data of an Aggregate.
pub fn push_segment<A: Attribute>(data: &mut Vec<u8>, modifier: u32, attribute: &A) {
    let mut head = Aggregate::default();
    head.set_attribute_id(A::ID).set_words((stride::<A>() / 8) as u8).set_modifier(modifier);
    push_record(data, &head);
    push_record(data, attribute);
}

/// The head and the place of the data of the segment at byte `at`, if all of it is there.
pub fn segment_at(data: &[u8], at: usize) -> Option<(Aggregate, Range<usize>)> {
    let start = at + stride::<Aggregate>();
    let head = Aggregate::from_bytes(data.get(at..start)?);
    let end = start + usize::from(head.words()) * 8;
    (end <= data.len()).then_some((head, start..end))
}

/// The head and the data of each whole segment of an Aggregate.
pub fn segments(data: &[u8]) -> impl Iterator<Item = (Aggregate, &[u8])> {
    std::iter::successors(segment_at(data, 0), |(_, range)| segment_at(data, range.end))
        .map(|(head, range)| (head, &data[range]))
}
