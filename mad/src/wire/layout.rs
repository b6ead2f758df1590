//! A layout as data: what printing, JSON and `Field=value` parsing work from.

use std::fmt;

use super::field::same_name;
use super::text::{unpadded, until_nul};
use super::{FieldType, Flavor, Gid, Kind, MgmtClass, Value};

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

    /// The name and value of every field.
    fn values(&self) -> Vec<(&'static str, Value)> {
        Self::LAYOUT.values(self.as_bytes())
    }

    /// Carries out `Field=value`, as [`Layout::assign`] does. An error leaves it unchanged.
    fn assign(&mut self, assignment: &str) -> Result<&mut Self, FieldError> {
        let mut bytes = self.as_bytes().to_vec();
        Self::LAYOUT.assign(&mut bytes, assignment)?;
        *self = Self::from_bytes(&bytes);
        Ok(self)
    }
}

/// A record that a management class can get or set.
pub trait Attribute: Record {
    /// Where it belongs.
    const SCHEMA: Schema;
    /// Its attribute id.
    const ID: u16 = Self::SCHEMA.id;
    /// The version of its class, unless that is the usual one.
    const CLASS_VERSION: Option<u8> = None;
}

/// An attribute's place and layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schema {
    /// Whose specification defines it.
    pub flavor: Flavor,
    /// Its class. Subnet management attributes have [`MgmtClass::SUBNET`], however they travel.
    pub class: MgmtClass,
    /// Its vendor in the classes 0x30 to 0x4f, and otherwise 0.
    pub oui: u32,
    /// Its attribute id.
    pub id: u16,
    /// Its fields.
    pub layout: &'static Layout,
}

