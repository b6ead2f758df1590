//! Finding nodes and ports by what people call them.

use std::sync::OnceLock;

use madlab_mad::wire::{Description, Guid, printable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Fabric, Node, NodeId, PortId};

/// How many candidates an error lists.
const CANDIDATES_SHOWN: usize = 8;

/// A name that fits no node or too many, a profile that is not valid, or the like.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(pub(crate) String);

/// How well a name fits. Only the nodes that it fits best count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Id,
    Description,
    FirstWord,
}

/// The index of a fabric's names, which is built when a name is first looked up. It follows from
/// the nodes, so it does not count when two fabrics are compared.
#[derive(Clone, Debug, Default)]
pub(crate) struct NameCache(OnceLock<Names>);

impl NameCache {
    /// Forgets the index, after a name or a GUID has changed.
    pub fn clear(&mut self) {
        self.0.take();
    }
}

impl PartialEq for NameCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default)]
struct Names {
    /// The keys are in lower case.
    words: FxHashMap<Box<str>, SmallVec<[(Fit, NodeId); 1]>>,
    /// A port's number comes with its GUID, unless that is also the node's.
    guids: FxHashMap<Guid, (NodeId, Option<u8>)>,
}

impl Names {
    fn new(fabric: &Fabric) -> Self {
        let mut names = Self::default();
        for id in fabric.nodes() {
            let node = &fabric[id];
            let description = node.description.text();
            let first_word = description.split_whitespace().next().unwrap_or_default();
            let words = [
                (Fit::Id, &*node.id),
                (Fit::Description, &description),
                (Fit::FirstWord, first_word),
            ];
            for (fit, word) in words {
                names.words.entry(word.trim().to_lowercase().into()).or_default().push((fit, id));
            }
            for port in node.end_ports() {
                names.guids.entry(fabric[port].guid).or_insert((id, Some(fabric[port].number)));
            }
            names.guids.insert(node.guid, (id, None));
        }
        names
    }
}

impl Fabric {
    /// The node that `NODE[:PORT]` names, and the port if it names one. NODE is a description,
    /// its first word, a GUID, or the id in the topology file.
    pub fn find(&self, name: &str) -> Result<(NodeId, Option<PortId>), InputError> {
        // Descriptions have colons too, so the whole name goes first.
        let split = name.rsplit_once(':').and_then(|(node, port)| Some((node, port.parse().ok()?)));
        let (id, number) = match (self.find_node(name)?, split) {
            (Some(found), _) => found,
            (None, Some((node, number))) => {
                (self.find_node(node)?.ok_or_else(|| self.unknown(node))?.0, Some::<u32>(number))
            }
            (None, None) => return Err(self.unknown(name)),
        };
        let port = number.map(|number| {
            let node = &self[id];
            u8::try_from(number).ok().and_then(|number| node.port(number)).ok_or_else(|| {
                let (name, first) = (node.description, u8::from(!node.is_switch()));
                InputError(format!(
                    "\"{name}\" has no port {number}; it has ports {first} to {}",
                    node.port_count
                ))
            })
        });
        Ok((id, port.transpose()?))
    }

    /// The end port that a name stands for: a switch's port 0, or a host's named or first cabled port.
    pub fn find_end_port(&self, name: &str) -> Result<PortId, InputError> {
        let (node, port) = self.find(name)?;
        Ok(self.end_port(port.unwrap_or_else(|| self.usual_port(node))))
    }

    /// The port with a cable socket that a name stands for. A switch's name must say which.
    pub fn find_external_port(&self, name: &str) -> Result<PortId, InputError> {
        let (node, port) = self.find(name)?;
        let port = port.unwrap_or_else(|| self.usual_port(node));
        if self[port].number == 0 {
            let Node { description, port_count, .. } = self[node];
            return Err(InputError(format!(
                "\"{description}\" is a switch: name one of its ports 1 to {port_count}, as in NODE:1"
            )));
        }
        Ok(port)
    }

    /// A node's first cabled port, or else its first.
    pub fn usual_port(&self, node: NodeId) -> PortId {
        let cabled = self[node].end_ports().find(|&port| self[port].cable.is_some());
        cabled.or(self[node].end_ports().next()).unwrap_or(self[node].first_port)
    }

    /// A port's name as it is safe to print.
    pub fn label(&self, port: PortId) -> String {
        format!("{}:{}", self.node_of(port).description, self[port].number)
    }

    fn find_node(&self, name: &str) -> Result<Option<(NodeId, Option<u32>)>, InputError> {
        let names = self.names.0.get_or_init(|| Names::new(self));
        let name = name.trim();
        let Some(fits) = names.words.get(name.to_lowercase().as_str()) else {
            // Without its 0x, a short number is more likely a mistyped name.
            let guid = name.parse().ok().filter(|_| name.len() >= 12 || name.contains(['x', 'X']));
            let found = guid.and_then(|guid| names.guids.get(&guid));
            return Ok(found.map(|&(node, port)| (node, port.map(u32::from))));
        };
        let rank = |&(fit, id): &(Fit, NodeId)| {
            let node = &self[id];
            let same_case = *node.id == *name || node.description.text().trim().starts_with(name);
            (!same_case, fit)
        };
        let best = fits.iter().map(rank).min();
        let nodes: Vec<_> =
            fits.iter().filter(|fit| Some(rank(fit)) == best).map(|&(_, node)| node).collect();
        match nodes[..] {
            [node] => Ok(Some((node, None))),
            _ => Err(InputError(format!(
                "\"{}\" fits {} nodes; name one in full or by its GUID: {}",
                printable(name),
                nodes.len(),
                self.candidates(&nodes)
            ))),
        }
    }

    fn unknown(&self, name: &str) -> InputError {
        let wanted: String =
            name.trim().to_lowercase().chars().take(size_of::<Description>()).collect();
        // Of two typos, one that gets the end right is the likelier.
        let distance = |id: NodeId| {
            let text = self[id].description.text().to_lowercase();
            let word = text.split_whitespace().next().unwrap_or_default();
            let edits = strsim::levenshtein(word, &wanted).min(if text.contains(&wanted) {
                1
            } else {
                usize::MAX
            });
            (edits, word.chars().last() != wanted.chars().last(), id)
        };
        let mut ranked: Vec<_> = self.nodes().map(distance).collect();
        ranked.sort_by_key(|&(edits, other_end, _)| (edits, other_end));
        let nearest: Vec<_> =
            ranked.iter().take_while(|near| near.0 == ranked[0].0).map(|near| near.2).collect();
        let (name, nearest) = (printable(name), self.candidates(&nearest));
        InputError(format!("there is no node \"{name}\"; the nearest names are {nearest}"))
    }

    fn candidates(&self, nodes: &[NodeId]) -> String {
        let shown = nodes.iter().take(CANDIDATES_SHOWN);
        let mut list: Vec<_> =
            shown.map(|&id| format!("\"{}\" ({})", self[id].description, self[id].guid)).collect();
        if nodes.len() > list.len() {
            list.push(format!("and {} more", nodes.len() - list.len()));
        }
        list.join(", ")
    }
}
