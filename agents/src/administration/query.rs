//! Which records are wanted: the request that asks for them, and the check of what comes back.
//!
//! An administrator may ignore any component, and OpenSM ignores many. So the request only makes
//! the answer smaller, and every condition is checked here again.

use std::fmt::Display;
use std::marker::PhantomData;

use madlab_mad::attr::ib::{self, PathRecord};
use madlab_mad::attr::opa;
use madlab_mad::wire::{Attribute, Field, FieldError, Gid, Record, Schema, same_name};
use madlab_umad::{Error, Result};

use super::selection::{AT_LEAST_CAPABILITIES, has_bits, is_base_lid, is_capability_mask};
use super::selectors::{EXACTLY, Quantity};

/// The most bits of a LID that tell one port's LIDs apart.
const MAX_LMC: u32 = 7;

/// Which records of a kind that is known only at run time are wanted.
#[derive(Clone, Debug)]
pub struct RawQuery {
    pub(super) schema: Schema,
    /// The fields that have a condition, and a record with their values.
    fields: Vec<Field>,
    wanted: Vec<u8>,
    /// What the administrator is told: a record with some of those values, and which they are.
    pub(super) template: Vec<u8>,
    pub(super) mask: u64,
}

/// Which records of the kind `R` are wanted.
#[derive(Clone, Debug)]
pub struct Query<R>(pub(super) RawQuery, PhantomData<R>);

impl<R: Attribute> Query<R> {
    /// All of them.
    pub fn all() -> Self {
        Self(RawQuery::all(R::SCHEMA), PhantomData)
    }

    /// Only those whose field of this name, as the specification has it, has this value. The
    /// result is the same whichever components the administrator heeds.
    ///
    /// A few fields are not simply compared:
    ///
    /// - `LID`, `FromLID` and `ToLID` name a port by any of its LIDs. In a PortInfoRecord, `LID`
    ///   is EndportLID, so a switch's LID gives all its ports.
    /// - A port matches a `CapabilityMask` if it has at least those bits.
    /// - A path's `MTU`, `Rate` and `PacketLifeTime` go by their selectors, which are 2, for
    ///   exactly that, unless they are given.
    /// - A path's `NumbPath`, `ServiceID` and `QoSClass` are for the administrator alone.
    pub fn with(self, field: &str, value: impl Display) -> Result<Self> {
        Ok(Self(self.0.matching(&format!("{field}={value}"))?, PhantomData))
    }
}

impl RawQuery {
    /// All records of a kind.
    pub fn all(schema: Schema) -> Self {
        let empty = vec![0; schema.layout.size];
        Self { schema, fields: Vec::new(), wanted: empty.clone(), template: empty, mask: 0 }
    }

    /// Only those for which `Field=value` holds too. [`Query::with`] has the rules.
    pub fn matching(mut self, condition: &str) -> Result<Self> {
        let Some((name, value)) = condition.split_once('=') else {
            return Err(Error::Input(format!("expected Field=value, not {condition:?}")));
        };
        self.require(name.trim(), value).map_err(|error| Error::Input(error.to_string()))?;
        Ok(self)
    }

    fn require(&mut self, name: &str, value: &str) -> Result<(), FieldError> {
        let layout = self.schema.layout;
        let means_end_port = self.schema.id == ib::PortInfoRecord::ID && same_name(name, "LID");
        let field = layout.field(if means_end_port { "EndportLID" } else { name })?;
        let assignment = format!("{}={value}", field.name);
        layout.assign(&mut self.wanted, &assignment)?;
        if !self.gives(field.name) {
            self.fields.push(field);
        }
        let bit = layout.components().iter().position(|&component| component == Some(field));
        if let Some(bit) = bit.filter(|&bit| self.is_safe_to_send(bit)) {
            self.mask |= 1 << bit;
            layout.assign(&mut self.template, &assignment)?;
        }
        // opa-fm compares the first four bits of PortGUID along with NodeGUID. They are the same.
        if self.schema == opa::NodeRecord::SCHEMA
            && field.name == "NodeGUID"
            && !self.gives("PortGUID")
        {
            layout.assign(&mut self.template, &format!("PortGUID={value}"))?;
        }
        match companion(field.name) {
            Some((name, default)) if !self.gives(name) => self.require(name, &default.to_string()),
            _ => Ok(()),
        }
    }

