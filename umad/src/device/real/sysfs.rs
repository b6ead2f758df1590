//! The machine's own ports, as sysfs describes them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use madlab_mad::attr::ib::PortInfo;
use madlab_mad::attr::{PhysicalState, PortState};
use madlab_mad::stack::PortKind;
use madlab_mad::wire::{Flavor, Gid, Guid, Lid, PKey};

use super::Real;
use crate::{Error, Port, PortStatus, Result};

const MAD_CLASS: &str = "/sys/class/infiniband_mad";
const ADAPTERS: &str = "/sys/class/infiniband";

/// A real port of this machine, which has a `/dev/infiniband/umadN`. It is shown as `NAME:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    adapter: String,
    number: u8,
    path: PathBuf,
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::system(format!("cannot read {}", path.display()), error)
}

fn read<T>(path: PathBuf, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
    let text = fs::read_to_string(&path).map_err(|error| unreadable(&path, error))?;
    parse(text.trim()).ok_or_else(|| {
        Error::Protocol(format!("{} holds {text:?}, which makes no sense there", path.display()))
    })
}

/// Of `0x1f`, `31` or `4: ACTIVE`.
fn number<T: TryFrom<u32>>(text: &str) -> Option<T> {
    madlab_mad::wire::parse_number::<u32>(text.split(':').next()?)?.try_into().ok()
}

