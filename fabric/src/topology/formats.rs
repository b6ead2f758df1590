//! Reading a topology in any format, which is told by its content.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::dumps::DumpFormat;
use super::line::{self, Line};
use super::source::{ByteLimit, Source};
use super::{Topology, other_files, reader, xml};
use crate::InputError;
use crate::InputErrorKind::{Ambiguous, UnknownFormat};

pub(super) const WHAT_TO_GIVE: &str = "give the output of `ibnetdiscover`, `iblinkinfo`, ibdiagnet \
    or `opareport -o snapshot`, OpenSM's opensm-subnet.lst, or an ibsim net file";
/// The extensions of the topologies in ibdiagnet's folder, from the one that says the most.
const FULLEST_FIRST: [&str; 4] = ["db_csv", "ibnetdiscover", "lst", "net_dump"];
/// No tool prints a longer line, so one is not searched for the signs of a format.
const MAX_TELLING_LINE: usize = 4096;

impl Topology {
    /// Reads the output of `ibnetdiscover` (plain, `-g`, `-f` or `-p`) or `iblinkinfo`, a `.lst`
    /// file, ibdiagnet2's `.db_csv` or `.net_dump`, an ibsim net file, or Omni-Path's topology XML
    /// or snapshot. Of a folder that ibdiagnet wrote, it reads the file that says the most.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, InputError> {
        let (mut path, mut limit) = (path.as_ref().to_owned(), ByteLimit::default());
        if path.is_dir() {
            path = fullest_file(&path).map_err(|error| error.in_file(&path))?;
        }
        let bytes = limit.read_file(&path).map_err(|error| error.in_file(&path))?;
        other_files::check_not_binary(&bytes).map_err(|error| error.in_file(&path))?;
        read(&Source::decode(&path, path.parent(), &bytes), limit)
    }

    /// Reads the same from a stream or from bytes, which errors and warnings call `name`. An
    /// `include` is relative to the working directory.
    pub fn from_reader(name: &str, input: impl Read) -> Result<Self, InputError> {
        let (name, mut limit) = (Path::new(name), ByteLimit::default());
        let bytes = limit.read(input, 0).map_err(|error| error.in_file(name))?;
        other_files::check_not_binary(&bytes).map_err(|error| error.in_file(name))?;
        read(&Source::decode(name, None, &bytes), limit)
    }

    /// Reads the same from text, which errors and warnings call `topology`.
    pub fn from_text(text: &str) -> Result<Self, InputError> {
        read(&Source::decode(Path::new("topology"), None, text.as_bytes()), ByteLimit::default())
    }
}

fn fullest_file(folder: &Path) -> Result<PathBuf, InputError> {
    for extension in FULLEST_FIRST {
        let entries = folder.read_dir().map_err(InputError::io)?.flatten();
        let mut files = entries.map(|entry| entry.path()).filter(|path| {
            path.extension().is_some_and(|own| own == extension)
                && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        });
        match (files.next(), files.next()) {
            (Some(only), None) => return Ok(only),
            (Some(_), Some(_)) => {
                let cause = format!("this folder has several .{extension} files; name one");
                return Err(InputError::new(Ambiguous, cause));
            }
            (None, _) => {}
        }
    }
    let cause = "this folder has no .db_csv, .ibnetdiscover, .lst or .net_dump file; name a file";
    Err(InputError::new(UnknownFormat, cause))
}