impl Schema {
    /// For `attribute!`, where it is used in another crate.
    #[doc(hidden)]
    pub const fn new<R: Record>(flavor: Flavor, class: MgmtClass, oui: u32, id: u16) -> Self {
        let class = class.without_routing();
        Self { flavor, class, oui: if class.has_oui() { oui } else { 0 }, id, layout: R::LAYOUT }
    }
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

/// Why a field could not be found or set.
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
            Kind::Record(inner) if outer.count == 1 => {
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
            FieldError(format!(
                "{} has no field {name:?}; it has {}",
                self.name,
                self.field_names()
            ))
        })
    }

    fn field_names(&self) -> String {
        self.flat().iter().map(|field| field.name).collect::<Vec<_>>().join(", ")
    }

    /// Carries out `Field=value` on the record in `bytes`. A table takes `Field=a,b,c` from its
    /// start, or `Field[n]=a,b,c` from entry `n`. A table of records takes `Table[n].Field=value`.
    /// An error leaves `bytes` unchanged.
    pub fn assign(&self, bytes: &mut [u8], assignment: &str) -> Result<(), FieldError> {
        let malformed = || FieldError(format!("expected Field=value, not {assignment:?}"));
        let (target, value) = assignment.split_once('=').ok_or_else(malformed)?;
        let (name, first, inner) = match target.split_once('[') {
            Some((name, rest)) => {
                let (index, inner) = rest.split_once(']').ok_or_else(malformed)?;
                (name, super::parse_number(index).ok_or_else(malformed)?, inner.trim())
            }
            None => (target, 0, ""),
        };
        let record = bytes.get_mut(..self.size);
        let record = record.ok_or_else(|| FieldError(format!("{} is cut short", self.name)))?;
        let (field, mut changed) = (self.field(name.trim())?, record.to_vec());
        match (field.kind, inner.strip_prefix('.')) {
            (Kind::Record(entry), Some(inner)) => {
                field.check_entries(first, 1)?;
                let start = (field.offset + first * (field.bits / field.count)) / 8;
                entry.assign(&mut changed[start..], &format!("{inner}={value}"))?;
            }
            (Kind::Record(entry), None) => {
                let (name, fields) = (field.name, entry.field_names());
                return Err(FieldError(format!(
                    "{name} is a table of records; set {name}[n].Field, where Field is one of {fields}"
                )));
            }
            _ if inner.is_empty() => field.assign(&mut changed, first, value)?,
            _ => return Err(malformed()),
        }
        record.copy_from_slice(&changed);
        Ok(())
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
                Kind::Ascii => Value::Text(unpadded(&record[offset / 8..][..bits / 8])),
                Kind::Measure(unit) => unit.value(number() as u16),
                Kind::Record(inner) => Value::Record(inner.values(&record[offset / 8..])),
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
        self.check_entries(first, entries.len())?;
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
                Kind::Ascii => {
                    let room = &mut record[offset / 8..][..bits / 8];
                    if entry.len() > room.len() || entry.contains(|c| !matches!(c, ' '..='~')) {
                        return Err(refuse(format!("up to {} characters of ASCII", room.len())));
                    }
                    room.fill(b' ');
                    room[..entry.len()].copy_from_slice(entry.as_bytes());
                }
                Kind::Measure(unit) => {
                    let steps = unit.parse(entry.trim()).ok_or_else(|| refuse(unit.choices()))?;
                    steps.write(record, offset, bits);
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

    fn check_entries(&self, first: usize, count: usize) -> Result<(), FieldError> {
        if first.saturating_add(count) > self.count {
            return Err(FieldError(format!("{} ends at entry {}", self.name, self.count - 1)));
        }
        Ok(())
    }

    fn choices(&self) -> String {
        let names: String = self.kind.names().iter().flat_map(|&(_, name)| [name, ", "]).collect();
        let or = if names.is_empty() { "" } else { "or " };
        format!("{names}{or}a number up to {}", self.max())
    }
}

/// For `record!`: sets the field `name`, unless `value` would not read back the same.
#[doc(hidden)]
pub fn set_whole<'a, R: Record, T: Copy + PartialEq + fmt::Debug>(
    record: &'a mut R,
    name: &str,
    value: T,
    get: fn(&R) -> T,
    set: fn(&mut R, T) -> &mut R,
) -> Result<&'a mut R, FieldError> {
    let mut changed = *record;
    if get(set(&mut changed, value)) != value {
        let choices = R::LAYOUT.field(name)?.choices();
        return Err(FieldError(format!("{name} takes {choices}, not {value:?}")));
    }
    *record = changed;
    Ok(record)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::record;

    record! {
        /// An entry of a table.
        Fan, 2 bytes {
            failed: bool @ 0,
            rpm "RPM": u16 @ 4 + 12,
        }
    }

    record! {
        /// A record with both kinds of table.
        Tray, 6 bytes {
            levels: [u8; 4] @ 0 + 16,
            fans: [Fan; 2] @ 16
        }
    }

    #[test]
    fn a_plain_setter_cuts_a_value_that_is_too_large() {
        assert_eq!(Fan::default().set_rpm(0x1234).as_bytes(), [0x02, 0x34]);
    }

    #[test]
    fn a_checked_setter_refuses_a_value_that_is_too_large() {
        let mut fan = Fan::default();
        assert_eq!(fan.try_set_rpm(4095).unwrap().rpm(), 4095);
        let error = fan.try_set_rpm(4096).unwrap_err();
        assert_eq!(error.to_string(), "RPM takes a number up to 4095, not 4096");
        assert_eq!(fan.rpm(), 4095);
    }

    #[test]
    fn a_checked_setter_looks_at_each_entry_of_a_table() {
        assert!(Tray::default().try_set_levels([15, 0, 0, 15]).is_ok());
        assert!(Tray::default().try_set_levels([15, 0, 0, 16]).is_err());
    }

    #[test]
    fn a_field_without_a_name_of_its_own_has_its_accessors() {
        assert_eq!(Fan::default().set_rpm(7).to_string(), "failed: 0\nRPM:    7");
    }

    #[test]
    fn an_assignment_that_fails_half_way_changes_nothing() {
        let mut bytes = [0; 6];
        assert!(Tray::LAYOUT.assign(&mut bytes, "levels=1,2,16").is_err());
        assert_eq!(bytes, [0; 6]);
    }

    #[test]
    fn a_table_of_records_is_set_by_entry_and_field() {
        let mut tray = Tray::default();
        tray.assign("fans[1].rpm=9").unwrap();
        assert_eq!(tray.fans().map(|fan| fan.rpm()), [0, 9]);
        assert_eq!(tray.assign("fans[2].rpm=9").unwrap_err().to_string(), "fans ends at entry 1");
        assert!(tray.assign("fans=9").unwrap_err().to_string().ends_with("one of failed, RPM"));
    }

    #[test]
    fn a_table_of_records_shows_every_entry() {
        let mut tray = Tray::default();
        tray.assign("fans[1].rpm=9").unwrap();
        assert_eq!(
            tray.values()[1].1.to_string(),
            "\n  [0] failed=0, RPM=0\n  [1] failed=0, RPM=9"
        );
    }

    #[test]
    fn only_a_table_of_records_has_fields_in_its_entries() {
        assert!(Tray::default().assign("levels[1].rpm=9").is_err());
    }
}
