//! Reading topology files line by line, with the settings that earlier lines leave behind.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use madlab_mad::attr::{NodeType, Rate, RateMask, Rates, Speed};
use madlab_mad::wire::{Description, Guid, printable};

use super::assemble::{Claim, Draft, Place};
use super::line::{self, Line, NodeLine, PortLine, Setting};
use super::{
    End, MAX_END_PORTS, MAX_FILE_BYTES, MAX_INCLUDE_DEPTH, NodeSpec, PortAddress, Topology,
    TopologyError,
};

/// Opening a file costs about as much as reading this many bytes, and counts as that at least.
const INCLUDE_COST: u64 = 4096;
const DEFAULT_RATE: Rate = Rate { lanes: 4, speed: Speed::Sdr };

#[derive(Default)]
pub(super) struct Reader {
    draft: Draft,
    bytes_read: u64,
    depth: usize,
    module: String,
    /// For hosts and for switches, as in ibsim: the last GUID that was given outright.
    base_guids: [Option<u64>; 2],
    /// For hosts and for switches: the GUID of the next one that has none.
    next_guids: [Option<u64>; 2],
    device: u16,
    /// The defaults of `w=`, `s=` and `e=`.
    masks: [Option<u8>; 3],
    preamble: Preamble,
}

/// What the lines above a node's own say of it.
#[derive(Default)]
struct Preamble {
    started: Option<Place>,
    has_guid: bool,
    port_guid: Option<Guid>,
    system_guid: Option<Guid>,
    vendor: u32,
}

impl Reader {
    pub fn file(mut self, path: &Path) -> Result<Topology, TopologyError> {
        let name = printable(&path.to_string_lossy()).into_owned();
        let bytes = self.load(path).map_err(|cause| TopologyError(format!("{name}: {cause}")))?;
        self.read(name, path.parent(), &encoding_rs::UTF_8.decode(&bytes).0)
    }

    pub fn text(self, text: &str) -> Result<Topology, TopologyError> {
        self.read("topology".into(), None, text.trim_start_matches('\u{feff}'))
    }

    fn read(
        mut self,
        name: String,
        folder: Option<&Path>,
        text: &str,
    ) -> Result<Topology, TopologyError> {
        if let Some(start) = super::xml::start(text) {
            return super::xml::read(&name, text, start);
        }
        self.lines(name, folder, text)?;
        // Each of a capture's cables ends with its rate, so one without was cut in its comment.
        if let Some(place) = self
            .draft
            .unfinished_cable()
            .filter(|place| !text.ends_with(['\n', '\r']) && place.line == text.lines().count())
        {
            return Err(self.draft.error(place, "the file is cut short in this line"));
        }
        // A net file may end with settings; a capture never ends between a node's lines.
        if let Some(place) = self.preamble.started.filter(|_| self.draft.is_capture()) {
            return Err(self
                .draft
                .error(place, "the file is cut short: no node follows this line"));
        }
        self.draft.assemble()
    }

