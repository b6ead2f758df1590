//! An adapter of a host's directory, and the way from it to its node in a lab.
//!
//! | Below the directory | What |
//! |---|---|
//! | `sys`, `dev` | The stand-ins for the trees that the lab takes over |
//! | `socket`, `lab1`, `lab2` | The socket of the host's lab, and those of its further labs |
//! | `adapters/NAME.node` | An [`Adapter`] |
//! | `empty` | See [`EMPTY_DEVICES`] |
//! | `events`, `events1`, `events2` | For each adapter, a file `PORT-EVENT` for each `ibv_event_type` that a port has had |

use std::fs;
use std::path::{Path, PathBuf};

use madlab_mad::attr::{Mtu, NodeType, Rate};
use madlab_mad::wire::Guid;
use serde::{Deserialize, Serialize};

use super::Interfaces;
use crate::remote::socket::Socket;
use crate::remote::{Hello, Question, decode};
use crate::{PortStatus, Result};

/// Where the records of a host's adapters are, below its directory.
pub const RECORDS: &str = "adapters";
/// An empty directory, which a program whose system calls are served gets for `/dev/infiniband`. Its
/// entries are then made up, since the stand-ins would be listed as regular files.
pub const EMPTY_DEVICES: &str = "empty";
/// A process asks for this path before it serves a lab. If it is under `exec`'s filter, its calls
/// are then not held up while `exec` waits for that lab.
pub const SERVER_PATH: &str = "/dev/infiniband/.madlab-server";

/// One device of `/sys/class/infiniband`. The lab writes this record along with the device's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapter {
    /// Its name, such as `mlx5_4`.
    pub name: String,
    /// Its place among the host's adapters, which is the number of its `uverbs` device.
    pub index: usize,
    /// Which of the host's labs it is in, from 0.
    pub lab: u8,
    /// Its node's id in that lab.
    pub node: String,
    /// What its node is.
    pub kind: NodeType,
    /// Its queue pairs. An SMI device has the index of its GSI device, and no `uverbs`.
    pub interfaces: Interfaces,
}

/// What verbs tell of a port and of its adapter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    /// What every host knows of a port.
    pub status: PortStatus,
    /// The rate that the driver reports, even while the link is down.
    pub rate: Rate,
    /// The largest payload that the port can take.
    pub max_mtu: Mtu,
    /// The largest that it takes now.
    pub mtu: Mtu,
    /// The data lanes that it can have.
    pub data_vls: u8,
    /// Entries in its GID table.
    pub gids: u8,
    /// Entries in its P_Key table.
    pub pkeys: u16,
    /// PortInfo's SubnetTimeOut.
    pub subnet_timeout: u8,
    /// PortInfo's P_KeyViolations.
    pub p_key_violations: u16,
    /// The adapter's system image GUID.
    pub system_guid: Guid,
    /// Its maker's OUI.
    pub vendor: u32,
    /// Its maker's number for the model.
    pub device: u16,
    /// The number of its external ports.
    pub port_count: u8,
    /// Its firmware's version.
    pub firmware_version: String,
}

/// The socket of one of the labs of the host whose directory is `root`.
pub fn socket_of_lab(root: &Path, lab: u8) -> PathBuf {
    // A socket's address has little room, so no name here is longer than the first.
    if lab == 0 { root.join("socket") } else { root.join(format!("lab{lab}")) }
}

impl Adapter {
    /// The adapter of this name.
    pub fn named(root: &Path, name: &str) -> Option<Self> {
        decode(&fs::read(Self::record(root, name)).ok()?).ok()
    }

    /// All of a host's adapters, in the order of their indexes. SMI devices are left out.
    pub fn all(root: &Path) -> Vec<Self> {
        let records = fs::read_dir(root.join(RECORDS)).into_iter().flatten().flatten();
        let mut all: Vec<Self> =
            records.filter_map(|entry| decode(&fs::read(entry.path()).ok()?).ok()).collect();
        all.retain(|adapter| adapter.interfaces != Interfaces::Smi);
        all.sort_by_key(|adapter| adapter.index);
        all
    }

    /// The file that holds the record of the adapter of this name.
    pub fn record(root: &Path, name: &str) -> PathBuf {
        root.join(RECORDS).join(format!("{name}.node"))
    }

    /// The stand-in for its directory in `/sys/class/infiniband`.
    pub fn directory(&self, root: &Path) -> PathBuf {
        root.join("sys/class/infiniband").join(&self.name)
    }

    /// The directory in which its ports' events appear.
    pub fn events(&self, root: &Path) -> PathBuf {
        if self.index == 0 {
            root.join("events")
        } else {
            root.join(format!("events{}", self.index))
        }
    }

    /// Asks its lab about a port, or with `None` about its first cabled one.
    pub fn attributes(&self, root: &Path, port: Option<u8>) -> Result<Attributes> {
        let hello = Hello::Ask { port: self.port_name(port), question: Question::Attributes };
        Socket::ask(&socket_of_lab(root, self.lab), &hello)
    }

    /// The name that its lab knows a port by.
    pub(super) fn port_name(&self, port: Option<u8>) -> String {
        port.map_or_else(|| self.node.clone(), |port| format!("{}:{port}", self.node))
    }
}
