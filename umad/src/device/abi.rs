//! The structures that cross `/dev/infiniband/umadN`, from `<rdma/ib_user_mad.h>`.

use std::time::Duration;

use byteorder::{BigEndian, ByteOrder, NativeEndian};
use madlab_mad::stack::{GlobalRoute, PKeyChoice, Peer, Registration};
use madlab_mad::wire::{Gid, Lid, MgmtClass};
use rustix::ioctl::opcode;

use crate::file::DEVICE_HEADER;

/// The length of a MAD's header on a file that has not enabled P_Key indices.
pub const OLD_HEADER: usize = 56;

/// The group of RDMA's ioctls. Their numbers are computed, because POWER, MIPS and SPARC put an
/// ioctl's direction and size in other bits than the other architectures do.
const RDMA_IOCTLS: u8 = 0x1b;
/// The ioctl that registers an agent from a [`OLD_REQUEST`]-byte request.
pub const REGISTER_AGENT: u32 = opcode::read_write::<[u8; OLD_REQUEST]>(RDMA_IOCTLS, 1) as _;
/// The ioctl that unregisters the agent whose 32-bit id it is given.
pub const UNREGISTER_AGENT: u32 = opcode::write::<u32>(RDMA_IOCTLS, 2) as _;
/// The ioctl that selects the long header.
pub const ENABLE_PKEY: u32 = opcode::none(RDMA_IOCTLS, 3) as _;
/// The ioctl that registers an agent from a [`REQUEST`]-byte request.
pub const REGISTER_AGENT2: u32 = opcode::read_write::<[u8; REQUEST]>(RDMA_IOCTLS, 4) as _;
/// The length of `struct ib_user_mad_reg_req`.
pub const OLD_REQUEST: usize = 28;
/// The length of `struct ib_user_mad_reg_req2`.
pub const REQUEST: usize = 40;
/// Where the flags are in the latter.
pub const FLAGS_AT: usize = 12;
/// The one flag there is: the agent does its own RMPP.
pub const USER_RMPP: u32 = 1;
/// Where the status is in a header.
pub const STATUS_AT: usize = 4;
const QP1_QKEY: u32 = 0x8001_0000;

// The numbers that Linux's headers give. This is checked when it is compiled, so that it is checked
// for an architecture on which no test runs.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64"))]
const _: () = {
    let is_power = cfg!(target_arch = "powerpc64");
    assert!(REGISTER_AGENT == 0xc01c_1b01 && REGISTER_AGENT2 == 0xc028_1b04);
    assert!(UNREGISTER_AGENT == if is_power { 0x8004_1b02 } else { 0x4004_1b02 });
    assert!(ENABLE_PKEY == if is_power { 0x2000_1b03 } else { 0x1b03 });
};

/// How many bytes of argument an ioctl has.
pub fn argument_len(request: u32) -> usize {
    match request {
        REGISTER_AGENT => OLD_REQUEST,
        UNREGISTER_AGENT => 4,
        REGISTER_AGENT2 => REQUEST,
        _ => 0,
    }
}

/// `struct ib_user_mad_hdr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserHeader {
    /// The agent's slot.
    pub agent: u32,
    /// 0, or the errno of a send that failed.
    pub status: u32,
    /// How long each attempt waits.
    pub timeout: Duration,
    /// How many attempts follow the first.
    pub retries: u32,
    /// On reading, the length of this header and the MAD together.
    pub length: u32,
    /// The other end.
    pub peer: Peer,
}

impl UserHeader {
    /// Reads a header.
    #[inline]
    pub fn read(bytes: &[u8; DEVICE_HEADER]) -> Self {
        let word = |at: usize| NativeEndian::read_u32(&bytes[at..]);
        let global = (bytes[32] != 0).then(|| GlobalRoute {
            gid: Gid(BigEndian::read_u128(&bytes[36..]).to_be_bytes()),
            gid_index: bytes[33],
            hop_limit: bytes[34],
            traffic_class: bytes[35],
            flow_label: BigEndian::read_u32(&bytes[52..]),
        });
        Self {
            agent: word(0),
            status: word(STATUS_AT),
            timeout: Duration::from_millis(word(8).into()),
            // Linux keeps the count in a signed integer.
            retries: word(12).min(i32::MAX as u32),
            length: word(16),
            peer: Peer {
                qp: BigEndian::read_u32(&bytes[20..]),
                lid: Lid(BigEndian::read_u16(&bytes[28..])),
                sl: bytes[30],
                path_bits: bytes[31],
                pkey: PKeyChoice::Index(NativeEndian::read_u16(&bytes[56..])),
                global,
            },
        }
    }

