//! Which adapters are in one machine.
//!
//! A topology file has only adapters, so a host is found from descriptions of the form
//! `HOST DEVICE`, as rdma-ndd writes them. System GUIDs are of no use: each card has its own.

use std::collections::BTreeMap;

use madlab_mad::attr::NodeType;
use madlab_mad::wire::Flavor;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Fabric, NodeId};

/// Drivers name a device by one of these and a number.
const DRIVERS: [&str; 5] = ["mlx5_", "mlx4_", "hfi1_", "qib", "mthca"];
/// udev's names start with one of these, and then say where the card is, as in `ibp26s0f0`.
const BY_PLACE: [&str; 8] = ["ibp", "ibP", "ibs", "ibo", "opap", "opaP", "opas", "opao"];
/// libibumad ignores a device whose name is longer.
const LONGEST_DEVICE_NAME: usize = 19;

/// A named group of adapters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// Its name.
    pub name: Box<str>,
    /// Its adapters with the names of their devices, in the order of those names. It has one at least.
    pub adapters: Vec<(NodeId, Box<str>)>,
}

/// The host that an adapter is in, and its DEVICE there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub host: Box<str>,
    pub device: Box<str>,
}

/// The claims that do not depend on a description.
pub(crate) type StatedClaims = BTreeMap<NodeId, Claim>;

/// A fabric's hosts, which follow from its nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hosts {
    all: Vec<Host>,
    of_node: FxHashMap<NodeId, usize>,
}

/// The name that the usual driver of a fabric gives its device of this number.
pub fn numbered_device(flavor: Flavor, number: usize) -> String {
    format!("{}{number}", if flavor == Flavor::Opa { "hfi1_" } else { "mlx5_" })
}

fn decimal(text: &str) -> Option<usize> {
    text.parse::<u16>().ok().filter(|_| text.bytes().all(|it| it.is_ascii_digit())).map(Into::into)
}

/// The name of the device that the word DEVICE stands for, if it is such a word.
pub fn device_name(flavor: Flavor, word: &str) -> Option<String> {
    if let Some(ordinal) = word.strip_prefix("HCA-") {
        return Some(numbered_device(flavor, decimal(ordinal)?.checked_sub(1)?));
    }
    let is_name = DRIVERS.iter().chain(&BY_PLACE).any(|start| word.starts_with(start))
        && word.len() <= LONGEST_DEVICE_NAME
        && word.ends_with(|c: char| c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name { Some(word.into()) } else { Some(numbered_device(flavor, decimal(word)?)) }
}

/// Sorts `mlx5_4` before `mlx5_10`.
pub fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.into())).collect()
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> bool {
    let mut seen = FxHashSet::default();
    names.all(|name| seen.insert(name))
}

/// Programs tell the fabric from a device's name, so an InfiniBand cluster that is run as Omni-Path
/// gets that driver's names. They keep their numbers if they can.
fn rename_for(flavor: Flavor, adapters: &mut [(NodeId, Box<str>)]) {
    let fits = |name: &str| {
        (name.starts_with("hfi1_") || name.starts_with("opa")) == (flavor == Flavor::Opa)
    };
    if adapters.iter().all(|(_, name)| fits(name)) {
        return;
    }
    let number_in =
        |name: &str| DRIVERS.iter().find_map(|start| decimal(name.strip_prefix(start)?));
    let numbers = adapters.iter().map(|(_, name)| number_in(name)).collect::<Option<Vec<_>>>();
    let numbers = numbers.filter(|numbers| numbers.is_sorted_by(|one, next| one < next));
    for (place, (_, name)) in adapters.iter_mut().enumerate() {
        *name = numbered_device(flavor, numbers.as_ref().map_or(place, |own| own[place])).into();
    }
}

