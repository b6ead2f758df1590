//! Which records are wanted: the request that asks for them, and the check of what comes back.
//!
//! An administrator may ignore any component, and OpenSM ignores many. So the request only makes
//! the answer smaller, and every condition is checked here again.

use std::fmt::Display;
use std::marker::PhantomData;

use madlab_mad::attr::ib::{self, McMemberRecord, PathRecord};
use madlab_mad::attr::opa;
use madlab_mad::wire::{Attribute, Field, FieldError, Gid, Method, Record, Schema, same_name};
use madlab_umad::{Error, Result};

use super::selection::{
    AT_LEAST_CAPABILITIES, has_bits, is_base_lid, is_capability_mask, steers_read,
};
use super::selectors::{EXACTLY, HasSelectors, Quantity};

/// The most bits of a LID that tell one port's LIDs apart.
const MAX_LMC: u32 = 7;
/// The fields that an administrator shows as 0 to a client that has no SM_Key.
const SHOWN_ONLY_WITH_KEY: [&str; 5] = ["PortGID", "JoinState", "ProxyJoin", "ServiceKey", "QPN"];

/// Which records of a kind that is known only at run time are wanted.
#[derive(Clone, Debug)]
pub struct RawQuery {
    pub(super) schema: Schema,
    /// The fields that have a condition, and a record with their values.
    fields: Vec<Field>,
    wanted: Vec<u8>,
}

/// Some fields of a record of the kind `R`, with their values: which records are wanted, or what is
/// to be set or deleted.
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
    /// - The `MTU`, `Rate` and `PacketLifeTime` of a path or a multicast group go by their
    ///   selectors, which are 2, for exactly that, unless they are given.
    /// - A path's `NumbPath`, `ServiceID` and `QoSClass` are for the administrator alone. So are a
    ///   `ServiceLease`, the `Address` and `Length` of a cable's bytes, and what it hides from a
    ///   client that has no SM_Key.
    pub fn with(self, field: &str, value: impl Display) -> Result<Self> {
        Ok(Self(self.0.matching(&format!("{field}={value}"))?, PhantomData))
    }

    /// The same for each field that `set` sets, by the record's own setters. It is called twice,
    /// on records that differ in every bit, and a field counts if it comes out the same in both.
    /// For a field of an attribute inside the record, change the attribute that is there:
    /// `|node| node.set_info(*node.info().set_node_type(NodeType::SWITCH))`.
    #[must_use]
    pub fn having(mut self, set: impl Fn(&mut R) -> &mut R) -> Self {
        let [zeros, ones] =
            [0, 0xff].map(|byte| *set(&mut R::from_bytes(&vec![byte; R::LAYOUT.size])));
        self.0.require_common(zeros.as_bytes(), ones.as_bytes());
        self
    }
}

/// Every field of this record.
impl<R: Attribute> From<R> for Query<R> {
    fn from(record: R) -> Self {
        let mut query = Self::all();
        query.0.require_common(record.as_bytes(), record.as_bytes());
        query
    }
}

impl RawQuery {
    /// All records of a kind.
    pub fn all(schema: Schema) -> Self {
        Self { schema, fields: Vec::new(), wanted: vec![0; schema.layout.size] }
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
        layout.assign(&mut self.wanted, &format!("{}={value}", field.name))?;
        self.add(field);
        Ok(())
    }

    /// Requires the fields in which two records agree.
    fn require_common(&mut self, one: &[u8], other: &[u8]) {
        for ((wanted, one), other) in self.wanted.iter_mut().zip(one).zip(other) {
            let differing = one ^ other;
            *wanted = *wanted & differing | one & !differing;
        }
        let layout = self.schema.layout;
        let fields = layout.values(one).into_iter().filter_map(|(name, _)| layout.field(name).ok());
        let common: Vec<_> =
            fields.filter(|field| field.agrees(one, other) && !self.gives(field.name)).collect();
        // A selector that is among them must be known before its value asks for the default one.
        self.fields.extend(&common);
        common.into_iter().for_each(|field| self.add(field));
    }

    /// Adds a field whose value is in `wanted`.
    fn add(&mut self, field: Field) {
        if !self.gives(field.name) {
            self.fields.push(field);
        }
        if let Some((name, default)) = companion(field.name)
            && let Ok(companion) = self.schema.layout.field(name)
            && !self.gives(name)
        {
            companion.saturate(&mut self.wanted, default.into());
            self.fields.push(companion);
        }
    }