    fn load(&mut self, path: &Path) -> Result<Vec<u8>, String> {
        let room = MAX_FILE_BYTES.saturating_sub(self.bytes_read);
        let too_large = || {
            format!(
                "a topology, with all that it includes, holds up to {} MiB",
                MAX_FILE_BYTES >> 20
            )
        };
        let file = File::open(path).map_err(|error| error.to_string())?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        if size.max(INCLUDE_COST) > room {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(room + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        self.bytes_read += INCLUDE_COST.max(bytes.len() as u64);
        if self.bytes_read > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    fn lines(
        &mut self,
        name: String,
        folder: Option<&Path>,
        text: &str,
    ) -> Result<(), TopologyError> {
        let file = self.draft.add_file(name);
        let (mut place, mut start) = (Place { file, line: 1 }, 0);
        // A progress line may have been overwritten on the terminal, after a carriage return.
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            match line::parse(&text[start..end]).map_err(|cause| self.draft.error(place, &cause))? {
                Line::Include(path) => self.include(place, folder, Path::new(path))?,
                line => self.apply(place, line).map_err(|cause| self.draft.error(place, &cause))?,
            }
            place.line += usize::from(text[end..].starts_with('\n'));
            start = end + 1;
        }
        Ok(())
    }

    fn include(
        &mut self,
        place: Place,
        folder: Option<&Path>,
        path: &Path,
    ) -> Result<(), TopologyError> {
        if self.depth == MAX_INCLUDE_DEPTH {
            let cause = format!(
                "includes nest up to {MAX_INCLUDE_DEPTH} deep; does a file include itself?"
            );
            return Err(self.draft.error(place, &cause));
        }
        // ibsim looks in the working directory alone.
        let beside = folder.map(|folder| folder.join(path)).filter(|path| path.exists());
        let path: PathBuf = beside.unwrap_or_else(|| path.into());
        let name = printable(&path.to_string_lossy()).into_owned();
        let loaded = match path.metadata() {
            Ok(metadata) if !metadata.is_file() => Err("it is not a regular file".into()),
            _ => self.load(&path),
        };
        let bytes = loaded
            .map_err(|cause| self.draft.error(place, &format!("cannot include {name}: {cause}")))?;
        self.depth += 1;
        self.lines(name, path.parent(), &encoding_rs::UTF_8.decode(&bytes).0)?;
        self.depth -= 1;
        Ok(())
    }

    fn apply(&mut self, place: Place, line: Line<'_>) -> Result<(), String> {
        match line {
            Line::Noise | Line::Include(_) => {}
            Line::Origin(node, port) => self.draft.origin = Some((node, port)),
            Line::Node(line) => self.node(place, &line)?,
            Line::Port(line) => self.port(place, &line)?,
            Line::NextGuid { kind, guid, port_guid, relative } => {
                let kind = usize::from(kind == NodeType::SWITCH);
                let base = self.base_guids[kind].unwrap_or(first_guid(kind));
                self.next_guids[kind] = Some(if relative { base.wrapping_add(guid) } else { guid });
                if !relative {
                    self.base_guids[kind] = Some(guid);
                }
                self.preamble.started.get_or_insert(place);
                (self.preamble.has_guid, self.preamble.port_guid) = (true, port_guid);
            }
            Line::Setting(setting, value) => self.set(place, setting, value)?,
            Line::Module(name) => self.module = name.into(),
            Line::Do => self.draft.warn(place, "this command for ibsim's console is not run"),
            Line::PortsReport => {
                return Err(
                    "this is the port report of `ibnetdiscover -p`, which lacks node GUIDs \
                            and port counts; give the output of `ibnetdiscover` without -p"
                        .into(),
                );
            }
        }
        Ok(())
    }

    fn set(&mut self, place: Place, setting: Setting, value: u64) -> Result<(), String> {
        let within = |bits: u32| match value >> bits {
            0 => Ok(value),
            _ => Err(format!("{value:#x} does not fit this setting's {bits} bits")),
        };
        match setting {
            Setting::Vendor => self.preamble.vendor = within(24)? as u32,
            Setting::Device => self.device = within(16)? as u16,
            Setting::SystemGuid => self.preamble.system_guid = Some(Guid(value)),
            Setting::Width => self.masks[0] = Some(within(5)? as u8),
            Setting::Speed => self.masks[1] = Some(within(3)? as u8),
            Setting::ExtendedSpeed => self.masks[2] = Some(within(4)? as u8),
        }
        self.preamble.started.get_or_insert(place);
        Ok(())
    }

    /// A name as it is known outside its module.
    fn qualified<'a>(&self, name: &'a str) -> Cow<'a, str> {
        match name {
            _ if name.starts_with('@') => format!("{}{name}", self.module).into(),
            _ if self.module.is_empty() || name.contains(['#', '@']) => name.into(),
            _ => format!("{}#{name}", self.module).into(),
        }
    }

