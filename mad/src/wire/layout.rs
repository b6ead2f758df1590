//! A layout as data: what printing, JSON and `Field=value` parsing work from.

use std::fmt;

use serde::{Serialize, Serializer};

use super::field::same_name;
use super::text::until_nul;
use super::{FieldType, Flavor, Gid, Kind, MgmtClass, printable};

/// A fixed run of bytes with named fields.
pub trait Record: Copy + Default {
    /// Its table of fields.
    const LAYOUT: &'static Layout;

    /// Reads it from the start of `bytes`. Bytes that are missing count as zero.
    fn from_bytes(bytes: &[u8]) -> Self;

    /// Its bytes, as on the wire.
    fn as_bytes(&self) -> &[u8];

    /// Writes it over the start of `bytes`, as far as they reach.
    #[inline]
    fn write_to(&self, bytes: &mut [u8]) {
        let own = self.as_bytes();
        match bytes.get_mut(..own.len()) {
            Some(room) => room.copy_from_slice(own),
            None => bytes.copy_from_slice(&own[..bytes.len()]),
        }
    }
}

/// A record that a management class can get or set.
pub trait Attribute: Record {
    /// Where it belongs.
    const SCHEMA: Schema;
    /// Its attribute id.
    const ID: u16 = Self::SCHEMA.id;
}

/// An attribute's place and layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schema {
    /// Whose specification defines it.
    pub flavor: Flavor,
    /// Its class. Subnet management attributes have [`MgmtClass::SUBNET`], however they travel.
    pub class: MgmtClass,
    /// Its attribute id.
    pub id: u16,
    /// Its fields.
    pub layout: &'static Layout,
}

/// The table of a record's fields.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The record's name.
    pub name: &'static str,
    /// Its length in bytes.
    pub size: usize,
    /// Its fields, without the reserved ones.
    pub fields: &'static [Field],
    pub(crate) components: Components,
}

/// Which bit of subnet administration's component mask stands for which field.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Components {
    /// Each field and each reserved gap has the next bit. The fields that are excepted were put in
    /// a gap after the bits had been given out, and still count as that gap.
    InOrder { except: &'static [&'static str] },
    /// Only these fields have bits.
    Listed(&'static [(usize, &'static str)]),
}

/// One row of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in the specification.
    pub name: &'static str,
    pub(crate) offset: usize,
    pub(crate) bits: usize,
    pub(crate) count: usize,
    pub(crate) kind: Kind,
}

