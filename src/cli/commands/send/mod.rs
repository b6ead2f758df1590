//! `madlab send`.

mod cable;
mod port;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use madlab::attr::{Schema, ib};
use madlab::decode::DecodedMad;
use madlab::{
    Address, Agent, Attribute, Class, DrPath, Error, Flavor, Gid, Guid, Lab, Lid, Mad, Method,
    MgmtClass, PKey, Port, Response, Rmpp,
};

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::{Progress, warn};
use crate::show::{self, RawData};
use crate::values::{self, number, service_level, timeout};
use port::Selection;

/// A long transfer updates its progress line this often.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  madlab send node-info --to node0002
  madlab send port-info --dr 0,1 --mod 3 --set PortPhysicalState=3
  madlab send --to node0002 --class 0x30 --oui 0x001405 --method set --data payload.bin")]
#[command(group(clap::ArgGroup::new("where").required(true).multiple(true)))]
pub struct Args {
    /// The attribute, such as node-info, port-info or port-counters; a wrong name lists them all
    #[arg(required_unless_present = "class")]
    attribute: Option<String>,
    /// Send to this node's LID. With PORT, a per-port attribute is asked for that port
    #[arg(long, value_name = "NODE[:PORT]", group = "where", conflicts_with = "lid")]
    to: Option<String>,
    /// Send to this LID
    #[arg(long, group = "where")]
    lid: Option<Lid>,
    /// Send along this directed route, such as 0,1,5; after --to or --lid, from that switch on
    #[arg(long, value_name = "PATH", group = "where")]
    dr: Option<DrPath>,
    /// Add a global route header for this GID
    #[arg(long, group = "where", conflicts_with = "dr")]
    gid: Option<Gid>,
    /// The attribute modifier; for counters, the port
    #[arg(long = "mod", value_name = "N", value_parser = number::<u32>)]
    modifier: Option<u32>,
    /// Get the attribute, change this field, and set it. With --method get, a field of the request
    #[arg(long, value_name = "FIELD=VALUE", requires = "attribute", conflicts_with = "data")]
    set: Vec<String>,
    /// The management class, by name or number
    #[arg(long)]
    class: Option<MgmtClass>,
    /// The class version [default: the usual one]
    #[arg(long, value_name = "N", value_parser = number::<u8>)]
    class_version: Option<u8>,
    /// The vendor, in the classes 0x30 to 0x4f
    #[arg(long, value_parser = number::<u32>)]
    oui: Option<u32>,
    /// The method, by name or number [default: get; with --set or --data, set; for a CM message, send]
    #[arg(long)]
    method: Option<Method>,
    /// The attribute id, for an attribute that has no name here
    #[arg(long, value_name = "ID", value_parser = number::<u16>, conflicts_with = "attribute")]
    attr: Option<u16>,
    /// Send the bytes of this file, or of standard input for -
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// Send one MAD, even in a class that has RMPP
    #[arg(long)]
    no_rmpp: bool,
    /// Send a jumbo MAD, as an Omni-Path port does by default
    #[arg(long, conflicts_with = "small")]
    jumbo: bool,
    /// Send an InfiniBand MAD of 256 bytes, even on an Omni-Path port
    #[arg(long)]
    small: bool,
    /// Write the response's data to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long each attempt waits. The method send has no response, and waits 2s for an RMPP ACK
    #[arg(long, default_value = "1s", value_parser = timeout)]
    timeout: Duration,
    /// How many attempts follow the first
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,
    /// The service level
    #[arg(long, default_value = "0", value_parser = service_level)]
    sl: u8,
    /// The partition
    #[arg(long, value_parser = number::<u16>)]
    pkey: Option<u16>,
    /// An SMP's M_Key
    #[arg(long, default_value = "0", value_parser = number::<u64>)]
    m_key: u64,
    /// The CC_Key of a request of congestion control
    #[arg(long, default_value = "0", value_parser = number::<u64>)]
    cc_key: u64,
    /// Send an SMP Set on a real port, where it changes the real fabric
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Options,
}

/// The parts that the command's MADs have in common. `--set` sends two: a Get, and then the Set.
struct Target {
    agent: Agent,
    address: Address,
    class: MgmtClass,
    /// The attribute, if it was given by name.
    schema: Option<Schema>,
    modifier: u32,
}