/// What a text that is not XML holds.
enum Content {
    /// The lines of `ibnetdiscover` or of a net file, or else nothing that we know.
    Nodes,
    Dump(DumpFormat),
    /// Something else, which is described here.
    NoTopology(&'static str),
}

/// A terminal's log may have the output of several tools. That of `ibnetdiscover` then counts, or
/// else the first dump.
fn content_of(source: &Source<'_>) -> Content {
    let (mut dump, mut other) = (None, None);
    for (_, text) in source.lines().filter(|(_, text)| text.len() <= MAX_TELLING_LINE) {
        if matches!(line::parse(text), Ok(Line::Node(_) | Line::Include(_))) {
            return Content::Nodes;
        }
        dump = dump.or_else(|| DumpFormat::of_line(text));
        other = other.or_else(|| other_files::kind_of_line(text));
    }
    dump.map(Content::Dump).or(other.map(Content::NoTopology)).unwrap_or(Content::Nodes)
}

fn read(source: &Source<'_>, limit: ByteLimit) -> Result<Topology, InputError> {
    let topology = match xml::start(&source.text) {
        Some(start) => xml::read(source, start)?,
        None => match content_of(source) {
            Content::Nodes => reader::read(source, limit)?,
            Content::Dump(dump) => dump.read(source)?,
            Content::NoTopology(kind) => {
                let cause = format!("this is {kind}; {WHAT_TO_GIVE}");
                return Err(InputError::new(UnknownFormat, cause).in_file(source.name));
            }
        },
    };
    topology.check_subnets(source.name)
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::super::samples::{self, IBNETDISCOVER};
    use super::*;
    use crate::InputErrorKind;

    /// Each `~` of the text becomes the Latin-1 byte for `é`.
    fn in_latin1(text: &str) -> Topology {
        let bytes: Vec<u8> =
            text.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect();
        Topology::from_reader("input", &bytes[..]).unwrap()
    }

    #[test]
    fn a_stream_gives_the_same_topology_as_its_text() {
        let streamed = Topology::from_reader("input", IBNETDISCOVER.as_bytes());
        assert_eq!(streamed, Ok(samples::read(IBNETDISCOVER)));
    }

    #[test]
    fn an_error_in_a_stream_has_the_name_that_was_given() {
        let error = Topology::from_reader("standard input", &b"\n[1] \"a\""[..]).unwrap_err();
        assert_eq!((error.file(), error.line()), (Some(Path::new("standard input")), Some(2)));
    }

    #[test]
    fn of_a_folder_the_fullest_file_that_is_not_empty_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        assert_eq!(Topology::from_file(&folder).unwrap_err().kind(), UnknownFormat);
        write("a.db_csv", "");
        write("a.ibnetdiscover", IBNETDISCOVER);
        write("a.lst", "hello");
        assert_eq!(Topology::from_file(&folder), Ok(samples::read(IBNETDISCOVER)));
        write("b.ibnetdiscover", IBNETDISCOVER);
        assert_eq!(Topology::from_file(&folder).unwrap_err().kind(), Ambiguous);
    }

    #[test]
    fn of_several_tools_in_one_log_ibnetdiscover_counts() {
        let log = format!("CA 2 1 0x50 4x QDR - SW 1 3 0x10 ( 'a' - 's' )\n{IBNETDISCOVER}");
        assert_eq!(samples::read(&log), samples::read(IBNETDISCOVER));
    }

    #[test]
    fn a_missing_file_keeps_its_io_error() {
        let error = Topology::from_file("no/such.topo").unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (InputErrorKind::Io, Some("no/such.topo".as_ref()))
        );
        assert!(error.source().is_some_and(|source| source.is::<std::io::Error>()));
    }

    #[test]
    fn descriptions_that_are_not_utf8_get_one_warning() {
        let topology = in_latin1(&IBNETDISCOVER.replace("alpha", "caf~").replace("beta", "b~ta"));
        let [warning] = topology.warnings() else { panic!("{:?}", topology.warnings()) };
        assert!(warning.starts_with("input:10: this description and 1 more are not UTF-8"));
    }

    #[test]
    fn a_description_in_xml_that_is_not_utf8_gets_a_warning() {
        let node = "<Node>\n<NodeDesc>caf~</NodeDesc></Node>";
        let topology = in_latin1(&format!("<Report><Nodes><FIs>{node}</FIs></Nodes></Report>"));
        assert!(topology.warnings()[0].starts_with("input:1: this description is not UTF-8"));
    }

    #[test]
    fn a_description_that_is_not_utf8_keeps_its_end() {
        let description = format!("{} mlx5_0", "~".repeat(30));
        let node = format!("<Node><NodeDesc>{description}</NodeDesc></Node>");
        let xml = format!("<Report><Nodes><FIs>{node}</FIs></Nodes></Report>");
        for text in [format!("Hca 1 \"{description}\""), xml] {
            let topology = in_latin1(&text);
            assert_eq!(topology.nodes[0].description.text(), description.replace('~', "?"));
            assert_eq!(topology.warnings().len(), 1);
        }
    }

    #[test]
    fn names_that_differ_only_in_invalid_bytes_are_refused_with_that_cause() {
        let error = Topology::from_reader("input", &b"Hca 1 \"\xe8\"\nHca 1 \"\xe9\""[..]);
        assert!(error.unwrap_err().to_string().contains("the name is not UTF-8"));
    }

    #[test]
    fn a_banner_that_is_not_utf8_gets_no_warning() {
        assert!(in_latin1(&format!("r~seau\n{IBNETDISCOVER}")).warnings().is_empty());
    }
}
