//! XDR's split devices. Linux shows such an adapter as a GSI device, which has QP1 and the verbs,
//! and an SMI device, which has QP0. Their ports have the same GUIDs.

use std::io;
use std::path::Path;

use madlab_fabric::{Fabric, NodeId};
use madlab_mad::attr::ib::PortInfo;
use madlab_umad::device::Interfaces;
use madlab_umad::device::adapter::Adapter;

use super::{Mirror, Placement, link_with_function};
use crate::engine::SubnetState;

/// The queue pairs of the device that has a node's own name.
pub fn interfaces_of(fabric: &Fabric, node: NodeId) -> Interfaces {
    let is_split = fabric.hardware(fabric.usual_port(node)).split_devices;
    if is_split { Interfaces::Gsi } else { Interfaces::Both }
}

/// What a device adds to its ports' `cap_mask`. By this libibumad tells the two of a pair apart.
pub(super) fn capabilities(interfaces: Interfaces) -> u32 {
    if interfaces.has_qp(0) { 0 } else { PortInfo::IS_SM_DISABLED }
}

impl Mirror {
    /// Writes the SMI device of a GSI device, on the same PCI function. On Linux an administrator
    /// chooses its name.
    pub(super) fn create_smi(
        subnet: &mut SubnetState,
        gsi: &Placement<'_>,
        function: &Path,
    ) -> io::Result<Self> {
        let is_taken = |number: &usize| Adapter::record(gsi.root, &format!("smi{number}")).exists();
        let name = format!("smi{}", (0..).take_while(is_taken).count());
        let adapter = Adapter { name, interfaces: Interfaces::Smi, ..gsi.adapter.clone() };
        let placement = Placement { adapter, ..*gsi };
        let mut smi = Self::with_identity(subnet, &placement, None)?;
        link_with_function(&smi.directory, function)?;
        smi.create_ports(subnet, &placement, function).map(|()| smi)
    }
}
