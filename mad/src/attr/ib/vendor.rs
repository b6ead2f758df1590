//! NVIDIA's vendor class: 0x0A, version 1.
//!
//! The class has no header of its own. Instead each attribute starts with a vendor key, VS_Key.
//! The layouts are those that rdma-core's `vendstat` and NVIDIA's `mstflint` read.

use std::borrow::Cow;

use super::ClassPortInfo;
use crate::wire::{FieldType, Kind, attribute, record, until_nul};

/// The name of a board's firmware configuration: up to 16 bytes, such as `MT_0000000008`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Psid([u8; 16]);

impl Psid {
    /// As much of `text` as fits.
    pub fn new(text: &str) -> Self {
        Self(std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0)))
    }

    /// The text, control characters included.
    pub fn text(&self) -> Cow<'_, str> {
        until_nul(&self.0)
    }
}

impl FieldType for Psid {
    const BITS: usize = 128;
    const KIND: Kind = Kind::Text;

    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        Self(FieldType::read(bytes, offset, bits))
    }

    fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
        self.0.write(bytes, offset, bits);
    }
}

record! {
    /// One word of a chip's configuration space, and the bits of it that are meant.
    ConfigSpaceRecord, 12 bytes {
        address "Address": u32 as Hex @ 0,
        data "Data": u32 as Hex @ 32,
        mask "Mask": u32 as Hex @ 64,
    }
}

attribute! {
    Ib NVIDIA;

    /// This class's [`ClassPortInfo`], which comes after the key.
    NvidiaClassPortInfo = 0x0001, 80 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        info "ClassPortInfo": ClassPortInfo @ 64,
    }

    /// A node's chip and firmware. UpTime is in seconds, and the date is in binary-coded decimal.
    /// The extended version is for numbers that do not fit in a byte.
    GeneralInfo = 0x0017, 152 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        hw_revision "HWRevision": u16 as Hex @ 64,
        device_id "DeviceID": u16 as Hex @ 80,
        uptime "UpTime": u32 @ 288,
        fw_major "FWMajor": u8 @ 328,
        fw_minor "FWMinor": u8 @ 336,
        fw_sub_minor "FWSubMinor": u8 @ 344,
        build_id "BuildID": u32 as Hex @ 352,
        month "Month": u8 as Hex @ 384,
        day "Day": u8 as Hex @ 392,
        year "Year": u16 as Hex @ 400,
        hour "Hour": u16 as Hex @ 432,
        psid "PSID": Psid @ 448,
        ini_file_version "INIFileVersion": u32 @ 576,
        fw_extended_major "FWExtendedMajor": u32 @ 608,
        fw_extended_minor "FWExtendedMinor": u32 @ 640,
        fw_extended_sub_minor "FWExtendedSubMinor": u32 @ 672,
        sw_major "SWMajor": u8 @ 840,
        sw_minor "SWMinor": u8 @ 848,
        sw_sub_minor "SWSubMinor": u8 @ 856,
        capability_mask "CapabilityMask": [u32; 4] as Hex @ 1088,
    }

    /// Words of a chip's configuration space. The modifier is 2 << 22 | the number of records << 16.
    ConfigSpaceAccess = 0x0050, 224 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        records "Records": [ConfigSpaceRecord; 18] @ 64,
    }

    /// One block of a firmware register. The modifier is the register's id.
    AccessRegister = 0x0051, 232 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        block "Block": u16 @ 64,
        data "Data": [u32; 55] as Hex @ 96,
    }

    /// What each of a port's counter groups can count, with a bit for each GroupSelect that it
    /// takes. The modifier is the port.
    CounterGroupInfo = 0x0090, 20 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        group_count "NumOfCounterGroups": u8 @ 88,
        group_masks "GroupMask": [u32; 2] as Hex @ 96,
    }

    /// What each of a port's counter groups counts: 0 or 1 for the data sent on SL 0 to 7 or 8 to
    /// 15, and 2 or 8 for that received. The modifier is the port.
    ConfigCounterGroups = 0x0091, 20 bytes {
        vs_key "VS_Key": u64 as Hex @ 0,
        group0 "GroupSelect0": u8 @ 120,
        group1 "GroupSelect1": u8 @ 152,
    }
}