impl Args {
    pub fn run(self) -> Outcome {
        if self.data.as_deref().is_some_and(values::is_stdin) && self.options.reads_stdin() {
            return Err(Failure::usage("--data and --topology cannot both read standard input"));
        }
        let file_data = self.data.as_deref().map(values::read_message).transpose()?;
        let (port, lab) = self.options.port()?;
        let schema = self.schema(&port)?;
        let class = self.class.or(schema.map(|schema| schema.class)).unwrap_or(MgmtClass::SUBNET);
        let method = self.method(class);
        let is_real_port = lab.is_none();
        if is_real_port && class.is_subnet() && method == Method::SET && !self.force {
            return Err(Failure::usage(
                "an SMP Set on a real port changes the real fabric, and can take it down; give --force to send it",
            ));
        }
        let agent = port.register(self.agent_class(class))?;
        let address = self.address(&port, lab.as_ref())?;
        let (modifier, mut data) = match &schema {
            Some(schema) => {
                let Selection { modifier, data, .. } = self.select_port(schema, lab.as_ref())?;
                (modifier, data)
            }
            None => (self.modifier.unwrap_or(0), Vec::new()),
        };
        let target = Target { agent, address, class, schema, modifier };
        if let Some(port) = self.whole_cable(&target) {
            return self.show_cable(&target, port);
        }

        if let Some(schema) = schema.filter(|_| !self.set.is_empty()) {
            // This finds a mistake in a field before anything is sent.
            values::assign_fields(&schema, &mut data, &self.set)?;
            if method == Method::SET && needs_present_values(&schema) {
                if let Some(present) = self.send(&target, Method::GET, &[])? {
                    data = present.data().to_vec();
                }
                prepare_for_set(&schema, &mut data);
                values::assign_fields(&schema, &mut data, &self.set)?;
            }
        }
        match self.send(&target, method, &file_data.unwrap_or(data))? {
            Some(response) => self.show(&response),
            None => Ok(()),
        }
    }

    fn schema(&self, port: &Port) -> Outcome<Option<Schema>> {
        let Some(name) = &self.attribute else { return Ok(None) };
        let flavor = if self.small { Flavor::Ib } else { port.flavor() };
        // The administrator's records have a command of their own.
        Ok(Some(values::attribute(flavor, name, |class| class != MgmtClass::SUBNET_ADMIN)?))
    }

    fn method(&self, class: MgmtClass) -> Method {
        if class == MgmtClass::COMMUNICATION && self.attribute.is_some() {
            return self.method.unwrap_or(Method::SEND);
        }
        let has_data = !self.set.is_empty() || self.data.is_some();
        self.method.unwrap_or(if has_data { Method::SET } else { Method::GET })
    }

    fn agent_class(&self, class: MgmtClass) -> Class {
        let mut class = Class::vendor(class.0, self.oui.unwrap_or(0))
            .timeout(self.timeout)
            .retries(self.retries);
        if let Some(version) = self.class_version {
            class = class.version(version);
        }
        if self.no_rmpp { class.rmpp(Rmpp::Off) } else { class }
    }

    fn address(&self, port: &Port, lab: Option<&Lab>) -> Outcome<Address> {
        let mut address = match (self.destination_lid(port, lab)?, self.dr) {
            (Some(switch), Some(path)) => Address::mixed(port.status()?.lid, switch, path),
            (None, Some(path)) => path.into(),
            (lid, None) => lid.unwrap_or_default().into(),
        };
        if let Some(gid) = self.gid {
            address = address.with_gid(gid);
        }
        if let Some(pkey) = self.pkey {
            address = address.with_pkey(PKey(pkey));
        }
        Ok(address.with_sl(self.sl))
    }

    /// The LID that `--lid`, `--to` or `--gid` stands for.
    fn destination_lid(&self, port: &Port, lab: Option<&Lab>) -> Outcome<Option<Lid>> {
        if self.lid.is_some() {
            return Ok(self.lid);
        }
        match (&self.to, self.gid, lab) {
            (None, None, _) => Ok(None),
            (Some(name), _, Some(lab)) => lid_of(lab, name).map(Some),
            (Some(_), _, None) => {
                Err(Failure::usage("a real port knows no names; give --lid or --dr"))
            }
            (None, Some(gid), Some(lab)) => {
                let port_guid = Guid(u128::from_be_bytes(gid.0) as u64);
                lid_of(lab, &port_guid.to_string()).map(Some)
            }
            // A port on Ethernet has no LID itself, and reaches others by GID alone.
            (None, Some(_), None) if port.status()?.lid == Lid(0) => Ok(None),
            (None, Some(_), None) => {
                Err(Failure::usage("switches forward by LID, so give --lid with --gid"))
            }
        }
    }