    /// The component mask of a request, and its record. A query leaves out the values that have no
    /// bit in the mask.
    pub(super) fn mask_and_template(&self, method: Method) -> (u64, Vec<u8>) {
        let (layout, mut mask, mut template) = (self.schema.layout, 0, self.wanted.clone());
        let components = layout.components();
        for field in &self.fields {
            let bit = components.iter().position(|&component| component == Some(*field));
            match bit.filter(|&bit| self.is_safe_to_send(bit)) {
                Some(bit) => mask |= 1 << bit,
                None if [Method::SET, Method::DELETE].contains(&method) => {}
                None => field.saturate(&mut template, 0),
            }
        }
        // opa-fm compares the first four bits of PortGUID along with NodeGUID. They are the same.
        if self.schema == opa::NodeRecord::SCHEMA
            && self.gives("NodeGUID")
            && !self.gives("PortGUID")
        {
            let mut record = opa::NodeRecord::from_bytes(&template);
            let mut info = record.info();
            record.set_info(*info.set_port_guid(info.node_guid())).write_to(&mut template);
        }
        (mask, template)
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

    /// Keeps the records that meet every condition. Each must be whole. `sm_key` is the one that
    /// they were asked for with.
    pub(super) fn filter(&self, records: &mut Vec<&[u8]>, sm_key: u64) {
        let is_shown = |field: &&Field| sm_key != 0 || !SHOWN_ONLY_WITH_KEY.contains(&field.name);
        let (lids, others): (Vec<&Field>, Vec<&Field>) =
            self.fields.iter().filter(is_shown).partition(|field| is_base_lid(&self.schema, field));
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
        } else if self.schema == McMemberRecord::SCHEMA {
            let [group, wanted] = [record, &self.wanted].map(McMemberRecord::from_bytes);
            holds_for_group(field, &group, &wanted)
        } else if self.schema == opa::VfInfoRecord::SCHEMA && field.name == "P_Key" {
            let [fabric, wanted] = [record, &self.wanted].map(opa::VfInfoRecord::from_bytes);
            fabric.pkey().partition() == wanted.pkey().partition()
        } else if field.name == "ServiceLease" || steers_read(&self.schema, field) {
            true
        } else if is_capability_mask(&self.schema, field) {
            has_bits(field, record, &self.wanted)
        } else {
            field.agrees(record, &self.wanted)
        }
    }
}

/// The field without which an administrator does not heed this one, and the value
/// that it has unless it is given.
fn companion(name: &str) -> Option<(&'static str, u8)> {
    match name {
        "ServiceID8MSB" => Some(("ServiceID56LSB", 0)),
        "ServiceID56LSB" => Some(("ServiceID8MSB", 0)),
        _ => Some((Quantity::named(name)?.names().1, EXACTLY)),
    }
}

/// A port can be asked for by its link-local GID, whatever the subnet's prefix is.
fn same_port(gid: Gid, wanted: Gid) -> bool {
    gid == wanted || Gid::new(Gid::DEFAULT_PREFIX, gid.guid()) == wanted
}

/// Whether a field holds, if it is a selector or has one. Any other must be the same in both.
fn holds_by_selector<R: HasSelectors>(field: &Field, record: &R, wanted: &R) -> bool {
    match Quantity::named(field.name) {
        Some(quantity) => quantity.demand(wanted).is_met_by(quantity.level(record)),
        None => {
            Quantity::has_field(field.name) || field.agrees(record.as_bytes(), wanted.as_bytes())
        }
    }
}

fn holds_for_group(field: &Field, group: &McMemberRecord, wanted: &McMemberRecord) -> bool {
    match field.name {
        "PortGID" => same_port(group.port_gid(), wanted.port_gid()),
        "P_Key" => group.pkey().partition() == wanted.pkey().partition(),
        _ => holds_by_selector(field, group, wanted),
    }
}

