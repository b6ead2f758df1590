//! Opening a device, and the calls on one.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use madlab_umad::device::{Access, DeviceFile, IfHeld, Opened, StandIn, abi};
use madlab_umad::file::DEVICE_HEADER;
use madlab_umad::remote::Connection;
use rustix::io::Errno;

use crate::caller::Caller;
use crate::calls::{Address, Buffer, DescriptorOperation};
use crate::doorbell::Doorbell;
use crate::files::write_status;
use crate::listener::{Stopped, Verdict};
use crate::streak::Streak;
use crate::supervisor::Supervisor;

/// The longest read that is not of an RMPP message: a header and a jumbo MAD.
const ONE_MAD: usize = DEVICE_HEADER + 2048;

/// An open device. All the descriptors of its pipe share it, in whichever process they are.
#[derive(Debug)]
pub struct Device {
    kind: Kind,
    pub doorbell: Doorbell,
    stand_in: StandIn,
    path: PathBuf,
}

#[derive(Debug)]
enum Kind {
    Umad(Box<DeviceFile<Connection>>),
    Issm(#[expect(dead_code, reason = "the device is held until this is closed")] OwnedFd),
}

impl Device {
    pub fn connection(&self) -> Option<&Connection> {
        self.umad().ok().map(|file| &file.backend)
    }

    fn umad(&self) -> Result<&DeviceFile<Connection>, Errno> {
        match &self.kind {
            Kind::Umad(file) => Ok(file),
            Kind::Issm(_) => Err(Errno::INVAL),
        }
    }

    /// Makes the program's descriptor readable if a read would not block. Linux has that of an
    /// `issm` readable always.
    pub fn update_doorbell(&mut self) {
        self.doorbell
            .set(self.connection().is_none_or(|connection| connection.is_readable() != Ok(false)));
    }

    /// Whether a `read` of it that has blocked could go on now.
    pub fn is_readable_umad(&self) -> bool {
        self.doorbell.is_rung() && self.connection().is_some()
    }

    /// Closes it, and returns when the lab knows.
    pub fn close(self) {
        let was_issm = self.connection().is_none();
        drop(self.kind);
        if was_issm {
            self.stand_in.wait_until_released();
        }
    }

    fn read(&self, caller: Caller, buffer: Buffer) -> Result<usize, Errno> {
        let file = self.umad()?;
        let read_into = |room: &mut [u8]| {
            // SAFETY: the two types have one layout, and `read` writes only initialised bytes.
            let room = unsafe { &mut *(std::ptr::from_mut(room) as *mut [MaybeUninit<u8>]) };
            file.read(room, Some(Duration::ZERO))
        };
        let mut room = vec![0; buffer.len.min(ONE_MAD)];
        let mut result = read_into(&mut room);
        if result == Err(Errno::NOSPC) {
            let whole =
                abi::UserHeader::read(room.first_chunk().ok_or(Errno::NOSPC)?).length as usize;
            if whole <= buffer.len {
                room.resize(whole, 0);
            } else {
                // Only the header and one segment are given, and the bytes after them must stay.
                caller.read(buffer.start, &mut room)?;
            }
            result = read_into(&mut room);
        }
        match result {
            Ok(len) => caller.write(buffer.start, &room[..len]).and(result),
            Err(Errno::NOSPC) => caller.write(buffer.start, &room).and(result),
            Err(_) => result,
        }
    }

    fn write(&self, caller: Caller, buffer: Buffer) -> Result<usize, Errno> {
        let (file, mut bytes) = (self.umad()?, vec![0; buffer.len]);
        caller.read(buffer.start, &mut bytes)?;
        let written = file.write(&bytes)?;
        // A response usually comes within microseconds. If the program finds its descriptor readable
        // then, it need not sleep and be woken.
        _ = file.backend.becomes_readable();
        Ok(written)
    }

