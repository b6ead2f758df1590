//! A topology that a program puts together. Each call counts as a line of a file, so that the
//! checks and the errors are those of the file reader.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::path::Path;

use madlab_mad::attr::{NodeType, Rate};
use madlab_mad::wire::{Flavor, Guid};

use super::assemble::{CableLine, Draft, Place};
use super::generate::{self, HOST_GUID, SWITCH_GUID};
use super::{End, MAX_PORTS, NodeSpec, Topology, bad_port_count, bad_port_number};
use crate::InputErrorKind::{Duplicate, InvalidValue, NoSuchNode};
use crate::hosts::{Claim, StatedClaims, device_name};
use crate::{InputError, NodeId};

/// How many names the error for an unknown one lists.
const NAMES_SHOWN: usize = 8;

/// The nodes and cables of a topology that is built in code, in any order.
///
/// Nothing is checked until [`TopologyBuilder::build`], whose errors name the file and the line of
/// the call that is at fault.
#[derive(Clone, Debug, Default)]
pub struct TopologyBuilder {
    nodes: Vec<NodeBuilder>,
    cables: Vec<CableBuilder>,
}

/// A node of a [`TopologyBuilder`].
#[derive(Clone, Debug)]
pub struct NodeBuilder {
    call: &'static Location<'static>,
    kind: NodeType,
    name: String,
    ports: u8,
    description: Option<String>,
    guid: Option<Guid>,
    claim: Option<Claim>,
}

/// A cable of a [`TopologyBuilder`].
#[derive(Clone, Debug)]
pub struct CableBuilder {
    call: &'static Location<'static>,
    ends: [(String, u8); 2],
    rate: Rate,
}

impl Topology {
    /// The way to build one in code.
    pub fn builder() -> TopologyBuilder {
        TopologyBuilder::default()
    }
}

impl NodeBuilder {
    /// Sets its description, which is otherwise its name. Several nodes may have the same.
    pub fn description(&mut self, description: impl Into<String>) -> &mut Self {
        self.description = Some(description.into());
        self
    }

    /// Sets its GUID, which otherwise follows from the order of the nodes. An adapter's port has
    /// that plus its number.
    pub fn guid(&mut self, guid: Guid) -> &mut Self {
        self.guid = Some(guid);
        self
    }

    /// Puts an adapter in a host, as the device of this name, such as `mlx5_4`. Without this, its
    /// description says which host it is in.
    pub fn host(&mut self, host: impl Into<String>, device: impl Into<String>) -> &mut Self {
        self.claim = Some(Claim { host: host.into().trim().into(), device: device.into().into() });
        self
    }

    /// Its claim, unless that is wrong or one of those that are `taken`.
    fn checked_claim(
        &self,
        taken: &mut HashSet<(Box<str>, String)>,
    ) -> Result<Option<Claim>, InputError> {
        let Some(Claim { host, device }) = &self.claim else { return Ok(None) };
        if self.kind != NodeType::CA || host.is_empty() {
            return Err(InputError::new(
                InvalidValue,
                "a host needs a name, and has only adapters",
            ));
        }
        let name = device_name(Flavor::Ib, device).ok_or_else(|| {
            let forms = "mlx5_3, mlx4_0, hfi1_0, qib0, mthca0, ibp26s0f0, HCA-2 or 3";
            InputError::new(InvalidValue, format!("\"{device}\" is not a device, such as {forms}"))
        })?;
        // `HCA-1` is `mlx5_0` or `hfi1_0`, and the fabric is not known yet.
        if !taken.insert((host.clone(), name.replace("hfi1_", "mlx5_"))) {
            return Err(InputError::new(Duplicate, format!("\"{host}\" already has {device}")));
        }
        Ok(self.claim.clone())
    }

