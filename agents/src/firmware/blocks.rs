//! The attributes that the firmware only stores and reads back.

use std::collections::BTreeMap;

use madlab_fabric::PortId;
use madlab_mad::wire::{Attribute, MgmtClass};

/// Names one stored block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockKey {
    pub port: PortId,
    pub class: MgmtClass,
    pub attribute: u16,
    /// Which of the attribute's blocks it is. Each responder numbers its own.
    pub block: u32,
}

impl BlockKey {
    pub fn of<A: Attribute>(port: PortId, block: u32) -> Self {
        Self { port, class: A::SCHEMA.class, attribute: A::ID, block }
    }
}

/// The blocks that have been written. The others take no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Blocks(pub BTreeMap<BlockKey, Box<[u8]>>);

impl Blocks {
    pub fn get(&self, key: BlockKey) -> Option<&[u8]> {
        self.0.get(&key).map(|bytes| &**bytes)
    }

    /// A block as an attribute, which is all zero until it is written.
    pub fn attribute<A: Attribute>(&self, port: PortId, block: u32) -> A {
        A::from_bytes(self.get(BlockKey::of::<A>(port, block)).unwrap_or_default())
    }

    pub fn insert(&mut self, key: BlockKey, bytes: &[u8]) {
        self.0.insert(key, bytes.into());
    }

    /// Reads a block that is all zero until it is written. One from a saved lab may have any length.
    pub fn read(&self, key: BlockKey, bytes: &mut [u8]) {
        let stored = self.get(key).unwrap_or_default();
        let (known, rest) = bytes.split_at_mut(stored.len().min(bytes.len()));
        known.copy_from_slice(&stored[..known.len()]);
        rest.fill(0);
    }

    /// Writes such a block. Managers write many blocks of zeros, and those are not kept.
    pub fn write(&mut self, key: BlockKey, bytes: &[u8]) {
        if bytes.iter().all(|&byte| byte == 0) {
            self.0.remove(&key);
        } else {
            self.insert(key, bytes);
        }
    }

    /// Forgets all of a port's blocks.
    pub fn clear(&mut self, port: PortId) {
        let first = BlockKey { port, class: MgmtClass(0), attribute: 0, block: 0 };
        while let Some((&key, _)) = self.0.range(first..).next().filter(|(key, _)| key.port == port)
        {
            self.0.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use madlab_fabric::{Fabric, Topology};

    use super::*;

    fn keys() -> [BlockKey; 2] {
        let fabric = Fabric::new(Topology::generate("star:2").unwrap());
        ["node0001", "node0002"].map(|name| BlockKey {
            port: fabric.find_end_port(name).unwrap(),
            class: MgmtClass::SUBNET,
            attribute: 0x14,
            block: 0,
        })
    }

    #[test]
    fn a_block_of_another_length_is_cut_or_padded_when_it_is_read() {
        let (mut blocks, key, mut read) = (Blocks::default(), keys()[0], [9; 2]);
        for (stored, expected) in [(&[1][..], [1, 0]), (&[1, 2, 3], [1, 2])] {
            blocks.insert(key, stored);
            blocks.read(key, &mut read);
            assert_eq!(read, expected);
        }
    }

    #[test]
    fn two_classes_keep_the_same_attribute_id_apart() {
        let (mut blocks, [key, _]) = (Blocks::default(), keys());
        blocks.write(key, &[1]);
        assert_eq!(blocks.get(BlockKey { class: MgmtClass::CONGESTION, ..key }), None);
    }

    #[test]
    fn a_block_of_zeros_takes_no_memory() {
        let (mut blocks, [key, _]) = (Blocks::default(), keys());
        blocks.write(key, &[1]);
        blocks.write(key, &[0]);
        assert_eq!(blocks, Blocks::default());
    }

    #[test]
    fn clearing_a_port_leaves_the_others_alone() {
        let (mut blocks, keys) = (Blocks::default(), keys());
        for key in keys {
            blocks.write(key, &[1]);
            blocks.write(BlockKey { class: MgmtClass::CONGESTION, ..key }, &[2]);
        }
        blocks.clear(keys[0].port);
        assert_eq!(blocks.0.keys().map(|key| key.port).collect::<Vec<_>>(), [keys[1].port; 2]);
    }
}