    fn ioctl(&self, caller: Caller, request: u32, argument: Address) -> Result<usize, Errno> {
        let file = self.umad().map_err(|_| Errno::NOTTY)?;
        let copy = &mut [0; abi::REQUEST][..abi::argument_len(request)];
        caller.read(argument, copy)?;
        let result = file.ioctl(request, copy);
        if matches!(request, abi::REGISTER_AGENT | abi::REGISTER_AGENT2) {
            caller.write(argument, copy)?;
        }
        result.map(|()| 0)
    }
}

/// Linux makes a call of its own of each part, until one fails or falls short.
fn each_part(
    caller: Caller,
    parts: Buffer,
    call: impl Fn(Buffer) -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    if parts.len > libc::UIO_MAXIOV as usize {
        return Err(Errno::INVAL);
    }
    let mut total = 0;
    for index in 0..parts.len {
        let part = parts.start.wrapping_add((index * size_of::<libc::iovec>()) as u64);
        let part = Buffer::new(caller.read_word(part)?, caller.read_word(part.wrapping_add(8))?);
        match if part.len == 0 { Ok(0) } else { call(part) } {
            Ok(done) if done == part.len => total += done,
            Err(errno) if total == 0 => return Err(errno),
            done => return Ok(total + done.unwrap_or(0)),
        }
    }
    Ok(total)
}

impl Supervisor {
    pub fn open_stand_in(
        &mut self,
        stopped: &Stopped,
        stand_in: StandIn,
        path: &Path,
        flags: libc::c_int,
    ) -> Result<Verdict, Errno> {
        let kind = match stand_in.open(Access::of(flags), IfHeld::Fail) {
            Ok(Opened::Umad(file)) => Kind::Umad(Box::new(file)),
            Ok(Opened::Issm(socket)) => Kind::Issm(socket),
            Ok(Opened::File(file)) => {
                return self.listener.give(stopped, file.as_fd(), None, flags);
            }
            Ok(Opened::Counter(file)) => {
                let given = self.give_in_range(stopped, file.as_fd(), flags)?;
                if let Verdict::Return(fd) = given {
                    self.counters.add(stand_in, path, stopped.caller, fd as RawFd);
                }
                return Ok(given);
            }
            Err(Errno::AGAIN) if flags & libc::O_NONBLOCK == 0 => return Ok(Verdict::Block),
            Err(errno) => return Err(errno),
        };
        let (doorbell, pipe) = Doorbell::new()?;
        let end = doorbell.open(flags)?;
        let mut device = Device { kind, doorbell, stand_in, path: path.into() };
        device.update_doorbell();
        // If the program does not get its end, the doorbell hangs up, which closes the device.
        self.devices.insert(pipe, device);
        // The program may have closed every descriptor that it did not know.
        self.lifeline.tie(&self.listener, stopped);
        self.give_in_range(stopped, end.as_fd(), flags)
    }

    /// Gives the caller a descriptor whose calls the filter stops.
    fn give_in_range(
        &self,
        stopped: &Stopped,
        file: BorrowedFd<'_>,
        flags: libc::c_int,
    ) -> Result<Verdict, Errno> {
        let mut numbers = self.descriptors.clone().filter(|&fd| fd != self.lifeline.descriptor);
        let free = numbers.find(|&fd| stopped.caller.file(fd).is_none()).ok_or(Errno::MFILE)?;
        self.listener.give(stopped, file, Some(free), flags)
    }

    pub fn call_on_descriptor(
        &mut self,
        stopped: &Stopped,
        fd: RawFd,
        operation: DescriptorOperation,
    ) -> Result<Verdict, Errno> {
        use DescriptorOperation::*;
        let caller = stopped.caller;
        let known = self.streak.map(|streak| streak.device);
        let Some(file) =
            known.or_else(|| self.descriptors.contains(&fd).then(|| caller.file(fd))?)
        else {
            return Ok(Verdict::Continue);
        };
        let Some(device) = self.devices.get_mut(&file) else {
            return self.counters.serve(caller, fd, file, operation);
        };
        if known.is_some() {
            device.doorbell.keep_writer();
        } else if matches!(operation, Read(_) | Write(_)) {
            self.streak = Some(Streak { caller, fd, device: file });
        }
        let flags = || caller.open_file(fd).map_or(0, |open| open.flags);
        let result = match operation {
            Read(buffer) => device.read(caller, buffer),
            Write(buffer) => device.write(caller, buffer),
            ReadParts(parts) => each_part(caller, parts, |part| device.read(caller, part)),
            WriteParts(parts) => each_part(caller, parts, |part| device.write(caller, part)),
            // Linux carries these out for every file.
            Ioctl { request, .. }
                if [libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX].contains(&(request as _)) =>
            {
                return Ok(Verdict::Continue);
            }
            Ioctl { request, argument } => device.ioctl(caller, request, argument),
            Status(buffer) => return write_status(caller, &device.path, buffer),
            // The kernel would choose a low number, whose calls the filter does not stop.
            Fcntl { command: command @ (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) } => {
                let end = device.doorbell.open(flags())?;
                let on_exec = if command == libc::F_DUPFD { 0 } else { libc::O_CLOEXEC };
                return self.give_in_range(stopped, end.as_fd(), on_exec);
            }
            // A pipe has no offset, and nor has a device.
            Fcntl { .. } | ReadAt(_) => return Ok(Verdict::Continue),
        };
        device.update_doorbell();
        match result {
            Err(Errno::AGAIN) if flags() & libc::O_NONBLOCK == 0 => Ok(Verdict::Block),
            result => result.map(|count| Verdict::Return(count as u64)),
        }
    }
}