    /// Asks about the port that `--to` names, or that node's only port, unless `--mod` has another.
    fn select_port(&self, schema: &Schema, lab: Option<&Lab>) -> Outcome<Selection> {
        // `--dr` leads on to another node than the one that `--to` names.
        let (Some(name), Some(lab), None) = (&self.to, lab, self.dr) else {
            return port::select(schema, None, self.modifier);
        };
        let node = lab.node(name)?;
        let [only] = node.ports.as_slice() else {
            return port::select(schema, None, self.modifier);
        };
        let selection = port::select(schema, Some(only.number), self.modifier)?;
        let is_spelt_out = name
            .rsplit_once(':')
            .is_some_and(|(before, _)| lab.node(before).is_ok_and(|same| same.guid == node.guid));
        if let Some(asked) = selection.port.filter(|&asked| is_spelt_out && asked != only.number) {
            warn(format_args!(
                "--to names port {}, but --mod names port {asked}; --mod is used",
                only.number
            ));
        }
        Ok(selection)
    }

    /// Sends one MAD, and gives its response if the method has one. An error status is a failure.
    fn send(&self, target: &Target, method: Method, data: &[u8]) -> Outcome<Option<Response>> {
        let destination = match &self.to {
            Some(name) => format!("{name} ({})", target.address),
            None => target.address.to_string(),
        };
        let sent = target.agent.send(target.address, self.mad(target, method).data(data));
        let finished = sent.and_then(|pending| {
            let mut progress = Progress::new();
            while self.data.is_some() && !pending.is_done(PROGRESS_PAUSE) {
                progress.show(format_args!("sending to {destination}"));
            }
            match pending.finish()? {
                Some(response) if !response.status().is_ok() => {
                    Err(Error::Status(response.status()))
                }
                response => Ok(response),
            }
        });
        finished.map_err(|error| {
            let subject = match target.schema {
                Some(schema) => schema.layout.name.into(),
                None => format!("class {}", target.class),
            };
            Failure::from(error).during(format_args!("{method} of {subject} at {destination}"))
        })
    }

    fn mad(&self, target: &Target, method: Method) -> Mad<'static> {
        let mut mad = Mad::new(method)
            .attribute(self.attr.unwrap_or(0))
            .m_key(self.m_key)
            .cc_key(self.cc_key);
        if let Some(schema) = &target.schema {
            mad = mad.schema(schema);
        }
        if self.data.is_some() {
            mad = mad.segmented();
        }
        if self.jumbo {
            mad = mad.jumbo();
        } else if self.small {
            mad = mad.small();
        }
        mad.modifier(target.modifier)
    }

    fn show(&self, response: &Response) -> Outcome {
        if let Some(path) = &self.output {
            let written = values::create(path)?.write_all(response.data());
            written.map_err(|error| values::write_error(path, &error))?;
        }
        let mut output = self.options.output();
        let mad = DecodedMad::new(response.bytes());
        let records = mad.records();
        if records.is_empty() {
            let raw_data = RawData::unless_written_to(self.output.as_ref());
            let (method, status) = (response.header().method(), response.status());
            output.put(
                || show::mad_object(mad, raw_data),
                || format!("{method}: status {status}, {}", show::data_text(mad, raw_data)),
            )?;
        } else {
            show::put_records(&mut output, &records)?;
        }
        output.flush()
    }
}

fn lid_of(lab: &Lab, node: &str) -> Outcome<Lid> {
    lab.lid(node).map_err(|error| match error {
        Error::Unreachable(cause) if cause.ends_with("no subnet manager has run") => {
            Failure::failed(format!("{cause}; use --dr, or start one"))
        }
        error => error.into(),
    })
}

/// Whether a Set writes the whole attribute, so that its other fields need their present values.
fn needs_present_values(schema: &Schema) -> bool {
    schema.class.is_subnet()
        || schema.class == MgmtClass::CONGESTION
        || *schema == ib::ConfigCounterGroups::SCHEMA
}

/// Changes the fields that mean something else in a Set than in the response to a Get. A state field
/// asks for a transition, and 0 asks for none. A Control_Map names the fields that are to be set.
fn prepare_for_set(schema: &Schema, data: &mut [u8]) {
    let assignments: &[_] = match schema.layout.name {
        "PortInfo" | "PortStateInfo" => &["PortState=0", "PortPhysicalState=0"],
        "SwitchInfo" => &["PortStateChange=0"],
        "SwitchCongestionSetting" if schema.flavor == Flavor::Ib => &["Control_Map=0x1f"],
        "CaCongestionSetting" => &["Control_Map=0xffff"],
        _ => return,
    };
    for record in data.chunks_mut(schema.layout.size.next_multiple_of(8)) {
        for assignment in assignments {
            // This fails only on the padding after the last record, or if the field is not there.
            _ = schema.layout.assign(record, assignment);
        }
    }
}
