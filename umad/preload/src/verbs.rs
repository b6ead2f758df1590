//! The few calls of libibverbs by which Omni-Path's software finds its adapter and hears of port
//! events. There are no verbs behind them.

use std::ffi::{c_int, c_void};
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};
use std::path::PathBuf;
use std::ptr::null_mut;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use crate::hook::{fail, without_cancellation};
use crate::paths::root;

const NAME: &str = "hfi1_0";
/// An inotify event whose name has up to 15 bytes. A read of this length gives exactly one.
const EVENT_LEN: usize = 32;

/// `struct ibv_device`.
#[repr(C)]
struct Device {
    operations: [usize; 2],
    node_type: c_int,
    transport_type: c_int,
    name: [u8; 64],
    other_names: [u8; 64 + 256 + 256],
}

/// `struct ibv_context`, with room for the fields that follow.
#[repr(C)]
struct Context {
    device: &'static Device,
    operations: [usize; 32],
    command_fd: c_int,
    async_fd: c_int,
    rest: [usize; 16],
}

/// `struct ibv_async_event`, for a port.
#[repr(C)]
struct Event {
    element: Element,
    kind: c_int,
}

#[repr(C)]
union Element {
    port: c_int,
    object: *mut c_void,
}

static DEVICE: Device = {
    let mut name = [0; 64];
    name.split_at_mut(NAME.len()).0.copy_from_slice(NAME.as_bytes());
    Device { operations: [0; 2], node_type: 1, transport_type: 0, name, other_names: [0; _] }
};
static LIST: [Option<&Device>; 2] = [Some(&DEVICE), None];

/// The lab writes a file named `PORT-EVENT` in this directory for each event.
fn watch() -> Result<OwnedFd, Errno> {
    let events = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(
        &events,
        root().ok_or(Errno::NODEV)?.join("events"),
        WatchFlags::CLOSE_WRITE,
    )?;
    Ok(events)
}

fn parse(bytes: &[u8; EVENT_LEN]) -> Option<Event> {
    let name = std::ffi::CStr::from_bytes_until_nul(&bytes[16..]).ok()?.to_str().ok()?;
    let (port, kind) = name.split_once('-')?;
    Some(Event { element: Element { port: port.parse().ok()? }, kind: kind.parse().ok()? })
}

fn adapter_directory() -> Option<PathBuf> {
    Some(root()?.join("sys/class/infiniband").join(NAME))
}

/// The number in one of the adapter's sysfs files, in network byte order.
fn read_hex<const LEN: usize>(file: &str) -> Option<[u8; LEN]> {
    let text =
        without_cancellation(|| std::fs::read_to_string(adapter_directory()?.join(file)).ok())?;
    let digits = text.trim().trim_start_matches("0x").replace(':', "");
    u128::from_str_radix(&digits, 16).ok()?.to_be_bytes().last_chunk().copied()
}

fn read_pkey(port: u8, index: c_int) -> Option<u16> {
    read_hex(&format!("ports/{port}/pkeys/{index}")).map(u16::from_ne_bytes)
}

fn invalid() -> c_int {
    fail(Errno::INVAL, -1)
}

hooks! {
    fn ibv_get_device_list(count: *mut c_int) -> *const Option<&'static Device> {
        // An InfiniBand lab lists none, so that no program tries real verbs on it.
        let present = without_cancellation(|| adapter_directory().is_some_and(|directory| directory.exists()));
        if !count.is_null() {
            count.write(present.into());
        }
        LIST[usize::from(!present)..].as_ptr()
    }

    fn ibv_free_device_list(_list: *mut c_void) -> () {}

    fn ibv_open_device(_device: *mut c_void) -> *mut Context {
        let context = |events: OwnedFd| Context { device: &DEVICE, operations: [0; _], command_fd: -1, async_fd: events.into_raw_fd(), rest: [0; _] };
        without_cancellation(|| watch().map(|events| Box::into_raw(Box::new(context(events))))).unwrap_or_else(|errno| fail(errno, null_mut()))
    }

    fn ibv_close_device(context: *mut Context) -> c_int {
        without_cancellation(|| drop(OwnedFd::from_raw_fd(Box::from_raw(context).async_fd)));
        0
    }

    fn ibv_get_async_event(context: *mut Context, event: *mut Event) -> c_int {
        let mut bytes = [0; EVENT_LEN];
        if real!(read(c_int, *mut u8, usize) -> isize)((*context).async_fd, bytes.as_mut_ptr(), EVENT_LEN) < 0 {
            return -1;
        }
        parse(&bytes).map_or_else(|| fail(Errno::NODEV, -1), |parsed| {
            event.write(parsed);
            0
        })
    }

    fn ibv_ack_async_event(_event: *mut Event) -> () {}

    fn ibv_get_device_guid(_device: *mut c_void) -> u64 {
        read_hex("node_guid").map_or(0, u64::from_ne_bytes)
    }

    fn ibv_get_device_index(_device: *mut c_void) -> c_int {
        // This is also the answer on a kernel that has no index for its devices.
        -1
    }

    fn ibv_query_gid(_context: *mut Context, port: u8, index: c_int, gid: *mut [u8; 16]) -> c_int {
        read_hex(&format!("ports/{port}/gids/{index}")).map_or_else(invalid, |found| {
            gid.write(found);
            0
        })
    }

    fn ibv_query_pkey(_context: *mut Context, port: u8, index: c_int, pkey: *mut u16) -> c_int {
        read_pkey(port, index).map_or_else(invalid, |found| {
            pkey.write(found);
            0
        })
    }

    fn ibv_get_pkey_index(_context: *mut Context, port: u8, pkey: u16) -> c_int {
        let mut table = (0..).map_while(|index| read_pkey(port, index));
        table.position(|entry| entry == pkey).map_or_else(invalid, |index| index as c_int)
    }
}

/// Hooks that only fail. They read none of their arguments, so those are not declared.
macro_rules! unsupported {
    ($($($name:ident)|+ -> $result:ty = $value:expr;)*) => {$($(hooks! {
        fn $name() -> $result {
            fail(Errno::OPNOTSUPP, $value)
        }
    })+)*};
}

// These are all the other functions that libibverbs of rdma-core 65 exports for a context. Each
// would look for a provider behind ours, and crash. The inline ones of `verbs.h` fail by themselves.
unsupported! {
    ibv_alloc_pd | ibv_alloc_dmah | ibv_import_pd | ibv_import_dm | ibv_create_cq
        | ibv_create_comp_channel | ibv_create_comp_cntr -> *mut c_void = null_mut();
    ibv_query_device | ibv_query_port | ibv_query_port_speed | _ibv_query_gid_ex
        | _ibv_query_comp_cntr_caps -> c_int = libc::EOPNOTSUPP;
    ibv_query_gid_type | ibv_init_ah_from_wc | ibv_resolve_eth_l2_from_gid -> c_int = -1;
    _ibv_query_gid_table -> isize = -libc::EOPNOTSUPP as isize;
}
