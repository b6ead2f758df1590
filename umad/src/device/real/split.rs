//! A port's device files as one. An XDR port has two: its SMI device has QP0, and its GSI device QP1.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use madlab_mad::stack::Registration;
use madlab_mad::sync::Mutex;

use super::Device;
use super::kernel::Kernel;
use crate::device::abi::UserHeader;
use crate::file::MAX_AGENTS;

/// The open files of a port. Each file numbers its agents from 0, so here an agent has a slot that
/// is its own in both.
pub(super) struct DeviceFiles {
    files: Vec<Kernel>,
    /// For QP0 and QP1: the index of its file, or the errno with which that could not be opened.
    file_of_qp: [Result<usize, i32>; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By slot.
    agents: [Option<KernelAgent>; MAX_AGENTS],
    /// The files take turns at being read first, so that a flood on one cannot starve the other.
    turn: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct KernelAgent {
    file: usize,
    id: u8,
}

impl std::fmt::Debug for DeviceFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.files.fmt(f)
    }
}

impl DeviceFiles {
    /// Opens `named`, which is one of the devices that have QP0 and QP1. A user who may not open
    /// the other one is told so only on registering for its QP.
    pub fn open(named: &Device, devices_by_qp: &[Device; 2]) -> io::Result<Self> {
        let mut files = vec![Kernel::open(named.path())?];
        let file_of_qp = devices_by_qp.each_ref().map(|device| {
            if device == named {
                return Ok(0);
            }
            let file = Kernel::open(device.path());
            files.push(file.map_err(|error| error.raw_os_error().unwrap_or(libc::EIO))?);
            Ok(files.len() - 1)
        });
        Ok(Self { files, file_of_qp, state: Mutex::new(State::default()) })
    }

    /// Gives the new agent's slot.
    pub fn register(&self, registration: &Registration) -> io::Result<u8> {
        let file = self.file_of_qp[usize::from(registration.qp != 0)];
        let file = file.map_err(io::Error::from_raw_os_error)?;
        let agents = &mut self.state.lock().agents;
        let slot = agents.iter().position(Option::is_none);
        let slot = slot.ok_or(io::Error::from_raw_os_error(libc::ENOMEM))?;
        agents[slot] = Some(KernelAgent { file, id: self.files[file].register(registration)? });
        Ok(slot as u8)
    }

    pub fn unregister(&self, slot: u8) -> io::Result<()> {
        let agent = self.state.lock().agents[usize::from(slot)].take();
        agent.map_or(Ok(()), |agent| self.files[agent.file].unregister(agent.id))
    }

    /// Sends a header, which names the agent by its slot, and its MAD.
    pub fn write(&self, bytes: &mut [u8]) -> io::Result<()> {
        let invalid = || io::Error::from_raw_os_error(libc::EINVAL);
        let field = bytes.first_chunk_mut().ok_or_else(invalid)?;
        let agent = self.state.lock().agents.get(u32::from_ne_bytes(*field) as usize).copied();
        let agent = agent.flatten().ok_or_else(invalid)?;
        *field = u32::from(agent.id).to_ne_bytes();
        self.files[agent.file].write(bytes)
    }

    /// A MAD or a timeout, if there is one. If its agent has gone, it has a slot that none has.
    pub fn read(&self) -> io::Result<Option<(UserHeader, Vec<u8>)>> {
        let state = &mut *self.state.lock();
        for _ in 0..self.files.len() {
            state.turn = (state.turn + 1) % self.files.len();
            if let Some((header, mad)) = self.files[state.turn].read()? {
                let agent = Some(KernelAgent { file: state.turn, id: header.agent as u8 });
                let slot = state.agents.iter().position(|&held| held == agent);
                return Ok(Some((
                    UserHeader { agent: slot.unwrap_or(MAX_AGENTS) as u32, ..header },
                    mad,
                )));
            }
        }
        Ok(None)
    }

    /// Sleeps until a file or `alarm` is readable, or `timeout` is over. Fails if a device has gone.
    pub fn sleep(&self, alarm: BorrowedFd<'_>, timeout: Option<Duration>) -> io::Result<()> {
        Kernel::sleep(&self.files, alarm, timeout)
    }
}
