//! The types that a field can have, and how each sits in big-endian bits.

use byteorder::{BigEndian, ByteOrder};

use super::{Ascii, Description, Gid, Guid, Layout, Lid, PKey, Status, Tid, Unit, parse_number};

/// How a field is shown and typed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A count or an index.
    Decimal,
    /// A mask, key or identifier.
    Hex,
    /// A code whose values have names.
    Named(&'static [(u64, &'static str)]),
    /// A mask whose bits have names.
    Flags(&'static [(u64, &'static str)]),
    /// UTF-8, padded with zeros.
    Text,
    /// Printable ASCII, padded with spaces.
    Ascii,
    /// A measurement in 16 bits.
    Measure(&'static Unit),
    /// 128 bits, written as an IPv6 address.
    Gid,
    /// Another record, whose fields count as this one's.
    Record(&'static Layout),
}

impl Kind {
    /// The codes or bits that have names.
    pub(crate) fn names(self) -> &'static [(u64, &'static str)] {
        if let Self::Named(names) | Self::Flags(names) = self { names } else { &[] }
    }

    /// The value that `text` names or spells. A mask may be several names, with commas between.
    pub(crate) fn number(self, text: &str) -> Option<u64> {
        let one = |text: &str| {
            let named = self.names().iter().find(|(_, name)| same_name(name, text));
            named.map(|&(value, _)| value).or_else(|| parse_number(text))
        };
        match self {
            Self::Flags(_) => {
                text.split(',').try_fold(0, |all, name| Some(all | one(name.trim())?))
            }
            _ => one(text),
        }
    }
}

/// Compares names as people type them: `port-info`, `PortInfo` and `port_info` are one.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !matches!(c, '-' | '_' | '.')).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// A value that can be read from, and written to, a run of bits.
pub trait FieldType: Sized {
    /// Its width, unless the table gives another.
    const BITS: usize;
    /// How it is shown, unless the table says otherwise.
    const KIND: Kind;
    /// How many elements share those bits.
    const COUNT: usize = 1;

    /// Reads it. The bits must lie within `bytes`.
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self;

    /// Writes its low `bits`, and leaves all others alone.
    fn write(self, bytes: &mut [u8], offset: usize, bits: usize);
}

impl FieldType for u64 {
    const BITS: usize = 64;
    const KIND: Kind = Kind::Decimal;

    #[inline]
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        let (first, end) = (offset / 8, (offset + bits).div_ceil(8));
        let word = BigEndian::read_uint(&bytes[first..end], end - first);
        word >> (end * 8 - offset - bits) & u64::MAX >> (64 - bits)
    }

    #[inline]
    fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
        let (first, end) = (offset / 8, (offset + bits).div_ceil(8));
        let shift = end * 8 - offset - bits;
        let mask = u64::MAX >> (64 - bits) << shift;
        let word = BigEndian::read_uint(&bytes[first..end], end - first);
        BigEndian::write_uint(
            &mut bytes[first..end],
            word & !mask | self << shift & mask,
            end - first,
        );
    }
}

macro_rules! scalars {
    ($($type:ty, $bits:literal, $kind:ident, |$word:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl FieldType for $type {
            const BITS: usize = $bits;
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
                let $word = u64::read(bytes, offset, bits);
                $from
            }

            #[inline]
            fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
                let $value = self;
                u64::write($to, bytes, offset, bits);
            }
        }
    )*};
}

scalars! {
    bool, 1, Decimal, |word| word != 0, |value| value.into();
    u8, 8, Decimal, |word| word as u8, |value| value.into();
    u16, 16, Decimal, |word| word as u16, |value| value.into();
    u32, 32, Decimal, |word| word as u32, |value| value.into();
    Lid, 16, Decimal, |word| Lid(word as u16), |value| value.0.into();
    PKey, 16, Hex, |word| PKey(word as u16), |value| value.0.into();
    Status, 16, Hex, |word| Status(word as u16), |value| value.0.into();
    Guid, 64, Hex, |word| Guid(word), |value| value.0;
    Tid, 64, Hex, |word| Tid(word), |value| value.0;
}