    fn spec(&self, draft: &mut Draft, place: Place, guid: Guid) -> Result<NodeSpec, InputError> {
        if self.name.trim().is_empty() {
            return Err(InputError::new(InvalidValue, "a node needs a name"));
        }
        if !(1..=MAX_PORTS).contains(&self.ports) {
            return Err(bad_port_count(self.ports));
        }
        let description = draft.description(place, self.description.as_ref().unwrap_or(&self.name));
        let guid = self.guid.unwrap_or(guid);
        Ok(generate::usual_node(self.kind, self.name.clone(), description, guid, self.ports))
    }
}

impl CableBuilder {
    /// Sets its rate, which is otherwise 4xEDR.
    pub fn rate(&mut self, rate: Rate) -> &mut Self {
        self.rate = rate;
        self
    }
}

impl TopologyBuilder {
    /// Adds a switch with the ports 1 to `ports`. Cables and a lab know it by `name`.
    #[track_caller]
    pub fn switch(&mut self, name: impl Into<String>, ports: u8) -> &mut NodeBuilder {
        self.node(NodeType::SWITCH, name.into(), ports)
    }

    /// Adds a host's adapter in the same way.
    #[track_caller]
    pub fn adapter(&mut self, name: impl Into<String>, ports: u8) -> &mut NodeBuilder {
        self.node(NodeType::CA, name.into(), ports)
    }

    /// Adds a router in the same way.
    #[track_caller]
    pub fn router(&mut self, name: impl Into<String>, ports: u8) -> &mut NodeBuilder {
        self.node(NodeType::ROUTER, name.into(), ports)
    }

    #[track_caller]
    fn node(&mut self, kind: NodeType, name: String, ports: u8) -> &mut NodeBuilder {
        let (call, index) = (Location::caller(), self.nodes.len());
        self.nodes.push(NodeBuilder {
            call,
            kind,
            name,
            ports,
            description: None,
            guid: None,
            claim: None,
        });
        &mut self.nodes[index]
    }

    /// Adds a cable between two ports, each given by its node's name and its number.
    #[track_caller]
    pub fn cable(
        &mut self,
        one: (impl Into<String>, u8),
        other: (impl Into<String>, u8),
    ) -> &mut CableBuilder {
        let (ends, index) = ([(one.0.into(), one.1), (other.0.into(), other.1)], self.cables.len());
        self.cables.push(CableBuilder { call: Location::caller(), ends, rate: generate::RATE });
        &mut self.cables[index]
    }

    /// Checks it as a file is checked, and gives the topology.
    pub fn build(&self) -> Result<Topology, InputError> {
        if self.nodes.is_empty() {
            let cause = "a topology needs a node; add a switch or an adapter";
            return Err(InputError::new(InvalidValue, cause));
        }
        let mut draft = Draft::default();
        let lines = self.cable_lines(&mut draft)?;
        // These are the GUIDs of a generated topology. Each port of an adapter takes one too.
        let (mut next_adapter, mut next_switch) = (HOST_GUID + 2, SWITCH_GUID + 1);
        let (mut stated_claims, mut devices) = (StatedClaims::new(), HashSet::new());
        for ((node, lines), id) in self.nodes.iter().zip(lines).zip((0..).map(NodeId)) {
            let (next, taken) = match node.kind {
                NodeType::SWITCH => (&mut next_switch, 1),
                _ => (&mut next_adapter, u64::from(node.ports) + 1),
            };
            let place = place_of(&mut draft, node.call);
            node.spec(&mut draft, place, Guid(*next))
                .and_then(|spec| draft.add_node(place, spec))
                .map_err(|error| draft.locate(error, place))?;
            *next += taken;
            let claim =
                node.checked_claim(&mut devices).map_err(|error| draft.locate(error, place))?;
            stated_claims.extend(claim.map(|claim| (id, claim)));
            for line in lines {
                draft.add_cable(line).map_err(|error| draft.locate(error, line.place))?;
            }
        }
        let links = draft.links()?;
        Topology { stated_claims, ..draft.into_topology(links)? }
            .check_subnets(Path::new("topology"))
    }