    fn node(&mut self, place: Place, line: &NodeLine<'_>) -> Result<(), String> {
        if self.draft.node_count() == MAX_END_PORTS {
            return Err(format!(
                "a subnet has {MAX_END_PORTS} unicast LIDs, so no room for this node"
            ));
        }
        let preamble = std::mem::take(&mut self.preamble);
        let switch = line.kind == NodeType::SWITCH;
        let next = self.next_guids[usize::from(switch)].get_or_insert(first_guid(switch.into()));
        let guid = guid_in_id(line.id).filter(|_| !preamble.has_guid).unwrap_or(Guid(*next));
        *next = next.wrapping_add(if switch { 1 } else { u64::from(line.ports) + 1 });

        let id = self.qualified(line.id).into_owned();
        let description = line.description.unwrap_or(&id);
        if description.len() > Description::BYTES {
            self.draft.warn(place, "the description is cut to the 64 bytes that a node holds");
        }
        let (lid, lmc) = line.lid;
        let port0 = PortAddress { port: 0, guid: preamble.port_guid, lid, lmc };
        let node = NodeSpec {
            description: Description::new(description),
            id,
            kind: line.kind,
            ports: line.ports,
            guid,
            system_guid: preamble.system_guid.unwrap_or(guid),
            vendor: preamble.vendor,
            device: self.device,
            enhanced_port0: switch && line.enhanced_port0,
            addresses: switch.then_some(port0).into_iter().collect(),
            profile: None,
        };
        self.draft.add_node(place, node)
    }

    fn port(&mut self, place: Place, line: &PortLine<'_>) -> Result<(), String> {
        let (index, node) = self.draft.last_node().ok_or("a port comes before any node's line")?;
        if line.port > node.ports {
            return Err(format!(
                "\"{}\" has {} ports, so no port {}",
                node.description, node.ports, line.port
            ));
        }
        if !node.is_switch() && node.address(line.port).is_none() {
            let (lid, lmc) = line.lid;
            node.addresses.push(PortAddress { port: line.port, guid: line.guid, lid, lmc });
        }
        let end = End { node: index, port: line.port };
        if line.defines_alias {
            return self.draft.add_alias(&self.qualified(&format!("@{}", line.peer)), end);
        }
        if let Some(word) = line.odd_rate {
            self.draft.warn(place, &format!("the rate {word:?} is not known, and is left out"));
        }
        if line.rate.is_none() && line.masks[0] == Some(4) {
            self.draft.warn(place, "as in ibsim, w=4 is a mask and means 8x; 4x is w=2");
        }
        let rate = line.rate.or_else(|| self.rate_of_masks(line.masks));
        let peer = self.draft.intern(&self.qualified(line.peer));
        self.draft.add_claim(Claim { place, end, peer, peer_port: line.peer_port, rate })
    }

    fn rate_of_masks(&self, own: [Option<u8>; 3]) -> Option<Rate> {
        let fields = [RateMask::IB_WIDTH, RateMask::IB_SPEED, RateMask::IB_EXTENDED];
        let masks = std::array::from_fn::<_, 3, _>(|index| own[index].or(self.masks[index]));
        let given = fields.into_iter().zip(masks).filter_map(|(field, mask)| Some((field, mask?)));
        given
            .filter(|&(_, mask)| mask != 0)
            .fold(None, |rates: Option<Rates>, (field, mask)| {
                Some(rates.unwrap_or(DEFAULT_RATE.into()).with_mask(field, mask))
            })
            .and_then(Rates::best)
    }
}

/// Where ibsim starts to number hosts (0) and switches (1).
fn first_guid(kind: usize) -> u64 {
    [0x10_0000, 0x20_0000][kind]
}

/// The GUID in an id such as `H-0002c90300100002`.
pub(super) fn guid_in_id(id: &str) -> Option<Guid> {
    let (_, digits) =
        id.split_once('-').filter(|(kind, digits)| kind.len() == 1 && digits.len() == 16)?;
    u64::from_str_radix(digits, 16).ok().map(Guid)
}

pub(super) fn rate_of_cable(ends: [Option<Rate>; 2]) -> Rate {
    ends.into_iter().flatten().reduce(Rate::lower).unwrap_or(DEFAULT_RATE)
}
