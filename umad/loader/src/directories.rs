//! The parts of `/sys` and `/dev` that a lab takes over. Their stand-ins lie at the same paths below
//! the host's directory.

use std::ffi::CStr;

use rustix::fs::{FileType, Stat};

/// Every name that the lab takes over starts with this.
pub const PREFIX: &[u8] = b"infiniband";
/// The major number of the first `umad`, `issm` and `uverbs` devices of a machine.
pub const INFINIBAND_MAJOR: u32 = 231;
/// The type and permissions that a lab's devices are shown with.
pub const DEVICE_MODE: u32 = libc::S_IFCHR | 0o666;

/// A real directory in which the lab has entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    /// `/sys/class`.
    Classes,
    /// `/dev`.
    Devices,
    /// `/sys/devices`, where the lab keeps its adapters' PCI functions.
    Hardware,
}

impl Parent {
    /// Every one.
    pub const ALL: [Self; 3] = [Self::Classes, Self::Devices, Self::Hardware];

    /// Where it is.
    pub fn path(self) -> &'static CStr {
        match self {
            Self::Classes => c"/sys/class",
            Self::Devices => c"/dev",
            Self::Hardware => c"/sys/devices",
        }
    }

    /// The lab's entries in it, which are directories.
    pub fn entries(self) -> &'static [&'static str] {
        match self {
            Self::Classes => &["infiniband", "infiniband_mad", "infiniband_verbs"],
            Self::Devices | Self::Hardware => &["infiniband"],
        }
    }

    /// Whether the lab takes over a name in it. The other InfiniBand classes are hidden.
    pub fn redirects(self, name: &[u8]) -> bool {
        match self {
            Self::Classes => name.starts_with(PREFIX),
            Self::Devices | Self::Hardware => name == PREFIX,
        }
    }
}

/// The minor number that Linux gives the device of this name in `/dev/infiniband`.
pub fn minor_number(name: &[u8]) -> Option<u32> {
    let name = str::from_utf8(name).ok()?;
    [("umad", 0), ("issm", 64), ("uverbs", 192)]
        .into_iter()
        .find_map(|(kind, first)| name.strip_prefix(kind)?.parse::<u32>().ok()?.checked_add(first))
}

/// Whether a file is one of this machine's own InfiniBand devices.
pub fn is_infiniband_device(file: Stat) -> bool {
    FileType::from_raw_mode(file.st_mode) == FileType::CharacterDevice
        && rustix::fs::major(file.st_rdev) == INFINIBAND_MAJOR
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_device_has_its_own_range_of_minor_numbers() {
        let minors =
            ["umad3", "issm3", "uverbs3", "rdma_cm"].map(|name| minor_number(name.as_bytes()));
        assert_eq!(minors, [Some(3), Some(67), Some(195), None]);
    }
}
