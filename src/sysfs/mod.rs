//! An adapter's part of `/sys` and `/dev`, as a real directory that is kept up to date.
//!
//! A host's directory has one [`Mirror`] for each of its adapters, which may be of several labs.
//! `madlab_umad::device::adapter` describes the directory.

pub(crate) mod counters;
mod files;
mod pci;
pub(crate) mod port;
pub(crate) mod split;

use std::io;
use std::path::{Path, PathBuf};

use madlab_fabric::{NodeId, PortId};
use madlab_mad::attr::NodeType;
use madlab_mad::wire::Flavor;
use madlab_umad::device::Interfaces;
use madlab_umad::device::adapter::Adapter;
use madlab_umad::device::adapter::EMPTY_DEVICES;
use madlab_umad::remote::encode;
use rustc_hash::FxHashMap;

use crate::engine::SubnetState;
use files::{Files, READ_ONLY, WRITABLE};

const MAD_CLASS: &str = "sys/class/infiniband_mad";
const VERBS_CLASS: &str = "sys/class/infiniband_verbs";
/// The major number of the devices, and the first minor number of each kind.
const MAJOR: u32 = 231;
const MAD_DEVICES: [(&str, usize); 2] = [("umad", 0), ("issm", 64)];
const FIRST_UVERBS_MINOR: usize = 192;

/// The files of one adapter under some root.
#[derive(Debug)]
pub(crate) struct Mirror {
    pub node: NodeId,
    /// The open file of the client that asked for it, which it ends with.
    pub owner: Option<usize>,
    /// Its directory in `sys/class/infiniband`.
    directory: PathBuf,
    events: PathBuf,
    files: Files,
    /// How often each port had been told to reregister when it was last looked at.
    reregistrations: FxHashMap<PortId, u32>,
    interfaces: Interfaces,
    /// The second device of an adapter that is split.
    smi: Option<Box<Mirror>>,
}

/// Which adapter to show, and where.
#[derive(Debug)]
pub(crate) struct Placement<'a> {
    pub root: &'a Path,
    pub node: NodeId,
    pub adapter: Adapter,
    pub numa_node: usize,
}

/// Bytes in groups of two, as in `fe80:0000`.
fn grouped(bytes: &[u8]) -> String {
    bytes
        .chunks(2)
        .map(|pair| format!("{:02x}{:02x}", pair[0], pair[1]))
        .collect::<Vec<_>>()
        .join(":")
}

impl Mirror {
    /// Writes an adapter's files, beside those of the adapters that the host has already.
    pub fn create(
        subnet: &mut SubnetState,
        placement: &Placement<'_>,
        owner: Option<usize>,
    ) -> io::Result<Self> {
        let &Placement { root, node, ref adapter, numa_node } = placement;
        // A client that has other mounts may name a directory that is not here. It must be told.
        root.metadata()?;
        let mut mirror = Self::with_identity(subnet, placement, owner)?;
        let hardware = (subnet.fabric.flavor(), &subnet.fabric[node]);
        let function = pci::create(&mut mirror.files, root, &adapter.name, hardware, numa_node)?;
        link_with_function(&mirror.directory, &function)?;
        mirror.create_verbs_device(subnet.fabric.flavor(), placement, &function)?;
        mirror.create_ports(subnet, placement, &function)?;
        if adapter.interfaces == Interfaces::Gsi {
            mirror.smi = Some(Box::new(Self::create_smi(subnet, placement, &function)?));
        }
        Ok(mirror)
    }

    /// Starts a device, with its record and the files that say what it is.
    fn with_identity(
        subnet: &mut SubnetState,
        &Placement { root, node, ref adapter, .. }: &Placement<'_>,
        owner: Option<usize>,
    ) -> io::Result<Self> {
        let mut mirror = Self {
            node,
            owner,
            directory: adapter.directory(root),
            events: adapter.events(root),
            files: Files::new(root, adapter.lab),
            reregistrations: FxHashMap::default(),
            interfaces: adapter.interfaces,
            smi: None,
        };
        let record = encode(adapter).map_err(io::Error::other)?;
        files::create(&Adapter::record(root, &adapter.name), &record, READ_ONLY)?;
        files::make_directory(&mirror.events)?;
        files::make_directory(&root.join(EMPTY_DEVICES))?;
        mirror.create_identity(subnet).map(|()| mirror)
    }

    fn create_ports(
        &mut self,
        subnet: &mut SubnetState,
        placement: &Placement<'_>,
        function: &Path,
    ) -> io::Result<()> {
        subnet.fabric[self.node].end_ports().try_for_each(|port| {
            self.create_mad_devices(subnet.fabric[port].number, placement, function)?;
            self.create_port(subnet, port)
        })
    }