/// A field's value, ready to be shown.
///
/// In JSON a number is a number, even if it has a name. Masks, keys and GUIDs of 64 bits are
/// strings, since many JSON readers would round them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A count or an index.
    Number(u64),
    /// A mask or identifier, and its width in bits.
    Hex(u64, usize),
    /// A code and its name.
    Named(u64, &'static str),
    /// A mask, its width in bits, and the names of the bits that are set.
    Flags(u64, usize, Vec<&'static str>),
    /// Text.
    Text(String),
    /// The entries of a table.
    List(Vec<Value>),
}

/// Why `Field=value` could not be carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FieldError(String);

impl Layout {
    /// For `record!`, where it is used in another crate.
    #[doc(hidden)]
    pub const fn new(name: &'static str, size: usize, fields: &'static [Field]) -> Self {
        Self { name, size, fields, components: Components::InOrder { except: &[] } }
    }

    pub(crate) const fn with_components(self, components: Components) -> Self {
        Self { components, ..self }
    }

    /// The name and value of every field in `bytes`. Bytes that are missing count as zero.
    pub fn values(&self, bytes: &[u8]) -> Vec<(&'static str, Value)> {
        let mut padded = bytes[..bytes.len().min(self.size)].to_vec();
        padded.resize(self.size, 0);
        self.flat().iter().map(|field| (field.name, field.value(&padded))).collect()
    }

    /// Its fields, with those of each record inside it in that record's place.
    fn flat(&self) -> Vec<Field> {
        let expand = |outer: &Field| match outer.kind {
            Kind::Record(inner) => {
                let moved = |field: Field| Field { offset: outer.offset + field.offset, ..field };
                inner.flat().into_iter().map(moved).collect()
            }
            _ => vec![*outer],
        };
        self.fields.iter().flat_map(expand).collect()
    }

    /// The fields by their bit in subnet administration's component mask. A reserved bit has none.
    pub fn components(&self) -> Vec<Option<Field>> {
        match self.components {
            Components::InOrder { except } => self.components_in_order(except),
            Components::Listed(listed) => {
                let mut components = vec![None; listed.last().map_or(0, |(bit, _)| bit + 1)];
                for &(bit, name) in listed {
                    components[bit] = self.field(name).ok();
                }
                components
            }
        }
    }

    fn components_in_order(&self, except: &[&str]) -> Vec<Option<Field>> {
        let mut end = 0;
        let with_gap = |field: Field| {
            let gap = std::mem::replace(&mut end, field.offset + field.bits) < field.offset;
            gap.then_some(None).into_iter().chain([Some(field)])
        };
        let fields = self.flat().into_iter().filter(|field| !except.contains(&field.name));
        fields.flat_map(with_gap).take(64).collect()
    }

    /// The field of this name, in any letter case.
    pub fn field(&self, name: &str) -> Result<Field, FieldError> {
        self.flat().into_iter().find(|field| same_name(field.name, name)).ok_or_else(|| {
            let known: Vec<_> = self.flat().iter().map(|field| field.name).collect();
            FieldError(format!("{} has no field {name:?}; it has {}", self.name, known.join(", ")))
        })
    }

    /// Carries out `Field=value` on the record in `bytes`. A table takes `Field=a,b,c` from its
    /// start, or `Field[n]=a,b,c` from entry `n`.
    pub fn assign(&self, bytes: &mut [u8], assignment: &str) -> Result<(), FieldError> {
        let malformed = || FieldError(format!("expected Field=value, not {assignment:?}"));
        let (target, value) = assignment.split_once('=').ok_or_else(malformed)?;
        let (name, first) = match target.trim().strip_suffix(']').and_then(|t| t.split_once('[')) {
            Some((name, index)) => (name, super::parse_number(index).ok_or_else(malformed)?),
            None => (target.trim(), 0),
        };
        let record = bytes.get_mut(..self.size);
        let record = record.ok_or_else(|| FieldError(format!("{} is cut short", self.name)))?;
        self.field(name)?.assign(record, first, value)
    }

    #[doc(hidden)]
    pub fn debug(&self, bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct(self.name);
        for (name, value) in self.values(bytes) {
            out.field(name, &format_args!("{value}"));
        }
        out.finish()
    }
}

impl Field {
    /// For `record!`, where it is used in another crate.
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        offset: usize,
        bits: usize,
        count: usize,
        kind: Kind,
    ) -> Self {
        Self { name, offset, bits, count, kind }
    }

    /// The largest number that it, or each of its entries, can hold.
    pub fn max(&self) -> u64 {
        u64::MAX >> 64usize.saturating_sub(self.bits / self.count)
    }

    /// Writes a number, or the largest that fits, as a counter does. Does nothing if `record`
    /// is too short or the field is not a number.
    pub fn saturate(&self, record: &mut [u8], value: u64) {
        if self.bits <= 64 && self.offset + self.bits <= record.len() * 8 {
            value.min(self.max()).write(record, self.offset, self.bits);
        }
    }

    /// Its value in a record, unless `record` is too short or the field is not a number.
    pub fn number(&self, record: &[u8]) -> Option<u64> {
        let fits = self.bits <= 64 && self.offset + self.bits <= record.len() * 8;
        fits.then(|| u64::read(record, self.offset, self.bits))
    }

    /// Whether two records, both whole, have the same value in it.
    pub fn agrees(&self, one: &[u8], other: &[u8]) -> bool {
        if self.bits <= 64 {
            return u64::read(one, self.offset, self.bits)
                == u64::read(other, self.offset, self.bits);
        }
        let bytes = self.offset / 8..(self.offset + self.bits) / 8;
        let (one, other) = (&one[bytes.clone()], &other[bytes]);
        // Some nodes leave old bytes after the end of their description.
        if self.kind == Kind::Text { until_nul(one) == until_nul(other) } else { one == other }
    }

    fn value(&self, record: &[u8]) -> Value {
        let bits = self.bits / self.count;
        let entry = |index: usize| {
            let offset = self.offset + index * bits;
            let number = || u64::read(record, offset, bits);
            match self.kind {
                Kind::Decimal => Value::Number(number()),
                Kind::Hex => Value::Hex(number(), bits),
                Kind::Named(names) => match names.iter().find(|(code, _)| *code == number()) {
                    Some(&(code, name)) => Value::Named(code, name),
                    None => Value::Number(number()),
                },
                Kind::Flags(names) => {
                    let set = names.iter().filter(|&&(mask, _)| number() & mask != 0);
                    Value::Flags(number(), bits, set.map(|&(_, name)| name).collect())
                }
                Kind::Text => Value::Text(until_nul(&record[offset / 8..][..bits / 8]).into()),
                Kind::Record(inner) => {
                    let values = inner.values(&record[offset / 8..]);
                    Value::List(values.into_iter().map(|(_, value)| value).collect())
                }
                Kind::Gid => Value::Text(Gid::read(record, offset, bits).to_string()),
            }
        };
        if self.count == 1 { entry(0) } else { Value::List((0..self.count).map(entry).collect()) }
    }

    fn assign(&self, record: &mut [u8], first: usize, text: &str) -> Result<(), FieldError> {
        let bits = self.bits / self.count;
        let refuse =
            |wanted: String| FieldError(format!("{} takes {wanted}, not {text:?}", self.name));
        let entries: Vec<_> = if self.count == 1 { vec![text] } else { text.split(',').collect() };
        if first.saturating_add(entries.len()) > self.count {
            return Err(FieldError(format!("{} ends at entry {}", self.name, self.count - 1)));
        }
        for (index, entry) in (first..).zip(entries) {
            let offset = self.offset + index * bits;
            match self.kind {
                Kind::Text => {
                    let room = &mut record[offset / 8..][..bits / 8];
                    if entry.len() > room.len() {
                        return Err(refuse(format!("up to {} bytes", room.len())));
                    }
                    room.fill(0);
                    room[..entry.len()].copy_from_slice(entry.as_bytes());
                }
                Kind::Gid => {
                    let gid: Gid = entry.trim().parse().map_err(|_| refuse("a GID".into()))?;
                    gid.write(record, offset, bits);
                }
                kind => {
                    let number = kind.number(entry.trim()).filter(|&number| number <= self.max());
                    number.ok_or_else(|| refuse(self.choices()))?.write(record, offset, bits);
                }
            }
        }
        Ok(())
    }

    fn choices(&self) -> String {
        let names: String = self.kind.names().iter().flat_map(|&(_, name)| [name, ", "]).collect();
        let or = if names.is_empty() { "" } else { "or " };
        format!("{names}{or}a number up to {}", self.max())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Hex(number, bits) => write!(f, "0x{number:0digits$x}", digits = bits.div_ceil(4)),
            Self::Named(number, name) => write!(f, "{name} ({number})"),
            Self::Flags(number, bits, names) => {
                write!(f, "{}", Self::Hex(*number, *bits))?;
                if names.is_empty() { Ok(()) } else { write!(f, " ({})", names.join(", ")) }
            }
            Self::Text(text) => f.write_str(&printable(text)),
            Self::List(entries) => entries.iter().enumerate().try_for_each(|(index, entry)| {
                write!(f, "{}{entry}", if index == 0 { "" } else { " " })
            }),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Hex(_, 64) => serializer.collect_str(self),
            Self::Number(number)
            | Self::Hex(number, _)
            | Self::Named(number, _)
            | Self::Flags(number, ..) => serializer.serialize_u64(*number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(entries) => serializer.collect_seq(entries),
        }
    }
}