macro_rules! byte_strings {
    ($($type:ident, $bytes:literal, $kind:ident;)*) => {$(
        impl FieldType for $type {
            const BITS: usize = $bytes * 8;
            const KIND: Kind = Kind::$kind;

            fn read(bytes: &[u8], offset: usize, _: usize) -> Self {
                let mut value = [0; $bytes];
                value.copy_from_slice(&bytes[offset / 8..][..$bytes]);
                Self(value)
            }

            fn write(self, bytes: &mut [u8], offset: usize, _: usize) {
                bytes[offset / 8..][..$bytes].copy_from_slice(&self.0);
            }
        }
    )*};
}

byte_strings! {
    Gid, 16, Gid;
    Description, 64, Text;
}

impl<const N: usize> FieldType for Ascii<N> {
    const BITS: usize = N * 8;
    const KIND: Kind = Kind::Ascii;

    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        Self(FieldType::read(bytes, offset, bits))
    }

    fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
        self.0.write(bytes, offset, bits);
    }
}

impl<T: FieldType, const N: usize> FieldType for [T; N] {
    const BITS: usize = T::BITS * N;
    const KIND: Kind = T::KIND;
    const COUNT: usize = N;

    #[inline]
    fn read(bytes: &[u8], offset: usize, bits: usize) -> Self {
        std::array::from_fn(|index| T::read(bytes, offset + index * (bits / N), bits / N))
    }

    #[inline]
    fn write(self, bytes: &mut [u8], offset: usize, bits: usize) {
        for (index, element) in self.into_iter().enumerate() {
            element.write(bytes, offset + index * (bits / N), bits / N);
        }
    }
}

/// What keeps a field of `bits` bits from lying at the bit `offset` of a record of `size` bytes.
/// `record!` refuses to compile such a field, which would panic or lose bits when it is used.
pub const fn flaw_of_field<T: FieldType>(
    size: usize,
    offset: usize,
    bits: usize,
) -> Option<&'static str> {
    if offset + bits > size * 8 {
        return Some("a field ends after its attribute; its place and width count in bits");
    }
    // A code may have more room than its values need, as a notice's ProducerType has.
    let is_too_wide = bits > T::BITS && !matches!(T::KIND, Kind::Named(_));
    if bits == 0 || is_too_wide || !bits.is_multiple_of(T::COUNT) {
        return Some("a field is empty, wider than its type, or not shared evenly by its entries");
    }
    if matches!(T::KIND, Kind::Text | Kind::Ascii | Kind::Gid | Kind::Record(_)) {
        let is_whole = offset.is_multiple_of(8) && bits == T::BITS;
        return if is_whole {
            None
        } else {
            Some("text, a GID or a record takes whole bytes, and its full width")
        };
    }
    let (mut start, width) = (offset, bits / T::COUNT);
    while start < offset + bits {
        if start % 8 + width > 64 {
            return Some("a number lies in more than 8 bytes");
        }
        start += width;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_may_end_with_its_record_but_not_after_it() {
        let flawed = [16, 17].map(|offset| flaw_of_field::<u16>(4, offset, 16).is_some());
        assert_eq!(flawed, [false, true]);
    }

    #[test]
    fn a_field_has_from_one_bit_to_as_many_as_its_type() {
        let flawed = [0, 1, 8, 9].map(|bits| flaw_of_field::<u8>(4, 0, bits).is_some());
        assert_eq!(flawed, [true, false, false, true]);
    }

    #[test]
    fn the_entries_of_a_table_have_one_width() {
        assert!(flaw_of_field::<[u8; 4]>(4, 0, 18).is_some());
    }

    #[test]
    fn a_number_lies_in_at_most_8_bytes() {
        let flawed = [60, 61].map(|bits| flaw_of_field::<u64>(16, 4, bits).is_some());
        assert_eq!(flawed, [false, true]);
    }

    #[test]
    fn a_gid_starts_at_a_byte() {
        let flawed = [8, 4].map(|offset| flaw_of_field::<Gid>(32, offset, 128).is_some());
        assert_eq!(flawed, [false, true]);
    }
}
