//! The structs of libibverbs that the hooks fill.

use std::ffi::{c_int, c_void};

use madlab_umad::device::adapter::{Adapter, Attributes};
use madlab_umad::device::{Mtu, Speed};

/// `struct ibv_device`, and then what it stands for.
#[repr(C)]
pub struct Device {
    operations: [usize; 2],
    node_type: c_int,
    transport_type: c_int,
    name: [u8; 64],
    uverbs_name: [u8; 64],
    uverbs_path: [u8; 256],
    path: [u8; 256],
    pub adapter: Adapter,
}

/// `struct ibv_context`, with room for the fields that follow.
#[repr(C)]
pub struct Context {
    pub device: &'static Device,
    operations: [usize; 32],
    command_fd: c_int,
    pub async_fd: c_int,
    rest: [usize; 16],
}

/// `struct ibv_async_event`, for a port.
#[repr(C)]
pub struct Event {
    pub element: Element,
    pub kind: c_int,
}

#[repr(C)]
pub union Element {
    pub port: c_int,
    object: *mut c_void,
}

/// `struct ibv_device_attr`. Its limits on queues, regions and the like are 0, as none can be made.
#[repr(C)]
pub struct DeviceAttributes {
    firmware_version: [u8; 64],
    node_guid: u64,
    system_guid: u64,
    region_limits: [u64; 2],
    vendor: u32,
    device: u32,
    hardware_version: u32,
    limits: [c_int; 29],
    pkeys: u16,
    ack_delay: u8,
    port_count: u8,
}

/// The start of `struct ibv_port_attr`, which is all that `ibv_query_port` itself may write.
#[repr(C)]
pub struct PortAttributes {
    state: c_int,
    max_mtu: c_int,
    mtu: c_int,
    gids: c_int,
    capability_mask: u32,
    longest_message: u32,
    p_key_violations: u32,
    q_key_violations: u32,
    pkeys: u16,
    lid: u16,
    sm_lid: u16,
    lmc: u8,
    vl_cap: u8,
    sm_sl: u8,
    subnet_timeout: u8,
    init_type_reply: u8,
    width: u8,
    speed: u8,
    physical_state: u8,
    link_layer: u8,
    flags: u8,
}

/// `struct ibv_gid_entry`.
#[repr(C)]
pub struct GidEntry {
    pub gid: [u8; 16],
    pub index: u32,
    pub port: u32,
    /// Its type, which is 0 for InfiniBand, and the index of a network device.
    pub rest: [u32; 2],
}

/// As much of `text` as fits before a NUL.
fn c_array<const LEN: usize>(text: &str) -> [u8; LEN] {
    let mut array = [0; LEN];
    array[..LEN - 1].iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from);
    array
}

impl Device {
    pub fn new(adapter: Adapter) -> Self {
        let uverbs = format!("uverbs{}", adapter.index);
        Self {
            operations: [0; _],
            node_type: adapter.kind.0.into(),
            transport_type: 0,
            name: c_array(&adapter.name),
            uverbs_name: c_array(&uverbs),
            uverbs_path: c_array(&format!("/sys/class/infiniband_verbs/{uverbs}")),
            path: c_array(&format!("/sys/class/infiniband/{}", adapter.name)),
            adapter,
        }
    }
}

impl Context {
    pub fn new(device: &'static Device, async_fd: c_int) -> Self {
        Self { device, operations: [0; _], command_fd: -1, async_fd, rest: [0; _] }
    }
}

impl From<Attributes> for DeviceAttributes {
    fn from(given: Attributes) -> Self {
        Self {
            firmware_version: c_array(&given.firmware_version),
            node_guid: given.status.node_guid.0.to_be(),
            system_guid: given.system_guid.0.to_be(),
            region_limits: [0; _],
            vendor: given.vendor,
            device: given.device.into(),
            hardware_version: 0,
            limits: [0; _],
            pkeys: given.pkeys,
            ack_delay: 0,
            port_count: given.port_count,
        }
    }
}

impl From<Attributes> for PortAttributes {
    fn from(given: Attributes) -> Self {
        const INFINIBAND: u8 = 1;
        // Verbs have no code for Omni-Path's larger payloads.
        let mtu_code = |mtu: Mtu| mtu.0.min(Mtu::B4096.0).into();
        let Attributes { status, rate, .. } = given;
        Self {
            state: status.state.0.into(),
            max_mtu: mtu_code(given.max_mtu),
            mtu: mtu_code(given.mtu),
            gids: given.gids.into(),
            capability_mask: status.capability_mask,
            longest_message: 0,
            p_key_violations: given.p_key_violations.into(),
            q_key_violations: 0,
            pkeys: given.pkeys,
            lid: status.lid.0,
            sm_lid: status.sm_lid.0,
            lmc: status.lmc,
            // The codes 1 to 5 stand for 1, 2, 4, 8 and 15 lanes.
            vl_cap: given.data_vls.next_power_of_two().trailing_zeros() as u8 + 1,
            sm_sl: status.sm_sl,
            subnet_timeout: given.subnet_timeout,
            init_type_reply: 0,
            width: match rate.lanes {
                4 => 2,
                8 => 4,
                12 => 8,
                2 => 16,
                _ => 1,
            },
            speed: match rate.speed {
                Speed::Sdr => 1,
                Speed::Ddr => 2,
                Speed::Qdr => 4,
                Speed::Fdr10 => 8,
                Speed::Fdr => 16,
                Speed::Edr => 32,
                Speed::Hdr => 64,
                // The field has no bit left for a speed above NDR.
                _ => 128,
            },
            physical_state: status.physical_state.0,
            link_layer: INFINIBAND,
            flags: 0,
        }
    }
}
