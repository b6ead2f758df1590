//! The steps that a directed-route SMP takes: leaving a port, crossing a switch, and arriving.
//!
//! P is the hop pointer and N the hop count, as in chapter 14 of the InfiniBand specification.

use super::PortKind;
use crate::wire::route::{Directed, MAX_HOPS, set_hop_pointer};
use crate::wire::{Envelope, Flavor, Header, Lid};

/// The layout that a port reads a received SMP in.
#[inline]
fn layout_on_arrival(port: Flavor, header: &Header) -> Flavor {
    if header.has_opa_layout() { port } else { Flavor::Ib }
}

/// What the sending step decided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Departure {
    pointer: u8,
    /// The port that it leaves by, if it starts on the directed part of its route.
    exit: Option<u8>,
    /// The LID that it goes to, if its route says so.
    dlid: Option<Lid>,
    /// Whether the SMP has arrived without leaving the port.
    pub is_local: bool,
}

impl Departure {
    /// That of an SMP whose route, after the step, is `route`.
    #[inline]
    fn new(Directed { returning, pointer, count, slid, .. }: Directed, exit: Option<u8>) -> Self {
        let is_local = if returning { pointer == 0 } else { Some(pointer) == count.checked_add(1) };
        let dlid = match exit {
            Some(_) => Some(Lid::PERMISSIVE),
            None => slid.filter(|_| returning && pointer == 0).map(|lid| Lid(lid as u16)),
        };
        Self { pointer, exit, dlid, is_local }
    }

    /// Writes the step into the SMP and its envelope.
    #[inline]
    pub fn apply(&self, mad: &mut [u8], envelope: &mut Envelope) {
        set_hop_pointer(mad, self.pointer);
        envelope.exit = self.exit;
        envelope.dlid = self.dlid.unwrap_or(envelope.dlid);
    }
}

/// The sending step. `None` if the SMP cannot leave this port.
#[inline]
pub(super) fn depart(port: PortKind, header: &Header, mad: &[u8]) -> Option<Departure> {
    // On sending, Linux looks at the class version alone.
    let layout = if header.class_version() == 0x80 { port.flavor } else { Flavor::Ib };
    let mut route = Directed::read(mad, layout);
    if route.slid.is_some_and(|lid| lid > 0xffff) {
        return None;
    }
    if (if route.returning { route.dlid } else { route.slid }).is_some() {
        return Some(Departure::new(route, None));
    }
    let (p, n, switch) = (route.pointer, route.count, port.is_switch());
    if usize::from(n) > MAX_HOPS {
        return None;
    }
    let exit;
    (route.pointer, exit) = match route.returning {
        false if p < n && (p == 0 || switch) => (p + 1, Some(route.initial(mad, p + 1))),
        false if p == n && (switch || route.dlid.is_none()) => (p + 1, None),
        false if p == n + 1 => (p, None),
        true if p >= 2 && (p == n + 1 || (p <= n && switch)) => {
            (p - 1, Some(route.back(mad, p - 1)))
        }
        true if p == 1 && (switch || route.slid.is_none()) => (0, None),
        true if p == 0 => (0, None),
        _ => return None,
    };
    let leaves_here =
        |exit| if switch { (1..=port.node_ports).contains(&exit) } else { exit == port.number };
    exit.is_none_or(leaves_here).then(|| Departure::new(route, exit))
}

/// The receiving step at the end of a route. False if the SMP is to be dropped.
#[inline]
pub(super) fn arrive(port: PortKind, entry: u8, header: &Header, mad: &mut [u8]) -> bool {
    let mut route = Directed::read(mad, layout_on_arrival(port.flavor, header));
    let (p, n) = (route.pointer, route.count);
    match route.returning {
        _ if usize::from(n) > MAX_HOPS => return false,
        false if p == n && route.dlid.is_none() => {
            if n > 0 {
                route.record_entry(mad, entry);
            }
            route.point_at(mad, p + 1);
        }
        false if p == n + 1 => {}
        true if n > 0 && p == n + 1 && route.back(mad, n) == entry => {
            // Only a route of one hop is now at its end; Linux takes longer ones for arrived too.
            route.point_at(mad, n);
            return n > 1 || route.slid.is_none();
        }
        true if p == 1 && route.slid.is_none() => route.point_at(mad, 0),
        true if p == 0 => {}
        _ => return false,
    }
    true
}

/// Where a switch sends a directed-route SMP that was addressed to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transit {
    /// Out of this port, on the directed part of the route.
    Port(u8),
    /// To this LID, on the LID-routed part that follows it.
    Lid(Lid),
    /// To the switch's own management port.
    Local,
    /// Nowhere.
    Drop,
}

/// The receiving and sending steps of a switch on the way. `by_lid` says that the SMP came to the
/// switch's own LID, and not to the permissive one.
#[inline]
pub fn transit(
    flavor: Flavor,
    entry: u8,
    by_lid: bool,
    header: &Header,
    mad: &mut [u8],
) -> Transit {
    let mut route = Directed::read(mad, layout_on_arrival(flavor, header));
    let (p, n) = (route.pointer, route.count);
    if usize::from(n) > MAX_HOPS {
        return Transit::Drop;
    }
    let onward = |lid: u32| u16::try_from(lid).map_or(Transit::Drop, |lid| Transit::Lid(Lid(lid)));
    let (pointer, next) = match (route.returning, route.slid, route.dlid) {
        (false, ..) if p < n && (p > 0 || by_lid) => {
            (p + 1, Transit::Port(route.initial(mad, p + 1)))
        }
        (false, _, Some(lid)) if p == n => (p + 1, onward(lid)),
        (true, ..) if (2..=n + 1).contains(&p) => (p - 1, Transit::Port(route.back(mad, p - 1))),
        (true, Some(lid), _) if p == 1 => (0, onward(lid)),
        _ => return Transit::Local,
    };
    if !route.returning && p > 0 {
        route.record_entry(mad, entry);
    }
    route.point_at(mad, pointer);
    next
}