    /// The bytes of the header. The Q_Key is filled in for `writing`, as Linux leaves it out.
    #[inline]
    pub fn to_bytes(&self, writing: bool) -> [u8; DEVICE_HEADER] {
        let mut bytes = [0; DEVICE_HEADER];
        let milliseconds = self.timeout.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as u32;
        let words = [self.agent, self.status, milliseconds, self.retries, self.length];
        NativeEndian::write_u32_into(&words, &mut bytes[..20]);
        let Peer { qp, lid, sl, path_bits, pkey, global } = self.peer;
        BigEndian::write_u32_into(
            &[qp, if writing && qp != 0 { QP1_QKEY } else { 0 }],
            &mut bytes[20..28],
        );
        BigEndian::write_u16(&mut bytes[28..], lid.0);
        (bytes[30], bytes[31]) = (sl, path_bits);
        if let Some(global) = global {
            bytes[32..36].copy_from_slice(&[
                1,
                global.gid_index,
                global.hop_limit,
                global.traffic_class,
            ]);
            bytes[36..52].copy_from_slice(&global.gid.0);
            BigEndian::write_u32(&mut bytes[52..], global.flow_label);
        }
        if let PKeyChoice::Index(index) = pkey {
            NativeEndian::write_u16(&mut bytes[56..], index);
        }
        bytes
    }
}

fn methods(bytes: &[u8]) -> u128 {
    u128::from(NativeEndian::read_u64(bytes))
        | u128::from(NativeEndian::read_u64(&bytes[8..])) << 64
}

fn class(byte: u8) -> Option<MgmtClass> {
    (byte != 0).then_some(MgmtClass(byte))
}

/// Reads `struct ib_user_mad_reg_req`.
pub fn read_old_request(bytes: &[u8; OLD_REQUEST]) -> Registration {
    Registration {
        methods: methods(&bytes[4..]),
        qp: bytes[20],
        class: class(bytes[21]),
        version: bytes[22],
        oui: BigEndian::read_u24(&bytes[23..]),
        rmpp_version: bytes[26],
        ..Registration::default()
    }
}

/// Reads `struct ib_user_mad_reg_req2`.
pub fn read_request(bytes: &[u8; REQUEST]) -> Registration {
    Registration {
        qp: NativeEndian::read_u32(&bytes[4..]).try_into().unwrap_or(u8::MAX),
        class: class(bytes[8]),
        version: bytes[9],
        own_rmpp: NativeEndian::read_u32(&bytes[FLAGS_AT..]) & USER_RMPP != 0,
        methods: methods(&bytes[16..]),
        oui: NativeEndian::read_u32(&bytes[32..]),
        rmpp_version: bytes[36],
        ..Registration::default()
    }
}

/// Writes `struct ib_user_mad_reg_req2`.
pub fn write_request(registration: &Registration) -> [u8; REQUEST] {
    let mut bytes = [0; REQUEST];
    NativeEndian::write_u32(&mut bytes[4..], registration.qp.into());
    (bytes[8], bytes[9]) = (registration.class.map_or(0, |class| class.0), registration.version);
    NativeEndian::write_u32(
        &mut bytes[FLAGS_AT..],
        if registration.own_rmpp { USER_RMPP } else { 0 },
    );
    let halves = [registration.methods as u64, (registration.methods >> 64) as u64];
    NativeEndian::write_u64_into(&halves, &mut bytes[16..32]);
    NativeEndian::write_u32(&mut bytes[32..], registration.oui);
    bytes[36] = registration.rmpp_version;
    bytes
}