    /// For each node, the lines that its ports would have in a file.
    fn cable_lines(&self, draft: &mut Draft) -> Result<Vec<Vec<CableLine>>, InputError> {
        let indexes: HashMap<_, _> = self.nodes.iter().map(|node| &node.name).zip(0..).collect();
        let end_of = |(name, port): &(String, u8)| match indexes.get(name) {
            None => Err(self.unknown(name)),
            Some(_) if !(1..=MAX_PORTS).contains(port) => Err(bad_port_number(port)),
            Some(&node) => Ok(End { node, port: *port }),
        };
        let mut lines = vec![Vec::new(); self.nodes.len()];
        for CableBuilder { call, ends: [one, other], rate } in &self.cables {
            let place = place_of(draft, call);
            let rate = Some(checked(*rate).map_err(|error| draft.locate(error, place))?);
            // A port that is cabled to itself has one line, in a file too.
            let directions = if one == other { 1 } else { 2 };
            for (near, far) in [(one, other), (other, one)].into_iter().take(directions) {
                let end = end_of(near).map_err(|error| draft.locate(error, place))?;
                let (peer, peer_port) = (draft.name_key(&far.0), Some(far.1));
                lines[end.node].push(CableLine { place, end, peer, peer_port, rate });
            }
        }
        Ok(lines)
    }

    fn unknown(&self, name: &str) -> InputError {
        let quoted = |node: &NodeBuilder| format!("\"{}\"", node.name);
        let mut known: Vec<_> = self.nodes.iter().take(NAMES_SHOWN).map(quoted).collect();
        if self.nodes.len() > NAMES_SHOWN {
            known.push(format!("and {} more", self.nodes.len() - NAMES_SHOWN));
        }
        let cause = format!("no node has the name \"{name}\"; there are {}", known.join(", "));
        InputError::new(NoSuchNode, cause)
    }
}

fn place_of(draft: &mut Draft, call: &Location<'_>) -> Place {
    Place { file: draft.find_or_add_file(Path::new(call.file())), line: call.line() as usize }
}

/// A rate's fields are public, so it can have a width that no text would give it.
fn checked(rate: Rate) -> Result<Rate, InputError> {
    let text = rate.to_string();
    text.parse().map_err(|error| InputError::new(InvalidValue, format!("{error}, not {text}")))
}

#[cfg(test)]
mod tests {
    use madlab_mad::attr::Speed;

    use super::super::MAX_END_PORTS;
    use super::*;
    use crate::InputErrorKind::{self, Cabling, Limit, NoSuchPort};

    #[test]
    fn a_host_is_named_outright_whatever_the_descriptions() {
        let mut builder = Topology::builder();
        builder.adapter("x HCA-1", 1).host("gpu", "mlx5_4");
        builder.adapter("y", 1).host("store", "mlx4_1");
        let fabric = crate::Fabric::new(builder.build().unwrap());
        let shown = |host: &crate::Host| format!("{} {}", host.name, host.adapters[0].1);
        assert_eq!(
            fabric.hosts().iter().map(shown).collect::<Vec<_>>(),
            ["gpu mlx5_4", "store mlx4_1"]
        );
    }

    #[test]
    fn a_hosts_device_must_have_a_devices_name_of_its_own() {
        let refusal = |device| {
            let mut builder = Topology::builder();
            builder.adapter("x", 1).host("gpu", "mlx5_0");
            builder.adapter("y", 1).host("gpu", device);
            builder.build().unwrap_err().kind()
        };
        assert_eq!(["../eth0", "HCA-1"].map(refusal), [InvalidValue, Duplicate]);
    }

    /// The switch `s` with 4 ports, and on its port 1 the adapter `a`, which has 2.
    fn pair() -> TopologyBuilder {
        let mut builder = Topology::builder();
        builder.switch("s", 4);
        builder.adapter("a", 2);
        builder.cable(("a", 1), ("s", 1));
        builder
    }

    /// Asserts that `add`, which is written on the caller's line, is refused at that line.
    #[track_caller]
    fn refused(kind: InputErrorKind, words: &str, add: impl FnOnce(&mut TopologyBuilder)) {
        let mut builder = pair();
        add(&mut builder);
        let (error, line) = (builder.build().unwrap_err(), Location::caller().line() as usize);
        assert_eq!((error.file(), error.line()), (Some(Path::new(file!())), Some(line)), "{error}");
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }

