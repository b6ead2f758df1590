//! `read`, `write` and `ioctl` of a device file, with Linux's errnos.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use byteorder::{ByteOrder, NativeEndian};
use madlab_mad::stack::{Outgoing, Registration};
use madlab_mad::wire::rmpp::HEADER_END;
use madlab_mad::wire::{Header, MadSize, Record};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::abi::{self, UserHeader};
use crate::file::{AgentId, DEVICE_HEADER, MAX_AGENTS, Notice, Report, Submission};
use crate::{Backend, Error};

/// An agent has been registered, so the header's length is settled.
const USED: u8 = 1;
const LONG_HEADER: u8 = 2;

/// Which of a port's two queue pairs a device has. An XDR port has a device for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interfaces {
    /// QP0 and QP1.
    #[default]
    Both,
    /// Only QP0, the subnet management interface.
    Smi,
    /// Only QP1, the general services interface.
    Gsi,
}

impl Interfaces {
    /// Whether they include this queue pair.
    pub fn has_qp(self, qp: u8) -> bool {
        matches!((self, qp), (Self::Both | Self::Smi, 0) | (Self::Both | Self::Gsi, 1))
    }
}

/// An open `/dev/infiniband/umadN`. Its backend keeps what arrives in order of arrival.
#[derive(Debug)]
pub struct DeviceFile<B> {
    /// The way to the port.
    pub backend: B,
    interfaces: Interfaces,
    flags: AtomicU8,
}

fn errno(error: Error) -> Errno {
    Errno::from_raw_os_error(error.errno())
}

impl<B: Backend> DeviceFile<B> {
    /// A file that has just been opened.
    pub fn new(backend: B) -> Self {
        Self { backend, interfaces: Interfaces::Both, flags: AtomicU8::new(0) }
    }

    /// The same, on a device that has these queue pairs.
    pub fn with_interfaces(self, interfaces: Interfaces) -> Self {
        Self { interfaces, ..self }
    }

    #[inline]
    fn header_len(&self) -> usize {
        if self.flags.load(Ordering::Relaxed) & LONG_HEADER != 0 {
            DEVICE_HEADER
        } else {
            abi::OLD_HEADER
        }
    }

