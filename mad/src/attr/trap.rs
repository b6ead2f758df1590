//! The generic traps of subnet management, which InfiniBand and Omni-Path number alike.

use std::fmt;

/// The number of a generic trap. It displays as the number and, if it has one, its name.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrapNumber(pub u16);

macro_rules! trap_numbers {
    ($($(#[$doc:meta])* $constant:ident $text:literal = $value:literal,)*) => {
        impl TrapNumber {
            $($(#[$doc])* pub const $constant: Self = Self($value);)*
        }

        impl fmt::Display for TrapNumber {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($value => f.pad(concat!($value, " (", $text, ")")),)*
                    other => other.fmt(f),
                }
            }
        }
    };
}

trap_numbers! {
    /// 64: an end port has joined the subnet.
    GID_IN_SERVICE "GID in service" = 64,
    /// 65: an end port has left it.
    GID_OUT_OF_SERVICE "GID out of service" = 65,
    /// 66: a multicast group has been created.
    GROUP_CREATED "multicast group created" = 66,
    /// 67: a multicast group has been deleted.
    GROUP_DELETED "multicast group deleted" = 67,
    /// 128: a link of a switch has gone up or down.
    LINK_STATE_CHANGED "link state changed" = 128,
    /// 129: a port has had too many errors of link integrity.
    LINK_INTEGRITY "link integrity threshold" = 129,
    /// 130: a port has had too many buffer overruns.
    BUFFER_OVERRUN "buffer overrun threshold" = 130,
    /// 131: a port has waited too long for an update of flow control.
    FLOW_CONTROL_WATCHDOG "flow control watchdog" = 131,
    /// 144: an end port's capabilities, or something else of its own, have changed.
    LOCAL_CHANGES "local changes" = 144,
    /// 145: a node's system image GUID has changed.
    SYSTEM_GUID_CHANGED "system image GUID changed" = 145,
    /// 256: an SMP had the wrong M_Key.
    BAD_M_KEY "bad M_Key" = 256,
    /// 257: a packet had the wrong P_Key.
    BAD_P_KEY "bad P_Key" = 257,
    /// 258: a packet had the wrong Q_Key.
    BAD_Q_KEY "bad Q_Key" = 258,
    /// 259: a switch has filtered a packet out for its P_Key.
    SWITCH_BAD_P_KEY "bad P_Key at a switch" = 259,
    /// 2048, only on Omni-Path: a link's width has changed.
    LINK_WIDTH_CHANGED "link width changed" = 2048,
}

impl fmt::Debug for TrapNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TrapNumber({self})")
    }
}

impl From<TrapNumber> for u16 {
    fn from(number: TrapNumber) -> Self {
        number.0
    }
}

/// A flavor's `Trap`, and the calls of its `Notice` that read and write one. Each row has a variant,
/// the record of its details, and its [`TrapNumber`].
macro_rules! traps {
    ($($variant:ident($details:ident) = $number:ident,)*) => {
        /// What a generic [`Notice`] of subnet management reports, with its details.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Trap {$(
            #[doc = concat!("[`TrapNumber::", stringify!($number), "`].")]
            $variant($details),
        )*}

        impl Trap {
            /// Its number.
            pub fn number(&self) -> TrapNumber {
                match self {
                    $(Self::$variant(_) => TrapNumber::$number,)*
                }
            }
        }

        impl Notice {
            /// The trap that it reports, unless that is a vendor's or has no layout here. The other
            /// management classes number their traps for themselves, and this does not suit those.
            pub fn trap(&self) -> Option<Trap> {
                let details = self.details();
                match self.is_generic().then(|| TrapNumber(self.trap_number()))? {
                    $(TrapNumber::$number => Some(Trap::$variant(Record::from_bytes(&details))),)*
                    _ => None,
                }
            }

            /// Makes it generic, and gives it the number and the details of a trap.
            pub fn set_trap(&mut self, trap: Trap) -> &mut Self {
                let mut details = [0; _];
                match trap {
                    $(Trap::$variant(own) => own.write_to(&mut details),)*
                }
                self.set_is_generic(true).set_trap_number(trap.number().0).set_details(details)
            }
        }
    };
}

pub(super) use traps;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attr::{ib, opa};
    use crate::wire::{Gid, Guid, Lid, Record};

    #[test]
    fn a_number_shows_its_name_if_it_has_one() {
        assert_eq!(
            [128, 7].map(|it| TrapNumber(it).to_string()),
            ["128 (link state changed)", "7"]
        );
    }

    #[test]
    fn each_trap_has_the_number_that_it_was_read_from() {
        let (mut in_ib, mut in_opa) = (0, 0);
        for number in 0..=u16::MAX {
            let ib = ib::Notice::default().set_is_generic(true).set_trap_number(number).trap();
            let opa = opa::Notice::default().set_is_generic(true).set_trap_number(number).trap();
            in_ib += usize::from(ib.is_some_and(|trap| trap.number().0 == number));
            in_opa += usize::from(opa.is_some_and(|trap| trap.number().0 == number));
        }
        assert_eq!((in_ib, in_opa), (14, 15));
    }

    #[test]
    fn a_vendors_device_id_is_not_a_trap_number() {
        assert_eq!(ib::Notice::default().set_trap_number(128).trap(), None);
    }

    #[test]
    fn a_trap_replaces_all_the_details_of_the_one_before() {
        let trap = ib::Trap::LinkStateChanged(*ib::Trap128::default().set_lid(Lid(5)));
        let notice = *ib::Notice::default().set_details([0xff; _]).set_trap(trap);
        assert_eq!((notice.trap(), &notice.details()[..3]), (Some(trap), &[0, 5, 0][..]));
    }

    #[test]
    fn a_gid_starts_at_byte_16_of_infinibands_notice_and_32_of_omni_paths() {
        let gid = Gid::new(0xfe80 << 48, Guid(9));
        let ib = ib::Trap::GidInService(*ib::Trap64::default().set_gid(gid));
        let opa = opa::Trap::GidInService(*opa::Trap64::default().set_gid(gid));
        assert_eq!(ib::Notice::default().set_trap(ib).as_bytes()[16..32], gid.0);
        assert_eq!(opa::Notice::default().set_trap(opa).as_bytes()[32..48], gid.0);
    }
}
