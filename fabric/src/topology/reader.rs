//! Reading `ibnetdiscover`'s output or an ibsim net file line by line, with the settings that
//! earlier lines leave behind.

use std::borrow::Cow;
use std::path::Path;

use madlab_mad::attr::{NodeType, Rate, RateMask, Rates};
use madlab_mad::wire::Guid;

use super::assemble::{CableLine, Draft, Place};
use super::line::{self, Ending, GuidLine, Line, Masks, NodeLine, PortLine, Setting};
use super::source::{ByteLimit, Source, not_utf8};
use super::wrapping::{LineEnds, REMEDY};
use super::{DEFAULT_RATE, End, MAX_INCLUDE_DEPTH, NodeSpec, PortAddress, Topology, guid_in_id};
use crate::InputError;
use crate::InputErrorKind::{CutShort, InvalidValue, Limit, NoSuchPort, Syntax};

pub(super) fn read(source: &Source<'_>, limit: ByteLimit) -> Result<Topology, InputError> {
    let mut reader = Reader::new(limit);
    reader.read_lines(source).map_err(|error| reader.blame_wrapping(error, source))?;
    reader.check_last_lines(&source.text)?;
    let links = reader.draft.links().map_err(|error| reader.blame_wrapping(error, source))?;
    reader.warn_of_changed_descriptions();
    reader.warn_of_wrapping(links.len());
    reader.draft.into_topology(links)
}

struct Reader {
    draft: Draft,
    limit: ByteLimit,
    include_depth: usize,
    /// ibsim's `module=`, which goes before the names that follow it.
    module: String,
    host_guids: GuidSequence,
    switch_guids: GuidSequence,
    device: u16,
    default_masks: Masks,
    preamble: Preamble,
    line_ends: LineEnds,
    /// The first description that was not UTF-8, and how many were not.
    changed_descriptions: Option<(Place, usize)>,
}

/// The GUIDs that ibsim gives to nodes that have none.
struct GuidSequence {
    /// The last GUID that was given outright, which one with `+` is added to.
    base: u64,
    next: u64,
}

/// What the lines above a node's own say of it.
#[derive(Default)]
struct Preamble {
    first_line: Option<Place>,
    has_guid: bool,
    port_guid: Option<Guid>,
    system_guid: Option<Guid>,
    vendor: u32,
}

impl Reader {
    fn new(limit: ByteLimit) -> Self {
        Self {
            draft: Draft::default(),
            limit,
            include_depth: 0,
            module: String::new(),
            host_guids: GuidSequence { base: 0x10_0000, next: 0x10_0000 },
            switch_guids: GuidSequence { base: 0x20_0000, next: 0x20_0000 },
            device: 0,
            default_masks: Masks::default(),
            preamble: Preamble::default(),
            line_ends: LineEnds::default(),
            changed_descriptions: None,
        }
    }

