//! `madlab send cable-info`, which takes several SMPs to show a cable's fields.

use std::io::Write;

use madlab::attr::{ib, opa};
use madlab::{Attribute, Method, Record, read_cable};
use serde_json::json;

use super::{Args, Target};
use crate::failure::{Failure, Outcome};
use crate::values;

impl Args {
    /// The port whose whole cable is asked for. A command that spells out which bytes it wants
    /// gets that one MAD instead.
    pub(super) fn whole_cable(&self, target: &Target) -> Option<u8> {
        let is_cable_info =
            [ib::CableInfo::SCHEMA, opa::CableInfo::SCHEMA].contains(&target.schema?);
        let is_plain_get =
            self.method(target.class) == Method::GET && self.set.is_empty() && self.data.is_none();
        let has_usual_size = !self.small && !self.jumbo;
        u8::try_from(target.modifier)
            .ok()
            .filter(|_| is_cable_info && is_plain_get && has_usual_size)
    }

    pub(super) fn show_cable(&self, target: &Target, port: u8) -> Outcome {
        let page =
            read_cable(&target.agent, target.address, port, self.m_key).map_err(|error| {
                let place = self.to.clone().unwrap_or_else(|| target.address.to_string());
                Failure::from(error)
                    .during(format_args!("Get of CableInfo at {place}, port {port}"))
            })?;
        if let Some(path) = &self.output {
            let written = values::create(path)?.write_all(page.as_bytes());
            written.map_err(|error| values::write_error(path, &error))?;
        }
        let object = || {
            let mut object = json!(page);
            object["Data"] = json!(page.as_bytes());
            object
        };
        let mut output = self.options.output();
        output.put(object, || format!("# CableInfo\n{page}"))?;
        output.flush()
    }
}