impl Hosts {
    fn new(fabric: &Fabric) -> Self {
        let mut claimed: Vec<Host> = Vec::new();
        let mut indexes = FxHashMap::default();
        for node in fabric.nodes() {
            let Some((name, device)) = fabric.claim_of(node) else { continue };
            let index = *indexes.entry(name.clone()).or_insert(claimed.len());
            if index == claimed.len() {
                claimed.push(Host { name, adapters: Vec::new() });
            }
            claimed[index].adapters.push((node, device));
        }
        let all: Vec<Host> = claimed.into_iter().filter_map(|host| fabric.settle(host)).collect();
        let of_node = all
            .iter()
            .enumerate()
            .flat_map(|(index, host)| host.adapters.iter().map(move |&(node, _)| (node, index)));
        Self { of_node: of_node.collect(), all }
    }
}

impl Fabric {
    /// Every host, in the order of their first adapters in the topology.
    pub fn hosts(&self) -> &[Host] {
        &self.host_index().all
    }

    /// The host that a node is an adapter of.
    pub fn host_of(&self, node: NodeId) -> Option<&Host> {
        let Hosts { all, of_node } = self.host_index();
        of_node.get(&node).map(|&index| &all[index])
    }

    /// The host of this name. Letter case counts only between namesakes.
    pub fn find_host(&self, name: &str) -> Option<&Host> {
        let name = name.trim();
        let fitting = self.hosts().iter().filter(|host| host.name.eq_ignore_ascii_case(name));
        match fitting.collect::<Vec<_>>()[..] {
            [only] => Some(only),
            ref several => several.iter().copied().find(|host| *host.name == *name),
        }
    }

    /// The host that a program is run on by this name, unless the name stands for a single node.
    pub fn host_to_run_on(&self, name: &str) -> Option<&Host> {
        let (host, name) = (self.find_host(name)?, name.trim());
        let names_a_node = self.find(name).is_ok_and(|(node, _)| {
            let is_elsewhere = self.host_of(node) != Some(host) && *host.name != *name;
            is_elsewhere || *self[node].id == *name || self[node].description.text().trim() == name
        });
        (!names_a_node).then_some(host)
    }

    /// Has the adapters that share a node's host stay together, whatever their descriptions become.
    pub(crate) fn keep_host_of(&mut self, node: NodeId) {
        let Some(host) = self.host_of(node).filter(|host| host.adapters.len() > 1) else { return };
        let Host { name, adapters } = host.clone();
        let claim = |(node, device)| (node, Claim { host: name.clone(), device });
        self.stated_claims.extend(adapters.into_iter().map(claim));
    }

    fn host_index(&self) -> &Hosts {
        self.names.hosts.get_or_init(|| Hosts::new(self))
    }

    /// The name of the host that a node says it is in, and that of its device there.
    fn claim_of(&self, node: NodeId) -> Option<(Box<str>, Box<str>)> {
        let description = self[node].description.text();
        let mut words = description.split_whitespace();
        let (host, device) = match self.stated_claims.get(&node) {
            Some(Claim { host, device }) => (&**host, &**device),
            None if self[node].kind != NodeType::CA => return None,
            None => words.next().zip(words.next()).filter(|_| words.next().is_none())?,
        };
        Some((host.into(), device_name(self.flavor, device)?.into()))
    }

    /// The host that the adapters which claim one name make, if they make one.
    fn settle(&self, mut host: Host) -> Option<Host> {
        let is_stated = |node: &NodeId| self.stated_claims.contains_key(node);
        // If a device is claimed twice, several machines have this name, as with `localhost`.
        if !are_distinct(host.adapters.iter().map(|(_, device)| &**device)) {
            host.adapters.retain(|(node, _)| is_stated(node));
        }
        match &mut host.adapters[..] {
            [] => return None,
            [(node, device)] if !is_stated(node) => {
                *device = numbered_device(self.flavor, 0).into()
            }
            adapters => {
                adapters.sort_by_cached_key(|(_, device)| natural_order(device));
                rename_for(self.flavor, adapters);
            }
        }
        Some(host)
    }
}