    fn read_lines(&mut self, source: &Source<'_>) -> Result<(), InputError> {
        let (text, mut start) = (&*source.text, 0);
        let mut place = Place { file: self.draft.add_file(source.name), line: 1 };
        // A progress line may have been overwritten on the terminal, after a carriage return.
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            let applied = match line::parse(&text[start..end]) {
                Ok(Line::Include(path)) => Ok(self.include(source, place, Path::new(path))?),
                Ok(line) => self.apply(source, place, line),
                Err(error) => {
                    if error.kind() == CutShort {
                        self.line_ends.note(place, Ending::Broken);
                    }
                    Err(error)
                }
            };
            applied.map_err(|error| self.draft.locate(source.blame_encoding(error), place))?;
            place.line += usize::from(text[end..].starts_with('\n'));
            start = end + 1;
        }
        Ok(())
    }

    fn include(&mut self, from: &Source<'_>, place: Place, path: &Path) -> Result<(), InputError> {
        if self.include_depth == MAX_INCLUDE_DEPTH {
            let cause = format!(
                "includes nest up to {MAX_INCLUDE_DEPTH} deep; does a file include itself?"
            );
            return Err(self.draft.locate(InputError::new(Limit, cause), place));
        }
        // ibsim looks in the working directory alone.
        let beside = from.folder.map(|folder| folder.join(path)).filter(|path| path.exists());
        let path = beside.as_deref().unwrap_or(path);
        // A pipe or a device could keep the reader waiting for ever.
        let bytes = match path.metadata() {
            Ok(metadata) if !metadata.is_file() => {
                Err(InputError::io(std::io::Error::other("it is not a regular file")))
            }
            Ok(_) | Err(_) => self.limit.read_file(path),
        };
        let bytes = bytes.map_err(|error| {
            self.draft.locate(error.context(format!("cannot include {}", path.display())), place)
        })?;
        self.include_depth += 1;
        self.read_lines(&Source::decode(path, path.parent(), &bytes))?;
        self.include_depth -= 1;
        Ok(())
    }

    fn apply(
        &mut self,
        source: &Source<'_>,
        place: Place,
        line: Line<'_>,
    ) -> Result<(), InputError> {
        match line {
            Line::Ignored | Line::Include(_) => {}
            Line::Continuation => self.line_ends.note_continuation(),
            Line::Origin(node, port) => self.draft.origin = Some((node, port)),
            Line::Node(line) => self.node(source, place, &line)?,
            Line::Port(line) => self.port(place, &line)?,
            Line::NextGuid(line) => self.set_next_guid(place, &line),
            Line::Setting(setting, value) => self.set(place, setting, value)?,
            Line::Module(name) => self.module = name.into(),
            Line::Do => self.draft.warn(place, "this command for ibsim's console is not run"),
        }
        Ok(())
    }

    fn guids(&mut self, kind: NodeType) -> &mut GuidSequence {
        if kind == NodeType::SWITCH { &mut self.switch_guids } else { &mut self.host_guids }
    }

    fn set_next_guid(&mut self, place: Place, line: &GuidLine) {
        let guids = self.guids(line.kind);
        if line.is_relative {
            guids.next = guids.base.wrapping_add(line.guid);
        } else {
            *guids = GuidSequence { base: line.guid, next: line.guid };
        }
        self.preamble.first_line.get_or_insert(place);
        self.preamble.has_guid = true;
        self.preamble.port_guid = line.port_guid;
    }

    fn set(&mut self, place: Place, setting: Setting, value: u64) -> Result<(), InputError> {
        let within = |bits: u32| match value >> bits {
            0 => Ok(value),
            _ => {
                let cause = format!("{value:#x} does not fit this setting's {bits} bits");
                Err(InputError::new(InvalidValue, cause))
            }
        };
        match setting {
            Setting::Vendor => self.preamble.vendor = within(24)? as u32,
            Setting::Device => self.device = within(16)? as u16,
            Setting::SystemGuid => self.preamble.system_guid = Some(Guid(value)),
            Setting::Width => self.default_masks.width = Some(within(5)? as u8),
            Setting::Speed => self.default_masks.speed = Some(within(3)? as u8),
            Setting::ExtendedSpeed => self.default_masks.extended_speed = Some(within(4)? as u8),
        }
        self.preamble.first_line.get_or_insert(place);
        Ok(())
    }

    /// A name as it is known outside its module.
    fn qualified<'a>(&self, name: &'a str) -> Cow<'a, str> {
        if name.starts_with('@') {
            format!("{}{name}", self.module).into()
        } else if self.module.is_empty() || name.contains(['#', '@']) {
            name.into()
        } else {
            format!("{}#{name}", self.module).into()
        }
    }

    fn node(
        &mut self,
        source: &Source<'_>,
        place: Place,
        line: &NodeLine<'_>,
    ) -> Result<(), InputError> {
        let preamble = std::mem::take(&mut self.preamble);
        let is_switch = line.kind == NodeType::SWITCH;
        let guids = self.guids(line.kind);
        let (stated, in_id) = (Guid(guids.next), guid_in_id(line.id));
        // Version 2.6 of ibdiagnet states a switch's system GUID, and then its own in parentheses.
        let states_system =
            is_switch && preamble.system_guid == Some(stated) && preamble.port_guid == in_id;
        let guid = in_id.filter(|_| !preamble.has_guid || states_system).unwrap_or(stated);
        // Each port of a host takes a GUID too.
        guids.next = guids.next.wrapping_add(if is_switch { 1 } else { u64::from(line.ports) + 1 });

        let id = self.qualified(line.id).into_owned();
        let description = line.description.unwrap_or(&id);
        if source.was_changed(description) {
            self.changed_descriptions.get_or_insert((place, 0)).1 += 1;
        }
        let description = self.draft.description(place, &source.description(description));
        if line.is_broken {
            self.line_ends.note(place, Ending::Broken);
        }
        let (lid, lmc) = line.lid_and_lmc;
        let port0 = PortAddress { port: 0, guid: preamble.port_guid, lid, lmc };
        let node = NodeSpec {
            description,
            id,
            kind: line.kind,
            ports: line.ports,
            guid,
            system_guid: preamble.system_guid.unwrap_or(guid),
            vendor: preamble.vendor,
            device: self.device,
            enhanced_port0: is_switch && line.enhanced_port0,
            addresses: is_switch.then_some(port0).into_iter().collect(),
            profile: None,
        };
        self.draft.add_node(place, node)
    }

    fn port(&mut self, place: Place, line: &PortLine<'_>) -> Result<(), InputError> {
        let Some((index, node)) = self.draft.last_node() else {
            return Err(InputError::new(Syntax, "a port comes before any node's line"));
        };
        if line.port > node.ports {
            let NodeSpec { description, ports, .. } = node;
            let cause = format!("\"{description}\" has {ports} ports, so no port {}", line.port);
            return Err(InputError::new(NoSuchPort, cause));
        }
        if !node.is_switch() && node.address(line.port).is_none() {
            let (guid, (lid, lmc)) = (line.host_port_guid()?, line.lid_and_lmc);
            node.addresses.push(PortAddress { port: line.port, guid, lid, lmc });
        }
        let end = End { node: index, port: line.port };
        if line.defines_alias {
            return self.draft.add_alias(&self.qualified(&format!("@{}", line.peer)), end);
        }
        self.line_ends.note(place, line.ending);
        if let Some(word) = line.unknown_rate {
            self.draft.warn(place, &format!("the rate {word:?} is not known, and is left out"));
        }
        if line.rate.is_none() && line.masks.width == Some(4) {
            self.draft.warn(place, "as in ibsim, w=4 is a mask and means 8x; 4x is w=2");
        }
        let rate = line.rate.or_else(|| self.rate_of_masks(line.masks));
        let peer = self.draft.name_key(&self.qualified(line.peer));
        self.draft.add_cable(CableLine { place, end, peer, peer_port: line.peer_port, rate })
    }

    /// The best rate that a line's masks, or else the file's, allow. `None` if there are no masks.
    fn rate_of_masks(&self, own: Masks) -> Option<Rate> {
        let masks = [
            (RateMask::IB_WIDTH, own.width.or(self.default_masks.width)),
            (RateMask::IB_SPEED, own.speed.or(self.default_masks.speed)),
            (RateMask::IB_EXTENDED, own.extended_speed.or(self.default_masks.extended_speed)),
        ];
        let mut rates: Option<Rates> = None;
        for (field, mask) in masks {
            if let Some(mask @ 1..) = mask {
                rates = Some(rates.unwrap_or(DEFAULT_RATE.into()).with_mask(field, mask));
            }
        }
        rates?.best()
    }

    /// Refuses output of `ibnetdiscover` that stops inside a line, or between a node's lines. A net
    /// file may end in either way.
    fn check_last_lines(&self, text: &str) -> Result<(), InputError> {
        let refuse = |place, cause| Err(self.draft.locate(InputError::new(CutShort, cause), place));
        if !self.draft.is_from_ibnetdiscover() {
            return Ok(());
        }
        if let Some(place) = self.draft.last_cable_without_rate()
            && !text.ends_with(['\n', '\r'])
            && place.line == text.lines().count()
        {
            return refuse(place, "the file is cut short in this line");
        }
        match self.preamble.first_line {
            Some(place) => refuse(place, "the file is cut short: no node follows this line"),
            None => Ok(()),
        }
    }

    /// Adds the likely cause to an error in a file whose lines look wrapped or cut. If only the
    /// last line does, it is the file that was cut.
    fn blame_wrapping(&self, error: InputError, source: &Source<'_>) -> InputError {
        let may_be_ibnetdiscover =
            self.draft.is_from_ibnetdiscover() || self.draft.node_count() == 0;
        match self.line_ends.damage() {
            Some((first, _))
                if may_be_ibnetdiscover && first.line < source.text.lines().count() =>
            {
                let first = self.draft.describe(first);
                error.advise(&format!("lines look wrapped or cut, from {first} on: {REMEDY}"))
            }
            Some(_) | None => error,
        }
    }

    fn warn_of_wrapping(&mut self, links: usize) {
        for &place in &self.draft.cut_rates {
            self.line_ends.note(place, Ending::Broken);
        }
        let Some((first, lines)) = self.line_ends.damage() else { return };
        if !self.draft.is_from_ibnetdiscover() {
            return;
        }
        let loss = match self.draft.links_without_rate {
            0 => "so LIDs and rates may be wrong".into(),
            lost => format!("so {lost} of {links} links have no rate and get {DEFAULT_RATE}"),
        };
        let cause = format!(
            "lines look wrapped or cut ({lines} in all, from this one on), {loss}; {REMEDY}"
        );
        self.draft.warn_first(first, &cause);
    }

    fn warn_of_changed_descriptions(&mut self) {
        if let Some((first, count)) = self.changed_descriptions {
            self.draft.warn_first(first, &not_utf8(count));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{IBNETDISCOVER, read, refusal};
    use super::*;

    fn guids(text: &str) -> Vec<u64> {
        read(text).nodes.iter().map(|node| node.guid.0).collect()
    }

    fn rate_of(settings: &str, options: &str) -> String {
        let text =
            format!("{settings}\nHca 1 \"a\"\n[1] \"b\"[1] {options}\nHca 1 \"b\"\n[1] \"a\"[1]");
        read(&text).links[0].rate.to_string()
    }

    #[test]
    fn nodes_without_guids_are_numbered_as_in_ibsim() {
        let text = "Hca 2 \"a\"\nHca 1 \"b\"\nSwitch 8 \"c\"\nSwitch 8 \"d\"";
        assert_eq!(guids(text), [0x10_0000, 0x10_0003, 0x20_0000, 0x20_0001]);
    }

    #[test]
    fn a_switch_that_states_its_systems_guid_has_that_of_its_id() {
        let switch = |guid: u64| {
            format!("sysimgguid=0x100\nswitchguid=0x100({guid:x})\nSwitch 8 \"S-{guid:016x}\"\n")
        };
        assert_eq!(guids(&(switch(0x10) + &switch(0x20))), [0x10, 0x20]);
    }

    #[test]
    fn the_default_host_is_no_aggregation_node() {
        let text = "Switch 2 \"s\"\n[1] \"Aggregation Node\"[1]\n[2] \"b\"[1]\n\
            Hca 1 \"Aggregation Node\"\n[1] \"s\"[1]\nHca 1 \"b\"\n[1] \"s\"[2]";
        assert_eq!(read(text).default_port().node, 2);
    }

    #[test]
    fn a_guid_with_a_plus_is_added_to_the_last_one_without() {
        let text =
            "hcaguids=0x500\nHca 1 \"a\"\nhcaguids+0x10\nHca 1 \"b\"\nhcaguids+0x20\nHca 1 \"c\"";
        assert_eq!(guids(text), [0x500, 0x510, 0x520]);
    }

    #[test]
    fn the_guid_in_an_id_counts_unless_a_line_gives_one() {
        let text = "Ca 1 \"H-00000000000000a0\"\ncaguid=0x7\nCa 1 \"H-00000000000000b0\"";
        assert_eq!(guids(text), [0xa0, 0x7]);
    }

    #[test]
    fn a_cable_without_a_rate_is_4x_sdr() {
        assert_eq!(rate_of("", ""), "4xSDR");
    }

    #[test]
    fn a_lines_masks_win_over_the_files() {
        assert_eq!(rate_of("width=2\nspeed=4", "w=1"), "1xQDR");
    }

    #[test]
    fn a_module_goes_before_the_names_that_follow_it() {
        assert_eq!(read("module=rack\nHca 1 \"a\"").nodes[0].id, "rack#a");
    }

    #[test]
    fn a_setting_must_fit_its_field() {
        assert_eq!(refusal("devid=0x10000").kind(), InvalidValue);
    }

    #[test]
    fn a_long_description_is_cut_with_a_warning() {
        let topology = read(&format!("Hca 1 \"{}\"", "x".repeat(65)));
        assert!(topology.warnings()[0].contains("cut to the 64 bytes"));
    }

    #[test]
    fn the_labels_of_ibdiagnet2_change_nothing() {
        let labelled = IBNETDISCOVER
            .replace("\n[1]\t", "\n[1](1/1/1) ")
            .replace("\n[2]\t", "\n[2](FNM1) ")
            .replace("\n[1](a7)", "\n[1](B24D0F0/0/0/1)(a7)")
            .replace("\n[2](b2)", "\n[2](2)(b2)");
        assert_eq!(read(&labelled), read(IBNETDISCOVER));
    }

    #[test]
    fn a_hosts_port_guid_must_be_hexadecimal() {
        let error = refusal(&IBNETDISCOVER.replace("\n[1](a7)", "\n[1](a7z)"));
        assert_eq!((error.kind(), error.line()), (Syntax, Some(11)));
    }

    #[test]
    fn a_file_that_ends_between_a_nodes_lines_is_cut_short() {
        assert_eq!(refusal(&format!("{IBNETDISCOVER}\nvendid=0x2c9\n")).kind(), CutShort);
    }

    #[test]
    fn an_include_is_found_beside_its_file() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.net"), "include \"part.net\"").unwrap();
        std::fs::write(folder.path().join("part.net"), "Hca 1 \"a\"").unwrap();
        assert_eq!(Topology::from_file(folder.path().join("main.net")).unwrap().nodes[0].id, "a");
    }

    #[test]
    fn a_file_that_includes_itself_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("include \"{}\"", file.path().display())).unwrap();
        assert_eq!(Topology::from_file(&file).unwrap_err().kind(), Limit);
    }

    #[test]
    fn only_a_regular_file_is_included() {
        assert!(refusal("include \"/dev/zero\"").to_string().contains("not a regular file"));
    }
}
