//! Checks that a topology is one subnet, and not too large for one.

use std::path::Path;

use super::{End, LinkSpec, MAX_END_PORTS, Topology};
use crate::{InputError, InputErrorKind};

pub(super) fn too_many_end_ports() -> InputError {
    let cause = format!(
        "a subnet has {MAX_END_PORTS} unicast LIDs, and this one has more nodes or end ports than that"
    );
    InputError::new(InputErrorKind::Limit, cause)
}

/// The groups of nodes that some cables join, as a union-find forest.
struct Groups {
    parents: Vec<usize>,
    count: usize,
}

impl Groups {
    fn new<'a>(nodes: usize, links: impl Iterator<Item = &'a LinkSpec>) -> Self {
        let mut groups = Self { parents: (0..nodes).collect(), count: nodes };
        for link in links {
            let [one, other] = link.ends.map(|end| groups.root(end.node));
            groups.count -= usize::from(one != other);
            groups.parents[one] = other;
        }
        groups
    }

    fn root(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }
}

impl Topology {
    /// Refuses more end ports than there are LIDs, and warns of a fabric that is several subnets.
    pub(super) fn check_subnets(mut self, source: &Path) -> Result<Self, InputError> {
        let switches = self.nodes.iter().filter(|node| node.is_switch()).count();
        let host_ports = self.cabled_ends().filter(|&end| !self.is_on_switch(end)).count();
        if switches + host_ports > MAX_END_PORTS {
            return Err(too_many_end_ports().in_file(source));
        }
        for cause in [self.unconnected_pieces(), self.subnets_joined_by_a_host()].iter().flatten() {
            let warning = InputError::new(InputErrorKind::Cabling, cause).in_file(source);
            self.warnings.push(warning.to_string());
        }
        if let Some(cause) = self.shared_lids() {
            let warning = InputError::new(InputErrorKind::Duplicate, cause).in_file(source);
            self.warnings.push(warning.to_string());
        }
        Ok(self)
    }

    /// The built-in manager mends these, and so would hide them from a check.
    fn shared_lids(&self) -> Option<String> {
        let mut owners = vec![None; MAX_END_PORTS + 1];
        let mut lids = self.nodes.iter().flat_map(|node| {
            let addresses = node.addresses.iter().filter(|address| address.lid.is_unicast());
            addresses.map(move |address| (address.lid, node))
        });
        lids.find_map(|(lid, node)| {
            let first = owners[usize::from(lid.0)].replace(node)?;
            Some(format!(
                "LID {lid} is on both \"{}\" and \"{}\"; a subnet manager will give ports that \
                 share a LID new ones",
                first.description, node.description
            ))
        })
    }

    fn is_on_switch(&self, end: End) -> bool {
        self.nodes[end.node].is_switch()
    }

    fn unconnected_pieces(&self) -> Option<String> {
        let pieces = Groups::new(self.nodes.len(), self.links.iter()).count;
        (pieces > 1).then(|| {
            let home = self.nodes[self.default_port().node].description;
            format!(
                "the fabric is in {pieces} unconnected pieces; the built-in subnet manager brings \
                 up the one that holds \"{home}\""
            )
        })
    }

    /// Only switches forward, so each port of a host is in the subnet that its cable leads to.
    fn subnets_joined_by_a_host(&self) -> Option<String> {
        let joins_switches = |link: &&LinkSpec| link.ends.iter().all(|&end| self.is_on_switch(end));
        let mut switches = Groups::new(self.nodes.len(), self.links.iter().filter(joins_switches));
        // For each host: the first of its ports that was seen, and the subnet of that port.
        let mut first_ports: Vec<Option<(u8, usize)>> = vec![None; self.nodes.len()];
        for (index, link) in self.links.iter().enumerate() {
            let subnet = match link.ends.into_iter().find(|&end| self.is_on_switch(end)) {
                Some(switch) => switches.root(switch.node),
                // A cable between two hosts is a subnet of its own.
                None => self.nodes.len() + index,
            };
            for end in link.ends.into_iter().filter(|&end| !self.is_on_switch(end)) {
                let (port, its_subnet) = *first_ports[end.node].get_or_insert((end.port, subnet));
                if its_subnet != subnet {
                    return Some(format!(
                        "ports {port} and {} of \"{}\" are in separate subnets, since only a \
                         switch forwards between its ports; a subnet manager brings up one \
                         subnet, and the others stay in Init",
                        end.port, self.nodes[end.node].description
                    ));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{IBNETDISCOVER, read};

    const HOST_ON_TWO_SWITCHES: &str = r#"
        Hca 2 "host"
        [1] "left"[1]
        [2] "right"[1]
        Switch 4 "left"
        [1] "host"[1]
        Switch 4 "right"
        [1] "host"[2]
    "#;

    #[test]
    fn nodes_with_no_cable_between_them_are_pieces() {
        let topology = read("Hca 1 \"a\"\nHca 1 \"b\"\nSwitch 4 \"c\"");
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(warning.starts_with("topology: the fabric is in 3 unconnected pieces"));
    }

    #[test]
    fn switches_that_only_a_host_joins_are_separate_subnets() {
        let topology = read(HOST_ON_TWO_SWITCHES);
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(warning.contains("ports 1 and 2 of \"host\" are in separate subnets"));
    }

    #[test]
    fn a_router_does_not_make_one_subnet_of_two() {
        let topology = read(&HOST_ON_TWO_SWITCHES.replace("Hca", "Rt"));
        assert!(topology.warnings()[0].contains("separate subnets"));
    }

    #[test]
    fn each_cable_between_two_hosts_is_a_subnet() {
        let text =
            "Hca 2 \"a\"\n[1] \"b\"[1]\n[2] \"b\"[2]\nHca 2 \"b\"\n[1] \"a\"[1]\n[2] \"a\"[2]";
        assert!(read(text).warnings()[0].contains("separate subnets"));
    }

    #[test]
    fn a_host_on_two_switches_that_are_cabled_together_is_in_one_subnet() {
        let text = HOST_ON_TWO_SWITCHES
            .replace("\"host\"[1]", "\"host\"[1]\n[2] \"right\"[2]")
            .replace("\"host\"[2]", "\"host\"[2]\n[2] \"left\"[2]");
        assert!(read(&text).warnings().is_empty());
    }

    #[test]
    fn a_lid_that_two_ports_have_gets_a_warning() {
        let topology = read(&IBNETDISCOVER.replace("lid 5", "lid 4"));
        let warnings = topology.warnings;
        assert!(
            warnings[0].contains("LID 4 is on both \"alpha HCA-1\" and \"beta\""),
            "{warnings:?}"
        );
    }
}
