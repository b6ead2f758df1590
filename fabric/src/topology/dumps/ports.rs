//! Working out the nodes of a dump that lists ports, and has no node GUIDs or port counts.

use std::collections::{BTreeSet, HashMap, HashSet};

use madlab_mad::attr::{NodeType, Speed};
use madlab_mad::wire::{Description, Guid, Lid};

use super::super::generate::usual_node;
use super::super::source::Source;
use super::super::{End, NodeSpec, PortAddress, Topology};
use super::inventory::{Inventory, NodeRecord};
use super::{Condition, PartialRate};
use crate::InputError;
use crate::pattern::switch_name;

/// Made-up GUIDs start here. The bit says that a GUID is locally administered.
const LOCAL_GUIDS: u64 = 2 << 56;
/// They leave room for the GUIDs of a node's ports.
const LOCAL_GUID_STEP: u64 = 0x100;
/// Few adapters have more ports.
const USUAL_ADAPTER_PORTS: u8 = 2;
/// How far apart the GUIDs of an adapter's ports are: 8 on Connect-IB, and 1 on the others.
const PORT_GUID_STEPS: [u64; 2] = [1, 8];

/// What tells an end port, which is a whole switch or one port of an adapter, from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Identity<'a> {
    Guid(Guid),
    Lid(Lid),
    Description(&'a str),
    /// It is known only as the peer in this line, since others have its LID or description too.
    PeerInLine(usize),
}

/// What a line says of one port.
#[derive(Clone, Copy, Debug)]
pub(super) struct Port<'a> {
    pub identity: Identity<'a>,
    pub number: u8,
    pub lid: Lid,
    pub description: &'a str,
    pub kind: Option<NodeType>,
    /// The line of the heading that it is under, which all the ports of its node share.
    pub heading: Option<usize>,
}

/// The line of one port.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row<'a> {
    pub line: usize,
    pub port: Port<'a>,
    pub peer: Option<Port<'a>>,
    pub rate: PartialRate,
    pub full_rate: PartialRate,
    pub condition: Condition,
}

/// All that the lines say of one [`Identity`].
struct EndPort<'a> {
    line: usize,
    /// The best of its mentions, with the highest port number among them.
    port: Port<'a>,
    has_several_numbers: bool,
    has_own_line: bool,
    speed: Option<Speed>,
}

impl EndPort<'_> {
    fn guid(&self) -> Option<Guid> {
        match self.port.identity {
            Identity::Guid(guid) => Some(guid),
            Identity::Lid(_) | Identity::Description(_) | Identity::PeerInLine(_) => None,
        }
    }

    fn may_be_adapter_port(&self) -> bool {
        match self.port.kind {
            Some(kind) => kind != NodeType::SWITCH && !self.has_several_numbers,
            None => !self.has_several_numbers && switch_name(self.port.description).is_none(),
        }
    }

    /// Whether this port's number and GUID continue those of `earlier`, as on one adapter.
    fn follows(&self, earlier: &Self) -> bool {
        let Some((own, other)) = self.guid().zip(earlier.guid()) else { return false };
        let ports = u64::from(self.port.number.saturating_sub(earlier.port.number));
        ports > 0 && PORT_GUID_STEPS.iter().any(|step| own.0.wrapping_sub(other.0) == step * ports)
    }
}

/// The end ports in the order of their first mention, and the index of each.
fn end_ports<'a>(rows: &[Row<'a>]) -> (Vec<EndPort<'a>>, HashMap<Identity<'a>, usize>) {
    let (mut all, mut indexes) = (Vec::new(), HashMap::new());
    for row in rows {
        for port in [Some(row.port), row.peer].into_iter().flatten() {
            let index = *indexes.entry(port.identity).or_insert(all.len());
            if index == all.len() {
                all.push(EndPort {
                    line: row.line,
                    port,
                    has_several_numbers: false,
                    has_own_line: false,
                    speed: None,
                });
            }
            let known = &mut all[index];
            known.has_several_numbers |= known.port.number != port.number;
            known.port.number = known.port.number.max(port.number);
            known.speed = known.speed.max(row.rate.speed);
            known.port.kind = known.port.kind.or(port.kind);
            known.port.heading = known.port.heading.or(port.heading);
            // One mention may lack the description, or the spaces round it.
            if port.description.len() > known.port.description.len() {
                known.port.description = port.description;
            }
        }
        all[indexes[&row.port.identity]].has_own_line = true;
    }
    (all, indexes)
}

