//! Directed routes: the path as people write it, and its fields in an SMP.

use std::fmt;
use std::str::FromStr;

use super::{FieldType, Flavor, Lid, ParseIdError};

/// The most hops that a directed route has.
pub const MAX_HOPS: usize = 63;

/// The exit ports of a directed route, written `0,1,5` as for `smpquery`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DrPath {
    hops: u8,
    ports: [u8; MAX_HOPS],
}

impl DrPath {
    /// The route to the local node.
    pub const LOCAL: Self = Self { hops: 0, ports: [0; MAX_HOPS] };

    /// The route that leaves by these ports in turn, unless there are more than 63.
    pub fn new(ports: &[u8]) -> Option<Self> {
        ports.iter().try_fold(Self::LOCAL, |path, &port| path.then(port))
    }

    /// This route with one more hop, unless it has 63.
    pub fn then(mut self, port: u8) -> Option<Self> {
        *self.ports.get_mut(usize::from(self.hops))? = port;
        self.hops += 1;
        Some(self)
    }

    /// The exit ports, without the leading 0.
    pub fn ports(&self) -> &[u8] {
        &self.ports[..self.hops.into()]
    }
}

impl fmt::Display for DrPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.ports().iter().try_for_each(|port| write!(f, ",{port}"))
    }
}

impl fmt::Debug for DrPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DrPath({self})")
    }
}

impl FromStr for DrPath {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let ports: Result<Vec<u8>, _> = text.split(',').map(|port| port.trim().parse()).collect();
        match ports.as_deref() {
            Ok([0, ports @ ..]) if ports.iter().all(|port| (1..=254).contains(port)) => {
                Self::new(ports).ok_or(ParseIdError("a directed route of at most 63 hops"))
            }
            _ => {
                Err(ParseIdError("a directed route: 0, then exit ports from 1 to 254, as in 0,1,5"))
            }
        }
    }
}

const POINTER_AT: usize = 6;
const COUNT_AT: usize = 7;
const SLID_AT: usize = 32;
/// The end of DrDLID, in the layout that has the longer LIDs.
const LIDS_END: usize = 40;

/// The route fields of a directed-route SMP. Bytes past the end of the SMP count as zero.
#[derive(Clone, Copy, Debug)]
pub struct Directed {
    /// Whether the SMP is on its way back.
    pub returning: bool,
    /// The hop pointer.
    pub pointer: u8,
    /// The hop count.
    pub count: u8,
    /// DrSLID, unless it is permissive: the route then starts with a LID-routed part.
    pub slid: Option<u32>,
    /// DrDLID, unless it is permissive: the route then ends with a LID-routed part.
    pub dlid: Option<u32>,
    layout: Flavor,
}

#[inline]
fn byte(mad: &[u8], at: usize) -> u8 {
    mad.get(at).copied().unwrap_or(0)
}

#[cold]
fn padded_fields(mad: &[u8]) -> [u8; LIDS_END] {
    std::array::from_fn(|at| byte(mad, at))
}

#[inline]
fn put(mad: &mut [u8], at: usize, value: u8) {
    if let Some(place) = mad.get_mut(at) {
        *place = value;
    }
}

/// Writes the hop pointer of an SMP.
#[inline]
pub(crate) fn set_hop_pointer(mad: &mut [u8], pointer: u8) {
    put(mad, POINTER_AT, pointer);
}

/// Where the initial and the return path start.
#[inline]
fn paths_at(layout: Flavor) -> (usize, usize) {
    match layout {
        Flavor::Ib => (128, 192),
        Flavor::Opa => (40, 104),
    }
}

impl Directed {
    /// Reads the fields of an SMP in this layout.
    #[inline]
    pub fn read(mad: &[u8], layout: Flavor) -> Self {
        let padded;
        let mad = match mad.first_chunk() {
            Some(fields) => fields,
            None => {
                padded = padded_fields(mad);
                &padded
            }
        };
        let lids = u64::read(mad, SLID_AT * 8, 64);
        let (slid, dlid, permissive) = match layout {
            Flavor::Ib => ((lids >> 48) as u32, (lids >> 32) as u32 & 0xffff, 0xffff),
            Flavor::Opa => ((lids >> 32) as u32, lids as u32, u32::MAX),
        };
        Self {
            returning: byte(mad, 4) & 0x80 != 0,
            pointer: byte(mad, POINTER_AT),
            count: byte(mad, COUNT_AT),
            slid: (slid != permissive).then_some(slid),
            dlid: (dlid != permissive).then_some(dlid),
            layout,
        }
    }

    /// Writes a new route into the first 256 bytes of an SMP.
    pub fn start(mad: &mut [u8; 256], layout: Flavor, path: &DrPath, lids: [Option<Lid>; 2]) {
        mad[COUNT_AT] = path.hops;
        let lids = lids.map(|lid| lid.map_or(u32::MAX, |lid| lid.0.into()));
        match layout {
            Flavor::Ib => lids.write(mad, SLID_AT * 8, 2 * 16),
            Flavor::Opa => lids.write(mad, SLID_AT * 8, 2 * 32),
        }
        mad[paths_at(layout).0 + 1..][..MAX_HOPS].copy_from_slice(&path.ports);
    }

    /// The port by which hop `hop` leaves on the way out.
    #[inline]
    pub fn initial(&self, mad: &[u8], hop: u8) -> u8 {
        byte(mad, paths_at(self.layout).0 + usize::from(hop))
    }

    /// The port by which hop `hop` came in, and so leaves on the way back.
    #[inline]
    pub fn back(&self, mad: &[u8], hop: u8) -> u8 {
        byte(mad, paths_at(self.layout).1 + usize::from(hop))
    }

    /// Notes in the return path that the current hop came in by `port`.
    #[inline]
    pub fn record_entry(&self, mad: &mut [u8], port: u8) {
        put(mad, paths_at(self.layout).1 + usize::from(self.pointer), port);
    }

    /// Moves the hop pointer.
    #[inline]
    pub fn point_at(&mut self, mad: &mut [u8], pointer: u8) {
        self.pointer = pointer;
        set_hop_pointer(mad, pointer);
    }
}