    pub(super) fn has_conditions(&self) -> bool {
        !self.fields.is_empty()
    }

    fn gives(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.name == name)
    }

    /// Whether a bit of the component mask loses no record that matches. In two records, from some
    /// bit on, opa-fm's `sa_db.c` compares other fields than its header says.
    fn is_safe_to_send(&self, bit: usize) -> bool {
        if self.schema == opa::SwitchInfoRecord::SCHEMA {
            bit < 13
        } else if self.schema == opa::SmInfoRecord::SCHEMA {
            bit < 6
        } else {
            true
        }
    }

    /// The attribute modifier of the request.
    pub(super) fn modifier(&self) -> u32 {
        let by_capability = self.fields.iter().any(|field| is_capability_mask(&self.schema, field));
        if by_capability { AT_LEAST_CAPABILITIES } else { 0 }
    }

    /// Keeps the records that meet every condition. Each must be whole.
    pub(super) fn filter(&self, records: &mut Vec<&[u8]>) {
        let (lids, others): (Vec<&Field>, Vec<&Field>) =
            self.fields.iter().partition(|field| is_base_lid(&self.schema, field));
        for field in lids {
            // Most records do not say how many LIDs their port has. The port that is meant has the
            // highest base LID that the given one can belong to.
            let asked = field.number(&self.wanted).unwrap_or(0);
            let is_base = |&lid: &u64| {
                lid == asked || (lid != 0 && (1..=MAX_LMC).any(|lmc| lid == asked >> lmc << lmc))
            };
            let base =
                records.iter().filter_map(|record| field.number(record)).filter(is_base).max();
            records.retain(|record| field.number(record) == base);
        }
        records.retain(|record| others.iter().all(|field| self.holds(field, record)));
    }

    fn holds(&self, field: &Field, record: &[u8]) -> bool {
        if self.schema == PathRecord::SCHEMA {
            holds_for_path(
                field,
                &PathRecord::from_bytes(record),
                &Record::from_bytes(&self.wanted),
            )
        } else if is_capability_mask(&self.schema, field) {
            has_bits(field, record, &self.wanted)
        } else {
            field.agrees(record, &self.wanted)
        }
    }
}

/// The field of a PathRecord without which an administrator does not heed this one, and the value
/// that it has unless it is given.
fn companion(name: &str) -> Option<(&'static str, u8)> {
    match name {
        "ServiceID8MSB" => Some(("ServiceID56LSB", 0)),
        "ServiceID56LSB" => Some(("ServiceID8MSB", 0)),
        _ => Some((Quantity::named(name)?.names().1, EXACTLY)),
    }
}