    #[test]
    fn a_star_that_is_built_is_the_one_that_is_generated() {
        let (generated, mut builder) = (Topology::generate("star:3").unwrap(), Topology::builder());
        let switch = &generated.nodes[3].id;
        for (port, host) in (1..).zip(&generated.nodes[..3]) {
            builder.cable((switch, port), (&host.id, 1));
            builder.adapter(&host.id, 1).description(host.description.text());
        }
        builder.switch(switch, 3).description("switch001");
        assert_eq!(builder.build(), Ok(generated));
    }

    #[test]
    fn a_guid_and_a_rate_are_kept() {
        let (mut builder, rate) = (pair(), Rate { lanes: 2, speed: Speed::Hdr });
        builder.router("r", 1).guid(Guid(7));
        builder.cable(("r", 1), ("s", 2)).rate(rate);
        let Topology { nodes, links, .. } = builder.build().unwrap();
        assert_eq!(
            (nodes[2].kind, nodes[2].guid, links[1].rate),
            (NodeType::ROUTER, Guid(7), rate)
        );
    }

    #[test]
    fn no_adapter_gets_the_guid_of_anothers_port() {
        let mut builder = pair();
        builder.adapter("b", 1);
        let nodes = builder.build().unwrap().nodes;
        assert!(nodes[2].guid > nodes[1].port_guid(2));
    }

    #[test]
    fn a_node_needs_ports_and_a_name_and_guid_of_its_own() {
        refused(InvalidValue, "1 to 254 ports, not 0", |it| _ = it.switch("t", 0));
        refused(InvalidValue, "1 to 254 ports, not 255", |it| _ = it.switch("t", 255));
        refused(InvalidValue, "needs a name", |it| _ = it.switch(" ", 1));
        refused(Duplicate, "\"a\" is already defined (line", |it| _ = it.switch("a", 1));
        let guid = Guid(SWITCH_GUID + 1);
        refused(Duplicate, "already that of \"s\"", |it| _ = it.adapter("b", 1).guid(guid));
    }

    #[test]
    fn a_cable_needs_two_free_ports() {
        refused(NoSuchNode, "there are \"s\", \"a\"", |it| _ = it.cable(("a", 2), ("t", 2)));
        refused(NoSuchPort, "4 ports, so no port 5", |it| _ = it.cable(("a", 2), ("s", 5)));
        refused(NoSuchPort, "2 ports, so no port 3", |it| _ = it.cable(("a", 3), ("s", 2)));
        refused(InvalidValue, "from 1 to 254, not 0", |it| _ = it.cable(("a", 2), ("s", 0)));
        refused(Cabling, "cabled to \"a\"[1] (line", |it| _ = it.cable(("a", 2), ("s", 1)));
        refused(Cabling, "cabled to itself", |it| _ = it.cable(("s", 2), ("s", 2)));
    }

    #[test]
    fn a_cable_has_a_width_that_hardware_has() {
        let rate = Rate { lanes: 200, speed: Speed::Edr };
        refused(InvalidValue, "not 200xEDR", |it| _ = it.cable(("a", 2), ("s", 2)).rate(rate));
    }

    #[test]
    fn there_are_from_one_node_to_as_many_as_there_are_lids() {
        assert_eq!(Topology::builder().build().unwrap_err().kind(), InvalidValue);
        let names = (0..MAX_END_PORTS).map(|number| number.to_string());
        refused(Limit, "no room", |it| names.for_each(|name| _ = it.switch(name, 1)));
    }

    #[test]
    fn it_has_the_warnings_that_a_file_would() {
        let mut builder = pair();
        builder.adapter("b".repeat(65), 1);
        let topology = builder.build().unwrap();
        let [cut, pieces] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(cut.contains("is cut to the 64 bytes") && pieces.contains("2 unconnected pieces"));
    }
}