fn holds_for_path(field: &Field, path: &PathRecord, wanted: &PathRecord) -> bool {
    match field.name {
        "SGID" => same_port(path.sgid(), wanted.sgid()),
        "DGID" => same_port(path.dgid(), wanted.dgid()),
        "P_Key" => path.pkey().partition() == wanted.pkey().partition(),
        // The specification has 0 mean either kind of path.
        "Reversible" => path.reversible() || !wanted.reversible(),
        // These steer the administrator's choice, and do not come back in the record.
        "NumbPath" | "ServiceID8MSB" | "ServiceID56LSB" | "QoSClass" => true,
        _ => holds_by_selector(field, path, wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query<R: Attribute>(conditions: &str) -> RawQuery {
        conditions.split(' ').try_fold(RawQuery::all(R::SCHEMA), RawQuery::matching).unwrap()
    }

    fn sent(query: &RawQuery) -> (u64, Vec<u8>) {
        query.mask_and_template(Method::GET_TABLE)
    }

    /// Of some records, each given by one field's value, those that a query keeps.
    fn kept<R: Attribute>(conditions: &str, name: &str, values: &[u64]) -> Vec<u64> {
        let field = R::LAYOUT.field(name).unwrap();
        let mut bytes = vec![vec![0; R::LAYOUT.size]; values.len()];
        bytes.iter_mut().zip(values).for_each(|(record, &value)| field.saturate(record, value));
        let mut records = bytes.iter().map(Vec::as_slice).collect();
        query::<R>(conditions).filter(&mut records, 0);
        records.iter().filter_map(|record| field.number(record)).collect()
    }

    #[test]
    fn a_record_that_the_administrator_should_have_left_out_is_dropped() {
        assert_eq!(kept::<ib::SwitchInfoRecord>("LinearFDBTop=9", "LinearFDBTop", &[8, 9]), [9]);
    }

    #[test]
    fn the_lid_of_a_port_info_record_is_that_of_its_end_port() {
        let masks = [query::<ib::PortInfoRecord>("lid=3"), query::<opa::PortInfoRecord>("LID=3")];
        assert_eq!(masks.map(|query| sent(&query).0), [1, 1]);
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
        let (mask, template) = sent(&query::<opa::PortInfoRecord>("PortState=Active"));
        assert!(mask == 0 && template.iter().all(|&byte| byte == 0));
    }

    #[test]
    fn a_value_is_sent_with_the_selector_exactly_unless_another_is_given() {
        let selectors = ["MTU=3", "MTU=3 MTUSelector=0", "MTUSelector=1 MTU=3"].map(|conditions| {
            let (mask, template) = sent(&query::<PathRecord>(conditions));
            (mask >> 16, PathRecord::from_bytes(&template).mtu_selector())
        });
        assert_eq!(selectors, [(3, 2), (3, 0), (3, 1)]);
    }

    #[test]
    fn a_path_is_checked_by_its_selector() {
        assert_eq!(kept::<PathRecord>("MTUSelector=0 MTU=3", "MTU", &[2, 3, 4]), [4]);
    }

    #[test]
    fn both_halves_of_a_service_id_are_sent() {
        assert_eq!(sent(&query::<PathRecord>("ServiceID56LSB=5")).0, 0b11);
    }

    #[test]
    fn the_number_of_paths_is_not_looked_for_in_the_records() {
        assert_eq!(kept::<PathRecord>("NumbPath=1", "NumbPath", &[0]), [0]);
    }

    #[test]
    fn setters_ask_for_what_the_same_text_does() {
        let typed = Query::<PathRecord>::all()
            .having(|path| path.set_sl(0).set_rate(63).set_rate_selector(0));
        let typed =
            typed.having(|path| path.set_mtu(madlab_mad::attr::Mtu(3)).set_reversible(true));
        let text = query::<PathRecord>("SL=0 Rate=63 RateSelector=0 MTU=3 Reversible=1");
        assert_eq!(sent(&typed.0), sent(&text));
    }

    #[test]
    fn a_setter_of_an_inner_attribute_asks_for_that_field_alone() {
        let typed = Query::<ib::NodeRecord>::all()
            .having(|node| node.set_info(*node.info().set_num_ports(8)));
        assert_eq!(sent(&typed.0), sent(&query::<ib::NodeRecord>("NumPorts=8")));
    }

    #[test]
    fn what_is_hidden_without_a_key_is_not_looked_for() {
        assert_eq!(kept::<McMemberRecord>("JoinState=1", "JoinState", &[0]), [0]);
    }
}