fn holds_for_path(field: &Field, path: &PathRecord, wanted: &PathRecord) -> bool {
    if let Some(quantity) = Quantity::named(field.name) {
        return quantity.demand(wanted).is_met_by(quantity.level(path));
    }
    // A port can be asked for by its link-local GID, whatever the subnet's prefix is.
    let same_port =
        |gid: Gid, wanted| gid == wanted || Gid::new(Gid::DEFAULT_PREFIX, gid.guid()) == wanted;
    match field.name {
        "SGID" => same_port(path.sgid(), wanted.sgid()),
        "DGID" => same_port(path.dgid(), wanted.dgid()),
        "P_Key" => path.pkey().partition() == wanted.pkey().partition(),
        // The specification has 0 mean either kind of path.
        "Reversible" => path.reversible() || !wanted.reversible(),
        // These steer the administrator's choice, and do not come back in the record.
        "NumbPath" | "ServiceID8MSB" | "ServiceID56LSB" | "QoSClass" => true,
        "MTUSelector" | "RateSelector" | "PacketLifeTimeSelector" => true,
        _ => field.agrees(path.as_bytes(), wanted.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query<R: Attribute>(conditions: &str) -> RawQuery {
        conditions.split(' ').try_fold(RawQuery::all(R::SCHEMA), RawQuery::matching).unwrap()
    }

    /// Of some records, each given by one field's value, those that a query keeps.
    fn kept<R: Attribute>(conditions: &str, name: &str, values: &[u64]) -> Vec<u64> {
        let field = R::LAYOUT.field(name).unwrap();
        let mut bytes = vec![vec![0; R::LAYOUT.size]; values.len()];
        bytes.iter_mut().zip(values).for_each(|(record, &value)| field.saturate(record, value));
        let mut records = bytes.iter().map(Vec::as_slice).collect();
        query::<R>(conditions).filter(&mut records);
        records.iter().filter_map(|record| field.number(record)).collect()
    }

    #[test]
    fn a_record_that_the_administrator_should_have_left_out_is_dropped() {
        assert_eq!(kept::<ib::SwitchInfoRecord>("LinearFDBTop=9", "LinearFDBTop", &[8, 9]), [9]);
    }

    #[test]
    fn the_lid_of_a_port_info_record_is_that_of_its_end_port() {
        let masks = [query::<ib::PortInfoRecord>("lid=3"), query::<opa::PortInfoRecord>("LID=3")];
        assert_eq!(masks.map(|query| query.mask), [1, 1]);
    }

    #[test]
    fn a_lid_names_the_port_with_the_nearest_base() {
        assert_eq!(kept::<ib::LinkRecord>("ToLID=7", "ToLID", &[0, 4, 5, 6, 8]), [6]);
        assert_eq!(kept::<ib::LinkRecord>("ToLID=7", "ToLID", &[6, 7]), [7]);
        assert!(kept::<ib::NodeRecord>("LID=7", "LID", &[0, 5]).is_empty());
    }

    #[test]
    fn a_port_may_have_more_capabilities_than_are_asked_for() {
        let masks =
            kept::<opa::PortInfoRecord>("CapabilityMask=IsSM", "CapabilityMask", &[2, 4, 6]);
        assert_eq!(masks, [2, 6]);
    }

    #[test]
    fn a_request_by_capability_says_so_in_its_modifier() {
        let modifiers = ["CapabilityMask=2", "CapabilityMask2=2", "LMC=0"]
            .map(|condition| query::<ib::PortInfoRecord>(condition).modifier());
        assert_eq!(modifiers, [1 << 31, 1 << 31, 0]);
    }

    #[test]
    fn a_field_that_has_no_bit_is_not_sent() {
        let query = query::<opa::PortInfoRecord>("PortState=Active");
        assert!(query.mask == 0 && query.template.iter().all(|&byte| byte == 0));
    }

    #[test]
    fn a_value_is_sent_with_the_selector_exactly_unless_another_is_given() {
        let selectors = ["MTU=3", "MTU=3 MTUSelector=0", "MTUSelector=1 MTU=3"].map(|conditions| {
            let query = query::<PathRecord>(conditions);
            (query.mask >> 16, PathRecord::from_bytes(&query.template).mtu_selector())
        });
        assert_eq!(selectors, [(3, 2), (3, 0), (3, 1)]);
    }

    #[test]
    fn a_path_is_checked_by_its_selector() {
        assert_eq!(kept::<PathRecord>("MTUSelector=0 MTU=3", "MTU", &[2, 3, 4]), [4]);
    }

    #[test]
    fn both_halves_of_a_service_id_are_sent() {
        assert_eq!(query::<PathRecord>("ServiceID56LSB=5").mask, 0b11);
    }

    #[test]
    fn the_number_of_paths_is_not_looked_for_in_the_records() {
        assert_eq!(kept::<PathRecord>("NumbPath=1", "NumbPath", &[0]), [0]);
    }
}
