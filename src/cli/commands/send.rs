//! `madlab send`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use madlab::attr::{Schema, ib, opa};
use madlab::{
    Address, Agent, Attribute, Class, DrPath, Error, Flavor, Gid, Guid, Lab, Lid, Limits, Mad,
    Method, MgmtClass, PKey, Port, Response, Rmpp,
};

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::output::Progress;
use crate::show;
use crate::values::{self, number, service_level, timeout};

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
    /// Send to this node's LID. A PORT is also the port that the attribute is of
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
    /// The method, by name or number [default: get; with --set or --data, set]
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
    /// Send an SMP Set on a real port, where it changes the real fabric
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Outcome {
        let read = |path: &PathBuf| {
            values::read_all(
                values::open(path)?,
                path,
                Limits::default().rmpp_bytes,
                "an RMPP message",
            )
        };
        let given = self.data.as_ref().map(read).transpose()?;
        let (port, lab) = self.options.port()?;
        let flavor = if self.small { Flavor::Ib } else { port.flavor() };
        let schema = self
            .attribute
            .as_ref()
            .map(|name| values::attribute(flavor, name, |class| class != MgmtClass::SUBNET_ADMIN));
        let schema = schema.transpose()?;
        let class = self.class.or(schema.map(|schema| schema.class)).unwrap_or(MgmtClass::SUBNET);
        let sets = !self.set.is_empty() || given.is_some();
        let method = self.method.unwrap_or(if sets { Method::SET } else { Method::GET });
        if lab.is_none() && class.is_subnet() && method == Method::SET && !self.force {
            return Err(Failure::usage(
                "an SMP Set on a real port changes the real fabric, and can take it down; give --force to send it",
            ));
        }
        let agent = port.register(self.class(class))?;
        let (to, named_port) = self.address(&port, lab.as_ref())?;

        let (modifier, mut data) = match &schema {
            Some(schema) => self.selectors(schema, named_port),
            None => (self.modifier.unwrap_or(0), Vec::new()),
        };
        let exchange = |method, data: &[u8]| {
            let mad = self.mad(method, schema.as_ref()).modifier(modifier).data(data);
            let name =
                schema.map_or_else(|| format!("class {class}"), |schema| schema.layout.name.into());
            self.exchange(&agent, to, mad).map_err(|failure| {
                failure.during(format_args!("{method} of {name} at {}", self.target(to)))
            })
        };
        if let Some(schema) = schema.filter(|_| !self.set.is_empty()) {
            // A mistake in a field is found before anything is sent.
            self.assign(&schema, &mut data)?;
            if method == Method::SET && schema.class.is_subnet() {
                data = exchange(Method::GET, &[])?.map_or(data, |present| present.data().to_vec());
                leave_states_alone(&schema, &mut data);
                self.assign(&schema, &mut data)?;
            }
        }
        exchange(method, given.as_ref().unwrap_or(&data))?
            .map_or(Ok(()), |response| self.show(&response))
    }

    fn class(&self, class: MgmtClass) -> Class {
        let mut agent = Class::vendor(class.0, self.oui.unwrap_or(0))
            .timeout(self.timeout)
            .retries(self.retries);
        if self.no_rmpp {
            agent = agent.rmpp(Rmpp::Off);
        }
        self.class_version.map_or(agent, |version| agent.version(version))
    }

    fn mad(&self, method: Method, schema: Option<&Schema>) -> Mad<'static> {
        let mad = Mad::new(method).attribute(self.attr.unwrap_or(0)).m_key(self.m_key);
        let mad = schema.map_or(mad, |schema| mad.schema(schema));
        let mad = if self.data.is_some() { mad.segmented() } else { mad };
        match (self.jumbo, self.small) {
            (true, _) => mad.jumbo(),
            (_, true) => mad.small(),
            _ => mad,
        }
    }

    fn target(&self, address: Address) -> String {
        self.to.as_ref().map_or_else(|| address.to_string(), |name| format!("{name} ({address})"))
    }

    /// Where the MAD goes, and the port that `--to` names.
    fn address(&self, port: &Port, lab: Option<&Lab>) -> Outcome<(Address, Option<u8>)> {
        let (mut lid, mut named_port) = (self.lid, None);
        if let Some(name) = &self.to {
            let lab = lab
                .ok_or_else(|| Failure::usage("a real port knows no names; give --lid or --dr"))?;
            lid = Some(lab.lid(name)?);
            named_port = Some(lab.node(name)?.ports)
                .filter(|ports| ports.len() == 1)
                .map(|ports| ports[0].number);
        }
        // Only a port on Ethernet, which has no LID itself, finds its way by GID alone.
        if let (None, Some(gid)) = (lid, self.gid) {
            match lab {
                Some(lab) => {
                    lid = Some(lab.lid(&Guid(u128::from_be_bytes(gid.0) as u64).to_string())?)
                }
                None if port.status()?.lid == Lid(0) => {}
                None => {
                    return Err(Failure::usage(
                        "switches forward by LID, so give --lid with --gid",
                    ));
                }
            }
        }
        let mut address = match (lid, self.dr) {
            (Some(via), Some(path)) => Address::mixed(port.status()?.lid, via, path),
            (None, Some(path)) => path.into(),
            (lid, None) => lid.unwrap_or_default().into(),
        };
        address = self.gid.map_or(address, |gid| address.with_gid(gid));
        address = self.pkey.map_or(address, |pkey| address.with_pkey(PKey(pkey)));
        Ok((address.with_sl(self.sl), named_port.filter(|_| self.dr.is_none())))
    }

    /// The modifier, and the request's data. Counters name their port in the data.
    fn selectors(&self, schema: &Schema, named_port: Option<u8>) -> (u32, Vec<u8>) {
        let (mut data, port) = (vec![0; schema.layout.size], named_port.map(u32::from));
        if schema.class == MgmtClass::PERFORMANCE && schema.id != ib::ClassPortInfo::ID {
            let port = self.modifier.or(port).unwrap_or(0).min(0xff);
            let mask = format!("PortSelectMask[{}]={}", 3 - port / 64, 1u64 << (port % 64));
            // Each attribute has one of these.
            for selector in [format!("PortSelect={port}"), format!("PortNumber={port}"), mask] {
                _ = schema.layout.assign(&mut data, &selector);
            }
            return (0, data);
        }
        let per_port = ["PortInfo", "PortStateInfo", "MlnxExtPortInfo", "BufferControlTable"]
            .contains(&schema.layout.name);
        // The first block of this one is 1.
        let first =
            if *schema == ib::VlArbitrationTable::SCHEMA { 1 << 16 | port.unwrap_or(0) } else { 0 };
        (self.modifier.or(port.filter(|_| per_port)).unwrap_or(first), Vec::new())
    }

    fn assign(&self, schema: &Schema, data: &mut Vec<u8>) -> Outcome {
        data.resize(data.len().max(schema.layout.size), 0);
        self.set.iter().try_for_each(|assignment| {
            schema.layout.assign(data, assignment).map_err(Failure::usage)
        })
    }

    fn exchange(&self, agent: &Agent, to: Address, mad: Mad<'_>) -> Outcome<Option<Response>> {
        let (pending, mut progress) = (agent.send(to, mad)?, Progress::new());
        while self.data.is_some() && !pending.is_done(Duration::from_millis(100)) {
            progress.show(format_args!("sending to {}", self.target(to)));
        }
        match pending.finish()? {
            Some(response) if !response.status().is_ok() => {
                Err(Error::Status(response.status()).into())
            }
            response => Ok(response),
        }
    }

    fn show(&self, response: &Response) -> Outcome {
        if let Some(path) = &self.output {
            values::create(path)?.write_all(response.data())?;
        }
        let (mut output, bytes, data) = (self.options.output(), response.bytes(), response.data());
        match show::records(bytes) {
            records if !records.is_empty() => show::put_records(&mut output, &records)?,
            _ => output.put(
                || show::mad_object(bytes, self.output.is_none()).into(),
                || {
                    let dump = if self.output.is_none() { show::dump(data) } else { String::new() };
                    format!(
                        "{}: status {}, {} bytes of data{dump}",
                        response.header().method(),
                        response.status(),
                        data.len()
                    )
                },
            )?,
        }
        output.flush()
    }
}

/// A port's present states, written back, would ask for a change.
fn leave_states_alone(schema: &Schema, data: &mut [u8]) {
    if [ib::PortInfo::SCHEMA, opa::PortInfo::SCHEMA, opa::PortStateInfo::SCHEMA].contains(schema) {
        for record in data.chunks_mut(schema.layout.size.next_multiple_of(8)) {
            _ = ["PortState=0", "PortPhysicalState=0"]
                .map(|assignment| schema.layout.assign(record, assignment));
        }
    }
    if schema.id == ib::SwitchInfo::ID {
        _ = schema.layout.assign(data, "PortStateChange=0");
    }
}