    /// Sends the MAD that follows the header in `bytes`.
    #[inline]
    pub fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let parts = bytes.split_at_checked(self.header_len());
        let (given, mad) = parts.filter(|(_, mad)| mad.len() >= HEADER_END).ok_or(Errno::INVAL)?;
        let mut written = [0; DEVICE_HEADER];
        written[..given.len()].copy_from_slice(given);
        let UserHeader { agent, timeout, retries, peer, .. } = UserHeader::read(&written);
        let submission = Submission {
            agent: slot(agent)?,
            outgoing: Outgoing { to: peer, timeout, retries, head: mad, data: &[] },
            tag: Report::Device.into(),
            written: Some(&written),
        };
        self.backend.send(&submission).map(|_| bytes.len()).map_err(errno)
    }

    /// Reads the oldest MAD or timeout, waiting for one for up to `timeout`.
    #[inline]
    pub fn read(
        &self,
        room: &mut [MaybeUninit<u8>],
        timeout: Option<Duration>,
    ) -> Result<usize, Errno> {
        let (header, mad) = room.split_at_mut_checked(self.header_len()).ok_or(Errno::INVAL)?;
        let mut result = Err(Errno::AGAIN);
        let waited = self.backend.wait(timeout, &mut |inbox| {
            let Some(notice) = inbox.first() else { return false };
            result = self.copy(notice, header, mad);
            if result.is_ok() {
                inbox.remove_first();
            }
            true
        });
        waited.map_err(errno).and(result)
    }

    #[inline]
    fn copy(
        &self,
        notice: &Notice,
        header: &mut [MaybeUninit<u8>],
        room: &mut [MaybeUninit<u8>],
    ) -> Result<usize, Errno> {
        let (head, bytes) = match notice {
            Notice::Received(message) => {
                let length = (header.len() + message.bytes.len()) as u32;
                let (agent, peer) = (message.agent.slot.into(), message.from);
                (
                    UserHeader { agent, length, peer, ..UserHeader::default() }.to_bytes(false),
                    &message.bytes[..],
                )
            }
            Notice::Unanswered(unanswered) => {
                let mut head = unanswered.written;
                NativeEndian::write_i32(
                    &mut head[abi::STATUS_AT..],
                    Errno::TIMEDOUT.raw_os_error(),
                );
                (head, unanswered.header.as_bytes())
            }
            Notice::Ended(..) => return Err(Errno::IO),
        };
        // With room for one segment, a longer message gives that and its whole length.
        let segment =
            MadSize::of(self.backend.kind().flavor, Header::from_bytes(bytes).base_version());
        let least = bytes.len().min(segment.bytes());
        if room.len() < least {
            return Err(Errno::INVAL);
        }
        fill(header, &head);
        let fits = bytes.len() <= room.len();
        let len = if fits { bytes.len() } else { least };
        fill(room, &bytes[..len]);
        if fits { Ok(header.len() + len) } else { Err(Errno::NOSPC) }
    }

    /// Carries out an ioctl whose argument is [`abi::argument_len`] bytes long.
    pub fn ioctl(&self, request: u32, argument: &mut [u8]) -> Result<(), Errno> {
        match request {
            abi::ENABLE_PKEY => {
                self.set_flags_if_unused(LONG_HEADER).then_some(()).ok_or(Errno::INVAL)
            }
            abi::REGISTER_AGENT => {
                let registration =
                    abi::read_old_request(argument.first_chunk().ok_or(Errno::FAULT)?);
                self.register(registration, argument, USED)
            }
            abi::REGISTER_AGENT2 => {
                let registration = abi::read_request(argument.first_chunk().ok_or(Errno::FAULT)?);
                let flags = &mut argument[abi::FLAGS_AT..];
                if registration.qp <= 1 && NativeEndian::read_u32(flags) & !abi::USER_RMPP != 0 {
                    NativeEndian::write_u32(flags, abi::USER_RMPP);
                    return Err(Errno::INVAL);
                }
                self.register(registration, argument, USED | LONG_HEADER)
            }
            abi::UNREGISTER_AGENT => {
                let id = u32::from_ne_bytes(*argument.first_chunk().ok_or(Errno::FAULT)?);
                self.backend.unregister(slot(id)?).map_err(|error| match error {
                    Error::NoAgent => Errno::INVAL,
                    _ => errno(error),
                })
            }
            _ => Err(Errno::NOTTY),
        }
    }

    fn register(
        &self,
        registration: Registration,
        argument: &mut [u8],
        flags: u8,
    ) -> Result<(), Errno> {
        if registration.qp > 1 {
            return Err(Errno::INVAL);
        }
        // Linux checks the request itself before it looks for the queue pair.
        if !self.interfaces.has_qp(registration.qp) && registration.check().is_ok() {
            return Err(Errno::PROTONOSUPPORT);
        }
        let agent = self.backend.register(registration).map_err(|error| match error {
            Error::Disconnected => Errno::PIPE,
            _ => errno(error),
        })?;
        NativeEndian::write_u32(argument, agent.slot.into());
        self.set_flags_if_unused(flags);
        Ok(())
    }

    /// False if an agent has been registered already, which fixes the header's length.
    fn set_flags_if_unused(&self, flags: u8) -> bool {
        let unused = |old: u8| (old & USED == 0).then_some(old | flags);
        self.flags.fetch_update(Ordering::Relaxed, Ordering::Relaxed, unused).is_ok()
    }
}

/// Copies as much as both slices have.
#[inline]
fn fill(room: &mut [MaybeUninit<u8>], bytes: &[u8]) {
    room.iter_mut().zip(bytes).for_each(|(place, &byte)| *place = MaybeUninit::new(byte));
}

fn slot(id: u32) -> Result<AgentId, Errno> {
    if id as usize >= MAX_AGENTS {
        Err(Errno::INVAL)
    } else {
        Ok(AgentId { slot: id as u8, high_tid: 0 })
    }
}