    /// The files of the adapter's own directory that never change.
    fn create_identity(&mut self, subnet: &mut SubnetState) -> io::Result<()> {
        let port = subnet.fabric.usual_port(self.node);
        let (node, hardware) = (&subnet.fabric[self.node], subnet.fabric.hardware(port));
        let kind = match node.kind {
            NodeType::SWITCH => "switch",
            NodeType::ROUTER => "router",
            _ => "CA",
        };
        let common = [
            ("node_type", format!("{}: {kind}", node.kind.0)),
            ("fw_ver", hardware.firmware_version.to_string()),
            ("hw_rev", "0".into()),
            ("board_id", hardware.board_id.to_string()),
        ];
        self.files.add_all(&self.directory, common)?;
        if subnet.fabric.flavor() != Flavor::Opa {
            let hca_type = format!("MT{}", node.device);
            let mlx5 = [("hca_type", &*hca_type), ("fw_pages", "0"), ("reg_pages", "0")];
            return self.files.add_all(&self.directory, mlx5);
        }
        let serial = format!("{:#010x}", node.guid.0 & 0xff_ffff | node.guid.0 >> 11 & 0xf00_0000);
        let hfi1 = [
            ("boardversion", "ChipABI 3.0, ChipRev 7.0, SW Compat 3"),
            ("serial", &serial),
            // No program can open a context.
            ("nctxts", "0"),
            ("nfreectxts", "0"),
            // Degrees now, the low, high and critical limits, and whether each has been passed.
            ("tempsense", "45.00 0.00 105.00 105.00 0 0 0"),
        ];
        self.files.add_all(&self.directory, hfi1)?;
        counters::create_for_hfi1(&mut self.files, subnet, port, &self.directory)
    }

    fn create_verbs_device(
        &mut self,
        flavor: Flavor,
        Placement { root, adapter, .. }: &Placement<'_>,
        function: &Path,
    ) -> io::Result<()> {
        if adapter.index == 0 {
            self.files.add(root.join(MAD_CLASS).join("abi_version"), "5")?;
            self.files.add(root.join(VERBS_CLASS).join("abi_version"), "6")?;
        }
        let directory = root.join(VERBS_CLASS).join(format!("uverbs{}", adapter.index));
        let abi_version = if flavor == Flavor::Opa { "2" } else { "1" };
        self.files
            .add_all(&directory, [("ibdev", &*adapter.name), ("abi_version", abi_version)])?;
        self.create_device(root, &directory, FIRST_UVERBS_MINOR + adapter.index, function)
    }

    /// Gives a port the next `umad` and `issm` devices of the host.
    fn create_mad_devices(
        &mut self,
        port: u8,
        Placement { root, adapter, .. }: &Placement<'_>,
        function: &Path,
    ) -> io::Result<()> {
        let class = root.join(MAD_CLASS);
        let index = (0..).take_while(|index| class.join(format!("umad{index}")).exists()).count();
        // No subnet manager can run without QP0, so Linux then makes no `issm`.
        let exists = |&(kind, _): &(&str, usize)| kind != "issm" || adapter.interfaces.has_qp(0);
        for (kind, first_minor) in MAD_DEVICES.into_iter().filter(exists) {
            let directory = class.join(format!("{kind}{index}"));
            self.files
                .add_all(&directory, [("ibdev", &adapter.name), ("port", &port.to_string())])?;
            self.create_device(root, &directory, first_minor + index, function)?;
        }
        Ok(())
    }

    /// Makes the stand-in for the device that has this directory in its class.
    fn create_device(
        &mut self,
        root: &Path,
        directory: &Path,
        minor: usize,
        function: &Path,
    ) -> io::Result<()> {
        self.files.add(directory.join("dev"), &format!("{MAJOR}:{minor}"))?;
        link_with_function(directory, function)?;
        let name = directory.file_name().unwrap_or_default();
        files::create(&root.join("dev/infiniband").join(name), b"", WRITABLE)
    }

    /// Replaces those files of a port, and of its node, that are out of date.
    pub fn update(&mut self, subnet: &SubnetState, port: PortId) -> io::Result<()> {
        // A directory that its owner has removed must not be made again.
        self.directory.metadata()?;
        let node = &subnet.fabric[self.node];
        for (file, guid) in [("node_guid", node.guid), ("sys_image_guid", node.system_guid)] {
            let text = grouped(&guid.0.to_be_bytes());
            self.files.replace(self.directory.join(file), &text, READ_ONLY)?;
        }
        self.files.replace(self.directory.join("node_desc"), &node.description.text(), WRITABLE)?;
        self.smi.iter_mut().try_for_each(|smi| smi.update(subnet, port))?;
        self.update_port(subnet, port)
    }
}

/// Links `CLASS/NAME/device` to a PCI function, and the function's `CLASS/NAME` back.
fn link_with_function(directory: &Path, function: &Path) -> io::Result<()> {
    let classes = directory.ancestors().nth(2).unwrap_or(directory);
    let back = function.join(directory.strip_prefix(classes).map_err(io::Error::other)?);
    files::link(&directory.join("device"), function).and_then(|()| files::link(&back, directory))
}