/// The end ports of each node, by rising port number.
fn group_into_nodes(all: &[EndPort<'_>]) -> Vec<Vec<usize>> {
    let mut nodes = Vec::new();
    let mut namesakes: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, end) in all.iter().enumerate() {
        if end.may_be_adapter_port() {
            let key = (end.port.heading, end.port.description, end.guid().is_some());
            namesakes.entry(key).or_default().push(index);
        } else {
            nodes.push(vec![index]);
        }
    }
    for ((heading, _, have_guids), mut ports) in namesakes {
        let numbers: BTreeSet<u8> = ports.iter().map(|&index| all[index].port.number).collect();
        if numbers.len() == ports.len() && (heading.is_some() || !have_guids) {
            ports.sort_by_key(|&index| all[index].port.number);
            nodes.push(ports);
        } else {
            // Hosts that have not set their description share their model's.
            ports.sort_by_key(|&index| all[index].guid());
            let adapters = ports.chunk_by(|&one, &next| all[next].follows(&all[one]));
            nodes.extend(adapters.map(<[usize]>::to_vec));
        }
    }
    nodes.sort_by_key(|ports| ports.iter().copied().min());
    nodes
}

fn kind_of(ports: &[&EndPort<'_>]) -> NodeType {
    let is_switch = match ports {
        [only] => !only.may_be_adapter_port() || only.port.number > USUAL_ADAPTER_PORTS,
        _ => false,
    };
    let given = ports.iter().find_map(|end| end.port.kind);
    given.unwrap_or(if is_switch { NodeType::SWITCH } else { NodeType::CA })
}

/// Gives each node a GUID that no other node or port has.
struct NodeGuids {
    taken: HashSet<Guid>,
    last_made_up: u64,
    made_up: usize,
}

impl NodeGuids {
    fn choose(&mut self, kind: NodeType, ports: &[&EndPort<'_>]) -> Guid {
        let first = ports[0];
        let Some(own) = first.guid() else { return self.make_up() };
        // Adapters before mlx5's number their ports from the node's GUID plus 1, and that GUID is
        // even. On mlx5 the two are the same.
        let names = |driver| first.port.description.contains(driver);
        let looks_older = own.0 % 2 == 1
            && (first.speed.is_some_and(|speed| speed < Speed::Fdr)
                || ports.get(1).and_then(|next| next.guid()) == Some(Guid(own.0.wrapping_add(1))));
        let counts_from_node = first.port.number > 1
            || names("mlx4")
            || names("mthca")
            || (looks_older && !names("mlx5"));
        let below = Guid(own.0.wrapping_sub(first.port.number.into()));
        let is_one_port = kind != NodeType::SWITCH && !first.has_several_numbers;
        if is_one_port && counts_from_node && below.0 != 0 && self.taken.insert(below) {
            below
        } else {
            own
        }
    }

    fn make_up(&mut self) -> Guid {
        self.made_up += 1;
        loop {
            self.last_made_up += LOCAL_GUID_STEP;
            if self.taken.insert(Guid(self.last_made_up)) {
                return Guid(self.last_made_up);
            }
        }
    }
}

/// The topology of a dump in `format`, such as "`iblinkinfo`".
pub(super) fn into_topology(
    source: &Source<'_>,
    format: &str,
    rows: &[Row<'_>],
) -> Result<Topology, InputError> {
    let (all, indexes) = end_ports(rows);
    let taken = all.iter().filter_map(EndPort::guid).collect();
    let mut guids = NodeGuids { taken, last_made_up: LOCAL_GUIDS, made_up: 0 };
    let mut inventory = Inventory::new(source);
    let mut node_of = vec![0; all.len()];
    let mut unlisted_switches = 0;
    for members in group_into_nodes(&all) {
        let ports: Vec<&EndPort<'_>> = members.iter().map(|&index| &all[index]).collect();
        let (first, kind) = (ports[0], kind_of(&ports));
        let NodeSpec { vendor, device, .. } =
            usual_node(kind, String::new(), Description::new(""), Guid(0), 1);
        let record = NodeRecord {
            kind,
            guid: guids.choose(kind, &ports),
            description: first.port.description,
            ports: ports[ports.len() - 1].port.number,
            system_guid: Guid(0),
            vendor,
            device,
        };
        let node = inventory.node(first.line, record)?;
        members.iter().for_each(|&index| node_of[index] = node);
        unlisted_switches += usize::from(kind == NodeType::SWITCH && !first.has_own_line);
    }
    for row in rows {
        let mut end_of = |port: &Port<'_>| {
            let index = indexes[&port.identity];
            let (node, known) = (node_of[index], &all[index]);
            // A GUID that several ports of an adapter have is the node's.
            let guid = known.guid().filter(|_| !known.has_several_numbers);
            inventory.address(node, PortAddress { port: port.number, guid, lid: port.lid, lmc: 0 });
            End { node, port: port.number }
        };
        let (near, far) = (end_of(&row.port), row.peer.as_ref().map(end_of));
        if let Some(far) = far {
            inventory.cable(row.line, [near, far], row.rate)?;
            inventory.set_full_rate(near, row.full_rate);
        }
        inventory.set_condition(near, row.condition);
    }
    inventory.note_gap(format!(
        "{format} has no vendor or device ids, system GUIDs or LMCs, so these are filled in, and \
         adapters' node GUIDs and port counts are worked out from their ports"
    ));
    if guids.made_up > 0 {
        inventory.note_gap(format!("{} nodes have no GUID in it, and get one", guids.made_up));
    }
    if unlisted_switches > 0 {
        inventory.note_gap(format!(
            "{unlisted_switches} switches are only named as neighbors, so the file is filtered or \
             cut short, and cables may be missing"
        ));
    }
    inventory.into_topology()
}

#[cfg(test)]
mod tests {
    use super::super::super::samples::read;

    /// The GUID and port count of each adapter, when these ports are on a switch.
    fn adapters(ports: &[(u8, u64, &str)]) -> Vec<(u64, u8)> {
        let lines = ports.iter().zip(1..).map(|((port, guid, name), at)| {
            format!("SW 1 {at} 0x10 4x FDR - CA {} {port} {guid:#x} ( 's' - '{name}' )\n", at + 1)
        });
        let nodes = read(&lines.collect::<String>()).nodes;
        nodes[1..].iter().map(|node| (node.guid.0, node.ports)).collect()
    }

    #[test]
    fn namesakes_whose_guids_follow_their_port_numbers_are_one_adapter() {
        assert_eq!(adapters(&[(2, 0x52, "a mlx4_0"), (1, 0x51, "a mlx4_0")]), [(0x50, 2)]);
        assert_eq!(adapters(&[(1, 0x50, "a mlx5_0"), (2, 0x58, "a mlx5_0")]), [(0x50, 2)]);
    }

    #[test]
    fn namesakes_with_unrelated_guids_stay_apart() {
        assert_eq!(adapters(&[(1, 0x51, "HCA"), (2, 0x56, "HCA")]), [(0x51, 1), (0x54, 2)]);
    }

    #[test]
    fn namesakes_with_one_port_number_stay_apart() {
        assert_eq!(adapters(&[(1, 0x50, "a"), (1, 0x51, "a")]), [(0x50, 1), (0x51, 1)]);
    }

    #[test]
    fn a_node_does_not_get_the_guid_of_another_port() {
        assert_eq!(adapters(&[(1, 0x50, "a"), (2, 0x52, "b")]), [(0x50, 1), (0x52, 2)]);
    }

    #[test]
    fn a_switch_without_lines_of_its_own_is_in_the_warning() {
        let topology = read("CA 2 1 0x50 4x QDR - SW 1 7 0x10 ( 'a' - 's' )");
        assert!(topology.warnings()[0].contains("1 switches are only named as neighbors"));
    }

    #[test]
    fn an_odd_port_guid_follows_the_nodes_if_the_adapter_is_slow_or_has_the_next_one_too() {
        assert_eq!(adapters(&[(1, 0x51, "a HCA-1"), (2, 0x52, "a HCA-1")]), [(0x50, 2)]);
        let guid = |name| {
            let line = format!("CA 2 1 0x51 4x QDR - SW 1 7 0x10 ( '{name}' - 's' )");
            read(&line).nodes[0].guid.0
        };
        assert_eq!(["a HCA-1", "a mlx5_1"].map(guid), [0x50, 0x51]);
    }
}