impl Device {
    /// Every port. There is none without an adapter, or until the module `ib_umad` is loaded.
    pub fn list() -> Result<Vec<Self>> {
        let fail = |error| unreadable(MAD_CLASS.as_ref(), error);
        let entries = match fs::read_dir(MAD_CLASS) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(fail)?,
        };
        let mut devices = Vec::new();
        for entry in entries {
            let entry = entry.map_err(fail)?;
            if entry.file_name().as_encoded_bytes().starts_with(b"umad") {
                devices.push(Self {
                    adapter: read(entry.path().join("ibdev"), |name| Some(name.into()))?,
                    number: read(entry.path().join("port"), number)?,
                    path: Path::new("/dev/infiniband").join(entry.file_name()),
                });
            }
        }
        devices.sort();
        Ok(devices)
    }

    /// The port `mlx5_0:1`, `umad0` or `/dev/infiniband/umad0`. An adapter's name alone is its
    /// first Active port, or else its first.
    pub fn find(name: &str) -> Result<Self> {
        let all = Self::list()?;
        let named = all.iter().filter(|device| {
            device.adapter == name || device.to_string() == name || device.path.ends_with(name)
        });
        let is_active = |device: &&Self| device.state() == Some(PortState::ACTIVE);
        let mut named = named.filter(|_| !name.is_empty());
        named.clone().find(is_active).or(named.next()).cloned().ok_or_else(|| {
            let names: Vec<_> = all.iter().map(Self::to_string).collect();
            Error::Input(match names.is_empty() {
                true => format!(
                    "there is no port {name:?}: this machine has no adapter, or the module ib_umad is not loaded"
                ),
                false => format!("there is no port {name:?}; this machine has {}", names.join(", ")),
            })
        })
    }

    /// Its adapter's name, such as `mlx5_0`.
    pub fn adapter(&self) -> &str {
        &self.adapter
    }

    /// Its number on the adapter.
    pub fn number(&self) -> u8 {
        self.number
    }

    /// Its device file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Omni-Path if the adapter has the name that its driver or udev gives to those, `hfi…` or
    /// `opa…`. Sysfs has no other sign of it.
    pub fn flavor(&self) -> Flavor {
        let is_opa = ["hfi", "opa"].iter().any(|start| self.adapter.starts_with(start));
        if is_opa { Flavor::Opa } else { Flavor::Ib }
    }

    /// Its state, LID and the like, as they are now. This needs no access to the device file.
    pub fn status(&self) -> Result<PortStatus> {
        let file = |name| self.folder().join(name);
        // As in "100 Gb/sec (4X EDR)". A port with no link may have none.
        let rate = |text: &str| text.split(['(', ')']).nth(1)?.replace(' ', "").parse().ok();
        let (sm_lid, sm_sl) = self.sm_lid_and_sl()?;
        let node_guid = Path::new(ADAPTERS).join(&self.adapter).join("node_guid");
        Ok(PortStatus {
            state: PortState(read(file("state"), number)?),
            physical_state: PhysicalState(read(file("phys_state"), number)?),
            lid: Lid(read(file("lid"), number)?),
            lmc: read(file("lid_mask_count"), number)?,
            sm_lid,
            sm_sl,
            gid: read(file("gids/0"), |text| text.parse().ok())?,
            rate: read(file("rate"), rate).ok(),
            capability_mask: read(file("cap_mask"), number)?,
            pkeys: self.pkeys(),
            node_guid: read(node_guid, |text| text.parse().ok())?,
        })
    }

    /// Opens it, which usually takes root.
    ///
    /// An XDR port is two devices with one port GUID: an SMI device for SMPs, and a GSI device for
    /// all other MADs. Whichever of them this is, the [`Port`] gives each agent the right one.
    pub fn open(&self) -> Result<Port> {
        let (flavor, devices_by_qp) = (self.flavor(), self.devices_by_qp());
        // A directed route starts with the number of the port that has QP0.
        let number = devices_by_qp[0].number;
        // Only a switch's own port needs the count, which the kernel checks again.
        let kind = PortKind { flavor, subnet: flavor, number, node_ports: u8::MAX };
        Ok(Port::new(Arc::new(Real::open(self, devices_by_qp, kind)?)))
    }

    /// The devices that have this port's QP0 and its QP1. As libibumad does, this knows a pair by
    /// their port GUID, and the GSI device by IsSMDisabled. An SMI device has a port for each
    /// plane, of which the first that has a link is taken.
    fn devices_by_qp(&self) -> [Self; 2] {
        let Some((guid, lacks_qp0)) = self.guid_and_lack_of_qp0() else {
            return [self.clone(), self.clone()];
        };
        let mut others = Self::list().unwrap_or_default();
        others.retain(|other| {
            other.adapter != self.adapter
                && other.guid_and_lack_of_qp0() == Some((guid, !lacks_qp0))
        });
        let is_down = |device: &Self| device.state().is_none_or(|state| state == PortState::DOWN);
        let other = others.into_iter().min_by_key(is_down).unwrap_or_else(|| self.clone());
        if lacks_qp0 { [other, self.clone()] } else { [self.clone(), other] }
    }

    fn guid_and_lack_of_qp0(&self) -> Option<(Guid, bool)> {
        let gid: Gid = read(self.folder().join("gids/0"), |text| text.parse().ok()).ok()?;
        let capabilities: u32 = read(self.folder().join("cap_mask"), number).ok()?;
        (gid.guid().0 != 0).then_some((gid.guid(), capabilities & PortInfo::IS_SM_DISABLED != 0))
    }

    fn state(&self) -> Option<PortState> {
        read(self.folder().join("state"), number).ok().map(PortState)
    }

    /// This reads two files, where [`Device::status`] also reads one for each P_Key.
    pub(super) fn sm_lid_and_sl(&self) -> Result<(Lid, u8)> {
        let lid = read(self.folder().join("sm_lid"), number)?;
        Ok((Lid(lid), read(self.folder().join("sm_sl"), number)?))
    }

    pub(super) fn pkeys(&self) -> Vec<PKey> {
        let entry = |index| read(self.folder().join(format!("pkeys/{index}")), number).ok();
        let mut table: Vec<_> = (0..=u16::MAX).map_while(entry).map(PKey).collect();
        table.truncate(table.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1));
        table
    }

    fn folder(&self) -> PathBuf {
        Path::new(ADAPTERS).join(&self.adapter).join(format!("ports/{}", self.number))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.adapter, self.number)
    }
}
