//! The calls of libibverbs by which programs list adapters, query them and hear of port events.
//! There are no verbs behind them.

mod abi;

use std::ffi::{c_int, c_void};
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;

use madlab_umad::device::adapter::{Adapter, Attributes};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use crate::hook::{fail, without_cancellation};
use abi::{Context, Device, DeviceAttributes, Element, Event, GidEntry, PortAttributes};

/// An inotify event whose name has up to 15 bytes. A read of this length gives exactly one.
const EVENT_LEN: usize = 32;

/// The directory that stands for `/`.
fn directory() -> Result<&'static Path, Errno> {
    crate::paths::host_directory().ok_or(Errno::NODEV)
}

/// The host's devices, and a null pointer after them. They are never freed, since an open device
/// outlives its list.
fn devices() -> &'static [Option<&'static Device>] {
    static LIST: OnceLock<Vec<Option<&'static Device>>> = OnceLock::new();
    LIST.get_or_init(|| {
        let adapters = directory().map(Adapter::all).unwrap_or_default().into_iter();
        let devices = adapters.map(|adapter| Some(&*Box::leak(Box::new(Device::new(adapter)))));
        devices.chain([None]).collect()
    })
}

/// The lab writes a file named `PORT-EVENT` in this directory for each event.
fn watch(device: &Device) -> Result<OwnedFd, Errno> {
    let events = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&events, device.adapter.events(directory()?), WatchFlags::CLOSE_WRITE)?;
    Ok(events)
}

fn parse(bytes: &[u8; EVENT_LEN]) -> Option<Event> {
    let name = std::ffi::CStr::from_bytes_until_nul(&bytes[16..]).ok()?.to_str().ok()?;
    let (port, kind) = name.split_once('-')?;
    Some(Event { element: Element { port: port.parse().ok()? }, kind: kind.parse().ok()? })
}

/// The number in one of an adapter's sysfs files, in network byte order.
fn read_hex<const LEN: usize>(device: &Device, file: &str) -> Option<[u8; LEN]> {
    let path = device.adapter.directory(directory().ok()?).join(file);
    let text = without_cancellation(|| std::fs::read_to_string(path).ok())?;
    let digits = text.trim().trim_start_matches("0x").replace(':', "");
    u128::from_str_radix(&digits, 16).ok()?.to_be_bytes().last_chunk().copied()
}

fn read_pkey(device: &Device, port: u8, index: c_int) -> Option<u16> {
    read_hex(device, &format!("ports/{port}/pkeys/{index}")).map(u16::from_ne_bytes)
}

/// An entry of a GID table, which may be empty.
fn read_gid(device: &Device, port: u32, index: u32) -> Option<GidEntry> {
    let gid = read_hex(device, &format!("ports/{port}/gids/{index}"))?;
    Some(GidEntry { gid, index, port, rest: [0; _] })
}

fn is_empty(entry: &GidEntry) -> bool {
    entry.gid.ends_with(&[0; 8])
}

/// Carries out a query of an adapter or of its port. Gives 0 or an errno, as these calls do.
unsafe fn query<T: From<Attributes>>(device: &Device, port: Option<u8>, out: *mut T) -> c_int {
    let ask = || {
        let root = directory()?;
        let exists = |port| device.adapter.directory(root).join(format!("ports/{port}")).exists();
        if !port.is_none_or(exists) {
            return Err(Errno::INVAL);
        }
        device.adapter.attributes(root, port).map_err(|_| Errno::IO)
    };
    match without_cancellation(|| ask().map(T::from)) {
        // SAFETY: the caller has room for the struct.
        Ok(attributes) => unsafe { out.write(attributes) },
        Err(errno) => return fail(errno, errno.raw_os_error()),
    }
    0
}

fn invalid() -> c_int {
    fail(Errno::INVAL, -1)
}

hooks! {
    fn ibv_get_device_list(count: *mut c_int) -> *const Option<&'static Device> {
        let list = without_cancellation(devices);
        if !count.is_null() {
            count.write(list.len() as c_int - 1);
        }
        list.as_ptr()
    }

    fn ibv_free_device_list(_list: *mut c_void) -> () {}

    fn ibv_open_device(device: Option<&'static Device>) -> *mut Context {
        let open = || {
            let device = device.ok_or(Errno::NODEV)?;
            Ok(Box::into_raw(Box::new(Context::new(device, watch(device)?.into_raw_fd()))))
        };
        without_cancellation(open).unwrap_or_else(|errno| fail(errno, null_mut()))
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

    fn ibv_get_device_guid(device: &Device) -> u64 {
        read_hex(device, "node_guid").map_or(0, u64::from_ne_bytes)
    }

    fn ibv_get_device_index(_device: *mut c_void) -> c_int {
        // This is also the answer on a kernel that has no index for its devices.
        -1
    }

    fn ibv_query_device(context: &Context, out: *mut DeviceAttributes) -> c_int {
        query(context.device, None, out)
    }

    fn ibv_query_port(context: &Context, port: u8, out: *mut PortAttributes) -> c_int {
        query(context.device, Some(port), out)
    }

    fn ibv_query_gid(context: &Context, port: u8, index: u32, gid: *mut [u8; 16]) -> c_int {
        read_gid(context.device, port.into(), index).map_or_else(invalid, |entry| {
            // Only sysfs gives an empty entry the subnet's prefix.
            gid.write(if is_empty(&entry) { [0; _] } else { entry.gid });
            0
        })
    }

    fn ibv_query_gid_type(context: &Context, port: u8, index: u32, kind: *mut c_int) -> c_int {
        read_gid(context.device, port.into(), index).map_or_else(invalid, |_| {
            kind.write(0);
            0
        })
    }

    fn _ibv_query_gid_ex(context: &Context, port: u32, index: u32, out: *mut GidEntry, flags: u32, size: usize) -> c_int {
        match read_gid(context.device, port, index).filter(|_| flags == 0 && size >= size_of::<GidEntry>()) {
            Some(entry) if is_empty(&entry) => return libc::ENODATA,
            Some(entry) => out.write(entry),
            None => return libc::EINVAL,
        }
        0
    }

    fn _ibv_query_gid_table(context: &Context, out: *mut GidEntry, room: usize, flags: u32, size: usize) -> isize {
        let table = |port| (0..).map_while(move |index| read_gid(context.device, port, index));
        let used: Vec<_> = (0..=u8::MAX.into()).flat_map(table).filter(|entry| !is_empty(entry)).collect();
        let count = used.len();
        if flags != 0 || size < size_of::<GidEntry>() || count > room {
            return -libc::EINVAL as isize;
        }
        used.into_iter().enumerate().for_each(|(index, entry)| out.byte_add(index * size).write(entry));
        count as isize
    }

    fn ibv_query_pkey(context: &Context, port: u8, index: c_int, pkey: *mut u16) -> c_int {
        read_pkey(context.device, port, index).map_or_else(invalid, |found| {
            pkey.write(found);
            0
        })
    }

    fn ibv_get_pkey_index(context: &Context, port: u8, pkey: u16) -> c_int {
        let mut table = (0..).map_while(|index| read_pkey(context.device, port, index));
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
    ibv_query_port_speed | _ibv_query_comp_cntr_caps -> c_int = libc::EOPNOTSUPP;
    ibv_init_ah_from_wc | ibv_resolve_eth_l2_from_gid -> c_int = -1;
    // These take a protection domain, and are for a program that goes on without one.
    ibv_create_qp | ibv_create_srq | ibv_create_ah | ibv_reg_mr | ibv_reg_mr_iova2
        -> *mut c_void = null_mut();
}
