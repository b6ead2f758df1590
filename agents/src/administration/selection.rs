//! The records that match a request.

use madlab_mad::attr::{ib, opa};
use madlab_mad::wire::{Attribute, Field, Flavor, Method, Record, Schema, Status};

/// The most bytes of records in one answer.
const MAX_TABLE: usize = 64 << 20;
/// In the modifier of a request for PortInfoRecords: a port matches if it has at least the
/// capabilities that are given. Without it, the port must have exactly those.
pub(super) const AT_LEAST_CAPABILITIES: u32 = 1 << 31;

/// Whether [`AT_LEAST_CAPABILITIES`] applies to a field.
pub(super) fn is_capability_mask(schema: &Schema, field: &Field) -> bool {
    schema.id == ib::PortInfoRecord::ID && field.name.starts_with("CapabilityMask")
}

/// Whether a record has every bit of a field that the template has.
pub(super) fn has_bits(field: &Field, record: &[u8], template: &[u8]) -> bool {
    let (has, wanted) = (field.number(record).unwrap_or(0), field.number(template).unwrap_or(0));
    has & wanted == wanted
}

/// Whether a field holds a port's base LID, which a request may name by any LID of that port.
pub(super) fn is_base_lid(schema: &Schema, field: &Field) -> bool {
    let is_key = schema.layout.fields[0] == *field && field.name.ends_with("LID");
    is_key || field.name == "ToLID"
}

/// Whether a field of a request says what is to be read, and is not compared with the records.
pub(super) fn steers_read(schema: &Schema, field: &Field) -> bool {
    (schema.flavor, schema.id) == (Flavor::Opa, opa::CableInfoRecord::ID)
        && ["Address", "Length"].contains(&field.name)
}

/// Refuses a request as invalid, unless this holds.
pub(super) fn valid_if(holds: bool) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(Status::SA_REQUEST_INVALID) }
}

/// A request, and the records that have matched it so far.
#[derive(Debug)]
pub(super) struct Selection {
    pub schema: &'static Schema,
    pub template: Vec<u8>,
    /// The fields that the component mask names.
    pub fields: Vec<Field>,
    at_least_capabilities: bool,
    /// Whether the request has an SM_Key.
    pub is_trusted: bool,
    pub records: Vec<u8>,
}

impl Selection {
    pub fn new(schema: &'static Schema, data: &[u8], mask: u64, modifier: u32) -> Self {
        let mut template = data.to_vec();
        template.resize(schema.layout.size, 0);
        let components = schema.layout.components().into_iter().enumerate();
        let named = components.filter(|(bit, _)| mask >> bit & 1 != 0);
        Self {
            schema,
            template,
            fields: named.filter_map(|(_, field)| field).collect(),
            at_least_capabilities: modifier & AT_LEAST_CAPABILITIES != 0,
            is_trusted: false,
            records: Vec::new(),
        }
    }

    /// Whether the request gives a value for this field.
    pub fn gives(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    /// The number that the request gives for this field, if it does.
    pub fn given(&self, name: &str) -> Option<u64> {
        self.fields.iter().find(|field| field.name == name)?.number(&self.template)
    }

    /// Leaves these fields out of what is compared.
    pub fn ignore(&mut self, names: &[&str]) {
        self.fields.retain(|field| !names.contains(&field.name));
    }

    fn compared_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !steers_read(self.schema, field))
    }

    pub fn matches(&self, record: &[u8]) -> bool {
        self.compared_fields().all(|field| {
            if self.at_least_capabilities && is_capability_mask(self.schema, field) {
                has_bits(field, record, &self.template)
            } else {
                field.agrees(record, &self.template)
            }
        })
    }

    /// Whether a record that starts with these bytes can match.
    pub fn may_match(&self, start: &[u8]) -> bool {
        self.compared_fields().all(|field| {
            field.number(start).is_none_or(|value| Some(value) == field.number(&self.template))
        })
    }

    /// Adds a record if it matches.
    pub fn offer(&mut self, record: &impl Record) -> Result<(), Status> {
        if self.matches(record.as_bytes()) { self.add(record) } else { Ok(()) }
    }

    /// Adds a record that the caller has found to match.
    pub fn add(&mut self, record: &impl Record) -> Result<(), Status> {
        self.add_bytes(record.as_bytes())
    }

    pub fn add_bytes(&mut self, record: &[u8]) -> Result<(), Status> {
        let end = self.records.len() + self.stride();
        self.records.extend_from_slice(record);
        self.records.resize(end, 0);
        if end > MAX_TABLE { Err(Status::SA_NO_RESOURCES) } else { Ok(()) }
    }

    fn stride(&self) -> usize {
        self.schema.layout.size.next_multiple_of(8)
    }

    /// Puts the records in the order of their first fields.
    pub fn sort(&mut self) {
        let mut records: Vec<_> = self.records.chunks(self.stride()).collect();
        records.sort();
        self.records = records.concat();
    }

    /// The distance between the records that answer a request of this method, and the records.
    pub fn finish(self, method: Method) -> Result<(usize, Vec<u8>), Status> {
        match self.records.len() / self.stride() {
            0 if method == Method::GET => Err(Status::SA_NO_RECORDS),
            2.. if method == Method::GET => Err(Status::SA_TOO_MANY_RECORDS),
            // An empty table has no attribute offset, as under OpenSM.
            0 => Ok((0, Vec::new())),
            _ => Ok((self.stride(), self.records)),
        }
    }

    /// Refuses a table of this many records before the work of making it, if it would be too large.
    pub fn check_room_for(&self, records: usize) -> Result<(), Status> {
        let fits = records.saturating_mul(self.schema.layout.size) <= MAX_TABLE;
        if fits { Ok(()) } else { Err(Status::SA_NO_RESOURCES) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of three ports match a request for the capabilities 0b010.
    fn matching_ports(modifier: u32) -> [bool; 3] {
        let record = |mask| {
            let info = *ib::PortInfo::default().set_capability_mask(mask);
            *ib::PortInfoRecord::default().set_info(info)
        };
        [0b010, 0b110, 0b100].map(|mask| {
            let schema = &ib::PortInfoRecord::SCHEMA;
            let mut selection = Selection::new(schema, record(0b010).as_bytes(), 1 << 7, modifier);
            selection.offer(&record(mask)).unwrap();
            !selection.records.is_empty()
        })
    }

    #[test]
    fn capabilities_match_exactly_by_default() {
        assert_eq!(matching_ports(0), [true, false, false]);
    }

    #[test]
    fn bit_31_of_the_modifier_lets_a_port_have_more_capabilities() {
        assert_eq!(matching_ports(1 << 31), [true, true, false]);
    }

    #[test]
    fn a_table_of_more_than_64_mib_is_refused() {
        let selection = Selection::new(&ib::PathRecord::SCHEMA, &[], 0, 0);
        let outcomes = [1 << 20, (1 << 20) + 1].map(|count| selection.check_room_for(count));
        assert_eq!(outcomes, [Ok(()), Err(Status::SA_NO_RESOURCES)]);
    }
}