#[cfg(test)]
mod tests {
    use madlab_mad::wire::Description;

    use super::*;
    use crate::Topology;

    fn topology(descriptions: &[&str]) -> Topology {
        let line = |(index, text)| format!("Ca 1 \"H-{index}\" # \"{text}\"\n");
        Topology::from_text(&descriptions.iter().enumerate().map(line).collect::<String>()).unwrap()
    }

    fn shown(fabric: &Fabric) -> Vec<String> {
        let show = |host: &Host| {
            let devices: Vec<_> = host.adapters.iter().map(|(_, device)| &**device).collect();
            format!("{}: {}", host.name, devices.join(" "))
        };
        fabric.hosts().iter().map(show).collect()
    }

    fn hosts(descriptions: &[&str]) -> Vec<String> {
        shown(&Fabric::new(topology(descriptions)))
    }

    #[test]
    fn adapters_with_one_first_word_are_a_host_in_the_order_of_their_numbers() {
        let found = hosts(&["a mlx5_10", "b ibp26s0f0", "a mlx5_4 ", "b ibp3s0f0"]);
        assert_eq!(found, ["a: mlx5_4 mlx5_10", "b: ibp3s0f0 ibp26s0f0"]);
    }

    #[test]
    fn hca_2_is_the_second_adapter_and_a_bare_number_is_the_devices_own() {
        assert_eq!(hosts(&["a HCA-2", "a HCA-1", "a 3"]), ["a: mlx5_0 mlx5_1 mlx5_3"]);
    }

    #[test]
    fn a_host_of_one_adapter_has_the_usual_device() {
        assert_eq!(hosts(&["a mlx4_3"]), ["a: mlx5_0"]);
    }

    #[test]
    fn other_descriptions_name_no_host() {
        let others =
            ["MT4123 ConnectX6 Mellanox Technologies", "a", "a HCA-0", "a mlx5_../0", "a b 1"];
        assert!(hosts(&others).is_empty());
    }

    #[test]
    fn a_name_whose_device_is_claimed_twice_is_no_host() {
        assert!(hosts(&["localhost mlx5_0", "localhost mlx5_1", "localhost HCA-1"]).is_empty());
    }

    #[test]
    fn on_omni_path_every_device_is_an_hfi1() {
        let descriptions = ["a mlx5_4", "a mlx5_1", "b ibp3s0", "b ibp4s0", "c qib0", "c mlx4_0"];
        let found = shown(&Fabric::new(topology(&descriptions).into_omni_path().unwrap()));
        assert_eq!(found, ["a: hfi1_1 hfi1_4", "b: hfi1_0 hfi1_1", "c: hfi1_0 hfi1_1"]);
    }

    #[test]
    fn a_new_description_neither_splits_a_host_nor_displaces_its_adapters() {
        let mut fabric = Fabric::new(topology(&["a mlx5_0", "a mlx5_1", "spare"]));
        fabric.set_description(NodeId(0), Description::new("renamed"));
        fabric.set_description(NodeId(2), Description::new("a mlx5_1"));
        assert_eq!(shown(&fabric), ["a: mlx5_0 mlx5_1"]);
    }

    #[test]
    fn new_descriptions_can_bring_lone_adapters_together() {
        let mut fabric = Fabric::new(topology(&["a HCA-1", "b HCA-1"]));
        fabric.set_description(NodeId(1), Description::new("a HCA-2"));
        assert_eq!(shown(&fabric), ["a: mlx5_0 mlx5_1"]);
    }

    #[test]
    fn a_nodes_own_name_goes_before_a_hosts() {
        let fabric = Fabric::new(topology(&["a 0", "a 1", "a", "b 0", "b 1", "B x", "c 0", "c 1"]));
        let is_host = |name| fabric.host_to_run_on(name).is_some();
        assert_eq!(["a", "a 0", "B", "b", "C"].map(is_host), [false, false, false, true, true]);
    }
}
