//! The records that match a request.

use madlab_mad::attr::opa;
use madlab_mad::wire::{Field, Layout, Record, Status};

use super::NO_RESOURCES;

/// The most bytes of records in one answer.
const MAX_TABLE: usize = 64 << 20;

/// The records that match a request, so far.
pub(super) struct Selection {
    pub layout: &'static Layout,
    pub template: Vec<u8>,
    pub mask: u64,
    /// The fields that a record must share with the template.
    pub fields: Vec<Field>,
    pub records: Vec<u8>,
}

impl Selection {
    /// Whether the request gives a value for this field.
    pub fn gives(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    /// Stops comparing these fields, which mean something other than "equal to".
    pub fn ignore(&mut self, names: &[&str]) {
        self.fields.retain(|field| !names.contains(&field.name));
    }

    pub fn matches(&self, record: &[u8]) -> bool {
        self.fields.iter().all(|field| field.agrees(record, &self.template))
    }

    pub fn offer(&mut self, record: &impl Record) -> Result<(), Status> {
        if self.matches(record.as_bytes()) {
            opa::push_record(&mut self.records, record);
        }
        if self.records.len() > MAX_TABLE { Err(NO_RESOURCES) } else { Ok(()) }
    }

    /// Refuses at once a table that would have to be refused in the end.
    pub fn expect(&self, records: usize) -> Result<(), Status> {
        if records.saturating_mul(self.layout.size) > MAX_TABLE {
            Err(NO_RESOURCES)
        } else {
            Ok(())
        }
    }
}
